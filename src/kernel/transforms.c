// transforms.c: applies B and A along one axis after another. The points a and -a share their even
// and odd terms, which leaves about two operations for each point.
#include "kernel/transforms.h"

#include <math.h>

// sum + factor * x, where a `sum` of NULL is 0.
static fr_reg add_multiple(fr_gen *g, fr_reg sum, double factor, fr_reg x) {
  if (factor == 0) return sum;
  if (fabs(factor) == 1 && sum) return fr_gen_op(g, factor > 0 ? FR_ADD : FR_SUB, sum, x);
  if (sum) return fr_gen_fma(g, fr_gen_number(g, x->dtype, factor), x, sum);
  return factor == 1 ? x : fr_gen_op_with(g, FR_MUL, x, factor);
}

// Every other term of a row of B from `last` down, over that last coefficient.
static fr_reg alternate_terms(fr_gen *g, fr_winograd_axis axis, const fr_reg *x, int point,
                              int last) {
  double scale = fr_winograd_input(axis, point, last);
  fr_reg sum = x[last];
  for (int k = last - 2; k >= 0; k -= 2)
    sum = add_multiple(g, sum, fr_winograd_input(axis, point, k) / scale, x[k]);
  return sum;
}

// Each of these two gives how many values it made.
static int apply_input(fr_gen *g, fr_winograd_axis axis, const fr_reg *x, fr_reg *y) {
  int last = fr_winograd_points(axis) - 1;
  y[0] = alternate_terms(g, axis, x, 0, last - 1);
  y[last] = alternate_terms(g, axis, x, last, last);
  for (int point = 1; point < last; point += 2) {
    fr_reg even = alternate_terms(g, axis, x, point, last - 1);
    fr_reg odd = alternate_terms(g, axis, x, point, last - 2);
    for (int side = point; side <= point + 1; side++)
      y[side] = add_multiple(g, even, fr_winograd_input(axis, side, last - 2), odd);
  }
  return last + 1;
}

static int apply_output(fr_gen *g, fr_winograd_axis axis, const fr_reg *x, fr_reg *y) {
  int last = fr_winograd_points(axis) - 1;
  for (int i = 0; i < axis.tile; i++) {
    y[i] = add_multiple(g, NULL, fr_winograd_output(axis, i, 0), x[0]);
    y[i] = add_multiple(g, y[i], fr_winograd_output(axis, i, last), x[last]);
  }
  for (int point = 1; point < last; point += 2) {
    fr_reg pair[] = {fr_gen_op(g, FR_ADD, x[point], x[point + 1]),
                     fr_gen_op(g, FR_SUB, x[point], x[point + 1])};
    for (int i = 0; i < axis.tile; i++)
      y[i] = add_multiple(g, y[i], fr_winograd_output(axis, i, point), pair[i % 2]);
  }
  return (int)axis.tile;
}

// Gives how many values are left.
static int apply(fr_gen *g, const fr_winograd *conv, fr_reg *values,
                 int (*line)(fr_gen *, fr_winograd_axis, const fr_reg *, fr_reg *)) {
  int outer = 1, inner = 1;
  for (int k = 0; k < conv->spatial; k++) inner *= fr_winograd_points(conv->axes[k]);
  for (int k = 0; k < conv->spatial; k++) {
    int points = fr_winograd_points(conv->axes[k]), made = 1;
    inner /= points;
    for (int number = 0; points > 1 && number < outer * inner; number++) {
      int i = number / inner, j = number % inner;
      fr_reg x[FR_MOST_POINTS] = {0}, y[FR_MOST_POINTS] = {0};
      for (int p = 0; p < points; p++) x[p] = values[(i * points + p) * inner + j];
      made = line(g, conv->axes[k], x, y);
      for (int p = 0; p < made; p++) values[(i * made + p) * inner + j] = y[p];
    }
    outer *= made;
  }
  return outer;
}

// A negative low half has borrowed 1 from the high half, which gets it back.
void fr_transform_inputs(fr_gen *g, const fr_winograd *conv, fr_reg *values) {
  int count = apply(g, conv, values, apply_input);
  for (int i = 0; i < count && !fr_is_float(conv->dtype); i++) {
    fr_reg sign = fr_gen_op_with(g, FR_AND, values[i], -INT16_MIN);
    values[i] = fr_gen_op(g, FR_ADD, values[i], fr_gen_op(g, FR_ADD, sign, sign));
  }
}

void fr_transform_products(fr_gen *g, const fr_winograd *conv, fr_reg *values) {
  int count = apply(g, conv, values, apply_output), twos = 0;
  uint32_t odd = 1;
  for (int k = 0; k < conv->spatial; k++) odd *= (uint32_t)fr_winograd_scale(conv->axes[k]);
  for (; odd % 2 == 0; odd /= 2) twos++;
  // Newton's method for the inverse modulo 2^32 doubles the right bits at each step.
  uint32_t inverse = odd;
  while (inverse * odd != 1) inverse *= 2 - inverse * odd;
  for (int i = 0; i < count && !fr_is_float(conv->dtype); i++) {
    fr_reg product = fr_gen_op(g, FR_MUL, values[i], fr_gen_bits(g, FR_I32, inverse));
    values[i] = fr_gen_op_with(g, FR_SHR, product, twos);
  }
}
