// reference.c: walks a function's nodes in order, runs control flow and effects, and frees each
// value after its last use.
#include "reference/reference.h"

#include "base/report.h"
#include "reference/compute.h"

#include <string.h>

static fr_status compute_copy(fr_run *run, fr_value node, const fr_array *const *in,
                              fr_array *out) {
  (void)run, (void)node;
  fr_array_write(in[0], out->data);
  return FR_OK;
}

static fr_computation *const computations[FR_OP_COUNT] = {
    [FR_IOTA] = fr_compute_iota,           [FR_VIEW] = fr_compute_view,
    [FR_GATHER] = fr_compute_gather,       [FR_PAD] = fr_compute_pad,
    [FR_CONCAT] = fr_compute_concat,       [FR_SCATTER] = fr_compute_scatter,
    [FR_TRANSFER] = compute_copy,          [FR_COPY] = compute_copy,
    [FR_REDUCE] = fr_compute_reduce,       [FR_SCAN] = fr_compute_scan,
    [FR_MATMUL] = fr_compute_matmul,       [FR_CONV] = fr_compute_conv,
    [FR_ATTENTION] = fr_compute_attention,
};

// Any node but a parameter, an effect or control flow.
static fr_status compute(fr_run *run, fr_value node, const fr_array *const *in, fr_array *out) {
  int64_t size[FR_MAX_RANK];
  for (int axis = 0; axis < node->shape.rank; axis++)
    size[axis] = fr_run_evaluate(run, node->shape.dim[axis], NULL);
  FR_TRY(fr_array_describe(run, node->dtype, node->shape.rank, size, out));
  if (node->op == FR_CONSTANT) {
    out->data = (char *)node->is.data;
    return FR_OK;
  }
  fr_computation *computation =
      fr_is_elementwise(node->op) ? fr_compute_elementwise : computations[node->op];
  if (!computation) return fr_run_fail(run, FR_INTERNAL, "cannot compute %s", fr_op_name(node->op));
  if (node->op != FR_VIEW) FR_TRY(fr_array_allocate(run, out));
  return computation(run, node, in, out);
}

// ---- Folding

// Memory that lasts until the run is freed.
static void *run_allocate(fr_run *run, int count, size_t size) {
  fr_array bytes = {.dtype = FR_U8, .count = count * (int64_t)size};
  return fr_array_allocate(run, &bytes) == FR_OK ? bytes.data : NULL;
}

static fr_status compute_with_operands(fr_run *run, fr_value node, fr_array *out) {
  fr_array *operands = run_allocate(run, node->input_count, sizeof(fr_array));
  const fr_array **in = run_allocate(run, node->input_count, sizeof(fr_array *));
  if (!operands || !in) return FR_NO_MEMORY;
  for (int i = 0; i < node->input_count; i++) {
    FR_TRY(compute_with_operands(run, node->in[i], &operands[i]));
    in[i] = &operands[i];
  }
  return compute(run, node, in, out);
}

bool fr_reference_fold(fr_arena *arena, fr_value node, void *out) {
  (void)arena;
  fr_run run = {0};
  fr_array result;
  bool succeeded = compute_with_operands(&run, node, &result) == FR_OK && !run.lacks_symbol;
  if (succeeded) fr_array_write(&result, out);
  fr_run_free(&run);
  return succeeded;
}

// ---- Lifetimes

// What the interpreter keeps for a node.
typedef struct slot {
  fr_array *values; // one, or the results of an if or a while
  int value_count;
  const fr_array **in;
  fr_value last_user;                  // in the node's own region; NULL if that region returns it
  struct slot *first_done, *next_done; // the list of the slots whose last user this node is
} slot;

typedef struct {
  fr_run run;
  fr_arena arena;
  slot *slots; // by node id
  const fr_program *program;
  const fr_region *body;
  const fr_tensor *inputs;
  fr_array *results;
} interpreter;

// The node that each enclosing region has reached, or NULL once it is at its results.
typedef struct position {
  const fr_region *region;
  fr_value node;
  const struct position *outer;
} position;

static void note_use(interpreter *it, fr_value value, const position *at) {
  while (at->outer && at->region != value->region) at = at->outer;
  it->slots[value->id].last_user = at->node;
}

static void plan_region(interpreter *it, const fr_region *region, const position *outer) {
  position at = {region, NULL, outer};
  FR_EACH (item, &region->nodes) {
    fr_value node = at.node = *item;
    slot *own = &it->slots[node->id];
    own->last_user = node;
    own->value_count = node->is.regions[0] ? node->is.regions[0]->results.count : 1;
    own->values = FR_NEW(&it->arena, fr_array, own->value_count);
    own->in = FR_NEW(&it->arena, const fr_array *, node->input_count);
    for (int i = 0; i < node->input_count; i++) {
      note_use(it, node->in[i], &at);
      own->in[i] = it->slots[node->in[i]->id].values;
    }
    for (int i = 0; i < 2 && node->is.regions[i]; i++) plan_region(it, node->is.regions[i], &at);
  }
  at.node = NULL;
  FR_EACH (result, &region->results) note_use(it, *result, &at);

  FR_EACH (item, &region->nodes) {
    slot *own = &it->slots[(*item)->id];
    if (!own->last_user) continue;
    slot *user = &it->slots[own->last_user->id];
    own->next_done = user->first_done;
    user->first_done = own;
  }
}

static void release_values(interpreter *it, slot *done) {
  for (int i = 0; i < done->value_count; i++) fr_array_release(&it->run, &done->values[i]);
}

// ---- Running

// Gives each size of `node` that is a bare symbol the value that it has in `array`.
static void bind_sizes(interpreter *it, fr_value node, const fr_array *array) {
  for (int axis = 0; axis < array->rank; axis++) {
    fr_expr size = node->shape.dim[axis];
    if (size->kind == FR_EXPR_SYMBOL) it->run.symbols[size->id] = array->size[axis];
  }
}

static fr_status check_guard(interpreter *it, const fr_attributes *guard) {
  if (fr_run_evaluate(&it->run, guard->condition, NULL)) return FR_OK;
  fr_text text = {.arena = &it->arena};
  const char *rest = guard->message;
  for (int i = 0; i < 2 && guard->shown[i]; i++) {
    const char *gap = strstr(rest, "{}");
    if (!gap) break;
    long long value = fr_run_evaluate(&it->run, guard->shown[i], NULL);
    fr_print(&text, "%.*s%lld", (int)(gap - rest), rest, value);
    rest = gap + 2;
  }
  return fr_run_fail(&it->run, FR_INVALID, "%s%s", fr_text_string(&text), rest);
}

static fr_status run_region(interpreter *it, const fr_region *region, fr_array *values);

static int64_t integer_in(const fr_array *scalar) {
  return fr_load_integer(scalar->dtype, scalar->data, 0);
}

static fr_status read_size(fr_run *run, fr_expr symbol, int64_t value) {
  run->symbols[symbol->id] = value;
  if (value >= symbol->low && value <= symbol->high) return FR_OK;
  return fr_run_fail(run, FR_INVALID, "size %lld is out of range", (long long)value);
}

static fr_status check_least_sizes(interpreter *it, fr_value parameter) {
  for (int axis = 0; axis < parameter->shape.rank; axis++) {
    fr_expr size = parameter->shape.dim[axis];
    if (size->kind != FR_EXPR_SYMBOL || it->run.symbols[size->id] >= size->low) continue;
    return fr_run_fail(&it->run, FR_INVALID,
                       "the size %s is %lld, but the model needs %lld or more", size->name,
                       (long long)it->run.symbols[size->id], (long long)size->low);
  }
  return FR_OK;
}

static fr_status run_while(interpreter *it, fr_value node, slot *own) {
  const fr_region *body = node->is.regions[0];
  for (int i = 0; i < node->input_count; i++) own->values[i] = fr_array_share(own->in[i]);
  while (integer_in(&own->values[0])) FR_TRY(run_region(it, body, own->values));
  for (int i = 0; i < node->input_count; i++)
    bind_sizes(it, body->parameters.items[i], &own->values[i]);
  return FR_OK;
}

static fr_status run_node(interpreter *it, fr_value node) {
  slot *own = &it->slots[node->id];
  it->run.node = node;
  switch (node->op) {
  case FR_PARAMETER: return check_least_sizes(it, node);
  case FR_GUARD: return check_guard(it, &node->is);
  case FR_READ_SIZE: return read_size(&it->run, node->is.formula, integer_in(own->in[0]));
  case FR_IF: return run_region(it, node->is.regions[integer_in(own->in[0]) ? 0 : 1], own->values);
  case FR_WHILE: return run_while(it, node, own);
  case FR_EXCHANGE:
    return fr_run_fail(&it->run, FR_UNSUPPORTED, "the reference cannot reach other ranks");
  case FR_RESULT:
    *own->values = fr_array_share(&own->in[0][node->is.index]);
    bind_sizes(it, node, own->values);
    return FR_OK;
  default: return compute(&it->run, node, own->in, own->values);
  }
}

// Takes over the arguments in `values`, and leaves the results there.
static fr_status run_region(interpreter *it, const fr_region *region, fr_array *values) {
  for (int i = 0; i < region->parameters.count; i++) {
    fr_value parameter = region->parameters.items[i];
    *it->slots[parameter->id].values = values[i];
    bind_sizes(it, parameter, &values[i]);
  }
  FR_EACH (node, &region->nodes) {
    FR_TRY(run_node(it, *node));
    for (slot *done = it->slots[(*node)->id].first_done; done; done = done->next_done)
      release_values(it, done);
  }
  for (int i = 0; i < region->results.count; i++)
    values[i] = fr_array_share(it->slots[region->results.items[i]->id].values);
  FR_EACH (result, &region->results)
    if ((*result)->region == region) release_values(it, &it->slots[(*result)->id]);
  return FR_OK;
}

static fr_status run_function(void *state) {
  interpreter *it = state;
  const fr_region *body = it->body;
  it->slots = FR_NEW(&it->arena, slot, it->program->node_count);
  it->run.symbols = FR_NEW(&it->arena, int64_t, it->program->pool->count + 1);
  plan_region(it, body, NULL);

  it->results = FR_NEW(&it->arena, fr_array, body->parameters.count + body->results.count);
  for (int i = 0; i < body->parameters.count; i++) {
    const fr_tensor *input = &it->inputs[i];
    FR_TRY(fr_array_describe(&it->run, input->dtype, input->rank, input->shape, &it->results[i]));
    it->results[i].data = input->data;
  }
  return run_region(it, body, it->results);
}

static void free_interpreter(void *state) {
  interpreter *it = state;
  fr_run_free(&it->run);
  fr_arena_free(&it->arena);
}

static fr_status export_result(fr_run *run, const fr_array *array, fr_arena *arena,
                               fr_tensor *result) {
  size_t bytes = (size_t)array->count * fr_dtype_size(array->dtype);
  FR_TRY(fr_run_check_memory(run, bytes));
  *result = (fr_tensor){.dtype = array->dtype, .rank = array->rank, .bytes = bytes};
  result->shape = FR_COPY(arena, int64_t, array->size, array->rank);
  result->data = FR_NEW(arena, char, bytes);
  fr_array_write(array, result->data);
  return FR_OK;
}

fr_status fr_reference_run(const fr_program *program, size_t function, const fr_tensor *inputs,
                           fr_tensor *results, fr_arena *arena, fr_report *report) {
  interpreter *it = FR_NEW(arena, interpreter, 1);
  const fr_region *body = program->functions.items[function].body;
  *it = (interpreter){.run.report = report, .program = program, .body = body, .inputs = inputs};
  fr_arena_defer(arena, free_interpreter, it); // in case `arena` runs out below

  fr_status status = fr_arena_run(&it->arena, run_function, it, report);
  for (int i = 0; status == FR_OK && i < body->results.count; i++) {
    it->run.node = body->results.items[i];
    status = export_result(&it->run, &it->results[i], arena, &results[i]);
  }
  free_interpreter(it);
  return status;
}
