// onnx.c: ONNX ops in the Torch dialect become the calls that an .onnx file would give.
#include "import/mlir/torch.h"
#include "import/mlir/walk.h"
#include "import/onnx/table.h"

#include "base/integer.h"

#include <string.h>

static const char attribute_prefix[] = "torch.onnx.";

typedef FR_VEC(fr_argument) argument_list;

static fr_argument operand_argument(fr_mlir_importer *m, const fr_mlir_value *value) {
  fr_item item = fr_mlir_item(m, value);
  if (item.kind == FR_ITEM_POISON) return fr_tensor_argument(m->b->poison);
  if (item.kind == FR_ITEM_ONNX) return *(const fr_argument *)item.other;
  if (item.kind != FR_ITEM_TORCH) return fr_tensor_argument(fr_mlir_tensor(m, value));
  fr_aten_value held = fr_torch_value(m, value);
  if (held.kind == FR_ATEN_NONE) return (fr_argument){0};
  if (held.kind != FR_ATEN_TENSOR) return fr_unsupported_argument(value->type->text);
  return fr_tensor_argument(fr_aten_read(m->b, held));
}

static fr_item item_of(fr_arena *arena, fr_argument value) {
  if (value.kind == FR_ARGUMENT_TENSOR && !value.is_present) return fr_tensor_item(value.tensor);
  return (fr_item){FR_ITEM_ONNX, .other = FR_COPY(arena, fr_argument, &value, 1)};
}

// ---- Attributes

// Of items that are all integers, all floats or all strings.
static fr_argument list_argument(fr_arena *arena, const fr_mlir_attribute *const *items, int count,
                                 const char *name) {
  fr_mlir_attribute_kind kind = count ? items[0]->kind : FR_MLIR_INTEGER;
  int64_t *integers = FR_NEW(arena, int64_t, count);
  double *numbers = FR_NEW(arena, double, count);
  const char **strings = FR_NEW(arena, const char *, count);
  for (int i = 0; i < count; i++) {
    if (items[i]->kind != kind) kind = FR_MLIR_UNIT;
    integers[i] = items[i]->integer;
    numbers[i] = items[i]->number;
    strings[i] = items[i]->string;
  }
  switch (kind) {
  case FR_MLIR_INTEGER:
    return (fr_argument){NULL, FR_ARGUMENT_INTEGERS, count, .integers = integers};
  case FR_MLIR_FLOAT: return (fr_argument){NULL, FR_ARGUMENT_NUMBERS, count, .numbers = numbers};
  case FR_MLIR_STRING: return (fr_argument){NULL, FR_ARGUMENT_STRINGS, count, .strings = strings};
  default: return fr_unsupported_argument(fr_format(arena, "of attribute '%s'", name));
  }
}

static void add_attributes(fr_mlir_importer *m, const fr_mlir_op *op, argument_list *list) {
  fr_arena *arena = m->b->arena;
  FR_EACH (entry, &op->attributes) {
    if (strncmp(entry->name, attribute_prefix, strlen(attribute_prefix)) != 0) continue;
    const char *name = entry->name + strlen(attribute_prefix);
    const fr_mlir_attribute *value = entry->value;
    fr_argument argument;
    if (value->kind == FR_MLIR_ELEMENTS || value->kind == FR_MLIR_OPAQUE)
      argument = fr_tensor_argument(fr_mlir_constant(m, value));
    else if (value->kind == FR_MLIR_ARRAY)
      argument = list_argument(arena, value->items.items, value->items.count, name);
    else
      argument = list_argument(arena, &value, 1, name);
    argument.name = name;
    FR_PUSH(arena, list, argument);
  }
}

// ---- Regions

typedef struct {
  fr_subgraph base;
  fr_mlir_importer *m;
  const fr_mlir_op *op;
  int region;
} region_body;

static void build_body(fr_subgraph *base, const fr_argument *arguments, fr_argument *results) {
  const region_body *body = (const region_body *)base;
  fr_mlir_importer *m = body->m;
  int count = base->parameter_count;
  fr_item *items = FR_NEW(m->b->arena, fr_item, count);
  for (int i = 0; i < count; i++) items[i] = item_of(m->b->arena, arguments[i]);
  const fr_mlir_op *end = fr_mlir_run_region(m, body->op, body->region, items, count);
  for (int i = 0; i < base->result_count; i++)
    results[i] = end && i < end->operands.count
                     ? operand_argument(m, end->operands.items[i])
                     : fr_tensor_argument(fr_reject(m->b, FR_INVALID, "a body has no terminator"));
}

// Regions come in the order of their attributes' names, which the file leaves out.
static void add_bodies(fr_mlir_importer *m, const fr_mlir_op *op, argument_list *list) {
  static const char *const branches[] = {"else_branch", "then_branch"};
  fr_arena *arena = m->b->arena;
  for (int i = 0; i < op->regions.count; i++) {
    const fr_mlir_block *block = fr_mlir_only_block(op, i);
    if (!block || !block->ops.count || op->regions.count > (int)FR_COUNT(branches)) {
      fr_reject(m->b, FR_INVALID, "its regions are not those of an ONNX op");
      return;
    }
    int result_count = block->ops.items[block->ops.count - 1]->operands.count;
    int *ranks = FR_NEW(arena, int, block->arguments.count);
    for (int k = 0; k < block->arguments.count; k++) {
      const fr_mlir_type *type = block->arguments.items[k]->type;
      ranks[k] = type->has_rank ? type->sizes.count : -1;
    }
    region_body body = {{block->arguments.count, result_count, build_body, ranks}, m, op, i};
    FR_PUSH(arena, list,
            (fr_argument){op->regions.count == 1 ? "body" : branches[i], FR_ARGUMENT_BODY,
                          .body = &FR_COPY(arena, region_body, &body, 1)->base});
  }
}

// ---- Ops

static int opset_version(const fr_mlir_importer *m) {
  const fr_mlir_attribute *version =
      fr_mlir_find(m->walk->callee->op, "torch.onnx_meta.opset_version", FR_MLIR_INTEGER);
  return version ? (int)fr_min64(fr_max64(version->integer, 0), FR_NEWEST_OPSET) : FR_NEWEST_OPSET;
}

// An output that is left out has the type none, but so has one whose type was not known.
static bool is_wanted(const fr_mlir_value *result) {
  return result->is_used || strcmp(result->type->name, "torch.none") != 0;
}

static void lower(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_builder *b = m->b;
  argument_list operands = {0}, attributes = {0};
  FR_EACH (operand, &op->operands) FR_PUSH(b->arena, &operands, operand_argument(m, *operand));
  add_attributes(m, op, &attributes);
  add_bodies(m, op, &attributes);
  bool *wanted = FR_NEW(b->arena, bool, op->results.count);
  for (int i = 0; i < op->results.count; i++) wanted[i] = is_wanted(op->results.items[i]);
  if (b->status != FR_OK) return;
  fr_call call = {.b = b,
                  .source = m->source,
                  .version = opset_version(m),
                  .operands = operands.items,
                  .operand_count = operands.count,
                  .attributes = attributes.items,
                  .attribute_count = attributes.count,
                  .is_wanted = wanted,
                  .may_be_microsoft = true,
                  .result_count = op->results.count};
  fr_lower_onnx_call(&call, &m->problems);
  for (int i = 0; i < op->results.count; i++)
    fr_mlir_give_item(m, op, i, item_of(b->arena, call.outputs[i]));
}

const fr_mlir_row fr_mlir_onnx_rows[] = {
    {"torch.onnx.*", lower, .takes_poison = true},
    {0},
};
