// boxes.c: joins boxes side by side, and along a loop, one axis at a time.
#include "kernel/boxes.h"

fr_box fr_box_of_element(const fr_access *access) {
  fr_box box = {.buffer = access->buffer};
  for (int k = 0; k < box.buffer->shape.rank; k++) {
    box.low[k] = access->index[k];
    box.high[k] = fr_plus(access->index[k], 1);
  }
  return box;
}

bool fr_box_holds(const fr_facts *facts, const fr_box *box, const fr_expr *index) {
  for (int k = 0; k < box->buffer->shape.rank; k++)
    if (!fr_proves(facts, fr_minus(index[k], box->low[k])) ||
        !fr_proves(facts, fr_negation(fr_minus(index[k], box->high[k]))))
      return false;
  return true;
}

static bool is_same(const fr_facts *facts, fr_expr a, fr_expr b) {
  fr_expr difference = fr_recombine(fr_minus(a, b));
  if (fr_is_constant(difference)) return difference->constant == 0;
  return fr_proves_equal(facts, difference, fr_int(a->pool, 0));
}

// Extends `box` by `other` if the two are alike on all axes but one, and touch on that.
static bool join(const fr_facts *facts, fr_box *box, const fr_box *other) {
  int axis = -1;
  if (box->buffer != other->buffer) return false;
  for (int k = 0; k < box->buffer->shape.rank; k++) {
    if (is_same(facts, box->low[k], other->low[k]) && is_same(facts, box->high[k], other->high[k]))
      continue;
    if (axis >= 0) return false;
    axis = k;
  }
  if (axis < 0) return false;
  if (is_same(facts, other->high[axis], box->low[axis]))
    box->low[axis] = other->low[axis];
  else if (is_same(facts, box->high[axis], other->low[axis]))
    box->high[axis] = other->high[axis];
  else
    return false;
  return true;
}

void fr_add_box(const fr_facts *facts, fr_boxes *boxes, fr_box box) {
  for (int i = boxes->count - 1; i >= 0; i--) {
    if (!join(facts, &box, &boxes->items[i])) continue;
    boxes->items[i] = boxes->items[--boxes->count];
    i = boxes->count;
  }
  FR_PUSH(box.buffer->capacity->pool->arena, boxes, box);
}

// Names the end of the last step simply, where it is the end of the axis or of a short piece.
static fr_expr tidy_end(const fr_facts *facts, fr_expr end, fr_expr size) {
  return !end->has_variable && is_same(facts, end, size) ? size : fr_recombine(end);
}

fr_sweep_result fr_sweep_box(const fr_facts *facts, fr_box *box, fr_expr variable) {
  fr_expr steps = variable->a, zero = fr_int(variable->pool, 0);
  int axis = -1;
  for (int k = 0; k < box->buffer->shape.rank; k++) {
    if (!fr_mentions(box->low[k], variable) && !fr_mentions(box->high[k], variable)) continue;
    if (axis >= 0) return FR_SWEEP_SKIPS;
    axis = k;
  }
  if (axis < 0)
    return is_same(facts, steps, fr_int(variable->pool, 1)) ? FR_SWEEP_TILES : FR_SWEEP_REPEATS;

  // Each step but the last must end where the next begins.
  fr_expr low = box->low[axis], high = box->high[axis];
  fr_expr gap = fr_recombine(fr_minus(fr_substitute(low, variable, fr_plus(variable, 1)), high));
  const fr_facts *not_last = fr_assume(facts, fr_minus(fr_minus(steps, 2), variable));
  if (!fr_proves(facts, fr_minus(fr_int(variable->pool, 1), steps))) {
    if (!fr_proves(not_last, gap)) return FR_SWEEP_OVERLAPS;
    if (!fr_proves(not_last, fr_times(gap, -1))) return FR_SWEEP_SKIPS;
  }
  // If there may be no step, the formula for the end must then give the start.
  low = fr_substitute(low, variable, zero);
  high = fr_substitute(high, variable, fr_minus(steps, 1));
  if (!fr_proves(facts, fr_minus(steps, 1)) &&
      !is_same(fr_assume(facts, fr_times(steps, -1)), low, high))
    return FR_SWEEP_SKIPS;
  box->low[axis] = low;
  box->high[axis] = tidy_end(facts, high, box->buffer->shape.dim[axis]);
  return FR_SWEEP_TILES;
}
