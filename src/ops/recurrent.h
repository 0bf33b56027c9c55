// recurrent.h: one direction of one layer of a recurrent network.
#ifndef FR_OPS_RECURRENT_H
#define FR_OPS_RECURRENT_H

#include "ops/shapes.h"

typedef enum { FR_PLAIN_CELL, FR_GRU_CELL, FR_LSTM_CELL } fr_cell;

// A GRU has the first three, and an LSTM the last four. A plain cell has only FR_CANDIDATE.
typedef enum {
  FR_UPDATE_GATE,
  FR_RESET_GATE,
  FR_CANDIDATE,
  FR_INPUT_GATE,
  FR_FORGET_GATE,
  FR_OUTPUT_GATE,
  FR_GATE_COUNT
} fr_gate;

// What an activation is applied to. Only an LSTM has a memory.
typedef enum { FR_OF_GATE, FR_OF_CANDIDATE, FR_OF_MEMORY } fr_activation_role;

typedef struct {
  fr_cell cell;
  int block[FR_GATE_COUNT];          // where each gate stands among the rows of the weights
  fr_value input_weights;            // [gates * hidden, features]
  fr_value state_weights;            // [gates * hidden, hidden]
  fr_value input_bias, state_bias;   // [gates * hidden], or NULL
  fr_value peepholes[FR_GATE_COUNT]; // [hidden], or NULL
  fr_value projection; // [state, hidden], by which an LSTM's hidden state is made narrower, or NULL
  bool resets_after_product;  // a GRU's reset gate multiplies the weighted state, not the state
  bool forgets_what_it_takes; // an LSTM's forget gate is 1 - its input gate
  bool is_reversed;
  fr_value lengths; // [batch], or NULL; past its length a sample keeps its state, and yields zeros
  fr_value (*activate)(fr_builder *b, const void *context, fr_activation_role role, fr_value x);
  const void *context;
  fr_value (*before_product)(fr_builder *b, fr_value x); // changes what is weighted; may be NULL
} fr_recurrence;

// x is [steps, batch, features]. `states` holds the hidden state, [batch, hidden], then an LSTM's
// memory, and receives their last values. Returns the hidden state at each step.
fr_value fr_recur(fr_builder *b, const fr_recurrence *layer, fr_value x, fr_value *states);

#endif
