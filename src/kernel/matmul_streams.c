// matmul_streams.c: the schedule of a matrix product with so few rows that it waits for its
// weights. One stream of reads leaves memory idle for part of the time, so a task cuts its panels
// into several runs, and each tile takes one panel from every run. The processor follows such runs
// by itself, and prefetching them by hand is slower.
#include "base/integer.h"
#include "kernel/matmul.h"

enum {
  FEWEST_WEIGHTS = 1 << 14,
  MOST_STREAMS = 4,
  TASKS_A_CORE = 2, // more would even out stalls, but make the streams short
  SMALLEST_TASK = 1 << 15,
  LARGEST_TASK = 1 << 20, // bytes of weights
};

// Up to here a tile of all the rows fits in registers beside the work of unpacking.
static int64_t most_known_rows(const fr_packed *right) { return right->words ? 4 : 2; }
// Up to here, going over a panel once for each row is faster than a taller tile.
static int64_t most_unknown_rows(const fr_packed *right) { return right->words ? 3 : 1; }

static int64_t least_length(fr_expr leaf, void *unused) {
  (void)unused;
  return fr_max64(leaf->low, 1);
}

// The rows of a picture could be few, but never are.
static void note_stride(fr_expr atom, void *found) { *(bool *)found |= atom->kind == FR_EXPR_DIV; }

fr_expr fr_has_few_rows(fr_expr_pool *pool, const fr_machine *machine, const fr_group *group) {
  fr_value node = group->anchor;
  if (!node || node->op != FR_MATMUL || !node->in[1]->is_fixed ||
      fr_static_count(&node->in[1]->shape) < FEWEST_WEIGHTS)
    return fr_int(pool, 0);
  fr_packed left, right;
  fr_find_packed_operands(group, &left, &right);
  fr_expr rows = node->shape.dim[node->shape.rank - 2];
  int64_t most = (fr_is_constant(rows) ? most_known_rows : most_unknown_rows)(&right);
  if (machine->gpu) most = FR_GPU_FEW_ROWS;
  bool is_strided = false;
  fr_visit_atoms(rows, note_stride, &is_strided);
  if (is_strided || fr_evaluate(rows, least_length, NULL) > most) return fr_int(pool, 0);
  return fr_at_least(fr_int(pool, most), rows);
}

static int count_streams(const fr_matmul_gen *m, fr_tile tile) {
  // Beside each sum, unpacking to floats keeps a word and a zero point in registers.
  bool unpacks_floats = m->right.words && !m->left.words;
  // NEON multiplies nothing in memory, so there the next step's weights take registers too.
  int per_sum = unpacks_floats ? 4 : m->r->machine->extensions & FR_NEON ? 3 : 2;
  int sums = m->r->machine->vector_registers / per_sum;
  int64_t most = fr_min64(MOST_STREAMS, fr_likely(m->panel_count));
  return (int)fr_max64(fr_min64(sums / (tile.rows * tile.vectors), most), 1);
}

static int64_t panels_in_stream(const fr_matmul_gen *m, int streams) {
  int bits = m->right.words ? fr_value_bits(m->right.code) : fr_dtype_bits(m->node->dtype);
  int64_t tiles = fr_max64(fr_likely(fr_over_up(m->panel_count, streams)), 1);
  int64_t bytes = fr_max64(fr_likely(m->depth) * streams * m->width * bits / 8, 1);
  int64_t cores = fr_likely_cores(m->r->machine);
  int64_t tasks = cores * fr_max64(TASKS_A_CORE, fr_ceil_div(tiles * bytes / LARGEST_TASK, cores));
  return fr_min64(fr_max64(fr_ceil_div(tiles, tasks), SMALLEST_TASK / bytes), tiles);
}

void fr_generate_streams(fr_reader *r) {
  fr_gen *g = r->g;
  fr_matmul_gen matmul, *m = &matmul;
  fr_start_matmul(r, m);
  bool is_known = fr_is_constant(m->rows);
  int64_t height = is_known ? m->rows->constant : most_unknown_rows(&m->right);
  int lanes = fr_vector_lanes(r->machine, m->node->dtype);
  fr_tile tile = {is_known ? (int)height : 1, (int)m->width / lanes, lanes};
  int streams = count_streams(m, tile);
  tile.vectors *= streams;
  m->product.tile = tile;
  m->spacing = panels_in_stream(m, streams);

  fr_expr zero = fr_int(g->pool, 0), length = fr_int(g->pool, m->spacing);
  fr_shape shape = {3, {fr_int(g->pool, height), length, fr_int(g->pool, streams * m->width)}};
  FR_PARALLEL (g, row_task, fr_over_up(m->rows, height)) {
    FR_PARALLEL (g, column_task, fr_over_up(m->panel_count, streams * m->spacing)) {
      fr_range rows = fr_piece(row_task, height, m->rows);
      fr_range panels = fr_piece(column_task, streams * m->spacing, m->panel_count);
      const fr_buffer *matrix =
          fr_gen_buffer(g, FR_BUFFER_SCRATCH, fr_compute_dtype(m->node->dtype), &shape);
      FR_FOR (g, step, length) {
        FR_FOR (g, row, is_known ? fr_int(g->pool, 1) : rows.count) {
          m->panel = fr_plus(panels.start, step);
          m->row = fr_plus(rows.start, row);
          fr_gen_matmul_tile(m, (fr_sums){matrix, row, zero, .layer = step});
        }
      }
      FR_FOR (g, panel, panels.count) {
        fr_sums sums = {matrix, zero, fr_times(fr_over(panel, length), m->width),
                        .layer = fr_modulo(panel, length)};
        fr_gen_epilogue(m, sums, rows,
                        fr_piece(fr_plus(panels.start, panel), m->width, m->columns));
      }
    }
  }
}
