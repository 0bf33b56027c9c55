// dispatch.c: makes a function of a dispatch in a hal.executable. Each subspan of a binding is a
// tensor of its own, so where it starts in its buffer does not matter. The inputs are the subspans
// that may be read, then the push constants that matter; the results are those that may be written.
#include "import/linalg/dispatch.h"

#include "import/linalg/slices.h"
#include "import/mlir/walk.h"
#include "ops/loop.h"

#include <inttypes.h>
#include <string.h>

enum { GRID_RANK = 3 };
static const char *const STATE_NAME = "dispatch";

typedef FR_VEC(const fr_mlir_op *) op_list;

typedef struct {
  fr_mlir_importer *m;
  const fr_mlir_op *function;
  op_list ops;                  // all in the function, each before those inside it
  op_list subspans;             // by binding
  fr_map contents;              // of each subspan's value: an fr_value *
  fr_map constants;             // the items of those that are inputs, by ordinal
  fr_shape grid;                // the number of workgroups along z, y and x
  fr_expr workgroup[GRID_RANK]; // the present one
  fr_stored_bindings written;
} dispatch;

static bool is_called(const fr_mlir_op *op, const char *name) {
  return strcmp(op->name, name) == 0;
}
static bool is_subspan(const fr_mlir_op *op) {
  return is_called(op, "hal.interface.binding.subspan");
}

static void list_ops(fr_arena *arena, const fr_mlir_op *op, op_list *ops) {
  FR_PUSH(arena, ops, op);
  FR_EACH (region, &op->regions)
    FR_EACH (block, &(*region)->blocks)
      FR_EACH (inner, &(*block)->ops) list_ops(arena, *inner, ops);
}

static dispatch *present_dispatch(fr_mlir_importer *m) {
  dispatch *d = fr_map_get_name(&m->state, STATE_NAME);
  if (!d) fr_reject(m->b, FR_INVALID, "it is not inside a hal.executable");
  return d;
}

static int64_t number_or(const fr_mlir_op *op, const char *name, int64_t fallback) {
  const fr_mlir_attribute *attribute = fr_mlir_find(op, name, FR_MLIR_INTEGER);
  return attribute ? attribute->integer : fallback;
}

// ---- Bindings

fr_stored_bindings fr_bindings_stored_by(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_stored_bindings stored = {0};
  const dispatch *d = fr_map_get_name(&m->state, STATE_NAME);
  if (!d) return stored;
  op_list ops = {0};
  list_ops(m->b->arena, op, &ops);
  fr_map seen = {0};
  FR_EACH (each, &ops) {
    if (!strstr((*each)->name, ".dispatch.tensor.store") || (*each)->operands.count < 2) continue;
    fr_value *contents = fr_map_get_pointer(&d->contents, (*each)->operands.items[1]);
    if (!contents || fr_map_get_pointer(&seen, contents)) continue;
    fr_map_put_pointer(m->b->arena, &seen, contents, contents);
    FR_PUSH(m->b->arena, &stored, contents);
  }
  return stored;
}

void fr_save_bindings(const fr_stored_bindings *bindings, fr_value *values) {
  for (int i = 0; i < bindings->count; i++) values[i] = *bindings->items[i];
}

void fr_restore_bindings(const fr_stored_bindings *bindings, const fr_value *values) {
  for (int i = 0; i < bindings->count; i++) *bindings->items[i] = values[i];
}

static const fr_mlir_type *type_of_subspan(const fr_mlir_op *subspan) {
  return subspan->results.items[0]->type;
}
static bool may_read(const fr_mlir_op *subspan) {
  return strcmp(type_of_subspan(subspan)->access, "writeonly") != 0;
}
static bool may_write(const fr_mlir_op *subspan) {
  return strcmp(type_of_subspan(subspan)->access, "readonly") != 0;
}

// The first time that it runs, it gives its tensor a shape. The rest of a result stays zero.
static void lower_subspan(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_builder *b = m->b;
  const dispatch *d = present_dispatch(m);
  const fr_mlir_type *type = fr_linalg_result_type(m, op);
  if (type->kind != FR_MLIR_BINDING_TYPE)
    fr_reject(b, FR_UNSUPPORTED,
              "a binding of type %s is not supported; dump the dispatch with "
              "--iree-hal-dump-executable-sources-to",
              type->name);
  fr_value *contents = b->status ? NULL : fr_map_get_pointer(&d->contents, op->results.items[0]);
  if (!contents) {
    fr_reject(b, FR_UNSUPPORTED, "a subspan inside a loop or a branch is not supported");
    return;
  }
  fr_shape shape = fr_linalg_declared_shape(m, op, type);
  *contents = *contents ? fr_conform(b, *contents, &shape)
                        : fr_broadcast(b, fr_integer(b, fr_mlir_dtype(m, type), 0), &shape);
  fr_mlir_give_item(m, op, 0, (fr_item){FR_ITEM_OTHER, .other = (void *)contents});
}

static fr_value *contents_of(fr_mlir_importer *m, const fr_mlir_op *op, int operand) {
  const dispatch *d = present_dispatch(m);
  const fr_mlir_value *binding = operand < op->operands.count ? op->operands.items[operand] : NULL;
  fr_value *contents = d ? fr_map_get_pointer(&d->contents, binding) : NULL;
  if (!contents) fr_reject(m->b, FR_INVALID, "operand %d is not a binding", operand);
  return contents;
}

// An op with empty lists takes the whole tensor.
static bool takes_whole(fr_mlir_importer *m, const fr_mlir_op *op) {
  return fr_linalg_integers(m, op, "static_sizes").count == 0;
}

static void lower_load(fr_mlir_importer *m, const fr_mlir_op *op) {
  const fr_value *contents = contents_of(m, op, 0);
  if (contents)
    fr_mlir_give(m, op, 0,
                 takes_whole(m, op) ? *contents : fr_read_declared_part(m, op, *contents));
}

static void lower_store(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_value *contents = contents_of(m, op, 1), piece = fr_mlir_operand(m, op, 0);
  if (!contents) return;
  if (!may_write(op->operands.items[1]->op)) fr_reject(m->b, FR_INVALID, "its binding is readonly");
  const fr_shape *shape = &(*contents)->shape;
  if (!takes_whole(m, op)) {
    fr_part part = fr_part_of_op(m, op, shape->rank);
    piece = fr_write_part(m->b, *contents, &part, piece);
  }
  *contents = fr_conform(m->b, piece, shape);
}

// ---- The signature

// Adds to `needed` the values that decide an op's results, but for where a subspan starts.
static void need_operands(fr_arena *arena, const fr_mlir_op *op, fr_map *needed) {
  bool skips_offset = is_subspan(op) && op->results.count > 0;
  int first = skips_offset ? op->operands.count - fr_linalg_dynamic_count(type_of_subspan(op)) : 0;
  for (int i = first > 0 ? first : 0; i < op->operands.count; i++)
    fr_map_put_pointer(arena, needed, op->operands.items[i], op);
}

static bool is_needed(const fr_mlir_op *op, const fr_map *needed) {
  FR_EACH (result, &op->results)
    if (fr_map_get_pointer(needed, *result)) return true;
  return false;
}

// The values that the subspans need, and, if `has_effects`, those that the whole function needs.
static fr_map find_needed(const dispatch *d, bool has_effects) {
  fr_map needed = {0};
  for (int i = d->ops.count - 1; i >= 0; i--) {
    const fr_mlir_op *op = d->ops.items[i];
    bool is_root = is_subspan(op) || (has_effects && (op->regions.count || !op->results.count));
    if (is_root || is_needed(op, &needed)) need_operands(d->m->b->arena, op, &needed);
  }
  return needed;
}

static int64_t ordinal_of(const fr_mlir_op *op) {
  if (is_subspan(op))
    return (number_or(op, "set", 0) & INT32_MAX) << 32 | (number_or(op, "binding", 0) & INT32_MAX);
  return number_or(op, "ordinal", number_or(op, "index", 0));
}

static void insert_by_ordinal(fr_arena *arena, op_list *ops, const fr_mlir_op *op) {
  FR_PUSH(arena, ops, op);
  for (int i = ops->count - 1; i > 0 && ordinal_of(ops->items[i - 1]) > ordinal_of(op); i--) {
    ops->items[i] = ops->items[i - 1];
    ops->items[i - 1] = op;
  }
}

static op_list find_push_constants(const dispatch *d) {
  fr_arena *arena = d->m->b->arena;
  fr_map needed = find_needed(d, true), seen = {0};
  op_list constants = {0};
  FR_EACH (op, &d->ops) {
    if (!is_called(*op, "hal.interface.constant.load") || !is_needed(*op, &needed)) continue;
    int64_t ordinal = ordinal_of(*op);
    if (!fr_map_get(&seen, &ordinal, sizeof ordinal)) insert_by_ordinal(arena, &constants, *op);
    fr_map_put(arena, &seen, &ordinal, sizeof ordinal, *op);
  }
  return constants;
}

// "binding2", or "binding2_1" for that binding's second subspan.
static const char *name_subspan(const dispatch *d, int i) {
  const fr_mlir_op *const *subspans = d->subspans.items;
  int64_t binding = number_or(subspans[i], "binding", 0);
  int earlier = 0;
  for (int j = 0; j < i; j++) earlier += number_or(subspans[j], "binding", 0) == binding;
  const char *name = fr_format(d->m->b->arena, "binding%" PRId64, binding);
  return earlier ? fr_format(d->m->b->arena, "%s_%d", name, earlier) : name;
}

static void add_argument(fr_arena *arena, fr_mlir_block *signature, const char *name,
                         const fr_mlir_op *op) {
  fr_mlir_type type = *op->results.items[0]->type;
  if (type.kind == FR_MLIR_BINDING_TYPE) type.kind = FR_MLIR_TENSOR_TYPE;
  fr_mlir_value argument = {.name = name, .type = FR_COPY(arena, fr_mlir_type, &type, 1)};
  FR_PUSH(arena, &signature->arguments, FR_COPY(arena, fr_mlir_value, &argument, 1));
}

static void make_parameters(dispatch *d) {
  fr_builder *b = d->m->b;
  fr_mlir_block signature = {0};
  op_list constants = find_push_constants(d);
  for (int i = 0; i < d->subspans.count; i++)
    if (may_read(d->subspans.items[i]))
      add_argument(b->arena, &signature, name_subspan(d, i), d->subspans.items[i]);
  FR_EACH (op, &constants)
    add_argument(b->arena, &signature, fr_format(b->arena, "constant%" PRId64, ordinal_of(*op)),
                 *op);
  fr_origin origin = b->origin;
  const fr_item *next = fr_mlir_make_parameters(d->m, d->function, &signature, false);
  b->origin = origin;
  FR_EACH (op, &d->subspans) {
    fr_value *contents = FR_NEW(b->arena, fr_value, 1);
    if (may_read(*op)) {
      *contents = next->kind == FR_ITEM_TENSOR ? next->tensor : b->poison;
      next++;
    }
    fr_map_put_pointer(b->arena, &d->contents, (*op)->results.items[0], (void *)contents);
  }
  FR_EACH (op, &constants) {
    int64_t ordinal = ordinal_of(*op);
    fr_map_put(b->arena, &d->constants, &ordinal, sizeof ordinal, next++);
  }
}

// One that is no input only says where a subspan starts.
static void lower_push_constant(fr_mlir_importer *m, const fr_mlir_op *op) {
  const dispatch *d = present_dispatch(m);
  int64_t ordinal = ordinal_of(op);
  const fr_item *input = d ? fr_map_get(&d->constants, &ordinal, sizeof ordinal) : NULL;
  fr_value zero = fr_integer(m->b, fr_linalg_result_dtype(m, op), 0);
  fr_mlir_give_item(m, op, 0, input ? *input : fr_tensor_item(zero));
}

// Runs the subspans ahead of any loop, with the ops that give them their sizes.
static void shape_bindings(dispatch *d, const fr_mlir_block *body) {
  fr_mlir_importer *m = d->m;
  fr_map needed = find_needed(d, false);
  FR_EACH (op, &body->ops)
    if (is_subspan(*op) || is_needed(*op, &needed)) fr_mlir_run_op(m, *op);
  FR_EACH (op, &d->subspans) {
    fr_value *contents = fr_map_get_pointer(&d->contents, (*op)->results.items[0]);
    if (!*contents) *contents = m->b->poison;
    if (may_write(*op)) FR_PUSH(m->b->arena, &d->written, contents);
  }
}

// ---- Workgroups

static int grid_axis(fr_mlir_importer *m, const fr_mlir_op *op) {
  return GRID_RANK - 1 - fr_linalg_axis(m, op, "dimension", GRID_RANK);
}

static void lower_workgroup(fr_mlir_importer *m, const fr_mlir_op *op) {
  const dispatch *d = present_dispatch(m);
  int axis = grid_axis(m, op);
  bool is_count = m->row->variant;
  if (d)
    fr_mlir_give_item(m, op, 0, fr_size_item(is_count ? d->grid.dim[axis] : d->workgroup[axis]));
}

static fr_axes grid_axes_read(const dispatch *d, const char *name) {
  fr_axes axes = 0;
  FR_EACH (op, &d->ops)
    if (is_called(*op, name)) axes |= fr_only_axis(grid_axis(d->m, *op));
  return axes;
}

// The function's export, which stands beside its module.
static const fr_mlir_op *find_export(const dispatch *d) {
  op_list ops = {0};
  FR_EACH (op, &d->m->module->top.ops) list_ops(d->m->b->arena, *op, &ops);
  FR_EACH (op, &ops) {
    const fr_mlir_attribute *name = fr_mlir_find(*op, "sym_name", FR_MLIR_STRING);
    if (is_called(*op, "hal.executable.export") && name &&
        strcmp(name->string, d->m->function->name) == 0)
      return *op;
  }
  return NULL;
}

// Returns false unless the export gives the number of workgroups without being told a workload.
static bool count_workgroups(dispatch *d) {
  fr_mlir_importer *m = d->m;
  const fr_mlir_op *export = find_export(d);
  const fr_mlir_block *body = export ? fr_mlir_only_block(export, 0) : NULL;
  if (!body) return false;
  FR_EACH (argument, &body->arguments)
    if ((*argument)->is_used) return false;
  FR_EACH (op, &body->ops)
    if (strstr((*op)->name, ".workgroup_count_from_")) return false;
  int count = body->arguments.count;
  const fr_mlir_op *end =
      fr_mlir_run_region(m, export, 0, FR_NEW(m->b->arena, fr_item, count), count);
  for (int k = 0; end && k < GRID_RANK; k++)
    d->grid.dim[GRID_RANK - 1 - k] = fr_checked_size(m->b, fr_mlir_operand_size(m, end, k));
  return true;
}

static fr_value run_workgroup(fr_builder *b, void *state, fr_value number, const fr_value *carried,
                              fr_value *next) {
  dispatch *d = state;
  fr_expr step = fr_step_as_size(b, number, fr_shape_count(b->pool, &d->grid));
  fr_unflatten_index(&d->grid, step, d->workgroup);
  fr_restore_bindings(&d->written, carried);
  fr_mlir_run_region(d->m, d->function, 0, NULL, 0);
  fr_save_bindings(&d->written, next);
  return NULL;
}

// A function that asks how many workgroups there are shares its work among them, so one will do.
static void run_workgroups(dispatch *d) {
  fr_builder *b = d->m->b;
  fr_axes told_apart = grid_axes_read(d, "hal.interface.workgroup.id");
  if (told_apart && !count_workgroups(d) &&
      (told_apart & ~grid_axes_read(d, "hal.interface.workgroup.count")))
    fr_reject(b, FR_UNSUPPORTED,
              "it runs once for each workgroup, but the file does not say how many there are");
  fr_expr count = fr_shape_count(b->pool, &d->grid);
  if (fr_is(count, 1)) {
    fr_mlir_run_region(d->m, d->function, 0, NULL, 0);
    return;
  }
  fr_value *contents = FR_NEW(b->arena, fr_value, d->written.count);
  fr_save_bindings(&d->written, contents);
  fr_build_loop(b, &(fr_loop){count, NULL, contents, d->written.count, 0, run_workgroup, d},
                contents);
  fr_restore_bindings(&d->written, contents);
}

static void lower_dispatch(fr_mlir_importer *m, const fr_mlir_op *function) {
  fr_builder *b = m->b;
  const fr_mlir_block *body = fr_mlir_only_block(function, 0);
  if (!body || is_called(function, "hal.executable")) {
    fr_reject(b, FR_UNSUPPORTED, "a dispatch must be a function of one block");
    return;
  }
  dispatch *d = FR_NEW(b->arena, dispatch, 1);
  *d = (dispatch){m, function, .grid = fr_static_shape(b, GRID_RANK, (int64_t[]){1, 1, 1})};
  fr_identity_index(&d->grid, d->workgroup);
  fr_map_put_name(b->arena, &m->state, STATE_NAME, d);
  list_ops(b->arena, function, &d->ops);
  FR_EACH (op, &body->ops)
    if (is_subspan(*op) && (*op)->results.count &&
        type_of_subspan(*op)->kind == FR_MLIR_BINDING_TYPE)
      insert_by_ordinal(b->arena, &d->subspans, *op);
  make_parameters(d);
  int problem_count = m->problems.kinds.count;
  shape_bindings(d, body);
  if (m->problems.kinds.count == problem_count) run_workgroups(d);
  FR_EACH (contents, &d->written) FR_PUSH(b->arena, &m->results, **contents);
  for (int i = 0; i < d->subspans.count; i++)
    if (may_write(d->subspans.items[i]))
      FR_PUSH(b->arena, &m->function->result_names, name_subspan(d, i));
}

const fr_mlir_row fr_mlir_dispatch_rows[] = {
    {"flow.dispatch.tensor.load", .lower = lower_load},
    {"flow.dispatch.tensor.store", .lower = lower_store},
    {"hal.executable", .lower = lower_dispatch},
    {"hal.interface.binding.subspan", lower_subspan, .takes_poison = true},
    {"hal.interface.constant.load", .lower = lower_push_constant},
    {"hal.interface.workgroup.count", lower_workgroup, .variant = 1},
    {"hal.interface.workgroup.id", .lower = lower_workgroup},
    {"iree_tensor_ext.dispatch.tensor.load", .lower = lower_load},
    {"iree_tensor_ext.dispatch.tensor.store", .lower = lower_store},
    {0},
};
