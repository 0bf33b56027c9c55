// group_heads.c: where runs of an attention's heads share their keys and values, which models say
// by repeating those, the heads become two axes: the runs, and the heads of a run. Along the second
// the keys and values are a plain broadcast, so they are packed once and read once. Exact.
#include "passes/rewrite.h"

typedef struct {
  int axis;
  int64_t divisor; // the least that the axis's index is divided by, or 0
} search;

static void note_divisor(fr_expr atom, void *state) {
  search *s = state;
  int64_t divisor = atom->kind == FR_EXPR_DIV ? fr_size_if_known(atom->b) : 0;
  if (divisor > 1 && fr_has_axis(fr_axes_in(atom->a), s->axis) &&
      (!s->divisor || divisor < s->divisor))
    s->divisor = divisor;
}

static fr_shape in_groups(fr_builder *b, fr_shape shape, int axis, int64_t size) {
  fr_add_dim(b, &shape, shape.dim[shape.rank - 1]);
  for (int k = shape.rank - 2; k > axis + 1; k--) shape.dim[k] = shape.dim[k - 1];
  shape.dim[axis + 1] = fr_size(b, size);
  shape.dim[axis] = fr_over(shape.dim[axis], size);
  return shape;
}

static fr_value grouped(fr_builder *b, fr_value x, int axis, int64_t size) {
  fr_shape shape = in_groups(b, x->shape, axis, size);
  return fr_reshape(b, x, &shape);
}

fr_value fr_group_heads(fr_rewriter *r, fr_value old) {
  if (old->op != FR_ATTENTION || old->is.panel || old->shape.rank < 3 ||
      old->shape.rank >= FR_MAX_RANK - 1)
    return NULL;
  fr_builder *b = r->b;
  fr_value key = fr_new(r, old->in[FR_KEY]), operands[FR_ATTENTION_OPERANDS];
  search s = {.axis = old->shape.rank - 3};
  for (int k = 0; key->op == FR_VIEW && k < key->in[0]->shape.rank; k++)
    fr_visit_atoms(key->is.map[k], note_divisor, &s);
  if (!s.divisor || !fr_is(fr_modulo(old->shape.dim[s.axis], s.divisor), 0)) return NULL;
  for (int i = 0; i < FR_ATTENTION_OPERANDS; i++) {
    operands[i] = grouped(b, fr_new(r, old->in[i]), s.axis, s.divisor);
    if ((i == FR_KEY || i == FR_VALUE) && fr_has_axis(fr_varying_axes(operands[i]), s.axis + 1))
      return NULL;
  }
  return fr_reshape(b, fr_attention(b, operands, old->is.row_rule), &old->shape);
}
