// attributes.c: reads attributes, locations and their aliases, and makes those that a syntax
// implies.
#include "formats/mlir/parser.h"

#include <inttypes.h>
#include <string.h>

// ---- Making

fr_mlir_attribute *fr_mlir_new_attribute(fr_mlir_parser *p, fr_mlir_attribute_kind kind) {
  fr_mlir_attribute *attribute = FR_NEW(p->arena, fr_mlir_attribute, 1);
  attribute->kind = kind;
  return attribute;
}

static const fr_mlir_attribute *make_named(fr_mlir_parser *p, fr_mlir_attribute_kind kind,
                                           const char *string) {
  fr_mlir_attribute *attribute = fr_mlir_new_attribute(p, kind);
  attribute->string = string;
  return attribute;
}

const fr_mlir_attribute *fr_mlir_make_string(fr_mlir_parser *p, const char *string) {
  return make_named(p, FR_MLIR_STRING, string);
}

void fr_mlir_store_number(fr_mlir_parser *p, fr_mlir_number number, fr_dtype dtype, void *data,
                          size_t index) {
  size_t size = fr_dtype_size(dtype);
  if (!fr_is_float(dtype) && number.is_float)
    fr_mlir_syntax_error(p, "%g is not an integer", number.number);
  if (!fr_is_float(dtype))
    fr_store_integer(dtype, data, index, number.integer);
  else if (number.is_hex)
    memcpy((char *)data + index * size, &number.integer, size); // the low bytes
  else
    fr_store_float(dtype, data, index, number.number);
}

const fr_mlir_attribute *fr_mlir_make_number(fr_mlir_parser *p, fr_mlir_number number,
                                             const fr_mlir_type *type) {
  if (!type) type = fr_mlir_type_from(p, number.is_float ? "f64" : "i64");
  bool is_float = type->kind == FR_MLIR_FLOAT_TYPE;
  if (type->element || (!is_float && !type->bits))
    fr_mlir_syntax_error(p, "a number cannot have the type %s", type->text);
  fr_mlir_attribute *attribute =
      fr_mlir_new_attribute(p, is_float ? FR_MLIR_FLOAT : FR_MLIR_INTEGER);
  attribute->type = type;
  attribute->integer = number.integer;
  attribute->number = number.number;
  if (!type->dtype) return attribute;
  char element[sizeof(double)];
  fr_mlir_store_number(p, number, type->dtype, element, 0);
  if (is_float) attribute->number = fr_load_float(type->dtype, element, 0);
  return attribute;
}

const fr_mlir_attribute *fr_mlir_make_integer(fr_mlir_parser *p, int64_t value) {
  return fr_mlir_make_number(p, (fr_mlir_number){.integer = value, .number = (double)value}, NULL);
}

const fr_mlir_attribute *fr_mlir_make_integers(fr_mlir_parser *p, const int64_t *values,
                                               int count) {
  fr_mlir_attribute *array = fr_mlir_new_attribute(p, FR_MLIR_ARRAY);
  for (int i = 0; i < count; i++)
    FR_PUSH(p->arena, &array->items, fr_mlir_make_integer(p, values[i]));
  return array;
}

void fr_mlir_set(fr_mlir_parser *p, fr_mlir_op *op, const char *name,
                 const fr_mlir_attribute *value) {
  FR_PUSH(p->arena, &op->attributes, (fr_mlir_entry){name, value});
}

// ---- Locations

// An alias of a location may be used before it is defined. Until then it has no `string`.
static fr_mlir_attribute *location_alias(fr_mlir_parser *p, const char *name) {
  fr_mlir_attribute *alias = fr_map_get_name(&p->attribute_aliases, name);
  if (alias) return alias;
  alias = fr_mlir_new_attribute(p, FR_MLIR_LOCATION);
  fr_map_put_name(p->arena, &p->attribute_aliases, name, alias);
  return alias;
}

// "name", "name"(location), or "file":line:column and perhaps the end of a range.
static const char *parse_named_location(fr_mlir_parser *p) {
  const char *name = fr_mlir_parse_string(p);
  if (fr_mlir_peek(p, "(")) fr_mlir_skip_brackets(p);
  if (!fr_mlir_accept(p, ":")) return name;
  int64_t line = fr_mlir_parse_integer(p);
  while (fr_mlir_accept(p, ":") || fr_mlir_accept(p, "to"))
    if (!fr_mlir_peek(p, ":")) fr_mlir_parse_integer(p);
  const char *slash = strrchr(name, '/');
  return fr_format(p->arena, "%s:%" PRId64, slash ? slash + 1 : name, line);
}

static const fr_mlir_attribute *parse_location(fr_mlir_parser *p) {
  if (fr_mlir_peek(p, "#")) return location_alias(p, fr_mlir_parse_name(p, '#'));
  fr_mlir_attribute *location = fr_mlir_new_attribute(p, FR_MLIR_LOCATION);
  location->string = "";
  fr_mlir_descend(p);
  if (fr_mlir_accept(p, "callsite")) {
    fr_mlir_expect(p, "(");
    FR_PUSH(p->arena, &location->items, parse_location(p));
    fr_mlir_expect(p, "at");
    FR_PUSH(p->arena, &location->items, parse_location(p));
    fr_mlir_expect(p, ")");
  } else if (fr_mlir_accept(p, "fused")) {
    if (fr_mlir_peek(p, "<")) fr_mlir_skip_brackets(p);
    FR_MLIR_LIST (p, "[", "]") FR_PUSH(p->arena, &location->items, parse_location(p));
  } else if (!fr_mlir_accept(p, "unknown")) {
    location->string = parse_named_location(p);
  }
  fr_mlir_ascend(p);
  return location;
}

const fr_mlir_attribute *fr_mlir_accept_location(fr_mlir_parser *p) {
  if (!fr_mlir_accept(p, "loc")) return NULL;
  fr_mlir_expect(p, "(");
  const fr_mlir_attribute *location = parse_location(p);
  fr_mlir_expect(p, ")");
  return location;
}

void fr_mlir_parse_attribute_alias(fr_mlir_parser *p) {
  const char *name = fr_mlir_parse_name(p, '#');
  fr_mlir_expect(p, "=");
  const fr_mlir_attribute *value = fr_mlir_parse_attribute(p);
  fr_mlir_attribute *awaited = fr_map_get_name(&p->attribute_aliases, name);
  if (awaited && awaited->kind == FR_MLIR_LOCATION && !awaited->string) {
    awaited->string = "";
    FR_PUSH(p->arena, &awaited->items, value);
  }
  fr_map_put_name(p->arena, &p->attribute_aliases, name, value);
}

// ---- Attributes

void fr_mlir_parse_dictionary(fr_mlir_parser *p, fr_mlir_dictionary *entries) {
  FR_MLIR_LIST (p, "{", "}") {
    fr_mlir_entry entry;
    entry.name = fr_mlir_peek(p, "\"") ? fr_mlir_parse_string(p) : fr_mlir_parse_word(p);
    entry.value = fr_mlir_accept(p, "=") ? fr_mlir_parse_attribute(p)
                                         : fr_mlir_new_attribute(p, FR_MLIR_UNIT);
    FR_PUSH(p->arena, entries, entry);
  }
}

void fr_mlir_accept_attributes(fr_mlir_parser *p, fr_mlir_op *op) {
  if (fr_mlir_peek(p, "{") && !fr_mlir_peek(p, "{-#")) fr_mlir_parse_dictionary(p, &op->attributes);
}

void fr_mlir_accept_keyword_attributes(fr_mlir_parser *p, fr_mlir_op *op) {
  if (fr_mlir_accept(p, "attributes")) fr_mlir_parse_dictionary(p, &op->attributes);
}

static const fr_mlir_type *accept_type(fr_mlir_parser *p) {
  return fr_mlir_accept(p, ":") ? fr_mlir_parse_type(p) : NULL;
}

static const fr_mlir_attribute *accept_bool(fr_mlir_parser *p) {
  bool is_true = fr_mlir_accept(p, "true");
  if (!is_true && !fr_mlir_accept(p, "false")) return NULL;
  return fr_mlir_make_number(p, (fr_mlir_number){.integer = is_true, .number = is_true},
                             fr_mlir_type_from(p, "i1"));
}

// "<i64: 1, 2>" or "<i64>".
static const fr_mlir_attribute *parse_typed_array(fr_mlir_parser *p) {
  fr_mlir_attribute *array = fr_mlir_new_attribute(p, FR_MLIR_ARRAY);
  fr_mlir_expect(p, "<");
  const fr_mlir_type *type = fr_mlir_parse_type(p);
  if (fr_mlir_accept(p, ">")) return array;
  FR_MLIR_LIST (p, ":", ">") {
    const fr_mlir_attribute *item = accept_bool(p);
    FR_PUSH(p->arena, &array->items,
            item ? item : fr_mlir_make_number(p, fr_mlir_parse_number(p), type));
  }
  return array;
}

static const fr_mlir_attribute *parse_opaque(fr_mlir_parser *p, const char *name) {
  fr_mlir_attribute *attribute = fr_mlir_new_attribute(p, FR_MLIR_OPAQUE);
  attribute->string = name;
  attribute->body = fr_mlir_peek(p, "<") ? fr_mlir_skip_brackets(p) : "";
  attribute->type = accept_type(p);
  return attribute;
}

static const fr_mlir_attribute *parse_alias_or_opaque(fr_mlir_parser *p) {
  fr_mlir_cursor start = p->cursor;
  const char *name = fr_mlir_parse_name(p, '#');
  if (strchr(name, '.') || fr_mlir_peek(p, "<")) return parse_opaque(p, name);
  const fr_mlir_attribute *aliased = fr_map_get_name(&p->attribute_aliases, name);
  if (aliased) return aliased;
  p->cursor = start;
  fr_mlir_syntax_error(p, "the attribute #%s is not defined", name);
}

static const fr_mlir_attribute *parse_symbol_path(fr_mlir_parser *p) {
  const char *name;
  do name = fr_mlir_parse_symbol(p);
  while (fr_mlir_accept(p, "::"));
  return make_named(p, FR_MLIR_SYMBOL, name);
}

// What starts with a keyword, or else a type.
static const fr_mlir_attribute *parse_keyword_attribute(fr_mlir_parser *p) {
  if (fr_mlir_peek(p, "true") || fr_mlir_peek(p, "false")) return accept_bool(p);
  if (fr_mlir_peek(p, "loc")) return fr_mlir_accept_location(p);
  if (fr_mlir_accept(p, "unit")) return fr_mlir_new_attribute(p, FR_MLIR_UNIT);
  if (fr_mlir_accept(p, "dense")) return fr_mlir_parse_dense(p);
  if (fr_mlir_accept(p, "dense_resource")) return fr_mlir_parse_dense_resource(p);
  if (fr_mlir_accept(p, "array")) return parse_typed_array(p);
  if (fr_mlir_accept(p, "affine_map")) return fr_mlir_parse_affine_map(p);
  if (fr_mlir_peek(p, "affine_set") || fr_mlir_peek(p, "strided") || fr_mlir_peek(p, "sparse"))
    return parse_opaque(p, fr_mlir_parse_word(p));
  fr_mlir_attribute *attribute = fr_mlir_new_attribute(p, FR_MLIR_TYPE);
  attribute->type = fr_mlir_parse_type(p);
  return attribute;
}

static const fr_mlir_attribute *parse_any(fr_mlir_parser *p) {
  char first = fr_mlir_char(p, 0);
  if (first == '"') return fr_mlir_make_string(p, fr_mlir_parse_string(p));
  if (first == '@') return parse_symbol_path(p);
  if (first == '#') return parse_alias_or_opaque(p);
  if (first == '-' || fr_mlir_is_digit(first)) {
    fr_mlir_number number = fr_mlir_parse_number(p);
    return fr_mlir_make_number(p, number, accept_type(p));
  }
  if (first == '[') {
    fr_mlir_attribute *array = fr_mlir_new_attribute(p, FR_MLIR_ARRAY);
    FR_MLIR_LIST (p, "[", "]") FR_PUSH(p->arena, &array->items, fr_mlir_parse_attribute(p));
    return array;
  }
  if (first != '{') return parse_keyword_attribute(p);
  fr_mlir_attribute *dictionary = fr_mlir_new_attribute(p, FR_MLIR_DICTIONARY);
  fr_mlir_parse_dictionary(p, &dictionary->entries);
  return dictionary;
}

const fr_mlir_attribute *fr_mlir_parse_attribute(fr_mlir_parser *p) {
  fr_mlir_descend(p);
  const fr_mlir_attribute *attribute = parse_any(p);
  fr_mlir_ascend(p);
  return attribute;
}
