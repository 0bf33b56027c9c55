// access.c: a GPU thread's loads and stores: one wide access where the lanes are neighbours, else
// one for each lane. An access that is masked off is branched around.
#include "base/integer.h"
#include "codegen/gpu/gpu.h"

typedef struct {
  fr_emitter *e;
  const fr_buffer *buffer;
  LLVMValueRef pointer;
  int alignment;
  LLVMValueRef mask; // a scalar, or NULL
} place;

static LLVMValueRef lane_of(fr_emitter *e, LLVMValueRef x, int lane) {
  return x && fr_lanes_of(x) > 1 ? LLVMBuildExtractElement(e->builder, x, fr_i32(e, lane), "") : x;
}

// An access that happens is in bounds, so 32 bits hold its offset if they hold the buffer's size,
// whatever the bounds of its formula. The constant comes last, where it fits in the instruction.
static LLVMValueRef pointer_to(fr_emitter *e, const fr_access *access, int lane) {
  const fr_buffer *buffer = access->buffer;
  int64_t size = (int64_t)fr_dtype_size(buffer->dtype);
  int64_t constant = fr_constant_part(e, access->address);
  bool has_fixed_step = access->step && fr_is_constant(access->step);
  if (has_fixed_step)
    constant = fr_wrapping_add(constant, fr_wrapping_mul(lane, access->step->constant));
  int64_t most = INT32_MAX / size, reach = buffer->capacity->high;
  bool is_narrow = reach <= most && constant <= most && constant >= reach - most;
  bool is_unsigned = has_fixed_step || !access->step;
  for (int i = 0; i < access->address->term_count; i++)
    is_unsigned &=
        access->address->terms[i].coefficient > 0 && access->address->terms[i].factor->low >= 0;

  LLVMBuilderRef b = e->builder;
  LLVMTypeRef type = is_narrow ? e->i32 : e->i64;
  LLVMValueRef offset = lane_of(e, fr_emit_varying_part(e, access->address, type), lane);
  if (lane && access->step && !has_fixed_step) {
    LLVMValueRef step = fr_emit_expr_as(e, access->step, type);
    offset =
        LLVMBuildAdd(b, offset, LLVMBuildMul(b, step, LLVMConstInt(type, lane, false), ""), "");
  }
  offset = LLVMBuildMul(b, offset, LLVMConstInt(type, (uint64_t)size, false), "");
  if (fr_is_argument(buffer)) offset = LLVMBuildIntCast2(b, offset, e->i64, !is_unsigned, "");
  LLVMValueRef pointer = LLVMBuildGEP2(b, e->i8, e->buffers[buffer->number], &offset, 1, "");
  offset = fr_i64(e, fr_wrapping_mul(constant, size));
  return LLVMBuildGEP2(b, e->i8, pointer, &offset, 1, "");
}

static place locate(fr_emitter *e, const fr_access *access, LLVMValueRef mask, int lane) {
  int64_t size = (int64_t)fr_dtype_size(access->buffer->dtype);
  int64_t alignment = lane || !access->step ? size : fr_min64(access->alignment, FR_GPU_ALIGNMENT);
  return (place){e, access->buffer, pointer_to(e, access, lane), (int)fr_max64(alignment, size),
                 lane_of(e, mask, lane)};
}

static bool is_one_access(fr_reg instruction, LLVMValueRef mask) {
  fr_expr step = instruction->access.step;
  return instruction->lanes == 1 || (step && fr_is(step, 1) && (!mask || fr_lanes_of(mask) == 1));
}

// LLVM moves a vector of narrow elements far better as words.
static LLVMTypeRef moved_type(const place *p, LLVMTypeRef type, int lanes) {
  int size = (int)fr_dtype_size(p->buffer->dtype);
  bool is_words = size < 4 && lanes * size % 4 == 0 && p->alignment >= 4 &&
                  p->buffer->role != FR_BUFFER_PRIVATE;
  return is_words ? fr_llvm_type(p->e, FR_I32, lanes * size / 4) : type;
}

// Goes on where the mask holds, and returns the block for afterwards.
static LLVMBasicBlockRef enter_masked(const place *p) {
  if (!p->mask) return NULL;
  LLVMBasicBlockRef body = fr_new_block(p->e), after = fr_new_block(p->e);
  LLVMBuildCondBr(p->e->builder, p->mask, body, after);
  LLVMPositionBuilderAtEnd(p->e->builder, body);
  return after;
}

static void leave_masked(const place *p, LLVMBasicBlockRef after) {
  if (!after) return;
  LLVMBuildBr(p->e->builder, after);
  LLVMPositionBuilderAtEnd(p->e->builder, after);
}

static LLVMValueRef load_from(place p, int lanes) {
  LLVMBuilderRef b = p.e->builder;
  LLVMTypeRef type = fr_stored_type(p.e, p.buffer->dtype, lanes),
              moved = moved_type(&p, type, lanes);
  LLVMBasicBlockRef before = LLVMGetInsertBlock(b), after = enter_masked(&p);
  LLVMValueRef value = LLVMBuildLoad2(b, moved, p.pointer, "");
  LLVMSetAlignment(value, (unsigned)p.alignment);
  if (p.buffer->role == FR_BUFFER_INPUT && p.e->may_hoist_loads) fr_mark_invariant(p.e, value);
  p.e->is_fetching |= fr_is_argument(p.buffer) && !p.e->may_hoist_loads;
  if (after) {
    LLVMValueRef values[] = {value, LLVMConstNull(moved)};
    LLVMBasicBlockRef blocks[] = {LLVMGetInsertBlock(b), before};
    leave_masked(&p, after);
    value = LLVMBuildPhi(b, moved, "");
    LLVMAddIncoming(value, values, blocks, 2);
  }
  return LLVMBuildBitCast(b, value, type, "");
}

static void store_to(place p, LLVMValueRef value) {
  LLVMBuilderRef b = p.e->builder;
  value = LLVMBuildBitCast(b, value, moved_type(&p, LLVMTypeOf(value), fr_lanes_of(value)), "");
  LLVMBasicBlockRef after = enter_masked(&p);
  LLVMSetAlignment(LLVMBuildStore(b, value, p.pointer), (unsigned)p.alignment);
  leave_masked(&p, after);
}

LLVMValueRef fr_emit_gpu_load(fr_emitter *e, fr_reg load) {
  LLVMValueRef mask = fr_emit_mask(e, load->condition, load->lanes);
  if (is_one_access(load, mask)) return load_from(locate(e, &load->access, mask, 0), load->lanes);
  LLVMValueRef vector = LLVMConstNull(fr_stored_type(e, load->dtype, load->lanes));
  for (int lane = 0; lane < load->lanes; lane++)
    vector = LLVMBuildInsertElement(e->builder, vector,
                                    load_from(locate(e, &load->access, mask, lane), 1),
                                    fr_i32(e, lane), "");
  return vector;
}

void fr_emit_gpu_store(fr_emitter *e, fr_reg store, LLVMValueRef value) {
  LLVMValueRef mask = fr_emit_mask(e, store->condition, store->lanes);
  if (is_one_access(store, mask)) {
    store_to(locate(e, &store->access, mask, 0), value);
    return;
  }
  for (int lane = 0; lane < store->lanes; lane++) {
    place p = locate(e, &store->access, mask, lane);
    store_to(p, lane_of(e, value, lane));
  }
}

static bool contains(fr_reg instruction, fr_instruction_kind kind) {
  FR_EACH (inner, &instruction->body)
    if (contains(*inner, kind)) return true;
  return instruction->kind == kind;
}

bool fr_has_barrier(fr_reg instruction) { return contains(instruction, FR_DO_BARRIER); }

static bool reads_shared_memory(fr_reg instruction) {
  FR_EACH (inner, &instruction->body)
    if (reads_shared_memory(*inner)) return true;
  return instruction->kind == FR_DO_LOAD && instruction->access.buffer->role == FR_BUFFER_SCRATCH;
}

// A schedule fetches the next tile before it works on this one, to hide the wait. LLVM would save
// registers by fetching afterwards, but cannot move a load past assembly that may write memory.
// ptxas would too, and sees no assembly that is empty. It stops at a meeting of the warp, which
// costs nothing before a matrix instruction, since all lanes must come to that together.
void fr_keep_fetches_early(fr_emitter *e, fr_reg next) {
  static const char clobbers[] = "~{memory}";
  if (!e->is_fetching || !reads_shared_memory(next)) return;
  e->is_fetching = false;
  if (e->machine->gpu->vendor == FR_NVIDIA && contains(next, FR_DO_MULTIPLY)) {
    fr_intrinsic(e, "llvm.nvvm.bar.warp.sync", NULL, 0, (LLVMValueRef[]){fr_i32(e, -1)}, 1);
    return;
  }
  LLVMTypeRef signature = LLVMFunctionType(LLVMVoidTypeInContext(e->context), NULL, 0, false);
  LLVMValueRef code = LLVMGetInlineAsm(signature, "", 0, clobbers, sizeof clobbers - 1, true, false,
                                       LLVMInlineAsmDialectATT, false);
  LLVMBuildCall2(e->builder, signature, code, NULL, 0, "");
}
