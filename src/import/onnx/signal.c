// signal.c: ONNX's Fourier transforms and their windows.
#include "ops/signal.h"

#include "import/onnx/table.h"

static fr_expr get_length(const fr_call *call, const char *name, fr_expr fallback) {
  return fr_checked_size(call->b, fr_has(call, name) ? fr_get_size(call, name) : fallback);
}

static fr_value dft(fr_builder *b, fr_call *call) {
  fr_value x = fr_get_tensor(call, "input");
  int axis = fr_get_axis(call, "axis", x->shape.rank);
  fr_fourier how = {NULL, fr_get_flag(call, "inverse"), fr_get_flag(call, "onesided")};
  fr_expr size = fr_dim(b, x, axis);
  how.length =
      get_length(call, "dft_length",
                 how.is_inverse && how.is_one_sided ? fr_times(fr_minus(size, 1), 2) : size);
  return fr_fourier_transform(b, x, axis, &how);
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

#define WINDOW "size; output_datatype?, periodic=1"

const fr_row fr_onnx_signal[] = {
    {"BlackmanWindow", 17, WINDOW, .lower = blackman},
    {"DFT", 17, "input, dft_length?; axis=1, inverse=0, onesided=0", .lower = dft, .widens = true},
    {"DFT", 20, "input, dft_length?, axis=-2; inverse=0, onesided=0", .lower = dft, .widens = true},
    {"HammingWindow", 17, WINDOW, .lower = hamming},
    {"HammingWindow", 29, WINDOW ", alpha=0.54, beta=0.46", .lower = hamming},
    {"HannWindow", 17, WINDOW, .lower = hann},
    {"STFT", 17, "signal, frame_step, window?, frame_length?; onesided=1", .lower = stft,
     .widens = true},
    {0},
};
