// passes.h: the rewrites from an imported graph to one that kernels can be generated for.
#ifndef FR_PASSES_PASSES_H
#define FR_PASSES_PASSES_H

#include "graph/graph.h"
#include "machine/machine.h"

typedef struct fr_pass fr_pass;

// In the order that they run. Returns NULL past the last.
const fr_pass *fr_pass_at(size_t index);
const char *fr_pass_name(const fr_pass *pass);
// Replaces `*program` by a new one in the same arena, and leaves the old one as it was. The new
// one's `nodes` are its own, and nothing later points to them, so the caller may free them once the
// next pass has run.
fr_status fr_run_pass(const fr_pass *pass, const fr_machine *machine, fr_program **program,
                      fr_report *report);

// Fusion: decides which values are stored in memory. Each of those that is computed becomes one
// kernel, which takes in every producer that is not stored. The result is indexed by node id.
const bool *fr_fuse(const fr_program *program);

#endif
