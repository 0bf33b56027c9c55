// excerpt.c: finds the nodes behind some values, and copies them one for one.
#include "verify/excerpt.h"

#include "graph/builder.h"
#include "reference/reference.h"

#include <stdlib.h>

typedef struct {
  fr_builder builder;
  const fr_surroundings *around;
  fr_function function;
  fr_tensors inputs;
  fr_map symbols; // those that have been read
} copier;

fr_tensor fr_tensor_like(fr_arena *arena, const fr_surroundings *around, fr_value x) {
  int64_t *sizes = FR_NEW(arena, int64_t, x->shape.rank);
  size_t bytes = fr_dtype_size(x->dtype);
  for (int k = 0; k < x->shape.rank; k++) {
    sizes[k] = fr_evaluate(x->shape.dim[k], around->size_of, around->state);
    bytes *= (size_t)sizes[k];
  }
  return (fr_tensor){x->dtype, x->shape.rank, sizes, .bytes = bytes};
}

static fr_value add_input(copier *c, fr_tensor tensor) {
  fr_builder *b = &c->builder;
  fr_shape shape = fr_static_shape(b, tensor.rank, tensor.shape);
  FR_PUSH(b->arena, &c->function.parameter_names, fr_format(b->arena, "input%d", c->inputs.count));
  FR_PUSH(b->arena, &c->inputs, tensor);
  return fr_parameter(b, tensor.dtype, &shape);
}

static void read_symbol(fr_expr atom, void *state) {
  copier *c = state;
  fr_builder *b = &c->builder;
  if (atom->kind != FR_EXPR_SYMBOL || fr_map_get_pointer(&c->symbols, atom)) return;
  fr_map_put_pointer(b->arena, &c->symbols, atom, atom);
  int64_t size = c->around->size_of(atom, c->around->state);
  fr_value scalar = add_input(
      c, (fr_tensor){FR_I64, .data = FR_COPY(b->arena, int64_t, &size, 1), .bytes = sizeof size});
  fr_emit(b, &(fr_node){FR_READ_SIZE, .input_count = 1, .in = &scalar, .is.formula = atom});
}

static void read_symbols(copier *c, const fr_expr *formulas, int count) {
  for (int i = 0; formulas && i < count; i++)
    if (formulas[i]) fr_visit_atoms(formulas[i], read_symbol, c);
}

static fr_value stand_in(copier *c, fr_value x, const fr_tensor *tensor) {
  fr_builder *b = &c->builder;
  if (x->is_fixed) return fr_constant(b, x->dtype, &x->shape, tensor->data);
  fr_value input = add_input(c, *tensor);
  if (fr_same_shape(&input->shape, &x->shape)) return input;
  fr_expr index[FR_MAX_RANK];
  fr_identity_index(&x->shape, index);
  return fr_view(b, input, &x->shape, index);
}

static fr_value copy_node(copier *c, fr_value x, const fr_map *copies) {
  const fr_attributes *is = &x->is;
  read_symbols(c, &is->formula, 1);
  read_symbols(c, is->before, x->shape.rank);
  if (is->map) read_symbols(c, is->map, x->in[0]->shape.rank);
  if (is->conv) read_symbols(c, is->conv->before, x->shape.rank - 2);
  fr_value *operands = FR_NEW(c->builder.arena, fr_value, x->input_count);
  for (int i = 0; i < x->input_count; i++) operands[i] = fr_map_get_pointer(copies, x->in[i]);
  fr_node node = *x;
  node.in = operands;
  return fr_emit(&c->builder, &node);
}

static int by_id(const void *a, const void *b) {
  return (*(const fr_value *)a)->id - (*(const fr_value *)b)->id;
}

static void reach(fr_arena *arena, fr_values *reached, fr_map *seen, fr_value x) {
  if (fr_map_get_pointer(seen, x)) return;
  fr_map_put_pointer(arena, seen, x, x);
  FR_PUSH(arena, reached, x);
}

// Each comes after its operands.
static fr_values nodes_behind(fr_arena *arena, const fr_surroundings *around,
                              const fr_value *wanted, int count) {
  fr_values reached = {0};
  fr_map seen = {0};
  for (int i = 0; i < count; i++) reach(arena, &reached, &seen, wanted[i]);
  for (int n = 0; n < reached.count; n++) {
    fr_value x = reached.items[n];
    if (fr_map_get_pointer(&around->values, x)) continue;
    for (int i = 0; i < x->input_count; i++) reach(arena, &reached, &seen, x->in[i]);
  }
  if (reached.count) qsort((void *)reached.items, (size_t)reached.count, sizeof(fr_value), by_id);
  return reached;
}

fr_excerpt fr_excerpt_of(fr_arena *arena, const fr_surroundings *around, const fr_value *wanted,
                         int count) {
  fr_program *program = FR_NEW(arena, fr_program, 1);
  *program = (fr_program){arena, around->program->pool, .fold = around->program->fold};
  copier c = {.around = around};
  fr_builder_start(&c.builder, program);
  c.builder.is_literal = true;
  c.function = (fr_function){"main", .body = c.builder.region};

  fr_values nodes = nodes_behind(arena, around, wanted, count);
  fr_map copies = {0};
  FR_EACH (node, &nodes) {
    const fr_tensor *given = fr_map_get_pointer(&around->values, *node);
    read_symbols(&c, (*node)->shape.dim, (*node)->shape.rank);
    fr_map_put_pointer(arena, &copies, *node,
                       given ? stand_in(&c, *node, given) : copy_node(&c, *node, &copies));
  }
  fr_value *results = FR_NEW(arena, fr_value, count);
  for (int i = 0; i < count; i++) {
    results[i] = fr_map_get_pointer(&copies, wanted[i]);
    FR_PUSH(arena, &c.function.result_names, fr_format(arena, "output%d", i));
  }
  fr_close_region(&c.builder, results, count);
  FR_PUSH(arena, &program->functions, c.function);
  return (fr_excerpt){c.builder.status == FR_OK ? program : NULL, c.inputs};
}

const fr_tensor *fr_reference_results(fr_arena *arena, const fr_program *program,
                                      const fr_tensor *inputs, fr_report *report) {
  if (!program) return NULL;
  fr_tensor *results = FR_NEW(arena, fr_tensor, program->functions.items[0].body->results.count);
  return fr_reference_run(program, 0, inputs, results, arena, report) == FR_OK ? results : NULL;
}

fr_program *fr_only_function(fr_arena *arena, const fr_program *program, size_t function) {
  fr_program *only = FR_NEW(arena, fr_program, 1);
  *only =
      (fr_program){arena, program->pool, .node_count = program->node_count, .fold = program->fold};
  FR_PUSH(arena, &only->functions, program->functions.items[function]);
  return only;
}
