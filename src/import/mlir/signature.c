// signature.c: turns a public function's arguments into parameters. Their dynamic sizes get names,
// and are tied to each other, through torch.bind_symbolic_shape.
#include "import/inputs.h"
#include "import/mlir/torch.h"
#include "import/mlir/walk.h"

#include <string.h>

typedef struct {
  const fr_mlir_value *value;
  fr_dtype dtype;            // 0 if it cannot be a parameter
  const fr_mlir_op *binding; // the op that describes its shape, or NULL
  const fr_mlir_affine_map *map;
} input;

// ---- What the file says

static const char *symbol_name(const fr_mlir_op *binding, int64_t symbol) {
  const fr_mlir_op *maker = binding->operands.items[1 + symbol]->op;
  const fr_mlir_attribute *name = maker ? fr_mlir_find(maker, "symbol_name", FR_MLIR_STRING) : NULL;
  return name ? name->string : "";
}

// A mutable argument is described through its first copy.
static void find_binding(const fr_mlir_block *body, input *in) {
  FR_EACH (each, &body->ops) {
    const fr_mlir_op *op = *each;
    if (strcmp(op->name, "torch.bind_symbolic_shape") != 0 || !op->operands.count) continue;
    const fr_mlir_value *bound = op->operands.items[0];
    if (bound->op && strcmp(bound->op->name, "torch.copy.to_vtensor") == 0 &&
        bound->op->operands.count)
      bound = bound->op->operands.items[0];
    const fr_mlir_attribute *shape = fr_mlir_find(op, "shape_expressions", FR_MLIR_AFFINE_MAP);
    if (bound != in->value || !shape || shape->map->dim_count != 0 ||
        shape->map->symbol_count != op->operands.count - 1 ||
        shape->map->results.count != bound->type->sizes.count)
      continue;
    in->binding = op;
    in->map = shape->map;
    return;
  }
}

static input describe(fr_mlir_importer *m, const fr_mlir_op *function, const fr_mlir_block *body,
                      const fr_mlir_value *value) {
  const fr_mlir_type *type = value->type;
  input in = {value, .dtype = type->dtype ? type->dtype : fr_torch_scalar_dtype(type)};
  if (!in.dtype || type->kind == FR_MLIR_BINDING_TYPE)
    fr_mlir_complain(m, function, FR_UNSUPPORTED, NULL, "input '%s': the type %s is not supported",
                     value->name, (in.dtype || !type->element ? type : type->element)->text);
  else if (type->sizes.count > FR_MAX_RANK)
    fr_mlir_complain(m, function, FR_UNSUPPORTED, NULL, "input '%s' has more than %d axes",
                     value->name, FR_MAX_RANK);
  else {
    if (type->sizes.count) find_binding(body, &in);
    return in;
  }
  return (input){.value = value};
}

static fr_declared_input declare(fr_arena *arena, const input *in) {
  const fr_mlir_type *type = in->value->type;
  fr_declared_input declared = {.name = in->value->name};
  if (!in->dtype || !type->element) return declared;
  declared.rank = type->has_rank ? type->sizes.count : -1;
  for (int k = 0; k < declared.rank; k++) {
    const fr_mlir_affine *formula = in->map ? in->map->results.items[k] : NULL;
    bool is_named = formula && formula->kind == FR_MLIR_AFFINE_SYMBOL;
    declared.sizes[k].value = type->sizes.items[k];
    declared.sizes[k].name = is_named ? symbol_name(in->binding, formula->value)
                                      : fr_format(arena, "%s_%d", declared.name, k);
  }
  return declared;
}

// ---- Parameters

// Where a size is a formula of those of other inputs, as in 32 * s0, the call must bear it out.
static fr_value tie_sizes(fr_mlir_importer *m, const input *in, fr_value x, const fr_map *sizes) {
  fr_builder *b = m->b;
  if (!in->map || b->status != FR_OK) return x;
  fr_expr *symbols = FR_NEW(b->arena, fr_expr, in->map->symbol_count);
  for (int i = 0; i < in->map->symbol_count; i++) {
    symbols[i] = fr_map_get_name(sizes, symbol_name(in->binding, i));
    if (!symbols[i]) return x;
  }
  fr_shape shape = x->shape;
  for (int k = 0; k < shape.rank; k++) {
    if (in->value->type->sizes.items[k] != FR_MLIR_DYNAMIC) continue;
    fr_expr size = fr_mlir_affine_value(m, in->map->results.items[k], NULL, symbols);
    const char *message = fr_format(b->arena, "axis %d is {} long, but other inputs make it {}", k);
    fr_require(b, fr_equal(shape.dim[k], size), message, shape.dim[k], size);
    if (!fr_is_constant(shape.dim[k])) shape.dim[k] = size;
  }
  return fr_conform(b, x, &shape);
}

static void note_named_sizes(fr_arena *arena, const fr_declared_input *declared,
                             const fr_shape *shape, fr_map *sizes) {
  for (int k = 0; k < declared->rank; k++)
    if (*declared->sizes[k].name)
      fr_map_put_name(arena, sizes, declared->sizes[k].name, shape->dim[k]);
}

static void file_failure(fr_mlir_importer *m, const fr_mlir_op *function, const input *in) {
  fr_builder *b = m->b;
  if (b->status != FR_OK && *b->message)
    fr_mlir_complain(m, function, b->status, NULL, "input '%s': %s", in->value->name, b->message);
  fr_builder_clear(b);
}

const fr_item *fr_mlir_make_parameters(fr_mlir_importer *m, const fr_mlir_op *function,
                                       const fr_mlir_block *body, bool is_only) {
  fr_builder *b = m->b;
  int count = body->arguments.count;
  input *inputs = FR_NEW(b->arena, input, count);
  fr_declared_input *declared = FR_NEW(b->arena, fr_declared_input, count);
  for (int i = 0; i < count; i++) {
    inputs[i] = describe(m, function, body, body->arguments.items[i]);
    declared[i] = declare(b->arena, &inputs[i]);
  }
  fr_import_options pins =
      fr_take_pins(b->arena, m->options, declared, count, is_only, &m->walk->used_pins);
  const fr_shape *shapes = fr_shape_inputs(b->program, declared, count, &pins, &m->problems);

  fr_item *items = FR_NEW(b->arena, fr_item, count);
  fr_map sizes = {0};
  for (int i = 0; i < count; i++) {
    if (!inputs[i].dtype || shapes[i].rank < 0) continue;
    items[i] = fr_tensor_item(fr_parameter(b, inputs[i].dtype, &shapes[i]));
    FR_PUSH(b->arena, &m->function->parameter_names, declared[i].name);
    note_named_sizes(b->arena, &declared[i], &shapes[i], &sizes);
    file_failure(m, function, &inputs[i]);
  }
  for (int i = 0; i < count; i++) {
    if (items[i].kind == FR_ITEM_POISON) continue;
    fr_source_op source = {m->walk->op_count++, fr_format(b->arena, "input '%s'", declared[i].name),
                           fr_mlir_place(m, function), ""};
    const fr_source_op *kept = FR_COPY(b->arena, fr_source_op, &source, 1);
    b->origin = (fr_origin){1, FR_COPY(b->arena, const fr_source_op *, &kept, 1)};
    fr_value x = tie_sizes(m, &inputs[i], items[i].tensor, &sizes);
    x = fr_mlir_place_argument(m, function, i, x);
    items[i] = fr_mlir_item_of_type(m, x, inputs[i].value->type);
    file_failure(m, function, &inputs[i]);
  }
  b->origin = (fr_origin){0};
  return items;
}
