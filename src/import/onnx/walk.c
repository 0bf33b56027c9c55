// walk.c: resolves names, attributes and local functions, none of which the table sees.
#include "import/onnx/walk.h"

#include "base/integer.h"
#include "import/onnx/order.h"
#include "import/onnx/table.h"
#include "ops/indexing.h"

#include <string.h>

// Functions that call functions can describe far more than a file holds.
enum { MOST_OPS = 1 << 20, MOST_DEPTH = 2 * FR_ONNX_MAX_NESTING };

// The model's graph, or one call of a local function.
typedef struct {
  const fr_onnx_opsets *opsets;
  const fr_argument *attributes; // the caller's, then the function's defaults
  int attribute_count;
  const char *module; // of the caller
} frame;

// One graph while it is being built.
typedef struct scope {
  fr_onnx_importer *importer;
  const frame *frame;
  const struct scope *outer;
  const char *place;
  fr_map values; // fr_argument by name
} scope;

typedef struct {
  fr_body base;
  const fr_onnx_graph *graph;
  const scope *outer;
  const char *place;
} graph_body;

static void walk_graph(scope *s, const fr_onnx_graph *graph, const fr_argument *arguments,
                       fr_argument *results);

static fr_argument of_tensor(fr_value tensor) {
  return (fr_argument){.kind = FR_ARGUMENT_TENSOR, .tensor = tensor};
}

static fr_argument unsupported(const char *type_name) {
  return (fr_argument){.kind = FR_ARGUMENT_UNSUPPORTED, .type_name = type_name};
}

// Files a problem, and returns the poison that stands for what could not be built.
FR_PRINTF(4, 5)
static fr_argument complain(const scope *s, fr_status status, const char *place, const char *format,
                            ...) {
  fr_builder *b = s->importer->b;
  va_list arguments;
  va_start(arguments, format);
  const char *message = fr_format_list(b->arena, format, arguments);
  va_end(arguments);
  fr_add_problem(&s->importer->problems, (fr_problem){status, message, .place = place});
  return of_tensor(b->poison);
}

// ---- Names

static void define(scope *s, const char *name, fr_argument value) {
  fr_arena *arena = s->importer->b->arena;
  if (*name) fr_map_put_name(arena, &s->values, name, FR_COPY(arena, fr_argument, &value, 1));
}

static fr_argument look_up(const scope *s, const char *name, const char *place) {
  if (!*name) return (fr_argument){0};
  for (const scope *around = s; around; around = around->outer) {
    const fr_argument *found = fr_map_get_name(&around->values, name);
    if (found) return *found;
  }
  if (s->importer->is_past_limit) return of_tensor(s->importer->b->poison);
  return complain(s, FR_INVALID, place, "the value '%s' is never made, or depends on itself", name);
}

static fr_value result_value(const scope *s, const fr_onnx_value *output, fr_argument result);
static fr_argument constant_argument(const scope *s, const fr_onnx_tensor *tensor);

static fr_value constant_part(const scope *s, const fr_onnx_tensor *tensor) {
  return result_value(s, &(fr_onnx_value){.name = tensor->name}, constant_argument(s, tensor));
}

static fr_value densify(fr_builder *b, const fr_shape *shape, fr_value values, fr_value indices) {
  fr_value zeros = fr_broadcast(b, fr_integer(b, values->dtype, 0), shape);
  if (indices->shape.rank != 1) return fr_put_tuples(b, zeros, indices, values, FR_COMBINE_REPLACE);
  zeros = fr_as_line(b, zeros, 1, 0);
  return fr_reshape(b, fr_put_along(b, zeros, 0, indices, values, FR_COMBINE_REPLACE), shape);
}

static fr_argument constant_argument(const scope *s, const fr_onnx_tensor *tensor) {
  fr_builder *b = s->importer->b;
  const char *type_name = fr_onnx_type_name(tensor->element_type);
  fr_dtype dtype = fr_onnx_dtype(tensor->element_type);
  if (!type_name)
    return complain(s, FR_INVALID, s->place, "tensor '%s' has no valid type", tensor->name);
  if (!dtype) return unsupported(type_name);
  fr_value values = tensor->values ? constant_part(s, tensor->values) : NULL;
  fr_value indices = values ? constant_part(s, tensor->indices) : NULL;
  fr_shape shape = {0};
  FR_EACH (size, &tensor->dims) fr_add_dim(b, &shape, fr_checked_size(b, fr_size(b, *size)));
  fr_argument constant = of_tensor(values ? densify(b, &shape, values, indices)
                                          : fr_constant(b, dtype, &shape, tensor->data));
  if (b->status != FR_OK && *b->message)
    complain(s, b->status, s->place, "tensor '%s': %s", tensor->name, b->message);
  fr_builder_clear(b);
  return constant;
}

// What a graph returns must be a tensor.
static fr_value result_value(const scope *s, const fr_onnx_value *output, fr_argument result) {
  if (result.kind == FR_ARGUMENT_UNSUPPORTED)
    result = complain(s, FR_UNSUPPORTED, s->place, "output '%s': the type %s is not supported",
                      output->name, result.type_name);
  if (result.kind != FR_ARGUMENT_TENSOR)
    result = complain(s, FR_INVALID, s->place, "an output of the graph has no value");
  return result.tensor;
}

static void walk_to_values(scope *s, const fr_onnx_graph *graph, const fr_argument *arguments,
                           fr_value *results) {
  fr_argument *found = FR_NEW(s->importer->b->arena, fr_argument, graph->outputs.count);
  walk_graph(s, graph, arguments, found);
  for (int i = 0; i < graph->outputs.count; i++)
    results[i] = result_value(s, &graph->outputs.items[i], found[i]);
}

// ---- Attributes

static void build_body(fr_body *base, const fr_value *arguments, fr_value *results) {
  const graph_body *body = (const graph_body *)base;
  fr_onnx_importer *importer = body->outer->importer;
  fr_builder *b = importer->b;
  for (int i = 0; i < base->result_count; i++) results[i] = b->poison;
  if (b->status != FR_OK) return;
  fr_argument *inputs = FR_NEW(b->arena, fr_argument, body->graph->inputs.count);
  for (int i = 0; i < base->parameter_count; i++) inputs[i] = of_tensor(arguments[i]);
  scope inner = {importer, body->outer->frame, body->outer, .place = body->place};
  walk_to_values(&inner, body->graph, inputs, results);
  for (int i = 0; i < base->result_count; i++)
    if (results[i]->op == FR_POISON) fr_reject(b, FR_INVALID, "%s", "");
}

static fr_argument body_argument(const scope *s, const fr_onnx_attribute *attribute,
                                 const char *place) {
  fr_arena *arena = s->importer->b->arena;
  const fr_onnx_graph *graph = attribute->graph;
  graph_body body = {{graph->inputs.count, graph->outputs.count, build_body},
                     graph,
                     s,
                     fr_format(arena, "%s: %s", place, attribute->name)};
  return (fr_argument){.kind = FR_ARGUMENT_BODY,
                       .body = &FR_COPY(arena, graph_body, &body, 1)->base};
}

static fr_argument attribute_value(const scope *s, const fr_onnx_attribute *attribute,
                                   const char *place) {
  if (*attribute->reference) {
    for (int i = 0; i < s->frame->attribute_count; i++)
      if (strcmp(s->frame->attributes[i].name, attribute->reference) == 0)
        return s->frame->attributes[i];
    return (fr_argument){0};
  }
  switch (attribute->kind) {
  case FR_ONNX_INTEGERS:
    return (fr_argument){NULL, FR_ARGUMENT_INTEGERS, attribute->integers.count,
                         .integers = attribute->integers.items};
  case FR_ONNX_FLOATS:
    return (fr_argument){NULL, FR_ARGUMENT_NUMBERS, attribute->floats.count,
                         .numbers = attribute->floats.items};
  case FR_ONNX_STRINGS:
    return (fr_argument){NULL, FR_ARGUMENT_STRINGS, attribute->strings.count,
                         .strings = attribute->strings.items};
  case FR_ONNX_TENSOR: return constant_argument(s, attribute->tensor);
  case FR_ONNX_GRAPH: return body_argument(s, attribute, place);
  default:
    return unsupported(fr_format(s->importer->b->arena, "of attribute '%s'", attribute->name));
  }
}

typedef FR_VEC(fr_argument) argument_list;

static void add_attributes(const scope *s, const fr_onnx_attributes *attributes, const char *place,
                           argument_list *list) {
  FR_EACH (attribute, attributes) {
    fr_argument value = attribute_value(s, attribute, place);
    value.name = attribute->name;
    if (value.kind != FR_ARGUMENT_ABSENT) FR_PUSH(s->importer->b->arena, list, value);
  }
}

// ---- Nodes

static const char *function_key(fr_arena *arena, const char *domain, const char *name,
                                const char *overload) {
  return fr_format(arena, "%s\n%s\n%s", domain, name, overload);
}

static void inline_function(scope *s, const fr_onnx_node *node, const fr_onnx_function *function,
                            const fr_call *call, argument_list attributes) {
  fr_arena *arena = call->b->arena;
  const fr_onnx_graph *body = &function->body;
  const char *place = call->source->place;
  if (node->inputs.count > body->inputs.count || node->outputs.count > body->outputs.count) {
    fr_argument poison =
        complain(s, FR_INVALID, place, "the function %s has fewer inputs or outputs than its call",
                 call->source->op);
    FR_EACH (output, &node->outputs) define(s, *output, poison);
    return;
  }
  add_attributes(s, &function->defaults, place, &attributes);
  frame called = {&function->opsets, attributes.items, attributes.count, call->source->scope};
  scope inner = {s->importer, &called, .place = fr_format(arena, "%s: %s", place, function->name)};
  fr_argument *arguments = FR_NEW(arena, fr_argument, body->inputs.count);
  for (int i = 0; i < call->operand_count; i++) arguments[i] = call->operands[i];
  fr_argument *results = FR_NEW(arena, fr_argument, body->outputs.count);
  walk_graph(&inner, body, arguments, results);
  for (int i = 0; i < node->outputs.count; i++) define(s, node->outputs.items[i], results[i]);
}

// The version of a domain's operator set, or 0.
static int find_version(const fr_onnx_opsets *opsets, const char *domain) {
  FR_EACH (opset, opsets)
    if (strcmp(opset->domain, domain) == 0)
      return (int)fr_min64(fr_max64(opset->version, 0), FR_NEWEST_OPSET);
  return 0;
}

static const fr_source_op *describe_node(const scope *s, const fr_onnx_node *node, int position) {
  fr_arena *arena = s->importer->b->arena;
  fr_source_op *source = FR_NEW(arena, fr_source_op, 1);
  source->order = s->importer->op_count++;
  source->op = *node->domain ? fr_format(arena, "%s.%s", node->domain, node->op) : node->op;
  source->place = *node->name ? fr_format(arena, "%s: node %d '%s'", s->place, position, node->name)
                              : fr_format(arena, "%s: node %d", s->place, position);
  source->scope = *node->scope ? node->scope : s->frame->module;
  return source;
}

static void walk_node(scope *s, const fr_onnx_node *node, int position) {
  fr_onnx_importer *importer = s->importer;
  fr_arena *arena = importer->b->arena;
  const fr_source_op *source = describe_node(s, node, position);
  fr_argument *operands = FR_NEW(arena, fr_argument, node->inputs.count);
  for (int i = 0; i < node->inputs.count; i++)
    operands[i] = look_up(s, node->inputs.items[i], source->place);
  argument_list attributes = {0};
  add_attributes(s, &node->attributes, source->place, &attributes);
  bool *is_wanted = FR_NEW(arena, bool, node->outputs.count);
  for (int i = 0; i < node->outputs.count; i++) is_wanted[i] = *node->outputs.items[i] != 0;
  int version = find_version(s->frame->opsets, node->domain);
  fr_call call = {
      .b = importer->b,
      .source = source,
      .version = version ? version : find_version(&importer->model->opsets, node->domain),
      .operands = operands,
      .operand_count = node->inputs.count,
      .attributes = attributes.items,
      .attribute_count = attributes.count,
      .is_wanted = is_wanted,
      .result_count = node->outputs.count,
  };

  const fr_onnx_function *function = fr_map_get_name(
      &importer->functions, function_key(arena, node->domain, node->op, node->overload));
  if (function) {
    inline_function(s, node, function, &call, attributes);
    return;
  }
  fr_lower_onnx_call(&call, &importer->problems);
  for (int i = 0; i < node->outputs.count; i++)
    define(s, node->outputs.items[i], of_tensor(call.results[i]));
}

// ---- Graphs

static bool is_within_limits(const scope *s) {
  fr_onnx_importer *importer = s->importer;
  const char *file = importer->problems.file;
  if (importer->is_past_limit) return false;
  if (importer->depth > MOST_DEPTH)
    complain(s, FR_UNSUPPORTED, file, "functions call themselves, or are nested more than %d deep",
             MOST_DEPTH);
  else if (importer->op_count >= MOST_OPS)
    complain(s, FR_UNSUPPORTED, file, "the model has more than %d operators", MOST_OPS);
  else
    return true;
  importer->is_past_limit = true;
  return false;
}

static void walk_graph(scope *s, const fr_onnx_graph *graph, const fr_argument *arguments,
                       fr_argument *results) {
  fr_onnx_importer *importer = s->importer;
  fr_arena *arena = importer->b->arena;
  for (int i = 0; i < graph->inputs.count; i++)
    define(s, graph->inputs.items[i].name, arguments[i]);
  FR_EACH (tensor, &graph->initializers) {
    const fr_argument *given = fr_map_get_name(&s->values, tensor->name);
    if (!given || given->kind == FR_ARGUMENT_ABSENT)
      define(s, tensor->name, constant_argument(s, tensor));
  }
  const int *order = fr_map_get_pointer(&importer->orders, graph);
  if (!order) order = fr_order_onnx_nodes(arena, graph);
  fr_map_put_pointer(arena, &importer->orders, graph, order);

  importer->depth++;
  for (int i = 0; i < graph->nodes.count && is_within_limits(s); i++)
    walk_node(s, &graph->nodes.items[order[i]], order[i]);
  importer->depth--;
  for (int i = 0; i < graph->outputs.count; i++)
    results[i] = look_up(s, graph->outputs.items[i].name, s->place);
}

void fr_walk_onnx_model(fr_onnx_importer *importer, const fr_argument *arguments,
                        fr_value *results) {
  fr_arena *arena = importer->b->arena;
  const fr_onnx_model *model = importer->model;
  FR_EACH (function, &model->functions)
    fr_map_put_name(arena, &importer->functions,
                    function_key(arena, function->domain, function->name, function->overload),
                    function);
  frame outermost = {&model->opsets, .module = ""};
  scope s = {importer, &outermost, .place = importer->problems.file};
  walk_to_values(&s, model->graph, arguments, results);
}
