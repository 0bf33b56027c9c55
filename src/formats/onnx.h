// onnx.h: an ONNX file as a plain tree. Weights stay in the file's mapping, and are not touched.
// No string is NULL. Control characters in a string are written as \xNN.
#ifndef FR_FORMATS_ONNX_H
#define FR_FORMATS_ONNX_H

#include "base/dtype.h"
#include "base/file.h"
#include "base/vec.h"

enum { FR_ONNX_MAX_NESTING = 64 }; // of graphs inside nodes

typedef FR_VEC(const char *) fr_onnx_names;
typedef FR_VEC(int64_t) fr_onnx_integers;

// The element type with this number in ONNX, or 0 if Ferrule has none like it.
fr_dtype fr_onnx_dtype(int64_t element_type);
// What ONNX calls it, or NULL for a number that is no element type.
const char *fr_onnx_type_name(int64_t element_type);

typedef struct fr_onnx_tensor {
  const char *name;
  int64_t element_type;
  fr_onnx_integers dims; // none is negative
  // A sparse tensor is 0 but for `values`, whose `indices` are flat positions or rows of an index.
  const struct fr_onnx_tensor *values, *indices;
  // Dense, row-major, perhaps unaligned. NULL if the tensor is sparse or its type has no dtype.
  const void *data;
  bool is_external; // then `data` may also be NULL if the file that has it cannot be used
} fr_onnx_tensor;

typedef struct {
  int64_t value;    // negative if the size is dynamic
  const char *name; // may be empty
} fr_onnx_dim;

// The name and declared type of a graph's input or output.
typedef struct {
  const char *name;
  const char *container; // "sequence", "map" and so on; NULL for a tensor
  int64_t element_type;  // 0 if none is declared
  bool has_shape;
  FR_VEC(fr_onnx_dim) dims;
} fr_onnx_value;

typedef enum {
  FR_ONNX_INTEGERS, // a single value reads as a list of one
  FR_ONNX_FLOATS,
  FR_ONNX_STRINGS,
  FR_ONNX_TENSOR,
  FR_ONNX_GRAPH,
  FR_ONNX_TYPE, // whose content is not kept
  FR_ONNX_OTHER,
} fr_onnx_attribute_kind;

typedef struct {
  const char *name;
  const char *reference; // inside a function, the caller's attribute that it stands for; or empty
  fr_onnx_attribute_kind kind;
  fr_onnx_integers integers;
  FR_VEC(double) floats;
  fr_onnx_names strings;
  const fr_onnx_tensor *tensor;
  const struct fr_onnx_graph *graph;
} fr_onnx_attribute;

typedef FR_VEC(fr_onnx_attribute) fr_onnx_attributes;

typedef struct {
  const char *name, *op, *overload;
  const char *domain;            // empty for the standard one
  const char *scope;             // the PyTorch module that it came from, where the file says
  fr_onnx_names inputs, outputs; // an empty name is one that is left out
  fr_onnx_attributes attributes;
} fr_onnx_node;

typedef struct fr_onnx_graph {
  FR_VEC(fr_onnx_node) nodes;
  FR_VEC(fr_onnx_tensor) initializers;
  FR_VEC(fr_onnx_value) inputs, outputs;
} fr_onnx_graph;

typedef struct {
  const char *domain;
  int64_t version;
} fr_onnx_opset;

typedef FR_VEC(fr_onnx_opset) fr_onnx_opsets;

typedef struct {
  const char *name, *domain, *overload;
  fr_onnx_graph body; // its inputs and outputs have names only
  fr_onnx_attributes defaults;
  fr_onnx_opsets opsets;
} fr_onnx_function;

typedef struct {
  const fr_onnx_graph *graph;
  fr_onnx_opsets opsets;
  FR_VEC(fr_onnx_function) functions;
} fr_onnx_model;

// ONNX has no magic number, so this only says whether the file starts as a model may.
bool fr_looks_like_onnx(fr_bytes file);

// `path` stands for the file in messages, and external data is looked for beside it.
// `may_lack_data` makes it no failure if that is absent. A failure adds one error to the report.
fr_status fr_read_onnx(fr_arena *arena, fr_bytes file, const char *path, bool may_lack_data,
                       fr_onnx_model *model, fr_report *report);

#endif
