// elements.c: the primitives that go element by element: iota, elementwise ops, reduce and scan.
#include "reference/compute.h"

#include "base/integer.h"
#include "base/report.h"

#include <string.h>

fr_status fr_compute_iota(fr_run *run, fr_value node, const fr_array *const *in, fr_array *out) {
  (void)in;
  FR_EACH_INDEX (index, out)
    fr_array_set(out, index, (fr_wide){.integer = fr_run_evaluate(run, node->is.formula, index)});
  return FR_OK;
}

// The addresses of some elements of an operand.
typedef const char *addresses[FR_CURSOR_STEP];

static void load(fr_dtype dtype, const addresses from, int count, fr_wide *values) {
  if (dtype == FR_F64) // the type of error bounds; this loop has no test in it
    for (int i = 0; i < count; i++) values[i] = fr_wide_load(FR_F64, from[i]);
  else
    for (int i = 0; i < count; i++) values[i] = fr_wide_load(dtype, from[i]);
}

// Writes `count` results to `out`, densely.
static fr_status apply_to_elements(fr_run *run, fr_value node, addresses *in, int count,
                                   char *out) {
  fr_wide x[FR_CURSOR_STEP], y[FR_CURSOR_STEP];
  fr_dtype from = node->in[0]->dtype, to = node->dtype;
  size_t width = fr_dtype_size(to);
  load(from, in[0], count, x);
  if (node->op == FR_SELECT) {
    for (int i = 0; i < count; i++) memcpy(out + i * width, in[x[i].integer ? 1 : 2][i], width);
    return FR_OK;
  }
  bool is_binary = fr_arity(node->op) == 2;
  if (is_binary) load(from, in[1], count, y);
  for (int i = is_binary && fr_can_fail(node) ? 0 : count; i < count; i++)
    if (y[i].integer == 0) return fr_run_fail(run, FR_INVALID, "integer division by zero");
  if (node->op == FR_CAST)
    fr_wide_cast_each(from, to, x, count);
  else
    fr_wide_apply_each(node->op, from, x, is_binary ? y : x, count);
  for (int i = 0; i < count; i++) fr_wide_store(to, out + i * width, x[i]);
  return FR_OK;
}

fr_status fr_compute_elementwise(fr_run *run, fr_value node, const fr_array *const *in,
                                 fr_array *out) {
  if (node->op == FR_BITCAST) {
    fr_array_write(in[0], out->data);
    return FR_OK;
  }
  fr_cursor cursors[3];
  addresses operands[3];
  int arity = fr_arity(node->op);
  for (int i = 0; i < arity; i++) cursors[i] = fr_cursor_at_start(in[i]);
  for (int64_t done = 0; done < out->count; done += FR_CURSOR_STEP) {
    int count = (int)fr_min64(out->count - done, FR_CURSOR_STEP);
    for (int i = 0; i < arity; i++) fr_cursor_take(&cursors[i], count, operands[i]);
    FR_TRY(apply_to_elements(run, node, operands, count,
                             out->data + done * (int64_t)fr_dtype_size(out->dtype)));
  }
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
