// build_views.c: the builder's views, each an index map that is proved or guarded to be in bounds.
#include "graph/prove.h"
#include "graph/simplify.h"

enum { HEAVIEST_SIZE = 24 };

static fr_expr is_empty(fr_builder *b, const fr_shape *shape) {
  fr_expr full = fr_size(b, 1);
  for (int k = 0; k < shape->rank; k++) full = fr_least(full, fr_at_least(shape->dim[k], 1));
  return fr_unless(full);
}

// `index`, which is a formula over `shape`, as an index into an axis of size `extent`.
static fr_expr keep_in_bounds(fr_builder *b, const fr_shape *shape, fr_expr index, fr_expr extent) {
  fr_expr bounded = fr_within(index, extent), low, high;
  if (bounded == index) return index;
  fr_bounds(index, &low, &high);
  const char *message = "index {} is out of range for an axis of size {}";
  fr_expr empty = is_empty(b, shape);
  fr_require(b, fr_greatest(empty, fr_nonneg(low)), message, low, extent);
  fr_require(b, fr_greatest(empty, fr_at_least(extent, fr_plus(high, 1))), message, high, extent);
  return bounded;
}

void fr_bound_map(fr_builder *b, const fr_shape *source, const fr_shape *shape, const fr_expr *map,
                  fr_expr *bounded) {
  fr_require_sizes(b, shape);
  for (int k = 0; k < source->rank; k++) {
    bool matters = map[k] && b->status == FR_OK && !fr_is_empty(shape);
    bounded[k] = matters ? keep_in_bounds(b, shape, map[k], source->dim[k]) : map[k];
  }
}

fr_value fr_view(fr_builder *b, fr_value x, const fr_shape *shape, const fr_expr *map) {
  if (fr_has_failed(b, &x, 1)) return b->poison;
  fr_expr bounded[FR_MAX_RANK];
  fr_bound_map(b, &x->shape, shape, map, bounded);
  return fr_emit(b, &(fr_node){FR_VIEW, x->dtype, *shape, 1, &x, .is.map = bounded});
}

static fr_shape axes_between(const fr_shape *shape, int first, int end) {
  fr_shape part = {0};
  for (int k = first; k < end; k++) part.dim[part.rank++] = shape->dim[k];
  return part;
}

// Finds the shortest runs of axes from `*from_end` and `*to_end` on that hold as many elements as
// each other, or else takes all that are left, and moves both to the ends of the runs.
static void find_matching_runs(fr_builder *b, const fr_shape *from, int *from_end,
                               const fr_shape *to, int *to_end) {
  fr_expr from_count = fr_size(b, 1);
  for (int i = *from_end; i < from->rank; i++) {
    from_count = fr_times(from_count, from->dim[i]);
    fr_expr to_count = fr_size(b, 1);
    for (int j = *to_end; j <= to->rank; j++) {
      if (from_count == to_count) {
        *from_end = i + 1;
        *to_end = j;
        return;
      }
      if (j < to->rank) to_count = fr_times(to_count, to->dim[j]);
    }
  }
  *from_end = from->rank;
  *to_end = to->rank;
}

// Maps each run of axes by itself, so that an axis which the reshape leaves alone has a plain
// index.
static void reshape_map(fr_builder *b, const fr_shape *from, const fr_shape *to, fr_expr *map) {
  fr_expr index[FR_MAX_RANK];
  fr_identity_index(to, index);
  for (int i = 0, j = 0; i < from->rank;) {
    int from_first = i, to_first = j;
    find_matching_runs(b, from, &i, to, &j);
    fr_shape from_run = axes_between(from, from_first, i), to_run = axes_between(to, to_first, j);
    fr_unflatten_index(&from_run, fr_flatten_index(b->pool, &to_run, index + to_first),
                       map + from_first);
  }
}

fr_value fr_reshape(fr_builder *b, fr_value x, const fr_shape *shape) {
  if (fr_has_failed(b, &x, 1)) return b->poison;
  fr_require_sizes(b, shape);
  fr_expr have = fr_shape_count(b->pool, &x->shape), want = fr_shape_count(b->pool, shape);
  fr_require(b, fr_equal(have, want), "cannot reshape {} elements to {}", have, want);
  fr_expr map[FR_MAX_RANK];
  reshape_map(b, &x->shape, shape, map);
  // Equal counts keep every index in bounds, whether or not the prover can see it.
  for (int k = 0; k < x->shape.rank; k++) map[k] = fr_within(map[k], x->shape.dim[k]);
  return fr_emit(b, &(fr_node){FR_VIEW, x->dtype, *shape, 1, &x, .is.map = map});
}

fr_value fr_transpose(fr_builder *b, fr_value x, const int *order) {
  fr_shape shape = {.rank = x->shape.rank};
  fr_expr map[FR_MAX_RANK] = {0};
  for (int k = 0; k < shape.rank; k++) {
    int axis = fr_normal_axis(b, order[k], shape.rank);
    if (map[axis]) return fr_reject(b, FR_INVALID, "axis %d appears twice in a transpose", axis);
    shape.dim[k] = x->shape.dim[axis];
    map[axis] = fr_axis(k, shape.dim[k]);
  }
  return fr_view(b, x, &shape, map);
}

fr_value fr_move_axis(fr_builder *b, fr_value x, int64_t from, int64_t to) {
  if (fr_has_failed(b, &x, 1)) return b->poison;
  int rank = x->shape.rank, order[FR_MAX_RANK] = {0};
  int source = fr_normal_axis(b, from, rank), target = fr_normal_axis(b, to, rank);
  for (int k = 0, next = 0; k < rank; k++) {
    if (next == source) next++;
    order[k] = k == target ? source : next++;
  }
  return fr_transpose(b, x, order);
}

fr_value fr_slice(fr_builder *b, fr_value x, int64_t axis, fr_expr start, fr_expr count,
                  fr_expr step) {
  if (fr_has_failed(b, &x, 1)) return b->poison;
  int along = fr_normal_axis(b, axis, x->shape.rank);
  fr_shape shape = x->shape;
  fr_expr map[FR_MAX_RANK] = {fr_size(b, 0)};
  shape.dim[along] = count;
  fr_identity_index(&shape, map);
  map[along] = fr_plus(start, fr_times(map[along], step));
  return fr_view(b, x, &shape, map);
}

// Whether y broadcasts with x, if at all, to x. So it is with a table's first min(x, 512) rows.
static bool absorbs(fr_expr x, fr_expr y) {
  return fr_proves(NULL, fr_minus(x, y)) && fr_proves(NULL, fr_minus(y, fr_least(x, 1)));
}

static fr_expr broadcast_sizes(fr_builder *b, fr_expr x, fr_expr y) {
  if (x == y || fr_is(y, 1)) return x;
  if (fr_is(x, 1) || fr_proves_equal(NULL, x, y)) return y;
  if (x->id > y->id) return broadcast_sizes(b, y, x);
  fr_expr x_is_one = fr_equal(x, 1), y_is_one = fr_equal(y, 1);
  fr_require(b, fr_greatest(fr_equal(x, y), fr_greatest(x_is_one, y_is_one)),
             "sizes {} and {} do not broadcast", x, y);
  if (fr_is(x_is_one, 0) && (fr_is_constant(x) || !fr_is(y_is_one, 0))) return x;
  if (fr_is(y_is_one, 0)) return y;
  if (absorbs(x, y)) return x;
  if (absorbs(y, x)) return y;
  if (x->low >= 1 && y->low >= 1) return fr_greatest(x, y);
  // The larger of the two, unless one is 0. Formulas would grow with each layer if none were named.
  fr_expr size = fr_times(fr_greatest(x, y), fr_at_least(fr_least(x, y), 1));
  if (size->weight <= HEAVIEST_SIZE) return size;
  return fr_read_size(b, fr_size_scalar(b, size), 0, FR_MAX_SIZE);
}

fr_shape fr_broadcast_shapes(fr_builder *b, const fr_shape *x, const fr_shape *y) {
  if (x->rank < y->rank) return fr_broadcast_shapes(b, y, x);
  fr_shape shape = *x;
  for (int k = 0, lead = x->rank - y->rank; k < y->rank; k++)
    shape.dim[lead + k] = broadcast_sizes(b, x->dim[lead + k], y->dim[k]);
  return shape;
}

fr_value fr_broadcast(fr_builder *b, fr_value x, const fr_shape *shape) {
  if (fr_has_failed(b, &x, 1) || fr_same_shape(&x->shape, shape)) return x;
  int lead = shape->rank - x->shape.rank;
  if (lead < 0)
    return fr_reject(b, FR_INVALID, "cannot broadcast %s to %s", fr_type_of(b, x),
                     fr_type_text(b->arena, x->dtype, shape));
  fr_expr map[FR_MAX_RANK];
  for (int k = 0; k < x->shape.rank; k++) {
    fr_expr from = x->shape.dim[k], to = shape->dim[lead + k];
    map[k] = fr_axis(lead + k, to);
    if (fr_proves_equal(NULL, from, to)) continue;
    fr_require(b, fr_greatest(fr_equal(from, to), fr_equal(from, 1)),
               "cannot broadcast size {} to {}", from, to);
    map[k] = fr_times(map[k], fr_at_least(from, 2)); // a stride of 0 or 1
  }
  return fr_view(b, x, shape, map);
}

fr_value fr_conform(fr_builder *b, fr_value x, const fr_shape *shape) {
  if (fr_has_failed(b, &x, 1) || fr_same_shape(&x->shape, shape)) return x;
  if (x->shape.rank != shape->rank)
    return fr_reject(b, FR_INVALID, "expected %s, but got %s",
                     fr_type_text(b->arena, x->dtype, shape), fr_type_of(b, x));
  for (int k = 0; k < shape->rank; k++)
    fr_require(b, fr_equal(x->shape.dim[k], shape->dim[k]), "sizes {} and {} must be equal",
               x->shape.dim[k], shape->dim[k]);
  fr_expr map[FR_MAX_RANK];
  fr_identity_index(shape, map);
  return fr_view(b, x, shape, map);
}

static void note_axis(fr_expr atom, void *axes) {
  if (atom->axis >= 0) *(fr_axes *)axes |= fr_only_axis(atom->axis);
}

fr_axes fr_axes_in(fr_expr formula) {
  fr_axes axes = 0;
  fr_visit_atoms(formula, note_axis, &axes);
  return axes;
}

fr_axes fr_varying_axes(fr_value x) {
  if (x->op == FR_IOTA) return fr_axes_in(x->is.formula);
  fr_axes axes = 0;
  for (int k = 0; x->op == FR_VIEW && k < x->in[0]->shape.rank; k++)
    axes |= fr_axes_in(x->is.map[k]);
  for (int k = 0; x->op != FR_VIEW && k < x->shape.rank; k++)
    if (!fr_is(x->shape.dim[k], 1)) axes |= fr_only_axis(k);
  return axes;
}

// The guards on a view's bounds say nothing when it is empty.
bool fr_can_narrow(fr_value x, const fr_shape *shape) {
  bool is_guarded = false;
  for (int k = 0; x->op == FR_VIEW && k < x->in[0]->shape.rank; k++)
    is_guarded |= x->is.map[k]->has_within;
  for (int k = 0; is_guarded && k < shape->rank; k++)
    if (shape->dim[k] != x->shape.dim[k] && x->shape.dim[k]->low < 1) return false;
  return true;
}

fr_value fr_narrow(fr_builder *b, fr_value x, const fr_shape *shape) {
  if (fr_same_shape(&x->shape, shape)) return x;
  fr_node narrow = *x;
  narrow.shape = *shape;
  return fr_emit(b, &narrow);
}
