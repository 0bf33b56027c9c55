// declared.c: the little that is done with the types that a file gives to results. Shapes are
// inferred, so a declared type is only compared, or stands in where an op could not be built.
#include "import/mlir/torch.h"
#include "import/mlir/walk.h"

// The builtin types are signless.
static bool has_dtype(const fr_mlir_type *type, fr_dtype dtype) {
  if (!type->dtype || type->dtype == dtype) return true;
  return type->kind == FR_MLIR_TENSOR_TYPE && fr_is_integer(dtype) && fr_is_integer(type->dtype) &&
         fr_value_bits(dtype) == fr_value_bits(type->dtype);
}

static bool has_shape(const fr_mlir_type *type, const fr_shape *shape) {
  if (!type->has_rank) return true;
  if (type->sizes.count != shape->rank) return false;
  for (int k = 0; k < shape->rank; k++) {
    int64_t size = type->sizes.items[k];
    if (size != FR_MLIR_DYNAMIC && (size < shape->dim[k]->low || size > shape->dim[k]->high))
      return false;
  }
  return true;
}

// As the file would write it, with "?" for a dynamic size, whose formula may be long.
static const char *inferred_type(fr_arena *arena, fr_value x) {
  fr_text text = {.arena = arena};
  fr_print(&text, "%s[", fr_dtype_name(x->dtype));
  for (int k = 0; k < x->shape.rank; k++) {
    fr_expr size = x->shape.dim[k];
    fr_print(&text, "%s%s", k ? "," : "", fr_is_constant(size) ? fr_expr_text(size) : "?");
  }
  fr_print(&text, "]");
  return fr_text_string(&text);
}

void fr_mlir_compare_type(fr_mlir_importer *m, const fr_mlir_value *result) {
  const fr_mlir_type *type = result->type;
  if (type->kind != FR_MLIR_TENSOR_TYPE && type->kind != FR_MLIR_TORCH_TENSOR_TYPE) return;
  if (m->problems.kinds.count) return;
  fr_value x = fr_mlir_tensor(m, result);
  if (m->b->status != FR_OK || (has_dtype(type, x->dtype) && has_shape(type, &x->shape))) return;
  if (m->walk->contradiction_count++) return;
  m->walk->contradiction_place = m->source->place;
  m->walk->contradiction = fr_format(m->b->arena, "the result of %s is declared as %s, but is %s",
                                     m->source->op, type->text, inferred_type(m->b->arena, x));
}

// Only for float tensors: integers often decide shapes, and made-up ones would lead to problems
// that the model does not have. So would a rank of 0, which is also how an unknown one is written.
fr_item fr_mlir_stand_in(fr_mlir_importer *m, const fr_mlir_value *result) {
  fr_builder *b = m->b;
  const fr_mlir_type *type = result->type;
  if (type->kind != FR_MLIR_TORCH_TENSOR_TYPE || !type->sizes.count || !type->dtype ||
      !fr_is_float(type->dtype))
    return (fr_item){0};
  fr_shape shape = {0};
  FR_EACH (size, &type->sizes)
    fr_add_dim(b, &shape,
               *size == FR_MLIR_DYNAMIC ? fr_symbol(b->pool, "n", 0, FR_MAX_SIZE)
                                        : fr_checked_size(b, fr_size(b, *size)));
  return fr_tensor_item(fr_broadcast(b, fr_number(b, type->dtype, 1), &shape));
}
