// matmul.c: a GPU's generator for matrix products with a fused epilogue. A workgroup sums one block
// of the result. While it multiplies one stage of its tiles, the next pieces are on their way from
// memory. The left operand is read through its view, so a convolution needs no buffer of patches.
#include "base/integer.h"
#include "kernel/arithmetic.h"
#include "kernel/gpu/generators.h"
#include "kernel/gpu/staging.h"
#include "kernel/math.h"

#include <math.h>

enum {
  FEW_ROWS = 8,
  LONGEST_SIDE = 128, // of a block
  SHORTEST_SIDE = 16,
  USUAL_ROWS = 256,
  USUAL_COLUMNS = 1024,
  MOST_GROUPS = 4,      // along one side
  SPARE_REGISTERS = 24, // for counters, pointers and the like
  LOAD_COST = 48,       // of bringing in an element, in multiplies
  READ_COST = 8,        // of a group's reading one from its tile
  BUSY_GROUPS = 4,      // that a compute unit runs at once
};

typedef struct {
  fr_reader *r;
  fr_gen *g;
  const fr_buffer *out;
  int batch_rank;
  fr_expr lines[2], depth; // the rows and the columns
  fr_factor factors[2];
  fr_expr index[FR_MAX_RANK]; // starts with the batch
} matmul;

static void open_batch(matmul *m) {
  for (int k = 0; k < m->batch_rank; k++)
    m->index[k] = fr_open_tasks(m->g, "batch", m->out->shape.dim[k]);
}

static fr_expr *index_in(matmul *m, fr_side side, fr_expr line, fr_expr depth) {
  m->index[m->factors[side].line_axis] = line;
  m->index[m->factors[side].depth_axis] = depth;
  return m->index;
}

static void study_factors(matmul *m, fr_dtype dtype) {
  for (fr_side side = FR_LEFT; side <= FR_RIGHT; side++)
    m->factors[side] = fr_study_factor(m->r, m->r->group->anchor->in[side], side == FR_LEFT, dtype);
}

// ---- Blocks

static bool are_widened_from(const matmul *m, fr_dtype dtype) {
  for (fr_side side = FR_LEFT; side <= FR_RIGHT; side++)
    if (fr_study_factor(m->r, m->r->group->anchor->in[side], side == FR_LEFT, dtype).value->dtype !=
        dtype)
      return false;
  return true;
}

static const fr_matrix_unit *choose_unit(const matmul *m) {
  fr_value node = m->r->group->anchor;
  const fr_gpu *gpu = m->g->kernel->gpu;
  for (int i = 0; i < gpu->unit_count; i++)
    if (gpu->units[i].sum == node->dtype && are_widened_from(m, gpu->units[i].operand))
      return &gpu->units[i];
  int64_t sizes[] = {m->lines[FR_LEFT]->high, m->lines[FR_RIGHT]->high, m->depth->high};
  return fr_unit_for_product(m->r->machine, node->dtype, sizes);
}

static bool fits(const matmul *m, const fr_tiling *t) {
  const fr_gpu *gpu = m->g->kernel->gpu;
  int threads = fr_tiling_threads(t);
  int registers = fr_sum_registers(t) + fr_operand_registers(t);
  // LLVM, which allots AMD's registers, needs more to spare than NVIDIA's assembler does.
  registers += gpu->vendor == FR_AMD ? 2 * SPARE_REGISTERS : SPARE_REGISTERS;
  int64_t bytes = 0;
  for (fr_side side = FR_LEFT; side <= FR_RIGHT; side++) {
    if (t->tiles[side] < 1 || threads > fr_tiling_lines(t, side) * fr_tiling_depth(t)) return false;
    fr_staging staging = fr_plan_staging(m->r, t, side, m->factors[side]);
    registers += fr_staging_registers(&staging);
    bytes += 2 * fr_tile_bytes(t, side, fr_tiling_depth(t));
  }
  return threads <= FR_USUAL_THREADS && bytes <= gpu->shared_bytes &&
         registers <= fr_min64(gpu->registers, 256); // any more can hold nothing but sums
}

// A dynamic size counts as a large one, since that is where the time goes.
static int64_t likely_lines(const matmul *m, fr_side side) {
  fr_expr lines = m->lines[side];
  int64_t large = fr_min64(lines->high, side == FR_LEFT ? USUAL_ROWS : USUAL_COLUMNS);
  return fr_max64(fr_max64(fr_likely(lines), large), 1);
}

// For each step of the depth, until the busiest compute unit is done.
static double cost_of(const matmul *m, const fr_tiling *t) {
  double blocks = 1, area = 1, traffic = 0;
  for (int k = 0; k < m->batch_rank; k++) blocks *= (double)fr_likely(m->out->shape.dim[k]);
  for (fr_side side = FR_LEFT; side <= FR_RIGHT; side++) {
    int lines = fr_tiling_lines(t, side);
    blocks *= (double)fr_ceil_div(likely_lines(m, side), lines);
    area *= lines;
    traffic += lines * (LOAD_COST + READ_COST * t->groups[!side]);
  }
  double idleness = fmax((double)BUSY_GROUPS / (t->groups[FR_LEFT] * t->groups[FR_RIGHT]), 1);
  return ceil(fmax(blocks, 1) / m->g->kernel->gpu->compute_units) * (area * idleness + traffic);
}

static fr_tiling choose_tiling(const matmul *m, fr_tiling least) {
  fr_tiling best = least, t = least;
  double lowest = INFINITY;
  for (int rows = SHORTEST_SIDE; rows <= LONGEST_SIDE; rows *= 2) {
    for (int columns = SHORTEST_SIDE; columns <= LONGEST_SIDE; columns *= 2) {
      for (t.groups[FR_LEFT] = 1; t.groups[FR_LEFT] <= MOST_GROUPS; t.groups[FR_LEFT] *= 2) {
        for (t.groups[FR_RIGHT] = 1; t.groups[FR_RIGHT] <= MOST_GROUPS; t.groups[FR_RIGHT] *= 2) {
          t.tiles[FR_LEFT] = rows / t.unit.m / t.groups[FR_LEFT];
          t.tiles[FR_RIGHT] = columns / t.unit.n / t.groups[FR_RIGHT];
          double cost = fits(m, &t) ? cost_of(m, &t) : INFINITY;
          if (cost >= lowest) continue;
          lowest = cost;
          best = t;
        }
      }
    }
  }
  return best;
}

static void sum_block(matmul *m, const fr_tiling *t, const fr_expr *first, const fr_buffer *sums) {
  fr_gen *g = m->g;
  int length = fr_tiling_depth(t);
  fr_expr steps = fr_over_up(m->depth, length), zero = fr_int(g->pool, 0);
  int stages = steps->high > 2 ? 2 : 1;
  fr_staging staging[2];
  const fr_buffer *tiles[2];
  if (m->depth->low < 1) fr_gen_open_when(g, fr_is_below(g, zero, m->depth));
  for (fr_side side = FR_LEFT; side <= FR_RIGHT; side++) {
    staging[side] = fr_plan_staging(m->r, t, side, m->factors[side]);
    tiles[side] = fr_declare_tile(g, t, side, length, stages);
    fr_fetch_piece(&staging[side], index_in(m, side, first[side], zero));
  }
  FR_FOR (g, step, steps) {
    fr_expr stage = fr_modulo(step, stages);
    for (fr_side side = FR_LEFT; side <= FR_RIGHT; side++)
      fr_put_piece(&staging[side], fr_times(step, length), tiles[side], stage, zero);
    fr_gen_barrier(g);
    if (steps->high > 1) {
      // The last step fetches its own pieces again, which costs less than a branch here would.
      fr_expr next = fr_times(fr_clamped(g, fr_plus(step, 1), steps), length);
      for (fr_side side = FR_LEFT; side <= FR_RIGHT; side++)
        fr_fetch_piece(&staging[side], index_in(m, side, first[side], next));
    }
    fr_multiply_tiles(g, t, tiles, stage, sums);
    if (steps->high == 2) fr_gen_barrier(g);
  }
}

static void emit_blocks(matmul *m) {
  fr_gen *g = m->g;
  fr_tiling t =
      fr_least_tiling(g->kernel->gpu, choose_unit(m), fr_compute_dtype(m->r->group->anchor->dtype));
  study_factors(m, t.unit.operand);
  t = choose_tiling(m, t);
  open_batch(m);
  fr_expr first[2];
  for (fr_side side = FR_LEFT; side <= FR_RIGHT; side++) {
    int lines = fr_tiling_lines(&t, side);
    first[side] = fr_times(fr_open_tasks(g, "block", fr_over_up(m->lines[side], lines)), lines);
  }
  t.thread = fr_open_threads(g, fr_tiling_threads(&t));
  const fr_buffer *sums = fr_start_sums(g, &t);
  if (m->depth->high > 0)
    FR_SCOPE (g, depth) sum_block(m, &t, first, sums);
  m->index[m->batch_rank] = first[FR_LEFT];
  m->index[m->batch_rank + 1] = first[FR_RIGHT];
  fr_store_block(m->r, &t, sums, m->out, m->index);
}

// ---- Few rows
// These wait for the right operand, which is read once and straight from memory. A team of threads
// takes each column, and shares its depth.

typedef struct {
  int height, width; // the rows of a task, and the vectors along the depth
  fr_team team;
  fr_expr first_row, column;
} strip;

static void sum_strip(matmul *m, const strip *s, const fr_buffer *sums) {
  fr_gen *g = m->g;
  const fr_buffer *weights = FR_REGISTERS(g, sums->dtype, s->width);
  fr_expr vectors = fr_over(m->depth, s->width);
  fr_expr column = fr_only_below(g, s->column, m->lines[FR_RIGHT]);
  fr_expr step = fr_gen_open(g, FR_DO_LOOP, "step", fr_over_up(vectors, s->team.size), 1);
  fr_expr vector = fr_plus(fr_times(step, s->team.size), fr_team_member(s->team));
  fr_expr start = fr_times(fr_only_below(g, vector, vectors), s->width);
  FR_EACH_LANE (g, lane, s->width) {
    fr_expr *index = index_in(m, FR_RIGHT, column, fr_plus(start, lane));
    fr_gen_store(g, weights, &lane, fr_read_wide(m->r, m->r->group->anchor->in[1], index));
  }
  FR_UNROLLED (g, i, s->height) {
    fr_expr row = fr_clamped(g, fr_plus(s->first_row, i), m->lines[FR_LEFT]);
    FR_EACH_LANE (g, lane, s->width) {
      fr_expr *index = index_in(m, FR_LEFT, row, fr_plus(start, lane)), at[] = {i, lane};
      fr_reg x = fr_read_wide(m->r, m->r->group->anchor->in[0], index);
      fr_reg weight = fr_gen_load(g, weights, &lane);
      fr_gen_store(g, sums, at, fr_gen_fma(g, x, weight, fr_gen_load(g, sums, at)));
    }
  }
}

static void store_strip(matmul *m, const strip *s, const fr_buffer *sums) {
  fr_gen *g = m->g;
  fr_expr i = fr_gen_open_unrolled(g, "i", s->height);
  fr_reg total = fr_gen_cell(g, fr_gen_number(g, sums->dtype, 0), 1);
  FR_UNROLLED (g, lane, s->width) {
    fr_reg part = fr_gen_load(g, sums, (fr_expr[]){i, lane});
    fr_gen_set(g, total, fr_gen_op(g, FR_ADD, fr_gen_get(g, total), part));
  }
  fr_provide(m->r, m->r->group->anchor,
             fr_team_combine(g, s->team, FR_COMBINE_ADD, fr_gen_get(g, total), NULL));
  fr_only_below(g, fr_team_member(s->team), fr_int(g->pool, 1));
  m->index[m->batch_rank] = fr_only_below(g, fr_plus(s->first_row, i), m->lines[FR_LEFT]);
  m->index[m->batch_rank + 1] = fr_only_below(g, s->column, m->lines[FR_RIGHT]);
  fr_gen_store(g, m->out, m->index, fr_read(m->r, m->r->group->job.value, m->index));
}

// Enough threads to read whole lines of memory, and more where the columns are too few to fill the
// machine.
static int widest_team(const matmul *m) {
  enum { LINE_THREADS = 32, BUSY_THREADS = 512 };
  if (!m->factors[FR_RIGHT].lies_along_depth) return LINE_THREADS / 2;
  int64_t wanted =
      (int64_t)m->g->kernel->gpu->compute_units * BUSY_THREADS / likely_lines(m, FR_RIGHT);
  for (int k = 0; k < m->batch_rank; k++) wanted /= fr_max64(fr_likely(m->out->shape.dim[k]), 1);
  return fr_power_covering(fr_max64(wanted, LINE_THREADS), FR_USUAL_THREADS);
}

static void emit_strips(matmul *m) {
  enum { LEAST_STEPS = 2, WIDEST = 8 };
  fr_gen *g = m->g;
  fr_dtype dtype = fr_compute_dtype(m->r->group->anchor->dtype);
  study_factors(m, dtype);
  const fr_factor *right = &m->factors[FR_RIGHT];
  strip s = {.height = 1, .width = 1, .team.size = 1};
  if (!m->r->is_plain) {
    int64_t fitting = FR_GPU_ALIGNMENT / (int64_t)fr_dtype_size(right->value->dtype);
    if (m->lines[FR_LEFT]->high <= FEW_ROWS) s.height = (int)fr_max64(m->lines[FR_LEFT]->high, 1);
    if (right->lies_along_depth) s.width = (int)fr_min64(fr_min64(right->width, fitting), WIDEST);
    s.team.size = fr_power_covering(fr_likely(m->depth) / s.width / LEAST_STEPS, widest_team(m));
  }
  int threads = fr_threads_for(g, fr_max64(m->lines[FR_RIGHT]->high, 1) * s.team.size);
  int columns = threads / s.team.size;
  s.team.stride = right->lies_along_depth ? 1 : columns;
  open_batch(m);
  fr_expr task = fr_open_tasks(g, "columns", fr_over_up(m->lines[FR_RIGHT], columns));
  s.first_row =
      fr_times(fr_open_tasks(g, "rows", fr_over_up(m->lines[FR_LEFT], s.height)), s.height);
  s.team.thread = fr_open_threads(g, threads);
  s.column = fr_plus(fr_times(task, columns), fr_team_number(s.team));
  const fr_buffer *sums = FR_REGISTERS(g, dtype, s.height, s.width);
  fr_fill(g, sums, fr_gen_number(g, dtype, 0));
  FR_SCOPE (g, depth) sum_strip(m, &s, sums);
  store_strip(m, &s, sums);
}

void fr_gpu_matmul(fr_reader *r) {
  fr_value node = r->group->anchor;
  int batch_rank = node->shape.rank - 2;
  matmul m = {r, r->g, fr_declare_result(r), .batch_rank = batch_rank};
  m.lines[FR_LEFT] = node->shape.dim[batch_rank];
  m.lines[FR_RIGHT] = node->shape.dim[batch_rank + 1];
  m.depth = node->in[0]->shape.dim[batch_rank + 1];
  r->g->kernel->flops = fr_times(fr_times(fr_shape_count(r->g->pool, &node->shape), m.depth), 2);
  if (r->is_plain || r->group->job.has_few_rows || m.lines[FR_LEFT]->high <= FEW_ROWS)
    emit_strips(&m);
  else
    emit_blocks(&m);
}
