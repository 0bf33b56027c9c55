// control_syntax.c: the custom forms of the scf dialect, and of cf.assert.
#include "formats/mlir/operand_syntax.h"

#include <string.h>

// Reads a region, and adds the scf.yield that one without results may leave out.
static void parse_body(fr_mlir_parser *p, fr_mlir_op *op, const fr_mlir_values *arguments) {
  fr_arena *arena = fr_mlir_arena(p);
  fr_mlir_region *region = fr_mlir_parse_region(p, op, arguments);
  if (region->blocks.count == 0) {
    fr_mlir_block empty = {"", .arguments = arguments ? *arguments : (fr_mlir_values){0}};
    FR_PUSH(arena, &region->blocks, FR_COPY(arena, fr_mlir_block, &empty, 1));
  }
  fr_mlir_block *block = region->blocks.items[0];
  if (block->ops.count == 0 ||
      strcmp(block->ops.items[block->ops.count - 1]->name, "scf.yield") != 0)
    FR_PUSH(arena, &block->ops, fr_mlir_new_op(p, "scf.yield"));
}

// "(%argument = %initial, ...)"
static void parse_carried(fr_mlir_parser *p, fr_mlir_op *op, fr_mlir_values *arguments) {
  FR_MLIR_LIST (p, "(", ")") {
    fr_mlir_value *argument = fr_mlir_parse_argument_name(p);
    fr_mlir_expect(p, "=");
    fr_mlir_parse_operand(p, op);
    argument->type = op->operands.items[op->operands.count - 1]->type;
    FR_PUSH(fr_mlir_arena(p), arguments, argument);
  }
}

// "%i = %low to %high step %step iter_args(...) -> (types) : type {body}"
static void parse_for(fr_mlir_parser *p, fr_mlir_op *op) {
  if (fr_mlir_accept(p, "unsigned"))
    fr_mlir_set(p, op, "unsignedCmp", fr_mlir_new_attribute(p, FR_MLIR_UNIT));
  fr_mlir_value *counter = fr_mlir_parse_argument_name(p);
  static const char *const leads[] = {"=", "to", "step"};
  for (size_t i = 0; i < FR_COUNT(leads); i++) {
    fr_mlir_expect(p, leads[i]);
    fr_mlir_parse_operand(p, op);
  }
  counter->type = op->operands.items[0]->type;
  fr_mlir_values arguments = {0};
  FR_PUSH(fr_mlir_arena(p), &arguments, counter);
  if (fr_mlir_accept(p, "iter_args")) parse_carried(p, op, &arguments);
  fr_mlir_accept_results(p, op);
  if (fr_mlir_accept(p, ":")) fr_mlir_parse_type(p);
  parse_body(p, op, &arguments);
  fr_mlir_accept_attributes(p, op);
}

static void set_all(fr_mlir_parser *p, fr_mlir_op *op, const char *name, int count, int64_t value) {
  int64_t *values = FR_NEW(fr_mlir_arena(p), int64_t, count);
  for (int i = 0; i < count; i++) values[i] = value;
  fr_mlir_set(p, op, name, fr_mlir_make_integers(p, values, count));
}

// "(%i, %j) in (highs)" or "(%i, %j) = (lows) to (highs) step (steps)", then
// "shared_outs(...) -> (types) {body}"
static void parse_forall(fr_mlir_parser *p, fr_mlir_op *op) {
  fr_mlir_values arguments = {0};
  FR_MLIR_LIST (p, "(", ")") {
    fr_mlir_value *counter = fr_mlir_parse_argument_name(p);
    counter->type = fr_mlir_type_from(p, "index");
    FR_PUSH(fr_mlir_arena(p), &arguments, counter);
  }
  if (fr_mlir_accept(p, "in")) {
    set_all(p, op, "staticLowerBound", arguments.count, 0);
    fr_mlir_parse_mixed_list(p, op, "staticUpperBound", "(", ")");
    set_all(p, op, "staticStep", arguments.count, 1);
  } else {
    fr_mlir_expect(p, "=");
    fr_mlir_parse_mixed_list(p, op, "staticLowerBound", "(", ")");
    fr_mlir_expect(p, "to");
    fr_mlir_parse_mixed_list(p, op, "staticUpperBound", "(", ")");
    fr_mlir_expect(p, "step");
    fr_mlir_parse_mixed_list(p, op, "staticStep", "(", ")");
  }
  if (fr_mlir_accept(p, "shared_outs")) {
    parse_carried(p, op, &arguments);
    fr_mlir_accept_results(p, op);
    fr_mlir_parse_region(p, op, &arguments);
  } else {
    parse_body(p, op, &arguments);
  }
  fr_mlir_accept_attributes(p, op);
}

static void parse_in_parallel(fr_mlir_parser *p, fr_mlir_op *op) {
  fr_mlir_parse_region(p, op, NULL);
  fr_mlir_accept_attributes(p, op);
}

// "%condition -> (types) {body} else {body}"
static void parse_if(fr_mlir_parser *p, fr_mlir_op *op) {
  fr_mlir_parse_operand(p, op);
  fr_mlir_accept_results(p, op);
  parse_body(p, op, NULL);
  if (fr_mlir_accept(p, "else")) parse_body(p, op, NULL);
  fr_mlir_accept_attributes(p, op);
}

// "(%argument = %initial) : (types) -> (types) {before} do {after}"
static void parse_while(fr_mlir_parser *p, fr_mlir_op *op) {
  fr_mlir_values arguments = {0};
  if (fr_mlir_peek(p, "(")) parse_carried(p, op, &arguments);
  fr_mlir_expect(p, ":");
  fr_mlir_add_results(p, op, fr_mlir_parse_type(p)->results);
  fr_mlir_parse_region(p, op, &arguments);
  fr_mlir_expect(p, "do");
  fr_mlir_parse_region(p, op, NULL);
  fr_mlir_accept_keyword_attributes(p, op);
}

// "(%condition) %values : types"
static void parse_condition(fr_mlir_parser *p, fr_mlir_op *op) {
  fr_mlir_parse_bracketed_operands(p, op, "(", ")");
  fr_mlir_parse_terminator(p, op);
}

// "%condition, "message""
static void parse_assert(fr_mlir_parser *p, fr_mlir_op *op) {
  fr_mlir_parse_operand(p, op);
  fr_mlir_expect(p, ",");
  fr_mlir_set(p, op, "msg", fr_mlir_make_string(p, fr_mlir_parse_string(p)));
  fr_mlir_accept_attributes(p, op);
}

const fr_mlir_syntax fr_mlir_control_syntax[] = {
    {"cf.assert", parse_assert},
    {"scf.condition", parse_condition},
    {"scf.for", parse_for},
    {"scf.forall", parse_forall},
    {"scf.forall.in_parallel", parse_in_parallel},
    {"scf.if", parse_if},
    {"scf.while", parse_while},
    {"scf.yield", fr_mlir_parse_terminator},
    {0},
};
