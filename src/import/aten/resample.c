// resample.c: interpolate() in all its modes, and sampling at the points of a grid.
#include "ops/resample.h"

#include "import/aten/arguments.h"
#include "ops/arithmetic.h"

#include <math.h>

typedef enum {
  NEAREST,
  NEAREST_EXACT,
  LINEAR,
  CUBIC,
  SMOOTH_LINEAR,
  SMOOTH_CUBIC,
  LANCZOS
} resize_mode;

// The scale factor that the call gives for a spatial axis, or 0.
static double scale_factor(const fr_aten_op *op, int axis, int rank) {
  static const char *const names[] = {"scales_d", "scales_h", "scales_w"};
  fr_aten_value list = fr_arg(op, "scale_factors");
  fr_aten_value factor = fr_arg(op, names[FR_MAX_SPATIAL - rank + axis]);
  if (list.kind == FR_ATEN_LIST && axis < list.count) factor = list.items[axis];
  double number = 0;
  if (factor.kind != FR_ATEN_NONE && !fr_is_splat(fr_aten_read(op->b, factor), &number))
    fr_reject(op->b, FR_UNSUPPORTED, "a scale factor must be known at compile time");
  return number > 0 ? number : 0;
}

// floor(size * factor). A factor with few binary digits makes that a formula.
static fr_expr scaled_size(fr_builder *b, fr_expr size, double factor) {
  enum { DENOMINATOR = 64, LARGEST_FACTOR = 1 << 16 };
  if (factor == 0) fr_reject(b, FR_INVALID, "it has neither a size nor a scale factor");
  if (factor <= LARGEST_FACTOR && fmod(factor * DENOMINATOR, 1) == 0)
    return fr_over(fr_times(size, (int64_t)(factor * DENOMINATOR)), DENOMINATOR);
  return fr_scalar_as_size(b, fr_scale(b, fr_size_as(b, size, FR_F64), factor));
}

// Whether PyTorch copies an axis whose size stays, though its factor is a little above 1. For the
// nearest pixel of an image that depends on its layout and size too.
static bool ignores_idle_factor(resize_mode mode, int rank) {
  return mode == NEAREST ? rank > 1 : mode != NEAREST_EXACT && mode != CUBIC;
}

// PyTorch multiplies each position by one rounded step, and so does this.
static fr_resized_axis resized_axis(fr_builder *b, fr_expr size, fr_expr target, double factor,
                                    bool may_copy, bool spans_corners, fr_dtype dtype) {
  fr_resized_axis axis = {fr_checked_size(b, target), .outputs = fr_number(b, dtype, 1)};
  fr_value inputs = fr_size_as(b, fr_minus(size, spans_corners), dtype);
  fr_value outputs = fr_size_as(b, fr_greatest(fr_minus(axis.size, spans_corners), 1), dtype);
  axis.inputs = factor != 0 ? fr_number(b, dtype, 1 / factor) : fr_div(b, inputs, outputs);
  if (may_copy && factor > 1 && factor < 2)
    axis.inputs =
        fr_fill_where(b, fr_size_as(b, fr_equal(size, axis.size), FR_BOOL), axis.inputs, 1);
  fr_expr ratio = size == axis.size ? fr_size(b, 1) : fr_over(axis.size, size);
  if (fr_is_constant(ratio) && fr_times(size, ratio) == axis.size &&
      (factor == 0 || factor == (double)ratio->constant || (may_copy && ratio->constant == 1)))
    axis.whole_scale = ratio->constant;
  return axis;
}

static fr_value interpolate(fr_builder *b, fr_aten_op *op) {
  resize_mode mode = (resize_mode)op->row->variant;
  fr_value x = fr_self(op);
  if (!fr_need_rank(b, x, 3, 2 + FR_MAX_SPATIAL, "the input")) return b->poison;
  bool aligns_corners = fr_arg_flag(op, "align_corners"), is_smooth = mode >= SMOOTH_LINEAR;
  fr_resizing how = {.rounding = FR_DOWN, .sharpness = is_smooth ? -0.5 : -0.75};
  how.antialiases = how.ignores_outside = is_smooth;
  how.method = mode < LINEAR                             ? FR_NEAREST
               : mode == LINEAR || mode == SMOOTH_LINEAR ? FR_LINEAR
                                                         : FR_CUBIC;
  if (mode == LANCZOS) how.method = FR_LANCZOS;
  how.alignment = aligns_corners && !is_smooth ? FR_ALIGN_CORNERS : FR_ALIGN_EDGES;
  if (mode < LINEAR) how.alignment = mode == NEAREST ? FR_ALIGN_FIRST : FR_ALIGN_FIRST_SHIFTED;

  int rank = x->shape.rank - 2;
  const fr_expr *sizes =
      fr_has_arg(op, "output_size") ? fr_arg_each(op, "output_size", rank) : NULL;
  fr_resized_axis axes[FR_MAX_RANK] = {0};
  for (int k = 0; k < rank; k++) {
    fr_expr size = x->shape.dim[2 + k];
    double factor = scale_factor(op, k, rank);
    fr_expr target = sizes ? sizes[k] : scaled_size(b, size, factor);
    axes[2 + k] =
        resized_axis(b, size, target, aligns_corners ? 0 : factor, ignores_idle_factor(mode, rank),
                     aligns_corners, x->dtype == FR_F64 ? FR_F64 : FR_F32);
  }
  return fr_resize(b, x, axes, &how);
}

static fr_value interpolate_by_area(fr_builder *b, fr_aten_op *op) {
  fr_resized_axis axes[2] = {0};
  for (int k = 0; k < 2; k++) {
    fr_expr size = fr_dim(b, fr_self(op), k - 2);
    double factor = scale_factor(op, k, 2);
    axes[k].size =
        fr_checked_size(b, fr_has_arg(op, "output_size") ? fr_arg_each(op, "output_size", 2)[k]
                                                         : scaled_size(b, size, factor));
    fr_expr outputs = fr_greatest(axes[k].size, 1);
    fr_value ratio = fr_size_as(b, outputs, FR_F64);
    ratio = fr_div(b, ratio, fr_size_as(b, size, FR_F64));
    axes[k].outputs = factor != 0 ? fr_number(b, FR_F64, factor) : ratio;
    axes[k].inputs = fr_number(b, FR_F64, 1);
  }
  return fr_resize_by_area(b, fr_self(op), axes);
}

static fr_value grid_sample(fr_builder *b, fr_aten_op *op) {
  static const fr_interpolation methods[] = {FR_LINEAR, FR_NEAREST, FR_CUBIC};
  static const fr_edge_rule outsides[] = {FR_OUTSIDE_ZERO, FR_OUTSIDE_BORDER, FR_OUTSIDE_REFLECTED};
  uint64_t method = (uint64_t)fr_arg_integer(op, "interpolation_mode");
  uint64_t outside = (uint64_t)fr_arg_integer(op, "padding_mode");
  if (method >= FR_COUNT(methods) || outside >= FR_COUNT(outsides))
    return fr_reject(b, FR_INVALID, "there is no such mode");
  fr_sampling how = {methods[method], outsides[outside], fr_arg_flag(op, "align_corners")};
  return fr_grid_sample(b, fr_self(op), fr_arg_tensor(op, "grid"), &how);
}

static fr_value affine_grid(fr_builder *b, fr_aten_op *op) {
  fr_shape image = fr_arg_shape(op, "size"), space = {0};
  fr_add_dims(b, &space, &image, 2, image.rank);
  return fr_affine_grid(b, fr_self(op), &space, fr_arg_flag(op, "align_corners"));
}

#define PLAIN "self, output_size, "
#define ALIGNED "self, output_size, align_corners, "
#define SCALES_1 "scales_w|scales?"
#define SCALES_2 "scales_h?, scales_w?"
#define SCALES_3 "scales_d?, scales_h?, scales_w?"
#define MODE(mode) .lower = interpolate, .variant = (mode)

const fr_aten_row fr_aten_resample[] = {
    {"upsample_nearest1d.vec upsample_nearest2d.vec upsample_nearest3d.vec",
     "input, output_size?, scale_factors?", MODE(NEAREST)},
    {"upsample_nearest1d", PLAIN SCALES_1, MODE(NEAREST)},
    {"upsample_nearest2d", PLAIN SCALES_2, MODE(NEAREST)},
    {"upsample_nearest3d", PLAIN SCALES_3, MODE(NEAREST)},
    {"_upsample_nearest_exact1d.vec _upsample_nearest_exact2d.vec _upsample_nearest_exact3d.vec",
     "input, output_size?, scale_factors?", MODE(NEAREST_EXACT)},
    {"_upsample_nearest_exact1d", PLAIN SCALES_1, MODE(NEAREST_EXACT)},
    {"_upsample_nearest_exact2d", PLAIN SCALES_2, MODE(NEAREST_EXACT)},
    {"_upsample_nearest_exact3d", PLAIN SCALES_3, MODE(NEAREST_EXACT)},
    {"upsample_linear1d.vec upsample_bilinear2d.vec upsample_trilinear3d.vec",
     "input, output_size?, align_corners, scale_factors?", MODE(LINEAR)},
    {"upsample_linear1d", ALIGNED SCALES_1, MODE(LINEAR)},
    {"upsample_bilinear2d", ALIGNED SCALES_2, MODE(LINEAR)},
    {"upsample_trilinear3d", ALIGNED SCALES_3, MODE(LINEAR)},
    {"upsample_bicubic2d.vec", "input, output_size?, align_corners, scale_factors?", MODE(CUBIC)},
    {"upsample_bicubic2d", ALIGNED SCALES_2, MODE(CUBIC)},
    {"_upsample_bilinear2d_aa.vec", "input, output_size?, align_corners, scale_factors?",
     MODE(SMOOTH_LINEAR)},
    {"_upsample_bilinear2d_aa", ALIGNED SCALES_2, MODE(SMOOTH_LINEAR)},
    {"_upsample_bicubic2d_aa.vec", "input, output_size?, align_corners, scale_factors?",
     MODE(SMOOTH_CUBIC)},
    {"_upsample_bicubic2d_aa", ALIGNED SCALES_2, MODE(SMOOTH_CUBIC)},
    {"_upsample_lanczos2d_aa.vec", "input, output_size?, align_corners, scale_factors?",
     MODE(LANCZOS)},
    {"_upsample_lanczos2d_aa", ALIGNED SCALES_2, MODE(LANCZOS)},
    {"_upsample_inter_area2d.vec", "input, output_size?, scale_factors?",
     .lower = interpolate_by_area},
    {"_upsample_inter_area2d", PLAIN SCALES_2, .lower = interpolate_by_area},
    {"grid_sampler grid_sampler_2d grid_sampler_3d",
     "*input, *grid, interpolation_mode, padding_mode, align_corners", .lower = grid_sample},
    {"affine_grid_generator", "*theta, size, align_corners", .lower = affine_grid},
    {0},
};
