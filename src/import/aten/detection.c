// detection.c: torchvision's ops. A box is written x1, y1, x2, y2.
#include "ops/detection.h"

#include "import/aten/arguments.h"
#include "ops/arithmetic.h"
#include "ops/deform.h"
#include "ops/indexing.h"
#include "ops/views.h"

// The four columns from `first` on.
static fr_boxes boxes_of(fr_builder *b, fr_value table, int first) {
  fr_boxes boxes;
  for (int k = 0; k < 2; k++) {
    boxes.low[k] = fr_pick(b, table, 1, fr_size(b, first + 1 - k));
    boxes.high[k] = fr_pick(b, table, 1, fr_size(b, first + 3 - k));
  }
  return boxes;
}

static fr_value suppress_overlaps(fr_builder *b, fr_aten_op *op) {
  if (!fr_need_rank(b, fr_self(op), 2, 2, "the boxes")) return b->poison;
  fr_boxes boxes = boxes_of(b, fr_self(op), 0);
  fr_value scores = fr_as_line(b, fr_arg_tensor(op, "scores"), 2, 1);
  fr_value all = fr_broadcast(b, fr_integer(b, FR_BOOL, true), &scores->shape);
  fr_value most_overlap = fr_arg_as(op, "iou_threshold", scores->dtype);
  fr_value chosen =
      fr_suppress_overlaps(b, &boxes, scores, all, most_overlap, fr_dim(b, scores, 1));
  chosen = fr_as_line(b, chosen, 1, 0);
  return fr_take(b, chosen, 0, fr_nonzero_positions(b, fr_number_with(b, FR_LE, 0, chosen)));
}

// Each box follows the number of its image. Unless they are aligned, none is thinner than a pixel.
static fr_value align_regions(fr_builder *b, fr_aten_op *op) {
  fr_value table = fr_arg_tensor(op, "rois");
  if (!fr_need_rank(b, table, 2, 2, "the boxes")) return b->poison;
  bool is_aligned = fr_arg_flag(op, "aligned");
  fr_value scaled = fr_scale(b, table, fr_arg_number(op, "spatial_scale"));
  fr_boxes boxes = boxes_of(b, fr_shift(b, scaled, is_aligned ? -0.5 : 0), 1);
  for (int k = 0; k < 2 && !is_aligned; k++)
    boxes.high[k] = fr_max(b, boxes.high[k], fr_shift(b, boxes.low[k], 1));
  fr_region_pooling how = {.samples = fr_greatest(fr_arg_size(op, "sampling_ratio"), 0)};
  how.bins[0] = fr_checked_size(b, fr_arg_size(op, "pooled_height"));
  how.bins[1] = fr_checked_size(b, fr_arg_size(op, "pooled_width"));
  fr_value images = fr_cast(b, fr_pick(b, table, 1, fr_size(b, 0)), FR_I64);
  return fr_align_regions(b, fr_self(op), &boxes, images, &how);
}

static fr_value pool_regions(fr_builder *b, fr_aten_op *op) {
  fr_value table = fr_arg_tensor(op, "rois");
  if (!fr_need_rank(b, table, 2, 2, "the boxes")) return b->poison;
  fr_boxes boxes = boxes_of(b, fr_scale(b, table, fr_arg_number(op, "spatial_scale")), 1);
  fr_expr bins[2];
  bins[0] = fr_checked_size(b, fr_arg_size(op, "pooled_height"));
  bins[1] = fr_checked_size(b, fr_arg_size(op, "pooled_width"));
  fr_value images = fr_cast(b, fr_pick(b, table, 1, fr_size(b, 0)), FR_I64);
  return fr_max_pool_regions(b, fr_self(op), &boxes, images, bins);
}

static int64_t step_of(fr_builder *b, const fr_aten_op *op, const char *name) {
  int64_t step = fr_arg_integer(op, name);
  if (step >= 1 && step <= INT32_MAX) return step;
  fr_reject(b, FR_INVALID, "'%s' is out of range", name);
  return 1;
}

static fr_value deformable_convolution(fr_builder *b, fr_aten_op *op) {
  fr_value weights = fr_arg_tensor(op, "weight");
  fr_window window = {.rank = 2};
  for (int k = 0; k < 2; k++) {
    window.size[k] = fr_dim(b, weights, 2 + k);
    window.stride[k] = step_of(b, op, k ? "stride_w" : "stride_h");
    window.dilation[k] = step_of(b, op, k ? "dilation_w" : "dilation_h");
    window.before[k] = window.after[k] = fr_arg_size(op, k ? "pad_w" : "pad_h");
  }
  fr_deformation by = {fr_arg_tensor(op, "offset"),
                       fr_arg_flag(op, "use_mask") ? fr_arg_tensor(op, "mask") : NULL,
                       fr_size(b, step_of(b, op, "offset_groups"))};
  return fr_deformable_convolution(b, fr_self(op), weights, fr_arg_tensor(op, "bias"), &window,
                                   step_of(b, op, "groups"), &by);
}

const fr_aten_row fr_aten_detection[] = {
    {"torchvision.nms", "*dets, *scores, iou_threshold", .lower = suppress_overlaps},
    {"torchvision.roi_align",
     "*input, *rois, spatial_scale, pooled_height, pooled_width, sampling_ratio, aligned",
     .lower = align_regions},
    {"torchvision.roi_pool", "*input, *rois, spatial_scale, pooled_height, pooled_width",
     .lower = pool_regions},
    {"torchvision.deform_conv2d",
     "*input, *weight, *offset, *mask, *bias, stride_h, stride_w, pad_h, pad_w, dilation_h, "
     "dilation_w, groups, offset_groups, use_mask",
     .lower = deformable_convolution},
    {0},
};
