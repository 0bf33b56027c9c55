// planted_faults_test.c: the usual run of random graphs finds each of these faults, with no help
// from the compiler's own checkers. The linker puts each function here in place of the one that it
// wraps (see CMakeLists.txt). A search runs in a process of its own, since a fault may crash it.
#include "support/rows.h"

#include "kernel/arithmetic.h"
#include "kernel/check.h"
#include "kernel/math.h"
#include "passes/products.h"
#include "passes/quantised.h"
#include "plan/memory.h"
#include "support/random_check.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

typedef enum {
  NO_FAULT,
  SHORT_TAIL,
  LONG_TAIL,
  STRIDE,
  IDENTITY,
  PADDING,
  TIES,
  CHOPPING,
  ZERO_POINT,
  OVERLAP,
  WRONG_PASS,
  LOST_NAN,
  SIGN,
  ROUGH_FUNCTION,
} fault;

static fault planted;

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names.
#define WRAPPED(name) __typeof__(name) __real_##name, __wrap_##name
WRAPPED(fr_check_kernel);
WRAPPED(fr_temporaries_are_apart);
WRAPPED(fr_gen_open);
WRAPPED(fr_gen_load_where);
WRAPPED(fr_gen_identity);
WRAPPED(fr_gen_apply);
WRAPPED(fr_with_halo);
WRAPPED(fr_pack_words);
WRAPPED(fr_place_temporaries);
WRAPPED(fr_fold_scales);

const char *__wrap_fr_check_kernel(const fr_kernel *kernel) {
  return planted ? NULL : __real_fr_check_kernel(kernel);
}

bool __wrap_fr_temporaries_are_apart(fr_arena *arena, fr_temporary *const *temporaries, int count) {
  return planted || __real_fr_temporaries_are_apart(arena, temporaries, count);
}

fr_expr __wrap_fr_gen_open(fr_gen *g, fr_instruction_kind kind, const char *name, fr_expr extent,
                           int lanes) {
  bool is_tail = kind == FR_DO_LANES && !fr_is(extent, lanes);
  if (is_tail && planted == SHORT_TAIL && !fr_is_constant(extent)) extent = fr_least(extent, 2);
  if (is_tail && planted == LONG_TAIL) extent = fr_least(fr_plus(extent, 1), lanes);
  return __real_fr_gen_open(g, kind, name, extent, lanes);
}

fr_reg __wrap_fr_gen_load_where(fr_gen *g, const fr_buffer *buffer, const fr_expr *index,
                                const fr_condition *condition, const fr_element *through) {
  if (planted == STRIDE && buffer->shape.rank == 4) {
    fr_buffer *other = FR_COPY(g->arena, fr_buffer, buffer, 1);
    other->stride[0] = fr_greatest(fr_minus(buffer->stride[0], 1), 0);
    buffer = other;
  }
  return __real_fr_gen_load_where(g, buffer, index, condition, through);
}

fr_reg __wrap_fr_gen_identity(fr_gen *g, fr_combine combine, fr_dtype dtype) {
  bool is_wrong = planted == IDENTITY && combine == FR_COMBINE_MAX && dtype != FR_BOOL;
  return __real_fr_gen_identity(g, is_wrong ? FR_COMBINE_ADD : combine, dtype);
}

fr_reg __wrap_fr_gen_apply(fr_gen *g, fr_op op, fr_dtype dtype, const fr_reg *operands) {
  fr_reg x = operands[0];
  if (planted == TIES && op == FR_ROUND && dtype == FR_F32)
    return fr_gen_op(g, FR_FLOOR, fr_gen_op_with(g, FR_ADD, x, 0.5), NULL);
  if (planted == CHOPPING && op == FR_CAST && x->dtype == FR_F32 &&
      (dtype == FR_BF16 || dtype == FR_F16)) {
    fr_reg kept = fr_gen_bits(g, FR_U32, dtype == FR_F16 ? 0xffffe000 : 0xffff0000);
    fr_reg bits = fr_gen_op(g, FR_AND, fr_gen_bitcast(g, x, FR_U32), kept);
    return fr_gen_convert(g, fr_gen_bitcast(g, bits, FR_F32), dtype);
  }
  if (planted == LOST_NAN && op == FR_MAX && dtype == FR_F32)
    return fr_gen_op(g, FR_MAX, x, operands[1]);
  if (planted == SIGN && op == FR_CAST && x->dtype == FR_I8)
    return fr_gen_convert(g, fr_gen_bitcast(g, x, FR_U8), dtype);
  fr_reg y = __real_fr_gen_apply(g, op, dtype, operands);
  bool is_rough = planted == ROUGH_FUNCTION && dtype == FR_F32 && op >= FR_EXP && op <= FR_ERF;
  return is_rough ? fr_gen_op_with(g, FR_MUL, y, 1 + 0x1p-19) : y;
}

fr_value __wrap_fr_with_halo(fr_builder *b, fr_value conv, fr_value x, fr_value zero,
                             const int64_t *tile) {
  return __real_fr_with_halo(b, conv, x, planted == PADDING ? fr_integer(b, zero->dtype, 1) : zero,
                             tile);
}

bool __wrap_fr_pack_words(fr_rewriter *r, fr_value old, fr_words *words) {
  fr_quantised left;
  if (!__real_fr_pack_words(r, old, words)) return false;
  if (planted == ZERO_POINT && fr_read_quantised(r, old->in[0], &left))
    words->correction = fr_reduce(r->b, fr_cast(r->b, left.zero, FR_I32), ~0U, FR_COMBINE_MAX);
  return true;
}

fr_memory_use __wrap_fr_place_temporaries(fr_arena *arena, fr_temporary *const *temporaries,
                                          int count) {
  for (int i = 0; planted == OVERLAP && i < count; i++)
    temporaries[i]->last -= temporaries[i]->last > temporaries[i]->first;
  return __real_fr_place_temporaries(arena, temporaries, count);
}

fr_value __wrap_fr_fold_scales(fr_rewriter *r, fr_value old) {
  if (planted == WRONG_PASS && old->op == FR_CAST && old->in[0]->op == FR_CAST)
    return fr_cast(r->b, fr_new(r, old->in[0]->in[0]), old->dtype);
  return __real_fr_fold_scales(r, old);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

typedef struct {
  const char *name;
  fault fault;
  uint64_t first_seed; // where the search starts, to save time; it goes round all the usual seeds
} row;

static const row faults[] = {
    {"a tail of dynamic length is cut short", SHORT_TAIL, 3},
    {"a tail is one element too long", LONG_TAIL, 1},
    {"the outermost stride is off by one", STRIDE, 0},
    {"a maximum starts from 0", IDENTITY, 139},
    {"a convolution is padded with ones", PADDING, 4},
    {"ties round up", TIES, 51},
    {"a cast to 16 bits chops", CHOPPING, 29},
    {"a zero point is taken off a sum once, and not for each term", ZERO_POINT, 21},
    {"a temporary is freed one step early", OVERLAP, 7},
    {"a pass merges two casts", WRONG_PASS, 6},
    {"max loses a NaN", LOST_NAN, 70},
    {"i8 is widened without its sign", SIGN, 7},
    {"functions are off by 16 units in the last place", ROUGH_FUNCTION, 2},
};

enum { PASSES = 100, IS_WRONG, DOES_NOT_COMPILE };

static _Noreturn void check_in_child(fault kind, uint64_t seed) {
  fr_arena arena = {0};
  fr_random_settings settings = fr_settle_seed((fr_random_settings){0}, seed);
  fr_random_graph graph = fr_make_random_graph(&arena, seed, settings.most_steps, false);
  (void)signal(SIGSEGV, SIG_DFL);
  planted = kind;
  const char *problem = fr_check_graph(&arena, graph, settings);
  _exit(!problem ? PASSES : strstr(problem, "error: ") ? DOES_NOT_COMPILE : IS_WRONG);
}

// The status of the process.
static int check_with(fault kind, uint64_t seed) {
  int status;
  (void)fr_settle_seed((fr_random_settings){0}, seed); // finds the targets once for all
  pid_t child = fork();
  if (child == 0) check_in_child(kind, seed);
  assert_int_equal(waitpid(child, &status, 0), child);
  return status;
}

// Only a wrong number or a forbidden page counts, and only if the graph passes without the fault.
static void is_found(const void *item, fr_arena *arena) {
  const row *r = item;
  (void)arena;
  for (uint64_t i = 0; i < FR_USUAL_SEEDS; i++) {
    uint64_t seed = (r->first_seed + i) % FR_USUAL_SEEDS;
    int status = check_with(r->fault, seed);
    if (WIFSIGNALED(status) ? WTERMSIG(status) != SIGSEGV : WEXITSTATUS(status) != IS_WRONG)
      continue;
    print_message("found by seed %" PRIu64 "\n", seed);
    status = check_with(NO_FAULT, seed);
    assert_true(WIFEXITED(status) && WEXITSTATUS(status) == PASSES);
    return;
  }
  fail_msg("no graph finds it");
}

int main(void) { return FR_RUN_ROWS(faults, is_found) != 0; }
