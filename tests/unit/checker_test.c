// checker_test.c: gives the kernel checker one sound schedule, and that schedule with one fault at
// a time, at a static and at a dynamic size. Then the same for the memory plan's checker.
#include "kernel/check.h"
#include "kernel/loops.h"
#include "plan/memory.h"
#include "support/flaws.h"

enum { TILE = 32, WIDTH = 8 };

typedef enum {
  NO_FAULT,
  WRITE_OUTSIDE_TASKS,
  EVERY_TASK_WRITES_ALL,
  OVERLAPPING_TILES,
  GAPS_BETWEEN_TILES,
  MISSED_LAST_TILE,
  MISSED_LAST_LANES,
  LAST_TILE_TOO_LONG,
  READ_PAST_THE_END,
  WRITTEN_TWICE,
  LANES_COLLIDE,
  WRITE_UNDER_CONDITION,
  SCRATCH_HALF_WRITTEN,
  OVERLAPPING_STRIDES,
  NEGATIVE_OFFSET,
  INPUT_WRITTEN,
  TASKS_SHARE_AN_UPDATE,
} fault;

static const fr_flaw_row rows[] = {
    {"a sound schedule", NO_FAULT, NULL},
    {"a write outside the parallel loop", WRITE_OUTSIDE_TASKS, "outside the parallel loop"},
    {"every task writes the same tile", EVERY_TASK_WRITES_ALL, "write the same elements"},
    {"overlapping tiles", OVERLAPPING_TILES, "tiles that may overlap"},
    {"gaps between tiles", GAPS_BETWEEN_TILES, "may leave elements unwritten"},
    {"a missed tail of tiles", MISSED_LAST_TILE, "is written from 0 to"},
    {"a missed tail of lanes", MISSED_LAST_LANES, "but its size is"},
    {"a tail that is not cut short", LAST_TILE_TOO_LONG, "may be out of bounds"},
    {"a read past the end", READ_PAST_THE_END, "b0: index"},
    {"each element written twice", WRITTEN_TWICE, "more than once"},
    {"lanes that store to one place", LANES_COLLIDE, "lanes of a store may overlap"},
    {"a write that depends on data", WRITE_UNDER_CONDITION, "only under a condition"},
    {"scratch read before it is written", SCRATCH_HALF_WRITTEN, "read before it is written"},
    {"strides that overlap", OVERLAPPING_STRIDES, "overlap in memory"},
    {"an offset that may be negative", NEGATIVE_OFFSET, "may not fit in its memory"},
    {"a write to an input", INPUT_WRITTEN, "an input is written"},
    {"tasks that share an update", TASKS_SHARE_AN_UPDATE, "several tasks update it"},
};

typedef struct {
  fr_gen g;
  fault planted;
  const fr_buffer *in, *out, *staging;
} schedule;

static void write_vector(schedule *s, fr_range tile, fr_expr at) {
  fr_gen *g = &s->g;
  fr_reg value = fr_gen_load(g, s->staging, &at);
  fr_expr place = s->planted == LANES_COLLIDE ? tile.start : fr_plus(tile.start, at);
  if (s->planted == WRITE_UNDER_CONDITION) {
    fr_reg is_positive = fr_gen_op(g, FR_LT, fr_gen_number(g, FR_F32, 0), value);
    FR_WHEN (g, taken, fr_gen_across(g, FR_OR, is_positive)) fr_gen_store(g, s->out, &place, value);
    return;
  }
  fr_gen_store(g, s->planted == INPUT_WRITTEN ? s->in : s->out, &place, value);
  if (s->planted == WRITTEN_TWICE) fr_gen_store(g, s->out, &place, value);
}

// Copies a tile through scratch.
static void copy_tile(schedule *s, fr_range tile) {
  fr_gen *g = &s->g;
  FR_FOR (g, i, s->planted == SCRATCH_HALF_WRITTEN ? fr_over(tile.count, 2) : tile.count) {
    fr_expr from = fr_plus(fr_plus(tile.start, i), s->planted == READ_PAST_THE_END);
    fr_gen_store(g, s->staging, &i, fr_gen_load(g, s->in, &from));
  }
  fr_range inside = {fr_int(g->pool, 0), tile.count};
  if (s->planted == MISSED_LAST_LANES) inside.count = fr_times(fr_over(tile.count, WIDTH), WIDTH);
  FR_VECTORS (g, vector, inside, WIDTH) write_vector(s, tile, vector.at);
}

static fr_range tile_of(fault planted, fr_expr task, fr_expr size) {
  fr_range tile = fr_piece(task, TILE, size);
  if (planted == EVERY_TASK_WRITES_ALL) return fr_piece(fr_int(size->pool, 0), TILE, size);
  if (planted == OVERLAPPING_TILES) tile.count = fr_least(fr_minus(size, tile.start), TILE + WIDTH);
  if (planted == GAPS_BETWEEN_TILES) tile.count = fr_least(tile.count, TILE - WIDTH);
  if (planted == LAST_TILE_TOO_LONG) tile.count = fr_int(size->pool, TILE);
  return tile;
}

static const char *check_schedule(int planted, fr_expr size) {
  schedule s = {.planted = planted};
  fr_gen *g = &s.g;
  fr_gen_start(g, size->pool, "copy");
  fr_expr zero = fr_int(g->pool, 0);
  fr_shape shape = {1, {size}}, staged = {1, {fr_int(g->pool, TILE + WIDTH)}};
  s.in = fr_gen_buffer(g, FR_BUFFER_INPUT, FR_F32, &shape);
  fr_buffer *out = fr_gen_buffer(
      g, planted == TASKS_SHARE_AN_UPDATE ? FR_BUFFER_UPDATED : FR_BUFFER_OUTPUT, FR_F32, &shape);
  if (planted == OVERLAPPING_STRIDES) out->stride[0] = zero;
  if (planted == NEGATIVE_OFFSET) out->offset = fr_minus(fr_int(g->pool, 5), size);
  s.out = out;
  s.staging = fr_gen_buffer(g, FR_BUFFER_SCRATCH, FR_F32, &staged);
  FR_PARALLEL (g, task, planted == MISSED_LAST_TILE ? fr_over(size, TILE) : fr_over_up(size, TILE))
    copy_tile(&s, tile_of(planted, task, size));
  if (planted == WRITE_OUTSIDE_TASKS) fr_gen_store(g, out, &zero, fr_gen_number(g, FR_F32, 0));
  return fr_check_kernel(fr_gen_finish(g));
}

static void test_schedule(const void *row, fr_arena *arena) {
  fr_expect_flaw(row, check_schedule, arena);
}

static void memory_is_reused_but_never_shared(fr_arena *arena) {
  fr_temporary chain[] = {{0, 1, .bytes = 1000}, {1, 2, .bytes = 1000}, {2, 3, .bytes = 900},
                          {3, 4, .bytes = -1},   {4, 5, .bytes = -1},   {5, 6, .bytes = -1}};
  fr_temporary *list[] = {&chain[0], &chain[1], &chain[2], &chain[3], &chain[4], &chain[5]};
  fr_memory_use use = fr_place_temporaries(arena, list, FR_COUNT(list));
  assert_int_equal(use.arena_bytes, 2048);
  assert_int_equal(use.live_bytes, 2000);
  assert_int_equal(use.block_count, 2);
  assert_true(fr_temporaries_are_apart(arena, list, FR_COUNT(list)));
  chain[2].offset = chain[1].offset - 899;
  assert_false(fr_temporaries_are_apart(arena, list, FR_COUNT(list)));
  chain[2].offset = 0;
  chain[5].block = chain[4].block;
  assert_false(fr_temporaries_are_apart(arena, list, FR_COUNT(list)));
}

static const fr_check plans[] = {FR_CHECK(memory_is_reused_but_never_shared)};

int main(void) { return FR_RUN_ROWS(rows, test_schedule) + FR_RUN_ROWS(plans, fr_run_check); }
