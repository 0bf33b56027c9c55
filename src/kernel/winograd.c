// winograd.c: the generator for convolutions in Winograd's way. A task takes a block of tiles and a
// block of panels. It computes its patch of the input once, with whatever is fused into it,
// transforms each tile, multiplies point by point on the register tile, and transforms back.
//
// The rounding error of a result scales with the largest values of its whole tile, and one infinity
// spoils all of it. So a pixel that is far smaller than the rest of its tile, or whose tile is not
// finite, is summed again directly.
#include "machine/winograd.h"
#include "base/integer.h"
#include "kernel/generators.h"
#include "kernel/patch.h"
#include "kernel/tile.h"
#include "kernel/transforms.h"

enum {
  MOST_AXES = 1 + FR_MAX_SPATIAL, // the batch counts as one, with a tile and a filter of 1
  WIDEST_RANGE = 256,             // between a tile's mean magnitude and that of a pixel
};

typedef struct {
  fr_reader *r;
  fr_gen *g;
  fr_value conv;
  fr_winograd sizes;
  int axes, lanes;
  fr_winograd_block block;
  fr_shape tile, points, tiles; // the results and the points of a tile, and the tiles of a block
  fr_expr inputs;               // channels
  fr_expr block_number[MOST_AXES];
  fr_range panels, columns;
  const fr_buffer *out;
  const fr_buffer *patch; // [batch, space..., input]
  // [tile, point + 1, input], and then [tile, point, column]: the products for one point replace
  // the inputs for the point before, which are done with and still in cache.
  const fr_buffer *spectra;
  const fr_buffer *results;    // of one tile: [pixel, column]
  const fr_buffer *magnitudes; // [pixel]
  // Of the present register tile:
  fr_expr point, panel, row, number;
} winograd;

static fr_expr count_of(const winograd *w, const fr_shape *shape) {
  return fr_shape_count(w->g->pool, shape);
}

// ---- From the input to the products

// The element of the patch that lies `offset` into a tile of the block.
static fr_reg load_patch(winograd *w, const fr_expr *tile, const fr_expr *offset, fr_expr channel) {
  fr_expr index[MOST_AXES + 1];
  for (int k = 0; k < w->axes; k++)
    index[k] = fr_plus(fr_times(tile[k], w->tile.dim[k]), offset[k]);
  index[w->axes] = channel;
  return fr_gen_load(w->g, w->patch, index);
}

static void transform_patch(winograd *w) {
  fr_gen *g = w->g;
  int64_t points = count_of(w, &w->points)->constant;
  FR_FOR (g, t, count_of(w, &w->tiles)) {
    fr_expr tile[MOST_AXES], offset[MOST_AXES];
    fr_unflatten_index(&w->tiles, t, tile);
    FR_VECTORS (g, c, fr_from_zero(w->inputs), w->lanes) {
      fr_reg values[FR_MOST_TILE_POINTS] = {0};
      for (int p = 0; p < points; p++) {
        fr_unflatten_index(&w->points, fr_int(g->pool, p), offset);
        values[p] = load_patch(w, tile, offset, c.at);
      }
      fr_transform_inputs(g, &w->sizes, values);
      for (int p = 0; p < points; p++)
        fr_gen_store(g, w->spectra, (fr_expr[]){t, fr_int(g->pool, p + 1), c.at}, values[p]);
    }
  }
}

static fr_reg left(void *state, int row, fr_expr depth) {
  const winograd *w = state;
  return fr_gen_load(w->g, w->spectra,
                     (fr_expr[]){fr_plus(w->row, row), fr_plus(w->point, 1), depth});
}

static fr_reg right(void *state, fr_expr depth, fr_expr column) {
  const winograd *w = state;
  fr_expr index[] = {w->point, fr_plus(w->panels.start, w->panel), depth, column};
  return fr_read(w->r, w->conv->in[2], index);
}

static int64_t register_tiles(const winograd *w) {
  return fr_ceil_div(count_of(w, &w->tiles)->constant, w->block.tallest);
}

static void prefetch(void *state, fr_expr depth, int steps) {
  const winograd *w = state;
  fr_expr zero = fr_int(w->g->pool, 0), following = fr_plus(w->panel, 1);
  fr_expr is_last = fr_at_least(following, w->panels.count);
  fr_expr next[] = {fr_plus(w->point, is_last),
                    fr_plus(w->panels.start, fr_choose(is_last, zero, following)), zero, zero};
  fr_prefetch_share(w->r, w->conv->in[2], next, register_tiles(w),
                    fr_plus(fr_times(w->number, w->inputs), depth), steps);
}

// Register tiles of two heights cover the block exactly.
static void multiply_panel(winograd *w) {
  fr_gen *g = w->g;
  int64_t rows = count_of(w, &w->tiles)->constant, tiles = register_tiles(w), done = 0, row = 0;
  while (done < tiles) {
    int64_t count = done == 0 && rows % tiles ? rows % tiles : tiles - done;
    int panel = w->conv->is.panel, height = (int)fr_ceil_div(rows - row, tiles - done);
    int lanes = fr_vector_lanes(w->r->machine, FR_F32);
    fr_product product = {{height, panel / lanes, lanes},
                          w,
                          left,
                          right,
                          prefetch,
                          fr_is_float(w->sizes.dtype) ? FR_DOT_NONE : FR_DOT_PAIRS};
    FR_FOR (g, i, fr_int(g->pool, count)) {
      w->row = fr_plus(fr_times(i, height), row);
      w->number = fr_plus(i, done);
      fr_sums sums = {w->spectra, w->row, fr_times(w->panel, panel), .layer = w->point};
      fr_gen_tile(g, &product, sums, fr_int(g->pool, 1), fr_from_zero(w->inputs));
    }
    done += count;
    row += count * height;
  }
}

// ---- From the products to the results

static fr_range padded_columns(const winograd *w) {
  return fr_from_zero(fr_times(w->panels.count, w->conv->is.panel));
}

// Where a filter has taps of 0, a huge input may reach no result, but only products that cancel.
// Along an axis, the first and the last point cancel with nothing, and point 1 sees all the inputs
// between. So these few points show any such input.
static bool shows_cancelling(const winograd *w, int point) {
  bool is_inner = false;
  for (int k = w->sizes.spatial - 1; k >= 0; k--) {
    int count = fr_winograd_points(w->sizes.axes[k]), along = point % count;
    if (along > 1 && along < count - 1) return false;
    is_inner |= along == 1;
    point /= count;
  }
  return is_inner;
}

static void add_magnitude(fr_gen *g, fr_reg cell, fr_reg x) {
  fr_reg size = fr_gen_op(g, FR_ABS, x, NULL);
  fr_gen_set(g, cell, fr_gen_op(g, FR_ADD, fr_gen_get(g, cell), size));
}

// For floats, gives the magnitude of the products that show cancelling.
static fr_reg transform_products(winograd *w, fr_expr tile) {
  fr_gen *g = w->g;
  fr_expr pixels = count_of(w, &w->tile), zero = fr_int(g->pool, 0);
  fr_reg sum =
      fr_is_float(w->sizes.dtype) ? fr_gen_cell(g, fr_gen_number(g, FR_F32, 0), w->lanes) : NULL;
  FR_VECTORS (g, j, padded_columns(w), w->lanes) {
    fr_reg values[FR_MOST_TILE_POINTS] = {0};
    for (int p = 0; p < count_of(w, &w->points)->constant; p++) {
      values[p] = fr_gen_load(g, w->spectra, (fr_expr[]){tile, fr_plus(zero, p), j.at});
      if (sum && shows_cancelling(w, p)) add_magnitude(g, sum, values[p]);
    }
    fr_transform_products(g, &w->sizes, values);
    for (int i = 0; i < pixels->constant; i++)
      fr_gen_store(g, w->results, (fr_expr[]){fr_plus(zero, i), j.at}, values[i]);
  }
  return sum ? fr_gen_across(g, FR_ADD, fr_gen_get(g, sum)) : NULL;
}

// Fills `magnitudes`, and gives the least that can be trusted: NaN if the tile is not finite.
static fr_reg measure_results(winograd *w, fr_reg products) {
  fr_gen *g = w->g;
  fr_expr pixels = count_of(w, &w->tile);
  fr_reg total = fr_gen_cell(g, products, 1);
  int width = w->conv->is.panel % (2 * w->lanes) ? w->lanes : 2 * w->lanes;
  FR_FOR (g, pixel, pixels) {
    fr_reg sum = fr_gen_cell(g, fr_gen_number(g, FR_F32, 0), width);
    FR_VECTORS (g, j, padded_columns(w), width)
      add_magnitude(g, sum, fr_gen_load(g, w->results, (fr_expr[]){pixel, j.at}));
    fr_reg magnitude = fr_gen_across(g, FR_ADD, fr_gen_get(g, sum));
    fr_gen_store(g, w->magnitudes, &pixel, magnitude);
    fr_gen_set(g, total, fr_gen_op(g, FR_ADD, fr_gen_get(g, total), magnitude));
  }
  fr_reg sum = fr_gen_get(g, total), zero_if_finite = fr_gen_op(g, FR_SUB, sum, sum);
  double share = 1.0 / WIDEST_RANGE / (double)pixels->constant;
  return fr_gen_fma(g, sum, fr_gen_number(g, FR_F32, share), zero_if_finite);
}

static void sum_directly(winograd *w, const fr_expr *tile, const fr_expr *pixel, fr_expr number) {
  fr_gen *g = w->g;
  fr_value weights = w->conv->in[1];
  FR_VECTORS (g, j, fr_from_zero(w->columns.count), 2 * w->lanes) {
    fr_reg sum = fr_gen_cell(g, fr_gen_number(g, FR_F32, 0), g->lanes);
    fr_expr offset[MOST_AXES] = {pixel[0]}, index[MOST_AXES + 1];
    for (int k = 0; k < w->axes; k++)
      index[k] = fr_gen_open(g, FR_DO_LOOP, "k", weights->shape.dim[k], 1);
    for (int k = 1; k < w->axes; k++) offset[k] = fr_plus(pixel[k], index[k - 1]);
    index[w->axes] = fr_plus(w->columns.start, j.at);
    fr_reg x = load_patch(w, tile, offset, index[w->axes - 1]);
    fr_gen_set(g, sum, fr_gen_fma(g, x, fr_read_wide(w->r, weights, index), fr_gen_get(g, sum)));
    for (int k = 0; k < w->axes; k++) fr_gen_close(g);
    fr_gen_store(g, w->results, (fr_expr[]){number, j.at}, fr_gen_get(g, sum));
  }
}

// `tile` is its place in the block, and `pixels` is the part of the result that it covers.
static void finish_tile(winograd *w, const fr_expr *tile, const fr_range *pixels) {
  fr_gen *g = w->g;
  fr_reg products = transform_products(w, fr_flatten_index(g->pool, &w->tiles, tile));
  fr_reg least = products ? measure_results(w, products) : NULL;
  fr_expr pixel[MOST_AXES] = {0}, index[MOST_AXES + 1];
  for (int k = 0; k < w->axes; k++) {
    pixel[k] = fr_gen_open(g, FR_DO_LOOP, "i", pixels[k].count, 1);
    index[k] = fr_plus(pixels[k].start, pixel[k]);
  }
  fr_expr number = fr_flatten_index(g->pool, &w->tile, pixel);
  if (least) {
    fr_reg is_trusted = fr_gen_op(g, FR_LE, least, fr_gen_load(g, w->magnitudes, &number));
    FR_WHEN (g, in_doubt, fr_gen_op(g, FR_NOT, is_trusted, NULL))
      sum_directly(w, tile, pixel, number);
  }
  FR_VECTORS (g, j, fr_from_zero(w->columns.count), w->lanes) {
    fr_provide(w->r, w->conv, fr_gen_load(g, w->results, (fr_expr[]){number, j.at}));
    index[w->axes] = fr_plus(w->columns.start, j.at);
    fr_gen_store(g, w->out, index, fr_read(w->r, w->r->group->job.value, index));
  }
  for (int k = 0; k < w->axes; k++) fr_gen_close(g);
}

static void finish_block(winograd *w) {
  fr_expr tile[MOST_AXES] = {0};
  fr_range pixels[MOST_AXES] = {0};
  for (int k = 0; k < w->axes; k++) {
    fr_expr size = w->conv->shape.dim[k];
    fr_range tiles =
        fr_piece(w->block_number[k], w->block.tiles[k], fr_over_up(size, w->tile.dim[k]));
    tile[k] = fr_gen_open(w->g, FR_DO_LOOP, "t", tiles.count, 1);
    pixels[k] = fr_piece(fr_plus(tiles.start, tile[k]), w->tile.dim[k]->constant, size);
  }
  finish_tile(w, tile, pixels);
}

static void declare_buffers(winograd *w) {
  fr_shape patch = w->tiles,
           pairs = {2, {count_of(w, &w->tiles), fr_plus(count_of(w, &w->points), 1)}};
  fr_shape pixels = {1, {count_of(w, &w->tile)}};
  for (int k = 0; k < w->axes; k++)
    patch.dim[k] = fr_plus(fr_times(fr_minus(patch.dim[k], 1), w->tile.dim[k]), w->points.dim[k]);
  int64_t columns = w->block.panels * w->conv->is.panel;
  w->out = fr_declare_result(w->r);
  w->patch = fr_gen_rows(w->g, w->sizes.dtype, patch, w->inputs->constant);
  w->spectra = fr_gen_rows(w->g, w->sizes.dtype, pairs, fr_max64(w->inputs->constant, columns));
  w->results = fr_gen_rows(w->g, w->sizes.dtype, pixels, columns);
  w->magnitudes = fr_gen_buffer(w->g, FR_BUFFER_SCRATCH, FR_F32, &pixels);
}

void fr_generate_winograd(fr_reader *r) {
  fr_gen *g = r->g;
  fr_value node = r->group->anchor;
  fr_winograd sizes = fr_measure_winograd(node);
  winograd w = {r,
                g,
                node,
                sizes,
                node->shape.rank - 1,
                fr_vector_lanes(r->machine, FR_F32),
                .block = fr_block_winograd(r->machine, &sizes)};
  if (r->is_plain) w.block = (fr_winograd_block){{1, 1, 1, 1}, 1, .tallest = 1};
  w.tile.rank = w.points.rank = w.tiles.rank = w.axes;
  for (int k = 0; k < w.axes; k++) {
    w.tile.dim[k] = fr_int(g->pool, k ? sizes.axes[k - 1].tile : 1);
    w.points.dim[k] = fr_plus(w.tile.dim[k], k ? sizes.axes[k - 1].taps - 1 : 0);
    w.tiles.dim[k] = fr_int(g->pool, w.block.tiles[k]);
  }
  w.inputs = fr_int(g->pool, sizes.inputs);
  declare_buffers(&w);
  // The multiplications that are done, not those that are saved.
  fr_expr outputs = node->shape.dim[w.axes], panels = fr_over_up(outputs, node->is.panel);
  g->kernel->flops = fr_times(fr_times(count_of(&w, &w.points), node->in[0]->shape.dim[w.axes]),
                              fr_times(outputs, 2));

  fr_expr column_task =
      fr_gen_open(g, FR_DO_TASKS, "columns", fr_over_up(panels, w.block.panels), 1);
  fr_expr start[MOST_AXES];
  w.panels = fr_piece(column_task, w.block.panels, panels);
  w.columns = fr_piece(column_task, w.block.panels * node->is.panel, outputs);
  for (int k = 0; k < w.axes; k++) {
    fr_expr tiles = fr_over_up(node->shape.dim[k], w.tile.dim[k]);
    w.block_number[k] = fr_gen_open(g, FR_DO_TASKS, "block", fr_over_up(tiles, w.tiles.dim[k]), 1);
    start[k] = fr_times(w.block_number[k], fr_times(w.tiles.dim[k], w.tile.dim[k]));
    g->kernel->flops = fr_times(g->kernel->flops, tiles);
  }
  fr_fill_patch(r, w.patch, node->in[0], start, fr_from_zero(w.inputs), !fr_is_float(sizes.dtype));
  transform_patch(&w);
  FR_FOR (g, point, count_of(&w, &w.points)) {
    FR_FOR (g, panel, w.panels.count) {
      w.point = point;
      w.panel = panel;
      multiply_panel(&w);
    }
  }
  finish_block(&w);
}
