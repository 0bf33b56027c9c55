// resample.h: reads an image between its pixels, to resize it or to sample it at given points.
#ifndef FR_OPS_RESAMPLE_H
#define FR_OPS_RESAMPLE_H

#include "ops/shapes.h"

typedef enum { FR_NEAREST, FR_LINEAR, FR_CUBIC, FR_LANCZOS } fr_interpolation;

// The weight of a pixel at this signed distance. `sharpness` is the cubic's usual -0.75 or -0.5.
fr_value fr_interpolation_weight(fr_builder *b, fr_interpolation method, fr_value distance,
                                 double sharpness);

// ---- Resizing

// Where output pixel i of m lies among n input pixels, at scale s.
typedef enum {
  FR_ALIGN_EDGES,         // (i + 1/2) / s - 1/2
  FR_ALIGN_EDGES_OR_ZERO, // the same, but 0 if m is 1
  FR_ALIGN_MIDDLES,       // the same, moved so that the middles of both images meet
  FR_ALIGN_FIRST,         // i / s
  FR_ALIGN_FIRST_SHIFTED, // (i + 1/2) / s
  FR_ALIGN_CORNERS,       // i (n - 1) / (m - 1)
  FR_ALIGN_CROP,          // the same, over a part of the input
} fr_alignment;

typedef enum { FR_HALF_DOWN, FR_HALF_UP, FR_DOWN, FR_UP, FR_UP_IF_SHRINKING } fr_rounding;

typedef struct {
  fr_interpolation method;
  fr_alignment alignment;
  fr_rounding rounding; // for FR_NEAREST
  double sharpness;     // for FR_CUBIC
  bool antialiases;     // widens the filter when shrinking
  bool ignores_outside; // pixels past the border get no weight, and are otherwise the border's
  double beyond_crop;   // the result where FR_ALIGN_CROP leaves the input
} fr_resizing;

// Positions are worked out in the float type that these scalars share.
typedef struct {
  fr_expr size;
  fr_value outputs, inputs;      // the scale is outputs / inputs
  int64_t whole_scale;           // the scale, if it is known to be a whole number; else 0
  fr_value crop_start, crop_end; // fractions of the input, for FR_ALIGN_CROP
} fr_resized_axis;

// `axes` has an entry for each axis of x. One without a size is left alone.
fr_value fr_resize(fr_builder *b, fr_value x, const fr_resized_axis *axes, const fr_resizing *how);

// Each pixel of the last two axes becomes the mean of the area that it covers, as in OpenCV. Here
// `outputs` and `inputs` are f64.
fr_value fr_resize_by_area(fr_builder *b, fr_value x, const fr_resized_axis axes[2]);

// ---- Sampling, which is not by FR_LANCZOS

typedef enum { FR_OUTSIDE_ZERO, FR_OUTSIDE_BORDER, FR_OUTSIDE_REFLECTED } fr_edge_rule;

typedef struct {
  fr_interpolation method;
  fr_edge_rule outside;
  bool aligns_corners; // the image ends at the middles of its outer pixels, not at their edges
} fr_sampling;

// x is [n, channels, space...]. There is a tensor of pixel coordinates for each spatial axis; they
// broadcast to [n, 1, points...], and the result is [n, channels, points...].
fr_value fr_sample(fr_builder *b, fr_value x, const fr_value *coordinates, const fr_sampling *how);
// `grid` is [n, points..., spatial rank]. It spans the image with [-1, 1], and its last axis starts
// with the last spatial one.
fr_value fr_grid_sample(fr_builder *b, fr_value x, fr_value grid, const fr_sampling *how);
// Such a grid over the spatial `sizes`, moved by the matrices `theta`, [n, rank, rank + 1].
fr_value fr_affine_grid(fr_builder *b, fr_value theta, const fr_shape *sizes, bool aligns_corners);

#endif
