// targets.h: which targets to compile for, and what each needs of a processor.
#ifndef FR_COMPILER_TARGETS_H
#define FR_COMPILER_TARGETS_H

#include "base/arena.h"
#include "machine/machine.h"
#include "module/program.h"

// In the order that the runtime tries them, the best first.
typedef struct {
  fr_machine items[FR_MOST_VARIANTS];
  int count;
} fr_targets;

// Reads a list such as "x86-64-v3,x86-64-v4". Leaves `targets` alone on failure.
fr_status fr_parse_targets(fr_arena *arena, const char *list, fr_targets *targets,
                           fr_report *report);

// The FR_FEATURE_* bits that code for a target needs.
uint64_t fr_features_of(const fr_machine *machine);

// The target for the processor that this runs on.
fr_machine fr_this_machine(void);

// What runs a target's host programs: itself, or for a GPU the plainest target of the architecture
// that compiles.
fr_machine fr_controlling_machine(const fr_machine *target);

// The target of the same architecture that asks the least of a processor.
fr_machine fr_plainest_machine(fr_machine like);

// What prepares the weights for `target`: the schedules of the plainest target of its architecture,
// in instructions that run here. So the weights do not depend on the machine that compiles.
fr_machine fr_preparing_machine(const fr_machine *target);

#endif
