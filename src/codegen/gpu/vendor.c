// vendor.c: how AMD's and NVIDIA's kernels are declared, find their place in the grid and meet.
// The functions are LLVM's text, since its C interface cannot say a fence's scope.
#include "codegen/gpu/gpu.h"

#include <llvm-c/IRReader.h>
#include <llvm/Config/llvm-config.h>
#include <string.h>

// The fences order shared memory alone, so loads from global memory stay in flight across them.
static const char amd_functions[] =
    "declare i32 @llvm.amdgcn.workgroup.id.x()\n"
    "declare i32 @llvm.amdgcn.workitem.id.x()\n"
    "declare void @llvm.amdgcn.s.barrier()\n"
    "declare i32 @llvm.amdgcn.ds.bpermute(i32, i32)\n"
    "define internal i32 @task() alwaysinline {\n"
    "  %task = call i32 @llvm.amdgcn.workgroup.id.x()\n"
    "  ret i32 %task\n"
    "}\n"
    "define internal i32 @thread() alwaysinline {\n"
    "  %thread = call i32 @llvm.amdgcn.workitem.id.x()\n"
    "  ret i32 %thread\n"
    "}\n"
    "define internal void @barrier() alwaysinline convergent {\n"
    "  fence syncscope(\"workgroup\") release, !mmra !0\n"
    "  call void @llvm.amdgcn.s.barrier()\n"
    "  fence syncscope(\"workgroup\") acquire, !mmra !0\n"
    "  ret void\n"
    "}\n"
    "define internal i32 @shuffle(i32 %word, i32 %lane) alwaysinline convergent {\n"
    "  %byte = shl i32 %lane, 2\n"
    "  %theirs = call i32 @llvm.amdgcn.ds.bpermute(i32 %byte, i32 %word)\n"
    "  ret i32 %theirs\n"
    "}\n"
    "!llvm.module.flags = !{!1}\n"
    "!0 = !{!\"amdgpu-as\", !\"local\"}\n"
    "!1 = !{i32 1, !\"amdhsa_code_object_version\", i32 500}\n";

static const char nvidia_functions[] =
    "declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()\n"
    "declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()\n"
    "declare void @llvm.nvvm.barrier0()\n"
    "declare i32 @llvm.nvvm.shfl.sync.idx.i32(i32, i32, i32, i32)\n"
    "define internal i32 @task() alwaysinline {\n"
    "  %task = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()\n"
    "  ret i32 %task\n"
    "}\n"
    "define internal i32 @thread() alwaysinline {\n"
    "  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()\n"
    "  ret i32 %thread\n"
    "}\n"
    "define internal void @barrier() alwaysinline convergent {\n"
    "  call void @llvm.nvvm.barrier0()\n"
    "  ret void\n"
    "}\n"
    "define internal i32 @shuffle(i32 %word, i32 %lane) alwaysinline convergent {\n"
    "  %theirs = call i32 @llvm.nvvm.shfl.sync.idx.i32(i32 -1, i32 %word, i32 %lane, i32 31)\n"
    "  ret i32 %theirs\n"
    "}\n";

LLVMModuleRef fr_vendor_module(LLVMContextRef context, const fr_gpu *gpu) {
  const char *text = gpu->vendor == FR_AMD ? amd_functions : nvidia_functions;
  LLVMMemoryBufferRef buffer =
      LLVMCreateMemoryBufferWithMemoryRange(text, strlen(text), "ferrule", true);
  LLVMModuleRef module;
  return LLVMParseIRInContext(context, buffer, &module, NULL) ? NULL : module; // frees the buffer
}

LLVMValueRef fr_call_vendor(fr_emitter *e, const char *name, LLVMValueRef *arguments,
                            unsigned count) {
  LLVMValueRef callee = LLVMGetNamedFunction(e->module, name);
  return LLVMBuildCall2(e->builder, LLVMGlobalGetValueType(callee), callee, arguments, count, "");
}

static void annotate(fr_emitter *e, const char *key, int value) {
  LLVMValueRef parts[] = {
      e->function, LLVMMDStringInContext(e->context, key, (unsigned)strlen(key)), fr_i32(e, value)};
  LLVMAddNamedMetadataOperand(e->module, "nvvm.annotations",
                              LLVMMDNodeInContext(e->context, parts, FR_COUNT(parts)));
}

void fr_mark_as_kernel(fr_emitter *e, int threads) {
  fr_add_attribute(e, "convergent", "");
  if (e->machine->gpu->vendor == FR_AMD) {
    LLVMSetFunctionCallConv(e->function, LLVMAMDGPUKERNELCallConv);
    LLVMSetVisibility(e->function, LLVMProtectedVisibility);
    fr_add_attribute(e, "amdgpu-flat-work-group-size",
                     fr_format(e->arena, "%d,%d", threads, threads));
    fr_add_attribute(e, "uniform-work-group-size", "true");
    return;
  }
  LLVMSetFunctionCallConv(e->function, LLVMPTXKernelCallConv);
  // Told that one workgroup on a core will do, ptxas never spills to make room for another.
  if (LLVM_VERSION_MAJOR < 21) {
    annotate(e, "kernel", 1);
    annotate(e, "maxntidx", threads);
    annotate(e, "minctasm", 1);
  } else {
    fr_add_attribute(e, "nvvm.maxntid", fr_format(e->arena, "%d", threads));
    fr_add_attribute(e, "nvvm.minctasm", "1");
  }
}
