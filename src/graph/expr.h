// expr.h: integer expressions, which serve as sizes, as index maps and as loop bounds.
// Each is kept in a normal form, a sum of products of atoms, and is stored once, so two expressions
// are the same formula exactly when they are the same pointer.
#ifndef FR_GRAPH_EXPR_H
#define FR_GRAPH_EXPR_H

#include "base/map.h"
#include "base/text.h"

#include <stdint.h>

// No axis of an input is longer.
#define FR_MAX_SIZE ((int64_t)1 << 48)

// Start with `(fr_expr_pool){.arena = arena}`, at an address that stays put. For one thread at a
// time, though any number may read its expressions while none makes more.
typedef struct {
  fr_arena *arena;
  fr_map interned;
  int count;
  bool is_patient; // the prover searches far longer for a claim with facts
} fr_expr_pool;

typedef enum {
  FR_EXPR_SUM,     // constant + the terms; a plain number has no terms
  FR_EXPR_PRODUCT, // a * b, where a is the newest atom and b holds the rest
  // The atoms:
  FR_EXPR_SYMBOL,   // a size, or a scalar that the graph computes; fixed while a kernel runs
  FR_EXPR_VARIABLE, // an index, which runs over [0, a)
  FR_EXPR_DIV,      // a / b rounded down; b is not negative, and 0 gives some harmless value
  FR_EXPR_MOD,      // a - b * (a / b)
  FR_EXPR_MIN,
  FR_EXPR_MAX,
  FR_EXPR_NONNEG, // 1 if a >= 0, else 0
  FR_EXPR_WITHIN, // a itself, which a guard has shown to lie in [0, b)
} fr_expr_kind;

typedef const struct fr_expr_node *fr_expr;

typedef struct {
  int64_t coefficient;
  fr_expr factor; // an atom or a product
} fr_term;

typedef struct fr_expr_node {
  fr_expr_pool *pool;
  fr_expr_kind kind;
  int id; // greater than that of any part
  // Every expression can be read as a sum: an atom or a product is its own only term.
  int64_t constant;
  const fr_term *terms; // by ascending id
  int term_count;
  fr_expr a, b;
  const char *name;  // of a symbol or a variable
  int axis;          // which axis a variable from fr_axis stands for, else -1
  int64_t low, high; // inclusive bounds; INT64_MIN and INT64_MAX mean that there is none
  bool has_variable, has_within;
  enum { FR_UNTRIED, FR_PROVED, FR_UNPROVED } verdict; // of fr_proves without facts, which sets it
  int weight; // how many atoms the formula has when written out
  int depth;  // how deep its parts are nested
} fr_expr_node;

fr_expr fr_int(fr_expr_pool *pool, int64_t value);
// A new symbol. Its name is made a unique identifier, so it may differ from `name`.
fr_expr fr_symbol(fr_expr_pool *pool, const char *name, int64_t low, int64_t high);
// A new variable over [0, extent), for a loop.
fr_expr fr_variable(const char *name, fr_expr extent);
// The index along axis `axis` of a tensor, written "i0", "i1"... It is 0 if the extent is 1.
fr_expr fr_axis(int axis, fr_expr extent);

static inline bool fr_is_constant(fr_expr e) { return e->term_count == 0; }
static inline bool fr_is(fr_expr e, int64_t value) {
  return fr_is_constant(e) && e->constant == value;
}

// A constant's value, or else 0.
static inline int64_t fr_size_if_known(fr_expr size) {
  return fr_is_constant(size) ? size->constant : 0;
}

// Whether no coefficient, nor the constant, is further than `limit` from zero.
bool fr_is_modest(fr_expr e, int64_t limit);

fr_expr fr_expr_plus(fr_expr a, fr_expr b);
fr_expr fr_expr_minus(fr_expr a, fr_expr b);
fr_expr fr_expr_times(fr_expr a, fr_expr b);
fr_expr fr_expr_over(fr_expr a, fr_expr b);
fr_expr fr_expr_over_up(fr_expr a, fr_expr b);
fr_expr fr_expr_modulo(fr_expr a, fr_expr b);
fr_expr fr_expr_least(fr_expr a, fr_expr b);
fr_expr fr_expr_greatest(fr_expr a, fr_expr b);
fr_expr fr_expr_at_least(fr_expr a, fr_expr b);
fr_expr fr_expr_equal(fr_expr a, fr_expr b);

// The same with a second operand that is either an expression or a C integer.
fr_expr fr_apply_to_expr(fr_expr (*function)(fr_expr, fr_expr), fr_expr a, fr_expr b);
fr_expr fr_apply_to_int(fr_expr (*function)(fr_expr, fr_expr), fr_expr a, int64_t b);
#define FR_APPLY(function, a, b)                                                                   \
  _Generic((b), fr_expr: fr_apply_to_expr, default: fr_apply_to_int)(function, a, b)
#define fr_plus(a, b) FR_APPLY(fr_expr_plus, a, b)
#define fr_minus(a, b) FR_APPLY(fr_expr_minus, a, b)
#define fr_times(a, b) FR_APPLY(fr_expr_times, a, b)
#define fr_over(a, b) FR_APPLY(fr_expr_over, a, b)       // rounds down; b is not negative
#define fr_over_up(a, b) FR_APPLY(fr_expr_over_up, a, b) // rounds up
#define fr_modulo(a, b) FR_APPLY(fr_expr_modulo, a, b)   // in [0, b)
#define fr_least(a, b) FR_APPLY(fr_expr_least, a, b)
#define fr_greatest(a, b) FR_APPLY(fr_expr_greatest, a, b)
// A condition is an expression that is 0 or 1. fr_times is "and", fr_greatest is "or".
#define fr_at_least(a, b) FR_APPLY(fr_expr_at_least, a, b)
#define fr_equal(a, b) FR_APPLY(fr_expr_equal, a, b)
fr_expr fr_nonneg(fr_expr a);
fr_expr fr_unless(fr_expr condition); // not
fr_expr fr_choose(fr_expr condition, fr_expr if_true, fr_expr if_false);
// See FR_EXPR_WITHIN. It is `a` alone where the bounds can be proved.
fr_expr fr_within(fr_expr a, fr_expr extent);

// Rebuilds `e` with each atom replaced by `replace(atom)`, or, where that gives NULL, by the same
// atom of its rebuilt operands. The extents of variables are left alone.
fr_expr fr_rewrite_atoms(fr_expr e, fr_expr (*replace)(fr_expr atom, void *state), void *state);
fr_expr fr_substitute(fr_expr e, fr_expr atom, fr_expr value);
// Replaces each fr_axis(k, ...) by index[k].
fr_expr fr_at_index(fr_expr e, const fr_expr *index);
// Puts back together what division took apart: d * (a / d) + a % d = a.
fr_expr fr_recombine(fr_expr e);

bool fr_mentions(fr_expr e, fr_expr atom);
// Calls `visit` on every atom in `e`, outer ones first, but not on those in variables' extents.
void fr_visit_atoms(fr_expr e, void (*visit)(fr_expr atom, void *state), void *state);
// Writes e as coefficient * atom + rest, where `rest` has no term with that atom as a factor.
// The atom may still occur inside other atoms, and in the coefficient if it is squared.
void fr_split_on(fr_expr e, fr_expr atom, fr_expr *coefficient, fr_expr *rest);
// How far `e` moves for each step of `variable`, or NULL if that is not the same for every step.
fr_expr fr_slope(fr_expr e, fr_expr variable);

// The value of `e`, given those of its symbols and variables. Sums and products wrap.
int64_t fr_evaluate(fr_expr e, int64_t (*value_of)(fr_expr leaf, void *state), void *state);
// The value of a size when each symbol is of a usual length. Only for choices of speed.
int64_t fr_likely(fr_expr size);

// Writes, for example, "4*i0 + div(n + 1, 2) - 1". The functions are div, mod, min, max, nonneg and
// within.
void fr_print_expr(fr_text *text, fr_expr e);
const char *fr_expr_text(fr_expr e);

#endif
