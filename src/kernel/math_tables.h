// math_tables.h: the coefficients of the math functions, for each float type.
#ifndef FR_KERNEL_MATH_TABLES_H
#define FR_KERNEL_MATH_TABLES_H

// Of a polynomial P, the constant comes first.
typedef struct {
  int count;
  const double *values;
} fr_coefficients;

// Q(a) is the probability that a standard normal variable exceeds a.
typedef struct {
  fr_coefficients exp;         // e^r = 1 + r P(r), for |r| <= ln(2) / 2
  fr_coefficients exp2;        // 2^r = 1 + r P(r), for |r| <= 1 / 2
  fr_coefficients expm1;       // e^r = 1 + r + r^2 P(r), for |r| <= ln(2) / 2
  fr_coefficients log;         // 2 atanh(s) = 2s + s^3 P(s^2), for |s| <= 3 - 2 sqrt(2)
  fr_coefficients long_log;    // f64 only: the same = 2s + 2s^3 / 3 + s^5 P(s^2)
  fr_coefficients sin;         // sin(t) = t + t^3 P(t^2), for |t| <= pi / 4
  fr_coefficients cos;         // cos(t) = 1 + t^2 P(t^2)
  fr_coefficients atan;        // atan(t) = t + t^3 P(t^2), for |t| <= 1
  fr_coefficients erf;         // erf(x) = x + x P(x^2), for |x| <= 1
  fr_coefficients log_tail;    // f32 only: log2(Q(a)) = a P(a) - 1, for a from 0 to
  double log_tail_end;         // where that is -127
  fr_coefficients scaled_tail; // f64 only: Q(a) = e^(-a^2 / 2) P((a - 5) / (a + 5)) / (a + 5)
  // The digits of 1 / (2 pi). For f32 each piece has 28 bits, and they add up to it. For f64 each
  // has 53 bits, and piece j is to be multiplied by 2^(-53 j).
  fr_coefficients turns_per_radian;
} fr_math_table;

extern const fr_math_table fr_f32_table, fr_f64_table;

#endif
