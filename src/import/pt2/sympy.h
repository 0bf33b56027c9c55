// sympy.h: sizes as SymPy's srepr writes them: "Add(Symbol('s0', integer=True), Integer(1))".
#ifndef FR_IMPORT_PT2_SYMPY_H
#define FR_IMPORT_PT2_SYMPY_H

#include "graph/expr.h"

// The name of the symbol that `text` is, or NULL if it is anything else.
const char *fr_sympy_symbol(fr_arena *arena, const char *text);
// `symbols` maps names to expressions. Gives NULL for an unknown symbol or function.
fr_expr fr_parse_sympy(fr_expr_pool *pool, const char *text, const fr_map *symbols);

#endif
