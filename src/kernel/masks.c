// masks.c: a mask is the bias where a key is kept, and the fill where it is not.
#include "kernel/masks.h"

#include "graph/builder.h"

#include <float.h>
#include <math.h>

enum { FEWEST_KEYS_TO_SKIP = 65 };

bool fr_may_skip_keys(const fr_reader *r) {
  fr_value node = r->group->anchor;
  int last = node->shape.rank - 1;
  fr_axes varying = fr_varying_axes(node->in[FR_BIAS]) | fr_varying_axes(node->in[FR_KEEP]);
  return !r->is_plain && fr_has_axis(varying, last) &&
         node->in[FR_KEEP]->shape.dim[last]->high >= FEWEST_KEYS_TO_SKIP;
}

fr_reg fr_read_mask(fr_reader *r, const fr_expr *index) {
  fr_reg terms[FR_ATTENTION_OPERANDS];
  for (int i = FR_BIAS; i <= FR_FILL; i++)
    terms[i] = fr_read_wide(r, r->group->anchor->in[i], index);
  return fr_gen_select(r->g, terms[FR_KEEP], terms[FR_BIAS], terms[FR_FILL]);
}

fr_reg fr_masking_limit(fr_reader *r, fr_reg best) {
  fr_gen *g = r->g;
  fr_dtype dtype = r->group->anchor->dtype;
  double lowest = dtype == FR_F16 ? -65504 : dtype == FR_F64 ? -DBL_MAX : -FLT_MAX;
  fr_reg is_far_above = fr_gen_op(g, FR_LT, fr_gen_number(g, best->dtype, lowest / 4), best);
  fr_reg low = fr_gen_number(g, best->dtype, lowest / 2);
  return fr_gen_select(g, is_far_above, low, fr_gen_number(g, best->dtype, -INFINITY));
}
