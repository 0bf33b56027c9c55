// recognise_functions.c: finds GELU, and the division that ends a layer norm or a softmax, in
// whatever order an exporter wrote their steps. Each changes rounding only.
#include "graph/views.h"
#include "passes/rewrite.h"

#include <math.h>

enum { TERMS = 4, DEEPEST_POLYNOMIAL = 6 };

// Coefficients from the constant one up.
typedef struct {
  double of[TERMS];
} polynomial;

static bool multiply(polynomial x, polynomial y, polynomial *product) {
  *product = (polynomial){0};
  for (int i = 0; i < TERMS; i++) {
    for (int j = 0; j < TERMS; j++) {
      if (x.of[i] == 0 || y.of[j] == 0) continue;
      if (i + j >= TERMS) return false;
      product->of[i + j] += x.of[i] * y.of[j];
    }
  }
  return true;
}

// Reads `y` as a polynomial in `x`.
static bool read_polynomial(fr_value y, fr_value x, int depth, polynomial *result) {
  *result = (polynomial){{0, y == x}};
  if (y == x || fr_is_splat(y, &result->of[0])) return true;
  polynomial left, right;
  if (depth == 0 || (y->op != FR_ADD && y->op != FR_MUL && y->op != FR_DIV) ||
      !read_polynomial(y->in[0], x, depth - 1, &left) ||
      !read_polynomial(y->in[1], x, depth - 1, &right))
    return false;
  if (y->op == FR_DIV) {
    if (!fr_is_splat(y->in[1], &right.of[0])) return false;
    right.of[0] = 1 / right.of[0];
  }
  if (y->op != FR_ADD) return multiply(left, right, result);
  for (int i = 0; i < TERMS; i++) result->of[i] = left.of[i] + right.of[i];
  return true;
}

// Equal but for the rounding of a few constants to f32.
static bool is_polynomial(fr_value y, fr_value x, polynomial wanted) {
  polynomial found;
  if (!read_polynomial(y, x, DEEPEST_POLYNOMIAL, &found)) return false;
  for (int i = 0; i < TERMS; i++)
    if (!(fabs(found.of[i] - wanted.of[i]) <= 3e-7 * fabs(wanted.of[i]))) return false;
  return true;
}

// Takes one constant factor or divisor off `x`, if it has one.
static fr_value without_factor(fr_value x, double *factor) {
  double constant;
  for (int i = 1; i >= (x->op == FR_DIV) && (x->op == FR_MUL || x->op == FR_DIV); i--) {
    if (!fr_is_splat(x->in[i], &constant)) continue;
    *factor *= x->op == FR_MUL ? constant : 1 / constant;
    return x->in[1 - i];
  }
  return x;
}

// The erf or tanh that a sum and products with constants lead down to, or NULL.
static fr_value find_curve(fr_value gate) {
  for (int depth = 0; depth < 3 && (gate->op == FR_ADD || gate->op == FR_MUL || gate->op == FR_DIV);
       depth++)
    gate = gate->in[fr_is_splat(gate->in[0], &(double){0})];
  return gate->op == FR_ERF || gate->op == FR_TANH ? gate : NULL;
}

static void absorb_down_to(fr_rewriter *r, fr_value y, fr_value x) {
  if (y == x || !fr_is_elementwise(y->op)) return;
  fr_absorb(r, y);
  for (int i = 0; i < y->input_count; i++) absorb_down_to(r, y->in[i], x);
}

// factor * x * gate, where factor * gate = (1 + erf(x / sqrt 2)) / 2, or the same with tanh.
static fr_value gelu_of(fr_rewriter *r, fr_value old, fr_value x, fr_value gate, double factor) {
  static const double tanh_scale = 0.7978845608028654; // sqrt(2 / pi)
  fr_value curve = find_curve(gate);
  if (!curve || !is_polynomial(gate, curve, (polynomial){{0.5 / factor, 0.5 / factor}}))
    return NULL;
  polynomial argument = curve->op == FR_ERF
                            ? (polynomial){{0, M_SQRT1_2}}
                            : (polynomial){{0, tanh_scale, 0, tanh_scale * 0.044715}};
  if (!is_polynomial(curve->in[0], x, argument)) return NULL;
  absorb_down_to(r, old, x);
  return fr_unary(r->b, curve->op == FR_ERF ? FR_GELU : FR_GELU_TANH, fr_new(r, x));
}

static fr_value recognise_gelu(fr_rewriter *r, fr_value old) {
  double factor = 1;
  fr_value product = without_factor(old, &factor), gelu = NULL;
  for (int i = 0; i < 2 && !gelu && product->op == FR_MUL && old->dtype == FR_F32; i++) {
    double with_own = factor;
    fr_value x = product->in[i], gate = product->in[1 - i], bare = without_factor(x, &with_own);
    gelu = gelu_of(r, old, x, gate, factor);
    if (!gelu && bare != x) gelu = gelu_of(r, old, bare, gate, with_own);
  }
  return gelu;
}

static bool is_sum_of_shifted_exps(fr_value x) {
  if (x->op != FR_REDUCE || x->is.combine != FR_COMBINE_ADD || x->in[0]->op != FR_EXP) return false;
  fr_value shifted = x->in[0]->in[0];
  if (shifted->op != FR_SUB || !fr_is_broadcast(shifted->in[1])) return false;
  fr_value greatest = shifted->in[1]->in[0];
  return greatest->op == FR_REDUCE && greatest->is.combine == FR_COMBINE_MAX &&
         greatest->is.axes == x->is.axes && greatest->in[0] == shifted->in[0];
}

// x / broadcast(d) = x * broadcast(1 / d): one division a row. It holds where 1 / d can neither
// overflow nor underflow: for a norm's square root, and for a softmax's sum, which is at least 1.
// Fusion then makes one kernel of the reductions and all around them.
static fr_value recognise_normalisation(fr_rewriter *r, fr_value old) {
  if (old->op != FR_DIV || old->dtype != fr_compute_dtype(old->dtype)) return NULL;
  fr_value spread = old->in[1];
  if (!fr_is_broadcast(spread)) return NULL;
  fr_value divisor = spread->in[0];
  if (divisor->op != FR_SQRT && !is_sum_of_shifted_exps(divisor)) return NULL;
  fr_value inverse = fr_div(r->b, fr_number(r->b, old->dtype, 1), fr_new(r, divisor));
  return fr_mul(r->b, fr_new(r, old->in[0]), inverse);
}

fr_value fr_recognise_functions(fr_rewriter *r, fr_value old) {
  fr_value gelu = recognise_gelu(r, old);
  return gelu ? gelu : recognise_normalisation(r, old);
}
