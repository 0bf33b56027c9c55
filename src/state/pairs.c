// pairs.c: matches names against patterns, and follows a result back to the input that it updates.
#include "state/pairs.h"

#include "base/report.h"
#include "graph/builder.h"

#include <string.h>

// Whether `name` fits `pattern`. If so, `filled` is `replacement`, with each of its stars replaced
// by what the same star of the pattern matched.
static bool fits(const char *name, const char *pattern, const char *replacement, fr_text *filled) {
  size_t plain = strcspn(pattern, "*"), kept = strcspn(replacement, "*");
  if (strncmp(name, pattern, plain) != 0) return false;
  name += plain;
  fr_append(filled, replacement, kept);
  if (!pattern[plain]) return !*name;
  bool has_star = replacement[kept] != '\0';
  for (size_t length = 0, start = filled->length; length <= strlen(name); length++) {
    filled->length = start;
    fr_append(filled, name, has_star ? length : 0);
    if (fits(name + length, pattern + plain + 1, replacement + kept + has_star, filled))
      return true;
  }
  return false;
}

// Whether `x` is a view of `input` that only gives its dynamic sizes other names.
static bool is_restated(fr_value x, fr_value input) {
  if (x->op != FR_VIEW || x->in[0] != input || x->shape.rank != input->shape.rank) return false;
  for (int k = 0; k < x->shape.rank; k++) {
    fr_expr size = x->shape.dim[k], source = input->shape.dim[k], index = x->is.map[k];
    if (size != source && fr_is_constant(source)) return false;
    if ((index->kind == FR_EXPR_WITHIN ? index->a : index) != fr_axis(k, size)) return false;
  }
  return true;
}

// The one axis along which `x` is its first operand with more at the end, or -1.
static int extended_axis(fr_value x) {
  if (x->op == FR_CONCAT) return x->is.axis;
  int axis = -1;
  for (int k = 0; x->op == FR_PAD && k < x->shape.rank; k++) {
    if (!fr_is(x->is.before[k], 0)) return -1;
    if (x->shape.dim[k] == x->in[0]->shape.dim[k]) continue;
    if (axis >= 0) return -1;
    axis = k;
  }
  return axis;
}

// Whether `result` is `input` itself, or comes from it by extending one axis and by scatters.
static bool is_update(fr_arena *arena, fr_value result, fr_value input, fr_pair *pair) {
  fr_values updates = {0};
  int axis = -1;
  for (fr_value x = result; x != input && !is_restated(x, input); x = x->in[0]) {
    int extended = extended_axis(x);
    if (x->op != FR_SCATTER && (extended < 0 || (axis >= 0 && axis != extended))) return false;
    if (extended >= 0) axis = extended;
    FR_PUSH(arena, &updates, x);
  }
  pair->axis = axis;
  pair->updates = updates;
  return true;
}

static bool is_size_of_another(const fr_function *function, const char *pattern, fr_expr size) {
  for (int i = 0; i < fr_input_count(function); i++) {
    fr_text unused = {.arena = size->pool->arena};
    if (fits(function->parameter_names.items[i], pattern, "", &unused)) continue;
    const fr_shape *shape = &function->body->parameters.items[i]->shape;
    for (int k = 0; k < shape->rank; k++)
      if (shape->dim[k] == size) return true;
  }
  return false;
}

// For a result that is computed anew: the last dynamic axis whose size it changes, or -1. Rather
// than a size that the caller gives as well, which is likely a batch's, it takes one of its own.
static int changed_axis(const fr_function *function, const char *pattern, fr_value input,
                        fr_value result) {
  int axis = -1;
  for (int k = 0; k < input->shape.rank; k++) {
    fr_expr size = input->shape.dim[k];
    if (fr_is_constant(size) || size == result->shape.dim[k]) continue;
    if (axis < 0 || !is_size_of_another(function, pattern, size)) axis = k;
  }
  return axis;
}

static bool is_taken(const fr_pairs *pairs, int input, int result) {
  FR_EACH (pair, pairs)
    if (pair->input == input || pair->result == result) return true;
  return false;
}

typedef struct {
  fr_arena *arena;
  const fr_function *function;
  fr_state_pattern pattern;
  fr_pairs *pairs;
  const char *place;
  fr_report *report;
} search;

// `wanted` is the result's name, or NULL.
static fr_status add_pair(const search *s, int number, const char *wanted) {
  const fr_function *function = s->function;
  const char *name = function->parameter_names.items[number];
  fr_value input = function->body->parameters.items[number];
  if (fr_tie_of(function, number))
    return fr_fail(s->report, FR_UNSUPPORTED, s->place,
                   "input '%s' cannot become state, since the model writes to it", name);
  for (int i = 0; i < fr_output_count(function); i++) {
    fr_value result = function->body->results.items[i];
    fr_pair pair = {number, i, .axis = -1};
    if (is_taken(s->pairs, -1, i)) continue;
    if (wanted && strcmp(wanted, function->result_names.items[i]) != 0) continue;
    bool updates = is_update(s->arena, result, input, &pair);
    if (!updates && !wanted) continue;
    if (result->dtype != input->dtype || result->shape.rank != input->shape.rank)
      return fr_fail(s->report, FR_INVALID, s->place,
                     "result '%s' is %s, so it cannot replace input '%s', which is %s", wanted,
                     fr_type_text(s->arena, result->dtype, &result->shape), name,
                     fr_type_text(s->arena, input->dtype, &input->shape));
    if (!updates) pair.axis = changed_axis(function, s->pattern.inputs, input, result);
    FR_PUSH(s->arena, s->pairs, pair);
    return FR_OK;
  }
  if (wanted)
    return fr_fail(s->report, FR_INVALID, s->place,
                   "there is no result '%s' left to replace input '%s'", wanted, name);
  return fr_fail(s->report, FR_INVALID, s->place,
                 "no result extends or updates input '%s'\n"
                 "  hint: name the results too, as in --state='past_key_values.*=present.*'",
                 name);
}

fr_status fr_find_pairs(fr_arena *arena, const fr_function *function, fr_state_pattern pattern,
                        fr_pairs *pairs, bool *is_matched, const char *place, fr_report *report) {
  search s = {arena, function, pattern, pairs, place, report};
  for (int i = 0; i < fr_input_count(function); i++) {
    fr_text result = {.arena = arena};
    if (!fits(function->parameter_names.items[i], pattern.inputs,
              pattern.results ? pattern.results : "", &result))
      continue;
    *is_matched = true;
    if (!is_taken(pairs, i, -1))
      FR_TRY(add_pair(&s, i,
                      pattern.results
                          ? fr_format(arena, "%.*s", (int)result.length, fr_text_string(&result))
                          : NULL));
  }
  return FR_OK;
}
