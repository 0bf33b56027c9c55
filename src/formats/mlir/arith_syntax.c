// arith_syntax.c: the custom forms of the arith, math and affine ops.
#include "base/text.h"
#include "formats/mlir/operand_syntax.h"

#include <inttypes.h>
#include <string.h>

// Each list is in the order of the numbers that the generic form has for them.
static const char *const integer_predicates[] = {"eq",  "ne",  "slt", "sle", "sgt", "sge",
                                                 "ult", "ule", "ugt", "uge", NULL};
static const char *const float_predicates[] = {"false", "oeq", "ogt", "oge",  "olt", "ole",
                                               "one",   "ord", "ueq", "ugt",  "uge", "ult",
                                               "ule",   "une", "uno", "true", NULL};
static const char *const rounding_modes[] = {"to_nearest_even", "downward",        "upward",
                                             "toward_zero",     "to_nearest_away", NULL};

static int find_word(const char *const *words, const char *word) {
  for (int i = 0; words[i]; i++)
    if (strcmp(words[i], word) == 0) return i;
  return -1;
}

// "%a, %b fastmath<fast> {attributes} : types". Of the flags, only a rounding mode changes a value.
static fr_mlir_types parse_up_to_types(fr_mlir_parser *p, fr_mlir_op *op) {
  fr_mlir_parse_operands(p, op);
  for (const char *flag; (flag = fr_mlir_accept_word(p));) {
    int mode = find_word(rounding_modes, flag);
    if (mode >= 0) fr_mlir_set(p, op, "roundingmode", fr_mlir_make_integer(p, mode));
    if (fr_mlir_peek(p, "<")) fr_mlir_skip_brackets(p);
  }
  fr_mlir_accept_attributes(p, op);
  fr_mlir_expect(p, ":");
  fr_mlir_types types = fr_mlir_parse_types(p);
  if (types.count == 0) fr_mlir_syntax_error(p, "expected a type");
  return types;
}

static void parse_arithmetic(fr_mlir_parser *p, fr_mlir_op *op) {
  const fr_mlir_type *type = parse_up_to_types(p, op).items[0];
  if (fr_mlir_accept(p, "to")) type = fr_mlir_parse_type(p);
  for (int i = 0; i < fr_mlir_named_result_count(p); i++) fr_mlir_add_result(p, op, type);
}

static void parse_select(fr_mlir_parser *p, fr_mlir_op *op) {
  fr_mlir_types types = parse_up_to_types(p, op);
  fr_mlir_add_result(p, op, types.items[types.count - 1]);
}

// The result is i1, in the shape of the operands.
static void parse_test(fr_mlir_parser *p, fr_mlir_op *op) {
  const fr_mlir_type *type = parse_up_to_types(p, op).items[0];
  bool is_tensor = type->kind == FR_MLIR_TENSOR_TYPE;
  fr_text text = {.arena = fr_mlir_arena(p)};
  if (is_tensor) fr_print(&text, "tensor<%s", type->has_rank ? "" : "*x");
  FR_EACH (size, &type->sizes) {
    if (*size == FR_MLIR_DYNAMIC)
      fr_print(&text, "?x");
    else
      fr_print(&text, "%" PRId64 "x", *size);
  }
  fr_print(&text, "i1%s", is_tensor ? ">" : "");
  fr_mlir_add_result(p, op, fr_mlir_type_from(p, text.bytes));
}

static void parse_comparison(fr_mlir_parser *p, fr_mlir_op *op) {
  bool is_float = strcmp(op->name, "arith.cmpf") == 0;
  const char *word = fr_mlir_peek(p, "\"") ? fr_mlir_parse_string(p) : fr_mlir_parse_word(p);
  int predicate = find_word(is_float ? float_predicates : integer_predicates, word);
  if (predicate < 0) fr_mlir_syntax_error(p, "%s has no predicate '%s'", op->name, word);
  fr_mlir_set(p, op, "predicate", fr_mlir_make_integer(p, predicate));
  fr_mlir_expect(p, ",");
  parse_test(p, op);
}

// "%x to [%low, %high] : type"
static void parse_clamp(fr_mlir_parser *p, fr_mlir_op *op) {
  fr_mlir_parse_operand(p, op);
  fr_mlir_expect(p, "to");
  fr_mlir_parse_bracketed_operands(p, op, "[", "]");
  parse_arithmetic(p, op);
}

// "{attributes} value", and "-> type" where that differs from the value's.
static void parse_constant(fr_mlir_parser *p, fr_mlir_op *op) {
  fr_mlir_accept_attributes(p, op);
  const fr_mlir_attribute *value = fr_mlir_parse_attribute(p);
  if (!value->type) fr_mlir_syntax_error(p, "expected the constant's type");
  fr_mlir_set(p, op, "value", value);
  fr_mlir_add_result(p, op, fr_mlir_accept(p, "->") ? fr_mlir_parse_type(p) : value->type);
}

// "#map(%dims)[%symbols]"
static void parse_affine(fr_mlir_parser *p, fr_mlir_op *op) {
  fr_mlir_set(p, op, "map", fr_mlir_parse_attribute(p));
  fr_mlir_parse_bracketed_operands(p, op, "(", ")");
  if (fr_mlir_peek(p, "[")) fr_mlir_parse_bracketed_operands(p, op, "[", "]");
  fr_mlir_accept_attributes(p, op);
  fr_mlir_add_result(p, op, fr_mlir_type_from(p, "index"));
}

const fr_mlir_syntax fr_mlir_arith_syntax[] = {
    {"affine.apply", parse_affine},
    {"affine.max", parse_affine},
    {"affine.min", parse_affine},
    {"arith.*", parse_arithmetic},
    {"arith.cmpf", parse_comparison},
    {"arith.cmpi", parse_comparison},
    {"arith.constant", parse_constant},
    {"arith.select", parse_select},
    {"flow.tensor.constant", parse_constant},
    {"flow.tensor.dynamic_constant", parse_constant},
    {"math.*", parse_arithmetic},
    {"math.clampf", parse_clamp},
    {"math.is*", parse_test},
    {"util.unfoldable_constant", parse_constant},
    {0},
};
