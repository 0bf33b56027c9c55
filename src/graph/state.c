// state.c: the memory that outlives a call, as parameters that are tied to results.
#include "graph/builder.h"

#include <string.h>

int fr_input_count(const fr_function *function) {
  int count = function->body->parameters.count;
  FR_EACH (tie, &function->ties) count -= tie->state != NULL;
  return count;
}

bool fr_is_start_function(const fr_function *function) {
  return strcmp(function->name, FR_START_FUNCTION) == 0 && fr_input_count(function) == 0 &&
         fr_output_count(function) == 0;
}

const fr_tie *fr_tie_of(const fr_function *function, int parameter) {
  FR_EACH (tie, &function->ties)
    if (tie->parameter == parameter) return tie;
  return NULL;
}

static bool is_all_zeros(const char *bytes, size_t count) {
  return count == 0 || (bytes[0] == 0 && memcmp(bytes, bytes + 1, count - 1) == 0);
}

static fr_value under_splat(fr_value x) {
  return x->op == FR_VIEW && !x->in[0]->shape.rank ? x->in[0] : x;
}

bool fr_needs_start_function(fr_value initial) { return under_splat(initial)->op != FR_CONSTANT; }

const fr_state *fr_new_state(fr_builder *b, const char *name, fr_value initial) {
  if (fr_has_failed(b, &initial, 1)) return NULL;
  if (fr_static_count(&initial->shape) < 0) {
    fr_reject(b, FR_UNSUPPORTED, "state must have a static shape");
    return NULL;
  }
  fr_value constant = under_splat(initial);
  size_t width = fr_dtype_size(initial->dtype), count = (size_t)fr_static_count(&initial->shape);
  fr_state state = {name, initial->dtype, initial->shape, .initial = constant->is.data};
  if (fr_needs_start_function(initial) ||
      is_all_zeros(state.initial, constant == initial ? count * width : width)) {
    state.initial = NULL;
  } else if (constant != initial) {
    char *repeated = fr_allocate(b->arena, count, width);
    for (size_t i = 0; i < count; i++) memcpy(repeated + i * width, constant->is.data, width);
    state.initial = repeated;
  }
  return FR_COPY(b->arena, fr_state, &state, 1);
}

// Returns the region that was the present one.
static fr_region *go_to_body(fr_builder *b) {
  fr_region *present = b->region;
  while (b->region->parent) b->region = b->region->parent;
  return present;
}

static fr_update *update_of_state(fr_builder *b, const fr_state *state) {
  FR_EACH (update, &b->updates)
    if (update->state && strcmp(update->state->name, state->name) == 0) return update;
  fr_region *present = go_to_body(b);
  fr_value parameter = fr_parameter(b, state->dtype, &state->shape);
  b->region = present;
  if (b->status != FR_OK) return NULL;
  FR_PUSH(b->arena, &b->updates, (fr_update){parameter, parameter, state});
  return &b->updates.items[b->updates.count - 1];
}

fr_value fr_read_state(fr_builder *b, const fr_state *state) {
  const fr_update *update = b->status == FR_OK ? update_of_state(b, state) : NULL;
  return update ? update->value : b->poison;
}

void fr_write_parameter(fr_builder *b, fr_value parameter, fr_value value) {
  if (fr_has_failed(b, (fr_value[]){parameter, value}, 2)) return;
  if (b->region->parent) fr_reject(b, FR_UNSUPPORTED, "a branch or a loop cannot change state");
  if (value->dtype != parameter->dtype)
    fr_reject(b, FR_INVALID, "cannot store %s in %s", fr_type_of(b, value),
              fr_type_of(b, parameter));
  value = fr_conform(b, value, &parameter->shape);
  if (b->status != FR_OK) return;
  FR_EACH (update, &b->updates) {
    if (update->parameter != parameter) continue;
    update->value = value;
    return;
  }
  FR_PUSH(b->arena, &b->updates, (fr_update){parameter, .value = value});
}

void fr_write_state(fr_builder *b, const fr_state *state, fr_value value) {
  const fr_update *update = b->status == FR_OK ? update_of_state(b, state) : NULL;
  if (update) fr_write_parameter(b, update->parameter, value);
}

fr_value fr_context_seed(fr_builder *b) {
  static const fr_state seed = {"random seed", FR_U64, .start = FR_STARTS_AS_SEED};
  return fr_read_state(b, &seed);
}

fr_value fr_call_number(fr_builder *b) {
  static const fr_state calls = {"random calls", .dtype = FR_U64};
  const fr_update *update = b->status == FR_OK ? update_of_state(b, &calls) : NULL;
  if (!update) return b->poison;
  fr_value number = update->parameter;
  fr_region *present = go_to_body(b);
  fr_write_parameter(b, number, fr_add(b, number, fr_integer(b, FR_U64, 1)));
  b->region = present;
  return number;
}

void fr_close_function(fr_builder *b, fr_function *function, const fr_value *results, int count) {
  fr_close_region(b, results, count);
  fr_values *all = &function->body->results;
  FR_EACH (update, &b->updates) {
    bool is_changed = update->value != update->parameter;
    if (update->state) FR_PUSH(b->arena, &function->parameter_names, update->state->name);
    if (update->state || is_changed)
      FR_PUSH(b->arena, &function->ties,
              (fr_tie){update->parameter->is.index, is_changed ? all->count : -1,
                       .state = update->state});
    if (is_changed) FR_PUSH(b->arena, all, update->value);
  }
  fr_remove_dead_nodes(b->program, function->body);
  FR_PUSH(b->arena, &b->program->functions, *function);
}
