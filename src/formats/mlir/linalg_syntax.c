// linalg_syntax.c: the custom forms of the ops that have "ins" and "outs": those of linalg,
// tm_tensor and iree_linalg_ext. A named op gets no region here, as its name says what it does.
#include "formats/mlir/operand_syntax.h"

#include <string.h>

// "keyword(%a, %b : A, B)", if it is next. Returns how many operands it added.
static int accept_group(fr_mlir_parser *p, fr_mlir_op *op, const char *keyword) {
  if (!fr_mlir_accept(p, keyword)) return 0;
  fr_mlir_expect(p, "(");
  int count = fr_mlir_parse_operands(p, op);
  if (fr_mlir_accept(p, ":")) fr_mlir_parse_types(p);
  fr_mlir_expect(p, ")");
  return count;
}

// Returns the number of inputs.
static int parse_groups(fr_mlir_parser *p, fr_mlir_op *op) {
  int64_t counts[2];
  counts[0] = accept_group(p, op, "ins");
  counts[1] = accept_group(p, op, "outs");
  if (counts[1] == 0) fr_mlir_syntax_error(p, "expected 'outs' and its operands");
  fr_mlir_set(p, op, "operandSegmentSizes", fr_mlir_make_integers(p, counts, 2));
  return (int)counts[0];
}

// "name = value", "name(value)" or "name"
static void parse_setting(fr_mlir_parser *p, fr_mlir_op *op) {
  const char *name = fr_mlir_parse_word(p);
  bool is_bracketed = fr_mlir_accept(p, "(");
  bool has_value = is_bracketed || fr_mlir_accept(p, "=");
  fr_mlir_set(p, op, name,
              has_value ? fr_mlir_parse_attribute(p) : fr_mlir_new_attribute(p, FR_MLIR_UNIT));
  if (is_bracketed) fr_mlir_expect(p, ")");
}

// The attributes ahead of "ins": bare, in braces or in angle brackets.
static void parse_settings(fr_mlir_parser *p, fr_mlir_op *op) {
  while (!fr_mlir_peek(p, "ins") && !fr_mlir_peek(p, "outs")) {
    if (fr_mlir_peek(p, "{"))
      fr_mlir_accept_attributes(p, op);
    else if (fr_mlir_peek(p, "<"))
      FR_MLIR_LIST (p, "<", ">") parse_setting(p, op);
    else
      parse_setting(p, op);
  }
}

static void parse_named(fr_mlir_parser *p, fr_mlir_op *op) {
  parse_settings(p, op);
  parse_groups(p, op);
  fr_mlir_accept_attributes(p, op);
  fr_mlir_accept_results(p, op);
}

static void parse_with_body(fr_mlir_parser *p, fr_mlir_op *op) {
  parse_settings(p, op);
  parse_groups(p, op);
  if (fr_mlir_accept(p, "attrs")) {
    fr_mlir_expect(p, "=");
    fr_mlir_accept_attributes(p, op);
  }
  if (fr_mlir_peek(p, "{")) fr_mlir_parse_region(p, op, NULL);
  fr_mlir_accept_results(p, op);
}

// "ins(...) outs(...) dimensions = [1]", whose results have the types of its outputs. Returns the
// number of inputs.
static int parse_implied_results(fr_mlir_parser *p, fr_mlir_op *op) {
  int input_count = parse_groups(p, op);
  for (int i = input_count; i < op->operands.count; i++)
    if (op->operands.items[i]->type->kind == FR_MLIR_TENSOR_TYPE)
      fr_mlir_add_result(p, op, op->operands.items[i]->type);
  static const char *const lists[] = {"dimensions", "permutation"};
  for (size_t i = 0; i < FR_COUNT(lists); i++) {
    if (!fr_mlir_accept(p, lists[i])) continue;
    fr_mlir_expect(p, "=");
    fr_mlir_set(p, op, lists[i], fr_mlir_parse_attribute(p));
  }
  fr_mlir_accept_attributes(p, op);
  return input_count;
}

static void parse_rearrangement(fr_mlir_parser *p, fr_mlir_op *op) { parse_implied_results(p, op); }

static const fr_mlir_value *new_element(fr_mlir_parser *p, const fr_mlir_value *tensor) {
  if (!tensor->type->element) fr_mlir_syntax_error(p, "%%%s is not a tensor", tensor->name);
  return fr_mlir_new_value(p, tensor->type->element);
}

// The body that "{ arith.addf }" stands for. A reduction's op takes the output first.
static void add_short_body(fr_mlir_parser *p, fr_mlir_op *op, fr_mlir_op *step, int input_count) {
  fr_arena *arena = fr_mlir_arena(p);
  fr_mlir_block *block = FR_NEW(arena, fr_mlir_block, 1);
  block->label = "";
  FR_EACH (operand, &op->operands) FR_PUSH(arena, &block->arguments, new_element(p, *operand));
  const fr_mlir_value *output = block->arguments.items[input_count];
  if (strcmp(op->name, "linalg.reduce") == 0) FR_PUSH(arena, &step->operands, output);
  for (int i = 0; i < input_count; i++) FR_PUSH(arena, &step->operands, block->arguments.items[i]);
  fr_mlir_add_result(p, step, output->type);
  fr_mlir_op *yield = fr_mlir_new_op(p, "linalg.yield");
  yield->operands = step->results;
  FR_PUSH(arena, &block->ops, step);
  FR_PUSH(arena, &block->ops, yield);
  fr_mlir_region *region = FR_NEW(arena, fr_mlir_region, 1);
  FR_PUSH(arena, &region->blocks, block);
  FR_PUSH(arena, &op->regions, region);
}

// linalg.map and linalg.reduce, with either one op in front or a body behind.
static void parse_applied(fr_mlir_parser *p, fr_mlir_op *op) {
  if (fr_mlir_accept(p, "{")) {
    fr_mlir_op *step = fr_mlir_new_op(p, fr_mlir_parse_word(p));
    fr_mlir_accept_attributes(p, step);
    fr_mlir_expect(p, "}");
    add_short_body(p, op, step, parse_implied_results(p, op));
    return;
  }
  parse_implied_results(p, op);
  fr_mlir_values arguments = {0};
  FR_MLIR_LIST (p, "(", ")") FR_PUSH(fr_mlir_arena(p), &arguments, fr_mlir_parse_typed_argument(p));
  fr_mlir_parse_region(p, op, &arguments);
}

// "0 : index"
static void parse_index(fr_mlir_parser *p, fr_mlir_op *op) {
  fr_mlir_set(p, op, "dim", fr_mlir_make_integer(p, fr_mlir_parse_integer(p)));
  fr_mlir_parse_plain(p, op);
}

const fr_mlir_syntax fr_mlir_linalg_syntax[] = {
    {"iree_linalg_ext.attention", parse_with_body},
    {"iree_linalg_ext.index", parse_index},
    {"iree_linalg_ext.scan", parse_with_body},
    {"iree_linalg_ext.scatter", parse_with_body},
    {"iree_linalg_ext.sort", parse_with_body},
    {"iree_linalg_ext.yield", fr_mlir_parse_terminator},
    {"linalg.batch_*", parse_named},
    {"linalg.broadcast", parse_rearrangement},
    {"linalg.contract", parse_named},
    {"linalg.conv_*", parse_named},
    {"linalg.copy", parse_named},
    {"linalg.depthwise_*", parse_named},
    {"linalg.dot", parse_named},
    {"linalg.fill", parse_named},
    {"linalg.generic", parse_with_body},
    {"linalg.index", parse_index},
    {"linalg.map", parse_applied},
    {"linalg.mat*", parse_named},
    {"linalg.mmt4d", parse_named},
    {"linalg.pooling_*", parse_named},
    {"linalg.quantized_*", parse_named},
    {"linalg.reduce", parse_applied},
    {"linalg.softmax", parse_named},
    {"linalg.transpose", parse_rearrangement},
    {"linalg.vecmat", parse_named},
    {"linalg.yield", fr_mlir_parse_terminator},
    {"tm_tensor.attention", parse_with_body},
    {"tm_tensor.scan", parse_with_body},
    {"tm_tensor.scatter", parse_with_body},
    {"tm_tensor.sort", parse_with_body},
    {"tm_tensor.yield", fr_mlir_parse_terminator},
    {0},
};
