// detection.c: torchvision's ops on boxes, each of which is written x1, y1, x2, y2.
#include "ops/detection.h"

#include "import/aten/arguments.h"
#include "ops/arithmetic.h"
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

const fr_aten_row fr_aten_detection[] = {
    {"torchvision.nms", "*dets, *scores, iou_threshold", .lower = suppress_overlaps},
    {"torchvision.roi_align",
     "*input, *rois, spatial_scale, pooled_height, pooled_width, sampling_ratio, aligned",
     .lower = align_regions},
    {0},
};
