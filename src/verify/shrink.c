// shrink.c: slides a window along the source ops until what is in it fails, and then takes ops out
// of it, many at a time and at last one by one. Trials are small from the start, so their cost
// hardly depends on the size of the model.
#include "verify/shrink.h"

#include "base/report.h"

enum { FIRST_WINDOW = 16, WINDOW_GROWTH = 4 };

typedef FR_VEC(int) numbers;

typedef struct {
  fr_arena *arena;
  const fr_region *body;
  fr_surroundings known; // the parameters, and all that the reference has computed so far
  fr_map sizes;          // a symbol to int64_t *
  FR_VEC(const fr_source_op *) ops;
  int *owners; // by node id: 1 + the number of its op, or 0 for a node that no op keeps
  fr_excerpt_test *fails;
  void *state;
  fr_report *report;

  // One trial:
  fr_arena scratch;
  numbers kept;
  bool returns_only_ends; // and not every value that the missing ops use
  bool has_failed;
} shrinker;

static int64_t known_size(fr_expr symbol, void *state) {
  const int64_t *size = fr_map_get_pointer(&((const shrinker *)state)->sizes, symbol);
  return size ? *size : 0;
}

static void learn(shrinker *s, fr_value x, const fr_tensor *tensor) {
  fr_map_put_pointer(s->arena, &s->known.values, x, tensor);
  for (int k = 0; k < x->shape.rank; k++)
    if (x->shape.dim[k]->kind == FR_EXPR_SYMBOL)
      fr_map_put_pointer(s->arena, &s->sizes, x->shape.dim[k], &tensor->shape[k]);
}

// No excerpt computes the results of control flow or the sizes that depend on data, so the function
// itself is run for those.
static fr_status learn_control_flow(shrinker *s, const fr_tensor *parameters) {
  fr_region probe = {.parameters = s->body->parameters, .nodes = s->body->nodes};
  fr_values defining = {0};
  FR_EACH (node, &s->body->nodes) {
    if ((*node)->op != FR_RESULT && (*node)->op != FR_READ_SIZE) continue;
    FR_PUSH(s->arena, &defining, *node);
    FR_PUSH(s->arena, &probe.results, (*node)->op == FR_RESULT ? *node : (*node)->in[0]);
  }
  if (!defining.count) return FR_OK;
  fr_program *program = fr_only_function(s->arena, s->known.program, 0);
  program->functions.items[0].body = &probe;
  const fr_tensor *values = fr_reference_results(s->arena, program, parameters, s->report);
  if (!values) return FR_INVALID;
  for (int i = 0; i < defining.count; i++) {
    fr_value node = defining.items[i];
    if (node->op == FR_RESULT)
      learn(s, node, &values[i]);
    else
      fr_map_put_pointer(s->arena, &s->sizes, node->is.formula, values[i].data);
  }
  return FR_OK;
}

// A node belongs to the last of its source ops. Weights belong to none, and go where they are used.
static void find_owners(shrinker *s) {
  fr_map places = {0};
  FR_EACH (item, &s->body->nodes) {
    fr_value node = *item;
    if (node->is_fixed || node->op == FR_PARAMETER || node->op >= FR_GUARD || !node->origin.count)
      continue;
    const fr_source_op *op = node->origin.ops[node->origin.count - 1];
    if (!fr_map_get_pointer(&places, op)) {
      FR_PUSH(s->arena, &s->ops, op);
      fr_map_put_pointer(s->arena, &places, op, FR_COPY(s->arena, int, &s->ops.count, 1));
    }
    s->owners[node->id] = *(const int *)fr_map_get_pointer(&places, op);
  }
}

static bool compute(shrinker *s, fr_arena *scratch, const fr_values *wanted) {
  if (!wanted->count) return true;
  fr_excerpt excerpt = fr_excerpt_of(scratch, &s->known, wanted->items, wanted->count);
  const fr_tensor *values =
      fr_reference_results(s->arena, excerpt.program, excerpt.inputs.items, NULL);
  for (int i = 0; values && i < wanted->count; i++) learn(s, wanted->items[i], &values[i]);
  return values != NULL;
}

// The kept ops' nodes. A value that the others use is a result, so that it is stored as before.
static fr_excerpt cut_out(shrinker *s, fr_arena *arena) {
  enum { USED_INSIDE = 1, USED_OUTSIDE = 2 };
  bool *keeps = FR_NEW(arena, bool, s->ops.count + 1);
  char *uses = FR_NEW(arena, char, s->known.program->node_count);
  FR_EACH (op, &s->kept) keeps[*op + 1] = true;
  FR_EACH (result, &s->body->results) uses[(*result)->id] |= USED_OUTSIDE;
  FR_EACH (node, &s->body->nodes)
    for (int i = 0; i < (*node)->input_count; i++)
      uses[(*node)->in[i]->id] |= keeps[s->owners[(*node)->id]] ? USED_INSIDE : USED_OUTSIDE;

  fr_values inputs = {0}, missing = {0}, results = {0};
  FR_EACH (node, &s->body->nodes) {
    fr_value x = *node;
    if (keeps[s->owners[x->id]]) {
      bool leaves = (uses[x->id] & USED_OUTSIDE) && !s->returns_only_ends;
      if (leaves || !(uses[x->id] & USED_INSIDE)) FR_PUSH(arena, &results, x);
    } else if ((uses[x->id] & USED_INSIDE) && !x->is_fixed) {
      FR_PUSH(arena, &inputs, x);
      if (!fr_map_get_pointer(&s->known.values, x)) FR_PUSH(arena, &missing, x);
    }
  }
  if (!compute(s, arena, &missing)) return (fr_excerpt){0};
  fr_surroundings around = s->known;
  around.values = (fr_map){0};
  FR_EACH (x, &inputs)
    fr_map_put_pointer(arena, &around.values, *x, fr_map_get_pointer(&s->known.values, *x));
  return fr_excerpt_of(arena, &around, results.items, results.count);
}

static fr_status run_trial(void *state) {
  shrinker *s = state;
  fr_excerpt part = cut_out(s, &s->scratch);
  s->has_failed = part.program && s->fails(s->state, &part);
  return FR_OK;
}

static fr_status try_ops(shrinker *s, numbers kept) {
  s->kept = kept;
  fr_status status = fr_arena_run(&s->scratch, run_trial, s, s->report);
  fr_arena_free(&s->scratch);
  return status;
}

// Windows overlap by half, so any run of half a window's ops is whole in one of them.
static fr_status find_window(shrinker *s) {
  int count = s->ops.count, *all = FR_NEW(s->arena, int, count);
  for (int i = 0; i < count; i++) all[i] = i;
  for (int width = FIRST_WINDOW;; width *= WINDOW_GROWTH) {
    for (int start = 0, end = 0; end < count; start += width / 2) {
      end = start + width < count ? start + width : count;
      FR_TRY(try_ops(s, (numbers){all + start, .count = end - start}));
      if (s->has_failed) return FR_OK;
    }
    if (width >= count) return FR_OK;
  }
}

static fr_status take_ops_out(shrinker *s) {
  numbers best = s->kept;
  for (int step = (best.count + 1) / 2;; step = (step + 1) / 2) {
    int before = best.count;
    for (int start = 0; start < best.count;) {
      numbers rest = {0};
      for (int i = 0; i < best.count; i++)
        if (i < start || i >= start + step) FR_PUSH(s->arena, &rest, best.items[i]);
      if (!rest.count) break;
      FR_TRY(try_ops(s, rest));
      if (s->has_failed)
        best = rest;
      else
        start += step;
    }
    if (step == 1 && best.count == before) break;
  }
  s->kept = best;
  return FR_OK;
}

static void free_scratch(void *state) { fr_arena_free(&((shrinker *)state)->scratch); }

fr_status fr_shrink_function(const fr_program *program, const fr_tensor *parameters,
                             fr_excerpt_test *fails, void *state, fr_shrunk *shrunk,
                             fr_report *report) {
  fr_arena *arena = program->arena;
  shrinker *s = FR_NEW(arena, shrinker, 1);
  *s = (shrinker){arena,
                  program->functions.items[0].body,
                  {program, .size_of = known_size, .state = s},
                  .owners = FR_NEW(arena, int, program->node_count),
                  .fails = fails,
                  .state = state,
                  .report = report};
  fr_arena_defer(arena, free_scratch, s);
  *shrunk = (fr_shrunk){0};
  for (int i = 0; i < s->body->parameters.count; i++)
    learn(s, s->body->parameters.items[i], &parameters[i]);
  FR_TRY(learn_control_flow(s, parameters));
  find_owners(s);
  FR_TRY(find_window(s));
  if (!s->has_failed) return FR_OK;
  FR_TRY(take_ops_out(s));
  s->returns_only_ends = true; // which lets more fuse
  FR_TRY(try_ops(s, s->kept));
  s->returns_only_ends = s->has_failed;
  if (s->has_failed) FR_TRY(take_ops_out(s));
  shrunk->excerpt = cut_out(s, arena);
  FR_EACH (op, &s->kept) FR_PUSH(arena, &shrunk->ops, s->ops.items[*op]);
  return FR_OK;
}
