// flaws.h: tests that give the kernel checker one schedule, with one planted fault at a time.
#ifndef FR_TESTS_FLAWS_H
#define FR_TESTS_FLAWS_H

#include "graph/expr.h"
#include "rows.h"

typedef struct {
  const char *name;
  int planted;
  const char *expected; // in the checker's answer, or NULL if it is to accept
} fr_flaw_row;

// Builds the schedule, and gives the checker's answer.
typedef const char *fr_schedule_check(int planted, fr_expr size);

// Fails the test unless the answer is the row's, at a static size and at a dynamic one.
void fr_expect_flaw(const fr_flaw_row *row, fr_schedule_check *check, fr_arena *arena);

#endif
