// kernel.c: a kernel's loops and registers to an LLVM function: an fr_kernel_code, or a GPU's.
#include "codegen/emitter.h"
#include "codegen/gpu/gpu.h"

static void emit_block(fr_emitter *e, const fr_block *block);

static LLVMValueRef operand(const fr_emitter *e, fr_reg instruction, int number) {
  return e->registers[instruction->operands[number]->id];
}

// Branches to a new body if `condition` holds or is NULL, and returns the block for afterwards.
static LLVMBasicBlockRef enter(fr_emitter *e, LLVMValueRef condition) {
  LLVMBasicBlockRef lead_in = LLVMGetInsertBlock(e->builder);
  LLVMBasicBlockRef body = fr_new_block(e), after = fr_new_block(e);
  if (condition)
    LLVMBuildCondBr(e->builder, condition, body, after);
  else
    LLVMBuildBr(e->builder, body);
  LLVMPositionBuilderAtEnd(e->builder, body);
  fr_open_scope(e, lead_in);
  return after;
}

static LLVMBasicBlockRef enter_unless_empty(fr_emitter *e, fr_expr extent) {
  if (extent->low > 0) return enter(e, NULL);
  LLVMTypeRef width = fr_formula_width(e, extent);
  return enter(e, LLVMBuildICmp(e->builder, LLVMIntSGT, fr_emit_expr_as(e, extent, width),
                                LLVMConstNull(width), ""));
}

static void leave(fr_emitter *e, LLVMBasicBlockRef after) {
  LLVMBuildBr(e->builder, after);
  fr_close_scope(e);
  LLVMPositionBuilderAtEnd(e->builder, after);
}

static void emit_loop(fr_emitter *e, fr_reg loop) {
  LLVMTypeRef width = fr_formula_width(e, loop->expr->a);
  LLVMValueRef extent = fr_emit_expr_as(e, loop->expr->a, width), zero = LLVMConstNull(width);
  LLVMBasicBlockRef before = LLVMGetInsertBlock(e->builder);
  LLVMBasicBlockRef after = enter_unless_empty(e, loop->expr->a),
                    head = LLVMGetInsertBlock(e->builder);
  LLVMValueRef counter = LLVMBuildPhi(e->builder, width, loop->expr->name);
  LLVMAddIncoming(counter, &zero, &before, 1);
  fr_bind(e, loop->expr, counter);
  bool could_hoist_loads = e->may_hoist_loads;
  e->may_hoist_loads &= !fr_has_barrier(loop);
  emit_block(e, &loop->body);
  e->may_hoist_loads = could_hoist_loads;
  LLVMValueRef next = LLVMBuildNSWAdd(e->builder, counter, LLVMConstInt(width, 1, false), "");
  LLVMBasicBlockRef tail = LLVMGetInsertBlock(e->builder);
  LLVMAddIncoming(counter, &next, &tail, 1);
  LLVMBuildCondBr(e->builder, LLVMBuildICmp(e->builder, LLVMIntNE, next, extent, ""), head, after);
  fr_close_scope(e);
  LLVMPositionBuilderAtEnd(e->builder, after);
}

static void emit_unrolled(fr_emitter *e, fr_reg loop) {
  for (int64_t step = 0; step < loop->expr->a->constant; step++) {
    LLVMBasicBlockRef after = enter(e, NULL);
    fr_bind(e, loop->expr, fr_i64(e, step));
    emit_block(e, &loop->body);
    leave(e, after);
  }
}

static void emit_lanes(fr_emitter *e, fr_reg lanes) {
  LLVMBasicBlockRef after = enter_unless_empty(e, lanes->expr->a);
  fr_bind(e, lanes->expr,
          lanes->lanes > 1 ? fr_steps(e, e->i64, lanes->lanes, 0, 1) : fr_i64(e, 0));
  e->lanes = lanes;
  emit_block(e, &lanes->body);
  e->lanes = NULL;
  leave(e, after);
}

static void emit_check(fr_emitter *e, fr_reg check) {
  LLVMBasicBlockRef after = enter(e, fr_any(e, operand(e, check, 0)));
  if (e->machine->gpu) {
    fr_record_fault(e, check->fault);
    leave(e, after);
    return;
  }
  LLVMBuildRet(e->builder, fr_i32(e, check->fault + 1));
  fr_close_scope(e);
  LLVMPositionBuilderAtEnd(e->builder, after);
}

static LLVMValueRef emit_constant(const fr_emitter *e, fr_reg constant) {
  LLVMTypeRef type = fr_llvm_type(e, constant->dtype, 1);
  if (constant->dtype == FR_BOOL) return LLVMConstInt(type, constant->bits != 0, false);
  LLVMTypeRef bits = LLVMIntTypeInContext(e->context, (unsigned)fr_dtype_bits(constant->dtype));
  return LLVMConstBitCast(LLVMConstInt(bits, constant->bits, false), type);
}

// LLVM turns memory that is set aside in the first block into registers.
static LLVMValueRef emit_cell(fr_emitter *e, fr_reg cell) {
  LLVMBasicBlockRef entry = LLVMGetEntryBasicBlock(e->function);
  LLVMPositionBuilder(e->hoister, entry, LLVMGetFirstInstruction(entry));
  LLVMValueRef memory = LLVMBuildAlloca(e->hoister, fr_llvm_type(e, cell->dtype, cell->lanes), "");
  LLVMBuildStore(e->builder, fr_splat(e, operand(e, cell, 0), cell->lanes), memory);
  return memory;
}

static LLVMValueRef emit_value(fr_emitter *e, fr_reg instruction) {
  switch (instruction->kind) {
  case FR_DO_CONSTANT: return emit_constant(e, instruction);
  case FR_DO_INDEX: return fr_emit_expr(e, instruction->expr);
  case FR_DO_ACTIVE: {
    LLVMValueRef mask = fr_emit_mask(e, instruction->condition, instruction->lanes);
    return mask ? mask : LLVMConstAllOnes(e->i1);
  }
  case FR_DO_LOAD: return fr_emit_load(e, instruction);
  case FR_DO_GET:
    return LLVMBuildLoad2(e->builder, fr_llvm_type(e, instruction->dtype, instruction->lanes),
                          operand(e, instruction, 0), "");
  case FR_DO_CELL: return emit_cell(e, instruction);
  case FR_DO_SHUFFLE: return fr_emit_shuffle(e, instruction);
  default: return fr_emit_operation(e, instruction);
  }
}

static void emit_instruction(fr_emitter *e, fr_reg instruction) {
  switch (instruction->kind) {
  case FR_DO_SET:
    LLVMBuildStore(e->builder,
                   fr_splat(e, operand(e, instruction, 1), instruction->operands[0]->lanes),
                   operand(e, instruction, 0));
    break;
  case FR_DO_STORE: fr_emit_store(e, instruction); break;
  case FR_DO_PREFETCH: fr_emit_prefetch(e, instruction); break;
  case FR_DO_CHECK: emit_check(e, instruction); break;
  case FR_DO_BARRIER: fr_call_vendor(e, "barrier", NULL, 0); break;
  case FR_DO_MULTIPLY: fr_emit_multiply(e, instruction->product); break;
  case FR_DO_BIND:
    fr_bind(e, instruction->expr, fr_splat(e, operand(e, instruction, 0), instruction->lanes));
    break;
  case FR_DO_TASKS: emit_block(e, &instruction->body); break; // bind_tasks has done the rest
  case FR_DO_THREADS:
    fr_bind(e, instruction->expr, fr_call_vendor(e, "thread", NULL, 0));
    emit_block(e, &instruction->body);
    break;
  case FR_DO_LOOP: // one of a single step has no variable, and would only tempt LLVM to hoist
    if (fr_is(instruction->expr->a, 1))
      emit_block(e, &instruction->body);
    else if (instruction->is_unrolled)
      emit_unrolled(e, instruction);
    else
      emit_loop(e, instruction);
    break;
  case FR_DO_LANES: emit_lanes(e, instruction); break;
  case FR_DO_WHEN: {
    LLVMBasicBlockRef after = enter(e, operand(e, instruction, 0));
    emit_block(e, &instruction->body);
    leave(e, after);
    break;
  }
  default: e->registers[instruction->id] = emit_value(e, instruction); break;
  }
}

static void emit_block(fr_emitter *e, const fr_block *block) {
  FR_EACH (instruction, block) {
    if (e->machine->gpu) fr_keep_fetches_early(e, *instruction);
    emit_instruction(e, *instruction);
  }
}

// Splits the task's number among the parallel loops, innermost first, and returns what is left.
static LLVMValueRef bind_tasks(fr_emitter *e, const fr_block *block, LLVMValueRef task) {
  if (!block->count || block->items[0]->kind != FR_DO_TASKS) return task;
  fr_reg loop = block->items[0];
  task = bind_tasks(e, &loop->body, task);
  LLVMValueRef extent = fr_emit_expr_as(e, loop->expr->a, LLVMTypeOf(task));
  fr_bind(e, loop->expr, LLVMBuildURem(e->builder, task, extent, loop->expr->name));
  return LLVMBuildUDiv(e->builder, task, extent, "");
}

// Starts the function, binds its buffers and symbols, and returns the task's number.
static LLVMValueRef start_cpu_kernel(fr_emitter *e, const char *name, const fr_kernel *kernel) {
  enum { ARGUMENTS, TASK, SCRATCH };
  fr_start_function(e, name, e->i32, (LLVMTypeRef[]){e->pointer, e->i64, e->pointer}, 3);
  LLVMValueRef arguments = LLVMGetParam(e->function, ARGUMENTS);
  int next = 0;
  FR_EACH (item, &kernel->buffers) {
    const fr_buffer *buffer = *item;
    LLVMValueRef offset = fr_i64(e, buffer->scratch_offset);
    e->buffers[buffer->number] =
        buffer->role == FR_BUFFER_SCRATCH
            ? LLVMBuildGEP2(e->builder, e->i8, LLVMGetParam(e->function, SCRATCH), &offset, 1, "")
            : LLVMBuildLoad2(e->builder, e->pointer, fr_word_at(e, arguments, next++), "");
  }
  FR_EACH (symbol, &kernel->symbols)
    fr_bind(e, *symbol, LLVMBuildLoad2(e->builder, e->i64, fr_word_at(e, arguments, next++), ""));
  return LLVMGetParam(e->function, TASK);
}

void fr_emit_kernel(fr_emitter *e, const char *name, const fr_kernel *kernel) {
  // A CPU's register tile, which works through scratch, has no register for a hoisted value.
  e->may_hoist_loads = kernel->gpu || kernel->scratch_bytes == 0;
  e->registers = FR_NEW(e->arena, LLVMValueRef, kernel->instruction_count);
  e->buffers = FR_NEW(e->arena, LLVMValueRef, kernel->buffers.count);
  bind_tasks(e, &kernel->body,
             (kernel->gpu ? fr_start_gpu_kernel : start_cpu_kernel)(e, name, kernel));
  emit_block(e, &kernel->body);
  if (kernel->gpu) {
    LLVMBuildRetVoid(e->builder);
    return;
  }
  FR_EACH (buffer, &kernel->buffers) // stores that pass the caches by are not otherwise ordered
    if ((*buffer)->is_streamed)
      LLVMBuildFence(e->builder, LLVMAtomicOrderingSequentiallyConsistent, false, "");
  LLVMBuildRet(e->builder, fr_i32(e, 0));
}
