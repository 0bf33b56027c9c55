// tree.h: an MLIR file as a plain tree, the same whether an op was in its custom or generic form.
// Aliases are resolved, properties are merged into attributes, and each use of a value points at
// its definition. Nothing is verified: an op may have any operands, attributes and regions.
#ifndef FR_FORMATS_MLIR_TREE_H
#define FR_FORMATS_MLIR_TREE_H

#include "base/dtype.h"
#include "base/file.h"
#include "base/map.h"
#include "base/vec.h"

enum { FR_MLIR_MAX_NESTING = 128 }; // of regions, types, attributes and formulas, all together

// A size or offset that is written "?", or that an operand gives.
#define FR_MLIR_DYNAMIC INT64_MIN

typedef FR_VEC(int64_t) fr_mlir_integers;

// ---- Types

typedef enum {
  FR_MLIR_OTHER_TYPE,   // known by its name and text alone: "memref", "torch.list", "complex"
  FR_MLIR_INTEGER_TYPE, // i32, si8, ui64, i1
  FR_MLIR_INDEX_TYPE,
  FR_MLIR_FLOAT_TYPE,
  FR_MLIR_TENSOR_TYPE,       // tensor<...> and vector<...>
  FR_MLIR_TORCH_TENSOR_TYPE, // !torch.vtensor<...> and !torch.tensor<...>
  FR_MLIR_BINDING_TYPE,      // !flow.dispatch.tensor<access:...>, in either dialect's spelling
  FR_MLIR_FUNCTION_TYPE,
} fr_mlir_type_kind;

typedef FR_VEC(const struct fr_mlir_type *) fr_mlir_types;

typedef struct fr_mlir_type {
  fr_mlir_type_kind kind;
  const char *name; // what comes before "<", without "!": "f32", "tensor", "torch.vtensor"
  const char *text; // the whole type, for messages
  // Of a scalar or of a tensor's elements, or 0 if Ferrule has none like it. A signless integer
  // reads as signed, i1 as bool and index as i64. A quantised type reads as the integer it stores.
  fr_dtype dtype;
  int bits; // of a scalar

  // Tensors and bindings:
  const struct fr_mlir_type *element; // NULL if unknown
  bool has_rank;
  fr_mlir_integers sizes;
  const char *access; // of a binding: "readonly", "writeonly" or "readwrite"

  fr_mlir_types inputs, results; // of a function
} fr_mlir_type;

// ---- Affine maps

typedef enum {
  FR_MLIR_AFFINE_CONSTANT, // `value`
  FR_MLIR_AFFINE_DIM,      // number `value`
  FR_MLIR_AFFINE_SYMBOL,   // number `value`
  FR_MLIR_AFFINE_ADD,      // a - b reads as a + b * -1
  FR_MLIR_AFFINE_MUL,
  FR_MLIR_AFFINE_FLOORDIV,
  FR_MLIR_AFFINE_CEILDIV,
  FR_MLIR_AFFINE_MOD,
} fr_mlir_affine_kind;

typedef struct fr_mlir_affine {
  fr_mlir_affine_kind kind;
  int64_t value;
  const struct fr_mlir_affine *a, *b;
} fr_mlir_affine;

typedef struct {
  int dim_count, symbol_count;
  FR_VEC(const fr_mlir_affine *) results;
} fr_mlir_affine_map;

// ---- Attributes

typedef enum {
  FR_MLIR_UNIT,
  FR_MLIR_INTEGER, // `integer`, as written, and `type`; true and false are of type i1
  FR_MLIR_FLOAT,   // `number`, rounded to `type`
  FR_MLIR_STRING,  // `string`
  FR_MLIR_SYMBOL,  // `string`, without "@"; of @a::@b, the last part
  FR_MLIR_TYPE,    // `type`
  FR_MLIR_ARRAY,   // `items`; both [...] and array<i64: ...>
  FR_MLIR_DICTIONARY,
  FR_MLIR_AFFINE_MAP,
  FR_MLIR_ELEMENTS, // dense<...> or dense_resource<...> of `type`; see fr_mlir_decode
  // #dialect.name<body>: `string` is "dialect.name", and `body` the text inside the brackets. So
  // #linalg.iterator_type<parallel> has the body "parallel". `type` is set if one follows.
  FR_MLIR_OPAQUE,
  FR_MLIR_LOCATION, // see fr_mlir_origin
} fr_mlir_attribute_kind;

typedef struct {
  const char *name;
  const struct fr_mlir_attribute *value;
} fr_mlir_entry;

typedef FR_VEC(fr_mlir_entry) fr_mlir_dictionary;

typedef struct fr_mlir_attribute {
  fr_mlir_attribute_kind kind;
  const fr_mlir_type *type;
  int64_t integer;
  double number;
  const char *string, *body;
  FR_VEC(const struct fr_mlir_attribute *) items;
  fr_mlir_dictionary entries;
  const fr_mlir_affine_map *map;
  struct fr_mlir_literal *literal;
} fr_mlir_attribute;

// ---- Ops

typedef struct {
  int id;           // unique in the file, and less than the module's `value_count`
  const char *name; // without "%"
  const fr_mlir_type *type;
  const struct fr_mlir_op *op; // that makes it; NULL for a block's argument
  bool is_used;
} fr_mlir_value;

typedef FR_VEC(const fr_mlir_value *) fr_mlir_values;

typedef struct {
  const char *label; // without "^"; may be empty
  fr_mlir_values arguments;
  FR_VEC(const struct fr_mlir_op *) ops;
} fr_mlir_block;

typedef struct {
  FR_VEC(fr_mlir_block *) blocks; // none if the region is empty
} fr_mlir_region;

typedef struct fr_mlir_op {
  // With its dialect: "func.return". torch.operator "x" reads as the op x, or as torch.x if x does
  // not start so: "torch.aten.mm", "torch.onnx.Conv".
  const char *name;
  int line, column;
  const fr_mlir_attribute *location; // may be NULL
  fr_mlir_values operands, results;
  fr_mlir_dictionary attributes;
  FR_VEC(const fr_mlir_region *) regions;
  FR_VEC(const char *) successors;
  // Its custom form is unknown and was skipped, so it has a name and untyped results, and no more.
  bool is_unread;
} fr_mlir_op;

typedef struct {
  fr_arena *arena;
  fr_bytes text;
  fr_mlir_block top; // the ops outside any other
  int value_count;
  fr_map resources;
} fr_mlir_module;

// Whether the file starts as MLIR text or bytecode may.
bool fr_looks_like_mlir(fr_bytes file);

// `path` stands for the file in messages. The tree points into `file`. A failure adds one error.
fr_status fr_read_mlir(fr_arena *arena, fr_bytes file, const char *path, fr_mlir_module *module,
                       fr_report *report);

// ---- Looking things up

// The attribute of this name, or NULL.
const fr_mlir_attribute *fr_mlir_find_entry(const fr_mlir_dictionary *entries, const char *name);
// The same for an op, but also NULL if the attribute is of another kind.
const fr_mlir_attribute *fr_mlir_find(const fr_mlir_op *op, const char *name,
                                      fr_mlir_attribute_kind kind);
// The only block of an op's region, or NULL if there is no such region or it has not exactly one.
const fr_mlir_block *fr_mlir_only_block(const fr_mlir_op *op, int region);
// What an op's location says of where it came from: a module or node, "model.py:12", or "".
const char *fr_mlir_origin(const fr_mlir_op *op);
// How well an op's name fits a whole name, or a prefix that ends in "*": 0 if it does not, and
// more the longer the match.
int fr_mlir_match_name(const char *pattern, const char *name);

typedef struct {
  const void *data; // of the attribute's dtype: dense, row-major, perhaps unaligned
  bool is_splat;    // `data` is one element, which stands for all
} fr_mlir_elements;

// Decodes an FR_MLIR_ELEMENTS attribute, the first time that it is asked for. On failure `problem`
// gives the cause: the weights were elided, their type is unsupported, or they do not fit it.
fr_status fr_mlir_decode(const fr_mlir_module *module, const fr_mlir_attribute *attribute,
                         fr_mlir_elements *elements, const char **problem);

#endif
