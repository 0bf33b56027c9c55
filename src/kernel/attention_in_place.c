// attention_in_place.c: the schedule of attention for few queries, as in decoding, whose cost is
// that of reading the keys and values. It reads them where they are, with vectors along their
// features. A task's rows are one query of each of the heads that share a key and a value, or else
// a few queries. A block's keys are taken from its four quarters in turn, since a core reads
// several streams from memory faster than one, and faster than with prefetch instructions.
#include "base/integer.h"
#include "graph/builder.h"
#include "kernel/attention_parts.h"
#include "kernel/generators.h"

enum { BLOCK_KEYS = 256, BLOCK_FEATURES = 512, MOST_ROWS = 8, MOST_UNROLLED = 32 };
enum { STREAMS = 4, STEPS_AT_ONCE = 4 };

// Keys of the present block that are worked on together: `first`, and each `gap` on from that.
typedef struct {
  fr_expr first, gap;
  int count;
} key_set;

static fr_expr key_in(key_set keys, int number) {
  return fr_plus(keys.first, fr_times(keys.gap, number));
}

// How many keys each stream has. The few that are left come after them.
static fr_expr stream_length(const fr_attending *a) {
  bool is_short = a->r->is_plain || a->key_count->high < (int64_t)STREAMS * STEPS_AT_ONCE;
  return is_short ? fr_int(a->g->pool, 0) : fr_over(a->keys.count, STREAMS);
}

static fr_range keys_left(const fr_attending *a) {
  fr_expr streamed = fr_times(stream_length(a), STREAMS);
  return (fr_range){streamed, fr_minus(a->keys.count, streamed)};
}

static fr_reg read_shared(fr_attending *a, int operand, fr_expr key, fr_expr feature) {
  return fr_read_wide(a->r, a->node->in[operand],
                      fr_index_in_batch(a, fr_plus(a->keys.start, key), feature, NULL));
}

// ---- Scores

typedef fr_reg score_cells[MOST_ROWS][STREAMS];

static void multiply_features(fr_attending *a, score_cells cells, key_set keys, fr_expr feature,
                              bool is_partial) {
  fr_gen *g = a->g;
  fr_reg queries[MOST_ROWS] = {0};
  for (int row = 0; row < a->height; row++)
    queries[row] = fr_read_wide(a->r, a->node->in[FR_QUERY],
                                fr_index_in_row(a, fr_int(g->pool, row), feature));
  for (int i = 0; i < keys.count; i++) {
    fr_reg key = read_shared(a, FR_KEY, key_in(keys, i), feature);
    for (int row = 0; row < a->height; row++) {
      fr_reg so_far = fr_gen_get(g, cells[row][i]), next = fr_gen_fma(g, queries[row], key, so_far);
      fr_gen_set(g, cells[row][i],
                 is_partial ? fr_gen_select(g, fr_gen_active(g, NULL), next, so_far) : next);
    }
  }
}

static void score_keys(fr_attending *a, key_set keys, int64_t unrolled) {
  fr_gen *g = a->g;
  score_cells cells = {0};
  for (int row = 0; row < a->height; row++)
    for (int i = 0; i < keys.count; i++)
      cells[row][i] = fr_gen_cell(g, fr_gen_number(g, a->dtype, 0), a->lanes);
  FR_LANES (g, lane, fr_int(g->pool, a->lanes), a->lanes)
    for (int64_t at = 0; at < unrolled; at += a->lanes)
      multiply_features(a, cells, keys, fr_plus(lane, at), false);
  fr_range rest = {fr_int(g->pool, unrolled), fr_minus(a->depth, unrolled)};
  FR_VECTORS (g, j, rest, a->lanes) multiply_features(a, cells, keys, j.at, j.is_partial);
  for (int row = 0; row < a->height; row++)
    for (int i = 0; i < keys.count; i++)
      fr_gen_store(g, a->scores, (fr_expr[]){fr_int(g->pool, row), key_in(keys, i)},
                   fr_gen_across(g, FR_ADD, fr_gen_get(g, cells[row][i])));
}

static void score(fr_attending *a) {
  fr_gen *g = a->g;
  int together = STREAMS;
  while (together > 1 && a->height * (together + 1) >= a->r->machine->vector_registers)
    together /= 2;
  // With few sums to work on, a loop over the features would be most of the work.
  int64_t vectors = a->height * together < MOST_ROWS ? fr_size_if_known(a->depth) / a->lanes : 0;
  fr_expr length = stream_length(a);
  if (!fr_is(length, 0)) {
    FR_FOR (g, step, length)
      for (int i = 0; i < STREAMS; i += together)
        score_keys(a, (key_set){fr_plus(step, fr_times(length, i)), length, together},
                   fr_min64(vectors, MOST_UNROLLED) * a->lanes);
  }
  fr_range left = keys_left(a);
  FR_FOR (g, key, left.count) score_keys(a, (key_set){fr_plus(left.start, key), length, 1}, 0);
}

// ---- Sums of values

// How many features are summed at once. Each vector of them takes a register for each row's sum,
// and one for the value if several rows use that.
static int features_at_once(const fr_attending *a) {
  int64_t each = a->height + (a->height > 1);
  int vectors = 1;
  while (!a->r->is_plain && each * 2 * vectors < a->r->machine->vector_registers &&
         fr_is(fr_modulo(a->features.count, (int64_t)2 * vectors * a->lanes), 0))
    vectors *= 2;
  return vectors * a->lanes;
}

// Adds the values of `steps` sets of keys, each one on from the last.
static void add_values(fr_attending *a, key_set keys, fr_expr steps) {
  fr_gen *g = a->g;
  int width = features_at_once(a);
  FR_VECTORS (g, j, fr_from_zero(a->features.count), width) {
    fr_reg cells[MOST_ROWS] = {0};
    for (int row = 0; row < a->height; row++)
      cells[row] =
          fr_gen_cell(g, fr_gen_load(g, a->sums, (fr_expr[]){fr_int(g->pool, row), j.at}), width);
    FR_FOR (g, step, steps) {
      for (int i = 0; i < keys.count; i++) {
        fr_expr key = fr_plus(key_in(keys, i), step);
        fr_reg value = read_shared(a, FR_VALUE, key, fr_plus(a->features.start, j.at));
        for (int row = 0; row < a->height; row++) {
          fr_reg weight = fr_gen_load(g, a->scores, (fr_expr[]){fr_int(g->pool, row), key});
          fr_gen_set(g, cells[row], fr_gen_fma(g, weight, value, fr_gen_get(g, cells[row])));
        }
      }
    }
    for (int row = 0; row < a->height; row++)
      fr_gen_store(g, a->sums, (fr_expr[]){fr_int(g->pool, row), j.at}, fr_gen_get(g, cells[row]));
  }
}

// All the features of a few keys come before the next few, so memory is read nearly in order.
static void add_up(fr_attending *a) {
  fr_expr length = stream_length(a);
  if (!fr_is(length, 0)) {
    FR_FOR (a->g, piece, fr_over_up(length, STEPS_AT_ONCE)) {
      fr_range steps = fr_piece(piece, STEPS_AT_ONCE, length);
      add_values(a, (key_set){steps.start, length, STREAMS}, steps.count);
    }
  }
  fr_range left = keys_left(a);
  add_values(a, (key_set){left.start, length, 1}, left.count);
}

// ---- Tasks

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
  a.span = fr_block_size(a.key_count, BLOCK_KEYS, a.lanes);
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
