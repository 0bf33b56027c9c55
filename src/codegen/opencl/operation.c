// operation.c: the loop IR's arithmetic as C expressions, none of which is ever undefined.
#include "codegen/opencl/writer.h"

#include <inttypes.h>

// The C type that has the values of `dtype`, which for a signed integer is not the one it is held
// in.
static const char *true_type(fr_dtype dtype) {
  return fr_opencl_type(dtype) + (fr_is_signed(dtype) ? sizeof "u" - 1 : 0);
}

static const char *true_value(const fr_writer *w, fr_reg x) {
  const char *name = fr_register_name(w, x);
  return fr_is_signed(x->dtype) ? fr_format(w->arena, "(%s)%s", true_type(x->dtype), name) : name;
}

const char *fr_constant_text(const fr_writer *w, fr_reg constant) {
  uint64_t bits = constant->dtype == FR_BOOL ? constant->bits != 0 : constant->bits;
  const char *number = fr_format(w->arena, "0x%" PRIx64 "%s", bits,
                                 fr_dtype_size(constant->dtype) == 8 ? "ul" : "u");
  if (constant->dtype != FR_F32 && constant->dtype != FR_F64) return number;
  return fr_format(w->arena, "as_%s(%s)", fr_opencl_type(constant->dtype), number);
}

static const char *cast(const fr_writer *w, fr_reg x, fr_dtype to) {
  const char *value = true_value(w, x);
  if (x->dtype == FR_F16) return fr_format(w->arena, "from_f16(%s)", value);
  if (to == FR_F16) return fr_format(w->arena, "to_f16(%s)", value);
  if (fr_is_float(x->dtype) && !fr_is_float(to))
    return fr_format(w->arena, "convert_%s_sat(%s)", true_type(to), value);
  return value; // the assignment converts it
}

static const char *unary(const fr_writer *w, fr_op op, fr_reg x) {
  static const char *const functions[] = {
      [FR_NEG] = "-",     [FR_ABS] = "fabs",   [FR_NOT] = "~",       [FR_FLOOR] = "floor",
      [FR_CEIL] = "ceil", [FR_ROUND] = "rint", [FR_TRUNC] = "trunc", [FR_SQRT] = "sqrt"};
  const char *name = fr_register_name(w, x);
  if (op == FR_NOT && x->dtype == FR_BOOL) return fr_format(w->arena, "!%s", name);
  if (op == FR_ABS && !fr_is_float(x->dtype))
    return fr_format(w->arena, "%s < 0 ? -%s : %s", true_value(w, x), name, name);
  return fr_format(w->arena, "%s(%s)", functions[op], name);
}

static const char *binary(const fr_writer *w, fr_op op, fr_reg x, fr_reg y) {
  static const struct {
    const char *symbol;
    bool minds_sign;
  } operators[] = {[FR_ADD] = {"+", false}, [FR_SUB] = {"-", false},  [FR_MUL] = {"*", false},
                   [FR_DIV] = {"/", true},  [FR_REM] = {"%", true},   [FR_MIN] = {"<", true},
                   [FR_MAX] = {">", true},  [FR_AND] = {"&", false},  [FR_OR] = {"|", false},
                   [FR_XOR] = {"^", false}, [FR_SHL] = {"<<", false}, [FR_SHR] = {">>", true},
                   [FR_EQ] = {"==", false}, [FR_LT] = {"<", true},    [FR_LE] = {"<=", true}};
  const char *a = fr_register_name(w, x), *b = fr_register_name(w, y);
  const char *symbol = operators[op].symbol;
  if (!operators[op].minds_sign) // C would multiply two ushorts as signed ints
    return fr_format(w->arena, "%s%s %s %s", fr_dtype_size(x->dtype) == 2 ? "(uint)" : "", a,
                     symbol, b);
  const char *result = fr_format(w->arena, "%s %s %s", true_value(w, x), symbol, true_value(w, y));
  return op == FR_MIN || op == FR_MAX ? fr_format(w->arena, "%s ? %s : %s", result, a, b) : result;
}

const char *fr_operation_text(const fr_writer *w, fr_reg instruction) {
  const fr_reg *operands = instruction->operands;
  fr_op op = instruction->op;
  if (instruction->kind == FR_DO_FMA)
    return fr_format(w->arena, "fma(r%d, r%d, r%d)", operands[0]->id, operands[1]->id,
                     operands[2]->id);
  if (op == FR_SELECT)
    return fr_format(w->arena, "r%d ? r%d : r%d", operands[0]->id, operands[1]->id,
                     operands[2]->id);
  if (op == FR_CAST) return cast(w, operands[0], instruction->dtype);
  if (op == FR_BITCAST)
    return fr_format(w->arena, "as_%s(r%d)", fr_opencl_type(instruction->dtype), operands[0]->id);
  return operands[1] ? binary(w, op, operands[0], operands[1]) : unary(w, op, operands[0]);
}
