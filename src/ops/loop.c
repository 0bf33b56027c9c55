// loop.c: builds the body on the initial sizes, and again with a symbol for each that changes,
// until none is left. The values of the FR_WHILE are: whether to go on, the step's number, the
// carried values, and a stack for each yielded value.
#include "ops/loop.h"

#include "base/integer.h"
#include "ops/arithmetic.h"

enum { GOES_ON, NUMBER, CARRIED };

typedef struct {
  fr_builder *b;
  const fr_loop *loop;
  int first_inner_id; // a symbol with this id or a greater one exists only inside the body
  fr_axes *changing;  // for each carried value
  fr_value *parameters, *next;
} loop_builder;

static fr_expr new_size(fr_builder *b) { return fr_symbol(b->pool, "carried", 0, FR_MAX_SIZE); }

static fr_value below_limit(const loop_builder *l, fr_value number, fr_value goes_on) {
  fr_builder *b = l->b;
  if (!goes_on) goes_on = fr_integer(b, FR_BOOL, true);
  if (!l->loop->most_steps) return goes_on;
  return fr_and(b, goes_on, fr_lt(b, number, fr_size_scalar(b, l->loop->most_steps)));
}

// Opens the body's region and builds one step in it. Returns whether to go on.
static fr_value build_step(loop_builder *l) {
  fr_builder *b = l->b;
  const fr_loop *loop = l->loop;
  fr_open_region(b);
  l->first_inner_id = b->pool->count;
  l->parameters[GOES_ON] = fr_parameter(b, FR_BOOL, &(fr_shape){0});
  l->parameters[NUMBER] = fr_parameter(b, FR_I64, &(fr_shape){0});
  for (int i = 0; i < loop->carried_count; i++) {
    fr_shape shape = loop->initial[i]->shape;
    for (int k = 0; k < shape.rank; k++)
      if (fr_has_axis(l->changing[i], k)) shape.dim[k] = new_size(b);
    l->parameters[CARRIED + i] = fr_parameter(b, loop->initial[i]->dtype, &shape);
  }
  for (int i = 0; i < loop->carried_count + loop->yielded_count; i++)
    l->next[CARRIED + i] = b->poison;
  FR_PUSH(b->arena, &b->steps, l->parameters[NUMBER]);
  fr_value goes_on =
      loop->step(b, loop->state, l->parameters[NUMBER], l->parameters + CARRIED, l->next + CARRIED);
  b->steps.count--;
  return goes_on;
}

// Marks the sizes that the step changed. Returns whether any is new.
static bool find_changes(loop_builder *l) {
  fr_builder *b = l->b;
  bool is_new = false;
  for (int i = 0; i < l->loop->carried_count && b->status == FR_OK; i++) {
    fr_value old = l->parameters[CARRIED + i], next = l->next[CARRIED + i];
    if (old->dtype != next->dtype || old->shape.rank != next->shape.rank)
      fr_reject(b, old->dtype != next->dtype ? FR_INVALID : FR_UNSUPPORTED,
                "a step turns a carried %s into %s", fr_type_of(b, old), fr_type_of(b, next));
    for (int k = 0; k < old->shape.rank && b->status == FR_OK; k++) {
      if (old->shape.dim[k] == next->shape.dim[k] || fr_has_axis(l->changing[i], k)) continue;
      l->changing[i] |= fr_only_axis(k);
      is_new = true;
    }
  }
  return is_new && b->status == FR_OK;
}

// Where the number of steps is known ahead, each writes its row of the stack. Otherwise the stack
// grows. Sets `empty` to the shape that it starts with.
static fr_value stack_up(const loop_builder *l, fr_value row, fr_expr steps, fr_shape *empty) {
  fr_builder *b = l->b;
  row = fr_insert_axis(b, row, 0);
  if (b->status != FR_OK) return b->poison;
  fr_axes unknown = fr_axes_sized_since(&row->shape, l->first_inner_id);
  fr_shape shape = row->shape;
  if (steps && !fr_is(steps, 0) && !unknown) {
    fr_expr map[FR_MAX_RANK];
    fr_identity_index(&shape, map);
    map[0] = NULL;
    shape.dim[0] = steps;
    *empty = shape;
    fr_value stack = fr_parameter(b, row->dtype, &shape);
    return fr_scatter(b, stack, row, map, &l->parameters[NUMBER], FR_COMBINE_REPLACE);
  }
  *empty = shape;
  for (int k = 0; k < shape.rank; k++) {
    if (k > 0 && !fr_has_axis(unknown, k)) continue;
    empty->dim[k] = fr_size(b, 0);
    shape.dim[k] = new_size(b);
    fr_expr is_first = fr_equal(shape.dim[0], 0);
    if (k > 0)
      fr_require(b, fr_greatest(is_first, fr_equal(shape.dim[k], row->shape.dim[k])),
                 "steps yield sizes of both {} and {}", shape.dim[k], row->shape.dim[k]);
  }
  fr_value stack = fr_parameter(b, row->dtype, &shape);
  fr_shape so_far = row->shape;
  so_far.dim[0] = shape.dim[0];
  return fr_concat(b, (fr_value[]){fr_reshape(b, stack, &so_far), row}, 2, 0);
}

static bool is_true(fr_value condition) {
  double value;
  return !condition || (fr_is_splat(condition, &value) && value != 0);
}

void fr_build_loop(fr_builder *b, const fr_loop *loop, fr_value *results) {
  int stacks = CARRIED + loop->carried_count, count = stacks + loop->yielded_count;
  loop_builder l = {b, loop, .changing = FR_NEW(b->arena, fr_axes, loop->carried_count)};
  l.parameters = FR_NEW(b->arena, fr_value, count);
  l.next = FR_NEW(b->arena, fr_value, count);
  fr_value goes_on = build_step(&l);
  while (find_changes(&l)) {
    fr_close_region(b, NULL, 0);
    goes_on = build_step(&l);
  }
  l.next[NUMBER] = fr_shift(b, l.parameters[NUMBER], 1);
  l.next[GOES_ON] = below_limit(&l, l.next[NUMBER], goes_on);
  bool is_counted = loop->most_steps && is_true(loop->starts) && is_true(goes_on);
  fr_expr steps = is_counted ? fr_greatest(loop->most_steps, 0) : NULL;
  fr_shape *empty = FR_NEW(b->arena, fr_shape, count);
  for (int i = stacks; i < count; i++) l.next[i] = stack_up(&l, l.next[i], steps, &empty[i]);
  const fr_region *body = fr_close_region(b, l.next, count);

  fr_value *values = FR_NEW(b->arena, fr_value, count), *last = FR_NEW(b->arena, fr_value, count);
  values[NUMBER] = fr_integer(b, FR_I64, 0);
  values[GOES_ON] = below_limit(&l, values[NUMBER], loop->starts);
  for (int i = CARRIED; i < count; i++)
    values[i] = i < stacks ? loop->initial[i - CARRIED]
                           : fr_broadcast(b, fr_integer(b, l.next[i]->dtype, 0), &empty[i]);
  fr_while(b, values, count, body, last);
  for (int i = CARRIED; i < count; i++)
    results[i - CARRIED] = b->status == FR_OK ? last[i] : b->poison;
}

fr_expr fr_step_as_size(fr_builder *b, fr_value number, fr_expr steps) {
  return fr_read_size(b, number, 0, fr_min64(fr_max64(steps->high, 2), FR_MAX_SIZE) - 1);
}
