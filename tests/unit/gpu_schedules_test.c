// gpu_schedules_test.c: each family of a GPU's kernels against the reference, through OpenCL, at
// sizes that take several workgroups and leave tails. Each row runs one GPU's schedule.
// `gpu_schedules_test TARGET [NAME]` runs that target's instead, of the rows with NAME in theirs.
#include "support/rows.h"

#include "support/random_check.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
  const char *name, *target, *precision;
  int64_t sizes[FR_RANDOM_CALLS][FR_RANDOM_SYMBOLS];
  const char *parameters, *body;
} row;

#define ATTENTION(type, scores)                                                                    \
  "%s: " type "[] = constant 0.5; %scale: " type scores " = view %s []\n"                          \
  "%f: " type "[] = constant -inf; %fill: " type scores " = view %f []\n"                          \
  "%keep: bool" scores " = iota nonneg(i1 + 20 - i2)\n"                                            \
  "%y = attention %q, %k, %v, %scale, %bias, %keep, %fill; return %y"

static const row rows[] = {
    {"maps, gathers and transposes",
     "opencl",
     "f32",
     {{37}, {1}},
     "%x: f32[a,40], %h: f16[2,50,a], %i: u8[a]",
     "%e = tanh %x; %t: f16[2,a,50] = view %h [i0, i2, i1]; %n = neg %t\n"
     "%j: i64[a] = cast %i; %js: i64[a,8] = view %j [i0]; %m: i64[a,8] = iota 40\n"
     "%k = rem %js, %m; %g: f32[a,8] = gather %x, %k [i0, ?]; return %e, %n, %g"},
    {"rows along memory",
     "opencl:gfx942",
     "f32",
     {{3, 700}, {9, 1}},
     "%x: f32[a,1000], %z: i32[a,b]",
     "%top = reduce %x combine=max axes=[1]; %tops: f32[a,1000] = view %top [i0, 0]\n"
     "%d = sub %x, %tops; %e = exp %d; %sum = reduce %e combine=add axes=[1]\n"
     "%sums: f32[a,1000] = view %sum [i0, 0]; %y = div %e, %sums\n"
     "%least = reduce %z combine=min axes=[1]; return %y, %least"},
    {"rows across memory, and windows",
     "opencl",
     "f32",
     {{300, 5}, {0, 40}},
     "%x: f32[a,b], %p: f16[9,9,6]",
     "%sum = reduce %x combine=add axes=[0]\n"
     "%w: f16[4,4,3,3,6] = view %p [2*i0 + i2, 2*i1 + i3, i4]\n"
     "%pool = reduce %w combine=max axes=[2, 3]; return %sum, %pool"},
    {"scans",
     "opencl:sm_90",
     "f32",
     {{3, 300}, {20, 2}},
     "%x: f32[a,b], %z: i64[b,a]",
     "%y = scan %x combine=add axis=1; %m = scan %z combine=max axis=0; return %y, %m"},
    {"few long rows",
     "opencl:gfx942",
     "f32",
     {{9001}, {0}},
     "%x: f16[a], %z: i32[a,3], %g: u8[1100,2,64]",
     "%sum = reduce %x combine=add axes=[0]; %least = reduce %z combine=min axes=[0]\n"
     "%wide: i32[1100,2,64] = cast %g; %groups = reduce %wide combine=add axes=[0, 2]\n"
     "return %sum, %least, %groups"},
    {"few long scans",
     "opencl",
     "f32",
     {{4500}, {0}},
     "%x: f32[a], %z: i32[1100,2]",
     "%y = scan %x combine=add axis=0; %m = scan %z combine=add axis=0; return %y, %m"},
    {"scatters to pages",
     "opencl:sm_90",
     "f32",
     {{2, 70, 5}, {3, 1, 64}},
     "%x: f32[12,64,8], %u: f32[a,b,8], %past: u8[c]",
     "guard nonneg(4 - a) \"too many\"; guard nonneg(192 - b - c) \"too long\"\n"
     "%y = scatter %x, %u [within(a*div(i1 + c, 64) + i0, 12), mod(i1 + c, 64), i2] combine=add\n"
     "return %y"},
    {"scatters",
     "opencl:gfx1100",
     "f32",
     {{70}, {0}},
     "%x: f32[5,300], %u: f32[a,300], %i: u8[a]",
     "%j: i64[a] = cast %i; %js: i64[a,300] = view %j [i0]; %m: i64[a,300] = iota 5\n"
     "%k = rem %js, %m; %y = scatter %x, %u, %k [?, i1] combine=add; return %y"},
    {"a matmul of multiply-adds",
     "opencl",
     "f32",
     {{70, 35, 50}, {3, 0, 1}},
     "%x: f32[2,a,b], %w: f32[2,b,c], %bias: f32[2,a,c]",
     "%p = matmul %x, %w; %y = add %p, %bias; return %y"},
    {"an f16 matmul",
     "opencl:sm_90",
     "f32",
     {{70}, {1}},
     "%x: f16[a,104], %w: f16[104,72]",
     "%p = matmul %x, %w; %y = tanh %p; return %y"},
    {"a bf16 matmul of transposes",
     "opencl:gfx942",
     "f32",
     {{33}, {64}},
     "%x: bf16[a,40], %w: bf16[50,a]",
     "%l: bf16[40,a] = view %x [i1, i0]; %r: bf16[a,50] = view %w [i1, i0]\n"
     "%y = matmul %l, %r; return %y"},
    {"the largest blocks",
     "opencl:sm_90",
     "f32",
     {{130, 1}, {1, 2}},
     "%x: f16[b,a,104], %w: f16[b,104,248], %v: f16[b,248,104]",
     "%t: f16[b,104,248] = view %v [i0, i2, i1]\n"
     "%y = matmul %x, %w; %z = matmul %x, %t; return %y, %z"},
    {"a narrowed convolution",
     "opencl:gfx1100",
     "f16",
     {{2, 7}, {1, 3}},
     "%x: f32[a,b,6,16], %w: f32[3,3,16,24]",
     "%y: f32[a,b,6,24] = conv %x, %w before=[1, 1]; return %y"},
    {"a convolution of bytes with zero points",
     "opencl:gfx942",
     "f32",
     {{5}, {1}},
     "%x: u8[1,a,7,32], %w: u8[3,3,32,20]",
     "%wide: i32[1,a,7,32] = cast %x; %p: i32[] = constant 7; %ps: i32[1,a,7,32] = view %p []\n"
     "%taps: i32[3,3,32,20] = cast %w; %z: i32[] = constant 99; %zs: i32[3,3,32,20] = view %z []\n"
     "%l = sub %wide, %ps; %r = sub %taps, %zs\n"
     "%y: i32[1,a,7,20] = conv %l, %r before=[1, 1]; return %y"},
    {"small products of a long depth",
     "opencl:sm_90",
     "f32",
     {{1100}, {0}},
     "%x: f16[20,a], %w: f16[a,24], %row: f32[1,4104], %v: f32[3,4104]",
     "%t: f32[4104,3] = view %v [i1, i0]; %y = matmul %x, %w; %z = matmul %row, %t; return %y, %z"},
    {"few rows",
     "opencl:gfx1100",
     "f32",
     {{45}, {1}},
     "%x: f32[3,200], %w: f32[200,a], %v: f32[a,200]",
     "%t: f32[200,a] = view %v [i1, i0]; %y = matmul %x, %w; %z = matmul %x, %t; return %y, %z"},
    {"attention of multiply-adds",
     "opencl",
     "f32",
     {{70, 75}, {1, 0}},
     "%q: f32[2,a,24], %k: f32[2,b,24], %v: f32[2,b,20], %bias: f32[2,a,b]",
     ATTENTION("f32", "[2,a,b]")},
    {"f16 attention",
     "opencl:sm_90",
     "f32",
     {{70, 75}, {2, 3}},
     "%q: f16[1,a,64], %k: f16[1,b,64], %v: f16[1,b,64], %bias: f16[1,a,b]",
     ATTENTION("f16", "[1,a,b]")},
    {"attention that skips masked keys",
     "opencl:gfx942",
     "f32",
     {{200}, {0}},
     "%q: f32[1,70,8], %k: f32[1,a,8], %v: f32[1,a,8], %bias: f32[1,70,a]",
     ATTENTION("f32", "[1,70,a]")},
    {"attention with one query",
     "opencl:gfx1100",
     "f32",
     {{300}, {0}},
     "%q: f16[3,1,16], %k: f16[3,a,16], %v: f16[3,a,24], %bias: f16[3,1,a]",
     ATTENTION("f16", "[3,1,a]")},
    {"narrowed attention of any depth",
     "opencl:gfx1100",
     "f16",
     {{70}, {0}},
     "%q: f32[1,20,a], %k: f32[1,40,a], %v: f32[1,40,136], %bias: f32[1,20,40]",
     ATTENTION("f32", "[1,20,40]")},
};

static const char *given_target, *given_name = "";

// One NaN or infinity would hide the rest of a long sum.
static void make_ordinary(const fr_tensor *input) {
  uint32_t state = (uint32_t)input->bytes;
  for (size_t i = 0; fr_is_float(input->dtype) && i < input->bytes / fr_dtype_size(input->dtype);
       i++) {
    state = state * 1664525 + 1013904223;
    fr_store_float(input->dtype, input->data, i, (double)state / 0x1p31 - 1);
  }
}

static void check_graph(fr_arena *arena, fr_random_graph graph, fr_random_settings settings) {
  const char *problem = fr_check_graph(arena, graph, settings);
  if (problem && strstr(problem, "cannot run the target")) {
    print_message("needs an OpenCL device\n");
    skip();
  }
  if (problem) fail_msg("%s: %s", settings.target, problem);
}

static void check_row(const void *item, fr_arena *arena) {
  const row *r = item;
  if (!strstr(r->name, given_name)) skip();
  const char *text =
      fr_format(arena, "ferrule ir 1\nfunction main(%s) {\n%s\n}", r->parameters, r->body);
  fr_random_graph graph = fr_read_random_graph(arena, text, r->sizes);
  assert_non_null(graph.program);
  for (int call = 0; call < FR_RANDOM_CALLS; call++)
    for (int i = 0; i < fr_input_count(graph.program->functions.items); i++)
      make_ordinary(&graph.inputs[call][i]);
  fr_random_settings settings = {given_target ? given_target : r->target, r->precision, 0};
  check_graph(arena, graph, settings);
  assert_int_equal(fr_totals_checked().failed_calls, 0);
}

// `random_graph_test --target=opencl:gfx942 FIRST COUNT` runs more of these.
static void check_seed(const void *item, fr_arena *arena) {
  static const char *const targets[] = {"opencl:gfx942", "opencl:gfx1100", "opencl:sm_90"};
  uint64_t seed = ((const fr_seed_row *)item)->seed;
  fr_random_settings settings =
      fr_settle_seed((fr_random_settings){.target = targets[seed % FR_COUNT(targets)]}, seed);
  check_graph(arena, fr_make_random_graph(arena, seed, settings.most_steps, false), settings);
}

// PoCL keeps a little of each program that it has built.
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): LeakSanitizer's name.
__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void) {
  return "leak:libpocl\nleak:libLLVM-\nleak:libclang-cpp";
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

int main(int argc, char **argv) {
  if (argc > 1) given_target = argv[1];
  if (argc > 2) given_name = argv[2];
  setenv("POCL_EXTRA_BUILD_FLAGS", "-cl-opt-disable", false); // which halves the time
  int failures = FR_RUN_ROWS(rows, check_row);
  return failures + (given_target ? 0 : fr_run_seeds(3, 3, check_seed));
}
