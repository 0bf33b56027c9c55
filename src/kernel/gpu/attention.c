// attention.c: a GPU's generator for tiled attention. A workgroup takes a block of queries and
// streams blocks of keys past it. The scores stay in registers, and go through shared memory only
// as weights. Each thread keeps, for each of its rows, the greatest score so far, its own part of
// the sum of the weights, and its columns of the weighted sum of the values.
#include "base/integer.h"
#include "kernel/gpu/generators.h"
#include "kernel/gpu/staging.h"
#include "kernel/masks.h"
#include "kernel/math.h"

#include <math.h>

enum {
  MOST_QUERIES = 64,
  MOST_KEYS = 64,
  MOST_FEATURE_BYTES = 256,
  FEWEST_LINES = 16,
  LONGEST_WHOLE = 256,  // depth of the queries that may stay in shared memory
  MOST_REGISTERS = 160, // for what is counted here; masks and addresses take many more
  REGISTERS_A_ROW = 3,
  KEYS_TESTED_AT_ONCE = 16, // by a thread, which then waits for their masks only once
  // Weights are at most 1, so in f16 they are scaled up, which keeps the small ones' digits.
  F16_WEIGHT_SCALE = 1 << 14,
};

typedef struct {
  fr_reader *r;
  fr_gen *g;
  fr_value node;
  fr_dtype dtype; // of the sums
  int batch_rank;
  fr_expr query_count, key_count, depth, features;
  fr_tiling scoring, mixing; // of queries by keys, and of weights by values: the same rows
  int tile_depth;            // of the queries' and keys' tiles
  const fr_buffer *scored[2], *mixed[2];
  const fr_buffer *sums, *greatest, *weight;
  fr_expr first_query, first_feature;
  fr_expr index[FR_MAX_RANK]; // starts with the batch
} attention;

static fr_expr *index_of(attention *a, fr_expr row, fr_expr column) {
  a->index[a->batch_rank] = row;
  a->index[a->batch_rank + 1] = column;
  return a->index;
}

// ---- Blocks

static bool holds_whole_queries(const attention *a) { return a->depth->high <= a->tile_depth; }

static bool fits_memory(const attention *a) {
  const fr_gpu *gpu = a->g->kernel->gpu;
  int keys = fr_tiling_lines(&a->scoring, FR_RIGHT), threads = fr_tiling_threads(&a->scoring);
  int64_t bytes = gpu->subgroup > 1 ? 0 : 2 * (int64_t)threads * (int64_t)fr_dtype_size(a->dtype);
  if (fr_may_skip_keys(a->r)) bytes += fr_agreement_bytes(threads, FR_I32);
  for (fr_side side = FR_LEFT; side <= FR_RIGHT; side++)
    bytes +=
        fr_tile_bytes(&a->scoring, side, a->tile_depth) + fr_tile_bytes(&a->mixing, side, keys);
  return bytes <= gpu->shared_bytes;
}

static bool fits_registers(const attention *a) {
  int64_t operands = fr_max64(fr_operand_registers(&a->scoring), fr_operand_registers(&a->mixing));
  int rows = a->scoring.tiles[FR_LEFT] * fr_rows_in_tile(&a->scoring) * REGISTERS_A_ROW;
  return fr_sum_registers(&a->scoring) + fr_sum_registers(&a->mixing) + operands + rows <=
         fr_min64(a->g->kernel->gpu->registers, MOST_REGISTERS);
}

static void set_blocks(attention *a, int queries, int keys, int features) {
  fr_tiling *t = &a->scoring;
  t->groups[FR_LEFT] = queries / FEWEST_LINES;
  t->tiles[FR_LEFT] = FEWEST_LINES / t->unit.m;
  t->tiles[FR_RIGHT] = keys / t->unit.n;
  a->mixing = *t;
  a->mixing.tiles[FR_RIGHT] = features / t->unit.n;
}

// Starts from the largest that the sizes can fill, and gives up what costs least until they fit.
static void choose_blocks(attention *a) {
  int piece = fr_tiling_depth(&a->scoring), fewest_keys = (int)fr_max64(piece, FEWEST_LINES);
  int most_features = MOST_FEATURE_BYTES / (int)fr_dtype_size(a->scoring.unit.operand);
  // Each thread must have an element of each piece to copy.
  int most_queries =
      (int)fr_min64(MOST_QUERIES, FEWEST_LINES * FEWEST_LINES * piece / a->scoring.lanes);
  int queries = fr_power_covering(fr_max64(a->query_count->high, FEWEST_LINES), most_queries);
  int keys = fr_power_covering(fr_max64(a->key_count->high, fewest_keys), MOST_KEYS);
  int features = fr_power_covering(fr_max64(a->features->high, FEWEST_LINES), most_features);
  a->tile_depth = a->depth->high <= LONGEST_WHOLE
                      ? (int)fr_round_up(fr_max64(a->depth->high, 1), piece)
                      : 2 * piece;
  for (;;) {
    set_blocks(a, queries, keys, features);
    bool has_room = fits_memory(a);
    if (has_room && fits_registers(a)) return;
    if (!has_room && keys <= 2 * FEWEST_LINES && a->tile_depth > 4 * piece)
      a->tile_depth = 2 * piece;
    else if (keys > fewest_keys)
      keys /= 2;
    else if (!has_room && queries > 2 * FEWEST_LINES)
      queries /= 2;
    else if (features > FEWEST_LINES)
      features /= 2;
    else
      return;
  }
}

// Fills a tile from an operand, starting at a line and a depth of that.
static void fill_tile(attention *a, const fr_tiling *t, fr_side side, int operand, fr_expr line,
                      fr_expr depth) {
  fr_gen *g = a->g;
  const fr_buffer *tile = (operand == FR_VALUE ? a->mixed : a->scored)[side];
  fr_factor factor =
      fr_study_factor(a->r, a->node->in[operand], operand != FR_VALUE, t->unit.operand);
  fr_staging staging = fr_plan_staging(a->r, t, side, factor);
  int length = fr_tiling_depth(t);
  FR_FOR (g, piece, fr_over(fr_times(tile->shape.dim[1], tile->shape.dim[3]), length)) {
    fr_expr offset = fr_times(piece, length), start = fr_plus(depth, offset);
    a->index[factor.line_axis] = line;
    a->index[factor.depth_axis] = start;
    fr_fetch_piece(&staging, a->index);
    fr_put_piece(&staging, start, tile, fr_int(g->pool, 0), offset);
  }
}

// ---- One block of keys

// Whether the queries' tile is filled once, which takes a depth that is never 0.
static bool keeps_queries(const attention *a) {
  return holds_whole_queries(a) && a->depth->low > 0;
}

static const fr_buffer *multiply_keys(attention *a, fr_expr first_key) {
  fr_gen *g = a->g;
  const fr_buffer *scores = fr_start_sums(g, &a->scoring);
  bool is_kept = keeps_queries(a);
  if (!is_kept) fr_gen_barrier(g); // the loop may have no step
  if (a->depth->high < 1) return scores;
  FR_FOR (g, part, is_kept ? fr_int(g->pool, 1) : fr_over_up(a->depth, a->tile_depth)) {
    fr_expr start = fr_times(part, a->tile_depth);
    if (!is_kept) fill_tile(a, &a->scoring, FR_LEFT, FR_QUERY, a->first_query, start);
    fill_tile(a, &a->scoring, FR_RIGHT, FR_KEY, first_key, start);
    fr_gen_barrier(g);
    fr_multiply_tiles(g, &a->scoring, a->scored, fr_int(g->pool, 0), scores);
    if (!is_kept) fr_gen_barrier(g);
  }
  return scores;
}

// One of a thread's rows.
typedef struct {
  fr_expr tile, row;
} own_row;

static own_row open_rows(attention *a) {
  fr_expr tile = fr_gen_open_unrolled(a->g, "tile", a->scoring.tiles[FR_LEFT]);
  return (own_row){tile, fr_gen_open_unrolled(a->g, "row", fr_rows_in_tile(&a->scoring))};
}

static fr_reg row_value(attention *a, const fr_buffer *values, own_row at) {
  return fr_gen_load(a->g, values, (fr_expr[]){at.tile, at.row});
}

static void set_row_value(attention *a, const fr_buffer *values, own_row at, fr_reg x) {
  fr_gen_store(a->g, values, (fr_expr[]){at.tile, at.row}, x);
}

// Scales and masks a row of products. Gives its greatest score, passing over NaN, which shows in
// the weights anyway.
static fr_reg finish_scores(attention *a, const fr_buffer *scores, own_row at, fr_expr first_key) {
  fr_gen *g = a->g;
  const fr_tiling *t = &a->scoring;
  fr_reg lowest = fr_gen_number(g, a->dtype, -INFINITY), greatest = fr_gen_cell(g, lowest, 1);
  fr_expr query =
      fr_clamped(g, fr_plus(a->first_query, fr_row_in_block(t, at.tile, at.row)), a->query_count);
  FR_UNROLLED (g, column, fr_own_columns(t)) {
    fr_expr key = fr_plus(fr_plus(first_key, fr_first_column(t)), column);
    fr_tile_index place = fr_sum_index(t, at.tile, at.row, column);
    fr_reg terms[FR_ATTENTION_OPERANDS];
    index_of(a, query, fr_clamped(g, key, a->key_count));
    for (int i = FR_SCALE; i < FR_ATTENTION_OPERANDS; i++)
      terms[i] = fr_read_wide(a->r, a->node->in[i], a->index);
    fr_reg score = fr_gen_fma(g, fr_gen_load(g, scores, place.at), terms[FR_SCALE], terms[FR_BIAS]);
    score = fr_gen_select(g, terms[FR_KEEP], score, terms[FR_FILL]);
    score = fr_gen_select(g, fr_is_below(g, key, a->key_count), score, lowest);
    fr_gen_store(g, scores, place.at, score);
    fr_gen_set(g, greatest, fr_gen_op(g, FR_MAX, score, fr_gen_get(g, greatest)));
  }
  return fr_team_combine(g, fr_row_team(t), FR_COMBINE_MAX, fr_gen_get(g, greatest), NULL);
}

// While every score is -inf, shifting by 0 gives weights of 0 and not NaN.
static fr_reg shift_of(attention *a, own_row at) {
  fr_reg greatest = row_value(a, a->greatest, at), zero = fr_gen_number(a->g, a->dtype, 0);
  return fr_gen_select(a->g, fr_gen_op_with(a->g, FR_EQ, greatest, -INFINITY), zero, greatest);
}

// Turns a row of scores into weights, which go to their tile and into this thread's sum of them.
static void put_weights(attention *a, const fr_buffer *scores, own_row at) {
  fr_gen *g = a->g;
  const fr_tiling *t = &a->scoring;
  const fr_buffer *tile = a->mixed[FR_LEFT];
  int width = (int)fr_min64(fr_own_columns(t), fr_tiling_vector(t));
  const fr_buffer *vector = FR_REGISTERS(g, a->dtype, width);
  fr_reg total = fr_gen_cell(g, row_value(a, a->weight, at), 1), shift = shift_of(a, at);
  FR_UNROLLED (g, part, fr_own_columns(t) / width) {
    FR_UNROLLED (g, i, width) {
      fr_tile_index place = fr_sum_index(t, at.tile, at.row, fr_plus(fr_times(part, width), i));
      fr_reg score = fr_gen_load(g, scores, place.at);
      fr_reg weight = fr_gen_exp_nonpositive(g, fr_gen_op(g, FR_SUB, score, shift));
      if (tile->dtype == FR_F16) weight = fr_gen_op_with(g, FR_MUL, weight, F16_WEIGHT_SCALE);
      fr_gen_store(g, vector, &i, weight);
      fr_gen_set(g, total, fr_gen_op(g, FR_ADD, fr_gen_get(g, total), weight));
    }
    FR_EACH_LANE (g, lane, width) {
      fr_expr key = fr_plus(fr_plus(fr_first_column(t), fr_times(part, width)), lane);
      fr_tile_index place =
          fr_slot_index(tile, fr_int(g->pool, 0), fr_row_in_block(t, at.tile, at.row), key);
      fr_gen_store(g, tile, place.at,
                   fr_gen_convert(g, fr_gen_load(g, vector, &lane), tile->dtype));
    }
  }
  set_row_value(a, a->weight, at, fr_gen_get(g, total));
}

// Multiplies a row of the sums by `factor`, or makes it 0 where `is_zeroed`, which may be NULL.
static void scale_sums(attention *a, own_row at, fr_reg factor, fr_reg is_zeroed) {
  fr_gen *g = a->g;
  FR_UNROLLED (g, column, fr_own_columns(&a->mixing)) {
    fr_tile_index place = fr_sum_index(&a->mixing, at.tile, at.row, column);
    fr_reg sum = fr_gen_op(g, FR_MUL, fr_gen_load(g, a->sums, place.at), factor);
    if (is_zeroed) sum = fr_gen_select(g, is_zeroed, fr_gen_number(g, a->dtype, 0), sum);
    fr_gen_store(g, a->sums, place.at, sum);
  }
}

// Finds a row's greatest score so far, and brings the row's sums to its scale.
static void rescale(attention *a, const fr_buffer *scores, own_row at, fr_expr first_key) {
  fr_gen *g = a->g;
  fr_reg before = row_value(a, a->greatest, at);
  set_row_value(a, a->greatest, at,
                fr_gen_op(g, FR_MAX, finish_scores(a, scores, at, first_key), before));
  fr_reg decay = fr_gen_exp_nonpositive(g, fr_gen_op(g, FR_SUB, before, shift_of(a, at)));
  set_row_value(a, a->weight, at, fr_gen_op(g, FR_MUL, row_value(a, a->weight, at), decay));
  scale_sums(a, at, decay, NULL);
}

static void take_keys(attention *a, fr_expr first_key) {
  fr_gen *g = a->g;
  const fr_buffer *scores = multiply_keys(a, first_key);
  FR_SCOPE (g, rows) rescale(a, scores, open_rows(a), first_key);
  FR_SCOPE (g, rows) put_weights(a, scores, open_rows(a));
  fill_tile(a, &a->mixing, FR_RIGHT, FR_VALUE, a->first_feature, first_key);
  fr_gen_barrier(g);
  fr_multiply_tiles(g, &a->mixing, a->mixed, fr_int(g->pool, 0), a->sums);
}

// ---- Masked keys. The blocks end with the last key that any of the workgroup's rows gives a
// weight, which skips what lies above a causal mask's diagonal, padding at the end and a cache's
// unused part.

static fr_reg has_weight(attention *a, fr_expr query, fr_expr first_key, fr_reg limit) {
  fr_gen *g = a->g;
  fr_reg any = fr_gen_cell(g, fr_gen_bits(g, FR_BOOL, false), 1);
  FR_UNROLLED (g, i, KEYS_TESTED_AT_ONCE) {
    fr_expr key = fr_clamped(g, fr_plus(first_key, i), a->key_count);
    fr_reg is_masked = fr_gen_op(g, FR_LE, fr_read_mask(a->r, index_of(a, query, key)), limit);
    fr_reg counts = fr_gen_op(g, FR_NOT, is_masked, NULL);
    fr_gen_set(g, any, fr_gen_op(g, FR_OR, fr_gen_get(g, any), counts));
  }
  return fr_gen_get(g, any);
}

// A few threads search each row from its end, so one with nothing masked costs one test.
static void search_row(attention *a, int keys, fr_reg needed) {
  fr_gen *g = a->g;
  fr_expr thread = a->scoring.thread, zero = fr_int(g->pool, 0);
  int team = fr_tiling_threads(&a->scoring) / fr_tiling_lines(&a->scoring, FR_LEFT);
  fr_expr runs = fr_over_up(a->key_count, KEYS_TESTED_AT_ONCE);
  fr_expr query = fr_clamped(g, fr_plus(a->first_query, fr_over(thread, team)), a->query_count);
  if (a->key_count->low < 1) fr_gen_open_when(g, fr_is_below(g, zero, a->key_count));
  fr_reg limit = fr_masking_limit(a->r, fr_read_mask(a->r, index_of(a, query, zero)));
  fr_expr steps = fr_over_up(runs, team), step = fr_gen_open(g, FR_DO_LOOP, "step", steps, 1);
  fr_gen_open_when(g, fr_gen_op_with(g, FR_EQ, fr_gen_get(g, needed), 0));
  fr_expr run =
      fr_plus(fr_times(fr_minus(fr_minus(steps, 1), step), team), fr_modulo(thread, team));
  fr_expr first_key = fr_times(fr_only_below(g, run, runs), KEYS_TESTED_AT_ONCE);
  fr_reg counts = has_weight(a, query, first_key, limit);
  fr_reg through = fr_gen_cast(g, fr_gen_index(g, fr_plus(fr_over(first_key, keys), 1)), FR_I32);
  fr_gen_set(g, needed, fr_gen_select(g, counts, through, fr_gen_get(g, needed)));
}

static fr_expr count_needed_blocks(attention *a, int keys, fr_expr blocks) {
  fr_gen *g = a->g;
  if (!fr_may_skip_keys(a->r)) return blocks;
  fr_reg needed = fr_gen_cell(g, fr_gen_number(g, FR_I32, 0), 1);
  FR_SCOPE (g, search) search_row(a, keys, needed);
  fr_reg most = fr_agree(g, a->scoring.thread, FR_COMBINE_MAX, fr_gen_get(g, needed));
  return fr_gen_clamped_index(g, fr_gen_cast(g, most, FR_I64), fr_plus(blocks, 1));
}

// ---- A workgroup

static void divide_row(attention *a, own_row at) {
  fr_gen *g = a->g;
  fr_reg total = fr_team_combine(g, fr_row_team(&a->scoring), FR_COMBINE_ADD,
                                 row_value(a, a->weight, at), NULL);
  fr_reg zero = fr_gen_number(g, a->dtype, 0), is_zeroed = fr_gen_op(g, FR_EQ, total, zero);
  if (a->node->is.row_rule == FR_NAN_ROW_IS_ZERO)
    is_zeroed = fr_gen_op(g, FR_NOT, fr_gen_op(g, FR_LT, zero, total), NULL);
  if (a->node->is.row_rule == FR_NAN_ROW_STAYS) // but a sum over no keys is 0
    is_zeroed = fr_gen_op_with(g, FR_EQ, fr_gen_index(g, a->key_count), 0);
  scale_sums(a, at, fr_gen_op(g, FR_DIV, fr_gen_number(g, a->dtype, 1), total), is_zeroed);
}

static void emit_workgroup(attention *a, const fr_buffer *out) {
  fr_gen *g = a->g;
  int keys = fr_tiling_lines(&a->scoring, FR_RIGHT);
  int tiles = a->scoring.tiles[FR_LEFT], rows = fr_rows_in_tile(&a->scoring);
  for (fr_side side = FR_LEFT; side <= FR_RIGHT; side++) {
    a->scored[side] = fr_declare_tile(g, &a->scoring, side, a->tile_depth, 1);
    a->mixed[side] = fr_declare_tile(g, &a->mixing, side, keys, 1);
  }
  fr_expr blocks = fr_over_up(a->key_count, keys), needed = count_needed_blocks(a, keys, blocks);
  a->sums = fr_start_sums(g, &a->mixing);
  a->greatest = FR_REGISTERS(g, a->dtype, tiles, rows);
  a->weight = FR_REGISTERS(g, a->dtype, tiles, rows);
  fr_fill(g, a->greatest, fr_gen_number(g, a->dtype, -INFINITY));
  fr_fill(g, a->weight, fr_gen_number(g, a->dtype, 0));
  if (keeps_queries(a))
    fill_tile(a, &a->scoring, FR_LEFT, FR_QUERY, a->first_query, fr_int(g->pool, 0));
  if (a->key_count->high > 0)
    FR_FOR (g, block, needed) take_keys(a, fr_times(fr_named(g, block, blocks), keys));
  FR_SCOPE (g, each_row) divide_row(a, open_rows(a));
  fr_store_block(a->r, &a->mixing, a->sums, out, index_of(a, a->first_query, a->first_feature));
}

void fr_gpu_attention(fr_reader *r) {
  fr_gen *g = r->g;
  fr_value node = r->group->anchor;
  int batch_rank = node->shape.rank - 2;
  attention a = {r, g, node, fr_compute_dtype(node->dtype), .batch_rank = batch_rank};
  a.query_count = node->shape.dim[batch_rank];
  a.features = node->shape.dim[batch_rank + 1];
  a.key_count = node->in[FR_SCALE]->shape.dim[batch_rank + 1];
  a.depth = node->in[FR_QUERY]->shape.dim[batch_rank + 1];
  g->kernel->flops = fr_times(fr_shape_count(g->pool, &node->in[FR_SCALE]->shape),
                              fr_times(fr_plus(a.depth, a.features), 2));
  int64_t sizes[] = {a.query_count->high, a.key_count->high,
                     fr_max64(a.depth->high, a.features->high)};
  a.scoring =
      fr_least_tiling(g->kernel->gpu, fr_unit_for_product(r->machine, node->dtype, sizes), a.dtype);
  choose_blocks(&a);
  const fr_buffer *out = fr_declare_result(r);

  for (int k = 0; k < batch_rank; k++) a.index[k] = fr_open_tasks(g, "batch", node->shape.dim[k]);
  int height = fr_tiling_lines(&a.scoring, FR_LEFT), width = fr_tiling_lines(&a.mixing, FR_RIGHT);
  a.first_query = fr_times(fr_open_tasks(g, "queries", fr_over_up(a.query_count, height)), height);
  a.first_feature = fr_times(fr_open_tasks(g, "features", fr_over_up(a.features, width)), width);
  a.scoring.thread = a.mixing.thread = fr_open_threads(g, fr_tiling_threads(&a.scoring));
  emit_workgroup(&a, out);
}
