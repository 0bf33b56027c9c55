// reductions.c: ONNX's reductions, running sums, TopK and Unique.
#include "ops/reductions.h"

#include "import/onnx/table.h"
#include "ops/indexing.h"
#include "ops/selection.h"

static fr_value data(const fr_call *call) { return fr_get_tensor(call, "data"); }

static fr_value reduce(fr_builder *b, fr_call *call) {
  int rank = data(call)->shape.rank;
  fr_sizes axes = fr_get_axes(call, "axes", rank);
  if (axes.count == 0 && !fr_get_flag(call, "noop_with_empty_axes")) axes = fr_first_axes(b, rank);
  fr_value reduced = fr_reduce_listed(b, call->row->along, data(call), axes);
  return fr_get_flag(call, "keepdims") || b->status != FR_OK ? reduced
                                                             : fr_squeeze(b, reduced, axes);
}

static fr_value position_of_extreme(fr_builder *b, fr_call *call) {
  int axis = fr_get_axis(call, "axis", data(call)->shape.rank);
  bool takes_last = fr_get_flag(call, "select_last_index");
  fr_value position = fr_position_of_extreme(b, data(call), axis, call->row->combine, takes_last);
  return fr_get_flag(call, "keepdims") ? position : fr_drop_axes(b, position, fr_only_axis(axis));
}

static fr_value accumulate(fr_builder *b, fr_call *call) {
  bool is_exclusive = fr_get_flag(call, "exclusive"), is_reversed = fr_get_flag(call, "reverse");
  return fr_accumulate(b, data(call), fr_get_size(call, "axis"), call->row->combine, is_exclusive,
                       is_reversed);
}

static fr_value log_cumulative_sum_exp(fr_builder *b, fr_call *call) {
  return fr_log_cumulative_sum_exp(b, data(call),
                                   fr_get_axis(call, "axis", data(call)->shape.rank));
}

// The result is sorted whether or not that is asked for.
static fr_value top_k(fr_builder *b, fr_call *call) {
  int axis = fr_get_axis(call, "axis", data(call)->shape.rank);
  fr_combine extreme = fr_get_flag(call, "largest") ? FR_COMBINE_MAX : FR_COMBINE_MIN;
  fr_expr count = fr_checked_size(b, fr_get_size(call, "k"));
  fr_value positions = fr_top_positions(b, data(call), axis, count, extreme);
  fr_give(call, 1, positions);
  return fr_take_along(b, data(call), axis, positions);
}

static fr_value unique(fr_builder *b, fr_call *call) {
  fr_value x = fr_has(call, "axis") ? data(call) : fr_as_line(b, data(call), 1, 0);
  int axis = fr_has(call, "axis") ? fr_get_axis(call, "axis", x->shape.rank) : 0;
  fr_distinct found = fr_distinct_slices(b, x, axis, fr_get_flag(call, "sorted"));
  fr_give(call, 1, found.firsts);
  fr_give(call, 2, found.groups);
  fr_give(call, 3, found.counts);
  return fr_take(b, x, axis, found.firsts);
}

// The axes were an attribute, and became an input at the opset `moved`.
#define REDUCTION(name, moved, function)                                                           \
  {                                                                                                \
      name,                                                                                        \
      1,                                                                                           \
      "data; axes?, keepdims=1, noop_with_empty_axes=0",                                           \
      reduce,                                                                                      \
      .along = (function),                                                                         \
      .widens = true},                                                                             \
  {                                                                                                \
    name, moved, "data, axes?; keepdims=1, noop_with_empty_axes=0", reduce, .along = (function),   \
        .widens = true                                                                             \
  }

#define POSITION "data; axis=0, keepdims=1, select_last_index=0"
#define RUNNING "data, axis; exclusive=0, reverse=0"

const fr_row fr_onnx_reductions[] = {
    {"ArgMax", 1, POSITION, .lower = position_of_extreme, .combine = FR_COMBINE_MAX},
    {"ArgMin", 1, POSITION, .lower = position_of_extreme, .combine = FR_COMBINE_MIN},
    {"CumProd", 26, RUNNING, .lower = accumulate, .combine = FR_COMBINE_MUL},
    {"CumSum", 11, RUNNING, .lower = accumulate, .combine = FR_COMBINE_ADD},
    {"LogCumSumExp", 29, "data; axis=0", .lower = log_cumulative_sum_exp, .widens = true},
    REDUCTION("ReduceL1", 18, fr_l1_norm),
    REDUCTION("ReduceL2", 18, fr_l2_norm),
    REDUCTION("ReduceLogSum", 18, fr_log_sum),
    REDUCTION("ReduceLogSumExp", 18, fr_log_sum_exp),
    REDUCTION("ReduceMax", 18, fr_maximum),
    REDUCTION("ReduceMean", 18, fr_mean),
    REDUCTION("ReduceMin", 18, fr_minimum),
    REDUCTION("ReduceProd", 18, fr_product),
    REDUCTION("ReduceSum", 13, fr_sum),
    REDUCTION("ReduceSumSquare", 18, fr_sum_of_squares),
    {"TopK", 1, "data; k, axis=-1, largest=1", .lower = top_k},
    {"TopK", 10, "data, k; axis=-1, largest=1, sorted?", .lower = top_k},
    {"Unique", 11, "data; axis?, sorted=1", .lower = unique},
    {0},
};
