// assemble.h: how the compiler makes an fr_module without going through a file.
#ifndef FR_RUNTIME_ASSEMBLE_H
#define FR_RUNTIME_ASSEMBLE_H

#include "base/arena.h"
#include "module/program.h"

#include <ferrule/runtime.h>

// Copies the tables into a new module, all but the weights: of those only the count is read, and
// `*weights` receives that many zeroed bytes for the caller to fill before the first call.
// The code may be for another processor; creating a context is what refuses it.
fr_status fr_module_assemble(const fr_module_tables *tables, fr_module **module, void **weights,
                             fr_report *report);

const fr_module_tables *fr_module_contents(const fr_module *module);

// Makes one module of up to FR_MOST_VARIANTS that differ in their targets, given the best first. It
// returns the one that suits a processor with these features, and that one owns the others.
fr_module *fr_module_join(fr_module *const *variants, size_t count, uint64_t features);
// The tables of every variant, in order. Returns how many there are.
size_t fr_module_variants(const fr_module *module, fr_module_tables tables[FR_MOST_VARIANTS]);

// Runs function `function` on inputs that match its signature, which the tensors of the state
// follow. It makes the function's updates in those, and fills `results` with tensors whose shapes
// and data it allocates from `arena`. It is called inside fr_arena_run.
typedef fr_status fr_interpreter(void *state, size_t function, const fr_tensor *inputs,
                                 fr_tensor *results, fr_arena *arena, fr_report *report);

// A module with signatures (strings, functions, ports and dims) but no code: calls are checked as
// usual and then go to `interpreter`.
fr_status fr_module_assemble_interpreted(const fr_module_tables *tables,
                                         fr_interpreter *interpreter, void *state,
                                         fr_module **module, fr_report *report);

// The FR_FEATURE_* bits that this machine has.
uint64_t fr_host_features(void);
// How many threads this process can keep busy, by its affinity and its cgroup's quota.
int fr_host_threads(void);

#endif
