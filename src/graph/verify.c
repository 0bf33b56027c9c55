// verify.c: checks what holds between nodes: order, scope, where symbols are defined, and bounds.
// The rules for a node by itself are in typing.c.
#include "graph/verify.h"

#include "base/report.h"
#include "graph/syntax.h"
#include "graph/text.h"
#include "graph/typing.h"

#include <string.h>

typedef struct {
  const fr_program *program;
  fr_arena *arena;
  fr_value *visible; // by id: the nodes that the present one may use
  bool *is_seen;     // by id
  fr_map definers;   // from each symbol that has been met to the node that defines it
  fr_map states;     // by name
  fr_value node;     // the present one
  fr_fault fault;
} verifier;

static bool FR_PRINTF(3, 4) require(verifier *v, bool holds, const char *format, ...) {
  if (holds || v->fault.problem) return !v->fault.problem;
  va_list arguments;
  va_start(arguments, format);
  v->fault = (fr_fault){.problem = fr_format_list(v->arena, format, arguments), .node = v->node};
  va_end(arguments);
  return false;
}

static bool has_id(const verifier *v, fr_value x) {
  return x && x->id >= 0 && x->id < v->program->node_count;
}

static bool is_visible(const verifier *v, fr_value x) {
  return has_id(v, x) && v->visible[x->id] == x;
}

// ---- Symbols

// A symbol can be used wherever the node that defines it can.
static bool is_defined(const verifier *v, fr_expr symbol) {
  return is_visible(v, fr_map_get_pointer(&v->definers, symbol));
}

static void define(verifier *v, fr_expr symbol, fr_value definer) {
  fr_map_put_pointer(v->arena, &v->definers, symbol, definer);
}

// Defines a size that an input gives or control flow changes. Nothing checks its range, but for the
// least value of an input's.
static void define_any_size(verifier *v, fr_expr size, fr_value definer) {
  bool is_input = definer->op == FR_PARAMETER && !definer->region->parent;
  bool is_new = size->kind == FR_EXPR_SYMBOL && !is_defined(v, size);
  if (!is_new)
    require(v, false, "size %s may change, so it must be a new symbol", fr_expr_text(size));
  require(v, (is_input ? size->low >= 0 : size->low == 0) && size->high >= FR_MAX_SIZE,
          "symbol %s must allow every size", size->name);
  define(v, size, definer);
}

typedef struct {
  verifier *v;
  const fr_shape *domain;
} formula_check;

static void check_atom(fr_expr atom, void *state) {
  formula_check *check = state;
  const fr_shape *domain = check->domain;
  if (atom->kind == FR_EXPR_SYMBOL)
    require(check->v, is_defined(check->v, atom), "symbol %s is not defined here", atom->name);
  if (atom->kind != FR_EXPR_VARIABLE) return;
  if (domain && atom->axis >= 0 && atom->axis < domain->rank && atom->a == domain->dim[atom->axis])
    return;
  require(check->v, false, "%s, which runs to %s, is not one of its indices", fr_expr_text(atom),
          fr_expr_text(atom->a));
}

static void check_formula(fr_expr formula, const fr_shape *domain, void *v) {
  fr_visit_atoms(formula, check_atom, &(formula_check){v, domain});
}

// ---- Nodes

static void check_bounds(verifier *v, fr_value node) {
  if (!node->is.map || fr_is_empty(fr_formula_domain(node))) return;
  const fr_shape *source = &node->in[0]->shape;
  for (int axis = 0; axis < source->rank; axis++) {
    fr_expr index = node->is.map[axis];
    if (index && fr_within(index, source->dim[axis]) != index)
      require(v, false, "index %s is not shown to be in range for an axis of size %s",
              fr_expr_text(index), fr_expr_text(source->dim[axis]));
  }
}

static void check_padding(verifier *v, fr_value pad) {
  for (int axis = 0; axis < pad->shape.rank; axis++) {
    fr_expr before = pad->is.before[axis];
    fr_expr after = fr_minus(fr_minus(pad->shape.dim[axis], pad->in[0]->shape.dim[axis]), before);
    require(v, before->high >= 0 && after->high >= 0, "its padding on axis %d is negative", axis);
  }
}

static void check_origin(verifier *v, fr_origin origin) {
  for (int i = 1; i < origin.count; i++)
    require(v, origin.ops[i - 1]->order < origin.ops[i]->order, "its sources are out of order");
}

static void define_input_sizes(verifier *v, fr_value input) {
  for (int axis = 0; axis < input->shape.rank; axis++) {
    fr_expr size = input->shape.dim[axis];
    bool is_symbol = size->kind == FR_EXPR_SYMBOL;
    require(v, is_symbol || fr_is_constant(size), "size %d must be a number or a symbol", axis);
    if (is_symbol && !is_defined(v, size)) define_any_size(v, size, input);
  }
}

static void define_branch_sizes(verifier *v, fr_value result) {
  const fr_region *const *branches = result->in[0]->is.regions;
  const fr_shape *yes = &branches[0]->results.items[result->is.index]->shape;
  const fr_shape *no = &branches[1]->results.items[result->is.index]->shape;
  for (int axis = 0; axis < result->shape.rank; axis++) {
    fr_expr size = result->shape.dim[axis];
    if (size != yes->dim[axis] || size != no->dim[axis]) define_any_size(v, size, result);
  }
}

// A size of a loop's parameter is new, or else the same on the way in and after each turn.
static void check_loop_sizes(verifier *v, fr_value loop) {
  const fr_region *body = loop->is.regions[0];
  for (int i = 0; i < loop->input_count; i++) {
    const fr_shape *shape = &body->parameters.items[i]->shape;
    for (int axis = 0; axis < shape->rank; axis++) {
      fr_expr size = shape->dim[axis];
      if (size != loop->in[i]->shape.dim[axis] || size != body->results.items[i]->shape.dim[axis])
        define_any_size(v, size, loop);
    }
  }
}

static void define_symbols(verifier *v, fr_value node) {
  if (node->op == FR_PARAMETER && !node->region->parent) define_input_sizes(v, node);
  if (node->op == FR_RESULT && node->in[0]->op == FR_IF) define_branch_sizes(v, node);
  if (node->op == FR_WHILE) check_loop_sizes(v, node);
  if (node->op != FR_READ_SIZE) return;
  fr_expr symbol = node->is.formula;
  require(v, !is_defined(v, symbol), "symbol %s is already defined", symbol->name);
  define(v, symbol, node);
}

static void check_region(verifier *v, const fr_region *region, const fr_region *parent);

static void check_node(verifier *v, fr_value node, const fr_region *region) {
  v->node = node;
  if (!require(v, has_id(v, node) && !v->is_seen[node->id], "its id is not its own")) return;
  v->is_seen[node->id] = true;
  require(v, node->region == region, "it belongs to another region");
  for (int i = 0; i < node->input_count; i++)
    require(v, is_visible(v, node->in[i]) && node->in[i]->id < node->id,
            "operand %d is not defined before it", i);
  if (v->fault.problem) return;
  fr_node copy = *node;
  const char *problem = fr_check_type(v->program, &copy, false, false);
  if (!require(v, !problem, "%s", problem ? problem : "")) return;
  check_origin(v, node->origin);

  v->visible[node->id] = node;
  define_symbols(v, node);
  fr_visit_formulas(node, check_formula, v);
  if (v->fault.problem) return;
  check_bounds(v, node);
  if (node->op == FR_PAD) check_padding(v, node);
  for (int i = 0; i < 2 && node->is.regions[i]; i++) {
    check_region(v, node->is.regions[i], region);
    v->node = node;
  }
}

// Its faults are those of the node that holds it.
static void check_region(verifier *v, const fr_region *region, const fr_region *parent) {
  fr_value holder = v->node;
  int parameter_count = 0;
  require(v, region->parent == parent, "a region has the wrong parent");
  for (int i = 0; i < region->nodes.count && !v->fault.problem; i++) {
    fr_value node = region->nodes.items[i];
    check_node(v, node, region);
    if (node->op != FR_PARAMETER) continue;
    int index = node->is.index;
    require(v,
            index >= 0 && index < region->parameters.count &&
                region->parameters.items[index] == node,
            "it is not parameter %d of its region", index);
    parameter_count++;
  }
  v->node = holder;
  require(v, parameter_count == region->parameters.count, "a parameter is not among the nodes");
  for (int i = 0; i < region->results.count; i++) {
    fr_value result = region->results.items[i];
    require(v, is_visible(v, result) && result->dtype, "result %d is no value in scope", i);
  }
  FR_EACH (node, &region->nodes)
    if (has_id(v, *node)) v->visible[(*node)->id] = NULL;
}

static void check_state(verifier *v, const fr_state *state, fr_value parameter) {
  const fr_state *first = fr_map_get_name(&v->states, state->name);
  if (!first) fr_map_put_name(v->arena, &v->states, state->name, first = state);
  require(v,
          first->dtype == parameter->dtype && fr_same_shape(&first->shape, &parameter->shape) &&
              fr_static_count(&parameter->shape) >= 0,
          "state '%s' must have one static type", state->name);
  require(v, !state->start || (state->dtype == FR_U64 && state->shape.rank == 0),
          "state that starts as %s must be u64[]", fr_start_names[state->start]);
}

static void check_ties(verifier *v, const fr_function *function) {
  const fr_values *parameters = &function->body->parameters, *results = &function->body->results;
  int result_count = fr_output_count(function);
  FR_EACH (tie, &function->ties) result_count += tie->result >= 0;
  require(v, result_count == results->count, "it has %d names and ties for %d results",
          result_count, results->count);
  FR_EACH (tie, &function->ties) {
    bool is_state = tie->parameter >= fr_input_count(function);
    if (!require(v, tie->parameter < parameters->count && is_state == (tie->state != NULL),
                 "its state must follow its inputs"))
      return;
    fr_value parameter = parameters->items[tie->parameter];
    require(v, fr_tie_of(function, tie->parameter) == tie, "parameter %d is tied twice",
            tie->parameter);
    if (tie->state) check_state(v, tie->state, parameter);
    if (tie->result < 0) continue;
    if (!require(v, tie->result >= fr_output_count(function) && tie->result < results->count,
                 "its updates must follow its results"))
      return;
    fr_value result = results->items[tie->result];
    require(v,
            result->dtype == parameter->dtype && fr_same_shape(&result->shape, &parameter->shape),
            "an update must have the type of parameter %d", tie->parameter);
  }
}

static void check_function(verifier *v, const fr_function *function) {
  const fr_region *body = function->body;
  for (const fr_function *other = v->program->functions.items; other < function; other++)
    require(v, strcmp(other->name, function->name) != 0, "another function has the same name");
  require(v, function->parameter_names.count == body->parameters.count,
          "it has %d names for %d parameters", function->parameter_names.count,
          body->parameters.count);
  check_ties(v, function);
  check_region(v, body, NULL);
}

fr_fault fr_find_fault(const fr_program *program) {
  verifier v = {.program = program, .arena = program->arena};
  v.visible = FR_NEW(v.arena, fr_value, program->node_count);
  v.is_seen = FR_NEW(v.arena, bool, program->node_count);
  FR_EACH (function, &program->functions) {
    check_function(&v, function);
    if (v.fault.problem) return (fr_fault){v.fault.problem, v.fault.node, function};
  }
  return v.fault;
}

fr_status fr_verify(const fr_program *program, fr_report *report) {
  fr_fault fault = fr_find_fault(program);
  if (!fault.problem) return FR_OK;
  fr_value node = fault.node;
  fr_text where = {.arena = program->arena};
  fr_print_quoted(&where, fault.function->name);
  if (node) {
    const char **labels = FR_NEW(program->arena, const char *, program->node_count + 1);
    fr_label_nodes(program, fault.function, labels);
    const char *label = node->id >= 0 && node->id < program->node_count ? labels[node->id] : NULL;
    fr_print(&where, label ? ", %%%s = " : ", %s", label ? label : "");
    fr_print(&where, "%s", (unsigned)node->op < FR_OP_COUNT ? fr_op_name(node->op) : "?");
  }
  return fr_fail(report, FR_INTERNAL, node && node->origin.count ? node->origin.ops[0]->place : "",
                 "invalid graph in function %s: %s", fr_text_string(&where), fault.problem);
}
