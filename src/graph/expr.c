// expr.c: the normal form of expressions: interning, numeric bounds, sums and products.
#include "base/budget.h"
#include "base/integer.h"
#include "graph/intern.h"

#include <ctype.h>
#include <string.h>

enum { SHORT_SUM = 24 };
// Whoever walks a formula takes time for each atom, and stack for each level.
enum { HEAVY = 1 << 24, DEEPEST = 4096 };

typedef struct {
  int64_t low, high;
} interval;

static interval multiply_intervals(interval x, interval y) {
  int64_t corners[] = {fr_saturating_mul(x.low, y.low), fr_saturating_mul(x.low, y.high),
                       fr_saturating_mul(x.high, y.low), fr_saturating_mul(x.high, y.high)};
  interval result = {corners[0], corners[0]};
  for (size_t i = 1; i < FR_COUNT(corners); i++)
    result = (interval){fr_min64(result.low, corners[i]), fr_max64(result.high, corners[i])};
  return result;
}

static interval interval_of(fr_expr e) { return (interval){e->low, e->high}; }

static interval bound_sum(const fr_expr_node *e) {
  interval sum = {e->constant, e->constant};
  for (int i = 0; i < e->term_count; i++) {
    int64_t coefficient = e->terms[i].coefficient;
    interval term =
        multiply_intervals((interval){coefficient, coefficient}, interval_of(e->terms[i].factor));
    bool no_low = (i > 0 && sum.low == INT64_MIN) || term.low == INT64_MIN;
    bool no_high = (i > 0 && sum.high == INT64_MAX) || term.high == INT64_MAX;
    sum.low = no_low ? INT64_MIN : fr_saturating_add(sum.low, term.low);
    sum.high = no_high ? INT64_MAX : fr_saturating_add(sum.high, term.high);
  }
  return sum;
}

static interval bound_quotient(fr_expr a, fr_expr b) {
  int64_t least = fr_max64(b->low, 1), most = fr_max64(b->high, 1);
  return (interval){
      a->low == INT64_MIN ? INT64_MIN : fr_floor_div(a->low, a->low < 0 ? least : most),
      a->high == INT64_MAX ? INT64_MAX : fr_floor_div(a->high, a->high < 0 ? most : least)};
}

static interval below(fr_expr extent) { return (interval){0, fr_max64(extent->high, 1) - 1}; }

static interval bound(const fr_expr_node *e) {
  fr_expr a = e->a, b = e->b;
  switch (e->kind) {
  case FR_EXPR_SUM: return bound_sum(e);
  case FR_EXPR_PRODUCT: return multiply_intervals(interval_of(a), interval_of(b));
  case FR_EXPR_SYMBOL: break;
  case FR_EXPR_VARIABLE: return below(a);
  case FR_EXPR_DIV: return bound_quotient(a, b);
  case FR_EXPR_MOD:
  case FR_EXPR_WITHIN: return below(b);
  case FR_EXPR_MIN: return (interval){fr_min64(a->low, b->low), fr_min64(a->high, b->high)};
  case FR_EXPR_MAX: return (interval){fr_max64(a->low, b->low), fr_max64(a->high, b->high)};
  case FR_EXPR_NONNEG: return (interval){0, 1};
  }
  return interval_of(e);
}

static void inherit(fr_expr_node *e, fr_expr part) {
  if (!part) return;
  e->has_variable |= part->has_variable;
  e->has_within |= part->has_within;
  e->weight = (int)fr_min64((int64_t)e->weight + part->weight, HEAVY);
  e->depth = (int)fr_max64(e->depth, part->depth + 1);
}

// Stores a new expression and works out what follows from its parts.
static fr_expr create(fr_expr_pool *pool, fr_expr_node model) {
  fr_expr_node *e = FR_COPY(pool->arena, fr_expr_node, &model, 1);
  e->pool = pool;
  e->id = pool->count++;
  if (e->kind == FR_EXPR_SUM) {
    e->terms = FR_COPY(pool->arena, fr_term, model.terms, model.term_count);
    for (int i = 0; i < e->term_count; i++) inherit(e, e->terms[i].factor);
  } else {
    e->terms = FR_COPY(pool->arena, fr_term, (&(fr_term){1, e}), 1);
    e->term_count = 1;
    e->weight = e->kind != FR_EXPR_PRODUCT;
    e->has_variable = e->kind == FR_EXPR_VARIABLE;
    e->has_within = e->kind == FR_EXPR_WITHIN;
    if (e->kind != FR_EXPR_VARIABLE) inherit(e, e->a);
    inherit(e, e->b);
  }
  if (e->weight == HEAVY || e->depth > DEEPEST)
    fr_arena_give_up(pool->arena, "the formula for a size or an index grows too large\n"
                                  "  hint: pin the dynamic sizes with --size or --shape");
  fr_spend(pool->arena, (uint64_t)e->weight / 4);
  interval bounds = bound(e);
  e->low = bounds.low;
  e->high = bounds.high;
  return e;
}

static fr_expr intern(fr_expr_pool *pool, fr_expr_node model) {
  fr_spend(pool->arena, FR_STEP_COST + (uint64_t)model.term_count);
  int64_t short_key[5 + 2 * SHORT_SUM];
  size_t length = 5 + 2 * (size_t)model.term_count;
  int64_t *key = model.term_count <= SHORT_SUM ? short_key : FR_NEW(pool->arena, int64_t, length);
  key[0] = model.kind;
  key[1] = model.constant;
  key[2] = model.axis;
  key[3] = model.a ? model.a->id : -1;
  key[4] = model.b ? model.b->id : -1;
  for (int i = 0; i < model.term_count; i++) {
    key[5 + 2 * i] = model.terms[i].coefficient;
    key[6 + 2 * i] = model.terms[i].factor->id;
  }
  fr_expr e = fr_map_get(&pool->interned, key, length * sizeof *key);
  if (e) return e;
  e = create(pool, model);
  fr_map_put(pool->arena, &pool->interned, key, length * sizeof *key, e);
  return e;
}

static fr_expr make_sum(fr_expr_pool *pool, int64_t constant, const fr_term *terms, int count) {
  if (count == 1 && constant == 0 && terms[0].coefficient == 1) return terms[0].factor;
  return intern(pool, (fr_expr_node){.kind = FR_EXPR_SUM,
                                     .constant = constant,
                                     .terms = terms,
                                     .term_count = count,
                                     .axis = -1});
}

fr_expr fr_int(fr_expr_pool *pool, int64_t value) { return make_sum(pool, value, NULL, 0); }

fr_expr fr_raw_atom(fr_expr_kind kind, fr_expr a, fr_expr b) {
  // The prover turns a remainder into its quotient, which must therefore be the older atom.
  if (kind == FR_EXPR_MOD) fr_raw_atom(FR_EXPR_DIV, a, b);
  return intern(a->pool, (fr_expr_node){.kind = kind, .a = a, .b = b, .axis = -1});
}

// Whether the text form would read the name as something other than a symbol.
static bool is_reserved(const char *name) {
  static const char *const functions[] = {"div", "mod", "min", "max", "nonneg", "within"};
  for (size_t i = 0; i < FR_COUNT(functions); i++)
    if (strcmp(name, functions[i]) == 0) return true;
  return name[0] == 'i' && name[1] && name[1 + strspn(name + 1, "0123456789")] == 0;
}

fr_expr fr_symbol(fr_expr_pool *pool, const char *name, int64_t low, int64_t high) {
  bool starts_well = isalpha((unsigned char)name[0]) || name[0] == '_';
  char *stem = fr_format(pool->arena, "%s%s", starts_well ? "" : "s", name);
  for (char *c = stem; *c; c++)
    if ((unsigned char)*c > 127 || !isalnum((unsigned char)*c)) *c = '_';
  // Names share the table with expressions, whose keys hold zero bytes and so are never names.
  const char *unique = stem;
  while (is_reserved(unique) || fr_map_get_name(&pool->interned, unique))
    unique = fr_format(pool->arena, "%s_%d", unique, pool->count);
  fr_expr symbol = create(
      pool,
      (fr_expr_node){.kind = FR_EXPR_SYMBOL, .name = unique, .axis = -1, .low = low, .high = high});
  fr_map_put_name(pool->arena, &pool->interned, unique, symbol);
  return symbol;
}

fr_expr fr_variable(const char *name, fr_expr extent) {
  return create(extent->pool,
                (fr_expr_node){.kind = FR_EXPR_VARIABLE, .name = name, .a = extent, .axis = -1});
}

fr_expr fr_axis(int axis, fr_expr extent) {
  if (fr_is(extent, 1)) return fr_int(extent->pool, 0);
  return intern(extent->pool,
                (fr_expr_node){.kind = FR_EXPR_VARIABLE, .name = "i", .a = extent, .axis = axis});
}

// a + scale * b, by merging the two ordered lists of terms.
static fr_expr add_scaled(fr_expr a, int64_t scale, fr_expr b) {
  fr_term short_terms[SHORT_SUM];
  int most = a->term_count + b->term_count, count = 0;
  fr_term *terms = most <= SHORT_SUM ? short_terms : FR_NEW(a->pool->arena, fr_term, most);
  for (int i = 0, j = 0; i < a->term_count || j < b->term_count;) {
    int order = j == b->term_count   ? -1
                : i == a->term_count ? 1
                                     : a->terms[i].factor->id - b->terms[j].factor->id;
    fr_term term = order <= 0 ? a->terms[i++] : (fr_term){0, b->terms[j].factor};
    if (order >= 0)
      term.coefficient =
          fr_wrapping_add(term.coefficient, fr_wrapping_mul(scale, b->terms[j++].coefficient));
    if (term.coefficient != 0) terms[count++] = term;
  }
  return make_sum(a->pool, fr_wrapping_add(a->constant, fr_wrapping_mul(scale, b->constant)), terms,
                  count);
}

fr_expr fr_expr_plus(fr_expr a, fr_expr b) { return add_scaled(a, 1, b); }
fr_expr fr_expr_minus(fr_expr a, fr_expr b) { return add_scaled(a, -1, b); }

// The product of two lists of atoms, either of which may be NULL. A condition squared is itself.
static fr_expr multiply_factors(fr_expr x, fr_expr y) {
  if (!x || !y) return x ? x : y;
  if (fr_first_atom(x)->id < fr_first_atom(y)->id) return multiply_factors(y, x);
  fr_expr first = fr_first_atom(x);
  fr_expr rest = multiply_factors(fr_other_atoms(x), y);
  if (first->kind == FR_EXPR_NONNEG && fr_first_atom(rest) == first) return rest;
  return fr_raw_atom(FR_EXPR_PRODUCT, first, rest);
}

fr_expr fr_expr_times(fr_expr a, fr_expr b) {
  fr_expr product = add_scaled(fr_int(a->pool, 0), b->constant, a);
  for (int j = 0; j < b->term_count; j++) {
    fr_term y = b->terms[j];
    product = add_scaled(product, fr_wrapping_mul(a->constant, y.coefficient), y.factor);
    for (int i = 0; i < a->term_count; i++)
      product = add_scaled(product, fr_wrapping_mul(a->terms[i].coefficient, y.coefficient),
                           multiply_factors(a->terms[i].factor, y.factor));
  }
  return product;
}

fr_expr fr_apply_to_expr(fr_expr (*function)(fr_expr, fr_expr), fr_expr a, fr_expr b) {
  return function(a, b);
}

fr_expr fr_apply_to_int(fr_expr (*function)(fr_expr, fr_expr), fr_expr a, int64_t b) {
  return function(a, fr_int(a->pool, b));
}

fr_expr fr_divide_factor(fr_expr factor, fr_expr divisor) {
  fr_expr_pool *pool = factor->pool;
  fr_expr quotient = NULL;
  for (; factor; factor = fr_other_atoms(factor)) {
    if (divisor && fr_first_atom(factor) == fr_first_atom(divisor))
      divisor = fr_other_atoms(divisor);
    else
      quotient = multiply_factors(quotient, fr_first_atom(factor));
  }
  return divisor ? NULL : quotient ? quotient : fr_int(pool, 1);
}

int64_t fr_content(fr_expr e) {
  int64_t content = 0;
  for (int i = 0; i < e->term_count; i++) content = fr_gcd(content, e->terms[i].coefficient);
  return content;
}

fr_expr fr_reduce_inequality(fr_expr e) {
  int64_t content = fr_content(e);
  if (content <= 1) return e;
  fr_expr reduced = fr_int(e->pool, fr_floor_div(e->constant, content));
  for (int i = 0; i < e->term_count; i++)
    reduced = add_scaled(reduced, e->terms[i].coefficient / content, e->terms[i].factor);
  return reduced;
}

bool fr_is_modest(fr_expr e, int64_t limit) {
  for (int i = 0; i < e->term_count; i++)
    if (e->terms[i].coefficient > limit || e->terms[i].coefficient < -limit) return false;
  return e->constant <= limit && e->constant >= -limit;
}

void fr_split_on(fr_expr e, fr_expr atom, fr_expr *coefficient, fr_expr *rest) {
  *coefficient = fr_int(e->pool, 0);
  *rest = e;
  for (int i = 0; i < e->term_count; i++) {
    fr_expr quotient = fr_divide_factor(e->terms[i].factor, atom);
    if (!quotient) continue;
    *coefficient = add_scaled(*coefficient, e->terms[i].coefficient, quotient);
    *rest = fr_minus(*rest, fr_term_value(e->terms[i]));
  }
}
