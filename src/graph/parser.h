// parser.h: what the parts of the parser share. After a failure they return harmless values.
#ifndef FR_GRAPH_PARSER_H
#define FR_GRAPH_PARSER_H

#include "graph/builder.h"
#include "graph/lex.h"
#include "graph/prove.h"

typedef struct {
  fr_lexer lex;
  fr_program *program;
  fr_arena *arena;
  fr_builder builder;
  fr_map symbols, values; // by name
  fr_map sources;         // by order
  int last_order;         // of the declared sources
  fr_map starts;          // from a node or a function's body to its first token
  const fr_facts *facts;  // from the guards in scope
  int depth;              // of regions, and of the parts of a formula
} fr_parser;

static inline bool fr_parser_failed(const fr_parser *p) { return p->lex.status != FR_OK; }

// Goes one level deeper, or fails past the limit. The caller lowers `depth` again in either case.
bool fr_parser_descend(fr_parser *p);

// The symbol that a word names. If there is none yet, it is made with these bounds.
fr_expr fr_find_symbol(fr_parser *p, fr_token word, int64_t low, int64_t high);
// `domain` is the shape whose indices the formula may use, or NULL for none.
fr_expr fr_parse_formula(fr_parser *p, const fr_shape *domain);
// Returns whether a shape followed the element type.
bool fr_parse_type(fr_parser *p, fr_dtype *dtype, fr_shape *shape);

// What follows the operands on a node's line, regions aside.
void fr_parse_attributes(fr_parser *p, fr_node *node);
// Adds the guards that must come before a well-typed node. The builder holds any failure.
void fr_guard_claims(fr_parser *p, fr_node *node);

#endif
