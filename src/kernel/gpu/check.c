// check.c: walks a GPU's kernel twice. The first walk proves bounds, finds each store's footprint
// and sees that collective instructions are reached by all threads. The second looks for races: two
// accesses to one stage of a scratch buffer, one of them a store, with no barrier between.
#include "kernel/check_parts.h"
#include "kernel/gpu/footprint.h"
#include "kernel/gpu/telling.h"

#include <inttypes.h>

static bool has_barrier(const fr_block *block) {
  FR_EACH (item, block)
    if ((*item)->kind == FR_DO_BARRIER || has_barrier(&(*item)->body)) return true;
  return false;
}

static bool runs_once(fr_reg instruction) {
  return instruction->expr && fr_is(instruction->expr->a, 1);
}

static bool binds_data(fr_reg instruction) {
  return instruction->kind == FR_DO_BIND && !fr_named_formula(instruction);
}

static bool holds_uniform(const fr_nest *nest, fr_reg x);

// Whether a formula is the same in all the threads of a workgroup.
static bool is_uniform(const fr_nest *nest, fr_expr e) {
  for (; nest; nest = nest->outer) {
    fr_reg source = nest->instruction;
    if (!source->expr || !fr_mentions(e, source->expr)) continue;
    if (source->kind == FR_DO_THREADS ||
        (source->kind == FR_DO_BIND && !holds_uniform(nest->outer, source->operands[0])))
      return false;
  }
  return true;
}

// The same of a register. Threads agree on an element of scratch, since none races with them.
static bool holds_uniform(const fr_nest *nest, fr_reg x) {
  switch (x->kind) {
  case FR_DO_CONSTANT: return true;
  case FR_DO_INDEX: return is_uniform(nest, x->expr);
  case FR_DO_LOAD:
    return x->access.buffer->role == FR_BUFFER_SCRATCH && !x->condition &&
           is_uniform(nest, x->access.address);
  case FR_DO_OP:
    for (int i = 0; i < 3 && x->operands[i]; i++)
      if (!holds_uniform(nest, x->operands[i])) return false;
    return true;
  default: return false;
  }
}

static bool diverges(const fr_nest *nest, fr_reg instruction) {
  if (instruction->kind == FR_DO_LANES) return true;
  if (instruction->expr) return !is_uniform(nest, instruction->expr->a);
  if (instruction->operands[0]->kind != FR_DO_ACTIVE) return true;
  for (const fr_condition *where = instruction->operands[0]->condition; where; where = where->next)
    if (!is_uniform(nest, where->nonneg)) return true;
  return false;
}

// ---- The first walk

typedef struct {
  fr_checker *c;
  int threads;
  fr_boxes *outputs;
  fr_boxes scratch; // what is sure to be written by here
  int seen;         // how many of those a barrier has shown to all threads
  const fr_access *update;
} walker;

typedef struct {
  const fr_facts *facts;
  const fr_nest *nest;
  bool is_top, has_threads, is_divergent;
} place;

static void check_registers(fr_checker *c, const fr_nest *nest, const fr_access *access) {
  for (; nest; nest = nest->outer) {
    fr_reg loop = nest->instruction;
    if (loop->expr && loop->kind != FR_DO_LANES && !loop->is_unrolled &&
        fr_mentions(access->address, loop->expr))
      fr_flag(c, access->buffer, "registers are indexed by '%s', which is not unrolled",
              loop->expr->name);
  }
}

static void check_scratch_load(walker *w, place here, const fr_access *access) {
  for (int i = 0; i < w->scratch.count; i++) {
    const fr_box *box = &w->scratch.items[i];
    if (box->buffer != access->buffer || !fr_box_holds(here.facts, box, access->index)) continue;
    if (i >= w->seen) fr_flag(w->c, access->buffer, "no barrier lies between a write and a read");
    return;
  }
  fr_flag(w->c, access->buffer, "scratch may be read before it is written");
}

// A thread owns the elements that it writes, so all accesses must be to those.
static void check_update(walker *w, const fr_access *access) {
  if (!w->update) w->update = access;
  bool is_same = w->update->buffer == access->buffer;
  for (int k = 0; is_same && k < access->buffer->shape.rank; k++)
    is_same = w->update->index[k] == access->index[k];
  if (!is_same) fr_flag(w->c, access->buffer, "a thread may touch what another updates");
}

// It owns them if their index tells which thread it is, directly or through named positions.
static void check_owner(walker *w, const fr_nest *nest, const fr_access *access) {
  fr_known known = {0};
  for (int k = 0; k < access->buffer->shape.rank; k++) fr_learn(&known, access->index[k]);
  for (const fr_nest *level = nest; level;) {
    fr_expr formula = fr_named_formula(level->instruction);
    bool is_news =
        formula && fr_is_told(&known, level->instruction->expr) && fr_learn(&known, formula);
    level = is_news ? nest : level->outer;
  }
  for (; nest; nest = nest->outer) {
    fr_instruction_kind kind = nest->instruction->kind;
    if ((kind == FR_DO_TASKS || kind == FR_DO_THREADS || kind == FR_DO_LANES) &&
        !fr_is_told(&known, nest->instruction->expr))
      fr_flag(w->c, access->buffer, "two values of '%s' may update one element",
              nest->instruction->expr->name);
  }
}

static bool is_impossible(const fr_facts *facts) {
  while (facts && facts->nonneg->high >= 0) facts = facts->next;
  return facts != NULL;
}

// After a failed check a thread goes on with an index of 0, which an empty axis lacks.
static void check_failed_indices(walker *w, place here, fr_reg instruction) {
  const fr_access *access = &instruction->access;
  for (const fr_nest *level = here.nest; level; level = level->outer) {
    fr_reg bind = level->instruction;
    if (!binds_data(bind) || !fr_mentions(access->address, bind->expr)) continue;
    const fr_facts *facts = fr_assume_all(here.facts, instruction->condition);
    if (!is_impossible(facts) && !fr_proves_patiently(facts, fr_minus(bind->expr->a, 1)))
      fr_flag(w->c, access->buffer, "an index from data may go into an empty axis");
  }
}

static void check_store(walker *w, place here, const fr_access *access) {
  fr_buffer_role role = access->buffer->role;
  fr_footprint footprint = fr_find_footprint(here.facts, here.nest, access);
  if (footprint.overlap) fr_flag(w->c, access->buffer, "%s", footprint.overlap);
  if (footprint.gap && role == FR_BUFFER_OUTPUT) fr_flag(w->c, access->buffer, "%s", footprint.gap);
  if (footprint.overlap || footprint.gap) return;
  if (role == FR_BUFFER_OUTPUT) fr_add_box(here.facts, w->outputs, footprint.box);
  if (role == FR_BUFFER_SCRATCH) FR_PUSH(w->c->arena, &w->scratch, footprint.box);
}

static void check_access(walker *w, place here, fr_reg instruction) {
  const fr_access *access = &instruction->access;
  fr_buffer_role role = access->buffer->role;
  fr_check_access(w->c, here.facts, instruction);
  check_failed_indices(w, here, instruction);
  if (role == FR_BUFFER_UPDATED) check_update(w, access);
  if (instruction->kind == FR_DO_STORE && instruction->condition)
    fr_flag(w->c, access->buffer, "a store has a condition of its own");
  if (role == FR_BUFFER_PRIVATE)
    check_registers(w->c, here.nest, access);
  else if (instruction->kind == FR_DO_STORE && role == FR_BUFFER_UPDATED)
    check_owner(w, here.nest, access);
  else if (instruction->kind == FR_DO_STORE)
    check_store(w, here, access);
  else if (role == FR_BUFFER_SCRATCH)
    check_scratch_load(w, here, access);
}

static place inside(walker *w, place here, fr_reg instruction) {
  fr_nest level = {instruction, has_barrier(&instruction->body), here.nest};
  here.nest = FR_COPY(w->c->arena, fr_nest, &level, 1);
  if (instruction->expr && !binds_data(instruction))
    here.facts = fr_assume(here.facts, fr_minus(instruction->expr->a, 1));
  if (instruction->kind == FR_DO_WHEN && instruction->operands[0]->kind == FR_DO_ACTIVE)
    here.facts = fr_assume_all(here.facts, instruction->operands[0]->condition);
  return here;
}

// Each FR_DO_BIND of a split follows its formula, so the two lie two apart.
static void check_name(walker *w, place here, const fr_block *block, const fr_reg *item) {
  fr_expr formula = fr_named_formula(*item), extent = (*item)->expr->a;
  if (!formula || (item + 2 < block->items + block->count && fr_split_variable(*item, item[2])) ||
      (item - block->items >= 2 && fr_split_variable(item[-2], *item)))
    return;
  if (!fr_proves(here.facts, formula) ||
      !fr_proves(here.facts, fr_negation(fr_minus(formula, extent))))
    fr_flag(w->c, NULL, "position %s may be out of bounds for a size of %s", fr_expr_text(formula),
            fr_expr_text(extent));
}

static void walk(walker *w, place here, const fr_block *block);

static void walk_body(walker *w, place here, const fr_block *block, fr_reg instruction) {
  fr_instruction_kind kind = instruction->kind;
  if (kind == FR_DO_TASKS || kind == FR_DO_THREADS) fr_check_alone(w->c, block, here.is_top);
  int width = kind == FR_DO_THREADS ? w->threads : instruction->lanes;
  if ((kind == FR_DO_THREADS || kind == FR_DO_LANES) && !fr_is(instruction->expr->a, width))
    fr_flag(w->c, NULL, "'%s' does not count the %d that run", instruction->expr->name, width);
  place body = inside(w, here, instruction);
  body.is_top = kind == FR_DO_TASKS;
  body.has_threads |= kind == FR_DO_THREADS;
  body.is_divergent |= diverges(here.nest, instruction);
  int count = w->scratch.count, seen = w->seen;
  walk(w, body, &instruction->body);
  if (!body.nest->has_barrier || runs_once(instruction)) return;
  w->scratch.count = count; // the body may not have run
  w->seen = seen;
}

static void walk(walker *w, place here, const fr_block *block) {
  FR_EACH (item, block) {
    fr_reg instruction = *item;
    fr_instruction_kind kind = instruction->kind;
    if (!here.has_threads && kind != FR_DO_TASKS && kind != FR_DO_THREADS)
      fr_flag(w->c, NULL,
              "there is work outside the parallel loop, which every thread would repeat");
    if (w->c->flaw) return;
    if (kind == FR_DO_LOAD || kind == FR_DO_STORE) check_access(w, here, instruction);
    if (here.is_divergent &&
        (kind == FR_DO_BARRIER || kind == FR_DO_SHUFFLE || instruction->product))
      fr_flag(w->c, NULL, "some threads may not reach a %s",
              kind == FR_DO_BARRIER ? "barrier" : "subgroup's instruction");
    if (kind == FR_DO_BARRIER) w->seen = w->scratch.count;
    if (kind == FR_DO_BIND) {
      check_name(w, here, block, item);
      here = inside(w, here, instruction);
    }
    if (kind >= FR_DO_TASKS) walk_body(w, here, block, instruction);
  }
}

// ---- Races

// An access to scratch since the last barrier.
typedef struct {
  fr_reg instruction;
  fr_expr stage; // its first index, if all threads have the same between two barriers; else NULL
} touch;

typedef FR_VEC(touch) touches;

static fr_expr stage_of(const fr_nest *nest, const fr_access *access) {
  fr_expr stage = access->buffer->shape.rank ? access->index[0] : NULL;
  for (; nest && stage; nest = nest->outer) {
    fr_reg loop = nest->instruction;
    if (loop->expr && !(loop->kind == FR_DO_LOOP && nest->has_barrier) &&
        fr_mentions(stage, loop->expr))
      return NULL;
  }
  return stage;
}

static bool stages_differ(fr_expr a, fr_expr b) {
  if (!a || !b) return false;
  bool are_remainders = a->kind == FR_EXPR_MOD && b->kind == FR_EXPR_MOD && a->b == b->b;
  fr_expr difference = are_remainders ? fr_modulo(fr_minus(a->a, b->a), a->b) : fr_minus(a, b);
  return fr_is_constant(difference) && difference->constant != 0;
}

static void add_touch(fr_checker *c, touches *since, touch next) {
  const fr_buffer *buffer = next.instruction->access.buffer;
  FR_EACH (earlier, since) {
    bool was_store = earlier->instruction->kind == FR_DO_STORE;
    bool is_store = next.instruction->kind == FR_DO_STORE;
    if (earlier->instruction->access.buffer == buffer && (was_store || is_store) &&
        !stages_differ(earlier->stage, next.stage))
      fr_flag(c, buffer, "no barrier lies between a %s and %s", was_store ? "write" : "read",
              !is_store   ? "a read"
              : was_store ? "another write"
                          : "a later write");
  }
  FR_PUSH(c->arena, since, next);
}

static bool always_waits(const fr_block *block) {
  FR_EACH (item, block)
    if ((*item)->kind == FR_DO_BARRIER ||
        ((*item)->kind == FR_DO_LOOP && (*item)->expr->a->low > 0 && always_waits(&(*item)->body)))
      return true;
  return false;
}

// Restates the stages for a loop's next step, or with a `value` of NULL forgets those that move.
static void move_on(touches *since, fr_expr variable, fr_expr value) {
  FR_EACH (t, since)
    if (t->stage && fr_mentions(t->stage, variable))
      t->stage = value ? fr_substitute(t->stage, variable, value) : NULL;
}

static void find_races(fr_checker *c, const fr_nest *nest, const fr_block *block, touches *since);

// The end of one step of a loop meets the start of the next, so its body is walked twice.
static void find_races_in(fr_checker *c, const fr_nest *nest, touches *since) {
  fr_reg loop = nest->instruction;
  touches skipping = {FR_COPY(c->arena, touch, since->items, since->count), .count = since->count};
  find_races(c, nest, &loop->body, since);
  if (!nest->has_barrier) return;
  if (loop->kind == FR_DO_LOOP && loop->expr->high > 0) {
    move_on(since, loop->expr, always_waits(&loop->body) ? fr_minus(loop->expr, 1) : NULL);
    find_races(c, nest, &loop->body, since);
  }
  if (loop->expr) move_on(since, loop->expr, NULL);
  if (!loop->expr || loop->expr->a->low < 1)
    FR_EACH (t, &skipping) FR_PUSH(c->arena, since, *t);
}

static void find_races(fr_checker *c, const fr_nest *nest, const fr_block *block, touches *since) {
  FR_EACH (item, block) {
    fr_reg instruction = *item;
    const fr_access *access = &instruction->access;
    if (instruction->kind == FR_DO_BARRIER) since->count = 0;
    if (access->buffer && access->buffer->role == FR_BUFFER_SCRATCH)
      add_touch(c, since, (touch){instruction, stage_of(nest, access)});
    if (instruction->kind < FR_DO_BIND) continue;
    fr_nest level = {instruction, has_barrier(&instruction->body), nest};
    if (instruction->kind == FR_DO_BIND)
      nest = FR_COPY(c->arena, fr_nest, &level, 1);
    else
      find_races_in(c, &level, since);
  }
}

void fr_check_workgroups(fr_checker *c, const fr_kernel *kernel, const fr_facts *facts,
                         fr_boxes *written) {
  const fr_gpu *gpu = kernel->gpu;
  if (kernel->scratch_bytes > gpu->shared_bytes)
    fr_flag(c, NULL, "it takes %" PRId64 " bytes of shared memory, and %s has %d",
            kernel->scratch_bytes, gpu->name, gpu->shared_bytes);
  if (kernel->threads < 1 || kernel->threads > gpu->most_threads ||
      kernel->threads % gpu->subgroup != 0)
    fr_flag(c, NULL, "a workgroup of %d threads does not suit %s", kernel->threads, gpu->name);
  walk(&(walker){c, kernel->threads, .outputs = written}, (place){facts, .is_top = true},
       &kernel->body);
  if (!c->flaw) find_races(c, NULL, &kernel->body, &(touches){0});
}
