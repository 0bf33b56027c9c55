// slots.c: hands out places from the last concatenation to the first, so that one can lie in
// another.
#include "plan/slots.h"

#include "graph/prove.h"
#include "graph/views.h"

// The elements in the axes from `axis` on.
static fr_expr run_from(fr_expr_pool *pool, const fr_shape *shape, int axis) {
  return fr_size_of_axes(pool, shape, axis, shape->rank);
}

fr_slot fr_slot_in(const fr_map *slots, fr_value concat, fr_expr start) {
  fr_expr_pool *pool = start->pool;
  const fr_slot *outer = fr_map_get_pointer(slots, concat);
  fr_slot slot = outer ? *outer : (fr_slot){concat, .start = fr_int(pool, 0)};
  int axis = concat->is.axis;
  fr_expr run = run_from(pool, &concat->shape, axis);
  slot.start = fr_plus(slot.start, fr_times(start, run_from(pool, &concat->shape, axis + 1)));
  if (run != fr_shape_count(pool, &concat->shape))
    slot.layout = (fr_layout){axis, .pitch = slot.layout.pitch ? slot.layout.pitch : run};
  slot.concat = concat;
  return slot;
}

// Restates a piece's layout for the value `x` that it reshapes, if the runs are whole axes of that.
static bool restate(fr_layout *layout, fr_value piece, fr_value x) {
  if (!layout->pitch) return true;
  fr_expr_pool *pool = layout->pitch->pool;
  fr_expr run = run_from(pool, &piece->shape, layout->axis);
  if (x->op == FR_CONCAT) {
    layout->axis = x->is.axis;
  } else {
    layout->axis = x->shape.rank;
    while (layout->axis > 0 && run_from(pool, &x->shape, layout->axis) != run) layout->axis--;
  }
  // Runs of one element would turn every vector of the producer into a scatter.
  return layout->axis > 0 && run_from(pool, &x->shape, layout->axis) == run && !fr_is(run, 1);
}

static bool is_computed_freely(fr_value x, const bool *is_stored, const fr_map *leaving) {
  return is_stored[x->id] && !x->is_fixed && x->op > FR_CONSTANT && x->op < FR_GUARD &&
         x->op != FR_SCATTER && !fr_map_get_pointer(leaving, x);
}

void fr_find_slots(fr_arena *arena, const fr_region *region, const bool *is_stored, int alignment,
                   fr_map *slots) {
  fr_map leaving = {0}; // these have places of their own
  FR_EACH (result, &region->results) {
    fr_map_put_pointer(arena, &leaving, *result, *result);
    fr_map_put_pointer(arena, &leaving, fr_under_reshape(*result), *result);
  }
  for (int n = region->nodes.count - 1; n >= 0; n--) {
    fr_value concat = region->nodes.items[n];
    if (concat->op != FR_CONCAT || !is_computed_freely(concat, is_stored, &leaving)) continue;
    fr_expr start = fr_int(concat->shape.dim[0]->pool, 0);
    for (int i = 0; i < concat->input_count; i++) {
      fr_value piece = concat->in[i], x = is_stored[piece->id] ? piece : fr_under_reshape(piece);
      fr_slot slot = fr_slot_in(slots, concat, start);
      slot.piece = i;
      start = fr_plus(start, piece->shape.dim[concat->is.axis]);
      // The guard that keeps a later piece's size from being negative may run after this piece.
      bool fits = fr_proves(NULL, fr_minus(concat->shape.dim[concat->is.axis], start));
      if (fits && x->region == region && is_computed_freely(x, is_stored, &leaving) &&
          !fr_map_get_pointer(slots, x) && fr_has_symbols_of(&x->shape, &slot.host->shape) &&
          fr_is_constant(slot.start) &&
          slot.start->constant * (int64_t)fr_dtype_size(x->dtype) % alignment == 0 &&
          restate(&slot.layout, piece, x))
        fr_map_put_pointer(arena, slots, x, FR_COPY(arena, fr_slot, &slot, 1));
    }
  }
}
