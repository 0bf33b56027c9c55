// winograd.h: Winograd's convolution as numbers: its matrices, and what each way of cutting it up
// costs. Along one axis, `tile` results of a filter of `taps` come from tile + taps - 1 products:
//   y = A (G w * B x)
// where G and A evaluate polynomials at that many points, the last of them infinity, and B undoes
// it.
#ifndef FR_MACHINE_WINOGRAD_H
#define FR_MACHINE_WINOGRAD_H

#include "graph/graph.h"
#include "machine/machine.h"

enum { FR_MOST_POINTS = 8, FR_MOST_TILE_POINTS = 64 }; // along one axis, and along all together

// The way along one axis, which has 1, 4, 6 or 8 points. They come in the order 0, a, -a, b, -b...,
// so the rows of a pair differ only in the sign of their odd columns.
typedef struct {
  int64_t tile, taps;
  bool is_exact; // every entry is an integer, and the results come multiplied by a whole scale
} fr_winograd_axis;

static inline int fr_winograd_points(fr_winograd_axis axis) {
  return (int)(axis.tile + axis.taps - 1);
}
double fr_winograd_input(fr_winograd_axis axis, int point, int element); // B
double fr_winograd_filter(fr_winograd_axis axis, int point, int tap);    // G
double fr_winograd_output(fr_winograd_axis axis, int result, int point); // A
int64_t fr_winograd_scale(fr_winograd_axis axis);

// A convolution with strides and dilations of 1. Sizes that are dynamic are given as likely ones.
typedef struct {
  int spatial;
  int64_t batch, size[FR_MAX_SPATIAL]; // of the result
  fr_winograd_axis axes[FR_MAX_SPATIAL];
  fr_dtype dtype; // f32, or i32 for differences of bytes, of which two then share each word
  int64_t inputs, outputs; // channels, or for the input, words
  int panel;
} fr_winograd;

// Whether an FR_CONV is of a kind that this way can serve, on a machine where it pays.
bool fr_suits_winograd(fr_value conv);
// Whether an FR_CONV with a panel, which may come from IR text, has a way that is described here.
bool fr_is_known_winograd(fr_value conv);
// Of an FR_CONV whose weights have a static shape.
fr_winograd fr_measure_winograd(fr_value conv);

// What one task takes.
typedef struct {
  int64_t tiles[1 + FR_MAX_SPATIAL]; // along the batch and each spatial axis
  int64_t panels;
  int tallest;   // register tile
  double cycles; // of the whole convolution
} fr_winograd_block;

fr_winograd_block fr_block_winograd(const fr_machine *machine, const fr_winograd *conv);
// Sets the tile and the panel that are fastest, or returns false if the direct way is. With
// integers, no weight's magnitude is above `largest_weight`, and only a way that cannot overflow is
// chosen.
bool fr_winograd_pays(const fr_machine *machine, fr_winograd *conv, int largest_weight);

#endif
