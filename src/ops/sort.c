// sort.c: a bitonic network, with one round of exchanges for each turn of a loop. It merges blocks
// of 2, 4, 8... places. A block's first round pairs each place with its mirror image, so that every
// exchange puts the lesser element first, and a length that is no power of two needs no padding.
#include "ops/sort.h"

#include "ops/arithmetic.h"
#include "ops/loop.h"

enum { POSITIONS, BLOCK, DISTANCE, CARRIED_COUNT };

typedef struct {
  const fr_ordering *ordering;
  int axis;
} network;

static fr_value read_at(fr_builder *b, const network *n, fr_value x, fr_value places) {
  fr_expr map[FR_MAX_RANK];
  fr_identity_index(&x->shape, map);
  map[n->axis] = NULL;
  return fr_gather(b, x, &x->shape, map, &places);
}

// Whether the elements that started at `first` and `second` are the wrong way round.
static fr_value are_reversed(fr_builder *b, const network *n, fr_value first, fr_value second) {
  const fr_ordering *ordering = n->ordering;
  fr_value *left = FR_NEW(b->arena, fr_value, ordering->key_count);
  fr_value *right = FR_NEW(b->arena, fr_value, ordering->key_count);
  for (int i = 0; i < ordering->key_count; i++) {
    left[i] = read_at(b, n, ordering->keys[i], first);
    right[i] = read_at(b, n, ordering->keys[i], second);
  }
  fr_value forward = ordering->precedes(b, ordering->state, left, right);
  fr_value backward = ordering->precedes(b, ordering->state, right, left);
  fr_value are_equal = fr_eq(b, forward, backward);
  return fr_select(b, are_equal, fr_lt(b, second, first), backward);
}

// Moves on to half the distance, or else to the first round of blocks twice as long.
static fr_value next_round(fr_builder *b, fr_expr length, const fr_value *now, fr_value *next) {
  fr_value ends_block = fr_with_number(b, FR_EQ, now[DISTANCE], 1);
  fr_value halved = fr_with_number(b, FR_SHR, now[DISTANCE], 1);
  next[BLOCK] = fr_select(b, ends_block, fr_scale(b, now[BLOCK], 2), now[BLOCK]);
  next[DISTANCE] = fr_select(b, ends_block, now[BLOCK], halved);
  return fr_lt(b, next[DISTANCE], fr_size_scalar(b, length));
}

static fr_value exchange(fr_builder *b, void *state, fr_value number, const fr_value *now,
                         fr_value *next) {
  (void)number;
  const network *n = state;
  fr_value positions = now[POSITIONS];
  fr_expr length = positions->shape.dim[n->axis];
  fr_value place = fr_positions(b, positions->shape.rank, n->axis, length);
  fr_value is_first_round = fr_eq(b, fr_scale(b, now[DISTANCE], 2), now[BLOCK]);
  fr_value flipped_bits = fr_select(b, is_first_round, fr_shift(b, now[BLOCK], -1), now[DISTANCE]);
  fr_value partner = fr_binary(b, FR_XOR, place, flipped_bits);
  partner = fr_select(b, fr_lt(b, partner, fr_size_scalar(b, length)), partner, place);
  // Both places of a pair ask the same question, so even a faulty ordering loses no element.
  fr_value other = read_at(b, n, positions, partner), is_lower = fr_lt(b, place, partner);
  fr_value first = fr_select(b, is_lower, positions, other);
  fr_value second = fr_select(b, is_lower, other, positions);
  next[POSITIONS] = fr_select(b, are_reversed(b, n, first, second), other, positions);
  return next_round(b, length, now, next);
}

fr_value fr_sorted_positions(fr_builder *b, const fr_ordering *ordering, int axis) {
  if (fr_has_failed(b, ordering->keys, ordering->key_count)) return b->poison;
  const fr_shape *shape = &ordering->keys[0]->shape;
  fr_value initial[CARRIED_COUNT], results[CARRIED_COUNT];
  initial[POSITIONS] = fr_broadcast(b, fr_positions(b, shape->rank, axis, shape->dim[axis]), shape);
  initial[BLOCK] = fr_integer(b, FR_I64, 2);
  initial[DISTANCE] = fr_integer(b, FR_I64, 1);
  network n = {ordering, axis};
  fr_loop loop = {
      .initial = initial, .carried_count = CARRIED_COUNT, .step = exchange, .state = &n};
  fr_build_loop(b, &loop, results);
  return results[POSITIONS];
}
