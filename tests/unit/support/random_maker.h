// random_maker.h: the state from which a random graph grows, and its raw material.
#ifndef FR_TESTS_RANDOM_MAKER_H
#define FR_TESTS_RANDOM_MAKER_H

#include "graph/builder.h"
#include "random_graph.h"

typedef struct {
  fr_builder builder;
  uint64_t state;
  fr_dtype usual_dtype;
  bool is_dynamic, is_large, has_special_values;
  fr_expr symbols[FR_RANDOM_SYMBOLS];
  int64_t sizes[FR_RANDOM_CALLS][FR_RANDOM_SYMBOLS];
  fr_values values; // the results of the steps so far that are in scope
} fr_maker;

// In [0, count).
int fr_draw(fr_maker *m, int count);
static inline bool fr_one_in(fr_maker *m, int count) { return fr_draw(m, count) == 0; }
#define FR_DRAW_FROM(m, array) (array)[fr_draw(m, FR_COUNT(array))]

fr_dtype fr_draw_dtype(fr_maker *m);
// A number, or one of the inputs' dynamic sizes.
fr_expr fr_draw_size(fr_maker *m);
// A new input or constant, or a view of one. Rejects a shape that is too large.
fr_value fr_new_leaf(fr_maker *m, fr_dtype dtype, const fr_shape *shape);
// A constant of static shape, whose elements `holder` can hold too. Integers take its whole range.
fr_value fr_new_weights(fr_maker *m, fr_dtype dtype, const fr_shape *shape, fr_dtype holder);
// Whether a tensor of this shape stays small in every call.
bool fr_is_affordable(fr_maker *m, const fr_shape *shape);

// Of x, which is rejected if it has none.
int fr_draw_axis(fr_maker *m, fr_value x);

// Builds on `x`, and perhaps on other values. The builder may reject it.
typedef fr_value fr_step_maker(fr_maker *m, fr_value x);
typedef struct {
  fr_step_maker *take;
  int weight;
} fr_weighted_step;
fr_value fr_take_any_step(fr_maker *m, fr_value x, const fr_weighted_step *steps, size_t count);

// Any step at all, and one of those that are shaped like the layers of real models.
fr_step_maker fr_random_step, fr_random_layer;

#endif
