// emitter.c: types, constants and intrinsics.
#include "codegen/emitter.h"

#include <string.h>

void fr_add_attribute(fr_emitter *e, const char *name, const char *value) {
  unsigned kind = LLVMGetEnumAttributeKindForName(name, strlen(name));
  LLVMAttributeRef attribute =
      kind ? LLVMCreateEnumAttribute(e->context, kind, 0)
           : LLVMCreateStringAttribute(e->context, name, (unsigned)strlen(name), value,
                                       (unsigned)strlen(value));
  LLVMAddAttributeAtIndex(e->function, (LLVMAttributeIndex)LLVMAttributeFunctionIndex, attribute);
}

void fr_start_function(fr_emitter *e, const char *name, LLVMTypeRef result, LLVMTypeRef *parameters,
                       unsigned count) {
  e->function =
      LLVMAddFunction(e->module, name, LLVMFunctionType(result, parameters, count, false));
  fr_add_attribute(e, "nounwind", "");
  fr_add_attribute(e, "no-builtins", "");
  if (!e->machine->gpu) fr_add_attribute(e, "prefer-vector-width", "512");
  LLVMPositionBuilderAtEnd(e->builder, fr_new_block(e));
  fr_open_scope(e, NULL);
}

LLVMBasicBlockRef fr_new_block(fr_emitter *e) {
  return LLVMAppendBasicBlockInContext(e->context, e->function, "");
}

void fr_open_scope(fr_emitter *e, LLVMBasicBlockRef lead_in) {
  FR_PUSH(e->arena, &e->scopes, (fr_scope){e->scope_count++, lead_in});
}

LLVMTypeRef fr_llvm_type(const fr_emitter *e, fr_dtype dtype, int lanes) {
  LLVMTypeRef type = dtype == FR_BOOL  ? e->i1
                     : dtype == FR_F32 ? LLVMFloatTypeInContext(e->context)
                     : dtype == FR_F64
                         ? LLVMDoubleTypeInContext(e->context)
                         : LLVMIntTypeInContext(e->context, (unsigned)fr_dtype_bits(dtype));
  return lanes > 1 ? LLVMVectorType(type, (unsigned)lanes) : type;
}

int fr_lanes_of(LLVMValueRef value) {
  LLVMTypeRef type = LLVMTypeOf(value);
  return LLVMGetTypeKind(type) == LLVMVectorTypeKind ? (int)LLVMGetVectorSize(type) : 1;
}

LLVMValueRef fr_splat(fr_emitter *e, LLVMValueRef value, int lanes) {
  if (fr_lanes_of(value) >= lanes) return value;
  LLVMValueRef none = LLVMGetPoison(LLVMVectorType(LLVMTypeOf(value), (unsigned)lanes));
  LLVMValueRef first = LLVMBuildInsertElement(e->builder, none, value, fr_i32(e, 0), "");
  return LLVMBuildShuffleVector(e->builder, first, none, fr_steps(e, e->i32, lanes, 0, 0), "");
}

LLVMValueRef fr_steps(const fr_emitter *e, LLVMTypeRef type, int lanes, int64_t first,
                      int64_t step) {
  LLVMValueRef *values = FR_NEW(e->arena, LLVMValueRef, lanes);
  for (int i = 0; i < lanes; i++)
    values[i] = LLVMConstInt(type, (uint64_t)first + (uint64_t)i * (uint64_t)step, true);
  return LLVMConstVector(values, (unsigned)lanes);
}

LLVMValueRef fr_intrinsic(fr_emitter *e, const char *name, LLVMTypeRef *overloads,
                          size_t overload_count, LLVMValueRef *arguments, unsigned count) {
  unsigned id = LLVMLookupIntrinsicID(name, strlen(name));
  LLVMValueRef callee = LLVMGetIntrinsicDeclaration(e->module, id, overloads, overload_count);
  return LLVMBuildCall2(e->builder, LLVMGlobalGetValueType(callee), callee, arguments, count, "");
}

LLVMValueRef fr_simple_intrinsic(fr_emitter *e, const char *name, LLVMValueRef *arguments,
                                 unsigned count) {
  return fr_intrinsic(e, name, (LLVMTypeRef[]){LLVMTypeOf(arguments[0])}, 1, arguments, count);
}

LLVMValueRef fr_any(fr_emitter *e, LLVMValueRef mask) {
  return fr_lanes_of(mask) > 1 ? fr_simple_intrinsic(e, "llvm.vector.reduce.or", &mask, 1) : mask;
}

LLVMValueRef fr_all(fr_emitter *e, LLVMValueRef mask) {
  return fr_lanes_of(mask) > 1 ? fr_simple_intrinsic(e, "llvm.vector.reduce.and", &mask, 1) : mask;
}

LLVMValueRef fr_word_at(fr_emitter *e, LLVMValueRef words, int64_t index) {
  return LLVMBuildGEP2(e->builder, e->i64, words, (LLVMValueRef[]){fr_i64(e, index)}, 1, "");
}
