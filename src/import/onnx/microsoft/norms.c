// norms.c: ONNX Runtime's normalisations, with the sums and look-ups that it fuses into them.
#include "ops/norms.h"

#include "import/onnx/table.h"
#include "ops/activations.h"
#include "ops/indexing.h"
#include "ops/quantize.h"
#include "ops/reductions.h"
#include "ops/views.h"

static fr_value input(const fr_call *call) { return fr_get_tensor(call, "X"); }
static double epsilon(const fr_call *call) { return fr_get_number(call, "epsilon"); }

static fr_value widened(fr_builder *b, fr_value x) {
  return fr_need_float(b, x) ? fr_cast(b, x, fr_compute_dtype(x->dtype)) : b->poison;
}

// The moments of a layer norm, or with `is_centred` false, those that an RMS norm takes.
static fr_moments moments_from(fr_builder *b, fr_value x, int64_t axis, bool is_centred) {
  fr_axes axes = fr_axis_range(fr_normal_axis(b, axis, x->shape.rank), x->shape.rank);
  if (is_centred) return fr_moments_of(b, x, axes);
  fr_value variance = fr_mean(b, fr_square(b, x), axes);
  return (fr_moments){fr_broadcast(b, fr_number(b, x->dtype, 0), &variance->shape), variance, x};
}

static fr_value rms_norm(fr_builder *b, fr_call *call) {
  fr_value scale = fr_get_tensor(call, "scale"), x = widened(b, input(call));
  fr_moments moments = moments_from(b, x, fr_get_integer(call, "axis"), false);
  fr_value spread = fr_spread(b, moments.variance, epsilon(call));
  fr_give(call, 1, fr_cast(b, fr_reciprocal(b, spread), FR_F32));
  return fr_cast(b, fr_scale_and_bias(b, fr_div(b, x, spread), scale, NULL), scale->dtype);
}

static fr_value skip_norm(fr_builder *b, fr_call *call, bool is_centred) {
  fr_dtype dtype = input(call)->dtype;
  fr_value sum = fr_scale_and_bias(b, widened(b, input(call)), NULL, fr_get_tensor(call, "skip"));
  sum = fr_scale_and_bias(b, sum, NULL, fr_get_tensor(call, "bias"));
  fr_moments moments = moments_from(b, sum, -1, is_centred);
  fr_value spread = fr_spread(b, moments.variance, epsilon(call));
  fr_give(call, 1, fr_cast(b, moments.mean, FR_F32));
  fr_give(call, 2, fr_cast(b, fr_reciprocal(b, spread), FR_F32));
  fr_give(call, 3, fr_cast(b, sum, dtype));
  fr_value y = fr_div(b, moments.deviations, spread);
  y = fr_scale_and_bias(b, y, fr_get_tensor(call, "gamma"), fr_get_tensor(call, "beta"));
  return fr_cast(b, y, dtype);
}

static fr_value skip_layer_norm(fr_builder *b, fr_call *call) { return skip_norm(b, call, true); }
static fr_value skip_rms_norm(fr_builder *b, fr_call *call) { return skip_norm(b, call, false); }

// Each run of as many features as there are weights is normalised by itself.
static fr_value gated_rms_norm(fr_builder *b, fr_call *call) {
  fr_value x = input(call), scale = fr_get_tensor(call, "scale"),
           gate = fr_get_tensor(call, "gate");
  fr_expr sizes[] = {fr_size(b, -1), fr_dim(b, scale, 0)};
  fr_value rows = fr_reshape_inferring(b, x, (fr_sizes){sizes, 2});
  rows =
      fr_scale_and_bias(b, fr_rms_normalize(b, rows, fr_only_axis(1), epsilon(call)), scale, NULL);
  bool is_sigmoid = fr_get_choice(call, "activation", "sigmoid|silu|swish") == 0;
  gate = is_sigmoid ? fr_sigmoid(b, gate) : fr_swish(b, gate, 1);
  return fr_scale_and_bias(b, fr_reshape(b, rows, &x->shape), gate, NULL);
}

static fr_value group_norm(fr_builder *b, fr_call *call) {
  int channels = fr_get_flag(call, "channels_last") ? -1 : 1;
  fr_value x = fr_move_axis(b, input(call), channels, 1), skip = fr_get_tensor(call, "skip");
  if (skip) {
    skip = fr_move_axis(b, skip, channels, 1);
    for (int k = skip->shape.rank; k < x->shape.rank; k++) skip = fr_insert_axis(b, skip, k);
    x = fr_scale_and_bias(b, x, NULL, skip);
    x = fr_scale_and_bias(b, x, NULL, fr_per_channel(b, fr_get_tensor(call, "bias"), x));
    fr_give(call, 1, fr_move_axis(b, x, 1, channels));
  }
  fr_value y = fr_group_standardize(b, x, fr_get_size(call, "groups"), epsilon(call));
  fr_value scale = fr_per_channel(b, fr_get_tensor(call, "gamma"), y);
  y = fr_scale_and_bias(b, y, scale, fr_per_channel(b, fr_get_tensor(call, "beta"), y));
  return fr_move_axis(b, fr_get_flag(call, "activation") ? fr_swish(b, y, 1) : y, 1, channels);
}

// ---- Embeddings

// The rows of a table, or all of it if `ids` is NULL. It is quantised if it has a scale.
static fr_value weights_of(fr_builder *b, const fr_call *call, const char *name, fr_value ids) {
  fr_value x = fr_get_tensor(call, name);
  if (!x) return fr_reject(b, FR_INVALID, "its input '%s' is missing", name);
  if (ids) x = fr_take(b, x, 0, ids);
  fr_value scale = fr_get_tensor(call, fr_format(b->arena, "%s_scale", name));
  fr_value zero_point = fr_get_tensor(call, fr_format(b->arena, "%s_zero_point", name));
  return scale ? fr_dequantize(b, x, scale, zero_point, FR_F32) : x;
}

static fr_value embed(fr_builder *b, fr_call *call) {
  fr_value ids = fr_get_tensor(call, "ids"), segments = fr_get_tensor(call, "segment_ids");
  fr_value positions = fr_get_tensor(call, "position_ids"), mask = fr_get_tensor(call, "mask");
  if (!fr_need_rank(b, ids, 2, 2, "the ids")) return b->poison;
  if (!positions) positions = fr_positions(b, 1, 0, ids->shape.dim[1]);
  fr_value words = weights_of(b, call, "words", ids), sum = widened(b, words);
  sum = fr_scale_and_bias(b, sum, NULL, weights_of(b, call, "positions", positions));
  if (segments) sum = fr_scale_and_bias(b, sum, NULL, weights_of(b, call, "segments", segments));
  fr_give(call, 2, fr_cast(b, sum, words->dtype));

  if (!mask) mask = fr_broadcast(b, fr_integer(b, FR_I32, 0), &ids->shape);
  fr_value counts =
      fr_sum(b, fr_cast(b, fr_with_number(b, FR_EQ, mask, 1), FR_I32), fr_only_axis(1));
  fr_give(call, 1, fr_drop_axes(b, counts, fr_only_axis(1)));

  fr_value y = fr_standardize(b, sum, fr_only_axis(2), epsilon(call));
  fr_value scale = weights_of(b, call, "gamma", NULL);
  return fr_cast(b, fr_scale_and_bias(b, y, scale, weights_of(b, call, "beta", NULL)),
                 words->dtype);
}

#define EMBEDDINGS "ids, segment_ids?, words, positions, segments?, gamma, beta, mask?, "
#define GROUPS "; activation, channels_last=1, epsilon=1e-5, groups"

const fr_row fr_microsoft_norms[] = {
    {FR_MICROSOFT "EmbedLayerNormalization", 1,
     EMBEDDINGS "position_ids?; epsilon=1e-12, mask_index_type?", .lower = embed},
    {FR_MICROSOFT "GatedRMSNorm", 1, "X, scale, gate; activation=silu, epsilon=1e-5",
     .lower = gated_rms_norm, .widens = true},
    {FR_MICROSOFT "GroupNorm", 1, "X, gamma, beta" GROUPS, .lower = group_norm, .widens = true},
    {FR_MICROSOFT "QEmbedLayerNormalization", 1,
     EMBEDDINGS "words_scale, positions_scale, segments_scale?, gamma_scale, beta_scale, "
                "words_zero_point, positions_zero_point, segments_zero_point?, gamma_zero_point, "
                "beta_zero_point; epsilon=1e-12",
     .lower = embed},
    {FR_MICROSOFT "SkipGroupNorm", 1, "X, gamma, beta, skip, bias?" GROUPS, .lower = group_norm,
     .widens = true},
    {FR_MICROSOFT "SkipLayerNormalization", 1, "X, skip, gamma, beta?, bias?; epsilon=1e-12",
     .lower = skip_layer_norm},
    {FR_MICROSOFT "SkipSimplifiedLayerNormalization", 1, "X, skip, gamma, bias?; epsilon=1e-12",
     .lower = skip_rms_norm},
    // ONNX Runtime puts this one in the standard domain.
    {"SimplifiedLayerNormalization", 1, "X, scale; axis=-1, epsilon=1e-5, stash_type?",
     .lower = rms_norm},
    {0},
};
