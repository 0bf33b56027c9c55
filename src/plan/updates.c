// updates.c: a tied result is the end of a chain of scatters. The chain may use the parameter's
// memory if each of its values is dead by the time that the next one overwrites it. A branch or a
// loop is one link, if there is such a chain through each of its regions.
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
  for (const fr_region *around = body->parent; around; around = around->parent) {
    for (int n = around->nodes.count - 1; n >= 0; n--) {
      fr_value node = around->nodes.items[n];
      for (int i = 0; !is_stored[node->id] && node->op < FR_GUARD && i < node->input_count; i++)
        note_read(last_read, node->in[i], last_read[node->id]);
    }
  }
  return last_read;
}

typedef struct {
  const fr_program *program;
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

// ---- Through control flow

// The value from outside a region that `x` is a chain from, or the one where that chain breaks off.
static fr_value start_of_chain(const fr_region *region, fr_value x) {
  for (x = fr_under_reshape(x); x->region == region; x = fr_under_reshape(x)) {
    fr_value control = x->op == FR_RESULT ? x->in[0] : NULL;
    if (x->op == FR_SCATTER)
      x = x->in[0];
    else if (control && control->op == FR_WHILE)
      x = control->in[x->is.index];
    else if (control)
      x = start_of_chain(control->is.regions[0],
                         control->is.regions[0]->results.items[x->is.index]);
    else
      break;
  }
  return x;
}

static bool is_piece(const fr_region *region, fr_value x) {
  FR_EACH (node, &region->nodes)
    for (int i = 0; (*node)->op == FR_CONCAT && i < (*node)->input_count; i++)
      if (fr_under_reshape((*node)->in[i]) == x) return true;
  return false;
}

static bool follow_chain(const search *s, const fr_region *region, fr_value start, fr_value end,
                         fr_values *links);

static search inside(const search *s, const fr_region *region) {
  search inner = *s;
  inner.last_read = last_reads(s->program, region, s->is_stored);
  return inner;
}

// The value that a result of control flow may share its memory with, or NULL.
static fr_value link_through(const search *s, fr_value x, fr_values *links) {
  fr_value control = x->in[0];
  const fr_region *const *regions = control->is.regions;
  int index = x->is.index;
  fr_value old = control->op == FR_WHILE
                     ? fr_under_reshape(control->in[index])
                     : start_of_chain(regions[0], regions[0]->results.items[index]);
  if (old->region == regions[0] || s->last_read[old->id] > time_of(control)) return NULL;
  for (int k = 0; k < 2 && regions[k]; k++) {
    search inner = inside(s, regions[k]);
    fr_value start = old, end = regions[k]->results.items[index];
    if (control->op == FR_WHILE) {
      start = regions[k]->parameters.items[index];
      FR_PUSH(s->program->arena, links, start);
      if (inner.last_read[old->id] || !fr_same_shape(&control->in[index]->shape, &start->shape))
        return NULL;
    }
    if (!fr_same_shape(&end->shape, &x->shape) ||
        !follow_chain(&inner, regions[k], start, end, links))
      return NULL;
  }
  return old;
}

// Whether every value from `start` to `end` can lie in the same memory. They are added to `links`.
static bool follow_chain(const search *s, const fr_region *region, fr_value start, fr_value end,
                         fr_values *links) {
  for (fr_value x = fr_under_reshape(end), old; x != start; x = old) {
    if (x->region != region || is_piece(region, x) || fr_map_get_pointer(s->homes, x)) return false;
    if (x->op == FR_RESULT) {
      old = link_through(s, x, links);
    } else {
      old = x->op == FR_SCATTER && can_move(s, x) ? fr_under_reshape(x->in[0]) : NULL;
      if (old && s->last_read[old->id] >= time_of(x)) return false;
    }
    if (!old) return false;
    FR_PUSH(s->program->arena, links, x);
  }
  return true;
}

static bool passes_control_flow(fr_value x) {
  while (x->op == FR_SCATTER) x = fr_under_reshape(x->in[0]);
  return x->op == FR_RESULT;
}

// ---- Each tie

void fr_find_updates(const fr_program *program, const fr_function *function, const bool *is_stored,
                     const fr_map *taken, fr_map *homes, fr_map *in_place) {
  if (function->ties.count == 0) return;
  const fr_region *body = function->body;
  search s = {program, is_stored, last_reads(program, body, is_stored), taken, homes};
  FR_EACH (tie, &function->ties) {
    if (tie->result < 0) continue;
    fr_value parameter = body->parameters.items[tie->parameter];
    fr_value x = fr_under_reshape(body->results.items[tie->result]);
    // A scalar is copied at the end, so a count of what a call has done stays as it was if that
    // fails.
    if (parameter->shape.rank == 0) continue;
    fr_values links = {0};
    if (passes_control_flow(x) && follow_chain(&s, body, parameter, x, &links)) {
      FR_EACH (link, &links) {
        fr_map_put_pointer(program->arena, homes, *link, parameter);
        if ((*link)->op == FR_SCATTER)
          fr_map_put_pointer(program->arena, in_place, *link, parameter);
      }
      continue;
    }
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
