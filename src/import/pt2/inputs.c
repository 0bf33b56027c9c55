// inputs.c: a dynamic size of a user input is a symbol, or a formula of symbols, with a range that
// the exporter may have relied on.
#include "import/pt2/inputs.h"

#include "import/aten/arguments.h"
#include "import/inputs.h"
#include "import/pt2/sympy.h"
#include "import/pt2/weights.h"

#include <string.h>

// torch.export gives every dynamic size this least value, though its graphs hold for 0 and 1 too.
enum { USUAL_LEAST_SIZE = 2 };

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
    if (!input.is_complex) input.dtype = fr_pt2_dtype(b, element);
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

static void note_symbol(signature *s, const char *name, fr_expr size) {
  fr_builder *b = s->importer->b;
  fr_map_put_name(b->arena, &s->symbols, name, size);
  require_range(b, name, size, json_object_get(fr_json_at(s->program, "range_constraints"), name));
}

static void note_symbols(signature *s, const user_input *input, const fr_shape *shape) {
  fr_builder *b = s->importer->b;
  for (int k = 0; k < shape->rank; k++) {
    const char *name = fr_sympy_symbol(b->arena, formula_of(input, k));
    if (name && !fr_map_get_name(&s->symbols, name)) note_symbol(s, name, shape->dim[k]);
  }
}

// A symbol that is no size of an input follows from one that is, such as 2 * s0 + 1.
static void solve_symbols(signature *s, const user_input *input, const fr_shape *shape) {
  fr_builder *b = s->importer->b;
  for (int k = 0; k < shape->rank; k++) {
    const char *formula = formula_of(input, k), *first = strstr(formula, "Symbol(");
    const char *name = first ? fr_sympy_symbol(b->arena, first) : NULL;
    if (!name || fr_map_get_name(&s->symbols, name)) continue;
    fr_expr symbol = fr_symbol(b->pool, "unsolved", 0, FR_MAX_SIZE), factor = NULL, rest = NULL;
    fr_map only = {0};
    fr_map_put_name(b->arena, &only, name, symbol);
    fr_expr size = fr_parse_sympy(b->pool, formula, &only);
    if (size) fr_split_on(size, symbol, &factor, &rest);
    if (size && fr_size_if_known(factor) > 0 && fr_is_constant(rest))
      note_symbol(s, name, fr_over(fr_minus(shape->dim[k], rest), factor));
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
  fr_import_options pins = fr_take_pins(b->arena, options, s->declared.items, s->declared.count,
                                        !s->importer->has_others, &s->importer->taken_pins);
  const fr_shape *shapes = fr_shape_inputs(b->program, s->declared.items, s->declared.count, &pins,
                                           &s->importer->problems);
  fr_value *parameters = FR_NEW(b->arena, fr_value, s->inputs.count);
  for (int i = 0; i < s->inputs.count; i++) {
    parameters[i] = fr_parameter(b, s->inputs.items[i].dtype, &shapes[i]);
    FR_PUSH(b->arena, &function->parameter_names, s->declared.items[i].name);
  }
  for (int i = 0; i < s->inputs.count; i++) note_symbols(s, &s->inputs.items[i], &shapes[i]);
  for (int i = 0; i < s->inputs.count; i++) solve_symbols(s, &s->inputs.items[i], &shapes[i]);
  for (int i = 0; i < s->inputs.count; i++) {
    const user_input *input = &s->inputs.items[i];
    values[input->position] = fr_pt2_checked(s->importer, "input", s->declared.items[i].name,
                                             relate(s, input, parameters[i]));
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
    values[i] = fr_pt2_checked(importer, "input", fr_pt2_name_in(argument), values[i]);
  }
  make_parameters(&s, options, function, values);
  fr_map aliases = fr_find_pt2_ties(importer, archive);
  for (int i = 0; i < count; i++) {
    const json_t *spec = json_array_get(specs, (size_t)i);
    if (*fr_pt2_weight_name(spec))
      values[i] = fr_make_pt2_weight(importer, archive, spec, &aliases);
  }
  return values;
}
