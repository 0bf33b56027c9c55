// carried.c: looks through an op's regions, and the functions that they call, before they are
// built.
#include "import/mlir/carried.h"

#include "import/linalg/dispatch.h"
#include "import/mlir/walk.h"

#include <string.h>

typedef struct {
  fr_mlir_importer *m;
  fr_carried carried;
  fr_map seen;  // the places and the functions
  fr_map inner; // the values that are defined inside
} search;

static bool is_called(const fr_mlir_op *op, const char *name) {
  return strcmp(op->name, name) == 0;
}

static bool is_call(const fr_mlir_op *op) {
  return is_called(op, "func.call") || is_called(op, "util.call");
}

bool fr_carries_changes(const fr_mlir_op *op) {
  static const char *const names[] = {"func.func",     "util.func",       "util.initializer",
                                      "scf.if",        "scf.for",         "scf.while",
                                      "torch.prim.If", "torch.prim.Loop", "scf.forall"};
  for (size_t i = 0; i < FR_COUNT(names); i++)
    if (is_called(op, names[i])) return true;
  return false;
}

static bool is_new(search *s, const void *thing) {
  if (!thing || fr_map_get_pointer(&s->seen, thing)) return false;
  fr_map_put_pointer(s->m->b->arena, &s->seen, thing, thing);
  return true;
}

static void carry(search *s, fr_value *value, fr_aten_storage *storage) {
  if (is_new(s, value)) FR_PUSH(s->m->b->arena, &s->carried, (fr_carried_value){value, storage});
}

// ---- Torch tensors

static bool is_mutable_tensor(const fr_mlir_value *value) {
  return strcmp(value->type->name, "torch.tensor") == 0;
}

// As "torch.aten.add_.Tensor" and "torch.aten.add.out" do.
static bool may_write(const fr_mlir_op *op, int operand) {
  if (is_called(op, "torch.overwrite.tensor.contents")) return operand == 1;
  const char *overload = strrchr(op->name, '.');
  if (is_call(op) || (overload && strstr(overload, "out") && operand == op->operands.count - 1))
    return true;
  size_t length = strlen(op->name);
  return operand == 0 && length && (op->name[length - 1] == '_' || strstr(op->name, "_."));
}

// A tensor that is made inside may be a view of its op's first operand.
static void carry_tensor(search *s, const fr_mlir_value *value) {
  while (is_mutable_tensor(value) && fr_map_get_pointer(&s->inner, value)) {
    if (!value->op || !value->op->operands.count || !is_new(s, value)) return;
    value = value->op->operands.items[0];
  }
  fr_item item = fr_mlir_item(s->m, value);
  const fr_aten_value *found = item.kind == FR_ITEM_TORCH ? item.torch : NULL;
  if (!is_mutable_tensor(value) || !found || found->kind != FR_ATEN_TENSOR) return;
  fr_aten_storage *storage = found->tensor->storage;
  if (storage->region == s->m->b->region) carry(s, &storage->elements, storage);
}

// ---- The search

static fr_mlir_symbol *named_by(const fr_mlir_symbol *around, const fr_mlir_op *op,
                                const char *name) {
  const fr_mlir_attribute *reference = fr_mlir_find(op, name, FR_MLIR_SYMBOL);
  return reference ? fr_map_get_name(around->neighbours, reference->string) : NULL;
}

static void note_inner(search *s, const fr_mlir_values *values) {
  FR_EACH (value, values)
    if (is_mutable_tensor(*value)) fr_map_put_pointer(s->m->b->arena, &s->inner, *value, *value);
}

static void search_regions(search *s, const fr_mlir_symbol *around, const fr_mlir_op *op,
                           int depth);

static void search_op(search *s, const fr_mlir_symbol *around, const fr_mlir_op *op, int depth) {
  for (int i = 0; i < op->operands.count; i++)
    if (is_mutable_tensor(op->operands.items[i]) && may_write(op, i))
      carry_tensor(s, op->operands.items[i]);
  note_inner(s, &op->results);
  fr_mlir_symbol *global =
      is_called(op, "util.global.store") ? named_by(around, op, "global") : NULL;
  if (global && op->operands.count)
    carry(s, fr_mlir_place_of_global(s->m, global, op->operands.items[0]->type), NULL);
  const fr_mlir_symbol *callee = is_call(op) ? named_by(around, op, "callee") : NULL;
  if (callee && is_new(s, callee)) search_regions(s, callee, callee->op, depth + 1);
  search_regions(s, around, op, depth + 1);
}

// The driver refuses what is nested deeper.
static void search_regions(search *s, const fr_mlir_symbol *around, const fr_mlir_op *op,
                           int depth) {
  for (int i = 0; i < op->regions.count && depth <= FR_MLIR_MAX_NESTING; i++) {
    FR_EACH (block, &op->regions.items[i]->blocks) {
      note_inner(s, &(*block)->arguments);
      FR_EACH (inner, &(*block)->ops) search_op(s, around, *inner, depth);
    }
  }
}

fr_carried fr_carried_through(fr_mlir_importer *m, const fr_mlir_op *op) {
  search s = {.m = m};
  fr_stored_bindings bindings = fr_bindings_stored_by(m, op);
  FR_EACH (contents, &bindings) carry(&s, *contents, NULL);
  search_regions(&s, m->walk->callee, op, 0);
  return s.carried;
}

void fr_save_carried(const fr_carried *carried, fr_value *values) {
  for (int i = 0; i < carried->count; i++) values[i] = *carried->items[i].value;
}

// Counting it as a write makes a storage's tensors forget what they have read.
void fr_restore_carried(const fr_builder *b, const fr_carried *carried, const fr_value *values) {
  for (int i = 0; i < carried->count; i++) {
    fr_aten_storage *storage = carried->items[i].storage;
    if (values[i]) *carried->items[i].value = values[i];
    if (!storage) continue;
    storage->region = b->region;
    storage->writes++;
  }
}
