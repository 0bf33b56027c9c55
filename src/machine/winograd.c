// winograd.c: Toom-Cook matrices, and a search over tiles and blocks with a cost model.
#include "machine/winograd.h"

#include "base/integer.h"

#include <math.h>

// All are exact in binary. For six points, 3/2 and 5/8 halve the error of the usual 1 and 2.
static double point_at(fr_winograd_axis axis, int point) {
  static const double pairs[][3] = {{1}, {1.5, 0.625}, {1, 2, 0.5}};
  int pair = (point - 1) / 2, row = fr_winograd_points(axis) / 2 - 2;
  if (point <= 0 || row < 0 || row > 2 || pair > 2) return 0;
  return (axis.is_exact ? pair + 1 : pairs[row][pair]) * (point % 2 ? 1 : -1);
}

// A coefficient of the polynomial that is 0 at every finite point but this one.
double fr_winograd_input(fr_winograd_axis axis, int point, int element) {
  double coefficients[FR_MOST_POINTS + 1] = {1};
  int last = fr_winograd_points(axis) - 1;
  for (int other = 0; other < last; other++)
    for (int k = last; k >= 0 && other != point; k--)
      coefficients[k] = (k ? coefficients[k - 1] : 0) - point_at(axis, other) * coefficients[k];
  return coefficients[element];
}

// That polynomial's value at its own point, which G or A has to divide by.
static double divisor(fr_winograd_axis axis, int point) {
  double value = 1;
  int last = fr_winograd_points(axis) - 1;
  for (int other = 0; other < last && point < last; other++)
    if (other != point) value *= point_at(axis, point) - point_at(axis, other);
  return value;
}

// The outermost point's divisor is a multiple of all the others.
int64_t fr_winograd_scale(fr_winograd_axis axis) {
  int points = fr_winograd_points(axis);
  return axis.is_exact && points > 1 ? (int64_t)divisor(axis, points - 2) : 1;
}

// A term of a polynomial with `terms` of them, at a point.
static double power(fr_winograd_axis axis, int point, int term, int64_t terms) {
  return point == fr_winograd_points(axis) - 1 ? term == terms - 1
                                               : pow(point_at(axis, point), term);
}

double fr_winograd_filter(fr_winograd_axis axis, int point, int tap) {
  return power(axis, point, tap, axis.taps) / (axis.is_exact ? 1 : divisor(axis, point));
}

double fr_winograd_output(fr_winograd_axis axis, int result, int point) {
  double factor = axis.is_exact ? (double)fr_winograd_scale(axis) / divisor(axis, point) : 1;
  return power(axis, point, result, axis.tile) * factor;
}

// A batch of unknown size is taken for 1, since a block is no use across images that are not there.
fr_winograd fr_measure_winograd(fr_value conv) {
  const fr_shape *weights = &conv->in[1]->shape;
  fr_winograd sizes = {.spatial = weights->rank - 2, .panel = conv->is.panel};
  sizes.batch = fr_max64(fr_size_if_known(conv->shape.dim[0]), 1);
  sizes.dtype = fr_compute_dtype(conv->dtype);
  bool is_exact = !fr_is_float(conv->dtype);
  sizes.inputs = fr_ceil_div(fr_likely(weights->dim[sizes.spatial]), is_exact ? 2 : 1);
  sizes.outputs = fr_likely(weights->dim[sizes.spatial + 1]);
  for (int k = 0; k < sizes.spatial; k++) {
    sizes.size[k] = fr_max64(fr_likely(conv->shape.dim[1 + k]), 1);
    sizes.axes[k] =
        (fr_winograd_axis){conv->is.conv->tile[k], fr_likely(weights->dim[k]), is_exact};
  }
  return sizes;
}

bool fr_suits_winograd(fr_value conv) {
  enum { FEWEST_CHANNELS = 16 };
  const fr_conv_geometry *geometry = conv->is.conv;
  if (geometry->groups != 1 || fr_static_count(&conv->in[1]->shape) <= 0) return false;
  fr_winograd sizes = fr_measure_winograd(conv);
  bool has_taps = false;
  for (int k = 0; k < sizes.spatial; k++) {
    if (geometry->stride[k] != 1 || geometry->dilation[k] != 1) return false;
    has_taps |= sizes.axes[k].taps > 1;
  }
  return has_taps && fr_min64(sizes.inputs, sizes.outputs) >= FEWEST_CHANNELS;
}

bool fr_is_known_winograd(fr_value conv) {
  if (fr_static_count(&conv->in[1]->shape) <= 0) return false;
  fr_winograd sizes = fr_measure_winograd(conv);
  int64_t all = 1;
  for (int k = 0; k < sizes.spatial; k++) {
    int64_t points = sizes.axes[k].tile + sizes.axes[k].taps - 1;
    if (points != 1 && (points < 4 || points > FR_MOST_POINTS || points % 2)) return false;
    all *= points;
  }
  bool has_whole_words =
      conv->dtype == FR_I32 && fr_is(conv->in[1]->shape.dim[sizes.spatial], 2 * sizes.inputs);
  return all <= FR_MOST_TILE_POINTS && (sizes.dtype == FR_F32 || has_whole_words);
}

// ---- Costs, in cycles of one core

enum {
  MOST_TILES = 128,         // in a task
  MOST_SCRATCH = 6 << 20,   // bytes for a task
  MEMORY_BYTES_A_CYCLE = 5, // for each core, when all are reading
  CACHE_BYTES_A_CYCLE = 12, // from the third cache
  SHARED_CACHE = 4 << 20,   // bytes of it that can be counted on
  TILE_OVERHEAD = 30,       // cycles to start and store a register tile
};

static int64_t points_of(const fr_winograd *conv) {
  int64_t points = 1;
  for (int k = 0; k < conv->spatial; k++) points *= conv->axes[k].tile + conv->axes[k].taps - 1;
  return points;
}

static int64_t tiles_along(const fr_winograd *conv, int axis) {
  return axis ? fr_ceil_div(conv->size[axis - 1], conv->axes[axis - 1].tile) : conv->batch;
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
    results *= block->tiles[1 + k] * conv->axes[k].tile;
    patch *= block->tiles[1 + k] * conv->axes[k].tile + conv->axes[k].taps - 1;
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
  best.tallest = fr_choose_tile(machine, conv->dtype, 0, 0, conv->panel).rows;
  search(machine, conv, best, 0, MOST_TILES, &best);
  return best;
}

static double direct_cycles(const fr_machine *machine, const fr_winograd *conv) {
  int64_t rows = conv->batch, depth = conv->inputs;
  for (int k = 0; k < conv->spatial; k++) {
    rows = fr_saturating_mul(rows, conv->size[k]);
    depth *= conv->axes[k].taps;
  }
  fr_tile tile = fr_choose_tile(machine, conv->dtype, rows, conv->outputs, 0);
  int panel = tile.vectors * tile.lanes;
  int64_t blocks = fr_ceil_div(rows, MOST_TILES);
  return fr_parallel_cycles(machine, fr_saturating_mul(blocks, fr_ceil_div(conv->outputs, panel)),
                            panel_cycles(machine, fr_ceil_div(rows, blocks), tile.rows, panel,
                                         depth, weight_rate(4 * depth * conv->outputs, blocks)));
}

// The most that B or G can make of numbers of magnitude 1.
static double growth(fr_winograd_axis axis, double (*entry)(fr_winograd_axis, int, int),
                     int64_t columns) {
  double most = 0;
  for (int point = 0; point < fr_winograd_points(axis); point++) {
    double sum = 0;
    for (int k = 0; k < columns; k++) sum += fabs(entry(axis, point, k));
    most = fmax(most, sum);
  }
  return most;
}

// Transformed operands must fit in 16 bits. Sums may wrap, since the odd part of the scale has an
// inverse modulo 2^32; but the result times the even part must fit.
static bool may_overflow(const fr_winograd *conv, int largest_weight) {
  double input = UINT8_MAX, weight = largest_weight,
         result = input * weight * 2 * (double)conv->inputs;
  for (int k = 0; k < conv->spatial; k++) {
    fr_winograd_axis axis = conv->axes[k];
    int64_t scale = fr_winograd_scale(axis);
    input *= growth(axis, fr_winograd_input, fr_winograd_points(axis));
    weight *= growth(axis, fr_winograd_filter, axis.taps);
    result *= (double)(axis.taps * (scale & -scale));
  }
  return fmax(input, weight) > INT16_MAX || result > INT32_MAX;
}

typedef struct {
  const fr_machine *machine;
  int most_points, largest_weight;
  fr_winograd *best;
  double cycles; // of the best
} choice;

static void try_tiles(choice *c, fr_winograd conv, int k) {
  if (k == conv.spatial) {
    if (!fr_is_float(conv.dtype) && may_overflow(&conv, c->largest_weight)) return;
    double cycles = fr_block_winograd(c->machine, &conv).cycles;
    if (cycles < c->cycles) *c->best = conv;
    c->cycles = fmin(c->cycles, cycles);
  } else if (conv.axes[k].taps == 1) {
    conv.axes[k].tile = 1;
    try_tiles(c, conv, k + 1);
  } else {
    for (int points = c->most_points; points >= 4 && points > conv.axes[k].taps; points -= 2) {
      conv.axes[k].tile = points + 1 - conv.axes[k].taps;
      try_tiles(c, conv, k + 1);
    }
  }
}

bool fr_winograd_pays(const fr_machine *machine, fr_winograd *conv, int largest_weight) {
  int transformed = 0;
  for (int k = 0; k < conv->spatial; k++) transformed += conv->axes[k].taps > 1;
  fr_tile tile = fr_choose_tile(machine, conv->dtype, 0, conv->outputs, 0);
  conv->panel = tile.vectors * tile.lanes;
  // It has to win clearly to be worth its larger weights.
  double bar = 0.85 * direct_cycles(machine, conv);
  // Rounding errors multiply from axis to axis, so with more axes each may have fewer points.
  choice c = {machine, FR_MOST_POINTS + 2 - 2 * transformed, largest_weight, conv, bar};
  try_tiles(&c, *conv, 0);
  return c.cycles < bar;
}
