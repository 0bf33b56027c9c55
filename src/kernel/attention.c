// attention.c: the generator for tiled attention, which never stores more than a block of scores.
// A task takes a block of queries and streams blocks of keys past it. For each query it keeps the
// greatest score so far, the sum of the weights, and the weighted sum of the values; when the
// greatest grows, both sums are scaled down to match. It divides once, at the end.
#include "base/integer.h"
#include "kernel/arithmetic.h"
#include "kernel/generators.h"
#include "kernel/math.h"
#include "kernel/tile.h"

#include <math.h>

enum { BLOCK_QUERIES = 36, BLOCK_KEYS = 256, BLOCK_FEATURES = 512 };
enum { GREATEST, WEIGHT, STATISTICS };

typedef struct {
  fr_reader *r;
  fr_gen *g;
  fr_value node;
  fr_dtype dtype;
  fr_tile tile;
  int batch_rank;
  int64_t panel;
  fr_expr query_count, key_count;
  const fr_buffer *scores, *sums, *statistics;
  fr_range queries, keys, features; // of the present blocks
  fr_expr index[FR_MAX_RANK + 1];   // starts with the batch
  fr_expr row, panel_number;        // the present tile's first row in the block, and its panel
} attention;

static fr_expr *index_of(attention *a, fr_expr first, fr_expr second, fr_expr third) {
  a->index[a->batch_rank] = first;
  a->index[a->batch_rank + 1] = second;
  a->index[a->batch_rank + 2] = third;
  return a->index;
}

static fr_reg query(void *state, int row, fr_expr depth) {
  attention *a = state;
  fr_expr at =
      fr_least(fr_plus(fr_plus(a->queries.start, a->row), row), fr_minus(a->query_count, 1));
  return fr_read_wide(a->r, a->node->in[FR_QUERY], index_of(a, at, depth, NULL));
}

static fr_reg key(void *state, fr_expr depth, fr_expr column) {
  attention *a = state;
  return fr_read_wide(a->r, a->node->in[FR_KEY], index_of(a, a->panel_number, depth, column));
}

static fr_reg weight(void *state, int row, fr_expr depth) {
  attention *a = state;
  return fr_gen_load(a->g, a->scores, (fr_expr[]){fr_plus(a->row, row), depth});
}

static fr_reg value(void *state, fr_expr depth, fr_expr column) {
  attention *a = state;
  fr_expr *index = index_of(a, a->panel_number, fr_plus(a->keys.start, depth), column);
  return fr_read_wide(a->r, a->node->in[FR_VALUE], index);
}

// Multiplies for every tile of the block of queries and every panel of `columns`.
static void multiply(attention *a, const fr_product *product, const fr_buffer *into,
                     fr_range columns, fr_expr depth) {
  fr_gen *g = a->g;
  FR_FOR (g, panel, fr_over_up(columns.count, a->panel)) {
    FR_FOR (g, tile, fr_over_up(a->queries.count, a->tile.rows)) {
      a->row = fr_times(tile, a->tile.rows);
      a->panel_number = fr_plus(fr_over(columns.start, a->panel), panel);
      fr_sums sums = {into, a->row, fr_times(panel, a->panel), .continues = into == a->sums};
      fr_gen_tile(g, product, sums, fr_int(g->pool, 1), fr_from_zero(depth));
    }
  }
}

static fr_reg load(attention *a, const fr_buffer *matrix, fr_expr row, fr_expr column) {
  return fr_gen_load(a->g, matrix, (fr_expr[]){row, column});
}

static void store(attention *a, const fr_buffer *matrix, fr_expr row, fr_expr column, fr_reg x) {
  fr_gen_store(a->g, matrix, (fr_expr[]){row, column}, x);
}

// Combines `x` into a cell, leaving out the lanes past the last key.
static void accumulate(fr_gen *g, fr_reg cell, fr_op op, fr_reg x, const fr_sweep *sweep) {
  fr_reg so_far = fr_gen_get(g, cell), next = fr_gen_op(g, op, x, so_far);
  fr_gen_set(g, cell,
             sweep->is_partial ? fr_gen_select(g, fr_gen_active(g, NULL), next, so_far) : next);
}

// Scales and masks a row of products. Gives its greatest score, passing over NaN, which shows in
// the weights anyway.
static fr_reg finish_scores(attention *a, fr_expr row) {
  fr_gen *g = a->g;
  fr_reg greatest = fr_gen_cell(g, fr_gen_number(g, a->dtype, -INFINITY), a->tile.lanes);
  FR_VECTORS (g, j, fr_from_zero(a->keys.count), a->tile.lanes) {
    fr_reg terms[FR_ATTENTION_OPERANDS];
    index_of(a, fr_plus(a->queries.start, row), fr_plus(a->keys.start, j.at), NULL);
    for (int i = FR_SCALE; i < FR_ATTENTION_OPERANDS; i++)
      terms[i] = fr_read_wide(a->r, a->node->in[i], a->index);
    fr_reg score = fr_gen_fma(g, load(a, a->scores, row, j.at), terms[FR_SCALE], terms[FR_BIAS]);
    score = fr_gen_select(g, terms[FR_KEEP], score, terms[FR_FILL]);
    store(a, a->scores, row, j.at, score);
    accumulate(g, greatest, FR_MAX, score, &j);
  }
  return fr_gen_across(g, FR_MAX, fr_gen_get(g, greatest));
}

// The greatest weight is 1, so one that would be subnormal adds nothing and may be 0. Many are,
// where scores are masked, and some processors take a hundred times as long to underflow.
static fr_reg exp_of_difference(fr_gen *g, fr_reg x, fr_reg y) {
  fr_reg least = fr_gen_number(g, x->dtype, x->dtype == FR_F64 ? -708 : -87);
  fr_reg difference = fr_gen_op(g, FR_SUB, x, y);
  fr_reg power = fr_gen_exp_nonpositive(g, fr_gen_op(g, FR_MAX, least, difference));
  fr_reg is_negligible = fr_gen_op(g, FR_LT, difference, least);
  return fr_gen_select(g, is_negligible, fr_gen_number(g, x->dtype, 0), power);
}

// Turns a row of scores into weights, and brings the row's sums to the same scale.
static void weigh(attention *a, fr_expr row) {
  fr_gen *g = a->g;
  fr_expr at_greatest = fr_int(g->pool, GREATEST), at_weight = fr_int(g->pool, WEIGHT);
  fr_reg before = load(a, a->statistics, row, at_greatest);
  fr_reg greatest = fr_gen_op(g, FR_MAX, finish_scores(a, row), before);
  store(a, a->statistics, row, at_greatest, greatest);
  // While every score is -inf, shifting by 0 gives weights of 0 and not NaN.
  fr_reg zero = fr_gen_number(g, a->dtype, 0);
  fr_reg shift = fr_gen_select(g, fr_gen_op_with(g, FR_EQ, greatest, -INFINITY), zero, greatest);
  fr_reg total = fr_gen_cell(g, zero, a->tile.lanes);
  FR_VECTORS (g, j, fr_from_zero(a->keys.count), a->tile.lanes) {
    fr_reg weight = exp_of_difference(g, load(a, a->scores, row, j.at), shift);
    store(a, a->scores, row, j.at, weight);
    accumulate(g, total, FR_ADD, weight, &j);
  }
  fr_reg decay = exp_of_difference(g, before, shift);
  fr_reg added = fr_gen_across(g, FR_ADD, fr_gen_get(g, total));
  store(a, a->statistics, row, at_weight,
        fr_gen_fma(g, load(a, a->statistics, row, at_weight), decay, added));
  FR_VECTORS (g, j, fr_from_zero(a->sums->shape.dim[1]), a->tile.lanes)
    store(a, a->sums, row, j.at, fr_gen_op(g, FR_MUL, load(a, a->sums, row, j.at), decay));
}

static void write_row(attention *a, const fr_buffer *out, fr_expr row) {
  fr_gen *g = a->g;
  fr_reg total = load(a, a->statistics, row, fr_int(g->pool, WEIGHT));
  fr_reg zero = fr_gen_number(g, a->dtype, 0);
  fr_reg inverse =
      fr_gen_op(g, FR_DIV, fr_gen_number(g, a->dtype, 1), total); // total is 0, or 1 or more
  fr_reg is_zeroed = fr_gen_op(g, FR_EQ, total, zero);
  if (a->node->is.row_rule == FR_NAN_ROW_IS_ZERO)
    is_zeroed = fr_gen_op(g, FR_NOT, fr_gen_op(g, FR_LT, zero, total), NULL);
  if (a->node->is.row_rule == FR_NAN_ROW_STAYS) // but a sum over no keys is 0
    is_zeroed = fr_gen_op_with(g, FR_EQ, fr_gen_index(g, a->key_count), 0);
  FR_VECTORS (g, j, fr_from_zero(a->features.count), a->tile.lanes) {
    fr_reg mean = fr_gen_op(g, FR_MUL, load(a, a->sums, row, j.at), inverse);
    fr_provide(a->r, a->node, fr_gen_select(g, is_zeroed, zero, mean));
    index_of(a, fr_plus(a->queries.start, row), fr_plus(a->features.start, j.at), NULL);
    fr_gen_store(g, out, a->index, fr_read(a->r, a->r->group->job.value, a->index));
  }
}

// A whole number of `unit`s: about `most`, or just enough for `extent` if that is less.
static int64_t block_size(fr_expr extent, int64_t most, int64_t unit) {
  int64_t total = fr_max64(fr_min64(extent->high, INT32_MAX), 1);
  return fr_round_up(fr_ceil_div(total, fr_ceil_div(total, most)), unit);
}

static void emit_task(attention *a, const fr_buffer *out, int64_t height, int64_t width) {
  fr_gen *g = a->g;
  int64_t span = block_size(a->key_count, BLOCK_KEYS, a->panel);
  // Where the counts are tangled formulas, the checker could not tell which scores were written.
  bool is_tangled = a->query_count->weight > 2 || a->key_count->weight > 2;
  a->scores = fr_gen_matrix(g, a->dtype, height, span, a->tile.lanes, is_tangled);
  a->sums = fr_gen_matrix(g, a->dtype, height, width, a->tile.lanes, true);
  a->statistics = fr_gen_matrix(g, a->dtype, height, STATISTICS, 1, true);
  FR_FOR (g, row, a->queries.count)
    store(a, a->statistics, row, fr_int(g->pool, GREATEST), fr_gen_number(g, a->dtype, -INFINITY));
  FR_FOR (g, block, fr_over_up(a->key_count, span)) {
    a->keys = fr_piece(block, span, a->key_count);
    fr_expr depth = a->node->in[FR_QUERY]->shape.dim[a->batch_rank + 1];
    multiply(a, &(fr_product){a->tile, a, query, .right = key}, a->scores, a->keys, depth);
    FR_FOR (g, row, a->queries.count) weigh(a, row);
    multiply(a, &(fr_product){a->tile, a, weight, .right = value}, a->sums, a->features,
             a->keys.count);
  }
  FR_FOR (g, row, a->queries.count) write_row(a, out, row);
}

void fr_generate_attention(fr_reader *r) {
  fr_gen *g = r->g;
  fr_value node = r->group->anchor;
  int batch_rank = node->shape.rank - 2;
  attention a = {r, g, node, fr_compute_dtype(node->dtype), .batch_rank = batch_rank};
  a.panel = node->is.panel;
  a.query_count = node->shape.dim[batch_rank];
  a.key_count = node->in[FR_SCALE]->shape.dim[batch_rank + 1];
  a.tile = fr_choose_tile(r->machine, node->dtype,
                          r->is_plain ? 1 : fr_size_if_known(a.query_count), 0, node->is.panel);
  fr_expr features = node->shape.dim[batch_rank + 1];
  fr_expr depth = fr_plus(node->in[FR_QUERY]->shape.dim[batch_rank + 1], features);
  g->kernel->flops =
      fr_times(fr_shape_count(g->pool, &node->in[FR_SCALE]->shape), fr_times(depth, 2));
  const fr_buffer *out = fr_declare_result(r);
  int64_t height = block_size(a.query_count, BLOCK_QUERIES, a.tile.rows);
  int64_t width = block_size(features, BLOCK_FEATURES, a.panel);

  for (int k = 0; k < batch_rank; k++)
    a.index[k] = fr_gen_open(g, FR_DO_TASKS, "batch", node->shape.dim[k], 1);
  FR_PARALLEL (g, query_task, fr_over_up(a.query_count, height)) {
    FR_PARALLEL (g, feature_task, fr_over_up(features, width)) {
      a.queries = fr_piece(query_task, height, a.query_count);
      a.features = fr_piece(feature_task, width, features);
      emit_task(&a, out, height, width);
    }
  }
}
