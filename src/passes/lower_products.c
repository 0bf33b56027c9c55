// lower_products.c: brings convolutions and batched matmuls to the forms that generators take.
// A convolution is a matmul whose left operand is a view of the input's windows, or, where each
// group has one input channel, a reduction over those windows. The usual depthwise one stays, with
// its padding made a pad. Exact, but for the order of sums.
#include "base/integer.h"
#include "graph/views.h"
#include "passes/products.h"
#include "passes/quantised.h"

typedef struct {
  fr_builder *b;
  fr_value conv;
  int spatial;
  fr_value input, weights;
  fr_value zero; // to pad with
  fr_dot dot;
  const fr_machine *machine;
} lowering;

// Bytes for a GPU's matrix unit are widened only here, where fusion leaves that to the kernel.
static fr_value multiply(const lowering *l, fr_value x, fr_value y) {
  fr_dtype dtype = l->dot ? x->dtype : l->conv->dtype;
  x = fr_cast(l->b, x, dtype);
  return fr_dot_matmul(l->b, x, fr_cast(l->b, y, dtype), l->dot);
}

static fr_expr group_outputs(const lowering *l) {
  return fr_over(l->conv->shape.dim[l->spatial + 1], l->conv->is.conv->groups);
}

// From an index that starts [n, out..., window...] to the batch and the place in the input.
static void slide(const lowering *l, const fr_expr *index, fr_expr *map) {
  const fr_conv_geometry *geometry = l->conv->is.conv;
  map[0] = index[0];
  for (int k = 0; k < l->spatial; k++)
    map[1 + k] = fr_plus(fr_times(index[1 + k], geometry->stride[k]),
                         fr_times(index[1 + l->spatial + k], geometry->dilation[k]));
}

static fr_axes window_axes(const lowering *l) {
  return (fr_only_axis(l->spatial) - 1) << (1 + l->spatial);
}

// [n, out..., window..., groups, last], reading channel group * c + i, where c is the number in
// each group and i runs along the last axis if c > 1.
static fr_value windows(const lowering *l, fr_value x, fr_expr last) {
  fr_shape shape = l->conv->shape;
  shape.rank--;
  for (int k = 0; k < l->spatial; k++) fr_add_dim(l->b, &shape, l->weights->shape.dim[k]);
  fr_add_dim(l->b, &shape, fr_size(l->b, l->conv->is.conv->groups));
  fr_add_dim(l->b, &shape, last);
  fr_expr index[FR_MAX_RANK], map[FR_MAX_RANK], channels = l->weights->shape.dim[l->spatial];
  fr_identity_index(&shape, index);
  slide(l, index, map);
  map[1 + l->spatial] = fr_times(index[shape.rank - 2], channels);
  if (!fr_is(channels, 1))
    map[1 + l->spatial] = fr_plus(map[1 + l->spatial], index[shape.rank - 1]);
  return fr_view(l->b, x, &shape, map);
}

// Whether each channel has one filter, of a known size that a patch in cache can cover.
static bool suits_patches(const lowering *l) {
  enum { LONGEST_REACH = 32, LONGEST_STRIDE = 4, FEWEST_CHANNELS = 4 };
  const fr_conv_geometry *geometry = l->conv->is.conv;
  int64_t longest = l->spatial == 1 ? 4 * LONGEST_REACH : l->spatial == 2 ? LONGEST_REACH : 8;
  for (int k = 0; k < l->spatial; k++) {
    int64_t taps = fr_size_if_known(l->weights->shape.dim[k]);
    if (taps < 1 || taps > longest || (taps - 1) * geometry->dilation[k] >= longest ||
        geometry->stride[k] > LONGEST_STRIDE)
      return false;
  }
  return fr_is(group_outputs(l), 1) && geometry->groups >= FEWEST_CHANNELS;
}

static fr_value with_padding_apart(const lowering *l) {
  fr_builder *b = l->b;
  fr_conv_geometry *geometry = FR_COPY(b->arena, fr_conv_geometry, l->conv->is.conv, 1);
  for (int k = 0; k < l->spatial; k++) geometry->before[k] = fr_size(b, 0);
  fr_value x = fr_with_halo(b, l->conv, fr_copy(b, l->input), l->zero, NULL);
  return fr_emit(b, &(fr_node){FR_CONV, l->conv->dtype, l->conv->shape, 2,
                               (fr_value[]){x, l->weights}, .is.conv = geometry});
}

static fr_value lower_depthwise(const lowering *l) {
  if (!l->machine->gpu && suits_patches(l)) return with_padding_apart(l);
  fr_builder *b = l->b;
  fr_dtype wide = fr_compute_dtype(l->conv->dtype);
  fr_value x = fr_copy(b, fr_cast(b, l->input, wide));
  x = windows(l, fr_with_halo(b, l->conv, x, l->zero, NULL), group_outputs(l));
  fr_shape taps = l->weights->shape;
  taps.dim[l->spatial] = fr_size(b, l->conv->is.conv->groups);
  taps.dim[l->spatial + 1] = group_outputs(l);
  fr_value products = fr_mul(b, x, fr_reshape(b, fr_cast(b, l->weights, wide), &taps));
  fr_value sums =
      fr_cast(b, fr_reduce(b, products, window_axes(l), FR_COMBINE_ADD), l->conv->dtype);
  return fr_reshape(b, sums, &l->conv->shape);
}

// Whether the input is a picture with a few planes, which would be slow to interleave.
static bool has_few_planes(const lowering *l) {
  enum { MOST_PLANES = 4 };
  fr_value x = l->input;
  fr_expr channels = fr_dim(l->b, x, -1), columns = fr_dim(l->b, x, -2);
  if (x->op != FR_VIEW || channels->low < 2 || channels->high > MOST_PLANES || fr_is(columns, 1) ||
      l->conv->is.conv->groups > 1)
    return false;
  fr_expr step = fr_slope(fr_view_address(x), fr_axis(l->spatial, columns));
  return step && fr_is(step, 1);
}

static fr_value lower_dense(const lowering *l) {
  fr_builder *b = l->b;
  fr_shape places = l->conv->shape, taps = l->weights->shape;
  places.rank--;
  taps.rank--;
  fr_expr rows = fr_shape_count(b->pool, &places), depth = fr_shape_count(b->pool, &taps);
  fr_expr groups = fr_size(b, l->conv->is.conv->groups), outputs = group_outputs(l);
  fr_value x = fr_with_halo(b, l->conv, l->input, l->zero, NULL), weights = l->weights, patches;
  fr_expr channels = weights->shape.dim[l->spatial];
  if (has_few_planes(l)) { // the sum then runs over one plane after another
    x = fr_move_axis(b, fr_copy(b, fr_move_axis(b, x, -1, 1)), 1, -1);
    patches = fr_move_axis(b, windows(l, x, channels), -1, 1 + l->spatial);
    weights = fr_move_axis(b, weights, l->spatial, 0);
  } else {
    patches = fr_move_axis(b, windows(l, fr_copy(b, x), channels), -2, 0);
  }
  patches = fr_reshape(b, patches, &(fr_shape){3, {groups, rows, depth}});
  fr_value matrices = fr_reshape(b, weights, &(fr_shape){3, {depth, groups, outputs}});
  fr_value product = multiply(l, patches, fr_move_axis(b, matrices, 1, 0));
  return fr_reshape(b, fr_move_axis(b, product, 0, 1), &l->conv->shape);
}

// [batch..., m, k] x broadcast([k, n]) = [batch m, k] x [k, n]: taller tiles, and one pass over the
// right operand.
static fr_value lower_matmul(const lowering *l) {
  fr_builder *b = l->b;
  fr_value x = l->input, y = l->weights;
  int batch_rank = x->shape.rank - 2;
  fr_shape single = y->shape, rows = x->shape, result = x->shape;
  for (int k = 0; k < batch_rank; k++) single.dim[k] = fr_size(b, 1);
  if (b->status != FR_OK || (fr_varying_axes(y) & (fr_only_axis(batch_rank) - 1)) ||
      !fr_can_narrow(y, &single))
    return multiply(l, x, y);
  rows.rank--;
  fr_expr depth = fr_dim(b, y, -2), columns = fr_dim(b, y, -1);
  result.dim[batch_rank + 1] = columns;
  x = fr_reshape(b, x, &(fr_shape){2, {fr_shape_count(b->pool, &rows), depth}});
  y = fr_reshape(b, fr_narrow(b, y, &single), &(fr_shape){2, {depth, columns}});
  return fr_reshape(b, multiply(l, x, y), &result);
}

// Whether the outputs would leave most lanes idle, as those of a last layer that makes a picture
// do. Each pixel of the input then gets a product for every tap, so there must not be many more of
// those than results, nor many more products than it has channels.
static bool has_few_outputs(const lowering *l) {
  enum { FEWEST_INPUTS = 32, MOST_PIXELS_A_RESULT = 2, MOST_PRODUCTS_A_CHANNEL = 8 };
  if (!l->weights->is_fixed || l->dot || l->conv->is.conv->groups > 1 || l->conv->dtype != FR_F32)
    return false;
  const fr_expr *weights = l->weights->shape.dim;
  int64_t taps = 1, inputs = weights[l->spatial]->constant,
          outputs = weights[l->spatial + 1]->constant;
  double pixels_a_result = 1;
  for (int k = 0; k < l->spatial; k++) {
    if (l->conv->is.conv->stride[k] != 1) return false;
    taps *= weights[k]->constant;
    pixels_a_result *= (double)fr_likely(l->input->shape.dim[1 + k]) /
                       (double)fr_max64(fr_likely(l->conv->shape.dim[1 + k]), 1);
  }
  return taps > 1 && inputs >= FEWEST_INPUTS &&
         outputs <= fr_vector_lanes(l->machine, FR_F32) / 2 &&
         pixels_a_result <= MOST_PIXELS_A_RESULT &&
         taps * outputs / inputs <= MOST_PRODUCTS_A_CHANNEL;
}

// Each pixel is multiplied by every tap at once, and the windows then add up those products.
static fr_value lower_by_taps(const lowering *l) {
  fr_builder *b = l->b;
  fr_value weights = fr_move_axis(b, l->weights, l->spatial, 0);
  fr_shape matrix = {2, {fr_dim(b, weights, 0)}}, pixels = l->input->shape;
  matrix.dim[1] = fr_over(fr_shape_count(b->pool, &weights->shape), matrix.dim[0]);
  pixels.dim[--pixels.rank] = matrix.dim[1];
  fr_shape rows = {2, {fr_shape_count(b->pool, &pixels), matrix.dim[0]}};
  pixels.rank++;
  fr_value products =
      fr_matmul(b, fr_reshape(b, fr_copy(b, l->input), &rows), fr_reshape(b, weights, &matrix));
  products = fr_with_halo(b, l->conv, fr_reshape(b, products, &pixels), l->zero, NULL);

  fr_shape shape = l->conv->shape, taps = l->weights->shape;
  fr_expr index[FR_MAX_RANK], map[FR_MAX_RANK];
  taps.rank--;
  taps.dim[l->spatial] = group_outputs(l);
  shape.rank--;
  for (int k = 0; k < taps.rank; k++) fr_add_dim(b, &shape, taps.dim[k]);
  fr_identity_index(&shape, index);
  slide(l, index, map);
  map[1 + l->spatial] = fr_flatten_index(b->pool, &taps, index + 1 + l->spatial);
  fr_value sums = fr_reduce(b, fr_view(b, products, &shape, map), window_axes(l), FR_COMBINE_ADD);
  return fr_reshape(b, sums, &l->conv->shape);
}

static fr_value lower(const lowering *l) {
  if (l->conv->op == FR_MATMUL) return lower_matmul(l);
  if (l->conv->is.conv->groups > 1 && !l->dot && fr_is(l->weights->shape.dim[l->spatial], 1))
    return lower_depthwise(l);
  return has_few_outputs(l) ? lower_by_taps(l) : lower_dense(l);
}

// The sum of the left operand's terms of each result, which is its product with a column of ones.
static fr_value sum_of_left(lowering l) {
  fr_node product = *l.conv;
  fr_shape column = l.weights->shape;
  column.dim[column.rank - 1] = product.shape.dim[column.rank - 1] = fr_size(l.b, 1);
  l.weights = fr_broadcast(l.b, fr_integer(l.b, l.weights->dtype, 1), &column);
  l.conv = &product;
  return lower(&l);
}

fr_value fr_lower_products(fr_rewriter *r, fr_value old) {
  if ((old->op != FR_MATMUL && old->op != FR_CONV) || old->is.panel) return NULL;
  fr_builder *b = r->b;
  fr_words words;
  if (r->machine->gpu ? !fr_sign_bytes(r, old, &words)
                      : !fr_pack_words(r, old, &words) && !fr_pack_bf16(r, old, &words))
    words = (fr_words){old->is.dot, fr_new(r, old->in[0]), fr_new(r, old->in[1]),
                       .left_zero = fr_integer(b, old->dtype, 0)};
  lowering l = {b,         old,       old->shape.rank - 2, words.left, words.right, words.left_zero,
                words.dot, r->machine};
  fr_value offset = words.right_zero ? fr_mul(b, sum_of_left(l), words.right_zero) : NULL;
  fr_value product = lower(&l);
  if (offset) product = fr_sub(b, product, offset);
  return words.correction ? fr_sub(b, product, words.correction) : fr_cast(b, product, old->dtype);
}
