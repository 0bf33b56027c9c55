// inputs.c: a weight is a window onto a storage in the file. A dynamic size of a user input is a
// symbol, or a formula of symbols, with a range that the exporter may have relied on.
#include "import/pt2/inputs.h"

#include "base/integer.h"
#include "import/aten/arguments.h"
#include "import/inputs.h"
#include "import/pt2/sympy.h"

// torch.export gives every dynamic size this least value, though its graphs hold for 0 and 1 too.
enum { USUAL_LEAST_SIZE = 2 };

// Files the builder's failure, if there is one, and gives `value` otherwise.
static fr_aten_value checked(fr_pt2_importer *importer, const char *role, const char *name,
                             fr_aten_value value) {
  fr_builder *b = importer->b;
  if (b->status != FR_OK)
    value = fr_pt2_complain(importer, b->status, NULL, "%s '%s': %s", role, name, b->message);
  fr_builder_clear(b);
  return value;
}

static fr_dtype dtype_of(fr_builder *b, const fr_pt2_type *type) {
  if (!type->dtype) fr_reject(b, FR_UNSUPPORTED, "the type %s is not supported", type->name);
  return type->dtype;
}

// ---- Weights

const char *fr_pt2_weight_name(const json_t *spec) {
  static const char *const paths[] = {"parameter.parameter_name", "buffer.buffer_name",
                                      "tensor_constant.tensor_constant_name"};
  for (size_t i = 0; i < FR_COUNT(paths); i++)
    if (*fr_json_text(spec, paths[i])) return fr_json_text(spec, paths[i]);
  return "";
}

static int64_t storage_count(const fr_pt2_tensor *stored) {
  return (int64_t)(stored->storage.size / fr_dtype_size(stored->type->dtype));
}

static bool fits_storage(const fr_pt2_tensor *stored) {
  int64_t last = stored->offset;
  bool is_empty = false, is_valid = last >= 0 && stored->sizes.count == stored->strides.count;
  for (int k = 0; is_valid && k < stored->sizes.count; k++) {
    int64_t size = stored->sizes.items[k], stride = stored->strides.items[k];
    is_valid = size >= 0 && size <= FR_MAX_SIZE && stride >= 0;
    is_empty |= size == 0;
    if (is_valid) last = fr_saturating_add(last, fr_saturating_mul(size - 1, stride));
  }
  return is_valid && (is_empty || last < storage_count(stored));
}

// A weight that fills its storage becomes a constant of its own shape, perhaps transposed.
static fr_aten_value view_of_storage(fr_builder *b, const fr_pt2_tensor *stored) {
  int64_t count = storage_count(stored);
  fr_shape shape = fr_static_shape(b, stored->sizes.count, stored->sizes.items), memory = shape;
  fr_aten_order order = fr_aten_order_by(stored->strides.items, shape.rank);
  fr_expr address = fr_size(b, stored->offset);
  for (int k = 0; k < shape.rank; k++) {
    memory.dim[k] = shape.dim[order.axis[k]];
    address = fr_plus(address, fr_times(fr_axis(k, shape.dim[k]), stored->strides.items[k]));
  }
  if (fr_static_count(&shape) != count) memory = (fr_shape){1, {fr_size(b, count)}};
  fr_aten_value whole =
      fr_aten_new_tensor(b, fr_constant(b, stored->type->dtype, &memory, stored->storage.data));
  return whole.kind == FR_ATEN_TENSOR ? fr_aten_view_at(b, whole.tensor, &shape, address) : whole;
}

// Returns NULL, or poison after a failure.
static fr_value check_weight(fr_builder *b, const fr_pt2_tensor *stored) {
  if (!stored) return fr_reject(b, FR_INVALID, "the archive does not hold it");
  if (stored->refusal) return fr_reject(b, FR_UNSUPPORTED, "%s", stored->refusal);
  if (stored->sizes.count > FR_MAX_RANK)
    return fr_reject(b, FR_UNSUPPORTED, "it has more than %d axes", FR_MAX_RANK);
  if (!dtype_of(b, stored->type)) return b->poison;
  if (fits_storage(stored)) return NULL;
  if (stored->storage.size > 0) return fr_reject(b, FR_INVALID, "it does not fit into its storage");
  return fr_reject(b, FR_INVALID,
                   "it has no data; the model was exported with fake or meta tensors");
}

// A complex tensor as a real one with one more axis.
static const fr_pt2_tensor *stored_pairs(fr_arena *arena, const fr_pt2_tensor *stored) {
  fr_pt2_tensor *pairs = FR_NEW(arena, fr_pt2_tensor, 1);
  fr_pt2_type *type = FR_COPY(arena, fr_pt2_type, stored->type, 1);
  type->dtype = fr_aten_part_dtype(type->in_c10);
  *pairs = (fr_pt2_tensor){
      .type = type, .offset = fr_saturating_mul(stored->offset, 2), .storage = stored->storage};
  FR_EACH (size, &stored->sizes) FR_PUSH(arena, &pairs->sizes, *size);
  FR_EACH (stride, &stored->strides) FR_PUSH(arena, &pairs->strides, fr_saturating_mul(*stride, 2));
  FR_PUSH(arena, &pairs->sizes, 2);
  FR_PUSH(arena, &pairs->strides, 1);
  return pairs;
}

static fr_aten_value make_weight(fr_pt2_importer *importer, const fr_pt2_archive *archive,
                                 const char *name) {
  const fr_pt2_tensor *stored = fr_map_get_name(&archive->tensors, name);
  fr_aten_value value = {0};
  bool is_complex = stored && !stored->refusal && fr_aten_part_dtype(stored->type->in_c10);
  if (is_complex) stored = stored_pairs(importer->b->arena, stored);
  check_weight(importer->b, stored);
  if (stored && importer->b->status == FR_OK) value = view_of_storage(importer->b, stored);
  if (is_complex) value = fr_aten_as_complex(importer->b, value);
  return checked(importer, "weight", name, value);
}

// ---- User inputs

typedef struct {
  int position; // among all inputs
  fr_dtype dtype;
  bool is_number;
  const json_t *sizes;
  bool is_complex; // the parameter has one more axis, for the two parts
} user_input;

typedef struct {
  fr_pt2_importer *importer;
  const json_t *program;
  FR_VEC(user_input) inputs;
  FR_VEC(fr_declared_input) declared;
  fr_map size_names; // by the text of their formulas
  fr_map symbols;    // by their names
} signature;

static const char *formula_of(const user_input *input, int axis) {
  return fr_json_text(json_array_get(input->sizes, (size_t)axis), "as_expr.expr_str");
}

// A formula gets a size of its own at first, which is named after its first place.
static const char *name_size(signature *s, const char *formula, const char *input, int axis) {
  fr_arena *arena = s->importer->b->arena;
  const char *name = fr_sympy_symbol(arena, formula);
  if (!name) name = fr_map_get_name(&s->size_names, formula);
  if (!name) name = fr_format(arena, "%s_%d", input, axis);
  fr_map_put_name(arena, &s->size_names, formula, name);
  return name;
}

static void declare(signature *s, int position, const json_t *argument) {
  fr_builder *b = s->importer->b;
  fr_declared_input declared = {.name = fr_pt2_name_in(argument)};
  const json_t *type =
      json_object_get(fr_json_at(s->program, "graph_module.graph.tensor_values"), declared.name);
  user_input input = {position, FR_I64, .is_number = !fr_json_at(argument, "as_tensor"),
                      fr_json_at(type, "sizes")};
  if (fr_json_at(argument, "as_sym_float")) input.dtype = FR_F64;
  if (fr_json_at(argument, "as_sym_bool")) input.dtype = FR_BOOL;
  if (!input.is_number) {
    const fr_pt2_type *element =
        fr_pt2_type_numbered(json_integer_value(fr_json_at(type, "dtype")));
    input.dtype = fr_aten_part_dtype(element->in_c10);
    input.is_complex = input.dtype;
    if (!input.is_complex) input.dtype = dtype_of(b, element);
  }
  declared.rank = (int)json_array_size(input.sizes) + input.is_complex;
  if (declared.rank > FR_MAX_RANK)
    fr_reject(b, FR_UNSUPPORTED, "it has more than %d axes", FR_MAX_RANK);
  if (b->status != FR_OK) return;
  if (input.is_complex) {
    declared.sizes[declared.rank - 1].value = 2;
    declared.sizes[declared.rank - 1].name = "";
  }
  for (int k = 0; k < declared.rank - input.is_complex; k++) {
    const json_t *size = fr_json_at(json_array_get(input.sizes, (size_t)k), "as_int");
    declared.sizes[k].value = size ? json_integer_value(size) : -1;
    declared.sizes[k].name = size ? "" : name_size(s, formula_of(&input, k), declared.name, k);
  }
  FR_PUSH(b->arena, &s->inputs, input);
  FR_PUSH(b->arena, &s->declared, declared);
}

static void require_range(fr_builder *b, const char *name, fr_expr size, const json_t *range) {
  const json_t *low = fr_json_at(range, "min_val"), *high = fr_json_at(range, "max_val");
  if (json_integer_value(low) > USUAL_LEAST_SIZE) {
    fr_expr limit = fr_size(b, json_integer_value(low));
    fr_require(
        b, fr_at_least(size, limit),
        fr_format(b->arena, "the size %s is {}, but the model was exported for {} or more", name),
        size, limit);
  }
  if (json_is_integer(high)) {
    fr_expr limit = fr_size(b, json_integer_value(high));
    fr_require(
        b, fr_at_least(limit, size),
        fr_format(b->arena, "the size %s is {}, but the model was exported for at most {}", name),
        size, limit);
  }
}

static void note_symbols(signature *s, const user_input *input, const fr_shape *shape) {
  fr_builder *b = s->importer->b;
  for (int k = 0; k < shape->rank; k++) {
    const char *name = fr_sympy_symbol(b->arena, formula_of(input, k));
    if (!name || fr_map_get_name(&s->symbols, name)) continue;
    fr_map_put_name(b->arena, &s->symbols, name, shape->dim[k]);
    require_range(b, name, shape->dim[k],
                  json_object_get(fr_json_at(s->program, "range_constraints"), name));
  }
}

// Gives the parameter the sizes that its formulas call for.
static fr_aten_value relate(signature *s, const user_input *input, fr_value parameter) {
  fr_builder *b = s->importer->b;
  if (input->is_number) return fr_aten_item(b, parameter);
  fr_shape shape = parameter->shape;
  for (int k = 0; k < shape.rank; k++) {
    fr_expr size = fr_parse_sympy(b->pool, formula_of(input, k), &s->symbols);
    if (size) shape.dim[k] = fr_checked_size(b, size);
  }
  fr_aten_value tensor = fr_aten_new_tensor(b, fr_conform(b, parameter, &shape));
  return input->is_complex ? fr_aten_as_complex(b, tensor) : tensor;
}

static void make_parameters(signature *s, const fr_import_options *options, fr_function *function,
                            fr_aten_value *values) {
  fr_builder *b = s->importer->b;
  const fr_shape *shapes = fr_shape_inputs(b->program, s->declared.items, s->declared.count,
                                           options, &s->importer->problems);
  fr_value *parameters = FR_NEW(b->arena, fr_value, s->inputs.count);
  for (int i = 0; i < s->inputs.count; i++) {
    parameters[i] = fr_parameter(b, s->inputs.items[i].dtype, &shapes[i]);
    FR_PUSH(b->arena, &function->parameter_names, s->declared.items[i].name);
  }
  for (int i = 0; i < s->inputs.count; i++) note_symbols(s, &s->inputs.items[i], &shapes[i]);
  for (int i = 0; i < s->inputs.count; i++) {
    const user_input *input = &s->inputs.items[i];
    values[input->position] =
        checked(s->importer, "input", s->declared.items[i].name, relate(s, input, parameters[i]));
  }
}

const fr_aten_value *fr_make_pt2_inputs(fr_pt2_importer *importer, const fr_pt2_archive *archive,
                                        const fr_import_options *options, fr_function *function) {
  const json_t *specs = fr_json_at(archive->program, "graph_module.signature.input_specs");
  int count = (int)json_array_size(specs);
  fr_aten_value *values = FR_NEW(importer->b->arena, fr_aten_value, count);
  signature s = {importer, .program = archive->program};
  for (int i = 0; i < count; i++) {
    const json_t *argument = fr_json_at(json_array_get(specs, (size_t)i), "user_input.arg");
    values[i] = (fr_aten_value){FR_ATEN_UNSUPPORTED, .string = "object"};
    if (!*fr_pt2_name_in(argument)) continue;
    declare(&s, i, argument);
    values[i] = checked(importer, "input", fr_pt2_name_in(argument), values[i]);
  }
  make_parameters(&s, options, function, values);
  for (int i = 0; i < count; i++) {
    const char *name = fr_pt2_weight_name(json_array_get(specs, (size_t)i));
    if (*name) values[i] = make_weight(importer, archive, name);
  }
  return values;
}
