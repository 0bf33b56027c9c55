// call.h: one op of a source model, in the same form whatever file it came from, and the table row
// that turns it into primitives.
#ifndef FR_IMPORT_CALL_H
#define FR_IMPORT_CALL_H

#include "import/problems.h"
#include "ops/shapes.h"

// A graph inside an op. `build` adds its nodes to the builder's present region, and may be called
// more than once. If it fails, it files the problem itself and leaves the builder failed.
typedef struct fr_body {
  int parameter_count, result_count;
  void (*build)(struct fr_body *body, const fr_value *arguments, fr_value *results);
} fr_body;

typedef enum {
  FR_ARGUMENT_ABSENT,
  FR_ARGUMENT_TENSOR,
  FR_ARGUMENT_INTEGERS, // a single value is a list of one
  FR_ARGUMENT_NUMBERS,
  FR_ARGUMENT_STRINGS,
  FR_ARGUMENT_BODY,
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
    fr_body *body;
    const char *type_name; // of what is unsupported: "float8e5m2", "sequence"
  };
} fr_argument;

typedef struct fr_row fr_row;

typedef struct {
  // A front end sets these.
  fr_builder *b;
  const fr_source_op *source;
  int version; // of the op's operator set
  const fr_argument *operands, *attributes;
  int operand_count, attribute_count, result_count;
  const bool *is_wanted; // for each result

  // fr_lower_call sets these.
  const fr_row *row;
  FR_VEC(fr_argument) bound; // under the names in the row's signature
  fr_values rest;            // the operands that "name..." takes
  fr_value *results;
} fr_call;

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): rows are written in this order.
struct fr_row {
  const char *name;
  int since; // the first version of the operator set with this meaning
  // Operands in order, then attributes after a semicolon: "A, B, C?; alpha=1, mode=linear, axes?".
  // "?" marks what may be absent, "=" gives a default, and "name..." takes all further operands.
  const char *signature;
  // Returns the first result, and hands any others to fr_give.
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
};

// Sets the call's results. If the op cannot be built they are poison, and the problem is filed,
// unless it only follows from a poison operand. A NULL row is an op that the table lacks, and
// `hint` then says what to do. The builder is left without a failure.
void fr_lower_call(fr_call *call, const fr_row *row, const char *hint, fr_problems *problems);

static inline bool fr_wants(const fr_call *call, int result) {
  return result < call->result_count && call->is_wanted[result];
}

static inline void fr_give(fr_call *call, int result, fr_value value) {
  if (result < call->result_count) call->results[result] = value;
}

#endif
