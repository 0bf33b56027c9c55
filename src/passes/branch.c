// branch.c: an `if` whose condition the host program evaluates by itself.
#include "passes/branch.h"

fr_value fr_branch_on_sizes(fr_rewriter *r, fr_expr condition, fr_form *form, const fr_node *node) {
  if (fr_is_constant(condition)) return form(r, node, condition->constant);
  fr_builder *b = r->b;
  const fr_region *branches[2];
  fr_value result, holds = fr_cast(b, fr_size_scalar(b, condition), FR_BOOL);
  for (int i = 0; i < 2; i++) {
    fr_open_region(b);
    result = form(r, node, i == 0);
    branches[i] = fr_close_region(b, &result, 1);
  }
  fr_if(b, holds, branches[0], branches[1], &result);
  return result;
}
