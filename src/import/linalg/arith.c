// arith.c: the arith and affine ops. One lowering serves scalars, sizes, tensors and lanes alike,
// because the builder follows arithmetic on sizes and indices as formulas.
#include "graph/prove.h"
#include "graph/simplify.h"
#include "import/linalg/lanes.h"
#include "import/linalg/signless.h"
#include "ops/arithmetic.h"

// ---- Integers

static bool is_never_negative(fr_builder *b, fr_value x) {
  fr_expr formula = fr_is_integer(x->dtype) ? fr_formula_of(b, x) : NULL;
  return formula && fr_proves(NULL, formula);
}

// Reads both operands with a sign. Indices that cannot be negative stay signed, and so stay
// formulas.
static void read_pair(fr_mlir_importer *m, const fr_mlir_op *op, fr_signedness sign,
                      fr_value pair[2]) {
  fr_builder *b = m->b;
  for (int i = 0; i < 2; i++) pair[i] = fr_mlir_operand(m, op, i);
  if (is_never_negative(b, pair[0]) && is_never_negative(b, pair[1])) sign = FR_AS_SIGNED;
  for (int i = 0; i < 2; i++) {
    if (fr_is_float(pair[i]->dtype))
      fr_reject(b, FR_INVALID, "expected integers, but got %s", fr_type_of(b, pair[i]));
    pair[i] = fr_read_as(b, pair[i], sign);
  }
}

static void give_converted(fr_mlir_importer *m, const fr_mlir_op *op, fr_value x) {
  fr_mlir_give(m, op, 0, fr_convert_as(m->b, x, fr_linalg_result_dtype(m, op), FR_AS_SIGNED));
}

static void lower_integer(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_value pair[2];
  read_pair(m, op, m->row->variant, pair);
  if (m->row->op == FR_DIV || m->row->op == FR_REM) pair[1] = fr_where_active(m, pair[1], 1);
  give_converted(m, op, fr_binary(m->b, m->row->op, pair[0], pair[1]));
}

// The quotient rounded down (if the row's op is FR_FLOOR) or up.
static void lower_rounded_division(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_builder *b = m->b;
  bool rounds_down = m->row->op == FR_FLOOR;
  fr_value pair[2];
  read_pair(m, op, m->row->variant, pair);
  fr_value x = pair[0], y = fr_where_active(m, pair[1], 1);
  fr_expr dividend = x->op == FR_IOTA ? x->is.formula : NULL, divisor = fr_formula_of(b, y);
  if (dividend && divisor && divisor->low >= 1 && y->shape.rank == 0) {
    fr_expr quotient = rounds_down ? fr_over(dividend, divisor) : fr_over_up(dividend, divisor);
    give_converted(m, op, fr_iota(b, &x->shape, quotient));
    return;
  }
  fr_value quotient = fr_div(b, x, y), rest = fr_binary(b, FR_REM, x, y);
  fr_value is_inexact = fr_not(b, fr_with_number(b, FR_EQ, rest, 0));
  fr_value is_negative = fr_with_number(b, FR_LT, x, 0);
  is_negative = fr_binary(b, FR_XOR, is_negative, fr_with_number(b, FR_LT, y, 0));
  fr_value moves = fr_and(b, is_inexact, rounds_down ? is_negative : fr_not(b, is_negative));
  fr_value step = fr_cast(b, moves, quotient->dtype);
  give_converted(m, op, fr_binary(b, rounds_down ? FR_SUB : FR_ADD, quotient, step));
}

static void compare_integers(fr_mlir_importer *m, const fr_mlir_op *op) {
  enum { EQ, NE, FIRST_ORDER, FIRST_UNSIGNED = 6, COUNT = 10 }; // orders: <, <=, >, >=
  fr_builder *b = m->b;
  int64_t predicate = fr_linalg_integer(m, op, "predicate"), order = (predicate - FIRST_ORDER) % 4;
  if (predicate < 0 || predicate >= COUNT) fr_reject(b, FR_INVALID, "its predicate is unknown");
  fr_value pair[2];
  read_pair(m, op, predicate >= FIRST_UNSIGNED ? FR_AS_UNSIGNED : FR_AS_SIGNED, pair);
  fr_op test = predicate < FIRST_ORDER ? FR_EQ : order % 2 ? FR_LE : FR_LT;
  bool swaps = order >= 2;
  fr_value holds = fr_binary(b, test, pair[swaps], pair[!swaps]);
  fr_mlir_give(m, op, 0, predicate == NE ? fr_not(b, holds) : holds);
}

// ---- Floats, and ops for which the sign makes no difference

static void lower_primitive(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_op primitive = m->row->op;
  fr_value *x = fr_linalg_operands(m, op, 0, fr_arity(primitive));
  fr_mlir_give(m, op, 0,
               primitive == FR_SELECT     ? fr_select(m->b, x[0], x[1], x[2])
               : fr_arity(primitive) == 2 ? fr_binary(m->b, primitive, x[0], x[1])
                                          : fr_unary(m->b, primitive, x[0]));
}

// The lesser or greater operand, where a number wins over NaN.
static void lower_extreme_number(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_builder *b = m->b;
  fr_value *x = fr_linalg_operands(m, op, 0, 2);
  fr_value first = fr_select(b, fr_eq(b, x[0], x[0]), x[0], x[1]);
  fr_value second = fr_select(b, fr_eq(b, x[1], x[1]), x[1], x[0]);
  fr_mlir_give(m, op, 0, fr_binary(b, m->row->op, first, second));
}

// torch-mlir widens a tensor to f64 to compare it with a Python number. Where the narrow type holds
// that number, comparing in it gives the same answer.
static void undo_widening(fr_builder *b, fr_value *x, fr_value *y) {
  double number, narrowed;
  if ((*x)->op != FR_CAST || (*x)->dtype != FR_F64 || !fr_is_splat(*y, &number)) return;
  fr_value source = (*x)->in[0];
  if (!fr_is_float(source->dtype)) return;
  fr_value constant = fr_number(b, source->dtype, number);
  if (!fr_is_splat(constant, &narrowed) || narrowed != number) return;
  *x = source;
  *y = constant;
}

enum { NEVER, EQUAL, GREATER, AT_LEAST, LESS, AT_MOST, UNEQUAL, ORDERED, FLOAT_PREDICATES = 16 };

// Each of these is false if an operand is NaN.
static fr_value compare_ordered(fr_builder *b, int64_t predicate, fr_value x, fr_value y) {
  switch (predicate) {
  case EQUAL: return fr_eq(b, x, y);
  case GREATER: return fr_lt(b, y, x);
  case AT_LEAST: return fr_le(b, y, x);
  case LESS: return fr_lt(b, x, y);
  case AT_MOST: return fr_le(b, x, y);
  default: break;
  }
  fr_value below = fr_binary(b, predicate == ORDERED ? FR_LE : FR_LT, x, y);
  if (predicate == NEVER) return fr_broadcast(b, fr_integer(b, FR_BOOL, false), &below->shape);
  return fr_or(b, below, fr_lt(b, y, x));
}

// The predicates from 8 up hold for NaN, and each is the opposite of an ordered one.
static void compare_floats(fr_mlir_importer *m, const fr_mlir_op *op) {
  static const int opposites[] = {UNEQUAL, AT_MOST, LESS, AT_LEAST, GREATER, EQUAL, ORDERED, NEVER};
  fr_builder *b = m->b;
  int64_t predicate = fr_linalg_integer(m, op, "predicate");
  fr_value *x = fr_linalg_operands(m, op, 0, 2);
  if (predicate < 0 || predicate >= FLOAT_PREDICATES) {
    fr_reject(b, FR_INVALID, "its predicate is unknown");
    return;
  }
  undo_widening(b, &x[0], &x[1]);
  bool is_ordered = predicate <= ORDERED;
  fr_value holds =
      compare_ordered(b, is_ordered ? predicate : opposites[predicate - ORDERED - 1], x[0], x[1]);
  fr_mlir_give(m, op, 0, is_ordered ? holds : fr_not(b, holds));
}

// ---- Conversions and constants

static void lower_conversion(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_value x = fr_mlir_operand(m, op, 0);
  fr_signedness sign = is_never_negative(m->b, x) ? FR_AS_SIGNED : m->row->variant;
  fr_mlir_give(m, op, 0, fr_convert_as(m->b, x, fr_linalg_result_dtype(m, op), sign));
}

static void lower_bitcast(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_value x = fr_mlir_operand(m, op, 0);
  fr_dtype dtype = fr_linalg_result_dtype(m, op);
  fr_mlir_give(m, op, 0, x->dtype == dtype ? x : fr_bitcast(m->b, x, dtype));
}

static void lower_constant(fr_mlir_importer *m, const fr_mlir_op *op) {
  const fr_mlir_attribute *value = fr_mlir_find_entry(&op->attributes, "value");
  fr_mlir_give(m, op, 0,
               value ? fr_mlir_constant(m, value) : fr_reject(m->b, FR_INVALID, "it has no value"));
}

// Float ops may name a way to round. Only the usual one, number 0, is built.
static void lower_rounding(fr_mlir_importer *m, const fr_mlir_op *op) {
  const fr_mlir_attribute *mode = fr_mlir_find(op, "roundingmode", FR_MLIR_INTEGER);
  if (mode && mode->integer != 0)
    fr_reject(m->b, FR_UNSUPPORTED, "only rounding to the nearest even value is supported");
  (m->row->op == FR_CAST ? lower_conversion : lower_primitive)(m, op);
}

// ---- Affine formulas

static fr_expr formula_of_operand(fr_mlir_importer *m, const fr_mlir_op *op, int operand) {
  fr_value x = fr_mlir_operand(m, op, operand);
  if (x->shape.rank == 0 || !fr_present_lanes(m)) return fr_mlir_operand_size(m, op, operand);
  fr_expr formula = fr_formula_of(m->b, x);
  if (!formula)
    fr_reject(m->b, FR_UNSUPPORTED, "an affine formula of a tensor's elements is not supported");
  return formula ? formula : fr_size(m->b, 1);
}

// The least (if the row's op is FR_MIN) or greatest of a map's results; affine.apply has just one.
static void lower_affine(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_builder *b = m->b;
  const fr_mlir_attribute *attribute = fr_mlir_find(op, "map", FR_MLIR_AFFINE_MAP);
  const fr_mlir_affine_map *map = attribute ? attribute->map : NULL;
  if (!map || !map->results.count || map->dim_count + map->symbol_count != op->operands.count) {
    fr_reject(b, FR_INVALID, "its map does not fit its operands");
    return;
  }
  fr_expr *operands = FR_NEW(b->arena, fr_expr, op->operands.count + 1), best = NULL;
  for (int i = 0; i < op->operands.count; i++) operands[i] = formula_of_operand(m, op, i);
  FR_EACH (result, &map->results) {
    fr_expr value = fr_mlir_affine_value(m, *result, operands, operands + map->dim_count);
    best = !best ? value : m->row->op == FR_MIN ? fr_least(best, value) : fr_greatest(best, value);
  }
  const fr_lanes *lanes = fr_present_lanes(m);
  bool varies = lanes && best && best->has_variable;
  fr_mlir_give(m, op, 0, fr_iota(b, varies ? &lanes->space : &(fr_shape){0}, best));
}

#define SIGNED .variant = FR_AS_SIGNED
#define UNSIGNED .variant = FR_AS_UNSIGNED

const fr_mlir_row fr_mlir_arith_rows[] = {
    {"affine.apply", lower_affine, .op = FR_MIN},
    {"affine.max", lower_affine, .op = FR_MAX},
    {"affine.min", lower_affine, .op = FR_MIN},
    {"arith.addf", lower_rounding, .op = FR_ADD},
    {"arith.addi", lower_integer, FR_ADD, SIGNED},
    {"arith.andi", lower_primitive, .op = FR_AND},
    {"arith.bitcast", .lower = lower_bitcast},
    {"arith.ceildivsi", lower_rounded_division, FR_CEIL, SIGNED},
    {"arith.ceildivui", lower_rounded_division, FR_CEIL, UNSIGNED},
    {"arith.cmpf", .lower = compare_floats},
    {"arith.cmpi", .lower = compare_integers},
    {"arith.constant", .lower = lower_constant},
    {"arith.convertf", lower_rounding, .op = FR_CAST},
    {"arith.divf", lower_rounding, .op = FR_DIV},
    {"arith.divsi", lower_integer, FR_DIV, SIGNED},
    {"arith.divui", lower_integer, FR_DIV, UNSIGNED},
    {"arith.extf", .lower = lower_conversion},
    {"arith.extsi", lower_conversion, SIGNED},
    {"arith.extui", lower_conversion, UNSIGNED},
    {"arith.floordivsi", lower_rounded_division, FR_FLOOR, SIGNED},
    {"arith.fptosi", lower_conversion, SIGNED},
    {"arith.fptoui", lower_conversion, UNSIGNED},
    {"arith.index_cast", lower_conversion, SIGNED},
    {"arith.index_castui", lower_conversion, UNSIGNED},
    {"arith.maxf", lower_primitive, .op = FR_MAX},
    {"arith.maximumf", lower_primitive, .op = FR_MAX},
    {"arith.maximumnumf", lower_extreme_number, .op = FR_MAX},
    {"arith.maxnumf", lower_extreme_number, .op = FR_MAX},
    {"arith.maxsi", lower_integer, FR_MAX, SIGNED},
    {"arith.maxui", lower_integer, FR_MAX, UNSIGNED},
    {"arith.minf", lower_primitive, .op = FR_MIN},
    {"arith.minimumf", lower_primitive, .op = FR_MIN},
    {"arith.minimumnumf", lower_extreme_number, .op = FR_MIN},
    {"arith.minnumf", lower_extreme_number, .op = FR_MIN},
    {"arith.minsi", lower_integer, FR_MIN, SIGNED},
    {"arith.minui", lower_integer, FR_MIN, UNSIGNED},
    {"arith.mulf", lower_rounding, .op = FR_MUL},
    {"arith.muli", lower_integer, FR_MUL, SIGNED},
    {"arith.negf", lower_primitive, .op = FR_NEG},
    {"arith.ori", lower_primitive, .op = FR_OR},
    {"arith.remf", lower_primitive, .op = FR_REM},
    {"arith.remsi", lower_integer, FR_REM, SIGNED},
    {"arith.remui", lower_integer, FR_REM, UNSIGNED},
    {"arith.select", lower_primitive, .op = FR_SELECT},
    {"arith.shli", lower_integer, FR_SHL, SIGNED},
    {"arith.shrsi", lower_integer, FR_SHR, SIGNED},
    {"arith.shrui", lower_integer, FR_SHR, UNSIGNED},
    {"arith.sitofp", lower_conversion, SIGNED},
    {"arith.subf", lower_rounding, .op = FR_SUB},
    {"arith.subi", lower_integer, FR_SUB, SIGNED},
    {"arith.truncf", lower_rounding, .op = FR_CAST},
    {"arith.trunci", .lower = lower_conversion},
    {"arith.uitofp", lower_conversion, UNSIGNED},
    {"arith.xori", lower_primitive, .op = FR_XOR},
    {"flow.tensor.constant", .lower = lower_constant},
    {"flow.tensor.dynamic_constant", .lower = lower_constant},
    {"tensor.bitcast", .lower = lower_bitcast},
    {"util.unfoldable_constant", .lower = lower_constant},
    {0},
};
