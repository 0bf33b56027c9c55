// typing.h: the rules that one node must keep, given its operands.
#ifndef FR_GRAPH_TYPING_H
#define FR_GRAPH_TYPING_H

#include "graph/graph.h"

// The fields of fr_attributes, as bits.
enum {
  FR_USES_DATA = 1 << 0,
  FR_USES_FORMULA = 1 << 1,
  FR_USES_MAP = 1 << 2,
  FR_USES_BEFORE = 1 << 3,
  FR_USES_AXIS = 1 << 4,
  FR_USES_AXES = 1 << 5,
  FR_USES_COMBINE = 1 << 6,
  FR_USES_INDEX = 1 << 7,
  FR_USES_PANEL = 1 << 8,
  FR_USES_CONV = 1 << 9,
  FR_USES_ROW_RULE = 1 << 10,
  FR_USES_GUARD = 1 << 11, // condition, message and shown
  FR_USES_REGIONS = 1 << 12,
  FR_USES_DOT = 1 << 13,
};
unsigned fr_op_attributes(fr_op op);

static inline bool fr_op_has_value(fr_op op) { return op < FR_GUARD || op >= FR_RESULT; }

// The shape whose index the node's formula or map is written in.
static inline const fr_shape *fr_formula_domain(fr_value node) {
  return node->op == FR_SCATTER ? &node->in[1]->shape : &node->shape;
}

// Calls `visit` on each formula of a well-typed node, its sizes first. `domain` is the shape whose
// indices the formula may use, or NULL.
void fr_visit_formulas(fr_value node, void (*visit)(fr_expr e, const fr_shape *domain, void *state),
                       void *state);

// Each of these returns NULL, or says what is wrong.

// Checks the number of operands, and that they have values.
const char *fr_check_operands(const fr_program *program, fr_value node);
// Checks the node's operands, attributes and type. If `infers_dtype` or `infers_shape`, that part
// of the type is first set to what the operands imply.
const char *fr_check_type(const fr_program *program, fr_node *node, bool infers_dtype,
                          bool infers_shape);

#endif
