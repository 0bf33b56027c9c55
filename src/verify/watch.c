// watch.c: copies a launch's operands before it runs, and afterwards redoes it on the reference.
#include "verify/watch.h"

#include "runtime/context.h"

#include <string.h>

static int64_t size_in_slot(fr_expr symbol, void *state) {
  const fr_watch *w = state;
  const fr_slots *slots = &w->plan->programs.items[w->function].slots;
  const uint32_t *slot = fr_map_get_pointer(&slots->of_size, symbol);
  return slot ? w->context->slots[*slot] : 0;
}

static const fr_launch_site *site_of(const fr_watch *w) { return &w->plan->sites.items[w->launch]; }

// A dense copy of the launch's buffer `number`, which holds `x`. Weights never change, so on a
// CPU they stay where they are.
static const fr_tensor *read_buffer(fr_watch *w, int number, fr_value x, bool is_weight) {
  fr_tensor tensor = fr_tensor_like(&w->arena, &w->around, x);
  fr_layout layout = site_of(w)->layouts[number];
  size_t width = fr_dtype_size(x->dtype), run = width, pitch = 0;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): a buffer's handle is its address.
  char *memory = (char *)(intptr_t)w->context->arguments[number];
  if (layout.offset) memory += fr_evaluate(layout.offset, size_in_slot, w) * (int64_t)width;
  if (layout.pitch) pitch = (size_t)fr_evaluate(layout.pitch, size_in_slot, w) * width;
  for (int k = layout.pitch ? layout.axis : 0; k < tensor.rank; k++) run *= (size_t)tensor.shape[k];
  if (w->context->device && tensor.bytes) {
    int64_t span = (int64_t)((tensor.bytes / run - 1) * pitch + run);
    fr_tensor there = {FR_U8, 1, &span, memory, (size_t)span, .device = w->context->device};
    fr_tensor here = {.data = FR_NEW(&w->arena, char, span), .bytes = there.bytes};
    if (w->copied == FR_OK) w->copied = fr_tensor_copy(&here, &there, w->report);
    memory = here.data;
  }
  tensor.data = is_weight ? memory : FR_NEW(&w->arena, char, tensor.bytes);
  for (size_t i = 0; !is_weight && i * run < tensor.bytes; i++)
    memcpy((char *)tensor.data + i * run, memory + i * pitch, run);
  return FR_COPY(&w->arena, fr_tensor, &tensor, 1);
}

static fr_status take_operands(void *state) {
  fr_watch *w = state;
  const fr_group *group = site_of(w)->group;
  w->around = (fr_surroundings){w->program, .size_of = size_in_slot, .state = w};
  for (int i = 0; i < group->leaves.count; i++) {
    fr_value leaf = group->leaves.items[i];
    fr_map_put_pointer(&w->arena, &w->around.values, leaf, read_buffer(w, i, leaf, leaf->is_fixed));
  }
  // A scatter finds its first operand in the memory of its result.
  if (group->anchor && group->anchor->op == FR_SCATTER)
    fr_map_put_pointer(&w->arena, &w->around.values, group->anchor->in[0],
                       read_buffer(w, group->leaves.count, group->anchor, false));
  return w->copied;
}

// The first member that has a kind of special value which none of its operands has.
static void find_special(fr_watch *w, const fr_group *group) {
  FR_EACH (member, &group->members) {
    fr_value x = *member;
    if (!fr_is_float(x->dtype) || !x->input_count || x->op == FR_VIEW) continue;
    fr_values wanted = {0};
    FR_PUSH(&w->arena, &wanted, x);
    for (int i = 0; i < x->input_count; i++) FR_PUSH(&w->arena, &wanted, x->in[i]);
    fr_excerpt excerpt = fr_excerpt_of(&w->arena, &w->around, wanted.items, wanted.count);
    const fr_tensor *values =
        fr_reference_results(&w->arena, excerpt.program, excerpt.inputs.items, NULL);
    if (!values) return;
    unsigned kinds = fr_special_values(&values[0]);
    for (int i = 1; kinds && i < wanted.count; i++) kinds &= ~fr_special_values(&values[i]);
    if (kinds) {
      w->special = x;
      w->detail = fr_describe_special(&w->arena, &values[0],
                                      kinds & FR_HAS_NAN ? FR_HAS_NAN : FR_HAS_INFINITY);
      return;
    }
    fr_map_put_pointer(&w->arena, &w->around.values, x, &values[0]);
  }
}

static fr_status judge_result(void *state) {
  fr_watch *w = state;
  const fr_group *group = site_of(w)->group;
  const fr_tensor *found = read_buffer(w, group->leaves.count, group->job.value, false);
  if (!found->bytes || w->copied != FR_OK) return w->copied;
  fr_excerpt excerpt = fr_excerpt_of(&w->arena, &w->around, &group->job.value, 1);
  fr_judgement judged = fr_judge_excerpt(&w->arena, &excerpt, found);
  w->launches++;
  w->elements += found->bytes / fr_dtype_size(found->dtype);
  w->undecided += judged.undecided;
  w->detail = judged.detail;
  if (!w->detail && w->wants_finite && fr_special_values(found)) find_special(w, group);
  return w->detail ? FR_INVALID : FR_OK;
}

static fr_status follow(void *state, size_t launch, bool is_done) {
  fr_watch *w = state;
  w->launch = launch;
  if (!is_done) fr_arena_free(&w->arena);
  return fr_arena_run(&w->arena, is_done ? judge_result : take_operands, w, w->report);
}

void fr_watch_context(fr_watch *watch, fr_context *context) {
  watch->context = context;
  context->watcher = follow;
  context->watcher_state = watch;
}
