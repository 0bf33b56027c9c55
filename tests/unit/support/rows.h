// rows.h: runs a table as a cmocka group, with one test for each row.
#ifndef FR_TESTS_ROWS_H
#define FR_TESTS_ROWS_H

#include "base/arena.h"

// cmocka.h needs these first.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

// The arena is freed after each row, whether it passes or not.
typedef void fr_row_test(const void *row, fr_arena *arena);

// Each row is a struct that starts with its name. Returns how many failed.
int fr_run_rows(const char *group, const void *rows, size_t count, size_t size, fr_row_test *test);
#define FR_RUN_ROWS(rows, test) fr_run_rows(#rows, rows, FR_COUNT(rows), sizeof(rows)[0], test)

typedef struct {
  const char *name;
  uint64_t seed;
} fr_seed_row;
// Runs an fr_seed_row for each of `count` seeds from `first` on. Returns how many failed.
int fr_run_seeds(uint64_t first, size_t count, fr_row_test *test);

// A row that is a function. Run a table of them with FR_RUN_ROWS(table, fr_run_check).
typedef struct {
  const char *name;
  void (*run)(fr_arena *arena);
} fr_check;
#define FR_CHECK(function) {#function, function}
fr_row_test fr_run_check;

// An empty report that lives as long as the arena.
fr_report *fr_test_report(fr_arena *arena);

#endif
