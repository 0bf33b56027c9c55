// atoms.c: division, extremes and conditions, each simplified by what can be proved of its
// operands.
#include "base/integer.h"
#include "graph/intern.h"
#include "graph/prove.h"

static bool is_at_most(fr_expr a, fr_expr b) {
  if (a->high <= b->low) return true;
  return fr_is_modest(a, FR_MODEST) && fr_is_modest(b, FR_MODEST) &&
         fr_proves(NULL, fr_minus(b, a));
}

static bool lies_below(fr_expr a, fr_expr extent) {
  return fr_proves(NULL, a) && is_at_most(fr_plus(a, 1), extent);
}

// a = divisor * quotient + remainder
typedef struct {
  fr_expr quotient, remainder;
} division;

// Moves whole multiples of a positive number out of `a`.
static division take_multiples(fr_expr a, int64_t divisor) {
  fr_expr quotient = fr_int(a->pool, fr_floor_div(a->constant, divisor));
  for (int i = 0; i < a->term_count; i++)
    if (a->terms[i].coefficient % divisor == 0)
      quotient = fr_plus(quotient, fr_times(a->terms[i].factor, a->terms[i].coefficient / divisor));
  return (division){quotient, fr_minus(a, fr_times(quotient, divisor))};
}

// Moves multiples of a formula out of `a`: each step cancels a term against the divisor's heaviest
// positive one, and is kept if it makes the remainder lighter.
static division take_formula(fr_expr a, fr_expr divisor) {
  fr_term lead = divisor->terms[0];
  for (int i = 1; i < divisor->term_count; i++)
    if (divisor->terms[i].coefficient > 0 &&
        (lead.coefficient < 0 || divisor->terms[i].factor->weight >= lead.factor->weight))
      lead = divisor->terms[i];
  division parts = {fr_int(a->pool, 0), a};
  for (int i = 0; i < a->term_count && lead.coefficient > 0; i++) {
    fr_expr factor = fr_divide_factor(a->terms[i].factor, lead.factor);
    if (!factor || a->terms[i].coefficient % lead.coefficient != 0) continue;
    fr_expr step = fr_times(factor, a->terms[i].coefficient / lead.coefficient);
    fr_expr remainder = fr_minus(parts.remainder, fr_times(step, divisor));
    if (remainder->weight < parts.remainder->weight)
      parts = (division){fr_plus(parts.quotient, step), remainder};
  }
  return parts;
}

static division take(fr_expr a, fr_expr divisor) {
  if (!fr_is_constant(divisor)) return take_formula(a, divisor);
  division parts = take_multiples(a, divisor->constant);
  if (parts.remainder->low == INT64_MIN || parts.remainder->high == INT64_MAX) return parts;
  int64_t whole = fr_floor_div(parts.remainder->low, divisor->constant);
  if (whole != fr_floor_div(parts.remainder->high, divisor->constant)) return parts;
  return (division){fr_plus(parts.quotient, whole),
                    fr_minus(parts.remainder, fr_times(divisor, whole))};
}

// Looks for a number g > 1 that divides the divisor, such that a = g * high + low with low in
// [0, g). Then a / divisor = high / (divisor / g). Returns g, or 0.
static int64_t find_common_scale(fr_expr a, fr_expr divisor, division *parts) {
  int64_t best = 0, content = fr_gcd(fr_content(divisor), divisor->constant);
  for (int i = 0; i < a->term_count; i++) {
    int64_t scale = fr_gcd(content, a->terms[i].coefficient);
    if (scale <= fr_max64(best, 1)) continue;
    division candidate = take_multiples(a, scale);
    // The checker could not tell why a part of a size is missing from the count of its pieces.
    if (!a->has_variable && !fr_is_constant(candidate.remainder)) continue;
    if (!lies_below(candidate.remainder, fr_int(a->pool, scale))) continue;
    best = scale;
    *parts = candidate;
  }
  return best;
}

// A size x / c stays whole where the prover could not find it again in a quotient by c d.
static bool can_dissolve(fr_expr quotient, fr_expr divisor) {
  if (quotient->has_variable) return true;
  int64_t content = fr_gcd(fr_content(divisor), divisor->constant);
  return fr_is_constant(quotient->b) && fr_gcd(fr_content(quotient->a), content) == 1;
}

// Divides what has no more multiples of the divisor in it.
static fr_expr divide_remainder(fr_expr a, fr_expr divisor) {
  if (lies_below(a, divisor)) return fr_int(a->pool, 0);
  division parts;
  int64_t scale = find_common_scale(a, divisor, &parts);
  if (scale) return fr_over(parts.quotient, fr_over(divisor, scale));
  fr_expr inner = fr_minus(a, a->constant);
  // (x / c + k) / d = (x + c k) / (c d)
  if (inner->kind == FR_EXPR_DIV && can_dissolve(inner, divisor) &&
      fr_saturating_mul(inner->b->constant, divisor->constant) < FR_MODEST)
    return fr_over(fr_plus(inner->a, fr_times(inner->b, a->constant)), fr_times(inner->b, divisor));
  // (x % (c d)) / d = (x / d) % c
  if (a->kind == FR_EXPR_MOD) {
    parts = take(a->b, divisor);
    if (fr_is(parts.remainder, 0)) return fr_modulo(fr_over(a->a, divisor), parts.quotient);
  }
  return fr_raw_atom(FR_EXPR_DIV, a, divisor);
}

fr_expr fr_expr_over(fr_expr a, fr_expr b) {
  if (b->high <= 0) return fr_int(a->pool, 0);
  division parts = take(a, b);
  if (fr_is(parts.remainder, 0)) return parts.quotient;
  return fr_plus(parts.quotient, divide_remainder(parts.remainder, b));
}

fr_expr fr_expr_over_up(fr_expr a, fr_expr b) {
  division parts = b->high > 0 ? take(a, b) : (division){a, a};
  if (fr_is(parts.remainder, 0)) return parts.quotient;
  return fr_over(fr_plus(a, fr_minus(b, 1)), b);
}

fr_expr fr_expr_modulo(fr_expr a, fr_expr b) {
  if (b->high <= 0) return fr_int(a->pool, 0);
  a = take(a, b).remainder;
  if (fr_is(a, 0) || lies_below(a, b)) return a;
  // (k (x % c) + y) % b = (k x + y) % b, if b divides k c
  for (int i = 0; i < a->term_count; i++) {
    fr_term term = a->terms[i];
    if (term.factor->kind != FR_EXPR_MOD) continue;
    if (!fr_is(take(fr_times(term.factor->b, term.coefficient), b).remainder, 0)) continue;
    return fr_modulo(fr_plus(a, fr_times(fr_minus(term.factor->a, term.factor), term.coefficient)),
                     b);
  }
  // -n % b = b ceil(n / b) - n, so that a size padded to a multiple is plainly a multiple.
  if (!a->has_variable && a->term_count && a->terms[a->term_count - 1].coefficient < 0 &&
      fr_is_modest(a, FR_MODEST) && fr_is_constant(b))
    return fr_plus(a, fr_times(fr_over_up(fr_times(a, -1), b), b));
  division parts;
  int64_t scale = find_common_scale(a, b, &parts);
  if (!scale) return fr_raw_atom(FR_EXPR_MOD, a, b);
  return fr_plus(fr_times(fr_modulo(parts.quotient, fr_over(b, scale)), scale), parts.remainder);
}

// min(g x, g y) = g min(x, y), which shows that a piece of a range is a whole number of vectors.
static fr_expr unordered_atom(fr_expr_kind kind, fr_expr a, fr_expr b) {
  int64_t scale = fr_gcd(fr_gcd(fr_content(a), a->constant), fr_gcd(fr_content(b), b->constant));
  if (scale > 1) return fr_times(unordered_atom(kind, fr_over(a, scale), fr_over(b, scale)), scale);
  return a->id < b->id ? fr_raw_atom(kind, a, b) : fr_raw_atom(kind, b, a);
}

fr_expr fr_expr_least(fr_expr a, fr_expr b) {
  return is_at_most(a, b) ? a : is_at_most(b, a) ? b : unordered_atom(FR_EXPR_MIN, a, b);
}

fr_expr fr_expr_greatest(fr_expr a, fr_expr b) {
  return is_at_most(a, b) ? b : is_at_most(b, a) ? a : unordered_atom(FR_EXPR_MAX, a, b);
}

fr_expr fr_unless(fr_expr condition) { return fr_minus(fr_int(condition->pool, 1), condition); }

fr_expr fr_nonneg(fr_expr a) {
  if (a->low >= 0 || a->high < 0) return fr_int(a->pool, a->low >= 0);
  if (!fr_is_modest(a, FR_MODEST)) return fr_raw_atom(FR_EXPR_NONNEG, a, NULL);
  a = fr_reduce_inequality(a);
  fr_expr opposite = fr_negation(a);
  if (fr_proves(NULL, a)) return fr_int(a->pool, 1);
  if (fr_proves(NULL, opposite)) return fr_int(a->pool, 0);
  if (a->low == -1 && a->high == 0) return fr_plus(a, 1);
  if (a->terms[a->term_count - 1].coefficient > 0) return fr_raw_atom(FR_EXPR_NONNEG, a, NULL);
  return fr_unless(fr_raw_atom(FR_EXPR_NONNEG, opposite, NULL));
}

fr_expr fr_expr_at_least(fr_expr a, fr_expr b) {
  if (a->low >= b->high || a->high < b->low) return fr_int(a->pool, a->low >= b->high);
  return fr_nonneg(fr_minus(a, b));
}

fr_expr fr_expr_equal(fr_expr a, fr_expr b) {
  if (a == b || a->low > b->high || a->high < b->low) return fr_int(a->pool, a == b);
  fr_expr difference = fr_minus(a, b);
  fr_expr from_zero = fr_nonneg(difference);
  return fr_minus(from_zero, fr_nonneg(fr_minus(difference, 1)));
}

fr_expr fr_choose(fr_expr condition, fr_expr if_true, fr_expr if_false) {
  return fr_plus(if_false, fr_times(condition, fr_minus(if_true, if_false)));
}

fr_expr fr_within(fr_expr a, fr_expr extent) {
  return lies_below(a, extent) ? a : fr_raw_atom(FR_EXPR_WITHIN, a, extent);
}
