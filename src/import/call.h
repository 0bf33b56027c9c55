// call.h: one op of a source model, in the same form whatever file it came from, and the table row
// that turns it into primitives.
#ifndef FR_IMPORT_CALL_H
#define FR_IMPORT_CALL_H

#include "import/problems.h"
#include "ops/sequence.h"

typedef struct fr_subgraph fr_subgraph;

typedef enum {
  FR_ARGUMENT_ABSENT,
  FR_ARGUMENT_TENSOR,
  FR_ARGUMENT_INTEGERS, // a single value is a list of one
  FR_ARGUMENT_NUMBERS,
  FR_ARGUMENT_STRINGS,
  FR_ARGUMENT_BODY,
  FR_ARGUMENT_SEQUENCE,
  FR_ARGUMENT_NOTHING,     // an optional that is known to be empty, or an attribute that is a type
  FR_ARGUMENT_UNSUPPORTED, // something that the graph cannot hold
} fr_argument_kind;

typedef struct {
  const char *name; // of an attribute
  fr_argument_kind kind;
  int count; // of a list
  union {
    fr_value tensor; // poison if the op that makes it failed
    const int64_t *integers;
    const double *numbers;
    const char *const *strings;
    fr_subgraph *body;
    const fr_sequence *sequence;
    const char *type_name; // of what is unsupported: "float8e5m2", "map"
  };
  fr_value is_present; // a bool scalar, for an optional that may be empty; otherwise NULL
} fr_argument;

// A graph inside an op. `build` adds its nodes to the builder's present region, and may be called
// more than once. If it fails, it files the problem itself and leaves the builder failed.
struct fr_subgraph {
  int parameter_count, result_count;
  void (*build)(fr_subgraph *body, const fr_argument *arguments, fr_argument *results);
  const int *ranks; // that it declares for its parameters, each -1 if unknown; or NULL
};

static inline fr_argument fr_tensor_argument(fr_value tensor) {
  return (fr_argument){.kind = FR_ARGUMENT_TENSOR, .tensor = tensor};
}
static inline fr_argument fr_sequence_argument(fr_builder *b, fr_sequence s) {
  return (fr_argument){.kind = FR_ARGUMENT_SEQUENCE,
                       .sequence = FR_COPY(b->arena, fr_sequence, &s, 1)};
}
static inline fr_argument fr_unsupported_argument(const char *type_name) {
  return (fr_argument){.kind = FR_ARGUMENT_UNSUPPORTED, .type_name = type_name};
}
static inline bool fr_is_poison(fr_argument argument) {
  return argument.kind == FR_ARGUMENT_TENSOR && argument.tensor->op == FR_POISON;
}

typedef struct fr_row fr_row;

typedef struct {
  // A front end sets these.
  fr_builder *b;
  const fr_source_op *source;
  int version; // of the op's operator set
  const fr_argument *operands, *attributes;
  int operand_count, attribute_count, result_count;
  const bool *is_wanted; // for each result
  bool may_be_microsoft; // the file does not say which domain the op has
  bool may_be_undecided; // whether it looks at `undecided`

  // fr_lower_call sets these.
  const fr_row *row;
  FR_VEC(fr_argument) bound; // under the names in the row's signature
  fr_values rest;            // the operands that "name..." takes
  fr_argument *outputs;
  // If not NULL, the op was not built, because a rank depends on this operand, which is one bool.
  fr_value undecided;
} fr_call;

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): rows are written in this order.
struct fr_row {
  const char *name;
  int since; // the first version of the operator set with this meaning
  // Operands in order, then attributes after a semicolon: "A, B, C?; alpha=1, mode=linear, axes?".
  // "?" marks what may be absent, "=" gives a default, and "name..." takes all further operands.
  const char *signature;
  // Returns the first result, and hands any others to fr_give. NULL leaves the first as it is.
  fr_value (*lower)(fr_builder *b, fr_call *call);
  // An op that applies one of these to its operands needs no `lower`.
  fr_op op;
  fr_value (*unary)(fr_builder *b, fr_value x);
  fr_value (*binary)(fr_builder *b, fr_value x, fr_value y);
  // These, and `op` too, tell apart the rows that share a `lower`.
  fr_value (*along)(fr_builder *b, fr_value x, fr_axes axes);
  fr_combine combine;
  // Narrow float operands become f32, and f32 results go back to the type of the first operand.
  bool widens;
  // Operands may be sequences and optionals, and "name..." leaves them out of `rest`.
  bool takes_any;
};

// Sets the call's outputs. If the op cannot be built they are poison, and the problem is filed,
// unless it only follows from a poison operand. A NULL row is an op that the table lacks, and
// `hint` then says what to do. The builder is left without a failure.
void fr_lower_call(fr_call *call, const fr_row *row, const char *hint, fr_problems *problems);

static inline bool fr_wants(const fr_call *call, int result) {
  return result < call->result_count && call->is_wanted[result];
}

static inline void fr_give(fr_call *call, int result, fr_value value) {
  if (result < call->result_count) call->outputs[result] = fr_tensor_argument(value);
}

// For a row whose one result need not be a tensor: `return fr_give_any(call, value);`
static inline fr_value fr_give_any(fr_call *call, fr_argument value) {
  if (call->result_count > 0) call->outputs[0] = value;
  return NULL;
}

#endif
