// access.c: loads and stores: whole vectors where the lanes are neighbours, else lane by lane.
// Nothing is assumed to be aligned, and a lane that is masked off touches no memory.
#include "codegen/emitter.h"
#include "codegen/gpu/gpu.h"

#include <string.h>

enum { LARGEST_VECTOR_BYTES = 1024 };

LLVMTypeRef fr_stored_type(const fr_emitter *e, fr_dtype dtype, int lanes) {
  return fr_llvm_type(e, dtype == FR_BOOL ? FR_U8 : dtype, lanes);
}

static LLVMValueRef both(fr_emitter *e, LLVMValueRef a, LLVMValueRef b) {
  if (!a || !b) return a ? a : b;
  a = fr_splat(e, a, fr_lanes_of(b));
  return LLVMBuildAnd(e->builder, a, fr_splat(e, b, fr_lanes_of(a)), "");
}

static LLVMValueRef lanes_in_range(fr_emitter *e, int lanes) {
  if (lanes == 1 || fr_is(e->lanes->expr->a, lanes)) return NULL;
  LLVMValueRef count = LLVMBuildTrunc(e->builder, fr_emit_expr(e, e->lanes->expr->a), e->i32, "");
  return LLVMBuildICmp(e->builder, LLVMIntSLT, fr_steps(e, e->i32, lanes, 0, 1),
                       fr_splat(e, count, lanes), "");
}

// A scalar if it is the same in all lanes.
static LLVMValueRef meets(fr_emitter *e, const fr_condition *condition) {
  LLVMValueRef scalars = NULL, vectors = NULL;
  for (; condition; condition = condition->next) {
    LLVMValueRef test = fr_emit_test(e, condition->nonneg);
    LLVMValueRef *group = fr_lanes_of(test) > 1 ? &vectors : &scalars;
    *group = both(e, *group, test);
  }
  return both(e, scalars, vectors);
}

LLVMValueRef fr_emit_mask(fr_emitter *e, const fr_condition *condition, int lanes) {
  LLVMValueRef met = meets(e, condition);
  return both(e, met, lanes_in_range(e, lanes));
}

// Where a load goes when it must not touch its buffer.
static LLVMValueRef spare_memory(fr_emitter *e) {
  LLVMValueRef zeros = LLVMGetNamedGlobal(e->module, "spare");
  if (zeros) return zeros;
  LLVMTypeRef type = LLVMArrayType2(e->i8, LARGEST_VECTOR_BYTES);
  zeros = LLVMAddGlobal(e->module, type, "spare");
  LLVMSetInitializer(zeros, LLVMConstNull(type));
  LLVMSetGlobalConstant(zeros, true);
  LLVMSetLinkage(zeros, LLVMPrivateLinkage);
  LLVMSetAlignment(zeros, FR_BUFFER_ALIGNMENT);
  return zeros;
}

typedef struct {
  fr_emitter *e;
  const fr_buffer *buffer;
  int lanes;
  LLVMTypeRef element, whole;
  LLVMValueRef pointer; // the first lane's, or a vector of every lane's
  LLVMValueRef step;    // NULL with a vector of pointers
  LLVMValueRef mask;    // NULL for all lanes
} access;

static access locate(fr_emitter *e, fr_reg instruction) {
  const fr_access *where = &instruction->access;
  fr_dtype dtype = where->buffer->dtype;
  access a = {e, where->buffer, instruction->lanes, fr_stored_type(e, dtype, 1),
              .whole = fr_stored_type(e, dtype, instruction->lanes)};
  a.pointer = fr_emit_address(e, a.element, e->buffers[where->buffer->number], where->address);
  a.step = where->step ? fr_emit_expr(e, where->step) : NULL;
  a.mask = fr_emit_mask(e, instruction->condition, a.lanes);
  return a;
}

static LLVMValueRef pointers(const access *a) {
  if (!a->step) return fr_splat(a->e, a->pointer, a->lanes);
  LLVMValueRef offsets = LLVMBuildMul(a->e->builder, fr_steps(a->e, a->e->i64, a->lanes, 0, 1),
                                      fr_splat(a->e, a->step, a->lanes), "");
  return LLVMBuildGEP2(a->e->builder, a->element, a->pointer, &offsets, 1, "");
}

static LLVMValueRef lane_mask(const access *a) {
  return fr_splat(a->e, a->mask ? a->mask : LLVMConstAllOnes(a->e->i1), a->lanes);
}

void fr_mark_invariant(fr_emitter *e, LLVMValueRef load) {
  static const char kind[] = "invariant.load";
  LLVMSetMetadata(load, LLVMGetMDKindIDInContext(e->context, kind, sizeof kind - 1),
                  LLVMMetadataAsValue(e->context, LLVMMDNodeInContext2(e->context, NULL, 0)));
}

static LLVMValueRef plain_load(const access *a, LLVMTypeRef type, LLVMValueRef pointer) {
  LLVMValueRef value = LLVMBuildLoad2(a->e->builder, type, pointer, "");
  LLVMSetAlignment(value, 1);
  if (a->buffer->role == FR_BUFFER_INPUT && a->e->may_hoist_loads) fr_mark_invariant(a->e, value);
  return value;
}

// For AVX2, LLVM 19 splits a wide load, and if the mask is partly constant it can then load all of
// a piece that is all off. So no lane is left constant: LLVM cannot know that no task is negative.
static LLVMValueRef load_mask(const access *a) {
  enum { AVX2_BYTES = 32, TASK = 1 };
  fr_emitter *e = a->e;
  size_t width = fr_dtype_size(a->buffer->dtype);
  if (e->machine->gpu || (e->machine->extensions & (FR_AVX512 | FR_NEON)) || width < 4 ||
      (size_t)a->lanes * width <= AVX2_BYTES || LLVMIsConstant(a->mask))
    return a->mask;
  LLVMValueRef never =
      LLVMBuildICmp(e->builder, LLVMIntSLT, LLVMGetParam(e->function, TASK), fr_i64(e, 0), "");
  return LLVMBuildOr(e->builder, a->mask, fr_splat(e, never, a->lanes), "");
}

static LLVMValueRef load_neighbours(const access *a) {
  fr_emitter *e = a->e;
  if (!a->mask) return plain_load(a, a->whole, a->pointer);
  if (fr_lanes_of(a->mask) == 1)
    return plain_load(a, a->whole,
                      LLVMBuildSelect(e->builder, a->mask, a->pointer, spare_memory(e), ""));
  LLVMValueRef arguments[] = {a->pointer, fr_i32(e, 1), load_mask(a), LLVMConstNull(a->whole)};
  return fr_intrinsic(e, "llvm.masked.load", (LLVMTypeRef[]){a->whole, e->pointer}, 2, arguments,
                      4);
}

static LLVMValueRef load_anywhere(const access *a) {
  fr_emitter *e = a->e;
  LLVMValueRef places = pointers(a);
  if (a->mask)
    places =
        LLVMBuildSelect(e->builder, a->mask, places, fr_splat(e, spare_memory(e), a->lanes), "");
  LLVMValueRef arguments[] = {places, fr_i32(e, 1), fr_splat(e, LLVMConstAllOnes(e->i1), a->lanes),
                              LLVMConstNull(a->whole)};
  return fr_intrinsic(e, "llvm.masked.gather", (LLVMTypeRef[]){a->whole, LLVMTypeOf(places)}, 2,
                      arguments, 4);
}

// The first `count` lanes.
static LLVMValueRef load_each(const access *a, int64_t count) {
  fr_emitter *e = a->e;
  LLVMValueRef vector = LLVMConstNull(a->whole);
  for (int lane = 0; lane < count; lane++) {
    LLVMValueRef offset = LLVMBuildMul(e->builder, a->step, fr_i64(e, lane), "");
    LLVMValueRef pointer = LLVMBuildGEP2(e->builder, a->element, a->pointer, &offset, 1, "");
    vector = LLVMBuildInsertElement(e->builder, vector, plain_load(a, a->element, pointer),
                                    fr_i32(e, lane), "");
  }
  return vector;
}

// With a short step, two whole vectors that end at the outer lanes hold every lane between them.
static LLVMValueRef load_interleaved(const access *a, int step) {
  fr_emitter *e = a->e;
  int half = a->lanes / 2, length = half * step;
  LLVMTypeRef type = LLVMVectorType(a->element, (unsigned)length);
  LLVMValueRef offset = fr_i64(e, length - step + 1),
               *picks = FR_NEW(e->arena, LLVMValueRef, a->lanes);
  for (int lane = 0; lane < a->lanes; lane++)
    picks[lane] = fr_i32(e, (int64_t)lane * step + (lane < half ? 0 : step - 1));
  LLVMValueRef low = plain_load(a, type, a->pointer);
  LLVMValueRef high =
      plain_load(a, type, LLVMBuildGEP2(e->builder, a->element, a->pointer, &offset, 1, ""));
  return LLVMBuildShuffleVector(e->builder, low, high, LLVMConstVector(picks, (unsigned)a->lanes),
                                "");
}

static LLVMValueRef load_all(const access *a) {
  int64_t step = LLVMIsAConstantInt(a->step) ? LLVMConstIntGetSExtValue(a->step) : 0;
  return step == 2 || step == 4 ? load_interleaved(a, (int)step) : load_each(a, a->lanes);
}

typedef LLVMValueRef loader(const access *);

static LLVMValueRef load_either(const access *a, LLVMValueRef condition, loader *if_true,
                                loader *if_false) {
  fr_emitter *e = a->e;
  LLVMBasicBlockRef blocks[] = {fr_new_block(e), fr_new_block(e)}, after = fr_new_block(e);
  LLVMValueRef values[2];
  LLVMBuildCondBr(e->builder, condition, blocks[0], blocks[1]);
  for (int i = 0; i < 2; i++) {
    LLVMPositionBuilderAtEnd(e->builder, blocks[i]);
    values[i] = (i ? if_false : if_true)(a);
    blocks[i] = LLVMGetInsertBlock(e->builder);
    LLVMBuildBr(e->builder, after);
  }
  LLVMPositionBuilderAtEnd(e->builder, after);
  LLVMValueRef value = LLVMBuildPhi(e->builder, a->whole, "");
  LLVMAddIncoming(value, values, blocks, 2);
  return value;
}

static LLVMValueRef load_strided(const access *a) {
  return a->mask ? load_either(a, fr_all(a->e, a->mask), load_all, load_anywhere) : load_all(a);
}

static LLVMValueRef load_stored(fr_emitter *e, fr_reg load) {
  access a = locate(e, load);
  fr_expr step = load->access.step;
  if (a.lanes == 1 || (step && fr_is(step, 1))) return load_neighbours(&a);
  if (!step) return load_anywhere(&a);
  // The stride of an axis that may be broadcast is most often 1.
  if (step->low <= 1 && step->high >= 1)
    return load_either(&a, LLVMBuildICmp(e->builder, LLVMIntEQ, a.step, fr_i64(e, 1), ""),
                       load_neighbours, load_strided);
  fr_expr count = e->lanes->expr->a;
  return a.mask && !load->condition && fr_is_constant(count) ? load_each(&a, count->constant)
                                                             : load_strided(&a);
}

LLVMValueRef fr_emit_load(fr_emitter *e, fr_reg load) {
  LLVMValueRef value = e->machine->gpu ? fr_emit_gpu_load(e, load) : load_stored(e, load);
  if (load->dtype != FR_BOOL) return value;
  return LLVMBuildICmp(e->builder, LLVMIntNE, value, LLVMConstNull(LLVMTypeOf(value)), "");
}

// A store that passes the caches by must be aligned, which only the run can tell.
static void store_past_caches(const access *a, LLVMValueRef value) {
  static const char kind[] = "nontemporal";
  fr_emitter *e = a->e;
  LLVMBasicBlockRef blocks[] = {fr_new_block(e), fr_new_block(e)}, after = fr_new_block(e);
  LLVMValueRef address = LLVMBuildPtrToInt(e->builder, a->pointer, e->i64, "");
  LLVMValueRef excess = LLVMBuildAnd(e->builder, address, fr_i64(e, FR_CACHE_LINE - 1), "");
  LLVMBuildCondBr(e->builder, LLVMBuildIsNull(e->builder, excess, ""), blocks[1], blocks[0]);
  for (int is_aligned = 0; is_aligned < 2; is_aligned++) {
    LLVMPositionBuilderAtEnd(e->builder, blocks[is_aligned]);
    LLVMValueRef store = LLVMBuildStore(e->builder, value, a->pointer), one = fr_i32(e, 1);
    LLVMSetAlignment(store, is_aligned ? FR_CACHE_LINE : 1);
    if (is_aligned)
      LLVMSetMetadata(store, LLVMGetMDKindIDInContext(e->context, kind, sizeof kind - 1),
                      LLVMMDNodeInContext(e->context, &one, 1));
    LLVMBuildBr(e->builder, after);
  }
  LLVMPositionBuilderAtEnd(e->builder, after);
}

static void store_stored(fr_emitter *e, fr_reg store, LLVMValueRef value) {
  access a = locate(e, store);
  bool are_neighbours = a.lanes == 1 || (store->access.step && fr_is(store->access.step, 1));
  if (are_neighbours && !a.mask) {
    if (a.buffer->is_streamed && a.lanes * fr_dtype_size(store->dtype) >= FR_CACHE_LINE)
      store_past_caches(&a, value);
    else
      LLVMSetAlignment(LLVMBuildStore(e->builder, value, a.pointer), 1);
    return;
  }
  LLVMValueRef target = are_neighbours ? a.pointer : pointers(&a);
  LLVMValueRef arguments[] = {value, target, fr_i32(e, 1), lane_mask(&a)};
  fr_intrinsic(e, are_neighbours ? "llvm.masked.store" : "llvm.masked.scatter",
               (LLVMTypeRef[]){a.whole, LLVMTypeOf(target)}, 2, arguments, 4);
}

void fr_emit_store(fr_emitter *e, fr_reg store) {
  LLVMValueRef value = fr_splat(e, e->registers[store->operands[0]->id], store->lanes);
  if (store->dtype == FR_BOOL)
    value = LLVMBuildZExt(e->builder, value, fr_stored_type(e, FR_BOOL, store->lanes), "");
  (e->machine->gpu ? fr_emit_gpu_store : store_stored)(e, store, value);
}

void fr_emit_prefetch(fr_emitter *e, fr_reg prefetch) {
  enum { FOR_READING = 0, TO_SECOND_LEVEL = 2, DATA = 1 };
  const fr_buffer *buffer = prefetch->access.buffer;
  LLVMValueRef pointer = fr_emit_address(e, fr_stored_type(e, buffer->dtype, 1),
                                         e->buffers[buffer->number], prefetch->expr);
  LLVMValueRef arguments[] = {pointer, fr_i32(e, FOR_READING), fr_i32(e, TO_SECOND_LEVEL),
                              fr_i32(e, DATA)};
  fr_simple_intrinsic(e, "llvm.prefetch", arguments, 4);
}
