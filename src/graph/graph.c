// graph.c: facts about ops, shapes and origins.
#include "graph/graph.h"

#include "base/integer.h"

enum { BOOLS = 1, INTEGERS = 2, FLOATS = 4, NUMBERS = INTEGERS | FLOATS, ANY = BOOLS | NUMBERS };

static const struct {
  const char *name;
  int takes; // for an elementwise op
} ops[FR_OP_COUNT] = {
    [FR_POISON] = {"poison", 0},
    [FR_PARAMETER] = {"parameter", 0},
    [FR_CONSTANT] = {"constant", 0},
    [FR_OUTSIDE] = {"outside", 0},
    [FR_IOTA] = {"iota", 0},
    [FR_NEG] = {"neg", NUMBERS},
    [FR_ABS] = {"abs", NUMBERS},
    [FR_NOT] = {"not", BOOLS | INTEGERS},
    [FR_FLOOR] = {"floor", FLOATS},
    [FR_CEIL] = {"ceil", FLOATS},
    [FR_ROUND] = {"round", FLOATS},
    [FR_TRUNC] = {"trunc", FLOATS},
    [FR_SQRT] = {"sqrt", FLOATS},
    [FR_EXP] = {"exp", FLOATS},
    [FR_EXPM1] = {"expm1", FLOATS},
    [FR_LOG] = {"log", FLOATS},
    [FR_LOG1P] = {"log1p", FLOATS},
    [FR_SIN] = {"sin", FLOATS},
    [FR_COS] = {"cos", FLOATS},
    [FR_TANH] = {"tanh", FLOATS},
    [FR_ERF] = {"erf", FLOATS},
    [FR_GELU] = {"gelu", FLOATS},
    [FR_GELU_TANH] = {"gelu_tanh", FLOATS},
    [FR_CAST] = {"cast", ANY},
    [FR_BITCAST] = {"bitcast", NUMBERS},
    [FR_ADD] = {"add", NUMBERS},
    [FR_SUB] = {"sub", NUMBERS},
    [FR_MUL] = {"mul", NUMBERS},
    [FR_DIV] = {"div", NUMBERS},
    [FR_REM] = {"rem", NUMBERS},
    [FR_POW] = {"pow", NUMBERS},
    [FR_ATAN2] = {"atan2", FLOATS},
    [FR_MIN] = {"min", ANY},
    [FR_MAX] = {"max", ANY},
    [FR_AND] = {"and", BOOLS | INTEGERS},
    [FR_OR] = {"or", BOOLS | INTEGERS},
    [FR_XOR] = {"xor", BOOLS | INTEGERS},
    [FR_SHL] = {"shl", INTEGERS},
    [FR_SHR] = {"shr", INTEGERS},
    [FR_EQ] = {"eq", ANY},
    [FR_LT] = {"lt", ANY},
    [FR_LE] = {"le", ANY},
    [FR_SELECT] = {"select", ANY},
    [FR_VIEW] = {"view", 0},
    [FR_GATHER] = {"gather", 0},
    [FR_PAD] = {"pad", 0},
    [FR_CONCAT] = {"concat", 0},
    [FR_SCATTER] = {"scatter", 0},
    [FR_COPY] = {"copy", 0},
    [FR_TRANSFER] = {"transfer", 0},
    [FR_REDUCE] = {"reduce", 0},
    [FR_SCAN] = {"scan", 0},
    [FR_MATMUL] = {"matmul", 0},
    [FR_CONV] = {"conv", 0},
    [FR_ATTENTION] = {"attention", 0},
    [FR_GUARD] = {"guard", 0},
    [FR_READ_SIZE] = {"read_size", 0},
    [FR_IF] = {"if", 0},
    [FR_WHILE] = {"while", 0},
    [FR_RESULT] = {"result", 0},
    [FR_EXCHANGE] = {"exchange", 0},
};

fr_program *fr_program_create(fr_arena *arena, fr_folder *fold) {
  fr_program *program = FR_NEW(arena, fr_program, 1);
  *program = (fr_program){.arena = arena, .pool = FR_NEW(arena, fr_expr_pool, 1), .fold = fold};
  program->pool->arena = arena;
  return program;
}

const char *fr_op_name(fr_op op) { return ops[op].name; }

bool fr_op_takes(fr_op op, fr_dtype dtype) {
  int family = fr_is_float(dtype) ? FLOATS : fr_is_integer(dtype) ? INTEGERS : dtype == FR_BOOL;
  return (ops[op].takes & family) != 0;
}

fr_op fr_combine_op(fr_combine combine) {
  static const fr_op table[] = {[FR_COMBINE_ADD] = FR_ADD,
                                [FR_COMBINE_MUL] = FR_MUL,
                                [FR_COMBINE_MIN] = FR_MIN,
                                [FR_COMBINE_MAX] = FR_MAX,
                                [FR_COMBINE_REPLACE] = FR_POISON};
  return table[combine];
}

bool fr_can_fail(fr_value x) {
  if (x->op == FR_DIV || x->op == FR_REM) return !fr_is_float(x->dtype);
  return x->op == FR_GATHER || x->op == FR_SCATTER;
}

fr_origin fr_join_origins(fr_arena *arena, fr_origin a, fr_origin b) {
  if (a.count == 0 || b.count == 0 || a.ops == b.ops) return a.count ? a : b;
  const fr_source_op **merged = FR_NEW(arena, const fr_source_op *, a.count + b.count);
  int count = 0;
  for (int i = 0, j = 0; i < a.count || j < b.count;) {
    bool from_a = j == b.count || (i < a.count && a.ops[i]->order <= b.ops[j]->order);
    const fr_source_op *next = from_a ? a.ops[i++] : b.ops[j++];
    if (count == 0 || merged[count - 1] != next) merged[count++] = next;
  }
  return (fr_origin){count, merged};
}

bool fr_same_shape(const fr_shape *a, const fr_shape *b) {
  for (int k = 0; k < a->rank && k < b->rank; k++)
    if (a->dim[k] != b->dim[k]) return false;
  return a->rank == b->rank;
}

fr_expr fr_size_of_axes(fr_expr_pool *pool, const fr_shape *shape, int first, int end) {
  fr_expr count = fr_int(pool, 1);
  for (int k = first; k < end && k < shape->rank; k++) count = fr_times(count, shape->dim[k]);
  return count;
}

fr_expr fr_shape_count(fr_expr_pool *pool, const fr_shape *shape) {
  return fr_size_of_axes(pool, shape, 0, shape->rank);
}

int64_t fr_static_count(const fr_shape *shape) {
  int64_t count = 1;
  for (int k = 0; k < shape->rank; k++) {
    if (!fr_is_constant(shape->dim[k])) return -1;
    count = fr_saturating_mul(count, shape->dim[k]->constant);
  }
  return count;
}

bool fr_is_empty(const fr_shape *shape) {
  for (int k = 0; k < shape->rank; k++)
    if (fr_is(shape->dim[k], 0)) return true;
  return false;
}

void fr_identity_index(const fr_shape *shape, fr_expr *index) {
  for (int k = 0; k < shape->rank; k++) index[k] = fr_axis(k, shape->dim[k]);
}

fr_expr fr_flatten_index(fr_expr_pool *pool, const fr_shape *shape, const fr_expr *index) {
  fr_expr position = fr_int(pool, 0);
  for (int k = 0; k < shape->rank; k++)
    position = fr_plus(fr_times(position, shape->dim[k]), index[k]);
  return fr_recombine(position);
}

void fr_unflatten_index(const fr_shape *shape, fr_expr position, fr_expr *index) {
  int outermost = 0;
  while (outermost < shape->rank && fr_is(shape->dim[outermost], 1)) outermost++;
  fr_expr stride = fr_int(position->pool, 1);
  for (int k = shape->rank - 1; k >= 0; k--) {
    index[k] = fr_over(position, stride);
    if (k != outermost) index[k] = fr_modulo(index[k], shape->dim[k]);
    stride = fr_times(stride, shape->dim[k]);
  }
}

const char *fr_type_text(fr_arena *arena, fr_dtype dtype, const fr_shape *shape) {
  fr_text text = {.arena = arena};
  fr_print(&text, "%s[", dtype ? fr_dtype_name(dtype) : "none");
  for (int k = 0; k < shape->rank; k++) {
    if (k) fr_print(&text, ",");
    fr_print_expr(&text, shape->dim[k]);
  }
  fr_print(&text, "]");
  return fr_text_string(&text);
}

typedef struct {
  const fr_shape *shape;
  bool has_all;
} symbol_search;

static void find_symbol(fr_expr atom, void *state) {
  symbol_search *search = state;
  bool is_found = atom->kind != FR_EXPR_SYMBOL;
  for (int k = 0; k < search->shape->rank; k++)
    is_found |= fr_mentions(search->shape->dim[k], atom);
  search->has_all &= is_found;
}

bool fr_has_symbols_of(const fr_shape *shape, const fr_shape *other) {
  symbol_search search = {shape, true};
  for (int k = 0; k < other->rank; k++) fr_visit_atoms(other->dim[k], find_symbol, &search);
  return search.has_all;
}
