// budget.c: the rates, which docs/limits.md states.
#include "base/budget.h"

#include "base/integer.h"

enum {
  LEEWAY = 1 << 30,
  STRUCTURE_RATE = 256,         // for each byte that may describe ops,
  LARGEST_STRUCTURE = 16 << 20, // of which a file is taken to have this many at most
  WEIGHT_RATE = 8,              // packed bools take that much more room in a graph
};

fr_status fr_read_within_budget(fr_arena *arena, const char *name, size_t file_size,
                                fr_status (*work)(void *), void *argument, fr_report *report) {
  arena->reading = name;
  arena->budget = (arena->leeway ? arena->leeway : LEEWAY) +
                  STRUCTURE_RATE * (uint64_t)fr_min64((int64_t)file_size, LARGEST_STRUCTURE);
  fr_budget_for_weights(arena, file_size);
  fr_status status = fr_arena_run(arena, work, argument, report);
  arena->reading = NULL;
  return status;
}

void fr_spend(fr_arena *arena, uint64_t cost) {
  if (!arena->reading) return;
  if (cost > arena->budget)
    fr_arena_give_up(arena, "the file expands to far more than its size accounts for\n"
                            "  hint: docs/limits.md states the limit");
  arena->budget -= cost;
}

void fr_budget_for_weights(fr_arena *arena, size_t file_size) {
  arena->budget += WEIGHT_RATE * (uint64_t)file_size;
}
