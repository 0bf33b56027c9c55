// torch_control.c: the Torch dialect's branches, loops and assertions.
// What crosses the edge of a region travels as a tensor, and is then read as its type says.
#include "import/mlir/carried.h"
#include "import/mlir/torch.h"
#include "ops/loop.h"

// Runs a region that must yield `count` values, and returns its terminator or NULL.
static const fr_mlir_op *run_yielding(fr_mlir_importer *m, const fr_mlir_op *op, int region,
                                      const fr_item *arguments, int argument_count, int count) {
  const fr_mlir_op *end = fr_mlir_run_region(m, op, region, arguments, argument_count);
  if (!end || end->operands.count == count) return end;
  fr_reject(m->b, FR_INVALID, "its body yields %d values, not %d", end->operands.count, count);
  return NULL;
}

static fr_value yielded(fr_mlir_importer *m, const fr_mlir_op *end, int operand) {
  return end ? fr_mlir_operand(m, end, operand) : m->b->poison;
}

static void give_all(fr_mlir_importer *m, const fr_mlir_op *op, const fr_value *results) {
  for (int i = 0; m->b->status == FR_OK && i < op->results.count; i++)
    fr_mlir_give_item(m, op, i, fr_mlir_item_of_type(m, results[i], op->results.items[i]->type));
}

// ---- prim.If

// `before` has the values of what the op changes.
static const fr_region *build_branch(fr_mlir_importer *m, const fr_mlir_op *op, int region,
                                     const fr_carried *changed, const fr_value *before) {
  int count = op->results.count;
  fr_value *results = FR_NEW(m->b->arena, fr_value, count + changed->count);
  fr_open_region(m->b);
  fr_restore_carried(m->b, changed, before);
  const fr_mlir_op *end = run_yielding(m, op, region, NULL, 0, count);
  for (int i = 0; i < count; i++) results[i] = yielded(m, end, i);
  fr_save_carried(changed, results + count);
  return fr_close_region(m->b, results, count + changed->count);
}

// A condition that sizes decide leaves the other branch unbuilt: its types often do not fit.
static void branch(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_builder *b = m->b;
  int count = op->results.count;
  fr_value condition = fr_mlir_operand(m, op, 0);
  if (condition->elements && condition->shape.rank == 0 && fr_is_constant(condition->elements[0])) {
    const fr_mlir_op *end = run_yielding(m, op, fr_is(condition->elements[0], 0), NULL, 0, count);
    for (int i = 0; end && i < count; i++)
      fr_mlir_give_item(m, op, i, fr_mlir_item(m, end->operands.items[i]));
    return;
  }
  fr_carried changed = fr_carried_through(m, op);
  fr_value *results = FR_NEW(b->arena, fr_value, count + changed.count);
  fr_save_carried(&changed, results + count);
  const fr_region *if_true = build_branch(m, op, 0, &changed, results + count);
  fr_if(b, condition, if_true, build_branch(m, op, 1, &changed, results + count), results);
  fr_restore_carried(b, &changed, results + count);
  give_all(m, op, results);
}

// ---- prim.Loop

typedef struct {
  fr_mlir_importer *m;
  const fr_mlir_op *op;
  fr_carried changed; // they follow the op's own carried values
} loop_state;

// The body takes (number, carried...) and gives (condition, carried...).
static fr_value loop_step(fr_builder *b, void *state, fr_value number, const fr_value *carried,
                          fr_value *results) {
  fr_mlir_importer *m = ((loop_state *)state)->m;
  const fr_mlir_op *op = ((loop_state *)state)->op;
  const fr_mlir_values *declared = &fr_mlir_only_block(op, 0)->arguments;
  const fr_carried *changed = &((loop_state *)state)->changed;
  fr_restore_carried(b, changed, carried + op->results.count);
  fr_item *arguments = FR_NEW(b->arena, fr_item, declared->count);
  for (int i = 0; i < declared->count; i++)
    if (declared->items[i]->is_used)
      arguments[i] = fr_mlir_item_of_type(m, i ? carried[i - 1] : number, declared->items[i]->type);
  const fr_mlir_op *end = run_yielding(m, op, 0, arguments, declared->count, declared->count);
  for (int i = 1; i < declared->count; i++) results[i - 1] = yielded(m, end, i);
  for (int i = 1; i < declared->count; i++)
    if (arguments[i].kind == FR_ITEM_TORCH &&
        fr_aten_was_written(*(const fr_aten_value *)arguments[i].torch))
      fr_reject(b, FR_UNSUPPORTED, "its body changes a loop-carried tensor in place");
  fr_save_carried(changed, results + op->results.count);
  return yielded(m, end, 0);
}

// The operands are (most steps, condition, carried...).
static void loop(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_builder *b = m->b;
  int count = op->results.count;
  const fr_mlir_block *body = fr_mlir_only_block(op, 0);
  if (!body || body->arguments.count != 1 + count || op->operands.count != 2 + count) {
    fr_reject(b, FR_INVALID, "its operands, its body's arguments and its results do not agree");
    return;
  }
  loop_state state = {m, op, fr_carried_through(m, op)};
  int total = count + state.changed.count;
  fr_value *initial = FR_NEW(b->arena, fr_value, total);
  for (int i = 0; i < count; i++) initial[i] = fr_mlir_operand(m, op, 2 + i);
  fr_save_carried(&state.changed, initial + count);
  fr_loop plan = {.initial = initial, total, .step = loop_step, .state = &state};
  fr_expr most_steps = fr_mlir_operand_size(m, op, 0);
  plan.most_steps = fr_is(most_steps, INT64_MAX) ? NULL : most_steps;
  plan.starts = fr_mlir_operand(m, op, 1);
  if (b->status != FR_OK) return;
  fr_value *results = FR_NEW(b->arena, fr_value, total);
  fr_build_loop(b, &plan, results);
  fr_restore_carried(b, &state.changed, results + count);
  give_all(m, op, results);
}

// ---- runtime.assert

static void require(fr_mlir_importer *m, const fr_mlir_op *op) {
  const fr_mlir_attribute *message = fr_mlir_find(op, "message", FR_MLIR_STRING);
  char *text = fr_format(m->b->arena, "%s", message ? message->string : "an assertion fails");
  for (char *c = text; *c; c++) // "{}" would stand for a size
    if (c[0] == '{' && c[1] == '}') c[0] = '(', c[1] = ')';
  fr_require(m->b, fr_mlir_operand_size(m, op, 0), text, NULL, NULL);
}

const fr_mlir_row fr_mlir_torch_control_rows[] = {
    {"torch.prim.If", .lower = branch},
    {"torch.prim.Loop", .lower = loop},
    {"torch.runtime.assert", .lower = require},
    {0},
};
