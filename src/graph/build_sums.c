// build_sums.c: the builder's reductions, scans, matrix products, convolutions and attention.
#include "graph/builder.h"

#include <math.h>

static bool can_combine(fr_builder *b, fr_value x, fr_combine combine) {
  if (!fr_has_failed(b, &x, 1) && !fr_op_takes(fr_combine_op(combine), x->dtype))
    fr_reject(b, FR_INVALID, "%s is not defined for %s", fr_op_name(fr_combine_op(combine)),
              fr_type_of(b, x));
  return b->status == FR_OK;
}

fr_value fr_reduce(fr_builder *b, fr_value x, fr_axes axes, fr_combine combine) {
  if (!can_combine(b, x, combine)) return b->poison;
  fr_node node = {FR_REDUCE, x->dtype, x->shape, 1, &x, .is.combine = combine};
  for (int k = 0; k < x->shape.rank; k++) {
    if (!fr_has_axis(axes, k) || fr_is(x->shape.dim[k], 1)) continue;
    node.is.axes |= fr_only_axis(k);
    node.shape.dim[k] = fr_size(b, 1);
  }
  return fr_emit(b, &node);
}

fr_value fr_scan(fr_builder *b, fr_value x, int64_t axis, fr_combine combine) {
  if (!can_combine(b, x, combine)) return b->poison;
  fr_attributes is = {.axis = fr_normal_axis(b, axis, x->shape.rank), .combine = combine};
  return fr_emit(b, &(fr_node){FR_SCAN, x->dtype, x->shape, 1, &x, .is = is});
}

// Checks that the operands are matrices of one type of number, and gives their common batch.
static fr_shape batch_of(fr_builder *b, const fr_value *operands, int count) {
  fr_shape batch = {0};
  for (int i = 0; i < count && !fr_has_failed(b, operands, count); i++) {
    fr_shape own = operands[i]->shape;
    own.rank -= 2;
    if (own.rank < 0 || operands[i]->dtype != operands[0]->dtype || operands[i]->dtype == FR_BOOL)
      fr_reject(b, FR_INVALID, "cannot multiply %s and %s as matrices", fr_type_of(b, operands[0]),
                fr_type_of(b, operands[i ? i : 1]));
    else
      batch = fr_broadcast_shapes(b, &batch, &own);
  }
  return batch;
}

static fr_shape matrices(fr_shape batch, fr_expr rows, fr_expr columns) {
  batch.dim[batch.rank++] = rows;
  batch.dim[batch.rank++] = columns;
  return batch;
}

// x with this batch, and with a last two sizes that must turn out to be these.
static fr_value as_matrices(fr_builder *b, fr_value x, fr_shape batch, fr_expr rows,
                            fr_expr columns) {
  fr_shape own = matrices(batch, fr_dim(b, x, -2), fr_dim(b, x, -1));
  fr_shape wanted = matrices(batch, rows, columns);
  return fr_conform(b, fr_broadcast(b, x, &own), &wanted);
}

// One of two sizes that must be equal: the static one, if there is one.
static fr_expr common_size(fr_builder *b, fr_expr x, fr_expr y, const char *message) {
  fr_require(b, fr_equal(x, y), message, x, y);
  return fr_is_constant(y) ? y : x;
}

fr_value fr_matmul(fr_builder *b, fr_value x, fr_value y) {
  return fr_dot_matmul(b, x, y, FR_DOT_NONE);
}

fr_value fr_dot_matmul(fr_builder *b, fr_value x, fr_value y, fr_dot dot) {
  fr_value operands[] = {x, y};
  fr_shape batch = batch_of(b, operands, 2);
  if (b->status != FR_OK) return b->poison;
  fr_expr rows = fr_dim(b, x, -2), columns = fr_dim(b, y, -1);
  fr_expr depth = common_size(b, fr_dim(b, x, -1), fr_dim(b, y, -2),
                              "cannot multiply a matrix of {} columns by one of {} rows");
  operands[0] = as_matrices(b, x, batch, rows, depth);
  operands[1] = as_matrices(b, y, batch, depth, columns);
  return fr_emit(b, &(fr_node){FR_MATMUL, x->dtype, matrices(batch, rows, columns), 2, operands,
                               .is.dot = dot});
}

fr_value fr_conv(fr_builder *b, fr_value x, fr_value weights, const fr_conv_geometry *geometry,
                 const fr_expr *after) {
  if (fr_has_failed(b, (fr_value[]){x, weights}, 2)) return b->poison;
  int spatial = x->shape.rank - 2, groups = geometry->groups;
  if (spatial < 1 || weights->shape.rank != x->shape.rank || weights->dtype != x->dtype ||
      x->dtype == FR_BOOL || groups < 1)
    return fr_reject(b, FR_INVALID, "cannot convolve %s with %s in %d groups", fr_type_of(b, x),
                     fr_type_of(b, weights), groups);
  if (spatial > FR_MAX_SPATIAL)
    return fr_reject(b, FR_UNSUPPORTED, "a convolution has more than %d spatial axes",
                     FR_MAX_SPATIAL);
  fr_shape input = x->shape, shape = x->shape;
  fr_expr outputs = fr_dim(b, weights, -1);
  input.dim[spatial + 1] = fr_times(fr_dim(b, weights, -2), groups);
  shape.dim[spatial + 1] = outputs;
  common_size(b, fr_dim(b, x, -1), input.dim[spatial + 1],
              "the input has {} channels, but the weights are for {}");
  fr_require(b, fr_equal(fr_modulo(outputs, groups), 0), "{} channels do not divide into {} groups",
             outputs, fr_size(b, groups));
  for (int k = 0; k < spatial; k++) {
    int64_t stride = geometry->stride[k], dilation = geometry->dilation[k];
    if (stride < 1 || dilation < 1 || stride > INT32_MAX || dilation > INT32_MAX)
      return fr_reject(b, FR_INVALID, "strides and dilations must be positive and below 2^31");
    fr_expr taps = weights->shape.dim[k];
    fr_expr window = fr_plus(fr_times(fr_minus(taps, 1), dilation), 1);
    fr_expr padded = fr_plus(fr_plus(x->shape.dim[1 + k], geometry->before[k]), after[k]);
    fr_require(b, fr_least(fr_at_least(padded, window), fr_at_least(taps, 1)),
               "a window of {} does not fit in a padded input of {}", window, padded);
    shape.dim[1 + k] = fr_plus(fr_over(fr_minus(padded, window), stride), 1);
  }
  fr_value operands[] = {fr_conform(b, x, &input), weights};
  return fr_emit(b, &(fr_node){FR_CONV, x->dtype, shape, 2, operands, .is.conv = geometry});
}

fr_value fr_attention(fr_builder *b, const fr_value operands[FR_ATTENTION_OPERANDS],
                      fr_row_rule row_rule) {
  fr_shape batch = batch_of(b, operands, 3);
  if (fr_has_failed(b, operands, FR_ATTENTION_OPERANDS)) return b->poison;
  fr_value query = operands[FR_QUERY], key = operands[FR_KEY], value = operands[FR_VALUE];
  if (!fr_is_float(query->dtype))
    return fr_reject(b, FR_INVALID, "attention is not defined for %s", fr_type_of(b, query));
  fr_expr rows = fr_dim(b, query, -2), width = fr_dim(b, value, -1);
  fr_expr depth = common_size(b, fr_dim(b, query, -1), fr_dim(b, key, -1),
                              "queries have {} features, but keys have {}");
  fr_expr keys =
      common_size(b, fr_dim(b, key, -2), fr_dim(b, value, -2), "there are {} keys, but {} values");
  fr_value full[FR_ATTENTION_OPERANDS];
  full[FR_QUERY] = as_matrices(b, query, batch, rows, depth);
  full[FR_KEY] = as_matrices(b, key, batch, keys, depth);
  full[FR_VALUE] = as_matrices(b, value, batch, keys, width);
  static const double defaults[FR_ATTENTION_OPERANDS] = {
      [FR_SCALE] = 1, [FR_BIAS] = -0.0, [FR_KEEP] = 1, [FR_FILL] = -INFINITY};
  fr_shape scores = matrices(batch, rows, keys);
  for (int i = FR_SCALE; i < FR_ATTENTION_OPERANDS; i++) {
    fr_dtype dtype = i == FR_KEEP ? FR_BOOL : query->dtype;
    fr_value operand = operands[i] ? operands[i] : fr_number(b, dtype, defaults[i]);
    if (operand->dtype != dtype && (i != FR_SCALE || operand->dtype != fr_compute_dtype(dtype)))
      return fr_reject(b, FR_INVALID, "attention expected %s, but got %s", fr_dtype_name(dtype),
                       fr_type_of(b, operand));
    full[i] = fr_broadcast(b, operand, &scores);
  }
  return fr_emit(b, &(fr_node){FR_ATTENTION, query->dtype, matrices(batch, rows, width),
                               FR_ATTENTION_OPERANDS, full, .is.row_rule = row_rule});
}
