// collective.c: shuffles, and the matrix units' instructions.
#include "codegen/gpu/gpu.h"

#include <string.h>

LLVMValueRef fr_emit_shuffle(fr_emitter *e, fr_reg shuffle) {
  LLVMBuilderRef b = e->builder;
  LLVMValueRef value = e->registers[shuffle->operands[0]->id];
  int bits = shuffle->dtype == FR_BOOL ? 1 : fr_dtype_bits(shuffle->dtype);
  LLVMTypeRef integer = LLVMIntTypeInContext(e->context, (unsigned)bits);
  LLVMValueRef mine = LLVMBuildBitCast(b, value, integer, ""), theirs = LLVMConstNull(integer);
  for (int low = 0; low < bits; low += 32) {
    LLVMValueRef shift = LLVMConstInt(integer, (unsigned)low, false);
    LLVMValueRef arguments[] = {
        LLVMBuildIntCast2(b, LLVMBuildLShr(b, mine, shift, ""), e->i32, false, ""),
        e->registers[shuffle->operands[1]->id]};
    LLVMValueRef word = fr_call_vendor(e, "shuffle", arguments, 2);
    word = LLVMBuildShl(b, LLVMBuildIntCast2(b, word, integer, false, ""), shift, "");
    theirs = LLVMBuildOr(b, theirs, word, "");
  }
  return LLVMBuildBitCast(b, theirs, LLVMTypeOf(value), "");
}

// ---- Matrix units. Each function gives sums + left x right, from fragments as vectors.

typedef struct {
  const fr_matrix_unit *unit;
  const char *intrinsic;
  LLVMValueRef left, right, sums;
} product;

static LLVMTypeRef halves(const fr_emitter *e, unsigned count) {
  return LLVMVectorType(LLVMHalfTypeInContext(e->context), count);
}

// (A, B, C, cbsz, abid, blgp): the last three would broadcast and rotate, and are off.
static LLVMValueRef mfma(fr_emitter *e, const product *p) {
  LLVMTypeRef type = p->unit->operand == FR_F16  ? halves(e, 4)
                     : p->unit->operand == FR_I8 ? e->i64
                                                 : LLVMTypeOf(p->left);
  LLVMValueRef left = LLVMBuildBitCast(e->builder, p->left, type, ""), off = fr_i32(e, 0);
  LLVMValueRef right = LLVMBuildBitCast(e->builder, p->right, type, "");
  return fr_intrinsic(e, p->intrinsic, NULL, 0,
                      (LLVMValueRef[]){left, right, p->sums, off, off, off}, 6);
}

// (A, B, C), or for integers (A is signed, A, B is signed, B, C, saturates).
static LLVMValueRef wmma(fr_emitter *e, const product *p) {
  LLVMTypeRef type = p->unit->operand == FR_F16  ? halves(e, 16)
                     : p->unit->operand == FR_I8 ? fr_llvm_type(e, FR_I32, 4)
                                                 : LLVMTypeOf(p->left);
  LLVMTypeRef overloads[] = {LLVMTypeOf(p->sums), type};
  LLVMValueRef left = LLVMBuildBitCast(e->builder, p->left, type, "");
  LLVMValueRef right = LLVMBuildBitCast(e->builder, p->right, type, "");
  if (p->unit->operand != FR_I8)
    return fr_intrinsic(e, p->intrinsic, overloads, 2, (LLVMValueRef[]){left, right, p->sums}, 3);
  LLVMValueRef yes = LLVMConstAllOnes(e->i1), no = LLVMConstNull(e->i1);
  return fr_intrinsic(e, p->intrinsic, overloads, 2,
                      (LLVMValueRef[]){yes, left, yes, right, p->sums, no}, 6);
}

// The same word, from a permutation of its bytes that moves none. A's registers must be adjacent,
// as must those of each load, and A takes words from two loads in turn. Given those very words,
// ptxas gathers them anew for nearly every instruction; given copies, it gathers them once.
static LLVMValueRef copy_of(fr_emitter *e, LLVMValueRef word) {
  return fr_intrinsic(e, "llvm.nvvm.prmt", NULL, 0,
                      (LLVMValueRef[]){word, fr_i32(e, 0), fr_i32(e, 0x3210)}, 3);
}

// Four registers of A, two of B and four of C, each an argument of its own.
static LLVMValueRef mma(fr_emitter *e, const product *p) {
  enum { LEFT_WORDS = 4, RIGHT_WORDS = 2, SUMS = 4 };
  LLVMBuilderRef b = e->builder;
  LLVMTypeRef word = p->unit->operand == FR_F16 ? halves(e, 2) : e->i32;
  LLVMValueRef left = LLVMBuildBitCast(b, p->left, fr_llvm_type(e, FR_I32, LEFT_WORDS), "");
  LLVMValueRef right = LLVMBuildBitCast(b, p->right, fr_llvm_type(e, FR_I32, RIGHT_WORDS), "");
  LLVMValueRef arguments[LEFT_WORDS + RIGHT_WORDS + SUMS], *next = arguments;
  for (int i = 0; i < LEFT_WORDS; i++) {
    LLVMValueRef part = copy_of(e, LLVMBuildExtractElement(b, left, fr_i32(e, i), ""));
    *next++ = LLVMBuildBitCast(b, part, word, "");
  }
  for (int i = 0; i < RIGHT_WORDS; i++)
    *next++ = LLVMBuildBitCast(b, LLVMBuildExtractElement(b, right, fr_i32(e, i), ""), word, "");
  for (int i = 0; i < SUMS; i++) *next++ = LLVMBuildExtractElement(b, p->sums, fr_i32(e, i), "");
  LLVMValueRef results = fr_intrinsic(e, p->intrinsic, NULL, 0, arguments, FR_COUNT(arguments));
  LLVMValueRef sums = LLVMGetPoison(LLVMTypeOf(p->sums));
  for (unsigned i = 0; i < SUMS; i++)
    sums =
        LLVMBuildInsertElement(b, sums, LLVMBuildExtractValue(b, results, i, ""), fr_i32(e, i), "");
  return sums;
}

static const struct {
  const char *unit, *intrinsic;
  LLVMValueRef (*emit)(fr_emitter *, const product *);
} instructions[] = {
    {"mma.m16n8k16.f16", "llvm.nvvm.mma.m16n8k16.row.col.f32.f32", mma},
    {"mma.m16n8k16.bf16", "llvm.nvvm.mma.m16n8k16.row.col.bf16", mma},
    {"mma.m16n8k32.s8", "llvm.nvvm.mma.m16n8k32.row.col.s8", mma},
    {"v_mfma_f32_16x16x16_f16", "llvm.amdgcn.mfma.f32.16x16x16f16", mfma},
    {"v_mfma_f32_16x16x16_bf16", "llvm.amdgcn.mfma.f32.16x16x16bf16.1k", mfma},
    {"v_mfma_i32_16x16x32_i8", "llvm.amdgcn.mfma.i32.16x16x32.i8", mfma},
    {"v_wmma_f32_16x16x16_f16", "llvm.amdgcn.wmma.f32.16x16x16.f16", wmma},
    {"v_wmma_f32_16x16x16_bf16", "llvm.amdgcn.wmma.f32.16x16x16.bf16", wmma},
    {"v_wmma_i32_16x16x16_iu8", "llvm.amdgcn.wmma.i32.16x16x16.iu8", wmma},
};

static LLVMValueRef fragment_place(fr_emitter *e, const fr_buffer *buffer,
                                   const fr_fragment *fragment, int64_t number) {
  LLVMValueRef offset = fr_i32(e, number * fragment->elements);
  return LLVMBuildGEP2(e->builder, fr_llvm_type(e, buffer->dtype, 1), e->buffers[buffer->number],
                       &offset, 1, "");
}

static LLVMValueRef load_fragment(fr_emitter *e, const fr_buffer *buffer,
                                  const fr_fragment *fragment, int64_t number) {
  LLVMValueRef value =
      LLVMBuildLoad2(e->builder, fr_llvm_type(e, buffer->dtype, fragment->elements),
                     fragment_place(e, buffer, fragment, number), "");
  LLVMSetAlignment(value, 1);
  return value;
}

void fr_emit_multiply(fr_emitter *e, const fr_multiplication *m) {
  const fr_matrix_unit *unit = m->unit;
  size_t row = 0;
  while (row + 1 < FR_COUNT(instructions) && strcmp(instructions[row].unit, unit->name) != 0) row++;
  int64_t down = m->left->capacity->constant / unit->left->elements;
  int64_t across = m->right->capacity->constant / unit->right->elements;
  for (int64_t i = 0; i < down * across; i++) {
    product p = {unit, .intrinsic = instructions[row].intrinsic};
    p.left = load_fragment(e, m->left, unit->left, i / across);
    p.right = load_fragment(e, m->right, unit->right, i % across);
    p.sums = load_fragment(e, m->sums, unit->sums, i);
    LLVMValueRef sums = instructions[row].emit(e, &p);
    LLVMSetAlignment(LLVMBuildStore(e->builder, sums, fragment_place(e, m->sums, unit->sums, i)),
                     1);
  }
}
