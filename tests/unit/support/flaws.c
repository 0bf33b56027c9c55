// flaws.c: the static size is a multiple of no tile or vector, so that every loop has a tail.
#include "flaws.h"

#include <string.h>

void fr_expect_flaw(const fr_flaw_row *row, fr_schedule_check *check, fr_arena *arena) {
  fr_expr_pool pool = {.arena = arena};
  fr_expr sizes[] = {fr_int(&pool, 203), fr_symbol(&pool, "n", 0, FR_MAX_SIZE)};
  for (size_t i = 0; i < FR_COUNT(sizes); i++) {
    const char *flaw = check(row->planted, sizes[i]);
    if (row->expected ? !flaw || !strstr(flaw, row->expected) : flaw != NULL)
      fail_msg("at size %s: %s", fr_expr_text(sizes[i]), flaw ? flaw : "accepted");
  }
}
