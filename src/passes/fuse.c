// fuse.c: decides what is stored. First each product or scan claims its epilogue: the elementwise
// ops after it, as far as they come back together in one value. Then, from the results backward,
// each other node joins the kernel that needs it, unless that would compute it more than once.
// Reductions over the same rows join one kernel, which is what makes a norm or a softmax one.
#include "graph/packed.h"
#include "graph/views.h"
#include "passes/products.h"

#include <math.h>

enum { LONGEST_EPILOGUE = 32, LONGEST_REPEATED = 3, LARGEST_KERNEL = 96, MOST_SLICES = 4 };

// How a value is wanted by the nodes that have been placed so far.
typedef struct {
  fr_value kernel; // the stored value whose kernel reads it
  fr_value route;  // the last node on the way there that changed the index, or NULL
  bool is_shared;  // by several kernels, or at several indices
  bool repeats;    // some element is read many times
  bool is_aligned; // each index is the kernel's own, or 0 where the size is 1
  bool is_staged;  // only by products that copy it into tiles, where padding costs little
  // If it is read only through slices: how many, and what part of it they come to. Otherwise 0.
  int slices;
  double part;
  fr_axes skipped; // along these, some elements may never be read
} demand;

typedef struct {
  fr_values users;
  demand wanted;
  bool is_in_epilogue;    // the product itself included, and the stored value at the end
  bool follows_reduction; // it is a reduction, or is elementwise on one
  bool follows_input;     // it depends on the caller's data, and not on sizes and weights alone
  // Of a stored value's kernel:
  int size;
  fr_value reduction; // the first that joined it
} facts;

typedef struct {
  fr_arena *arena;
  fr_values order;
  facts *of; // by id
  const int *uses;
  bool *is_stored;
  bool *is_unpacking; // by id: it is never stored
} fusion;

static bool is_anchor(fr_value x) { return x->op >= FR_SCAN && x->op <= FR_ATTENTION; }

static void survey(fr_value node, void *state) {
  fusion *f = state;
  FR_PUSH(f->arena, &f->order, node);
  fr_mark_unpacking(node, f->is_unpacking);
  f->of[node->id].follows_reduction = node->op == FR_REDUCE;
  f->of[node->id].follows_input = node->op == FR_PARAMETER;
  for (int i = 0; i < node->input_count; i++) {
    facts *operand = &f->of[node->in[i]->id];
    f->of[node->id].follows_input |= operand->follows_input;
    FR_PUSH(f->arena, &operand->users, node);
    if (fr_is_elementwise(node->op))
      f->of[node->id].follows_reduction |= operand->follows_reduction;
  }
}

// A product without panels is a GPU's, which copies its operands into tiles.
static bool stages(fr_value product) {
  return (product->op == FR_MATMUL || product->op == FR_ATTENTION) && !product->is.panel;
}

// Whether `x` widens an operand of such a product, which had better read the narrow one.
static bool is_widened_operand(const fusion *f, fr_value x) {
  if (x->op != FR_CAST || fr_dtype_size(x->in[0]->dtype) >= fr_dtype_size(x->dtype)) return false;
  FR_EACH (user, &f->of[x->id].users)
    if (stages(*user) && ((*user)->in[0] == x || (*user)->in[1] == x)) return true;
  return false;
}

// ---- Epilogues

// The earliest user of any member that comes after the last member, or NULL.
static fr_value next_user(const fusion *f, const fr_value *members, int count) {
  fr_value next = NULL;
  for (int i = 0; i < count; i++)
    FR_EACH (user, &f->of[members[i]->id].users)
      if ((*user)->id > members[count - 1]->id && (!next || (*user)->id < next->id)) next = *user;
  return next;
}

static void claim_epilogue(fusion *f, fr_value anchor) {
  fr_value members[LONGEST_EPILOGUE] = {anchor};
  int count = 1, kept = 1, open_uses = f->uses[anchor->id];
  while (count < LONGEST_EPILOGUE) {
    fr_value next = next_user(f, members, count);
    if (!next || !fr_is_elementwise(next->op) || f->of[next->id].is_in_epilogue ||
        next->region != anchor->region || next->is_fixed != anchor->is_fixed ||
        is_widened_operand(f, next))
      break;
    for (int i = 0; i < next->input_count; i++)
      for (int j = 0; j < count; j++) open_uses -= next->in[i] == members[j];
    members[count++] = next;
    if (open_uses == 0) kept = count;
    open_uses += f->uses[next->id];
  }
  for (int i = 0; i < kept; i++) f->of[members[i]->id].is_in_epilogue = true;
  f->is_stored[members[kept - 1]->id] = true;
}

// ---- Producers

static void add_demand(fusion *f, fr_value x, demand more) {
  demand *wanted = &f->of[x->id].wanted;
  if (!wanted->kernel) {
    *wanted = more;
    return;
  }
  bool is_same_index = wanted->route == more.route || (wanted->is_aligned && more.is_aligned);
  if (!wanted->slices || !more.slices || wanted->kernel->region != more.kernel->region) {
    wanted->slices = 0;
  } else if (wanted->kernel != more.kernel || !is_same_index) {
    wanted->slices += more.slices;
    wanted->part += more.part;
  }
  wanted->is_shared |= more.is_shared || wanted->kernel != more.kernel || !is_same_index;
  wanted->repeats |= more.repeats;
  wanted->skipped = wanted->skipped && more.skipped ? wanted->skipped | more.skipped : 0;
  wanted->is_staged &= more.is_staged;
  wanted->is_aligned &= more.is_aligned;
}

static bool view_repeats(fr_value view) {
  fr_expr_pool *pool = view->shape.dim[0]->pool;
  fr_shape read = view->shape;
  for (int k = 0; k < read.rank; k++)
    if (!fr_is(read.dim[k], 1) && !fr_has_axis(fr_varying_axes(view), k)) return true;
  return fr_likely(fr_shape_count(pool, &read)) >
         fr_likely(fr_shape_count(pool, &view->in[0]->shape));
}

static double part_read(fr_value view) {
  fr_expr_pool *pool = view->in[0]->shape.rank ? view->in[0]->shape.dim[0]->pool : NULL;
  return pool ? (double)fr_likely(fr_shape_count(pool, &view->shape)) /
                    fmax((double)fr_likely(fr_shape_count(pool, &view->in[0]->shape)), 1)
              : 1;
}

static void pass_on(fusion *f, fr_value node, demand wanted) {
  for (int i = 0; i < node->input_count; i++) {
    demand more = wanted;
    bool is_matrix = node->op == FR_MATMUL || (node->op == FR_CONV && i > 0) ||
                     (node->op == FR_ATTENTION && i <= FR_VALUE);
    bool keeps_index = fr_is_elementwise(node->op) || node->op == FR_COPY ||
                       node->op == FR_REDUCE || (node->op == FR_GATHER && i > 0);
    if (!keeps_index) {
      more.route = node;
      more.is_aligned &= fr_is_broadcast(node);
    }
    more.repeats |= is_matrix || (node->op == FR_VIEW && view_repeats(node)) ||
                    (node->op == FR_GATHER && i == 0) || (node->op == FR_PAD && i == 1);
    more.is_staged |= is_matrix && stages(node);
    more.is_shared |= is_matrix || node->op >= FR_GUARD;
    if (!fr_is_elementwise(node->op)) {
      more.part = node->op == FR_VIEW && !wanted.is_shared ? part_read(node) : 1;
      more.slices = more.part < 1;
    }
    if (node->op == FR_VIEW) more.skipped = fr_axes_skipped(node, wanted.skipped);
    if (node->op == FR_REDUCE) more.repeats = false; // it runs once for each row
    add_demand(f, node->in[i], more);
  }
}

// Whether the kernel's loops are, or can become, the rows of this reduction.
static bool fits_rows(const fusion *f, fr_value reduction, fr_value kernel) {
  fr_value first = f->of[kernel->id].reduction;
  const fr_shape *rows = &reduction->in[0]->shape;
  if (first)
    return first->is.axes == reduction->is.axes && fr_same_shape(&first->in[0]->shape, rows);
  return fr_same_shape(&kernel->shape, rows) || fr_same_shape(&kernel->shape, &reduction->shape);
}

// A scalar that is part of a kernel's code keeps kernels that differ only in it from being one,
// which in a quantised model is most of them. Small round numbers recur anyway.
static bool is_immediate(fr_value constant) {
  double value;
  if (constant->shape.rank > 0 || !fr_is_splat(constant, &value)) return false;
  return !fr_is_float(constant->dtype) || isinf(value) ||
         (fabs(value) <= 8 && 2 * value == floor(2 * value));
}

// Whether computing `x` again from memory costs less than writing and reading it.
static bool is_cheap(const fusion *f, fr_value x, int steps) {
  if (f->is_stored[x->id] || x->op == FR_PARAMETER) return true;
  bool is_simple = x->op == FR_ADD || x->op == FR_SUB || x->op == FR_MUL || x->op == FR_CAST;
  if (!is_simple || steps == 0 || x->is_fixed) return false;
  fr_value other = x->in[x->input_count - 1];
  return (x->input_count == 1 || (other->op == FR_VIEW && view_repeats(other))) &&
         is_cheap(f, x->in[0], steps - 1);
}

// Whether `x` widens what a scatter has updated, as with a cache that is kept in 16 bits. Storing
// it would cost the whole of that, however little the scatter changed.
static bool is_widened_update(fr_value x) {
  if (x->op != FR_CAST || fr_compute_dtype(x->in[0]->dtype) != x->dtype) return false;
  do x = x->in[0];
  while (x->op == FR_VIEW);
  return x->op == FR_SCATTER;
}

// Whether `x` widens narrow floats for one sum, which had better read those, however often.
static bool is_widened_term(const fusion *f, fr_value x, demand wanted) {
  return x->op == FR_CAST && fr_is_float(x->dtype) && !x->is_fixed && !wanted.is_shared &&
         fr_compute_dtype(x->in[0]->dtype) == x->dtype && f->of[wanted.kernel->id].reduction;
}

// A kernel checks only the indices and divisors of the elements that it computes.
static bool would_miss_a_check(const fusion *f, fr_value node, demand wanted) {
  for (int i = 1; wanted.skipped && fr_can_fail(node) && i < node->input_count; i++)
    if (f->of[node->in[i]->id].follows_input && (fr_varying_axes(node->in[i]) & wanted.skipped))
      return true;
  return false;
}

static bool can_join(const fusion *f, fr_value node, demand wanted) {
  const facts *kernel = &f->of[wanted.kernel->id];
  if (would_miss_a_check(f, node, wanted)) return false;
  if (node->op == FR_IOTA || node->op == FR_CONSTANT)
    return node->op == FR_IOTA || is_immediate(node);
  if (node->op == FR_CAST && node->in[0]->op == FR_IOTA && node->shape.rank == 0)
    return true; // a size
  if (fr_is_widened_copy(node) || is_widened_update(node) || is_widened_operand(f, node))
    return true;
  if (is_widened_term(f, node, wanted)) return true;
  if (node->op == FR_PAD && wanted.is_staged && !node->is_fixed) return true;
  if (f->is_unpacking[node->id]) return true;
  if (node->op == FR_VIEW) return node->in[0]->op != FR_VIEW || kernel->size < LARGEST_KERNEL;
  if (fr_is_elementwise(node->op) && !wanted.repeats && is_cheap(f, node, LONGEST_REPEATED))
    return true;
  // Slices that come to no more than the whole can each compute their own part.
  bool is_divided = fr_is_elementwise(node->op) && wanted.slices > 1 &&
                    wanted.slices <= MOST_SLICES && wanted.part <= 1 && !wanted.repeats;
  if ((wanted.is_shared && !is_divided) || kernel->size >= LARGEST_KERNEL ||
      node->region != wanted.kernel->region || node->is_fixed != wanted.kernel->is_fixed)
    return false;
  bool is_in_rows = wanted.is_aligned && !kernel->is_in_epilogue;
  if (node->op == FR_REDUCE) return is_in_rows && fits_rows(f, node, wanted.kernel);
  if (node->op == FR_PAD) return true; // only a test of the index
  if (node->op != FR_GATHER && !fr_is_elementwise(node->op)) return false;
  // What follows a row's reduction is computed once for the row, outside the loop along it.
  return !wanted.repeats || (is_in_rows && f->of[node->id].follows_reduction);
}

static void place(fusion *f, fr_value node) {
  facts *own = &f->of[node->id];
  demand wanted = own->wanted;
  if (!f->is_stored[node->id] && !own->is_in_epilogue)
    f->is_stored[node->id] = !wanted.kernel || !can_join(f, node, wanted);
  if (f->is_stored[node->id]) wanted = (demand){.kernel = node, .is_aligned = true};
  facts *kernel = &f->of[wanted.kernel->id];
  kernel->size += !fr_is_weight(node->op);
  if (node->op == FR_REDUCE && !kernel->reduction) kernel->reduction = node;
  pass_on(f, node, wanted);
  for (int i = 0; i < 2 && node->is.regions[i]; i++)
    FR_EACH (result, &node->is.regions[i]->results)
      add_demand(f, *result, (demand){.kernel = node, .is_shared = true});
}

const bool *fr_fuse(const fr_program *program) {
  fusion f = {.arena = program->arena, .uses = fr_count_uses(program)};
  f.of = FR_NEW(f.arena, facts, program->node_count);
  f.is_stored = FR_NEW(f.arena, bool, program->node_count);
  f.is_unpacking = FR_NEW(f.arena, bool, program->node_count);
  fr_visit_nodes(program, survey, &f);
  for (int i = f.order.count - 1; i >= 0; i--)
    if (is_anchor(f.order.items[i])) claim_epilogue(&f, f.order.items[i]);
  // A result that is a reshape needs no kernel: its operand is written to the result's memory.
  FR_EACH (function, &program->functions) {
    FR_EACH (result, &function->body->results) {
      f.is_stored[fr_under_reshape(*result)->id] = true;
      add_demand(&f, *result, (demand){.kernel = *result, .is_shared = true});
    }
  }
  for (int i = f.order.count - 1; i >= 0; i--) place(&f, f.order.items[i]);
  return f.is_stored;
}
