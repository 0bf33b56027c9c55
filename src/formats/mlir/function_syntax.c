// function_syntax.c: the custom forms of modules, functions, calls and globals.
#include "formats/mlir/parser.h"

#include "base/budget.h"

#include <string.h>

static void accept_visibility(fr_mlir_parser *p, fr_mlir_op *op) {
  if (fr_mlir_peek(p, "private") || fr_mlir_peek(p, "public") || fr_mlir_peek(p, "nested"))
    fr_mlir_set(p, op, "sym_visibility", fr_mlir_make_string(p, fr_mlir_parse_word(p)));
}

static void parse_symbol_name(fr_mlir_parser *p, fr_mlir_op *op) {
  fr_mlir_set(p, op, "sym_name", fr_mlir_make_string(p, fr_mlir_parse_symbol(p)));
}

static void parse_reference(fr_mlir_parser *p, fr_mlir_op *op, const char *name) {
  if (!fr_mlir_peek(p, "@")) fr_mlir_expected(p, "a name that starts with '@'");
  fr_mlir_set(p, op, name, fr_mlir_parse_attribute(p));
}

static void set_type(fr_mlir_parser *p, fr_mlir_op *op, const char *name,
                     const fr_mlir_type *type) {
  fr_mlir_attribute *attribute = fr_mlir_new_attribute(p, FR_MLIR_TYPE);
  attribute->type = type;
  fr_mlir_set(p, op, name, attribute);
}

// module @name attributes {...} {...}
static void parse_module(fr_mlir_parser *p, fr_mlir_op *op) {
  if (fr_mlir_peek(p, "@")) parse_symbol_name(p, op);
  fr_mlir_accept_keyword_attributes(p, op);
  fr_mlir_parse_region(p, op, NULL);
}

// ---- Functions

// Those of an argument or a result do not change what a function computes.
static void skip_attributes(fr_mlir_parser *p) {
  if (fr_mlir_peek(p, "{")) fr_mlir_skip_brackets(p);
}

// A type, or in the util dialect "%a" or "%a as T" for a result that reuses the memory of one of
// `inputs`.
static const fr_mlir_type *parse_result(fr_mlir_parser *p, const fr_mlir_values *inputs) {
  if (!fr_mlir_peek(p, "%")) return fr_mlir_parse_type(p);
  const char *name = fr_mlir_parse_name(p, '%');
  if (fr_mlir_accept(p, "#")) fr_mlir_parse_integer(p);
  if (fr_mlir_accept(p, "as")) return fr_mlir_parse_type(p);
  fr_spend(p->arena, FR_STEP_COST * (uint64_t)inputs->count);
  FR_EACH (input, inputs)
    if (strcmp((*input)->name, name) == 0) return (*input)->type;
  fr_mlir_syntax_error(p, "%%%s is none of the inputs", name);
}

static fr_mlir_types parse_results(fr_mlir_parser *p, const fr_mlir_values *inputs) {
  fr_mlir_types types = {0};
  if (!fr_mlir_accept(p, "->")) return types;
  if (!fr_mlir_peek(p, "(")) {
    FR_PUSH(p->arena, &types, parse_result(p, inputs));
    return types;
  }
  FR_MLIR_LIST (p, "(", ")") {
    FR_PUSH(p->arena, &types, parse_result(p, inputs));
    skip_attributes(p);
  }
  return types;
}

// func.func private @name(%a: T {...}, ...) -> (T {...}, ...) attributes {...} {...}
// A declaration has no body, and may leave its arguments without names.
static void parse_function(fr_mlir_parser *p, fr_mlir_op *op) {
  accept_visibility(p, op);
  parse_symbol_name(p, op);
  fr_mlir_type *type = fr_mlir_new_type(p, FR_MLIR_FUNCTION_TYPE, "function");
  fr_mlir_values arguments = {0};
  fr_mlir_attribute *attributes = fr_mlir_new_attribute(p, FR_MLIR_ARRAY);
  const fr_mlir_attribute *none = fr_mlir_new_attribute(p, FR_MLIR_DICTIONARY);
  FR_MLIR_LIST (p, "(", ")") {
    fr_mlir_value *argument = fr_mlir_peek(p, "%") ? fr_mlir_parse_argument_name(p) : NULL;
    if (argument) fr_mlir_expect(p, ":");
    const fr_mlir_type *input = fr_mlir_parse_type(p);
    FR_PUSH(p->arena, &attributes->items, fr_mlir_peek(p, "{") ? fr_mlir_parse_attribute(p) : none);
    fr_mlir_accept_location(p);
    FR_PUSH(p->arena, &type->inputs, input);
    if (!argument) continue;
    argument->type = input;
    FR_PUSH(p->arena, &arguments, argument);
  }
  type->results = parse_results(p, &arguments);
  set_type(p, op, "function_type", type);
  fr_mlir_set(p, op, "arg_attrs", attributes);
  fr_mlir_accept_keyword_attributes(p, op);
  if (fr_mlir_peek(p, "{") && !fr_mlir_peek(p, "{-#"))
    fr_mlir_parse_region(p, op, &arguments);
  else
    FR_PUSH(p->arena, &op->regions, FR_NEW(p->arena, fr_mlir_region, 1));
}

// call @name(%a, ...) {...} : (T, ...) -> (T, ...)
static void parse_call(fr_mlir_parser *p, fr_mlir_op *op) {
  parse_reference(p, op, "callee");
  FR_MLIR_LIST (p, "(", ")") fr_mlir_parse_operand(p, op);
  fr_mlir_accept_attributes(p, op);
  fr_mlir_expect(p, ":");
  fr_mlir_skip_brackets(p);
  fr_mlir_add_results(p, op, parse_results(p, &op->operands));
}

// ---- Globals

// util.global private mutable @name {...} : T = value, where the type or the value may be missing.
static void parse_global(fr_mlir_parser *p, fr_mlir_op *op) {
  accept_visibility(p, op);
  if (fr_mlir_accept(p, "mutable"))
    fr_mlir_set(p, op, "is_mutable", fr_mlir_new_attribute(p, FR_MLIR_UNIT));
  parse_symbol_name(p, op);
  fr_mlir_accept_attributes(p, op);
  const fr_mlir_type *type = fr_mlir_accept(p, ":") ? fr_mlir_parse_type(p) : NULL;
  if (!type || fr_mlir_peek(p, "=")) {
    fr_mlir_expect(p, "=");
    const fr_mlir_attribute *value = fr_mlir_parse_attribute(p);
    fr_mlir_set(p, op, "initial_value", value);
    if (!type) type = fr_mlir_accept(p, ":") ? fr_mlir_parse_type(p) : value->type;
  }
  if (type) set_type(p, op, "type", type);
}

// util.initializer attributes {...} {...}
static void parse_initializer(fr_mlir_parser *p, fr_mlir_op *op) {
  fr_mlir_accept_keyword_attributes(p, op);
  fr_mlir_parse_region(p, op, NULL);
}

// util.global.load immutable @name : T
static void parse_load(fr_mlir_parser *p, fr_mlir_op *op) {
  fr_mlir_accept(p, "immutable");
  parse_reference(p, op, "global");
  fr_mlir_parse_plain(p, op);
}

// util.global.store %value, @name : T
static void parse_store(fr_mlir_parser *p, fr_mlir_op *op) {
  fr_mlir_parse_operand(p, op);
  fr_mlir_expect(p, ",");
  parse_reference(p, op, "global");
  fr_mlir_parse_plain(p, op);
}

const fr_mlir_syntax fr_mlir_function_syntax[] = {
    {"builtin.module", parse_module},
    {"func.func", parse_function},
    {"func.call", parse_call},
    {"func.return", fr_mlir_parse_terminator},
    {"util.func", parse_function},
    {"util.call", parse_call},
    {"util.return", fr_mlir_parse_terminator},
    {"util.initializer", parse_initializer},
    {"util.initializer.return", fr_mlir_parse_terminator},
    {"util.global", parse_global},
    {"util.global.load", parse_load},
    {"util.global.store", parse_store},
    {0},
};
