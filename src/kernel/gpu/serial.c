// serial.c: a GPU's generators whose order along an axis matters: scans and scatters.
#include "base/integer.h"
#include "kernel/arithmetic.h"
#include "kernel/gpu/generators.h"
#include "kernel/gpu/telling.h"
#include "kernel/math.h"

// Shares the indices of a shape out among teams of neighbouring threads, and gives this thread's
// team. `*position` gets the team's place among those indices, which may be past the last.
static fr_team open_teams(fr_gen *g, const fr_shape *shape, int size, fr_expr *position) {
  fr_expr count = fr_shape_count(g->pool, shape);
  int threads = fr_threads_for(g, fr_saturating_mul(fr_max64(count->high, 1), size));
  fr_expr task = fr_open_tasks(g, "task", fr_over_up(count, threads / size));
  fr_team team = {fr_open_threads(g, threads), size, 1};
  *position = fr_plus(fr_times(task, threads / size), fr_team_number(team));
  return team;
}

// ---- Scans

// Goes to the element `along` of a line, unless there is none.
static void enter_line(fr_reader *r, const fr_shape *lines, fr_expr line, fr_expr along,
                       fr_expr *index) {
  fr_value scan = r->group->anchor;
  fr_split(r->g, fr_only_below(r->g, line, fr_shape_count(r->g->pool, lines)), lines, index);
  index[scan->is.axis] = fr_only_below(r->g, along, scan->shape.dim[scan->is.axis]);
}

// A thread takes each line, or a team if the line lies along memory. A team scans as many elements
// at once as it has members, and carries their total on.
void fr_gpu_scan(fr_reader *r) {
  enum { LONGEST_SERIAL = 8 };
  fr_gen *g = r->g;
  fr_value scan = r->group->anchor;
  fr_combine combine = scan->is.combine;
  const fr_buffer *out = fr_declare_result(r);
  fr_shape lines = scan->shape;
  fr_expr length = lines.dim[scan->is.axis], line, index[FR_MAX_RANK];
  lines.dim[scan->is.axis] = fr_int(g->pool, 1);
  // The product of a run of floats may overflow where no running product does, as after a 0.
  bool may_regroup = combine != FR_COMBINE_MUL || !fr_is_float(scan->dtype);
  bool is_shared = !r->is_plain && may_regroup && fr_likely(length) > LONGEST_SERIAL;
  for (int k = scan->is.axis; k < lines.rank; k++) is_shared &= fr_is(lines.dim[k], 1);
  int size = is_shared ? fr_power_covering(fr_likely(length), FR_USUAL_THREADS) : 1;
  fr_team team = open_teams(g, &lines, size, &line);
  // As on a CPU, a running sum of f32 is kept in f64.
  fr_dtype dtype = fr_is_float(scan->dtype) ? FR_F64 : fr_compute_dtype(scan->dtype);
  fr_reg identity = fr_gen_identity(g, combine, dtype), carried = fr_gen_cell(g, identity, 1);
  FR_FOR (g, step, fr_over_up(length, size)) {
    fr_expr along = fr_plus(fr_times(step, size), fr_team_member(team));
    fr_reg cell = fr_gen_cell(g, identity, 1), before = fr_gen_get(g, carried), earlier;
    FR_SCOPE (g, element) {
      enter_line(r, &lines, line, along, index);
      fr_gen_set(g, cell, fr_gen_convert(g, fr_read(r, scan->in[0], index), dtype));
    }
    fr_reg own = fr_gen_get(g, cell), total = fr_team_combine(g, team, combine, own, &earlier);
    fr_gen_set(g, carried, fr_gen_combine(g, combine, before, total));
    if (size > 1) before = fr_gen_combine(g, combine, before, earlier);
    fr_provide(r, scan, fr_gen_combine(g, combine, before, own));
    FR_SCOPE (g, element) {
      enter_line(r, &lines, line, along, index);
      fr_gen_store(g, out, index, fr_read(r, r->group->job.value, index));
    }
  }
}

// ---- Scatters

// Two updates may name one element, so one thread applies all that might, in order.
void fr_gpu_scatter(fr_reader *r) {
  fr_gen *g = r->g;
  fr_value scatter = r->group->anchor;
  const fr_buffer *out = fr_gen_buffer(g, FR_BUFFER_UPDATED, scatter->dtype, &scatter->shape);
  fr_shape apart = scatter->in[1]->shape;
  fr_axes serial = 0;
  fr_known known = {0};
  for (int k = 0; k < scatter->shape.rank; k++)
    if (scatter->is.map[k]) fr_learn(&known, scatter->is.map[k]);
  for (int k = 0; k < apart.rank; k++) {
    if (!r->is_plain && fr_is_told(&known, fr_axis(k, apart.dim[k]))) continue;
    serial |= fr_only_axis(k);
    apart.dim[k] = fr_int(g->pool, 1);
  }
  fr_expr position, index[FR_MAX_RANK], target[FR_MAX_RANK];
  open_teams(g, &apart, 1, &position);
  fr_expr count = fr_shape_count(g->pool, &apart);
  fr_split(g, fr_named(g, fr_only_below(g, position, count), count), &apart, index);
  for (int k = 0; k < apart.rank; k++)
    if (fr_has_axis(serial, k))
      index[k] = fr_gen_open(g, FR_DO_LOOP, "i", scatter->in[1]->shape.dim[k], 1);
  fr_read_target(r, scatter, index, target);
  fr_reg value = fr_read(r, scatter->in[1], index);
  // After a failed check the index is 0, which an empty axis lacks.
  for (int k = 0; k < scatter->shape.rank; k++)
    if (!scatter->is.map[k] && scatter->shape.dim[k]->low < 1)
      fr_gen_open_when(g, fr_is_below(g, fr_int(g->pool, 0), scatter->shape.dim[k]));
  if (scatter->is.combine != FR_COMBINE_REPLACE) {
    fr_reg operands[] = {fr_gen_load(g, out, target), value};
    value = fr_gen_apply(g, fr_combine_op(scatter->is.combine), scatter->dtype, operands);
  }
  fr_gen_store(g, out, target, value);
}
