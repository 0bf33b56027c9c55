// target.c: starts LLVM's back ends, and picks one with its processor and features.
#include "codegen/target.h"

#include "machine/gpu.h"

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

static void start_amdgpu(void) {
  LLVMInitializeAMDGPUTargetInfo();
  LLVMInitializeAMDGPUTarget();
  LLVMInitializeAMDGPUTargetMC();
  LLVMInitializeAMDGPUAsmPrinter();
}

static void start_nvptx(void) {
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  LLVMInitializeNVPTXAsmPrinter();
}

// LLVM's list of back ends may not change while another thread reads it, so all start together.
static void start_llvm(void) {
  start_x86();
  start_aarch64();
  start_amdgpu();
  start_nvptx();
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

// Generators vectorise and unroll by themselves, so LLVM only has to tidy up.
#define TIDYING "function(sroa,early-cse,simplifycfg,loop-mssa(licm),adce)"
// Indices of private buffers must be folded before those can become registers.
#define GPU_TIDYING "always-inline,function(instsimplify)," TIDYING

// AMD's attributor finds that a kernel needs none of the runtime's hidden arguments. PTX 7.8, of
// CUDA 11.8, is the first with sm_90.
fr_llvm_target fr_llvm_target_of(const fr_machine *machine) {
  unsigned extensions = machine->extensions;
  if (machine->gpu && machine->gpu->vendor == FR_AMD)
    return (fr_llvm_target){"amdgcn", "amdgcn-amd-amdhsa", machine->gpu->name, "",
                            GPU_TIDYING ",amdgpu-attributor"};
  if (machine->gpu)
    return (fr_llvm_target){"nvptx64", "nvptx64-nvidia-cuda", machine->gpu->name, "+ptx78",
                            GPU_TIDYING};
  bool is_arm = extensions & FR_NEON;
  return (fr_llvm_target){is_arm ? "aarch64" : "x86-64",
                          is_arm ? "aarch64-unknown-linux-gnu" : "x86_64-unknown-linux-gnu",
                          processor_of(extensions), features_of(extensions), TIDYING};
}

static void release_target(void *target) { LLVMDisposeTargetMachine(target); }

LLVMTargetMachineRef fr_create_llvm_target(fr_arena *arena, const fr_machine *machine) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, start_llvm);
  fr_llvm_target names = fr_llvm_target_of(machine);
  LLVMTargetMachineRef target = LLVMCreateTargetMachine(
      LLVMGetTargetFromName(names.back_end), names.triple, names.processor, names.features,
      LLVMCodeGenLevelDefault, LLVMRelocPIC, LLVMCodeModelSmall);
  fr_arena_defer(arena, release_target, target);
  return target;
}
