// model.c: the model's edge: its inputs become parameters, and its outputs are held against the
// types that it declares.
#include "import/onnx/model.h"

#include "base/report.h"
#include "import/inputs.h"
#include "import/onnx/table.h"
#include "import/onnx/walk.h"

#include <inttypes.h>
#include <string.h>

static void complain(fr_onnx_importer *importer, fr_status status, const char *message) {
  fr_problems *problems = &importer->problems;
  fr_add_problem(problems, (fr_problem){status, message, .place = problems->file});
}

// Files a problem, and returns false, for an input that cannot be a parameter.
static bool check_input(fr_onnx_importer *importer, const fr_onnx_value *input) {
  fr_arena *arena = importer->b->arena;
  const char *type = input->container ? input->container : fr_onnx_type_name(input->element_type);
  if (!type)
    complain(importer, FR_INVALID, fr_format(arena, "input '%s' has no valid type", input->name));
  else if (input->container || !fr_onnx_dtype(input->element_type))
    complain(importer, FR_UNSUPPORTED,
             fr_format(arena, "input '%s': the type %s is not supported", input->name, type));
  else if (input->dims.count > FR_MAX_RANK)
    complain(importer, FR_UNSUPPORTED,
             fr_format(arena, "input '%s' has more than %d axes", input->name, FR_MAX_RANK));
  else
    return true;
  return false;
}

static fr_declared_input declare(const fr_onnx_value *input) {
  fr_declared_input declared = {input->name, .rank = input->has_shape ? input->dims.count : -1};
  for (int k = 0; k < declared.rank; k++) {
    const fr_onnx_dim *dim = &input->dims.items[k];
    declared.sizes[k].value = dim->value;
    declared.sizes[k].name = strcmp(dim->name, "?") == 0 ? "" : dim->name;
  }
  return declared;
}

// Returns an argument for each input of the graph. An input that has an initializer is a weight,
// and its argument is absent.
static const fr_argument *make_parameters(fr_onnx_importer *importer, const fr_onnx_graph *graph,
                                          const fr_import_options *options, fr_function *function) {
  fr_builder *b = importer->b;
  fr_map weights = {0};
  FR_EACH (tensor, &graph->initializers) fr_map_put_name(b->arena, &weights, tensor->name, tensor);

  fr_argument *arguments = FR_NEW(b->arena, fr_argument, graph->inputs.count);
  FR_VEC(fr_declared_input) declared = {0};
  FR_VEC(int) positions = {0};
  for (int i = 0; i < graph->inputs.count; i++) {
    const fr_onnx_value *input = &graph->inputs.items[i];
    if (fr_map_get_name(&weights, input->name)) continue;
    arguments[i] = fr_tensor_argument(b->poison);
    if (!check_input(importer, input)) continue;
    FR_PUSH(b->arena, &declared, declare(input));
    FR_PUSH(b->arena, &positions, i);
  }

  const fr_shape *shapes =
      fr_shape_inputs(b->program, declared.items, declared.count, options, &importer->problems);
  for (int k = 0; k < positions.count; k++) {
    const fr_onnx_value *input = &graph->inputs.items[positions.items[k]];
    if (shapes[k].rank < 0) continue;
    fr_dtype dtype = fr_onnx_dtype(input->element_type);
    arguments[positions.items[k]].tensor = fr_parameter(b, dtype, &shapes[k]);
    FR_PUSH(b->arena, &function->parameter_names, input->name);
    if (b->status != FR_OK)
      complain(importer, b->status, fr_format(b->arena, "input '%s': %s", input->name, b->message));
    fr_builder_clear(b);
  }
  return arguments;
}

static bool contradicts(const fr_onnx_value *declared, fr_value value) {
  if (declared->element_type && fr_onnx_dtype(declared->element_type) != value->dtype) return true;
  if (!declared->has_shape) return false;
  if (declared->dims.count != value->shape.rank) return true;
  for (int k = 0; k < value->shape.rank; k++) {
    int64_t size = declared->dims.items[k].value;
    if (size >= 0 && (size < value->shape.dim[k]->low || size > value->shape.dim[k]->high))
      return true;
  }
  return false;
}

static const char *declared_type(fr_arena *arena, const fr_onnx_value *declared) {
  fr_dtype dtype = fr_onnx_dtype(declared->element_type);
  const char *name = dtype ? fr_dtype_name(dtype) : fr_onnx_type_name(declared->element_type);
  fr_text text = {.arena = arena};
  fr_print(&text, "%s%s", name ? name : "?", declared->has_shape ? "[" : "");
  FR_EACH (dim, &declared->dims) {
    if (dim != declared->dims.items) fr_print(&text, ",");
    if (dim->value >= 0)
      fr_print(&text, "%" PRId64, dim->value);
    else
      fr_print(&text, "%s", *dim->name ? dim->name : "?");
  }
  fr_print(&text, "%s", declared->has_shape ? "]" : "");
  return fr_text_string(&text);
}

// A sequence of static length is as many results as it has items.
static void add_results(fr_onnx_importer *importer, const char *name, fr_argument value,
                        fr_function *function, fr_values *results) {
  fr_builder *b = importer->b;
  bool is_sequence = value.kind == FR_ARGUMENT_SEQUENCE;
  fr_expr count = is_sequence ? fr_sequence_length(b, value.sequence) : fr_size(b, 1);
  if (value.kind == FR_ARGUMENT_NOTHING || value.is_present)
    fr_reject(b, FR_UNSUPPORTED, "an optional that may be empty is not supported");
  if (!fr_is_constant(count) || count->constant > UINT16_MAX)
    fr_reject(b, FR_UNSUPPORTED, "a sequence of dynamic length is not supported");
  for (int i = 0; i < count->constant && b->status == FR_OK; i++) {
    FR_PUSH(b->arena, results,
            is_sequence ? fr_sequence_at(b, value.sequence, fr_size(b, i)) : value.tensor);
    FR_PUSH(b->arena, &function->result_names,
            is_sequence ? fr_format(b->arena, "%s.%d", name, i) : name);
  }
  if (b->status != FR_OK)
    complain(importer, b->status, fr_format(b->arena, "output '%s': %s", name, b->message));
  fr_builder_clear(b);
}

// Says which results belong to one sequence, for bindings. Gives NULL if there is none.
static const char *structure_of(fr_builder *b, const fr_argument *outputs, int count) {
  fr_text text = {.arena = b->arena};
  bool has_sequence = false;
  for (int i = 0, result = 0; i < count; i++) {
    bool is_sequence = outputs[i].kind == FR_ARGUMENT_SEQUENCE;
    int64_t length = is_sequence ? fr_sequence_length(b, outputs[i].sequence)->constant : 1;
    fr_print(&text, "%s%s", i ? "," : "", is_sequence ? "{\"list\":[" : "");
    for (int k = 0; k < length; k++) fr_print(&text, "%s{\"tensor\":%d}", k ? "," : "", result++);
    if (is_sequence) fr_print(&text, "]}");
    has_sequence |= is_sequence;
  }
  return has_sequence ? fr_format(b->arena, "{\"outputs\":[%s]}", fr_text_string(&text)) : NULL;
}

fr_status fr_import_onnx(fr_program *program, const fr_onnx_model *model, const char *name,
                         const fr_import_options *options, fr_report *report) {
  fr_builder builder, *b = &builder;
  fr_builder_start(b, program);
  fr_function function = {"main", .body = b->region};
  fr_onnx_importer importer = {b, model, options->outside,
                               .problems = {.arena = b->arena, .file = name}};
  FR_EACH (opset, &model->opsets)
    if (!*opset->domain && opset->version > FR_NEWEST_OPSET)
      fr_remark(report, FR_WARNING, name, "opset %" PRId64 " is read as %d, the newest known",
                opset->version, FR_NEWEST_OPSET);

  const fr_onnx_graph *graph = model->graph;
  const fr_argument *arguments = make_parameters(&importer, graph, options, &function);
  fr_argument *outputs = FR_NEW(b->arena, fr_argument, graph->outputs.count);
  fr_walk_onnx_model(&importer, arguments, outputs);
  fr_values results = {0};
  for (int i = 0; i < graph->outputs.count; i++)
    add_results(&importer, graph->outputs.items[i].name, outputs[i], &function, &results);
  if (graph->outputs.count == 0) complain(&importer, FR_INVALID, "the model has no outputs");
  FR_TRY(fr_report_problems(&importer.problems, report));

  for (int i = 0; i < graph->outputs.count; i++) {
    const fr_onnx_value *output = &graph->outputs.items[i];
    if (fr_is_poison(outputs[i]))
      return fr_fail(report, FR_INTERNAL, name, "output '%s' could not be built", output->name);
    if (outputs[i].kind == FR_ARGUMENT_TENSOR && contradicts(output, outputs[i].tensor))
      fr_remark(report, FR_WARNING, name, "output '%s' is declared as %s, but is %s", output->name,
                declared_type(b->arena, output), fr_type_of(b, outputs[i].tensor));
  }
  function.structure = structure_of(b, outputs, graph->outputs.count);
  fr_close_function(b, &function, results.items, results.count);
  return FR_OK;
}
