// rows.c: runs a table as a cmocka group.
#include "rows.h"

#include "base/text.h"

#include <inttypes.h>

typedef struct {
  const void *row;
  fr_row_test *test;
  fr_arena arena;
} row_state;

static void run_row(void **state) {
  row_state *row = *state;
  row->test(row->row, &row->arena);
}

static int free_row(void **state) {
  fr_arena_free(&((row_state *)*state)->arena);
  return 0;
}

int fr_run_rows(const char *group, const void *rows, size_t count, size_t size, fr_row_test *test) {
  fr_arena arena = {0};
  row_state *states = FR_NEW(&arena, row_state, count);
  struct CMUnitTest *tests = FR_NEW(&arena, struct CMUnitTest, count);
  for (size_t i = 0; i < count; i++) {
    states[i] = (row_state){.row = (const char *)rows + i * size, .test = test};
    const char *name = *(const char *const *)states[i].row;
    tests[i] = (struct CMUnitTest){name, run_row, NULL, free_row, &states[i]};
  }
  int failures = _cmocka_run_group_tests(group, tests, count, NULL, NULL);
  fr_arena_free(&arena);
  return failures;
}

void fr_run_check(const void *row, fr_arena *arena) { ((const fr_check *)row)->run(arena); }

static void destroy_report(void *report) { fr_report_destroy(report); }

fr_report *fr_test_report(fr_arena *arena) {
  fr_report *report = fr_report_create();
  assert_non_null(report);
  fr_arena_defer(arena, destroy_report, report);
  return report;
}

int fr_run_seeds(uint64_t first, size_t count, fr_row_test *test) {
  fr_arena arena = {0};
  fr_seed_row *rows = FR_NEW(&arena, fr_seed_row, count);
  for (size_t i = 0; i < count; i++)
    rows[i] = (fr_seed_row){fr_format(&arena, "seed %" PRIu64, first + i), first + i};
  int failures = fr_run_rows("seeds", rows, count, sizeof *rows, test);
  fr_arena_free(&arena);
  return failures;
}
