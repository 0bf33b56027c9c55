// attention_parts.c: masks, the running softmax, and the loop over blocks of keys.
#include "kernel/attention_parts.h"

#include "base/integer.h"
#include "graph/builder.h"
#include "kernel/arithmetic.h"
#include "kernel/masks.h"
#include "kernel/math.h"
#include "kernel/tile.h"

#include <math.h>

enum { GREATEST, WEIGHT, STATISTICS };
enum { KEYS_TESTED_AT_ONCE = 16 };

fr_attending fr_start_attending(fr_reader *r, int lanes) {
  fr_value node = r->group->anchor;
  int batch_rank = node->shape.rank - 2;
  const fr_shape *scores = &node->in[FR_SCALE]->shape;
  fr_attending a = {r, r->g, node, fr_compute_dtype(node->dtype), lanes, .batch_rank = batch_rank};
  a.query_count = scores->dim[batch_rank];
  a.key_count = scores->dim[batch_rank + 1];
  a.depth = node->in[FR_QUERY]->shape.dim[batch_rank + 1];
  a.feature_count = node->shape.dim[batch_rank + 1];
  a.out = fr_declare_result(r);
  r->g->kernel->flops =
      fr_times(fr_shape_count(r->g->pool, scores), fr_times(fr_plus(a.depth, a.feature_count), 2));
  return a;
}

fr_expr *fr_index_in_row(fr_attending *a, fr_expr row, fr_expr column) {
  for (int k = 0; k <= a->batch_rank; k++)
    a->index[k] = k == a->row_axis ? fr_plus(a->rows.start, row) : a->place[k];
  a->index[a->batch_rank + 1] = column;
  return a->index;
}

fr_expr *fr_index_in_batch(fr_attending *a, fr_expr first, fr_expr second, fr_expr third) {
  fr_index_in_row(a, fr_int(a->g->pool, 0), second);
  a->index[a->batch_rank] = first;
  a->index[a->batch_rank + 2] = third;
  return a->index;
}

int64_t fr_block_size(fr_expr extent, int64_t most, int64_t unit) {
  int64_t total = fr_max64(fr_min64(extent->high, INT32_MAX), 1);
  return fr_round_up(fr_ceil_div(total, fr_ceil_div(total, most)), unit);
}

// ---- The softmax

static fr_reg load(fr_attending *a, const fr_buffer *matrix, fr_expr row, fr_expr column) {
  return fr_gen_load(a->g, matrix, (fr_expr[]){row, column});
}

static void store(fr_attending *a, const fr_buffer *matrix, fr_expr row, fr_expr column, fr_reg x) {
  fr_gen_store(a->g, matrix, (fr_expr[]){row, column}, x);
}

void fr_fold_into(fr_gen *g, fr_reg cell, fr_op op, fr_reg x, const fr_sweep *sweep) {
  fr_reg so_far = fr_gen_get(g, cell), next = fr_gen_op(g, op, x, so_far);
  fr_gen_set(g, cell,
             sweep->is_partial ? fr_gen_select(g, fr_gen_active(g, NULL), next, so_far) : next);
}

// Scales and masks a row of products. Gives its greatest score, passing over NaN, which shows in
// the weights anyway.
static fr_reg finish_scores(fr_attending *a, fr_expr row) {
  fr_gen *g = a->g;
  fr_reg greatest = fr_gen_cell(g, fr_gen_number(g, a->dtype, -INFINITY), a->lanes);
  FR_VECTORS (g, j, fr_from_zero(a->keys.count), a->lanes) {
    fr_reg terms[FR_ATTENTION_OPERANDS];
    fr_index_in_row(a, row, fr_plus(a->keys.start, j.at));
    for (int i = FR_SCALE; i < FR_ATTENTION_OPERANDS; i++)
      terms[i] = fr_read_wide(a->r, a->node->in[i], a->index);
    fr_reg score = fr_gen_fma(g, load(a, a->scores, row, j.at), terms[FR_SCALE], terms[FR_BIAS]);
    score = fr_gen_select(g, terms[FR_KEEP], score, terms[FR_FILL]);
    store(a, a->scores, row, j.at, score);
    fr_fold_into(g, greatest, FR_MAX, score, &j);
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

// PyTorch and the GPUs' matrix units multiply narrow values by weights that are as narrow, and
// divide by the sum of the unrounded ones. Veltkamp's split rounds so, but keeps f32's range.
static fr_reg as_narrow_as_values(fr_attending *a, fr_reg weight) {
  int dropped = fr_float_digits(a->dtype) - fr_float_digits(a->node->dtype);
  if (!dropped) return weight;
  fr_reg spread = fr_gen_op_with(a->g, FR_MUL, weight, ldexp(1, dropped) + 1);
  return fr_gen_op(a->g, FR_SUB, spread, fr_gen_op(a->g, FR_SUB, spread, weight));
}

// Turns a row of scores into weights, and brings the row's sums to the same scale.
static void weigh(fr_attending *a, fr_expr row) {
  fr_gen *g = a->g;
  fr_expr at_greatest = fr_int(g->pool, GREATEST), at_weight = fr_int(g->pool, WEIGHT);
  fr_reg before = load(a, a->statistics, row, at_greatest);
  fr_reg greatest = fr_gen_op(g, FR_MAX, finish_scores(a, row), before);
  store(a, a->statistics, row, at_greatest, greatest);
  // While every score is -inf, shifting by 0 gives weights of 0 and not NaN.
  fr_reg zero = fr_gen_number(g, a->dtype, 0);
  fr_reg shift = fr_gen_select(g, fr_gen_op_with(g, FR_EQ, greatest, -INFINITY), zero, greatest);
  fr_reg total = fr_gen_cell(g, zero, a->lanes);
  FR_VECTORS (g, j, fr_from_zero(a->keys.count), a->lanes) {
    fr_reg weight = exp_of_difference(g, load(a, a->scores, row, j.at), shift);
    store(a, a->scores, row, j.at, as_narrow_as_values(a, weight));
    fr_fold_into(g, total, FR_ADD, weight, &j);
  }
  fr_reg decay = exp_of_difference(g, before, shift);
  fr_reg added = fr_gen_across(g, FR_ADD, fr_gen_get(g, total));
  store(a, a->statistics, row, at_weight,
        fr_gen_fma(g, load(a, a->statistics, row, at_weight), decay, added));
  FR_VECTORS (g, j, fr_from_zero(a->sums->shape.dim[1]), a->lanes)
    store(a, a->sums, row, j.at, fr_gen_op(g, FR_MUL, load(a, a->sums, row, j.at), decay));
}

static void write_row(fr_attending *a, fr_expr row) {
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
  FR_VECTORS (g, j, fr_from_zero(a->features.count), a->lanes) {
    fr_reg mean = fr_gen_op(g, FR_MUL, load(a, a->sums, row, j.at), inverse);
    fr_provide(a->r, a->node, fr_gen_select(g, is_zeroed, zero, mean));
    fr_index_in_row(a, row, fr_plus(a->features.start, j.at));
    fr_gen_store(g, a->out, a->index, fr_read(a->r, a->r->group->job.value, a->index));
  }
}

// ---- Masked keys. A block is cut after the last key that any of its rows gives a weight, which
// skips what lies above a causal mask's diagonal, padding at the end and a cache's unused part.

static fr_reg mask_at(fr_attending *a, fr_expr row, fr_expr key) {
  return fr_read_mask(a->r, fr_index_in_row(a, row, fr_plus(a->keys.start, key)));
}

// The one that holds for every row.
static fr_reg masking_limit(fr_attending *a) {
  fr_gen *g = a->g;
  fr_reg limit = fr_gen_cell(g, fr_gen_number(g, a->dtype, 0), 1);
  FR_FOR (g, row, a->rows.count) {
    fr_reg first = mask_at(a, row, fr_int(g->pool, 0));
    fr_reg best =
        fr_gen_op(g, FR_MAX, first, load(a, a->statistics, row, fr_int(g->pool, GREATEST)));
    fr_reg own = fr_masking_limit(a->r, best);
    fr_gen_set(g, limit, fr_gen_op(g, FR_MIN, own, fr_gen_get(g, limit)));
  }
  return fr_gen_get(g, limit);
}

// Whether the kernel itself can see that `x` is the same in all rows.
static bool is_alike_in_rows(const fr_attending *a, fr_value x) {
  return fr_is_member(a->r->group, x) && !fr_has_axis(fr_varying_axes(x), a->row_axis);
}

// Whether a mask is a formula that keeps in each row all that it keeps in the one before.
static bool only_widens(const fr_attending *a, fr_value keep) {
  fr_expr test = keep->op == FR_IOTA ? fr_inequality_of(keep->is.formula) : NULL;
  fr_expr row = fr_axis(a->row_axis, keep->shape.dim[a->row_axis]);
  fr_expr slope = test && !fr_is_constant(row) ? fr_slope(test, row) : NULL;
  return slope && slope->low >= 0 && fr_is_member(a->r->group, keep);
}

// Under a mask that only widens, the first row and the last have all the scores that any row has.
static fr_reg has_weight(fr_attending *a, fr_range keys, fr_reg limit) {
  fr_gen *g = a->g;
  const fr_value *in = a->node->in;
  bool ends_tell = is_alike_in_rows(a, in[FR_BIAS]) && is_alike_in_rows(a, in[FR_FILL]) &&
                   (is_alike_in_rows(a, in[FR_KEEP]) || only_widens(a, in[FR_KEEP]));
  fr_reg one = fr_gen_number(g, FR_I32, 1), zero = fr_gen_number(g, FR_I32, 0);
  fr_reg any = fr_gen_cell(g, zero, KEYS_TESTED_AT_ONCE);
  FR_VECTORS (g, j, keys, KEYS_TESTED_AT_ONCE) {
    FR_FOR (g, row, ends_tell ? fr_int(g->pool, 1) : a->rows.count) {
      for (int end = 0; end <= ends_tell; end++) {
        fr_reg mask = mask_at(a, end ? fr_minus(a->rows.count, 1) : row, j.at);
        fr_reg counts = fr_gen_select(g, fr_gen_op(g, FR_LE, mask, limit), zero, one);
        fr_fold_into(g, any, FR_OR, counts, &j);
      }
    }
  }
  return fr_gen_op(g, FR_LT, zero, fr_gen_across(g, FR_OR, fr_gen_get(g, any)));
}

// Searches from the block's end, so one with nothing masked costs one test.
static fr_expr count_needed_keys(fr_attending *a) {
  fr_gen *g = a->g;
  fr_reg limit = masking_limit(a);
  fr_expr runs = fr_over_up(a->keys.count, KEYS_TESTED_AT_ONCE);
  fr_reg needed = fr_gen_cell(g, fr_gen_number(g, FR_I64, 0), 1);
  FR_FOR (g, step, runs) {
    FR_WHEN (g, is_unsettled, fr_gen_op_with(g, FR_EQ, fr_gen_get(g, needed), 0)) {
      fr_expr run = fr_minus(fr_minus(runs, 1), step);
      fr_reg counts = has_weight(a, fr_piece(run, KEYS_TESTED_AT_ONCE, a->keys.count), limit);
      fr_reg through = fr_gen_index(g, fr_plus(run, 1));
      fr_gen_set(g, needed, fr_gen_select(g, counts, through, fr_gen_get(g, needed)));
    }
  }
  fr_expr most = fr_int(g->pool, fr_ceil_div(a->span, KEYS_TESTED_AT_ONCE) + 1);
  fr_expr kept = fr_gen_clamped_index(g, fr_gen_get(g, needed), most);
  return fr_least(fr_times(kept, KEYS_TESTED_AT_ONCE), a->keys.count);
}

// ---- A task

static void attend_to_block(fr_attending *a) {
  a->score(a);
  FR_FOR (a->g, row, a->rows.count) weigh(a, row);
  a->add_up(a);
}

void fr_attend(fr_attending *a) {
  fr_gen *g = a->g;
  bool skips = fr_may_skip_keys(a->r);
  // Where the counts are tangled formulas, or the keys are taken out of order, the checker could
  // not tell which scores were written.
  bool is_tangled =
      skips || !a->node->is.panel || a->query_count->weight > 2 || a->key_count->weight > 2;
  a->scores = fr_gen_matrix(g, a->dtype, a->height, a->span, a->lanes, is_tangled);
  a->sums = fr_gen_matrix(g, a->dtype, a->height, a->width, a->lanes, true);
  a->statistics = fr_gen_matrix(g, a->dtype, a->height, STATISTICS, 1, true);
  FR_FOR (g, row, a->rows.count)
    store(a, a->statistics, row, fr_int(g->pool, GREATEST), fr_gen_number(g, a->dtype, -INFINITY));
  FR_FOR (g, block, fr_over_up(a->key_count, a->span)) {
    a->keys = fr_piece(block, a->span, a->key_count);
    if (skips) {
      a->keys.count = count_needed_keys(a);
      fr_reg zero = fr_gen_number(g, FR_I64, 0);
      FR_WHEN (g, is_needed, fr_gen_op(g, FR_LT, zero, fr_gen_index(g, a->keys.count)))
        attend_to_block(a);
    } else {
      attend_to_block(a);
    }
  }
  FR_FOR (g, row, a->rows.count) write_row(a, row);
}
