// split_for_gpu.c: workgroups cannot wait for each other, so one row of a reduction, one line of a
// scan and one block of a product each belong to a single workgroup. Where those are few and long,
// the long axis is cut into parts, and a later kernel joins their results. Sums are reordered.
#include "passes/split_for_gpu.h"

#include "base/integer.h"
#include "machine/gpu.h"

enum {
  SIDE_BY_SIDE = 32,        // rows that a workgroup takes, where they lie across memory
  LONG_WORK = 1 << 16,      // elements, for one workgroup to reduce
  PART_WORK = 1 << 13,      // likewise
  LEAST_DYNAMIC = 1 << 12,  // that a dynamic length counts as, since the long calls take the time
  SCAN_PART_ALONG = 2048,   // for a workgroup
  SCAN_PART_ACROSS = 128,   // for a thread
  FEWEST_SCAN_PARTS = 8,    // that pay for two more kernels
  SCAN_THREADS = 256,       // in a workgroup
  PRODUCT_PART = 512,       // of the depth
  SMALLEST_BLOCK_SIDE = 16, // of a product
};

static int64_t guess_length(fr_expr length, int64_t least) {
  return fr_max64(fr_likely(length), fr_min64(length->high, least));
}

static int64_t likely_count(fr_builder *b, const fr_shape *shape, fr_axes axes) {
  fr_expr count = fr_size(b, 1);
  for (int k = 0; k < shape->rank; k++)
    if (fr_has_axis(axes, k)) count = fr_times(count, shape->dim[k]);
  return fr_max64(fr_likely(count), 1);
}

// With each dynamic size as small as it may be.
static int64_t least_count(const fr_shape *shape, fr_axes axes) {
  int64_t count = 1;
  for (int k = 0; k < shape->rank; k++)
    if (fr_has_axis(axes, k)) count = fr_saturating_mul(count, fr_max64(shape->dim[k]->low, 1));
  return count;
}

static fr_axes axes_from(int first) { return ~(fr_only_axis(first) - 1); }

// The shape with the axes [first, end) replaced by those of `with`.
static fr_shape spliced(const fr_shape *shape, int first, int end, fr_shape with) {
  fr_shape result = *shape;
  result.rank = first;
  for (int k = 0; k < with.rank; k++) result.dim[result.rank++] = with.dim[k];
  for (int k = end; k < shape->rank; k++) result.dim[result.rank++] = shape->dim[k];
  return result;
}

// Makes two axes of one: the parts, and `length` places in each. The last part is filled up with
// the identity of `combine`.
static fr_value in_parts(fr_builder *b, fr_value x, int axis, int64_t length, fr_combine combine) {
  fr_expr size = x->shape.dim[axis], parts = fr_over_up(size, length);
  fr_expr before[FR_MAX_RANK], after[FR_MAX_RANK];
  for (int k = 0; k < x->shape.rank; k++) before[k] = after[k] = fr_size(b, 0);
  after[axis] = fr_minus(fr_times(parts, length), size);
  fr_shape shape = spliced(&x->shape, axis, axis + 1, (fr_shape){2, {parts, fr_size(b, length)}});
  x = fr_pad(b, x, before, after, fr_combine_identity(b, combine, x->dtype));
  return fr_reshape(b, x, &shape);
}

// ---- Reductions

// Neighbouring axes that are all reduced.
typedef struct {
  int first, end;
  fr_expr length;
} run;

static run longest_run(fr_builder *b, const fr_shape *shape, fr_axes axes) {
  run best = {.length = fr_size(b, 0)}, here = {.length = fr_size(b, 1)};
  for (int k = 0; k < shape->rank; k++) {
    if (!fr_has_axis(axes, k)) {
      here = (run){k + 1, .length = fr_size(b, 1)};
      continue;
    }
    here = (run){here.first, k + 1, fr_times(here.length, shape->dim[k])};
    if (guess_length(here.length, LEAST_DYNAMIC) >= guess_length(best.length, LEAST_DYNAMIC))
      best = here;
  }
  return best;
}

// reduce(x) = reduce(reduce(each part of x))
static fr_value split_reduction(fr_rewriter *r, fr_value old) {
  fr_builder *b = r->b;
  fr_value x = fr_new(r, old->in[0]);
  fr_axes axes = old->is.axes;
  run cut = longest_run(b, &x->shape, axes);
  fr_axes earlier = axes & ~axes_from(cut.first), later = axes & axes_from(cut.end);
  int inner = x->shape.rank;
  while (inner > 0 && !fr_has_axis(axes, inner - 1)) inner--;
  int64_t rows = likely_count(b, &x->shape, ~axes);
  int64_t beside = fr_min64(likely_count(b, &x->shape, axes_from(inner)), SIDE_BY_SIDE);
  int64_t step_work = beside * likely_count(b, &x->shape, earlier | later);
  int64_t length = guess_length(cut.length, rows == beside ? LONG_WORK : LEAST_DYNAMIC);
  int64_t part = fr_max64(PART_WORK / step_work, 1);
  // Rows along memory are often a norm's, which a cut would turn into several sweeps. Others lose
  // only a launch, so they are cut if a call may have few.
  if (beside > 1) rows = least_count(&x->shape, ~axes);
  if (rows / beside >= r->machine->gpu->compute_units || length <= part ||
      fr_saturating_mul(length, step_work) < LONG_WORK)
    return NULL;

  fr_shape merged = spliced(&x->shape, cut.first, cut.end, (fr_shape){1, {cut.length}});
  x = fr_reshape(b, fr_cast(b, x, fr_compute_dtype(x->dtype)), &merged);
  x = in_parts(b, x, cut.first, part, old->is.combine);
  fr_axes within = earlier | fr_only_axis(cut.first + 1) | later >> cut.end << (cut.first + 2);
  fr_shape partial = old->shape;
  partial.dim[cut.first] = x->shape.dim[cut.first];
  x = fr_reshape(b, fr_reduce(b, x, within, old->is.combine), &partial);
  return fr_cast(b, fr_reduce(b, x, fr_only_axis(cut.first), old->is.combine), old->dtype);
}

// ---- Scans

// The length of the parts that a scan of `x` is best done in, or 0.
static int64_t scan_part(fr_rewriter *r, fr_value x, int axis) {
  bool lies_along = likely_count(r->b, &x->shape, axes_from(axis + 1)) == 1;
  int64_t part = lies_along ? SCAN_PART_ALONG : SCAN_PART_ACROSS, least = part * FEWEST_SCAN_PARTS;
  int64_t lines = likely_count(r->b, &x->shape, ~fr_only_axis(axis));
  int64_t workgroups = lies_along ? lines : lines / SCAN_THREADS;
  bool are_few = workgroups < r->machine->gpu->compute_units / 2;
  return are_few && x->shape.rank < FR_MAX_RANK && guess_length(x->shape.dim[axis], least) >= least
             ? part
             : 0;
}

// scan(x) = the scan of each part, combined with the scan of the totals of the parts before it
static fr_value scan_in_parts(fr_rewriter *r, fr_value x, int axis, int64_t part,
                              fr_combine combine) {
  fr_builder *b = r->b;
  fr_expr zero = fr_size(b, 0), one = fr_size(b, 1);
  fr_value parts = in_parts(b, x, axis, part, combine);
  // As within one kernel, running sums of floats are kept in f64.
  if (fr_is_float(x->dtype) && combine == FR_COMBINE_ADD) parts = fr_cast(b, parts, FR_F64);
  parts = fr_scan(b, parts, axis + 1, combine);
  fr_value totals = fr_slice(b, parts, axis + 1, fr_size(b, part - 1), one, one);
  int64_t next = fr_is_constant(totals->shape.dim[axis]) ? scan_part(r, totals, axis) : 0;
  totals = next ? scan_in_parts(r, totals, axis, next, combine) : fr_scan(b, totals, axis, combine);
  fr_expr before[FR_MAX_RANK], after[FR_MAX_RANK];
  for (int k = 0; k < totals->shape.rank; k++) before[k] = after[k] = zero;
  before[axis] = one;
  after[axis] = fr_size(b, -1);
  totals = fr_pad(b, totals, before, after, fr_combine_identity(b, combine, totals->dtype));
  parts = fr_cast(b, fr_binary(b, fr_combine_op(combine), totals, parts), x->dtype);
  fr_expr map[FR_MAX_RANK], index[FR_MAX_RANK];
  fr_identity_index(&x->shape, index);
  for (int k = 0; k < x->shape.rank; k++) map[k + (k > axis)] = index[k];
  map[axis] = fr_over(index[axis], part);
  map[axis + 1] = fr_modulo(index[axis], part);
  return fr_view(b, parts, &x->shape, map);
}

static fr_value split_scan(fr_rewriter *r, fr_value old) {
  fr_value x = fr_new(r, old->in[0]);
  // The product of a part may overflow where no running product does, as after a 0.
  if (old->is.combine == FR_COMBINE_MUL && fr_is_float(old->dtype)) return NULL;
  int64_t part = scan_part(r, x, old->is.axis);
  return part ? scan_in_parts(r, x, old->is.axis, part, old->is.combine) : NULL;
}

// ---- Products

// x y = the sum over the parts of the depth of x_part y_part. Weights are left whole, to be packed.
static fr_value split_product(fr_rewriter *r, fr_value old) {
  fr_builder *b = r->b;
  int down = old->shape.rank - 2;
  fr_value x = fr_new(r, old->in[0]), y = fr_new(r, old->in[1]);
  if (!fr_is_float(old->dtype) || old->is.panel || old->is.dot || old->input_count > 2 ||
      (y->op == FR_VIEW ? y->in[0] : y)->is_fixed || fr_static_count(&old->shape) < 1)
    return NULL;
  int64_t blocks = likely_count(b, &old->shape, ~axes_from(down));
  for (int k = down; k < old->shape.rank; k++)
    blocks =
        fr_saturating_mul(blocks, fr_ceil_div(old->shape.dim[k]->constant, SMALLEST_BLOCK_SIDE));
  if (blocks >= r->machine->gpu->compute_units ||
      guess_length(x->shape.dim[down + 1], LEAST_DYNAMIC) < LEAST_DYNAMIC)
    return NULL;
  fr_dtype wide = fr_compute_dtype(old->dtype);
  x = fr_move_axis(b, in_parts(b, x, down + 1, PRODUCT_PART, FR_COMBINE_ADD), down + 1, down);
  x = fr_cast(b, x, wide);
  y = fr_cast(b, in_parts(b, y, down, PRODUCT_PART, FR_COMBINE_ADD), wide);
  fr_value sums = fr_reduce(b, fr_matmul(b, x, y), fr_only_axis(down), FR_COMBINE_ADD);
  return fr_reshape(b, fr_cast(b, sums, old->dtype), &old->shape);
}

fr_value fr_split_for_gpu(fr_rewriter *r, fr_value old) {
  if (old->shape.rank == FR_MAX_RANK || (old->input_count && fr_is_empty(&old->in[0]->shape)))
    return NULL;
  switch (old->op) {
  case FR_REDUCE: return split_reduction(r, old);
  case FR_SCAN: return split_scan(r, old);
  case FR_MATMUL: return split_product(r, old);
  default: return NULL;
  }
}
