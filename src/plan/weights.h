// weights.h: where the values that depend on weights alone are kept.
#ifndef FR_PLAN_WEIGHTS_H
#define FR_PLAN_WEIGHTS_H

#include "graph/graph.h"

// A fixed value, and its place among the module's weights.
typedef struct {
  fr_value value;
  int64_t offset;
} fr_weight;

// An outside weight that a function reads where it lies, and the slot that has its address.
typedef struct {
  fr_value value;
  uint32_t function, slot;
} fr_loan;

typedef struct {
  FR_VEC(fr_weight) list; // by offset
  FR_VEC(fr_loan) loans;
  int64_t bytes;
  fr_value *first_equal; // by id: the first fixed value, of any function, that is computed alike
  fr_map places;         // by that value, or by a constant's data, to int64_t *
} fr_weights;

void fr_start_weights(const fr_program *program, fr_weights *weights);
// Gives a fixed value a place, unless an equal one has one.
int64_t fr_weight_offset(fr_arena *arena, fr_weights *weights, fr_value value);

// The function that computes the weights which are not stored as they come. Its parameters are
// constants and outside weights of the program, and its results are those weights, in order.
fr_function fr_preparing_function(const fr_program *program, const bool *is_stored,
                                  const fr_weights *weights);

#endif
