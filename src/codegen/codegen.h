// codegen.h: turns a plan's kernels and host programs into machine code. Only this folder sees
// LLVM.
#ifndef FR_CODEGEN_CODEGEN_H
#define FR_CODEGEN_CODEGEN_H

#include "base/file.h"
#include "plan/plan.h"

typedef struct {
  fr_bytes native; // for the processor `host`; it refers to nothing outside itself
  fr_bytes device; // one image of all a GPU's kernels
} fr_code;

// Fills in what the plan's tables say of the code. `host` runs the host programs, and is `machine`
// itself unless that is a GPU. The result does not depend on `threads`.
fr_status fr_generate_code(fr_plan *plan, const fr_machine *machine, const fr_machine *host,
                           int threads, fr_code *code, fr_report *report);

typedef enum { FR_LIST_LLVM, FR_LIST_ASSEMBLY } fr_listing;

// Appends the same code as text. OpenCL kernels are their source in both listings.
fr_status fr_list_code(const fr_plan *plan, const fr_machine *machine, const fr_machine *host,
                       int threads, fr_listing listing, fr_text *text, fr_report *report);

// What runs a target's kernels.
fr_device_kind fr_device_of(const fr_machine *machine);

void fr_set_llvm_fatal_handler(void (*handler)(const char *reason));

#endif
