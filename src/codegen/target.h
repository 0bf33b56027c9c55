// target.h: what LLVM calls each of our targets.
#ifndef FR_CODEGEN_TARGET_H
#define FR_CODEGEN_TARGET_H

#include "base/arena.h"
#include "machine/machine.h"

#include <llvm-c/TargetMachine.h>

typedef struct {
  const char *back_end, *triple, *processor, *features;
  const char *passes; // that run before the code generator
} fr_llvm_target;

fr_llvm_target fr_llvm_target_of(const fr_machine *machine);
// For one thread at a time. The arena owns it.
LLVMTargetMachineRef fr_create_llvm_target(fr_arena *arena, const fr_machine *machine);

#endif
