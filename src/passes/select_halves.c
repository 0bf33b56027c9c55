// select_halves.c: a concatenation is always stored. One that only rearranges a tensor in two
// halves along its last axis, perhaps with a change of sign, as a rotary embedding does, becomes a
// select between two views, which fuses into what reads it. Exact.
#include "passes/rewrite.h"

// Kernels split the axis at the halves, which should leave whole vectors.
enum { SHORTEST_RUN = 8 };

// The tensor that `x` is a view of, or the negation of a view of, or NULL.
static fr_value source_of(fr_value x) {
  if (x->op == FR_VIEW && x->in[0]->op == FR_NEG) x = x->in[0];
  if (x->op == FR_NEG) x = x->in[0];
  return x->op == FR_VIEW ? x->in[0] : NULL;
}

// The view goes below the negation, which would be stored if it were read twice.
static fr_value viewed(fr_builder *b, fr_value x, const fr_shape *shape, const fr_expr *map) {
  fr_value view = fr_view(b, x, shape, map);
  if (view->op != FR_VIEW || view->in[0]->op != FR_NEG) return view;
  return fr_neg(b, fr_view(b, view->in[0]->in[0], shape, view->is.map));
}

fr_value fr_select_halves(fr_rewriter *r, fr_value old) {
  int last = old->shape.rank - 1;
  if (old->op != FR_CONCAT || old->is_fixed || old->input_count != 2 || old->is.axis != last)
    return NULL;
  fr_value halves[] = {fr_new(r, old->in[0]), fr_new(r, old->in[1])};
  int64_t size = fr_size_if_known(halves[0]->shape.dim[last]);
  if (!size || size % SHORTEST_RUN || !fr_is(old->shape.dim[last], 2 * size) ||
      !source_of(halves[0]) || source_of(halves[0]) != source_of(halves[1]))
    return NULL;
  fr_builder *b = r->b;
  fr_expr map[FR_MAX_RANK];
  fr_identity_index(&old->shape, map);
  fr_value is_second = fr_cast(b, fr_iota(b, &old->shape, fr_over(map[last], size)), FR_BOOL);
  map[last] = fr_modulo(map[last], size);
  for (int i = 0; i < 2; i++) halves[i] = viewed(b, halves[i], &old->shape, map);
  return fr_select(b, is_second, halves[1], halves[0]);
}
