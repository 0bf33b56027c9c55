// functions.c: calls, which are inlined, and globals, which are constants or state.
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

// The symbol that an attribute of the op names, or NULL after rejecting it.
static fr_mlir_symbol *find_symbol(fr_mlir_importer *m, const fr_mlir_op *op, const char *name) {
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
  fr_mlir_symbol *callee = find_symbol(m, op, "callee");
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

static bool is_mutable(const fr_mlir_symbol *global) {
  return fr_mlir_find(global->op, "is_mutable", FR_MLIR_UNIT);
}

// A mutable global that has no value starts as zeros.
static fr_value initial_value(fr_mlir_importer *m, const fr_mlir_symbol *global,
                              const fr_mlir_type *type) {
  fr_builder *b = m->b;
  const fr_mlir_attribute *value = fr_mlir_find_entry(&global->op->attributes, "initial_value");
  if (value && !(is_mutable(global) && value->kind == FR_MLIR_OPAQUE &&
                 fr_mlir_match_name("util.uninitialized", value->string)))
    return fr_mlir_constant(m, value);
  fr_shape shape = {0};
  FR_EACH (size, &type->sizes) fr_add_dim(b, &shape, fr_size(b, *size));
  for (int k = 0; k < shape.rank; k++)
    if (shape.dim[k]->constant < 0)
      return fr_reject(b, FR_UNSUPPORTED, "globals of a dynamic size are not supported");
  if (!is_mutable(global))
    return fr_reject(b, FR_UNSUPPORTED, "globals without an initial value are not supported");
  return fr_broadcast(b, fr_integer(b, fr_mlir_dtype(m, type), 0), &shape);
}

// Globals of different modules may have one name.
static const fr_state *state_of(fr_mlir_importer *m, fr_mlir_symbol *global,
                                const fr_mlir_type *type) {
  if (global->state) return global->state;
  const char *name = global->name;
  while (fr_map_get_name(&m->walk->state_names, name)) name = fr_format(m->b->arena, "%s'", name);
  fr_map_put_name(m->b->arena, &m->walk->state_names, name, global);
  return global->state = fr_new_state(m->b, name, initial_value(m, global, type));
}

static void load_global(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_mlir_symbol *global = find_symbol(m, op, "global");
  if (!global || !op->results.count) return;
  const fr_mlir_type *type = op->results.items[0]->type;
  fr_mlir_give(m, op, 0,
               is_mutable(global) ? fr_read_state(m->b, state_of(m, global, type))
                                  : initial_value(m, global, type));
}

static void store_global(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_mlir_symbol *global = find_symbol(m, op, "global");
  fr_value value = fr_mlir_operand(m, op, 0);
  if (global && !is_mutable(global))
    fr_reject(m->b, FR_INVALID, "@%s is not mutable", global->name);
  if (!global || m->b->status != FR_OK) return;
  fr_write_state(m->b, state_of(m, global, op->operands.items[0]->type), value);
}

const fr_mlir_row fr_mlir_function_rows[] = {
    {"func.call", call, .takes_poison = true},
    {"util.call", call, .takes_poison = true},
    {"util.global.load", .lower = load_global},
    {"util.global.store", .lower = store_global},
    {0},
};
