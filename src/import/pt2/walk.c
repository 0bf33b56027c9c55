// walk.c: each graph has a scope of names. The JSON's unions are objects with one key.
#include "import/pt2/walk.h"

#include "import/aten/arguments.h"

#include <math.h>
#include <string.h>

typedef struct {
  fr_pt2_importer *importer;
  const json_t *graph;
  fr_map values;
} scope;

static const fr_aten_value poison = {.kind = FR_ATEN_POISON};

fr_aten_value fr_pt2_complain(fr_pt2_importer *importer, fr_status status, const char *hint,
                              const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const char *message = fr_format_list(importer->b->arena, format, arguments);
  va_end(arguments);
  fr_add_problem(&importer->problems,
                 (fr_problem){status, message, importer->problems.file, .hint = hint});
  return poison;
}

static bool starts_with(const char *text, const char *start) {
  return strncmp(text, start, strlen(start)) == 0;
}

// The one key of a union, or "".
static const char *key_of(const json_t *choice) {
  const char *key = json_object_iter_key(json_object_iter((json_t *)choice));
  return key ? key : "";
}

static const json_t *content_of(const json_t *choice) {
  return json_object_get(choice, key_of(choice));
}

const char *fr_pt2_name_in(const json_t *argument) {
  const char *name = fr_json_text(argument, "as_tensor.name");
  return *name ? name : fr_json_text(content_of(argument), "as_name");
}

// ---- Names

// An integer, or for a symbolic one the value that it had in the example.
static int64_t example_value(const json_t *size) {
  const json_t *hint = fr_json_at(size, "as_expr.hint");
  return json_integer_value(fr_json_at(hint ? hint : size, "as_int"));
}

// The file says in what order PyTorch laid out each new tensor, which as_strided can see.
static void lay_out(scope *s, const char *name, fr_aten_tensor *tensor) {
  fr_pt2_importer *importer = s->importer;
  if (tensor->is_view || fr_map_get_pointer(&importer->laid_out, tensor)) return;
  fr_map_put_pointer(importer->b->arena, &importer->laid_out, tensor, tensor);
  const json_t *strides =
      fr_json_at(json_object_get(fr_json_at(s->graph, "tensor_values"), name), "strides");
  if ((int)json_array_size(strides) != tensor->shape.rank) return;
  int64_t steps[FR_MAX_RANK];
  for (int k = 0; k < tensor->shape.rank; k++)
    steps[k] = example_value(json_array_get(strides, (size_t)k));
  fr_aten_order order = fr_aten_order_by(steps, tensor->shape.rank);
  fr_aten_lay_out(importer->b, tensor, &order);
}

static void define(scope *s, const char *name, fr_aten_value value) {
  fr_arena *arena = s->importer->b->arena;
  if (value.kind == FR_ATEN_TENSOR) lay_out(s, name, value.tensor);
  if (*name) fr_map_put_name(arena, &s->values, name, FR_COPY(arena, fr_aten_value, &value, 1));
}

static fr_aten_value look_up(scope *s, const char *name) {
  const fr_aten_value *value = fr_map_get_name(&s->values, name);
  return value ? *value
               : fr_pt2_complain(s->importer, FR_INVALID, NULL,
                                 "'%s' is used, but nothing defines it", name);
}

// ---- Graphs as arguments

typedef struct {
  fr_body body;
  fr_pt2_importer *importer;
  const json_t *graph;
} graph_body;

static void build_body(fr_body *body, const fr_value *arguments, fr_value *results) {
  const graph_body *self = (const graph_body *)body;
  fr_builder *b = self->importer->b;
  fr_aten_value *inputs = FR_NEW(b->arena, fr_aten_value, body->parameter_count);
  for (int i = 0; i < body->parameter_count; i++) {
    const char *kind = key_of(json_array_get(fr_json_at(self->graph, "inputs"), (size_t)i));
    bool is_number = strcmp(kind, "as_tensor") != 0 && arguments[i]->op != FR_POISON;
    inputs[i] = is_number ? fr_aten_item(b, arguments[i]) : fr_aten_new_tensor(b, arguments[i]);
  }
  fr_aten_value outputs = fr_aten_list(NULL, 0);
  if (b->status == FR_OK) outputs = fr_walk_pt2_graph(self->importer, self->graph, inputs);
  body->written = FR_NEW(b->arena, fr_value, body->parameter_count);
  for (int i = 0; i < body->parameter_count; i++)
    if (fr_aten_was_written(inputs[i])) body->written[i] = fr_aten_read(b, inputs[i]);
  for (int i = 0; i < body->result_count; i++) {
    results[i] = i < outputs.count ? fr_aten_read(b, outputs.items[i]) : b->poison;
    fr_has_failed(b, &results[i], 1);
  }
}

// An op writes if its name ends in "_" or it has an output argument, and a graph inside may too.
static bool may_write(const json_t *graph) {
  const json_t *nodes = fr_json_at(graph, "nodes");
  for (size_t i = 0; i < json_array_size(nodes); i++) {
    const char *target = fr_json_text(json_array_get(nodes, i), "target");
    if (strstr(target, "_.") || strstr(target, "out") || strstr(target, "higher_order"))
      return true;
  }
  return false;
}

static fr_aten_value as_body(const scope *s, const json_t *graph) {
  graph_body *body = FR_NEW(s->importer->b->arena, graph_body, 1);
  int input_count = (int)json_array_size(fr_json_at(graph, "inputs"));
  int output_count = (int)json_array_size(fr_json_at(graph, "outputs"));
  *body = (graph_body){
      {input_count, output_count, build_body, .may_write = may_write(graph)}, s->importer, graph};
  return (fr_aten_value){FR_ATEN_BODY, .body = &body->body};
}

// ---- Arguments

// What is not finite is written as a string.
static double as_number(const json_t *json) {
  const char *text = json_string_value(json);
  if (!text) return json_number_value(json);
  return strcmp(text, "Infinity") == 0    ? INFINITY
         : strcmp(text, "-Infinity") == 0 ? -INFINITY
                                          : NAN;
}

static fr_aten_value decode(scope *s, const json_t *argument);

// `kind` is a union's key. That of a list starts as that of its items does.
static fr_aten_value decode_as(scope *s, const char *kind, const json_t *json) {
  static const int c10_memory_formats[] = {0, 0, 2, 3, 1};
  fr_builder *b = s->importer->b;
  if (json_is_array(json)) {
    fr_aten_value *items = FR_NEW(b->arena, fr_aten_value, json_array_size(json));
    for (size_t i = 0; i < json_array_size(json); i++)
      items[i] = decode_as(s, kind, json_array_get(json, i));
    return fr_aten_list(items, (int)json_array_size(json));
  }
  int64_t number = json_integer_value(json);
  if (starts_with(kind, "as_tensor") || starts_with(kind, "as_nested_tensor"))
    return look_up(s, fr_json_text(json, "name"));
  if (starts_with(kind, "as_name")) return look_up(s, fr_json_text(json, ""));
  if (starts_with(kind, "as_sym_") || starts_with(kind, "as_optional_tensor"))
    return decode(s, json);
  if (starts_with(kind, "as_int")) return fr_aten_int(fr_size(b, number));
  if (starts_with(kind, "as_bool")) return fr_aten_bool(fr_size(b, json_is_true(json)));
  if (starts_with(kind, "as_float")) return fr_aten_float(as_number(json));
  if (starts_with(kind, "as_complex"))
    return fr_aten_complex_number(b, as_number(fr_json_at(json, "real")),
                                  as_number(fr_json_at(json, "imag")));
  if (starts_with(kind, "as_string")) return fr_aten_string(fr_json_text(json, ""));
  if (starts_with(kind, "as_device")) return fr_aten_string(fr_json_text(json, "type"));
  if (starts_with(kind, "as_none") || starts_with(kind, "as_layout")) return (fr_aten_value){0};
  if (starts_with(kind, "as_graph")) return as_body(s, fr_json_at(json, "graph"));
  if (starts_with(kind, "as_scalar_type"))
    return fr_aten_int(fr_size(b, fr_pt2_type_numbered(number)->in_c10));
  if (starts_with(kind, "as_memory_format") && (uint64_t)number < FR_COUNT(c10_memory_formats))
    return fr_aten_int(fr_size(b, c10_memory_formats[number]));
  return (fr_aten_value){FR_ATEN_UNSUPPORTED,
                         .string = starts_with(kind, "as_") ? kind + strlen("as_") : "unknown"};
}

static fr_aten_value decode(scope *s, const json_t *argument) {
  return decode_as(s, key_of(argument), content_of(argument));
}

// ---- Nodes

// "torch.ops.aten.relu.default" is "aten.relu". Python's own functions keep their names.
static const char *op_name(fr_arena *arena, const char *target) {
  if (!starts_with(target, "torch.ops.")) return fr_format(arena, "%s", target);
  target += strlen("torch.ops.");
  const char *overload = strrchr(target, '.');
  bool is_default = overload && strcmp(overload, ".default") == 0;
  return fr_copy_string(arena, target, is_default ? (size_t)(overload - target) : strlen(target));
}

// The stack of modules is written "key,path,class;key,path,class".
const char *fr_pt2_module_path(fr_arena *arena, const json_t *node) {
  const char *stack = fr_json_text(node, "metadata.nn_module_stack"), *last = strrchr(stack, ';');
  const char *path = last ? strchr(last, ',') : NULL;
  return path ? fr_copy_string(arena, path + 1, strcspn(path + 1, ",")) : "";
}

typedef FR_VEC(const char *) names;

// The items of a list of tensors count as results of their own. Trailing unnamed ones are left out.
static names result_names(fr_arena *arena, const json_t *outputs) {
  names results = {0};
  for (size_t i = 0; i < json_array_size(outputs); i++) {
    const json_t *output = json_array_get(outputs, i), *list = fr_json_at(output, "as_tensors");
    if (!list) FR_PUSH(arena, &results, fr_pt2_name_in(output));
    for (size_t k = 0; k < json_array_size(list); k++)
      FR_PUSH(arena, &results, fr_json_text(json_array_get(list, k), "name"));
  }
  while (results.count > 0 && !*results.items[results.count - 1]) results.count--;
  return results;
}

enum { AUTOCAST_ENABLED = 2, AUTOCAST_GRAPH = 4 }; // arguments of its wrapper

static bool is_false(fr_aten_value value) {
  return value.kind == FR_ATEN_BOOL && fr_is(value.integer, 0);
}

// The position of the graph in an op that only runs it in another mode, or -1. Gradients mean
// nothing here.
static int wrapped_graph(const char *op, const fr_aten_argument *arguments, int count) {
  int position = -1;
  if (strcmp(op, "higher_order.wrap_with_set_grad_enabled") == 0) position = 1;
  if (strcmp(op, "higher_order.wrap_with_autocast") == 0) position = AUTOCAST_GRAPH;
  if (position < 0 || position >= count || arguments[position].value.kind != FR_ATEN_BODY)
    return -1;
  return arguments[position].value.body->parameter_count == count - position - 1 ? position : -1;
}

static void run_wrapped(scope *s, const fr_aten_argument *arguments, int graph,
                        fr_aten_value *results, int count) {
  const fr_aten_argument *from_graph = arguments + graph;
  const graph_body *body = (const graph_body *)from_graph->value.body;
  fr_aten_value *inputs = FR_NEW(s->importer->b->arena, fr_aten_value, body->body.parameter_count);
  for (int i = 0; i < body->body.parameter_count; i++) inputs[i] = from_graph[1 + i].value;
  bool was_autocasting = s->importer->is_autocasting;
  if (graph == AUTOCAST_GRAPH && !is_false(arguments[AUTOCAST_ENABLED].value))
    s->importer->is_autocasting = true;
  fr_aten_value outputs = fr_walk_pt2_graph(s->importer, body->graph, inputs);
  s->importer->is_autocasting = was_autocasting;
  for (int i = 0; i < count && i < outputs.count; i++) results[i] = outputs.items[i];
}

static const json_t *declared(const scope *s, const char *name, const char *what) {
  return fr_json_at(json_object_get(fr_json_at(s->graph, "tensor_values"), name), what);
}

static const fr_pt2_type *declared_type(const scope *s, const char *name) {
  return fr_pt2_type_numbered(json_integer_value(declared(s, name, "dtype")));
}

static fr_aten_seen seen_of(const scope *s, names outputs) {
  if (outputs.count == 0) return (fr_aten_seen){0};
  const fr_pt2_type *type = declared_type(s, *outputs.items);
  fr_dtype part = fr_aten_part_dtype(type->in_c10);
  const json_t *sizes = declared(s, *outputs.items, "sizes");
  return (fr_aten_seen){part ? part : type->dtype, outputs.count, sizes != NULL,
                        (int)json_array_size(sizes)};
}

// A number that leaves a branch or a loop comes as a tensor.
static fr_aten_value as_declared(const scope *s, const char *name, fr_aten_value value) {
  bool is_number = json_object_get(fr_json_at(s->graph, "sym_int_values"), name) ||
                   json_object_get(fr_json_at(s->graph, "sym_bool_values"), name) ||
                   json_object_get(fr_json_at(s->graph, "sym_float_values"), name);
  if (!is_number || value.kind != FR_ATEN_TENSOR) return value;
  fr_builder *b = s->importer->b;
  return fr_pt2_checked(s->importer, "number", name, fr_aten_item(b, fr_aten_read(b, value)));
}

static void run_node(scope *s, const json_t *node) {
  fr_pt2_importer *importer = s->importer;
  fr_arena *arena = importer->b->arena;
  const json_t *inputs = fr_json_at(node, "inputs");
  int count = (int)json_array_size(inputs);
  fr_aten_argument *arguments = FR_NEW(arena, fr_aten_argument, count);
  for (int i = 0; i < count; i++) {
    const json_t *input = json_array_get(inputs, (size_t)i);
    const char *name = fr_json_text(input, "name");
    arguments[i] = (fr_aten_argument){*name ? name : NULL, decode(s, fr_json_at(input, "arg"))};
  }

  names outputs = result_names(arena, fr_json_at(node, "outputs"));
  fr_source_op *source = FR_NEW(arena, fr_source_op, 1);
  source->order = importer->node_count++;
  source->op = op_name(arena, fr_json_text(node, "target"));
  // An op with an effect is wrapped in one that takes a token and the op, and gives a token first.
  const char *effect = fr_json_text(json_array_get(inputs, 1), "arg.as_operator");
  size_t tokens = strcmp(source->op, "higher_order.with_effects") == 0 && *effect && outputs.count;
  if (tokens) source->op = op_name(arena, effect);
  source->scope = fr_pt2_module_path(arena, node);
  source->place = fr_format(arena, "%s: node %d", importer->problems.file, source->order);
  if (outputs.count > 0)
    source->place = fr_format(arena, "%s '%s'", source->place, outputs.items[0]);

  fr_aten_value *results = FR_NEW(arena, fr_aten_value, outputs.count);
  int graph = wrapped_graph(source->op, arguments, count);
  if (importer->is_autocasting && outputs.count > 0)
    fr_aten_autocast(importer->b, source->op, arguments, count,
                     declared_type(s, *outputs.items)->dtype);
  if (graph >= 0)
    run_wrapped(s, arguments, graph, results, outputs.count);
  else
    fr_aten_call(importer->b, source, arguments + 2 * tokens, count - 2 * (int)tokens,
                 results + tokens, outputs.count - (int)tokens, seen_of(s, outputs),
                 &importer->problems);
  if (outputs.count == 1 && results[0].kind == FR_ATEN_LIST && results[0].count > 0)
    results[0] = results[0].items[0];
  for (int i = 0; i < outputs.count; i++)
    define(s, outputs.items[i], as_declared(s, outputs.items[i], results[i]));
}

fr_aten_value fr_walk_pt2_graph(fr_pt2_importer *importer, const json_t *graph,
                                const fr_aten_value *inputs) {
  scope s = {importer, .graph = graph};
  const json_t *parameters = fr_json_at(graph, "inputs"), *nodes = fr_json_at(graph, "nodes");
  const json_t *outputs = fr_json_at(graph, "outputs");
  for (size_t i = 0; i < json_array_size(parameters); i++)
    define(&s, fr_pt2_name_in(json_array_get(parameters, i)), inputs[i]);
  for (size_t i = 0; i < json_array_size(nodes); i++) run_node(&s, json_array_get(nodes, i));
  fr_aten_value *results = FR_NEW(importer->b->arena, fr_aten_value, json_array_size(outputs));
  for (size_t i = 0; i < json_array_size(outputs); i++)
    results[i] = decode(&s, json_array_get(outputs, i));
  return fr_aten_list(results, (int)json_array_size(outputs));
}

fr_aten_value fr_pt2_checked(fr_pt2_importer *importer, const char *role, const char *name,
                             fr_aten_value value) {
  fr_builder *b = importer->b;
  if (b->status != FR_OK)
    value = fr_pt2_complain(importer, b->status, NULL, "%s '%s': %s", role, name, b->message);
  fr_builder_clear(b);
  return value;
}

fr_dtype fr_pt2_dtype(fr_builder *b, const fr_pt2_type *type) {
  if (!type->dtype) fr_reject(b, FR_UNSUPPORTED, "the type %s is not supported", type->name);
  return type->dtype;
}
