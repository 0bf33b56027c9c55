// operation.c: the loop IR's arithmetic to LLVM's. Where LLVM would give poison, the value is
// frozen.
#include "codegen/emitter.h"
#include "codegen/gpu/gpu.h"

static LLVMValueRef frozen(fr_emitter *e, LLVMValueRef value) {
  return LLVMBuildFreeze(e->builder, value, "");
}

static LLVMValueRef compare(fr_emitter *e, fr_op op, fr_dtype dtype, LLVMValueRef x,
                            LLVMValueRef y) {
  static const LLVMRealPredicate floats[] = {LLVMRealOEQ, LLVMRealOLT, LLVMRealOLE};
  static const LLVMIntPredicate integers[2][3] = {{LLVMIntEQ, LLVMIntULT, LLVMIntULE},
                                                  {LLVMIntEQ, LLVMIntSLT, LLVMIntSLE}};
  if (fr_is_float(dtype)) return LLVMBuildFCmp(e->builder, floats[op - FR_EQ], x, y, "");
  return LLVMBuildICmp(e->builder, integers[fr_is_signed(dtype)][op - FR_EQ], x, y, "");
}

static LLVMValueRef cast(fr_emitter *e, LLVMValueRef x, fr_dtype from, fr_dtype to) {
  LLVMBuilderRef b = e->builder;
  int lanes = fr_lanes_of(x);
  LLVMTypeRef type = fr_llvm_type(e, to, lanes), half = LLVMHalfTypeInContext(e->context);
  if (lanes > 1) half = LLVMVectorType(half, (unsigned)lanes);
  if (from == FR_F16) return LLVMBuildFPExt(b, LLVMBuildBitCast(b, x, half, ""), type, "");
  // AMDGPU would do a product and its rounding in one fma with +0, which loses the sign of a zero.
  if (to == FR_F16 && e->machine->gpu && e->machine->gpu->vendor == FR_AMD)
    x = fr_simple_intrinsic(e, "llvm.arithmetic.fence", &x, 1);
  if (to == FR_F16) return LLVMBuildBitCast(b, LLVMBuildFPTrunc(b, x, half, ""), type, "");
  if (fr_is_float(from) && fr_is_float(to)) return LLVMBuildFPCast(b, x, type, "");
  if (fr_is_float(from))
    return frozen(e, LLVMBuildCast(b, fr_is_signed(to) ? LLVMFPToSI : LLVMFPToUI, x, type, ""));
  if (fr_is_float(to))
    return LLVMBuildCast(b, fr_is_signed(from) ? LLVMSIToFP : LLVMUIToFP, x, type, "");
  return LLVMBuildIntCast2(b, x, type, fr_is_signed(from), "");
}

static LLVMValueRef unary(fr_emitter *e, fr_op op, fr_dtype dtype, LLVMValueRef x) {
  static const char *const intrinsics[] = {
      [FR_ABS] = "llvm.fabs",        [FR_FLOOR] = "llvm.floor", [FR_CEIL] = "llvm.ceil",
      [FR_ROUND] = "llvm.roundeven", [FR_TRUNC] = "llvm.trunc", [FR_SQRT] = "llvm.sqrt"};
  if (op == FR_NOT) return LLVMBuildNot(e->builder, x, "");
  if (op == FR_NEG) return (fr_is_float(dtype) ? LLVMBuildFNeg : LLVMBuildNeg)(e->builder, x, "");
  if (fr_is_float(dtype)) return fr_simple_intrinsic(e, intrinsics[op], &x, 1);
  if (!fr_is_signed(dtype)) return x;
  return fr_simple_intrinsic(e, "llvm.abs", (LLVMValueRef[]){x, LLVMConstNull(e->i1)}, 2);
}

static LLVMValueRef binary(fr_emitter *e, fr_op op, fr_dtype dtype, LLVMValueRef x,
                           LLVMValueRef y) {
  enum { FLOAT, SIGNED, UNSIGNED };
  static const LLVMOpcode opcodes[][3] = {
      [FR_ADD] = {LLVMFAdd, LLVMAdd, LLVMAdd},    [FR_SUB] = {LLVMFSub, LLVMSub, LLVMSub},
      [FR_MUL] = {LLVMFMul, LLVMMul, LLVMMul},    [FR_DIV] = {LLVMFDiv, LLVMSDiv, LLVMUDiv},
      [FR_REM] = {[SIGNED] = LLVMSRem, LLVMURem}, [FR_AND] = {[SIGNED] = LLVMAnd, LLVMAnd},
      [FR_OR] = {[SIGNED] = LLVMOr, LLVMOr},      [FR_XOR] = {[SIGNED] = LLVMXor, LLVMXor},
      [FR_SHL] = {[SIGNED] = LLVMShl, LLVMShl},   [FR_SHR] = {[SIGNED] = LLVMAShr, LLVMLShr}};
  if (fr_is_comparison(op)) return compare(e, op, dtype, x, y);
  if (op == FR_MIN) return LLVMBuildSelect(e->builder, compare(e, FR_LT, dtype, x, y), x, y, "");
  if (op == FR_MAX) return LLVMBuildSelect(e->builder, compare(e, FR_LT, dtype, y, x), x, y, "");
  int family = fr_is_float(dtype) ? FLOAT : fr_is_signed(dtype) ? SIGNED : UNSIGNED;
  LLVMValueRef result = LLVMBuildBinOp(e->builder, opcodes[op][family], x, y, "");
  return (op == FR_SHL || op == FR_SHR) && !LLVMIsConstant(y) ? frozen(e, result) : result;
}

static LLVMValueRef across(fr_emitter *e, fr_op op, fr_dtype dtype, LLVMValueRef x) {
  if (dtype == FR_BOOL && (op == FR_OR || op == FR_AND))
    return op == FR_OR ? fr_any(e, x) : fr_all(e, x);
  for (int half = fr_lanes_of(x) / 2; half >= 1; half /= 2) {
    LLVMValueRef low =
        LLVMBuildShuffleVector(e->builder, x, x, fr_steps(e, e->i32, half, 0, 1), "");
    x = binary(e, op, dtype, low,
               LLVMBuildShuffleVector(e->builder, x, x, fr_steps(e, e->i32, half, half, 1), ""));
  }
  return LLVMBuildExtractElement(e->builder, x, fr_i32(e, 0), "");
}

// Field number `number` of each word.
static LLVMValueRef field(fr_emitter *e, LLVMValueRef words, int bits, int number, bool is_signed) {
  int lanes = fr_lanes_of(words);
  LLVMValueRef raised =
      LLVMBuildShl(e->builder, words, fr_splat(e, fr_i32(e, 32 - (number + 1) * bits), lanes), "");
  return (is_signed ? LLVMBuildAShr : LLVMBuildLShr)(e->builder, raised,
                                                     fr_splat(e, fr_i32(e, 32 - bits), lanes), "");
}

static LLVMValueRef dot_of_bf16_pairs(fr_emitter *e, const LLVMValueRef *operands) {
  LLVMValueRef sum = operands[2], factors[3] = {sum};
  int lanes = fr_lanes_of(sum);
  if ((e->machine->extensions & FR_BF16_DOT) && lanes == 16) {
    LLVMTypeRef halves = LLVMVectorType(LLVMBFloatTypeInContext(e->context), 2 * (unsigned)lanes);
    for (int i = 0; i < 2; i++)
      factors[1 + i] = LLVMBuildBitCast(e->builder, operands[i], halves, "");
    return fr_intrinsic(e, "llvm.x86.avx512bf16.dpbf16ps.512", NULL, 0, factors, 3);
  }
  LLVMValueRef sixteen = fr_splat(e, fr_i32(e, 16), lanes);
  for (int half = 1; half >= 0; half--) {
    for (int i = 0; i < 2; i++) {
      LLVMValueRef words = LLVMBuildBitCast(e->builder, operands[i], LLVMTypeOf(sixteen), "");
      words = LLVMBuildShl(e->builder, field(e, words, 16, half, false), sixteen, "");
      factors[i] = LLVMBuildBitCast(e->builder, words, LLVMTypeOf(sum), "");
    }
    factors[2] = sum;
    sum = fr_simple_intrinsic(e, "llvm.fma", factors, 3);
  }
  return sum;
}

// An empty piece of assembly that takes `x` and gives it back. Without it LLVM regroups integer
// sums and moves their products far ahead, and a tile no longer fits in registers.
static LLVMValueRef pinned(fr_emitter *e, LLVMValueRef x) {
  static const char constraints[] = "=v,0";
  LLVMTypeRef type = LLVMTypeOf(x), signature = LLVMFunctionType(type, &type, 1, false);
  LLVMValueRef code = LLVMGetInlineAsm(signature, "", 0, constraints, sizeof constraints - 1, true,
                                       false, LLVMInlineAsmDialectATT, false);
  return LLVMBuildCall2(e->builder, signature, code, &x, 1, "");
}

// Only for x86's own vectors, and for numbers so small that pmaddubsw does not saturate.
static LLVMValueRef dot_of_halves(fr_emitter *e, const LLVMValueRef *operands) {
  int lanes = fr_lanes_of(operands[2]);
  LLVMTypeRef bytes = fr_llvm_type(e, FR_I8, 4 * lanes);
  LLVMValueRef factors[] = {LLVMBuildBitCast(e->builder, operands[0], bytes, ""),
                            LLVMBuildBitCast(e->builder, operands[1], bytes, "")};
  const char *name = lanes == 16 ? "llvm.x86.avx512.pmaddubs.w.512" : "llvm.x86.avx2.pmadd.ub.sw";
  LLVMValueRef more = fr_intrinsic(e, name, NULL, 0, factors, 2);
  LLVMValueRef sum = LLVMBuildBitCast(e->builder, operands[2], LLVMTypeOf(more), "");
  sum = pinned(e, LLVMBuildAdd(e->builder, sum, more, ""));
  return LLVMBuildBitCast(e->builder, sum, LLVMTypeOf(operands[2]), "");
}

// The instructions used never saturate. LLVM turns a pmaddwd and its sum into one vpdpwssd where it
// can.
static LLVMValueRef dot_of_words(fr_emitter *e, fr_dot dot, LLVMValueRef x, LLVMValueRef y,
                                 LLVMValueRef sum) {
  int lanes = fr_lanes_of(sum), bits = dot == FR_DOT_PAIRS ? 16 : 8;
  bool is_wide = e->machine->extensions & FR_AVX512;
  bool is_native = !(e->machine->extensions & FR_NEON) && lanes == (is_wide ? 16 : 8);
  if ((e->machine->extensions & FR_I8MM) && lanes == 4 && dot == FR_DOT_QUADS) {
    LLVMTypeRef types[] = {LLVMTypeOf(sum), fr_llvm_type(e, FR_I8, 4 * lanes)};
    LLVMValueRef arguments[] = {sum, LLVMBuildBitCast(e->builder, x, types[1], ""),
                                LLVMBuildBitCast(e->builder, y, types[1], "")};
    return fr_intrinsic(e, "llvm.aarch64.neon.usdot", types, 2, arguments, 3);
  }
  if (is_native && dot == FR_DOT_PAIRS) {
    LLVMTypeRef halves = fr_llvm_type(e, FR_I16, 2 * lanes);
    LLVMValueRef factors[] = {LLVMBuildBitCast(e->builder, x, halves, ""),
                              LLVMBuildBitCast(e->builder, y, halves, "")};
    const char *name = is_wide ? "llvm.x86.avx512.pmaddw.d.512" : "llvm.x86.avx2.pmadd.wd";
    return pinned(e, LLVMBuildAdd(e->builder, sum, fr_intrinsic(e, name, NULL, 0, factors, 2), ""));
  }
  if (is_native && (e->machine->extensions & FR_VNNI))
    return fr_intrinsic(e,
                        is_wide ? "llvm.x86.avx512.vpdpbusd.512" : "llvm.x86.avx512.vpdpbusd.256",
                        NULL, 0, (LLVMValueRef[]){sum, x, y}, 3);
  for (int i = 0; i < 32 / bits; i++) {
    LLVMValueRef left = field(e, x, bits, i, dot == FR_DOT_PAIRS);
    sum = LLVMBuildAdd(e->builder, sum,
                       LLVMBuildMul(e->builder, left, field(e, y, bits, i, true), ""), "");
  }
  return sum;
}

LLVMValueRef fr_emit_operation(fr_emitter *e, fr_reg instruction) {
  LLVMValueRef operands[3] = {0};
  fr_op op = instruction->op;
  fr_dtype dtype = instruction->operands[0]->dtype;
  for (int i = 0; i < 3 && instruction->operands[i]; i++)
    operands[i] = fr_splat(e, e->registers[instruction->operands[i]->id], instruction->lanes);
  if (instruction->dot == FR_DOT_HALVES) return dot_of_halves(e, operands);
  if (instruction->dot && instruction->dtype == FR_F32) return dot_of_bf16_pairs(e, operands);
  if (instruction->dot)
    return dot_of_words(e, instruction->dot, operands[0], operands[1], operands[2]);
  if (instruction->kind == FR_DO_FMA) return fr_simple_intrinsic(e, "llvm.fma", operands, 3);
  if (instruction->kind == FR_DO_ACROSS) return across(e, op, dtype, operands[0]);
  if (op == FR_SELECT && e->machine->gpu) return fr_emit_gpu_select(e, instruction, operands);
  if (op == FR_SELECT)
    return LLVMBuildSelect(e->builder, operands[0], operands[1], operands[2], "");
  if (op == FR_CAST) return cast(e, operands[0], dtype, instruction->dtype);
  if (op == FR_BITCAST)
    return LLVMBuildBitCast(e->builder, operands[0],
                            fr_llvm_type(e, instruction->dtype, instruction->lanes), "");
  return operands[1] ? binary(e, op, dtype, operands[0], operands[1])
                     : unary(e, op, dtype, operands[0]);
}
