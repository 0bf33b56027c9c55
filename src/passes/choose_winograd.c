// choose_winograd.c: marks the convolutions that are faster in Winograd's way, and gives each its
// transformed weights, which are worked out in f64 while compiling. For floats it changes
// rounding only. For 8-bit integers it is exact, and pays where bytes have to be widened anyway.
#include "machine/winograd.h"
#include "passes/products.h"
#include "passes/quantised.h"

static bool may_be_transformed(fr_value conv) {
  return !conv->is.panel && !conv->is_fixed && conv->in[1]->is_fixed && fr_suits_winograd(conv);
}

// The Kronecker product of each axis's G: [points, taps].
static fr_value filter_transform(fr_builder *b, const fr_winograd *conv) {
  int64_t sizes[] = {1, 1};
  for (int k = 0; k < conv->spatial; k++) {
    sizes[0] *= fr_winograd_points(conv->axes[k]);
    sizes[1] *= conv->axes[k].taps;
  }
  double *matrix = FR_NEW(b->arena, double, sizes[0] * sizes[1]);
  for (int64_t i = 0; i < sizes[0] * sizes[1]; i++) {
    int point = (int)(i / sizes[1]), tap = (int)(i % sizes[1]);
    matrix[i] = 1;
    for (int k = conv->spatial - 1; k >= 0; k--) {
      int taps = (int)conv->axes[k].taps, points = fr_winograd_points(conv->axes[k]);
      matrix[i] *= fr_winograd_filter(conv->axes[k], point % points, tap % taps);
      point /= points;
      tap /= taps;
    }
  }
  fr_shape shape = fr_static_shape(b, 2, sizes);
  return fr_constant(b, FR_F64, &shape, matrix);
}

static fr_value transform_weights(fr_builder *b, fr_value weights, const fr_winograd *conv) {
  fr_value transform = filter_transform(b, conv);
  int64_t taps = fr_dim(b, transform, 1)->constant;
  fr_shape shape =
      fr_static_shape(b, 3, (int64_t[]){taps, fr_dim(b, weights, -2)->constant, conv->outputs});
  fr_value panels = fr_in_panels(b, fr_reshape(b, weights, &shape), conv->panel);
  shape = fr_static_shape(b, 2, (int64_t[]){taps, fr_static_count(&panels->shape) / taps});
  fr_value product = fr_matmul(b, transform, fr_cast(b, fr_reshape(b, panels, &shape), FR_F64));
  shape = panels->shape;
  shape.dim[0] = fr_dim(b, transform, 0);
  fr_value transformed = fr_reshape(b, fr_cast(b, product, conv->dtype), &shape);
  if (fr_is_float(conv->dtype)) return transformed;
  fr_expr words = fr_size(b, conv->inputs), one = fr_size(b, 1);
  fr_value low = fr_slice(b, transformed, 2, fr_size(b, 0), words, one);
  fr_value high = fr_slice(b, transformed, 2, words, words, one);
  return fr_or(b, fr_and(b, low, fr_integer(b, FR_I32, UINT16_MAX)),
               fr_binary(b, FR_SHL, high, fr_integer(b, FR_I32, 16)));
}

// With one more channel of zeros along `axis`, if integers have an odd number.
static fr_value in_whole_words(fr_builder *b, fr_value x, int axis) {
  fr_expr before[FR_MAX_RANK], after[FR_MAX_RANK];
  for (int k = 0; k < x->shape.rank; k++) before[k] = after[k] = fr_size(b, 0);
  if (!fr_is_float(x->dtype)) after[axis] = fr_modulo(x->shape.dim[axis], 2);
  return fr_pad(b, x, before, after, fr_integer(b, x->dtype, 0));
}

// For a convolution of bytes that the machine would widen, the bound on its weights; otherwise 0.
static int largest_weight(fr_rewriter *r, fr_value conv) {
  fr_quantised input, weights;
  if (conv->dtype != FR_I32 || r->machine->multiplies_bytes ||
      !fr_read_quantised(r, conv->in[0], &input) || !fr_read_quantised(r, conv->in[1], &weights))
    return 0;
  return fr_is_symmetric(weights) ? -INT8_MIN : UINT8_MAX;
}

fr_value fr_choose_winograd(fr_rewriter *r, fr_value old) {
  if (old->op != FR_CONV || r->machine->gpu || !may_be_transformed(old)) return NULL;
  fr_builder *b = r->b;
  fr_winograd conv = fr_measure_winograd(old);
  int bound = largest_weight(r, old);
  if ((conv.dtype != FR_F32 && !bound) || !fr_winograd_pays(r->machine, &conv, bound)) return NULL;
  fr_conv_geometry *geometry = FR_COPY(b->arena, fr_conv_geometry, old->is.conv, 1);
  for (int k = 0; k < conv.spatial; k++) {
    geometry->tile[k] = conv.axes[k].tile;
    geometry->before[k] = fr_size(b, 0);
  }
  fr_value x = in_whole_words(b, fr_new(r, old->in[0]), conv.spatial + 1);
  fr_value weights = fr_copy(b, in_whole_words(b, fr_new(r, old->in[1]), conv.spatial));
  fr_value operands[] = {fr_with_halo(b, old, x, fr_integer(b, x->dtype, 0), geometry->tile),
                         weights, transform_weights(b, weights, &conv)};
  return fr_emit(b, &(fr_node){FR_CONV, old->dtype, old->shape, 3, operands,
                               .is = {.conv = geometry, .panel = conv.panel}});
}
