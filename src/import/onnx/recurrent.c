// recurrent.c: ONNX's RNN, GRU and LSTM.
#include "ops/recurrent.h"

#include "import/onnx/activations.h"
#include "import/onnx/table.h"
#include "ops/arithmetic.h"
#include "ops/quantize.h"
#include "ops/views.h"

// ---- Activations

// Those of one direction.
typedef struct {
  fr_onnx_activation by_role[3];
  double clip; // 0 for none
} activations;

static fr_value activate(fr_builder *b, const void *context, fr_activation_role role, fr_value x) {
  const activations *all = context;
  if (all->clip > 0 && role != FR_OF_MEMORY) x = fr_clamp(b, x, -all->clip, all->clip);
  return fr_onnx_activate(b, &all->by_role[role], x);
}

static void take_parameter(const fr_argument *list, int *taken, double *parameter) {
  if (list->kind == FR_ARGUMENT_NUMBERS && *taken < list->count)
    *parameter = list->numbers[(*taken)++];
}

// The lists of alphas and betas have entries only for the activations that take them.
static void read_activations(const fr_call *call, fr_cell cell, int directions, activations *out) {
  const fr_argument *names = fr_get(call, "activations");
  int each = cell == FR_PLAIN_CELL ? 1 : cell == FR_GRU_CELL ? 2 : 3, alphas = 0, betas = 0;
  bool is_given = names->kind == FR_ARGUMENT_STRINGS && names->count >= each * directions;
  if (names->kind != FR_ARGUMENT_ABSENT && !is_given)
    fr_reject(call->b, FR_INVALID, "it must name %d activations", each * directions);
  for (int i = 0; i < each * directions; i++) {
    int role = cell == FR_PLAIN_CELL ? FR_OF_CANDIDATE : i % each;
    const char *usual = role == FR_OF_GATE ? "Sigmoid" : "Tanh";
    fr_onnx_activation f = fr_onnx_activation_named(call->b, is_given ? names->strings[i] : usual);
    if (f.parameter_count > 0) take_parameter(fr_get(call, "activation_alpha"), &alphas, &f.alpha);
    if (f.parameter_count > 1) take_parameter(fr_get(call, "activation_beta"), &betas, &f.beta);
    out[i / each].by_role[role] = f;
    out[i / each].clip = fr_has(call, "clip") ? fr_get_number(call, "clip") : 0;
  }
}

// ---- Layers

typedef struct {
  const fr_call *call;
  int directions;
  bool is_batch_first;
  fr_expr batch, features, hidden;
} network;

// One direction's part of an operand, which is [directions, rows] or [directions, rows, columns].
static fr_value part_of(const network *net, fr_value x, int direction, fr_expr rows,
                        fr_expr columns) {
  fr_builder *b = net->call->b;
  if (!x) return NULL;
  fr_shape shape = {columns ? 3 : 2, {fr_size(b, net->directions), rows, columns}};
  return fr_pick(b, fr_conform(b, x, &shape), 0, fr_size(b, direction));
}

static fr_value initial_state(const network *net, const char *name, int direction) {
  fr_builder *b = net->call->b;
  fr_value given = fr_get_tensor(net->call, name);
  if (given)
    return part_of(net, fr_move_axis(b, given, net->is_batch_first, 0), direction, net->batch,
                   net->hidden);
  fr_value zero = fr_number(b, fr_get_tensor(net->call, "X")->dtype, 0);
  return fr_broadcast(b, zero, &(fr_shape){2, {net->batch, net->hidden}});
}

// Quantised weights come transposed, with a scale for each direction and perhaps each output.
static fr_value weights_of(const fr_call *call, const char *name) {
  fr_builder *b = call->b;
  fr_value weights = fr_get_tensor(call, name);
  fr_value scale = fr_get_tensor(call, fr_format(b->arena, "%s_scale", name));
  fr_value zero_point = fr_get_tensor(call, fr_format(b->arena, "%s_zero_point", name));
  if (!scale) return weights;
  for (int k = scale->shape.rank; k < 3; k++) scale = fr_insert_axis(b, scale, 1);
  zero_point = fr_reshape(b, zero_point, &scale->shape);
  return fr_transpose_matrices(b, fr_dequantize(b, weights, scale, zero_point, FR_F32));
}

static void add_weights(const network *net, int direction, int gates, fr_recurrence *layer) {
  const fr_call *call = net->call;
  fr_builder *b = call->b;
  fr_expr rows = fr_times(net->hidden, gates);
  layer->input_weights = part_of(net, weights_of(call, "W"), direction, rows, net->features);
  layer->state_weights = part_of(net, weights_of(call, "R"), direction, rows, net->hidden);
  fr_value biases = part_of(net, fr_get_tensor(call, "B"), direction, fr_times(rows, 2), NULL);
  if (biases) layer->input_bias = fr_span(b, biases, 0, fr_size(b, 0), rows);
  if (biases) layer->state_bias = fr_span(b, biases, 0, rows, rows);
  fr_value peepholes =
      part_of(net, fr_get_tensor(call, "P"), direction, fr_times(net->hidden, 3), NULL);
  for (int gate = FR_INPUT_GATE; peepholes && gate <= FR_OUTPUT_GATE; gate++)
    layer->peepholes[gate] =
        fr_span(b, peepholes, 0, fr_times(net->hidden, layer->block[gate]), net->hidden);
}

// As in ONNX Runtime, a sequence of length 0 ends with zeros, whatever state it started with.
static fr_value last_state(fr_builder *b, fr_value state, fr_value lengths) {
  if (!lengths) return state;
  return fr_keep_where(b, fr_number_with(b, FR_LT, 0, fr_as_line(b, lengths, 2, 0)), state, 0);
}

// `layer` has the cell and its options. The results are every hidden state, then the last states.
static fr_value run_layer(fr_builder *b, fr_call *call, fr_recurrence layer, int gates) {
  enum { FORWARD, REVERSE, BOTH };
  int way = fr_get_choice(call, "direction", "forward|reverse|bidirectional");
  network net = {call, way == BOTH ? 2 : 1, .is_batch_first = fr_get_flag(call, "layout")};
  fr_value x = fr_get_tensor(call, "X");
  if (!fr_need_rank(b, x, 3, 3, "the input")) return b->poison;
  x = fr_move_axis(b, x, net.is_batch_first, 0);
  net.batch = fr_dim(b, x, 1);
  net.features = fr_dim(b, x, 2);
  net.hidden = fr_has(call, "hidden_size") ? fr_checked_size(b, fr_get_size(call, "hidden_size"))
                                           : fr_dim(b, weights_of(call, "R"), -1);
  activations functions[2] = {0};
  read_activations(call, layer.cell, net.directions, functions);
  layer.activate = activate;
  layer.lengths = fr_get_tensor(call, "sequence_lens");
  if (layer.lengths) layer.lengths = fr_conform(b, layer.lengths, &(fr_shape){1, {net.batch}});

  fr_value outputs[3][2];
  for (int d = 0; d < net.directions; d++) {
    layer.is_reversed = way == REVERSE || d == 1;
    layer.context = &functions[d];
    add_weights(&net, d, gates, &layer);
    fr_value states[2] = {initial_state(&net, "initial_h", d)};
    states[1] = initial_state(&net, "initial_c", d);
    outputs[0][d] = fr_insert_axis(b, fr_recur(b, &layer, x, states), 1);
    for (int i = 0; i < 2; i++)
      outputs[1 + i][d] = fr_insert_axis(b, last_state(b, states[i], layer.lengths), 0);
  }
  for (int i = 1; i < (layer.cell == FR_LSTM_CELL ? 3 : 2); i++)
    fr_give(call, i,
            fr_move_axis(b, fr_concat(b, outputs[i], net.directions, 0), 0, net.is_batch_first));
  fr_value all = fr_concat(b, outputs[0], net.directions, 1);
  return net.is_batch_first ? fr_move_axis(b, all, 2, 0) : all;
}

static fr_value rnn(fr_builder *b, fr_call *call) {
  return run_layer(b, call, (fr_recurrence){.cell = FR_PLAIN_CELL}, 1);
}

static fr_value gru(fr_builder *b, fr_call *call) {
  fr_recurrence layer = {FR_GRU_CELL,
                         .block = {[FR_UPDATE_GATE] = 0, [FR_RESET_GATE] = 1, [FR_CANDIDATE] = 2}};
  layer.resets_after_product = fr_get_flag(call, "linear_before_reset");
  return run_layer(b, call, layer, 3);
}

static fr_value lstm(fr_builder *b, fr_call *call) {
  fr_recurrence layer = {
      FR_LSTM_CELL,
      .block = {
          [FR_INPUT_GATE] = 0, [FR_OUTPUT_GATE] = 1, [FR_FORGET_GATE] = 2, [FR_CANDIDATE] = 3}};
  layer.forgets_what_it_takes = fr_get_flag(call, "input_forget");
  if (fr_has(call, "W_scale")) layer.before_product = fr_round_to_bytes;
  return run_layer(b, call, layer, 4);
}

#define OPERANDS "X, W, R, B?, sequence_lens?, initial_h?"
#define OPTIONS                                                                                    \
  "; activation_alpha?, activation_beta?, activations?, clip?, direction=forward, "                \
  "hidden_size?, layout=0"

const fr_row fr_onnx_recurrent[] = {
    {"GRU", 7, OPERANDS OPTIONS ", linear_before_reset=0", .lower = gru, .widens = true},
    {"LSTM", 7, OPERANDS ", initial_c?, P?" OPTIONS ", input_forget=0", .lower = lstm,
     .widens = true},
    {"RNN", 7, OPERANDS OPTIONS, .lower = rnn, .widens = true},
    {FR_MICROSOFT "DynamicQuantizeLSTM", 1,
     OPERANDS ", initial_c?, P?, W_scale, W_zero_point, R_scale, R_zero_point" OPTIONS
              ", input_forget=0",
     .lower = lstm},
    {0},
};
