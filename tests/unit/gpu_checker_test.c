// gpu_checker_test.c: gives the checker one sound schedule for a GPU, and that schedule with one
// fault at a time, at a static and at a dynamic size. The schedule ends a softmax.
// Then the generators' schedules for random graphs, and the layouts of the matrix units.
#include "graph/text.h"
#include "kernel/check.h"
#include "kernel/gpu/threads.h"
#include "support/flaws.h"
#include "support/random_check.h"

#include <ferrule/compiler.h>
#include <string.h>

enum { THREADS = 64, STEPS = 3, LENGTH = THREADS * STEPS - 5 };

typedef enum {
  NO_FAULT,
  OP_BESIDE_WORKGROUPS,
  OP_FOR_EVERY_WORKGROUP,
  OP_BESIDE_THREADS,
  THREADS_COLLIDE,
  THREADS_OVERLAP,
  THREADS_SKIP,
  HALF_THE_THREADS,
  MISSED_LAST_STEP,
  MISSED_LAST_WORKGROUP,
  NO_TEST_OF_THE_TAIL,
  NAME_OUT_OF_BOUNDS,
  WRITE_UNDER_CONDITION,
  WRITTEN_TWICE,
  NO_BARRIER_BEFORE_READ,
  NO_BARRIER_BEFORE_WRITE,
  STAGES_COINCIDE,
  SHARED_WRITERS_COLLIDE,
  SHARED_HALF_WRITTEN,
  BARRIER_FOR_SOME_THREADS,
  BARRIER_THAT_DEPENDS_ON_DATA,
  BARRIER_IN_UNEVEN_LOOP,
  BARRIER_THAT_MAY_BE_SKIPPED,
  SHUFFLE_FOR_SOME_THREADS,
  TOO_MUCH_SHARED_MEMORY,
  PART_OF_A_SUBGROUP,
  REGISTERS_IN_A_LOOP,
  MORE_THREADS_THAN_COUNTED,
  MORE_LANES_THAN_COUNTED,
  INDEX_INTO_NOTHING,
  PART_OF_A_NAME,
  AGREED_STEPS,
  DISPUTED_STEPS,
  THREADS_SHARE_AN_UPDATE, // from here on, the result is updated in place
  UPDATE_READS_A_NEIGHBOUR,
  LANES_SHARE_AN_UPDATE,
  UPDATE_IN_PAGES,
  UPDATE_IN_OVERLAPPING_PAGES,
} fault;

static const fr_flaw_row rows[] = {
    {"a sound schedule", NO_FAULT, NULL},
    {"an op left outside the workgroup loop", OP_BESIDE_WORKGROUPS, "outside the parallel loop"},
    {"an op that every workgroup does whole", OP_FOR_EVERY_WORKGROUP, "workgroups of 'row"},
    {"an op outside the threads", OP_BESIDE_THREADS, "outside the parallel loop"},
    {"threads that store to one place", THREADS_COLLIDE, "threads of 'thread"},
    {"steps that overlap", THREADS_OVERLAP, "may name an element twice"},
    {"steps that leave gaps", THREADS_SKIP, "may leave elements unwritten"},
    {"a digit of the thread that goes unused", HALF_THE_THREADS, "write the same elements"},
    {"a missed tail of steps", MISSED_LAST_STEP, "is written from 0 to"},
    {"a missed workgroup", MISSED_LAST_WORKGROUP, "is written from 0 to"},
    {"a tail that is not cut short", NO_TEST_OF_THE_TAIL, "may be out of bounds"},
    {"a name for too large a position", NAME_OUT_OF_BOUNDS, "position "},
    {"a write that depends on data", WRITE_UNDER_CONDITION, "only under a condition"},
    {"each element written twice", WRITTEN_TWICE, "more than once"},
    {"no barrier before a read", NO_BARRIER_BEFORE_READ, "between a write and a read"},
    {"no barrier before the next write", NO_BARRIER_BEFORE_WRITE, "a read and a later write"},
    {"two stages that are one", STAGES_COINCIDE, "a read and a later write"},
    {"threads that share a shared element", SHARED_WRITERS_COLLIDE, "write the same elements"},
    {"shared memory that is half written", SHARED_HALF_WRITTEN, "read before it is written"},
    {"a barrier for some threads", BARRIER_FOR_SOME_THREADS, "may not reach a barrier"},
    {"a barrier that depends on data", BARRIER_THAT_DEPENDS_ON_DATA, "may not reach a barrier"},
    {"a barrier in an uneven loop", BARRIER_IN_UNEVEN_LOOP, "may not reach a barrier"},
    {"a barrier that may be skipped", BARRIER_THAT_MAY_BE_SKIPPED, "between a write and a read"},
    {"a shuffle for some threads", SHUFFLE_FOR_SOME_THREADS, "may not reach a subgroup's"},
    {"too much shared memory", TOO_MUCH_SHARED_MEMORY, "bytes of shared memory"},
    {"part of a subgroup", PART_OF_A_SUBGROUP, "threads does not suit"},
    {"registers indexed in a loop", REGISTERS_IN_A_LOOP, "not unrolled"},
    {"more threads than are counted", MORE_THREADS_THAN_COUNTED, "does not count the 128"},
    {"more lanes than are counted", MORE_LANES_THAN_COUNTED, "does not count the 4"},
    {"an index from data into an axis that may be empty", INDEX_INTO_NOTHING, "an empty axis"},
    {"a diagonal that passes for a rectangle", PART_OF_A_NAME, "read before it is written"},
    {"barriers in a loop whose length all threads read", AGREED_STEPS, NULL},
    {"barriers in a loop whose length each reads apart", DISPUTED_STEPS, "may not reach a barrier"},
    {"threads that share an update", THREADS_SHARE_AN_UPDATE, "may update one element"},
    {"lanes that share an update", LANES_SHARE_AN_UPDATE, "values of 'lane"},
    {"an update at a quotient and its remainder", UPDATE_IN_PAGES, NULL},
    {"an update at a quotient and too short a remainder", UPDATE_IN_OVERLAPPING_PAGES,
     "may update one element"},
    {"an update that reads a neighbour", UPDATE_READS_A_NEIGHBOUR, "what another updates"},
};

typedef struct {
  fr_gen g;
  fault planted;
  const fr_buffer *in, *table, *out, *shared;
  fr_expr row, thread;
} schedule;

static fr_expr number(schedule *s, int64_t value) { return fr_int(s->g.pool, value); }

static void wait_for_writes(schedule *s, fr_reg x) {
  fr_gen *g = &s->g;
  fault planted = s->planted;
  FR_SCOPE (g, control) {
    if (planted == BARRIER_FOR_SOME_THREADS || planted == SHUFFLE_FOR_SOME_THREADS)
      fr_only_below(g, s->thread, number(s, THREADS / 2));
    if (planted == BARRIER_THAT_DEPENDS_ON_DATA)
      fr_gen_open_when(g, fr_gen_op_with(g, FR_LT, x, 0));
    if (planted == BARRIER_IN_UNEVEN_LOOP)
      fr_gen_open(g, FR_DO_LOOP, "i", fr_plus(s->thread, 1), 1);
    if (planted == BARRIER_THAT_MAY_BE_SKIPPED) fr_gen_open(g, FR_DO_LOOP, "i", s->row, 1);
    if (planted == SHUFFLE_FOR_SOME_THREADS) fr_gen_shuffle(g, x, fr_gen_number(g, FR_I32, 0));
    if (planted != NO_BARRIER_BEFORE_READ) fr_gen_barrier(g);
  }
}

// Every thread adds up the whole row, a piece at a time, from two stages of shared memory.
static fr_reg sum_row(schedule *s) {
  fr_gen *g = &s->g;
  fr_reg total = fr_gen_cell(g, fr_gen_number(g, FR_F32, 0), 1);
  FR_FOR (g, step, number(s, STEPS)) {
    fr_expr stage = s->planted == NO_BARRIER_BEFORE_WRITE ? number(s, 0)
                    : s->planted == STAGES_COINCIDE       ? fr_over(step, 2)
                                                          : fr_modulo(step, 2);
    if (s->planted == NO_BARRIER_BEFORE_READ) stage = step;
    fr_expr column = fr_clamped(g, fr_plus(fr_times(step, THREADS), s->thread), number(s, LENGTH));
    fr_reg x = fr_gen_load(g, s->in, (fr_expr[]){s->row, column});
    FR_SCOPE (g, writers) {
      fr_expr slot = s->planted == SHARED_WRITERS_COLLIDE ? fr_over(s->thread, 2) : s->thread;
      if (s->planted == SHARED_HALF_WRITTEN) slot = fr_only_below(g, slot, number(s, THREADS / 2));
      fr_gen_store(g, s->shared, (fr_expr[]){stage, slot}, x);
    }
    wait_for_writes(s, x);
    FR_FOR (g, i, number(s, THREADS)) {
      fr_reg term = fr_gen_load(g, s->shared, (fr_expr[]){stage, i});
      fr_gen_set(g, total, fr_gen_op(g, FR_ADD, fr_gen_get(g, total), term));
    }
  }
  return fr_gen_get(g, total);
}

// Work that the softmax does not need.
static void do_extra_work(schedule *s) {
  fr_gen *g = &s->g;
  fr_reg three = fr_gen_number(g, FR_I64, 3);
  fr_expr zero = number(s, 0);
  if (s->planted == MORE_THREADS_THAN_COUNTED) g->kernel->threads *= 2;
  if (s->planted == MORE_LANES_THAN_COUNTED)
    FR_LANES (g, lane, number(s, 3), 4) fr_gen_load(g, s->in, (fr_expr[]){s->row, lane});
  if (s->planted == INDEX_INTO_NOTHING)
    fr_gen_load(g, s->table,
                (fr_expr[]){fr_gen_checked_index(g, three, s->table->shape.dim[0], NULL, 0)});
  if (s->planted == PART_OF_A_NAME) {
    const fr_buffer *rectangle = FR_SHARED(g, FR_I64, 4, THREADS);
    fr_expr name = fr_gen_bind(g, fr_gen_index(g, s->thread), number(s, THREADS));
    fr_gen_store(g, rectangle, (fr_expr[]){fr_modulo(name, 4), s->thread}, three);
    fr_gen_barrier(g);
    fr_gen_load(g, rectangle, (fr_expr[]){zero, s->thread});
  }
  if (s->planted == AGREED_STEPS || s->planted == DISPUTED_STEPS) {
    const fr_buffer *counts = FR_SHARED(g, FR_I64, THREADS);
    fr_gen_store(g, counts, &s->thread, fr_gen_index(g, s->thread));
    fr_gen_barrier(g);
    fr_reg count = fr_gen_load(g, counts, s->planted == AGREED_STEPS ? &zero : &s->thread);
    FR_FOR (g, step, fr_gen_clamped_index(g, count, number(s, THREADS))) fr_gen_barrier(g);
  }
}

static fr_expr open_columns(schedule *s) {
  fr_gen *g = &s->g;
  fault planted = s->planted;
  fr_expr step =
      fr_gen_open(g, FR_DO_LOOP, "step", number(s, STEPS - (planted == MISSED_LAST_STEP)), 1);
  fr_expr own = planted == THREADS_COLLIDE    ? number(s, 0)
                : planted == HALF_THE_THREADS ? fr_modulo(s->thread, THREADS / 2)
                                              : s->thread;
  fr_expr column = fr_plus(
      fr_times(step, THREADS + (planted == THREADS_SKIP) - (planted == THREADS_OVERLAP)), own);
  if (planted == REGISTERS_IN_A_LOOP) fr_gen_load(g, FR_REGISTERS(g, FR_F32, STEPS), &step);
  if (planted == NAME_OUT_OF_BOUNDS)
    return fr_gen_bind(g, fr_gen_index(g, column), number(s, LENGTH));
  return planted == NO_TEST_OF_THE_TAIL ? column : fr_only_below(g, column, number(s, LENGTH));
}

static void divide_row(schedule *s, fr_reg total) {
  fr_gen *g = &s->g;
  fr_expr index[] = {s->row, open_columns(s)};
  if (s->planted == OP_FOR_EVERY_WORKGROUP)
    index[0] = fr_gen_open(g, FR_DO_LOOP, "all", s->out->shape.dim[0], 1);
  fr_reg x = fr_gen_op(g, FR_DIV, fr_gen_load(g, s->in, index), total);
  if (s->planted == WRITE_UNDER_CONDITION) fr_gen_open_when(g, fr_gen_op_with(g, FR_LT, x, 0));
  if (s->planted == THREADS_SHARE_AN_UPDATE) index[1] = number(s, 0);
  if (s->planted == LANES_SHARE_AN_UPDATE) fr_gen_open(g, FR_DO_LANES, "lane", number(s, 2), 2);
  if (s->planted >= UPDATE_IN_PAGES) {
    fr_expr position = fr_plus(s->thread, fr_modulo(s->out->shape.dim[0], 7));
    fr_expr in_page = fr_modulo(position, s->planted == UPDATE_IN_PAGES ? 16 : 8);
    index[1] = fr_plus(fr_times(fr_over(position, 16), 20), in_page);
  }
  if (s->planted == UPDATE_READS_A_NEIGHBOUR)
    fr_gen_load(g, s->out, (fr_expr[]){s->row, number(s, 0)});
  fr_gen_store(g, s->out, index, x);
  if (s->planted == WRITTEN_TWICE) fr_gen_store(g, s->out, index, x);
}

static void clear_corner(schedule *s) {
  fr_gen_store(&s->g, s->out, (fr_expr[]){number(s, 0), number(s, 0)},
               fr_gen_number(&s->g, FR_F32, 0));
}

static const char *check_schedule(int planted, fr_expr size) {
  schedule s = {.planted = planted};
  fr_gen *g = &s.g;
  fr_gen_start(g, size->pool, "softmax");
  g->kernel->gpu = fr_gpu_named("gfx1100");
  fr_shape shape = {2, {size, number(&s, LENGTH)}};
  bool updates = planted >= THREADS_SHARE_AN_UPDATE;
  s.in = fr_gen_buffer(g, FR_BUFFER_INPUT, FR_F32, &shape);
  fr_shape rows_of_table = {1, {fr_symbol(g->pool, "m", 0, FR_MAX_SIZE)}};
  s.table = fr_gen_buffer(g, FR_BUFFER_INPUT, FR_F32, &rows_of_table);
  s.out = fr_gen_buffer(g, updates ? FR_BUFFER_UPDATED : FR_BUFFER_OUTPUT, FR_F32, &shape);
  s.shared = FR_SHARED(g, FR_F32, STEPS, planted == TOO_MUCH_SHARED_MEMORY ? 8193 : THREADS);
  FR_SCOPE (g, workgroups) {
    s.row = fr_open_tasks(g, "row", fr_minus(size, planted == MISSED_LAST_WORKGROUP));
    FR_SCOPE (g, threads) {
      s.thread = fr_open_threads(g, THREADS - (planted == PART_OF_A_SUBGROUP));
      do_extra_work(&s);
      divide_row(&s, sum_row(&s));
    }
    if (planted == OP_BESIDE_THREADS) clear_corner(&s);
  }
  if (planted == OP_BESIDE_WORKGROUPS) clear_corner(&s);
  return fr_check_kernel(fr_gen_finish(g));
}

static void test_schedule(const void *row, fr_arena *arena) {
  fr_expect_flaw(row, check_schedule, arena);
}

// ---- The generators' own schedules

static void destroy_options(void *options) { fr_options_destroy(options); }
static void close_model(void *model) { fr_model_close(model); }

// A rejected schedule would leave a warning in the report.
static void check_seed(const void *item, fr_arena *arena) {
  static const char *const targets[] = {"opencl", "gfx942", "gfx1100", "sm_90"};
  uint64_t seed = ((const fr_seed_row *)item)->seed;
  fr_random_settings settings =
      fr_settle_seed((fr_random_settings){.target = targets[seed % FR_COUNT(targets)]}, seed);
  fr_random_graph graph = fr_make_random_graph(arena, seed, settings.most_steps, false);
  const char *text = fr_program_text(graph.program, true), *kernels;
  fr_report *report = fr_test_report(arena);
  fr_options *options = fr_options_create();
  fr_arena_defer(arena, destroy_options, options);
  fr_options_set(options, "target", settings.target, report);
  fr_options_set(options, "precision", settings.precision, report);
  fr_model *model;
  if (fr_model_open_memory(text, strlen(text), "test", options, &model, report) == FR_OK) {
    fr_arena_defer(arena, close_model, model);
    fr_model_print(model, "kernels", "text", &kernels, report);
  }
  if (fr_report_count(report)) fail_msg("%s: %s", settings.target, fr_report_text(report));
}

// ---- The matrix units' layouts, against the formulas in which their sources state them

typedef enum { LEFT, RIGHT, SUMS } operand;

static fr_position stated_position(const fr_gpu *gpu, const fr_matrix_unit *unit, operand which,
                                   int lane, int i) {
  if (gpu->vendor == FR_NVIDIA) {
    int group = lane / 4, member = lane % 4, run = unit->k / 8;
    if (which == SUMS) return (fr_position){group + 8 * (i / 2), 2 * member + i % 2};
    if (which == RIGHT) return (fr_position){run * member + i % run + 4 * run * (i / run), group};
    return (fr_position){group + 8 * (i / run % 2),
                         run * member + i % run + 4 * run * (i / run / 2)};
  }
  bool is_wmma = gpu->subgroup == 32;
  if (which == SUMS)
    return (fr_position){is_wmma ? 2 * i + lane / 16 : lane / 16 * 4 + i, lane % 16};
  int depth = is_wmma ? i : lane / 16 * (unit->k / 4) + i;
  return which == LEFT ? (fr_position){lane % 16, depth} : (fr_position){depth, lane % 16};
}

static void check_fragment(const fr_gpu *gpu, const fr_matrix_unit *unit, operand which) {
  const fr_fragment *fragments[] = {unit->left, unit->right, unit->sums};
  int sizes[] = {unit->m * unit->k, unit->k * unit->n, unit->m * unit->n};
  int copies = gpu->vendor == FR_AMD && gpu->subgroup == 32 && which != SUMS ? 2 : 1;
  assert_int_equal(fragments[which]->elements * gpu->subgroup, sizes[which] * copies);
  for (int lane = 0; lane < gpu->subgroup; lane++) {
    for (int i = 0; i < fragments[which]->elements; i++) {
      fr_position found = fr_fragment_position(fragments[which], lane, i);
      fr_position stated = stated_position(gpu, unit, which, lane, i);
      if (found.row != stated.row || found.column != stated.column)
        fail_msg("%s: operand %d, lane %d, element %d", unit->name, which, lane, i);
    }
  }
}

static void fragments_are_as_stated(fr_arena *arena) {
  (void)arena;
  for (size_t i = 0; fr_gpu_at(i); i++)
    for (int u = 0; u < fr_gpu_at(i)->unit_count; u++)
      for (operand which = LEFT; which <= SUMS; which++)
        check_fragment(fr_gpu_at(i), &fr_gpu_at(i)->units[u], which);
}

static const fr_check units[] = {FR_CHECK(fragments_are_as_stated)};

int main(void) {
  return FR_RUN_ROWS(rows, test_schedule) + FR_RUN_ROWS(units, fr_run_check) +
         fr_run_seeds(0, FR_USUAL_SEEDS, check_seed);
}
