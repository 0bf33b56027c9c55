// choose_winograd.c: marks the convolutions that are faster in Winograd's way, and gives each its
// transformed weights, which are worked out in f64 while compiling. It changes rounding only.
#include "machine/winograd.h"
#include "passes/products.h"

static bool may_be_transformed(fr_value conv) {
  const fr_conv_geometry *geometry = conv->is.conv;
  for (int k = 0; k < conv->shape.rank - 2; k++)
    if (geometry->stride[k] != 1 || geometry->dilation[k] != 1) return false;
  return !conv->is.panel && !conv->is_fixed && geometry->groups == 1 && conv->in[1]->is_fixed &&
         fr_compute_dtype(conv->dtype) == FR_F32 && !fr_is_empty(&conv->in[1]->shape);
}

// The Kronecker product of each axis's G: [points, taps].
static fr_value filter_transform(fr_builder *b, const fr_winograd *conv) {
  int64_t sizes[] = {1, 1};
  for (int k = 0; k < conv->spatial; k++) {
    sizes[0] *= conv->tile[k] + conv->taps[k] - 1;
    sizes[1] *= conv->taps[k];
  }
  double *matrix = FR_NEW(b->arena, double, sizes[0] * sizes[1]);
  for (int64_t i = 0; i < sizes[0] * sizes[1]; i++) {
    int point = (int)(i / sizes[1]), tap = (int)(i % sizes[1]);
    matrix[i] = 1;
    for (int k = conv->spatial - 1; k >= 0; k--) {
      int taps = (int)conv->taps[k], points = (int)conv->tile[k] + taps - 1;
      matrix[i] *= fr_winograd_filter(points, taps, point % points, tap % taps);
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
  fr_shape shape = fr_static_shape(b, 3, (int64_t[]){taps, conv->inputs, conv->outputs});
  fr_value panels = fr_in_panels(b, fr_reshape(b, weights, &shape), conv->panel);
  shape = fr_static_shape(b, 2, (int64_t[]){taps, fr_static_count(&panels->shape) / taps});
  fr_value product = fr_matmul(b, transform, fr_cast(b, fr_reshape(b, panels, &shape), FR_F64));
  shape = panels->shape;
  shape.dim[0] = fr_dim(b, transform, 0);
  return fr_reshape(b, fr_cast(b, product, FR_F32), &shape);
}

fr_value fr_choose_winograd(fr_rewriter *r, fr_value old) {
  if (old->op != FR_CONV || !may_be_transformed(old)) return NULL;
  fr_builder *b = r->b;
  fr_winograd conv = fr_measure_winograd(old);
  if (!fr_winograd_pays(r->machine, &conv)) return NULL;
  fr_conv_geometry *geometry = FR_COPY(b->arena, fr_conv_geometry, old->is.conv, 1);
  for (int k = 0; k < conv.spatial; k++) {
    geometry->tile[k] = conv.tile[k];
    geometry->before[k] = fr_size(b, 0);
  }
  fr_value x = fr_new(r, old->in[0]), weights = fr_copy(b, fr_new(r, old->in[1]));
  fr_value operands[] = {fr_with_halo(b, old, x, fr_number(b, x->dtype, 0), conv.tile), weights,
                         transform_weights(b, weights, &conv)};
  return fr_emit(b, &(fr_node){FR_CONV, old->dtype, old->shape, 3, operands,
                               .is = {.conv = geometry, .panel = conv.panel}});
}
