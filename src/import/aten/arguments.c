// arguments.c: parses a row's signature against one call, and converts arguments on request.
#include "import/aten/arguments.h"

#include "import/arguments.h"
#include "import/aten/types.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

// ---- Binding

static fr_aten_value parse_default(fr_builder *b, const char *text) {
  if (strcmp(text, "true") == 0 || strcmp(text, "false") == 0)
    return fr_aten_bool(fr_size(b, *text == 't'));
  if (!text[strspn(text, "-0123456789")]) return fr_aten_int(fr_size(b, strtoll(text, NULL, 10)));
  if (strspn(text, "-0123456789") > 0) return fr_aten_float(fr_parse_number(text));
  return fr_aten_string(text);
}

// The first unused argument that is positional or has one of the names, or -1.
static int find_argument(const fr_aten_argument *arguments, const bool *is_used, int count,
                         const char *names) {
  for (int i = 0; i < count; i++)
    if (!is_used[i] && (!arguments[i].name || fr_find_choice(arguments[i].name, names) >= 0))
      return i;
  return -1;
}

static void check_value(const fr_aten_op *op, fr_aten_value value) {
  if (value.kind == FR_ATEN_UNSUPPORTED)
    fr_reject(op->b, FR_UNSUPPORTED, "the type %s is not supported", value.string);
  bool is_quantized = value.kind == FR_ATEN_TENSOR && value.tensor->scale;
  if (is_quantized && !op->row->takes_quantized && op->row->aliasing == FR_ATEN_FRESH)
    fr_reject(op->b, FR_UNSUPPORTED, "a quantised tensor must be dequantised first");
  for (int i = 0; value.kind == FR_ATEN_LIST && i < value.count; i++)
    check_value(op, value.items[i]);
}

void fr_aten_bind(fr_aten_op *op, const fr_aten_argument *arguments, int count) {
  fr_builder *b = op->b;
  bool *is_used = FR_NEW(b->arena, bool, count);
  for (const char *entry = op->row->signature; *entry; entry += strspn(entry, ", ")) {
    fr_aten_binding binding = {.is_operand = *entry == '*'};
    entry += binding.is_operand;
    const char *mark = entry + strcspn(entry, ",=?"), *end = entry + strcspn(entry, ",");
    binding.name = fr_copy_string(b->arena, entry, strcspn(entry, ",=?|"));
    int given = find_argument(arguments, is_used, count,
                              fr_copy_string(b->arena, entry, (size_t)(mark - entry)));
    if (given >= 0) {
      is_used[given] = true;
      binding.value = arguments[given].value;
    }
    if (binding.value.kind == FR_ATEN_NONE && *mark == '=')
      binding.value =
          parse_default(b, fr_copy_string(b->arena, mark + 1, (size_t)(end - mark - 1)));
    if (binding.value.kind == FR_ATEN_NONE && *mark != '?')
      fr_reject(b, FR_INVALID, "its argument '%s' is missing", binding.name);
    check_value(op, binding.value);
    FR_PUSH(b->arena, &op->arguments, binding);
    entry = end;
  }
  for (int i = 0; i < count; i++) {
    if (is_used[i] || arguments[i].value.kind == FR_ATEN_NONE) continue;
    if (arguments[i].name)
      fr_reject(b, FR_UNSUPPORTED, "the argument '%s' is not supported", arguments[i].name);
    fr_reject(b, FR_UNSUPPORTED, "argument number %d is not supported", i + 1);
  }
}

// ---- Reading

const char *fr_aten_type_of(fr_builder *b, fr_aten_value value) {
  static const char *const names[] = {
      [FR_ATEN_NONE] = "none",   [FR_ATEN_BOOL] = "bool",  [FR_ATEN_INT] = "int",
      [FR_ATEN_FLOAT] = "float", [FR_ATEN_STRING] = "str", [FR_ATEN_LIST] = "list",
      [FR_ATEN_BODY] = "graph",  [FR_ATEN_POISON] = "?"};
  if (value.kind == FR_ATEN_UNSUPPORTED) return value.string;
  if (value.kind != FR_ATEN_TENSOR) return names[value.kind];
  const char *type =
      fr_type_text(b->arena, value.tensor->storage->elements->dtype, &value.tensor->shape);
  return fr_aten_is_complex(value) ? fr_format(b->arena, "complex %s", type) : type;
}

static const fr_aten_binding *find_binding(const fr_aten_op *op, const char *name) {
  static const fr_aten_binding absent = {.name = ""};
  FR_EACH (argument, &op->arguments)
    if (strcmp(argument->name, name) == 0) return argument;
  return &absent;
}

static void reject_kind(const fr_aten_op *op, const char *name, const char *needed,
                        fr_aten_value value) {
  fr_reject(op->b, FR_INVALID, "'%s' must be of type %s, not %s", name, needed,
            fr_aten_type_of(op->b, value));
}

fr_aten_value fr_arg(const fr_aten_op *op, const char *name) {
  return find_binding(op, name)->value;
}

fr_value fr_arg_tensor(const fr_aten_op *op, const char *name) {
  const fr_aten_binding *argument = find_binding(op, name);
  if (argument->converted) return argument->converted;
  return argument->value.kind == FR_ATEN_NONE ? NULL : fr_aten_read(op->b, argument->value);
}

fr_value fr_arg_as(const fr_aten_op *op, const char *name, fr_dtype dtype) {
  fr_value x = fr_arg_tensor(op, name);
  return x ? fr_aten_convert(op->b, x, dtype) : NULL;
}

fr_values fr_arg_tensors(const fr_aten_op *op, const char *name) {
  const fr_aten_binding *argument = find_binding(op, name);
  fr_aten_value list = argument->value;
  fr_values tensors = {0};
  if (list.kind != FR_ATEN_LIST) reject_kind(op, name, "list", list);
  for (int i = 0; list.kind == FR_ATEN_LIST && i < list.count; i++) {
    fr_value x = fr_aten_read(op->b, list.items[i]);
    if (argument->is_operand && op->dtype) x = fr_cast(op->b, x, fr_aten_working_dtype(op));
    FR_PUSH(op->b->arena, &tensors, x);
  }
  return tensors;
}

fr_aten_tensor *fr_self_tensor(const fr_aten_op *op) {
  const fr_aten_binding *self = &op->arguments.items[0];
  if (self->value.kind != FR_ATEN_TENSOR) reject_kind(op, self->name, "tensor", self->value);
  return op->b->status == FR_OK ? self->value.tensor : NULL;
}

static fr_expr as_size(const fr_aten_op *op, const char *name, fr_aten_value value) {
  if (value.kind == FR_ATEN_INT || value.kind == FR_ATEN_BOOL) return value.integer;
  if (value.kind == FR_ATEN_TENSOR) return fr_scalar_as_size(op->b, fr_aten_read(op->b, value));
  reject_kind(op, name, "int", value);
  return fr_size(op->b, 1);
}

fr_expr fr_arg_size(const fr_aten_op *op, const char *name) {
  return as_size(op, name, fr_arg(op, name));
}

fr_sizes fr_arg_sizes(const fr_aten_op *op, const char *name) {
  fr_aten_value value = fr_arg(op, name);
  bool is_list = value.kind == FR_ATEN_LIST;
  int count = is_list ? value.count : value.kind != FR_ATEN_NONE;
  fr_expr *sizes = FR_NEW(op->b->arena, fr_expr, count);
  for (int i = 0; i < count; i++) sizes[i] = as_size(op, name, is_list ? value.items[i] : value);
  return (fr_sizes){sizes, count};
}

const fr_expr *fr_arg_each(const fr_aten_op *op, const char *name, int count) {
  fr_sizes given = fr_arg_sizes(op, name);
  bool fits = given.count == 1 || given.count == count;
  if (!fits)
    fr_reject(op->b, FR_INVALID, "'%s' has %d values, but must have %d", name, given.count, count);
  fr_expr *sizes = FR_NEW(op->b->arena, fr_expr, count);
  for (int i = 0; i < count; i++) sizes[i] = fits ? given.at[i % given.count] : fr_size(op->b, 1);
  return sizes;
}

fr_shape fr_arg_shape(const fr_aten_op *op, const char *name) {
  return fr_shape_of_sizes(op->b, fr_arg_sizes(op, name));
}

int64_t fr_aten_known(const fr_aten_op *op, const char *name, fr_expr integer) {
  if (fr_is_constant(integer)) return integer->constant;
  fr_reject(op->b, FR_UNSUPPORTED, "'%s' must be known at compile time", name);
  return 1;
}

int64_t fr_arg_integer(const fr_aten_op *op, const char *name) {
  return fr_aten_known(op, name, fr_arg_size(op, name));
}

bool fr_arg_flag(const fr_aten_op *op, const char *name) {
  return fr_has_arg(op, name) && fr_arg_integer(op, name) != 0;
}

double fr_arg_number(const fr_aten_op *op, const char *name) {
  fr_aten_value value = fr_arg(op, name);
  if (value.kind == FR_ATEN_FLOAT && !value.computed) return value.number;
  if (value.kind == FR_ATEN_INT || value.kind == FR_ATEN_BOOL)
    return (double)fr_arg_integer(op, name);
  double number = 1;
  if (!fr_is_splat(fr_aten_read(op->b, value), &number))
    fr_reject(op->b, FR_UNSUPPORTED, "'%s' must be known at compile time", name);
  return number;
}

int fr_arg_axis(const fr_aten_op *op, const char *name, int rank) {
  return fr_normal_axis(op->b, fr_arg_integer(op, name), rank > 0 ? rank : 1);
}

fr_axes fr_arg_axes(const fr_aten_op *op, const char *name, int rank) {
  fr_axes axes = 0;
  if (!fr_known_axes(fr_normal_axes(op->b, fr_arg_sizes(op, name), rank > 0 ? rank : 1), &axes))
    fr_reject(op->b, FR_UNSUPPORTED, "'%s' must be known at compile time", name);
  return axes & fr_axis_range(0, rank);
}

fr_dtype fr_arg_dtype(const fr_aten_op *op, const char *name, fr_dtype fallback) {
  if (!fr_has_arg(op, name)) return fallback;
  int64_t number = fr_arg_integer(op, name);
  if (fr_aten_dtype(number)) return fr_aten_dtype(number);
  if (fr_aten_missing_type(number))
    fr_reject(op->b, FR_UNSUPPORTED, "the type %s is not supported", fr_aten_missing_type(number));
  fr_reject(op->b, FR_UNSUPPORTED, "the type number %" PRId64 " is not supported", number);
  return FR_F32;
}

const char *fr_arg_string(const fr_aten_op *op, const char *name) {
  fr_aten_value value = fr_arg(op, name);
  if (value.kind == FR_ATEN_STRING) return value.string;
  reject_kind(op, name, "str", value);
  return "";
}

int fr_arg_choice(const fr_aten_op *op, const char *name, const char *choices) {
  const char *word = fr_arg_string(op, name);
  int position = fr_find_choice(word, choices);
  if (position >= 0) return position;
  fr_reject(op->b, FR_UNSUPPORTED, "%s '%s' is not supported; it may be %s", name, word, choices);
  return 0;
}

fr_aten_value fr_aten_item(fr_builder *b, fr_value scalar) {
  if (scalar->dtype == FR_BOOL) return fr_aten_bool(fr_at_least(fr_scalar_as_size(b, scalar), 1));
  if (!fr_is_float(scalar->dtype)) return fr_aten_int(fr_scalar_as_size(b, scalar));
  fr_aten_value value = fr_aten_float(0);
  scalar = fr_cast(b, fr_as_scalar(b, scalar), FR_F64);
  if (!fr_is_splat(scalar, &value.number)) value.computed = scalar;
  return value;
}
