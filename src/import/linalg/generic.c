// generic.c: the ops with a body: linalg.generic, map and reduce.
//
// The body runs once, on all points of the loop nest (see lanes.h). That is enough wherever each
// output has one of the forms below. Otherwise the loops that carry a value from step to step run
// in order, and the body runs on the points of the other loops.
#include "import/linalg/combiners.h"
#include "import/linalg/products.h"
#include "ops/arithmetic.h"
#include "ops/loop.h"
#include "ops/reductions.h"

#include <string.h>

// Bit i stands for the body's argument i, and the last bit for the index of the point.
typedef uint64_t sources;
enum { MOST_OPERANDS = 63 };
static sources only_source(int i) { return (sources)1 << i; }

typedef enum {
  SERIAL,
  WRITTEN,  // no point reads what another has written
  COMBINED, // out = combine(out, term)
  CHOSEN,   // out = condition ? term : out, as in argmax; the condition may read COMBINED outputs
} form;

typedef struct {
  form form;
  const fr_mlir_value *total, *next; // the body's argument, and what it yields
  fr_combiner combiner;
} output;

typedef struct {
  fr_mlir_importer *m;
  const fr_mlir_op *op;
  const fr_mlir_block *body;
  fr_lanes lanes;
  const fr_mapped *operands;
  int input_count, output_count;
  output *outputs;
  fr_map sources_by_value;
  fr_axes serial_loops;
} nest;

// ---- What each value of the body depends on

static sources sources_of(const nest *n, const fr_mlir_value *value) {
  const sources *found = fr_map_get_pointer(&n->sources_by_value, value);
  return found ? *found : 0;
}

static void set_sources(nest *n, const fr_mlir_value *value, sources from) {
  fr_arena *arena = n->m->b->arena;
  fr_map_put_pointer(arena, &n->sources_by_value, value, FR_COPY(arena, sources, &from, 1));
}

static sources sources_of_op(const nest *n, const fr_mlir_op *op) {
  sources from = strcmp(op->name, "linalg.index") == 0 ? only_source(MOST_OPERANDS) : 0;
  FR_EACH (operand, &op->operands) from |= sources_of(n, *operand);
  FR_EACH (region, &op->regions)
    FR_EACH (block, &(*region)->blocks)
      FR_EACH (inner, &(*block)->ops) from |= sources_of_op(n, *inner);
  return from;
}

static sources output_sources(const nest *n) {
  return only_source(n->input_count + n->output_count) - only_source(n->input_count);
}

// Returns false if an op that reads an output has an effect, which must then see its true value.
static bool trace_sources(nest *n) {
  bool is_pure = true;
  for (int i = 0; i < n->body->arguments.count; i++)
    set_sources(n, n->body->arguments.items[i], only_source(i));
  for (int i = 0; i < n->body->ops.count - 1; i++) {
    const fr_mlir_op *op = n->body->ops.items[i];
    sources from = sources_of_op(n, op);
    FR_EACH (result, &op->results) set_sources(n, *result, from);
    if ((from & output_sources(n)) && (op->regions.count || !op->results.count)) is_pure = false;
  }
  return is_pure;
}

// ---- The form of each output

static const fr_mapped *output_operand(const nest *n, int k) {
  return &n->operands[n->input_count + k];
}

static form simple_form(const nest *n, int k) {
  output *out = &n->outputs[k];
  sources read = sources_of(n, out->next) & output_sources(n);
  if (!read) return WRITTEN;
  if (read != sources_of(n, out->total) || !fr_is_plainly_mapped(output_operand(n, k)))
    return SERIAL;
  if (fr_find_combiner(out->next, out->total, &out->combiner) &&
      !(sources_of(n, out->combiner.term) & read))
    return COMBINED;
  return fr_missing_loops(&n->lanes, output_operand(n, k)) ? SERIAL : WRITTEN;
}

static bool is_chosen(const nest *n, int k) {
  const output *out = &n->outputs[k];
  const fr_mlir_op *select = out->next->op;
  fr_axes loops = fr_missing_loops(&n->lanes, output_operand(n, k));
  if (!select || strcmp(select->name, "arith.select") != 0 || select->operands.count != 3 ||
      select->operands.items[2] != out->total || __builtin_popcount(loops) != 1 ||
      !fr_is_plainly_mapped(output_operand(n, k)))
    return false;
  sources read =
      sources_of(n, select->operands.items[0]) | sources_of(n, select->operands.items[1]);
  for (int j = 0; j < n->output_count; j++) {
    if (!(read & only_source(n->input_count + j))) continue;
    if (n->outputs[j].form != COMBINED ||
        fr_missing_loops(&n->lanes, output_operand(n, j)) != loops)
      return false;
  }
  return true;
}

// Returns whether every output has a form that needs no order.
static bool find_forms(nest *n) {
  const fr_mlir_op *yield = n->body->ops.items[n->body->ops.count - 1];
  for (int k = 0; k < n->output_count; k++) {
    n->outputs[k].total = n->body->arguments.items[n->input_count + k];
    n->outputs[k].next = yield->operands.items[k];
    n->outputs[k].form = simple_form(n, k);
  }
  for (int k = 0; k < n->output_count; k++) {
    if (n->outputs[k].form != SERIAL) continue;
    if (!is_chosen(n, k)) return false;
    n->outputs[k].form = CHOSEN;
  }
  return true;
}

// ---- All points at once

static fr_value *read_operands(const nest *n, const fr_lanes *lanes, const fr_mapped *operands) {
  int count = n->input_count + n->output_count;
  fr_value *arguments = FR_NEW(n->m->b->arena, fr_value, count);
  for (int i = 0; i < count; i++) arguments[i] = fr_read_mapped(n->m->b, lanes, &operands[i]);
  return arguments;
}

// An old linalg.map has no argument for its output.
static fr_value *run_body(const nest *n, const fr_lanes *lanes, const fr_value *arguments) {
  return fr_run_body(n->m, n->op, 0, lanes, arguments, n->body->arguments.count, n->output_count);
}

// Computes one value of the body again, from arguments that are bound already.
static fr_value run_part(const nest *n, const fr_lanes *lanes, const fr_mlir_value *value) {
  const fr_lanes *before = fr_switch_lanes(n->m, lanes);
  for (int i = 0; i < n->body->ops.count - 1 && n->m->b->status == FR_OK; i++) {
    const fr_mlir_op *op = n->body->ops.items[i];
    if (op->results.count && !(sources_of_op(n, op) & ~sources_of(n, value)))
      fr_mlir_run_op(n->m, op);
  }
  fr_switch_lanes(n->m, before);
  return fr_mlir_tensor(n->m, value);
}

// A factor of a product, computed no more often than it has different values: on the elements of
// its one input if it has one, and otherwise on the loops that its inputs have.
static fr_mapped compute_factor(const nest *n, const fr_mlir_value *value) {
  fr_builder *b = n->m->b;
  sources from = sources_of(n, value);
  bool reads_index = from & only_source(MOST_OPERANDS);
  fr_axes loops = reads_index ? ~(fr_axes)0 : 0;
  const fr_mapped *only = NULL;
  int tensor_count = 0;
  for (int i = 0; i < n->input_count; i++) {
    if (!(from & only_source(i)) || n->operands[i].tensor->shape.rank == 0) continue;
    only = &n->operands[i];
    loops |= fr_loops_of(only);
    tensor_count++;
  }
  bool is_own_shape = tensor_count == 1 && !reads_index;
  fr_lanes lanes =
      is_own_shape ? fr_all_lanes(&only->tensor->shape) : fr_without_loops(b, &n->lanes, ~loops);
  for (int i = 0; i < n->input_count; i++) {
    if (!(from & only_source(i))) continue;
    const fr_mapped *x = &n->operands[i];
    fr_value argument = is_own_shape ? x->tensor : fr_read_mapped(b, &lanes, x);
    fr_mlir_bind(n->m, n->body->arguments.items[i], fr_tensor_item(argument));
  }
  fr_mapped factor = is_own_shape ? *only : (fr_mapped){0};
  factor.tensor = fr_broadcast(b, run_part(n, &lanes, value), &lanes.space);
  for (int loop = 0; !is_own_shape && loop < lanes.space.rank; loop++)
    factor.map[loop] = fr_has_axis(loops, loop) ? fr_loop_variable(b, loop) : fr_size(b, 0);
  return factor;
}

static bool is_sum_of_products(const nest *n, int k) {
  const fr_combiner *combiner = &n->outputs[k].combiner;
  const fr_mlir_op *product = combiner->term->op;
  return combiner->combine == FR_COMBINE_ADD && product && product->operands.count == 2 &&
         (strcmp(product->name, "arith.mulf") == 0 || strcmp(product->name, "arith.muli") == 0) &&
         sources_of(n, product->operands.items[0]) != sources_of(n, product->operands.items[1]) &&
         fr_loops_of(output_operand(n, k)) != fr_axis_range(0, n->lanes.space.rank);
}

static fr_value combine(const nest *n, int k, fr_value terms) {
  const fr_combiner *combiner = &n->outputs[k].combiner;
  if (!is_sum_of_products(n, k))
    return fr_final_total(n->m->b, &n->lanes, combiner, terms, output_operand(n, k));
  fr_mapped x = compute_factor(n, combiner->term->op->operands.items[0]);
  fr_mapped y = compute_factor(n, combiner->term->op->operands.items[1]);
  return fr_add_products(n->m->b, &n->lanes, &x, &y, output_operand(n, k));
}

// The term at the last step where the condition holds, given the totals that each step finds.
static fr_value choose(const nest *n, int k, const fr_value *terms) {
  fr_builder *b = n->m->b;
  const fr_mapped *target = output_operand(n, k);
  const fr_shape *space = &n->lanes.space;
  fr_axes loops = fr_missing_loops(&n->lanes, target);
  int loop = __builtin_ctz(loops);
  fr_value *arguments = read_operands(n, &n->lanes, n->operands);
  for (int j = 0; j < n->output_count; j++) {
    const fr_mapped *total = output_operand(n, j);
    if (n->outputs[j].form == COMBINED && fr_missing_loops(&n->lanes, total) == loops)
      arguments[n->input_count + j] =
          fr_running_total(b, &n->lanes, &n->outputs[j].combiner, terms[j], total, loop);
  }
  run_body(n, &n->lanes, arguments);
  const fr_value *choice = fr_linalg_operands(n->m, n->outputs[k].next->op, 0, 2);
  fr_value step = fr_iota(b, space, n->lanes.index[loop]);
  fr_value last = fr_maximum(b, fr_keep_where(b, choice[0], step, -1), loops);
  fr_value lowest = fr_combine_identity(b, FR_COMBINE_MAX, choice[1]->dtype);
  fr_value chosen = fr_maximum(b, fr_select(b, fr_eq(b, step, last), choice[1], lowest), loops);
  fr_lanes kept = fr_without_loops(b, &n->lanes, loops);
  fr_value initial = fr_read_mapped(b, &kept, target);
  return fr_write_mapped(b, &kept, target,
                         fr_select(b, fr_with_number(b, FR_LT, last, 0), initial, chosen));
}

static void run_at_once(const nest *n, fr_value *results) {
  fr_builder *b = n->m->b;
  fr_value *terms = run_body(n, &n->lanes, read_operands(n, &n->lanes, n->operands));
  for (int k = 0; k < n->output_count && b->status == FR_OK; k++)
    if (n->outputs[k].form == COMBINED)
      terms[k] = fr_mlir_tensor(n->m, n->outputs[k].combiner.term);
  for (int k = 0; k < n->output_count && b->status == FR_OK; k++) {
    form own = n->outputs[k].form;
    results[k] = own == COMBINED ? combine(n, k, terms[k])
                 : own == CHOSEN ? choose(n, k, terms)
                                 : fr_write_mapped(b, &n->lanes, output_operand(n, k), terms[k]);
  }
}

// ---- In order

static fr_shape serial_space(fr_builder *b, const nest *n) {
  return fr_without_loops(b, &n->lanes, ~n->serial_loops).space;
}

static void take_step(const nest *n, fr_expr step, const fr_value *carried, fr_value *next) {
  fr_builder *b = n->m->b;
  fr_shape steps = serial_space(b, n);
  fr_expr index[FR_MAX_RANK];
  fr_unflatten_index(&steps, step, index);
  fr_lanes lanes = fr_without_loops(b, &n->lanes, n->serial_loops);
  for (int loop = 0; loop < steps.rank; loop++)
    if (fr_has_axis(n->serial_loops, loop)) lanes.index[loop] = index[loop];
  fr_mapped *operands = FR_COPY(b->arena, fr_mapped, n->operands, n->input_count + n->output_count);
  fr_mapped *outputs = operands + n->input_count;
  for (int k = 0; k < n->output_count; k++) outputs[k].tensor = carried[k];
  const fr_value *yielded = run_body(n, &lanes, read_operands(n, &lanes, operands));
  for (int k = 0; k < n->output_count; k++)
    next[k] =
        fr_conform(b, fr_write_mapped(b, &lanes, &outputs[k], yielded[k]), &carried[k]->shape);
}

static fr_value loop_step(fr_builder *b, void *state, fr_value number, const fr_value *carried,
                          fr_value *next) {
  fr_shape steps = serial_space(b, state);
  take_step(state, fr_step_as_size(b, number, fr_shape_count(b->pool, &steps)), carried, next);
  return NULL;
}

static void run_in_order(nest *n, fr_value *results) {
  fr_builder *b = n->m->b;
  fr_value *initial = FR_NEW(b->arena, fr_value, n->output_count);
  for (int k = 0; k < n->output_count; k++) {
    const fr_mapped *target = output_operand(n, k);
    initial[k] = results[k] = target->tensor;
    n->serial_loops |=
        fr_is_plainly_mapped(target) ? fr_missing_loops(&n->lanes, target) : ~(fr_axes)0;
  }
  fr_shape steps = serial_space(b, n);
  fr_expr count = fr_shape_count(b->pool, &steps);
  if (fr_is(count, 1))
    take_step(n, fr_size(b, 0), initial, results);
  else if (!fr_is(count, 0))
    fr_build_loop(b, &(fr_loop){count, NULL, initial, n->output_count, 0, loop_step, n}, results);
}

// ---- The ops

static bool check_body(const nest *n) {
  int count = n->input_count + n->output_count;
  if (count > MOST_OPERANDS)
    fr_reject(n->m->b, FR_UNSUPPORTED, "it has more than %d operands", MOST_OPERANDS);
  if (n->output_count == 0 && count > 0)
    fr_reject(n->m->b, FR_UNSUPPORTED, "it has no result, and ops on memrefs are not supported");
  const fr_mlir_block *body = n->body;
  bool fits = body && n->input_count >= 0 && body->ops.count > 0 &&
              (body->arguments.count == count || body->arguments.count == n->input_count) &&
              body->ops.items[body->ops.count - 1]->operands.count == n->output_count;
  if (!fits) fr_reject(n->m->b, FR_INVALID, "its body does not fit its operands and results");
  return fits && n->m->b->status == FR_OK;
}

static void lower_nest(fr_mlir_importer *m, const fr_mlir_op *op, const fr_mapped *operands,
                       int loop_count) {
  fr_builder *b = m->b;
  nest n = {m, op, fr_mlir_only_block(op, 0), .operands = operands};
  n.output_count = op->results.count;
  n.input_count = op->operands.count - n.output_count;
  if (!check_body(&n) || !fr_span_loops(b, operands, op->operands.count, loop_count, &n.lanes))
    return;
  n.outputs = FR_NEW(b->arena, output, n.output_count);
  fr_value *results = FR_NEW(b->arena, fr_value, n.output_count);
  if (n.body->arguments.count == op->operands.count && trace_sources(&n) && find_forms(&n))
    run_at_once(&n, results);
  else
    run_in_order(&n, results);
  fr_linalg_give_all(m, op, results);
}

static void lower_generic(fr_mlir_importer *m, const fr_mlir_op *op) {
  int loop_count;
  const fr_mapped *operands = fr_mapped_operands(m, op, &loop_count);
  lower_nest(m, op, operands, loop_count);
}

// The loops are the axes of the inputs, and the outputs lack those in `reduced`.
static void lower_aligned(fr_mlir_importer *m, const fr_mlir_op *op, fr_axes reduced) {
  fr_builder *b = m->b;
  int count = op->operands.count, rank = fr_mlir_operand(m, op, 0)->shape.rank;
  fr_mapped *operands = FR_NEW(b->arena, fr_mapped, count + 1);
  for (int i = 0; i < count; i++) {
    fr_axes skipped = i < count - op->results.count ? 0 : reduced;
    fr_value x = fr_mlir_operand(m, op, i);
    int own_rank = rank - __builtin_popcount(skipped);
    if (fr_need_rank(b, x, own_rank, own_rank, "an operand"))
      operands[i] = fr_along_loops(b, x, skipped);
  }
  lower_nest(m, op, operands, rank);
}

static void lower_map(fr_mlir_importer *m, const fr_mlir_op *op) { lower_aligned(m, op, 0); }

static void lower_reduce(fr_mlir_importer *m, const fr_mlir_op *op) {
  lower_aligned(m, op, fr_linalg_axes(m, op, "dimensions", fr_mlir_operand(m, op, 0)->shape.rank));
}

static void lower_index(fr_mlir_importer *m, const fr_mlir_op *op) {
  const fr_lanes *lanes = fr_present_lanes(m);
  int loop = fr_linalg_axis(m, op, "dim", lanes ? lanes->space.rank : 0);
  if (lanes && m->b->status == FR_OK)
    fr_mlir_give(m, op, 0, fr_iota(m->b, &lanes->space, lanes->index[loop]));
}

const fr_mlir_row fr_mlir_generic_rows[] = {
    {"linalg.generic", .lower = lower_generic},
    {"linalg.index", .lower = lower_index},
    {"linalg.map", .lower = lower_map},
    {"linalg.reduce", .lower = lower_reduce},
    {0},
};
