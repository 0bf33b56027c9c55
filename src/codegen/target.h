// target.h: what LLVM calls each of our targets.
#ifndef FR_CODEGEN_TARGET_H
#define FR_CODEGEN_TARGET_H

#include "base/arena.h"
#include "machine/machine.h"

#include <llvm-c/TargetMachine.h>

const char *fr_llvm_triple(const fr_machine *machine);
// For one thread at a time. The arena owns it.
LLVMTargetMachineRef fr_create_llvm_target(fr_arena *arena, const fr_machine *machine);

#endif
