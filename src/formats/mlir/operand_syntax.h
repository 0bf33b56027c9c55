// operand_syntax.h: lists of operands that several of the dialects on builtin tensors write alike.
#ifndef FR_FORMATS_MLIR_OPERAND_SYNTAX_H
#define FR_FORMATS_MLIR_OPERAND_SYNTAX_H

#include "formats/mlir/syntax.h"

// Reads "[%a, %b]", in whichever brackets, as more operands.
void fr_mlir_parse_bracketed_operands(fr_mlir_parser *p, fr_mlir_op *op, const char *open,
                                      const char *close);
// Reads "[0, %n]", in whichever brackets. The attribute `name` takes the numbers, with
// FR_MLIR_DYNAMIC in place of each value, and the values become operands.
void fr_mlir_parse_mixed_list(fr_mlir_parser *p, fr_mlir_op *op, const char *name, const char *open,
                              const char *close);
// Reads "(7)", in whichever brackets, as the attribute `name`.
void fr_mlir_parse_bracketed_integer(fr_mlir_parser *p, fr_mlir_op *op, const char *name,
                                     const char *open, const char *close);
// Reads "%name: type" as a new argument for a block.
const fr_mlir_value *fr_mlir_parse_typed_argument(fr_mlir_parser *p);
// Reads "-> types" as the op's results, if it is next.
void fr_mlir_accept_results(fr_mlir_parser *p, fr_mlir_op *op);

#endif
