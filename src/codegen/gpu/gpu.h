// gpu.h: what differs from a CPU's when a kernel is built for AMDGPU or NVPTX.
#ifndef FR_CODEGEN_GPU_GPU_H
#define FR_CODEGEN_GPU_GPU_H

#include "codegen/emitter.h"

// ---- vendor.c

// A module that defines the functions that fr_call_vendor calls. NULL if LLVM cannot read them.
LLVMModuleRef fr_vendor_module(LLVMContextRef context, const fr_gpu *gpu);
// Calls "task", "thread" or "barrier", or "shuffle" with a word and a lane.
LLVMValueRef fr_call_vendor(fr_emitter *e, const char *name, LLVMValueRef *arguments,
                            unsigned count);
// Makes the present function one that a driver can launch with this many threads in a workgroup.
void fr_mark_as_kernel(fr_emitter *e, int threads);

// ---- entry.c

// Starts the function, binds its buffers and symbols, and returns the task's number, an i32.
LLVMValueRef fr_start_gpu_kernel(fr_emitter *e, const char *name, const fr_kernel *kernel);
// Puts a fault in the status word, unless that holds one already.
void fr_record_fault(fr_emitter *e, int fault);

// ---- access.c: these take and give elements as they are stored

// A lane that is masked off gets 0.
LLVMValueRef fr_emit_gpu_load(fr_emitter *e, fr_reg load);
void fr_emit_gpu_store(fr_emitter *e, fr_reg store, LLVMValueRef value);
// A loop with one is a pipeline, whose loads must stay where they are.
bool fr_has_barrier(fr_reg instruction);
// Comes before each instruction.
void fr_keep_fetches_early(fr_emitter *e, fr_reg next);

// ---- select.c

// The operands all have the select's lanes.
LLVMValueRef fr_emit_gpu_select(fr_emitter *e, fr_reg select, const LLVMValueRef *operands);

// ---- collective.c

LLVMValueRef fr_emit_shuffle(fr_emitter *e, fr_reg shuffle);
void fr_emit_multiply(fr_emitter *e, const fr_multiplication *product);

#endif
