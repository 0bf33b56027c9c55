// control.c: ONNX's If, Loop and Scan.
#include "import/onnx/table.h"
#include "ops/indexing.h"
#include "ops/loop.h"
#include "ops/views.h"

static bool fits(fr_builder *b, const fr_body *body, int parameter_count, int result_count) {
  if (body && (body->parameter_count != parameter_count || body->result_count != result_count))
    fr_reject(b, FR_INVALID, "a body has %d inputs and %d outputs, but must have %d and %d",
              body->parameter_count, body->result_count, parameter_count, result_count);
  return body && b->status == FR_OK;
}

// ---- If

static const fr_region *build_branch(fr_builder *b, fr_body *branch) {
  fr_value *results = FR_NEW(b->arena, fr_value, branch->result_count);
  fr_open_region(b);
  branch->build(branch, NULL, results);
  return fr_close_region(b, results, branch->result_count);
}

// A condition that sizes decide leaves the other branch unbuilt: its types often do not fit.
static fr_value branch(fr_builder *b, fr_call *call) {
  fr_body *if_true = fr_get_body(call, "then_branch"), *if_false = fr_get_body(call, "else_branch");
  fr_value condition = fr_get_scalar(call, "cond", FR_BOOL);
  int count = call->result_count;
  if (count == 0) return fr_reject(b, FR_INVALID, "it has no outputs");
  if (!fits(b, if_true, 0, count) || !fits(b, if_false, 0, count)) return b->poison;
  if (condition->elements && fr_is_constant(condition->elements[0])) {
    fr_body *taken = fr_is(condition->elements[0], 0) ? if_false : if_true;
    taken->build(taken, NULL, call->results);
  } else {
    const fr_region *first = build_branch(b, if_true);
    fr_if(b, condition, first, build_branch(b, if_false), call->results);
  }
  return call->results[0];
}

// ---- Loop

// The body takes (number, condition, carried...) and gives (condition, carried..., yielded...).
// Inside a step the condition is true. A loop that was given none pays no heed to the body's.
static fr_value loop_step(fr_builder *b, void *state, fr_value number, const fr_value *carried,
                          fr_value *results) {
  const fr_call *call = state;
  fr_body *body = fr_get_body(call, "body");
  fr_value *in = FR_NEW(b->arena, fr_value, body->parameter_count);
  fr_value *out = FR_NEW(b->arena, fr_value, body->result_count);
  in[0] = number;
  in[1] = fr_integer(b, FR_BOOL, true);
  for (int i = 0; i < call->rest.count; i++) in[2 + i] = carried[i];
  body->build(body, in, out);
  for (int i = 0; i < call->result_count; i++) results[i] = out[1 + i];
  return fr_has(call, "cond") ? fr_cast(b, fr_as_scalar(b, out[0]), FR_BOOL) : NULL;
}

static fr_value loop(fr_builder *b, fr_call *call) {
  int carried = call->rest.count;
  if (call->result_count == 0 || call->result_count < carried)
    return fr_reject(b, FR_INVALID, "it has too few outputs");
  if (!fr_has(call, "M") && !fr_has(call, "cond")) return fr_reject(b, FR_INVALID, "it never ends");
  if (!fits(b, fr_get_body(call, "body"), 2 + carried, 1 + call->result_count)) return b->poison;
  fr_loop plan = {.initial = call->rest.items,
                  .carried_count = carried,
                  .yielded_count = call->result_count - carried,
                  .step = loop_step,
                  .state = call};
  plan.most_steps = fr_has(call, "M") ? fr_get_size(call, "M") : NULL;
  plan.starts = fr_get_scalar(call, "cond", FR_BOOL);
  fr_build_loop(b, &plan, call->results);
  return call->results[0];
}

// ---- Scan

typedef struct {
  fr_body *body;
  int carried_count;
  fr_values sequences; // each has its steps along axis 0, in the order that they are taken
} scan_state;

static fr_value scan_step(fr_builder *b, void *state, fr_value number, const fr_value *carried,
                          fr_value *results) {
  const scan_state *scan = state;
  fr_value *in = FR_NEW(b->arena, fr_value, scan->body->parameter_count);
  for (int i = 0; i < scan->carried_count; i++) in[i] = carried[i];
  for (int i = 0; i < scan->sequences.count; i++)
    in[scan->carried_count + i] = fr_take(b, scan->sequences.items[i], 0, number);
  scan->body->build(scan->body, in, results);
  return NULL;
}

static fr_value scan(fr_builder *b, fr_call *call) {
  int64_t stated = fr_get_integer(call, "num_scan_inputs");
  if (stated < 1 || stated > call->rest.count)
    return fr_reject(b, FR_INVALID, "num_scan_inputs is out of range");
  int inputs = (int)stated, carried = call->rest.count - inputs,
      yielded = call->result_count - carried;
  if (call->result_count == 0 || yielded < 0)
    return fr_reject(b, FR_INVALID, "it has too few outputs");
  scan_state state = {fr_get_body(call, "body"), .carried_count = carried};
  if (!fits(b, state.body, call->rest.count, call->result_count)) return b->poison;

  const int64_t *axes = fr_get_integers(call, "scan_input_axes", inputs, 0);
  const int64_t *is_reversed = fr_get_integers(call, "scan_input_directions", inputs, 0);
  fr_expr steps = fr_dim(b, call->rest.items[carried], axes[0]);
  for (int i = 0; i < inputs; i++) {
    fr_value sequence = fr_move_axis(b, call->rest.items[carried + i], axes[i], 0);
    fr_expr length = fr_dim(b, sequence, 0);
    fr_require(b, fr_equal(length, steps), "the scanned inputs have lengths of both {} and {}",
               steps, length);
    FR_PUSH(b->arena, &state.sequences, is_reversed[i] ? fr_flip(b, sequence, 0) : sequence);
  }
  fr_build_loop(b, &(fr_loop){steps, NULL, call->rest.items, carried, yielded, scan_step, &state},
                call->results);

  axes = fr_get_integers(call, "scan_output_axes", yielded, 0);
  is_reversed = fr_get_integers(call, "scan_output_directions", yielded, 0);
  for (int i = 0; i < yielded; i++) {
    fr_value stack = call->results[carried + i];
    fr_give(call, carried + i,
            fr_move_axis(b, is_reversed[i] ? fr_flip(b, stack, 0) : stack, 0, axes[i]));
  }
  return call->results[0];
}

const fr_row fr_onnx_control[] = {
    {"If", 1, "cond; then_branch, else_branch", .lower = branch},
    {"Loop", 1, "M?, cond?, initial...; body", .lower = loop},
    {"Scan", 9,
     "inputs...; body, num_scan_inputs, scan_input_axes?, scan_input_directions?, "
     "scan_output_axes?, scan_output_directions?",
     .lower = scan},
    {0},
};
