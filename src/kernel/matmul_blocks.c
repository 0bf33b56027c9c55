// matmul_blocks.c: the schedule of a matrix product with many rows. A task takes a block of row
// tiles and a block of panels.
#include "base/integer.h"
#include "kernel/generators.h"
#include "kernel/matmul.h"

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
  fr_matmul_gen m; // first, as the tile's state is this too
  blocking block;
  fr_expr tile_count;
  fr_range tiles, panels;
  fr_expr tile;  // the present one, counted from the task's first
  fr_expr ahead; // how many rows of the panels on the next pass starts
} schedule;

static int64_t likely(fr_expr size) { return fr_max64(fr_likely(size), 1); }

static void go_to_tile(schedule *s, fr_expr tile) {
  s->tile = tile;
  s->m.row = fr_times(fr_plus(s->tiles.start, tile), s->m.product.tile.rows);
}

static void go_to_panel(schedule *s, fr_expr panel) {
  s->m.panel = fr_plus(s->panels.start, panel);
  if (s->m.widened) fr_gen_widening(&s->m);
}

// Each call of a tile's prefetch fetches one part of what `x` holds for so many steps of a panel.
typedef struct {
  int steps;
  int64_t parts;
  fr_expr done; // parts so far
} share;

static void prefetch_share(fr_matmul_gen *m, fr_value x, const fr_expr *start, share of) {
  const fr_access *access = x ? fr_first_access(m->r, x, start) : NULL;
  if (!access || access->buffer->shape.rank <= m->batch_rank) return;
  const fr_buffer *buffer = access->buffer;
  int64_t panel = likely(buffer->stride[m->batch_rank]);
  int64_t part = fr_ceil_div(panel * of.steps, likely(m->depth) * of.parts);
  int64_t line = FR_CACHE_LINE / (int64_t)fr_dtype_size(buffer->dtype);
  fr_expr first = fr_plus(access->address, fr_times(of.done, part));
  for (int64_t offset = 0; offset < part; offset += line)
    fr_gen_prefetch(m->g, buffer, fr_plus(first, offset));
}

// The tiles that go over one panel each fetch a part of the next.
static void prefetch_panel(void *state, fr_expr depth, int steps) {
  enum { FEWEST_TILES = 2 };
  schedule *s = state;
  fr_matmul_gen *m = &s->m;
  if (s->block.rows_outside || m->rows->high <= 2) return;
  // If there may turn out to be few tiles, the first ones fetch it all.
  bool may_be_few = m->node->in[1]->is_fixed && !fr_is_constant(m->rows);
  int64_t parts = may_be_few ? fr_min64(s->block.tiles, FEWEST_TILES) : s->block.tiles;
  fr_expr before = fr_times(fr_least(s->tile, parts - 1), fr_over(m->pass.count, steps));
  share of = {steps, parts, fr_plus(before, fr_over(fr_minus(depth, m->pass.start), steps))};
  const fr_expr *next = fr_right_index(m, fr_plus(m->pass.start, s->ahead), fr_int(m->g->pool, 0));
  prefetch_share(m, m->node->in[1], next, of);
  if (m->left.words) prefetch_share(m, m->right.scale, next, of);
}

// What the epilogue will read and write arrives while the tile is summed.
static void prefetch_epilogue(fr_matmul_gen *m, fr_range rows, fr_range columns) {
  fr_gen *g = m->g;
  int64_t line = FR_CACHE_LINE / (int64_t)fr_dtype_size(m->out->dtype);
  FR_FOR (g, i, rows.count) {
    for (int64_t column = 0; column < m->width; column += line) {
      m->index[m->batch_rank] = fr_plus(rows.start, i);
      m->index[m->batch_rank + 1] = fr_plus(columns.start, column);
      fr_gen_prefetch(g, m->out, fr_address(m->out, m->index));
      fr_prefetch(m->r, m->r->group->job.value, m->index, i);
    }
  }
}

static fr_sums new_sums(const fr_matmul_gen *m, int64_t rows, int64_t columns, bool continues) {
  fr_expr zero = fr_int(m->g->pool, 0);
  const fr_buffer *matrix = fr_gen_matrix(m->g, fr_compute_dtype(m->node->dtype), rows, columns,
                                          m->product.tile.lanes, continues);
  return (fr_sums){matrix, zero, zero, .continues = continues};
}

// Each tile sums over the whole depth and is finished at once.
static void emit_in_one_pass(schedule *s) {
  fr_matmul_gen *m = &s->m;
  int height = m->product.tile.rows;
  fr_sums sums = new_sums(m, height, m->width, false);
  bool rows_outside = s->block.rows_outside;
  s->ahead = m->depth;
  FR_FOR (m->g, outer, rows_outside ? s->tiles.count : s->panels.count) {
    (rows_outside ? go_to_tile : go_to_panel)(s, outer);
    FR_FOR (m->g, inner, rows_outside ? s->panels.count : s->tiles.count) {
      (rows_outside ? go_to_panel : go_to_tile)(s, inner);
      fr_range rows = fr_piece(fr_plus(s->tiles.start, s->tile), height, m->rows);
      fr_range columns = fr_piece(m->panel, m->width, m->columns);
      prefetch_epilogue(m, rows, columns);
      fr_gen_matmul_tile(m, sums);
      fr_gen_epilogue(m, sums, rows, columns);
    }
  }
}

// The depth is too long for a panel to stay in cache, so the block's sums wait in scratch between
// stretches of it.
static void emit_in_passes(schedule *s, fr_expr row_task, fr_expr column_task) {
  fr_matmul_gen *m = &s->m;
  fr_gen *g = m->g;
  int64_t height = s->block.tiles * m->product.tile.rows, width = s->block.panels * m->width;
  int64_t unit = m->right.words ? m->right.block : 1;
  fr_sums sums = new_sums(m, height, width, true), place = sums;
  FR_FOR (g, run, fr_over(m->depth, m->run)) {
    FR_FOR (g, pass, fr_over_up(m->run, s->block.steps)) {
      fr_range units = fr_piece(pass, s->block.steps / unit, fr_over(m->run, unit));
      m->pass.start = fr_plus(fr_times(units.start, unit), fr_times(run, m->run));
      m->pass.count = fr_times(units.count, unit);
      FR_FOR (g, panel, s->panels.count) {
        fr_expr is_last = fr_at_least(fr_plus(panel, 1), s->panels.count);
        fr_expr back_to_first = fr_minus(m->pass.count, fr_times(panel, m->depth));
        s->ahead = fr_choose(is_last, back_to_first, m->depth);
        go_to_panel(s, panel);
        FR_FOR (g, row, s->tiles.count) {
          go_to_tile(s, row);
          place.row = fr_times(row, m->product.tile.rows);
          place.column = fr_times(panel, m->width);
          fr_gen_matmul_tile(m, place);
        }
      }
    }
  }
  fr_gen_epilogue(m, sums, fr_piece(row_task, height, m->rows),
                  fr_piece(column_task, width, m->columns));
}

// How many steps of the depth one instruction takes.
static int64_t steps_in_word(const fr_matmul_gen *m) {
  return m->left.words ? 32 / fr_value_bits(m->left.code) : 1;
}

// How many pairs of a tile and a panel one task should take.
static int64_t task_size(const schedule *s) {
  const fr_matmul_gen *m = &s->m;
  int64_t pairs = likely(s->tile_count) * likely(m->panel_count);
  for (int k = 0; k < m->batch_rank; k++)
    pairs = fr_saturating_mul(pairs, likely(m->node->shape.dim[k]));
  int64_t multiplies = likely(m->depth) / steps_in_word(m) * m->width * m->product.tile.rows;
  return fr_max64(fr_min64(pairs / ENOUGH_TASKS, LARGEST_TASK / multiplies),
                  SMALLEST_TASK / multiplies);
}

// The tile streams both operands from the second cache, of which each may fill half.
static blocking choose_blocking(const schedule *s) {
  const fr_matmul_gen *m = &s->m;
  if (m->r->is_plain) return (blocking){.tiles = 1, .panels = 1};
  int64_t room = m->r->machine->level2_bytes / 2 / (int64_t)fr_dtype_size(m->node->dtype);
  room *= steps_in_word(m);
  int64_t tiles = likely(s->tile_count), panels = likely(m->panel_count), pairs = task_size(s);
  int64_t panel_size = likely(m->depth) * m->width, rows = m->product.tile.rows;
  if (panels <= room / panel_size && tiles >= panels && !m->right.words)
    return (blocking){fr_even_pieces(tiles, pairs / panels), panels, .rows_outside = true};
  blocking block = {0};
  if (panel_size > room && (tiles > 2 || m->right.words))
    block.steps = fr_round_up(fr_even_pieces(likely(m->run), LONGEST_PASS * steps_in_word(m)),
                              m->right.words ? m->right.block : FR_TILE_UNROLL);
  int64_t rows_that_fit = room / (block.steps ? block.steps : likely(m->depth));
  block.tiles = fr_even_pieces(tiles, fr_ceil_div(fr_max64(rows_that_fit, FEWEST_ROWS), rows));
  block.panels = fr_even_pieces(panels, fr_min64(pairs / block.tiles, MOST_PANELS));
  return block;
}

void fr_generate_matmul(fr_reader *r) {
  if (r->group->job.has_few_rows && !r->is_plain) {
    fr_generate_streams(r);
    return;
  }
  schedule s = {0};
  fr_matmul_gen *m = &s.m;
  fr_start_matmul(r, m);
  m->product.tile = fr_choose_tile(r->machine, m->left.words ? FR_I32 : m->node->dtype,
                                   r->is_plain ? 1 : fr_size_if_known(m->rows), 0, (int)m->width);
  m->product.prefetch = prefetch_panel;
  s.tile_count = fr_over_up(m->rows, m->product.tile.rows);
  s.block = choose_blocking(&s);
  FR_PARALLEL (r->g, row_task, fr_over_up(s.tile_count, s.block.tiles)) {
    FR_PARALLEL (r->g, column_task, fr_over_up(m->panel_count, s.block.panels)) {
      s.tiles = fr_piece(row_task, s.block.tiles, s.tile_count);
      s.panels = fr_piece(column_task, s.block.panels, m->panel_count);
      if (m->right.words)
        m->widened = fr_declare_widened(m, s.block.steps ? s.block.steps : m->depth->constant);
      if (s.block.steps)
        emit_in_passes(&s, row_task, column_task);
      else
        emit_in_one_pass(&s);
    }
  }
}
