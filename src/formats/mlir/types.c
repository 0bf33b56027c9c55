// types.c: reads the builtin types, and those of dialects whose insides matter.
#include "formats/mlir/parser.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_WIDTH_DIGITS = 8 };

fr_mlir_type *fr_mlir_new_type(fr_mlir_parser *p, fr_mlir_type_kind kind, const char *name) {
  return FR_COPY(p->arena, fr_mlir_type, (&(fr_mlir_type){kind, name, .text = name}), 1);
}

// ---- Scalars

// The number that makes up all of `text`, or 0.
static int whole_width(const char *text) {
  size_t digits = strspn(text, "0123456789");
  return text[digits] || digits > MOST_WIDTH_DIGITS ? 0 : (int)strtol(text, NULL, 10);
}

static fr_dtype integer_dtype(int bits, bool is_unsigned) {
  static const fr_dtype by_width[][2] = {
      [1] = {FR_BOOL, FR_BOOL}, [2] = {FR_I2, FR_U2},    [4] = {FR_I4, FR_U4},
      [8] = {FR_I8, FR_U8},     [16] = {FR_I16, FR_U16}, [32] = {FR_I32, FR_U32},
      [64] = {FR_I64, FR_U64}};
  return by_width[bits < (int)FR_COUNT(by_width) ? bits : 0][is_unsigned];
}

// Fills in a type whose name is that of a builtin scalar, or returns false.
static bool describe_scalar(fr_mlir_type *type) {
  const char *name = type->name, *unsigned_name = name + (*name == 's' || *name == 'u');
  const char *float_name = name + (*name == 'b' || *name == 't');
  if (strcmp(name, "index") == 0) {
    type->kind = FR_MLIR_INDEX_TYPE;
    type->bits = 64;
    type->dtype = FR_I64;
  } else if (*unsigned_name == 'i' && whole_width(unsigned_name + 1)) {
    type->kind = FR_MLIR_INTEGER_TYPE;
    type->bits = whole_width(unsigned_name + 1);
    type->dtype = integer_dtype(type->bits, *name == 'u');
  } else if (*float_name == 'f' && fr_mlir_is_digit(float_name[1])) {
    type->kind = FR_MLIR_FLOAT_TYPE;
    type->bits = (int)strtol(float_name + 1, NULL, 10);
    type->dtype = fr_dtype_named(name, strlen(name));
  }
  return type->kind != FR_MLIR_OTHER_TYPE;
}

static fr_dtype quantised_dtype(const char *name) {
  static const struct {
    const char *name;
    fr_dtype dtype;
  } types[] = {{"torch.qint8", FR_I8},
               {"torch.quint8", FR_U8},
               {"torch.qint16", FR_I16},
               {"torch.qint32", FR_I32}};
  for (size_t i = 0; i < FR_COUNT(types); i++)
    if (strcmp(types[i].name, name) == 0) return types[i].dtype;
  return 0;
}

// ---- Tensors

// Digits alone: in "0x4xf32" there is no hex number.
static int64_t parse_size(fr_mlir_parser *p) {
  if (fr_mlir_accept(p, "?")) return FR_MLIR_DYNAMIC;
  int64_t size = 0;
  size_t length = 0;
  for (; fr_mlir_is_digit(fr_mlir_char(p, length)); length++)
    if (__builtin_mul_overflow(size, 10, &size) ||
        __builtin_add_overflow(size, fr_mlir_char(p, length) - '0', &size))
      fr_mlir_syntax_error(p, "this size does not fit in 64 bits");
  if (length == 0) fr_mlir_expected(p, "a size");
  fr_mlir_advance(p, length);
  return size;
}

static void parse_element(fr_mlir_parser *p, fr_mlir_type *type) {
  type->element = fr_mlir_parse_type(p);
  if (!type->element->element) type->dtype = type->element->dtype;
}

static void skip_times_sign(fr_mlir_parser *p) {
  if (fr_mlir_char(p, 0) != 'x') fr_mlir_expected(p, "'x'");
  fr_mlir_advance(p, 1);
}

// "2x?xf32", "*xf32" or "f32".
static void parse_shape_and_element(fr_mlir_parser *p, fr_mlir_type *type) {
  type->has_rank = !fr_mlir_accept(p, "*");
  if (!type->has_rank) skip_times_sign(p);
  while (type->has_rank && (fr_mlir_peek(p, "?") || fr_mlir_is_digit(fr_mlir_char(p, 0)))) {
    FR_PUSH(p->arena, &type->sizes, parse_size(p));
    skip_times_sign(p);
  }
  parse_element(p, type);
}

// An encoding says how elements are stored, not what they are.
static void finish_tensor(fr_mlir_parser *p) {
  if (fr_mlir_accept(p, ",")) fr_mlir_parse_attribute(p);
  fr_mlir_expect(p, ">");
}

static void parse_tensor(fr_mlir_parser *p, fr_mlir_type *type) {
  type->kind = FR_MLIR_TENSOR_TYPE;
  fr_mlir_expect(p, "<");
  parse_shape_and_element(p, type);
  finish_tensor(p);
}

// "<[2,?],f32>", "<*,unk>", or nothing.
static void parse_torch_tensor(fr_mlir_parser *p, fr_mlir_type *type) {
  type->kind = FR_MLIR_TORCH_TENSOR_TYPE;
  if (!fr_mlir_accept(p, "<")) return;
  type->has_rank = !fr_mlir_accept(p, "*");
  if (type->has_rank)
    FR_MLIR_LIST (p, "[", "]") FR_PUSH(p->arena, &type->sizes, parse_size(p));
  fr_mlir_expect(p, ",");
  if (!fr_mlir_accept(p, "unk")) parse_element(p, type);
  finish_tensor(p);
}

// "<readonly:tensor<4xf32>>", or as older files have it, "<readonly:4xf32>".
static void parse_binding(fr_mlir_parser *p, fr_mlir_type *type) {
  type->kind = FR_MLIR_BINDING_TYPE;
  fr_mlir_expect(p, "<");
  type->access = fr_mlir_parse_word(p);
  fr_mlir_expect(p, ":");
  parse_shape_and_element(p, type);
  const fr_mlir_type *inner = type->element;
  if (inner->kind == FR_MLIR_TENSOR_TYPE) {
    type->has_rank = inner->has_rank;
    type->sizes = inner->sizes;
    type->element = inner->element;
    type->dtype = inner->dtype;
  }
  fr_mlir_expect(p, ">");
}

// ---- Any type

static bool is_one_of(const char *name, const char *first, const char *second) {
  return strcmp(name, first) == 0 || strcmp(name, second) == 0;
}

static fr_mlir_type *parse_function_type(fr_mlir_parser *p) {
  fr_mlir_type *type = fr_mlir_new_type(p, FR_MLIR_FUNCTION_TYPE, "function");
  type->inputs = fr_mlir_parse_types(p);
  fr_mlir_expect(p, "->");
  if (fr_mlir_peek(p, "("))
    type->results = fr_mlir_parse_types(p);
  else
    FR_PUSH(p->arena, &type->results, fr_mlir_parse_type(p));
  return type;
}

static fr_mlir_type *parse_builtin_type(fr_mlir_parser *p) {
  fr_mlir_cursor start = p->cursor;
  const char *name = fr_mlir_accept_word(p);
  if (!name) fr_mlir_expected(p, "a type");
  fr_mlir_type *type = fr_mlir_new_type(p, FR_MLIR_OTHER_TYPE, name);
  if (is_one_of(name, "tensor", "vector")) {
    parse_tensor(p, type);
  } else if (is_one_of(name, "complex", "tuple") || strcmp(name, "memref") == 0) {
    fr_mlir_skip_brackets(p);
  } else if (strcmp(name, "none") != 0 && !describe_scalar(type)) {
    p->cursor = start;
    fr_mlir_expected(p, "a type");
  }
  return type;
}

static fr_mlir_type *parse_dialect_type(fr_mlir_parser *p, const char *name) {
  fr_mlir_type *type = fr_mlir_new_type(p, FR_MLIR_OTHER_TYPE, name);
  if (is_one_of(name, "torch.vtensor", "torch.tensor"))
    parse_torch_tensor(p, type);
  else if (is_one_of(name, "flow.dispatch.tensor", "iree_tensor_ext.dispatch.tensor"))
    parse_binding(p, type);
  else if (fr_mlir_peek(p, "<"))
    fr_mlir_skip_brackets(p);
  else
    type->dtype = quantised_dtype(name);
  return type;
}

const fr_mlir_type *fr_mlir_parse_type(fr_mlir_parser *p) {
  fr_mlir_cursor start = p->cursor;
  const char *name = fr_mlir_peek(p, "!") ? fr_mlir_parse_name(p, '!') : NULL;
  if (name && !strchr(name, '.') && !fr_mlir_peek(p, "<")) {
    const fr_mlir_type *aliased = fr_map_get_name(&p->type_aliases, name);
    if (aliased) return aliased;
    p->cursor = start;
    fr_mlir_syntax_error(p, "the type !%s is not defined", name);
  }
  fr_mlir_descend(p);
  fr_mlir_type *type = name                   ? parse_dialect_type(p, name)
                       : fr_mlir_peek(p, "(") ? parse_function_type(p)
                                              : parse_builtin_type(p);
  fr_mlir_ascend(p);
  type->text = fr_mlir_text_since(p, start.at);
  return type;
}

fr_mlir_types fr_mlir_parse_types(fr_mlir_parser *p) {
  fr_mlir_types types = {0};
  if (fr_mlir_peek(p, "(")) {
    FR_MLIR_LIST (p, "(", ")") FR_PUSH(p->arena, &types, fr_mlir_parse_type(p));
    return types;
  }
  do FR_PUSH(p->arena, &types, fr_mlir_parse_type(p));
  while (fr_mlir_accept(p, ","));
  return types;
}

const fr_mlir_type *fr_mlir_type_from(fr_mlir_parser *p, const char *text) {
  const fr_mlir_type *type = fr_map_get_name(&p->implied_types, text);
  if (type) return type;
  fr_mlir_cursor in_file = p->cursor;
  const char *file_end = p->end;
  p->cursor.at = p->cursor.line_start = text;
  p->end = text + strlen(text);
  type = fr_mlir_parse_type(p);
  p->cursor = in_file;
  p->end = file_end;
  fr_map_put_name(p->arena, &p->implied_types, text, type);
  return type;
}
