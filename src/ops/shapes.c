// shapes.c: an axis that only the run can tell becomes a choice inside each size's formula, so the
// same code serves constant axes, where the choices fold away.
#include "ops/shapes.h"

// A size whose formula has more atoms than this gets a symbol of its own.
enum { LONGEST_FORMULA = 12 };

// ---- Checks

bool fr_need_rank(fr_builder *b, fr_value x, int least, int most, const char *role) {
  int rank = x->shape.rank;
  if (x->op == FR_POISON) fr_reject(b, FR_INVALID, "%s", "");
  if (rank < least || rank > most)
    fr_reject(b, FR_INVALID, "%s must have rank %d%s, not %d", role, rank < least ? least : most,
              least == most  ? ""
              : rank < least ? " or more"
                             : " or less",
              rank);
  return b->status == FR_OK;
}

bool fr_need_float(fr_builder *b, fr_value x) {
  if (!fr_is_float(x->dtype))
    fr_reject(b, FR_INVALID, "it takes floats, not %s", fr_dtype_name(x->dtype));
  return b->status == FR_OK;
}

static void note_data(fr_expr atom, void *found) {
  if (atom->kind == FR_EXPR_SYMBOL && atom->low < 0) *(bool *)found = true;
}

bool fr_depends_on_data(fr_expr e) {
  bool found = false;
  fr_visit_atoms(e, note_data, &found);
  return found;
}

void fr_require_all(fr_builder *b, fr_value holds, const char *message) {
  fr_value all = fr_reduce(b, holds, fr_axis_range(0, holds->shape.rank), FR_COMBINE_MIN);
  fr_require(b, fr_scalar_as_size(b, all), message, NULL, NULL);
}

fr_expr fr_checked_size(fr_builder *b, fr_expr size) {
  fr_require(b, fr_nonneg(size), "a size is negative: {}", size, NULL);
  bool is_from_data = fr_depends_on_data(size);
  if (is_from_data || fr_is_constant(size))
    fr_require(b, fr_at_least(fr_size(b, FR_MAX_SIZE), size), "a size is too large: {}", size,
               NULL);
  if (b->status != FR_OK) return fr_size(b, 1);
  if (is_from_data || (size->low < 0 && size->weight > LONGEST_FORMULA))
    return fr_read_size(b, fr_size_scalar(b, size), 0, FR_MAX_SIZE);
  return fr_greatest(size, 0);
}

fr_expr fr_scalar_as_size(fr_builder *b, fr_value x) {
  int count = 0;
  return fr_read_sizes(b, fr_cast(b, fr_as_scalar(b, x), FR_I64), &count)[0];
}

fr_shape fr_shape_of_sizes(fr_builder *b, fr_sizes sizes) {
  fr_shape shape = {0};
  for (int i = 0; i < sizes.count && b->status == FR_OK; i++)
    fr_add_dim(b, &shape, fr_checked_size(b, sizes.at[i]));
  return shape;
}

static void note_newest_symbol(fr_expr atom, void *id) {
  if (atom->kind == FR_EXPR_SYMBOL && atom->id > *(int *)id) *(int *)id = atom->id;
}

fr_axes fr_axes_sized_since(const fr_shape *shape, int first_id) {
  fr_axes axes = 0;
  for (int k = 0; k < shape->rank; k++) {
    int newest = -1;
    fr_visit_atoms(shape->dim[k], note_newest_symbol, &newest);
    if (newest >= first_id) axes |= fr_only_axis(k);
  }
  return axes;
}

// ---- Lists of axes

fr_sizes fr_first_axes(fr_builder *b, int count) {
  fr_expr *axes = FR_NEW(b->arena, fr_expr, count);
  for (int k = 0; k < count; k++) axes[k] = fr_size(b, k);
  return (fr_sizes){axes, count};
}

static fr_expr normal_axis(fr_builder *b, fr_expr axis, int rank) {
  if (fr_is_constant(axis)) return fr_size(b, fr_normal_axis(b, axis->constant, rank));
  static const char message[] = "axis {} is out of range for rank {}";
  fr_require(b, fr_at_least(axis, -rank), message, axis, fr_size(b, rank));
  fr_require(b, fr_unless(fr_at_least(axis, rank)), message, axis, fr_size(b, rank));
  return fr_modulo(axis, rank);
}

fr_sizes fr_normal_axes(fr_builder *b, fr_sizes axes, int rank) {
  if (rank > FR_MAX_RANK)
    fr_reject(b, FR_UNSUPPORTED, "a tensor may have at most %d axes", FR_MAX_RANK);
  if (axes.count > rank)
    fr_reject(b, FR_INVALID, "%d axes are named, of only %d", axes.count, rank);
  fr_expr *normal = FR_NEW(b->arena, fr_expr, FR_MAX_RANK);
  for (int i = 0; i < axes.count && b->status == FR_OK; i++) {
    normal[i] = normal_axis(b, axes.at[i], rank);
    for (int j = 0; j < i; j++)
      fr_require(b, fr_unless(fr_equal(normal[i], normal[j])), "axis {} is named twice", normal[i],
                 NULL);
  }
  return (fr_sizes){normal, b->status == FR_OK ? axes.count : 0};
}

fr_expr fr_lists_axis(fr_builder *b, fr_sizes axes, int axis) {
  fr_expr is_listed = fr_size(b, 0);
  for (int i = 0; i < axes.count; i++)
    is_listed = fr_greatest(is_listed, fr_equal(axes.at[i], axis));
  return is_listed;
}

fr_expr fr_entry_for_axis(fr_sizes axes, const fr_expr *values, int axis, fr_expr fallback) {
  for (int i = 0; i < axes.count; i++) {
    fr_expr is_named = fr_equal(axes.at[i], axis), value = values[i];
    // A choice is a difference, which would overflow for the numbers that mean "no limit".
    if (!fr_is_constant(is_named) && fr_is_constant(value))
      value = fr_least(fr_greatest(value, -2 * FR_MAX_SIZE), 2 * FR_MAX_SIZE);
    fallback = fr_choose(is_named, value, fallback);
  }
  return fallback;
}

bool fr_known_axes(fr_sizes axes, fr_axes *set) {
  *set = 0;
  for (int i = 0; i < axes.count; i++) {
    if (!fr_is_constant(axes.at[i])) return false;
    *set |= fr_only_axis((int)axes.at[i]->constant);
  }
  return true;
}

// ---- Shapes

void fr_add_dims(fr_builder *b, fr_shape *shape, const fr_shape *from, int first, int end) {
  for (int k = first; k < end && k < from->rank; k++) fr_add_dim(b, shape, from->dim[k]);
}

fr_shape fr_line_shape(fr_builder *b, int rank, int axis, fr_expr size) {
  fr_shape shape = {0};
  for (int k = 0; k < rank; k++) fr_add_dim(b, &shape, k == axis ? size : fr_size(b, 1));
  return shape;
}

fr_value fr_positions(fr_builder *b, int rank, int axis, fr_expr count) {
  fr_shape shape = fr_line_shape(b, rank, axis, count);
  return b->status == FR_OK ? fr_iota(b, &shape, fr_axis(axis, count)) : b->poison;
}

// ---- Reshapes

fr_value fr_as_scalar(fr_builder *b, fr_value x) {
  fr_expr count = fr_shape_count(b->pool, &x->shape);
  fr_require(b, fr_equal(count, 1), "a single value is needed, but there are {}", count, NULL);
  return fr_reshape(b, x, &(fr_shape){0});
}

fr_value fr_as_line(fr_builder *b, fr_value x, int rank, int axis) {
  fr_shape shape = fr_line_shape(b, rank, axis, fr_shape_count(b->pool, &x->shape));
  return fr_reshape(b, x, &shape);
}

// Puts `count` new axes in the place of axes [first, end).
static fr_value replace_axes(fr_builder *b, fr_value x, int first, int end, const fr_expr *sizes,
                             int count) {
  fr_shape shape = {0};
  fr_add_dims(b, &shape, &x->shape, 0, first);
  for (int i = 0; i < count; i++) fr_add_dim(b, &shape, sizes[i]);
  fr_add_dims(b, &shape, &x->shape, end, x->shape.rank);
  return fr_reshape(b, x, &shape);
}

fr_value fr_insert_axis(fr_builder *b, fr_value x, int axis) {
  return fr_merge_axes(b, x, axis, axis);
}

fr_value fr_merge_axes(fr_builder *b, fr_value x, int first, int end) {
  if (first < 0 || end < 0) // as counted from the last axis
    return fr_reject(b, FR_INVALID, "%s has too few axes", fr_type_of(b, x));
  fr_expr size = fr_size_of_axes(b->pool, &x->shape, first, end);
  return replace_axes(b, x, first, end, &size, 1);
}

fr_value fr_split_axis(fr_builder *b, fr_value x, int axis, fr_expr outer) {
  fr_expr size = fr_dim(b, x, axis);
  fr_require(b, fr_at_least(outer, 1), "an axis cannot be cut into {} parts", outer, NULL);
  if (b->status != FR_OK) return b->poison;
  fr_expr inner = fr_over(size, outer);
  fr_require(b, fr_equal(fr_times(inner, outer), size), "a size of {} is not a multiple of {}",
             size, outer);
  return replace_axes(b, x, axis, axis + 1, (fr_expr[]){outer, inner}, 2);
}

static const char not_one[] = "axis {} cannot be removed, since its size is {}";

fr_value fr_drop_axes(fr_builder *b, fr_value x, fr_axes axes) {
  fr_shape shape = {0};
  fr_expr map[FR_MAX_RANK];
  for (int k = 0; k < x->shape.rank; k++) {
    fr_expr size = x->shape.dim[k];
    map[k] = fr_has_axis(axes, k) ? fr_size(b, 0) : fr_axis(shape.rank, size);
    if (fr_has_axis(axes, k))
      fr_require(b, fr_equal(size, 1), not_one, fr_size(b, k), size);
    else
      fr_add_dim(b, &shape, size);
  }
  return fr_view(b, x, &shape, map);
}

fr_value fr_squeeze(fr_builder *b, fr_value x, fr_sizes axes) {
  fr_axes known;
  if (fr_known_axes(axes, &known)) return fr_drop_axes(b, x, known);
  fr_shape shape = {.rank = x->shape.rank - axes.count};
  for (int j = 0; j < shape.rank; j++) shape.dim[j] = fr_size(b, 0);
  fr_expr kept = fr_size(b, 0); // how many axes before this one stay
  for (int k = 0; k < x->shape.rank; k++) {
    fr_expr size = x->shape.dim[k], stays = fr_unless(fr_lists_axis(b, axes, k));
    fr_require(b, fr_greatest(stays, fr_equal(size, 1)), not_one, fr_size(b, k), size);
    for (int j = 0; j < shape.rank; j++)
      shape.dim[j] = fr_plus(shape.dim[j], fr_times(fr_times(fr_equal(kept, j), stays), size));
    kept = fr_plus(kept, stays);
  }
  shape = fr_shape_of_sizes(b, (fr_sizes){shape.dim, shape.rank});
  return fr_reshape(b, x, &shape);
}

fr_value fr_unsqueeze(fr_builder *b, fr_value x, fr_sizes axes) {
  fr_shape shape = {0};
  fr_expr next = fr_size(b, 0); // the first axis of x that has no place yet
  for (int k = 0; k < x->shape.rank + axes.count; k++) {
    fr_expr is_new = fr_lists_axis(b, axes, k);
    fr_expr size = fr_size(b, 1);
    for (int j = 0; j < x->shape.rank; j++)
      size = fr_choose(fr_equal(next, j), x->shape.dim[j], size);
    fr_add_dim(b, &shape, fr_checked_size(b, fr_choose(is_new, fr_size(b, 1), size)));
    next = fr_plus(next, fr_unless(is_new));
  }
  return fr_reshape(b, x, &shape);
}

// A formula of sizes alone is never meant as the mark, even where its bounds would allow that.
static fr_expr is_left_to_infer(fr_builder *b, fr_expr size) {
  return fr_is_constant(size) || fr_depends_on_data(size) ? fr_equal(size, -1) : fr_size(b, 0);
}

fr_value fr_reshape_inferring(fr_builder *b, fr_value x, fr_sizes sizes) {
  fr_shape shape = {0};
  fr_expr marks = fr_size(b, 0);
  for (int k = 0; k < sizes.count && b->status == FR_OK; k++) {
    fr_expr is_mark = is_left_to_infer(b, sizes.at[k]);
    fr_add_dim(b, &shape, fr_checked_size(b, fr_choose(is_mark, fr_size(b, 1), sizes.at[k])));
    marks = fr_plus(marks, is_mark);
  }
  fr_require(b, fr_at_least(fr_size(b, 1), marks), "only one size may be -1, but {} are", marks,
             NULL);
  if (b->status != FR_OK || fr_is(marks, 0)) return fr_reshape(b, x, &shape);
  fr_expr count = fr_shape_count(b->pool, &x->shape), given = fr_shape_count(b->pool, &shape);
  if (fr_is(given, 0)) return fr_reject(b, FR_INVALID, "a size of -1 cannot stand beside one of 0");
  fr_expr left = fr_over(count, given);
  for (int k = 0; k < shape.rank; k++)
    shape.dim[k] =
        fr_checked_size(b, fr_choose(is_left_to_infer(b, sizes.at[k]), left, shape.dim[k]));
  return fr_reshape(b, x, &shape);
}
