// attention_parts.h: what the schedules of attention share. A task takes a block of rows of the
// scores and streams blocks of keys past it. For each row it keeps the greatest score so far, the
// sum of the weights, and the weighted sum of the values; when the greatest grows, both sums are
// scaled down to match. It divides once, at the end.
#ifndef FR_KERNEL_ATTENTION_PARTS_H
#define FR_KERNEL_ATTENTION_PARTS_H

#include "kernel/loops.h"

typedef struct fr_attending fr_attending;

// Emits one of the two products for the present blocks.
typedef void fr_attention_product(fr_attending *a);

struct fr_attending {
  fr_reader *r;
  fr_gen *g;
  fr_value node;
  fr_dtype dtype; // that it computes in
  int lanes, batch_rank;
  fr_expr query_count, key_count, depth, feature_count;
  const fr_buffer *out;

  // The schedule sets these.
  fr_expr place[FR_MAX_RANK];   // the task's batch and query, but for `row_axis`
  int row_axis;                 // along which a task's rows lie: the queries', or a batch axis
  fr_range rows, features;      // of the task
  int64_t height, span, width;  // the most rows, keys and features in a block
  fr_attention_product *score;  // fills `scores` with the products of queries and keys
  fr_attention_product *add_up; // adds the values, weighted by `scores`, to `sums`

  const fr_buffer *scores, *sums, *statistics; // each has a row for each of the task's
  fr_range keys;                               // of the present block
  fr_expr index[FR_MAX_RANK + 1];
};

// Declares the result, and fills in all that follows from the node.
fr_attending fr_start_attending(fr_reader *r, int lanes);
// Emits the body of a task.
void fr_attend(fr_attending *a);

// The index [batch..., query, column] of one of the task's rows. It lasts until the next call.
fr_expr *fr_index_in_row(fr_attending *a, fr_expr row, fr_expr column);
// Likewise [batch..., first, second, third] for a key or a value, which all those rows share.
fr_expr *fr_index_in_batch(fr_attending *a, fr_expr first, fr_expr second, fr_expr third);

// Combines `x` into a cell, leaving out the lanes that are out of range.
void fr_fold_into(fr_gen *g, fr_reg cell, fr_op op, fr_reg x, const fr_sweep *sweep);
// A whole number of `unit`s: about `most`, or just enough for `extent` if that is less.
int64_t fr_block_size(fr_expr extent, int64_t most, int64_t unit);

#endif
