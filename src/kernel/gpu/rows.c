// rows.c: a GPU's generator for maps and reductions. A team of threads takes each row, with one
// pass for each reduction and a last to write the result. A map is the case of teams of one, and
// rows of one element. Neighbouring threads always take neighbours along the innermost loop.
#include "base/integer.h"
#include "kernel/arithmetic.h"
#include "kernel/gpu/generators.h"

enum {
  LONGEST_VECTOR = 8,
  LONGEST_SERIAL = 16, // row that one thread takes alone
  LEAST_STEPS = 2,     // for each member of a team, to pay for joining their totals
  SIDE_BY_SIDE = 32,   // rows, where they lie across memory, so that a subgroup reads whole lines
  BUSY_THREADS = 1024, // that a compute unit needs to hide the time that loads take
  SUM_BLOCK = 256,     // steps; longer sums go in two levels, which keeps their error from growing
  MOST_UNROLLED = 9,
};

typedef struct {
  fr_reader *r;
  fr_gen *g;
  fr_rows rows;
  int width; // of the vectors along the innermost loop, which `kept` and `reduced` count as one
  fr_shape kept, reduced;
  fr_team team;
  fr_expr row;             // this team's, which may be past the last
  fr_expr at[FR_MAX_RANK]; // where each loop has got to
} schedule;

static bool is_reduced(const schedule *s, int loop) {
  return fr_has_axis(s->rows.domain.reduced, loop);
}

// As many elements as one access takes, if every access can take them together.
static int choose_width(const schedule *s) {
  const fr_domain *d = &s->rows.domain;
  int last = d->loops.rank - 1;
  if (s->r->is_plain || last < 0 || (d->reduced && !is_reduced(s, last))) return 1;
  FR_EACH (access, &d->accesses) {
    fr_expr step = fr_slope(*access, fr_axis(last, d->loops.dim[last]));
    if (!step || !fr_is_constant(step) || step->constant > 1 || step->constant < -1) return 1;
  }
  int64_t size = (int64_t)fr_dtype_size(s->rows.out->dtype);
  FR_EACH (leaf, &s->r->group->leaves)
    if (fr_is_float((*leaf)->dtype)) size = fr_max64(size, (int64_t)fr_dtype_size((*leaf)->dtype));
  return fr_power_dividing(d->loops.dim[last],
                           (int)fr_min64(FR_GPU_ALIGNMENT / size, LONGEST_VECTOR));
}

static void sort_loops(schedule *s) {
  const fr_shape *loops = &s->rows.domain.loops;
  for (int k = 0; k < loops->rank; k++) {
    fr_shape *shape = is_reduced(s, k) ? &s->reduced : &s->kept;
    shape->dim[shape->rank++] = fr_over(loops->dim[k], k == loops->rank - 1 ? s->width : 1);
  }
}

// Sets the team's size and stride, and gives the workgroup's size.
static int choose_team(schedule *s) {
  const fr_gpu *gpu = s->g->kernel->gpu;
  fr_expr count = fr_shape_count(s->g->pool, &s->kept);
  int64_t length = fr_likely(fr_shape_count(s->g->pool, &s->reduced));
  int64_t rows = fr_max64(fr_likely(count), 1);
  int size = 1, beside = 1;
  bool lies_along = s->reduced.rank && is_reduced(s, s->rows.domain.loops.rank - 1);
  if (!s->r->is_plain && length > LONGEST_SERIAL / s->width) {
    // Rows across memory are shared only where they are too few to fill the machine.
    int64_t wanted = (int64_t)gpu->compute_units * BUSY_THREADS / rows;
    if (lies_along) wanted = fr_max64(wanted, fr_max64(SIDE_BY_SIDE, length / LONGEST_SERIAL));
    if (!lies_along) beside = fr_power_covering(rows, SIDE_BY_SIDE);
    size = fr_power_covering(fr_min64(wanted, length / LEAST_STEPS), FR_USUAL_THREADS / beside);
  }
  int threads = fr_threads_for(s->g, fr_saturating_mul(fr_max64(count->high, beside), size));
  s->team = (fr_team){.size = size, .stride = lies_along ? 1 : threads / size};
  return threads;
}

// Goes to a position among the reduced loops or the others, unless that is past their end.
static void enter(schedule *s, const fr_shape *shape, fr_expr position) {
  fr_expr index[FR_MAX_RANK];
  fr_split(s->g, fr_only_below(s->g, position, fr_shape_count(s->g->pool, shape)), shape, index);
  for (int k = 0, next = 0; k < s->rows.domain.loops.rank; k++)
    if (is_reduced(s, k) == (shape == &s->reduced)) s->at[k] = index[next++];
}

// Opens the lanes of a vector, and gives their variable.
static fr_expr open_vector(schedule *s) {
  fr_expr lane = fr_gen_open(s->g, FR_DO_LANES, "lane", fr_int(s->g->pool, s->width), s->width);
  int last = s->rows.domain.loops.rank - 1;
  if (last >= 0) s->at[last] = fr_plus(fr_times(s->at[last], s->width), lane);
  return lane;
}

static void current_index(const schedule *s, fr_expr *index) {
  const fr_domain *d = &s->rows.domain;
  for (int k = 0; k < d->rank; k++) index[k] = fr_at_index(d->index[k], s->at);
}

static fr_expr row_steps(const schedule *s) {
  return fr_over_up(fr_shape_count(s->g->pool, &s->reduced), s->team.size);
}

static fr_expr open_steps(schedule *s, fr_expr count) {
  if (fr_is_constant(count) && count->constant <= MOST_UNROLLED && s->r->group->members.count < 24)
    return fr_gen_open_unrolled(s->g, "step", count->constant);
  return fr_gen_open(s->g, FR_DO_LOOP, "step", count, 1);
}

static void enter_step(schedule *s, fr_expr step) {
  enter(s, &s->reduced, fr_plus(fr_times(step, s->team.size), fr_team_member(s->team)));
}

// ---- Reductions

// Combines into `total`, a cell, this thread's elements for so many steps from `first` on.
static void reduce_steps(schedule *s, fr_value reduction, fr_reg total, fr_range steps) {
  fr_gen *g = s->g;
  fr_combine combine = reduction->is.combine;
  const fr_buffer *parts = FR_REGISTERS(g, total->dtype, s->width);
  fr_fill(g, parts, fr_gen_identity(g, combine, reduction->dtype));
  FR_SCOPE (g, loop) {
    fr_expr index[FR_MAX_RANK];
    enter_step(s, fr_plus(steps.start, open_steps(s, steps.count)));
    fr_expr lane = open_vector(s);
    current_index(s, index);
    fr_reg value = fr_read_wide(s->r, reduction->in[0], index);
    fr_gen_store(g, parts, &lane, fr_gen_combine(g, combine, fr_gen_load(g, parts, &lane), value));
  }
  FR_UNROLLED (g, lane, s->width) {
    fr_reg so_far = fr_gen_get(g, total);
    fr_gen_set(g, total, fr_gen_combine(g, combine, so_far, fr_gen_load(g, parts, &lane)));
  }
}

static void reduce(schedule *s, fr_value reduction) {
  fr_gen *g = s->g;
  fr_combine combine = reduction->is.combine;
  fr_reg total = fr_gen_cell(g, fr_gen_identity(g, combine, reduction->dtype), 1);
  fr_expr steps = row_steps(s);
  bool rounds = fr_is_float(reduction->dtype) && combine == FR_COMBINE_ADD;
  FR_SCOPE (g, row) {
    enter(s, &s->kept, s->row);
    fr_range range = fr_from_zero(steps);
    if (rounds && steps->high > SUM_BLOCK)
      range = fr_piece(fr_gen_open(g, FR_DO_LOOP, "block", fr_over_up(steps, SUM_BLOCK), 1),
                       SUM_BLOCK, steps);
    reduce_steps(s, reduction, total, range);
  }
  fr_provide(s->r, reduction, fr_team_combine(g, s->team, combine, fr_gen_get(g, total), NULL));
}

static void write_row(schedule *s) {
  fr_gen *g = s->g;
  fr_expr index[FR_MAX_RANK], zero = fr_int(g->pool, 0);
  enter(s, &s->kept, s->row);
  if (s->rows.writes_rows) {
    enter_step(s, open_steps(s, row_steps(s)));
    open_vector(s);
  } else {
    fr_only_below(g, fr_team_member(s->team), fr_int(g->pool, 1));
    for (int k = 0; k < s->rows.domain.loops.rank; k++)
      if (is_reduced(s, k)) s->at[k] = zero;
  }
  current_index(s, index);
  for (int k = 0; k < s->rows.domain.rank && !s->rows.writes_rows; k++)
    if (fr_has_axis(s->rows.reduced_axes, k)) index[k] = zero;
  fr_gen_store(g, s->rows.out, s->at, fr_read(s->r, s->r->group->job.value, index));
}

void fr_gpu_rows(fr_reader *r) {
  fr_gen *g = r->g;
  schedule s = {r, g, .rows = fr_find_rows(r)};
  if (!r->is_plain && !r->group->reductions.count && fr_gpu_transpose(r, &s.rows)) return;
  s.width = choose_width(&s);
  sort_loops(&s);
  int threads = choose_team(&s), teams = threads / s.team.size;
  fr_expr task = fr_open_tasks(g, "task", fr_over_up(fr_shape_count(g->pool, &s.kept), teams));
  s.team.thread = fr_open_threads(g, threads);
  s.row = fr_plus(fr_times(task, teams), fr_team_number(s.team));
  FR_EACH (reduction, &r->group->reductions) reduce(&s, *reduction);
  write_row(&s);
}
