// emitter.h: builds one LLVM function. Each formula is computed in the outermost loop where its
// variables are known, so that addresses cost nothing in the inner ones.
#ifndef FR_CODEGEN_EMITTER_H
#define FR_CODEGEN_EMITTER_H

#include "plan/plan.h"

#include <llvm-c/Core.h>

// A body that is being filled.
typedef struct {
  int serial;
  LLVMBasicBlockRef lead_in; // the end of the block that runs just before it, in the body outside
} fr_scope;

typedef struct {
  fr_arena *arena;
  const fr_machine *machine;
  LLVMContextRef context;
  LLVMModuleRef module;
  LLVMBuilderRef builder, hoister;
  LLVMValueRef function;
  LLVMTypeRef i1, i8, i32, i64, pointer;

  FR_VEC(fr_scope) scopes;
  int scope_count; // ever opened
  fr_map known;    // fr_expr to its value and scope

  // In a kernel:
  LLVMValueRef *registers, *buffers; // by id and by number
  fr_reg lanes;                      // the open FR_DO_LANES, or NULL
  bool may_hoist_loads;
  bool is_fetching; // a GPU has loads from global memory that fr_keep_fetches_early has not met
  // In a host program, where symbols are read anew at each use:
  const fr_slots *slots;
  LLVMValueRef slot_array, status;
  LLVMBasicBlockRef failure; // returns the status
} fr_emitter;

// Adds a function to the module and starts its body.
void fr_start_function(fr_emitter *e, const char *name, LLVMTypeRef result, LLVMTypeRef *parameters,
                       unsigned count);
void fr_add_attribute(fr_emitter *e, const char *name, const char *value);
LLVMBasicBlockRef fr_new_block(fr_emitter *e);
void fr_open_scope(fr_emitter *e, LLVMBasicBlockRef lead_in);
static inline void fr_close_scope(fr_emitter *e) { e->scopes.count--; }

// f16 and bf16 are held as i16, and bool as i1.
LLVMTypeRef fr_llvm_type(const fr_emitter *e, fr_dtype dtype, int lanes);
static inline LLVMValueRef fr_i64(const fr_emitter *e, int64_t value) {
  return LLVMConstInt(e->i64, (unsigned long long)value, true);
}
static inline LLVMValueRef fr_i32(const fr_emitter *e, int64_t value) {
  return LLVMConstInt(e->i32, (unsigned long long)value, true);
}
int fr_lanes_of(LLVMValueRef value);
// `value` with `lanes` lanes: itself, or copies of a scalar.
LLVMValueRef fr_splat(fr_emitter *e, LLVMValueRef value, int lanes);
// The constant vector first, first + step, ...
LLVMValueRef fr_steps(const fr_emitter *e, LLVMTypeRef type, int lanes, int64_t first,
                      int64_t step);
// Calls an intrinsic whose name is completed by the `overloads`.
LLVMValueRef fr_intrinsic(fr_emitter *e, const char *name, LLVMTypeRef *overloads,
                          size_t overload_count, LLVMValueRef *arguments, unsigned count);
// The same for one whose name is completed by the type of its first argument.
LLVMValueRef fr_simple_intrinsic(fr_emitter *e, const char *name, LLVMValueRef *arguments,
                                 unsigned count);
// Whether any lane, or every lane, of a bool is true.
LLVMValueRef fr_any(fr_emitter *e, LLVMValueRef mask);
LLVMValueRef fr_all(fr_emitter *e, LLVMValueRef mask);
LLVMValueRef fr_word_at(fr_emitter *e, LLVMValueRef words, int64_t index);

// ---- expr.c

// What a formula is computed in: i64, or on a GPU i32 if its bounds allow.
LLVMTypeRef fr_formula_width(const fr_emitter *e, fr_expr x);
// Gives a symbol or a variable its value, an integer or a vector of them, in the present scope.
void fr_bind(fr_emitter *e, fr_expr leaf, LLVMValueRef value);
// An i64, or a vector of them.
LLVMValueRef fr_emit_expr(fr_emitter *e, fr_expr x);
// The same in an integer type of any width, which keeps the low bits.
LLVMValueRef fr_emit_expr_as(fr_emitter *e, fr_expr x, LLVMTypeRef type);
// These two add up to x. The first counts the variables of unrolled loops as constants.
int64_t fr_constant_part(fr_emitter *e, fr_expr x);
LLVMValueRef fr_emit_varying_part(fr_emitter *e, fr_expr x, LLVMTypeRef type);
// base + x elements of `type`; a vector of pointers if x differs between lanes.
LLVMValueRef fr_emit_address(fr_emitter *e, LLVMTypeRef type, LLVMValueRef base, fr_expr x);
// x >= 0
LLVMValueRef fr_emit_test(fr_emitter *e, fr_expr x);

// ---- access.c

// A bool is stored as a byte.
LLVMTypeRef fr_stored_type(const fr_emitter *e, fr_dtype dtype, int lanes);
// Says of a load that its memory does not change while the kernel runs.
void fr_mark_invariant(fr_emitter *e, LLVMValueRef load);
// Which lanes are in range and meet the condition, or NULL if all are sure to.
LLVMValueRef fr_emit_mask(fr_emitter *e, const fr_condition *condition, int lanes);
LLVMValueRef fr_emit_load(fr_emitter *e, fr_reg load);
void fr_emit_store(fr_emitter *e, fr_reg store);
void fr_emit_prefetch(fr_emitter *e, fr_reg prefetch);

// ---- operation.c

LLVMValueRef fr_emit_operation(fr_emitter *e, fr_reg instruction);

// ---- kernel.c and host.c

void fr_emit_kernel(fr_emitter *e, const char *name, const fr_kernel *kernel);
void fr_emit_host(fr_emitter *e, const char *name, const fr_host_program *program);

#endif
