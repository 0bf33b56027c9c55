// loop.h: a loop that carries values and stacks what each step yields, built on FR_WHILE.
#ifndef FR_OPS_LOOP_H
#define FR_OPS_LOOP_H

#include "ops/shapes.h"

// Builds one step. `number` is an i64 scalar that counts from 0. `results` takes the next carried
// values, then the yielded ones. Returns a bool scalar that says whether to go on, or NULL for
// always. It may be called several times, to find which sizes change from step to step.
typedef fr_value fr_loop_step(fr_builder *b, void *state, fr_value number, const fr_value *carried,
                              fr_value *results);

typedef struct {
  fr_expr most_steps; // or NULL for no limit
  fr_value starts;    // a bool scalar that says whether to take the first step, or NULL for yes
  const fr_value *initial;
  int carried_count, yielded_count;
  fr_loop_step *step;
  void *state;
} fr_loop;

// `results` takes the last carried values, then each yielded value stacked along a new first axis.
void fr_build_loop(fr_builder *b, const fr_loop *loop, fr_value *results);

// A step's number as a size, inside a loop of at most `steps` steps.
fr_expr fr_step_as_size(fr_builder *b, fr_value number, fr_expr steps);

#endif
