// ngrams.c: ONNX's TfIdfVectorizer, on integers.
#include "import/onnx/table.h"
#include "ops/arithmetic.h"
#include "ops/indexing.h"
#include "ops/reductions.h"
#include "ops/views.h"

// How often each of the n-grams, [count, n], occurs in each row of x, with its items up to
// `strides` apart. The comparisons are laid out as [rows, n-grams, strides, starts, items].
static fr_value occurrences(fr_builder *b, fr_value x, fr_value ngrams, fr_expr strides) {
  fr_expr length = fr_dim(b, x, 1), n = fr_dim(b, ngrams, 1);
  fr_value stride = fr_shift(b, fr_positions(b, 4, 1, fr_least(strides, length)), 1);
  fr_value places = fr_mul(b, stride, fr_positions(b, 4, 3, n));
  places = fr_add(b, places, fr_positions(b, 4, 2, length));
  fr_value is_inside = fr_lt(b, places, fr_size_scalar(b, length));
  fr_value items = fr_take(b, x, 1, fr_keep_where(b, is_inside, places, 0));
  fr_value wanted = fr_insert_axis(b, fr_insert_axis(b, ngrams, 1), 1);
  fr_value matches = fr_minimum(b, fr_and(b, is_inside, fr_eq(b, items, wanted)), fr_only_axis(4));
  fr_axes inner = fr_axis_range(2, 5);
  return fr_drop_axes(b, fr_sum(b, fr_cast(b, matches, FR_F32), inner), inner);
}

// The same for every n-gram in the pool, which has those of each length together.
static fr_value count_pool(fr_builder *b, const fr_call *call, fr_value x) {
  fr_value pool = fr_get_list(call, "pool_int64s");
  fr_sizes starts = fr_get_sizes(call, "ngram_counts");
  int64_t shortest = fr_get_integer(call, "min_gram_length");
  int64_t longest = fr_get_integer(call, "max_gram_length");
  fr_expr strides = fr_plus(fr_checked_size(b, fr_get_size(call, "max_skip_count")), 1);
  fr_value *counts = FR_NEW(b->arena, fr_value, starts.count);
  for (int n = 1; n <= starts.count; n++) {
    fr_expr start = fr_checked_size(b, starts.at[n - 1]);
    fr_expr end = n < starts.count ? fr_checked_size(b, starts.at[n]) : fr_dim(b, pool, 0);
    fr_value items = fr_span(b, pool, 0, start, fr_minus(end, start));
    fr_value ngrams =
        fr_reshape_inferring(b, items, (fr_sizes){(fr_expr[]){fr_size(b, -1), fr_size(b, n)}, 2});
    fr_expr searched = n == 1 ? fr_size(b, 1) : strides;
    counts[n - 1] = occurrences(b, x, ngrams, fr_times(searched, n >= shortest && n <= longest));
  }
  return fr_concat(b, counts, starts.count, 1);
}

static fr_value vectorize(fr_builder *b, fr_call *call) {
  enum { TF, IDF };
  fr_value x = fr_get_tensor(call, "X"), weights = fr_get_list(call, "weights");
  int mode = fr_get_choice(call, "mode", "TF|IDF|TFIDF");
  if (!fr_need_rank(b, x, 1, 2, "the input")) return b->poison;
  fr_value rows = fr_cast(b, fr_merge_axes(b, x, 0, x->shape.rank - 1), FR_I64);
  fr_value counts = count_pool(b, call, rows);
  if (mode == IDF) counts = fr_with_number(b, FR_MIN, counts, 1);
  if (mode != TF && weights) counts = fr_mul(b, counts, weights);

  fr_sizes columns = fr_get_sizes(call, "ngram_indexes");
  fr_shape shape = {2, {fr_dim(b, rows, 0), fr_size(b, 0)}};
  for (int i = 0; i < columns.count; i++)
    shape.dim[1] = fr_greatest(shape.dim[1], fr_plus(fr_checked_size(b, columns.at[i]), 1));
  fr_value places = fr_broadcast(b, fr_get_list(call, "ngram_indexes"), &counts->shape);
  fr_value zeros = fr_broadcast(b, fr_number(b, FR_F32, 0), &shape);
  fr_value y = fr_put_along(b, zeros, 1, places, counts, FR_COMBINE_ADD);
  return x->shape.rank == 1 ? fr_as_line(b, y, 1, 0) : y;
}

const fr_row fr_onnx_ngrams[] = {
    {"TfIdfVectorizer", 9,
     "X; max_gram_length, max_skip_count, min_gram_length, mode, ngram_counts, ngram_indexes, "
     "pool_int64s, weights?",
     .lower = vectorize},
    {0},
};
