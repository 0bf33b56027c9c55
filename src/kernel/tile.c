// tile.c: emits the register tile.
#include "kernel/tile.h"

#include "base/integer.h"

typedef struct {
  fr_gen *g;
  const fr_product *product;
  fr_reg *cells; // row by row
  fr_reg *right; // one row of vectors
} tiling;

static fr_expr column_of(const tiling *t, int vector) {
  fr_expr lane = t->g->lanes > 1 ? t->g->lane : fr_int(t->g->pool, 0);
  return fr_plus(lane, (int64_t)vector * t->product->tile.lanes);
}

static void step(const tiling *t, fr_expr depth) {
  const fr_product *p = t->product;
  for (int v = 0; v < p->tile.vectors; v++)
    t->right[v] = p->right(p->state, depth, column_of(t, v));
  for (int row = 0; row < p->tile.rows; row++) {
    fr_reg left = p->left(p->state, row, depth);
    for (int v = 0; v < p->tile.vectors; v++) {
      fr_reg sum = t->cells[row * p->tile.vectors + v];
      fr_gen_set(t->g, sum, fr_gen_dot(t->g, p->dot, left, t->right[v], fr_gen_get(t->g, sum)));
    }
  }
}

static void run(const tiling *t, fr_range depth) {
  // LLVM regroups a run of plain integer additions, and then the sums no longer fit in registers.
  const fr_product *p = t->product;
  int unroll = fr_is_float(t->cells[0]->dtype) || p->dot ? FR_TILE_UNROLL : 1;
  // Short runs are rows of overlapping windows, whose elements it would try to keep in registers.
  if (depth.count->high < 2 * (int64_t)unroll) unroll = 1;
  fr_expr whole = fr_over(depth.count, unroll), rest = fr_modulo(depth.count, unroll);
  if (!fr_is(whole, 0)) {
    FR_FOR (t->g, k, whole) {
      fr_expr first = fr_plus(depth.start, fr_times(k, unroll));
      if (p->prefetch) p->prefetch(p->state, first, unroll);
      for (int i = 0; i < unroll; i++) step(t, fr_plus(first, i));
    }
  }
  if (!fr_is(rest, 0))
    FR_FOR (t->g, k, rest) step(t, fr_plus(depth.start, fr_plus(fr_times(whole, unroll), k)));
}

void fr_place_of_sum(fr_sums sums, fr_expr row, fr_expr column, fr_expr *index) {
  index[0] = fr_plus(sums.row, row);
  index[1] = sums.layer;
  index[sums.layer ? 2 : 1] = fr_plus(sums.column, column);
}

static void place_of(const tiling *t, fr_sums sums, int cell, fr_expr *index) {
  int vectors = t->product->tile.vectors;
  fr_place_of_sum(sums, fr_int(t->g->pool, cell / vectors), column_of(t, cell % vectors), index);
}

void fr_gen_tile(fr_gen *g, const fr_product *product, fr_sums sums, fr_expr runs, fr_range depth) {
  fr_tile tile = product->tile;
  int count = tile.rows * tile.vectors;
  tiling t = {g, product, FR_NEW(g->arena, fr_reg, count), FR_NEW(g->arena, fr_reg, tile.vectors)};
  fr_expr index[3];
  FR_LANES (g, lane, fr_int(g->pool, tile.lanes), tile.lanes) {
    for (int i = 0; i < count; i++) {
      place_of(&t, sums, i, index);
      fr_reg initial = sums.continues ? fr_gen_load(g, sums.matrix, index)
                                      : fr_gen_number(g, sums.matrix->dtype, 0);
      t.cells[i] = fr_gen_cell(g, initial, tile.lanes);
    }
    FR_FOR (g, i, runs)
      run(&t, (fr_range){fr_plus(depth.start, fr_times(i, depth.count)), depth.count});
    for (int i = 0; i < count; i++) {
      place_of(&t, sums, i, index);
      fr_gen_store(g, sums.matrix, index, fr_gen_get(g, t.cells[i]));
    }
  }
}

void fr_prefetch_share(const fr_reader *r, fr_value panels, const fr_expr *next, int64_t tiles,
                       fr_expr steps_done, int steps) {
  const fr_access *access = fr_first_access(r, panels, next);
  if (!access) return;
  const fr_buffer *buffer = access->buffer;
  int64_t line = FR_CACHE_LINE / (int64_t)fr_dtype_size(buffer->dtype);
  int64_t share = fr_ceil_div(panels->shape.dim[panels->shape.rank - 1]->constant, tiles);
  fr_expr first = fr_plus(access->address, fr_times(steps_done, share));
  for (int64_t offset = 0; offset < share * steps; offset += line)
    fr_gen_prefetch(r->g, buffer, fr_plus(first, offset));
}

const fr_buffer *fr_gen_matrix(fr_gen *g, fr_dtype dtype, int64_t rows, int64_t columns, int lanes,
                               bool is_cleared) {
  fr_shape shape = {2, {fr_int(g->pool, rows), fr_int(g->pool, columns)}};
  const fr_buffer *matrix = fr_gen_buffer(g, FR_BUFFER_SCRATCH, dtype, &shape);
  if (!is_cleared) return matrix;
  FR_FOR (g, row, shape.dim[0]) {
    FR_VECTORS (g, vector, ((fr_range){fr_int(g->pool, 0), shape.dim[1]}), lanes)
      fr_gen_store(g, matrix, (fr_expr[]){row, vector.at}, fr_gen_number(g, dtype, 0));
  }
  return matrix;
}
