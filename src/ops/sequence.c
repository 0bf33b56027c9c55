// sequence.c: each op has a way for lists, and turns to stacks where that is not enough.
#include "ops/sequence.h"

#include "ops/arithmetic.h"
#include "ops/indexing.h"
#include "ops/reductions.h"
#include "ops/views.h"

static bool is_empty_list(const fr_sequence *s) { return !s->stack && s->count == 0; }

fr_expr fr_sequence_length(fr_builder *b, const fr_sequence *s) {
  return s->stack ? fr_dim(b, s->stack, 0) : fr_size(b, s->count);
}

// Counted from the start. `extra` is 1 if it may be the length itself.
static fr_expr normal_position(fr_builder *b, const fr_sequence *s, fr_expr position, int extra) {
  static const char message[] = "position {} is out of range for a sequence of {}";
  fr_expr length = fr_sequence_length(b, s), end = fr_plus(length, extra);
  fr_require(b, fr_at_least(position, fr_times(length, -1)), message, position, length);
  fr_require(b, fr_unless(fr_at_least(position, end)), message, position, length);
  if (b->status != FR_OK) return fr_size(b, 0);
  return fr_checked_size(b, fr_choose(fr_nonneg(position), position, fr_plus(position, length)));
}

// ---- Stacks

static fr_value sizes_of(fr_builder *b, const fr_sequence *s) {
  if (s->sizes) return s->sizes;
  if (fr_has_failed(b, &s->stack, 1)) return b->poison;
  const fr_shape *shape = &s->stack->shape;
  fr_value sizes = fr_size_vector(b, shape->dim + 1, shape->rank - 1);
  return fr_broadcast(b, sizes, &(fr_shape){2, {shape->dim[0], fr_size(b, shape->rank - 1)}});
}

// The size of each item along one axis.
static fr_value sizes_along(fr_builder *b, const fr_sequence *s, int axis) {
  return fr_pick(b, sizes_of(b, s), 1, fr_size(b, axis));
}

static fr_sequence stack_of_one(fr_builder *b, fr_value x) {
  return (fr_sequence){.stack = fr_insert_axis(b, x, 0)};
}

static fr_sequence part_of(fr_builder *b, const fr_sequence *s, fr_expr start, fr_expr end) {
  fr_sequence part = *s;
  fr_expr count = fr_checked_size(b, fr_minus(end, start));
  part.stack = fr_span(b, s->stack, 0, start, count);
  if (s->sizes) part.sizes = fr_span(b, s->sizes, 0, start, count);
  return part;
}

static fr_value padded_to(fr_builder *b, fr_value stack, const fr_shape *greatest) {
  fr_expr before[FR_MAX_RANK], after[FR_MAX_RANK];
  for (int k = 0; k < FR_MAX_RANK; k++) before[k] = after[k] = fr_size(b, 0);
  for (int k = 1; k < greatest->rank; k++)
    after[k] = fr_minus(greatest->dim[k], stack->shape.dim[k]);
  return fr_pad(b, stack, before, after, fr_integer(b, stack->dtype, 0));
}

// The items of one stack after those of another.
static fr_sequence chain(fr_builder *b, const fr_sequence *parts, int count) {
  fr_sequence whole = {.stack = b->poison};
  fr_shape greatest = parts[0].stack->shape;
  for (const fr_sequence *part = parts; part < parts + count; part++) {
    const fr_shape *shape = &part->stack->shape;
    if (!fr_has_failed(b, &part->stack, 1) && shape->rank != greatest.rank)
      fr_reject(b, FR_UNSUPPORTED,
                "a sequence has items of rank %d and %d, which only the run can tell apart",
                greatest.rank - 1, shape->rank - 1);
    if (b->status != FR_OK) return whole;
    whole.ragged |= part->ragged;
    for (int k = 1; k < shape->rank; k++) {
      if (shape->dim[k] != greatest.dim[k]) whole.ragged |= fr_only_axis(k - 1);
      greatest.dim[k] = fr_greatest(greatest.dim[k], shape->dim[k]);
    }
  }
  fr_value *pieces = FR_NEW(b->arena, fr_value, count);
  for (int i = 0; i < count; i++) pieces[i] = padded_to(b, parts[i].stack, &greatest);
  whole.stack = fr_concat(b, pieces, count, 0);
  for (int i = 0; whole.ragged && i < count; i++) pieces[i] = sizes_of(b, &parts[i]);
  if (whole.ragged) whole.sizes = fr_concat(b, pieces, count, 0);
  return whole;
}

fr_sequence fr_stack_sequence(fr_builder *b, const fr_sequence *s, fr_axes ragged) {
  if (is_empty_list(s)) return *s;
  fr_sequence *parts = FR_NEW(b->arena, fr_sequence, s->count);
  for (int i = 0; i < s->count; i++) parts[i] = stack_of_one(b, s->items[i]);
  fr_sequence stacked = s->stack ? *s : chain(b, parts, s->count);
  if (ragged) stacked.sizes = sizes_of(b, &stacked);
  stacked.ragged |= ragged;
  return stacked;
}

// ---- Items

fr_value fr_sequence_at(fr_builder *b, const fr_sequence *s, fr_expr position) {
  position = normal_position(b, s, position, 0);
  if (b->status != FR_OK) return b->poison;
  if (is_empty_list(s)) return fr_reject(b, FR_INVALID, "the sequence is empty");
  if (!s->stack && fr_is_constant(position)) return s->items[position->constant];
  fr_sequence stacked = fr_stack_sequence(b, s, 0);
  fr_value item = fr_pick(b, stacked.stack, 0, position);
  for (int k = 0; k < item->shape.rank; k++) {
    if (!fr_has_axis(stacked.ragged, k)) continue;
    fr_expr size = fr_scalar_as_size(b, fr_pick(b, sizes_along(b, &stacked, k), 0, position));
    item = fr_span(b, item, k, fr_size(b, 0), fr_checked_size(b, size));
  }
  return item;
}

// Drops `dropped` items at a position, and puts x there unless it is NULL.
static fr_sequence splice(fr_builder *b, const fr_sequence *s, fr_expr position, int dropped,
                          fr_value x) {
  if (b->status != FR_OK) return (fr_sequence){0};
  if (!s->stack && (fr_is_constant(position) || s->count == 0)) {
    fr_values items = {0};
    int64_t at = fr_size_if_known(position);
    for (int i = 0; i <= s->count; i++) {
      if (i == at && x) FR_PUSH(b->arena, &items, x);
      if (i < s->count && (i != at || !dropped)) FR_PUSH(b->arena, &items, s->items[i]);
    }
    return (fr_sequence){items.items, .count = items.count};
  }
  fr_sequence stacked = fr_stack_sequence(b, s, 0), parts[3];
  int count = 0;
  parts[count++] = part_of(b, &stacked, fr_size(b, 0), position);
  if (x) parts[count++] = stack_of_one(b, x);
  parts[count++] = part_of(b, &stacked, fr_plus(position, dropped), fr_sequence_length(b, s));
  return chain(b, parts, count);
}

fr_sequence fr_sequence_insert(fr_builder *b, const fr_sequence *s, fr_expr position, fr_value x) {
  return splice(b, s, normal_position(b, s, position, 1), 0, x);
}

fr_sequence fr_sequence_erase(fr_builder *b, const fr_sequence *s, fr_expr position) {
  return splice(b, s, normal_position(b, s, position, 0), 1, NULL);
}

// ---- Cutting and joining

static const char wrong_total[] = "the parts add up to {}, but the axis has size {}";

static fr_sequence cut_evenly(fr_builder *b, fr_value x, int axis, fr_expr count, fr_expr size) {
  fr_expr total = fr_times(count, size);
  fr_require(b, fr_equal(total, x->shape.dim[axis]), wrong_total, total, x->shape.dim[axis]);
  fr_shape shape = {0};
  fr_add_dims(b, &shape, &x->shape, 0, axis);
  fr_add_dims(b, &shape, &(fr_shape){2, {count, size}}, 0, 2);
  fr_add_dims(b, &shape, &x->shape, axis + 1, x->shape.rank);
  return (fr_sequence){.stack = fr_move_axis(b, fr_reshape(b, x, &shape), axis, 0)};
}

static fr_sequence cut_into_list(fr_builder *b, fr_value x, int axis, fr_value sizes) {
  fr_sequence list = {0};
  const fr_expr *given = fr_read_sizes(b, sizes, &list.count);
  fr_value *items = FR_NEW(b->arena, fr_value, list.count);
  fr_expr start = fr_size(b, 0);
  for (int i = 0; i < list.count; i++) {
    fr_expr size = fr_checked_size(b, given[i]);
    items[i] = fr_span(b, x, axis, start, size);
    start = fr_plus(start, size);
  }
  fr_require(b, fr_equal(start, x->shape.dim[axis]), wrong_total, start, x->shape.dim[axis]);
  list.items = items;
  return list;
}

static fr_expr greatest_size(fr_builder *b, fr_value sizes) {
  fr_value greatest = fr_with_number(b, FR_MAX, fr_maximum(b, sizes, fr_only_axis(0)), 0);
  return fr_checked_size(b, fr_scalar_as_size(b, greatest));
}

static fr_sequence cut_into_stack(fr_builder *b, fr_value x, int axis, fr_value sizes) {
  fr_expr whole = x->shape.dim[axis];
  fr_expr least = fr_scalar_as_size(b, fr_minimum(b, sizes, fr_only_axis(0)));
  fr_require(b, fr_nonneg(least), "a size is negative: {}", least, NULL);
  fr_expr total = fr_scalar_as_size(b, fr_sum(b, sizes, fr_only_axis(0)));
  fr_require(b, fr_equal(total, whole), wrong_total, total, whole);
  fr_value starts = fr_as_line(b, fr_sub(b, fr_scan(b, sizes, 0, FR_COMBINE_ADD), sizes), 2, 0);
  fr_value places = fr_add(b, starts, fr_positions(b, 2, 1, greatest_size(b, sizes)));
  places = fr_min(b, places, fr_size_scalar(b, fr_minus(whole, 1)));
  fr_sequence s = {.stack = fr_move_axis(b, fr_take(b, x, axis, places), axis, 0)};
  fr_value is_cut =
      fr_with_number(b, FR_EQ, fr_positions(b, 1, 0, fr_size(b, x->shape.rank)), axis);
  fr_value column = fr_as_line(b, sizes, 2, 0);
  s.sizes = fr_select(b, is_cut, column, sizes_of(b, &s));
  s.ragged = fr_only_axis(axis);
  return s;
}

fr_sequence fr_cut(fr_builder *b, fr_value x, int axis, fr_value sizes) {
  if (!fr_need_rank(b, sizes, 0, 1, "the sizes")) return (fr_sequence){0};
  sizes = fr_cast(b, sizes, FR_I64);
  double same;
  if (sizes->shape.rank == 0) {
    fr_expr size = fr_checked_size(b, fr_scalar_as_size(b, sizes)), whole = x->shape.dim[axis];
    fr_require(b, fr_at_least(size, 1), "an axis cannot be cut into parts of {}", size, NULL);
    fr_expr count = fr_over_up(whole, fr_greatest(size, 1));
    if (fr_times(count, size) == whole) return cut_evenly(b, x, axis, count, size);
    fr_expr left = fr_minus(whole, fr_times(fr_axis(0, count), size));
    sizes = fr_iota(b, &(fr_shape){1, {count}}, fr_least(size, left));
  } else if (fr_is_splat(sizes, &same) && same >= 0 && same <= (double)FR_MAX_SIZE) {
    return cut_evenly(b, x, axis, sizes->shape.dim[0], fr_size(b, (int64_t)same));
  }
  bool is_short =
      sizes->shape.dim[0]->high <= FR_SMALL_TENSOR && fr_is_constant(fr_dim(b, sizes, 0));
  return (is_short ? cut_into_list : cut_into_stack)(b, x, axis, sizes);
}

// The stack without padding along these ragged axes, where all items must be as long.
static fr_value trimmed(fr_builder *b, const fr_sequence *s, fr_axes axes) {
  fr_value stack = s->stack;
  for (int k = 0; k < s->stack->shape.rank - 1; k++) {
    if (!fr_has_axis(axes, k)) continue;
    fr_value sizes = sizes_along(b, s, k);
    fr_expr greatest = greatest_size(b, sizes);
    fr_expr least = fr_scalar_as_size(b, fr_minimum(b, sizes, fr_only_axis(0)));
    fr_require(b, fr_at_least(least, greatest), "sizes {} and {} must be equal", least, greatest);
    stack = fr_span(b, stack, k + 1, fr_size(b, 0), greatest);
  }
  return stack;
}

fr_value fr_join(fr_builder *b, const fr_sequence *s, int64_t axis, bool is_new_axis) {
  if (is_empty_list(s)) return fr_reject(b, FR_INVALID, "the sequence is empty");
  int rank = s->stack ? s->stack->shape.rank - 1 : s->items[0]->shape.rank;
  int along = fr_normal_axis(b, axis, rank + is_new_axis);
  if (!s->stack) {
    fr_value *pieces = FR_COPY(b->arena, fr_value, s->items, s->count);
    for (int i = 0; is_new_axis && i < s->count; i++)
      pieces[i] = fr_insert_axis(b, pieces[i], along);
    return fr_concat(b, pieces, s->count, along);
  }
  fr_axes padded = is_new_axis ? 0 : s->ragged & fr_only_axis(along);
  fr_value stack = fr_move_axis(b, trimmed(b, s, s->ragged & ~padded), 0, along);
  if (is_new_axis) return stack;
  fr_value joined = fr_merge_axes(b, stack, along, along + 2);
  if (!padded) return joined;
  fr_value places = fr_positions(b, 2, 1, fr_dim(b, stack, along + 1));
  fr_value is_own = fr_lt(b, places, fr_as_line(b, sizes_along(b, s, along), 2, 0));
  return fr_take(b, joined, along, fr_nonzero_positions(b, is_own));
}
