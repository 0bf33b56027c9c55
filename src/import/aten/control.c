// control.c: the higher-order ops, whose arguments include graphs: cond, while_loop, the scans and
// map.
#include "import/aten/arguments.h"
#include "import/aten/tensor.h"
#include "ops/arithmetic.h"
#include "ops/indexing.h"
#include "ops/loop.h"
#include "ops/views.h"

static fr_body *body_called(const fr_aten_op *op, const char *name) {
  return fr_arg(op, name).kind == FR_ATEN_BODY ? fr_arg(op, name).body : NULL;
}

static fr_values joined(fr_builder *b, fr_values first, fr_values second) {
  fr_values all = {0};
  FR_EACH (x, &first) FR_PUSH(b->arena, &all, *x);
  FR_EACH (x, &second) FR_PUSH(b->arena, &all, *x);
  return all;
}

// It must give `count` results, unless that is negative.
static fr_values build_body(fr_builder *b, fr_body *body, fr_values arguments, int count) {
  if (!body || body->parameter_count != arguments.count ||
      (count >= 0 && body->result_count != count))
    fr_reject(b, FR_INVALID, "a graph does not fit its inputs and outputs");
  if (count < 0) count = body ? body->result_count : 0;
  fr_values results = {0};
  for (int i = 0; i < count; i++) FR_PUSH(b->arena, &results, b->poison);
  if (body && b->status == FR_OK) body->build(body, arguments.items, results.items);
  return results;
}

// The tensors of the argument "extra" that a body changes in place. The graph carries them along.
typedef struct {
  FR_VEC(int) positions;
  fr_values values;
} changes;

// Builds the body on `first`, in a region that is thrown away, to see which they are.
static void find_changes(fr_builder *b, const fr_aten_op *op, const char *name, fr_values first,
                         changes *found) {
  fr_body *body = body_called(op, name);
  if (!body || !body->may_write) return;
  fr_values extra = fr_arg_tensors(op, "extra");
  int draws = b->draws;
  fr_open_region(b);
  build_body(b, body, joined(b, first, extra), -1);
  fr_close_region(b, NULL, 0);
  b->draws = draws;
  for (int i = 0; i < extra.count && b->status == FR_OK; i++) {
    bool is_new = body->written[first.count + i];
    FR_EACH (known, &found->positions) is_new &= *known != i;
    if (!is_new) continue;
    FR_PUSH(b->arena, &found->positions, i);
    FR_PUSH(b->arena, &found->values, extra.items[i]);
  }
}

// Builds a body on `first` and then on the argument "extra", of which those that are changed have
// the values `now`. It leaves their new values in `next`, and without that may change nothing.
static fr_values call_changing(fr_builder *b, const fr_aten_op *op, const char *name,
                               fr_values first, int count, const changes *changed,
                               const fr_value *now, fr_value *next) {
  fr_body *body = body_called(op, name);
  fr_values arguments = joined(b, first, fr_arg_tensors(op, "extra"));
  for (int k = 0; k < changed->positions.count && b->status == FR_OK; k++)
    arguments.items[first.count + changed->positions.items[k]] = now[k];
  fr_values results = build_body(b, body, arguments, count);
  for (int k = 0; next && k < changed->positions.count; k++) {
    fr_value *written =
        b->status == FR_OK ? &body->written[first.count + changed->positions.items[k]] : NULL;
    next[k] = written && *written ? *written : now[k];
    if (written) *written = NULL;
  }
  for (int i = 0; i < arguments.count && b->status == FR_OK; i++)
    if (body->written[i]) fr_reject(b, FR_UNSUPPORTED, "its graph changes an input in place");
  return results;
}

static fr_values call_body(fr_builder *b, const fr_aten_op *op, const char *name, fr_values first,
                           int count) {
  return call_changing(b, op, name, first, count, &(changes){0}, NULL, NULL);
}

static void write_changes(fr_builder *b, const fr_aten_op *op, const changes *changed,
                          const fr_value *values) {
  for (int k = 0; k < changed->positions.count && b->status == FR_OK; k++)
    fr_aten_write(b, fr_arg(op, "extra").items[changed->positions.items[k]].tensor, values[k]);
}

static fr_value give_all(fr_aten_op *op, const fr_value *results, int count) {
  for (int i = 0; i < count; i++) fr_aten_give(op, results[i]);
  return NULL;
}

static fr_value cond(fr_builder *b, fr_aten_op *op) {
  static const char *const names[] = {"if_true", "if_false"};
  fr_value condition = fr_as_scalar(b, fr_cast(b, fr_self(op), FR_BOOL));
  changes changed = {0};
  for (int i = 0; i < 2; i++) find_changes(b, op, names[i], (fr_values){0}, &changed);
  const fr_region *regions[2];
  fr_values all = {0};
  int count = -1;
  for (int i = 0; i < 2; i++) {
    fr_values next = joined(b, changed.values, (fr_values){0});
    fr_open_region(b);
    fr_values results = call_changing(b, op, names[i], (fr_values){0}, count, &changed,
                                      changed.values.items, next.items);
    count = results.count;
    all = joined(b, results, next);
    regions[i] = fr_close_region(b, all.items, all.count);
  }
  fr_if(b, condition, regions[0], regions[1], all.items);
  if (changed.values.count) write_changes(b, op, &changed, all.items + count);
  return give_all(op, all.items, count);
}

// ---- Loops

static fr_values carried_values(const fr_aten_op *op, const fr_value *carried) {
  fr_values values = {0};
  for (int i = 0; fr_has_arg(op, "carried") && i < fr_arg(op, "carried").count; i++)
    FR_PUSH(op->b->arena, &values, carried[i]);
  return values;
}

// What it changes is carried after the op's own values.
typedef struct {
  const fr_aten_op *op;
  changes changed;
} while_state;

static fr_value goes_on(fr_builder *b, const while_state *loop, const fr_value *values) {
  fr_values own = carried_values(loop->op, values);
  fr_values results =
      call_changing(b, loop->op, "condition", own, 1, &loop->changed, values + own.count, NULL);
  return fr_as_scalar(b, fr_cast(b, results.items[0], FR_BOOL));
}

static fr_value while_step(fr_builder *b, void *state, fr_value number, const fr_value *carried,
                           fr_value *results) {
  (void)number;
  const while_state *loop = state;
  fr_values now = carried_values(loop->op, carried);
  fr_values next = call_changing(b, loop->op, "body", now, now.count, &loop->changed,
                                 carried + now.count, results + now.count);
  for (int i = 0; i < next.count; i++) results[i] = next.items[i];
  return goes_on(b, loop, results);
}

static fr_value run_loop(fr_builder *b, fr_aten_op *op, const fr_loop *loop) {
  int count = loop->carried_count + loop->yielded_count;
  fr_value *results = FR_NEW(b->arena, fr_value, count);
  if (b->status != FR_OK) return b->poison;
  fr_build_loop(b, loop, results);
  return give_all(op, results, count);
}

static fr_value while_loop(fr_builder *b, fr_aten_op *op) {
  fr_values own = fr_arg_tensors(op, "carried");
  while_state state = {.op = op};
  find_changes(b, op, "body", own, &state.changed);
  fr_values all = joined(b, own, state.changed.values);
  fr_value *results = FR_NEW(b->arena, fr_value, all.count);
  for (int i = 0; i < all.count; i++) results[i] = all.items[i];
  fr_loop loop = {NULL, goes_on(b, &state, results), all.items, all.count, 0, while_step, &state};
  if (b->status != FR_OK) return b->poison;
  fr_build_loop(b, &loop, results);
  write_changes(b, op, &state.changed, results + own.count);
  return give_all(op, results, own.count);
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
    {"higher_order.while_loop", "condition, body, carried, extra, mutated_arg_indices?",
     .lower = while_loop},
    {"higher_order.scan", "body, carried, xs, extra", .lower = scan},
    {"higher_order.map_impl", "body, xs, extra", .lower = scan},
    {"higher_order.associative_scan", "body, xs, extra", .lower = associative_scan},
    {0},
};
