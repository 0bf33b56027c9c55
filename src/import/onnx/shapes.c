// shapes.c: ONNX's constants, and its ops that reshape, cut, join and pad.
#include "base/integer.h"
#include "import/onnx/table.h"
#include "ops/views.h"

static fr_value data(const fr_call *call) { return fr_get_tensor(call, "data"); }

static bool has_one_for_each(fr_builder *b, const char *name, int count, int needed) {
  if (count != needed)
    fr_reject(b, FR_INVALID, "'%s' has %d values, but must have %d", name, count, needed);
  return b->status == FR_OK;
}

// The op's "axes", or the first `count` if it names none.
static fr_sizes axes_or_first(const fr_call *call, int count) {
  fr_sizes axes = fr_has(call, "axes") ? fr_get_sizes(call, "axes") : fr_first_axes(call->b, count);
  return fr_normal_axes(call->b, axes, data(call)->shape.rank);
}

// ---- Constants and sizes

static fr_value constant(fr_builder *b, fr_call *call) {
  static const char *const lists[] = {"value_int", "value_float", "value_ints", "value_floats"};
  if (call->attribute_count != 1) return fr_reject(b, FR_INVALID, "it must have exactly one value");
  for (size_t i = 0; i < FR_COUNT(lists); i++) {
    fr_value list = fr_get_list(call, lists[i]);
    if (list) return i < 2 ? fr_as_scalar(b, list) : list;
  }
  return fr_get_tensor(call, fr_has(call, "value") ? "value" : "sparse_value");
}

static fr_value constant_of_shape(fr_builder *b, fr_call *call) {
  fr_shape shape = fr_shape_of_sizes(b, fr_get_sizes(call, "shape"));
  fr_value value = fr_get_tensor(call, "value");
  return fr_broadcast(b, value ? fr_as_scalar(b, value) : fr_number(b, FR_F32, 0), &shape);
}

static int clamp_axis(int64_t axis, int rank) {
  return (int)fr_min64(fr_max64(axis < 0 ? axis + rank : axis, 0), rank);
}

static fr_value shape_of(fr_builder *b, fr_call *call) {
  const fr_shape *shape = &data(call)->shape;
  int start = clamp_axis(fr_get_integer(call, "start"), shape->rank);
  int end =
      fr_has(call, "end") ? clamp_axis(fr_get_integer(call, "end"), shape->rank) : shape->rank;
  return fr_size_vector(b, shape->dim + start, end > start ? end - start : 0);
}

static fr_value size_of(fr_builder *b, fr_value x) {
  return fr_size_scalar(b, fr_shape_count(b->pool, &x->shape));
}

// ---- Reshapes

// A 0 stands for the input's own size. A formula of sizes is taken as it is: it is 0 only for an
// empty tensor, and would otherwise carry that choice into every shape after it.
static fr_value reshape(fr_builder *b, fr_call *call) {
  fr_value x = data(call);
  fr_sizes given = fr_get_sizes(call, "shape");
  fr_expr *sizes = FR_COPY(b->arena, fr_expr, given.at, given.count);
  bool copies_zeros = !fr_get_flag(call, "allowzero");
  for (int k = 0; copies_zeros && k < given.count && k < x->shape.rank; k++)
    if (fr_is_constant(sizes[k]) || fr_depends_on_data(sizes[k]))
      sizes[k] = fr_choose(fr_equal(sizes[k], 0), x->shape.dim[k], sizes[k]);
  return fr_reshape_inferring(b, x, (fr_sizes){sizes, given.count});
}

static fr_value flatten(fr_builder *b, fr_call *call) {
  fr_value x = data(call);
  int rank = x->shape.rank;
  int axis = fr_get_integer(call, "axis") == rank ? rank : fr_get_axis(call, "axis", rank);
  return fr_merge_axes(b, fr_merge_axes(b, x, axis, rank), 0, axis);
}

// Without axes, the rank of the result must not depend on the run.
static fr_value squeeze(fr_builder *b, fr_call *call) {
  fr_value x = data(call);
  fr_sizes axes = fr_get_axes(call, "axes", x->shape.rank);
  if (axes.count > 0) return fr_squeeze(b, x, axes);
  fr_axes ones = 0;
  for (int k = 0; k < x->shape.rank; k++) {
    if (fr_is(x->shape.dim[k], 1))
      ones |= fr_only_axis(k);
    else
      fr_require(
          b, fr_unless(fr_equal(x->shape.dim[k], 1)),
          "dynamic axis {} has size 1, which would change the rank: name the axes to remove, "
          "or pin that size",
          fr_size(b, k), NULL);
  }
  return fr_drop_axes(b, x, ones);
}

static fr_value unsqueeze(fr_builder *b, fr_call *call) {
  fr_sizes axes = fr_get_sizes(call, "axes");
  return fr_unsqueeze(b, data(call), fr_normal_axes(b, axes, data(call)->shape.rank + axes.count));
}

static fr_value transpose(fr_builder *b, fr_call *call) {
  int rank = data(call)->shape.rank, order[FR_MAX_RANK];
  const int64_t *given = fr_get_integers(call, "perm", rank, 0);
  for (int k = 0; k < rank; k++)
    order[k] = fr_has(call, "perm") ? fr_normal_axis(b, given[k], rank) : rank - 1 - k;
  return fr_transpose(b, data(call), order);
}

// The input and the shape broadcast with each other.
static fr_value expand(fr_builder *b, fr_call *call) {
  fr_shape given = fr_shape_of_sizes(b, fr_get_sizes(call, "shape"));
  fr_shape shape = fr_broadcast_shapes(b, &data(call)->shape, &given);
  return fr_broadcast(b, data(call), &shape);
}

static fr_value tile(fr_builder *b, fr_call *call) {
  fr_sizes repeats = fr_get_sizes(call, "repeats");
  if (!has_one_for_each(b, "repeats", repeats.count, data(call)->shape.rank)) return b->poison;
  return fr_tile(b, data(call), repeats.at);
}

static fr_block_order block_order(const fr_call *call) {
  return fr_get_choice(call, "mode", "DCR|CRD") ? FR_CHANNEL_THEN_BLOCK : FR_BLOCK_THEN_CHANNEL;
}

static fr_value depth_to_space(fr_builder *b, fr_call *call) {
  return fr_depth_to_space(b, data(call), fr_get_size(call, "blocksize"), block_order(call));
}

static fr_value space_to_depth(fr_builder *b, fr_call *call) {
  return fr_space_to_depth(b, data(call), fr_get_size(call, "blocksize"), block_order(call));
}

// ---- Cutting and joining

static fr_value slice(fr_builder *b, fr_call *call) {
  fr_value x = data(call);
  fr_sizes starts = fr_get_sizes(call, "starts"), ends = fr_get_sizes(call, "ends");
  fr_sizes axes = axes_or_first(call, starts.count), steps = fr_get_sizes(call, "steps");
  has_one_for_each(b, "ends", ends.count, starts.count);
  has_one_for_each(b, "axes", axes.count, starts.count);
  if (fr_has(call, "steps")) has_one_for_each(b, "steps", steps.count, starts.count);
  for (int k = 0; k < x->shape.rank && b->status == FR_OK; k++) {
    if (fr_is(fr_lists_axis(b, axes, k), 0)) continue;
    fr_expr start = fr_entry_for_axis(axes, starts.at, k, fr_size(b, 0));
    fr_expr end = fr_entry_for_axis(axes, ends.at, k, x->shape.dim[k]);
    fr_expr one = fr_size(b, 1),
            step = steps.count ? fr_entry_for_axis(axes, steps.at, k, one) : one;
    x = fr_slice_between(b, x, k, start, end, step);
  }
  return x;
}

// Without sizes the parts are equal, except that the last may be smaller.
static fr_value split(fr_builder *b, fr_call *call) {
  fr_value x = data(call);
  int axis = fr_get_axis(call, "axis", x->shape.rank), count = call->result_count;
  fr_sizes given = fr_get_sizes(call, "split");
  if (count == 0 || (fr_has(call, "num_outputs") && fr_get_integer(call, "num_outputs") != count))
    return fr_reject(b, FR_INVALID, "it has the wrong number of outputs");
  if (given.count && !has_one_for_each(b, "split", given.count, count)) return b->poison;
  fr_expr size = fr_dim(b, x, axis), start = fr_size(b, 0);
  fr_expr even = fr_has(call, "num_outputs") ? fr_over_up(size, count) : fr_over(size, count);
  for (int i = 0; i < count; i++) {
    fr_expr part = given.count ? given.at[i] : even;
    if (fr_has(call, "num_outputs")) part = fr_least(part, fr_minus(size, start));
    part = fr_checked_size(b, part);
    fr_give(call, i, fr_span(b, x, axis, start, part));
    start = fr_plus(start, part);
  }
  fr_require(b, fr_equal(start, size), "the parts add up to {}, but the axis has size {}", start,
             size);
  return NULL;
}

static fr_value concat(fr_builder *b, fr_call *call) {
  if (call->rest.count == 0) return fr_reject(b, FR_INVALID, "it has no inputs");
  return fr_concat(b, call->rest.items, call->rest.count, fr_get_integer(call, "axis"));
}

// Where only the run knows the axes, the choice gets a symbol, or every index formula would hold
// it.
static fr_expr padding_for(fr_builder *b, fr_sizes axes, const fr_expr *pads, int axis) {
  fr_axes known;
  fr_expr count = fr_entry_for_axis(axes, pads, axis, fr_size(b, 0));
  if (fr_known_axes(axes, &known)) return count;
  count = fr_least(fr_greatest(count, -FR_MAX_SIZE), FR_MAX_SIZE);
  return fr_read_size(b, fr_size_scalar(b, count), -FR_MAX_SIZE, FR_MAX_SIZE);
}

static fr_value pad(fr_builder *b, fr_call *call) {
  static const fr_border borders[] = {FR_BORDER_REFLECT, FR_BORDER_REPEAT, FR_BORDER_WRAP};
  fr_value x = data(call);
  fr_sizes axes = axes_or_first(call, x->shape.rank), pads = fr_get_sizes(call, "pads");
  size_t mode = (size_t)fr_get_choice(call, "mode", "reflect|edge|wrap|constant");
  if (!has_one_for_each(b, "pads", pads.count, 2 * axes.count)) return b->poison;
  if (axes.count == 0) return x;
  fr_expr before[FR_MAX_RANK], after[FR_MAX_RANK];
  for (int k = 0; k < x->shape.rank; k++) {
    before[k] = padding_for(b, axes, pads.at, k);
    after[k] = padding_for(b, axes, pads.at + axes.count, k);
  }
  if (mode < FR_COUNT(borders)) return fr_extend(b, x, before, after, borders[mode]);
  fr_value fill = fr_get_scalar(call, "value", x->dtype);
  return fr_pad(b, x, before, after, fill ? fill : fr_integer(b, x->dtype, 0));
}

// An odd element is cut from, or added to, the far end.
static fr_value center_crop_pad(fr_builder *b, fr_call *call) {
  fr_value x = data(call);
  fr_sizes axes = axes_or_first(call, x->shape.rank);
  fr_shape shape = fr_shape_of_sizes(b, fr_get_sizes(call, "shape"));
  if (!has_one_for_each(b, "shape", shape.rank, axes.count)) return b->poison;
  fr_expr before[FR_MAX_RANK], after[FR_MAX_RANK];
  for (int k = 0; k < x->shape.rank; k++) {
    fr_expr growth =
        fr_minus(fr_entry_for_axis(axes, shape.dim, k, x->shape.dim[k]), x->shape.dim[k]);
    before[k] = fr_over(fr_plus(growth, fr_unless(fr_nonneg(growth))), 2);
    after[k] = fr_minus(growth, before[k]);
  }
  return fr_pad(b, x, before, after, fr_integer(b, x->dtype, 0));
}

const fr_row fr_onnx_shapes[] = {
    {"CenterCropPad", 18, "data, shape; axes?", .lower = center_crop_pad},
    {"Concat", 4, "inputs...; axis", .lower = concat},
    {"Constant", 1, "; value?, value_int?, value_ints?, value_float?, value_floats?, sparse_value?",
     .lower = constant},
    {"ConstantOfShape", 9, "shape; value?", .lower = constant_of_shape},
    {"DepthToSpace", 1, "data; blocksize, mode=DCR", .lower = depth_to_space},
    {"Expand", 8, "data, shape", .lower = expand},
    {"Flatten", 1, "data; axis=1", .lower = flatten},
    {"Pad", 2, "data; pads, mode=constant, value?", .lower = pad},
    {"Pad", 11, "data, pads, value?, axes?; mode=constant", .lower = pad},
    {"Reshape", 5, "data, shape; allowzero=0", .lower = reshape},
    {"Shape", 1, "data; start=0, end?", .lower = shape_of},
    {"Size", 1, "data", .unary = size_of},
    {"Slice", 1, "data; starts, ends, axes?", .lower = slice},
    {"Slice", 10, "data, starts, ends, axes?, steps?", .lower = slice},
    {"SpaceToDepth", 1, "data; blocksize, mode=DCR", .lower = space_to_depth},
    {"Split", 2, "data; axis=0, split?", .lower = split},
    {"Split", 13, "data, split?; axis=0, num_outputs?", .lower = split},
    {"Squeeze", 1, "data; axes?", .lower = squeeze},
    {"Squeeze", 13, "data, axes?", .lower = squeeze},
    {"Tile", 6, "data, repeats", .lower = tile},
    {"Transpose", 1, "data; perm?", .lower = transpose},
    {"Unsqueeze", 1, "data; axes", .lower = unsqueeze},
    {"Unsqueeze", 13, "data, axes", .lower = unsqueeze},
    {0},
};
