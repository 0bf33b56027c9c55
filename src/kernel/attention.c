// attention.c: the schedule of attention for many queries. Both products go through the register
// tile, over keys and values that have been cut into panels.
#include "kernel/attention_parts.h"
#include "kernel/generators.h"
#include "kernel/tile.h"

enum { BLOCK_QUERIES = 36, BLOCK_KEYS = 256, BLOCK_FEATURES = 512 };

typedef struct {
  fr_attending shared; // first, so that the products find the rest
  fr_tile tile;
  fr_expr row, panel_number; // the present tile's first row in the block, and its panel
} tiled;

static fr_reg query(void *state, int row, fr_expr depth) {
  tiled *t = state;
  fr_attending *a = &t->shared;
  fr_expr *index = fr_index_in_row(a, fr_plus(t->row, row), depth);
  index[a->row_axis] = fr_least(index[a->row_axis], fr_minus(a->query_count, 1));
  return fr_read_wide(a->r, a->node->in[FR_QUERY], index);
}

static fr_reg key(void *state, fr_expr depth, fr_expr column) {
  tiled *t = state;
  fr_attending *a = &t->shared;
  return fr_read_wide(a->r, a->node->in[FR_KEY],
                      fr_index_in_batch(a, t->panel_number, depth, column));
}

static fr_reg weight(void *state, int row, fr_expr depth) {
  tiled *t = state;
  return fr_gen_load(t->shared.g, t->shared.scores, (fr_expr[]){fr_plus(t->row, row), depth});
}

static fr_reg value(void *state, fr_expr depth, fr_expr column) {
  tiled *t = state;
  fr_attending *a = &t->shared;
  fr_expr *index = fr_index_in_batch(a, t->panel_number, fr_plus(a->keys.start, depth), column);
  return fr_read_wide(a->r, a->node->in[FR_VALUE], index);
}

// Multiplies for every tile of the block of queries and every panel of `columns`.
static void multiply(tiled *t, const fr_product *product, const fr_buffer *into, fr_range columns,
                     fr_expr depth) {
  const fr_attending *a = &t->shared;
  fr_gen *g = a->g;
  int64_t width = a->node->is.panel;
  FR_FOR (g, panel, fr_over_up(columns.count, width)) {
    FR_FOR (g, tile, fr_over_up(a->rows.count, t->tile.rows)) {
      t->row = fr_times(tile, t->tile.rows);
      t->panel_number = fr_plus(fr_over(columns.start, width), panel);
      fr_sums sums = {into, t->row, fr_times(panel, width), .continues = into == a->sums};
      fr_gen_tile(g, product, sums, fr_int(g->pool, 1), fr_from_zero(depth));
    }
  }
}

static void score(fr_attending *a) {
  tiled *t = (tiled *)a;
  multiply(t, &(fr_product){t->tile, t, query, .right = key}, a->scores, a->keys, a->depth);
}

static void add_up(fr_attending *a) {
  tiled *t = (tiled *)a;
  multiply(t, &(fr_product){t->tile, t, weight, .right = value}, a->sums, a->features,
           a->keys.count);
}

void fr_generate_attention(fr_reader *r) {
  fr_gen *g = r->g;
  fr_value node = r->group->anchor;
  int64_t queries = r->is_plain ? 1 : fr_size_if_known(node->shape.dim[node->shape.rank - 2]);
  tiled t = {.tile = fr_choose_tile(r->machine, node->dtype, queries, 0, node->is.panel)};
  fr_attending *a = &t.shared;
  *a = fr_start_attending(r, t.tile.lanes);
  a->row_axis = a->batch_rank;
  a->height = fr_block_size(a->query_count, BLOCK_QUERIES, t.tile.rows);
  a->span = fr_block_size(a->key_count, BLOCK_KEYS, node->is.panel);
  a->width = fr_block_size(a->feature_count, BLOCK_FEATURES, node->is.panel);
  a->score = score;
  a->add_up = add_up;

  for (int k = 0; k < a->batch_rank; k++)
    a->place[k] = fr_gen_open(g, FR_DO_TASKS, "batch", node->shape.dim[k], 1);
  FR_PARALLEL (g, query_task, fr_over_up(a->query_count, a->height)) {
    FR_PARALLEL (g, feature_task, fr_over_up(a->feature_count, a->width)) {
      a->rows = fr_piece(query_task, a->height, a->query_count);
      a->features = fr_piece(feature_task, a->width, a->feature_count);
      fr_attend(a);
    }
  }
}
