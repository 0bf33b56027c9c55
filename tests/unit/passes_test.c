// passes_test.c: what the builder and the passes make of small graphs, near misses included. The
// numbers that they lead to are checked elsewhere, against ONNX Runtime and the reference.
#include "kernel/check.h"
#include "kernel/kernel.h"
#include "passes/passes.h"
#include "support/golden.h"

#include <string.h>

typedef struct {
  const char *name;
  const char *last_pass;
  const char *graph;
  const char *present, *absent; // in the text afterwards; either may be NULL
} row;

#define SOFTMAX_OF(s, axis, map)                                                                   \
  "%top = reduce " s " combine=max axes=[" axis "]; %tops: f32[4,4] = view %top " map ";"          \
  "%d = sub " s ", %tops; %e = exp %d; %sum = reduce %e combine=add axes=[" axis "];"              \
  "%sums: f32[4,4] = view %sum " map "; %p = div %e, %sums;"
#define HEADS(key, value)                                                                          \
  "(%q: f32[6,1,8], %k: f32[2,n,8], %v: f32[2,n,8], %s: f32[6,1,n], %m: bool[6,1,n]) {"            \
  "%ks: f32[6,n,8] = view %k [" key ", i1, i2]; %vs: f32[6,n,8] = view %v [" value ", i1, i2];"    \
  "%y = attention %q, %ks, %vs, %s, %s, %m, %s; return %y }"

#define HALVES(second)                                                                             \
  "(%x: f32[n,32], %z: f32[n,32]) { %a: f32[n,16] = view %x [i0, i1 + 16]; %b = neg %a;"           \
  "%c: f32[n,16] = view " second " [i0, i1]; %y = concat %b, %c axis=1; return %y }"

#define ATTENTION(axis, map, results)                                                              \
  "(%q: f32[4,8], %k: f32[8,4], %v: f32[4,6]) { %s = matmul %q, %k;" SOFTMAX_OF(                   \
      "%s", axis, map) "%y = matmul %p, %v; return " results "}"
#define DEQUANTISED(depth)                                                                         \
  "(%a: u8[2," depth "], %b: i8[" depth ",3]) { %x: f32 = cast %a; %w: f32 = cast %b;"             \
  "%y = matmul %x, %w; return %y }"

#define INTO_WINDOW(size, back, column)                                                            \
  "(%x: f32[2,3], %u: f32[5], %at: i64[5]) { %w: f32[" size "] = view %x [1 - " back ", " column   \
  "];"                                                                                             \
  "%s = scatter %w, %u, %at [?] combine=add; %y = scatter %x, %s [1, " column                      \
  "] combine=replace; return %y }"

static const row rows[] = {
    {"transposes merge", "fold",
     "(%x: f32[2,3,4]) { %a: f32[3,2,4] = view %x [i1, i0, i2];"
     "%b: f32[3,4,2] = view %a [i0, i2, i1]; return %b }",
     "view %x [i2, i0, i1]", "%1"},
    {"a dynamic reshape and its inverse vanish", "fold",
     "(%x: f32[a,b]) { %flat: f32[a*b] = view %x [div(i0, b), mod(i0, b)];"
     "%y: f32[a,b] = view %flat [b*i0 + i1]; return %y }",
     "return %x", "view"},
    {"a scatter into a window goes straight to the whole", "fold", INTO_WINDOW("3", "0", "i0"),
     "scatter %x, %u, %at [1, ?] combine=add", "replace"},
    {"but not from another window", "fold", INTO_WINDOW("3", "1", "i0"), "replace", NULL},
    {"nor if its index is checked against less", "fold", INTO_WINDOW("2", "0", "i0 + 1"), "replace",
     NULL},
    {"constants fold", "fold", "() { %a: i32[2] = constant [1, 2]; %y = mul %a, %a; return %y }",
     "[1, 4]", "= mul"},
    {"a division by zero is left to fail", "fold",
     "() { %a: i32[2] = constant [1, 0]; %y = div %a, %a; return %y }", "div", NULL},
    {"adding zero stays, since -0 + 0 is 0", "fold",
     "(%x: f32[]) { %z: f32[] = constant 0; %y = add %x, %z; return %y }", "add", NULL},
    {"a mask of indices is a formula", "fold",
     "(%x: f32[n]) { %r: i64[n,n] = iota i0; %c: i64[n,n] = iota i1; %y = le %c, %r; return %y }",
     "bool[n,n] = iota", "= le"},
    {"work is done before a broadcast", "fold",
     "(%x: f32[3]) { %wide: f32[9,3] = view %x [i1]; %y = exp %wide; return %y }", "f32[1,3] = exp",
     NULL},
    {"attention", "attention", ATTENTION("1", "[i0, 0]", "%y"), "= attention", "= matmul"},
    {"a softmax down the columns is no attention", "attention", ATTENTION("0", "[0, i1]", "%y"),
     NULL, "= attention"},
    {"weights that are a result are computed once", "attention",
     ATTENTION("1", "[i0, 0]", "%y, %p"), NULL, "= attention"},
    {"heads that share keys get an axis", "heads", HEADS("div(i0, 3)", "div(i0, 3)"),
     "f32[2,3,1,8] = attention", NULL},
    {"but not if their values differ", "heads", HEADS("div(i0, 3)", "mod(i0, 2)"),
     "f32[6,1,8] = attention", NULL},
    {"swapped halves are a select", "halves", HALVES("%x"), "= select", "= concat"},
    {"but not halves of two tensors", "halves", HALVES("%z"), "= concat", NULL},
    {"a softmax divides once for each row", "functions",
     "(%s: f32[4,4]) {" SOFTMAX_OF("%s", "1", "[i0, 0]") "return %p }", "f32[4,1] = div",
     "f32[4,4] = div"},
    {"any other division stays, as a reciprocal may overflow", "functions",
     "(%x: f32[4,4], %d: f32[4,1]) { %w: f32[4,4] = view %d [i0, 0]; %y = div %x, %w; return %y }",
     "f32[4,4] = div", NULL},
    {"bytes multiply as integers", "lower", DEQUANTISED("33025"), "dot=pairs", NULL},
    {"unless their sum could overflow", "lower", DEQUANTISED("33026"), NULL, "dot="},
    {"a transpose sinks and cancels", "layout",
     "(%x: f32[2,3]) { %t: f32[3,2] = view %x [i1, i0]; %e = exp %t;"
     "%y: f32[2,3] = view %e [i1, i0]; return %y }",
     "exp %x", "view"},
    {"a sum over everything is shared out", "split",
     "(%x: f32[1048576]) { %y = reduce %x combine=add axes=[0]; return %y }", "f32[32,1] = reduce",
     NULL},
};

static fr_program *run_passes(fr_arena *arena, const char *graph, const char *last_pass) {
  fr_program *program = fr_test_parse(arena, fr_format(arena, "function main%s", graph));
  for (size_t i = 0; i == 0 || strcmp(fr_pass_name(fr_pass_at(i - 1)), last_pass) != 0; i++) {
    assert_int_equal(fr_run_pass(fr_pass_at(i), fr_machine_at(0), &program, NULL), FR_OK);
    assert_int_equal(fr_verify(program, NULL), FR_OK);
  }
  return program;
}

static void test_row(const void *item, fr_arena *arena) {
  const row *r = item;
  const char *text = fr_program_text(run_passes(arena, r->graph, r->last_pass), false);
  if ((r->present && !strstr(text, r->present)) || (r->absent && strstr(text, r->absent)))
    fail_msg("%s", text);
}

// The plain schedules serve only when a tuned one is rejected, so nothing else reaches them.
static void plain_schedules_pass_the_checker(fr_arena *arena) {
  static const char *const graphs[] = {
      ATTENTION("1", "[i0, 0]", "%y"), ATTENTION("0", "[0, i1]", "%y"),
      "(%x: f32[n,m,7]) { %y = scan %x combine=add axis=1; return %y }",
      "(%x: f32[n,9,m,5], %w: f32[3,1,5,7]) { %y: f32[n,7,m,7] = conv %x, %w; return %y }"};
  int kernels = 0;
  for (size_t i = 0; i < FR_COUNT(graphs); i++) {
    fr_program *program = run_passes(arena, graphs[i], "pack");
    const bool *is_stored = fr_fuse(program);
    FR_EACH (node, &program->functions.items[0].body->nodes) {
      if (!is_stored[(*node)->id] || (*node)->input_count == 0) continue;
      fr_group *group = fr_collect_group(arena, &(fr_job){*node, is_stored, .is_definition = true});
      const char *flaw = fr_check_kernel(fr_schedule(program->pool, fr_machine_at(0), group, true));
      if (flaw) fail_msg("%s", flaw);
      kernels++;
    }
  }
  assert_true(kernels >= 10);
}

static const fr_check checks[] = {FR_CHECK(plain_schedules_pass_the_checker)};

int main(void) { return FR_RUN_ROWS(rows, test_row) + FR_RUN_ROWS(checks, fr_run_check); }
