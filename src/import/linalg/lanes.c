// lanes.c: see lanes.h.
#include "import/linalg/lanes.h"

static const char *const STATE_NAME = "linalg lanes";

fr_lanes fr_all_lanes(const fr_shape *space) {
  fr_lanes lanes = {.space = *space};
  fr_identity_index(space, lanes.index);
  return lanes;
}

const fr_lanes *fr_present_lanes(const fr_mlir_importer *m) {
  return fr_map_get_name(&m->state, STATE_NAME);
}

const fr_lanes *fr_switch_lanes(fr_mlir_importer *m, const fr_lanes *lanes) {
  const fr_lanes *before = fr_present_lanes(m);
  fr_map_put_name(m->b->arena, &m->state, STATE_NAME, lanes);
  return before;
}

fr_value fr_where_active(fr_mlir_importer *m, fr_value x, int64_t harmless) {
  const fr_lanes *lanes = fr_present_lanes(m);
  if (!lanes || !lanes->mask) return x;
  return fr_select(m->b, lanes->mask, x, fr_integer(m->b, x->dtype, harmless));
}

// Each point would need a tensor of its own.
static void refuse_tensors(fr_builder *b, const fr_mlir_block *body) {
  FR_EACH (op, &body->ops)
    FR_EACH (result, &(*op)->results)
      if ((*result)->type->kind == FR_MLIR_TENSOR_TYPE && (*op)->operands.count > 0)
        fr_reject(b, FR_UNSUPPORTED, "its body may compute only scalars, but %s gives a tensor",
                  (*op)->name);
}

fr_value *fr_run_body(fr_mlir_importer *m, const fr_mlir_op *op, int region, const fr_lanes *lanes,
                      const fr_value *arguments, int argument_count, int result_count) {
  fr_builder *b = m->b;
  const fr_mlir_block *body = fr_mlir_only_block(op, region);
  if (lanes && body) refuse_tensors(b, body);
  fr_item *items = FR_NEW(b->arena, fr_item, argument_count + 1);
  for (int i = 0; i < argument_count; i++) items[i] = fr_tensor_item(arguments[i]);
  const fr_lanes *before = fr_switch_lanes(m, lanes);
  const fr_mlir_op *terminator = fr_mlir_run_region(m, op, region, items, argument_count);
  fr_switch_lanes(m, before);
  if (terminator && terminator->operands.count != result_count)
    fr_reject(b, FR_INVALID, "its body yields %d values, but must yield %d",
              terminator->operands.count, result_count);
  fr_value *results = FR_NEW(b->arena, fr_value, result_count + 1);
  for (int i = 0; i < result_count; i++)
    results[i] = terminator && b->status == FR_OK ? fr_mlir_operand(m, terminator, i) : b->poison;
  return results;
}
