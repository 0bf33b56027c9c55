// branch.h: lets a rule give two forms of one node, of which the sizes of a call pick one.
#ifndef FR_PASSES_BRANCH_H
#define FR_PASSES_BRANCH_H

#include "passes/rewrite.h"

// Builds the form for where the condition holds, or for where it does not.
typedef fr_value fr_form(fr_rewriter *r, const fr_node *node, bool holds);

// Only one form is built if the condition is a constant.
fr_value fr_branch_on_sizes(fr_rewriter *r, fr_expr condition, fr_form *form, const fr_node *node);

#endif
