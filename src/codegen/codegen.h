// codegen.h: turns a plan's kernels and host programs into machine code. Only this folder sees
// LLVM.
#ifndef FR_CODEGEN_CODEGEN_H
#define FR_CODEGEN_CODEGEN_H

#include "base/file.h"
#include "plan/plan.h"

// Gives one image that refers to nothing outside itself, and fills in the code offsets of the
// plan's tables. The result does not depend on `threads`.
fr_status fr_generate_code(fr_plan *plan, const fr_machine *machine, int threads, fr_bytes *image,
                           fr_report *report);

typedef enum { FR_LIST_LLVM, FR_LIST_ASSEMBLY } fr_listing;

// Appends the same code as text.
fr_status fr_list_code(const fr_plan *plan, const fr_machine *machine, fr_listing listing,
                       fr_text *text, fr_report *report);

void fr_set_llvm_fatal_handler(void (*handler)(const char *reason));

#endif
