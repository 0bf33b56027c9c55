// winograd.c: Toom-Cook matrices, and a search over tiles and blocks with a cost model.
#include "machine/winograd.h"

#include "base/integer.h"

#include <math.h>

// All are exact in binary. The pair for six points halves the error of the usual 1 and 2.
static double point_at(int points, int point) {
  static const double pairs[][3] = {{1}, {1.5, 0.625}, {1, 2, 0.5}};
  return point == 0 ? 0 : pairs[points / 2 - 2][(point - 1) / 2] * (point % 2 ? 1 : -1);
}

// A coefficient of the polynomial that is 0 at every finite point but this one.
double fr_winograd_input(int points, int point, int element) {
  double coefficients[FR_MOST_POINTS + 1] = {1};
  for (int other = 0; other < points - 1; other++)
    for (int k = points - 1; k >= 0 && other != point; k--)
      coefficients[k] = (k ? coefficients[k - 1] : 0) - point_at(points, other) * coefficients[k];
  return coefficients[element];
}

double fr_winograd_output(int points, int tile, int result, int point) {
  return point == points - 1 ? result == tile - 1 : pow(point_at(points, point), result);
}

double fr_winograd_filter(int points, int taps, int point, int tap) {
  double value = fr_winograd_output(points, taps, tap, point);
  for (int other = 0; other < points - 1 && point < points - 1; other++)
    if (other != point) value /= point_at(points, point) - point_at(points, other);
  return value;
}

// A batch of unknown size is taken for 1, since a block is no use across images that are not there.
fr_winograd fr_measure_winograd(fr_value conv) {
  const fr_shape *weights = &conv->in[1]->shape;
  fr_winograd sizes = {.spatial = weights->rank - 2, .panel = conv->is.panel};
  sizes.batch = fr_max64(fr_size_if_known(conv->shape.dim[0]), 1);
  sizes.inputs = fr_likely(weights->dim[sizes.spatial]);
  sizes.outputs = fr_likely(weights->dim[sizes.spatial + 1]);
  for (int k = 0; k < sizes.spatial; k++) {
    sizes.size[k] = fr_max64(fr_likely(conv->shape.dim[1 + k]), 1);
    sizes.taps[k] = fr_likely(weights->dim[k]);
    sizes.tile[k] = conv->is.conv->tile[k];
  }
  return sizes;
}

// ---- Costs, in cycles of one core

enum {
  MOST_TILES = 128,         // in a task
  MOST_SCRATCH = 6 << 20,   // bytes for a task
  MEMORY_BYTES_A_CYCLE = 5, // for each core, when all are reading
  CACHE_BYTES_A_CYCLE = 12, // from the third cache
  SHARED_CACHE = 4 << 20,   // bytes of it that can be counted on
  TILE_OVERHEAD = 30,       // cycles to start and store a register tile
  FEWEST_CHANNELS = 16,
};

static int64_t points_of(const fr_winograd *conv) {
  int64_t points = 1;
  for (int k = 0; k < conv->spatial; k++) points *= conv->tile[k] + conv->taps[k] - 1;
  return points;
}

static int64_t tiles_along(const fr_winograd *conv, int axis) {
  return axis ? fr_ceil_div(conv->size[axis - 1], conv->tile[axis - 1]) : conv->batch;
}

// Bytes a cycle for weights that are read so many times: first from memory, and then from the third
// cache if they fit.
static double weight_rate(int64_t bytes, int64_t readings) {
  double from_memory = bytes > SHARED_CACHE ? 1 : 1 / (double)readings;
  return 1 / (from_memory / MEMORY_BYTES_A_CYCLE + (1 - from_memory) / CACHE_BYTES_A_CYCLE);
}

// One panel times `rows` rows, cut as evenly as may be into register tiles.
static double panel_cycles(const fr_machine *machine, int64_t rows, int tallest, int panel,
                           int64_t depth, double bytes_a_cycle) {
  int64_t tiles = fr_ceil_div(rows, tallest), tall = rows % tiles;
  int vectors = panel / fr_vector_lanes(machine, FR_F32), height = (int)(rows / tiles);
  double step = (double)tall * fr_step_cycles(machine, height + 1, vectors) +
                (double)(tiles - tall) * fr_step_cycles(machine, height, vectors);
  double cycles = step * (double)depth + (double)tiles * TILE_OVERHEAD;
  double stream = 4.0 * panel * (double)depth / bytes_a_cycle;
  return fmax(cycles, stream) + 0.25 * fmin(cycles, stream); // prefetching hides most of the less
}

static double block_cycles(const fr_machine *machine, const fr_winograd *conv,
                           const fr_winograd_block *block) {
  int64_t tiles = block->tiles[0], patch = tiles, results = tiles, points = points_of(conv);
  int64_t blocks = 1;
  for (int k = 0; k <= conv->spatial; k++)
    blocks = fr_saturating_mul(blocks, fr_ceil_div(tiles_along(conv, k), block->tiles[k]));
  int64_t tasks =
      fr_saturating_mul(blocks, fr_ceil_div(conv->outputs, block->panels * conv->panel));
  for (int k = 0; k < conv->spatial; k++) {
    tiles *= block->tiles[1 + k];
    results *= block->tiles[1 + k] * conv->tile[k];
    patch *= block->tiles[1 + k] * conv->tile[k] + conv->taps[k] - 1;
  }
  int64_t columns = block->panels * conv->panel, lanes = fr_vector_lanes(machine, FR_F32);
  int64_t scratch = 4 * (patch * conv->inputs + tiles * points * fr_max64(conv->inputs, columns));
  if (scratch > MOST_SCRATCH && tiles * block->panels > 1) return INFINITY;
  // What outgrows the second cache is written to the third and read back.
  double spilled = 1 - fmin(1, 0.7 * (double)machine->level2_bytes / (double)scratch);
  int64_t vectors_in = fr_ceil_div(conv->inputs, lanes), vectors_out = columns / lanes;
  double transforms = (double)(patch * vectors_in * 4 + results * vectors_out * 2 +
                               tiles * points * (vectors_in + vectors_out) * 3);
  double products = (double)(points * block->panels) *
                    panel_cycles(machine, tiles, block->tallest, conv->panel, conv->inputs,
                                 weight_rate(4 * points * conv->inputs * conv->outputs, blocks));
  return fr_parallel_cycles(machine, tasks, transforms + products + spilled * (double)scratch / 6);
}

// Tries each even way to cut up the axes from `axis` on, and then the panels.
static void search(const fr_machine *machine, const fr_winograd *conv, fr_winograd_block block,
                   int axis, int64_t room, fr_winograd_block *best) {
  bool is_last = axis > conv->spatial;
  int64_t total = is_last ? fr_ceil_div(conv->outputs, conv->panel) : tiles_along(conv, axis);
  for (int64_t size = fr_min64(total, is_last ? MOST_TILES : room); size > 0; size--) {
    size = fr_even_pieces(total, size);
    *(is_last ? &block.panels : &block.tiles[axis]) = size;
    if (is_last) block.cycles = block_cycles(machine, conv, &block);
    if (is_last && block.cycles < best->cycles) *best = block;
    if (!is_last) search(machine, conv, block, axis + 1, room / size, best);
  }
}

fr_winograd_block fr_block_winograd(const fr_machine *machine, const fr_winograd *conv) {
  fr_winograd_block best = {.cycles = INFINITY};
  best.tallest = fr_choose_tile(machine, FR_F32, 0, 0, conv->panel).rows;
  search(machine, conv, best, 0, MOST_TILES, &best);
  return best;
}

static double direct_cycles(const fr_machine *machine, const fr_winograd *conv) {
  int64_t rows = conv->batch, depth = conv->inputs;
  for (int k = 0; k < conv->spatial; k++) {
    rows = fr_saturating_mul(rows, conv->size[k]);
    depth *= conv->taps[k];
  }
  fr_tile tile = fr_choose_tile(machine, FR_F32, rows, conv->outputs, 0);
  int panel = tile.vectors * tile.lanes;
  int64_t blocks = fr_ceil_div(rows, MOST_TILES);
  return fr_parallel_cycles(machine, fr_saturating_mul(blocks, fr_ceil_div(conv->outputs, panel)),
                            panel_cycles(machine, fr_ceil_div(rows, blocks), tile.rows, panel,
                                         depth, weight_rate(4 * depth * conv->outputs, blocks)));
}

// Rounding errors multiply from axis to axis, so the more axes are transformed, the fewer points
// each may have.
static void try_tiles(const fr_machine *machine, fr_winograd conv, int axis, int most_points,
                      fr_winograd *best, double *least) {
  if (axis == conv.spatial) {
    double cycles = fr_block_winograd(machine, &conv).cycles;
    if (cycles < *least) *best = conv;
    *least = fmin(*least, cycles);
  } else if (conv.taps[axis] == 1) {
    conv.tile[axis] = 1;
    try_tiles(machine, conv, axis + 1, most_points, best, least);
  } else {
    for (int points = most_points; points >= 4 && points > conv.taps[axis]; points -= 2) {
      conv.tile[axis] = points + 1 - conv.taps[axis];
      try_tiles(machine, conv, axis + 1, most_points, best, least);
    }
  }
}

bool fr_winograd_pays(const fr_machine *machine, fr_winograd *conv) {
  int transformed = 0;
  for (int k = 0; k < conv->spatial; k++) transformed += conv->taps[k] > 1;
  if (!transformed || fr_min64(conv->inputs, conv->outputs) < FEWEST_CHANNELS) return false;
  fr_tile tile = fr_choose_tile(machine, FR_F32, 0, conv->outputs, 0);
  conv->panel = tile.vectors * tile.lanes;
  // It has to win clearly to be worth its larger weights.
  double bar = 0.85 * direct_cycles(machine, conv), least = bar;
  try_tiles(machine, *conv, 0, FR_MOST_POINTS + 2 - 2 * transformed, conv, &least);
  return least < bar;
}
