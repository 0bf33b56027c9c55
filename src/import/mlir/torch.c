// torch.c: the Torch dialect. Its own ops make and move values; PyTorch's go to the ATen table.
#include "import/mlir/torch.h"

#include <string.h>

// ---- Values

fr_item fr_torch_item(fr_mlir_importer *m, fr_aten_value value) {
  if (value.kind == FR_ATEN_POISON) return (fr_item){0};
  return (fr_item){FR_ITEM_TORCH, .torch = FR_COPY(m->b->arena, fr_aten_value, &value, 1)};
}

fr_aten_value fr_torch_value(fr_mlir_importer *m, const fr_mlir_value *value) {
  fr_item item = fr_mlir_item(m, value);
  switch (item.kind) {
  case FR_ITEM_POISON: return (fr_aten_value){.kind = FR_ATEN_POISON};
  case FR_ITEM_TORCH: return *(const fr_aten_value *)item.torch;
  case FR_ITEM_SIZE: return fr_aten_int(item.size);
  case FR_ITEM_TENSOR: break;
  default: return (fr_aten_value){FR_ATEN_UNSUPPORTED, .string = value->type->text};
  }
  // All uses share one storage.
  fr_aten_value tensor = fr_aten_new_tensor(m->b, item.tensor);
  if (value->type->kind == FR_MLIR_TORCH_TENSOR_TYPE)
    fr_mlir_bind(m, value, fr_torch_item(m, tensor));
  return tensor;
}

fr_dtype fr_torch_scalar_dtype(const fr_mlir_type *type) {
  static const struct {
    const char *name;
    fr_dtype dtype;
  } scalars[] = {{"torch.int", FR_I64}, {"torch.float", FR_F64}, {"torch.bool", FR_BOOL}, {0}};
  size_t i = 0;
  while (scalars[i].name && strcmp(scalars[i].name, type->name) != 0) i++;
  return scalars[i].dtype;
}

static fr_aten_value scalar_of(fr_builder *b, fr_value x) {
  if (x->dtype == FR_BOOL) return fr_aten_bool(fr_mlir_read_size(b, x));
  if (!fr_is_float(x->dtype)) return fr_aten_int(fr_mlir_read_size(b, x));
  fr_aten_value number = fr_aten_float(0);
  if (!fr_is_splat(x, &number.number)) number.computed = fr_cast(b, fr_as_scalar(b, x), FR_F64);
  return number;
}

// The builtin types are signless, so the sign is the one that the type says.
static fr_value with_sign_of(fr_builder *b, fr_value x, const fr_mlir_type *type) {
  bool are_integers = type->dtype && fr_is_integer(type->dtype) && fr_is_integer(x->dtype);
  bool is_as_wide = are_integers && fr_value_bits(type->dtype) == fr_value_bits(x->dtype);
  return is_as_wide ? fr_cast(b, x, type->dtype) : x;
}

fr_item fr_mlir_item_of_type(fr_mlir_importer *m, fr_value x, const fr_mlir_type *type) {
  fr_builder *b = m->b;
  if (fr_has_failed(b, &x, 1)) return (fr_item){0};
  if (fr_torch_scalar_dtype(type) || strcmp(type->name, "torch.number") == 0)
    return fr_torch_item(m, scalar_of(b, x));
  if (type->kind != FR_MLIR_TORCH_TENSOR_TYPE) return fr_tensor_item(x);
  return fr_torch_item(m, fr_aten_new_tensor(b, x));
}

static void give(fr_mlir_importer *m, const fr_mlir_op *op, int result, fr_aten_value value) {
  fr_mlir_give_item(m, op, result, fr_torch_item(m, value));
}

static fr_aten_value *operand_values(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_aten_value *values = FR_NEW(m->b->arena, fr_aten_value, op->operands.count);
  for (int i = 0; i < op->operands.count; i++) values[i] = fr_torch_value(m, op->operands.items[i]);
  return values;
}

static bool has_counts(fr_mlir_importer *m, const fr_mlir_op *op, int operands, int results) {
  if (op->operands.count != operands || op->results.count != results)
    fr_reject(m->b, FR_INVALID, "it must have %d operands and %d results", operands, results);
  return m->b->status == FR_OK;
}

// ---- The dialect's own ops

static void constant(fr_mlir_importer *m, const fr_mlir_op *op) {
  const fr_mlir_attribute *value = fr_mlir_find_entry(&op->attributes, "value");
  fr_mlir_attribute_kind kind = value ? value->kind : FR_MLIR_UNIT;
  if (kind == FR_MLIR_STRING)
    give(m, op, 0, fr_aten_string(value->string));
  else if (kind == FR_MLIR_FLOAT)
    give(m, op, 0, fr_aten_float(value->number));
  else if (kind != FR_MLIR_INTEGER)
    fr_reject(m->b, FR_INVALID, "it has no value");
  else if (value->type->dtype == FR_BOOL)
    give(m, op, 0, fr_aten_bool(fr_size(m->b, value->integer != 0)));
  else
    give(m, op, 0, fr_aten_int(fr_size(m->b, value->integer)));
}

static void none(fr_mlir_importer *m, const fr_mlir_op *op) { give(m, op, 0, (fr_aten_value){0}); }

static void give_as_declared(fr_mlir_importer *m, const fr_mlir_op *op, fr_value x) {
  const fr_mlir_type *type = op->results.items[0]->type;
  fr_mlir_give_item(m, op, 0, fr_mlir_item_of_type(m, with_sign_of(m->b, x, type), type));
}

static void literal(fr_mlir_importer *m, const fr_mlir_op *op) {
  if (has_counts(m, op, 0, 1))
    give_as_declared(m, op, fr_mlir_constant(m, fr_mlir_find_entry(&op->attributes, "value")));
}

// The same elements, with a storage of their own.
static void copy(fr_mlir_importer *m, const fr_mlir_op *op) {
  if (has_counts(m, op, 1, 1)) give_as_declared(m, op, fr_mlir_operand(m, op, 0));
}

// Builtin integers are signless, so the same bits take the sign of the new type.
static void convert_tensor(fr_mlir_importer *m, const fr_mlir_op *op) {
  if (!has_counts(m, op, 1, 1)) return;
  fr_value x = fr_mlir_operand(m, op, 0);
  fr_dtype dtype = op->results.items[0]->type->dtype;
  bool changes_sign = dtype && fr_is_integer(dtype) && fr_is_integer(x->dtype) &&
                      fr_value_bits(dtype) == fr_value_bits(x->dtype);
  give_as_declared(m, op, changes_sign ? fr_cast(m->b, x, dtype) : x);
}

static void to_size(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_mlir_give_item(m, op, 0, fr_size_item(fr_mlir_operand_size(m, op, 0)));
}

static void same(fr_mlir_importer *m, const fr_mlir_op *op) {
  if (has_counts(m, op, 1, 1)) give(m, op, 0, fr_torch_value(m, op->operands.items[0]));
}

static void pack(fr_mlir_importer *m, const fr_mlir_op *op) {
  const fr_aten_value *items = operand_values(m, op);
  for (int i = 0; i < op->operands.count; i++)
    for (int k = 0; items[i].kind == FR_ATEN_LIST && k < items[i].count; k++)
      if (items[i].items[k].kind == FR_ATEN_LIST)
        fr_reject(m->b, FR_UNSUPPORTED, "lists that are nested more than 2 deep are not supported");
  give(m, op, 0, fr_aten_list(items, op->operands.count));
}

static void unpack(fr_mlir_importer *m, const fr_mlir_op *op) {
  if (!has_counts(m, op, 1, op->results.count)) return;
  fr_aten_value list = fr_torch_value(m, op->operands.items[0]);
  if (list.kind != FR_ATEN_LIST || list.count != op->results.count)
    fr_reject(m->b, FR_INVALID, "its operand is not a list of %d items", op->results.count);
  for (int i = 0; m->b->status == FR_OK && i < list.count; i++) give(m, op, i, list.items[i]);
}

// The sizes that these describe are inferred, or for inputs were read with the signature.
static void annotation(fr_mlir_importer *m, const fr_mlir_op *op) {
  for (int i = 0; i < op->results.count; i++)
    give(m, op, i, (fr_aten_value){FR_ATEN_UNSUPPORTED, .string = m->source->op});
}

// ---- PyTorch's ops

static void call_aten(fr_mlir_importer *m, const fr_mlir_op *op, const fr_source_op *source,
                      const fr_aten_value *values) {
  fr_builder *b = m->b;
  if (b->status != FR_OK) return;
  fr_aten_argument *arguments = FR_NEW(b->arena, fr_aten_argument, op->operands.count);
  for (int i = 0; i < op->operands.count; i++) arguments[i].value = values[i];
  fr_aten_value *results = FR_NEW(b->arena, fr_aten_value, op->results.count);
  int count = op->results.count;
  const fr_mlir_type *first = count ? op->results.items[0]->type : NULL;
  fr_aten_seen seen = {0};
  if (first)
    seen = (fr_aten_seen){first->dtype, count > 1 ? count : 0, first->has_rank, first->sizes.count};
  fr_aten_call(b, source, arguments, op->operands.count, results, count, seen, &m->problems);
  for (int i = 0; i < op->results.count; i++) give(m, op, i, results[i]);
}

static void aten(fr_mlir_importer *m, const fr_mlir_op *op) {
  call_aten(m, op, m->source, operand_values(m, op));
}

static void overwrite(fr_mlir_importer *m, const fr_mlir_op *op) {
  if (!has_counts(m, op, 2, 0)) return;
  const fr_aten_value *values = operand_values(m, op);
  fr_source_op *source = FR_COPY(m->b->arena, fr_source_op, m->source, 1);
  source->op = "aten.copy_";
  call_aten(m, op, source, (fr_aten_value[]){values[1], values[0]});
}

const fr_mlir_row fr_mlir_torch_rows[] = {
    {"torch.*", aten, .takes_poison = true},
    {"torch.constant.*", .lower = constant},
    {"torch.constant.none", .lower = none},
    {"torch.vtensor.literal", .lower = literal},
    {"torch.tensor.literal", .lower = literal},
    {"torch.prim.ListConstruct", .lower = pack},
    {"torch.prim.TupleConstruct", .lower = pack},
    {"torch.prim.ListUnpack", .lower = unpack},
    {"torch.prim.TupleUnpack", .lower = unpack},
    {"torch.derefine", .lower = same},
    {"torch.tensor_static_info_cast", .lower = same},
    {"torch.prim.unchecked_cast", .lower = same},
    {"torch.copy.to_tensor", .lower = copy},
    {"torch.copy.to_vtensor", .lower = copy},
    {"torch.overwrite.tensor.contents", .lower = overwrite},
    {"torch.symbolic_int", .lower = annotation},
    {"torch.bind_symbolic_shape", .lower = annotation},
    {"torch_c.from_builtin_tensor", .lower = convert_tensor},
    {"torch_c.from_i1", .lower = copy},
    {"torch_c.from_i64", .lower = copy},
    {"torch_c.from_f64", .lower = copy},
    {"torch_c.to_builtin_tensor", .lower = convert_tensor},
    {"torch_c.to_i1", .lower = copy},
    {"torch_c.to_i64", .lower = to_size},
    {"torch_c.to_f64", .lower = copy},
    {0},
};
