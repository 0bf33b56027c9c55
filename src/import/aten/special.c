// special.c: torch.special's functions and families of polynomials.
#include "ops/special.h"

#include "import/aten/arguments.h"
#include "ops/arithmetic.h"
#include "ops/loop.h"
#include "ops/reductions.h"

#include <math.h>

enum { HIGHEST_ORDER = 170 }; // whose factorial an f64 holds

static int order_of(fr_builder *b, const fr_aten_op *op, const char *name) {
  int64_t order = fr_arg_integer(op, name);
  if (order >= 0 && order <= HIGHEST_ORDER) return (int)order;
  fr_reject(b, order < 0 ? FR_INVALID : FR_UNSUPPORTED, "'%s' is out of range", name);
  return 0;
}

static fr_value entropy(fr_builder *b, fr_value x) {
  fr_value y = fr_neg(b, fr_mul(b, x, fr_log(b, x)));
  y = fr_fill_where(b, fr_with_number(b, FR_EQ, x, 0), y, 0);
  return fr_fill_where(b, fr_with_number(b, FR_LT, x, 0), y, -INFINITY);
}

static fr_value digamma(fr_builder *b, fr_value x) { return fr_polygamma(b, x, 0); }

static fr_value polygamma(fr_builder *b, fr_aten_op *op) {
  return fr_polygamma(b, fr_arg_tensor(op, "self"), order_of(b, op, "n"));
}

static fr_value multivariate_log_gamma(fr_builder *b, fr_aten_op *op) {
  int p = order_of(b, op, "p"), rank = fr_self(op)->shape.rank;
  fr_value x = fr_insert_axis(b, fr_cast(b, fr_self(op), FR_F64), rank);
  x = fr_sub(b, x, fr_scale(b, fr_cast(b, fr_positions(b, 1, 0, fr_size(b, p)), FR_F64), 0.5));
  x = fr_drop_axes(b, fr_sum(b, fr_log_gamma(b, x), fr_only_axis(rank)), fr_only_axis(rank));
  return fr_cast(b, fr_shift(b, x, p * (p - 1) * log(M_PI) / 4), op->dtype);
}

// The variant says whether it is the upper one.
static fr_value incomplete_gamma(fr_builder *b, fr_aten_op *op) {
  return fr_incomplete_gamma(b, fr_self(op), fr_arg_at(op, 1), op->row->variant);
}

// ---- Bessel functions

enum { FIRST_ORDER = 1, SCALED = 2 };

static fr_value bessel_j(fr_builder *b, fr_aten_op *op) {
  return fr_bessel_j(b, fr_self(op), op->row->variant);
}

static fr_value bessel_y(fr_builder *b, fr_aten_op *op) {
  return fr_bessel_y(b, fr_self(op), op->row->variant);
}

static fr_value bessel_i(fr_builder *b, fr_aten_op *op) {
  return fr_bessel_i(b, fr_self(op), op->row->variant & FIRST_ORDER, op->row->variant & SCALED);
}

static fr_value bessel_k(fr_builder *b, fr_aten_op *op) {
  return fr_bessel_k(b, fr_self(op), op->row->variant & FIRST_ORDER, op->row->variant & SCALED);
}

static fr_value spherical_bessel(fr_builder *b, fr_value x) {
  fr_value y = fr_div(b, fr_unary(b, FR_SIN, x), x);
  y = fr_fill_where(b, fr_with_number(b, FR_EQ, fr_abs(b, x), INFINITY), y, 0);
  return fr_fill_where(b, fr_with_number(b, FR_EQ, x, 0), y, 1);
}

// ---- Polynomials

typedef struct {
  double slope, offset;
} line;

// p(0) = 1, p(1) = first(x), and d(k) p(k + 1) = (a(k) x + b(k)) p(k) - c(k) p(k - 1).
typedef struct {
  line first, a, b, c, d;
} recurrence;

enum { T, U, V, W, HERMITE, HERMITE_E, LAGUERRE, LEGENDRE, SHIFTED };

static const recurrence recurrences[] = {
    [T] = {{1, 0}, {0, 2}, {0, 0}, {0, 1}, {0, 1}},
    [U] = {{2, 0}, {0, 2}, {0, 0}, {0, 1}, {0, 1}},
    [V] = {{2, -1}, {0, 2}, {0, 0}, {0, 1}, {0, 1}},
    [W] = {{2, 1}, {0, 2}, {0, 0}, {0, 1}, {0, 1}},
    [HERMITE] = {{2, 0}, {0, 2}, {0, 0}, {2, 0}, {0, 1}},
    [HERMITE_E] = {{1, 0}, {0, 1}, {0, 0}, {1, 0}, {0, 1}},
    [LAGUERRE] = {{-1, 1}, {0, -1}, {2, 1}, {1, 0}, {1, 1}},
    [LEGENDRE] = {{1, 0}, {2, 1}, {0, 0}, {1, 0}, {1, 1}},
};

typedef struct {
  const recurrence *rule;
  fr_value x, degree;
} climb;

static fr_value line_at(fr_builder *b, line f, fr_value x) {
  return fr_shift(b, fr_scale(b, x, f.slope), f.offset);
}

// Carries p(k - 1) and p(k), where k - 1 stops at each element's degree.
static fr_value raise_degree(fr_builder *b, void *state, fr_value number, const fr_value *old,
                             fr_value *next) {
  const climb *c = state;
  fr_value k = fr_shift(b, fr_cast(b, number, FR_F64), 1);
  fr_value factor = fr_mul(b, line_at(b, c->rule->a, k), c->x);
  fr_value p = fr_mul(b, fr_add(b, factor, line_at(b, c->rule->b, k)), old[1]);
  p = fr_sub(b, p, fr_mul(b, line_at(b, c->rule->c, k), old[0]));
  next[1] = fr_div(b, p, line_at(b, c->rule->d, k));
  next[0] = fr_select(b, fr_lt(b, number, c->degree), old[1], old[0]);
  return NULL;
}

// A negative degree gives 0.
static fr_value polynomial(fr_builder *b, fr_aten_op *op) {
  climb c = {&recurrences[op->row->variant & ~SHIFTED], .x = fr_cast(b, fr_self(op), FR_F64)};
  c.degree = fr_arg_as(op, "n", FR_I64);
  if (op->row->variant & SHIFTED) c.x = line_at(b, (line){2, -1}, c.x);
  fr_shape shape = fr_broadcast_shapes(b, &c.x->shape, &c.degree->shape);
  fr_value highest = fr_maximum(b, c.degree, fr_axis_range(0, c.degree->shape.rank));
  fr_expr steps = fr_scalar_as_size(b, fr_with_number(b, FR_MAX, highest, 0));
  fr_value initial[2], last[2];
  initial[0] = fr_broadcast(b, fr_cast(b, fr_number_with(b, FR_LE, 0, c.degree), FR_F64), &shape);
  initial[1] = fr_broadcast(b, line_at(b, c.rule->first, c.x), &shape);
  if (b->status != FR_OK) return b->poison;
  fr_build_loop(b, &(fr_loop){steps, NULL, initial, 2, 0, raise_degree, &c}, last);
  return fr_cast(b, last[0], op->dtype);
}

#define TO_FLOAT .promotion = FR_ATEN_TO_FLOAT
#define ONE "*self|x"
#define TWO "*self, *other"
#define OF_DEGREE(name) "special_" name " special_" name ".x_scalar special_" name ".n_scalar"
#define POLYNOMIAL(kind) "*x, *n", .lower = polynomial, .variant = (kind), TO_FLOAT

const fr_aten_row fr_aten_special[] = {
    {"erfc special_erfc", ONE, .unary = fr_erfc, TO_FLOAT},
    {"special_erfcx", ONE, .unary = fr_scaled_erfc, TO_FLOAT},
    {"erfinv special_erfinv", ONE, .unary = fr_inverse_erf, TO_FLOAT},
    {"special_log_ndtr", ONE, .unary = fr_log_normal_distribution, TO_FLOAT},
    {"special_ndtri", ONE, .unary = fr_normal_quantile, TO_FLOAT},
    {"special_entr", ONE, .unary = entropy, TO_FLOAT},

    {"lgamma special_gammaln", ONE, .unary = fr_log_gamma, TO_FLOAT},
    {"digamma special_digamma special_psi", ONE, .unary = digamma, TO_FLOAT},
    {"polygamma special_polygamma", "n, *self", .lower = polygamma, TO_FLOAT},
    {"mvlgamma special_multigammaln", "*self, p", .lower = multivariate_log_gamma, TO_FLOAT},
    {"igamma special_gammainc", TWO, .lower = incomplete_gamma, TO_FLOAT},
    {"igammac special_gammaincc", TWO, .lower = incomplete_gamma, .variant = true, TO_FLOAT},
    {"special_zeta special_zeta.self_scalar special_zeta.other_scalar", TWO,
     .binary = fr_hurwitz_zeta, TO_FLOAT},

    {"special_bessel_j0", ONE, .lower = bessel_j, TO_FLOAT},
    {"special_bessel_j1", ONE, .lower = bessel_j, .variant = FIRST_ORDER, TO_FLOAT},
    {"special_bessel_y0", ONE, .lower = bessel_y, TO_FLOAT},
    {"special_bessel_y1", ONE, .lower = bessel_y, .variant = FIRST_ORDER, TO_FLOAT},
    {"i0 special_i0 special_modified_bessel_i0", ONE, .lower = bessel_i, TO_FLOAT},
    {"special_i1 special_modified_bessel_i1", ONE, .lower = bessel_i, .variant = FIRST_ORDER,
     TO_FLOAT},
    {"special_i0e", ONE, .lower = bessel_i, .variant = SCALED, TO_FLOAT},
    {"special_i1e", ONE, .lower = bessel_i, .variant = FIRST_ORDER | SCALED, TO_FLOAT},
    {"special_modified_bessel_k0", ONE, .lower = bessel_k, TO_FLOAT},
    {"special_modified_bessel_k1", ONE, .lower = bessel_k, .variant = FIRST_ORDER, TO_FLOAT},
    {"special_scaled_modified_bessel_k0", ONE, .lower = bessel_k, .variant = SCALED, TO_FLOAT},
    {"special_scaled_modified_bessel_k1", ONE, .lower = bessel_k, .variant = FIRST_ORDER | SCALED,
     TO_FLOAT},
    {"special_spherical_bessel_j0", ONE, .unary = spherical_bessel, TO_FLOAT},

    {OF_DEGREE("chebyshev_polynomial_t"), POLYNOMIAL(T)},
    {OF_DEGREE("chebyshev_polynomial_u"), POLYNOMIAL(U)},
    {OF_DEGREE("chebyshev_polynomial_v"), POLYNOMIAL(V)},
    {OF_DEGREE("chebyshev_polynomial_w"), POLYNOMIAL(W)},
    {OF_DEGREE("shifted_chebyshev_polynomial_t"), POLYNOMIAL(T | SHIFTED)},
    {OF_DEGREE("shifted_chebyshev_polynomial_u"), POLYNOMIAL(U | SHIFTED)},
    {OF_DEGREE("shifted_chebyshev_polynomial_v"), POLYNOMIAL(V | SHIFTED)},
    {OF_DEGREE("shifted_chebyshev_polynomial_w"), POLYNOMIAL(W | SHIFTED)},
    {OF_DEGREE("hermite_polynomial_h"), POLYNOMIAL(HERMITE)},
    {OF_DEGREE("hermite_polynomial_he"), POLYNOMIAL(HERMITE_E)},
    {OF_DEGREE("laguerre_polynomial_l"), POLYNOMIAL(LAGUERRE)},
    {OF_DEGREE("legendre_polynomial_p"), POLYNOMIAL(LEGENDRE)},
    {0},
};
