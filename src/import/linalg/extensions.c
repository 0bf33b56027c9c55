// extensions.c: scan, sort and scatter, which tm_tensor and iree_linalg_ext both have. Each has a
// body on scalars, and takes its outputs as its last operands.
#include "import/linalg/combiners.h"
#include "ops/indexing.h"
#include "ops/loop.h"
#include "ops/sort.h"
#include "ops/views.h"

typedef struct {
  fr_mlir_importer *m;
  const fr_mlir_op *op;
  fr_value x; // what a loop goes through, along its first axis
  fr_value indices;
} context;

static fr_value apply_body(const context *c, const fr_value *arguments, int count) {
  fr_lanes lanes = fr_all_lanes(&arguments[0]->shape);
  fr_value result = *fr_run_body(c->m, c->op, 0, &lanes, arguments, count, 1);
  return fr_broadcast(c->m->b, result, &lanes.space);
}

// What a body of two arguments yields, or NULL if it is not such a body.
static const fr_mlir_value *find_yielded(const fr_mlir_block *body) {
  if (!body || body->arguments.count != 2 || body->ops.count == 0) return NULL;
  const fr_mlir_values *yielded = &body->ops.items[body->ops.count - 1]->operands;
  return yielded->count == 1 ? yielded->items[0] : NULL;
}

// Whether the body does nothing but one of the graph's ways to combine its two arguments.
static bool find_combine(const fr_mlir_op *op, fr_combine *combine) {
  const fr_mlir_block *body = fr_mlir_only_block(op, 0);
  const fr_mlir_value *yielded = find_yielded(body);
  fr_combiner found;
  if (!yielded || body->ops.count != 2 ||
      !fr_find_combiner(yielded, body->arguments.items[0], &found))
    return false;
  *combine = found.combine;
  return found.term == body->arguments.items[1] && found.sign == FR_AS_SIGNED &&
         found.nan_rule == FR_NAN_WINS;
}

static bool has_flag(const fr_mlir_op *op, const char *name) {
  const fr_mlir_attribute *flag = fr_mlir_find_entry(&op->attributes, name);
  return flag && (flag->kind == FR_MLIR_UNIT || flag->integer);
}

// ---- Scan. The body takes the last result and the next element.

static fr_value scan_step(fr_builder *b, void *state, fr_value number, const fr_value *carried,
                          fr_value *next) {
  const context *c = state;
  fr_expr step = fr_step_as_size(b, number, c->x->shape.dim[0]);
  fr_value arguments[] = {carried[0], fr_pick(b, c->x, 0, step)};
  fr_value is_first = fr_eq(b, number, fr_integer(b, FR_I64, 0));
  next[0] = next[1] = fr_select(b, is_first, arguments[1], apply_body(c, arguments, 2));
  return NULL;
}

static fr_value scan(context c, int axis) {
  fr_builder *b = c.m->b;
  fr_combine combine;
  if (find_combine(c.op, &combine)) return fr_scan(b, c.x, axis, combine);
  c.x = fr_move_axis(b, c.x, axis, 0);
  fr_shape row = {0};
  fr_add_dims(b, &row, &c.x->shape, 1, c.x->shape.rank);
  fr_value unused = fr_broadcast(b, fr_integer(b, c.x->dtype, 0), &row), results[2];
  fr_build_loop(b, &(fr_loop){c.x->shape.dim[0], NULL, &unused, 1, 1, scan_step, &c}, results);
  return fr_move_axis(b, results[1], 0, axis);
}

// An exclusive scan starts with the accumulator. The second result is the last element of the
// first.
static void lower_scan(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_builder *b = m->b;
  fr_value x = fr_mlir_operand(m, op, 0);
  int axis = fr_linalg_axis(m, op, "dimension", x->shape.rank);
  fr_value initial = fr_mlir_operand(m, op, 2);
  if (!fr_need_rank(b, initial, x->shape.rank - 1, x->shape.rank - 1, "the accumulator")) return;
  fr_expr length = x->shape.dim[axis];
  initial = fr_insert_axis(b, initial, axis);
  if (!has_flag(op, "inclusive"))
    x = fr_span(b, fr_concat(b, (fr_value[]){initial, x}, 2, axis), axis, fr_size(b, 0), length);
  if (b->status != FR_OK) return;
  fr_value running = scan((context){m, op, .x = x}, axis);
  fr_mlir_give(m, op, 0, running);
  fr_mlir_give(m, op, 1,
               fr_pick(b, fr_concat(b, (fr_value[]){initial, running}, 2, axis), axis, length));
}

// ---- Sort. The body takes a left and a right element of each tensor in turn.

static fr_value compare(fr_builder *b, void *state, const fr_value *left, const fr_value *right) {
  const context *c = state;
  int count = c->op->results.count;
  fr_value *arguments = FR_NEW(b->arena, fr_value, 2 * count);
  for (int i = 0; i < 2 * count; i++) arguments[i] = i % 2 ? right[i / 2] : left[i / 2];
  return apply_body(c, arguments, 2 * count);
}

// The tensors are the first operands: its inputs if it has any, and otherwise its outputs.
static void lower_sort(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_builder *b = m->b;
  int count = op->results.count;
  const fr_shape *shape = &fr_mlir_operand(m, op, 0)->shape;
  int axis = fr_linalg_axis(m, op, "dimension", shape->rank);
  fr_value *tensors = fr_linalg_operands(m, op, 0, count);
  for (int i = 0; i < count; i++) tensors[i] = fr_conform(b, tensors[i], shape);
  if (count == 0 || b->status != FR_OK) return;
  fr_ordering ordering = {tensors, count, compare, &(context){m, .op = op}};
  fr_value positions = fr_sorted_positions(b, &ordering, axis);
  for (int i = 0; i < count; i++)
    fr_mlir_give(m, op, i, fr_take_along(b, tensors[i], axis, positions));
}

// ---- Scatter. The body takes the update and the old element.

// Where updates [batch, slice...] go, for indices [batch, depth]. The slice's axes are the target's
// last ones, and index i moves it along the axis dimension_map[i].
static void place_updates(const context *c, fr_value target, fr_expr *map, fr_value *places) {
  fr_builder *b = c->m->b;
  const fr_shape *space = &c->x->shape;
  fr_linalg_list moved = fr_linalg_integers(c->m, c->op, "dimension_map");
  fr_expr index[FR_MAX_RANK];
  fr_identity_index(space, index);
  for (int k = 0; k < target->shape.rank; k++) {
    int own = k - target->shape.rank + space->rank;
    map[k] = own > 0 ? index[own] : fr_size(b, 0);
    for (int i = 0; i < moved.count && map[k]; i++) {
      if (moved.at[i] != k) continue;
      fr_value start = fr_view(b, c->indices, space, (fr_expr[]){index[0], fr_size(b, i)});
      start = fr_cast(b, start, FR_I64);
      *places++ = fr_add(b, start, fr_iota(b, space, map[k]));
      map[k] = NULL;
    }
  }
}

// Right only if no two updates go to one element.
static fr_value update_at_once(const context *c, fr_value target) {
  fr_builder *b = c->m->b;
  fr_expr map[FR_MAX_RANK];
  fr_value places[FR_MAX_RANK];
  place_updates(c, target, map, places);
  fr_value arguments[] = {c->x, fr_gather(b, target, &c->x->shape, map, places)};
  return fr_scatter(b, target, apply_body(c, arguments, 2), map, places, FR_COMBINE_REPLACE);
}

static fr_value update_one(fr_builder *b, void *state, fr_value number, const fr_value *carried,
                           fr_value *next) {
  context one = *(const context *)state;
  fr_expr step = fr_step_as_size(b, number, one.x->shape.dim[0]);
  one.x = fr_span(b, one.x, 0, step, fr_size(b, 1));
  one.indices = fr_span(b, one.indices, 0, step, fr_size(b, 1));
  if (b->status == FR_OK) next[0] = update_at_once(&one, carried[0]);
  return NULL;
}

static fr_value scatter(context c, fr_value target) {
  fr_builder *b = c.m->b;
  const fr_mlir_block *body = fr_mlir_only_block(c.op, 0);
  fr_combine combine = FR_COMBINE_REPLACE;
  bool replaces = find_yielded(body) && find_yielded(body) == body->arguments.items[0];
  if (replaces || find_combine(c.op, &combine)) {
    fr_expr map[FR_MAX_RANK];
    fr_value places[FR_MAX_RANK];
    place_updates(&c, target, map, places);
    return fr_scatter(b, target, c.x, map, places, combine);
  }
  if (has_flag(c.op, "unique_indices")) return update_at_once(&c, target);
  fr_value result;
  fr_build_loop(b, &(fr_loop){c.x->shape.dim[0], NULL, &target, 1, 0, update_one, &c}, &result);
  return result;
}

static void lower_scatter(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_builder *b = m->b;
  if (op->operands.count > 3)
    fr_reject(b, FR_UNSUPPORTED, "a scatter with a mask is not supported");
  const fr_value *x = fr_linalg_operands(m, op, 0, 3);
  fr_value updates = x[0], indices = x[1], target = x[2];
  int depth = __builtin_popcount(fr_linalg_axes(m, op, "dimension_map", target->shape.rank));
  // Single indices need no axis of their own.
  if (depth == 1 && (indices->shape.rank == 0 || !fr_is(fr_dim(b, indices, -1), 1)))
    indices = fr_insert_axis(b, indices, indices->shape.rank);
  int batch_rank = indices->shape.rank - 1;
  fr_need_rank(b, indices, 1, FR_MAX_RANK, "the indices");
  if (!fr_need_rank(b, updates, batch_rank, batch_rank + target->shape.rank, "the updates")) return;
  updates = fr_merge_axes(b, updates, 0, batch_rank);
  indices = fr_conform(b, fr_merge_axes(b, indices, 0, batch_rank),
                       &(fr_shape){2, {updates->shape.dim[0], fr_size(b, depth)}});
  if (b->status == FR_OK)
    fr_mlir_give(m, op, 0, scatter((context){m, op, updates, indices}, target));
}

const fr_mlir_row fr_mlir_extension_rows[] = {
    {"iree_linalg_ext.scan", .lower = lower_scan},
    {"iree_linalg_ext.scatter", .lower = lower_scatter},
    {"iree_linalg_ext.sort", .lower = lower_sort},
    {"tm_tensor.scan", .lower = lower_scan},
    {"tm_tensor.scatter", .lower = lower_scatter},
    {"tm_tensor.sort", .lower = lower_sort},
    {0},
};
