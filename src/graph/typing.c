// typing.c: the rules that one node must keep, and the type that its operands imply.
#include "graph/typing.h"

#include <limits.h>

// The widest panel, the longest stride and the most groups, so that sums on them cannot overflow.
enum { MOST_PANEL_COLUMNS = 1 << 16, MOST_CONV_STEP = INT_MAX };

typedef struct {
  const fr_program *program;
  fr_value node;
  // The type that the operands imply. It starts as the node's own, for the parts they leave open.
  fr_dtype dtype;
  fr_shape shape;
  bool needs_dtype, needs_shape; // whether the rule relied on the node's own
  const char *problem;
} checker;

static bool FR_PRINTF(3, 4) require(checker *c, bool holds, const char *format, ...) {
  if (holds || c->problem) return !c->problem;
  va_list arguments;
  va_start(arguments, format);
  c->problem = fr_format_list(c->program->arena, format, arguments);
  va_end(arguments);
  return false;
}

static const char *type_of(checker *c, fr_value x) {
  return fr_type_text(c->program->arena, x->dtype, &x->shape);
}

static void require_operand(checker *c, int number, fr_dtype dtype, const fr_shape *shape) {
  fr_value x = c->node->in[number];
  if (x->dtype == dtype && fr_same_shape(&x->shape, shape)) return;
  require(c, false, "operand %d is %s, but must be %s", number, type_of(c, x),
          fr_type_text(c->program->arena, dtype, shape));
}

static const fr_shape scalar = {0};

static void follow_operand(checker *c, int number) {
  c->dtype = c->node->in[number]->dtype;
  c->shape = c->node->in[number]->shape;
}

static bool require_axis(checker *c) {
  int axis = c->node->is.axis, rank = c->node->in[0]->shape.rank;
  return require(c, axis >= 0 && axis < rank, "axis %d is out of range for rank %d", axis, rank);
}

static void require_combine(checker *c) {
  fr_combine combine = c->node->is.combine;
  if (combine == FR_COMBINE_REPLACE && c->node->op == FR_SCATTER) return;
  bool is_order = combine == FR_COMBINE_MIN || combine == FR_COMBINE_MAX;
  bool is_sum = combine == FR_COMBINE_ADD || combine == FR_COMBINE_MUL;
  require(c, is_order || (is_sum && c->dtype != FR_BOOL), "it cannot combine %s in that way",
          fr_dtype_name(c->dtype));
}

// ---- One rule for each family of ops

static void check_leaf(checker *c) {
  fr_value node = c->node;
  c->needs_dtype = c->needs_shape = true;
  if (node->op == FR_CONSTANT) {
    int64_t count = fr_static_count(&c->shape);
    require(c, count >= 0, "its shape must be static");
    require(c, node->is.data || count == 0, "it has no data");
  } else if (node->op == FR_OUTSIDE) {
    require(c, fr_static_count(&c->shape) >= 0, "its shape must be static");
    require(c, node->is.outside, "it has no name");
  } else if (node->op == FR_IOTA) {
    require(c, c->dtype == FR_I64 || c->dtype == FR_BOOL, "it must be i64 or bool");
  }
}

static void check_elementwise(checker *c) {
  fr_value node = c->node;
  int first = node->op == FR_SELECT;
  follow_operand(c, first);
  if (first) require_operand(c, 0, FR_BOOL, &c->shape);
  for (int i = first + 1; i < node->input_count; i++) require_operand(c, i, c->dtype, &c->shape);
  require(c, fr_op_takes(node->op, c->dtype), "it does not take %s", fr_dtype_name(c->dtype));
  if (node->op == FR_BITCAST && node->dtype)
    require(c, node->dtype != FR_BOOL && fr_value_bits(node->dtype) == fr_value_bits(c->dtype),
            "%s cannot be read as %s", fr_dtype_name(c->dtype), fr_dtype_name(node->dtype));
  c->needs_dtype = node->op == FR_CAST || node->op == FR_BITCAST;
  if (c->needs_dtype) c->dtype = node->dtype;
  if (fr_is_comparison(node->op)) c->dtype = FR_BOOL;
}

static void check_map(checker *c) {
  fr_value node = c->node;
  int first_index = node->op == FR_SCATTER ? 2 : 1, gaps = 0;
  for (int axis = 0; axis < node->in[0]->shape.rank; axis++) gaps += !node->is.map[axis];
  require(c, gaps == node->input_count - first_index, "its map has %d gaps for %d index tensors",
          gaps, node->input_count - first_index);
  c->dtype = node->in[0]->dtype;
  c->needs_shape = node->op != FR_SCATTER;
  if (node->op == FR_SCATTER) {
    c->shape = node->in[0]->shape;
    require_operand(c, 1, c->dtype, &node->in[1]->shape);
    require_combine(c);
  }
  for (int i = first_index; i < node->input_count; i++)
    require_operand(c, i, FR_I64, fr_formula_domain(node));
}

static void check_pad(checker *c) {
  fr_value x = c->node->in[0];
  c->dtype = x->dtype;
  c->needs_shape = true;
  require_operand(c, 1, c->dtype, &scalar);
  require(c, c->shape.rank == x->shape.rank, "its rank must be that of %s", type_of(c, x));
  for (int axis = 0; axis < x->shape.rank; axis++)
    require(c, c->node->is.before[axis], "it has no padding for axis %d", axis);
}

static void check_concat(checker *c) {
  follow_operand(c, 0);
  if (!require_axis(c)) return;
  int axis = c->node->is.axis;
  for (int i = 1; i < c->node->input_count; i++) {
    const fr_shape *piece = &c->node->in[i]->shape;
    fr_shape expected = c->shape;
    if (axis < piece->rank) expected.dim[axis] = piece->dim[axis];
    require_operand(c, i, c->dtype, &expected);
    c->shape.dim[axis] = fr_plus(c->shape.dim[axis], expected.dim[axis]);
  }
}

static void check_reduce(checker *c) {
  follow_operand(c, 0);
  require_combine(c);
  require(c, !(c->node->is.axes >> c->shape.rank), "an axis is out of range for rank %d",
          c->shape.rank);
  for (int axis = 0; axis < c->shape.rank; axis++)
    if (fr_has_axis(c->node->is.axes, axis)) c->shape.dim[axis] = fr_int(c->program->pool, 1);
}

static void check_scan(checker *c) {
  follow_operand(c, 0);
  require_combine(c);
  require_axis(c);
}

static void check_copy(checker *c) { follow_operand(c, 0); }

// The size along an axis counted from the end, or 1 if there is none.
static fr_expr from_end(checker *c, const fr_shape *shape, int back) {
  return shape->rank >= back ? shape->dim[shape->rank - back] : fr_int(c->program->pool, 1);
}

// [batch..., rows, columns] with the batch axes of in[0], or that cut into panels.
static fr_shape matrices(checker *c, fr_expr rows, fr_expr columns, int panel) {
  fr_shape shape = c->node->in[0]->shape;
  shape.rank -= 2;
  if (panel) shape.dim[shape.rank++] = fr_over_up(columns, panel);
  shape.dim[shape.rank++] = rows;
  shape.dim[shape.rank++] = panel ? fr_int(c->program->pool, panel) : columns;
  return shape;
}

// What matmul and attention share. Gives the result's number of columns, or NULL.
static fr_expr check_product(checker *c, int last_factor) {
  fr_value x = c->node->in[0];
  int panel = c->node->is.panel;
  c->dtype = x->dtype;
  c->needs_shape = panel != 0;
  require(c, x->shape.rank >= 2, "%s is no matrix", type_of(c, x));
  require(c, panel >= 0 && panel <= MOST_PANEL_COLUMNS, "a panel cannot have %d columns", panel);
  if (!require(c, !panel || x->shape.rank < FR_MAX_RANK, "panels need one more axis")) return NULL;
  fr_expr columns = from_end(c, panel ? &c->shape : &c->node->in[last_factor]->shape, 1);
  c->shape = matrices(c, from_end(c, &x->shape, 2), columns, 0);
  return columns;
}

static void check_matmul(checker *c) {
  fr_expr n = check_product(c, 1);
  if (!n) return;
  require(c, c->dtype != FR_BOOL, "it does not take bool");
  require(c,
          !c->node->is.dot || c->dtype == FR_I32 ||
              (c->dtype == FR_F32 && c->node->is.dot == FR_DOT_PAIRS),
          "%s cannot hold the words of this dot", fr_dtype_name(c->dtype));
  fr_shape second = matrices(c, from_end(c, &c->node->in[0]->shape, 1), n, c->node->is.panel);
  require_operand(c, 1, c->dtype, &second);
  if (c->node->input_count < 3) return;
  fr_shape sums = c->node->in[0]->shape;
  sums.dim[sums.rank - 1] = from_end(c, &c->node->in[2]->shape, 1);
  require_operand(c, 2, FR_I32, &sums);
}

static void check_attention(checker *c) {
  fr_value node = c->node;
  fr_expr e = check_product(c, FR_VALUE);
  if (!e) return;
  require(c, fr_is_float(c->dtype), "it does not take %s", fr_dtype_name(c->dtype));
  require(c, (unsigned)node->is.row_rule <= FR_NAN_ROW_IS_ZERO, "its row rule is unknown");
  const fr_shape *query = &node->in[FR_QUERY]->shape;
  fr_expr d = from_end(c, query, 1), n = from_end(c, &node->in[FR_SCALE]->shape, 1);
  int panel = node->is.panel;
  fr_shape key = panel ? matrices(c, d, n, panel) : matrices(c, n, d, 0);
  fr_shape value = matrices(c, n, e, panel), scores = matrices(c, from_end(c, query, 2), n, 0);
  require_operand(c, FR_KEY, c->dtype, &key);
  require_operand(c, FR_VALUE, c->dtype, &value);
  fr_dtype wide = fr_compute_dtype(c->dtype);
  require_operand(c, FR_SCALE, node->in[FR_SCALE]->dtype == wide ? wide : c->dtype, &scores);
  for (int i = FR_BIAS; i <= FR_FILL; i++)
    require_operand(c, i, i == FR_KEEP ? FR_BOOL : c->dtype, &scores);
}

static void check_transformed_weights(checker *c) {
  const fr_conv_geometry *geometry = c->node->is.conv;
  const fr_shape *weights = &c->node->in[1]->shape;
  int spatial = weights->rank - 2, panel = c->node->is.panel;
  if (!require(c, panel > 0 && panel <= MOST_PANEL_COLUMNS && c->node->input_count == 3,
               "transformed weights and a panel come together"))
    return;
  fr_expr points = fr_int(c->program->pool, 1);
  for (int axis = 0; axis < spatial; axis++) {
    require(c,
            geometry->tile[axis] >= 1 && geometry->tile[axis] <= MOST_CONV_STEP &&
                geometry->stride[axis] == 1 && geometry->dilation[axis] == 1 &&
                fr_is(geometry->before[axis], 0) && geometry->groups == 1,
            "a tile takes no stride, dilation, padding or groups");
    if (!c->problem)
      points = fr_times(points, fr_plus(weights->dim[axis], geometry->tile[axis] - 1));
  }
  fr_expr panels = fr_over_up(weights->dim[spatial + 1], panel);
  fr_expr words = fr_over(weights->dim[spatial], c->dtype == FR_I32 ? 2 : 1);
  fr_shape shape = {4, {points, panels, words, fr_int(c->program->pool, panel)}};
  require_operand(c, 2, c->dtype == FR_I32 ? FR_I32 : FR_F32, &shape);
}

static void check_conv(checker *c) {
  const fr_conv_geometry *geometry = c->node->is.conv;
  fr_value x = c->node->in[0], weights = c->node->in[1];
  int rank = x->shape.rank, last = rank - 1, groups = geometry->groups;
  c->dtype = x->dtype;
  c->needs_shape = true;
  require(c, c->dtype != FR_BOOL, "it does not take bool");
  require(c, rank > 2 && rank - 2 <= FR_MAX_SPATIAL, "it does not take rank %d", rank);
  require(c, weights->shape.rank == rank && c->shape.rank == rank, "its ranks differ");
  if (!require(c, groups >= 1, "it cannot have %d groups", groups)) return;
  require_operand(c, 1, c->dtype, &weights->shape);
  require(c, x->shape.dim[last] == fr_times(weights->shape.dim[last - 1], groups),
          "the channels of %s do not fit weights %s in %d groups", type_of(c, x),
          type_of(c, weights), groups);
  require(c, fr_modulo(weights->shape.dim[last], groups)->low == 0,
          "weights %s do not divide into %d groups", type_of(c, weights), groups);
  for (int axis = 0; axis < rank - 2; axis++) {
    int64_t stride = geometry->stride[axis], dilation = geometry->dilation[axis];
    require(c, stride >= 1 && stride <= MOST_CONV_STEP, "a stride is out of range");
    require(c, dilation >= 1 && dilation <= MOST_CONV_STEP, "a dilation is out of range");
    require(c, geometry->before[axis], "it has no padding for spatial axis %d", axis);
  }
  if (!c->problem && (c->node->is.panel || c->node->input_count == 3 || geometry->tile[0]))
    check_transformed_weights(c);
  c->shape.dim[0] = x->shape.dim[0];
  c->shape.dim[last] = weights->shape.dim[last];
}

static void check_guard(checker *c) {
  fr_expr condition = c->node->is.condition;
  require(c, condition && c->node->is.message, "it needs a condition and a message");
}

static void check_read_size(checker *c) {
  require_operand(c, 0, FR_I64, &scalar);
  require(c, c->node->is.formula->kind == FR_EXPR_SYMBOL, "it must define a symbol");
}

static void require_alike(checker *c, const char *what, int number, fr_value x, fr_value y) {
  if (x->dtype == y->dtype && x->shape.rank == y->shape.rank) return;
  require(c, false, "%s %d is both %s and %s", what, number, type_of(c, x), type_of(c, y));
}

static void check_if(checker *c) {
  const fr_region *yes = c->node->is.regions[0], *no = c->node->is.regions[1];
  require_operand(c, 0, FR_BOOL, &scalar);
  if (!require(c, no, "it needs two regions")) return;
  require(c, !yes->parameters.count && !no->parameters.count, "a branch has parameters");
  require(c, yes->results.count == no->results.count, "its branches return %d and %d values",
          yes->results.count, no->results.count);
  for (int i = 0; !c->problem && i < yes->results.count; i++)
    require_alike(c, "result", i, yes->results.items[i], no->results.items[i]);
}

static void check_while(checker *c) {
  const fr_region *body = c->node->is.regions[0];
  int count = c->node->input_count;
  require_operand(c, 0, FR_BOOL, &scalar);
  require(c, !c->node->is.regions[1], "it has two regions");
  require(c, body->parameters.count == count && body->results.count == count,
          "it carries %d values, but its body takes %d and returns %d", count,
          body->parameters.count, body->results.count);
  for (int i = 0; !c->problem && i < count; i++) {
    require_alike(c, "carried value", i, c->node->in[i], body->parameters.items[i]);
    require_alike(c, "carried value", i, body->parameters.items[i], body->results.items[i]);
  }
}

static void check_result(checker *c) {
  fr_value control = c->node->in[0];
  const fr_region *first = control->is.regions[0];
  int index = c->node->is.index;
  if (!require(c, index >= 0 && index < first->results.count, "there is no result %d", index))
    return;
  fr_value model = (control->op == FR_WHILE ? first->parameters : first->results).items[index];
  c->dtype = model->dtype;
  c->shape = model->shape;
  if (control->op == FR_WHILE) return;
  const fr_shape *other = &control->is.regions[1]->results.items[index]->shape;
  for (int axis = 0; axis < c->shape.rank; axis++) {
    fr_expr own = axis < c->node->shape.rank ? c->node->shape.dim[axis] : NULL;
    bool is_symbol = own && own->kind == FR_EXPR_SYMBOL;
    if (c->shape.dim[axis] == other->dim[axis] && !is_symbol) continue;
    if (!require(c, is_symbol, "the branches differ in size %d, which needs a new symbol", axis))
      return;
    c->shape.dim[axis] = own;
  }
}

static void check_exchange(checker *c) {
  const fr_shape *table = &c->node->in[1]->shape;
  fr_expr columns = fr_int(c->program->pool, FR_TRAFFIC_COLUMNS);
  require_operand(c, 1, FR_I64, &(fr_shape){2, {table->rank ? table->dim[0] : columns, columns}});
  c->dtype = c->node->in[0]->dtype;
  c->needs_shape = true;
}

// ---- The table

enum { ANY = INT_MAX };

typedef struct {
  void (*check)(checker *c);
  int fewest_operands, most_operands;
  unsigned attributes;
} op_rules;

static const op_rules rules[FR_OP_COUNT] = {
    [FR_PARAMETER] = {check_leaf, 0, 0, FR_USES_INDEX},
    [FR_CONSTANT] = {check_leaf, 0, 0, FR_USES_DATA},
    [FR_OUTSIDE] = {check_leaf, 0, 0, 0},
    [FR_IOTA] = {check_leaf, 0, 0, FR_USES_FORMULA},
    [FR_VIEW] = {check_map, 1, 1, FR_USES_MAP},
    [FR_GATHER] = {check_map, 1, ANY, FR_USES_MAP},
    [FR_PAD] = {check_pad, 2, 2, FR_USES_BEFORE},
    [FR_CONCAT] = {check_concat, 1, ANY, FR_USES_AXIS},
    [FR_SCATTER] = {check_map, 2, ANY, FR_USES_MAP | FR_USES_COMBINE},
    [FR_COPY] = {check_copy, 1, 1, 0},
    [FR_TRANSFER] = {check_copy, 1, 1, FR_USES_INDEX},
    [FR_REDUCE] = {check_reduce, 1, 1, FR_USES_AXES | FR_USES_COMBINE},
    [FR_SCAN] = {check_scan, 1, 1, FR_USES_AXIS | FR_USES_COMBINE},
    [FR_MATMUL] = {check_matmul, 2, 3, FR_USES_PANEL | FR_USES_DOT},
    [FR_CONV] = {check_conv, 2, 3, FR_USES_CONV | FR_USES_PANEL},
    [FR_ATTENTION] = {check_attention, FR_ATTENTION_OPERANDS, FR_ATTENTION_OPERANDS,
                      FR_USES_PANEL | FR_USES_ROW_RULE},
    [FR_GUARD] = {check_guard, 0, 0, FR_USES_GUARD},
    [FR_READ_SIZE] = {check_read_size, 1, 1, FR_USES_FORMULA},
    [FR_IF] = {check_if, 1, 1, FR_USES_REGIONS},
    [FR_WHILE] = {check_while, 1, ANY, FR_USES_REGIONS},
    [FR_RESULT] = {check_result, 1, 1, FR_USES_INDEX},
    [FR_EXCHANGE] = {check_exchange, 2, 2, 0},
};

static op_rules rules_of(fr_op op) {
  if (fr_is_elementwise(op)) return (op_rules){check_elementwise, fr_arity(op), fr_arity(op), 0};
  return rules[(unsigned)op < FR_OP_COUNT ? op : FR_POISON];
}

unsigned fr_op_attributes(fr_op op) { return rules_of(op).attributes; }

void fr_visit_formulas(fr_value node, void (*visit)(fr_expr e, const fr_shape *domain, void *state),
                       void *state) {
  const fr_attributes *is = &node->is;
  int rank = node->shape.rank;
  const struct {
    const fr_expr *formulas;
    int count;
    const fr_shape *domain;
  } lists[] = {
      {node->shape.dim, rank, NULL},
      {&is->formula, 1, &node->shape},
      {is->map, is->map ? node->in[0]->shape.rank : 0, fr_formula_domain(node)},
      {is->before, rank, NULL},
      {is->conv ? is->conv->before : NULL, rank - 2, NULL},
      {&is->condition, 1, NULL},
      {is->shown, 2, NULL},
  };
  for (size_t i = 0; i < FR_COUNT(lists); i++)
    for (int j = 0; lists[i].formulas && j < lists[i].count; j++)
      if (lists[i].formulas[j]) visit(lists[i].formulas[j], lists[i].domain, state);
}

const char *fr_check_operands(const fr_program *program, fr_value node) {
  checker c = {.program = program, .node = node};
  op_rules own = rules_of(node->op);
  int count = node->input_count;
  require(&c, own.check, "it is no op of a finished graph");
  require(&c, count >= own.fewest_operands && count <= own.most_operands,
          "it takes %s%d operand%s, not %d", own.most_operands == ANY ? "at least " : "",
          own.fewest_operands, own.fewest_operands == 1 ? "" : "s", count);
  for (int i = 0; !c.problem && i < count; i++) {
    fr_op op = node->in[i]->op;
    if (node->op == FR_RESULT)
      require(&c, op == FR_IF || op == FR_WHILE, "its operand must be an if or a while");
    else
      require(&c, fr_op_has_value(op), "operand %d has no value", i);
  }
  return c.problem;
}

static void check_attributes(checker *c) {
  const fr_attributes *is = &c->node->is;
  unsigned set = (is->data ? FR_USES_DATA : 0) | (is->formula ? FR_USES_FORMULA : 0) |
                 (is->map ? FR_USES_MAP : 0) | (is->before ? FR_USES_BEFORE : 0) |
                 (is->axis ? FR_USES_AXIS : 0) | (is->axes ? FR_USES_AXES : 0) |
                 (is->combine ? FR_USES_COMBINE : 0) | (is->index ? FR_USES_INDEX : 0) |
                 (is->panel ? FR_USES_PANEL : 0) | (is->dot ? FR_USES_DOT : 0) |
                 (is->conv ? FR_USES_CONV : 0) | (is->row_rule ? FR_USES_ROW_RULE : 0) |
                 (is->condition || is->message || is->shown[0] ? FR_USES_GUARD : 0) |
                 (is->regions[0] ? FR_USES_REGIONS : 0);
  unsigned used = fr_op_attributes(c->node->op);
  unsigned needed = FR_USES_FORMULA | FR_USES_CONV | FR_USES_REGIONS;
  if (c->node->input_count && c->node->in[0]->shape.rank) needed |= FR_USES_MAP | FR_USES_BEFORE;
  require(c, !(set & ~used), "it has an attribute that it does not use");
  require(c, !(used & needed & ~set), "it lacks an attribute");
}

static void check_own_type(checker *c, bool infers_dtype) {
  fr_value node = c->node;
  if (!fr_op_has_value(node->op))
    require(c, !node->dtype && !node->shape.rank, "it has no value, and so no type");
  else
    require(c, infers_dtype || fr_dtype_name(node->dtype), "it has no element type");
  require(c, node->shape.rank >= 0 && node->shape.rank <= FR_MAX_RANK, "its rank is out of range");
  for (int axis = 0; !c->problem && axis < node->shape.rank; axis++)
    require(c, node->shape.dim[axis] && node->shape.dim[axis]->high >= 0, "size %d is negative",
            axis);
}

const char *fr_check_type(const fr_program *program, fr_node *node, bool infers_dtype,
                          bool infers_shape) {
  checker c = {program, node, node->dtype, node->shape,
               .problem = fr_check_operands(program, node)};
  if (!c.problem) check_attributes(&c);
  if (!c.problem) check_own_type(&c, infers_dtype);
  if (c.problem) return c.problem;

  rules_of(node->op).check(&c);
  if ((infers_dtype && c.needs_dtype) || (infers_shape && c.needs_shape))
    return "its type does not follow from its operands, so it must be written";
  if (c.problem) return c.problem;
  if (infers_dtype) node->dtype = c.dtype;
  if (infers_shape) node->shape = c.shape;
  if (node->dtype == c.dtype && fr_same_shape(&node->shape, &c.shape)) return NULL;
  return fr_format(program->arena, "its type is %s, but its operands give %s", type_of(&c, node),
                   fr_type_text(program->arena, c.dtype, &c.shape));
}
