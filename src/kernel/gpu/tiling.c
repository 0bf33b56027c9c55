// tiling.c: turns a matrix unit's fragments into the indices of sums, of tiles and of registers.
#include "kernel/gpu/tiling.h"

#include "base/integer.h"

enum { TILE_VECTORS = 4, SCALAR_SIDE = 8, SCALAR_VECTOR = 4, LONGEST_STORE = 8 };

// clang-format off
static const fr_fragment
    scalar_left = {1, {[3] = {1, 0}, {2, 0}, {4, 0}}, {{0}}},
    scalar_right = {1, {{0, 1}, {0, 2}, {0, 4}}, {{0}}},
    scalar_sums = {1, {{0, 1}, {0, 2}, {0, 4}, {1, 0}, {2, 0}, {4, 0}}, {{0}}};
// clang-format on

// ---- The bits of a lane's or an element's number that step along one axis of a fragment

typedef enum { DOWN, ACROSS } direction;

// Bit k of them has this weight: in the number, along the axis, and counting only these bits.
typedef struct {
  int count;
  int number[FR_LANE_BITS], position[FR_LANE_BITS], rank[FR_LANE_BITS];
} bits;

static bits bits_along(const fr_position *steps, int count, direction way) {
  bits found = {0};
  for (int bit = 0; bit < count; bit++) {
    int step = way == DOWN ? steps[bit].row : steps[bit].column;
    if (!step) continue;
    found.number[found.count] = 1 << bit;
    found.position[found.count] = step;
    found.rank[found.count] = 1 << found.count;
    found.count++;
  }
  return found;
}

static bits lane_bits(const fr_fragment *f, direction way) {
  return bits_along(f->lane, FR_LANE_BITS, way);
}

static bits element_bits(const fr_fragment *f, direction way) {
  return bits_along(f->element, FR_ELEMENT_BITS, way);
}

static int values_of(bits b) { return 1 << b.count; }

// How many values come one after another, from the lowest bit of the number on.
static int adjacent_values(bits b) {
  int count = 0;
  while (count < b.count && b.number[count] == b.rank[count]) count++;
  return 1 << count;
}

// Gives the bits of `x` that have the weights `from` the weights `to`, and drops the others.
static fr_expr move_bits(fr_expr x, int count, const int *from, const int *to) {
  fr_expr moved = fr_int(x->pool, 0);
  for (int first = 0, end = 1; first < count; first = end++) {
    while (end < count && from[end] == 2 * from[end - 1] && to[end] == 2 * to[end - 1]) end++;
    fr_expr digit = fr_modulo(fr_over(x, from[first]), 1 << (end - first));
    moved = fr_plus(moved, fr_times(digit, to[first]));
  }
  return moved;
}

static fr_expr lane_position(bits b, fr_expr lane) {
  return move_bits(lane, b.count, b.number, b.position);
}

static fr_expr lane_rank(bits b, fr_expr lane) {
  return move_bits(lane, b.count, b.number, b.rank);
}

static fr_expr element_number(bits b, fr_expr rank) {
  return move_bits(rank, b.count, b.rank, b.number);
}

static fr_expr element_position(bits b, fr_expr rank) {
  return move_bits(rank, b.count, b.rank, b.position);
}

// ---- Sizes

static const fr_fragment *fragment_of(const fr_tiling *t, fr_side side) {
  return side == FR_LEFT ? t->unit.left : t->unit.right;
}

static direction along_lines(fr_side side) { return side == FR_LEFT ? DOWN : ACROSS; }
static direction along_depth(fr_side side) { return side == FR_LEFT ? ACROSS : DOWN; }
static int unit_lines(const fr_tiling *t, fr_side side) { return side ? t->unit.n : t->unit.m; }
static int group_lines(const fr_tiling *t, fr_side side) {
  return t->tiles[side] * unit_lines(t, side);
}

fr_tiling fr_least_tiling(const fr_gpu *gpu, const fr_matrix_unit *unit, fr_dtype dtype) {
  fr_matrix_unit scalar = {NULL, dtype,        dtype,         SCALAR_SIDE, SCALAR_SIDE,
                           1,    &scalar_left, &scalar_right, &scalar_sums};
  return (fr_tiling){unit ? *unit : scalar, unit ? gpu->subgroup : SCALAR_SIDE * SCALAR_SIDE,
                     .groups = {1, 1}, .tiles = {1, 1}};
}

int fr_tiling_threads(const fr_tiling *t) {
  return t->lanes * t->groups[FR_LEFT] * t->groups[FR_RIGHT];
}

int fr_tiling_lines(const fr_tiling *t, fr_side side) {
  return t->groups[side] * group_lines(t, side);
}

int fr_tiling_vector(const fr_tiling *t) {
  int most = FR_GPU_ALIGNMENT / (int)fr_dtype_size(t->unit.operand);
  return t->unit.name ? most : (int)fr_min64(most, SCALAR_VECTOR);
}

int fr_tiling_depth(const fr_tiling *t) { return TILE_VECTORS * fr_tiling_vector(t); }

// The elements of the depth that a lane gives one instruction, and that it reads at a time.
static int depth_in_step(const fr_tiling *t) {
  return values_of(element_bits(t->unit.left, ACROSS));
}

static int depth_held(const fr_tiling *t) {
  return (int)fr_max64(depth_in_step(t), fr_tiling_vector(t));
}

static int lines_held(const fr_tiling *t, fr_side side) {
  return values_of(element_bits(fragment_of(t, side), along_lines(side)));
}

int fr_sum_registers(const fr_tiling *t) {
  int sums = t->tiles[FR_LEFT] * t->tiles[FR_RIGHT] * t->unit.sums->elements;
  return sums * (int)fr_ceil_div((int64_t)fr_dtype_size(t->unit.sum), 4);
}

// Some are used up before the last are read, so about three quarters are live at once.
int fr_operand_registers(const fr_tiling *t) {
  int lines = 0;
  for (fr_side side = FR_LEFT; side <= FR_RIGHT; side++)
    lines += t->tiles[side] * lines_held(t, side);
  return lines * depth_held(t) * (int)fr_dtype_size(t->unit.operand) / 4 * 3 / 4;
}

// ---- Sums

static fr_expr lane_of(const fr_tiling *t) { return fr_modulo(t->thread, t->lanes); }

// The first line of this thread's group.
static fr_expr group_start(const fr_tiling *t, fr_side side) {
  fr_expr group = fr_over(t->thread, t->lanes);
  int across = t->groups[FR_RIGHT];
  return fr_times(side == FR_LEFT ? fr_over(group, across) : fr_modulo(group, across),
                  group_lines(t, side));
}

static int columns_in_tile(const fr_tiling *t) {
  return values_of(element_bits(t->unit.sums, ACROSS));
}

int fr_rows_in_tile(const fr_tiling *t) { return values_of(element_bits(t->unit.sums, DOWN)); }
int fr_own_columns(const fr_tiling *t) { return t->tiles[FR_RIGHT] * columns_in_tile(t); }

const fr_buffer *fr_start_sums(fr_gen *g, const fr_tiling *t) {
  const fr_buffer *sums =
      FR_REGISTERS(g, t->unit.sum, t->tiles[FR_LEFT], t->tiles[FR_RIGHT], t->unit.sums->elements);
  fr_fill(g, sums, fr_gen_number(g, t->unit.sum, 0));
  return sums;
}

fr_team fr_row_team(const fr_tiling *t) {
  bits b = lane_bits(t->unit.sums, ACROSS);
  return (fr_team){t->thread, values_of(b), b.number[0]};
}

fr_expr fr_row_in_block(const fr_tiling *t, fr_expr tile, fr_expr row) {
  fr_expr in_tile = fr_plus(lane_position(lane_bits(t->unit.sums, DOWN), lane_of(t)),
                            element_position(element_bits(t->unit.sums, DOWN), row));
  return fr_plus(fr_plus(group_start(t, FR_LEFT), fr_times(tile, t->unit.m)), in_tile);
}

fr_expr fr_first_column(const fr_tiling *t) {
  fr_expr rank = lane_rank(lane_bits(t->unit.sums, ACROSS), lane_of(t));
  return fr_plus(group_start(t, FR_RIGHT), fr_times(rank, fr_own_columns(t)));
}

fr_tile_index fr_sum_index(const fr_tiling *t, fr_expr tile, fr_expr row, fr_expr column) {
  int pair = columns_in_tile(t);
  fr_expr element =
      fr_plus(element_number(element_bits(t->unit.sums, DOWN), row),
              element_number(element_bits(t->unit.sums, ACROSS), fr_modulo(column, pair)));
  return (fr_tile_index){{tile, fr_over(column, pair), element}};
}

// Stores one row of the first tile down, which lies at `index`.
static void store_row(fr_reader *r, const fr_tiling *t, const fr_buffer *sums, fr_expr row,
                      const fr_buffer *out, fr_expr *index) {
  fr_gen *g = r->g;
  int last = out->shape.rank - 1;
  int64_t most = fr_min64(FR_GPU_ALIGNMENT / (int64_t)fr_dtype_size(out->dtype), LONGEST_STORE);
  int width = fr_power_dividing(out->shape.dim[last], (int)fr_min64(most, fr_own_columns(t)));
  const fr_buffer *vector = FR_REGISTERS(g, sums->dtype, width);
  fr_expr first = fr_over(fr_plus(index[last], fr_first_column(t)), width);
  fr_expr part = fr_gen_open_unrolled(g, "part", fr_own_columns(t) / width);
  fr_expr place = fr_only_below(g, fr_plus(first, part), fr_over(out->shape.dim[last], width));
  FR_UNROLLED (g, i, width) {
    fr_expr column = fr_plus(fr_times(part, width), i);
    fr_reg sum = fr_gen_load(g, sums, fr_sum_index(t, fr_int(g->pool, 0), row, column).at);
    fr_gen_store(g, vector, &i, sum);
  }
  FR_EACH_LANE (g, lane, width) {
    index[last] = fr_plus(fr_times(place, width), lane);
    fr_provide(r, r->group->anchor, fr_gen_load(g, vector, &lane));
    fr_gen_store(g, out, index, fr_read(r, r->group->job.value, index));
  }
}

// The tiles move up in turn, so that the epilogue's code is not repeated for each.
static void move_tiles_up(fr_gen *g, const fr_tiling *t, const fr_buffer *sums) {
  FR_UNROLLED (g, i, t->tiles[FR_LEFT] - 1)
    FR_UNROLLED (g, j, t->tiles[FR_RIGHT])
      FR_UNROLLED (g, element, t->unit.sums->elements)
        fr_gen_store(g, sums, (fr_expr[]){i, j, element},
                     fr_gen_load(g, sums, (fr_expr[]){fr_plus(i, 1), j, element}));
}

void fr_store_block(fr_reader *r, const fr_tiling *t, const fr_buffer *sums, const fr_buffer *out,
                    const fr_expr *index) {
  fr_gen *g = r->g;
  int down = out->shape.rank - 2;
  fr_expr *at = FR_COPY(g->arena, fr_expr, index, out->shape.rank);
  FR_FOR (g, tile, fr_int(g->pool, t->tiles[FR_LEFT])) {
    FR_SCOPE (g, rows) {
      fr_expr row = fr_gen_open_unrolled(g, "row", fr_rows_in_tile(t));
      at[down] = fr_only_below(g, fr_plus(index[down], fr_row_in_block(t, tile, row)),
                               out->shape.dim[down]);
      store_row(r, t, sums, row, out, at);
    }
    if (t->tiles[FR_LEFT] > 1) move_tiles_up(g, t, sums);
  }
}

// ---- Tiles
// A tile is cut along the depth into slabs, as wide as neighbouring lanes read together. So a
// group reads one dense run of memory, and meets no conflict between banks. Where neighbouring
// threads fill several slabs, two spare slots keep those in different banks too.

static int slab_width(const fr_tiling *t) {
  return fr_tiling_vector(t) * adjacent_values(lane_bits(t->unit.left, ACROSS));
}

static int slots(const fr_tiling *t, fr_side side) {
  return fr_tiling_lines(t, side) + (slab_width(t) < fr_tiling_depth(t) ? 2 : 0);
}

int64_t fr_tile_bytes(const fr_tiling *t, fr_side side, int64_t depth) {
  return fr_round_up(slots(t, side) * depth * (int64_t)fr_dtype_size(t->unit.operand), 64);
}

const fr_buffer *fr_declare_tile(fr_gen *g, const fr_tiling *t, fr_side side, int64_t depth,
                                 int stages) {
  return FR_SHARED(g, t->unit.operand, stages, depth / slab_width(t), slots(t, side),
                   slab_width(t));
}

fr_tile_index fr_slot_index(const fr_buffer *tile, fr_expr stage, fr_expr slot, fr_expr depth) {
  fr_expr width = tile->shape.dim[3];
  return (fr_tile_index){{stage, fr_over(depth, width), slot, fr_modulo(depth, width)}};
}

// Within a group's lines, exchanges the two digits above the columns that a lane has in one tile.
static fr_expr exchange_digits(const fr_tiling *t, fr_expr x, int low_size) {
  int pair = columns_in_tile(t), lines = group_lines(t, FR_RIGHT);
  int high_size = lines / pair / low_size;
  fr_expr low = fr_modulo(fr_over(x, pair), low_size);
  fr_expr high = fr_modulo(fr_over(fr_over(x, pair), low_size), high_size);
  fr_expr within = fr_times(fr_plus(fr_times(low, high_size), high), pair);
  return fr_plus(fr_plus(fr_times(fr_over(x, lines), lines), within), fr_modulo(x, pair));
}

fr_expr fr_slot_of_column(const fr_tiling *t, fr_expr column) {
  return exchange_digits(t, column, t->tiles[FR_RIGHT]);
}

fr_expr fr_column_in_slot(const fr_tiling *t, fr_expr slot) {
  return exchange_digits(t, slot, t->unit.n / columns_in_tile(t));
}

// ---- Multiplying

// Reads this lane's part of a stretch of the depth, as [tiles, lines, depth].
static const fr_buffer *hold(fr_gen *g, const fr_tiling *t, fr_side side, const fr_buffer *tile,
                             fr_expr stage, fr_expr start) {
  const fr_fragment *f = fragment_of(t, side);
  int width = fr_tiling_vector(t);
  const fr_buffer *held =
      FR_REGISTERS(g, tile->dtype, t->tiles[side], lines_held(t, side), depth_held(t));
  fr_expr first_slot =
      fr_plus(group_start(t, side), lane_position(lane_bits(f, along_lines(side)), lane_of(t)));
  start = fr_plus(start,
                  fr_times(lane_rank(lane_bits(f, along_depth(side)), lane_of(t)), depth_held(t)));
  FR_SCOPE (g, loops) {
    fr_expr i = fr_gen_open_unrolled(g, "i", t->tiles[side]);
    fr_expr line = fr_gen_open_unrolled(g, "line", lines_held(t, side));
    fr_expr part = fr_gen_open_unrolled(g, "part", depth_held(t) / width);
    fr_expr slot = fr_plus(fr_plus(first_slot, fr_times(i, unit_lines(t, side))),
                           element_position(element_bits(f, along_lines(side)), line));
    FR_EACH_LANE (g, lane, width) {
      fr_expr depth = fr_plus(fr_times(part, width), lane);
      fr_reg x = fr_gen_load(g, tile, fr_slot_index(tile, stage, slot, fr_plus(start, depth)).at);
      fr_gen_store(g, held, (fr_expr[]){i, line, depth}, x);
    }
  }
  return held;
}

// The fragments for one step. This only renames registers.
static const fr_buffer *arrange(fr_gen *g, const fr_tiling *t, fr_side side, const fr_buffer *held,
                                fr_expr step) {
  const fr_fragment *f = fragment_of(t, side);
  bits deep = element_bits(f, along_depth(side));
  int width = (int)fr_min64(adjacent_values(deep), fr_tiling_vector(t));
  const fr_buffer *fragments = FR_REGISTERS(g, held->dtype, t->tiles[side], f->elements);
  FR_SCOPE (g, loops) {
    fr_expr i = fr_gen_open_unrolled(g, "i", t->tiles[side]);
    fr_expr line = fr_gen_open_unrolled(g, "line", lines_held(t, side));
    fr_expr rank = fr_times(fr_gen_open_unrolled(g, "part", values_of(deep) / width), width);
    fr_expr first = fr_plus(element_number(element_bits(f, along_lines(side)), line),
                            element_number(deep, rank));
    FR_EACH_LANE (g, lane, width) {
      fr_expr depth = fr_plus(fr_plus(fr_times(step, values_of(deep)), rank), lane);
      fr_gen_store(g, fragments, (fr_expr[]){i, fr_plus(first, lane)},
                   fr_gen_load(g, held, (fr_expr[]){i, line, depth}));
    }
  }
  return fragments;
}

static void multiply_step(fr_gen *g, const fr_tiling *t, const fr_buffer *const held[2],
                          fr_expr step, const fr_buffer *sums) {
  if (t->unit.name) {
    const fr_buffer *left = arrange(g, t, FR_LEFT, held[FR_LEFT], step);
    const fr_buffer *right = arrange(g, t, FR_RIGHT, held[FR_RIGHT], step);
    const fr_matrix_unit *unit = fr_matrix_unit_for(g->kernel->gpu, t->unit.operand);
    fr_gen_multiply(g, (fr_multiplication){unit, left, right, sums});
    return;
  }
  fr_expr zero = fr_int(g->pool, 0);
  FR_UNROLLED (g, i, t->tiles[FR_LEFT]) {
    fr_reg left = fr_gen_load(g, held[FR_LEFT], (fr_expr[]){i, zero, step});
    FR_UNROLLED (g, j, t->tiles[FR_RIGHT]) {
      fr_reg right = fr_gen_load(g, held[FR_RIGHT], (fr_expr[]){j, zero, step});
      fr_expr at[] = {i, j, zero};
      fr_gen_store(g, sums, at, fr_gen_fma(g, left, right, fr_gen_load(g, sums, at)));
    }
  }
}

void fr_multiply_tiles(fr_gen *g, const fr_tiling *t, const fr_buffer *const tiles[2],
                       fr_expr stage, const fr_buffer *sums) {
  int steps = depth_held(t) / depth_in_step(t), length = steps * t->unit.k;
  int64_t stretches = tiles[FR_LEFT]->shape.dim[1]->constant * slab_width(t) / length;
  FR_FOR (g, stretch, fr_int(g->pool, stretches)) {
    const fr_buffer *held[2];
    for (fr_side side = FR_LEFT; side <= FR_RIGHT; side++)
      held[side] = hold(g, t, side, tiles[side], stage, fr_times(stretch, length));
    FR_UNROLLED (g, step, steps) multiply_step(g, t, held, step, sums);
  }
}
