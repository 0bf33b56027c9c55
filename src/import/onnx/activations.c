// activations.c: their names, their defaults and their formulas.
#include "import/onnx/activations.h"

#include "ops/activations.h"

#include <math.h>
#include <strings.h>

enum {
  SIGMOID,
  TANH,
  RELU,
  SOFTSIGN,
  SOFTPLUS,
  HARD_SWISH,
  LEAKY_RELU,
  THRESHOLDED_RELU,
  ELU,
  AFFINE,
  SCALED_TANH,
  HARD_SIGMOID,
  SELU,
  CLIP
};

static const struct {
  const char *name;
  fr_onnx_activation activation;
} known[] = {
    {"Sigmoid", {SIGMOID, 0, 0, 0}},
    {"Tanh", {TANH, 0, 0, 0}},
    {"Relu", {RELU, 0, 0, 0}},
    {"Softsign", {SOFTSIGN, 0, 0, 0}},
    {"Softplus", {SOFTPLUS, 0, 0, 0}},
    {"HardSwish", {HARD_SWISH, 0, 0, 0}},
    {"LeakyRelu", {LEAKY_RELU, 1, 0.01, 0}},
    {"ThresholdedRelu", {THRESHOLDED_RELU, 1, 1, 0}},
    {"Elu", {ELU, 1, 1, 0}},
    {"Affine", {AFFINE, 2, 1, 0}},
    {"ScaledTanh", {SCALED_TANH, 2, 1, 1}},
    {"HardSigmoid", {HARD_SIGMOID, 2, 0.2, 0.5}},
    {"Selu", {SELU, 2, 1.6732632423543772, 1.0507009873554805}},
    {"Clip", {CLIP, 2, -INFINITY, INFINITY}},
};

fr_onnx_activation fr_onnx_activation_named(fr_builder *b, const char *name) {
  for (size_t i = 0; i < FR_COUNT(known); i++)
    if (strcasecmp(known[i].name, name) == 0) return known[i].activation;
  fr_reject(b, FR_UNSUPPORTED, "the activation '%s' is not supported", name);
  return known[0].activation;
}

fr_value fr_onnx_activate(fr_builder *b, const fr_onnx_activation *f, fr_value x) {
  switch (f->kind) {
  case SIGMOID: return fr_sigmoid(b, x);
  case TANH: return fr_tanh(b, x);
  case RELU: return fr_relu(b, x);
  case SOFTSIGN: return fr_softsign(b, x);
  case SOFTPLUS: return fr_softplus(b, x);
  case HARD_SWISH: return fr_hard_swish(b, x);
  case LEAKY_RELU: return fr_leaky_relu(b, x, fr_number(b, x->dtype, f->alpha));
  case THRESHOLDED_RELU: return fr_thresholded_relu(b, x, f->alpha);
  case ELU: return fr_elu(b, x, f->alpha, 1);
  case AFFINE: return fr_shift(b, fr_scale(b, x, f->alpha), f->beta);
  case SCALED_TANH: return fr_scale(b, fr_tanh(b, fr_scale(b, x, f->beta)), f->alpha);
  case HARD_SIGMOID: return fr_hard_sigmoid(b, x, f->alpha, f->beta);
  case SELU: return fr_scale(b, fr_elu(b, x, f->alpha, 1), f->beta);
  default: return fr_clamp(b, x, f->alpha, f->beta);
  }
}
