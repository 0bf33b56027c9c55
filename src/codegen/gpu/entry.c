// entry.c: a GPU kernel's parameters, as module/program.h lists them, and its own memory.
#include "codegen/gpu/gpu.h"

// Both vendors number these address spaces alike.
enum { GLOBAL_MEMORY = 1, SHARED_MEMORY = 3 };

static LLVMValueRef shared_memory(fr_emitter *e, const char *name, int64_t bytes) {
  if (bytes == 0) return LLVMConstNull(LLVMPointerTypeInContext(e->context, SHARED_MEMORY));
  LLVMTypeRef type = LLVMArrayType2(e->i8, (uint64_t)bytes);
  LLVMValueRef memory = LLVMAddGlobalInAddressSpace(
      e->module, type, fr_format(e->arena, "%s_shared", name), SHARED_MEMORY);
  LLVMSetInitializer(memory, LLVMGetUndef(type));
  LLVMSetLinkage(memory, LLVMInternalLinkage);
  LLVMSetAlignment(memory, FR_GPU_ALIGNMENT);
  return memory;
}

// LLVM turns it into registers, since every index is a constant.
static LLVMValueRef private_memory(fr_emitter *e, const fr_buffer *buffer) {
  LLVMTypeRef element = fr_stored_type(e, buffer->dtype, 1);
  LLVMValueRef memory = LLVMBuildAlloca(
      e->builder, LLVMArrayType2(element, (uint64_t)buffer->capacity->constant), "");
  LLVMSetAlignment(memory, FR_GPU_ALIGNMENT);
  return memory;
}

LLVMValueRef fr_start_gpu_kernel(fr_emitter *e, const char *name, const fr_kernel *kernel) {
  LLVMTypeRef global = LLVMPointerTypeInContext(e->context, GLOBAL_MEMORY);
  FR_VEC(LLVMTypeRef) parameters = {0};
  FR_EACH (buffer, &kernel->buffers)
    if (fr_is_argument(*buffer)) FR_PUSH(e->arena, &parameters, global);
  for (int i = 0; i < kernel->symbols.count; i++) FR_PUSH(e->arena, &parameters, e->i64);
  FR_PUSH(e->arena, &parameters, global);
  FR_PUSH(e->arena, &parameters, e->i32);
  fr_start_function(e, name, LLVMVoidTypeInContext(e->context), parameters.items,
                    (unsigned)parameters.count);
  fr_mark_as_kernel(e, kernel->threads);

  LLVMValueRef shared = shared_memory(e, name, kernel->scratch_bytes);
  unsigned next = 0;
  FR_EACH (item, &kernel->buffers) {
    const fr_buffer *buffer = *item;
    LLVMValueRef offset = fr_i32(e, buffer->scratch_offset);
    e->buffers[buffer->number] = fr_is_argument(buffer) ? LLVMGetParam(e->function, next++)
                                 : buffer->role == FR_BUFFER_PRIVATE
                                     ? private_memory(e, buffer)
                                     : LLVMBuildGEP2(e->builder, e->i8, shared, &offset, 1, "");
  }
  FR_EACH (symbol, &kernel->symbols) fr_bind(e, *symbol, LLVMGetParam(e->function, next++));
  return fr_call_vendor(e, "task", NULL, 0);
}

void fr_record_fault(fr_emitter *e, int fault) {
  unsigned count = LLVMCountParams(e->function);
  LLVMValueRef status = LLVMGetParam(e->function, count - 2);
  LLVMValueRef first_fault = LLVMGetParam(e->function, count - 1);
  LLVMBuildAtomicCmpXchg(e->builder, status, fr_i32(e, 0),
                         LLVMBuildAdd(e->builder, first_fault, fr_i32(e, fault + 1), ""),
                         LLVMAtomicOrderingMonotonic, LLVMAtomicOrderingMonotonic, false);
}
