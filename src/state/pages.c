// pages.c: one map from the tensor's index to the memory's serves for reading and for writing.
#include "state/pages.h"

#include "base/integer.h"

enum { PAGE_POSITIONS = 64 };

// Whether each index along this axis has pages of its own.
static bool is_spread(const fr_paged *paged, int k) {
  return k != paged->axis && !fr_is_constant(paged->shape.dim[k]);
}

// The tensor's axis that each of the memory's stands for. The growing one comes twice.
static int order_axes(const fr_paged *paged, int *order) {
  int count = 0;
  order[count++] = paged->axis;
  for (int k = 0; k < paged->shape.rank; k++)
    if (k != paged->axis && !is_spread(paged, k)) order[count++] = k;
  order[count] = order[count - 1];
  order[count - 1] = paged->axis;
  return count + 1;
}

fr_shape fr_shape_of_pages(fr_builder *b, const fr_paged *paged) {
  int order[FR_MAX_RANK + 1], rank = order_axes(paged, order);
  fr_shape shape = {1, {fr_size(b, fr_ceil_div(paged->capacity, PAGE_POSITIONS))}};
  for (int k = 1; k < rank; k++)
    fr_add_dim(b, &shape,
               order[k] == paged->axis ? fr_size(b, PAGE_POSITIONS) : paged->shape.dim[order[k]]);
  return shape;
}

// How many pages hold the same positions, and which of them has `index`, if that is not NULL.
static fr_expr count_spread(const fr_paged *paged, const fr_expr *index, fr_expr *number) {
  fr_expr count = fr_int(paged->shape.dim[0]->pool, 1);
  for (int k = paged->shape.rank - 1; k >= 0; k--) {
    if (!is_spread(paged, k)) continue;
    if (index) *number = fr_plus(*number, fr_times(index[k], count));
    count = fr_times(count, paged->shape.dim[k]);
  }
  return count;
}

// Each NULL in `index` gives NULLs in `map`.
static void map_to_memory(const fr_paged *paged, const fr_expr *index, fr_expr *map) {
  int order[FR_MAX_RANK + 1], rank = order_axes(paged, order);
  fr_expr position = index[paged->axis], number = fr_int(paged->shape.dim[0]->pool, 0);
  fr_expr spread = count_spread(paged, index, &number);
  map[0] = position ? fr_plus(fr_times(fr_over(position, PAGE_POSITIONS), spread), number) : NULL;
  for (int k = 1; k < rank; k++)
    map[k] =
        order[k] == paged->axis && position ? fr_modulo(position, PAGE_POSITIONS) : index[order[k]];
}

fr_value fr_read_pages(fr_builder *b, const fr_paged *paged) {
  fr_expr index[FR_MAX_RANK], map[FR_MAX_RANK + 1];
  fr_identity_index(&paged->shape, index);
  map_to_memory(paged, index, map);
  return fr_cast(b, fr_view(b, paged->memory, &paged->shape, map), paged->dtype);
}

static void require_room(fr_builder *b, const fr_paged *paged) {
  fr_expr needed = paged->shape.dim[paged->axis], capacity = fr_size(b, paged->capacity);
  fr_expr spread = count_spread(paged, NULL, NULL);
  if (!fr_is(spread, 1)) {
    needed = fr_times(fr_times(fr_over_up(needed, PAGE_POSITIONS), PAGE_POSITIONS), spread);
    capacity = fr_size(b, fr_round_up(paged->capacity, PAGE_POSITIONS));
  }
  fr_require(b, fr_at_least(capacity, needed),
             "the state would hold {} positions, but its capacity is {}\n"
             "  hint: reset it, or compile with a larger --capacity",
             needed, capacity);
}

void fr_append_to_pages(fr_builder *b, fr_paged *paged, fr_value piece) {
  fr_shape shape = paged->shape;
  fr_expr start = shape.dim[paged->axis];
  shape.dim[paged->axis] = piece->shape.dim[paged->axis];
  paged->shape.dim[paged->axis] = fr_plus(start, shape.dim[paged->axis]);
  require_room(b, paged);
  fr_expr index[FR_MAX_RANK], map[FR_MAX_RANK + 1];
  fr_identity_index(&shape, index);
  index[paged->axis] = fr_plus(index[paged->axis], start);
  map_to_memory(paged, index, map);
  piece = fr_cast(b, fr_conform(b, piece, &shape), paged->memory->dtype);
  paged->memory = fr_scatter(b, paged->memory, piece, map, NULL, FR_COMBINE_REPLACE);
}

bool fr_can_scatter_to_pages(const fr_paged *paged, fr_value scatter) {
  for (int k = 0; k < paged->shape.rank; k++)
    if (is_spread(paged, k) && !scatter->is.map[k]) return false;
  return true;
}

// The same positions without their repeats, which fail the call if they are past the tensor's end.
static fr_value checked_positions(fr_builder *b, const fr_paged *paged, fr_value positions) {
  fr_shape shape = positions->shape;
  for (int k = 0; k < shape.rank; k++)
    if (!fr_has_axis(fr_varying_axes(positions), k) && shape.dim[k]->low > 0)
      shape.dim[k] = fr_size(b, 1);
  positions = fr_narrow(b, positions, &shape);
  fr_shape line = {1, {paged->shape.dim[paged->axis]}};
  fr_value all = fr_iota(b, &line, fr_axis(0, line.dim[0]));
  return fr_gather(b, all, &shape, (fr_expr[]){NULL}, &positions);
}

void fr_scatter_to_pages(fr_builder *b, fr_paged *paged, fr_value scatter,
                         const fr_value *operands) {
  fr_value by_axis[FR_MAX_RANK] = {0}, indices[FR_MAX_RANK + 1] = {0};
  for (int k = 0, next = 2; k < paged->shape.rank; k++)
    if (!scatter->is.map[k]) by_axis[k] = operands[next++];
  int count = 0, order[FR_MAX_RANK + 1], rank = order_axes(paged, order);
  if (by_axis[paged->axis]) {
    fr_value positions = checked_positions(b, paged, by_axis[paged->axis]);
    fr_value size = fr_integer(b, FR_I64, PAGE_POSITIONS);
    fr_expr number = fr_size(b, 0), spread = count_spread(paged, scatter->is.map, &number);
    fr_value page = fr_div(b, positions, size);
    page = fr_mul(b, page, fr_size_scalar(b, spread));
    indices[count++] = fr_add(b, page, fr_iota(b, &operands[1]->shape, number));
    by_axis[paged->axis] = fr_binary(b, FR_REM, positions, size);
  }
  for (int k = 1; k < rank; k++)
    if (by_axis[order[k]]) indices[count++] = by_axis[order[k]];
  fr_expr map[FR_MAX_RANK + 1];
  map_to_memory(paged, scatter->is.map, map);
  fr_value updates = fr_cast(b, operands[1], paged->memory->dtype);
  paged->memory = fr_scatter(b, paged->memory, updates, map, indices, scatter->is.combine);
}
