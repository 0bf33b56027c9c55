// select.c: a GPU's choice between two values, such as pads the edge of each tile that is fetched.
#include "codegen/gpu/gpu.h"

static bool has_clause(const fr_condition *condition, fr_expr nonneg) {
  while (condition && condition->nonneg != nonneg) condition = condition->next;
  return condition != NULL;
}

// Whether it puts 0 only where a load was masked off, and so has given 0 already.
static bool repeats_a_mask(fr_reg select) {
  fr_reg test = select->operands[0], load = select->operands[1], other = select->operands[2];
  if (test->kind != FR_DO_ACTIVE || load->kind != FR_DO_LOAD || other->kind != FR_DO_CONSTANT ||
      other->bits != 0)
    return false;
  for (const fr_condition *clause = test->condition; clause; clause = clause->next)
    if (!has_clause(load->condition, clause->nonneg)) return false;
  return true;
}

// LLVM would take narrow elements out of their words, choose each and put them back, even where
// one condition holds for all.
LLVMValueRef fr_emit_gpu_select(fr_emitter *e, fr_reg select, const LLVMValueRef *operands) {
  if (repeats_a_mask(select)) return operands[1];
  LLVMBuilderRef b = e->builder;
  LLVMValueRef test = e->registers[select->operands[0]->id];
  int size = (int)fr_dtype_size(select->dtype), bytes = size * select->lanes;
  if (fr_lanes_of(test) > 1 || select->dtype == FR_BOOL || size >= 4 || bytes % 4 != 0)
    return LLVMBuildSelect(b, operands[0], operands[1], operands[2], "");
  LLVMTypeRef words = fr_llvm_type(e, FR_I32, bytes / 4);
  LLVMValueRef yes = LLVMBuildBitCast(b, operands[1], words, "");
  LLVMValueRef no = LLVMBuildBitCast(b, operands[2], words, "");
  return LLVMBuildBitCast(b, LLVMBuildSelect(b, test, yes, no, ""), LLVMTypeOf(operands[1]), "");
}
