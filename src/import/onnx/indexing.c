// indexing.c: ONNX's gathers and scatters, and its tensors made of positions.
#include "ops/indexing.h"

#include "import/onnx/table.h"
#include "ops/arithmetic.h"
#include "ops/views.h"

static fr_value data(const fr_call *call) { return fr_get_tensor(call, "data"); }
static fr_value indices(const fr_call *call) { return fr_get_tensor(call, "indices"); }
static int axis_of(const fr_call *call) {
  return fr_get_axis(call, "axis", data(call)->shape.rank);
}

static fr_value gather(fr_builder *b, fr_call *call) {
  return fr_take(b, data(call), axis_of(call), indices(call));
}

static fr_value gather_elements(fr_builder *b, fr_call *call) {
  return fr_take_along(b, data(call), axis_of(call), indices(call));
}

static fr_value gather_nd(fr_builder *b, fr_call *call) {
  int64_t batch = fr_get_integer(call, "batch_dims");
  if (batch < 0 || batch > data(call)->shape.rank)
    return fr_reject(b, FR_INVALID, "batch_dims is out of range");
  return fr_take_tuples(b, data(call), indices(call), (int)batch);
}

// Only the op that scatters along an axis has that attribute.
static fr_value put(fr_builder *b, const fr_call *call, fr_value x, fr_value updates,
                    fr_combine combine) {
  if (fr_has(call, "axis"))
    return fr_put_along(b, x, axis_of(call), indices(call), updates, combine);
  return fr_put_tuples(b, x, indices(call), updates, combine);
}

// The element that was there counts too. A mean of integers is rounded down.
static fr_value scatter_mean(fr_builder *b, const fr_call *call, fr_value x, fr_value updates) {
  fr_dtype dtype = x->dtype, wide = fr_is_float(dtype) ? FR_F64 : FR_I64;
  fr_value one = fr_integer(b, wide, 1), ones = fr_broadcast(b, one, &x->shape);
  fr_value counts = put(b, call, ones, fr_broadcast(b, one, &updates->shape), FR_COMBINE_ADD);
  x = fr_cast(b, x, wide);
  fr_value sums = put(b, call, x, fr_cast(b, updates, wide), FR_COMBINE_ADD);
  if (wide == FR_I64) sums = fr_sub(b, sums, fr_floored_remainder(b, sums, counts));
  return fr_cast(b, fr_div(b, sums, counts), dtype);
}

static fr_value scatter(fr_builder *b, fr_call *call) {
  static const fr_combine combines[] = {FR_COMBINE_REPLACE, FR_COMBINE_ADD, FR_COMBINE_MUL,
                                        FR_COMBINE_MIN, FR_COMBINE_MAX};
  fr_value x = data(call), updates = fr_get_tensor(call, "updates");
  size_t choice = (size_t)fr_get_choice(call, "reduction", "none|add|mul|min|max|mean");
  if (choice >= FR_COUNT(combines)) return scatter_mean(b, call, x, updates);
  fr_combine combine = combines[choice];
  if (x->dtype == FR_BOOL && combine == FR_COMBINE_ADD) combine = FR_COMBINE_MAX;
  if (x->dtype == FR_BOOL && combine == FR_COMBINE_MUL) combine = FR_COMBINE_MIN;
  return put(b, call, x, updates, combine);
}

// Each sample's update goes along the axis from its own start.
static fr_value tensor_scatter(fr_builder *b, fr_call *call) {
  fr_value cache = data(call), update = fr_get_tensor(call, "update");
  int axis = axis_of(call), rank = cache->shape.rank;
  if (axis == 0) return fr_reject(b, FR_INVALID, "the axis cannot be that of the batch");
  fr_shape shape = cache->shape;
  shape.dim[axis] = fr_dim(b, update, axis);
  fr_value places = fr_positions(b, rank, axis, shape.dim[axis]);
  if (indices(call)) places = fr_add(b, places, fr_as_line(b, indices(call), rank, 0));
  if (fr_get_choice(call, "mode", "linear|circular"))
    places = fr_floored_remainder(b, places, fr_size_scalar(b, cache->shape.dim[axis]));
  return fr_put_along(b, cache, axis, fr_broadcast(b, places, &shape), update, FR_COMBINE_REPLACE);
}

static fr_value reverse_sequence(fr_builder *b, fr_call *call) {
  fr_value x = data(call);
  int rank = x->shape.rank, time = fr_get_axis(call, "time_axis", rank);
  int batch = fr_get_axis(call, "batch_axis", rank);
  fr_value lengths = fr_as_line(b, fr_get_tensor(call, "sequence_lens"), rank, batch);
  return fr_reverse_prefixes(b, x, time, lengths);
}

static fr_value compress(fr_builder *b, fr_call *call) {
  fr_value chosen = fr_nonzero_positions(b, fr_get_tensor(call, "condition"));
  if (fr_has(call, "axis")) return fr_take(b, data(call), axis_of(call), chosen);
  return fr_take(b, fr_as_line(b, data(call), 1, 0), 0, chosen);
}

static fr_value range(fr_builder *b, fr_call *call) {
  fr_dtype dtype = fr_get_tensor(call, "start")->dtype;
  fr_value start = fr_get_scalar(call, "start", dtype), limit = fr_get_scalar(call, "limit", dtype);
  return fr_range(b, start, limit, fr_get_scalar(call, "delta", dtype));
}

static fr_value trilu(fr_builder *b, fr_call *call) {
  fr_value x = data(call);
  if (!fr_need_rank(b, x, 2, FR_MAX_RANK, "the input")) return b->poison;
  fr_expr k = fr_has(call, "k") ? fr_get_size(call, "k") : fr_size(b, 0);
  bool is_upper = fr_get_flag(call, "upper");
  fr_value is_kept =
      fr_band(b, fr_dim(b, x, -2), fr_dim(b, x, -1), is_upper ? k : NULL, is_upper ? NULL : k);
  return fr_keep_where(b, is_kept, x, 0);
}

static fr_value eye_like(fr_builder *b, fr_call *call) {
  fr_value x = data(call);
  if (!fr_need_rank(b, x, 2, 2, "the input")) return b->poison;
  fr_expr k = fr_get_size(call, "k");
  fr_dtype dtype = fr_get_onnx_dtype(call, "dtype", x->dtype);
  return fr_cast(b, fr_band(b, x->shape.dim[0], x->shape.dim[1], k, k), dtype);
}

// The indices and the depth may be floats.
static fr_value one_hot(fr_builder *b, fr_call *call) {
  int axis = fr_get_axis(call, "axis", indices(call)->shape.rank + 1);
  fr_expr depth = fr_checked_size(b, fr_scalar_as_size(b, fr_get_tensor(call, "depth")));
  fr_value places = fr_cast(b, indices(call), FR_I64);
  if (call->version >= 11) places = fr_wrap_indices(b, places, depth);
  fr_value values = fr_reshape(b, fr_get_tensor(call, "values"), &(fr_shape){1, {fr_size(b, 2)}});
  fr_value off = fr_pick(b, values, 0, fr_size(b, 0)), on = fr_pick(b, values, 0, fr_size(b, 1));
  return fr_select(b, fr_one_hot(b, places, axis, depth), on, off);
}

const fr_row fr_onnx_indexing[] = {
    {"Compress", 9, "data, condition; axis?", .lower = compress},
    {"EyeLike", 9, "data; dtype?, k=0", .lower = eye_like},
    {"Gather", 1, "data, indices; axis=0", .lower = gather},
    {"GatherElements", 11, "data, indices; axis=0", .lower = gather_elements},
    {"GatherND", 11, "data, indices; batch_dims=0", .lower = gather_nd},
    {"NonZero", 9, "data", .unary = fr_nonzero},
    {"OneHot", 9, "indices, depth, values; axis=-1", .lower = one_hot},
    {"Range", 11, "start, limit, delta; stash_type?", .lower = range, .widens = true},
    {"ReverseSequence", 10, "data, sequence_lens; batch_axis=1, time_axis=0",
     .lower = reverse_sequence},
    {"Scatter", 9, "data, indices, updates; axis=0, reduction=none", .lower = scatter},
    {"ScatterElements", 11, "data, indices, updates; axis=0, reduction=none", .lower = scatter},
    {"ScatterND", 11, "data, indices, updates; reduction=none", .lower = scatter},
    {"TensorScatter", 24, "data, update, indices?; axis=-2, mode=linear", .lower = tensor_scatter},
    {"Trilu", 14, "data, k?; upper=1", .lower = trilu},
    {0},
};
