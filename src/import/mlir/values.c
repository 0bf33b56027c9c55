// values.c: the items that values stand for, and the constants and formulas that attributes give.
#include "import/mlir/torch.h"
#include "import/mlir/walk.h"

fr_item fr_mlir_item(const fr_mlir_importer *m, const fr_mlir_value *value) {
  return m->walk->items[value->id];
}

void fr_mlir_bind(fr_mlir_importer *m, const fr_mlir_value *value, fr_item item) {
  m->walk->items[value->id] = item;
}

fr_value fr_mlir_tensor(fr_mlir_importer *m, const fr_mlir_value *value) {
  fr_builder *b = m->b;
  fr_item item = fr_mlir_item(m, value);
  switch (item.kind) {
  case FR_ITEM_POISON: return fr_reject(b, FR_INVALID, "%s", "");
  case FR_ITEM_TENSOR: return item.tensor;
  case FR_ITEM_SIZE: {
    fr_dtype dtype = fr_mlir_dtype(m, value->type);
    return fr_cast(b, fr_size_scalar(b, item.size), dtype);
  }
  case FR_ITEM_TORCH: return fr_aten_read(b, *(const fr_aten_value *)item.torch);
  default: return fr_reject(b, FR_INVALID, "%%%s is no tensor or number", value->name);
  }
}

fr_expr fr_mlir_read_size(fr_builder *b, fr_value scalar) {
  int count = 0;
  const fr_expr *sizes = fr_read_sizes(b, scalar, &count);
  if (count != 1) fr_reject(b, FR_INVALID, "%s is not one integer", fr_type_of(b, scalar));
  return b->status == FR_OK ? sizes[0] : fr_size(b, 1);
}

fr_expr fr_mlir_size(fr_mlir_importer *m, const fr_mlir_value *value) {
  fr_item item = fr_mlir_item(m, value);
  return item.kind == FR_ITEM_SIZE ? item.size : fr_mlir_read_size(m->b, fr_mlir_tensor(m, value));
}

// ---- Operands and results

static bool has_operand(fr_mlir_importer *m, const fr_mlir_op *op, int operand) {
  if (operand >= 0 && operand < op->operands.count) return true;
  fr_reject(m->b, FR_INVALID, "it has too few operands");
  return false;
}

fr_value fr_mlir_operand(fr_mlir_importer *m, const fr_mlir_op *op, int operand) {
  return has_operand(m, op, operand) ? fr_mlir_tensor(m, op->operands.items[operand])
                                     : m->b->poison;
}

fr_expr fr_mlir_operand_size(fr_mlir_importer *m, const fr_mlir_op *op, int operand) {
  return has_operand(m, op, operand) ? fr_mlir_size(m, op->operands.items[operand])
                                     : fr_size(m->b, 1);
}

void fr_mlir_give_item(fr_mlir_importer *m, const fr_mlir_op *op, int result, fr_item item) {
  if (result >= 0 && result < op->results.count)
    fr_mlir_bind(m, op->results.items[result], item);
  else
    fr_reject(m->b, FR_INVALID, "it has too few results");
}

// ---- Types and attributes

fr_dtype fr_mlir_dtype(fr_mlir_importer *m, const fr_mlir_type *type) {
  if (type->dtype) return type->dtype;
  fr_reject(m->b, FR_UNSUPPORTED, "the type %s is not supported",
            (type->element ? type->element : type)->text);
  return FR_F32;
}

static fr_value constant_tensor(fr_mlir_importer *m, const fr_mlir_attribute *attribute) {
  fr_builder *b = m->b;
  const fr_mlir_type *type = attribute->type;
  fr_mlir_elements elements;
  const char *problem;
  fr_status status = fr_mlir_decode(m->module, attribute, &elements, &problem);
  if (status != FR_OK) return fr_reject(b, status, "%s", problem);
  fr_shape shape = {0};
  FR_EACH (size, &type->sizes) fr_add_dim(b, &shape, fr_checked_size(b, fr_size(b, *size)));
  if (!elements.is_splat) return fr_constant(b, type->dtype, &shape, elements.data);
  return fr_broadcast(b, fr_constant(b, type->dtype, &(fr_shape){0}, elements.data), &shape);
}

fr_value fr_mlir_constant(fr_mlir_importer *m, const fr_mlir_attribute *attribute) {
  fr_builder *b = m->b;
  if (!attribute) return fr_reject(b, FR_INVALID, "it has no value");
  switch (attribute->kind) {
  case FR_MLIR_INTEGER: return fr_integer(b, fr_mlir_dtype(m, attribute->type), attribute->integer);
  case FR_MLIR_FLOAT: return fr_number(b, fr_mlir_dtype(m, attribute->type), attribute->number);
  case FR_MLIR_ELEMENTS: return constant_tensor(m, attribute);
  case FR_MLIR_OPAQUE:
    if (fr_mlir_is_parameter(attribute)) return fr_mlir_parameter(m, attribute, attribute->type);
    return fr_reject(b, FR_UNSUPPORTED, "a value given as %s is not supported", attribute->string);
  default: return fr_reject(b, FR_UNSUPPORTED, "its value is no tensor or number");
  }
}

fr_expr fr_mlir_affine_value(fr_mlir_importer *m, const fr_mlir_affine *formula,
                             const fr_expr *dims, const fr_expr *symbols) {
  if (formula->kind == FR_MLIR_AFFINE_CONSTANT) return fr_size(m->b, formula->value);
  if (formula->kind == FR_MLIR_AFFINE_DIM) return dims[formula->value];
  if (formula->kind == FR_MLIR_AFFINE_SYMBOL) return symbols[formula->value];
  fr_expr x = fr_mlir_affine_value(m, formula->a, dims, symbols);
  fr_expr y = fr_mlir_affine_value(m, formula->b, dims, symbols);
  if (formula->kind == FR_MLIR_AFFINE_ADD) return fr_plus(x, y);
  if (formula->kind == FR_MLIR_AFFINE_MUL) return fr_times(x, y);
  if (y->has_variable) {
    fr_reject(m->b, FR_INVALID, "an affine map divides by an index");
    return x;
  }
  fr_require(m->b, fr_at_least(y, 1), "an affine map divides by {}", y, NULL);
  y = fr_greatest(y, 1);
  if (formula->kind == FR_MLIR_AFFINE_FLOORDIV) return fr_over(x, y);
  return formula->kind == FR_MLIR_AFFINE_CEILDIV ? fr_over_up(x, y) : fr_modulo(x, y);
}
