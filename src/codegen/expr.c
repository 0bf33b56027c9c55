// expr.c: formulas to LLVM values. It only reads expressions, so threads may share them.
#include "base/integer.h"
#include "codegen/emitter.h"
#include "codegen/widths.h"

typedef struct {
  LLVMValueRef value;
  int depth;  // of the outermost scope that it is known in
  int serial; // of that scope
} placed;

static placed remember(fr_emitter *e, fr_expr x, LLVMValueRef value, int depth) {
  placed entry = {value, depth, e->scopes.items[depth].serial};
  if (!e->slots) fr_map_put_pointer(e->arena, &e->known, x, FR_COPY(e->arena, placed, &entry, 1));
  return entry;
}

LLVMTypeRef fr_formula_width(const fr_emitter *e, fr_expr x) {
  return e->machine->gpu && fr_is_narrow(x) ? e->i32 : e->i64;
}

// The value of `x` in another width.
static LLVMValueRef resized(fr_emitter *e, fr_expr x, LLVMValueRef value, LLVMTypeRef width) {
  int lanes = fr_lanes_of(value);
  LLVMTypeRef type = lanes > 1 ? LLVMVectorType(width, (unsigned)lanes) : width;
  return LLVMBuildIntCast2(e->builder, value, type, x->low < 0, "");
}

void fr_bind(fr_emitter *e, fr_expr leaf, LLVMValueRef value) {
  remember(e, leaf, resized(e, leaf, value, fr_formula_width(e, leaf)), e->scopes.count - 1);
}

// An emitter that builds at the present end of the scope at `depth`.
static fr_emitter at_depth(const fr_emitter *e, int depth) {
  fr_emitter there = *e;
  if (depth == e->scopes.count - 1) return there;
  LLVMPositionBuilderBefore(e->hoister,
                            LLVMGetBasicBlockTerminator(e->scopes.items[depth + 1].lead_in));
  there.builder = e->hoister;
  return there;
}

static LLVMTypeRef width_of(LLVMValueRef value) {
  return fr_lanes_of(value) > 1 ? LLVMGetElementType(LLVMTypeOf(value)) : LLVMTypeOf(value);
}

static LLVMValueRef like(fr_emitter *e, LLVMValueRef model, int64_t value) {
  return fr_splat(e, LLVMConstInt(width_of(model), (uint64_t)value, true), fr_lanes_of(model));
}

static LLVMValueRef extreme(fr_emitter *e, const char *name, LLVMValueRef a, LLVMValueRef b) {
  return fr_simple_intrinsic(e, name, (LLVMValueRef[]){a, b}, 2);
}

// floor(a / b) = ~(~a / b) for a < 0, so an unsigned division does for both signs.
static LLVMValueRef divide(fr_emitter *e, fr_expr x, LLVMValueRef a, LLVMValueRef b) {
  if (!fr_is_constant(x->b)) b = extreme(e, "llvm.smax", b, like(e, b, 1));
  LLVMValueRef quotient;
  if (x->a->low >= 0) {
    quotient = LLVMBuildUDiv(e->builder, a, b, "");
  } else {
    LLVMValueRef sign =
        LLVMBuildAShr(e->builder, a, like(e, a, LLVMGetIntTypeWidth(width_of(a)) - 1), "");
    quotient = LLVMBuildUDiv(e->builder, LLVMBuildXor(e->builder, a, sign, ""), b, "");
    quotient = LLVMBuildXor(e->builder, quotient, sign, "");
  }
  if (x->kind == FR_EXPR_DIV) return quotient;
  return LLVMBuildSub(e->builder, a, LLVMBuildMul(e->builder, quotient, b, ""), "");
}

static LLVMValueRef combine(fr_emitter *e, fr_expr x, LLVMValueRef a, LLVMValueRef b) {
  fr_expr second = x->kind == FR_EXPR_NONNEG ? x->a : x->b;
  LLVMTypeRef width = fr_formula_width(e, x->kind == FR_EXPR_PRODUCT ? x
                                          : fr_is_narrow(x->a)       ? second
                                                                     : x->a);
  a = fr_splat(e, resized(e, x->a, a, width), fr_lanes_of(b));
  b = fr_splat(e, resized(e, second, b, width), fr_lanes_of(a));
  switch (x->kind) {
  case FR_EXPR_PRODUCT: return LLVMBuildMul(e->builder, a, b, "");
  case FR_EXPR_MIN: return extreme(e, "llvm.smin", a, b);
  case FR_EXPR_MAX: return extreme(e, "llvm.smax", a, b);
  case FR_EXPR_NONNEG:
    return LLVMBuildZExt(e->builder, LLVMBuildICmp(e->builder, LLVMIntSGE, a, like(e, a, 0), ""),
                         LLVMTypeOf(a), "");
  default: return divide(e, x, a, b);
  }
}

static placed evaluate(fr_emitter *e, fr_expr x);

// Adds a value to an integer, or, if there is a `type`, that many elements to a pointer.
static LLVMValueRef advance(fr_emitter *e, LLVMTypeRef type, LLVMValueRef total,
                            LLVMValueRef more) {
  if (type) return LLVMBuildGEP2(e->builder, type, total, &more, 1, "");
  total = fr_splat(e, total, fr_lanes_of(more));
  return LLVMBuildAdd(e->builder, total, fr_splat(e, more, fr_lanes_of(total)), "");
}

// The same pointer, but one whose terms LLVM's strength reduction cannot see. It would try every
// grouping of those that a loop does not change, which took over a third of LLVM's time for no
// gain.
static LLVMValueRef sealed(fr_emitter *e, LLVMValueRef pointer) {
  if (fr_lanes_of(pointer) > 1) return pointer;
  return fr_simple_intrinsic(e, "llvm.strip.invariant.group", &pointer, 1);
}

static placed *evaluate_factors(fr_emitter *e, fr_expr x, fr_expr skipped) {
  placed *factors = FR_NEW(e->arena, placed, x->term_count);
  for (int i = 0; i < x->term_count; i++)
    if (x->terms[i].factor != skipped) factors[i] = evaluate(e, x->terms[i].factor);
  return factors;
}

static int64_t add_constants(fr_expr x, const placed *factors) {
  int64_t sum = x->constant;
  for (int i = 0; i < x->term_count; i++)
    if (LLVMIsAConstantInt(factors[i].value))
      sum = fr_wrapping_add(sum, fr_wrapping_mul(x->terms[i].coefficient,
                                                 LLVMConstIntGetSExtValue(factors[i].value)));
  return sum;
}

int64_t fr_constant_part(fr_emitter *e, fr_expr x) {
  return add_constants(x, evaluate_factors(e, x, NULL));
}

// What the terms of a formula are added to, and how.
typedef struct {
  LLVMTypeRef width;
  LLVMTypeRef element; // with a pointer to start from
  LLVMValueRef start;  // or NULL
  fr_expr skipped;
  bool omits_constant;
} summation;

// Adds the outer terms first, scalars before vectors, and all that is constant last.
static placed add_terms(fr_emitter *e, fr_expr x, summation how) {
  const placed *factors = evaluate_factors(e, x, how.skipped);
  int deepest = 0;
  for (int i = 0; i < x->term_count; i++) deepest = (int)fr_max64(deepest, factors[i].depth);
  LLVMValueRef total = how.start;
  for (int turn = 0; turn < 2 * (deepest + 1); turn++) {
    fr_emitter there = at_depth(e, turn / 2);
    for (int i = 0; i < x->term_count; i++) {
      LLVMValueRef factor = factors[i].value;
      if (!factor || 2 * factors[i].depth + (fr_lanes_of(factor) > 1) != turn) continue;
      if (LLVMIsAConstantInt(factor)) continue;
      factor = resized(&there, x->terms[i].factor, factor, how.width);
      if (x->terms[i].coefficient != 1)
        factor =
            LLVMBuildMul(there.builder, factor, like(&there, factor, x->terms[i].coefficient), "");
      total = total ? advance(&there, how.element, total, factor) : factor;
    }
    if (how.element && turn == 2 * deepest - 1) total = sealed(&there, total);
  }
  int64_t number = how.omits_constant ? 0 : add_constants(x, factors);
  fr_emitter there = at_depth(e, deepest);
  LLVMValueRef constant = LLVMConstInt(how.width, (uint64_t)number, true);
  total = !total ? constant : number ? advance(&there, how.element, total, constant) : total;
  return (placed){.value = total, .depth = deepest};
}

static placed evaluate(fr_emitter *e, fr_expr x) {
  const placed *known = fr_map_get_pointer(&e->known, x);
  if (known && known->depth < e->scopes.count &&
      e->scopes.items[known->depth].serial == known->serial)
    return *known;
  if (x->kind == FR_EXPR_SYMBOL) {
    const uint32_t *slot = fr_map_get_pointer(&e->slots->of_size, x);
    return (placed){
        .value = LLVMBuildLoad2(e->builder, e->i64, fr_word_at(e, e->slot_array, *slot), "")};
  }
  if (x->kind == FR_EXPR_SUM) {
    placed sum = add_terms(e, x, (summation){.width = fr_formula_width(e, x)});
    return remember(e, x, sum.value, sum.depth);
  }
  placed a = evaluate(e, x->a);
  placed b = x->kind == FR_EXPR_NONNEG || x->kind == FR_EXPR_WITHIN ? a : evaluate(e, x->b);
  int depth = (int)fr_max64(a.depth, b.depth);
  fr_emitter there = at_depth(e, depth);
  LLVMValueRef value = x->kind == FR_EXPR_WITHIN ? a.value : combine(&there, x, a.value, b.value);
  return remember(e, x, resized(&there, x, value, fr_formula_width(e, x)), depth);
}

LLVMValueRef fr_emit_expr_as(fr_emitter *e, fr_expr x, LLVMTypeRef type) {
  return resized(e, x, evaluate(e, x).value, type);
}

LLVMValueRef fr_emit_expr(fr_emitter *e, fr_expr x) { return fr_emit_expr_as(e, x, e->i64); }

LLVMValueRef fr_emit_varying_part(fr_emitter *e, fr_expr x, LLVMTypeRef type) {
  return add_terms(e, x, (summation){type, .omits_constant = true}).value;
}

LLVMValueRef fr_emit_address(fr_emitter *e, LLVMTypeRef type, LLVMValueRef base, fr_expr x) {
  return add_terms(e, x, (summation){e->i64, type, .start = base}).value;
}

// u + c lane >= 0 is compared in 32 bits, with u clamped so that the answer stays the same.
LLVMValueRef fr_emit_test(fr_emitter *e, fr_expr x) {
  enum { FAR = 1 << 30, STEEPEST = 1 << 20 };
  bool has_vectors = e->lanes && e->lanes->lanes > 1 && !e->machine->gpu;
  for (int i = 0; has_vectors && i < x->term_count; i++) {
    fr_term term = x->terms[i];
    if (term.factor != e->lanes->expr || term.coefficient > STEEPEST ||
        term.coefficient < -STEEPEST)
      continue;
    LLVMValueRef rest = add_terms(e, x, (summation){e->i64, .skipped = term.factor}).value;
    if (fr_lanes_of(rest) > 1) break;
    rest = extreme(e, "llvm.smin", extreme(e, "llvm.smax", rest, fr_i64(e, -FAR)), fr_i64(e, FAR));
    int lanes = e->lanes->lanes;
    return LLVMBuildICmp(e->builder, LLVMIntSGT,
                         fr_splat(e, LLVMBuildTrunc(e->builder, rest, e->i32, ""), lanes),
                         fr_steps(e, e->i32, lanes, -1, -term.coefficient), "");
  }
  LLVMValueRef value = evaluate(e, x).value;
  return LLVMBuildICmp(e->builder, LLVMIntSGE, value, like(e, value, 0), "");
}
