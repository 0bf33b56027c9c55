// budget.h: bounds the work of reading a file by the file's size. A few bytes can describe calls
// that double at every level, or a zip member of any length, and one count of work stops them all.
// The count never depends on the machine's speed, so a file is refused everywhere or nowhere.
#ifndef FR_BASE_BUDGET_H
#define FR_BASE_BUDGET_H

#include "base/arena.h"

// Each byte that is allocated costs 1. A step that allocates nothing costs this.
enum { FR_STEP_COST = 32 };

// As fr_arena_run, for `work` that reads the file called `name`. Once that has spent all that the
// file's size accounts for, it is abandoned with FR_UNSUPPORTED.
fr_status fr_read_within_budget(fr_arena *arena, const char *name, size_t file_size,
                                fr_status (*work)(void *), void *argument, fr_report *report);

// These do nothing outside such a call.
void fr_spend(fr_arena *arena, uint64_t cost);
// Allows for unpacking the weights in one more file.
void fr_budget_for_weights(fr_arena *arena, size_t file_size);

#endif
