// detection.h: the ops that object detectors apply to boxes.
#ifndef FR_OPS_DETECTION_H
#define FR_OPS_DETECTION_H

#include "ops/shapes.h"

// The edges of boxes along the two axes of an image, with one element for each box.
typedef struct {
  fr_value low[2], high[2];
} fr_boxes;

// Chooses, in each row of `scores`, the best box again and again, each time dropping those whose
// intersection over union with it exceeds the scalar `most_overlap`. Only boxes where `is_allowed`
// take part. Those two are [rows, boxes], and the edges broadcast to that. Returns the choices as
// [rows, at most `most`], with -1 once a row has run out.
fr_value fr_suppress_overlaps(fr_builder *b, const fr_boxes *boxes, fr_value scores,
                              fr_value is_allowed, fr_value most_overlap, fr_expr most);

typedef struct {
  fr_expr bins[2];
  fr_expr samples; // along each axis of a bin; 0 for as many as the bin has pixels
  bool takes_max;  // not the mean, but the greatest of the samples' weighted pixels
} fr_region_pooling;

// The mean of bilinear samples in each bin of each box: [boxes, channels, bins...]. x is
// [batch, channels, height, width], and `images` says which one each box lies in.
fr_value fr_align_regions(fr_builder *b, fr_value x, const fr_boxes *boxes, fr_value images,
                          const fr_region_pooling *how);
// The greatest pixel in each bin, or 0 in a bin without any. The edges are rounded to whole pixels,
// and both belong to the box.
fr_value fr_max_pool_regions(fr_builder *b, fr_value x, const fr_boxes *boxes, fr_value images,
                             const fr_expr bins[2]);

#endif
