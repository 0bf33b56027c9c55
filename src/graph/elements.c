// elements.c: what the builder knows of a tensor's elements. ONNX computes shapes with small
// integer tensors, and following those as formulas is what keeps sizes exact.
#include "graph/intern.h"
#include "graph/prove.h"
#include "graph/simplify.h"

enum { HEAVIEST_FORMULA = 64 };

static int64_t index_value(fr_expr leaf, void *index) {
  int64_t *values = index;
  if (leaf->axis >= 0) return values[leaf->axis];
  values[FR_MAX_RANK] = 1; // a size is involved
  return 0;
}

static void index_at(const fr_shape *shape, int64_t position, int64_t *index) {
  for (int k = shape->rank - 1; k >= 0; k--) {
    index[k] = position % shape->dim[k]->constant;
    position /= shape->dim[k]->constant;
  }
}

int64_t fr_viewed_position(fr_value view, int64_t position) {
  int64_t index[FR_MAX_RANK + 1] = {0}, result = 0;
  index_at(&view->shape, position, index);
  const fr_shape *source = &view->in[0]->shape;
  for (int k = 0, operand = 1; k < source->rank; k++) {
    fr_expr formula = view->is.map[k] ? view->is.map[k] : view->in[operand++]->elements[position];
    int64_t at = fr_evaluate(formula, index_value, index);
    if (index[FR_MAX_RANK] || at < 0 || at >= source->dim[k]->constant) return -1;
    result = result * source->dim[k]->constant + at;
  }
  return result;
}

// x / y and x % y as C has them. Only a divisor that cannot be negative is followed.
static fr_expr divide(fr_builder *b, fr_op op, fr_expr x, fr_expr y) {
  if (!fr_proves(NULL, y) || fr_is(y, 0) || y->has_variable) return NULL;
  fr_require(b, fr_at_least(y, 1), "integer division by zero", NULL, NULL);
  // Each side of zero is a term of its own, and the negative one often falls away: (n - 1) / 4.
  fr_expr (*apply)(fr_expr, fr_expr) = op == FR_DIV ? fr_expr_over : fr_expr_modulo;
  fr_expr above = apply(fr_greatest(x, 0), y);
  return fr_minus(above, apply(fr_greatest(fr_times(x, -1), 0), y));
}

// Sizes are taken to fit in 32 bits where the model itself stores them so.
static bool holds_sizes(fr_dtype dtype) {
  return dtype == FR_I64 || dtype == FR_I32 || dtype == FR_BOOL;
}

fr_expr fr_apply_to_formulas(fr_builder *b, const fr_node *node, const fr_expr *operands) {
  fr_expr x = operands[0], y = operands[1], z = operands[2];
  if (!holds_sizes(node->dtype) || !holds_sizes(node->in[0]->dtype)) return NULL;
  if (node->op == FR_SELECT && fr_is_constant(x)) return x->constant ? y : z;
  if (node->op == FR_MIN) return fr_least(x, y);
  if (node->op == FR_MAX) return fr_greatest(x, y);
  // Large numbers are hashes or "no limit", and comparing them by subtraction would overflow.
  int64_t limit = (int64_t)1 << (node->dtype == FR_I32 ? 15 : 24);
  for (int i = 0; i < node->input_count; i++)
    if (!fr_is_modest(operands[i], limit) || operands[i]->weight > HEAVIEST_FORMULA) return NULL;
  bool is_logic = node->dtype == FR_BOOL;
  switch (node->op) {
  case FR_CAST: return is_logic ? fr_unless(fr_equal(x, 0)) : x;
  case FR_NEG: return fr_times(x, -1);
  case FR_ABS: return fr_greatest(x, fr_times(x, -1));
  case FR_NOT: return is_logic ? fr_unless(x) : NULL;
  case FR_ADD: return fr_plus(x, y);
  case FR_SUB: return fr_minus(x, y);
  case FR_MUL: return x->has_variable && y->has_variable ? NULL : fr_times(x, y);
  case FR_DIV:
  case FR_REM: return divide(b, node->op, x, y);
  case FR_AND: return is_logic ? fr_times(x, y) : NULL;
  case FR_OR: return is_logic ? fr_greatest(x, y) : NULL;
  case FR_XOR: return is_logic ? fr_unless(fr_equal(x, y)) : NULL;
  case FR_EQ: return fr_equal(x, y);
  case FR_LT: return fr_unless(fr_at_least(x, y));
  case FR_LE: return fr_at_least(y, x);
  case FR_SELECT: return fr_choose(x, y, z);
  default: return NULL;
  }
}

static fr_expr element_of_concat(const fr_node *node, int64_t position) {
  int64_t inner = 1, axis = node->is.axis;
  for (int k = node->is.axis + 1; k < node->shape.rank; k++) inner *= node->shape.dim[k]->constant;
  int64_t row = inner * node->shape.dim[axis]->constant, column = position % row;
  for (const fr_value *piece = node->in;; piece++) {
    int64_t width = inner * (*piece)->shape.dim[axis]->constant;
    if (column < width) return (*piece)->elements[position / row * width + column];
    column -= width;
  }
}

static fr_expr formula_of_iota(const fr_node *iota) {
  fr_expr formula = iota->is.formula;
  bool is_exact =
      iota->dtype != FR_BOOL || (fr_proves(NULL, formula) && fr_proves(NULL, fr_unless(formula)));
  return is_exact ? formula : fr_unless(fr_equal(formula, 0));
}

static fr_expr element_of_iota(fr_builder *b, const fr_node *node, int64_t position) {
  int64_t numbers[FR_MAX_RANK];
  fr_expr index[FR_MAX_RANK];
  index_at(&node->shape, position, numbers);
  for (int k = 0; k < node->shape.rank; k++) index[k] = fr_size(b, numbers[k]);
  return fr_at_index(formula_of_iota(node), index);
}

// Only a reduction to one element, such as the product of a shape.
static fr_expr element_of_reduction(fr_builder *b, const fr_node *node) {
  fr_value x = node->in[0];
  if (fr_static_count(&node->shape) != 1 || fr_static_count(&x->shape) < 1) return NULL;
  fr_node step = {fr_combine_op(node->is.combine), x->dtype, .input_count = 2, .in = node->in};
  fr_expr total = x->elements[0];
  for (int64_t i = 1; total && i < fr_static_count(&x->shape); i++)
    total = fr_apply_to_formulas(b, &step, (fr_expr[]){total, x->elements[i], total});
  return total;
}

static fr_expr element_at(fr_builder *b, const fr_node *node, int64_t position) {
  switch (node->op) {
  case FR_CONSTANT:
    return fr_size(b, fr_load_integer(node->dtype, node->is.data, (size_t)position));
  case FR_IOTA: return element_of_iota(b, node, position);
  case FR_CONCAT: return element_of_concat(node, position);
  case FR_REDUCE: return element_of_reduction(b, node);
  case FR_VIEW:
  case FR_GATHER: {
    int64_t source = fr_viewed_position(node, position);
    return source < 0 ? NULL : node->in[0]->elements[source];
  }
  default: break;
  }
  if (!fr_is_elementwise(node->op)) return NULL;
  fr_expr operands[3];
  for (int i = 0; i < 3; i++)
    operands[i] = node->in[i < node->input_count ? i : 0]->elements[position];
  return fr_apply_to_formulas(b, node, operands);
}

const fr_expr *fr_track_elements(fr_builder *b, const fr_node *node) {
  int64_t count = fr_static_count(&node->shape);
  if (!node->dtype || fr_is_float(node->dtype) || count < 0 || count > FR_SMALL_TENSOR) return NULL;
  for (int i = 0; i < node->input_count && count > 0; i++)
    if (!node->in[i]->elements) return NULL;
  fr_expr *elements = FR_NEW(b->arena, fr_expr, count);
  for (int64_t i = 0; i < count; i++) {
    elements[i] = element_at(b, node, i);
    if (!elements[i]) return NULL;
  }
  return elements;
}

fr_value fr_constant_of_elements(fr_builder *b, fr_value x) {
  if (!x->elements) return x;
  size_t count = (size_t)fr_static_count(&x->shape);
  void *data = fr_allocate(b->arena, count, fr_dtype_size(x->dtype));
  for (size_t i = 0; i < count; i++) fr_store_integer(x->dtype, data, i, x->elements[i]->constant);
  fr_node constant = {FR_CONSTANT, x->dtype, x->shape, .is.data = data, .is_fixed = true};
  return FR_COPY(b->arena, fr_node, &constant, 1);
}

fr_expr fr_formula_of(fr_builder *b, fr_value x) {
  if (x->op == FR_IOTA) return formula_of_iota(x);
  if (x->op == FR_VIEW) x = x->in[0];
  if (x->op != FR_CONSTANT || fr_is_float(x->dtype) || fr_static_count(&x->shape) != 1) return NULL;
  return fr_size(b, fr_load_integer(x->dtype, x->is.data, 0));
}

fr_expr fr_read_size(fr_builder *b, fr_value scalar, int64_t low, int64_t high) {
  struct {
    fr_value scalar;
    int64_t mark;
  } key = {scalar, FR_READ_SIZE};
  fr_value read = fr_map_get(&b->shared, &key, sizeof key);
  if (read && fr_is_in_scope(b, read)) return read->is.formula;
  fr_expr symbol = fr_symbol(b->pool, "u", low, high);
  read =
      fr_emit(b, &(fr_node){FR_READ_SIZE, .input_count = 1, .in = &scalar, .is.formula = symbol});
  if (b->status == FR_OK) fr_map_put(b->arena, &b->shared, &key, sizeof key, read);
  return symbol;
}

// A view of one element looks through a concat, so a shape keeps the sizes that are known in it.
static fr_expr read_element(fr_builder *b, fr_value x, int64_t position) {
  if (x->elements) return x->elements[position];
  if (x->op == FR_CONSTANT)
    return fr_size(b, fr_load_integer(x->dtype, x->is.data, (size_t)position));
  fr_expr index[FR_MAX_RANK];
  fr_unflatten_index(&x->shape, fr_size(b, position), index);
  fr_value scalar = fr_cast(b, fr_view(b, x, &(fr_shape){0}, index), FR_I64);
  if (scalar->elements) return scalar->elements[0];
  // Anything further out means "no limit", and would overflow in the arithmetic on sizes.
  scalar = fr_max(b, scalar, fr_integer(b, FR_I64, -FR_LARGEST_READ_SIZE));
  scalar = fr_min(b, scalar, fr_integer(b, FR_I64, FR_LARGEST_READ_SIZE));
  return fr_read_size(b, scalar, -FR_LARGEST_READ_SIZE, FR_LARGEST_READ_SIZE);
}

const fr_expr *fr_read_sizes(fr_builder *b, fr_value x, int *count) {
  int64_t length = fr_static_count(&x->shape);
  int64_t longest = x->op == FR_CONSTANT ? INT32_MAX : FR_SMALL_TENSOR;
  if (!fr_has_failed(b, &x, 1) && fr_is_float(x->dtype))
    fr_reject(b, FR_INVALID, "expected integers, but got %s", fr_type_of(b, x));
  if (length < 0 || length > longest)
    fr_reject(b, FR_UNSUPPORTED,
              "%s cannot serve as sizes or axes: it must be short and of a static length",
              fr_type_of(b, x));
  *count = b->status == FR_OK ? (int)length : 0;
  fr_expr *sizes = FR_NEW(b->arena, fr_expr, *count + 1);
  sizes[0] = fr_size(b, 1); // harmless for a caller that has not yet seen the failure
  for (int i = 0; i < *count; i++) sizes[i] = read_element(b, x, i);
  return sizes;
}

static double number_at(fr_value constant, int64_t position) {
  if (fr_is_float(constant->dtype))
    return fr_load_float(constant->dtype, constant->is.data, (size_t)position);
  int64_t value = fr_load_integer(constant->dtype, constant->is.data, (size_t)position);
  return constant->dtype == FR_U64 ? (double)(uint64_t)value : (double)value;
}

const double *fr_known_numbers(fr_builder *b, fr_value x, int *count) {
  int64_t length = fr_static_count(&x->shape);
  bool is_view = x->op == FR_VIEW && x->in[0]->op == FR_CONSTANT && length <= FR_SMALL_TENSOR;
  *count = 0;
  if (!x->is_fixed || length > INT32_MAX || !(x->op == FR_CONSTANT || is_view || x->elements))
    return NULL;
  double *numbers = FR_NEW(b->arena, double, length);
  for (int64_t i = 0; i < length; i++) {
    if (x->op == FR_CONSTANT || is_view)
      numbers[i] = is_view ? number_at(x->in[0], fr_viewed_position(x, i)) : number_at(x, i);
    else
      numbers[i] = (double)x->elements[i]->constant;
  }
  *count = (int)length;
  return numbers;
}

bool fr_is_splat(fr_value x, double *value) {
  if (x->op == FR_VIEW) x = x->in[0];
  if (x->op != FR_CONSTANT || fr_static_count(&x->shape) != 1) return false;
  *value = number_at(x, 0);
  return true;
}
