// values.c: makes values, and ties each use of a name to its definition.
#include "formats/mlir/parser.h"

#include "base/budget.h"

#include <string.h>

typedef struct fr_mlir_definition {
  const char *name;
  const fr_mlir_value *const *values;
  int count;
  int position;                            // among the parser's visible definitions
  const struct fr_mlir_definition *hidden; // the one of this name in a region around
} fr_mlir_definition;

fr_mlir_value *fr_mlir_new_value(fr_mlir_parser *p, const fr_mlir_type *type) {
  fr_mlir_value value = {p->module->value_count++, "", .type = type};
  return FR_COPY(p->arena, fr_mlir_value, &value, 1);
}

fr_mlir_value *fr_mlir_parse_argument_name(fr_mlir_parser *p) {
  fr_mlir_value *value = fr_mlir_new_value(p, fr_mlir_type_from(p, "none"));
  value->name = fr_mlir_parse_name(p, '%');
  return value;
}

void fr_mlir_add_result(fr_mlir_parser *p, fr_mlir_op *op, const fr_mlir_type *type) {
  fr_mlir_value *value = fr_mlir_new_value(p, type);
  value->op = op;
  FR_PUSH(p->arena, &op->results, value);
}

void fr_mlir_add_results(fr_mlir_parser *p, fr_mlir_op *op, fr_mlir_types types) {
  FR_EACH (type, &types) fr_mlir_add_result(p, op, *type);
}

// ---- Scopes

void fr_mlir_define(fr_mlir_parser *p, const char *name, const fr_mlir_value *const *values,
                    int count) {
  const fr_mlir_definition *hidden = fr_map_get_name(&p->definitions, name);
  if (hidden && hidden->position >= p->first_in_region)
    fr_mlir_syntax_error(p, "the value %%%s is defined twice", name);
  fr_mlir_definition *definition = FR_NEW(p->arena, fr_mlir_definition, 1);
  *definition = (fr_mlir_definition){name, values, count, p->visible.count, hidden};
  fr_map_put_name(p->arena, &p->definitions, name, definition);
  FR_PUSH(p->arena, &p->visible, definition);
}

int fr_mlir_open_scope(fr_mlir_parser *p) {
  int outer = p->first_in_region;
  p->first_in_region = p->visible.count;
  return outer;
}

void fr_mlir_close_scope(fr_mlir_parser *p, int outer) {
  while (p->visible.count > p->first_in_region) {
    const fr_mlir_definition *definition = p->visible.items[--p->visible.count];
    fr_map_put_name(p->arena, &p->definitions, definition->name, definition->hidden);
  }
  p->first_in_region = outer;
}

// ---- Uses

const fr_mlir_value *fr_mlir_parse_use(fr_mlir_parser *p) {
  fr_mlir_cursor start = p->cursor;
  const char *name = fr_mlir_parse_name(p, '%');
  bool is_numbered = fr_mlir_peek(p, "#") && fr_mlir_is_digit(fr_mlir_char(p, 1));
  int64_t number = is_numbered && fr_mlir_accept(p, "#") ? fr_mlir_parse_integer(p) : 0;
  const fr_mlir_definition *definition = fr_map_get_name(&p->definitions, name);
  if (definition && number >= 0 && number < definition->count) {
    ((fr_mlir_value *)definition->values[number])->is_used = true;
    return definition->values[number];
  }
  const char *use = fr_mlir_text_since(p, start.at);
  p->cursor = start;
  fr_mlir_syntax_error(p, "the value %s is not defined", use);
}

void fr_mlir_parse_operand(fr_mlir_parser *p, fr_mlir_op *op) {
  FR_PUSH(p->arena, &op->operands, fr_mlir_parse_use(p));
}

bool fr_mlir_at_definition(fr_mlir_parser *p) {
  fr_mlir_cursor start = p->cursor;
  bool has_names = false;
  do {
    has_names = fr_mlir_peek(p, "%");
    if (has_names) fr_mlir_advance(p, 1 + fr_mlir_name_length(p, 1));
    if (has_names && fr_mlir_accept(p, ":")) fr_mlir_advance(p, fr_mlir_name_length(p, 0));
  } while (has_names && fr_mlir_accept(p, ","));
  bool is_definition = has_names && fr_mlir_peek(p, "=");
  fr_spend(p->arena,
           (uint64_t)(p->cursor.at - start.at)); // it may be asked at every line of a list
  p->cursor = start;
  return is_definition;
}

// Takes a comma if a value follows it.
static bool accept_comma_before_value(fr_mlir_parser *p) {
  fr_mlir_cursor start = p->cursor;
  if (fr_mlir_accept(p, ",") && fr_mlir_peek(p, "%")) return true;
  p->cursor = start;
  return false;
}

int fr_mlir_parse_operands(fr_mlir_parser *p, fr_mlir_op *op) {
  if (!fr_mlir_peek(p, "%") || (fr_mlir_at_end_of_op(p) && fr_mlir_at_definition(p))) return 0;
  int before = op->operands.count;
  do fr_mlir_parse_operand(p, op);
  while (accept_comma_before_value(p));
  return op->operands.count - before;
}
