// operands.c: see operands.h.
#include "import/linalg/operands.h"

#include <inttypes.h>

fr_value *fr_linalg_operands(fr_mlir_importer *m, const fr_mlir_op *op, int first, int count) {
  fr_value *values = FR_NEW(m->b->arena, fr_value, count > 0 ? count : 1);
  for (int i = 0; i < count; i++) values[i] = fr_mlir_operand(m, op, first + i);
  return values;
}

void fr_linalg_give_all(fr_mlir_importer *m, const fr_mlir_op *op, const fr_value *values) {
  for (int i = 0; i < op->results.count && m->b->status == FR_OK; i++)
    fr_mlir_give(m, op, i, values[i]);
}

const fr_mlir_type *fr_linalg_result_type(fr_mlir_importer *m, const fr_mlir_op *op) {
  static const fr_mlir_type scalar = {FR_MLIR_FLOAT_TYPE, "f32", "f32", .dtype = FR_F32};
  if (op->results.count > 0) return op->results.items[0]->type;
  fr_reject(m->b, FR_INVALID, "it has no result");
  return &scalar;
}

fr_dtype fr_linalg_result_dtype(fr_mlir_importer *m, const fr_mlir_op *op) {
  return fr_mlir_dtype(m, fr_linalg_result_type(m, op));
}

int fr_linalg_dynamic_count(const fr_mlir_type *type) {
  int count = 0;
  FR_EACH (size, &type->sizes) count += *size == FR_MLIR_DYNAMIC;
  return count;
}

fr_shape fr_linalg_declared_shape(fr_mlir_importer *m, const fr_mlir_op *op,
                                  const fr_mlir_type *type) {
  fr_builder *b = m->b;
  if (!type->has_rank) fr_reject(b, FR_INVALID, "%s is not a tensor type with a rank", type->text);
  fr_shape shape = {0};
  int next = op->operands.count - fr_linalg_dynamic_count(type);
  FR_EACH (size, &type->sizes) {
    bool is_dynamic = *size == FR_MLIR_DYNAMIC;
    fr_expr value = is_dynamic ? fr_mlir_operand_size(m, op, next++) : fr_size(b, *size);
    fr_add_dim(b, &shape, fr_checked_size(b, value));
  }
  return shape;
}

int64_t fr_linalg_integer(fr_mlir_importer *m, const fr_mlir_op *op, const char *name) {
  const fr_mlir_attribute *attribute = fr_mlir_find(op, name, FR_MLIR_INTEGER);
  if (!attribute) fr_reject(m->b, FR_INVALID, "it needs the integer attribute '%s'", name);
  return attribute ? attribute->integer : 0;
}

static int check_axis(fr_builder *b, int64_t axis, int rank) {
  if (axis >= 0 && axis < rank) return (int)axis;
  fr_reject(b, FR_INVALID, "axis %" PRId64 " is out of range for rank %d", axis, rank);
  return 0;
}

int fr_linalg_axis(fr_mlir_importer *m, const fr_mlir_op *op, const char *name, int rank) {
  return check_axis(m->b, fr_linalg_integer(m, op, name), rank);
}

static bool read_dense(fr_mlir_importer *m, const fr_mlir_attribute *dense, fr_linalg_list *list) {
  int count;
  const fr_expr *values = fr_read_sizes(m->b, fr_mlir_constant(m, dense), &count);
  if (count > FR_MAX_RANK) return false;
  for (int i = 0; i < count; i++) list->at[list->count++] = values[i]->constant;
  return true;
}

static bool read_array(const fr_mlir_attribute *array, fr_linalg_list *list) {
  FR_EACH (item, &array->items) {
    if ((*item)->kind != FR_MLIR_INTEGER || list->count == FR_MAX_RANK) return false;
    list->at[list->count++] = (*item)->integer;
  }
  return true;
}

fr_linalg_list fr_linalg_integers(fr_mlir_importer *m, const fr_mlir_op *op, const char *name) {
  fr_linalg_list list = {0};
  const fr_mlir_attribute *array = fr_mlir_find(op, name, FR_MLIR_ARRAY);
  const fr_mlir_attribute *dense = fr_mlir_find(op, name, FR_MLIR_ELEMENTS);
  if (array ? read_array(array, &list) : dense && read_dense(m, dense, &list)) return list;
  fr_reject(m->b, FR_INVALID, "'%s' must be a list of at most %d integers", name, FR_MAX_RANK);
  return (fr_linalg_list){0};
}

fr_axes fr_linalg_axes(fr_mlir_importer *m, const fr_mlir_op *op, const char *name, int rank) {
  fr_linalg_list list = fr_linalg_integers(m, op, name);
  fr_axes axes = 0;
  for (int k = 0; k < list.count; k++) axes |= fr_only_axis(check_axis(m->b, list.at[k], rank));
  return axes;
}

int fr_linalg_count_holes(fr_mlir_importer *m, const fr_mlir_op *op, const char *name) {
  fr_linalg_list list = fr_linalg_integers(m, op, name);
  int count = 0;
  for (int k = 0; k < list.count; k++) count += list.at[k] == FR_MLIR_DYNAMIC;
  return count;
}

fr_shape fr_linalg_mixed_list(fr_mlir_importer *m, const fr_mlir_op *op, const char *name,
                              int count, int *next) {
  fr_linalg_list list = fr_linalg_integers(m, op, name);
  if (list.count != count)
    fr_reject(m->b, FR_INVALID, "'%s' has %d entries, but needs %d", name, list.count, count);
  fr_shape sizes = {0};
  for (int k = 0; k < count; k++) {
    int64_t entry = k < list.count ? list.at[k] : 1;
    fr_add_dim(m->b, &sizes,
               entry == FR_MLIR_DYNAMIC ? fr_mlir_operand_size(m, op, (*next)++)
                                        : fr_size(m->b, entry));
  }
  return sizes;
}
