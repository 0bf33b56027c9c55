// arguments.h: binds a source op's arguments to the names in its row's signature, and reads them.
// A reader that meets the wrong kind of argument fails the builder and returns something harmless.
// Numbers read alike from an attribute and from a tensor, so one function serves an op whose
// attribute later became an operand.
#ifndef FR_IMPORT_ARGUMENTS_H
#define FR_IMPORT_ARGUMENTS_H

#include "import/call.h"

// Fails the builder if an argument is missing, is unknown to the row, or cannot be represented.
void fr_bind_arguments(fr_call *call);
const char *fr_argument_kind_name(fr_argument_kind kind);
// Fails the builder for any other kind of value.
fr_value fr_as_tensor(fr_builder *b, fr_argument value);
// A bool scalar, which is false only for an empty optional.
fr_value fr_is_present(fr_builder *b, fr_argument value);
// Whether there is a body, with these counts, and the builder is still without a failure.
bool fr_body_fits(fr_builder *b, const fr_subgraph *body, int parameter_count, int result_count);

// Absent if the row's signature does not have the name.
const fr_argument *fr_get(const fr_call *call, const char *name);
static inline bool fr_has(const fr_call *call, const char *name) {
  return fr_get(call, name)->kind != FR_ARGUMENT_ABSENT;
}

const fr_sequence *fr_get_sequence(const fr_call *call, const char *name);

// These give NULL for what is absent.
fr_value fr_get_tensor(const fr_call *call, const char *name);
fr_subgraph *fr_get_body(const fr_call *call, const char *name);
// A list of numbers, as a vector of i64 or f32.
fr_value fr_get_list(const fr_call *call, const char *name);
// A single number, as a scalar of the given type.
fr_value fr_get_scalar(const fr_call *call, const char *name, fr_dtype dtype);

// Integers that may be known only when the model runs. What is absent reads as an empty list.
fr_sizes fr_get_sizes(const fr_call *call, const char *name);
fr_expr fr_get_size(const fr_call *call, const char *name);
// The same as axes of a tensor of this rank: counted from the start, in range and all different.
fr_sizes fr_get_axes(const fr_call *call, const char *name, int rank);

// These must be known at compile time.
int64_t fr_get_integer(const fr_call *call, const char *name);
static inline bool fr_get_flag(const fr_call *call, const char *name) {
  return fr_get_integer(call, name) != 0;
}
int fr_get_axis(const fr_call *call, const char *name, int rank);
// Exactly `count` integers, or that many times `fallback` if the argument is absent.
const int64_t *fr_get_integers(const fr_call *call, const char *name, int count, int64_t fallback);
double fr_get_number(const fr_call *call, const char *name);
const char *fr_get_string(const fr_call *call, const char *name);
// The position of a string among `choices`, which are written "nearest|linear|cubic".
int fr_get_choice(const fr_call *call, const char *name, const char *choices);

// For the signatures of any table: a default's number, and a word's position among choices, or -1.
double fr_parse_number(const char *text);
int fr_find_choice(const char *word, const char *choices);

#endif
