// scalars.c: Python's arithmetic on numbers and lists, questions about a tensor, and assertions.
// Integers stay formulas of the sizes. Floats are f64 scalars, which fold where they are known.
#include "import/aten/arguments.h"
#include "import/aten/types.h"
#include "ops/arithmetic.h"

enum { SWAPPED = 1, NEGATED = 2 }; // variants of a comparison

static bool is_integer(fr_aten_value value) {
  return value.kind == FR_ATEN_INT || value.kind == FR_ATEN_BOOL;
}

static bool has_integers(const fr_aten_op *op) {
  return is_integer(fr_arg(op, "a")) && is_integer(fr_arg(op, "b"));
}

static fr_value give_integer(fr_aten_op *op, fr_expr integer) {
  return fr_aten_return(op, fr_aten_int(integer));
}

static fr_value give_item(fr_aten_op *op, fr_value scalar) {
  return fr_aten_return(op, fr_aten_item(op->b, scalar));
}

// ---- Arithmetic

static fr_value on_floats(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_arg_as(op, "a", FR_F64), y = fr_arg_as(op, "b", FR_F64);
  if (op->row->binary) return give_item(op, op->row->binary(b, x, y));
  return give_item(op, y ? fr_binary(b, op->row->op, x, y) : fr_unary(b, op->row->op, x));
}

static fr_value arithmetic(fr_builder *b, fr_aten_op *op) {
  if (!has_integers(op)) return on_floats(b, op);
  fr_expr x = fr_arg_size(op, "a"), y = fr_arg_size(op, "b");
  switch (op->row->op) {
  case FR_ADD: return give_integer(op, fr_plus(x, y));
  case FR_SUB: return give_integer(op, fr_minus(x, y));
  case FR_MUL: return give_integer(op, fr_times(x, y));
  case FR_MIN: return give_integer(op, fr_least(x, y));
  case FR_MAX: return give_integer(op, fr_greatest(x, y));
  default:
    return give_item(op, fr_binary(b, op->row->op, fr_size_scalar(b, x), fr_size_scalar(b, y)));
  }
}

static fr_value floored(fr_builder *b, fr_aten_op *op) {
  if (!has_integers(op)) return on_floats(b, op);
  fr_expr x = fr_arg_size(op, "a"), y = fr_arg_size(op, "b");
  fr_require(b, fr_unless(fr_equal(y, 0)), "an integer is divided by 0", NULL, NULL);
  if (b->status != FR_OK) return b->poison;
  fr_expr sign = fr_minus(fr_times(fr_nonneg(y), 2), 1);
  fr_expr top = fr_times(x, sign), bottom = fr_greatest(fr_times(y, sign), 0);
  if (op->row->binary == fr_floored_quotient) return give_integer(op, fr_over(top, bottom));
  return give_integer(op, fr_times(fr_modulo(top, bottom), sign));
}

static fr_value power(fr_builder *b, fr_aten_op *op) {
  enum { HIGHEST_POWER_AS_PRODUCT = 4 };
  if (!has_integers(op)) return on_floats(b, op);
  fr_expr base = fr_arg_size(op, "a"), exponent = fr_arg_size(op, "b"), product = fr_size(b, 1);
  if (exponent->high < 0) return on_floats(b, op);
  if (!fr_is_constant(exponent) || exponent->constant > HIGHEST_POWER_AS_PRODUCT)
    return arithmetic(b, op);
  for (int i = 0; i < exponent->constant; i++) product = fr_times(product, base);
  return give_integer(op, product);
}

static fr_value signed_number(fr_builder *b, fr_aten_op *op) {
  if (!is_integer(fr_arg(op, "a"))) return on_floats(b, op);
  fr_expr x = fr_arg_size(op, "a"), negated = fr_times(x, -1);
  return give_integer(op, op->row->op == FR_NEG ? negated : fr_greatest(x, negated));
}

static fr_value to_integer(fr_builder *b, fr_aten_op *op) {
  if (is_integer(fr_arg(op, "a"))) return give_integer(op, fr_arg_size(op, "a"));
  fr_value x = fr_self(op);
  return give_integer(
      op, fr_scalar_as_size(b, fr_is_float(x->dtype) ? fr_unary(b, op->row->op, x) : x));
}

static fr_value to_float(fr_builder *b, fr_aten_op *op) {
  return give_item(op, fr_cast(b, fr_self(op), FR_F64));
}

// ---- Conditions

static fr_expr truth_of(fr_builder *b, const fr_aten_op *op, const char *name) {
  if (fr_arg(op, name).kind == FR_ATEN_BOOL) return fr_arg(op, name).integer;
  if (is_integer(fr_arg(op, name))) return fr_unless(fr_equal(fr_arg_size(op, name), 0));
  return fr_aten_item(b, fr_arg_as(op, name, FR_BOOL)).integer;
}

static fr_value give_condition(fr_aten_op *op, fr_expr condition) {
  if (op->b->status != FR_OK) return NULL;
  return fr_aten_return(
      op, fr_aten_bool(op->row->variant & NEGATED ? fr_unless(condition) : condition));
}

static fr_value to_bool(fr_builder *b, fr_aten_op *op) {
  return give_condition(op, truth_of(b, op, "a"));
}

static fr_value compare(fr_builder *b, fr_aten_op *op) {
  bool swaps = op->row->variant & SWAPPED;
  const char *first = swaps ? "b" : "a", *second = swaps ? "a" : "b";
  if (!has_integers(op)) {
    fr_value x = fr_arg_as(op, first, FR_F64), y = fr_arg_as(op, second, FR_F64);
    return give_condition(op, fr_aten_item(b, fr_binary(b, op->row->op, x, y)).integer);
  }
  fr_expr x = fr_arg_size(op, first), y = fr_arg_size(op, second);
  if (op->row->op == FR_EQ) return give_condition(op, fr_equal(x, y));
  return give_condition(op, fr_at_least(y, fr_plus(x, op->row->op == FR_LT)));
}

static fr_value both_or_either(fr_builder *b, fr_aten_op *op) {
  if (fr_arg(op, "a").kind != FR_ATEN_BOOL || fr_arg(op, "b").kind != FR_ATEN_BOOL)
    return arithmetic(b, op);
  fr_expr x = fr_arg_size(op, "a"), y = fr_arg_size(op, "b");
  return give_condition(op, op->row->op == FR_AND ? fr_least(x, y) : fr_greatest(x, y));
}

static fr_value choose(fr_builder *b, fr_aten_op *op) {
  fr_expr condition = truth_of(b, op, "b");
  if (b->status != FR_OK) return b->poison;
  fr_aten_value chosen = fr_arg(op, "t");
  if (!is_integer(chosen)) {
    fr_value is_true = fr_size_as(b, condition, FR_BOOL), if_true = fr_arg_as(op, "t", FR_F64);
    return give_item(op, fr_select(b, is_true, if_true, fr_arg_as(op, "f", FR_F64)));
  }
  chosen.integer = fr_choose(condition, chosen.integer, fr_arg_size(op, "f"));
  return fr_aten_return(op, chosen);
}

static fr_value is_same_object(fr_builder *b, fr_aten_op *op) {
  if (fr_has_arg(op, "a") && fr_has_arg(op, "b"))
    return fr_reject(b, FR_UNSUPPORTED, "only a comparison with None is supported");
  return give_condition(op, fr_size(b, fr_has_arg(op, "a") == fr_has_arg(op, "b")));
}

static fr_value require(fr_builder *b, fr_aten_op *op) {
  const char *text = fr_has_arg(op, "message") ? fr_arg_string(op, "message") : "";
  fr_expr condition = truth_of(b, op, "self");
  if (b->status != FR_OK) return b->poison;
  char *message =
      fr_format(b->arena, "an assertion of the model fails%s%s", *text ? ": " : "", text);
  for (char *c = message; *c; c++)
    if (*c == '{') *c = '('; // a guard's message reads braces as places for sizes
  fr_require(b, condition, message, NULL, NULL);
  return NULL;
}

static fr_value require_range(fr_builder *b, fr_aten_op *op) {
  fr_expr size = fr_arg_size(op, "size");
  fr_expr low = fr_has_arg(op, "min") ? fr_arg_size(op, "min") : size;
  fr_expr high = fr_has_arg(op, "max") ? fr_arg_size(op, "max") : size;
  fr_require(b, fr_at_least(size, low), "{} is below the model's limit of {}", size, low);
  fr_require(b, fr_at_least(high, size), "{} is above the model's limit of {}", size, high);
  return NULL;
}

// These check what the exporter saw, which inference works out by itself.
static fr_value nothing(fr_builder *b, fr_aten_op *op) {
  (void)b;
  return fr_aten_return(op, (fr_aten_value){0});
}

// ---- Lists

static fr_aten_value list_of(fr_builder *b, const fr_aten_op *op, const char *name) {
  if (fr_arg(op, name).kind == FR_ATEN_LIST) return fr_arg(op, name);
  fr_reject(b, FR_INVALID, "'%s' must be a list", name);
  return fr_aten_list(NULL, 0);
}

static fr_value list_length(fr_builder *b, fr_aten_op *op) {
  return give_integer(op, fr_size(b, list_of(b, op, "a").count));
}

static fr_value list_item(fr_builder *b, fr_aten_op *op) {
  fr_aten_value list = list_of(b, op, "list");
  int64_t index = fr_arg_integer(op, "idx");
  if (index < -list.count || index >= list.count)
    return fr_reject(b, FR_INVALID, "the index is out of range for a list of %d", list.count);
  return fr_aten_return(op, list.items[index < 0 ? index + list.count : index]);
}

static fr_value join_lists(fr_builder *b, fr_aten_op *op) {
  fr_aten_value lists[] = {list_of(b, op, "a"), list_of(b, op, "b")};
  FR_VEC(fr_aten_value) items = {0};
  for (int i = 0; i < 2; i++)
    for (int k = 0; k < lists[i].count; k++) FR_PUSH(b->arena, &items, lists[i].items[k]);
  return fr_aten_return(op, fr_aten_list(items.items, items.count));
}

// ---- Questions about a tensor

// An integer that is read from data stops at the limits of a size, and so must stay inside them.
static fr_value item(fr_builder *b, fr_aten_op *op) {
  fr_aten_value number = fr_aten_item(b, fr_self(op));
  fr_expr read = number.kind == FR_ATEN_INT ? number.integer : NULL;
  if (read && read->kind == FR_EXPR_SYMBOL && read->high == FR_LARGEST_READ_SIZE)
    fr_require(b, fr_at_least(fr_size(b, read->high - 1), fr_greatest(read, fr_times(read, -1))),
               "an integer of 2^60 or more cannot leave its tensor", NULL, NULL);
  return fr_aten_return(op, number);
}

static fr_value size(fr_builder *b, fr_aten_op *op) {
  const fr_shape *shape = &fr_self(op)->shape;
  if (fr_has_arg(op, "dim"))
    return give_integer(op, fr_dim(b, fr_self(op), fr_arg_integer(op, "dim")));
  fr_aten_value *sizes = FR_NEW(b->arena, fr_aten_value, shape->rank);
  for (int k = 0; k < shape->rank; k++) sizes[k] = fr_aten_int(shape->dim[k]);
  return fr_aten_return(op, fr_aten_list(sizes, shape->rank));
}

static fr_value length(fr_builder *b, fr_aten_op *op) {
  return give_integer(op, fr_dim(b, fr_self(op), 0));
}

static fr_value rank(fr_builder *b, fr_aten_op *op) {
  return give_integer(op, fr_size(b, fr_self(op)->shape.rank));
}

static fr_value element_count(fr_builder *b, fr_aten_op *op) {
  return give_integer(op, fr_shape_count(b->pool, &fr_self(op)->shape));
}

static fr_value storage_offset(fr_builder *b, fr_aten_op *op) {
  const fr_aten_tensor *self = fr_self_tensor(op);
  return self ? give_integer(op, fr_aten_offset_of(b, self)) : b->poison;
}

static fr_value stride(fr_builder *b, fr_aten_op *op) {
  const fr_aten_tensor *self = fr_self_tensor(op);
  int axis = self ? fr_normal_axis(b, fr_arg_integer(op, "dim"), self->shape.rank) : 0;
  fr_expr step = self && b->status == FR_OK ? fr_aten_stride_of(self, axis) : NULL;
  return step ? give_integer(op, step) : fr_reject(b, FR_UNSUPPORTED, "the stride is not known");
}

static fr_value dtype_of(fr_builder *b, fr_aten_op *op) {
  return give_integer(op, fr_size(b, fr_aten_dtype_number(fr_self(op)->dtype)));
}

static fr_value promote_types(fr_builder *b, fr_aten_op *op) {
  fr_dtype first = fr_arg_dtype(op, "type1", FR_BOOL), second = fr_arg_dtype(op, "type2", FR_BOOL);
  return give_integer(op, fr_size(b, fr_aten_dtype_number(fr_aten_common_type(first, second))));
}

static fr_value result_type(fr_builder *b, fr_aten_op *op) {
  return give_integer(op, fr_size(b, fr_aten_dtype_number(op->dtype)));
}

static fr_value is_floating_point(fr_builder *b, fr_aten_op *op) {
  return give_condition(op, fr_size(b, fr_is_float(fr_self(op)->dtype)));
}

static fr_value device_of(fr_builder *b, fr_aten_op *op) {
  (void)b;
  return fr_aten_return(op, fr_aten_string("cpu"));
}

// TorchScript's overloads of an operator, and the Python function that torch.export records.
#define NUMERIC(name)                                                                              \
  name " " name ".int " name ".float " name ".int_float " name ".float_int _operator." name

const fr_aten_row fr_aten_scalars[] = {
    {NUMERIC("add"), "a, b", .lower = arithmetic, .op = FR_ADD},
    {NUMERIC("sub"), "a, b", .lower = arithmetic, .op = FR_SUB},
    {NUMERIC("mul"), "a, b", .lower = arithmetic, .op = FR_MUL},
    {"div div.int div.float _operator.truediv", "a, b", .lower = on_floats, .op = FR_DIV},
    {NUMERIC("floordiv"), "a, b", .lower = floored, .binary = fr_floored_quotient},
    {"remainder.int remainder.float _operator.mod", "a, b", .lower = floored,
     .binary = fr_floored_remainder},
    {NUMERIC("pow"), "a, b", .lower = power, .op = FR_POW},
    {"prim.min.int torch.sym_min", "a, b", .lower = arithmetic, .op = FR_MIN},
    {"prim.max.int torch.sym_max", "a, b", .lower = arithmetic, .op = FR_MAX},
    {"__lshift__.int _operator.lshift", "a, b", .lower = arithmetic, .op = FR_SHL},
    {"__rshift__.int _operator.rshift", "a, b", .lower = arithmetic, .op = FR_SHR},
    {"neg.int neg.float _operator.neg", "a", .lower = signed_number, .op = FR_NEG},
    {"prim.abs.int prim.abs.float prim.abs.Scalar _operator.abs", "a", .lower = signed_number,
     .op = FR_ABS},
    {"sqrt.int sqrt.float math.sqrt torch._sym_sqrt torch.sym_sqrt", "a|x", .lower = on_floats,
     .op = FR_SQRT},
    {"floor.float floor.Scalar math.floor", "a|x", .lower = to_integer, .op = FR_FLOOR},
    {"ceil.float ceil.Scalar math.ceil", "a|x", .lower = to_integer, .op = FR_CEIL},
    {"Int.Tensor Int.float Int.bool Int.Scalar IntImplicit math.trunc torch.sym_int", "a|x",
     .lower = to_integer, .op = FR_TRUNC},
    {"Float.Tensor Float.int Float.bool Float.Scalar FloatImplicit torch.sym_float", "a",
     .lower = to_float},
    {"item _local_scalar_dense ScalarImplicit _operator.pos", "self|a", .lower = item},

    {"Bool.Tensor Bool.int Bool.float is_nonzero", "a|self", .lower = to_bool},
    {"__not__ _operator.not_ torch.sym_not", "a|self", .lower = to_bool, .variant = NEGATED},
    {NUMERIC("eq") " eq.bool", "a, b", .lower = compare, .op = FR_EQ},
    {NUMERIC("ne") " ne.bool", "a, b", .lower = compare, .op = FR_EQ, .variant = NEGATED},
    {NUMERIC("lt"), "a, b", .lower = compare, .op = FR_LT},
    {NUMERIC("le"), "a, b", .lower = compare, .op = FR_LE},
    {NUMERIC("gt"), "a, b", .lower = compare, .op = FR_LT, .variant = SWAPPED},
    {NUMERIC("ge"), "a, b", .lower = compare, .op = FR_LE, .variant = SWAPPED},
    {"__and__.bool __and__.int _operator.and_", "a, b", .lower = both_or_either, .op = FR_AND},
    {"__or__.bool __or__.int _operator.or_", "a, b", .lower = both_or_either, .op = FR_OR},
    {"torch.sym_ite", "b, t, f", .lower = choose},
    {"__is__", "a|self?, b|obj?", .lower = is_same_object},
    {"__isnot__", "a|self?, b|obj?", .lower = is_same_object, .variant = NEGATED},

    {"_assert_scalar _assert_async _assert_async.msg", "self, message|assert_msg?",
     .lower = require},
    {"sym_constrain_range sym_constrain_range_for_size", "size, min?, max?",
     .lower = require_range},
    {"_assert_tensor_metadata", "a, size?, stride?, dtype?, device?, layout?", .lower = nothing},

    {"len.t", "a", .lower = list_length},
    {"__getitem__.t _operator.getitem", "list|a, idx|b", .lower = list_item},
    {"add.t", "a, b", .lower = join_lists},

    {"size sym_size", "self", .lower = size, .takes_quantized = true},
    {"size.int sym_size.int", "self, dim", .lower = size, .takes_quantized = true},
    {"stride.int sym_stride.int", "self, dim", .lower = stride},
    {"storage_offset sym_storage_offset", "self", .lower = storage_offset},
    {"len.Tensor", "t", .lower = length},
    {"dim", "self", .lower = rank, .takes_quantized = true},
    {"numel sym_numel", "self", .lower = element_count, .takes_quantized = true},
    {"prim.dtype", "a", .lower = dtype_of},
    {"promote_types", "type1, type2", .lower = promote_types},
    {"result_type.Tensor result_type.Scalar", "*tensor, *other", .lower = result_type},
    {"result_type.Scalar_Tensor", "*scalar, *tensor", .lower = result_type},
    {"prim.device", "a", .lower = device_of},
    {"is_floating_point", "self", .lower = is_floating_point},
    {0},
};
