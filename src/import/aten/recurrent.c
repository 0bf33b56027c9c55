// recurrent.c: torch.nn's RNN, GRU and LSTM, whole and as single cells.
#include "ops/recurrent.h"

#include "import/aten/arguments.h"
#include "ops/activations.h"
#include "ops/random.h"
#include "ops/views.h"

static fr_value activate(fr_builder *b, const void *context, fr_activation_role role, fr_value x) {
  const fr_aten_row *row = context;
  return role == FR_OF_GATE ? fr_sigmoid(b, x) : row->unary(b, x);
}

// `weights` are those of the input and of the state, and then perhaps their biases.
static fr_recurrence layer_of(const fr_aten_op *op, const fr_value *weights, bool has_biases) {
  fr_recurrence layer = {(fr_cell)op->row->variant,
                         .block = {[FR_RESET_GATE] = 0,
                                   [FR_UPDATE_GATE] = 1,
                                   [FR_CANDIDATE] = 2,
                                   [FR_INPUT_GATE] = 0,
                                   [FR_FORGET_GATE] = 1,
                                   [FR_OUTPUT_GATE] = 3},
                         .input_weights = weights[0],
                         .state_weights = weights[1],
                         .input_bias = has_biases ? weights[2] : NULL,
                         .state_bias = has_biases ? weights[3] : NULL,
                         .resets_after_product = true,
                         .activate = activate,
                         .context = op->row};
  if (layer.cell == FR_PLAIN_CELL) layer.block[FR_CANDIDATE] = 0;
  return layer;
}

// The hidden state, and then an LSTM's memory.
static fr_values initial_states(fr_builder *b, const fr_aten_op *op, int rank) {
  fr_values states = {0};
  bool has_memory = op->row->variant == FR_LSTM_CELL;
  if (has_memory) states = fr_arg_tensors(op, "hx");
  if (!has_memory) FR_PUSH(b->arena, &states, fr_arg_tensor(op, "hx"));
  if (states.count != 1 + has_memory) fr_reject(b, FR_INVALID, "an LSTM has two states");
  FR_EACH (state, &states) fr_need_rank(b, *state, rank, rank, "a state");
  return states;
}

static fr_value cell(fr_builder *b, fr_aten_op *op) {
  fr_values states = initial_states(b, op, 2);
  if (!fr_need_rank(b, fr_self(op), 2, 2, "the input")) return b->poison;
  fr_value weights[4];
  for (int i = 0; i < 4; i++) weights[i] = fr_arg_at(op, 2 + i);
  fr_recurrence layer = layer_of(op, weights, true);
  fr_recur(b, &layer, fr_insert_axis(b, fr_self(op), 0), states.items);
  FR_EACH (state, &states) fr_aten_give(op, *state);
  return NULL;
}

// Runs direction `number` of the whole stack, and adds its last states to `lasts`.
static fr_value run_direction(fr_builder *b, const fr_recurrence *layer, fr_value x,
                              fr_values initial, int number, fr_values *lasts) {
  fr_value states[2];
  for (int i = 0; i < initial.count; i++)
    states[i] = fr_pick(b, initial.items[i], 0, fr_size(b, number));
  x = fr_recur(b, layer, x, states);
  for (int i = 0; i < initial.count; i++)
    FR_PUSH(b->arena, &lasts[i], fr_insert_axis(b, states[i], 0));
  return x;
}

static fr_value network(fr_builder *b, fr_aten_op *op) {
  fr_values initial = initial_states(b, op, 3), weights = fr_arg_tensors(op, "params"),
            lasts[2] = {0};
  bool has_biases = fr_arg_flag(op, "has_biases"), is_batch_first = fr_arg_flag(op, "batch_first");
  int directions = fr_arg_flag(op, "bidirectional") ? 2 : 1, each = has_biases ? 4 : 2;
  bool projects = op->row->variant == FR_LSTM_CELL &&
                  weights.count / directions / (each + 1) == fr_arg_integer(op, "num_layers");
  each += projects;
  int layers = weights.count / (directions * each);
  if (layers < 1 || layers != fr_arg_integer(op, "num_layers") ||
      layers * directions * each != weights.count)
    fr_reject(b, FR_INVALID, "the weights do not fit the layers");
  double rate = fr_arg_flag(op, "train") ? fr_arg_number(op, "dropout") : 0;
  if (!fr_need_rank(b, fr_self(op), 3, 3, "the input")) return b->poison;

  fr_value x = fr_move_axis(b, fr_self(op), is_batch_first, 0), outputs[2];
  for (int depth = 0, number = 0; depth < layers; depth++) {
    if (depth > 0) x = fr_dropout(b, x, rate);
    for (int way = 0; way < directions; way++, number++) {
      fr_recurrence layer = layer_of(op, weights.items + (ptrdiff_t)number * each, has_biases);
      layer.is_reversed = way;
      if (projects) layer.projection = weights.items[(number + 1) * each - 1];
      outputs[way] = run_direction(b, &layer, x, initial, number, lasts);
    }
    x = fr_concat(b, outputs, directions, 2);
  }
  for (int i = 0; i < initial.count; i++)
    fr_aten_give(op, fr_concat(b, lasts[i].items, lasts[i].count, 0));
  return fr_move_axis(b, x, 0, is_batch_first);
}

#define NETWORK                                                                                    \
  "input, hx, params, has_biases, num_layers, dropout, train, bidirectional, batch_first",         \
      .lower = network
#define CELL "input, hx, w_ih, w_hh, b_ih?, b_hh?", .lower = cell

const fr_aten_row fr_aten_recurrent[] = {
    {"rnn_tanh.input", NETWORK, .unary = fr_tanh, .variant = FR_PLAIN_CELL},
    {"rnn_relu.input", NETWORK, .unary = fr_relu, .variant = FR_PLAIN_CELL},
    {"gru.input", NETWORK, .unary = fr_tanh, .variant = FR_GRU_CELL},
    {"lstm.input", NETWORK, .unary = fr_tanh, .variant = FR_LSTM_CELL},
    {"rnn_tanh_cell", CELL, .unary = fr_tanh, .variant = FR_PLAIN_CELL},
    {"rnn_relu_cell", CELL, .unary = fr_relu, .variant = FR_PLAIN_CELL},
    {"gru_cell", CELL, .unary = fr_tanh, .variant = FR_GRU_CELL},
    {"lstm_cell", CELL, .unary = fr_tanh, .variant = FR_LSTM_CELL},
    {0},
};
