// torch_syntax.c: the custom forms of the torch and torch_c dialects.
#include "formats/mlir/parser.h"

#include <string.h>

// What follows the last "." or "_" of an op's name: the type in torch.constant.int, torch_c.to_i64.
static const char *last_part(const fr_mlir_op *op) {
  const char *part = op->name + strlen(op->name);
  while (part[-1] != '.' && part[-1] != '_') part--;
  return part;
}

static void add_torch_result(fr_mlir_parser *p, fr_mlir_op *op, const char *type) {
  fr_mlir_add_result(p, op, fr_mlir_type_from(p, fr_format(p->arena, "!torch.%s", type)));
}

// torch.constant.int 1, torch.constant.str "a", torch.constant.none
static void parse_constant(fr_mlir_parser *p, fr_mlir_op *op) {
  const char *type = last_part(op);
  if (strcmp(type, "float") == 0) {
    fr_mlir_number number = fr_mlir_parse_number(p);
    fr_mlir_set(p, op, "value", fr_mlir_make_number(p, number, fr_mlir_type_from(p, "f64")));
  } else if (strcmp(type, "none") != 0) {
    fr_mlir_set(p, op, "value", fr_mlir_parse_attribute(p));
  }
  fr_mlir_accept_attributes(p, op);
  add_torch_result(p, op, strcmp(type, "device") == 0 ? "Device" : type);
}

// torch.vtensor.literal(dense<...> : T) : R
static void parse_literal(fr_mlir_parser *p, fr_mlir_op *op) {
  fr_mlir_expect(p, "(");
  fr_mlir_set(p, op, "value", fr_mlir_parse_attribute(p));
  fr_mlir_expect(p, ")");
  fr_mlir_parse_plain(p, op);
}

// torch.operator "name"(%a, ...) {...} : (T, ...) -> R {region}, {region}
static void parse_operator(fr_mlir_parser *p, fr_mlir_op *op) {
  fr_mlir_set(p, op, "name", fr_mlir_make_string(p, fr_mlir_parse_string(p)));
  FR_MLIR_LIST (p, "(", ")") fr_mlir_parse_operand(p, op);
  fr_mlir_accept_attributes(p, op);
  fr_mlir_expect(p, ":");
  if (!fr_mlir_peek(p, "(")) fr_mlir_expected(p, "a function type");
  fr_mlir_add_results(p, op, fr_mlir_parse_type(p)->results);
  if (!fr_mlir_peek(p, "{")) return;
  do fr_mlir_parse_region(p, op, NULL);
  while (fr_mlir_accept(p, ","));
}

// ---- Control flow

// torch.prim.If %condition -> (T, ...) {...} else {...}
static void parse_if(fr_mlir_parser *p, fr_mlir_op *op) {
  fr_mlir_parse_operand(p, op);
  if (fr_mlir_accept(p, "->")) fr_mlir_add_results(p, op, fr_mlir_parse_types(p));
  fr_mlir_parse_region(p, op, NULL);
  fr_mlir_expect(p, "else");
  fr_mlir_parse_region(p, op, NULL);
  fr_mlir_accept_attributes(p, op);
}

// torch.prim.Loop %count, %condition, init(%a, ...) {...} : (T, ...) -> (T, ...)
static void parse_loop(fr_mlir_parser *p, fr_mlir_op *op) {
  fr_mlir_parse_operands(p, op);
  fr_mlir_expect(p, ",");
  fr_mlir_expect(p, "init");
  FR_MLIR_LIST (p, "(", ")") fr_mlir_parse_operand(p, op);
  fr_mlir_parse_region(p, op, NULL);
  fr_mlir_parse_plain(p, op);
}

// torch.prim.Loop.condition %condition, iter(%a, ... : T, ...)
static void parse_loop_condition(fr_mlir_parser *p, fr_mlir_op *op) {
  fr_mlir_parse_operand(p, op);
  fr_mlir_expect(p, ",");
  fr_mlir_expect(p, "iter");
  fr_mlir_expect(p, "(");
  fr_mlir_parse_plain(p, op);
  fr_mlir_expect(p, ")");
  fr_mlir_accept_attributes(p, op);
}

// torch.runtime.assert %condition, "message"
static void parse_assert(fr_mlir_parser *p, fr_mlir_op *op) {
  fr_mlir_parse_operand(p, op);
  fr_mlir_expect(p, ",");
  fr_mlir_set(p, op, "message", fr_mlir_make_string(p, fr_mlir_parse_string(p)));
  fr_mlir_accept_attributes(p, op);
}

// ---- Sizes, state and casts

// torch.symbolic_int "s0" {...} : !torch.int
static void parse_symbolic_int(fr_mlir_parser *p, fr_mlir_op *op) {
  fr_mlir_set(p, op, "symbol_name", fr_mlir_make_string(p, fr_mlir_parse_string(p)));
  fr_mlir_parse_plain(p, op);
}

// torch.bind_symbolic_shape %tensor, [%s, ...], affine_map<...> : T
static void parse_bind_shape(fr_mlir_parser *p, fr_mlir_op *op) {
  fr_mlir_parse_operand(p, op);
  fr_mlir_expect(p, ",");
  FR_MLIR_LIST (p, "[", "]") fr_mlir_parse_operand(p, op);
  fr_mlir_expect(p, ",");
  fr_mlir_set(p, op, "shape_expressions", fr_mlir_parse_attribute(p));
  fr_mlir_parse_plain(p, op);
}

// torch.overwrite.tensor.contents %new overwrites %old : T, T
static void parse_overwrite(fr_mlir_parser *p, fr_mlir_op *op) {
  fr_mlir_parse_operand(p, op);
  fr_mlir_expect(p, "overwrites");
  fr_mlir_parse_plain(p, op);
}

// torch_c.to_i64 %a
static void parse_to_scalar(fr_mlir_parser *p, fr_mlir_op *op) {
  fr_mlir_parse_operand(p, op);
  fr_mlir_accept_attributes(p, op);
  fr_mlir_add_result(p, op, fr_mlir_type_from(p, last_part(op)));
}

// torch_c.from_i64 %a
static void parse_from_scalar(fr_mlir_parser *p, fr_mlir_op *op) {
  const char *type = last_part(op);
  fr_mlir_parse_operand(p, op);
  fr_mlir_accept_attributes(p, op);
  add_torch_result(p, op, *type == 'f' ? "float" : strcmp(type, "i1") == 0 ? "bool" : "int");
}

const fr_mlir_syntax fr_mlir_torch_syntax[] = {
    {"torch.aten.*", fr_mlir_parse_plain},
    {"torch.prim.*", fr_mlir_parse_plain},
    {"torch.prims.*", fr_mlir_parse_plain},
    {"torch.quantized.*", fr_mlir_parse_plain},
    {"torch.quantized_decomposed.*", fr_mlir_parse_plain},
    {"torch.torchvision.*", fr_mlir_parse_plain},
    {"torch.copy.*", fr_mlir_parse_plain},
    {"torch.derefine", fr_mlir_parse_plain},
    {"torch.tensor_static_info_cast", fr_mlir_parse_plain},
    {"torch.constant.*", parse_constant},
    {"torch.vtensor.literal", parse_literal},
    {"torch.tensor.literal", parse_literal},
    {"torch.operator", parse_operator},
    {"torch.operator_terminator", fr_mlir_parse_terminator},
    {"torch.prim.If", parse_if},
    {"torch.prim.If.yield", fr_mlir_parse_terminator},
    {"torch.prim.Loop", parse_loop},
    {"torch.prim.Loop.condition", parse_loop_condition},
    {"torch.runtime.assert", parse_assert},
    {"torch.symbolic_int", parse_symbolic_int},
    {"torch.bind_symbolic_shape", parse_bind_shape},
    {"torch.overwrite.tensor.contents", parse_overwrite},
    {"torch_c.to_builtin_tensor", fr_mlir_parse_plain},
    {"torch_c.from_builtin_tensor", fr_mlir_parse_plain},
    {"torch_c.to_i1", parse_to_scalar},
    {"torch_c.to_i64", parse_to_scalar},
    {"torch_c.to_f64", parse_to_scalar},
    {"torch_c.from_i1", parse_from_scalar},
    {"torch_c.from_i64", parse_from_scalar},
    {"torch_c.from_f64", parse_from_scalar},
    // TorchScript's objects have forms of their own, and no meaning here.
    {"torch.prim.CallMethod", NULL},
    {"torch.prim.DictConstruct", NULL},
    {"torch.prim.GetAttr", NULL},
    {"torch.prim.Print", NULL},
    {"torch.prim.SetAttr", NULL},
    {0},
};
