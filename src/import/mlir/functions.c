// functions.c: calls, which are inlined.
#include "import/mlir/walk.h"

const fr_mlir_op *fr_mlir_run_function(fr_mlir_importer *m, fr_mlir_symbol *function,
                                       const fr_item *arguments, int count) {
  const fr_mlir_symbol *caller = m->walk->callee;
  m->walk->callee = function;
  function->is_running = true;
  const fr_mlir_op *end = fr_mlir_run_region(m, function->op, 0, arguments, count);
  function->is_running = false;
  m->walk->callee = caller;

  const fr_mlir_attribute *type = fr_mlir_find(function->op, "function_type", FR_MLIR_TYPE);
  if (end && type && type->type->results.count != end->operands.count)
    fr_reject(m->b, FR_INVALID, "@%s declares %d results, but returns %d", function->name,
              type->type->results.count, end->operands.count);
  return m->b->status == FR_OK ? end : NULL;
}

fr_mlir_symbol *fr_mlir_find_symbol(fr_mlir_importer *m, const fr_mlir_op *op, const char *name) {
  const fr_mlir_attribute *reference = fr_mlir_find(op, name, FR_MLIR_SYMBOL);
  if (!reference) {
    fr_reject(m->b, FR_INVALID, "its attribute '%s' is missing", name);
    return NULL;
  }
  fr_mlir_symbol *symbol = fr_map_get_name(m->walk->callee->neighbours, reference->string);
  if (!symbol) fr_reject(m->b, FR_INVALID, "@%s is not defined", reference->string);
  return symbol;
}

static void call(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_builder *b = m->b;
  fr_mlir_symbol *callee = fr_mlir_find_symbol(m, op, "callee");
  if (!callee) return;
  if (!callee->op->regions.count || !callee->op->regions.items[0]->blocks.count)
    fr_reject(b, FR_UNSUPPORTED, "@%s has no body in this file", callee->name);
  if (callee->is_running) fr_reject(b, FR_UNSUPPORTED, "@%s calls itself", callee->name);
  if (b->status != FR_OK) return;

  int count = op->operands.count;
  fr_item *arguments = FR_NEW(b->arena, fr_item, count);
  for (int i = 0; i < count; i++) arguments[i] = fr_mlir_item(m, op->operands.items[i]);
  const fr_mlir_op *end = fr_mlir_run_function(m, callee, arguments, count);
  if (!end) return;
  if (end->operands.count != op->results.count)
    fr_reject(b, FR_INVALID, "@%s returns %d results, not %d", callee->name, end->operands.count,
              op->results.count);
  for (int i = 0; i < end->operands.count; i++)
    fr_mlir_give_item(m, op, i, fr_mlir_item(m, end->operands.items[i]));
}

const fr_mlir_row fr_mlir_function_rows[] = {
    {"func.call", call, .takes_poison = true},
    {"util.call", call, .takes_poison = true},
    {0},
};
