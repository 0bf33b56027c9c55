// control.c: ONNX's If, Loop and Scan.
#include "import/onnx/carry.h"
#include "import/onnx/table.h"
#include "ops/indexing.h"
#include "ops/loop.h"
#include "ops/views.h"

// ---- If

static fr_branch build_branch(fr_builder *b, fr_subgraph *body) {
  fr_branch built = fr_enter_branch(b, body->result_count);
  body->build(body, NULL, built.results);
  fr_leave_branch(b, &built);
  return built;
}

// A condition that sizes decide leaves the other branch unbuilt: its types often do not fit.
static fr_value branch(fr_builder *b, fr_call *call) {
  fr_subgraph *if_true = fr_get_body(call, "then_branch");
  fr_subgraph *if_false = fr_get_body(call, "else_branch");
  fr_value condition = fr_get_scalar(call, "cond", FR_BOOL);
  int count = call->result_count;
  if (count == 0) return fr_reject(b, FR_INVALID, "it has no outputs");
  if (!fr_body_fits(b, if_true, 0, count) || !fr_body_fits(b, if_false, 0, count)) return b->poison;
  if (condition->elements && fr_is_constant(condition->elements[0])) {
    fr_subgraph *taken = fr_is(condition->elements[0], 0) ? if_false : if_true;
    taken->build(taken, NULL, call->outputs);
    return NULL;
  }
  fr_branch first = build_branch(b, if_true), second = build_branch(b, if_false);
  if (b->status != FR_OK) return b->poison;
  if (fr_ranks_agree(&first, &second)) {
    fr_join_branches(b, condition, &first, &second, call->outputs);
  } else if (call->may_be_undecided) {
    call->undecided = fr_get_tensor(call, "cond");
    return fr_reject(b, FR_UNSUPPORTED, "%s", "");
  } else {
    fr_insist_on_branch(b, condition, false, &second, call->outputs);
  }
  return NULL;
}

// ---- Loop

enum { FIRST_CARRIED = 2 };

// The body takes (number, condition, carried...) and gives (condition, carried..., yielded...).
// Inside a step the condition is true. Either of the first two may be declared as a vector.
static fr_value loop_step(fr_builder *b, void *state, fr_value number, const fr_argument *carried,
                          fr_argument *results) {
  const fr_call *call = state;
  fr_subgraph *body = fr_get_body(call, "body");
  fr_argument *in = FR_NEW(b->arena, fr_argument, body->parameter_count);
  fr_argument *out = FR_NEW(b->arena, fr_argument, body->result_count);
  in[0] = fr_tensor_argument(number);
  in[1] = fr_tensor_argument(fr_integer(b, FR_BOOL, true));
  for (int i = 0; i < FIRST_CARRIED && body->ranks; i++)
    if (body->ranks[i] == 1) in[i].tensor = fr_insert_axis(b, in[i].tensor, 0);
  for (int i = FIRST_CARRIED; i < body->parameter_count; i++) in[i] = *carried++;
  body->build(body, in, out);
  for (int i = 0; i < call->result_count; i++) results[i] = out[1 + i];
  fr_value goes_on = fr_cast(b, fr_as_scalar(b, fr_as_tensor(b, out[0])), FR_BOOL);
  if (!fr_has(call, "M") && !fr_has(call, "cond") && goes_on->elements &&
      fr_is(goes_on->elements[0], 1) && !number->elements)
    return fr_reject(b, FR_INVALID, "it never ends");
  return goes_on;
}

static fr_value loop(fr_builder *b, fr_call *call) {
  int carried = call->operand_count > FIRST_CARRIED ? call->operand_count - FIRST_CARRIED : 0;
  if (call->result_count == 0 || call->result_count < carried)
    return fr_reject(b, FR_INVALID, "it has too few outputs");
  if (!fr_body_fits(b, fr_get_body(call, "body"), FIRST_CARRIED + carried, 1 + call->result_count))
    return b->poison;
  fr_carrying_loop plan = {.initial = carried ? call->operands + FIRST_CARRIED : NULL,
                           .carried_count = carried,
                           .yielded_count = call->result_count - carried,
                           .step = loop_step,
                           .state = call};
  plan.most_steps = fr_has(call, "M") ? fr_get_size(call, "M") : NULL;
  plan.starts = fr_get_scalar(call, "cond", FR_BOOL);
  fr_build_carrying_loop(b, &plan, call->outputs);
  return NULL;
}

// ---- Scan. Its operands are the carried values and then the scanned ones, and its results the
// carried values and then the yielded ones.

typedef struct {
  const fr_call *call;
  fr_subgraph *body;
  int carried, scanned, yielded;
  const int64_t *is_reversed; // for each scanned operand
  const fr_value *sequences;  // each has its steps along axis 0
  fr_expr steps;
} scanner;

static bool start_scan(fr_builder *b, const fr_call *call, const char *directions, scanner *s) {
  int64_t stated = fr_get_integer(call, "num_scan_inputs");
  if (stated < 1 || stated > call->rest.count)
    fr_reject(b, FR_INVALID, "num_scan_inputs is out of range");
  if (b->status != FR_OK) return false;
  *s = (scanner){call, fr_get_body(call, "body"), call->rest.count - (int)stated,
                 .scanned = (int)stated};
  s->yielded = call->result_count - s->carried;
  s->is_reversed = fr_get_integers(call, directions, s->scanned, 0);
  if (call->result_count == 0 || s->yielded < 0) fr_reject(b, FR_INVALID, "it has too few outputs");
  return fr_body_fits(b, s->body, call->rest.count, call->result_count);
}

static fr_value scan_step(fr_builder *b, void *state, fr_value number, const fr_value *carried,
                          fr_value *results) {
  const scanner *s = state;
  fr_argument *in = FR_NEW(b->arena, fr_argument, s->body->parameter_count);
  fr_argument *out = FR_NEW(b->arena, fr_argument, s->body->result_count);
  fr_value mirrored = fr_sub(b, fr_size_scalar(b, fr_minus(s->steps, 1)), number);
  for (int i = 0; i < s->carried; i++) in[i] = fr_tensor_argument(carried[i]);
  for (int i = 0; i < s->scanned; i++)
    in[s->carried + i] =
        fr_tensor_argument(fr_take(b, s->sequences[i], 0, s->is_reversed[i] ? mirrored : number));
  s->body->build(s->body, in, out);
  for (int i = 0; i < s->body->result_count; i++) results[i] = fr_as_tensor(b, out[i]);
  return NULL;
}

// Takes all steps, unless `steps` is given.
static void run_scan(fr_builder *b, scanner s, const fr_value *operands, fr_expr steps,
                     fr_value *results) {
  s.sequences = operands + s.carried;
  fr_expr length = fr_dim(b, s.sequences[0], 0);
  for (int i = 1; i < s.scanned; i++)
    fr_require(b, fr_equal(fr_dim(b, s.sequences[i], 0), length),
               "the scanned inputs have lengths of both {} and {}", length,
               fr_dim(b, s.sequences[i], 0));
  s.steps = steps ? steps : length;
  fr_build_loop(b, &(fr_loop){s.steps, NULL, operands, s.carried, s.yielded, scan_step, &s},
                results);
}

static fr_value scan(fr_builder *b, fr_call *call) {
  scanner s;
  if (!start_scan(b, call, "scan_input_directions", &s)) return b->poison;
  const int64_t *axes = fr_get_integers(call, "scan_input_axes", s.scanned, 0);
  fr_value *operands = call->rest.items, *results = FR_NEW(b->arena, fr_value, call->result_count);
  for (int i = 0; i < s.scanned; i++)
    operands[s.carried + i] = fr_move_axis(b, operands[s.carried + i], axes[i], 0);
  run_scan(b, s, operands, NULL, results);

  axes = fr_get_integers(call, "scan_output_axes", s.yielded, 0);
  const int64_t *is_reversed = fr_get_integers(call, "scan_output_directions", s.yielded, 0);
  for (int i = 0; i < s.carried; i++) fr_give(call, i, results[i]);
  for (int i = 0; i < s.yielded; i++) {
    fr_value stack = results[s.carried + i];
    fr_give(call, s.carried + i,
            fr_move_axis(b, is_reversed[i] ? fr_flip(b, stack, 0) : stack, 0, axes[i]));
  }
  return NULL;
}

// What a sample yields is padded with zeros to the length of its operands.
static fr_value scan_sample(fr_builder *b, void *state, fr_value number, const fr_value *carried,
                            fr_value *results) {
  (void)carried;
  const scanner *s = state;
  const fr_call *call = s->call;
  fr_value *operands = FR_NEW(b->arena, fr_value, call->rest.count);
  for (int i = 0; i < call->rest.count; i++)
    operands[i] = fr_take(b, call->rest.items[i], 0, number);
  fr_value lengths = fr_get_tensor(call, "sequence_lens");
  fr_expr longest = fr_dim(b, operands[s->carried], 0), steps = longest;
  if (lengths) steps = fr_checked_size(b, fr_scalar_as_size(b, fr_take(b, lengths, 0, number)));
  run_scan(b, *s, operands, steps, results);
  for (fr_value *y = results + s->carried; y < results + call->result_count; y++) {
    fr_expr before[FR_MAX_RANK], after[FR_MAX_RANK];
    for (int k = 0; k < FR_MAX_RANK; k++) before[k] = after[k] = fr_size(b, 0);
    after[0] = fr_minus(longest, fr_dim(b, *y, 0));
    *y = fr_pad(b, *y, before, after, fr_integer(b, (*y)->dtype, 0));
  }
  return NULL;
}

// At opset 8 every operand and result has a batch axis first.
static fr_value scan_batch(fr_builder *b, fr_call *call) {
  scanner s;
  if (!start_scan(b, call, "directions", &s)) return b->poison;
  fr_value *results = FR_NEW(b->arena, fr_value, call->result_count);
  fr_expr batch = fr_dim(b, call->rest.items[0], 0);
  fr_build_loop(b, &(fr_loop){batch, NULL, NULL, 0, call->result_count, scan_sample, &s}, results);
  for (int i = 0; i < call->result_count; i++) fr_give(call, i, results[i]);
  return NULL;
}

const fr_row fr_onnx_control[] = {
    {"If", 1, "cond; then_branch, else_branch", .lower = branch},
    {"Loop", 1, "M?, cond?, initial...; body", .lower = loop, .takes_any = true},
    {"Scan", 8, "sequence_lens?, inputs...; body, num_scan_inputs, directions?",
     .lower = scan_batch},
    {"Scan", 9,
     "inputs...; body, num_scan_inputs, scan_input_axes?, scan_input_directions?, "
     "scan_output_axes?, scan_output_directions?",
     .lower = scan},
    {0},
};
