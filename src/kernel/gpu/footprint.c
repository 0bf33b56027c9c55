// footprint.c: a store writes no element twice if its index uses every digit of every variable
// around it, each with a weight that steps over those below. A name in the index is used up like a
// loop's variable, and in turn uses up the variables of its formula, and the test of its bound.
#include "kernel/gpu/footprint.h"

enum { MOST_DIGITS = 24 }; // in one formula

// variable / unit % extent
typedef struct {
  fr_expr variable, extent;
  int64_t unit, weight;
} digit;

typedef struct {
  fr_arena *arena;
  const fr_facts *facts;
  const fr_nest *nest;
  fr_buffer_role role;
  FR_VEC(digit) used;
  FR_VEC(fr_expr) bounds; // the conditions that names account for
  fr_footprint found;
} search;

fr_expr fr_named_formula(fr_reg instruction) {
  bool is_name = instruction->kind == FR_DO_BIND && instruction->operands[0]->kind == FR_DO_INDEX;
  return is_name ? instruction->operands[0]->expr : NULL;
}

fr_expr fr_split_variable(fr_reg remainder, fr_reg quotient) {
  fr_expr low = fr_named_formula(remainder), high = fr_named_formula(quotient);
  if (!low || !high) return NULL;
  fr_expr whole = low->kind == FR_EXPR_MOD ? low->a : low, size = remainder->expr->a;
  bool splits = whole->kind == FR_EXPR_VARIABLE && whole->a == fr_times(size, quotient->expr->a) &&
                low == fr_modulo(whole, size) && high == fr_over(whole, size);
  return splits ? whole : NULL;
}

typedef enum {
  COUNTED, // each of its values must go to other elements
  FIXED,   // has one value throughout the writes in question
  UNKNOWN,
} standing;

static standing standing_of(const search *s, const fr_nest *level) {
  switch (level->instruction->kind) {
  case FR_DO_BIND: return fr_named_formula(level->instruction) ? COUNTED : UNKNOWN;
  case FR_DO_TASKS: return s->role == FR_BUFFER_SCRATCH ? FIXED : COUNTED;
  case FR_DO_THREADS: return COUNTED;
  default: return s->role == FR_BUFFER_SCRATCH && level->has_barrier ? FIXED : COUNTED;
  }
}

static bool mentions_any(const search *s, fr_expr e, standing wanted) {
  for (const fr_nest *level = s->nest; level; level = level->outer)
    if (level->instruction->expr && standing_of(s, level) == wanted &&
        fr_mentions(e, level->instruction->expr))
      return true;
  return false;
}

static bool read_digit(fr_expr atom, digit *d) {
  if (atom->kind == FR_EXPR_VARIABLE) {
    *d = (digit){atom, atom->a, .unit = 1};
    return !atom->a->has_variable;
  }
  if ((atom->kind != FR_EXPR_DIV && atom->kind != FR_EXPR_MOD) || !read_digit(atom->a, d))
    return false;
  int64_t extent = fr_size_if_known(d->extent), by = fr_size_if_known(atom->b);
  if (extent < 1 || by < 1 || extent % by != 0) return false;
  d->extent = atom->kind == FR_EXPR_MOD ? atom->b : fr_int(atom->pool, extent / by);
  if (atom->kind == FR_EXPR_DIV) d->unit *= by;
  return true;
}

// The values from `start` on that a formula takes: `count` steps of `step`.
typedef struct {
  fr_expr start, count;
  int64_t step;
  bool has_gaps;
} reach;

// Uses up the digits of `e`, unless it may take a value twice.
static bool use_digits(search *s, fr_expr e, reach *r) {
  if (e->kind == FR_EXPR_WITHIN) e = e->a;
  if (mentions_any(s, e, UNKNOWN)) return false;
  digit digits[MOST_DIGITS];
  int count = 0;
  *r = (reach){e, fr_int(e->pool, 1), .step = 1};
  for (int i = 0; i < e->term_count; i++) {
    fr_term term = e->terms[i];
    digit d;
    if (!mentions_any(s, term.factor, COUNTED)) continue;
    if (count == MOST_DIGITS || !read_digit(term.factor, &d)) return false;
    r->start = fr_minus(r->start, fr_times(term.factor, term.coefficient));
    r->has_gaps |= term.coefficient < 0;
    d.weight = term.coefficient < 0 ? -term.coefficient : term.coefficient;
    int at = count++;
    for (; at > 0 && digits[at - 1].weight > d.weight; at--) digits[at] = digits[at - 1];
    digits[at] = d;
  }
  for (int i = 0; i < count; i++) {
    fr_expr below = fr_times(r->count, r->step);
    if (below->high > digits[i].weight) return false;
    r->has_gaps |= !fr_is(below, digits[i].weight);
    r->step = digits[i].weight;
    r->count = digits[i].extent;
  }
  for (int i = 0; i < count; i++) FR_PUSH(s->arena, &s->used, digits[i]);
  return true;
}

static void note_gap(search *s, const char *why) {
  if (!s->found.gap) s->found.gap = why;
}

static void note_overlap(search *s, const char *why) {
  if (!s->found.overlap) s->found.overlap = why;
}

static void use_formula(search *s, fr_expr e, reach *r) {
  if (!use_digits(s, e, r)) {
    *r = (reach){e, fr_int(e->pool, 1), 1, .has_gaps = true};
    note_overlap(s, fr_format(s->arena, "index %s may name an element twice", fr_expr_text(e)));
  }
  if (r->has_gaps)
    note_gap(s, fr_format(s->arena, "index %s may leave elements unwritten", fr_expr_text(e)));
}

// Whether the digits that were used tell the variable's value.
static bool is_used_up(search *s, fr_expr variable) {
  int count = 0;
  FR_EACH (d, &s->used) count += d->variable == variable;
  fr_expr known = fr_int(variable->pool, 1);
  for (; known != variable->a; count--) {
    const digit *next = NULL;
    FR_EACH (d, &s->used)
      if (d->variable == variable && fr_is(known, d->unit) && !fr_is(d->extent, 1)) next = d;
    if (!next) return false;
    known = fr_times(known, next->extent);
  }
  if (count > 0) note_gap(s, fr_format(s->arena, "'%s' moves along two axes", variable->name));
  return true;
}

static bool is_tested(const search *s, fr_expr nonneg) {
  for (const fr_nest *level = s->nest; level; level = level->outer) {
    fr_reg test = level->instruction->kind == FR_DO_WHEN ? level->instruction->operands[0] : NULL;
    if (test && test->kind == FR_DO_ACTIVE && test->condition && test->condition->nonneg == nonneg)
      return true;
  }
  return false;
}

// The digits of a name range freely only if it takes every value, which is known of a whole name.
static void refuse_digits(search *s, fr_expr name) {
  FR_EACH (d, &s->used)
    if (d->variable == name && !fr_is(d->extent, 1))
      note_gap(s, fr_format(s->arena, "only a part of '%s' is used", name->name));
}

// A name takes each of its values once if its formula does, from 0 up to its extent or beyond.
static void use_name(search *s, fr_reg name) {
  fr_expr formula = fr_named_formula(name), extent = name->expr->a;
  fr_expr bound = fr_minus(fr_minus(extent, 1), formula);
  if (!is_used_up(s, name->expr)) {
    refuse_digits(s, name->expr);
    return;
  }
  if (fr_is(extent, 1) && !is_tested(s, bound)) return;
  reach r;
  use_formula(s, formula, &r);
  FR_PUSH(s->arena, &s->bounds, bound);
  bool covers = r.count == fr_over_up(extent, r.step) ||
                fr_proves(s->facts, fr_minus(fr_times(r.count, r.step), extent));
  if (!covers || !fr_is(r.start, 0))
    note_gap(s, fr_format(s->arena, "%s may leave elements unwritten of %s", fr_expr_text(formula),
                          fr_expr_text(extent)));
}

static void use_split(search *s, fr_expr whole, fr_expr remainder, fr_expr quotient) {
  if (is_used_up(s, quotient) && is_used_up(s, remainder)) {
    FR_PUSH(s->arena, &s->used, (digit){whole, whole->a, .unit = 1});
    return;
  }
  refuse_digits(s, remainder);
  refuse_digits(s, quotient);
}

static void use_condition(search *s, fr_reg test) {
  FR_EACH (bound, &s->bounds)
    if (test->kind == FR_DO_ACTIVE && test->condition && !test->condition->next &&
        test->condition->nonneg == *bound)
      return;
  note_gap(s, "an output is written only under a condition");
}

static void use_loop(search *s, fr_reg loop) {
  static const char *const nouns[] = {[FR_DO_TASKS] = "workgroups",
                                      [FR_DO_THREADS] = "threads",
                                      [FR_DO_LOOP] = "steps",
                                      [FR_DO_LANES] = "lanes"};
  if (!is_used_up(s, loop->expr) && loop->expr->high > 0)
    note_overlap(s, fr_format(s->arena, "the %s of '%s' write the same elements", nouns[loop->kind],
                              loop->expr->name));
  else if (!is_used_up(s, loop->expr))
    note_gap(s, fr_format(s->arena, "'%s' may have no step", loop->expr->name));
}

fr_footprint fr_find_footprint(const fr_facts *facts, const fr_nest *nest,
                               const fr_access *access) {
  const fr_buffer *buffer = access->buffer;
  search s = {buffer->capacity->pool->arena, facts, nest, buffer->role, .found.box.buffer = buffer};
  for (int k = 0; k < buffer->shape.rank; k++) {
    reach r;
    use_formula(&s, access->index[k], &r);
    s.found.box.low[k] = r.start;
    s.found.box.high[k] = fr_plus(r.start, fr_times(r.count, r.step));
  }
  for (const fr_nest *level = nest; level; level = level->outer) {
    fr_reg instruction = level->instruction;
    if (standing_of(&s, level) != COUNTED) continue;
    fr_expr whole = level->outer ? fr_split_variable(level->outer->instruction, instruction) : NULL;
    if (whole) {
      use_split(&s, whole, level->outer->instruction->expr, instruction->expr);
      level = level->outer;
    } else if (instruction->kind == FR_DO_BIND) {
      use_name(&s, instruction);
    } else if (instruction->kind == FR_DO_WHEN) {
      use_condition(&s, instruction->operands[0]);
    } else {
      use_loop(&s, instruction);
    }
  }
  return s.found;
}
