// attention_in_place.c: the schedule of attention for few queries, as in decoding, whose cost is
// that of reading the keys and values. It reads them where they are, with vectors along their
// features. A task's rows are one query of each of the heads that share a key and a value, or else
// a few queries. While it works on one block of either, it fetches the next block of the other.
#include "base/integer.h"
#include "graph/builder.h"
#include "kernel/attention_parts.h"
#include "kernel/generators.h"

enum { BLOCK_KEYS = 64, BLOCK_FEATURES = 512, MOST_ROWS = 8, MOST_UNROLLED = 32 };

static fr_reg read_shared(fr_attending *a, int operand, fr_expr key, fr_expr feature) {
  return fr_read_wide(a->r, a->node->in[operand],
                      fr_index_in_batch(a, fr_plus(a->keys.start, key), feature, NULL));
}

// The cache lines of those features of a key or a value, if there is a known number of them.
static void fetch(fr_attending *a, int operand, fr_expr key, fr_range features) {
  fr_value x = a->node->in[operand];
  key = fr_plus(a->keys.start, key);
  const fr_access *access =
      fr_first_access(a->r, x, fr_index_in_batch(a, key, features.start, NULL));
  if (!access || a->r->is_plain) return;
  int64_t line = FR_CACHE_LINE / (int64_t)fr_dtype_size(access->buffer->dtype);
  for (int64_t at = 0; at < fr_min64(fr_size_if_known(features.count), BLOCK_FEATURES); at += line)
    fr_prefetch(a->r, x, fr_index_in_batch(a, key, fr_plus(features.start, at), NULL), NULL);
}

static void multiply_features(fr_attending *a, const fr_reg *cells, fr_expr key, fr_expr feature,
                              bool is_partial) {
  fr_gen *g = a->g;
  fr_reg shared = read_shared(a, FR_KEY, key, feature);
  for (int row = 0; row < a->height; row++) {
    fr_reg query = fr_read_wide(a->r, a->node->in[FR_QUERY],
                                fr_index_in_row(a, fr_int(g->pool, row), feature));
    fr_reg so_far = fr_gen_get(g, cells[row]), next = fr_gen_fma(g, query, shared, so_far);
    fr_gen_set(g, cells[row],
               is_partial ? fr_gen_select(g, fr_gen_active(g, NULL), next, so_far) : next);
  }
}

static void score(fr_attending *a) {
  fr_gen *g = a->g;
  int64_t unrolled = fr_min64(fr_size_if_known(a->depth) / a->lanes, MOST_UNROLLED) * a->lanes;
  fr_range rest = {fr_int(g->pool, unrolled), fr_minus(a->depth, unrolled)};
  FR_FOR (g, key, a->keys.count) {
    fetch(a, FR_VALUE, key, a->features);
    fr_reg cells[MOST_ROWS] = {0};
    for (int row = 0; row < a->height; row++)
      cells[row] = fr_gen_cell(g, fr_gen_number(g, a->dtype, 0), a->lanes);
    FR_LANES (g, lane, fr_int(g->pool, a->lanes), a->lanes)
      for (int64_t at = 0; at < unrolled; at += a->lanes)
        multiply_features(a, cells, key, fr_plus(lane, at), false);
    FR_VECTORS (g, j, rest, a->lanes) multiply_features(a, cells, key, j.at, j.is_partial);
    for (int row = 0; row < a->height; row++)
      fr_gen_store(g, a->scores, (fr_expr[]){fr_int(g->pool, row), key},
                   fr_gen_across(g, FR_ADD, fr_gen_get(g, cells[row])));
  }
}

// How many features are summed at once: as many as leave a few registers over.
static int features_at_once(const fr_attending *a) {
  int vectors = 1, room = a->r->machine->vector_registers * 3 / 4;
  while (!a->r->is_plain && a->height * 2 * vectors <= room &&
         fr_is(fr_modulo(a->features.count, (int64_t)2 * vectors * a->lanes), 0))
    vectors *= 2;
  return vectors * a->lanes;
}

static void add_up(fr_attending *a) {
  fr_gen *g = a->g;
  int width = features_at_once(a);
  FR_VECTORS (g, j, fr_from_zero(a->features.count), width) {
    fr_reg cells[MOST_ROWS] = {0};
    for (int row = 0; row < a->height; row++)
      cells[row] =
          fr_gen_cell(g, fr_gen_load(g, a->sums, (fr_expr[]){fr_int(g->pool, row), j.at}), width);
    fr_range these = {fr_substitute(j.at, g->lane, fr_int(g->pool, 0)), fr_int(g->pool, width)};
    FR_FOR (g, key, a->keys.count) {
      fetch(a, FR_KEY, fr_plus(key, a->span), these);
      fr_reg value = read_shared(a, FR_VALUE, key, fr_plus(a->features.start, j.at));
      for (int row = 0; row < a->height; row++) {
        fr_reg weight = fr_gen_load(g, a->scores, (fr_expr[]){fr_int(g->pool, row), key});
        fr_gen_set(g, cells[row], fr_gen_fma(g, weight, value, fr_gen_get(g, cells[row])));
      }
    }
    for (int row = 0; row < a->height; row++)
      fr_gen_store(g, a->sums, (fr_expr[]){fr_int(g->pool, row), j.at}, fr_gen_get(g, cells[row]));
  }
}

// The last axis of a static size above 1 along which keys and values stay the same.
static int choose_row_axis(const fr_attending *a) {
  fr_axes varying = fr_varying_axes(a->node->in[FR_KEY]) | fr_varying_axes(a->node->in[FR_VALUE]);
  for (int k = a->batch_rank - 1; k >= 0; k--)
    if (!fr_has_axis(varying, k) && fr_size_if_known(a->node->shape.dim[k]) > 1) return k;
  return a->batch_rank;
}

// The most rows that divide the axis evenly and still leave a task for each core.
static int64_t choose_height(const fr_attending *a) {
  int64_t extent = fr_size_if_known(a->node->shape.dim[a->row_axis]), rows = 1;
  for (int k = 0; k <= a->batch_rank; k++)
    rows = fr_saturating_mul(rows, fr_max64(a->node->shape.dim[k]->low, 1));
  int64_t height = a->r->is_plain ? 1 : fr_min64(extent, MOST_ROWS);
  while (height > 1 && (extent % height || rows / height < a->r->machine->cores)) height--;
  return fr_max64(height, 1);
}

void fr_generate_attention_in_place(fr_reader *r) {
  fr_gen *g = r->g;
  fr_attending a = fr_start_attending(r, fr_vector_lanes(r->machine, r->group->anchor->dtype));
  a.row_axis = choose_row_axis(&a);
  a.height = choose_height(&a);
  a.span = fr_block_size(a.key_count, BLOCK_KEYS, BLOCK_KEYS);
  a.width = fr_block_size(a.feature_count, BLOCK_FEATURES, a.lanes);
  a.score = score;
  a.add_up = add_up;

  for (int k = 0; k <= a.batch_rank; k++) {
    fr_expr extent = fr_over(a.node->shape.dim[k], k == a.row_axis ? a.height : 1);
    a.place[k] = fr_gen_open(g, FR_DO_TASKS, "task", extent, 1);
  }
  a.rows = (fr_range){fr_times(a.place[a.row_axis], a.height), fr_int(g->pool, a.height)};
  FR_PARALLEL (g, feature_task, fr_over_up(a.feature_count, a.width)) {
    a.features = fr_piece(feature_task, a.width, a.feature_count);
    fr_attend(&a);
  }
}
