// aten.h: PyTorch's operators, called by name on PyTorch's kinds of value. The readers of .pt2
// archives and of Torch-dialect MLIR both build their graphs through this.
#ifndef FR_IMPORT_ATEN_ATEN_H
#define FR_IMPORT_ATEN_ATEN_H

#include "import/call.h"

// ---- Values

// A tensor as PyTorch has it: a window onto a storage that others may share, and that in-place ops
// change. It may be quantised, and then carries its scale and zero point.
typedef struct fr_aten_tensor fr_aten_tensor;

// A graph inside an op, with the contract of fr_subgraph.
typedef struct fr_body {
  int parameter_count, result_count;
  void (*build)(struct fr_body *body, const fr_value *arguments, fr_value *results);
  bool may_write;    // false if it is sure not to change an argument in place
  fr_value *written; // after a build: the new value of each argument that it changed, or NULL
} fr_body;

typedef enum {
  FR_ATEN_NONE,
  FR_ATEN_BOOL,
  FR_ATEN_INT, // also a dtype, a layout or a memory format, each by its number in c10
  FR_ATEN_FLOAT,
  FR_ATEN_STRING, // also a device
  FR_ATEN_LIST,   // also a tuple
  FR_ATEN_TENSOR,
  FR_ATEN_BODY,        // a graph, for a higher-order op
  FR_ATEN_UNSUPPORTED, // something that the graph cannot hold; using it is a problem
  FR_ATEN_POISON,      // the result of an op whose problem is filed already
} fr_aten_kind;

// Zero is None. Values are copied freely.
typedef struct fr_aten_value {
  fr_aten_kind kind;
  int count; // of a list
  union {
    fr_expr integer; // for a bool, a condition
    struct {
      double number;
      fr_value computed; // if not NULL, an f64 scalar that only the run knows, in place of `number`
    };
    const char *string; // for what is unsupported, the name of its type
    const struct fr_aten_value *items;
    fr_aten_tensor *tensor;
    fr_body *body;
  };
} fr_aten_value;

static inline fr_aten_value fr_aten_bool(fr_expr condition) {
  return (fr_aten_value){FR_ATEN_BOOL, .integer = condition};
}
static inline fr_aten_value fr_aten_int(fr_expr integer) {
  return (fr_aten_value){FR_ATEN_INT, .integer = integer};
}
static inline fr_aten_value fr_aten_float(double number) {
  return (fr_aten_value){FR_ATEN_FLOAT, .number = number};
}
// The text and the items are not copied.
static inline fr_aten_value fr_aten_string(const char *text) {
  return (fr_aten_value){FR_ATEN_STRING, .string = text};
}
static inline fr_aten_value fr_aten_list(const fr_aten_value *items, int count) {
  return (fr_aten_value){FR_ATEN_LIST, count, .items = items};
}

// A contiguous tensor with a storage of its own. The builder's poison gives FR_ATEN_POISON.
fr_aten_value fr_aten_new_tensor(fr_builder *b, fr_value x);

// The present elements of a tensor, after every write to its storage so far; those of a quantised
// tensor are its integers. A bool, an int or a float reads as a bool, i64 or f64 scalar. Poison
// gives the builder's poison, and anything else fails the builder.
fr_value fr_aten_read(fr_builder *b, fr_aten_value value);

// Whether the value is a tensor whose storage has been written to since it was made.
bool fr_aten_was_written(fr_aten_value value);

// If an input has been written to, leaves what it holds now in the memory of its parameter.
void fr_aten_write_back(fr_builder *b, fr_value parameter, fr_aten_value input);

// The element type with this number in c10, or 0. For a quantised type it is that of the integers.
fr_dtype fr_aten_dtype(int64_t number);

// ---- Complex numbers, which fr_aten_read refuses

// The type of the parts of the complex type with this number in c10, or 0.
fr_dtype fr_aten_part_dtype(int64_t number);
fr_aten_value fr_aten_complex_number(fr_builder *b, double re, double im);
// Views between a complex tensor and a real one whose last axis holds the two parts. The second
// leaves any other value as it is.
fr_aten_value fr_aten_as_complex(fr_builder *b, fr_aten_value pairs);
fr_aten_value fr_aten_as_pairs(fr_builder *b, fr_aten_value value);

// ---- Calls

typedef struct {
  const char *name; // NULL for the next positional argument
  fr_aten_value value;
} fr_aten_argument;

// An op is named by its namespace and overload, and ".default" is left out: "aten.add.Tensor",
// "aten.relu_", "aten.size.int", "prims.convert_element_type", "prim.NumToTensor.Scalar".
bool fr_aten_knows(fr_arena *arena, const char *name);

// Converts the arguments of an op that ran under torch.autocast, and gave a result of this type.
void fr_aten_autocast(fr_builder *b, const char *name, fr_aten_argument *arguments, int count,
                      fr_dtype result);

// What the file says of an op's results. Zero is for what it does not say.
typedef struct {
  fr_dtype dtype; // of the first, or of its parts. It tells what PyTorch's default float type was
  int item_count; // of a list
  bool has_rank;
  int rank; // of the first
} fr_aten_seen;

// Builds the op `source->op`, which must outlive the program, and sets `result_count` results. An
// op that returns a list, as split does, has that list as its one result; if more are asked for,
// they are its items. If the op is unknown or cannot be built, the results are poison and the
// problem is filed, unless it only follows from a poison argument. The builder is left without a
// failure.
void fr_aten_call(fr_builder *b, const fr_source_op *source, const fr_aten_argument *arguments,
                  int argument_count, fr_aten_value *results, int result_count, fr_aten_seen seen,
                  fr_problems *problems);

#endif
