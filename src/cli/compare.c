// compare.c: tolerances, and the search for the worst element.
#include "cli/compare.h"

#include "base/dtype.h"
#include "base/tensor.h"
#include "cli/output.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
  double absolute, relative;
} tolerance;

static tolerance tolerance_for(const cli_request *request, fr_dtype dtype) {
  tolerance allowed = dtype == FR_F16    ? (tolerance){1e-3, 1e-3}
                      : dtype == FR_BF16 ? (tolerance){1e-2, 0}
                                         : (tolerance){1e-4, 1e-5};
  if (fr_dtype_size(dtype) == 1) allowed = (tolerance){0, 0};
  const char *absolute = cli_value(request, CLI_ATOL), *relative = cli_value(request, CLI_RTOL);
  if (absolute) allowed.absolute = strtod(absolute, NULL);
  if (relative) allowed.relative = strtod(relative, NULL);
  return allowed;
}

// How far an element is beyond what is allowed. It matches unless this is positive.
static double float_excess(double got, double wanted, tolerance allowed) {
  if (got == wanted || (isnan(got) && isnan(wanted))) return 0;
  if (!isfinite(got) || !isfinite(wanted)) return INFINITY;
  return fabs(got - wanted) - (allowed.absolute + allowed.relative * fabs(wanted));
}

static double excess(const fr_tensor *got, const fr_tensor *wanted, size_t index,
                     tolerance allowed) {
  fr_dtype dtype = got->dtype;
  if (fr_is_float(dtype))
    return float_excess(fr_load_float(dtype, got->data, index),
                        fr_load_float(dtype, wanted->data, index), allowed);
  int64_t a = fr_load_integer(dtype, got->data, index);
  int64_t b = fr_load_integer(dtype, wanted->data, index);
  return a == b ? 0 : fmax(1, fabs((double)a - (double)b));
}

static bool same_type(const fr_tensor *a, const fr_tensor *b) {
  if (a->dtype != b->dtype || a->rank != b->rank) return false;
  for (int axis = 0; axis < a->rank; axis++)
    if (a->shape[axis] != b->shape[axis]) return false;
  return true;
}

const char *cli_difference(const cli_request *request, const fr_tensor *got,
                           const fr_tensor *wanted) {
  fr_arena *arena = request->arena;
  if (!same_type(got, wanted))
    return fr_format(arena, "is %s, but %s was expected", fr_spell_tensor_type(got).text,
                     fr_spell_tensor_type(wanted).text);
  tolerance allowed = tolerance_for(request, got->dtype);
  size_t count = wanted->bytes / fr_dtype_size(wanted->dtype), wrong = 0, worst = 0;
  double largest = 0;
  for (size_t i = 0; i < count; i++) {
    double beyond = excess(got, wanted, i, allowed);
    wrong += beyond > 0;
    if (beyond > largest) {
      largest = beyond;
      worst = i;
    }
  }
  if (wrong == 0) return NULL;
  const char *limits = fr_is_float(got->dtype) ? fr_format(arena, " (atol %g, rtol %g)",
                                                           allowed.absolute, allowed.relative)
                                               : "";
  return fr_format(arena, "differs in %zu of %zu elements\n  worst at [%s]: got %s, expected %s%s",
                   wrong, count, fr_spell_coordinates(arena, got, worst),
                   cli_element(arena, got, worst), cli_element(arena, wanted, worst), limits);
}
