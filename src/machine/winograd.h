// winograd.h: Winograd's convolution as numbers: its matrices, and what each way of cutting it up
// costs. Along one axis, `tile` results of a filter of `taps` come from tile + taps - 1 products:
//   y = A (G w * B x)
// where G and A evaluate polynomials at that many points, the last of them infinity, and B undoes
// it.
#ifndef FR_MACHINE_WINOGRAD_H
#define FR_MACHINE_WINOGRAD_H

#include "graph/graph.h"
#include "machine/machine.h"

enum { FR_MOST_POINTS = 8 };

// Each takes the number of points, which is 1, 4, 6 or 8. The points come in the order 0, a, -a, b,
// -b..., so the rows of a pair differ only in the sign of their odd columns.
double fr_winograd_input(int points, int point, int element);           // B
double fr_winograd_filter(int points, int taps, int point, int tap);    // G
double fr_winograd_output(int points, int tile, int result, int point); // A

// A convolution with strides and dilations of 1. Sizes that are dynamic are given as likely ones.
typedef struct {
  int spatial;
  int64_t batch, size[FR_MAX_SPATIAL]; // of the result
  int64_t taps[FR_MAX_SPATIAL], tile[FR_MAX_SPATIAL];
  int64_t inputs, outputs; // channels
  int panel;
} fr_winograd;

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
// Sets the tile and the panel that are fastest, or returns false if the direct way is.
bool fr_winograd_pays(const fr_machine *machine, fr_winograd *conv);

#endif
