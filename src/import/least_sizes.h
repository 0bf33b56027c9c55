// least_sizes.h: learns from a model's guards how small each dynamic size of its inputs can be.
//
// Exporters compute sizes as if no axis were empty: they take (n - 1) / 8 + 1 for the length after
// a stride of 8. Only once n >= 1 is known do such formulas become equal to the ones that we infer.
#ifndef FR_IMPORT_LEAST_SIZES_H
#define FR_IMPORT_LEAST_SIZES_H

#include "graph/graph.h"

// Notes each size below which some guard always fails. Returns whether there is any.
bool fr_find_least_sizes(const fr_program *program, fr_map *least_sizes);
// What was noted for an axis of an input, or else 0.
int64_t fr_least_size(const fr_map *least_sizes, int function, int input, int axis);
// Where one op decides an input's least sizes, makes it the input's origin, which is what a call
// with a smaller size then names.
void fr_explain_least_sizes(fr_program *program, const fr_map *least_sizes);

#endif
