// updates.c: a tied result is the end of a chain of scatters. The chain may use the parameter's
// memory if each of its values is dead by the time that the next one overwrites it.
#include "plan/updates.h"

#include "graph/views.h"

#include <limits.h>

// Time counts in halves of a node: a scatter copies its first operand before its kernel runs.
static int time_of(fr_value node) { return 2 * node->id + 1; }

static void note_read(int *last_read, fr_value x, int time) {
  if (last_read[x->id] < time) last_read[x->id] = time;
}

// What a region reads from outside is read until its control flow ends.
static void note_inner_reads(int *last_read, fr_value control, int time) {
  for (int k = 0; k < 2 && control->is.regions[k]; k++) {
    const fr_region *region = control->is.regions[k];
    FR_EACH (result, &region->results) note_read(last_read, *result, time);
    FR_EACH (node, &region->nodes) {
      for (int i = 0; i < (*node)->input_count; i++) note_read(last_read, (*node)->in[i], time);
      note_inner_reads(last_read, *node, time);
    }
  }
}

// By id. A value that is not stored reads its operands whenever it is read itself.
static const int *last_reads(const fr_program *program, const fr_region *body,
                             const bool *is_stored) {
  int *last_read = FR_NEW(program->arena, int, program->node_count);
  FR_EACH (result, &body->results)
    last_read[(*result)->id] = last_read[fr_under_reshape(*result)->id] = INT_MAX;
  for (int n = body->nodes.count - 1; n >= 0; n--) {
    fr_value node = body->nodes.items[n];
    int time = is_stored[node->id] || node->op >= FR_GUARD ? time_of(node) : last_read[node->id];
    for (int i = 0; i < node->input_count; i++)
      note_read(last_read, node->in[i], time - (node->op == FR_SCATTER && i == 0));
    note_inner_reads(last_read, node, time);
  }
  return last_read;
}

typedef struct {
  const bool *is_stored;
  const int *last_read;
  const fr_map *taken, *homes;
} search;

// The pieces of a concatenation may be written before its own turn.
static bool can_move(const search *s, fr_value x) {
  return s->is_stored[x->id] && !x->is_fixed && x->op > FR_CONSTANT && x->op < FR_GUARD &&
         x->op != FR_CONCAT && !fr_map_get_pointer(s->taken, x) && !fr_map_get_pointer(s->homes, x);
}

// The value that a scatter may overwrite, or NULL.
static fr_value overwritten_by(const search *s, fr_value x, fr_value parameter) {
  if (x->op != FR_SCATTER) return NULL;
  fr_value old = fr_under_reshape(x->in[0]);
  bool is_dead = s->last_read[old->id] < time_of(x);
  return is_dead && (old == parameter || can_move(s, old)) ? old : NULL;
}

void fr_find_updates(const fr_program *program, const fr_function *function, const bool *is_stored,
                     const fr_map *taken, fr_map *homes, fr_map *in_place) {
  if (function->ties.count == 0) return;
  const fr_region *body = function->body;
  search s = {is_stored, last_reads(program, body, is_stored), taken, homes};
  FR_EACH (tie, &function->ties) {
    if (tie->result < 0) continue;
    fr_value parameter = body->parameters.items[tie->parameter];
    fr_value x = fr_under_reshape(body->results.items[tie->result]);
    // Back along the chain, for as long as the parameter's own value is not needed later.
    for (int needed = s.last_read[parameter->id]; x && can_move(&s, x);) {
      fr_value old = overwritten_by(&s, x, parameter);
      if (old != parameter && needed >= time_of(x) - (x->op == FR_SCATTER)) break;
      fr_map_put_pointer(program->arena, homes, x, parameter);
      x = old;
    }
    FR_EACH (node, &body->nodes) {
      if ((*node)->op != FR_SCATTER || fr_map_get_pointer(homes, *node) != parameter) continue;
      fr_value old = fr_under_reshape((*node)->in[0]);
      if (old == parameter || fr_map_get_pointer(homes, old) == parameter)
        fr_map_put_pointer(program->arena, in_place, *node, parameter);
    }
  }
}
