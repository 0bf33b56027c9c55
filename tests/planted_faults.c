// planted_faults.c: with these in place of the functions that they wrap, the compiler has one fault
// of each kind for verify and reduce to find. Only libplanted.so is linked with them.
#include "base/report.h"
#include "kernel/kernel.h"
#include "kernel/math.h"
#include "passes/rewrite.h"

#include <signal.h>

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names.
__typeof__(fr_gen_function) __real_fr_gen_function, __wrap_fr_gen_function;
__typeof__(fr_generate_kernel) __real_fr_generate_kernel, __wrap_fr_generate_kernel;
fr_rule __real_fr_fold_scales, __wrap_fr_fold_scales;

// A GELU is wrong, and log1p crashes.
fr_reg __wrap_fr_gen_function(fr_gen *g, fr_op op, fr_reg x, fr_reg y) {
  if (op == FR_LOG1P) (void)raise(SIGILL);
  return __real_fr_gen_function(g, op == FR_GELU ? FR_TANH : op, x, y);
}

// A kernel with both sin and cos is an internal error, and one with atan2 is refused.
fr_status __wrap_fr_generate_kernel(fr_expr_pool *pool, const fr_machine *machine,
                                    const fr_group *group, const fr_kernel **kernel,
                                    fr_report *report) {
  bool has[FR_OP_COUNT] = {0};
  FR_EACH (member, &group->members) has[(*member)->op] = true;
  if (has[FR_SIN] && has[FR_COS]) return fr_fail(report, FR_INTERNAL, "", "planted internals");
  if (has[FR_ATAN2]) return fr_fail(report, FR_UNSUPPORTED, "", "planted refusal");
  return __real_fr_generate_kernel(pool, machine, group, kernel, report);
}

// A pass turns trunc into ceil.
fr_value __wrap_fr_fold_scales(fr_rewriter *r, fr_value old) {
  if (old->op == FR_TRUNC) return fr_unary(r->b, FR_CEIL, fr_new(r, old->in[0]));
  return __real_fr_fold_scales(r, old);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
