// simplify.c: identities on one node and its operands. Each is exact unless it says otherwise.
#include "graph/simplify.h"

#include "graph/prove.h"

#include <math.h>
#include <string.h>

static fr_value splat(fr_builder *b, fr_value scalar, const fr_shape *shape) {
  return fr_emit(b,
                 &(fr_node){FR_VIEW, scalar->dtype, *shape, 1, &scalar, .is.map = (fr_expr[1]){0}});
}

static bool is_every(fr_value x, double wanted) {
  double value;
  return fr_is_splat(x, &value) && value == wanted && !signbit(value) == !signbit(wanted);
}

// A small constant with equal elements is a view of one scalar, which kernels keep in a register.
static fr_value simplify_constant(fr_builder *b, const fr_node *node) {
  int64_t count = fr_static_count(&node->shape);
  size_t size = fr_dtype_size(node->dtype);
  const char *bytes = node->is.data;
  if (node->shape.rank == 0 || memcmp(bytes, bytes + size, (size_t)(count - 1) * size) != 0)
    return NULL;
  return splat(b, fr_constant(b, node->dtype, &(fr_shape){0}, bytes), &node->shape);
}

static fr_value simplify_iota(fr_builder *b, const fr_node *node) {
  if (!fr_is_constant(node->is.formula)) return NULL;
  return splat(b, fr_integer(b, node->dtype, node->is.formula->constant), &node->shape);
}

// A view that stays inside one piece of a concat is a view of that piece.
static fr_value view_one_piece(fr_builder *b, const fr_node *node) {
  fr_value concat = node->in[0];
  int axis = concat->is.axis;
  fr_expr map[FR_MAX_RANK];
  memcpy((void *)map, (const void *)node->is.map, (size_t)concat->shape.rank * sizeof(fr_expr));
  for (int i = 0; i < concat->input_count && fr_proves(NULL, map[axis]); i++) {
    fr_expr past_end = fr_minus(map[axis], concat->in[i]->shape.dim[axis]);
    if (fr_proves(NULL, fr_negation(past_end)))
      return fr_emit(
          b, &(fr_node){FR_VIEW, node->dtype, node->shape, 1, &concat->in[i], .is.map = map});
    map[axis] = past_end;
  }
  return NULL;
}

// view(view(x, f), g) = view(x, f o g), and likewise for an iota. The identity is no view.
static fr_value simplify_view(fr_builder *b, const fr_node *node) {
  fr_value x = node->in[0];
  bool is_identity = fr_same_shape(&node->shape, &x->shape);
  for (int k = 0; is_identity && k < x->shape.rank; k++)
    is_identity = node->is.map[k] == fr_axis(k, x->shape.dim[k]);
  if (is_identity) return x;
  if (x->op == FR_IOTA) {
    fr_expr formula = fr_at_index(x->is.formula, node->is.map);
    return fr_emit(b, &(fr_node){FR_IOTA, x->dtype, node->shape, .is.formula = formula});
  }
  if (x->op == FR_CONCAT) return view_one_piece(b, node);
  if (x->op != FR_VIEW) return NULL;
  fr_expr map[FR_MAX_RANK];
  for (int k = 0; k < x->in[0]->shape.rank; k++) {
    map[k] = fr_at_index(x->is.map[k], node->is.map);
    // Two views stay where one map would be too long, or too tangled to prove in bounds.
    if (map[k]->weight > FR_HEAVIEST_MAP || fr_within(map[k], x->in[0]->shape.dim[k]) != map[k])
      return NULL;
  }
  return fr_emit(b, &(fr_node){FR_VIEW, x->dtype, node->shape, 1, x->in, .is.map = map});
}

// An index that is a formula, and provably in range, is part of the map; with no other it is a
// view.
static fr_value simplify_gather(fr_builder *b, const fr_node *node) {
  fr_value x = node->in[0], operands[FR_MAX_RANK + 1] = {x};
  fr_expr map[FR_MAX_RANK];
  int count = 1;
  for (int k = 0, next = 1; k < x->shape.rank; k++) {
    map[k] = node->is.map[k];
    if (map[k]) continue;
    fr_value index = node->in[next++];
    fr_expr formula = fr_formula_of(b, index);
    if (formula && fr_within(formula, x->shape.dim[k]) == formula)
      map[k] = formula;
    else
      operands[count++] = index;
  }
  if (count == node->input_count && count > 1) return NULL;
  return fr_emit(b, &(fr_node){count > 1 ? FR_GATHER : FR_VIEW, x->dtype, node->shape, count,
                               operands, .is.map = map});
}

// Whether a map without data takes each axis of its domain, at most shifted, to an axis of its own.
static bool is_window(const fr_expr *map, int rank, const fr_shape *domain) {
  fr_axes seen = 0;
  for (int k = 0; k < rank; k++) {
    fr_axes axes = map[k] ? fr_axes_in(map[k]) : 0;
    if (!map[k] || (axes & seen) || (axes & (axes - 1))) return false;
    seen |= axes;
  }
  for (int j = 0; j < domain->rank; j++) {
    fr_expr index = fr_axis(j, domain->dim[j]);
    bool is_kept = fr_is_constant(index);
    for (int k = 0; k < rank; k++)
      is_kept |= map[k]->has_variable && !fr_minus(map[k], index)->has_variable;
    if (!is_kept) return false;
  }
  return true;
}

// Writing back a window of x that a scatter has changed is one scatter into x. An index that comes
// from data must run along a whole axis, so that it is checked against the same size.
static fr_value simplify_scatter(fr_builder *b, const fr_node *node) {
  fr_value x = node->in[0], inner = node->in[1];
  if (fr_is_empty(&inner->shape)) return x;
  if (node->is.combine != FR_COMBINE_REPLACE || inner->op != FR_SCATTER ||
      !is_window(node->is.map, x->shape.rank, &inner->shape))
    return NULL;
  fr_expr map[FR_MAX_RANK], index[FR_MAX_RANK];
  fr_value operands[FR_MAX_RANK + 2] = {x, inner->in[1]}, indices[FR_MAX_RANK] = {0};
  for (int j = 0, next = 2; j < inner->shape.rank; j++) {
    index[j] = inner->is.map[j] ? inner->is.map[j] : fr_size(b, 0);
    if (!inner->is.map[j]) indices[j] = inner->in[next++];
  }
  int count = 2;
  for (int k = 0; k < x->shape.rank; k++) {
    map[k] = fr_at_index(node->is.map[k], index);
    if (fr_within(map[k], x->shape.dim[k]) != map[k]) return NULL;
    for (int j = 0; j < inner->shape.rank; j++) {
      if (!indices[j] || !fr_has_axis(fr_axes_in(node->is.map[k]), j)) continue;
      if (node->is.map[k] != fr_axis(j, x->shape.dim[k])) return NULL;
      map[k] = NULL;
      operands[count++] = indices[j];
    }
  }
  fr_node window = {FR_VIEW, x->dtype, inner->shape, 1, &x, .is.map = node->is.map};
  if (count != inner->input_count || fr_emit(b, &window) != inner->in[0]) return NULL;
  return fr_emit(b, &(fr_node){FR_SCATTER, x->dtype, x->shape, count, operands,
                               .is = {.map = map, .combine = inner->is.combine},
                               .origin = inner->origin});
}

static fr_value simplify_concat(fr_builder *b, const fr_node *node) {
  fr_value *pieces = FR_NEW(b->arena, fr_value, node->input_count);
  int count = 0;
  for (int i = 0; i < node->input_count; i++)
    if (!fr_is_empty(&node->in[i]->shape)) pieces[count++] = node->in[i];
  if (count == 1) return pieces[0];
  if (count == node->input_count) return NULL;
  return fr_emit(b, &(fr_node){FR_CONCAT, node->dtype, node->shape, count, pieces, .is = node->is});
}

static fr_value simplify_reduce(fr_builder *b, const fr_node *node) {
  fr_value x = node->in[0];
  if (fr_same_shape(&node->shape, &x->shape)) return x;
  if (!fr_is_empty(&x->shape)) return NULL;
  return splat(b, fr_combine_identity(b, node->is.combine, x->dtype), &node->shape);
}

// Padding counts among the terms, so a sum is of nothing only if the weights are empty. A type that
// has no zero to pad with is convolved in f32, where its sums are kept anyway.
static fr_value simplify_conv(fr_builder *b, const fr_node *node) {
  if (fr_is_empty(&node->in[1]->shape))
    return splat(b, fr_integer(b, node->dtype, 0), &node->shape);
  if (node->dtype != FR_F8E8M0FNU || node->is.panel) return NULL;
  fr_value operands[2];
  for (int i = 0; i < 2; i++) operands[i] = fr_cast(b, node->in[i], FR_F32);
  fr_node wide = {FR_CONV, FR_F32, node->shape, 2, operands, .is = node->is};
  return fr_cast(b, fr_emit(b, &wide), node->dtype);
}

// Drops an operand that changes nothing. x + 0 is not x for x = -0, but x + -0 and x - 0 are.
static fr_value drop_neutral(const fr_node *node) {
  fr_value x = node->in[0], y = node->in[node->input_count > 1];
  bool is_float = fr_is_float(node->dtype), is_bool = node->dtype == FR_BOOL;
  double neutral;
  switch (node->op) {
  case FR_CAST:
  case FR_BITCAST: return x->dtype == node->dtype ? x : NULL;
  case FR_NOT:
  case FR_NEG: return x->op == node->op ? x->in[0] : NULL;
  case FR_SELECT:
    return is_every(x, 1) || y == node->in[2] ? y : is_every(x, 0) ? node->in[2] : NULL;
  case FR_SHL:
  case FR_SUB: return is_every(y, 0) ? x : NULL;
  case FR_DIV:
  case FR_POW: return is_every(y, 1) ? x : NULL;
  case FR_ADD: neutral = is_float ? -0.0 : 0; break;
  case FR_MUL: neutral = 1; break;
  case FR_OR: neutral = 0; break;
  case FR_AND: neutral = is_bool ? 1 : -1; break;
  default: return NULL;
  }
  return is_every(y, neutral) ? x : is_every(x, neutral) ? y : NULL;
}

// x^2 = x x, and x^3 = x x x, which rounds twice as PyTorch's does.
static fr_value expand_power(fr_builder *b, const fr_node *node) {
  fr_value x = node->in[0];
  if (node->op != FR_POW || x->dtype != fr_compute_dtype(x->dtype)) return NULL;
  if (is_every(node->in[1], 2)) return fr_mul(b, x, x);
  return is_every(node->in[1], 3) ? fr_mul(b, fr_mul(b, x, x), x) : NULL;
}

// Arithmetic on iotas is an iota.
static fr_value merge_formulas(fr_builder *b, const fr_node *node) {
  fr_expr operands[3] = {0};
  bool has_iota = false;
  if (node->dtype != FR_I64 && node->dtype != FR_BOOL) return NULL;
  for (int i = 0; i < 3; i++) {
    fr_value x = node->in[i < node->input_count ? i : 0];
    operands[i] = fr_formula_of(b, x);
    if (!operands[i]) return NULL;
    has_iota |= x->op == FR_IOTA;
  }
  fr_expr formula = has_iota ? fr_apply_to_formulas(b, node, operands) : NULL;
  if (!formula) return NULL;
  return fr_emit(b, &(fr_node){FR_IOTA, node->dtype, node->shape, .is.formula = formula});
}

// f(broadcast(x), broadcast(y)) = broadcast(f(x, y)): no element is computed twice.
static fr_value hoist_from_broadcast(fr_builder *b, const fr_node *node) {
  fr_axes varying = 0;
  for (int i = 0; i < node->input_count; i++) varying |= fr_varying_axes(node->in[i]);
  fr_node small = *node;
  for (int k = 0; k < node->shape.rank; k++)
    if (!fr_has_axis(varying, k) && (!fr_can_fail(node) || node->shape.dim[k]->low > 0))
      small.shape.dim[k] = fr_size(b, 1);
  for (int i = 0; i < node->input_count; i++)
    if (!fr_can_narrow(node->in[i], &small.shape)) return NULL;
  if (fr_same_shape(&small.shape, &node->shape)) return NULL;
  fr_value operands[3];
  for (int i = 0; i < node->input_count; i++) operands[i] = fr_narrow(b, node->in[i], &small.shape);
  small.in = operands;
  return fr_broadcast(b, fr_emit(b, &small), &node->shape);
}

static fr_value simplify_elementwise(fr_builder *b, const fr_node *node) {
  fr_value simpler = expand_power(b, node);
  if (!simpler) simpler = merge_formulas(b, node);
  if (!simpler) simpler = drop_neutral(node);
  return simpler ? simpler : hoist_from_broadcast(b, node);
}

static bool is_small(const fr_node *node) {
  int64_t count = fr_static_count(&node->shape);
  return count >= 0 && count <= FR_SMALL_TENSOR;
}

// Computes a small node of constants now. A view costs nothing, so only one element's is folded.
static fr_value fold(fr_builder *b, const fr_node *node) {
  if (!b->program->fold || !node->input_count || !is_small(node) || node->op == FR_COPY)
    return NULL;
  // Quantised weights stay so, for the products that can take them as they are.
  if (node->op == FR_CAST && fr_dtype_bits(node->in[0]->dtype) == 8 &&
      fr_is_integer(node->in[0]->dtype) && node->shape.rank > 1 &&
      fr_static_count(&node->shape) > 1)
    return NULL;
  bool picks_one = node->op == FR_VIEW && fr_static_count(&node->shape) == 1;
  if (node->op == FR_VIEW && (!picks_one || node->in[0]->shape.rank == 0)) return NULL;
  if (!fr_would_be_fixed(b, node)) return NULL;
  fr_value *operands = FR_COPY(b->arena, fr_value, node->in, node->input_count);
  for (int i = 0; i < node->input_count; i++) {
    fr_value x = operands[i];
    if (!is_small(x) && !picks_one) return NULL;
    if (x->op == FR_IOTA) operands[i] = fr_constant_of_elements(b, x);
    if ((x->op == FR_VIEW ? x->in[0] : operands[i])->op != FR_CONSTANT) return NULL;
  }
  fr_node known = *node;
  known.in = operands;
  size_t count = (size_t)fr_static_count(&node->shape);
  void *data = fr_allocate(b->arena, count, fr_dtype_size(node->dtype));
  return b->program->fold(b->arena, &known, data) ? fr_constant(b, node->dtype, &node->shape, data)
                                                  : NULL;
}

static fr_value apply_identities(fr_builder *b, const fr_node *node) {
  switch (node->op) {
  case FR_CONSTANT: return simplify_constant(b, node);
  case FR_IOTA: return simplify_iota(b, node);
  case FR_VIEW: return simplify_view(b, node);
  case FR_GATHER: return simplify_gather(b, node);
  case FR_CONCAT: return simplify_concat(b, node);
  case FR_REDUCE: return simplify_reduce(b, node);
  case FR_SCAN: return fr_is(node->shape.dim[node->is.axis], 1) ? node->in[0] : NULL;
  case FR_SCATTER: return simplify_scatter(b, node);
  case FR_PAD:
    if (fr_is_empty(&node->in[0]->shape) ||
        (node->in[0]->op == FR_VIEW && node->in[0]->in[0] == node->in[1]))
      return splat(b, node->in[1], &node->shape);
    return fr_same_shape(&node->shape, &node->in[0]->shape) ? node->in[0] : NULL;
  case FR_CONV: return simplify_conv(b, node);
  case FR_MATMUL:
  case FR_ATTENTION: // a sum of nothing
    if (!fr_is_empty(&node->in[node->op == FR_ATTENTION ? FR_VALUE : 0]->shape)) return NULL;
    return splat(b, fr_integer(b, node->dtype, 0), &node->shape);
  default: return fr_is_elementwise(node->op) ? simplify_elementwise(b, node) : NULL;
  }
}

fr_value fr_simplify(fr_builder *b, const fr_node *node) {
  if (!node->dtype) return NULL;
  if (fr_is_empty(&node->shape)) {
    if (node->op == FR_VIEW && node->in[0]->shape.rank == 0 && node->in[0]->op == FR_CONSTANT)
      return NULL;
    return splat(b, fr_integer(b, node->dtype, 0), &node->shape);
  }
  fr_value simpler = apply_identities(b, node);
  return simpler ? simpler : fold(b, node);
}
