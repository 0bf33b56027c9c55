// hoist_pieces.c: conv([a, b], w) = conv(a, w for a) + conv(b, w for b). Where an unrolled
// recurrence joins the same b to a new a at every step, the second term is then computed once.
// Sums are reordered.
#include "passes/rewrite.h"

enum { FEWEST_CHANNELS = 16 }; // that pay for storing a term

typedef struct {
  int weights, piece; // ids
  int64_t start;
} use;

// The channels of a convolution's input that one piece gives.
typedef struct {
  use key;
  int64_t count;
} part;
typedef FR_VEC(part) parts;

static void list_pieces(fr_arena *arena, fr_value x, int axis, use *next, parts *found) {
  if (x->op == FR_CONCAT && x->is.axis == axis) {
    for (int i = 0; i < x->input_count; i++) list_pieces(arena, x->in[i], axis, next, found);
    return;
  }
  next->piece = x->id;
  FR_PUSH(arena, found, (part){*next, fr_size_if_known(x->shape.dim[axis])});
  next->start += fr_size_if_known(x->shape.dim[axis]);
}

static parts parts_of(fr_arena *arena, fr_value conv) {
  parts found = {0};
  if (conv->op != FR_CONV || conv->is.panel || conv->is.conv->groups > 1 || conv->dtype != FR_F32 ||
      !conv->in[1]->is_fixed)
    return found;
  fr_value x = conv->in[0], concat = x->op == FR_VIEW ? x->in[0] : x;
  if (concat->op != FR_CONCAT) return found;
  int last = x->shape.rank - 1, axis = concat->is.axis;
  fr_expr channels = x->shape.dim[last];
  bool joins_channels = x == concat ? axis == last : x->is.map[axis] == fr_axis(last, channels);
  use next = {conv->in[1]->id, .start = 0};
  if (joins_channels) list_pieces(arena, concat, axis, &next, &found);
  return concat->shape.dim[axis] == channels && fr_is(channels, next.start) ? found : (parts){0};
}

static int *uses_of(fr_rewriter *r, use key) {
  int *count = (int *)fr_map_get(&r->notes, &key, sizeof key);
  if (!count)
    fr_map_put(r->b->arena, &r->notes, &key, sizeof key, count = FR_NEW(r->b->arena, int, 1));
  return count;
}

static void count_uses(fr_value node, void *state) {
  fr_rewriter *r = state;
  parts found = parts_of(r->b->arena, node);
  FR_EACH (piece, &found) ++*uses_of(r, piece->key);
}

static fr_value convolve_parts(fr_rewriter *r, fr_value old, parts chosen) {
  fr_builder *b = r->b;
  fr_value operands[2], *slices = FR_NEW(b->arena, fr_value, chosen.count);
  for (int i = 0; i < 2; i++) {
    for (int k = 0; k < chosen.count; k++)
      slices[k] = fr_slice(b, fr_new(r, old->in[i]), -1 - i, fr_size(b, chosen.items[k].key.start),
                           fr_size(b, chosen.items[k].count), fr_size(b, 1));
    operands[i] = fr_concat(b, slices, chosen.count, -1 - i);
  }
  return fr_rebuild(r, old, operands);
}

fr_value fr_hoist_pieces(fr_rewriter *r, fr_value old) {
  parts found = parts_of(r->b->arena, old), changing = {0}, recurring = {0};
  if (found.count == 0) return NULL;
  fr_survey(r, count_uses);
  int64_t saved = 0;
  FR_EACH (piece, &found) {
    bool recurs = *uses_of(r, piece->key) > 2;
    FR_PUSH(r->b->arena, recurs ? &recurring : &changing, *piece);
    if (recurs) saved += piece->count;
  }
  if (saved < FEWEST_CHANNELS || changing.count == 0) return NULL;
  fr_value once = convolve_parts(r, old, recurring);
  return fr_add(r->b, convolve_parts(r, old, changing), once);
}
