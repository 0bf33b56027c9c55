// operand_syntax.c: see operand_syntax.h.
#include "formats/mlir/operand_syntax.h"

void fr_mlir_parse_bracketed_operands(fr_mlir_parser *p, fr_mlir_op *op, const char *open,
                                      const char *close) {
  FR_MLIR_LIST (p, open, close) fr_mlir_parse_operand(p, op);
}

void fr_mlir_parse_mixed_list(fr_mlir_parser *p, fr_mlir_op *op, const char *name, const char *open,
                              const char *close) {
  fr_mlir_integers numbers = {0};
  FR_MLIR_LIST (p, open, close) {
    bool is_value = fr_mlir_peek(p, "%");
    if (is_value) fr_mlir_parse_operand(p, op);
    FR_PUSH(fr_mlir_arena(p), &numbers, is_value ? FR_MLIR_DYNAMIC : fr_mlir_parse_integer(p));
  }
  fr_mlir_set(p, op, name, fr_mlir_make_integers(p, numbers.items, numbers.count));
}

void fr_mlir_parse_bracketed_integer(fr_mlir_parser *p, fr_mlir_op *op, const char *name,
                                     const char *open, const char *close) {
  fr_mlir_expect(p, open);
  fr_mlir_set(p, op, name, fr_mlir_make_integer(p, fr_mlir_parse_integer(p)));
  fr_mlir_expect(p, close);
}

const fr_mlir_value *fr_mlir_parse_typed_argument(fr_mlir_parser *p) {
  fr_mlir_value *argument = fr_mlir_parse_argument_name(p);
  fr_mlir_expect(p, ":");
  argument->type = fr_mlir_parse_type(p);
  return argument;
}

void fr_mlir_accept_results(fr_mlir_parser *p, fr_mlir_op *op) {
  if (fr_mlir_accept(p, "->")) fr_mlir_add_results(p, op, fr_mlir_parse_types(p));
}
