// judge.c: tolerances, and the search for the worst element.
#include "verify/judge.h"

#include "base/tensor.h"
#include "reference/scalar.h"
#include "verify/error_bounds.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static size_t count_of(const fr_tensor *tensor) {
  return tensor->bytes / fr_dtype_size(tensor->dtype);
}

static double real_at(const fr_tensor *tensor, size_t index) {
  fr_dtype dtype = tensor->dtype;
  if (fr_is_float(dtype)) return fr_load_float(dtype, tensor->data, index);
  fr_wide x = {.integer = fr_load_integer(dtype, tensor->data, index)};
  return fr_wide_cast(dtype, FR_F64, x).real;
}

static const char *element_text(fr_arena *arena, const fr_tensor *tensor, size_t index) {
  if (fr_is_float(tensor->dtype))
    return fr_format(arena, "%.*g", tensor->dtype == FR_F64 ? 17 : 9, real_at(tensor, index));
  int64_t x = fr_load_integer(tensor->dtype, tensor->data, index);
  return tensor->dtype == FR_U64 ? fr_format(arena, "%" PRIu64, (uint64_t)x)
                                 : fr_format(arena, "%" PRId64, x);
}

// Relative to an element's size: 256 steps of the type that sums are kept in, or one of its own.
static double closeness(fr_dtype dtype, double margin) {
  if (!fr_is_float(dtype) || fr_dtype_size(dtype) == 1) return 0;
  double usual = fmax(ldexp(256, 1 - fr_float_digits(fr_compute_dtype(dtype))),
                      ldexp(1, 1 - fr_float_digits(dtype)));
  return fmin(margin * usual, 1.0 / 32);
}

// An element that nearly cancels is off by as much as its neighbours. The limit of 1 keeps huge
// elements, such as a mask's, from excusing the others.
static double typical_size(const fr_tensor *tensor) {
  size_t count = count_of(tensor);
  double total = 0;
  for (size_t i = 0; i < count; i++) total += fmin(fabs(real_at(tensor, i)), 1);
  return count ? total / (double)count : 0;
}

static double distance(const fr_tensor *a, const fr_tensor *b, size_t index) {
  fr_dtype dtype = a->dtype;
  double x = real_at(a, index), y = real_at(b, index);
  if (!fr_is_float(dtype))
    return fr_load_integer(dtype, a->data, index) == fr_load_integer(dtype, b->data, index)
               ? 0
               : fmax(1, fabs(x - y));
  if (x == y || (isnan(x) && isnan(y))) return 0;
  return isfinite(x) && isfinite(y) ? fabs(x - y) : INFINITY;
}

static bool same_type(const fr_tensor *a, const fr_tensor *b) {
  return a->dtype == b->dtype && a->rank == b->rank &&
         (!a->rank || memcmp(a->shape, b->shape, (size_t)a->rank * sizeof *a->shape) == 0);
}

fr_judgement fr_compare_tensors(fr_arena *arena, const fr_tensor *found, const fr_tensor *expected,
                                const fr_tensor *bounds, double margin) {
  if (!same_type(found, expected))
    return (fr_judgement){1, .detail = fr_format(arena, "it is %s, not %s",
                                                 fr_spell_tensor_type(found).text,
                                                 fr_spell_tensor_type(expected).text)};
  fr_judgement judged = {0};
  double close = closeness(expected->dtype, margin), typical = typical_size(expected);
  double worst_gap = 0, worst_allowed = 0;
  size_t worst = 0, count = count_of(expected);
  for (size_t i = 0; i < count; i++) {
    double gap = distance(found, expected, i), size = fabs(real_at(expected, i));
    double allowed = isfinite(size) ? close * (size + typical) : 0;
    if (gap <= allowed) continue;
    double bound = bounds ? real_at(bounds, i) : 0;
    judged.undecided += !isfinite(bound);
    if (!isfinite(bound) || gap <= bound) continue;
    judged.wrong++;
    if (gap <= worst_gap) continue;
    worst = i;
    worst_gap = gap;
    worst_allowed = fmax(allowed, bound);
  }
  if (judged.wrong)
    judged.detail =
        fr_format(arena,
                  "%zu of the %zu elements of %s are off\n"
                  "  worst at [%s]: got %s, expected %s (off by %.3g, allowed %.3g)",
                  judged.wrong, count, fr_spell_tensor_type(expected).text,
                  fr_spell_coordinates(arena, expected, worst), element_text(arena, found, worst),
                  element_text(arena, expected, worst), worst_gap, worst_allowed);
  return judged;
}

fr_judgement fr_judge_excerpt(fr_arena *arena, const fr_excerpt *excerpt, const fr_tensor *found) {
  // Where the reference fails, compiled code may never need the element that made it fail.
  fr_judgement unknown = {.undecided = count_of(found)};
  const fr_tensor *inputs = excerpt->inputs.items;
  const fr_tensor *expected = fr_reference_results(arena, excerpt->program, inputs, NULL);
  if (!expected) return unknown;
  if (!fr_compare_tensors(arena, found, expected, NULL, 1).wrong) return (fr_judgement){0};
  expected = fr_reference_results(arena, fr_with_error_bounds(excerpt->program, 0), inputs, NULL);
  return expected ? fr_compare_tensors(arena, found, &expected[0], &expected[1], 1) : unknown;
}

static unsigned kind_of(double x) { return isnan(x) ? FR_HAS_NAN : isinf(x) ? FR_HAS_INFINITY : 0; }

unsigned fr_special_values(const fr_tensor *tensor) {
  unsigned kinds = 0;
  for (size_t i = 0, count = fr_is_float(tensor->dtype) ? count_of(tensor) : 0; i < count; i++)
    kinds |= kind_of(real_at(tensor, i));
  return kinds;
}

const char *fr_describe_special(fr_arena *arena, const fr_tensor *tensor, unsigned kind) {
  size_t found = 0, first = 0, count = count_of(tensor);
  for (size_t i = 0; i < count; i++)
    if (kind_of(real_at(tensor, i)) == kind && found++ == 0) first = i;
  return fr_format(arena, "%s in %zu of %zu elements, first at [%s]",
                   kind == FR_HAS_NAN ? "NaN" : "infinity", found, count,
                   fr_spell_coordinates(arena, tensor, first));
}
