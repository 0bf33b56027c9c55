// simplify.h: the identities that fr_emit applies to each node before it is added.
#ifndef FR_GRAPH_SIMPLIFY_H
#define FR_GRAPH_SIMPLIFY_H

#include "graph/builder.h"

// The weight of the longest index formula that composing views may give.
enum { FR_HEAVIEST_MAP = 200 };

// A simpler value that equals the node, or NULL.
fr_value fr_simplify(fr_builder *b, const fr_node *node);

// The node's `elements`, or NULL if it is not such a tensor.
const fr_expr *fr_track_elements(fr_builder *b, const fr_node *node);
// Each element of an integer or bool tensor as one formula of its index, or NULL.
fr_expr fr_formula_of(fr_builder *b, fr_value x);
// An elementwise op on formulas, or NULL if no formula is sure to equal it. There are three
// `operands`, of which those that the op does not take repeat another.
fr_expr fr_apply_to_formulas(fr_builder *b, const fr_node *node, const fr_expr *operands);

// A constant, in no region, with the tracked elements of a fixed tensor. For the folder alone.
fr_value fr_constant_of_elements(fr_builder *b, fr_value x);
// What the node's `is_fixed` would be.
bool fr_would_be_fixed(const fr_builder *b, const fr_node *node);
// Whether the present region may use `x`.
bool fr_is_in_scope(const fr_builder *b, fr_value x);

// Where element number `position` of a view, or of a gather with tracked indices, lies in its
// operand. Both shapes are static. Gives -1 if it depends on sizes or is out of range.
int64_t fr_viewed_position(fr_value view, int64_t position);

#endif
