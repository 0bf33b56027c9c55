// excerpt.h: a part of a graph as a program of its own, with the inputs that it had in one run.
#ifndef FR_VERIFY_EXCERPT_H
#define FR_VERIFY_EXCERPT_H

#include "graph/graph.h"

typedef FR_VEC(fr_tensor) fr_tensors;

// What one run gave the values and the sizes around the part.
typedef struct {
  const fr_program *program;
  fr_map values; // fr_value to fr_tensor *, which is dense
  int64_t (*size_of)(fr_expr symbol, void *state);
  void *state;
} fr_surroundings;

typedef struct {
  // One function, which shares the formulas and constants of the original. NULL if the sizes of
  // the surroundings contradict the graph.
  fr_program *program;
  fr_tensors inputs;
} fr_excerpt;

// Copies what the `wanted` values are computed from, back to constants and to the values that the
// surroundings have. There is no control flow on the way. Dynamic sizes stay dynamic: each symbol
// is read from an input of its own.
fr_excerpt fr_excerpt_of(fr_arena *arena, const fr_surroundings *around, const fr_value *wanted,
                         int count);

// The results of a program's first function on the reference, or NULL if that fails.
const fr_tensor *fr_reference_results(fr_arena *arena, const fr_program *program,
                                      const fr_tensor *inputs, fr_report *report);

// A program of one of `program`'s functions. It allocates from `arena`.
fr_program *fr_only_function(fr_arena *arena, const fr_program *program, size_t function);

// A tensor with the type that `x` has among these sizes, and with no data yet.
fr_tensor fr_tensor_like(fr_arena *arena, const fr_surroundings *around, fr_value x);

#endif
