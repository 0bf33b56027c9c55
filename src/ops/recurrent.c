// recurrent.c: the inputs of all steps are weighted by one product, and a loop does the rest.
#include "ops/recurrent.h"

#include "ops/arithmetic.h"
#include "ops/indexing.h"
#include "ops/linear.h"
#include "ops/loop.h"
#include "ops/views.h"

typedef struct {
  const fr_recurrence *layer;
  fr_value weighted_inputs; // [steps, batch, gates * hidden]
  fr_expr hidden;
  int state_count;
} unrolling;

static fr_value weigh(fr_builder *b, const fr_recurrence *layer, fr_value x, fr_value weights,
                      fr_value bias) {
  if (layer->before_product) x = layer->before_product(b, x);
  return fr_scaled_product(b, x, fr_transpose_matrices(b, weights), bias, 1, 1);
}

static fr_value part_for(fr_builder *b, const unrolling *u, fr_value x, int axis, fr_gate gate) {
  return fr_span(b, x, axis, fr_times(u->hidden, u->layer->block[gate]), u->hidden);
}

static fr_value activate(fr_builder *b, const unrolling *u, fr_activation_role role, fr_value x) {
  return u->layer->activate(b, u->layer->context, role, x);
}

static fr_value open_gate(fr_builder *b, const unrolling *u, fr_value sums, fr_gate gate,
                          fr_value memory) {
  fr_value x = part_for(b, u, sums, 1, gate), peephole = u->layer->peepholes[gate];
  return activate(b, u, FR_OF_GATE, peephole ? fr_add(b, x, fr_mul(b, peephole, memory)) : x);
}

static fr_value gru_step(fr_builder *b, const unrolling *u, fr_value input, fr_value h) {
  const fr_recurrence *layer = u->layer;
  fr_value weighted = weigh(b, layer, h, layer->state_weights, layer->state_bias);
  fr_value sums = fr_add(b, input, weighted);
  fr_value update = open_gate(b, u, sums, FR_UPDATE_GATE, NULL);
  fr_value reset = open_gate(b, u, sums, FR_RESET_GATE, NULL), recalled;
  if (layer->resets_after_product) {
    recalled = fr_mul(b, reset, part_for(b, u, weighted, 1, FR_CANDIDATE));
  } else {
    fr_value weights = part_for(b, u, layer->state_weights, 0, FR_CANDIDATE);
    fr_value bias = layer->state_bias ? part_for(b, u, layer->state_bias, 0, FR_CANDIDATE) : NULL;
    recalled = weigh(b, layer, fr_mul(b, reset, h), weights, bias);
  }
  fr_value candidate =
      activate(b, u, FR_OF_CANDIDATE, fr_add(b, part_for(b, u, input, 1, FR_CANDIDATE), recalled));
  fr_value taken = fr_mul(b, fr_number_with(b, FR_SUB, 1, update), candidate);
  return fr_add(b, taken, fr_mul(b, update, h));
}

static void lstm_step(fr_builder *b, const unrolling *u, fr_value sums, fr_value memory,
                      fr_value *next) {
  fr_value take = open_gate(b, u, sums, FR_INPUT_GATE, memory);
  fr_value keep = u->layer->forgets_what_it_takes ? fr_number_with(b, FR_SUB, 1, take)
                                                  : open_gate(b, u, sums, FR_FORGET_GATE, memory);
  fr_value candidate = activate(b, u, FR_OF_CANDIDATE, part_for(b, u, sums, 1, FR_CANDIDATE));
  fr_value kept = fr_mul(b, keep, memory);
  next[1] = fr_add(b, kept, fr_mul(b, take, candidate));
  fr_value show = open_gate(b, u, sums, FR_OUTPUT_GATE, next[1]);
  next[0] = fr_mul(b, show, activate(b, u, FR_OF_MEMORY, next[1]));
  if (u->layer->projection) next[0] = weigh(b, u->layer, next[0], u->layer->projection, NULL);
}

static fr_value step(fr_builder *b, void *state, fr_value number, const fr_value *old,
                     fr_value *next) {
  const unrolling *u = state;
  const fr_recurrence *layer = u->layer;
  fr_value input = fr_take(b, u->weighted_inputs, 0, number);
  if (layer->cell == FR_GRU_CELL) {
    next[0] = gru_step(b, u, input, old[0]);
  } else {
    fr_value sums =
        fr_add(b, input, weigh(b, layer, old[0], layer->state_weights, layer->state_bias));
    if (layer->cell == FR_LSTM_CELL)
      lstm_step(b, u, sums, old[1], next);
    else
      next[0] = activate(b, u, FR_OF_CANDIDATE, sums);
  }
  next[u->state_count] = next[0];
  if (!layer->lengths) return NULL;
  fr_value is_live = fr_lt(b, number, fr_as_line(b, fr_cast(b, layer->lengths, FR_I64), 2, 0));
  next[u->state_count] = fr_keep_where(b, is_live, next[0], 0);
  for (int i = 0; i < u->state_count; i++) next[i] = fr_select(b, is_live, next[i], old[i]);
  return NULL;
}

static fr_value in_step_order(fr_builder *b, const fr_recurrence *layer, fr_value x) {
  if (!layer->is_reversed) return x;
  if (!layer->lengths) return fr_flip(b, x, 0);
  return fr_reverse_prefixes(b, x, 0, fr_as_line(b, layer->lengths, 3, 1));
}

fr_value fr_recur(fr_builder *b, const fr_recurrence *layer, fr_value x, fr_value *states) {
  unrolling u = {layer, .state_count = layer->cell == FR_LSTM_CELL ? 2 : 1};
  u.hidden = fr_dim(b, states[u.state_count - 1], 1);
  u.weighted_inputs =
      weigh(b, layer, in_step_order(b, layer, x), layer->input_weights, layer->input_bias);
  fr_value results[3];
  fr_build_loop(b, &(fr_loop){fr_dim(b, x, 0), NULL, states, u.state_count, 1, step, &u}, results);
  for (int i = 0; i < u.state_count; i++) states[i] = results[i];
  return in_step_order(b, layer, results[u.state_count]);
}
