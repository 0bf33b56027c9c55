// signal.c: ONNX's Fourier transforms, their windows and mel filters.
#include "ops/signal.h"

#include "import/onnx/table.h"
#include "ops/arithmetic.h"
#include "ops/views.h"

static fr_expr get_length(const fr_call *call, const char *name, fr_expr fallback) {
  return fr_checked_size(call->b, fr_has(call, name) ? fr_get_size(call, name) : fallback);
}

static fr_value dft_along(fr_builder *b, const fr_call *call, int axis) {
  fr_value x = fr_get_tensor(call, "input");
  fr_fourier how = {NULL, fr_get_flag(call, "inverse"), fr_get_flag(call, "onesided")};
  fr_expr size = fr_dim(b, x, axis);
  how.length =
      get_length(call, "dft_length",
                 how.is_inverse && how.is_one_sided ? fr_times(fr_minus(size, 1), 2) : size);
  return fr_fourier_transform(b, x, axis, &how);
}

// An axis that only the run knows is one of those up to `most`, and each gets a branch.
static fr_value dft_along_any(fr_builder *b, const fr_call *call, fr_expr axis, int most) {
  if (most == 0) return dft_along(b, call, 0);
  fr_open_region(b);
  fr_value y = dft_along(b, call, most);
  const fr_region *this_axis = fr_close_region(b, &y, 1);
  fr_open_region(b);
  y = dft_along_any(b, call, axis, most - 1);
  const fr_region *earlier = fr_close_region(b, &y, 1);
  fr_if(b, fr_size_as(b, fr_equal(axis, most), FR_BOOL), this_axis, earlier, &y);
  return y;
}

static fr_value dft(fr_builder *b, fr_call *call) {
  int rank = fr_get_tensor(call, "input")->shape.rank;
  fr_expr given = fr_get_size(call, "axis");
  fr_expr axis = fr_normal_axes(b, (fr_sizes){&given, 1}, rank).at[0];
  if (b->status != FR_OK) return b->poison;
  fr_require(b, fr_unless(fr_equal(axis, rank - 1)), "the axis cannot be the last", NULL, NULL);
  if (b->status != FR_OK) return b->poison;
  if (fr_is_constant(axis)) return dft_along(b, call, (int)axis->constant);
  return dft_along_any(b, call, axis, rank - 2);
}

static fr_value stft(fr_builder *b, fr_call *call) {
  fr_value x = fr_get_tensor(call, "signal"), window = fr_get_tensor(call, "window");
  if (!fr_need_rank(b, x, 2, 3, "the signal")) return b->poison;
  if (x->shape.rank == 2) x = fr_insert_axis(b, x, 2); // as PyTorch exports a real one
  fr_expr length =
      get_length(call, "frame_length", window ? fr_dim(b, window, 0) : fr_dim(b, x, 1));
  fr_value frames = fr_frames(b, x, 1, length, get_length(call, "frame_step", NULL));
  if (window)
    frames = fr_mul(b, frames, fr_reshape(b, window, &(fr_shape){2, {length, fr_size(b, 1)}}));
  return fr_fourier_transform(b, frames, 2,
                              &(fr_fourier){length, false, fr_get_flag(call, "onesided")});
}

static fr_value window_of(fr_builder *b, const fr_call *call, const double coefficients[3]) {
  fr_expr length = get_length(call, "size", NULL);
  fr_value window =
      fr_cosine_window(b, length, fr_minus(length, !fr_get_flag(call, "periodic")), coefficients);
  return fr_cast(b, window, fr_get_onnx_dtype(call, "output_datatype", FR_F32));
}

static fr_value hann(fr_builder *b, fr_call *call) {
  return window_of(b, call, (double[]){0.5, 0.5, 0});
}

static fr_value blackman(fr_builder *b, fr_call *call) {
  return window_of(b, call, (double[]){0.42, 0.5, 0.08});
}

static fr_value hamming(fr_builder *b, fr_call *call) {
  if (call->version < 29) return window_of(b, call, (double[]){25.0 / 46, 21.0 / 46, 0});
  return window_of(b, call,
                   (double[]){fr_get_number(call, "alpha"), fr_get_number(call, "beta"), 0});
}

// Mels, but for a constant factor.
static fr_value get_pitch(fr_builder *b, const fr_call *call, const char *name) {
  return fr_unary(b, FR_LOG1P, fr_with_number(b, FR_DIV, fr_get_scalar(call, name, FR_F64), 700));
}

// Triangles whose corners lie at even steps of pitch, each rounded down to a bin of the spectrum.
static fr_value mel_weights(fr_builder *b, fr_call *call) {
  fr_expr bands = get_length(call, "num_mel_bins", NULL);
  fr_expr length = get_length(call, "dft_length", NULL), count = fr_plus(bands, 2);
  fr_value low = get_pitch(b, call, "lower_edge_hertz");
  fr_value range = fr_sub(b, get_pitch(b, call, "upper_edge_hertz"), low);
  fr_value step = fr_div(b, range, fr_size_as(b, count, FR_F64));
  fr_value pitches =
      fr_add(b, low, fr_mul(b, fr_cast(b, fr_positions(b, 1, 0, count), FR_F64), step));
  fr_value hertz = fr_scale(b, fr_unary(b, FR_EXPM1, pitches), 700);
  fr_value corners = fr_mul(b, hertz, fr_size_as(b, fr_plus(length, 1), FR_F64));
  corners = fr_floor(b, fr_div(b, corners, fr_get_scalar(call, "sample_rate", FR_F64)));

  fr_value bin = fr_cast(b, fr_positions(b, 2, 0, fr_plus(fr_over(length, 2), 1)), FR_F64);
  fr_value peak = fr_span(b, corners, 0, fr_size(b, 1), bands);
  fr_value left = fr_span(b, corners, 0, fr_size(b, 0), bands);
  fr_value right = fr_span(b, corners, 0, fr_size(b, 2), bands);
  fr_value foot = fr_select(b, fr_lt(b, bin, peak), left, right), rise = fr_sub(b, bin, foot);
  fr_value weights = fr_with_number(b, FR_MAX, fr_div(b, rise, fr_sub(b, peak, foot)), 0);
  weights = fr_fill_where(b, fr_eq(b, peak, foot), weights, 0);
  weights = fr_fill_where(b, fr_eq(b, bin, peak), weights, 1);
  return fr_cast(b, weights, fr_get_onnx_dtype(call, "output_datatype", FR_F32));
}

#define WINDOW "size; output_datatype?, periodic=1"

const fr_row fr_onnx_signal[] = {
    {"BlackmanWindow", 17, WINDOW, .lower = blackman},
    {"DFT", 17, "input, dft_length?; axis=1, inverse=0, onesided=0", .lower = dft, .widens = true},
    {"DFT", 20, "input, dft_length?, axis=-2; inverse=0, onesided=0", .lower = dft, .widens = true},
    {"HammingWindow", 17, WINDOW, .lower = hamming},
    {"HammingWindow", 29, WINDOW ", alpha=0.54, beta=0.46", .lower = hamming},
    {"HannWindow", 17, WINDOW, .lower = hann},
    {"MelWeightMatrix", 17,
     "num_mel_bins, dft_length, sample_rate, lower_edge_hertz, upper_edge_hertz; output_datatype?",
     .lower = mel_weights},
    {"STFT", 17, "signal, frame_step, window?, frame_length?; onesided=1", .lower = stft,
     .widens = true},
    {0},
};
