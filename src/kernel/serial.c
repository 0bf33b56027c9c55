// serial.c: the generators whose order along an axis matters: scans and scatters.
#include "kernel/arithmetic.h"
#include "kernel/generators.h"
#include "kernel/math.h"

// out[..., i, ...] = out[..., i - 1, ...] combined with x[..., i, ...]
static void scan_line(fr_reader *r, const fr_buffer *out, fr_expr *index) {
  fr_gen *g = r->g;
  fr_value scan = r->group->anchor;
  // A running sum cannot be split into blocks, so one of f32 is kept in f64, as PyTorch's is.
  fr_dtype dtype = fr_is_float(scan->dtype) ? FR_F64 : fr_compute_dtype(scan->dtype);
  fr_reg total = fr_gen_cell(g, fr_gen_identity(g, scan->is.combine, dtype), g->lanes);
  FR_FOR (g, i, scan->shape.dim[scan->is.axis]) {
    index[scan->is.axis] = i;
    fr_reg next = fr_gen_convert(g, fr_read(r, scan->in[0], index), dtype);
    next = fr_gen_combine(g, scan->is.combine, fr_gen_get(g, total), next);
    fr_gen_set(g, total, next);
    fr_provide(r, scan, next);
    fr_gen_store(g, out, index, fr_read(r, r->group->job.value, index));
  }
}

// Lines side by side share a vector, and a task takes a few vectors or one line.
void fr_generate_scan(fr_reader *r) {
  enum { TASK_VECTORS = 4 };
  fr_gen *g = r->g;
  fr_value root = r->group->job.value;
  const fr_buffer *out = fr_declare_result(r);
  int axis = r->group->anchor->is.axis, last = root->shape.rank - 1;
  fr_expr index[FR_MAX_RANK];
  for (int k = 0; k < last; k++)
    if (k != axis) index[k] = fr_gen_open(g, FR_DO_TASKS, "task", root->shape.dim[k], 1);
  if (axis == last) {
    scan_line(r, out, index);
    return;
  }
  fr_expr extent = root->shape.dim[last];
  int width = fr_sweep_width(r, extent, 1);
  int64_t size = (int64_t)width * TASK_VECTORS;
  FR_PARALLEL (g, task, fr_over_up(extent, size)) {
    FR_VECTORS (g, vector, fr_piece(task, size, extent), width) {
      index[last] = vector.at;
      scan_line(r, out, index);
    }
  }
}

// Whether the updates' last axis goes straight to the result's, so that its lanes never collide.
static bool keeps_last_axis(fr_value scatter) {
  const fr_shape *updates = &scatter->in[1]->shape;
  if (updates->rank == 0 || scatter->shape.rank == 0) return false;
  fr_expr lane = fr_axis(updates->rank - 1, updates->dim[updates->rank - 1]);
  fr_expr target = scatter->is.map[scatter->shape.rank - 1];
  if (target && target->kind == FR_EXPR_WITHIN) target = target->a;
  fr_expr step = target && !fr_is_constant(lane) ? fr_slope(target, lane) : NULL;
  return step && fr_is(step, 1);
}

static void update_element(fr_reader *r, const fr_buffer *out, const fr_expr *index) {
  fr_gen *g = r->g;
  fr_value scatter = r->group->anchor;
  fr_expr target[FR_MAX_RANK];
  fr_read_target(r, scatter, index, target);
  fr_reg value = fr_read(r, scatter->in[1], index);
  if (scatter->is.combine != FR_COMBINE_REPLACE) {
    fr_reg operands[] = {fr_gen_load(g, out, target), value};
    value = fr_gen_apply(g, fr_combine_op(scatter->is.combine), scatter->dtype, operands);
  }
  fr_gen_store(g, out, target, value);
}

// The first of the updates' axes that goes straight to one of the result's and leaves enough to do
// at each index, or -1.
static int parallel_axis(const fr_reader *r, fr_value scatter, int loops) {
  enum { FEWEST_ELEMENTS = 1024 };
  const fr_shape *updates = &scatter->in[1]->shape;
  int64_t elements = fr_likely(fr_shape_count(r->g->pool, updates));
  for (int k = 0; k < loops && !r->is_plain; k++) {
    int64_t tasks = fr_likely(updates->dim[k]);
    if (tasks < 2 || elements / tasks < FEWEST_ELEMENTS) continue;
    for (int j = 0; j < scatter->shape.rank; j++)
      if (scatter->is.map[j] == fr_axis(k, updates->dim[k])) return k;
  }
  return -1;
}

// Two updates may name one element, so one task applies all that might, in order.
void fr_generate_scatter(fr_reader *r) {
  fr_gen *g = r->g;
  fr_value scatter = r->group->anchor;
  const fr_buffer *out = fr_gen_buffer(g, FR_BUFFER_UPDATED, scatter->dtype, &scatter->shape);
  const fr_shape *updates = &scatter->in[1]->shape;
  int loops = updates->rank - keeps_last_axis(scatter);
  fr_expr index[FR_MAX_RANK];
  int apart = parallel_axis(r, scatter, loops);
  if (apart >= 0) index[apart] = fr_gen_open(g, FR_DO_TASKS, "task", updates->dim[apart], 1);
  for (int k = 0; k < loops; k++)
    if (k != apart) index[k] = fr_gen_open(g, FR_DO_LOOP, "i", updates->dim[k], 1);
  if (loops == updates->rank) {
    update_element(r, out, index);
    return;
  }
  fr_range all = {fr_int(g->pool, 0), updates->dim[loops]};
  FR_VECTORS (g, vector, all, fr_sweep_width(r, all.count, 1)) {
    index[loops] = vector.at;
    update_element(r, out, index);
  }
}
