// control.c: the scf dialect, and cf.assert. Inside a body that runs on lanes, the points may
// disagree about a branch or a loop. Then all of them run it, under a mask of those that mean to.
#include "graph/prove.h"
#include "graph/views.h"
#include "import/linalg/lanes.h"
#include "import/mlir/carried.h"
#include "ops/arithmetic.h"
#include "ops/loop.h"

// An op with regions. The values that flow through it are its results, then what it changes.
typedef struct {
  fr_mlir_importer *m;
  const fr_mlir_op *op;
  const fr_lanes *lanes;
  fr_carried changed;
  int result_count, count;
} flow;

static flow start_flow(fr_mlir_importer *m, const fr_mlir_op *op) {
  flow f = {m, op, fr_present_lanes(m), fr_carried_through(m, op), op->results.count, 0};
  f.count = f.result_count + f.changed.count;
  if (f.lanes && f.changed.count)
    fr_reject(m->b, FR_UNSUPPORTED, "a store inside the body of a linalg op is not supported");
  return f;
}

static fr_value *new_values(const flow *f) {
  return FR_NEW(f->m->b->arena, fr_value, f->count + 1);
}

// Sets the flowing values from the op's own, which on lanes all take the shape of the space.
static void collect(const flow *f, const fr_value *own, fr_value *values) {
  for (int i = 0; i < f->result_count; i++)
    values[i] = f->lanes ? fr_broadcast(f->m->b, own[i], &f->lanes->space) : own[i];
  fr_save_carried(&f->changed, values + f->result_count);
}

static void finish_flow(const flow *f, const fr_value *values) {
  fr_restore_carried(f->m->b, &f->changed, values + f->result_count);
  fr_linalg_give_all(f->m, f->op, values);
}

// The present lanes, but only where the condition holds too.
static const fr_lanes *where(const flow *f, fr_value condition) {
  fr_lanes *masked = FR_COPY(f->m->b->arena, fr_lanes, f->lanes, 1);
  masked->mask = masked->mask ? fr_and(f->m->b, masked->mask, condition) : condition;
  return masked;
}

// Over all elements: with FR_COMBINE_MAX of bools "any", and with FR_COMBINE_MIN "all".
static fr_value over_all(fr_builder *b, fr_value x, fr_combine combine) {
  return fr_as_scalar(b, fr_reduce(b, x, fr_axis_range(0, x->shape.rank), combine));
}

// ---- scf.if

static fr_value *run_branch(const flow *f, int region, const fr_lanes *lanes) {
  fr_value *values = new_values(f);
  bool is_absent = region >= f->op->regions.count && f->result_count == 0;
  collect(f, is_absent ? values : fr_run_body(f->m, f->op, region, lanes, NULL, 0, f->result_count),
          values);
  return values;
}

static fr_value *branch_on_lanes(const flow *f, fr_value condition) {
  fr_builder *b = f->m->b;
  fr_value *values = run_branch(f, 0, where(f, condition));
  const fr_value *others = run_branch(f, 1, where(f, fr_not(b, condition)));
  for (int i = 0; i < f->count; i++) values[i] = fr_select(b, condition, values[i], others[i]);
  return values;
}

static fr_value *branch(const flow *f, fr_value condition) {
  fr_builder *b = f->m->b;
  fr_value *values = new_values(f);
  fr_save_carried(&f->changed, values);
  const fr_region *regions[2];
  for (int i = 0; i < 2; i++) {
    fr_open_region(b);
    fr_restore_carried(b, &f->changed, values);
    regions[i] = fr_close_region(b, run_branch(f, i, NULL), f->count);
  }
  fr_if(b, condition, regions[0], regions[1], values);
  return values;
}

static void lower_if(fr_mlir_importer *m, const fr_mlir_op *op) {
  flow f = start_flow(m, op);
  fr_value condition = fr_mlir_operand(m, op, 0);
  double known;
  if (fr_is_splat(condition, &known))
    finish_flow(&f, run_branch(&f, known == 0, f.lanes));
  else
    finish_flow(&f, f.lanes ? branch_on_lanes(&f, condition) : branch(&f, condition));
}

// ---- scf.for and scf.forall

typedef struct {
  flow flow;
  fr_shape lows, steps, counts; // of each counter
  fr_value bounds[3];           // instead, on lanes: low, high and step
} counted_loop;

// Runs the body, whose arguments are the counters and the carried values.
static const fr_value *run_step(const flow *f, const fr_lanes *lanes, const fr_value *counters,
                                int counter_count, const fr_value *carried, int yielded_count) {
  int count = counter_count + f->result_count;
  fr_value *arguments = FR_NEW(f->m->b->arena, fr_value, count + 1);
  for (int i = 0; i < count; i++)
    arguments[i] = i < counter_count ? counters[i] : carried[i - counter_count];
  fr_restore_carried(f->m->b, &f->changed, carried + f->result_count);
  return fr_run_body(f->m, f->op, 0, lanes, arguments, count, yielded_count);
}

// The body of an scf.forall yields nothing, and changes its arguments instead.
static void count_one_step(const counted_loop *loop, fr_expr step, const fr_value *carried,
                           fr_value *next) {
  const flow *f = &loop->flow;
  fr_builder *b = f->m->b;
  const fr_mlir_values *arguments = &fr_mlir_only_block(f->op, 0)->arguments;
  int rank = loop->counts.rank;
  bool yields = !f->m->row->variant;
  fr_expr index[FR_MAX_RANK];
  fr_value counters[FR_MAX_RANK];
  fr_unflatten_index(&loop->counts, step, index);
  for (int k = 0; k < rank; k++)
    counters[k] = fr_size_as(b, fr_plus(loop->lows.dim[k], fr_times(index[k], loop->steps.dim[k])),
                             fr_mlir_dtype(f->m, arguments->items[k]->type));
  const fr_value *yielded =
      run_step(f, NULL, counters, rank, carried, yields ? f->result_count : 0);
  for (int i = 0; i < f->result_count; i++)
    next[i] = yields ? yielded[i] : fr_mlir_tensor(f->m, arguments->items[rank + i]);
  collect(f, next, next);
}

static fr_value counted_step(fr_builder *b, void *state, fr_value number, const fr_value *carried,
                             fr_value *next) {
  const counted_loop *loop = state;
  count_one_step(loop, fr_step_as_size(b, number, fr_shape_count(b->pool, &loop->counts)), carried,
                 next);
  return NULL;
}

// The values start as the op's last operands.
static fr_value *initial_values(const flow *f) {
  fr_value *values = new_values(f);
  int first = f->op->operands.count - f->result_count;
  collect(f, fr_linalg_operands(f->m, f->op, first, f->result_count), values);
  return values;
}

static void run_counted(counted_loop *loop, const fr_shape *highs) {
  const flow *f = &loop->flow;
  fr_builder *b = f->m->b;
  const fr_mlir_block *body = fr_mlir_only_block(f->op, 0);
  if (!body || body->arguments.count != highs->rank + f->result_count)
    fr_reject(b, FR_INVALID, "its body does not fit its bounds and results");
  for (int k = 0; k < highs->rank; k++) {
    fr_expr step = loop->steps.dim[k], span = fr_minus(highs->dim[k], loop->lows.dim[k]);
    fr_require(b, fr_at_least(step, 1), "a loop's step must be positive, but is {}", step, NULL);
    fr_add_dim(b, &loop->counts, fr_over_up(fr_greatest(span, 0), fr_greatest(step, 1)));
  }
  fr_value *values = initial_values(f);
  fr_expr count = fr_shape_count(b->pool, &loop->counts);
  if (b->status != FR_OK) return;
  if (fr_is(count, 1))
    count_one_step(loop, fr_size(b, 0), values, values);
  else if (!fr_is(count, 0))
    fr_build_loop(b, &(fr_loop){count, NULL, values, f->count, 0, counted_step, loop}, values);
  finish_flow(f, values);
}

// The lanes whose counter is still below its bound at this step, and that counter.
static const fr_lanes *lanes_at_step(const counted_loop *loop, fr_value number, fr_value *counter) {
  fr_builder *b = loop->flow.m->b;
  fr_value low = fr_cast(b, loop->bounds[0], FR_I64), high = fr_cast(b, loop->bounds[1], FR_I64);
  fr_value step = fr_cast(b, loop->bounds[2], FR_I64),
           wide = fr_add(b, low, fr_mul(b, number, step));
  *counter = fr_cast(b, wide, loop->bounds[0]->dtype);
  fr_value advances = fr_number_with(b, FR_LT, 0, step);
  return where(&loop->flow, fr_and(b, advances, fr_lt(b, wide, high)));
}

static fr_value any_lane_steps(const counted_loop *loop, fr_value number) {
  fr_value counter;
  return over_all(loop->flow.m->b, lanes_at_step(loop, number, &counter)->mask, FR_COMBINE_MAX);
}

static fr_value masked_step(fr_builder *b, void *state, fr_value number, const fr_value *carried,
                            fr_value *next) {
  const counted_loop *loop = state;
  const flow *f = &loop->flow;
  fr_value counter;
  const fr_lanes *lanes = lanes_at_step(loop, number, &counter);
  const fr_value *yielded = run_step(f, lanes, &counter, 1, carried, f->result_count);
  for (int i = 0; i < f->count; i++) next[i] = fr_select(b, lanes->mask, yielded[i], carried[i]);
  return any_lane_steps(loop, fr_shift(b, number, 1));
}

static void run_masked(counted_loop *loop) {
  const flow *f = &loop->flow;
  fr_builder *b = f->m->b;
  for (int i = 0; i < 3; i++) loop->bounds[i] = fr_mlir_operand(f->m, f->op, i);
  fr_value *values = initial_values(f), starts = any_lane_steps(loop, fr_integer(b, FR_I64, 0));
  if (b->status != FR_OK) return;
  fr_build_loop(b, &(fr_loop){NULL, starts, values, f->count, 0, masked_step, loop}, values);
  finish_flow(f, values);
}

static void lower_for(fr_mlir_importer *m, const fr_mlir_op *op) {
  counted_loop loop = {.flow = start_flow(m, op)};
  if (fr_mlir_find_entry(&op->attributes, "unsignedCmp"))
    fr_reject(m->b, FR_UNSUPPORTED, "a loop with unsigned bounds is not supported");
  if (loop.flow.lanes) {
    run_masked(&loop);
    return;
  }
  fr_shape highs = {0};
  fr_add_dim(m->b, &loop.lows, fr_mlir_operand_size(m, op, 0));
  fr_add_dim(m->b, &highs, fr_mlir_operand_size(m, op, 1));
  fr_add_dim(m->b, &loop.steps, fr_mlir_operand_size(m, op, 2));
  run_counted(&loop, &highs);
}

// Its steps run in order, which is one of the orders that it allows.
static void lower_forall(fr_mlir_importer *m, const fr_mlir_op *op) {
  counted_loop loop = {.flow = start_flow(m, op)};
  if (loop.flow.lanes)
    fr_reject(m->b, FR_UNSUPPORTED, "it is not supported inside the body of a linalg op");
  int next = 0, rank = fr_linalg_integers(m, op, "staticUpperBound").count;
  loop.lows = fr_linalg_mixed_list(m, op, "staticLowerBound", rank, &next);
  fr_shape highs = fr_linalg_mixed_list(m, op, "staticUpperBound", rank, &next);
  loop.steps = fr_linalg_mixed_list(m, op, "staticStep", rank, &next);
  run_counted(&loop, &highs);
}

static void lower_in_parallel(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_mlir_run_region(m, op, 0, NULL, 0);
}

// ---- scf.while
//
// Its first region tests, and its second steps. The test runs once ahead of the loop, and then
// after each step. On lanes, one more carried value says which points are still going.

// Sets the flowing values to what the test passes on, and returns its condition.
static fr_value run_test(const flow *f, const fr_lanes *lanes, const fr_value *arguments,
                         fr_value *values) {
  const fr_value *results =
      fr_run_body(f->m, f->op, 0, lanes, arguments, f->op->operands.count, 1 + f->result_count);
  collect(f, results + 1, values);
  if (!lanes) return results[0];
  fr_value goes_on = lanes->mask ? fr_and(f->m->b, lanes->mask, results[0]) : results[0];
  values[f->count] = fr_broadcast(f->m->b, goes_on, &lanes->space);
  return over_all(f->m->b, goes_on, FR_COMBINE_MAX);
}

static fr_value while_step(fr_builder *b, void *state, fr_value number, const fr_value *carried,
                           fr_value *next) {
  (void)number;
  const flow *f = state;
  const fr_lanes *lanes = f->lanes ? where(f, carried[f->count]) : NULL;
  fr_restore_carried(f->m->b, &f->changed, carried + f->result_count);
  const fr_value *stepped =
      fr_run_body(f->m, f->op, 1, lanes, carried, f->result_count, f->op->operands.count);
  fr_value goes_on = run_test(f, lanes, stepped, next);
  for (int i = 0; lanes && i < f->count; i++)
    next[i] = fr_select(b, lanes->mask, next[i], carried[i]);
  return goes_on;
}

static void lower_while(fr_mlir_importer *m, const fr_mlir_op *op) {
  flow f = start_flow(m, op);
  fr_value *values = new_values(&f);
  fr_value starts = run_test(&f, f.lanes, fr_linalg_operands(m, op, 0, op->operands.count), values);
  if (m->b->status != FR_OK) return;
  int count = f.count + (f.lanes != NULL);
  fr_build_loop(m->b, &(fr_loop){NULL, starts, values, count, 0, while_step, &f}, values);
  finish_flow(&f, values);
}

// ---- cf.assert

static void lower_assert(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_builder *b = m->b;
  const fr_lanes *lanes = fr_present_lanes(m);
  const fr_mlir_attribute *message = fr_mlir_find(op, "msg", FR_MLIR_STRING);
  fr_value holds = fr_where_active(m, fr_mlir_operand(m, op, 0), true);
  if (holds->op == FR_IOTA && fr_proves(NULL, fr_minus(holds->is.formula, 1))) return;
  fr_expr has_no_points =
      lanes ? fr_equal(fr_shape_count(b->pool, &lanes->space), 0) : fr_size(b, 0);
  // Along an axis where it does not vary, one point speaks for all.
  if (fr_is_broadcast(holds)) holds = holds->in[0];
  int count;
  fr_expr condition = *fr_read_sizes(b, over_all(b, holds, FR_COMBINE_MIN), &count);
  fr_require(b, fr_greatest(has_no_points, fr_at_least(condition, 1)),
             message ? message->string : "an assertion fails", NULL, NULL);
}

const fr_mlir_row fr_mlir_control_rows[] = {
    {"cf.assert", .lower = lower_assert},
    {"scf.for", .lower = lower_for},
    {"scf.forall", lower_forall, .variant = 1},
    {"scf.forall.in_parallel", .lower = lower_in_parallel},
    {"scf.if", .lower = lower_if},
    {"scf.while", .lower = lower_while},
    {0},
};
