// carry.c: finds a form that fits every value that may arrive at one place, and packs each into it.
#include "import/onnx/carry.h"

#include "import/arguments.h"
#include "ops/arithmetic.h"
#include "ops/loop.h"

// The tensors of a value are: whether it is present, if it is optional; itself or its stack, if
// any value had one; and its items' sizes, if those are ragged.
typedef struct {
  fr_argument_kind kind; // absent until a value is neither an empty optional nor poison
  bool is_optional;
  fr_axes ragged;
  fr_dtype dtype; // these two are of the zeros that stand in for a value without a tensor
  fr_shape shape;
} form;

static void widen_for_tensor(fr_builder *b, form *f, fr_value x, int first_inner_id) {
  if (f->dtype) return;
  f->dtype = x->dtype;
  f->shape = x->shape;
  fr_axes unknown = fr_axes_sized_since(&x->shape, first_inner_id);
  if (f->kind == FR_ARGUMENT_SEQUENCE) unknown |= fr_only_axis(0);
  for (int k = 0; k < x->shape.rank; k++)
    if (fr_has_axis(unknown, k)) f->shape.dim[k] = fr_size(b, 0);
}

// Makes the form fit this value too. Returns whether that changed it.
static bool widen(fr_builder *b, form *f, fr_argument value, int first_inner_id) {
  form old = *f;
  f->is_optional |= value.kind == FR_ARGUMENT_NOTHING || value.is_present;
  if (value.kind != FR_ARGUMENT_NOTHING && f->kind && f->kind != value.kind)
    fr_reject(b, FR_INVALID, "a value is both a %s and a %s", fr_argument_kind_name(f->kind),
              fr_argument_kind_name(value.kind));
  if (b->status != FR_OK) return false;
  if (value.kind != FR_ARGUMENT_NOTHING) f->kind = value.kind;
  if (value.kind == FR_ARGUMENT_SEQUENCE) {
    fr_sequence stacked = fr_stack_sequence(b, value.sequence, 0);
    if (stacked.stack) widen_for_tensor(b, f, stacked.stack, first_inner_id);
    f->ragged |= stacked.ragged;
  } else if (value.kind != FR_ARGUMENT_NOTHING) {
    widen_for_tensor(b, f, fr_as_tensor(b, value), first_inner_id);
  }
  return f->kind != old.kind || f->is_optional != old.is_optional || f->ragged != old.ragged ||
         f->dtype != old.dtype;
}

static void pack(fr_builder *b, const form *f, fr_argument value, fr_values *tensors) {
  if (b->status != FR_OK) return;
  if (f->is_optional) FR_PUSH(b->arena, tensors, fr_is_present(b, value));
  if (!f->dtype) return;
  fr_sequence s = {.stack = value.kind == FR_ARGUMENT_TENSOR ? value.tensor : NULL};
  if (value.kind == FR_ARGUMENT_SEQUENCE) s = *value.sequence;
  if (!s.stack && !s.count) s.stack = fr_broadcast(b, fr_integer(b, f->dtype, 0), &f->shape);
  s = fr_stack_sequence(b, &s, f->ragged);
  FR_PUSH(b->arena, tensors, s.stack);
  if (f->ragged) FR_PUSH(b->arena, tensors, s.sizes);
}

// Moves `tensors` past those that it takes.
static fr_argument unpack(fr_builder *b, const form *f, const fr_value **tensors) {
  if (b->status != FR_OK) return fr_tensor_argument(b->poison);
  fr_value is_present = f->is_optional ? *(*tensors)++ : NULL;
  if (!f->kind) return (fr_argument){.kind = FR_ARGUMENT_NOTHING};
  fr_sequence s = {.stack = f->dtype ? *(*tensors)++ : NULL, .ragged = f->ragged};
  if (s.stack && f->ragged) {
    fr_shape shape = {2, {s.stack->shape.dim[0], fr_size(b, s.stack->shape.rank - 1)}};
    s.sizes = fr_conform(b, *(*tensors)++, &shape);
  }
  fr_argument value =
      f->kind == FR_ARGUMENT_TENSOR ? fr_tensor_argument(s.stack) : fr_sequence_argument(b, s);
  value.is_present = is_present;
  return value;
}

// ---- Branches

fr_branch fr_enter_branch(fr_builder *b, int result_count) {
  fr_open_region(b);
  return (fr_branch){b->region, FR_NEW(b->arena, fr_argument, result_count), result_count,
                     b->pool->count};
}

void fr_leave_branch(fr_builder *b, const fr_branch *branch) { b->region = branch->region->parent; }

static bool ranks_agree(const fr_argument *x, const fr_argument *y, int count) {
  for (int i = 0; i < count; i++)
    if (x[i].kind == FR_ARGUMENT_TENSOR && y[i].kind == FR_ARGUMENT_TENSOR &&
        x[i].tensor->shape.rank != y[i].tensor->shape.rank)
      return false;
  return true;
}

bool fr_ranks_agree(const fr_branch *first, const fr_branch *second) {
  return ranks_agree(first->results, second->results, first->count);
}

void fr_join_branches(fr_builder *b, fr_value condition, const fr_branch *if_true,
                      const fr_branch *if_false, fr_argument *results) {
  const fr_branch *sides[] = {if_true, if_false};
  int count = if_true->count;
  form *forms = FR_NEW(b->arena, form, count);
  for (int side = 0; side < 2; side++) {
    b->region = sides[side]->region;
    for (int i = 0; i < count; i++)
      widen(b, &forms[i], sides[side]->results[i], sides[side]->first_inner_id);
  }
  for (int side = 0; side < 2; side++) {
    fr_values tensors = {0};
    b->region = sides[side]->region;
    for (int i = 0; i < count; i++) pack(b, &forms[i], sides[side]->results[i], &tensors);
    fr_close_region(b, tensors.items, tensors.count);
  }
  fr_value *chosen = FR_NEW(b->arena, fr_value, if_true->region->results.count);
  fr_if(b, condition, if_true->region, if_false->region, chosen);
  const fr_value *next = chosen;
  for (int i = 0; i < count; i++) results[i] = unpack(b, &forms[i], &next);
}

void fr_insist_on_branch(fr_builder *b, fr_value condition, bool side, const fr_branch *branch,
                         fr_argument *results) {
  fr_require(b, fr_equal(fr_scalar_as_size(b, condition), side),
             "these inputs take a branch that gives another rank, which is not supported", NULL,
             NULL);
  fr_inline_region(b, branch->region);
  for (int i = 0; i < branch->count; i++) results[i] = branch->results[i];
}

// ---- Loops

typedef struct {
  const fr_carrying_loop *loop;
  form *forms;
  int first_inner_id;
  bool is_outgrown;  // a step gave what the forms do not fit, so the loop must be built again
  bool changes_rank; // of a tensor, in the first step
  bool is_probe;     // only the first step is built, to see what fills the empty values
  int steps_before;  // that were taken ahead of the loop
} attempt;

static fr_value packed_step(fr_builder *b, void *state, fr_value number, const fr_value *carried,
                            fr_value *results) {
  attempt *a = state;
  const fr_carrying_loop *loop = a->loop;
  int count = loop->carried_count;
  fr_argument *values = FR_NEW(b->arena, fr_argument, count);
  fr_argument *next = FR_NEW(b->arena, fr_argument, count + loop->yielded_count);
  for (int i = 0; i < count; i++) values[i] = unpack(b, &a->forms[i], &carried);
  number = a->is_probe ? fr_integer(b, FR_I64, 0) : number;
  fr_value goes_on = loop->step(b, loop->state, fr_shift(b, number, a->steps_before), values, next);
  a->changes_rank = b->status == FR_OK && !a->steps_before && !ranks_agree(values, next, count);
  bool is_wider = a->is_probe || a->changes_rank;
  for (int i = 0; i < count; i++) is_wider |= widen(b, &a->forms[i], next[i], a->first_inner_id);
  if (is_wider && b->status == FR_OK) {
    a->is_outgrown = true;
    return fr_reject(b, FR_INTERNAL, "a loop was left unfinished");
  }
  fr_values tensors = {0};
  for (int i = 0; i < count; i++) pack(b, &a->forms[i], next[i], &tensors);
  for (int i = 0; i < loop->yielded_count; i++)
    FR_PUSH(b->arena, &tensors, fr_as_tensor(b, next[count + i]));
  for (int i = 0; i < tensors.count && b->status == FR_OK; i++) results[i] = tensors.items[i];
  return goes_on;
}

// A sequence's length becomes a symbol, so that no step is judged by the length that it starts
// with.
static void pack_initial(fr_builder *b, const form *f, fr_argument value, fr_values *tensors) {
  int first = tensors->count + f->is_optional;
  pack(b, f, value, tensors);
  for (int i = first; i < tensors->count && f->kind == FR_ARGUMENT_SEQUENCE; i++) {
    fr_shape shape = tensors->items[i]->shape;
    shape.dim[0] = fr_read_size(b, fr_size_scalar(b, shape.dim[0]), 0, FR_MAX_SIZE);
    tensors->items[i] = fr_conform(b, tensors->items[i], &shape);
  }
}

// Returns false, having built nothing, if the first step changes a rank.
static bool build_loop(fr_builder *b, const fr_carrying_loop *loop, int steps_before,
                       fr_argument *results) {
  int count = loop->carried_count, yielded = loop->yielded_count;
  attempt a = {loop, FR_NEW(b->arena, form, count), .steps_before = steps_before};
  for (int i = 0; i < count; i++) {
    widen(b, &a.forms[i], loop->initial[i], INT32_MAX);
    a.is_probe |= !a.forms[i].dtype;
  }
  fr_loop packed = {loop->most_steps, loop->starts, .yielded_count = yielded, .step = packed_step,
                    .state = &a};
  fr_value *last;
  do {
    fr_values initial = {0};
    for (int i = 0; i < count; i++) pack_initial(b, &a.forms[i], loop->initial[i], &initial);
    packed.initial = initial.items;
    packed.carried_count = initial.count;
    last = FR_NEW(b->arena, fr_value, initial.count + yielded);
    a.first_inner_id = b->pool->count;
    a.is_outgrown = false;
    fr_build_loop(b, &packed, last);
    a.is_probe = false;
    if (a.is_outgrown) fr_builder_clear(b);
    if (a.changes_rank) return false;
  } while (a.is_outgrown);
  const fr_value *next = last;
  for (int i = 0; i < count; i++) results[i] = unpack(b, &a.forms[i], &next);
  for (int i = 0; i < yielded; i++) results[count + i] = fr_tensor_argument(next[i]);
  return true;
}

// A sum often starts as a scalar. The step that gives it its rank is then taken ahead of the loop.
void fr_build_carrying_loop(fr_builder *b, const fr_carrying_loop *loop, fr_argument *results) {
  if (build_loop(b, loop, 0, results)) return;
  static const char message[] =
      "it takes no step, so a result would have another rank, which is not supported";
  if (loop->starts) fr_require(b, fr_scalar_as_size(b, loop->starts), message, NULL, NULL);
  if (loop->most_steps) fr_require(b, fr_at_least(loop->most_steps, 1), message, NULL, NULL);
  int count = loop->carried_count + loop->yielded_count;
  fr_argument *first = FR_NEW(b->arena, fr_argument, count);
  fr_carrying_loop rest = *loop;
  rest.starts = loop->step(b, loop->state, fr_integer(b, FR_I64, 0), loop->initial, first);
  rest.most_steps = loop->most_steps ? fr_minus(loop->most_steps, 1) : NULL;
  rest.initial = first;
  build_loop(b, &rest, 1, results);
  for (int i = loop->carried_count; i < count; i++) {
    fr_value rows[] = {fr_insert_axis(b, fr_as_tensor(b, first[i]), 0), results[i].tensor};
    results[i].tensor = fr_concat(b, rows, 2, 0);
  }
}
