// depthwise.c: the generator for convolutions with one filter for each channel. Vectors run along
// the channels. A task copies a patch of the input, and sums a few neighbouring pixels at a time in
// registers, so that each element and each weight that is loaded serves several of them.
#include "base/integer.h"
#include "kernel/generators.h"
#include "kernel/patch.h"

enum {
  MOST_AXES = 1 + FR_MAX_SPATIAL,
  MOST_PIXELS = 12,   // in registers
  MOST_CHANNELS = 64, // in a task
  WIDEST_BLOCK = 32,  // pixels
  PATCH_BYTES = 96 << 10,
  FEWEST_TASKS = 8,
};

typedef struct {
  fr_reader *r;
  fr_gen *g;
  fr_value conv;
  fr_dtype dtype;
  int across;                   // the last spatial axis
  int lanes, pixels;            // in registers
  int64_t block[MOST_AXES + 1]; // of the result
  fr_range ranges[MOST_AXES + 1];
  fr_expr at[MOST_AXES + 1]; // in the block
  const fr_buffer *out, *patch, *sums;
} depthwise;

static int64_t taps_along(const depthwise *d, int axis) {
  return d->conv->in[1]->shape.dim[axis - 1]->constant;
}

static int64_t stride_along(const depthwise *d, int axis) {
  return axis ? d->conv->is.conv->stride[axis - 1] : 1;
}

// How much of the input so many results read.
static int64_t reach(const depthwise *d, int axis, int64_t results) {
  if (axis == 0) return results;
  return (results - 1) * stride_along(d, axis) +
         (taps_along(d, axis) - 1) * d->conv->is.conv->dilation[axis - 1] + 1;
}

static int64_t likely_size(const depthwise *d, int axis) {
  return fr_max64(fr_likely(d->conv->shape.dim[axis]), 1);
}

static void choose_block(depthwise *d) {
  int channel = d->across + 1, registers = d->r->machine->vector_registers - 2;
  int64_t width = likely_size(d, d->across), weights = taps_along(d, d->across);
  d->pixels = (int)fr_even_pieces(
      width, fr_min64(MOST_PIXELS, registers - fr_min64(weights, registers / 2)));
  int64_t groups = fr_ceil_div(width, d->pixels), widest = WIDEST_BLOCK << (d->across == 1 ? 3 : 0);
  d->block[d->across] = fr_even_pieces(groups, widest / d->pixels) * d->pixels;
  int64_t line = fr_max64(FR_CACHE_LINE / (int64_t)fr_dtype_size(d->dtype), d->lanes);
  d->block[channel] = fr_round_up(fr_even_pieces(likely_size(d, channel), MOST_CHANNELS), line);
  int64_t tasks = fr_ceil_div(likely_size(d, channel), d->block[channel]) *
                  fr_ceil_div(width, d->block[d->across]) * likely_size(d, 0);
  int64_t room = PATCH_BYTES / (int64_t)fr_dtype_size(d->dtype) / d->block[channel] /
                 reach(d, d->across, d->block[d->across]);
  for (int k = d->across - 1; k > 0; k--) {
    int64_t size = likely_size(d, k), fitting = (room - reach(d, k, 1)) / stride_along(d, k) + 1;
    int64_t share = fr_ceil_div(size, fr_ceil_div(FEWEST_TASKS, tasks));
    d->block[k] = fr_even_pieces(size, fr_max64(fr_min64(fitting, share), taps_along(d, k)));
    room /= reach(d, k, d->block[k]);
    tasks *= fr_ceil_div(size, d->block[k]);
  }
}

// One row of the filter. Each element of the patch is loaded once, and goes to every pixel it
// meets.
static void add_row(depthwise *d, const fr_reg *sums, fr_expr *source, fr_expr *tap,
                    fr_expr first) {
  fr_gen *g = d->g;
  int64_t taps = taps_along(d, d->across), stride = stride_along(d, d->across);
  int64_t dilation = d->conv->is.conv->dilation[d->across - 1];
  fr_reg *weights = FR_NEW(g->arena, fr_reg, taps);
  for (int64_t column = 0; column < reach(d, d->across, d->pixels); column++) {
    fr_reg x = NULL;
    source[d->across] = fr_plus(fr_times(first, stride), column);
    for (int pixel = 0; pixel < d->pixels; pixel++) {
      int64_t offset = column - pixel * stride, k = offset / dilation;
      if (offset < 0 || offset % dilation != 0 || k >= taps) continue;
      tap[d->across - 1] = fr_int(g->pool, k);
      if (!x) x = fr_gen_load(g, d->patch, source);
      if (!weights[k]) weights[k] = fr_read_wide(d->r, d->conv->in[1], tap);
      fr_gen_set(g, sums[pixel], fr_gen_fma(g, x, weights[k], fr_gen_get(g, sums[pixel])));
    }
  }
}

static void sum_pixels(depthwise *d, fr_expr first, fr_expr channel) {
  fr_gen *g = d->g;
  fr_reg sums[MOST_PIXELS] = {0};
  for (int i = 0; i < d->pixels; i++)
    sums[i] = fr_gen_cell(g, fr_gen_number(g, d->dtype, 0), g->lanes);
  fr_expr source[MOST_AXES + 1] = {d->at[0]}, tap[MOST_AXES + 1];
  source[d->across + 1] = channel;
  tap[d->across] = fr_int(g->pool, 0);
  tap[d->across + 1] = fr_plus(d->ranges[d->across + 1].start, channel);
  for (int k = 1; k < d->across; k++) {
    tap[k - 1] = fr_gen_open(g, FR_DO_LOOP, "k", fr_int(g->pool, taps_along(d, k)), 1);
    source[k] = fr_plus(fr_times(d->at[k], stride_along(d, k)),
                        fr_times(tap[k - 1], d->conv->is.conv->dilation[k - 1]));
  }
  add_row(d, sums, source, tap, first);
  for (int k = 1; k < d->across; k++) fr_gen_close(g);
  for (int i = 0; i < d->pixels; i++)
    fr_gen_store(g, d->sums, (fr_expr[]){fr_plus(first, i), channel}, fr_gen_get(g, sums[i]));
}

static void emit_row(depthwise *d) {
  fr_gen *g = d->g;
  fr_range pixels = d->ranges[d->across], channels = d->ranges[d->across + 1];
  FR_FOR (g, group, fr_int(g->pool, d->block[d->across] / d->pixels))
    FR_VECTORS (g, c, fr_from_zero(channels.count), d->lanes)
      sum_pixels(d, fr_times(group, d->pixels), c.at);
  fr_expr index[MOST_AXES + 1];
  for (int k = 0; k < d->across; k++) index[k] = fr_plus(d->ranges[k].start, d->at[k]);
  FR_FOR (g, i, pixels.count) {
    FR_VECTORS (g, c, fr_from_zero(channels.count), fr_sweep_width(d->r, channels.count, 2)) {
      fr_provide(d->r, d->conv, fr_gen_load(g, d->sums, (fr_expr[]){i, c.at}));
      index[d->across] = fr_plus(pixels.start, i);
      index[d->across + 1] = fr_plus(channels.start, c.at);
      fr_gen_store(g, d->out, index, fr_read(d->r, d->r->group->job.value, index));
    }
  }
}

void fr_generate_depthwise(fr_reader *r) {
  fr_gen *g = r->g;
  fr_value conv = r->group->anchor;
  int channel = conv->shape.rank - 1;
  depthwise d = {r, g, conv, fr_compute_dtype(conv->dtype), channel - 1, .pixels = 1};
  d.lanes = r->is_plain ? 1 : fr_vector_lanes(r->machine, conv->dtype);
  for (int k = 0; k <= channel; k++) d.block[k] = 1;
  if (!r->is_plain) choose_block(&d);
  fr_shape patch = {.rank = channel}, row = {1, {fr_int(g->pool, d.block[d.across])}};
  for (int k = 0; k < channel; k++) patch.dim[k] = fr_int(g->pool, reach(&d, k, d.block[k]));
  d.out = fr_declare_result(r);
  d.patch = fr_gen_rows(g, d.dtype, patch, d.block[channel]);
  d.sums = fr_gen_rows(g, d.dtype, row, d.block[channel]);
  g->kernel->flops = fr_times(fr_shape_count(g->pool, &conv->shape), 2);
  for (int k = 1; k < channel; k++)
    g->kernel->flops = fr_times(g->kernel->flops, taps_along(&d, k));

  fr_expr start[MOST_AXES + 1];
  for (int k = 0; k <= channel; k++) {
    fr_expr size = conv->shape.dim[k];
    fr_expr task = fr_gen_open(g, FR_DO_TASKS, "task", fr_over_up(size, d.block[k]), 1);
    d.ranges[k] = fr_piece(task, d.block[k], size);
    if (k < channel) start[k] = fr_times(d.ranges[k].start, stride_along(&d, k));
  }
  fr_fill_patch(r, d.patch, conv->in[0], start, d.ranges[channel], false);
  for (int k = 0; k < d.across; k++)
    d.at[k] = fr_gen_open(g, FR_DO_LOOP, "i", d.ranges[k].count, 1);
  emit_row(&d);
}
