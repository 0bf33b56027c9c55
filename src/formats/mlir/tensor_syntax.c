// tensor_syntax.c: the custom forms of the tensor dialect.
#include "formats/mlir/operand_syntax.h"

// "{attributes} : type"
static const fr_mlir_type *parse_first_type(fr_mlir_parser *p, fr_mlir_op *op) {
  fr_mlir_accept_attributes(p, op);
  fr_mlir_expect(p, ":");
  return fr_mlir_parse_type(p);
}

// The same, then "into type" or "to type".
static const fr_mlir_type *parse_second_type(fr_mlir_parser *p, fr_mlir_op *op) {
  parse_first_type(p, op);
  if (!fr_mlir_accept(p, "into")) fr_mlir_expect(p, "to");
  return fr_mlir_parse_type(p);
}

// "%tensor, %axis : type"
static void parse_query(fr_mlir_parser *p, fr_mlir_op *op) {
  fr_mlir_accept_attributes(p, op);
  fr_mlir_parse_operands(p, op);
  parse_first_type(p, op);
  fr_mlir_add_result(p, op, fr_mlir_type_from(p, "index"));
}

// "(%sizes) : type"
static void parse_empty(fr_mlir_parser *p, fr_mlir_op *op) {
  fr_mlir_parse_bracketed_operands(p, op, "(", ")");
  fr_mlir_add_result(p, op, parse_first_type(p, op));
}

// "%value[%sizes] : type"
static void parse_splat(fr_mlir_parser *p, fr_mlir_op *op) {
  fr_mlir_parse_operand(p, op);
  if (fr_mlir_peek(p, "[")) fr_mlir_parse_bracketed_operands(p, op, "[", "]");
  fr_mlir_add_result(p, op, parse_first_type(p, op));
}

// "%tensor[%indices] : type"
static void parse_extract(fr_mlir_parser *p, fr_mlir_op *op) {
  fr_mlir_parse_operand(p, op);
  fr_mlir_parse_bracketed_operands(p, op, "[", "]");
  const fr_mlir_type *type = parse_first_type(p, op);
  if (!type->element) fr_mlir_syntax_error(p, "%s is not a tensor type", type->text);
  fr_mlir_add_result(p, op, type->element);
}

// "%value into %tensor[%indices] : type"
static void parse_insert(fr_mlir_parser *p, fr_mlir_op *op) {
  fr_mlir_parse_operand(p, op);
  fr_mlir_expect(p, "into");
  parse_splat(p, op);
}

// "%tensor[offsets] [sizes] [strides] : type to type"
static void parse_slice(fr_mlir_parser *p, fr_mlir_op *op) {
  fr_mlir_parse_operand(p, op);
  fr_mlir_parse_mixed_list(p, op, "static_offsets", "[", "]");
  fr_mlir_parse_mixed_list(p, op, "static_sizes", "[", "]");
  fr_mlir_parse_mixed_list(p, op, "static_strides", "[", "]");
  const fr_mlir_type *type = parse_second_type(p, op);
  if (fr_mlir_named_result_count(p) > 0) fr_mlir_add_result(p, op, type);
}

static void parse_insert_slice(fr_mlir_parser *p, fr_mlir_op *op) {
  fr_mlir_parse_operand(p, op);
  fr_mlir_expect(p, "into");
  parse_slice(p, op);
}

// "%tensor [[0, 1], [2]] output_shape [sizes] : type into type"
static void parse_regrouping(fr_mlir_parser *p, fr_mlir_op *op) {
  fr_mlir_parse_operand(p, op);
  fr_mlir_set(p, op, "reassociation", fr_mlir_parse_attribute(p));
  if (fr_mlir_accept(p, "output_shape"))
    fr_mlir_parse_mixed_list(p, op, "static_output_shape", "[", "]");
  fr_mlir_add_result(p, op, parse_second_type(p, op));
}

// "%tensor(%shape) : (types) -> type"
static void parse_reshape(fr_mlir_parser *p, fr_mlir_op *op) {
  fr_mlir_parse_operand(p, op);
  fr_mlir_parse_bracketed_operands(p, op, "(", ")");
  fr_mlir_parse_plain(p, op);
}

// "dim(1) %a, %b : (types) -> type"
static void parse_concat(fr_mlir_parser *p, fr_mlir_op *op) {
  fr_mlir_expect(p, "dim");
  fr_mlir_parse_bracketed_integer(p, op, "dim", "(", ")");
  fr_mlir_parse_plain(p, op);
}

// "%tensor nofold low[sizes] high[sizes] {body} : type to type"
static void parse_pad(fr_mlir_parser *p, fr_mlir_op *op) {
  fr_mlir_parse_operand(p, op);
  fr_mlir_accept(p, "nofold");
  fr_mlir_expect(p, "low");
  fr_mlir_parse_mixed_list(p, op, "static_low", "[", "]");
  fr_mlir_expect(p, "high");
  fr_mlir_parse_mixed_list(p, op, "static_high", "[", "]");
  fr_mlir_parse_region(p, op, NULL);
  fr_mlir_add_result(p, op, parse_second_type(p, op));
}

// "%sizes {body} : type"
static void parse_generate(fr_mlir_parser *p, fr_mlir_op *op) {
  fr_mlir_parse_operands(p, op);
  fr_mlir_parse_region(p, op, NULL);
  fr_mlir_add_result(p, op, parse_first_type(p, op));
}

const fr_mlir_syntax fr_mlir_tensor_syntax[] = {
    {"builtin.unrealized_conversion_cast", fr_mlir_parse_plain},
    {"tensor.bitcast", fr_mlir_parse_plain},
    {"tensor.cast", fr_mlir_parse_plain},
    {"tensor.collapse_shape", parse_regrouping},
    {"tensor.concat", parse_concat},
    {"tensor.dim", parse_query},
    {"tensor.empty", parse_empty},
    {"tensor.expand_shape", parse_regrouping},
    {"tensor.extract", parse_extract},
    {"tensor.extract_slice", parse_slice},
    {"tensor.from_elements", fr_mlir_parse_plain},
    {"tensor.generate", parse_generate},
    {"tensor.insert", parse_insert},
    {"tensor.insert_slice", parse_insert_slice},
    {"tensor.pad", parse_pad},
    {"tensor.parallel_insert_slice", parse_insert_slice},
    {"tensor.rank", parse_query},
    {"tensor.reshape", parse_reshape},
    {"tensor.splat", parse_splat},
    {"tensor.yield", fr_mlir_parse_terminator},
    {0},
};
