// resample.c: ONNX's Resize and Upsample, and its ops that sample an image at given points.
#include "ops/resample.h"

#include "import/onnx/table.h"
#include "ops/arithmetic.h"
#include "ops/reductions.h"
#include "ops/views.h"

#include <math.h>

static fr_value input(const fr_call *call) { return fr_get_tensor(call, "X"); }

// Older opsets say "bilinear" and "bicubic".
static fr_interpolation method_of(const fr_call *call) {
  static const fr_interpolation methods[] = {FR_NEAREST, FR_LINEAR, FR_CUBIC, FR_LINEAR, FR_CUBIC};
  return methods[fr_get_choice(call, "mode", "nearest|linear|cubic|bilinear|bicubic")];
}

// ---- Resize

// A vector of `count` values, or NULL if it is absent or, as opset 11 has it, empty.
static fr_value get_vector(const fr_call *call, const char *name, int count) {
  fr_value x = fr_get_tensor(call, name);
  if (!x || fr_is_empty(&x->shape)) return NULL;
  fr_expr given = fr_shape_count(call->b->pool, &x->shape), needed = fr_size(call->b, count);
  const char *message = fr_format(call->b->arena, "'%s' has {} values, but must have {}", name);
  fr_require(call->b, fr_equal(given, needed), message, given, needed);
  return fr_reshape(call->b, x, &(fr_shape){1, {needed}});
}

static fr_value element(fr_builder *b, fr_value vector, int i) {
  return fr_pick(b, vector, 0, fr_size(b, i));
}

// The size is floor(size * scale), in f32. A scale with few binary digits makes that a formula.
static fr_resized_axis by_scale(fr_builder *b, fr_expr size, fr_value scale) {
  enum { DENOMINATOR = 64, LARGEST_SCALE = 1 << 16 };
  fr_resized_axis axis = {.outputs = fr_cast(b, scale, FR_F32)};
  axis.inputs = fr_number(b, FR_F32, 1);
  double known = 0;
  if (fr_is_splat(scale, &known) && !(known > 0))
    fr_reject(b, FR_INVALID, "a scale is not positive");
  if (known > 0 && known <= LARGEST_SCALE && fmod(known * DENOMINATOR, 1) == 0) {
    axis.size = fr_over(fr_times(size, (int64_t)(known * DENOMINATOR)), DENOMINATOR);
    axis.whole_scale = fmod(known, 1) == 0 ? (int64_t)known : 0;
  } else {
    axis.size = fr_scalar_as_size(b, fr_mul(b, fr_size_as(b, size, FR_F32), axis.outputs));
  }
  axis.size = fr_checked_size(b, axis.size);
  return axis;
}

// The scale stays a ratio of two whole numbers, so that ties are exact.
static fr_resized_axis by_size(fr_builder *b, fr_expr size, fr_expr target) {
  fr_resized_axis axis = {.size = fr_checked_size(b, target)};
  axis.outputs = fr_size_as(b, axis.size, FR_F64);
  axis.inputs = fr_size_as(b, size, FR_F64);
  fr_expr ratio = size == axis.size ? fr_size(b, 1) : fr_over(axis.size, size);
  if (fr_is_constant(ratio) && fr_times(size, ratio) == axis.size)
    axis.whole_scale = ratio->constant;
  return axis;
}

// Gives every axis the least or the greatest of their scales.
static void keep_aspect(fr_builder *b, fr_resized_axis *axes, int count, fr_op pick) {
  fr_value scale = NULL;
  for (int i = 0; i < count; i++) {
    fr_value own = fr_div(b, axes[i].outputs, axes[i].inputs);
    scale = scale ? fr_binary(b, pick, scale, own) : own;
  }
  for (int i = 0; i < count; i++) {
    fr_expr size = fr_scalar_as_size(b, fr_shift(b, fr_mul(b, scale, axes[i].inputs), 0.5));
    axes[i] = (fr_resized_axis){fr_checked_size(b, size), .outputs = scale};
    axes[i].inputs = fr_number(b, FR_F64, 1);
  }
}

static void add_crop(fr_builder *b, fr_resized_axis *axes, int count, fr_value roi) {
  if (!roi) fr_reject(b, FR_INVALID, "its input 'roi' is missing");
  for (int i = 0; roi && i < count; i++) {
    axes[i].crop_start = fr_cast(b, element(b, roi, i), axes[i].outputs->dtype);
    axes[i].crop_end = fr_cast(b, element(b, roi, count + i), axes[i].outputs->dtype);
  }
}

static fr_resizing resizing_of(const fr_call *call) {
  static const char alignments[] = "half_pixel|pytorch_half_pixel|half_pixel_symmetric|asymmetric|"
                                   "tf_half_pixel_for_nn|align_corners|tf_crop_and_resize";
  fr_resizing how = {.method = method_of(call)};
  how.alignment = (fr_alignment)fr_get_choice(call, "coordinate_transformation_mode", alignments);
  how.rounding = (fr_rounding)fr_get_choice(call, "nearest_mode",
                                            "round_prefer_floor|round_prefer_ceil|floor|ceil");
  how.sharpness = fr_get_number(call, "cubic_coeff_a");
  how.antialiases = fr_get_flag(call, "antialias");
  how.ignores_outside = fr_get_flag(call, "exclude_outside");
  how.beyond_crop = fr_get_number(call, "extrapolation_value");
  return how;
}

static fr_value resize(fr_builder *b, fr_call *call) {
  enum { STRETCH, NOT_LARGER };
  fr_value x = input(call);
  int rank = x->shape.rank;
  fr_sizes listed = fr_has(call, "axes") ? fr_get_axes(call, "axes", rank) : fr_first_axes(b, rank);
  fr_value scales = get_vector(call, "scales", listed.count),
           sizes = get_vector(call, "sizes", listed.count);
  fr_resizing how = resizing_of(call);
  int policy = fr_get_choice(call, "keep_aspect_ratio_policy", "stretch|not_larger|not_smaller");
  if (!scales == !sizes) return fr_reject(b, FR_INVALID, "it must have either scales or sizes");

  fr_resized_axis given[FR_MAX_RANK], axes[FR_MAX_RANK] = {0};
  for (int i = 0; i < listed.count; i++) {
    fr_expr size = x->shape.dim[listed.at[i]->constant];
    given[i] = scales ? by_scale(b, size, element(b, scales, i))
                      : by_size(b, size, fr_scalar_as_size(b, element(b, sizes, i)));
  }
  if (sizes && policy != STRETCH)
    keep_aspect(b, given, listed.count, policy == NOT_LARGER ? FR_MIN : FR_MAX);
  if (how.alignment == FR_ALIGN_CROP)
    add_crop(b, given, listed.count, get_vector(call, "roi", 2 * listed.count));
  for (int i = 0; i < listed.count; i++) axes[listed.at[i]->constant] = given[i];
  return fr_resize(b, x, axes, &how);
}

// Upsample, and Resize at opset 10.
static fr_value upsample(fr_builder *b, fr_call *call) {
  fr_value x = input(call);
  int rank = x->shape.rank;
  const fr_argument *stated = fr_get(call, "scales");
  bool is_attribute = stated->kind == FR_ARGUMENT_NUMBERS;
  fr_value scales = is_attribute ? NULL : get_vector(call, "scales", rank);
  if (is_attribute ? stated->count != rank : !scales)
    return fr_reject(b, FR_INVALID, "it must have a scale for each axis");
  fr_resized_axis axes[FR_MAX_RANK];
  for (int k = 0; k < rank; k++)
    axes[k] = by_scale(b, x->shape.dim[k],
                       scales ? element(b, scales, k) : fr_number(b, FR_F32, stated->numbers[k]));
  fr_resizing how = {method_of(call), FR_ALIGN_FIRST, FR_UP_IF_SHRINKING, .sharpness = -0.75};
  return fr_resize(b, x, axes, &how);
}

// ---- Sampling

static fr_value grid_sample(fr_builder *b, fr_call *call) {
  fr_sampling how = {method_of(call), .aligns_corners = fr_get_flag(call, "align_corners")};
  how.outside = (fr_edge_rule)fr_get_choice(call, "padding_mode", "zeros|border|reflection");
  return fr_grid_sample(b, input(call), fr_get_tensor(call, "grid"), &how);
}

static fr_value affine_grid(fr_builder *b, fr_call *call) {
  fr_sizes sizes = fr_get_sizes(call, "size");
  if (sizes.count != 4 && sizes.count != 5)
    return fr_reject(b, FR_INVALID, "'size' must have 4 or 5 values");
  fr_shape space = fr_shape_of_sizes(b, (fr_sizes){sizes.at + 2, sizes.count - 2});
  return fr_affine_grid(b, fr_get_tensor(call, "theta"), &space,
                        fr_get_flag(call, "align_corners"));
}

const fr_row fr_onnx_resample[] = {
    {"AffineGrid", 20, "theta, size; align_corners=0", .lower = affine_grid, .widens = true},
    {"GridSample", 16, "X, grid; align_corners=0, mode=linear, padding_mode=zeros",
     .lower = grid_sample, .widens = true},
    {"Resize", 10, "X, scales; mode=nearest", .lower = upsample},
    {"Resize", 11,
     "X, roi?, scales?, sizes?; antialias=0, axes?, coordinate_transformation_mode=half_pixel, "
     "cubic_coeff_a=-0.75, exclude_outside=0, extrapolation_value=0, "
     "keep_aspect_ratio_policy=stretch, mode=nearest, nearest_mode=round_prefer_floor",
     .lower = resize},
    {"Upsample", 7, "X; mode=nearest, scales", .lower = upsample},
    {"Upsample", 9, "X, scales; mode=nearest", .lower = upsample},
    {0},
};
