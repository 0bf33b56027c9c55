// check.c: walks a kernel once. Going in, it gathers the facts that loops give and checks each
// access against them. Coming out, it sums up what each loop wrote as boxes.
#include "kernel/check.h"

#include "kernel/check_parts.h"

// The boxes written so far by a body that is being walked, and by those around it.
typedef struct scope {
  fr_boxes written;
  const fr_facts *facts;
  const struct scope *outer;
} scope;

void fr_flag(fr_checker *c, const fr_buffer *buffer, const char *format, ...) {
  if (c->flaw) return;
  va_list arguments;
  va_start(arguments, format);
  const char *what = fr_format_list(c->arena, format, arguments);
  va_end(arguments);
  c->flaw = buffer ? fr_format(c->arena, "b%d: %s", buffer->number, what) : what;
}

const fr_facts *fr_assume_all(const fr_facts *facts, const fr_condition *where) {
  for (; where; where = where->next) facts = fr_assume(facts, where->nonneg);
  return facts;
}

typedef bool prover(const fr_facts *facts, fr_expr e);

// The first axis on which an index cannot be shown to be in bounds, or -1.
static int unbounded_axis(prover *proves, const fr_facts *facts, const fr_shape *shape,
                          const fr_expr *index) {
  for (int k = 0; k < shape->rank; k++)
    if (!proves(facts, index[k]) || !proves(facts, fr_negation(fr_minus(index[k], shape->dim[k]))))
      return k;
  return -1;
}

static int unbounded_access(prover *proves, const fr_facts *facts, fr_reg instruction) {
  const fr_access *access = &instruction->access;
  const fr_element *through = access->through;
  if (through && unbounded_axis(proves, facts, through->shape, through->index) < 0) return -1;
  facts = fr_assume_all(facts, instruction->condition);
  return unbounded_axis(proves, facts, &access->buffer->shape, access->index);
}

void fr_check_access(fr_checker *c, const fr_facts *facts, fr_reg instruction) {
  const fr_access *access = &instruction->access;
  int axis = unbounded_access(fr_proves, facts, instruction);
  if (axis >= 0) axis = unbounded_access(fr_proves_patiently, facts, instruction);
  if (axis >= 0)
    fr_flag(c, access->buffer, "index %s may be out of bounds for axis %d, of size %s",
            fr_expr_text(access->index[axis]), axis, fr_expr_text(access->buffer->shape.dim[axis]));
  fr_buffer_role role = access->buffer->role;
  if (instruction->kind == FR_DO_LOAD && role == FR_BUFFER_OUTPUT)
    fr_flag(c, access->buffer, "an output is read");
  if (instruction->kind == FR_DO_STORE && role == FR_BUFFER_INPUT)
    fr_flag(c, access->buffer, "an input is written");
}

void fr_check_alone(fr_checker *c, const fr_block *block, bool is_top) {
  if (!is_top || block->count > 1)
    fr_flag(c, NULL, "there is work outside the parallel loop, which every task would repeat");
}

static bool was_written(const scope *here, const fr_access *access) {
  for (const scope *s = here; s; s = s->outer)
    FR_EACH (box, &s->written)
      if (box->buffer == access->buffer && fr_box_holds(here->facts, box, access->index))
        return true;
  return false;
}

static void check_load(fr_checker *c, const scope *here, fr_reg load) {
  const fr_buffer *buffer = load->access.buffer;
  fr_check_access(c, here->facts, load);
  if (buffer->role == FR_BUFFER_SCRATCH && !was_written(here, &load->access))
    fr_flag(c, buffer, "scratch may be read before it is written");
}

// Lanes that store together must differ along some axis.
static bool lanes_differ(const fr_access *access, fr_expr lane) {
  for (int k = 0; k < access->buffer->shape.rank; k++) {
    fr_expr index = access->index[k];
    fr_expr step = fr_slope(index->kind == FR_EXPR_WITHIN ? index->a : index, lane);
    if (step && (step->low > 0 || step->high < 0)) return true;
  }
  return lane->high == 0;
}

static void check_store(fr_checker *c, scope *here, fr_reg store, fr_expr lane) {
  const fr_access *access = &store->access;
  fr_buffer_role role = access->buffer->role;
  fr_check_access(c, here->facts, store);
  if (lane && !lanes_differ(access, lane))
    fr_flag(c, access->buffer, "the lanes of a store may overlap");
  if (role == FR_BUFFER_OUTPUT || (role == FR_BUFFER_SCRATCH && !was_written(here, access)))
    fr_add_box(here->facts, &here->written, fr_box_of_element(access));
}

// Hands on what a body wrote. Of scratch, what is not sure to be written is forgotten.
static void leave_body(fr_checker *c, scope *outside, fr_reg loop, fr_box box) {
  fr_expr variable = loop->expr;
  bool is_output = box.buffer->role == FR_BUFFER_OUTPUT;
  if (!variable) {
    if (is_output) fr_flag(c, box.buffer, "an output is written only under a condition");
    return;
  }
  fr_sweep_result result = fr_sweep_box(outside->facts, &box, variable);
  bool rewrites = !is_output && result == FR_SWEEP_REPEATS &&
                  fr_proves(outside->facts, fr_minus(variable->a, 1));
  if (result == FR_SWEEP_TILES || rewrites) {
    fr_add_box(outside->facts, &outside->written, box);
  } else if (is_output) {
    static const char *const problems[] = {[FR_SWEEP_REPEATS] = "write the same elements",
                                           [FR_SWEEP_OVERLAPS] = "write tiles that may overlap",
                                           [FR_SWEEP_SKIPS] = "may leave elements unwritten"};
    fr_flag(c, box.buffer, "the %s of '%s' %s", loop->kind == FR_DO_TASKS ? "tasks" : "steps",
            variable->name, problems[result]);
  }
}

static void walk(fr_checker *c, scope *here, const fr_block *block, fr_expr lane, bool is_top) {
  FR_EACH (item, block) {
    fr_reg instruction = *item;
    if (c->flaw) return;
    if (instruction->kind == FR_DO_LOAD) check_load(c, here, instruction);
    if (instruction->kind == FR_DO_STORE) check_store(c, here, instruction, lane);
    if (instruction->kind < FR_DO_TASKS) continue;
    bool is_tasks = instruction->kind == FR_DO_TASKS;
    if (is_tasks) fr_check_alone(c, block, is_top);
    scope inside = {.facts = here->facts, .outer = here};
    fr_expr variable = instruction->expr, inner_lane = lane;
    if (variable) inside.facts = fr_assume(inside.facts, fr_minus(variable->a, 1));
    if (variable && instruction->kind == FR_DO_LANES) {
      if (lane || !fr_proves(here->facts, fr_times(fr_minus(variable->a, instruction->lanes), -1)))
        fr_flag(c, NULL, "'%s' may have more lanes than its vector", variable->name);
      inner_lane = variable;
    }
    walk(c, &inside, &instruction->body, inner_lane, is_tasks);
    FR_EACH (box, &inside.written) leave_body(c, here, instruction, *box);
  }
}

// Distinct indices must have distinct addresses, all inside the memory: each axis has to step over
// everything inside it.
static void check_layout(fr_checker *c, const fr_facts *facts, const fr_buffer *buffer) {
  fr_expr reach = fr_int(buffer->capacity->pool, 1);
  for (const fr_facts *given = buffer->given; given; given = given->next)
    facts = fr_assume(facts, given->nonneg);
  for (int k = buffer->shape.rank - 1; k >= 0; k--) {
    if (fr_is(buffer->shape.dim[k], 1)) continue;
    if (!fr_proves(facts, fr_minus(buffer->stride[k], reach)))
      fr_flag(c, buffer, "the elements of axis %d may overlap in memory", k);
    reach = fr_plus(reach, fr_times(buffer->stride[k], fr_minus(buffer->shape.dim[k], 1)));
    facts = fr_assume(facts, fr_minus(reach, 1)); // it only grows, which multiplying out hides
  }
  if (!fr_proves(facts, buffer->offset) ||
      !fr_proves(facts, fr_minus(buffer->capacity, fr_plus(buffer->offset, reach))))
    fr_flag(c, buffer, "the elements may not fit in its memory");
}

static void check_coverage(fr_checker *c, const scope *top, const fr_buffer *buffer) {
  int count = 0;
  FR_EACH (box, &top->written) {
    if (box->buffer != buffer) continue;
    count++;
    for (int k = 0; k < buffer->shape.rank; k++)
      if (!fr_proves(top->facts, fr_times(box->low[k], -1)) ||
          !fr_proves(top->facts, fr_minus(box->high[k], buffer->shape.dim[k])))
        fr_flag(c, buffer, "axis %d is written from %s to %s, but its size is %s", k,
                fr_expr_text(box->low[k]), fr_expr_text(box->high[k]),
                fr_expr_text(buffer->shape.dim[k]));
  }
  if (count != 1)
    fr_flag(c, buffer, count ? "elements are written more than once" : "it is never written");
}

// Whether every access to `buffer` has `variable` for its index along `axis`.
static bool stays_at(const fr_block *block, const fr_buffer *buffer, int axis, fr_expr variable) {
  FR_EACH (item, block) {
    const fr_access *access = &(*item)->access;
    fr_expr index = access->buffer == buffer && access->index ? access->index[axis] : variable;
    if ((index->kind == FR_EXPR_WITHIN ? index->a : index) != variable ||
        !stays_at(&(*item)->body, buffer, axis, variable))
      return false;
  }
  return true;
}

// Whether the number of each parallel loop's task picks a slice of the buffer.
static bool tasks_are_apart(const fr_block *block, const fr_buffer *buffer) {
  if (block->count == 0 || block->items[0]->kind != FR_DO_TASKS) return true;
  fr_reg tasks = block->items[0];
  bool is_apart = tasks->expr->a->high <= 1;
  for (int k = 0; k < buffer->shape.rank && !is_apart; k++)
    is_apart = stays_at(&tasks->body, buffer, k, tasks->expr);
  return is_apart && tasks_are_apart(&tasks->body, buffer);
}

static const char *find_flaw(const fr_kernel *kernel) {
  fr_checker c = {.arena = kernel->tasks->pool->arena};
  scope top = {0};
  if (fr_is(kernel->tasks, 0)) return NULL;
  FR_EACH (buffer, &kernel->buffers) {
    // Guards keep every size from being negative, and a kernel with an empty output does not run.
    int least_size = (*buffer)->role == FR_BUFFER_OUTPUT;
    for (int k = 0; k < (*buffer)->shape.rank; k++)
      top.facts = fr_assume(top.facts, fr_minus((*buffer)->shape.dim[k], least_size));
    if ((*buffer)->role == FR_BUFFER_UPDATED && !kernel->gpu &&
        !tasks_are_apart(&kernel->body, *buffer))
      fr_flag(&c, *buffer, "several tasks update it");
  }
  if (kernel->gpu)
    fr_check_workgroups(&c, kernel, top.facts, &top.written);
  else
    walk(&c, &top, &kernel->body, NULL, true);
  FR_EACH (buffer, &kernel->buffers) {
    if ((*buffer)->role != FR_BUFFER_OUTPUT) continue;
    check_layout(&c, top.facts, *buffer);
    check_coverage(&c, &top, *buffer);
  }
  return c.flaw;
}

// Most claims that are tried on the way are false, so a long search pays only after a failure.
const char *fr_check_kernel(const fr_kernel *kernel) {
  if (!find_flaw(kernel)) return NULL;
  fr_expr_pool *pool = kernel->tasks->pool;
  pool->is_patient = true;
  const char *flaw = find_flaw(kernel);
  pool->is_patient = false;
  return flaw;
}
