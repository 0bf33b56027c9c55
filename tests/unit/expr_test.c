// expr_test.c: the simplifier and the prover. Random formulas are judged against plain arithmetic
// at every point of a small domain.
#include "base/integer.h"
#include "graph/prove.h"
#include "support/rows.h"

enum { LONGEST = 6, INNER = 5, ROUNDS = 1500 };

// A size n, an index i < n and an index j < INNER, with the point that they are at.
typedef struct {
  fr_expr_pool pool;
  fr_expr n, i, j;
  int64_t at_n, at_i, at_j;
  uint64_t random;
} world;

static world *make_world(fr_arena *arena) {
  world *w = FR_NEW(arena, world, 1);
  w->pool.arena = arena;
  w->n = fr_symbol(&w->pool, "n", 0, FR_MAX_SIZE);
  w->i = fr_axis(0, w->n);
  w->j = fr_axis(1, fr_int(&w->pool, INNER));
  return w;
}

static int64_t value_of(fr_expr leaf, void *state) {
  const world *w = state;
  return leaf == w->n ? w->at_n : leaf == w->i ? w->at_i : w->at_j;
}

static bool next_point(world *w) {
  if (w->at_n && ++w->at_j < INNER) return true;
  w->at_j = 0;
  if (w->at_n && ++w->at_i < w->at_n) return true;
  w->at_i = 0;
  w->at_n = (w->at_n + 1) % (LONGEST + 1);
  return w->at_n != 0;
}

static int64_t pick(world *w, int64_t count) {
  w->random = w->random * 6364136223846793005U + 1442695040888963407U;
  return (int64_t)(w->random >> 33) % count;
}

typedef struct {
  fr_expr formula;
  int64_t value; // at the present point, worked out without the simplifier
} sample;

static sample draw(world *w, int depth) {
  int64_t number = pick(w, 17) - 6, divisor = 1 + pick(w, 12);
  sample leaves[] = {
      {w->n, w->at_n}, {w->i, w->at_i}, {w->j, w->at_j}, {fr_int(&w->pool, number), number}};
  if (depth == 0) return leaves[pick(w, 4)];
  sample a = draw(w, depth - 1), b = draw(w, (int)pick(w, depth));
  sample by = pick(w, 3) ? (sample){fr_int(&w->pool, divisor), divisor}
                         : (sample){fr_plus(fr_times(w->n, 1 + divisor % 2), divisor % 3),
                                    w->at_n * (1 + divisor % 2) + divisor % 3};
  switch (pick(w, 10)) {
  case 0: return (sample){fr_minus(a.formula, b.formula), a.value - b.value};
  case 1: return (sample){fr_times(a.formula, b.formula), a.value * b.value};
  case 2:
  case 3: return (sample){fr_over(a.formula, by.formula), fr_floor_div(a.value, by.value)};
  case 4: return (sample){fr_modulo(a.formula, by.formula), fr_floor_mod(a.value, by.value)};
  case 5: return (sample){fr_least(a.formula, b.formula), fr_min64(a.value, b.value)};
  case 6: return (sample){fr_greatest(a.formula, b.formula), fr_max64(a.value, b.value)};
  case 7: return (sample){fr_equal(a.formula, b.formula), a.value == b.value};
  default:
    return (sample){fr_plus(fr_times(a.formula, by.formula), b.formula),
                    a.value * by.value + b.value};
  }
}

static void simplifying_keeps_values(fr_arena *arena) {
  world *w = make_world(arena);
  for (uint64_t round = 0; round < ROUNDS; round++) {
    while (next_point(w)) {
      if ((w->at_n + w->at_i + w->at_j + (int64_t)round) % 7) continue;
      w->random = round;
      sample s = draw(w, 3);
      fr_expr low, high;
      fr_bounds(s.formula, &low, &high);
      if (fr_evaluate(fr_recombine(s.formula), value_of, w) != s.value ||
          s.value < s.formula->low || s.value > s.formula->high ||
          s.value < fr_evaluate(low, value_of, w) || s.value > fr_evaluate(high, value_of, w))
        fail_msg("round %d gave %s", (int)round, fr_expr_text(s.formula));
    }
  }
}

static void proofs_have_no_counterexample(fr_arena *arena) {
  world *w = make_world(arena);
  int proved = 0;
  for (uint64_t round = 0; round < 4 * (uint64_t)ROUNDS; round++) {
    w->random = round;
    w->at_n = 1;
    fr_expr fact = draw(w, 2).formula, claim = fr_plus(draw(w, 2).formula, 1);
    w->at_n = 0;
    if (claim->low >= 0 || !fr_proves(fr_assume(NULL, fact), claim)) continue;
    proved++;
    while (next_point(w))
      if (fr_evaluate(fact, value_of, w) >= 0 && fr_evaluate(claim, value_of, w) < 0)
        fail_msg("%s does not follow from %s", fr_expr_text(claim), fr_expr_text(fact));
  }
  assert_true(proved > ROUNDS / 20);
}

static void reshapes_cancel(fr_arena *arena) {
  world *w = make_world(arena);
  fr_expr length = fr_plus(w->n, fr_symbol(&w->pool, "past", 0, FR_MAX_SIZE));
  fr_expr row = fr_axis(2, w->n), column = fr_axis(3, length);
  fr_expr position = fr_plus(fr_times(row, length), column);
  assert_ptr_equal(fr_over(position, length), row);
  assert_ptr_equal(fr_modulo(position, length), column);
  fr_expr flat = fr_axis(0, fr_times(w->n, 12));
  fr_expr parts =
      fr_plus(fr_times(fr_over(flat, 12), 12), fr_times(fr_modulo(fr_over(flat, 4), 3), 4));
  assert_ptr_equal(fr_recombine(fr_plus(parts, fr_modulo(flat, 4))), flat);
}

static void tiles_stay_in_range(fr_arena *arena) {
  world *w = make_world(arena);
  fr_expr start = fr_times(fr_variable("tile", fr_over_up(w->n, 64)), 64);
  fr_expr last = fr_minus(w->n, 1);
  fr_expr inside = fr_variable("inside", fr_least(fr_minus(w->n, start), 64));
  assert_true(fr_proves(NULL, fr_minus(last, fr_plus(start, inside))));
  assert_false(fr_proves(NULL, fr_minus(last, fr_plus(start, w->j))));
}

static void tails_of_halved_sizes_stay_in_range(fr_arena *arena) {
  world *w = make_world(arena);
  fr_expr size = fr_times(fr_over(fr_plus(w->n, 1), 2), 2);
  fr_expr at = fr_plus(fr_times(fr_over(size, 8), 8), fr_variable("lane", fr_modulo(size, 8)));
  assert_true(fr_proves(NULL, fr_minus(fr_minus(size, 1), at)));
}

static void limits_do_not_overflow(fr_arena *arena) {
  world *w = make_world(arena);
  assert_ptr_equal(fr_least(w->n, INT64_MAX), w->n);
  assert_true(fr_is(fr_greatest(fr_plus(w->n, INT64_MIN), 0), 0));
}

static const fr_check checks[] = {FR_CHECK(simplifying_keeps_values),
                                  FR_CHECK(proofs_have_no_counterexample),
                                  FR_CHECK(reshapes_cancel),
                                  FR_CHECK(tiles_stay_in_range),
                                  FR_CHECK(tails_of_halved_sizes_stay_in_range),
                                  FR_CHECK(limits_do_not_overflow)};

int main(void) { return FR_RUN_ROWS(checks, fr_run_check); }
