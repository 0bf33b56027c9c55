// aten_pending.c: lets the MLIR importer link without the ATen table, whose ops it then refuses.
#include "import/aten/aten.h"

#define WEAK __attribute__((weak))

WEAK fr_aten_value fr_aten_new_tensor(fr_builder *b, fr_value x) {
  return (fr_aten_value){x == b->poison ? FR_ATEN_POISON : FR_ATEN_TENSOR, .tensor = (void *)x};
}

WEAK fr_value fr_aten_read(fr_builder *b, fr_aten_value value) {
  if (value.kind == FR_ATEN_TENSOR) return (fr_value)value.tensor;
  return fr_reject(b, FR_UNSUPPORTED, "Torch scalars are not supported");
}

WEAK bool fr_aten_was_written(fr_aten_value value) { return value.kind == FR_ATEN_POISON; }

WEAK void fr_aten_call(fr_builder *b, const fr_source_op *source, const fr_aten_argument *arguments,
                       int argument_count, fr_aten_value *results, int result_count,
                       fr_problems *problems) {
  (void)arguments, (void)argument_count;
  const char *message = fr_format(b->arena, "%s is not supported", source->op);
  fr_add_problem(problems, (fr_problem){FR_UNSUPPORTED, message, .place = source->place});
  for (int i = 0; i < result_count; i++) results[i].kind = FR_ATEN_POISON;
}
