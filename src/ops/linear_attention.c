// linear_attention.c: a loop over the positions, in which each vector is a matrix of one row.
#include "ops/linear_attention.h"

#include "ops/loop.h"
#include "ops/norms.h"
#include "ops/views.h"

typedef struct {
  const fr_linear_attention_inputs *inputs;
  bool yields_states;
} recurrence;

static fr_value take_position(fr_builder *b, void *context, fr_value number, const fr_value *state,
                              fr_value *next) {
  const recurrence *r = context;
  const fr_linear_attention_inputs *in = r->inputs;
  fr_expr t = fr_step_as_size(b, number, fr_dim(b, in->key, 2)), one = fr_size(b, 1);
  fr_value s = *state, k = fr_span(b, in->key, 2, t, one), u = fr_span(b, in->value, 2, t, one);
  if (in->decay) {
    fr_value kept = fr_exp(b, fr_transpose_matrices(b, fr_span(b, in->decay, 2, t, one)));
    s = fr_scale_and_bias(b, s, kept, NULL);
  }
  if (in->rate) {
    fr_value error = fr_sub(b, u, fr_matmul(b, k, s));
    u = fr_scale_and_bias(b, error, fr_span(b, in->rate, 2, t, one), NULL);
  }
  next[0] = fr_scale_and_bias(b, s, NULL, fr_mul(b, fr_transpose_matrices(b, k), u));
  fr_value queries = fr_split_axis(b, fr_pick(b, in->query, 2, t), 1, fr_dim(b, s, 1));
  next[1] = fr_merge_axes(b, fr_matmul(b, queries, next[0]), 1, 3);
  if (r->yields_states) next[2] = next[0];
  return NULL;
}

fr_value fr_linear_attention(fr_builder *b, const fr_linear_attention_inputs *inputs,
                             fr_value *state, fr_value *states) {
  recurrence r = {inputs, states != NULL};
  fr_expr steps = fr_dim(b, inputs->key, 2);
  if (fr_is(steps, 0)) {
    fr_shape shape = inputs->query->shape;
    shape.dim[3] = fr_dim(b, *state, 3);
    if (states) *states = fr_span(b, fr_insert_axis(b, *state, 1), 1, steps, steps);
    return fr_reshape(b, inputs->query, &shape);
  }
  fr_value results[3];
  fr_build_loop(b, &(fr_loop){steps, NULL, state, 1, 1 + r.yields_states, take_position, &r},
                results);
  *state = results[0];
  if (states) *states = fr_move_axis(b, results[2], 0, 1);
  return fr_move_axis(b, results[1], 0, 2);
}
