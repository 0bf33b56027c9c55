// fourier.c: torch.fft, the short-time transforms, and their windows. In between, a signal is a
// real tensor whose last axis holds its one or two parts.
#include "import/aten/arguments.h"
#include "ops/arithmetic.h"
#include "ops/signal.h"
#include "ops/special.h"
#include "ops/views.h"
#include "ops/windows.h"

#include <math.h>

enum { INVERSE = 1, FROM_REAL = 2, TO_REAL = 4, TWO_AXES = 8 }; // variants of a transform

typedef struct {
  int kind, count;
  int axes[FR_MAX_RANK];
  fr_expr lengths[FR_MAX_RANK];
  double power; // the result is divided by this power of the number of points
} transform;

static fr_value signal_of(fr_builder *b, const fr_aten_op *op) {
  fr_aten_value self = fr_arg(op, "self");
  if (fr_aten_is_complex(self)) return fr_aten_read(b, fr_aten_as_pairs(b, self));
  fr_value x = fr_self(op);
  return fr_insert_axis(b, fr_is_float(x->dtype) ? x : fr_cast(b, x, fr_aten_default_float(op)),
                        x->shape.rank);
}

static bool is_real(fr_value signal) {
  return signal->shape.rank == 0 || fr_is(signal->shape.dim[signal->shape.rank - 1], 1);
}

static fr_value give_signal(fr_builder *b, fr_aten_op *op, fr_value x) {
  if (is_real(x)) return fr_drop_axes(b, x, fr_only_axis(x->shape.rank - 1));
  return fr_aten_return(op, fr_aten_as_complex(b, fr_aten_new_tensor(b, x)));
}

static fr_value conjugate(fr_builder *b, fr_value x) {
  if (is_real(x)) return x;
  fr_value signs = fr_iota(b, &(fr_shape){1, {fr_size(b, 2)}},
                           fr_plus(fr_times(fr_axis(0, fr_size(b, 2)), -2), 1));
  return fr_mul(b, x, fr_cast(b, signs, x->dtype));
}

// The last of the axes is the one that is halved. A real signal goes forward and a real result
// comes from an inverse, so the other direction of each is found through conjugates.
static fr_value apply(fr_builder *b, fr_value x, const transform *t) {
  bool from_real = t->kind & FROM_REAL, to_real = t->kind & TO_REAL;
  bool is_inverse = to_real || (t->kind & INVERSE && !from_real);
  bool is_mirrored = is_inverse != (t->kind & INVERSE);
  fr_dtype dtype = x->dtype;
  fr_expr points = fr_size(b, 1);
  x = fr_cast(b, x, fr_compute_dtype(dtype));
  if (is_mirrored && to_real) x = conjugate(b, x);
  for (int step = 0; step < t->count; step++) {
    int i = to_real ? step : t->count - 1 - step;
    fr_require(b, fr_at_least(t->lengths[i], 1), "a transform has {} points", t->lengths[i], NULL);
    fr_fourier how = {fr_checked_size(b, t->lengths[i]), is_inverse,
                      (from_real || to_real) && i == t->count - 1};
    x = fr_fourier_transform(b, x, t->axes[i], &how);
    points = fr_times(points, how.length);
  }
  if (is_mirrored && from_real) x = conjugate(b, x);
  if (t->power != is_inverse) {
    fr_value scale =
        fr_with_number(b, FR_POW, fr_size_as(b, points, FR_F64), is_inverse - t->power);
    x = fr_mul(b, x, fr_cast(b, scale, x->dtype));
  }
  return fr_cast(b, x, dtype);
}

// Without `dim` they are the last axes, as many as there are lengths.
static transform transform_of(fr_builder *b, const fr_aten_op *op, fr_value x) {
  int rank = x->shape.rank - 1;
  fr_sizes lengths = fr_arg_sizes(op, "s"), axes = fr_normal_axes(b, fr_arg_sizes(op, "dim"), rank);
  transform t = {op->row->variant, .count = axes.count};
  if (!fr_has_arg(op, "dim"))
    t.count = t.kind & TWO_AXES ? 2 : lengths.count ? lengths.count : rank;
  if (t.count < 1 || t.count > rank || (lengths.count && lengths.count != t.count))
    fr_reject(b, FR_INVALID, "its axes and lengths do not fit the input");
  if (t.kind & FROM_REAL && !is_real(x)) fr_reject(b, FR_INVALID, "the input must be real");
  if (b->status != FR_OK) return (transform){0};
  for (int i = 0; i < t.count; i++) {
    t.axes[i] = axes.count ? (int)fr_aten_known(op, "dim", axes.at[i]) : rank - t.count + i;
    t.lengths[i] = fr_dim(b, x, t.axes[i]);
    if (t.kind & TO_REAL && i == t.count - 1) t.lengths[i] = fr_times(fr_minus(t.lengths[i], 1), 2);
    if (lengths.count && !fr_is(lengths.at[i], -1)) t.lengths[i] = lengths.at[i];
  }
  return t;
}

static fr_value fft(fr_builder *b, fr_aten_op *op) {
  fr_value x = signal_of(b, op);
  transform t = transform_of(b, op, x);
  t.power = fr_arg_choice(op, "norm", "backward|ortho|forward") / 2.0;
  if (t.kind & INVERSE) t.power = 1 - t.power;
  return give_signal(b, op, apply(b, x, &t));
}

// What those decompose to.
static fr_value plain_fft(fr_builder *b, fr_aten_op *op) {
  fr_value x = signal_of(b, op);
  transform t = transform_of(b, op, x);
  if (b->status != FR_OK) return b->poison;
  t.power = fr_arg_number(op, "normalization") / 2;
  if (fr_arg_flag(op, "forward")) t.kind &= ~INVERSE;
  if (!fr_arg_flag(op, "onesided")) t.kind &= ~FROM_REAL;
  if (t.kind & TO_REAL) t.lengths[t.count - 1] = fr_arg_size(op, "last_dim_size");
  return give_signal(b, op, apply(b, x, &t));
}

// The variant says whether they are those of a real signal.
static fr_value frequencies(fr_builder *b, fr_aten_op *op) {
  fr_expr n = fr_checked_size(b, fr_arg_size(op, "n"));
  fr_shape shape = {1, {op->row->variant ? fr_plus(fr_over(n, 2), 1) : n}};
  fr_expr k = fr_axis(0, shape.dim[0]);
  if (!op->row->variant) k = fr_minus(k, fr_times(n, fr_at_least(fr_times(k, 2), n)));
  fr_value period = fr_scale(b, fr_size_as(b, n, FR_F64), fr_arg_number(op, "d"));
  fr_value x = fr_div(b, fr_cast(b, fr_iota(b, &shape, k), FR_F64), period);
  return fr_cast(b, x, fr_arg_dtype(op, "dtype", fr_aten_default_float(op)));
}

// ---- Short-time transforms

typedef struct {
  fr_expr length, hop;
  fr_value window; // [length, 1], padded on both sides
} framing;

static framing framing_of(fr_builder *b, const fr_aten_op *op, fr_dtype dtype) {
  fr_expr length = fr_checked_size(b, fr_arg_size(op, "n_fft"));
  fr_expr hop = fr_has_arg(op, "hop_length") ? fr_arg_size(op, "hop_length") : fr_over(length, 4);
  fr_shape shape = {1, {length}};
  if (fr_has_arg(op, "win_length"))
    shape.dim[0] = fr_checked_size(b, fr_arg_size(op, "win_length"));
  fr_value window = fr_arg_as(op, "window", dtype);
  window = fr_broadcast(b, window ? window : fr_number(b, dtype, 1), &shape);
  fr_expr spare = fr_checked_size(b, fr_minus(length, shape.dim[0]));
  fr_expr before = fr_over(spare, 2), after = fr_minus(spare, before);
  window = fr_pad(b, window, &before, &after, fr_number(b, dtype, 0));
  return (framing){length, hop, fr_insert_axis(b, window, 1)};
}

// A negative count cuts. Without a `mode` it pads with zeros.
static fr_value pad_time(fr_builder *b, const fr_aten_op *op, fr_value x, fr_expr ahead,
                         fr_expr behind) {
  static const fr_border borders[] = {FR_BORDER_REFLECT, FR_BORDER_REPEAT, FR_BORDER_WRAP};
  fr_expr before[FR_MAX_RANK], after[FR_MAX_RANK];
  for (int k = 0; k < FR_MAX_RANK; k++) {
    before[k] = k == x->shape.rank - 2 ? ahead : fr_size(b, 0);
    after[k] = k == x->shape.rank - 2 ? behind : fr_size(b, 0);
  }
  int mode =
      fr_has_arg(op, "mode") ? fr_arg_choice(op, "mode", "constant|reflect|replicate|circular") : 0;
  return mode ? fr_extend(b, x, before, after, borders[mode - 1])
              : fr_pad(b, x, before, after, fr_number(b, x->dtype, 0));
}

static fr_value short_time(fr_builder *b, fr_aten_op *op) {
  fr_value x = signal_of(b, op);
  if (fr_arg_flag(op, "align_to_window"))
    fr_reject(b, FR_UNSUPPORTED, "align_to_window is not supported");
  if (!fr_need_rank(b, x, 2, 3, "the signal, with an axis for its parts,")) return b->poison;
  int time = x->shape.rank - 2;
  framing f = framing_of(b, op, x->dtype);
  if (fr_arg_flag(op, "center")) x = pad_time(b, op, x, fr_over(f.length, 2), fr_over(f.length, 2));
  bool is_one_sided = fr_has_arg(op, "onesided") ? fr_arg_flag(op, "onesided") : is_real(x);
  bool is_complex =
      fr_has_arg(op, "return_complex") ? fr_arg_flag(op, "return_complex") : !is_real(x);
  transform t = {
      is_one_sided ? FROM_REAL : 0, 1, {time + 1}, {f.length}, fr_arg_flag(op, "normalized") / 2.0};
  x = apply(b, fr_mul(b, fr_frames(b, x, time, f.length, f.hop), f.window), &t);
  x = fr_move_axis(b, x, time + 1, time);
  return is_complex ? give_signal(b, op, x) : x;
}

// From [batch, frames, length, parts] to [batch, time, parts].
static fr_value overlap(fr_builder *b, const fr_aten_op *op, fr_value frames, const framing *f) {
  int64_t hop = fr_aten_known(op, "hop_length", f->hop);
  if (hop < 1 || hop > INT32_MAX) return fr_reject(b, FR_INVALID, "'hop_length' is out of range");
  fr_window window = {1, {f->length}, {hop}, {1}, {fr_size(b, 0)}, .after = {fr_size(b, 0)}};
  fr_expr size = fr_plus(fr_times(fr_minus(fr_dim(b, frames, 1), 1), hop), f->length);
  size = fr_checked_size(b, size);
  return fr_move_axis(b, fr_overlap_add(b, fr_move_axis(b, frames, 3, 1), &window, &size), 1, 2);
}

static fr_value inverse_short_time(fr_builder *b, fr_aten_op *op) {
  fr_value x = signal_of(b, op);
  if (!fr_need_rank(b, x, 3, 4, "the spectrum, with an axis for its parts,")) return b->poison;
  bool has_batch = x->shape.rank == 4;
  x = fr_move_axis(b, has_batch ? x : fr_insert_axis(b, x, 0), 1, 2);
  framing f = framing_of(b, op, x->dtype);
  transform t = {fr_arg_flag(op, "return_complex") ? INVERSE : INVERSE | TO_REAL,
                 1,
                 {2},
                 {f.length},
                 fr_arg_flag(op, "normalized") ? 0.5 : 1};
  fr_shape frames = {4, {fr_size(b, 1), fr_dim(b, x, 1), f.length, fr_size(b, 1)}};
  fr_value envelope = overlap(b, op, fr_broadcast(b, fr_square(b, f.window), &frames), &f);
  x = fr_div(b, overlap(b, op, fr_mul(b, apply(b, x, &t), f.window), &f), envelope);

  fr_expr ahead = fr_times(fr_over(f.length, 2), -fr_arg_flag(op, "center")), behind = ahead;
  if (fr_has_arg(op, "length"))
    behind = fr_minus(fr_arg_size(op, "length"), fr_plus(fr_dim(b, x, 1), ahead));
  x = pad_time(b, op, x, ahead, behind);
  return give_signal(b, op, has_batch ? x : fr_drop_axes(b, x, fr_only_axis(0)));
}

// ---- Windows

typedef enum { HANN, HAMMING, BLACKMAN, BARTLETT, KAISER } window_kind;

static fr_value window_values(fr_builder *b, const fr_aten_op *op, fr_expr length, fr_expr period) {
  window_kind kind = (window_kind)op->row->variant;
  if (kind == HANN) return fr_cosine_window(b, length, period, (double[]){0.5, 0.5, 0});
  if (kind == BLACKMAN) return fr_cosine_window(b, length, period, (double[]){0.42, 0.5, 0.08});
  if (kind == HAMMING) {
    double weights[] = {fr_arg_number(op, "alpha"), fr_arg_number(op, "beta"), 0};
    return fr_cosine_window(b, length, period, weights);
  }
  fr_value t = fr_scale(b, fr_cast(b, fr_positions(b, 1, 0, length), FR_F64), 2);
  t = fr_shift(b, fr_div(b, t, fr_size_as(b, period, FR_F64)), -1);
  if (kind == BARTLETT) return fr_number_with(b, FR_SUB, 1, fr_abs(b, t));
  fr_value beta = fr_arg_as(op, "beta", FR_F64), peak = fr_bessel_i(b, beta, 0, false);
  fr_value height = fr_sqrt(b, fr_number_with(b, FR_SUB, 1, fr_square(b, t)));
  return fr_div(b, fr_bessel_i(b, fr_mul(b, beta, height), 0, false), peak);
}

static fr_value window(fr_builder *b, fr_aten_op *op) {
  fr_expr length = fr_checked_size(b, fr_arg_size(op, "window_length"));
  fr_value x = window_values(b, op, length, fr_minus(length, !fr_arg_flag(op, "periodic")));
  x = fr_fill_where(b, fr_size_as(b, fr_equal(length, 1), FR_BOOL), x, 1);
  return fr_cast(b, x, fr_arg_dtype(op, "dtype", fr_aten_default_float(op)));
}

#define COMPLEX .takes_complex = true
#define OPTIONS "dtype?, layout?, device?, pin_memory?"
#define NORM ", norm=backward"
// NOLINTBEGIN(bugprone-macro-parentheses): the names are joined as string literals.
#define TRANSFORMS(name, kind)                                                                     \
  {name, "self, s|n?, dim=-1" NORM, .lower = fft, .variant = (kind), COMPLEX},                     \
      {name "2", "self, s?, dim?" NORM, .lower = fft, .variant = (kind) | TWO_AXES, COMPLEX}, {    \
    name "n", "self, s?, dim?" NORM, .lower = fft, .variant = (kind), COMPLEX                      \
  }
// NOLINTEND(bugprone-macro-parentheses)
#define FRAMES "self, n_fft, hop_length?, win_length?, window?, "
#define RESULT "normalized?, onesided?, return_complex?, align_to_window?"
#define WINDOW(kind) .lower = window, .variant = (kind)
#define PERIODIC "window_length, periodic=true, "
#define HAMMING_WEIGHTS "alpha=0.54, beta=0.46"

const fr_aten_row fr_aten_fourier[] = {
    TRANSFORMS("fft_fft", 0),
    TRANSFORMS("fft_ifft", INVERSE),
    TRANSFORMS("fft_rfft", FROM_REAL),
    TRANSFORMS("fft_irfft", TO_REAL | INVERSE),
    TRANSFORMS("fft_hfft", TO_REAL),
    TRANSFORMS("fft_ihfft", FROM_REAL | INVERSE),
    {"_fft_c2c", "self, dim, normalization, forward", .lower = plain_fft, .variant = INVERSE,
     COMPLEX},
    {"_fft_r2c", "self, dim, normalization, onesided", .lower = plain_fft, .variant = FROM_REAL},
    {"_fft_c2r", "self, dim, normalization, last_dim_size", .lower = plain_fft,
     .variant = TO_REAL | INVERSE, COMPLEX},
    {"fft_fftfreq", "n, d=1, " OPTIONS, .lower = frequencies},
    {"fft_rfftfreq", "n, d=1, " OPTIONS, .lower = frequencies, .variant = true},

    {"stft", FRAMES RESULT, .lower = short_time, COMPLEX},
    {"stft.center", FRAMES "center=true, mode|pad_mode=reflect, " RESULT, .lower = short_time,
     COMPLEX},
    {"istft", FRAMES "center=true, normalized?, onesided?, length?, return_complex?",
     .lower = inverse_short_time, COMPLEX},

    {"hann_window", "window_length, " OPTIONS ", periodic=true", WINDOW(HANN)},
    {"hann_window.periodic", PERIODIC OPTIONS, WINDOW(HANN)},
    {"blackman_window", "window_length, " OPTIONS ", periodic=true", WINDOW(BLACKMAN)},
    {"blackman_window.periodic", PERIODIC OPTIONS, WINDOW(BLACKMAN)},
    {"bartlett_window", "window_length, " OPTIONS ", periodic=true", WINDOW(BARTLETT)},
    {"bartlett_window.periodic", PERIODIC OPTIONS, WINDOW(BARTLETT)},
    {"hamming_window", "window_length, " OPTIONS ", periodic=true, " HAMMING_WEIGHTS,
     WINDOW(HAMMING)},
    {"hamming_window.periodic", PERIODIC OPTIONS ", " HAMMING_WEIGHTS, WINDOW(HAMMING)},
    {"hamming_window.periodic_alpha", PERIODIC "alpha, " OPTIONS ", beta=0.46", WINDOW(HAMMING)},
    {"hamming_window.periodic_alpha_beta", PERIODIC "alpha, beta, " OPTIONS, WINDOW(HAMMING)},
    {"kaiser_window", "window_length, " OPTIONS ", periodic=true, beta=12", WINDOW(KAISER)},
    {"kaiser_window.periodic", PERIODIC OPTIONS ", beta=12", WINDOW(KAISER)},
    {"kaiser_window.beta", PERIODIC "beta, " OPTIONS, WINDOW(KAISER)},
    {0},
};
