// random_graph.c: grows a random graph step by step, and makes its leaves and inputs.
#include "random_maker.h"

#include "base/integer.h"
#include "graph/text.h"
#include "reference/scalar.h"

#include <math.h>
#include <string.h>

enum { MOST_ELEMENTS = 12000, MOST_IF_LARGE = 80000, LARGEST_COMPUTED_SIZE = 24 };

static uint64_t next_bits(fr_maker *m) {
  uint64_t bits = m->state += 0x9e3779b97f4a7c15;
  for (int round = 0; round < 2; round++) bits = (bits ^ bits >> 31) * 0xd6e8feb86659fd93;
  return bits ^ bits >> 32;
}

int fr_draw(fr_maker *m, int count) { return (int)(next_bits(m) % (uint64_t)count); }

fr_dtype fr_draw_dtype(fr_maker *m) {
  if (fr_one_in(m, 2)) return m->usual_dtype;
  return (fr_dtype)(FR_BOOL + fr_draw(m, fr_one_in(m, 3) ? FR_LAST_DTYPE : FR_F64));
}

// Around the widths of vectors and tiles, and in a large graph around those of blocks and tasks.
static int64_t pick_number(fr_maker *m) {
  static const int64_t small[] = {1, 1, 2, 2, 3, 3, 4, 5, 6, 7, 8};
  static const int64_t large[] = {9, 12, 13, 15, 16, 17, 24, 31, 32, 33, 48, 64, 65, 100, 130, 300};
  static const int64_t huge[] = {37, 128, 197, 256, 257, 384, 512, 513, 600, 1024, 1100, 4100};
  if (m->is_large && fr_one_in(m, 2)) return FR_DRAW_FROM(m, huge);
  return fr_one_in(m, 60) ? 0 : fr_one_in(m, 3) ? FR_DRAW_FROM(m, large) : FR_DRAW_FROM(m, small);
}

fr_expr fr_draw_size(fr_maker *m) {
  if (m->is_dynamic && fr_one_in(m, 3)) return FR_DRAW_FROM(m, m->symbols);
  return fr_size(&m->builder, pick_number(m));
}

static int symbol_number(const fr_maker *m, fr_expr e) {
  for (int i = 0; i < FR_RANDOM_SYMBOLS; i++)
    if (m->symbols[i] == e) return i;
  return -1;
}

typedef struct {
  const fr_maker *m;
  int call;
} binding;

static int64_t size_in_call(fr_expr symbol, void *state) {
  const binding *bound = state;
  int number = symbol_number(bound->m, symbol);
  return number < 0 ? LARGEST_COMPUTED_SIZE : bound->m->sizes[bound->call][number];
}

bool fr_is_affordable(fr_maker *m, const fr_shape *shape) {
  for (int call = 0; call < FR_RANDOM_CALLS; call++) {
    int64_t count = 1;
    for (int k = 0; k < shape->rank; k++) {
      int64_t size = fr_evaluate(shape->dim[k], size_in_call, &(binding){m, call});
      count = fr_saturating_mul(count, fr_max64(size, 1));
    }
    if (count > (m->is_large ? MOST_IF_LARGE : MOST_ELEMENTS)) return false;
  }
  return true;
}

static fr_wide pick_element(fr_maker *m, fr_dtype dtype, bool may_be_special) {
  static const double special[] = {NAN, INFINITY, -INFINITY, -0.0, 1e-40, 1e30, -3e9, 300};
  bool is_special = may_be_special && fr_one_in(m, 24);
  if (fr_is_float(dtype)) {
    if (is_special) return (fr_wide){.real = FR_DRAW_FROM(m, special)};
    if (fr_one_in(m, 8)) return (fr_wide){.real = 0.5 * (fr_draw(m, 13) - 6)};
    return (fr_wide){.real = ldexp((double)(int64_t)next_bits(m), -62)};
  }
  int64_t extremes[] = {fr_dtype_min(dtype), fr_dtype_max(dtype), (int64_t)next_bits(m)};
  if (dtype == FR_BOOL) return (fr_wide){.integer = fr_draw(m, 3) > 0};
  return (fr_wide){.integer = is_special ? FR_DRAW_FROM(m, extremes) : fr_draw(m, 13) - 3};
}

static void *pick_data(fr_maker *m, fr_dtype dtype, int64_t count, bool may_be_special) {
  size_t width = fr_dtype_size(dtype);
  char *data = fr_allocate(m->builder.arena, (size_t)count, width);
  for (size_t i = 0; i < (size_t)count; i++)
    fr_wide_store(dtype, data + i * width, pick_element(m, dtype, may_be_special));
  return data;
}

fr_value fr_new_leaf(fr_maker *m, fr_dtype dtype, const fr_shape *shape) {
  fr_builder *b = &m->builder;
  if (b->status != FR_OK || !fr_is_affordable(m, shape))
    return fr_reject(b, FR_INVALID, "too large");
  bool is_input = !b->region->parent && fr_one_in(m, 2);
  fr_shape own = *shape;
  fr_expr map[FR_MAX_RANK];
  fr_identity_index(shape, map);
  for (int k = 0; k < own.rank; k++) {
    if (fr_is_constant(own.dim[k]) || (is_input && symbol_number(m, own.dim[k]) >= 0)) continue;
    own.dim[k] = fr_size(b, 1 + fr_draw(m, 3));
    map[k] = fr_modulo(map[k], own.dim[k]);
  }
  fr_value leaf =
      is_input ? fr_parameter(b, dtype, &own)
               : fr_constant(b, dtype, &own, pick_data(m, dtype, fr_static_count(&own), false));
  return fr_same_shape(&own, shape) ? leaf : fr_view(b, leaf, shape, map);
}

fr_value fr_new_weights(fr_maker *m, fr_dtype dtype, const fr_shape *shape, fr_dtype holder) {
  fr_builder *b = &m->builder;
  int64_t count = fr_static_count(shape);
  if (b->status != FR_OK || count < 0 || count > MOST_IF_LARGE)
    return fr_reject(b, FR_INVALID, "too large");
  size_t width = fr_dtype_size(dtype);
  char *data = fr_allocate(b->arena, (size_t)count, width);
  for (size_t i = 0; i < (size_t)count; i++) {
    uint64_t held = 0;
    fr_wide any = {.integer = (int64_t)next_bits(m)};
    fr_wide_store(holder, &held, fr_is_float(holder) ? pick_element(m, holder, false) : any);
    fr_wide_store(dtype, data + i * width, fr_wide_load(holder, &held));
  }
  return fr_constant(b, dtype, shape, data);
}

// ---- The whole graph

static void start(fr_maker *m, fr_program *program) {
  fr_builder *b = &m->builder;
  fr_builder_start(b, program);
  b->is_literal = true;
  m->usual_dtype = FR_F32;
  m->usual_dtype = fr_one_in(m, 3) ? FR_F32 : fr_draw_dtype(m);
  m->is_dynamic = fr_one_in(m, 2);
  m->is_large = fr_one_in(m, 8);
  m->has_special_values = fr_one_in(m, 3);
  fr_shape every_symbol = {0};
  for (int i = 0; i < FR_RANDOM_SYMBOLS; i++) {
    m->symbols[i] = fr_symbol(b->pool, (char[]){(char)('a' + i), 0}, 0, FR_MAX_SIZE);
    fr_add_dim(b, &every_symbol, m->symbols[i]);
    for (int call = 0; call < FR_RANDOM_CALLS; call++)
      m->sizes[call][i] = fr_one_in(m, 16) ? 0 : fr_min64(pick_number(m), m->is_large ? 600 : 70);
  }
  fr_add_dim(b, &every_symbol, fr_size(b, 0)); // an input that only defines the symbols
  if (m->is_dynamic) fr_parameter(b, FR_BOOL, &every_symbol);
}

static fr_value pick_operand(fr_maker *m) {
  int count = m->values.count;
  if (count && !fr_one_in(m, 12))
    return m->values.items[fr_one_in(m, 4) ? fr_draw(m, count) : count - 1];
  fr_shape shape = {.rank = fr_one_in(m, 16) ? 0 : 1 + fr_draw(m, 4)};
  for (int k = 0; k < shape.rank; k++) shape.dim[k] = fr_draw_size(m);
  return fr_new_leaf(m, m->usual_dtype, &shape);
}

static void add_step(fr_maker *m) {
  fr_builder *b = &m->builder;
  fr_region *body = b->region;
  for (;;) {
    fr_region before = *body;
    fr_value operand = pick_operand(m);
    fr_value value = b->status == FR_OK ? fr_random_step(m, operand) : operand;
    if (b->status == FR_OK && fr_is_affordable(m, &value->shape)) {
      FR_PUSH(b->arena, &m->values, value);
      return;
    }
    fr_builder_clear(b);
    *body = before;
  }
}

static bool is_used(const fr_region *region, fr_value value) {
  FR_EACH (node, &region->nodes)
    for (int i = 0; i < (*node)->input_count; i++)
      if ((*node)->in[i] == value) return true;
  return false;
}

static fr_tensor *pick_inputs(fr_maker *m, const fr_values *parameters, int call) {
  fr_tensor *inputs = FR_NEW(m->builder.arena, fr_tensor, parameters->count);
  for (int i = 0; i < parameters->count; i++) {
    fr_value parameter = parameters->items[i];
    int64_t *sizes = FR_NEW(m->builder.arena, int64_t, parameter->shape.rank), count = 1;
    for (int k = 0; k < parameter->shape.rank; k++) {
      sizes[k] = fr_evaluate(parameter->shape.dim[k], size_in_call, &(binding){m, call});
      count *= sizes[k];
    }
    // Each input has its own stream, so that its data does not depend on the steps after it.
    m->state = (uint64_t)(parameter->id * FR_RANDOM_CALLS + call) << 32;
    void *data = pick_data(m, parameter->dtype, count, m->has_special_values);
    inputs[i] = (fr_tensor){parameter->dtype, parameter->shape.rank, sizes, data,
                            .bytes = (size_t)count * fr_dtype_size(parameter->dtype)};
  }
  return inputs;
}

// An input that `value` could be left in, and that nothing else is, or -1.
static int pick_tie(fr_maker *m, const fr_function *function, fr_value value) {
  FR_EACH (parameter, &function->body->parameters)
    if (*parameter != value && (*parameter)->dtype == value->dtype &&
        fr_same_shape(&(*parameter)->shape, &value->shape) &&
        !fr_tie_of(function, (*parameter)->is.index) && fr_one_in(m, 2))
      return (*parameter)->is.index;
  return -1;
}

static void update_some_inputs(fr_maker *m, fr_function *function) {
  fr_arena *arena = m->builder.arena;
  for (int i = m->values.count - 1; i >= 0; i--) {
    int parameter = pick_tie(m, function, m->values.items[i]);
    if (parameter < 0) continue;
    FR_PUSH(arena, &function->ties, (fr_tie){parameter, .result = function->body->results.count});
    FR_PUSH(arena, &function->body->results, m->values.items[i]);
  }
}

static fr_random_graph with_inputs(fr_maker *m, fr_program *program) {
  fr_random_graph graph = {.program = program};
  for (int call = 0; call < FR_RANDOM_CALLS; call++)
    graph.inputs[call] = pick_inputs(m, &program->functions.items[0].body->parameters, call);
  return graph;
}

fr_random_graph fr_make_random_graph(fr_arena *arena, uint64_t seed, int steps, bool only_last) {
  fr_program *program = fr_program_create(arena, NULL);
  fr_maker m = {.state = seed * 0x2545f4914f6cdd1d};
  start(&m, program);
  bool has_updates = fr_one_in(&m, 6);
  for (int step = 0; step < steps; step++) add_step(&m);

  fr_function function = {.name = "main", .body = m.builder.region};
  for (int i = only_last ? steps - 1 : 0; i < steps; i++) {
    fr_value value = m.values.items[i];
    if (i < steps - 1 && is_used(function.body, value) && !fr_one_in(&m, 8)) continue;
    FR_PUSH(arena, &function.body->results, value);
    FR_PUSH(arena, &function.result_names, fr_format(arena, "step%d", i));
  }
  if (has_updates && !only_last) update_some_inputs(&m, &function);
  for (int i = 0; i < function.body->parameters.count; i++)
    FR_PUSH(arena, &function.parameter_names, fr_format(arena, "x%d", i));
  fr_remove_dead_nodes(program, function.body);
  FR_PUSH(arena, &program->functions, function);
  return with_inputs(&m, program);
}

fr_random_graph fr_read_random_graph(fr_arena *arena, const char *text,
                                     const int64_t sizes[FR_RANDOM_CALLS][FR_RANDOM_SYMBOLS]) {
  fr_program *program = fr_program_create(arena, NULL);
  fr_bytes bytes = {(const unsigned char *)text, strlen(text)};
  if (fr_parse_program(program, bytes, "test", NULL) != FR_OK) return (fr_random_graph){0};
  fr_maker m = {.builder.arena = arena, .has_special_values = true};
  memcpy(m.sizes, sizes, sizeof m.sizes);
  FR_EACH (parameter, &program->functions.items[0].body->parameters) {
    for (int k = 0; k < (*parameter)->shape.rank; k++) {
      fr_expr size = (*parameter)->shape.dim[k];
      if (size->kind == FR_EXPR_SYMBOL) m.symbols[size->name[0] - 'a'] = size;
    }
  }
  return with_inputs(&m, program);
}
