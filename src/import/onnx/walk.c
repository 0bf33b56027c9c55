// walk.c: resolves names, attributes and local functions, none of which the table sees.
#include "import/onnx/walk.h"

#include "base/integer.h"
#include "import/onnx/carry.h"
#include "import/onnx/constants.h"
#include "import/onnx/order.h"
#include "import/onnx/table.h"

#include <string.h>

// Functions that call functions can describe far more than a file holds.
enum { MOST_OPS = 1 << 20, MOST_DEPTH = 2 * FR_ONNX_MAX_NESTING };

// Each fork is tried both ways until one builds, and only a few keep both.
enum { MOST_FORKS = 64, MOST_DOUBLINGS = 3 };

typedef struct fr_onnx_assumption {
  fr_value condition;
  bool side;
  const struct fr_onnx_assumption *outer;
} assumption;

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
  const fr_onnx_graph *graph;
  const int *order; // of its nodes
} scope;

typedef struct {
  fr_subgraph base;
  const fr_onnx_graph *graph;
  const scope *outer;
  const char *place;
} graph_body;

static void walk_graph(scope *s, const fr_onnx_graph *graph, const fr_argument *arguments,
                       fr_argument *results);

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
  return fr_tensor_argument(b->poison);
}

// ---- Names

static void define(scope *s, const char *name, fr_argument value) {
  fr_arena *arena = s->importer->b->arena;
  if (*name) fr_map_put_name(arena, &s->values, name, FR_COPY(arena, fr_argument, &value, 1));
}

static fr_argument look_up(const scope *s, const char *name, const char *place) {
  if (!*name) return (fr_argument){0};
  const fr_argument *found = fr_map_get_name(&s->values, name);
  for (const scope *around = s->outer; around && !found; around = around->outer)
    found = fr_map_get_name(&around->values, name);
  if (found) return *found;
  if (s->importer->passed_limit) return fr_tensor_argument(s->importer->b->poison);
  return complain(s, FR_INVALID, place, "the value '%s' is never made, or depends on itself", name);
}

// The names of attributes' tensors mean nothing, so parameters replace only those that are
// external.
static fr_argument constant_argument(const scope *s, const fr_onnx_tensor *tensor,
                                     bool is_initializer) {
  fr_builder *b = s->importer->b;
  fr_argument constant = fr_onnx_constant(
      b, tensor, is_initializer || tensor->is_external ? s->importer->outside : NULL);
  if (b->status != FR_OK)
    complain(s, b->status, s->place, "tensor '%s': %s", tensor->name, b->message);
  fr_builder_clear(b);
  return constant;
}

static fr_argument look_up_output(const scope *s, const char *name) {
  fr_argument output = look_up(s, name, s->place);
  if (output.kind == FR_ARGUMENT_UNSUPPORTED)
    return complain(s, FR_UNSUPPORTED, s->place, "output '%s': the type %s is not supported", name,
                    output.type_name);
  return output;
}

// Unlike a function, a graph must give each of its outputs.
static void walk_to_values(scope *s, const fr_onnx_graph *graph, const fr_argument *arguments,
                           fr_argument *results) {
  walk_graph(s, graph, arguments, results);
  for (int i = 0; i < graph->outputs.count; i++)
    if (results[i].kind == FR_ARGUMENT_ABSENT)
      results[i] = complain(s, FR_INVALID, s->place, "an output of the graph has no value");
}

// ---- Attributes

static void build_body(fr_subgraph *base, const fr_argument *arguments, fr_argument *results) {
  const graph_body *body = (const graph_body *)base;
  fr_onnx_importer *importer = body->outer->importer;
  fr_builder *b = importer->b;
  for (int i = 0; i < base->result_count; i++) results[i] = fr_tensor_argument(b->poison);
  if (b->status != FR_OK) return;
  scope inner = {importer, body->outer->frame, body->outer, .place = body->place};
  walk_to_values(&inner, body->graph, arguments, results);
  for (int i = 0; i < base->result_count; i++)
    if (fr_is_poison(results[i])) fr_reject(b, FR_INVALID, "%s", "");
}

static fr_argument body_argument(const scope *s, const fr_onnx_attribute *attribute,
                                 const char *place) {
  fr_arena *arena = s->importer->b->arena;
  const fr_onnx_graph *graph = attribute->graph;
  int *ranks = FR_NEW(arena, int, graph->inputs.count);
  for (int i = 0; i < graph->inputs.count; i++)
    ranks[i] = graph->inputs.items[i].has_shape ? graph->inputs.items[i].dims.count : -1;
  graph_body body = {{graph->inputs.count, graph->outputs.count, build_body, ranks},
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
  case FR_ONNX_TENSOR: return constant_argument(s, attribute->tensor, false);
  case FR_ONNX_GRAPH: return body_argument(s, attribute, place);
  case FR_ONNX_TYPE: return (fr_argument){.kind = FR_ARGUMENT_NOTHING};
  default:
    return fr_unsupported_argument(
        fr_format(s->importer->b->arena, "of attribute '%s'", attribute->name));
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

static fr_argument as_assumed(const fr_onnx_importer *importer, fr_argument value) {
  fr_builder *b = importer->b;
  for (const assumption *a = importer->assumptions; a; a = a->outer)
    if (value.kind == FR_ARGUMENT_TENSOR && value.tensor == a->condition)
      value.tensor =
          fr_broadcast(b, fr_integer(b, value.tensor->dtype, a->side), &value.tensor->shape);
  return value;
}

// Returns the bool that must be known before the node can be built, or NULL once it is built.
static fr_value walk_node(scope *s, const fr_onnx_node *node, int position) {
  fr_onnx_importer *importer = s->importer;
  fr_arena *arena = importer->b->arena;
  const fr_source_op *source = describe_node(s, node, position);
  fr_argument *operands = FR_NEW(arena, fr_argument, node->inputs.count);
  for (int i = 0; i < node->inputs.count; i++)
    operands[i] = as_assumed(importer, look_up(s, node->inputs.items[i], source->place));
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
      .may_be_undecided = importer->fork_count < MOST_FORKS,
  };

  const fr_onnx_function *function = fr_map_get_name(
      &importer->functions, function_key(arena, node->domain, node->op, node->overload));
  if (function) {
    inline_function(s, node, function, &call, attributes);
    return NULL;
  }
  fr_lower_onnx_call(&call, &importer->problems);
  for (int i = 0; i < node->outputs.count; i++) define(s, node->outputs.items[i], call.outputs[i]);
  if (call.undecided) importer->undecided_op = source;
  return call.undecided;
}

// ---- Graphs

static bool is_within_limits(fr_onnx_importer *importer) {
  fr_arena *arena = importer->b->arena;
  if (!importer->passed_limit && importer->depth > MOST_DEPTH)
    importer->passed_limit =
        fr_format(arena, "functions call themselves, or are nested more than %d deep", MOST_DEPTH);
  if (!importer->passed_limit && importer->op_count >= MOST_OPS)
    importer->passed_limit = fr_format(arena, "the model has more than %d operators", MOST_OPS);
  return !importer->passed_limit;
}

static void walk_from(scope *s, int first, fr_argument *results);

typedef struct {
  fr_branch branch;
  fr_problems problems;
  int misfits; // outputs whose rank is not the declared one
} trial;

static trial try_side(scope *s, int first, fr_value condition, bool side) {
  fr_onnx_importer *importer = s->importer;
  assumption assumed = {condition, side, importer->assumptions};
  fr_problems outer = importer->problems;
  importer->problems = (fr_problems){outer.arena, .file = outer.file};
  importer->assumptions = &assumed;
  trial t = {.branch = fr_enter_branch(importer->b, s->graph->outputs.count)};
  scope inner = {importer, s->frame, s, s->place, .graph = s->graph, .order = s->order};
  walk_from(&inner, first, t.branch.results);
  fr_leave_branch(importer->b, &t.branch);
  t.problems = importer->problems;
  importer->problems = outer;
  importer->assumptions = assumed.outer;
  for (int i = 0; i < t.branch.count; i++) {
    const fr_onnx_value *declared = &s->graph->outputs.items[i];
    const fr_argument *found = &t.branch.results[i];
    t.misfits += declared->has_shape && found->kind == FR_ARGUMENT_TENSOR &&
                 found->tensor->shape.rank != declared->dims.count;
  }
  return t;
}

// Ranks are static, so where one depends on a condition, the rest of the graph is built for each
// answer. If only one builds, or the outputs still differ in rank, a guard insists on one answer.
static void fork_on(scope *s, int first, fr_value undecided, fr_argument *results) {
  fr_onnx_importer *importer = s->importer;
  fr_builder *b = importer->b;
  fr_origin outer = b->origin;
  b->origin = (fr_origin){1, FR_COPY(b->arena, const fr_source_op *, &importer->undecided_op, 1)};
  fr_value condition = fr_cast(b, fr_as_scalar(b, undecided), FR_BOOL);
  importer->fork_count++;
  trial sides[2] = {try_side(s, first, undecided, false)};
  bool no_builds = sides[0].problems.kinds.count == 0, yes_builds = false;
  if (!no_builds || sides[0].misfits || importer->doubling_count < MOST_DOUBLINGS) {
    sides[1] = try_side(s, first, undecided, true);
    yes_builds = sides[1].problems.kinds.count == 0;
  }
  if (no_builds && yes_builds && fr_ranks_agree(&sides[0].branch, &sides[1].branch)) {
    importer->doubling_count++;
    fr_join_branches(b, condition, &sides[1].branch, &sides[0].branch, results);
  } else {
    bool side = yes_builds && (!no_builds || sides[1].misfits < sides[0].misfits);
    fr_add_problems(&importer->problems, &sides[side].problems);
    fr_insist_on_branch(b, condition, side, &sides[side].branch, results);
  }
  if (b->status != FR_OK && *b->message)
    complain(s, b->status, b->origin.ops[0]->place, "If: %s", b->message);
  fr_builder_clear(b);
  b->origin = outer;
}

static void walk_from(scope *s, int first, fr_argument *results) {
  const fr_onnx_graph *graph = s->graph;
  for (int i = first; i < graph->nodes.count && is_within_limits(s->importer); i++) {
    fr_value undecided = walk_node(s, &graph->nodes.items[s->order[i]], s->order[i]);
    if (!undecided) continue;
    fork_on(s, i, undecided, results);
    return;
  }
  for (int i = 0; i < graph->outputs.count; i++)
    results[i] = look_up_output(s, graph->outputs.items[i].name);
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
      define(s, tensor->name, constant_argument(s, tensor, true));
  }
  s->graph = graph;
  s->order = fr_map_get_pointer(&importer->orders, graph);
  if (!s->order) s->order = fr_order_onnx_nodes(arena, graph);
  fr_map_put_pointer(arena, &importer->orders, graph, s->order);

  importer->depth++;
  walk_from(s, 0, results);
  importer->depth--;
}

void fr_walk_onnx_model(fr_onnx_importer *importer, const fr_argument *arguments,
                        fr_argument *results) {
  fr_arena *arena = importer->b->arena;
  const fr_onnx_model *model = importer->model;
  FR_EACH (function, &model->functions)
    fr_map_put_name(arena, &importer->functions,
                    function_key(arena, function->domain, function->name, function->overload),
                    function);
  frame outermost = {&model->opsets, .module = ""};
  scope s = {importer, &outermost, .place = importer->problems.file};
  walk_to_values(&s, model->graph, arguments, results);
  if (importer->passed_limit) complain(&s, FR_UNSUPPORTED, s.place, "%s", importer->passed_limit);
}
