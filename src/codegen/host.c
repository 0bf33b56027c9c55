// host.c: a host program to an LLVM function of type fr_host_code.
#include "codegen/emitter.h"

enum { SERVICES, CALL, SLOTS, PARAMETER_COUNT };
enum { PIECE_STEPS = 128 };

// An if or a loop that has not yet met its end.
typedef struct {
  LLVMBasicBlockRef otherwise; // an if's other branch
  LLVMBasicBlockRef next;      // where the end of the body goes
  LLVMBasicBlockRef after;
} bracket;
typedef FR_VEC(bracket) brackets;

static LLVMValueRef load_slot(fr_emitter *e, uint32_t slot) {
  return LLVMBuildLoad2(e->builder, e->i64, fr_word_at(e, e->slot_array, slot), "");
}

static void set_slot(fr_emitter *e, uint32_t slot, LLVMValueRef value) {
  LLVMBuildStore(e->builder, value, fr_word_at(e, e->slot_array, slot));
}

static LLVMValueRef is_nonzero(fr_emitter *e, LLVMValueRef value) {
  return LLVMBuildICmp(e->builder, LLVMIntNE, value, LLVMConstNull(LLVMTypeOf(value)), "");
}

// Goes on in a new block if `condition` holds, and else in `otherwise`.
static void go_on_if(fr_emitter *e, LLVMValueRef condition, LLVMBasicBlockRef otherwise) {
  LLVMBasicBlockRef next = fr_new_block(e);
  LLVMBuildCondBr(e->builder, condition, next, otherwise);
  LLVMPositionBuilderAtEnd(e->builder, next);
}

static void leave_on_failure(fr_emitter *e, LLVMValueRef status) {
  LLVMSetVolatile(LLVMBuildStore(e->builder, status, e->status), true);
  go_on_if(e, LLVMBuildNot(e->builder, is_nonzero(e, status), ""), e->failure);
}

// Calls the service at `offset` in the table with up to four arguments, and returns if it fails.
static void call_service(fr_emitter *e, size_t offset, const LLVMValueRef given[4]) {
  LLVMValueRef arguments[5] = {LLVMGetParam(e->function, CALL)};
  LLVMTypeRef types[5] = {e->pointer};
  unsigned count = 1;
  for (; count < FR_COUNT(arguments) && given[count - 1]; count++) {
    arguments[count] = given[count - 1];
    types[count] = LLVMTypeOf(arguments[count]);
  }
  LLVMValueRef entry =
      fr_word_at(e, LLVMGetParam(e->function, SERVICES), (int64_t)(offset / sizeof(int64_t)));
  leave_on_failure(e, LLVMBuildCall2(e->builder, LLVMFunctionType(e->i32, types, count, false),
                                     LLVMBuildLoad2(e->builder, e->pointer, entry, ""), arguments,
                                     count, ""));
}

static void emit_guard(fr_emitter *e, const fr_step *step) {
  LLVMBasicBlockRef after = fr_new_block(e);
  go_on_if(e, LLVMBuildNot(e->builder, is_nonzero(e, fr_emit_expr(e, step->size)), ""), after);
  LLVMValueRef shown[2];
  for (int i = 0; i < 2; i++)
    shown[i] = step->shown[i] ? fr_emit_expr(e, step->shown[i]) : fr_i64(e, 0);
  call_service(e, offsetof(fr_services, fail),
               (LLVMValueRef[4]){fr_i32(e, step->number), shown[0], shown[1]});
  LLVMBuildBr(e->builder, after);
  LLVMPositionBuilderAtEnd(e->builder, after);
}

// The product saturates, so that an absurd size is refused and never wraps to a small one.
static LLVMValueRef byte_count(fr_emitter *e, const fr_step *step) {
  LLVMValueRef bytes = fr_i64(e, (int64_t)fr_dtype_size(step->dtype));
  for (int k = 0; k < step->shape->rank; k++) {
    LLVMValueRef factors[] = {bytes, fr_emit_expr(e, step->shape->dim[k])};
    LLVMValueRef product = fr_simple_intrinsic(e, "llvm.smul.with.overflow", factors, 2);
    bytes = LLVMBuildSelect(e->builder, LLVMBuildExtractValue(e->builder, product, 1, ""),
                            fr_i64(e, INT64_MAX), LLVMBuildExtractValue(e->builder, product, 0, ""),
                            "");
  }
  return bytes;
}

static LLVMValueRef source_of(fr_emitter *e, const fr_step *step) {
  return LLVMBuildAdd(e->builder, load_slot(e, step->source.slot), fr_i64(e, step->source.offset),
                      "");
}

static void jump(fr_emitter *e, LLVMBasicBlockRef to, LLVMBasicBlockRef then_fill) {
  LLVMBuildBr(e->builder, to);
  LLVMPositionBuilderAtEnd(e->builder, then_fill);
}

static void open_bracket(fr_emitter *e, brackets *open, const fr_step *step) {
  bracket opened = {.otherwise = fr_new_block(e), .after = fr_new_block(e)};
  opened.next = step->kind == FR_STEP_IF ? opened.after : opened.otherwise;
  if (step->kind == FR_STEP_IF)
    go_on_if(e, is_nonzero(e, load_slot(e, step->slot)), opened.otherwise);
  else
    jump(e, opened.next, opened.next);
  FR_PUSH(e->arena, open, opened);
}

static void emit_step(fr_emitter *e, brackets *open, const fr_step *step) {
  bracket inner = open->items && open->count ? open->items[open->count - 1] : (bracket){0};
  LLVMValueRef number = fr_i32(e, step->number), slot = fr_i32(e, step->slot);
  switch (step->kind) {
  case FR_STEP_SET: set_slot(e, step->slot, fr_emit_expr(e, step->size)); break;
  case FR_STEP_MOVE: set_slot(e, step->slot, source_of(e, step)); break;
  case FR_STEP_READ:
    call_service(
        e, offsetof(fr_services, read),
        (LLVMValueRef[4]){source_of(e, step), fr_i32(e, step->dtype == FR_BOOL ? 1 : 8), slot});
    break;
  case FR_STEP_GUARD: emit_guard(e, step); break;
  case FR_STEP_RESERVE:
    call_service(e, offsetof(fr_services, reserve),
                 (LLVMValueRef[4]){number, byte_count(e, step), slot, fr_i32(e, step->owner)});
    break;
  case FR_STEP_RESULT:
    call_service(e, offsetof(fr_services, result),
                 (LLVMValueRef[4]){number, slot, fr_i32(e, step->owner)});
    break;
  case FR_STEP_LAUNCH:
    call_service(e, offsetof(fr_services, launch),
                 (LLVMValueRef[4]){number, fr_i32(e, step->count)});
    break;
  case FR_STEP_EXCHANGE:
    call_service(e, offsetof(fr_services, exchange),
                 (LLVMValueRef[4]){number, fr_i32(e, step->count)});
    break;
  case FR_STEP_IF:
  case FR_STEP_LOOP: open_bracket(e, open, step); break;
  case FR_STEP_ELSE: jump(e, inner.after, inner.otherwise); break;
  case FR_STEP_WHILE: go_on_if(e, is_nonzero(e, load_slot(e, step->slot)), inner.after); break;
  case FR_STEP_END:
    jump(e, inner.next, inner.after);
    open->count--;
    break;
  }
}

// Every failure leaves by one block, and its status goes through memory. LLVM would gather it in
// one phi, at a cost that grows with the cube of the number of calls.
static void start_host_function(fr_emitter *e, const char *name) {
  fr_start_function(e, name, e->i32, (LLVMTypeRef[]){e->pointer, e->pointer, e->pointer},
                    PARAMETER_COUNT);
  e->slot_array = LLVMGetParam(e->function, SLOTS);
  e->status = LLVMBuildAlloca(e->builder, e->i32, "");
  e->failure = fr_new_block(e);
  LLVMPositionBuilderAtEnd(e->hoister, e->failure);
  LLVMValueRef status = LLVMBuildLoad2(e->hoister, e->i32, e->status, "");
  LLVMSetVolatile(status, true);
  LLVMBuildRet(e->hoister, status);
}

// LLVM's time grows faster than a function does, so long runs of steps go into functions of their
// own. Steps share nothing but the slots.
static void emit_piece(fr_emitter *e, const fr_step *steps) {
  LLVMBasicBlockRef caller = LLVMGetInsertBlock(e->builder);
  fr_emitter piece = *e;
  piece.scopes.items = NULL;
  piece.scopes.count = piece.scopes.capacity = 0;
  start_host_function(&piece, "piece");
  LLVMSetLinkage(piece.function, LLVMInternalLinkage);
  fr_add_attribute(&piece, "noinline", "");
  fr_add_attribute(&piece, "optnone", ""); // it is little but calls
  for (int i = 0; i < PIECE_STEPS; i++) emit_step(&piece, &(brackets){0}, &steps[i]);
  LLVMBuildRet(e->builder, fr_i32(e, FR_OK));

  LLVMValueRef arguments[PARAMETER_COUNT];
  LLVMGetParams(e->function, arguments);
  LLVMPositionBuilderAtEnd(e->builder, caller);
  leave_on_failure(e, LLVMBuildCall2(e->builder, LLVMGlobalGetValueType(piece.function),
                                     piece.function, arguments, PARAMETER_COUNT, ""));
}

static bool starts_piece(const fr_step *step, const fr_step *end) {
  for (int i = 0; i < PIECE_STEPS; i++)
    if (step + i == end || step[i].kind >= FR_STEP_IF) return false;
  return true;
}

void fr_emit_host(fr_emitter *e, const char *name, const fr_host_program *program) {
  e->slots = &program->slots;
  start_host_function(e, name);
  brackets open = {0};
  const fr_step *steps = program->steps.items;
  for (int i = 0, count = program->steps.count; i < count;) {
    if (starts_piece(steps + i, steps + count)) {
      emit_piece(e, steps + i);
      i += PIECE_STEPS;
    } else {
      emit_step(e, &open, &steps[i++]);
    }
  }
  LLVMBuildRet(e->builder, fr_i32(e, FR_OK));
}
