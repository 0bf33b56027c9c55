// matmul.c: the generator for matrix products with a fused epilogue. The left operand is read in
// place through its view, which is how a convolution needs no buffer of patches. The right one
// comes in panels. A task takes a block of row tiles and a block of panels.
//
// A tile that hangs over the last row repeats that row, and the last panel is padded, so there is
// one tile's code for every size; only the epilogue knows of the edges.
#include "base/integer.h"
#include "kernel/generators.h"
#include "kernel/tile.h"

enum {
  ENOUGH_TASKS = 32,       // to even out threads that stall
  SMALLEST_TASK = 1 << 18, // multiplies that pay for claiming a task
  LARGEST_TASK = 1 << 21,  // so that sizes far below the likely ones still make several
  FEWEST_ROWS = 128,       // that pay for bringing a panel in from memory
  MOST_PANELS = 8,         // in a task
  LONGEST_PASS = 512,      // steps of the depth
};

typedef struct {
  int64_t tiles, panels; // in one task
  int64_t steps;         // of the depth in one pass over the task's block, or 0 for all of it
  bool rows_outside;     // the right operand stays in cache, and the left streams past it
} blocking;

typedef struct {
  fr_reader *r;
  fr_gen *g;
  fr_value matmul;
  const fr_buffer *out;
  fr_product product;
  blocking block;
  int batch_rank;
  fr_expr rows, columns, depth, tile_count, panel_count;
  fr_expr run; // the left operand's address is even within runs of the depth of this length
  fr_range tiles, panels;
  fr_expr index[FR_MAX_RANK + 1]; // starts with the batch
  fr_expr tile, panel;            // the present ones, counted from the task's first
  fr_range pass;                  // the part of the depth that the present tile sums over
  fr_expr ahead;                  // how many rows of the panels on the next pass starts
} matmul;

static int64_t width_of(const matmul *m) { return m->matmul->is.panel; }

static fr_expr first_row(const matmul *m) {
  return fr_times(fr_plus(m->tiles.start, m->tile), m->product.tile.rows);
}

static fr_reg left(void *state, int row, fr_expr depth) {
  matmul *m = state;
  m->index[m->batch_rank] = fr_least(fr_plus(first_row(m), row), fr_minus(m->rows, 1));
  m->index[m->batch_rank + 1] = depth;
  return fr_read_wide(m->r, m->matmul->in[0], m->index);
}

static fr_expr *right_index(matmul *m, fr_expr depth, fr_expr column) {
  m->index[m->batch_rank] = fr_plus(m->panels.start, m->panel);
  m->index[m->batch_rank + 1] = depth;
  m->index[m->batch_rank + 2] = column;
  return m->index;
}

static fr_reg right(void *state, fr_expr depth, fr_expr column) {
  matmul *m = state;
  return fr_read_wide(m->r, m->matmul->in[1], right_index(m, depth, column));
}

static void prefetch_panel(void *state, fr_expr depth, int steps) {
  matmul *m = state;
  // A row or two use their panel as fast as it can come, and the processor's prefetcher does
  // better.
  if (m->block.rows_outside || m->rows->high <= 2) return;
  fr_expr *next = right_index(m, fr_plus(m->pass.start, m->ahead), fr_int(m->g->pool, 0));
  fr_expr steps_done = fr_plus(fr_times(m->tile, m->pass.count), fr_minus(depth, m->pass.start));
  fr_prefetch_share(m->r, m->matmul->in[1], next, m->block.tiles, steps_done, steps);
}

// What the epilogue will read and write arrives while the tile is summed.
static void prefetch_epilogue(matmul *m, fr_range rows, fr_range columns) {
  fr_gen *g = m->g;
  int64_t line = FR_CACHE_LINE / (int64_t)fr_dtype_size(m->out->dtype);
  FR_FOR (g, i, rows.count) {
    for (int64_t column = 0; column < width_of(m); column += line) {
      m->index[m->batch_rank] = fr_plus(rows.start, i);
      m->index[m->batch_rank + 1] = fr_plus(columns.start, column);
      fr_gen_prefetch(g, m->out, fr_address(m->out, m->index));
      fr_prefetch(m->r, m->r->group->job.value, m->index, i);
    }
  }
}

// Finishes the elements whose sums are in `sums`, which starts at `row` and `column` of the result.
static void epilogue(matmul *m, const fr_buffer *sums, fr_range rows, fr_range columns) {
  fr_gen *g = m->g;
  int width = m->product.tile.lanes * (m->product.tile.vectors % 2 || m->r->is_plain ? 1 : 2);
  FR_FOR (g, i, rows.count) {
    FR_VECTORS (g, j, fr_from_zero(columns.count), width) {
      fr_provide(m->r, m->matmul, fr_gen_load(g, sums, (fr_expr[]){i, j.at}));
      m->index[m->batch_rank] = fr_plus(rows.start, i);
      m->index[m->batch_rank + 1] = fr_plus(columns.start, j.at);
      fr_gen_store(g, m->out, m->index, fr_read(m->r, m->r->group->job.value, m->index));
    }
  }
}

static void whole_tile(matmul *m, const fr_buffer *sums) {
  fr_expr zero = fr_int(m->g->pool, 0);
  fr_range rows = fr_piece(fr_plus(m->tiles.start, m->tile), m->product.tile.rows, m->rows);
  fr_range columns = fr_piece(fr_plus(m->panels.start, m->panel), width_of(m), m->columns);
  m->pass = (fr_range){zero, m->depth};
  m->ahead = m->depth;
  prefetch_epilogue(m, rows, columns);
  fr_gen_tile(m->g, &m->product, (fr_sums){sums, zero, zero, .continues = false},
              fr_over(m->depth, m->run), (fr_range){zero, m->run});
  epilogue(m, sums, rows, columns);
}

// Each tile sums over the whole depth and is finished at once.
static void emit_in_one_pass(matmul *m) {
  fr_gen *g = m->g;
  fr_tile tile = m->product.tile;
  const fr_buffer *sums = fr_gen_matrix(g, fr_compute_dtype(m->matmul->dtype), tile.rows,
                                        width_of(m), tile.lanes, false);
  bool rows_outside = m->block.rows_outside;
  FR_FOR (g, outer, rows_outside ? m->tiles.count : m->panels.count) {
    FR_FOR (g, inner, rows_outside ? m->panels.count : m->tiles.count) {
      m->tile = rows_outside ? outer : inner;
      m->panel = rows_outside ? inner : outer;
      whole_tile(m, sums);
    }
  }
}

// The depth is too long for a panel to stay in cache, so the block's sums wait in scratch between
// stretches of it.
static void emit_in_passes(matmul *m, fr_expr row_task, fr_expr column_task) {
  fr_gen *g = m->g;
  fr_tile tile = m->product.tile;
  int64_t height = m->block.tiles * tile.rows, width = m->block.panels * width_of(m);
  const fr_buffer *sums =
      fr_gen_matrix(g, fr_compute_dtype(m->matmul->dtype), height, width, tile.lanes, true);
  FR_FOR (g, run, fr_over(m->depth, m->run)) {
    FR_FOR (g, pass, fr_over_up(m->run, m->block.steps)) {
      m->pass = fr_piece(pass, m->block.steps, m->run);
      m->pass.start = fr_plus(m->pass.start, fr_times(run, m->run));
      FR_FOR (g, panel, m->panels.count) {
        fr_expr is_last = fr_at_least(fr_plus(panel, 1), m->panels.count);
        fr_expr back_to_first = fr_minus(m->pass.count, fr_times(panel, m->depth));
        m->ahead = fr_choose(is_last, back_to_first, m->depth);
        FR_FOR (g, row, m->tiles.count) {
          m->panel = panel;
          m->tile = row;
          fr_sums place = {sums, fr_times(row, tile.rows), fr_times(panel, width_of(m)),
                           .continues = true};
          fr_gen_tile(g, &m->product, place, fr_int(g->pool, 1), m->pass);
        }
      }
    }
  }
  epilogue(m, sums, fr_piece(row_task, height, m->rows), fr_piece(column_task, width, m->columns));
}

static int64_t likely(fr_expr size) { return fr_max64(fr_likely(size), 1); }

// How many pairs of a tile and a panel one task should take.
static int64_t task_size(const matmul *m) {
  int64_t pairs = likely(m->tile_count) * likely(m->panel_count);
  for (int k = 0; k < m->batch_rank; k++)
    pairs = fr_saturating_mul(pairs, likely(m->matmul->shape.dim[k]));
  int64_t multiplies = likely(m->depth) * width_of(m) * m->product.tile.rows;
  return fr_max64(fr_min64(pairs / ENOUGH_TASKS, LARGEST_TASK / multiplies),
                  SMALLEST_TASK / multiplies);
}

// The tile streams both operands from the second cache, of which each may fill half.
static blocking choose_blocking(const matmul *m) {
  if (m->r->is_plain) return (blocking){.tiles = 1, .panels = 1};
  int64_t room = m->r->machine->level2_bytes / 2 / (int64_t)fr_dtype_size(m->matmul->dtype);
  int64_t tiles = likely(m->tile_count), panels = likely(m->panel_count), pairs = task_size(m);
  int64_t panel_size = likely(m->depth) * width_of(m), rows = m->product.tile.rows;
  if (panels <= room / panel_size && tiles >= panels)
    return (blocking){fr_even_pieces(tiles, pairs / panels), panels, .rows_outside = true};
  blocking block = {0};
  if (panel_size > room && tiles > 2)
    block.steps = fr_round_up(fr_even_pieces(likely(m->run), LONGEST_PASS), FR_TILE_UNROLL);
  int64_t rows_that_fit = room / (block.steps ? block.steps : likely(m->depth));
  block.tiles = fr_even_pieces(tiles, fr_ceil_div(fr_max64(rows_that_fit, FEWEST_ROWS), rows));
  block.panels = fr_even_pieces(panels, fr_min64(pairs / block.tiles, MOST_PANELS));
  return block;
}

static fr_expr find_run(matmul *m) {
  fr_value a = m->matmul->in[0];
  fr_expr index[FR_MAX_RANK];
  fr_exprs accesses = {0};
  fr_identity_index(&a->shape, index);
  fr_probe(m->r, a, index, &accesses);
  return m->r->is_plain ? m->depth
                        : fr_even_run(accesses.items, accesses.count, index[m->batch_rank + 1]);
}

void fr_generate_matmul(fr_reader *r) {
  fr_gen *g = r->g;
  fr_value node = r->group->anchor;
  int batch_rank = node->shape.rank - 2;
  matmul m = {.r = r, .g = g, .matmul = node, .batch_rank = batch_rank};
  m.out = fr_declare_result(r);
  m.rows = node->shape.dim[batch_rank];
  m.columns = node->shape.dim[batch_rank + 1];
  m.depth = node->in[0]->shape.dim[batch_rank + 1];
  fr_tile tile = fr_choose_tile(r->machine, node->dtype, r->is_plain ? 1 : fr_size_if_known(m.rows),
                                0, node->is.panel);
  m.product = (fr_product){tile, &m, left, right, prefetch_panel, node->is.dot};
  m.tile_count = fr_over_up(m.rows, tile.rows);
  m.panel_count = fr_over_up(m.columns, node->is.panel);
  m.run = find_run(&m);
  m.block = choose_blocking(&m);
  static const int64_t flops_a_step[] = {[FR_DOT_NONE] = 2, [FR_DOT_PAIRS] = 4, [FR_DOT_QUADS] = 8};
  g->kernel->flops = fr_times(fr_times(fr_shape_count(g->pool, &node->shape), m.depth),
                              flops_a_step[node->is.dot]);

  for (int k = 0; k < batch_rank; k++)
    m.index[k] = fr_gen_open(g, FR_DO_TASKS, "batch", node->shape.dim[k], 1);
  FR_PARALLEL (g, row_task, fr_over_up(m.tile_count, m.block.tiles)) {
    FR_PARALLEL (g, column_task, fr_over_up(m.panel_count, m.block.panels)) {
      m.tiles = fr_piece(row_task, m.block.tiles, m.tile_count);
      m.panels = fr_piece(column_task, m.block.panels, m.panel_count);
      if (m.block.steps)
        emit_in_passes(&m, row_task, column_task);
      else
        emit_in_one_pass(&m);
    }
  }
}
