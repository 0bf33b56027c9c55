// detection.c: ONNX's NonMaxSuppression and its pools over boxes.
#include "ops/detection.h"

#include "import/onnx/table.h"
#include "ops/arithmetic.h"
#include "ops/indexing.h"
#include "ops/views.h"

static fr_value coordinate(fr_builder *b, fr_value boxes, int which) {
  return fr_pick(b, boxes, fr_normal_axis(b, -1, boxes->shape.rank), fr_size(b, which));
}

// A box is two opposite corners, or its middle and its sides.
static fr_boxes edges_of(fr_builder *b, fr_value boxes, bool is_centred) {
  fr_boxes edges;
  for (int k = 0; k < 2; k++) {
    fr_value first = coordinate(b, boxes, k), second = coordinate(b, boxes, 2 + k);
    if (is_centred) second = fr_scale(b, second, 0.5);
    edges.low[k] = (is_centred ? fr_sub : fr_min)(b, first, second);
    edges.high[k] = (is_centred ? fr_add : fr_max)(b, first, second);
  }
  return edges;
}

// From [images * classes, choices] to a row of (image, class, box) for each choice that was made.
static fr_value list_choices(fr_builder *b, fr_value choices, fr_expr classes) {
  fr_value made = fr_nonzero_positions(b, fr_number_with(b, FR_LE, 0, choices));
  fr_value rows = fr_div(b, made, fr_size_scalar(b, fr_greatest(fr_dim(b, choices, 1), 1)));
  fr_value class_count = fr_size_scalar(b, fr_greatest(classes, 1)), columns[3];
  columns[0] = fr_div(b, rows, class_count);
  columns[1] = fr_binary(b, FR_REM, rows, class_count);
  columns[2] = fr_take(b, fr_as_line(b, choices, 1, 0), 0, made);
  for (int i = 0; i < 3; i++) columns[i] = fr_insert_axis(b, columns[i], 1);
  return fr_concat(b, columns, 3, 1);
}

static fr_value non_max_suppression(fr_builder *b, fr_call *call) {
  fr_value scores = fr_get_tensor(call, "scores");
  if (!fr_need_rank(b, scores, 3, 3, "the scores")) return b->poison;
  const fr_expr *dim = scores->shape.dim;
  fr_value boxes =
      fr_conform(b, fr_get_tensor(call, "boxes"), &(fr_shape){3, {dim[0], dim[2], fr_size(b, 4)}});
  fr_boxes edges =
      edges_of(b, fr_repeat_each(b, boxes, 0, dim[1]), fr_get_flag(call, "center_point_box"));
  fr_value rows = fr_merge_axes(b, scores, 0, 2);
  fr_value least = fr_get_scalar(call, "score_threshold", scores->dtype);
  fr_value is_allowed = least ? fr_lt(b, least, rows) : fr_integer(b, FR_BOOL, true);
  fr_value most_overlap = fr_get_scalar(call, "iou_threshold", scores->dtype);
  fr_expr most = fr_least(fr_get_size(call, "max_output_boxes_per_class"), dim[2]);
  return list_choices(b, fr_suppress_overlaps(b, &edges, rows, is_allowed, most_overlap, most),
                      dim[1]);
}

// A box is (left, top, right, bottom). The older way makes each at least one pixel wide.
static fr_value roi_align(fr_builder *b, fr_call *call) {
  fr_value rois = fr_scale(b, fr_get_tensor(call, "rois"), fr_get_number(call, "spatial_scale"));
  bool is_older =
      fr_get_choice(call, "coordinate_transformation_mode", "half_pixel|output_half_pixel");
  if (!fr_need_rank(b, rois, 2, 2, "the boxes")) return b->poison;
  fr_boxes boxes;
  for (int k = 0; k < 2; k++) {
    boxes.low[k] = fr_shift(b, coordinate(b, rois, 1 - k), is_older ? 0 : -0.5);
    boxes.high[k] = fr_shift(b, coordinate(b, rois, 3 - k), is_older ? 0 : -0.5);
    if (is_older) boxes.high[k] = fr_max(b, boxes.high[k], fr_shift(b, boxes.low[k], 1));
  }
  fr_region_pooling how = {
      .samples = fr_checked_size(b, fr_greatest(fr_get_size(call, "sampling_ratio"), 0))};
  how.takes_max = fr_get_choice(call, "mode", "avg|max");
  how.bins[0] = fr_checked_size(b, fr_get_size(call, "output_height"));
  how.bins[1] = fr_checked_size(b, fr_get_size(call, "output_width"));
  return fr_align_regions(b, fr_get_tensor(call, "X"), &boxes, fr_get_tensor(call, "batch_indices"),
                          &how);
}

// A box is (image, left, top, right, bottom).
static fr_value max_roi_pool(fr_builder *b, fr_call *call) {
  fr_value rois = fr_get_tensor(call, "rois");
  fr_shape bins = fr_shape_of_sizes(b, fr_get_sizes(call, "pooled_shape"));
  if (bins.rank != 2) fr_reject(b, FR_INVALID, "'pooled_shape' must have 2 values");
  if (!fr_need_rank(b, rois, 2, 2, "the boxes")) return b->poison;
  fr_value scaled = fr_scale(b, rois, fr_get_number(call, "spatial_scale"));
  fr_boxes boxes;
  for (int k = 0; k < 2; k++) {
    boxes.low[k] = coordinate(b, scaled, 2 - k);
    boxes.high[k] = coordinate(b, scaled, 4 - k);
  }
  fr_value images = fr_cast(b, coordinate(b, rois, 0), FR_I64);
  return fr_max_pool_regions(b, fr_get_tensor(call, "X"), &boxes, images, bins.dim);
}

#define ROI_ALIGN                                                                                  \
  "X, rois, batch_indices; mode=avg, output_height=1, output_width=1, sampling_ratio=0, "          \
  "spatial_scale=1, coordinate_transformation_mode="

const fr_row fr_onnx_detection[] = {
    {"MaxRoiPool", 1, "X, rois; pooled_shape, spatial_scale=1", .lower = max_roi_pool,
     .widens = true},
    {"NonMaxSuppression", 10,
     "boxes, scores, max_output_boxes_per_class=0, iou_threshold=0, score_threshold?; "
     "center_point_box=0",
     .lower = non_max_suppression},
    {"RoiAlign", 10, ROI_ALIGN "output_half_pixel", .lower = roi_align, .widens = true},
    {"RoiAlign", 16, ROI_ALIGN "half_pixel", .lower = roi_align, .widens = true},
    {0},
};
