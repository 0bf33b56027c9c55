// globals.c: a global that never changes is a value of each function that reads it, and any other
// is state. The initializers run at the start of every function, where what they make from weights
// alone is prepared like any weight, and the rest is dead.
#include "import/mlir/walk.h"

static bool is_mutable(const fr_mlir_symbol *global) {
  return fr_mlir_find(global->op, "is_mutable", FR_MLIR_UNIT);
}

static fr_mlir_global *global_of(fr_mlir_importer *m, fr_mlir_symbol *symbol) {
  fr_arena *arena = m->b->arena;
  fr_mlir_global *global = fr_map_get_pointer(&m->state, symbol);
  if (global) return global;
  global = FR_COPY(arena, fr_mlir_global, &(fr_mlir_global){.symbol = symbol}, 1);
  fr_map_put_pointer(arena, &m->state, symbol, global);
  FR_PUSH(arena, &m->walk->globals, global);
  return global;
}

// One that has no value is zeros, if anything can store to it.
static fr_value declared_value(fr_mlir_importer *m, const fr_mlir_symbol *global,
                               const fr_mlir_type *type) {
  fr_builder *b = m->b;
  const fr_mlir_attribute *value = fr_mlir_find_entry(&global->op->attributes, "initial_value");
  if (value && fr_mlir_is_parameter(value))
    return fr_mlir_parameter(m, value, value->type ? value->type : type);
  if (value &&
      !(value->kind == FR_MLIR_OPAQUE && fr_mlir_match_name("util.uninitialized", value->string)))
    return fr_mlir_constant(m, value);
  if (!type) return fr_reject(b, FR_INVALID, "@%s has no type", global->name);
  fr_shape shape = {0};
  FR_EACH (size, &type->sizes) fr_add_dim(b, &shape, fr_size(b, *size));
  for (int k = 0; k < shape.rank; k++)
    if (shape.dim[k]->constant < 0)
      return fr_reject(b, FR_UNSUPPORTED, "globals of a dynamic size are not supported");
  if (!is_mutable(global) && !m->walk->is_initializing)
    return fr_reject(b, FR_UNSUPPORTED, "globals without an initial value are not supported");
  return fr_broadcast(b, fr_integer(b, fr_mlir_dtype(m, type), 0), &shape);
}

// It is made in the function's body, since every region may use it.
static fr_value first_value(fr_mlir_importer *m, fr_mlir_global *global, const fr_mlir_type *type) {
  if (global->first) return global->first;
  fr_builder *b = m->b;
  fr_region *present = b->region;
  b->region = m->function->body;
  fr_value value = declared_value(m, global->symbol, type);
  b->region = present;
  return value;
}

// Globals of different modules may have one name.
static const fr_state *make_state(fr_mlir_importer *m, fr_mlir_symbol *global, fr_value first) {
  fr_arena *arena = m->b->arena;
  const char *name = global->name;
  while (fr_map_get_name(&m->walk->state_names, name)) name = fr_format(arena, "%s'", name);
  global->state = fr_new_state(m->b, name, first);
  if (!global->state) return NULL;
  fr_map_put_name(arena, &m->walk->state_names, name, global);
  if (fr_needs_start_function(first)) FR_PUSH(arena, &m->walk->late_states, global);
  return global->state;
}

// What a loop in an initializer made is state too, so that it is made only once.
static fr_value *present_value(fr_mlir_importer *m, fr_mlir_symbol *symbol,
                               const fr_mlir_type *type) {
  fr_mlir_global *global = global_of(m, symbol);
  fr_value *place = m->walk->is_initializing ? &global->first : &global->now;
  if (*place && (*place)->op != FR_POISON) return place;
  if (m->walk->is_initializing) global->first = NULL;
  *place = first_value(m, global, type);
  bool is_state = is_mutable(symbol) || !(*place)->is_fixed;
  if (is_state && !m->walk->is_initializing)
    *place = fr_read_state(m->b, symbol->state ? symbol->state : make_state(m, symbol, *place));
  return place;
}

fr_value *fr_mlir_place_of_global(fr_mlir_importer *m, fr_mlir_symbol *global,
                                  const fr_mlir_type *type) {
  return is_mutable(global) || m->walk->is_initializing ? present_value(m, global, type) : NULL;
}

static void load(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_mlir_symbol *global = fr_mlir_find_symbol(m, op, "global");
  if (!global || !op->results.count) return;
  fr_value value = *present_value(m, global, op->results.items[0]->type);
  fr_mlir_give(m, op, 0, fr_mlir_place_global(m, global, value));
}

static void store(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_builder *b = m->b;
  fr_mlir_symbol *global = fr_mlir_find_symbol(m, op, "global");
  fr_value value = fr_mlir_operand(m, op, 0);
  if (m->walk->uncarried_depth)
    fr_reject(b, FR_UNSUPPORTED, "only scf and torch.prim control flow can change a global");
  if (!global || b->status != FR_OK) return;
  if (m->walk->is_initializing) {
    global_of(m, global)->first = value;
    return;
  }
  fr_value *place = fr_mlir_place_of_global(m, global, op->operands.items[0]->type);
  if (!place) fr_reject(b, FR_INVALID, "@%s is not mutable", global->name);
  if (!place || b->status != FR_OK) return;
  if (value->dtype != (*place)->dtype)
    fr_reject(b, FR_INVALID, "cannot store %s in %s", fr_type_of(b, value), fr_type_of(b, *place));
  value = fr_conform(b, value, &(*place)->shape);
  if (b->status == FR_OK) *place = value;
}

// ---- Around a function

static void run_initializer(fr_mlir_importer *m, const fr_mlir_op *op) {
  (void)op;
  fr_mlir_run_function(m, (fr_mlir_symbol *)m->row->data, NULL, 0);
}

void fr_mlir_open_globals(fr_mlir_importer *m) {
  m->walk->is_initializing = true;
  FR_EACH (each, &m->walk->initializers)
    fr_mlir_lower_as(m, (*each)->op,
                     &(fr_mlir_row){"util.initializer", run_initializer, .data = *each});
  m->walk->is_initializing = false;
}

static void write_changes(fr_mlir_importer *m, const fr_mlir_op *op) {
  (void)op;
  FR_EACH (each, &m->walk->globals)
    if ((*each)->now && (*each)->symbol->state)
      fr_write_state(m->b, (*each)->symbol->state, (*each)->now);
}

void fr_mlir_close_globals(fr_mlir_importer *m, const fr_mlir_op *function) {
  if (!m->problems.kinds.count)
    fr_mlir_lower_as(m, function, &(fr_mlir_row){function->name, .lower = write_changes});
  m->walk->globals.count = 0;
}

static void write_first_value(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_mlir_symbol *global = (fr_mlir_symbol *)m->row->data;
  const fr_mlir_attribute *type = fr_mlir_find(op, "type", FR_MLIR_TYPE);
  fr_write_state(m->b, global->state,
                 first_value(m, global_of(m, global), type ? type->type : NULL));
}

void fr_mlir_write_late_states(fr_mlir_importer *m) {
  FR_EACH (each, &m->walk->late_states)
    fr_mlir_lower_as(m, (*each)->op,
                     &(fr_mlir_row){"util.global", write_first_value, .data = *each});
}

const fr_mlir_row fr_mlir_global_rows[] = {
    {"util.global.load", .lower = load},
    {"util.global.store", .lower = store},
    {0},
};
