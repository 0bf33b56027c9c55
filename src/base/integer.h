// integer.h: small sums on int64_t that C does not have.
#ifndef FR_BASE_INTEGER_H
#define FR_BASE_INTEGER_H

#include <stdint.h>

static inline int64_t fr_min64(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t fr_max64(int64_t a, int64_t b) { return a > b ? a : b; }

// In these the divisor is positive.
static inline int64_t fr_floor_div(int64_t a, int64_t d) { return a / d - (a % d < 0); }
static inline int64_t fr_floor_mod(int64_t a, int64_t d) { return a % d + (a % d < 0 ? d : 0); }
static inline int64_t fr_ceil_div(int64_t a, int64_t d) { return a / d + (a % d > 0); }
static inline int64_t fr_round_up(int64_t a, int64_t d) { return fr_ceil_div(a, d) * d; }

// Never negative, but for a result of 2^63, which reads as INT64_MIN.
static inline int64_t fr_gcd(int64_t a, int64_t b) {
  uint64_t x = a < 0 ? -(uint64_t)a : (uint64_t)a, y = b < 0 ? -(uint64_t)b : (uint64_t)b;
  while (y) {
    uint64_t rest = x % y;
    x = y;
    y = rest;
  }
  return (int64_t)x;
}

static inline int64_t fr_wrapping_add(int64_t a, int64_t b) {
  return (int64_t)((uint64_t)a + (uint64_t)b);
}

static inline int64_t fr_wrapping_mul(int64_t a, int64_t b) {
  return (int64_t)((uint64_t)a * (uint64_t)b);
}

static inline int64_t fr_saturating_add(int64_t a, int64_t b) {
  int64_t sum;
  return !__builtin_add_overflow(a, b, &sum) ? sum : a < 0 ? INT64_MIN : INT64_MAX;
}

static inline int64_t fr_saturating_mul(int64_t a, int64_t b) {
  int64_t product;
  if (!__builtin_mul_overflow(a, b, &product)) return product;
  return (a < 0) != (b < 0) ? INT64_MIN : INT64_MAX;
}

// The size of each of the fewest equal pieces of at most `most` that cover a positive `total`.
static inline int64_t fr_even_pieces(int64_t total, int64_t most) {
  return fr_ceil_div(total, fr_ceil_div(total, fr_max64(most, 1)));
}

#endif
