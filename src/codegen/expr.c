// expr.c: formulas to LLVM values. It only reads expressions, so threads may share them.
#include "base/integer.h"
#include "codegen/emitter.h"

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

void fr_bind(fr_emitter *e, fr_expr leaf, LLVMValueRef value) {
  remember(e, leaf, value, e->scopes.count - 1);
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

static LLVMValueRef like(fr_emitter *e, LLVMValueRef model, int64_t value) {
  return fr_splat(e, fr_i64(e, value), fr_lanes_of(model));
}

static LLVMValueRef extreme(fr_emitter *e, const char *name, LLVMValueRef a, LLVMValueRef b) {
  return fr_simple_intrinsic(e, name, (LLVMValueRef[]){a, b}, 2);
}

// floor(a / b) = ~(~a / b) for a < 0, so an unsigned division does for both signs.
static LLVMValueRef divide(fr_emitter *e, fr_expr x, LLVMValueRef a, LLVMValueRef b) {
  b = extreme(e, "llvm.smax", b, like(e, b, 1)); // LLVM folds this for a constant
  LLVMValueRef quotient;
  if (x->a->low >= 0) {
    quotient = LLVMBuildUDiv(e->builder, a, b, "");
  } else {
    LLVMValueRef sign = LLVMBuildAShr(e->builder, a, like(e, a, 63), "");
    quotient = LLVMBuildUDiv(e->builder, LLVMBuildXor(e->builder, a, sign, ""), b, "");
    quotient = LLVMBuildXor(e->builder, quotient, sign, "");
  }
  if (x->kind == FR_EXPR_DIV) return quotient;
  return LLVMBuildSub(e->builder, a, LLVMBuildMul(e->builder, quotient, b, ""), "");
}

static LLVMValueRef combine(fr_emitter *e, fr_expr x, LLVMValueRef a, LLVMValueRef b) {
  a = fr_splat(e, a, fr_lanes_of(b));
  b = fr_splat(e, b, fr_lanes_of(a));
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
  if (e->machine->gpu || fr_lanes_of(pointer) > 1) return pointer;
  return fr_simple_intrinsic(e, "llvm.strip.invariant.group", &pointer, 1);
}

// Adds the terms of `x` but `skipped` to `total`: the outer ones first, and scalars before vectors.
static placed add_terms(fr_emitter *e, LLVMTypeRef type, LLVMValueRef total, fr_expr x,
                        fr_expr skipped) {
  placed *factors = FR_NEW(e->arena, placed, x->term_count);
  int deepest = 0;
  for (int i = 0; i < x->term_count; i++) {
    if (x->terms[i].factor == skipped) continue;
    factors[i] = evaluate(e, x->terms[i].factor);
    deepest = (int)fr_max64(deepest, factors[i].depth);
  }
  for (int turn = 0; turn < 2 * (deepest + 1); turn++) {
    fr_emitter there = at_depth(e, turn / 2);
    for (int i = 0; i < x->term_count; i++) {
      LLVMValueRef factor = factors[i].value;
      if (!factor || 2 * factors[i].depth + (fr_lanes_of(factor) > 1) != turn) continue;
      if (x->terms[i].coefficient != 1)
        factor =
            LLVMBuildMul(there.builder, factor, like(&there, factor, x->terms[i].coefficient), "");
      total = total ? advance(&there, type, total, factor) : factor;
    }
    if (type && turn == 2 * deepest - 1) total = sealed(&there, total);
  }
  fr_emitter there = at_depth(e, deepest);
  LLVMValueRef constant = fr_i64(e, x->constant);
  total = !total ? constant : x->constant ? advance(&there, type, total, constant) : total;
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
    placed sum = add_terms(e, NULL, NULL, x, NULL);
    return remember(e, x, sum.value, sum.depth);
  }
  placed a = evaluate(e, x->a);
  if (x->kind == FR_EXPR_WITHIN) return a;
  placed b = x->b ? evaluate(e, x->b) : a;
  int depth = (int)fr_max64(a.depth, b.depth);
  fr_emitter there = at_depth(e, depth);
  return remember(e, x, combine(&there, x, a.value, b.value), depth);
}

LLVMValueRef fr_emit_expr(fr_emitter *e, fr_expr x) { return evaluate(e, x).value; }

LLVMValueRef fr_emit_address(fr_emitter *e, LLVMTypeRef type, LLVMValueRef base, fr_expr x) {
  return add_terms(e, type, base, x, NULL).value;
}

// u + c lane >= 0 is compared in 32 bits, with u clamped so that the answer stays the same.
LLVMValueRef fr_emit_test(fr_emitter *e, fr_expr x) {
  enum { FAR = 1 << 30, STEEPEST = 1 << 20 };
  for (int i = 0; e->lanes && e->lanes->lanes > 1 && i < x->term_count; i++) {
    fr_term term = x->terms[i];
    if (term.factor != e->lanes->expr || term.coefficient > STEEPEST ||
        term.coefficient < -STEEPEST)
      continue;
    LLVMValueRef rest = add_terms(e, NULL, NULL, x, term.factor).value;
    if (fr_lanes_of(rest) > 1) break;
    rest = extreme(e, "llvm.smin", extreme(e, "llvm.smax", rest, fr_i64(e, -FAR)), fr_i64(e, FAR));
    int lanes = e->lanes->lanes;
    return LLVMBuildICmp(e->builder, LLVMIntSGT,
                         fr_splat(e, LLVMBuildTrunc(e->builder, rest, e->i32, ""), lanes),
                         fr_steps(e, e->i32, lanes, -1, -term.coefficient), "");
  }
  LLVMValueRef value = fr_emit_expr(e, x);
  return LLVMBuildICmp(e->builder, LLVMIntSGE, value, like(e, value, 0), "");
}
