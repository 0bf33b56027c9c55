// math_periodic.c: sin, cos, atan2 and fmod.
// The sine of a large x depends on many digits of pi. Without a table to look in, each lane
// multiplies x by pieces of 1 / (2 pi), and drops the whole turns from each product.
#include "base/integer.h"
#include "kernel/math_parts.h"

#include <float.h>
#include <math.h>

enum { PIECE_BITS = 53, PIECES_USED = 5, MOST_TERMS = 2 * PIECES_USED };

// Numbers between -1/2 and 1/2, each exact, whose sum is x / (2 pi) but for a whole number.
typedef struct {
  fr_reg terms[MOST_TERMS];
  int count;
} turns;

static void add_turns(fr_gen *g, turns *sum, fr_reg term) {
  sum->terms[sum->count++] = SUB(term, UNARY(FR_ROUND, term));
}

// An f32 times a piece of 28 bits is exact in f64.
static turns turns_of_f32(fr_gen *g, fr_reg x) {
  fr_coefficients pieces = fr_f32_table.turns_per_radian;
  fr_reg wide = fr_gen_cast(g, x, FR_F64);
  turns sum = {0};
  for (int j = 0; j < pieces.count; j++) add_turns(g, &sum, MUL(wide, pieces.values[j]));
  return sum;
}

// Pieces that give a large x only whole turns are shifted out: 16 of them or none, then 8, and so
// on.
static turns turns_of_f64(fr_gen *g, fr_reg x) {
  fr_coefficients digits = fr_f64_table.turns_per_radian;
  fr_reg *pieces = FR_NEW(g->arena, fr_reg, digits.count);
  for (int j = 0; j < digits.count; j++) pieces[j] = fr_gen_number(g, FR_F64, digits.values[j]);
  for (int step = 16; step; step /= 2) {
    fr_reg stays = LESS(ABS(x), ldexp(1, PIECE_BITS * (step + 1) - 1));
    x = SELECT(stays, x, MUL(x, ldexp(1, -PIECE_BITS * step)));
    for (int j = 0; j < PIECES_USED + step - 1 && j + step < digits.count; j++)
      pieces[j] = SELECT(stays, pieces[j], pieces[j + step]);
  }
  turns sum = {0};
  for (int j = 0; j < PIECES_USED; j++) {
    fr_long_float product = fr_exact_product(g, MUL(x, ldexp(1, -PIECE_BITS * j)), pieces[j]);
    add_turns(g, &sum, product.high);
    add_turns(g, &sum, product.low);
  }
  return sum;
}

// The angle that is left after `quarters` quarter turns. Taking those off first lets the large
// terms cancel exactly, before the small ones come.
static fr_reg angle_left(fr_gen *g, const turns *sum, fr_reg quarters, fr_dtype dtype) {
  fr_reg first = MUL(quarters, -0.25);
  if (dtype == FR_F32) {
    for (int i = 0; i < sum->count; i++) first = ADD(first, sum->terms[i]);
    return fr_gen_cast(g, MUL(first, 2 * M_PI), FR_F32);
  }
  fr_long_float left = fr_exact_sum(g, first, sum->terms[0]);
  for (int i = 1; i < sum->count; i++) left = fr_long_add(g, left, sum->terms[i]);
  return FMA(left.high, 2 * M_PI, FMA(left.high, 2 * FR_PI_BEYOND, MUL(left.low, 2 * M_PI)));
}

// sin(x + phase * pi / 2)
static fr_reg sine(fr_gen *g, fr_reg x, int phase) {
  const fr_math_table *table = fr_format_of(x).table;
  turns sum = x->dtype == FR_F32 ? turns_of_f32(g, x) : turns_of_f64(g, x);
  fr_reg total = sum.terms[0];
  for (int i = 1; i < sum.count; i++) total = ADD(total, sum.terms[i]);
  fr_reg quarters = UNARY(FR_ROUND, MUL(total, 4));
  fr_reg t = angle_left(g, &sum, quarters, x->dtype);

  fr_reg square = MUL(t, t);
  fr_reg p = fr_math_polynomial(g, table->sin, square);
  fr_reg sin_t = FMA(MUL(t, square), p, t);
  if (!phase) sin_t = SELECT(LESS(ABS(x), 0x1p-27), x, sin_t); // keeps -0 and subnormals
  fr_reg cos_t = FMA(fr_math_polynomial(g, table->cos, square), square, 1);

  fr_reg quadrant = ADD(fr_gen_cast(g, quarters, FR_I32), phase);
  fr_reg result = SELECT(EQUAL(BINARY(FR_AND, quadrant, 1), 0), sin_t, cos_t);
  fr_reg opposite = NEG(result);
  return SELECT(EQUAL(BINARY(FR_AND, quadrant, 2), 0), result, opposite);
}

fr_reg fr_math_sin(fr_gen *g, fr_reg x) { return sine(g, x, 0); }
fr_reg fr_math_cos(fr_gen *g, fr_reg x) { return sine(g, x, 1); }

// share * pi - angle
static fr_reg reflect(fr_gen *g, fr_reg angle, double share) {
  return ADD(SUB(share * fr_low_part(angle, M_PI, FR_PI_BEYOND), angle), share * M_PI);
}

// Finds the angle in the first eighth of the circle, and reflects it to where it belongs.
fr_reg fr_math_atan2(fr_gen *g, fr_reg y, fr_reg x) {
  fr_reg height = ABS(y);
  fr_reg width = ABS(x);
  fr_reg is_steep = LESS(width, height);
  fr_reg shorter = SELECT(is_steep, width, height);
  fr_reg t = DIV(shorter, SELECT(is_steep, height, width));
  // Equal sides may be two zeros or two infinities.
  fr_reg diagonal = fr_gen_cast(g, LESS(0, width), x->dtype);
  t = SELECT(EQUAL(width, height), diagonal, t);

  fr_reg square = MUL(t, t);
  fr_reg p = fr_math_polynomial(g, fr_format_of(x).table->atan, square);
  fr_reg angle = FMA(MUL(t, square), p, t);
  angle = SELECT(is_steep, reflect(g, angle, 0.5), angle);
  fr_reg points_left = LESS(fr_math_bits(g, x), 0);
  return fr_math_with_sign(g, SELECT(points_left, reflect(g, angle, 1), angle), y);
}

// x's bits where `mask`, which is a float too, has a 1.
static fr_reg masked_bits(fr_gen *g, fr_reg x, double mask) {
  fr_reg bits = fr_math_bits(g, x);
  return BINARY(FR_AND, bits, fr_math_bits(g, fr_gen_number(g, x->dtype, mask)));
}

// Long division in f64, which is exact. Each step divides by y times a power of two that is so
// close to what is left of x that the quotient has at most 51 bits.
fr_reg fr_math_fmod(fr_gen *g, fr_reg x, fr_reg y) {
  enum { BITS_PER_STEP = 50 };
  fr_float_format format = fr_format_of(x);
  int steps = (int)fr_ceil_div(2 * format.bias + format.fraction_bits, BITS_PER_STEP);
  fr_reg a = ABS(fr_gen_cast(g, x, FR_F64));
  fr_reg b = ABS(fr_gen_cast(g, y, FR_F64));
  fr_reg is_subnormal = LESS(b, DBL_MIN);
  fr_reg normal = SELECT(is_subnormal, MUL(b, 1 / DBL_EPSILON), b);
  fr_reg fraction = masked_bits(g, normal, DBL_MIN - DBL_TRUE_MIN);
  fr_reg one_step = fr_math_bits(g, fr_gen_number(g, FR_F64, ldexp(1, -BITS_PER_STEP)));
  fr_reg digits = fr_math_from_bits(g, BINARY(FR_OR, fraction, one_step));

  fr_reg cell = fr_gen_cell(g, a, y->lanes);
  FR_FOR (g, step, fr_int(g->pool, steps)) {
    fr_reg left = fr_gen_get(g, cell);
    fr_reg leading_one = fr_math_from_bits(g, masked_bits(g, left, INFINITY));
    fr_reg divisor = BINARY(FR_MAX, MUL(leading_one, digits), b);
    left = FMA(NEG(UNARY(FR_TRUNC, DIV(left, divisor))), divisor, left);
    fr_reg overshot = LESS(left, 0); // the quotient was rounded up
    fr_gen_set(g, cell, SELECT(overshot, ADD(left, divisor), left));
  }
  fr_reg result = fr_gen_get(g, cell);
  result = SELECT(LESS(a, b), a, result);
  result = SELECT(EQUAL(b, 0), NAN, result);
  return fr_math_with_sign(g, fr_gen_cast(g, result, x->dtype), x);
}
