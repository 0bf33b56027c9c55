// group.c: finds what is fused into a job by walking back from its value to stored ones.
#include "graph/builder.h"
#include "kernel/kernel.h"

typedef struct {
  fr_arena *arena;
  fr_group *group;
  fr_map numbers; // fr_value to int *: the order in which the walk finished with it
  int count;
} walk;

static const int *boxed(fr_arena *arena, int number) { return FR_COPY(arena, int, &number, 1); }

static void describe_layout(fr_text *key, fr_layout layout) {
  int numbers[] = {layout.axis, layout.pitch ? layout.pitch->id : -1,
                   layout.offset ? layout.offset->id : -1};
  fr_append(key, numbers, sizeof numbers);
}

fr_layout fr_layout_of(const fr_job *job, fr_value x) {
  const fr_layout *layout = job->layouts ? fr_map_get_pointer(job->layouts, x) : NULL;
  return layout ? *layout : (fr_layout){0};
}

static void add_leaf(walk *w, fr_value x) {
  fr_group *group = w->group;
  fr_map_put_pointer(w->arena, &group->leaf_numbers, x, boxed(w->arena, group->leaves.count));
  FR_PUSH(w->arena, &group->leaves, x);
  fr_describe_node(&group->key, &(fr_node){FR_PARAMETER, x->dtype, .shape = x->shape});
  describe_layout(&group->key, fr_layout_of(&group->job, x));
}

static void add_member(walk *w, fr_value x) {
  fr_group *group = w->group;
  FR_PUSH(w->arena, &group->members, x);
  fr_describe_node(&group->key, x);
  if (fr_can_fail(x)) FR_PUSH(w->arena, &group->faults, x);
  if (x->op == FR_REDUCE) FR_PUSH(w->arena, &group->reductions, x);
  if (x->op == FR_SCATTER || x->op >= FR_SCAN) group->anchor = x;
}

static int visit(walk *w, fr_value x, bool is_computed) {
  const int *known = fr_map_get_pointer(&w->numbers, x);
  if (known) return *known;
  if (is_computed) {
    int operands[FR_MAX_RANK + 2];
    // A scatter's kernel updates memory that already holds its first operand.
    int first = x->op == FR_SCATTER;
    // Winograd's way is exact for integers, so it never falls back on the plain weights.
    int unread = x->op == FR_CONV && x->is.panel && !fr_is_float(x->dtype) ? 1 : -1;
    for (int i = first; i < x->input_count; i++)
      operands[i] = i == unread ? -1 : visit(w, x->in[i], !w->group->job.is_stored[x->in[i]->id]);
    add_member(w, x);
    fr_append(&w->group->key, operands + first, (size_t)(x->input_count - first) * sizeof(int));
  } else {
    add_leaf(w, x);
  }
  fr_map_put_pointer(w->arena, &w->numbers, x, boxed(w->arena, w->count));
  return w->count++;
}

fr_group *fr_collect_group(fr_arena *arena, const fr_job *job) {
  fr_group *group = FR_NEW(arena, fr_group, 1);
  *group = (fr_group){.job = *job, .key = {.arena = arena}};
  visit(&(walk){.arena = arena, .group = group}, job->value,
        job->is_definition || !job->is_stored[job->value->id]);
  describe_layout(&group->key, job->layout);
  fr_append(&group->key, &job->has_few_rows, sizeof job->has_few_rows);
  return group;
}
