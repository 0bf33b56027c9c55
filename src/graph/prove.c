// prove.c: Fourier-Motzkin elimination, one atom at a time.
// An atom goes before its operands, and a variable before its extent. So replacing the first atom
// by a bound always makes progress, and terms cancel before their parts are bounded.
#include "graph/prove.h"

#include "graph/intern.h"

enum { STEP_BUDGET = 600, PATIENT_BUDGET = 20000 };

typedef struct {
  int budget;
  bool splits_sizes; // on the cases of atoms that have no variable
} search;

// e = coefficient * atom + rest, where `atom` is the first to go
typedef struct {
  fr_expr atom, coefficient, rest;
} linear_form;

// A variable goes before any size, since its extent may cancel with one; and a remainder goes
// before a quotient, since it may cancel with that.
static bool goes_before(fr_expr a, fr_expr b) {
  if (a->has_variable != b->has_variable) return a->has_variable;
  if (a->kind == FR_EXPR_MOD && b->kind == FR_EXPR_DIV && !fr_mentions(b, a)) return true;
  if (a->kind == FR_EXPR_DIV && b->kind == FR_EXPR_MOD && !fr_mentions(a, b)) return false;
  return a->id > b->id;
}

static fr_expr first_to_go(fr_expr e) {
  fr_expr first = NULL;
  for (int i = 0; i < e->term_count; i++)
    for (fr_expr rest = e->terms[i].factor; rest; rest = fr_other_atoms(rest))
      if (!first || goes_before(fr_first_atom(rest), first)) first = fr_first_atom(rest);
  return first;
}

static linear_form linear_form_of(fr_expr e) {
  linear_form form = {.atom = first_to_go(e)};
  fr_split_on(e, form.atom, &form.coefficient, &form.rest);
  return form;
}

static fr_expr with(linear_form form, fr_expr value) {
  return fr_plus(fr_times(form.coefficient, value), form.rest);
}

// The form with its atom, a / d, replaced by a fraction n / d, and scaled to whole numbers.
static fr_expr with_fraction(linear_form form, fr_expr numerator) {
  return fr_plus(fr_times(form.coefficient, numerator), fr_times(form.rest, form.atom->b));
}

// d * (a / d) lies between this and a.
static fr_expr least_multiple(fr_expr quotient) {
  return fr_plus(fr_minus(quotient->a, quotient->b), 1);
}

// a % d as a - d * (a / d)
static fr_expr as_difference(fr_expr remainder) {
  fr_expr quotient = fr_over(remainder->a, remainder->b);
  return fr_minus(remainder->a, fr_times(remainder->b, quotient));
}

// Each factor of a product of sizes is positive if the product is.
static const fr_facts *assume_factors(const fr_facts *facts, fr_expr e) {
  if (e->term_count != 1 || e->constant >= 0 || e->terms[0].coefficient < 0) return facts;
  if (e->terms[0].factor->kind != FR_EXPR_PRODUCT) return facts;
  fr_expr first = e->terms[0].factor->a, others = e->terms[0].factor->b;
  if (first->low < 0 || others->low < 0) return facts;
  return fr_assume(fr_assume(facts, fr_minus(first, 1)), fr_minus(others, 1));
}

const fr_facts *fr_assume(const fr_facts *facts, fr_expr e) {
  if (e->low >= 0 || !fr_is_modest(e, FR_MODEST)) return facts;
  e = fr_reduce_inequality(e);
  for (const fr_facts *fact = facts; fact; fact = fact->next)
    if (fact->nonneg == e) return facts;
  facts = FR_COPY(e->pool->arena, fr_facts, (&(fr_facts){e, facts}), 1);
  if (fr_is_constant(e)) return facts;
  linear_form form = linear_form_of(e);
  if (!fr_is_constant(form.coefficient)) return assume_factors(facts, e);
  bool rising = form.coefficient->constant > 0;
  fr_expr atom = form.atom;
  if (atom->kind == FR_EXPR_DIV && fr_is_constant(atom->b))
    return fr_assume(facts, with_fraction(form, rising ? atom->a : least_multiple(atom)));
  if (atom->kind == FR_EXPR_MOD && fr_is_constant(atom->b))
    return fr_assume(facts, with(form, as_difference(atom)));
  if (atom->kind != FR_EXPR_MIN && atom->kind != FR_EXPR_MAX) return facts;
  // Either both operands keep the inequality, or one does, which helps if the other cannot.
  bool both = rising == (atom->kind == FR_EXPR_MIN);
  fr_expr first = with(form, atom->a), second = with(form, atom->b);
  if (both || second->high < 0) facts = fr_assume(facts, first);
  return both || first->high < 0 ? fr_assume(facts, second) : facts;
}

static bool prove(search *s, const fr_facts *facts, fr_expr e);

// Proves that a rising form is not negative at `low`, or a falling one at `high`.
static bool prove_at_end(search *s, const fr_facts *facts, linear_form form, bool rising,
                         fr_expr low, fr_expr high) {
  return prove(s, facts, with(form, rising ? low : high));
}

static bool prove_at_numeric_end(search *s, const fr_facts *facts, linear_form form, bool rising) {
  int64_t end = rising ? form.atom->low : form.atom->high;
  if (end < -FR_MAX_SIZE || end >= FR_MAX_SIZE) return false;
  return prove(s, facts, with(form, fr_int(form.atom->pool, end)));
}

static bool prove_by_bounds(search *s, const fr_facts *facts, linear_form form, bool rising) {
  fr_expr atom = form.atom, a = atom->a, b = atom->b, zero = fr_int(atom->pool, 0);
  switch (atom->kind) {
  case FR_EXPR_VARIABLE:
    return prove_at_end(s, fr_assume(facts, fr_minus(a, 1)), form, rising, zero, fr_minus(a, 1));
  case FR_EXPR_DIV: {
    // The sum is whole, so it is enough that the fraction is above -1.
    fr_expr scaled = with_fraction(form, rising ? least_multiple(atom) : a);
    if (prove(s, fr_assume(facts, fr_minus(b, 1)), fr_plus(scaled, fr_minus(b, 1)))) return true;
    // Only the facts may show that the dividend, and so the quotient, is not negative.
    if (rising && atom->low < 0 && prove(s, facts, a)) return prove(s, facts, form.rest);
    return prove_at_numeric_end(s, facts, form, rising);
  }
  case FR_EXPR_MOD: {
    // Where the remainder cancels against its quotient, that way is the shorter.
    fr_expr exact = with(form, as_difference(atom));
    bool cancels = exact->weight <= form.rest->weight;
    return (cancels && prove(s, facts, exact)) ||
           prove_at_end(s, facts, form, rising, zero, fr_minus(b, 1)) ||
           (!cancels && prove(s, facts, exact));
  }
  case FR_EXPR_WITHIN:
    return prove_at_end(s, facts, form, rising, zero, fr_minus(b, 1)) ||
           prove(s, facts, with(form, a));
  case FR_EXPR_SYMBOL: return prove_at_numeric_end(s, facts, form, rising);
  default: return !s->splits_sizes && prove_at_numeric_end(s, facts, form, rising);
  }
}

// Proves `e` in the case that `condition` is not negative, which may be no case at all.
static bool prove_case(search *s, const fr_facts *facts, fr_expr condition, fr_expr e) {
  return prove(s, fr_assume(facts, condition), e) || prove(s, facts, fr_negation(condition));
}

// Splits on which way a condition, a minimum or a maximum goes.
static bool prove_by_cases(search *s, const fr_facts *facts, linear_form form) {
  fr_expr atom = form.atom, a = atom->a, b = atom->b;
  if (atom->kind == FR_EXPR_NONNEG)
    return prove_case(s, facts, a, fr_plus(form.coefficient, form.rest)) &&
           prove_case(s, facts, fr_negation(a), form.rest);
  if (!fr_is_modest(a, FR_MODEST) || !fr_is_modest(b, FR_MODEST)) return false;
  bool is_max = atom->kind == FR_EXPR_MAX;
  if (is_max ? form.coefficient->low >= 0 : form.coefficient->high <= 0)
    if (prove(s, facts, with(form, a)) || prove(s, facts, with(form, b))) return true;
  fr_expr a_wins = is_max ? fr_minus(a, b) : fr_minus(b, a);
  return prove_case(s, facts, a_wins, with(form, a)) &&
         prove_case(s, facts, fr_negation(a_wins), with(form, b));
}

// Cancels the atom against a fact that bounds it on the side that matters.
static bool prove_by_facts(search *s, const fr_facts *facts, linear_form form, bool rising) {
  for (const fr_facts *fact = facts; fact; fact = fact->next) {
    if (first_to_go(fact->nonneg) != form.atom) continue;
    linear_form known = linear_form_of(fact->nonneg);
    if (!fr_is_constant(known.coefficient) || rising != (known.coefficient->constant > 0)) continue;
    fr_expr left =
        fr_minus(fr_times(form.rest, known.coefficient), fr_times(known.rest, form.coefficient));
    // `left` is the form times the fact's coefficient. The form is whole, so above -1 is enough.
    left = fr_times(fr_plus(left, known.coefficient), rising ? 1 : -1);
    if (prove(s, facts, fr_minus(left, 1))) return true;
  }
  return false;
}

static bool prove(search *s, const fr_facts *facts, fr_expr e) {
  if (e->low >= 0) return true;
  if (fr_is_constant(e) || --s->budget < 0 || !fr_is_modest(e, FR_MAX_SIZE << 4)) return false;
  e = fr_reduce_inequality(e);
  for (const fr_facts *fact = facts; fact; fact = fact->next)
    if (fr_minus(e, fact->nonneg)->low >= 0) return true;
  linear_form form = linear_form_of(e);
  fr_expr_kind kind = form.atom->kind;
  bool has_cases = kind == FR_EXPR_NONNEG || kind == FR_EXPR_MIN || kind == FR_EXPR_MAX;
  bool splits = has_cases && (s->splits_sizes || form.atom->has_variable);
  if (splits && prove_by_cases(s, facts, form)) return true;
  bool rising = prove(s, facts, form.coefficient);
  if (!rising && !prove(s, facts, fr_times(form.coefficient, -1))) return false;
  return prove_by_bounds(s, facts, form, rising) || prove_by_facts(s, facts, form, rising);
}

// A point at which to try a claim: every size is ordinary, and every variable is at one end.
typedef struct {
  bool at_far_end;
  bool is_outside; // some variable has no value there
} point;

static int64_t sample(fr_expr leaf, void *state) {
  point *at = state;
  if (leaf->kind == FR_EXPR_VARIABLE) {
    int64_t extent = fr_evaluate(leaf->a, sample, at);
    at->is_outside |= extent < 1;
    return at->at_far_end && extent > 0 ? extent - 1 : 0;
  }
  int64_t ordinary = 360 + leaf->id % 7;
  return ordinary < leaf->low ? leaf->low : ordinary > leaf->high ? leaf->high : ordinary;
}

static bool find_proof(const fr_facts *facts, fr_expr e) {
  // Most claims that the simplifier tries are false, and a sample shows that far sooner.
  for (int end = 0; end < 2 && !facts && !e->has_within; end++) {
    point at = {.at_far_end = end};
    if (fr_evaluate(e, sample, &at) < 0 && !at.is_outside) return false;
  }
  int budget = facts && e->pool->is_patient ? PATIENT_BUDGET : STEP_BUDGET;
  search thorough = {budget, .splits_sizes = true};
  if (prove(&thorough, facts, e)) return true;
  // The cases of a tangled size can use up the budget, though the claim holds for any size at all.
  return thorough.budget < 0 && prove(&(search){.budget = budget}, facts, e);
}

bool fr_proves(const fr_facts *facts, fr_expr e) {
  if (e->low >= 0) return true;
  if (facts) return find_proof(facts, e);
  // The simplifier asks the same things again and again, also from inside proofs.
  if (e->verdict == FR_UNTRIED)
    ((fr_expr_node *)e)->verdict = find_proof(NULL, e) ? FR_PROVED : FR_UNPROVED;
  return e->verdict == FR_PROVED;
}

bool fr_proves_patiently(const fr_facts *facts, fr_expr e) {
  return fr_proves(facts, e) || prove(&(search){PATIENT_BUDGET, .splits_sizes = true}, facts, e);
}

bool fr_proves_equal(const fr_facts *facts, fr_expr a, fr_expr b) {
  return a == b || (fr_proves(facts, fr_minus(a, b)) && fr_proves(facts, fr_minus(b, a)));
}

// ---- Symbolic intervals

typedef struct {
  fr_expr low, high;
} span;

static span span_of(fr_expr e);

static span multiply_spans(span x, span y) {
  if (x.low->low >= 0 && y.low->low >= 0)
    return (span){fr_times(x.low, y.low), fr_times(x.high, y.high)};
  fr_expr corners[] = {fr_times(x.low, y.low), fr_times(x.low, y.high), fr_times(x.high, y.low),
                       fr_times(x.high, y.high)};
  span result = {corners[0], corners[0]};
  for (size_t i = 1; i < FR_COUNT(corners); i++)
    result = (span){fr_least(result.low, corners[i]), fr_greatest(result.high, corners[i])};
  return result;
}

static span span_of_atom(fr_expr atom) {
  fr_expr zero = fr_int(atom->pool, 0);
  span a = span_of(atom->a), b = atom->b ? span_of(atom->b) : a;
  switch (atom->kind) {
  case FR_EXPR_PRODUCT: return multiply_spans(a, b);
  case FR_EXPR_DIV:
    return (span){fr_least(fr_over(a.low, b.low), fr_over(a.low, b.high)),
                  fr_greatest(fr_over(a.high, b.low), fr_over(a.high, b.high))};
  case FR_EXPR_MIN: return (span){fr_least(a.low, b.low), fr_least(a.high, b.high)};
  case FR_EXPR_MAX: return (span){fr_greatest(a.low, b.low), fr_greatest(a.high, b.high)};
  case FR_EXPR_NONNEG: return (span){fr_nonneg(a.low), fr_nonneg(a.high)};
  default: return (span){zero, fr_minus(b.high, 1)}; // a variable, a remainder or `within`
  }
}

static span span_of(fr_expr e) {
  if (!e->has_variable) return (span){e, e};
  if (e->kind != FR_EXPR_SUM) return span_of_atom(e);
  // The terms of i * (n - 3) move together, so they are bounded together.
  for (int i = 0; i < e->term_count; i++) {
    for (fr_expr rest = e->terms[i].factor; rest; rest = fr_other_atoms(rest)) {
      linear_form form = {.atom = fr_first_atom(rest)};
      if (!form.atom->has_variable) continue;
      fr_split_on(e, form.atom, &form.coefficient, &form.rest);
      if (form.coefficient->has_variable || fr_is_constant(form.coefficient)) continue;
      span part = multiply_spans(span_of(form.atom), span_of(form.coefficient));
      span others = span_of(form.rest);
      return (span){fr_plus(part.low, others.low), fr_plus(part.high, others.high)};
    }
  }
  span sum = {fr_int(e->pool, e->constant), fr_int(e->pool, e->constant)};
  for (int i = 0; i < e->term_count; i++) {
    span factor = span_of(e->terms[i].factor);
    int64_t coefficient = e->terms[i].coefficient;
    sum.low = fr_plus(sum.low, fr_times(coefficient > 0 ? factor.low : factor.high, coefficient));
    sum.high = fr_plus(sum.high, fr_times(coefficient > 0 ? factor.high : factor.low, coefficient));
  }
  return sum;
}

void fr_bounds(fr_expr e, fr_expr *low, fr_expr *high) {
  span result = span_of(e);
  *low = result.low;
  *high = result.high;
}
