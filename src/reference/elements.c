// elements.c: the primitives that go element by element: iota, elementwise ops, reduce and scan.
#include "reference/compute.h"

#include <string.h>

fr_status fr_compute_iota(fr_run *run, fr_value node, const fr_array *const *in, fr_array *out) {
  (void)in;
  FR_EACH_INDEX (index, out)
    fr_array_set(out, index, (fr_wide){.integer = fr_run_evaluate(run, node->is.formula, index)});
  return FR_OK;
}

static void select_elements(const fr_array *const *in, fr_array *out) {
  FR_EACH_INDEX (index, out) {
    const fr_array *chosen = fr_array_get(in[0], index).integer ? in[1] : in[2];
    memcpy(fr_array_at(out, index), fr_array_at(chosen, index), fr_dtype_size(out->dtype));
  }
}

static void cast_elements(const fr_array *in, fr_array *out) {
  FR_EACH_INDEX (index, out)
    fr_array_set(out, index, fr_wide_cast(in->dtype, out->dtype, fr_array_get(in, index)));
}

static fr_status apply_to_elements(fr_run *run, fr_op op, const fr_array *const *in,
                                   fr_array *out) {
  fr_dtype dtype = in[0]->dtype;
  bool divides_integers = (op == FR_DIV || op == FR_REM) && !fr_is_float(dtype);
  FR_EACH_INDEX (index, out) {
    fr_wide x = fr_array_get(in[0], index);
    fr_wide y = fr_arity(op) == 2 ? fr_array_get(in[1], index) : x;
    if (divides_integers && y.integer == 0)
      return fr_run_fail(run, FR_INVALID, "integer division by zero");
    fr_array_set(out, index, fr_wide_apply(op, dtype, x, y));
  }
  return FR_OK;
}

fr_status fr_compute_elementwise(fr_run *run, fr_value node, const fr_array *const *in,
                                 fr_array *out) {
  if (node->op == FR_SELECT)
    select_elements(in, out);
  else if (node->op == FR_CAST)
    cast_elements(in[0], out);
  else if (node->op == FR_BITCAST)
    fr_array_write(in[0], out->data);
  else
    return apply_to_elements(run, node->op, in, out);
  return FR_OK;
}

fr_status fr_compute_reduce(fr_run *run, fr_value node, const fr_array *const *in, fr_array *out) {
  (void)run;
  fr_op op = fr_combine_op(node->is.combine);
  // The elements that become one result: in[0], cut to size 1 on the axes that stay.
  fr_array group = *in[0];
  for (int axis = 0; axis < group.rank; axis++)
    if (!fr_has_axis(node->is.axes, axis)) group.size[axis] = 1;
  group.count = out->count ? group.count / out->count : 0;

  FR_EACH_INDEX (index, out) {
    fr_wide total = fr_wide_identity(node->is.combine, out->dtype);
    if (group.count) group.data = fr_array_at(in[0], index);
    FR_EACH_INDEX (member, &group)
      total = fr_wide_apply(op, out->dtype, total, fr_array_get(&group, member));
    fr_array_set(out, index, total);
  }
  return FR_OK;
}

fr_status fr_compute_scan(fr_run *run, fr_value node, const fr_array *const *in, fr_array *out) {
  (void)run;
  fr_op op = fr_combine_op(node->is.combine);
  int axis = node->is.axis;
  fr_array starts = *out;
  starts.size[axis] = 1;

  FR_EACH_INDEX (index, &starts) {
    fr_wide total = fr_wide_identity(node->is.combine, out->dtype);
    for (; index[axis] < out->size[axis]; index[axis]++) {
      total = fr_wide_apply(op, out->dtype, total, fr_array_get(in[0], index));
      fr_array_set(out, index, total);
    }
    index[axis] = 0;
  }
  return FR_OK;
}
