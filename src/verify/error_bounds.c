// error_bounds.c: copies a graph, and beside each node builds a bound on its error.
#include "verify/error_bounds.h"

#include "graph/builder.h"
#include "machine/winograd.h"

#include <float.h>
#include <math.h>

// In units of a type's epsilon: what one op may be off by, and a short sum, of the size of its
// terms.
enum { OP_ERROR = 4, SUM_ERROR = 16 };

typedef struct {
  fr_value value;
  fr_value error; // NULL if the value must be the same to the bit, even in the sign of a zero
} bounded;

typedef struct {
  fr_builder builder;
  bounded *copies; // by the id of the original
  fr_dtype precision;
} copier;

static double epsilon_of(fr_dtype dtype) { return ldexp(1, 1 - fr_float_digits(dtype)); }
// The least positive value, whose code is 1.
static double tiniest(fr_dtype dtype) { return fr_load_float(dtype, &(uint64_t){1}, 0); }

// ---- Arithmetic in f64

static fr_value number(fr_builder *b, double value) { return fr_number(b, FR_F64, value); }
static fr_value wide(fr_builder *b, fr_value x) { return fr_cast(b, x, FR_F64); }
static fr_value size_of(fr_builder *b, fr_value x) { return fr_abs(b, wide(b, x)); }
static fr_value scaled(fr_builder *b, fr_value x, double factor) {
  return fr_mul(b, x, number(b, factor));
}
static fr_value is_finite(fr_builder *b, fr_value x) {
  return fr_lt(b, fr_abs(b, x), number(b, INFINITY));
}
static fr_value finite_size(fr_builder *b, fr_value x) {
  return fr_select(b, is_finite(b, wide(b, x)), size_of(b, x), number(b, 0));
}

static fr_value error_of(fr_builder *b, bounded x) {
  return x.error ? x.error : fr_broadcast(b, number(b, 0), &x.value->shape);
}

// The sum of two errors, either of which may be NULL.
static fr_value plus(fr_builder *b, fr_value x, fr_value y) {
  return x && y ? fr_add(b, x, y) : x ? x : y;
}

static fr_value anything_unless(fr_builder *b, fr_value is_sure) {
  return fr_select(b, is_sure, number(b, 0), number(b, INFINITY));
}

// Any doubt about an integer leaves nothing known of what comes from it.
static fr_value doubt(fr_builder *b, fr_value error) {
  return error ? anything_unless(b, fr_eq(b, error, number(b, 0))) : NULL;
}

// The error of `count` roundings of something of this size, which near overflow is any at all.
static fr_value rounding(fr_builder *b, fr_dtype dtype, fr_value size, double count) {
  fr_value error =
      fr_add(b, scaled(b, size, count * epsilon_of(dtype)), number(b, count * tiniest(dtype)));
  return fr_add(b, error,
                anything_unless(b, fr_lt(b, size, number(b, fr_largest_float(dtype) / 4))));
}

// `node` in f64, with other first operands.
static fr_value redo(fr_builder *b, fr_value node, fr_combine combine, const fr_value *first,
                     int count) {
  fr_node copy = *node;
  fr_value *in = FR_COPY(b->arena, fr_value, node->in, node->input_count);
  for (int i = 0; i < count; i++) in[i] = first[i];
  copy.in = in;
  copy.dtype = fr_is_comparison(node->op) ? FR_BOOL : FR_F64;
  copy.is.combine = combine;
  copy.is.dot = FR_DOT_NONE;
  return wide(b, fr_emit(b, &copy));
}

// ---- Elementwise ops

// 0 between equal infinities, and between two NaNs.
static fr_value distance(fr_builder *b, fr_value x, fr_value y) {
  fr_value both_nan = fr_not(b, fr_or(b, fr_eq(b, x, x), fr_eq(b, y, y)));
  return fr_select(b, fr_or(b, fr_eq(b, x, y), both_nan), number(b, 0), fr_abs(b, fr_sub(b, x, y)));
}

// The op in f64, with each operand at its centre or, by the bits of `corner`, at one end.
static fr_value at_corner(fr_builder *b, fr_value node, const bounded *in, int corner) {
  fr_value moved[2] = {0};
  for (int i = 0; i < node->input_count; i++) {
    moved[i] = wide(b, in[i].value);
    if (corner >= 0 && in[i].error)
      moved[i] = fr_binary(b, corner >> i & 1 ? FR_ADD : FR_SUB, moved[i], in[i].error);
  }
  if (node->op == FR_CAST)
    return fr_is_float(node->dtype) ? moved[0] : fr_unary(b, FR_TRUNC, moved[0]);
  return redo(b, node, 0, moved, node->input_count);
}

// What the corners miss: an op that has a pole, a jump or a turning point between them.
static fr_value between_corners(fr_builder *b, fr_value node, const bounded *in) {
  fr_value error = NULL;
  for (int i = 0; i < node->input_count; i++) {
    if (!in[i].error) continue;
    fr_op op = node->op;
    bool minds_zero = op == FR_POW || op == FR_ATAN2 || (op == FR_DIV && i == 1) ||
                      (op == FR_CAST && node->dtype == FR_BOOL);
    bool turns = op == FR_SIN || op == FR_COS || op == FR_GELU || op == FR_GELU_TANH;
    fr_value is_sure =
        minds_zero ? fr_lt(b, in[i].error, size_of(b, in[i].value)) : is_finite(b, in[i].error);
    error = plus(b, error, anything_unless(b, is_sure));
    if (turns) error = plus(b, error, in[i].error);
    if (op == FR_REM || (op == FR_POW && i == 1)) error = plus(b, error, doubt(b, in[i].error));
    if (op == FR_POW && i == 0) { // under an infinite power or NaN, it jumps at a base of 1 or -1
      fr_value gap = distance(b, size_of(b, in[0].value), number(b, 1));
      fr_value is_smooth = is_finite(b, wide(b, in[1].value));
      error = plus(b, error, anything_unless(b, fr_or(b, is_smooth, fr_lt(b, in[0].error, gap))));
    }
    if (op == FR_BITCAST) error = plus(b, error, number(b, INFINITY));
  }
  if (node->op != FR_EQ || !error) return error;
  fr_value gap = distance(b, wide(b, in[0].value), wide(b, in[1].value));
  return plus(b, error, anything_unless(b, fr_lt(b, plus(b, in[0].error, in[1].error), gap)));
}

static fr_value float_op_error(fr_builder *b, fr_value node, const bounded *in) {
  fr_op op = node->op;
  fr_value error = between_corners(b, node, in);
  if (op == FR_BITCAST) { // the bits of a NaN may change on the way
    fr_value is_number = fr_eq(b, in[0].value, in[0].value);
    return plus(b, error, anything_unless(b, is_number));
  }
  fr_value centre = at_corner(b, node, in, -1), farthest = number(b, 0);
  for (int corner = 0; error && corner < 1 << node->input_count; corner++)
    farthest = fr_max(b, farthest, distance(b, centre, at_corner(b, node, in, corner)));
  if (op == FR_MIN || op == FR_MAX) return plus(b, error, farthest);
  bool is_exact = op <= FR_TRUNC || op == FR_REM || !fr_is_float(node->dtype);
  if (is_exact || (op == FR_CAST && !error)) return error ? plus(b, error, farthest) : NULL;

  // Passes may move a sum past a product, and a GELU's error goes by its argument.
  fr_value size = finite_size(b, centre);
  if (op == FR_ADD || op == FR_SUB || op == FR_GELU || op == FR_GELU_TANH)
    size = fr_add(b, size, finite_size(b, in[0].value));
  fr_value carried = plus(b, error, farthest), own = rounding(b, node->dtype, size, OP_ERROR);
  if (op != FR_ADD && op != FR_SUB) return fr_add(b, carried, own);
  // A sum of sure terms that needs no rounding is sure too, as that of a zero point must be.
  fr_value slack = plus(b, plus(b, in[0].error, in[1].error), distance(b, centre, wide(b, node)));
  return fr_add(b, carried, fr_select(b, fr_eq(b, slack, number(b, 0)), number(b, 0), own));
}

static fr_value elementwise_error(fr_builder *b, fr_value node, const bounded *in) {
  fr_value error = NULL;
  if (node->op == FR_SELECT) {
    if (in[1].error || in[2].error)
      error = fr_select(b, in[0].value, error_of(b, in[1]), error_of(b, in[2]));
    return plus(b, error, doubt(b, in[0].error));
  }
  if (fr_is_float(in[0].value->dtype)) return float_op_error(b, node, in);
  for (int i = 0; i < node->input_count; i++) error = plus(b, error, doubt(b, in[i].error));
  return error;
}

// ---- The other primitives

// `node` with `combine`, on a measure of each of its first `count` operands.
static fr_value redo_on(fr_builder *b, fr_value node, fr_combine combine, const bounded *in,
                        int count, fr_value (*measure)(fr_builder *b, bounded x)) {
  fr_value *measures = FR_NEW(b->arena, fr_value, count);
  for (int i = 0; i < count; i++) measures[i] = measure(b, in[i]);
  return redo(b, node, combine, measures, count);
}

static fr_value term_size(fr_builder *b, bounded x) { return finite_size(b, x.value); }
static fr_value factor_size(fr_builder *b, bounded x) {
  return fr_max(b, fr_add(b, size_of(b, x.value), error_of(b, x)), number(b, 1));
}

static bool any_error(const bounded *in, int count) {
  for (int i = 0; i < count; i++)
    if (in[i].error) return true;
  return false;
}

static fr_value one_each(fr_builder *b, bounded x) {
  return fr_broadcast(b, number(b, 1), &x.value->shape);
}

// Of sums in `sum_dtype` of so many terms, which have this total size. Equal terms round the same
// way at each step, so the error can grow with their number.
static fr_value sum_rounding(fr_builder *b, fr_value node, fr_dtype sum_dtype, fr_value terms,
                             fr_value size) {
  fr_value growth = fr_add(b, scaled(b, terms, 0.5 / SUM_ERROR), number(b, 1));
  fr_value error = fr_mul(b, rounding(b, sum_dtype, size, SUM_ERROR), growth);
  return fr_add(b, error, rounding(b, node->dtype, size, 1));
}

// Reduce, scan and scatter. The first `count` operands hold what is combined.
static fr_value combining_error(fr_builder *b, fr_value node, const bounded *in, int count) {
  fr_combine combine = node->is.combine;
  bool rounds = fr_is_float(node->dtype) && combine != FR_COMBINE_REPLACE;
  if (!rounds && !any_error(in, count)) return NULL;
  if (combine == FR_COMBINE_REPLACE) return redo_on(b, node, combine, in, count, error_of);
  if (!rounds) return doubt(b, redo_on(b, node, FR_COMBINE_ADD, in, count, error_of));
  if (combine == FR_COMBINE_MIN || combine == FR_COMBINE_MAX)
    return fr_max(b, redo_on(b, node, FR_COMBINE_MAX, in, count, error_of), number(b, 0));
  fr_value carried = redo_on(b, node, FR_COMBINE_ADD, in, count, error_of);
  fr_value size =
      redo_on(b, node, combine, in, count, combine == FR_COMBINE_ADD ? term_size : factor_size);
  if (combine == FR_COMBINE_MUL) carried = fr_mul(b, carried, size);
  fr_dtype sum_dtype = node->op == FR_SCATTER ? node->dtype : fr_compute_dtype(node->dtype);
  fr_value terms = redo_on(b, node, FR_COMBINE_ADD, in, count, one_each);
  return fr_add(b, carried, sum_rounding(b, node, sum_dtype, terms, size));
}

// In attention, a weight below twice the least normal number, where its row's greatest is 1, counts
// as 0. That matters to a huge value, and to a tiny result.
static fr_value dropped_weights(fr_builder *b, fr_value node, bounded values) {
  fr_dtype sum_dtype = fr_compute_dtype(node->dtype);
  fr_value largest = plus(b, finite_size(b, values.value), values.error);
  fr_value total = fr_reduce(b, largest, fr_only_axis(node->shape.rank - 2), FR_COMBINE_ADD);
  return scaled(b, total, 2 * tiniest(sum_dtype) / epsilon_of(sum_dtype));
}

static bool may_become_attention(fr_value product) {
  fr_value weights = product->in[0];
  return product->op == FR_MATMUL && weights->op == FR_DIV && weights->in[0]->op == FR_EXP;
}

// The total size of the terms of a matmul whose words each hold two bf16.
static fr_value size_of_pairs(fr_builder *b, fr_value node) {
  fr_value sizes[2];
  for (int i = 0; i < 2; i++) {
    fr_value bits = fr_bitcast(b, node->in[i], FR_U32);
    sizes[i] = fr_bitcast(b, fr_and(b, bits, fr_integer(b, FR_U32, 0x7fff7fff)), FR_F32);
  }
  fr_node copy = *node;
  copy.in = sizes;
  return wide(b, fr_emit(b, &copy));
}

// Winograd's way rounds relative to a tile's largest pixel, which is at most 256 times this one.
static fr_value tile_rounding(fr_builder *b, fr_dtype dtype, fr_value size) {
  fr_value pixel = fr_reduce(b, size, fr_only_axis(size->shape.rank - 1), FR_COMBINE_MAX);
  fr_value image = fr_reduce(b, pixel, fr_only_axis(size->shape.rank) - 2, FR_COMBINE_MAX);
  return rounding(b, dtype, fr_min(b, image, scaled(b, pixel, 256)), SUM_ERROR);
}

static bool may_go_winograds_way(fr_value conv) {
  return conv->is.panel || (conv->dtype == FR_F32 && fr_suits_winograd(conv));
}

static fr_value product_error(fr_builder *b, fr_value node, const bounded *in) {
  bool is_float = fr_is_float(node->dtype);
  fr_value error = NULL;
  for (int i = 0; i < 2; i++) {
    if (!in[i].error) continue;
    fr_value factors[2];
    factors[i] = in[i].error;
    factors[!i] =
        is_float ? plus(b, size_of(b, in[!i].value), in[!i].error) : factor_size(b, in[!i]);
    error = plus(b, error, redo(b, node, 0, factors, 2));
  }
  if (!is_float) return doubt(b, error);
  if (may_become_attention(node)) error = plus(b, error, dropped_weights(b, node, in[1]));
  fr_value size = node->is.dot ? size_of_pairs(b, node) : redo_on(b, node, 0, in, 2, term_size);
  if (node->is.dot) error = doubt(b, error);
  if (node->op == FR_CONV && may_go_winograds_way(node))
    error = plus(b, error, tile_rounding(b, node->dtype, size));
  fr_value terms = node->op == FR_MATMUL ? wide(b, fr_size_scalar(b, fr_dim(b, in[0].value, -1)))
                                         : redo_on(b, node, 0, in, 2, one_each);
  return plus(b, error, sum_rounding(b, node, fr_compute_dtype(node->dtype), terms, size));
}

// If each score is off by at most e, each weight is off by a factor of at most exp(2 e).
static fr_value attention_error(fr_builder *b, fr_value node, const bounded *in) {
  fr_dtype sum_dtype = fr_compute_dtype(node->dtype);
  fr_value sizes[FR_ATTENTION_OPERANDS], largest[FR_ATTENTION_OPERANDS],
      values[FR_ATTENTION_OPERANDS];
  for (int i = 0; i < FR_ATTENTION_OPERANDS; i++) {
    sizes[i] = i < FR_BIAS ? size_of(b, in[i].value) : finite_size(b, in[i].value);
    largest[i] = plus(b, sizes[i], in[i].error);
    values[i] = i == FR_KEEP ? in[i].value : wide(b, in[i].value);
  }
  fr_value product = fr_mul(
      b, fr_matmul(b, sizes[FR_QUERY], fr_move_axis(b, sizes[FR_KEY], -1, -2)), sizes[FR_SCALE]);
  fr_value at_most =
      fr_mul(b, fr_matmul(b, largest[FR_QUERY], fr_move_axis(b, largest[FR_KEY], -1, -2)),
             largest[FR_SCALE]);
  fr_value score_error = rounding(b, sum_dtype, fr_add(b, at_most, sizes[FR_BIAS]), 4 * SUM_ERROR);
  score_error = plus(b, fr_add(b, score_error, fr_sub(b, at_most, product)), in[FR_BIAS].error);
  score_error = plus(b, plus(b, score_error, in[FR_FILL].error), doubt(b, in[FR_KEEP].error));
  fr_value row_error =
      fr_reduce(b, score_error, fr_only_axis(node->shape.rank - 1), FR_COMBINE_MAX);
  fr_value drift = fr_unary(b, FR_EXPM1, scaled(b, fr_max(b, row_error, number(b, 0)), 2));

  values[FR_VALUE] = largest[FR_VALUE];
  fr_value size = redo(b, node, 0, values, FR_ATTENTION_OPERANDS);
  values[FR_VALUE] = error_of(b, in[FR_VALUE]);
  fr_value carried = redo(b, node, 0, values, FR_ATTENTION_OPERANDS);
  carried = fr_add(b, carried, dropped_weights(b, node, in[FR_VALUE]));
  carried = fr_add(b, carried, fr_mul(b, size, drift));
  fr_value keys = wide(b, fr_size_scalar(b, fr_dim(b, in[FR_KEY].value, -2)));
  return fr_add(b, carried, sum_rounding(b, node, sum_dtype, keys, size));
}

// The [batch..., n, columns] that a key, or else a value, was cut into panels from.
static fr_value join_panels(fr_builder *b, fr_value node, fr_value panels, bool is_key) {
  if (!panels) return NULL;
  fr_shape shape = node->shape;
  int last = shape.rank - 1;
  shape.dim[last - 1] = node->in[FR_SCALE]->shape.dim[last];
  if (is_key) shape.dim[last] = node->in[FR_QUERY]->shape.dim[last];
  fr_expr map[FR_MAX_RANK + 1];
  fr_identity_index(&shape, map);
  fr_expr across = map[last - is_key], along = map[last - !is_key];
  map[last - 1] = fr_over(across, node->is.panel);
  map[last] = along;
  map[last + 1] = fr_modulo(across, node->is.panel);
  return fr_view(b, panels, &shape, map);
}

static fr_value packed_attention_error(fr_builder *b, fr_value node, const bounded *in) {
  bounded *joined = FR_COPY(b->arena, bounded, in, FR_ATTENTION_OPERANDS);
  for (int i = FR_KEY; i <= FR_VALUE; i++) {
    joined[i].value = join_panels(b, node, in[i].value, i == FR_KEY);
    joined[i].error = join_panels(b, node, in[i].error, i == FR_KEY);
  }
  fr_node plain = *node;
  plain.is.panel = 0;
  return attention_error(b, &plain, joined);
}

static fr_value moving_error(fr_builder *b, fr_value node, const bounded *in) {
  bool has_indices = node->op == FR_GATHER || node->op == FR_SCATTER;
  int count = !has_indices ? node->input_count : node->op == FR_GATHER ? 1 : 2;
  fr_value error = NULL, index_error = NULL;
  if (node->op == FR_SCATTER)
    error = combining_error(b, node, in, count);
  else if (any_error(in, count))
    error = redo_on(b, node, 0, in, count, error_of);
  for (int i = count; i < node->input_count; i++) index_error = plus(b, index_error, in[i].error);
  if (index_error && node->op == FR_SCATTER)
    index_error = fr_reduce(b, index_error, ~0U, FR_COMBINE_ADD);
  return plus(b, error, doubt(b, index_error));
}

static fr_value error_of_node(fr_builder *b, fr_value node, const bounded *in) {
  if (!node->input_count || !node->dtype) return NULL;
  switch (node->op) {
  case FR_REDUCE:
  case FR_SCAN: return combining_error(b, node, in, 1);
  case FR_MATMUL:
  case FR_CONV: return product_error(b, node, in);
  case FR_ATTENTION:
    return (node->is.panel ? packed_attention_error : attention_error)(b, node, in);
  default: return (fr_is_elementwise(node->op) ? elementwise_error : moving_error)(b, node, in);
  }
}

// How many of a node's first operands a narrow precision lets be rounded. A table that is looked up
// may be stored as the weights that it is tied to.
static int narrowed_operands(fr_value node) {
  if (fr_compute_dtype(node->dtype) != FR_F32) return 0;
  if (node->op == FR_GATHER) return node->in[0]->op == FR_CONSTANT && node->in[0]->shape.rank == 2;
  return node->op == FR_ATTENTION                       ? FR_VALUE + 1
         : node->op == FR_MATMUL || node->op == FR_CONV ? 2
                                                        : 0;
}

// Two half-steps, so that the second also covers an attention's weights. Subnormals may count as 0.
static fr_value narrowing_error(fr_builder *b, fr_dtype precision, bounded x) {
  fr_value size = plus(b, finite_size(b, x.value), x.error);
  return plus(b, x.error, fr_add(b, rounding(b, precision, size, 1), number(b, FLT_MIN)));
}

// ---- Copying. A region takes and returns its values and then their errors. The conditions of
// control flow are taken to be exact.

static const fr_region *copy_region(copier *c, const fr_region *region);

static void copy_node(copier *c, fr_value original) {
  fr_builder *b = &c->builder;
  int count = original->input_count;
  bounded *in = FR_NEW(b->arena, bounded, count);
  fr_value *operands = FR_NEW(b->arena, fr_value, 2 * count);
  fr_node node = *original;
  for (int i = 0; i < count; i++) {
    in[i] = c->copies[original->in[i]->id];
    operands[i] = in[i].value;
    if (node.op == FR_WHILE) operands[node.input_count++] = error_of(b, in[i]);
  }
  node.in = operands;
  for (int i = 0; i < 2 && node.is.regions[i]; i++) {
    fr_open_region(b);
    node.is.regions[i] = copy_region(c, node.is.regions[i]);
  }
  bounded *copy = &c->copies[original->id];
  copy->value = fr_emit(b, &node);
  if (node.op == FR_RESULT) {
    node.is.index += original->in[0]->is.regions[0]->results.count;
    node.dtype = FR_F64;
    copy->error = fr_emit(b, &node);
    return;
  }
  for (int i = 0; c->precision && i < count && i < narrowed_operands(original); i++)
    in[i].error = narrowing_error(b, c->precision, in[i]);
  fr_value error = error_of_node(b, copy->value, in);
  copy->error = error ? fr_broadcast(b, error, &node.shape) : NULL;
}

static const fr_region *copy_region(copier *c, const fr_region *region) {
  fr_builder *b = &c->builder;
  FR_EACH (parameter, &region->parameters) copy_node(c, *parameter);
  FR_EACH (parameter, &region->parameters)
    if (region->parent)
      c->copies[(*parameter)->id].error = fr_parameter(b, FR_F64, &(*parameter)->shape);
  FR_EACH (node, &region->nodes)
    if ((*node)->op != FR_PARAMETER) copy_node(c, *node);
  int count = region->results.count;
  fr_value *results = FR_NEW(b->arena, fr_value, 2 * count);
  for (int i = 0; i < count; i++) {
    results[i] = c->copies[region->results.items[i]->id].value;
    results[count + i] = error_of(b, c->copies[region->results.items[i]->id]);
  }
  return fr_close_region(b, results, 2 * count);
}

fr_program *fr_with_error_bounds(const fr_program *program, fr_dtype precision) {
  fr_program *copy = FR_NEW(program->arena, fr_program, 1);
  *copy = (fr_program){.arena = program->arena, .pool = program->pool};
  copier c = {.copies = FR_NEW(copy->arena, bounded, program->node_count)};
  c.precision = precision == FR_F16 || precision == FR_BF16 ? precision : 0;
  fr_builder_start(&c.builder, copy);
  c.builder.is_literal = true;
  FR_PUSH(copy->arena, &copy->functions, (fr_function){.name = "main", .body = c.builder.region});
  copy_region(&c, program->functions.items[0].body);
  return c.builder.status == FR_OK ? copy : NULL;
}
