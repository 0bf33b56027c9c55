// target.c: starts LLVM's back ends, and picks one with its processor and features.
#include "codegen/target.h"

#include <llvm-c/Target.h>
#include <pthread.h>

static void start_x86(void) {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
}

static void start_aarch64(void) {
  LLVMInitializeAArch64TargetInfo();
  LLVMInitializeAArch64Target();
  LLVMInitializeAArch64TargetMC();
  LLVMInitializeAArch64AsmPrinter();
}

// LLVM's list of back ends may not change while another thread reads it, so all start together.
static void start_llvm(void) {
  start_x86();
  start_aarch64();
}

const char *fr_llvm_triple(const fr_machine *machine) {
  return machine->extensions & FR_NEON ? "aarch64-unknown-linux-gnu" : "x86_64-unknown-linux-gnu";
}

static const char *processor_of(unsigned extensions) {
  if (extensions & FR_NEON) return "generic";
  return extensions & FR_AVX512 ? "x86-64-v4" : "x86-64-v3";
}

static const char *features_of(unsigned extensions) {
  if (extensions & FR_NEON) return extensions & FR_I8MM ? "+neon,+i8mm" : "+neon";
  if (extensions & FR_BF16_DOT) return "+avx512vnni,+avx512bf16";
  if (extensions & FR_VNNI) return extensions & FR_AVX512 ? "+avx512vnni" : "+avxvnni";
  return "";
}

static void release_target(void *target) { LLVMDisposeTargetMachine(target); }

LLVMTargetMachineRef fr_create_llvm_target(fr_arena *arena, const fr_machine *machine) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, start_llvm);
  LLVMTargetMachineRef target = LLVMCreateTargetMachine(
      LLVMGetTargetFromName(machine->extensions & FR_NEON ? "aarch64" : "x86-64"),
      fr_llvm_triple(machine), processor_of(machine->extensions), features_of(machine->extensions),
      LLVMCodeGenLevelDefault, LLVMRelocPIC, LLVMCodeModelSmall);
  fr_arena_defer(arena, release_target, target);
  return target;
}
