// nest_concats.c: where a concatenation starts with all the pieces of an earlier one, as each layer
// of a dense block does, it takes that one as a piece. The planner then grows one tensor in place,
// and no piece is copied again and again. Exact.
#include "passes/rewrite.h"

// The notes are a tree with a branch for each piece.
typedef struct prefix {
  fr_value concat; // of just the pieces on the way here, or NULL
} prefix;

static prefix *extend(fr_rewriter *r, const prefix *from, fr_value piece, int axis) {
  intptr_t key[] = {(intptr_t)from, piece->id, axis};
  prefix *next = (prefix *)fr_map_get(&r->notes, key, sizeof key);
  if (next) return next;
  next = FR_NEW(r->b->arena, prefix, 1);
  fr_map_put(r->b->arena, &r->notes, key, sizeof key, next);
  return next;
}

fr_value fr_nest_concats(fr_rewriter *r, fr_value old) {
  if (old->op != FR_CONCAT || old->is_fixed) return NULL;
  fr_value *pieces = FR_NEW(r->b->arena, fr_value, old->input_count);
  prefix *at = NULL;
  int count = 0;
  for (int i = 0; i < old->input_count; i++) {
    at = extend(r, at, old->in[i], old->is.axis);
    bool is_known = at->concat && at->concat->region == r->b->region;
    if (is_known) count = 0;
    pieces[count++] = is_known ? at->concat : fr_new(r, old->in[i]);
  }
  fr_value concat = fr_concat(r->b, pieces, count, old->is.axis);
  if (at) at->concat = concat;
  return concat;
}
