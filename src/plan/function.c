// function.c: walks a function in order, and plans each stored value, guard and piece of control
// flow.
#include "base/integer.h"
#include "base/report.h"
#include "graph/intern.h"
#include "graph/views.h"
#include "plan/planner.h"
#include "plan/slots.h"
#include "plan/updates.h"

typedef struct {
  fr_planner *p;
  const fr_values *results;
  fr_map result_numbers; // a stored value to the int * of the result that it can be written to
  fr_map in_place;       // the scatters that update their first operand's own memory
  fr_map slots;          // see fr_find_slots
  fr_map homes;          // see fr_find_updates and start_at_home
  bool *is_delivered;    // for each result
} walk;

static fr_status plan_region(walk *w, const fr_region *region);

// Where each of a kernel's buffers must start, in bytes.
static int alignment_of(const fr_planner *p) { return p->machine->gpu ? FR_GPU_ALIGNMENT : 1; }

static fr_storage allocate(fr_planner *p, fr_value value) {
  fr_storage storage = fr_new_temporary(p, value->dtype, &value->shape);
  fr_reserve(p, storage, value->dtype, &value->shape);
  return storage;
}

static fr_storage result_storage(walk *w, int number) {
  const fr_shape *shape = &w->results->items[number]->shape;
  for (int k = 0; k < shape->rank; k++) fr_size_operand(w->p, shape->dim[k]);
  uint32_t slot = fr_new_slot(w->p);
  fr_add_step(w->p, (fr_step){FR_STEP_RESULT, slot, .number = (uint32_t)number});
  w->is_delivered[number] = true;
  return (fr_storage){.place.slot = slot};
}

static fr_status copy(fr_planner *p, fr_value value, fr_storage to, fr_value on_behalf) {
  return fr_launch(p, (fr_job){.value = value}, to, on_behalf);
}

// The host gets its memory when the first thing in it is computed.
static fr_storage storage_in(fr_planner *p, fr_value host, fr_expr start) {
  if (!fr_map_get_pointer(&p->storage, host)) fr_keep(p, host, allocate(p, host));
  fr_storage storage = fr_storage_of(p, host);
  storage.place.offset += start->constant * (int64_t)fr_dtype_size(host->dtype);
  return storage;
}

// Copies the pieces that were not computed in place.
static fr_status plan_concat(walk *w, fr_value node) {
  fr_planner *p = w->p;
  fr_expr start = fr_int(p->pool, 0);
  for (int i = 0; i < node->input_count; i++) {
    fr_value piece = node->in[i];
    const fr_slot *own =
        fr_map_get_pointer(&w->slots, p->is_stored[piece->id] ? piece : fr_under_reshape(piece));
    fr_slot slot = fr_slot_in(&w->slots, node, start);
    start = fr_plus(start, piece->shape.dim[node->is.axis]);
    if (own && own->concat == node && own->piece == i) continue;
    // The part of the start that is a number stays out of the kernel, which many can then share.
    int64_t known = fr_size_if_known(slot.start);
    int64_t step = fr_max64(alignment_of(p) / (int64_t)fr_dtype_size(node->dtype), 1);
    fr_expr number = fr_int(p->pool, known - known % step);
    slot.layout.offset = fr_minus(slot.start, number);
    FR_TRY(fr_launch(p, (fr_job){piece, .layout = slot.layout}, storage_in(p, slot.host, number),
                     node));
  }
  return FR_OK;
}

static fr_storage choose_storage(walk *w, fr_value node) {
  fr_planner *p = w->p;
  const int *number = fr_map_get_pointer(&w->result_numbers, node);
  const fr_slot *slot = fr_map_get_pointer(&w->slots, node);
  fr_value home = fr_map_get_pointer(&w->homes, node);
  if (home) {
    fr_reserve(p, fr_storage_of(p, home), home->dtype, &home->shape);
    return fr_storage_of(p, home);
  }
  if (fr_map_get_pointer(&w->in_place, node)) return fr_storage_of(p, node->in[0]);
  if (number) return result_storage(w, *number);
  if (!slot) return storage_in(p, node, fr_int(p->pool, 0));
  fr_map_put_pointer(p->arena, &p->layouts, node, &slot->layout);
  return storage_in(p, slot->host, slot->start);
}

static fr_status plan_value(walk *w, fr_value node) {
  fr_planner *p = w->p;
  fr_storage storage = choose_storage(w, node);
  fr_keep(p, node, storage);
  if (node->op == FR_CONCAT) return plan_concat(w, node);
  if (node->op == FR_SCATTER && !fr_map_get_pointer(&w->in_place, node))
    FR_TRY(copy(p, node->in[0], storage, node));
  fr_job job = {node, .is_definition = true, .layouts = &p->layouts};
  job.layout = fr_layout_of(&job, node);
  return fr_launch(p, job, storage, node);
}

// Memory that holds all of `x` densely: its own, or else a copy's.
static fr_status dense_storage(fr_planner *p, fr_value x, fr_value on_behalf, fr_storage *storage) {
  fr_value source = fr_under_reshape(x);
  bool is_dense = p->is_stored[source->id] && !fr_map_get_pointer(&p->layouts, source);
  *storage = is_dense ? fr_storage_of(p, source) : allocate(p, x);
  return is_dense ? FR_OK : copy(p, x, *storage, on_behalf);
}

static fr_status plan_exchange(fr_planner *p, fr_value node) {
  fr_storage buffers[3];
  for (int i = 0; i < 2; i++) FR_TRY(dense_storage(p, node->in[i], node, &buffers[i]));
  buffers[2] = allocate(p, node);
  fr_keep(p, node, buffers[2]);
  fr_add_exchange(p, node, buffers);
  return FR_OK;
}

// Puts the value of a scalar in a slot.
static fr_status fetch(fr_planner *p, fr_value scalar, uint32_t slot, fr_value on_behalf) {
  if (scalar->op == FR_IOTA) {
    fr_add_step(p, (fr_step){FR_STEP_SET, slot, .size = scalar->is.formula});
    return FR_OK;
  }
  fr_storage storage;
  FR_TRY(dense_storage(p, scalar, on_behalf, &storage));
  fr_read_scalar(p, storage, scalar->dtype, slot);
  return FR_OK;
}

// ---- Control flow. Each value that leaves a region, or goes round a loop, has a home: a
// temporary with the shape of an FR_RESULT or of the loop's parameter.

// Gives the symbols in each home's shape the sizes of its value, all at once.
static void set_sizes(fr_planner *p, const fr_value *homes, const fr_value *values, int count) {
  FR_VEC(fr_step) moves = {0};
  for (int i = 0; i < count; i++) {
    for (int k = 0; homes[i] && k < homes[i]->shape.rank; k++) {
      fr_expr symbol = homes[i]->shape.dim[k], size = values[i]->shape.dim[k];
      if (symbol == size) continue;
      uint32_t held = fr_new_slot(p);
      fr_add_step(p, (fr_step){FR_STEP_SET, held, .size = size});
      FR_PUSH(p->arena, &moves,
              (fr_step){FR_STEP_MOVE, fr_size_operand(p, symbol).slot, .source.slot = held});
    }
  }
  FR_EACH (move, &moves) fr_add_step(p, *move);
}

static fr_status send_home(fr_planner *p, const fr_value *homes, const fr_value *values, int count,
                           fr_value control) {
  set_sizes(p, homes, values, count);
  for (int i = 0; i < count; i++) {
    if (!homes[i]) continue;
    fr_reserve(p, fr_storage_of(p, homes[i]), homes[i]->dtype, &homes[i]->shape);
    FR_TRY(copy(p, values[i], fr_storage_of(p, homes[i]), control));
  }
  return FR_OK;
}

// Gives the homes that values must be sent to: not those that lie in a tied parameter's memory,
// which have theirs already.
static const fr_value *make_homes(walk *w, const fr_value *homes, int count) {
  fr_planner *p = w->p;
  fr_value *own = FR_COPY(p->arena, fr_value, homes, count);
  for (int i = 0; i < count; i++) {
    fr_value parameter = homes[i] ? fr_map_get_pointer(&w->homes, homes[i]) : NULL;
    if (parameter) {
      fr_keep(p, homes[i], fr_storage_of(p, parameter));
      own[i] = NULL;
    } else if (homes[i]) {
      fr_keep(p, homes[i], fr_new_temporary(p, homes[i]->dtype, &homes[i]->shape));
    }
  }
  return own;
}

// A branch's own value is computed straight into its home, if that has the same shape.
// Gives the homes that are left to fill.
static const fr_value *start_at_home(walk *w, const fr_region *branch, const fr_value *homes) {
  fr_planner *p = w->p;
  fr_value *left = FR_COPY(p->arena, fr_value, homes, branch->results.count);
  for (int i = 0; i < branch->results.count; i++) {
    fr_value x = branch->results.items[i], home = homes[i];
    bool is_own = x->region == branch && p->is_stored[x->id] && !x->is_fixed &&
                  x->op > FR_CONSTANT && x->op < FR_GUARD && x->op != FR_CONCAT;
    if (!home || !is_own || !fr_same_shape(&x->shape, &home->shape) ||
        fr_map_get_pointer(&w->homes, x))
      continue;
    fr_map_put_pointer(p->arena, &w->homes, x, home);
    left[i] = NULL;
  }
  return left;
}

static fr_status plan_if(walk *w, const fr_value *node, const fr_value *end) {
  fr_planner *p = w->p;
  int count = (*node)->is.regions[0]->results.count;
  fr_value *homes = FR_NEW(p->arena, fr_value, count);
  for (const fr_value *later = node + 1; later < end; later++)
    if ((*later)->op == FR_RESULT && (*later)->in[0] == *node) homes[(*later)->is.index] = *later;
  uint32_t condition = fr_new_slot(p);
  FR_TRY(fetch(p, (*node)->in[0], condition, *node));
  const fr_value *own = make_homes(w, homes, count);
  for (int i = 0; i < 2; i++) {
    const fr_region *branch = (*node)->is.regions[i];
    fr_add_step(p, (fr_step){i ? FR_STEP_ELSE : FR_STEP_IF, .slot = condition});
    const fr_value *left = start_at_home(w, branch, own);
    FR_TRY(plan_region(w, branch));
    FR_TRY(send_home(p, left, branch->results.items, count, *node));
  }
  fr_add_step(p, (fr_step){.kind = FR_STEP_END});
  return FR_OK;
}

static int count_uses(const fr_region *region, fr_value x) {
  int uses = 0;
  FR_EACH (result, &region->results) uses += *result == x;
  FR_EACH (node, &region->nodes) {
    for (int i = 0; i < (*node)->input_count; i++) uses += (*node)->in[i] == x;
    for (int i = 0; i < 2 && (*node)->is.regions[i]; i++)
      uses += count_uses((*node)->is.regions[i], x);
  }
  return uses;
}

// A value that each turn only writes a part of, as a stacked output is, never moves.
static void find_updates_in_place(walk *w, const fr_region *body) {
  for (int i = 0; i < body->results.count; i++) {
    fr_value home = body->parameters.items[i], next = body->results.items[i];
    if (next->op == FR_SCATTER && next->in[0] == home && count_uses(body, home) == 1)
      fr_map_put_pointer(w->p->arena, &w->in_place, next, home);
  }
}

// A turn's results may read any of its parameters, so all are set aside before one goes home.
static fr_status carry_round(walk *w, const fr_region *body, fr_value loop) {
  fr_planner *p = w->p;
  int count = body->results.count;
  const fr_value *homes = body->parameters.items, *values = body->results.items;
  fr_storage *aside = FR_NEW(p->arena, fr_storage, count);
  bool *stays = FR_NEW(p->arena, bool, count);
  for (int i = 0; i < count; i++) {
    stays[i] = values[i] == homes[i] || fr_map_get_pointer(&w->homes, homes[i]) ||
               fr_map_get_pointer(&w->in_place, values[i]) == homes[i];
    if (stays[i]) continue;
    bool is_own = p->is_stored[values[i]->id] && values[i]->op != FR_PARAMETER &&
                  !fr_map_get_pointer(&p->layouts, values[i]); // it will be read as dense
    aside[i] = is_own ? fr_storage_of(p, values[i]) : allocate(p, values[i]);
    if (!is_own) FR_TRY(copy(p, values[i], aside[i], loop));
  }
  set_sizes(p, homes, values, count);
  for (int i = 0; i < count; i++) {
    if (stays[i]) continue;
    // With the sizes set, the parameter describes what was set aside, and stands for it here.
    fr_storage home = fr_storage_of(p, homes[i]);
    fr_reserve(p, home, homes[i]->dtype, &homes[i]->shape);
    fr_keep(p, homes[i], aside[i]);
    FR_TRY(copy(p, homes[i], home, loop));
    fr_keep(p, homes[i], home);
  }
  return FR_OK;
}

static fr_status plan_while(walk *w, fr_value loop) {
  fr_planner *p = w->p;
  const fr_region *body = loop->is.regions[0];
  const fr_value *homes = body->parameters.items;
  FR_TRY(send_home(p, make_homes(w, homes, loop->input_count), loop->in, loop->input_count, loop));
  int start = fr_now(p);
  uint32_t condition = fr_new_slot(p);
  fr_add_step(p, (fr_step){.kind = FR_STEP_LOOP});
  fr_read_scalar(p, fr_storage_of(p, homes[0]), FR_BOOL, condition);
  fr_add_step(p, (fr_step){FR_STEP_WHILE, .slot = condition});
  find_updates_in_place(w, body);
  FR_TRY(plan_region(w, body));
  FR_TRY(carry_round(w, body, loop));
  // What was made before the loop and is used in it must last for every turn.
  FR_EACH (temporary, &p->temporaries)
    if ((*temporary)->first < start && (*temporary)->last >= start) (*temporary)->last = fr_now(p);
  fr_add_step(p, (fr_step){.kind = FR_STEP_END});
  return FR_OK;
}

// ---- Regions and functions

// Kernels rely on the symbol's range. The conditions are raw, since that range would prove them.
static fr_status plan_read_size(fr_planner *p, fr_value node) {
  fr_expr size = node->is.formula;
  FR_TRY(fetch(p, node->in[0], fr_size_operand(p, size).slot, node));
  fr_expr fits = fr_int(size->pool, 1);
  if (size->low > INT64_MIN) fits = fr_raw_atom(FR_EXPR_NONNEG, fr_minus(size, size->low), NULL);
  if (size->high < INT64_MAX)
    fits = fr_times(
        fits, fr_raw_atom(FR_EXPR_NONNEG, fr_minus(fr_int(size->pool, size->high), size), NULL));
  fr_add_step(p,
              (fr_step){FR_STEP_GUARD, .number = fr_add_fault(p, node, "size {} is out of range"),
                        .size = fits, .shown = {size}});
  return FR_OK;
}

static void plan_least_sizes(fr_planner *p, fr_value input) {
  for (int k = 0; k < input->shape.rank && !input->region->parent; k++) {
    fr_expr size = input->shape.dim[k];
    if (fr_is_constant(size) || size->low == 0) continue;
    fr_expr least = fr_int(size->pool, size->low);
    const char *message =
        fr_format(p->arena, "the size %s is {}, but the model needs {} or more", size->name);
    fr_add_step(p, (fr_step){FR_STEP_GUARD, .number = fr_add_fault(p, input, message),
                             .size = fr_raw_atom(FR_EXPR_NONNEG, fr_minus(size, least), NULL),
                             .shown = {size, least}});
  }
}

static fr_status plan_node(walk *w, const fr_value *item, const fr_value *end) {
  fr_planner *p = w->p;
  fr_value node = *item;
  switch (node->op) {
  case FR_PARAMETER: plan_least_sizes(p, node); return FR_OK;
  case FR_CONSTANT:
  case FR_OUTSIDE: return FR_OK;
  case FR_GUARD:
    fr_add_step(p, (fr_step){FR_STEP_GUARD, .number = fr_add_fault(p, node, node->is.message),
                             .size = node->is.condition,
                             .shown = {node->is.shown[0], node->is.shown[1]}});
    return FR_OK;
  case FR_READ_SIZE: return plan_read_size(p, node);
  case FR_EXCHANGE: return plan_exchange(p, node);
  case FR_IF: return plan_if(w, item, end);
  case FR_WHILE: return plan_while(w, node);
  case FR_RESULT:
    if (node->in[0]->op == FR_WHILE)
      fr_keep(p, node,
              fr_storage_of(p, node->in[0]->is.regions[0]->parameters.items[node->is.index]));
    return FR_OK;
  default:
    return p->is_stored[node->id] && !(p->weights && node->is_fixed) ? plan_value(w, node) : FR_OK;
  }
}

static fr_status plan_region(walk *w, const fr_region *region) {
  if (region->parent)
    fr_find_slots(w->p->arena, region, w->p->is_stored, alignment_of(w->p), &w->slots);
  FR_EACH (node, &region->nodes)
    FR_TRY(plan_node(w, node, region->nodes.items + region->nodes.count));
  return FR_OK;
}

// A value is computed straight into a result that reshapes it, if that shape is known by then.
static void match_results(walk *w, int count) {
  for (int i = count - 1; i >= 0; i--) {
    fr_value result = w->results->items[i], source = fr_under_reshape(result);
    if (fr_has_symbols_of(&source->shape, &result->shape))
      fr_map_put_pointer(w->p->arena, &w->result_numbers, source, FR_COPY(w->p->arena, int, &i, 1));
  }
}

static uint64_t static_bytes(const fr_values *values) {
  uint64_t total = 0;
  FR_EACH (value, values)
    total +=
        (uint64_t)fr_max64(fr_static_count(&(*value)->shape), 0) * fr_dtype_size((*value)->dtype);
  return total;
}

static fr_storage parameter_storage(const fr_planner *p, const fr_function *function, int number) {
  const fr_tie *tie = fr_tie_of(function, number);
  if (!tie || !tie->state)
    return (fr_storage){.place.slot = FR_SLOT_FIRST_INPUT + (uint32_t)number};
  const fr_tables *tables = &p->plan->tables;
  uint64_t offset = tables->states.items[fr_state_number(tables, tie->state)].offset;
  return (fr_storage){.place = {(int64_t)offset, .slot = FR_SLOT_STATE}};
}

// Copies the updates that were not computed in place. One that is another tied parameter as it
// came in is set aside first.
static fr_status write_back(walk *w, const fr_function *function) {
  fr_planner *p = w->p;
  FR_EACH (tie, &function->ties) {
    fr_value x = tie->result < 0 ? NULL : fr_under_reshape(w->results->items[tie->result]);
    if (!x || x->op != FR_PARAMETER || !fr_tie_of(function, x->is.index)) continue;
    fr_storage aside = allocate(p, x);
    FR_TRY(copy(p, x, aside, x));
    fr_keep(p, x, aside);
  }
  FR_EACH (tie, &function->ties) {
    fr_value x = tie->result < 0 ? NULL : fr_under_reshape(w->results->items[tie->result]);
    if (x && fr_map_get_pointer(&w->homes, x) != function->body->parameters.items[tie->parameter])
      FR_TRY(copy(p, x, parameter_storage(p, function, tie->parameter), x));
  }
  return FR_OK;
}

static fr_status plan_function(fr_planner p, const fr_program *program,
                               const fr_function *function) {
  const fr_region *body = function->body;
  fr_tables *tables = &p.plan->tables;
  fr_add_signature(tables, function, &p.program.slots);
  fr_function_record *record = &tables->functions.items[tables->functions.count - 1];
  record->first_launch = (uint32_t)tables->launches.count;
  record->live_bytes = static_bytes(&body->parameters) + static_bytes(&body->results);
  for (int i = 0; i < body->parameters.count; i++)
    fr_keep(&p, body->parameters.items[i], parameter_storage(&p, function, i));
  walk w = {&p, &body->results, .is_delivered = FR_NEW(p.arena, bool, body->results.count)};
  match_results(&w, fr_output_count(function));
  fr_find_slots(p.arena, body, p.is_stored, alignment_of(&p), &w.slots);
  fr_find_updates(program, function, p.is_stored, &w.slots, &w.homes, &w.in_place);
  FR_TRY(plan_region(&w, body));
  for (int i = 0; i < fr_output_count(function); i++)
    if (!w.is_delivered[i])
      FR_TRY(copy(&p, body->results.items[i], result_storage(&w, i), body->results.items[i]));
  FR_TRY(write_back(&w, function));
  return fr_finish_function(&p, record);
}

static fr_planner start_plan(const fr_program *program, const bool *is_stored,
                             const fr_machine *machine, fr_plan *plan, fr_report *report) {
  *plan = (fr_plan){0};
  fr_tables_start(&plan->tables, program->arena);
  return (fr_planner){program->arena, program->pool, machine, is_stored, plan, .report = report};
}

fr_status fr_plan_program(const fr_program *program, const bool *is_stored,
                          const fr_machine *machine, fr_plan *plan, fr_weights *weights,
                          fr_report *report) {
  fr_planner p = start_plan(program, is_stored, machine, plan, report);
  p.weights = weights;
  fr_start_weights(program, weights);
  FR_EACH (function, &program->functions) FR_TRY(plan_function(p, program, function));
  return FR_OK;
}

fr_status fr_plan_preparation(const fr_program *program, const fr_function *function,
                              const bool *is_stored, const fr_machine *machine, fr_plan *plan,
                              fr_report *report) {
  return plan_function(start_plan(program, is_stored, machine, plan, report), program, function);
}
