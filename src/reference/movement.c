// movement.c: the primitives that move elements: view, gather, scatter, pad and concat.
#include "reference/compute.h"

#include "base/integer.h"
#include "base/report.h"

#include <string.h>

static void move(const fr_array *to, const int64_t *to_index, const fr_array *from,
                 const int64_t *from_index) {
  memcpy(fr_array_at(to, to_index), fr_array_at(from, from_index), fr_dtype_size(to->dtype));
}

static fr_status check_index(fr_run *run, int64_t index, int64_t size) {
  if (index >= 0 && index < size) return FR_OK;
  return fr_run_fail(run, FR_INVALID, "index %lld is out of range for an axis of size %lld",
                     (long long)index, (long long)size);
}

// Sets `mapped` to the index of `target` that the node's map gives for `index`.
static fr_status apply_map(fr_run *run, fr_value node, const fr_array *target,
                           const fr_array *const *indices, const int64_t *index, int64_t *mapped) {
  for (int axis = 0; axis < target->rank; axis++) {
    fr_expr formula = node->is.map[axis];
    mapped[axis] =
        formula ? fr_run_evaluate(run, formula, index) : fr_array_get(*indices++, index).integer;
    FR_TRY(check_index(run, mapped[axis], target->size[axis]));
  }
  return FR_OK;
}

fr_status fr_compute_gather(fr_run *run, fr_value node, const fr_array *const *in, fr_array *out) {
  int64_t source[FR_MAX_RANK] = {0};
  FR_EACH_INDEX (index, out) {
    FR_TRY(apply_map(run, node, in[0], in + 1, index, source));
    move(out, index, in[0], source);
  }
  return FR_OK;
}

// The degree of a formula as a polynomial in its indices; 2 also stands for anything higher, and
// for what is no polynomial.
static int64_t degree(fr_expr e) {
  if (!e->has_variable) return 0;
  if (e->kind == FR_EXPR_VARIABLE) return 1;
  if (e->kind == FR_EXPR_WITHIN) return degree(e->a);
  if (e->kind == FR_EXPR_PRODUCT) return degree(e->a) + degree(e->b);
  if (e->kind != FR_EXPR_SUM) return 2;
  int64_t highest = 0;
  for (int i = 0; i < e->term_count; i++) highest = fr_max64(highest, degree(e->terms[i].factor));
  return highest;
}

// Adds to the address and the strides of `out` what the affine formula for one axis of `in` gives.
static fr_status add_strides(fr_run *run, fr_expr formula, const fr_array *in, int in_axis,
                             fr_array *out) {
  int64_t index[FR_MAX_RANK] = {0}, slope[FR_MAX_RANK] = {0};
  int64_t first = fr_run_evaluate(run, formula, index), lowest = first, highest = first;
  FR_TRY(check_index(run, first, in->size[in_axis]));
  for (int axis = 0; axis < out->rank; axis++) {
    if (out->size[axis] == 1) continue;
    index[axis] = 1;
    slope[axis] = fr_saturating_add(fr_run_evaluate(run, formula, index), -first);
    index[axis] = 0;
    int64_t *end = slope[axis] < 0 ? &lowest : &highest;
    *end = fr_saturating_add(*end, fr_saturating_mul(slope[axis], out->size[axis] - 1));
  }
  FR_TRY(check_index(run, lowest, in->size[in_axis]));
  FR_TRY(check_index(run, highest, in->size[in_axis]));
  out->data += first * in->stride[in_axis];
  for (int axis = 0; axis < out->rank; axis++)
    out->stride[axis] += slope[axis] * in->stride[in_axis];
  return FR_OK;
}

// An affine view shares its operand's elements. Any other is a gather with no index tensors.
fr_status fr_compute_view(fr_run *run, fr_value node, const fr_array *const *in, fr_array *out) {
  bool is_affine = out->count > 0;
  for (int axis = 0; axis < in[0]->rank; axis++)
    is_affine = is_affine && degree(node->is.map[axis]) <= 1;
  if (!is_affine) {
    FR_TRY(fr_array_allocate(run, out));
    return fr_compute_gather(run, node, in, out);
  }
  fr_array shared = fr_array_share(in[0]);
  out->storage = shared.storage;
  out->data = shared.data;
  memset(out->stride, 0, sizeof out->stride);
  for (int axis = 0; axis < in[0]->rank; axis++)
    FR_TRY(add_strides(run, node->is.map[axis], in[0], axis, out));
  return FR_OK;
}

fr_status fr_compute_scatter(fr_run *run, fr_value node, const fr_array *const *in, fr_array *out) {
  const fr_array *updates = in[1];
  int64_t target[FR_MAX_RANK] = {0};
  fr_array_write(in[0], out->data);
  FR_EACH_INDEX (index, updates) {
    FR_TRY(apply_map(run, node, out, in + 2, index, target));
    if (node->is.combine == FR_COMBINE_REPLACE) {
      move(out, target, updates, index);
      continue;
    }
    fr_wide old = fr_array_get(out, target), update = fr_array_get(updates, index);
    fr_op op = fr_combine_op(node->is.combine);
    fr_array_set(out, target, fr_wide_apply(op, out->dtype, old, update));
  }
  return FR_OK;
}

// Copies all of `piece` into `out`, with its first element at `corner`.
static fr_status place(fr_run *run, const fr_array *piece, const int64_t *corner, fr_array *out) {
  if (!piece->count) return FR_OK;
  for (int axis = 0; axis < out->rank; axis++) {
    FR_TRY(check_index(run, corner[axis], out->size[axis]));
    FR_TRY(check_index(run, corner[axis] + piece->size[axis] - 1, out->size[axis]));
  }
  fr_array window = *out;
  window.data = fr_array_at(out, corner);
  FR_EACH_INDEX (index, piece) move(&window, index, piece, index);
  return FR_OK;
}

fr_status fr_compute_pad(fr_run *run, fr_value node, const fr_array *const *in, fr_array *out) {
  int64_t corner[FR_MAX_RANK] = {0};
  for (int axis = 0; axis < out->rank; axis++)
    corner[axis] = fr_run_evaluate(run, node->is.before[axis], NULL);
  FR_EACH_INDEX (index, out) move(out, index, in[1], index);
  return place(run, in[0], corner, out);
}

fr_status fr_compute_concat(fr_run *run, fr_value node, const fr_array *const *in, fr_array *out) {
  int64_t corner[FR_MAX_RANK] = {0};
  for (int i = 0; i < node->input_count; i++) {
    FR_TRY(place(run, in[i], corner, out));
    corner[node->is.axis] += in[i]->size[node->is.axis];
  }
  return FR_OK;
}
