// control.c: the higher-order ops, whose arguments include graphs: cond, while_loop, the scans and
// map.
#include "import/aten/arguments.h"
#include "ops/arithmetic.h"
#include "ops/indexing.h"
#include "ops/loop.h"
#include "ops/views.h"

// Builds a body on `first` and then on the argument "extra". It must give `count` results, unless
// that is negative.
static fr_values call_body(fr_builder *b, const fr_aten_op *op, const char *name, fr_values first,
                           int count) {
  fr_values arguments = {0}, extra = fr_arg_tensors(op, "extra");
  FR_EACH (x, &first) FR_PUSH(b->arena, &arguments, *x);
  FR_EACH (x, &extra) FR_PUSH(b->arena, &arguments, *x);
  fr_body *body = fr_arg(op, name).kind == FR_ATEN_BODY ? fr_arg(op, name).body : NULL;
  if (!body || body->parameter_count != arguments.count ||
      (count >= 0 && body->result_count != count))
    fr_reject(b, FR_INVALID, "a graph does not fit its inputs and outputs");
  if (count < 0) count = body ? body->result_count : 0;
  fr_values results = {0};
  for (int i = 0; i < count; i++) FR_PUSH(b->arena, &results, b->poison);
  if (body && b->status == FR_OK) body->build(body, arguments.items, results.items);
  return results;
}

static fr_value give_all(fr_aten_op *op, const fr_value *results, int count) {
  for (int i = 0; i < count; i++) fr_aten_give(op, results[i]);
  return NULL;
}

static fr_value cond(fr_builder *b, fr_aten_op *op) {
  static const char *const names[] = {"if_true", "if_false"};
  fr_value condition = fr_as_scalar(b, fr_cast(b, fr_self(op), FR_BOOL));
  const fr_region *regions[2];
  fr_values results = {.count = -1};
  for (int i = 0; i < 2; i++) {
    fr_open_region(b);
    results = call_body(b, op, names[i], (fr_values){0}, results.count);
    regions[i] = fr_close_region(b, results.items, results.count);
  }
  fr_if(b, condition, regions[0], regions[1], results.items);
  return give_all(op, results.items, results.count);
}

// ---- Loops

static fr_values carried_values(const fr_aten_op *op, const fr_value *carried) {
  fr_values values = {0};
  for (int i = 0; fr_has_arg(op, "carried") && i < fr_arg(op, "carried").count; i++)
    FR_PUSH(op->b->arena, &values, carried[i]);
  return values;
}

static fr_value goes_on(fr_builder *b, const fr_aten_op *op, fr_values carried) {
  return fr_as_scalar(b, fr_cast(b, call_body(b, op, "condition", carried, 1).items[0], FR_BOOL));
}

static fr_value while_step(fr_builder *b, void *state, fr_value number, const fr_value *carried,
                           fr_value *results) {
  (void)number;
  fr_values now = carried_values(state, carried),
            next = call_body(b, state, "body", now, now.count);
  for (int i = 0; i < next.count; i++) results[i] = next.items[i];
  return goes_on(b, state, next);
}

static fr_value run_loop(fr_builder *b, fr_aten_op *op, const fr_loop *loop) {
  int count = loop->carried_count + loop->yielded_count;
  fr_value *results = FR_NEW(b->arena, fr_value, count);
  if (b->status != FR_OK) return b->poison;
  fr_build_loop(b, loop, results);
  return give_all(op, results, count);
}

static fr_value while_loop(fr_builder *b, fr_aten_op *op) {
  fr_values initial = fr_arg_tensors(op, "carried");
  fr_loop loop = {NULL, goes_on(b, op, initial), initial.items, initial.count, 0, while_step, op};
  return run_loop(b, op, &loop);
}

static fr_value scan_step(fr_builder *b, void *state, fr_value number, const fr_value *carried,
                          fr_value *results) {
  fr_values arguments = carried_values(state, carried), sequences = fr_arg_tensors(state, "xs");
  FR_EACH (sequence, &sequences) FR_PUSH(b->arena, &arguments, fr_take(b, *sequence, 0, number));
  fr_values next = call_body(b, state, "body", arguments, -1);
  for (int i = 0; i < next.count; i++) results[i] = next.items[i];
  return NULL;
}

static fr_value scan(fr_builder *b, fr_aten_op *op) {
  fr_values initial = fr_has_arg(op, "carried") ? fr_arg_tensors(op, "carried") : (fr_values){0};
  fr_values sequences = fr_arg_tensors(op, "xs");
  fr_aten_value body = fr_arg(op, "body");
  if (sequences.count == 0 || body.kind != FR_ATEN_BODY || body.body->result_count < initial.count)
    return fr_reject(b, FR_INVALID, "it needs a sequence, and a graph that fits it");
  fr_loop loop = {fr_dim(b, sequences.items[0], 0),
                  NULL,
                  initial.items,
                  initial.count,
                  body.body->result_count - initial.count,
                  scan_step,
                  op};
  return run_loop(b, op, &loop);
}

// Carries the result so far, which starts as the first element, and yields it too.
static fr_value prefix_step(fr_builder *b, void *state, fr_value number, const fr_value *carried,
                            fr_value *results) {
  fr_values arguments = {0}, sequences = fr_arg_tensors(state, "xs");
  for (int i = 0; i < sequences.count; i++) FR_PUSH(b->arena, &arguments, carried[i]);
  FR_EACH (sequence, &sequences)
    FR_PUSH(b->arena, &arguments, fr_take(b, *sequence, 0, fr_shift(b, number, 1)));
  fr_values next = call_body(b, state, "body", arguments, sequences.count);
  for (int i = 0; i < next.count; i++) results[i] = results[next.count + i] = next.items[i];
  return NULL;
}

static fr_value associative_scan(fr_builder *b, fr_aten_op *op) {
  fr_values firsts = fr_arg_tensors(op, "xs");
  int count = firsts.count;
  if (count == 0) return fr_reject(b, FR_INVALID, "it needs a sequence");
  fr_expr steps = fr_checked_size(b, fr_minus(fr_dim(b, firsts.items[0], 0), 1));
  FR_EACH (first, &firsts) *first = fr_pick(b, *first, 0, fr_size(b, 0));
  fr_value *results = FR_NEW(b->arena, fr_value, 2 * count);
  if (b->status != FR_OK) return b->poison;
  fr_build_loop(b, &(fr_loop){steps, NULL, firsts.items, count, count, prefix_step, op}, results);
  for (int i = 0; i < count; i++) {
    fr_value pieces[] = {fr_insert_axis(b, firsts.items[i], 0), results[count + i]};
    fr_aten_give(op, fr_concat(b, pieces, 2, 0));
  }
  return NULL;
}

const fr_aten_row fr_aten_control[] = {
    {"higher_order.cond", "pred, if_true, if_false, extra", .lower = cond},
    {"higher_order.while_loop", "condition, body, carried, extra", .lower = while_loop},
    {"higher_order.scan", "body, carried, xs, extra", .lower = scan},
    {"higher_order.map_impl", "body, xs, extra", .lower = scan},
    {"higher_order.associative_scan", "body, xs, extra", .lower = associative_scan},
    {0},
};
