// reference_test.c: the reference interpreter on small graphs whose inputs are constants.
// The expected numbers are NumPy's and PyTorch's, or follow from the definitions in graph.h.
#include "support/golden.h"

#include "graph/builder.h"
#include "graph/syntax.h"
#include "reference/reference.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static void print_elements(fr_text *text, const fr_tensor *tensor) {
  for (size_t i = 0; i < tensor->bytes / fr_dtype_size(tensor->dtype); i++) {
    if (i) fr_print(text, " ");
    if (!fr_is_float(tensor->dtype)) {
      fr_print(text, "%" PRId64, fr_load_integer(tensor->dtype, tensor->data, i));
      continue;
    }
    double value = fr_load_float(tensor->dtype, tensor->data, i);
    fr_print_real(text, tensor->dtype, isnan(value) ? NAN : value);
  }
}

// The input is a function's body. The expected text is its results' elements with "|" between the
// results, or the status and then part of the message.
static void check(const void *row, fr_arena *arena) {
  const fr_golden *golden = row;
  fr_program *program =
      fr_test_parse(arena, fr_format(arena, "function f() {\n%s }", golden->input));
  fr_report *report = fr_test_report(arena);
  fr_tensor results[8];
  fr_status status = fr_reference_run(program, 0, NULL, results, arena, report);
  if (status != FR_OK) {
    const char *name = status == FR_INVALID     ? "invalid: "
                       : status == FR_NO_MEMORY ? "no memory: "
                                                : "?";
    if (strncmp(golden->expected, name, strlen(name)) != 0) fail_msg("%s", fr_report_text(report));
    fr_assert_reported(report, golden->expected + strlen(name));
    return;
  }
  fr_text text = {.arena = arena};
  for (int i = 0; i < program->functions.items[0].body->results.count; i++) {
    if (i) fr_print(&text, " | ");
    print_elements(&text, &results[i]);
  }
  assert_string_equal(fr_text_string(&text), golden->expected);
}

#define UNARY(op, type, x) "%x: " type " = constant " x "; %r = " op " %x; return %r"
#define BINARY(op, type, x, y)                                                                     \
  "%x: " type " = constant " x "; %y: " type " = constant " y "; %r = " op " %x, %y; return %r"
#define CAST(from, x, to) "%x: " from " = constant " x "; %r: " to " = cast %x; return %r"

static const fr_golden elementwise[] = {
    {"round", UNARY("round", "f32[4]", "[0.5, 1.5, -2.5, -0.2]"), "0 2 -2 -0"},
    {"exp", UNARY("exp", "f32[4]", "[1, -inf, 89, nan]"), "2.7182817 0 inf nan"},
    {"gelu", UNARY("gelu", "f32[2]", "[1, -10]"), "0.8413448 -7.619853e-23"},
    {"gelu_tanh", UNARY("gelu_tanh", "f32[2]", "[1, -0]"), "0.841192 -0"},
    {"abs wraps", UNARY("abs", "i8[2]", "[-128, -3]"), "-128 3"},
    {"not", UNARY("not", "u8[1]", "[1]"), "254"},
    {"not of bool", UNARY("not", "bool[2]", "[1, 0]"), "0 1"},
    {"f16 rounds", BINARY("add", "f16[2]", "[2048, 65504]", "[1, 16]"), "2048 inf"},
    {"div", BINARY("div", "i32[2]", "[-7, -2147483648]", "[2, -1]"), "-3 -2147483648"},
    {"i64 div wraps", BINARY("div", "i64[]", "-9223372036854775808", "-1"), "-9223372036854775808"},
    {"u64 div", BINARY("div", "u64[]", "18446744073709551615", "4"), "4611686018427387903"},
    {"div by zero", BINARY("div", "i8[]", "1", "0"), "invalid: test:2:47: error: div: integer div"},
    {"rem", BINARY("rem", "i16[2]", "[-7, 7]", "[2, -2]"), "-1 1"},
    {"fmod", BINARY("rem", "f32[3]", "[-7.5, 1, 1]", "[2, 0, inf]"), "-1.5 nan 1"},
    {"integer pow", BINARY("pow", "i8[5]", "[2, 2, -1, 0, 3]", "[3, -1, -3, 0, 5]"),
     "8 0 -1 1 -13"},
    {"NaN wins", BINARY("max", "f32[3]", "[nan, 1, 1]", "[1, nan, 2]"), "nan nan 2"},
    {"shl", BINARY("shl", "i8[3]", "[1, 1, 1]", "[7, 8, -1]"), "-128 0 0"},
    {"shr", BINARY("shr", "i8[3]", "[-8, -8, 8]", "[1, 9, 9]"), "-4 -1 0"},
    {"unsigned order", BINARY("lt", "u64[]", "1", "18446744073709551615"), "1"},
    {"NaN is unordered", BINARY("le", "f64[2]", "[nan, -0]", "[nan, 0]"), "0 1"},
    {"cast saturates", CAST("f32[5]", "[300, -300, nan, -1.9, inf]", "i8"), "127 -128 0 -1 127"},
    {"cast to i64", CAST("f64[1]", "[1e19]", "i64"), "9223372036854775807"},
    {"cast to bool", CAST("f32[3]", "[-0, 0.1, nan]", "bool"), "0 1 1"},
    {"cast keeps low bits", CAST("i32[2]", "[257, -1]", "u8"), "1 255"},
    // 2^60 + 2^36 + 1 lies just above a tie of f32, and exactly on it once rounded to f64.
    {"cast rounds once", CAST("i64[]", "1152921573326323713", "f32"), "1.1529216e+18"},
    {"bitcast", "%x: f32[] = constant 1; %r: i32 = bitcast %x; return %r", "1065353216"},
    {"select",
     "%c: bool[3] = iota nonneg(i0 - 1); %x: i64[3] = iota i0 + 5; %y = neg %x;"
     "%r = select %c, %x, %y; return %r",
     "-5 6 7"},
};

#define MATRIX "%m: f32[2,3] = constant [1, 2, 3, 4, 5, 6];"

static const fr_golden tensors[] = {
    {"transpose", MATRIX "%r: f32[3,2] = view %m [i1, i0]; return %r", "1 4 2 5 3 6"},
    {"view of a view",
     MATRIX "%t: f32[3,2] = view %m [1 - i1, 2 - i0];"
            "%r: f32[6] = view %t [div(i0, 2), mod(i0, 2)]; return %r",
     "6 3 5 2 4 1"},
    {"gather", MATRIX "%i: i64[2] = constant [2, 0]; %r: f32[2] = gather %m, %i [i0, ?]; return %r",
     "3 4"},
    {"gather out of range",
     MATRIX "%i: i64[] = constant -1; %r: f32[] = gather %m, %i [0, ?]; return %r",
     "invalid: gather: index -1 is out of range for an axis of size 3"},
    {"scatter",
     MATRIX
     "%i: i64[2] = constant [1, 1]; %u: f32[2] = constant [10, 20];"
     "%a = scatter %m, %u, %i [0, ?] combine=add; %b = scatter %m, %u, %i [?, 2] combine=replace;"
     "return %a, %b, %m",
     "1 32 3 4 5 6 | 1 2 3 4 5 20 | 1 2 3 4 5 6"},
    {"pad", MATRIX "%f: f32[] = constant 9; %r: f32[3,4] = pad %m, %f before=[1, 0]; return %r",
     "9 9 9 9 1 2 3 9 4 5 6 9"},
    {"concat", MATRIX "%e: f32[2,0] = constant []; %r = concat %m, %e, %m axis=1; return %r",
     "1 2 3 1 2 3 4 5 6 4 5 6"},
    {"reduce",
     MATRIX "%a = reduce %m combine=add axes=[0]; %b = reduce %m combine=mul axes=[0, 1];"
            "%c = reduce %m combine=min axes=[1]; return %a, %b, %c",
     "5 7 9 | 720 | 1 4"},
    {"reduce of nothing",
     "%e: f32[2,0] = constant []; %r = reduce %e combine=max axes=[1]; return %r", "-inf -inf"},
    {"sums are wide",
     "%x: f32[3] = constant [1e9, 1, -1e9]; %r = reduce %x combine=add axes=[0]; return %r", "1"},
    {"scan",
     MATRIX "%a = scan %m combine=add axis=0; %b = scan %m combine=mul axis=1; return %a, %b",
     "1 2 3 5 7 9 | 1 2 6 4 20 120"},
    {"matmul", MATRIX "%t: f32[3,2] = view %m [i1, i0]; %r = matmul %m, %t; return %r",
     "14 32 32 77"},
    {"batched matmul wraps", "%x: i8[2,1,1] = constant [100, 3]; %r = matmul %x, %x; return %r",
     "16 9"},
    {"matmul in panels",
     "%x: f32[1,2] = constant [1, 10]; %p: f32[2,2,2] = constant [1, 2, 4, 5, 3, 0, 6, 0];"
     "%r: f32[1,3] = matmul %x, %p panel=2; return %r",
     "41 52 63"},
    {"conv",
     "%x: i64[1,4,3,4] = iota 12*i1 + 4*i2 + i3; %w: i64[2,2,2,2] = iota 8*i0 + 4*i1 + 2*i2 + i3 - "
     "6;"
     "%r: i64[1,2,2,2] = conv %x, %w groups=2 stride=[2, 1] dilation=[1, 2] before=[1, 1]; return "
     "%r",
     "64 105 124 190 368 490 440 652"},
    {"too large to hold", "%x: i64[100000000000000] = iota i0; return %x",
     "no memory: does not fit"},
    {"too large to return",
     "%x: f32[] = constant 1; %r: f32[100000000000000] = view %x []; return %r",
     "no memory: does not fit"},
};

// Three queries over three keys. The last query sees none, and the first only one.
#define ATTENTION(key_and_value, options)                                                          \
  "%q: f32[3,2] = constant [1, 0, 0.5, -1, 2, 2];" key_and_value                                   \
  "%half: f32[] = constant 0.5; %scale: f32[3,3] = view %half [];"                                 \
  "%row: f32[3] = constant [0, 1, -1]; %bias: f32[3,3] = view %row [i1];"                          \
  "%keep: bool[3,3] = constant [1, 0, 0, 1, 1, 1, 0, 0, 0];"                                       \
  "%never: f32[] = constant -inf; %fill: f32[3,3] = view %never [];"                               \
  "%r: f32[3,1] = attention %q, %k, %v, %scale, %bias, %keep, %fill " options "; return %r"
#define PLAIN "%k: f32[3,2] = constant [1, 2, 3, 4, 5, 6]; %v: f32[3,1] = constant [1, 2, 4];"
#define PANELS                                                                                     \
  "%k: f32[2,2,2] = constant [1, 3, 2, 4, 5, 0, 6, 0]; %v: f32[1,3,2] = constant [1, 0, 2, 0, 4, " \
  "0];"

static const fr_golden attention[] = {
    {"a NaN row stays", ATTENTION(PLAIN, ""), "1 1.7380335 nan"},
    {"an empty row is zero", ATTENTION(PLAIN, "rows=empty_is_zero"), "1 1.7380335 0"},
    {"panels", ATTENTION(PANELS, "rows=nan_is_zero panel=2"), "1 1.7380335 0"},
};

static const fr_golden control[] = {
    {"read_size", "%n: i64[] = constant 3; read_size %n as k; %r: i64[k] = iota k*i0; return %r",
     "0 3 6"},
    {"guard",
     "%n: i64[] = constant 3; read_size %n as k\nguard nonneg(k - 5) \"{} is below {}!\", k, 5; "
     "return",
     "invalid: test:3:1: error: guard: 3 is below 5!"},
    {"negative size", "%n: i64[] = constant -3; read_size %n as k; %r: i64[k] = iota 0; return %r",
     "invalid: a size would be -3"},
    {"only one branch runs",
     "%c: bool[] = constant 0; %x: i64[2] = iota i0;"
     "%i = if %c { %y = div %x, %x; return %y } else { %y = concat %x, %x axis=0; return %y };"
     "%r: i64[u] = result %i index=0; %n: i64[] = iota u; return %r, %n",
     "0 1 0 1 | 4"},
    {"a loop grows its value, and reads one from outside",
     "%c: bool[] = constant 1; %a: i64[2] = iota i0 + 1; %x = neg %a;"
     "%w = while %c, %a as (%go: bool[], %v: i64[m]) {"
     "  %more: bool[] = iota nonneg(4 - m); %next = concat %v, %x axis=0; return %more, %next };"
     "%r = result %w index=1; return %r, %r",
     "1 2 -1 -2 -1 -2 -1 -2 | 1 2 -1 -2 -1 -2 -1 -2"},
    {"a loop swaps its values",
     "%t: bool[] = constant 1; %f = not %t; %a: i64[] = iota 1; %b: i64[] = iota 2;"
     "%w = while %t, %a, %b as (%go: bool[], %x: i64[], %y: i64[]) { return %f, %y, %x };"
     "%r = result %w index=1; %s = result %w index=2; return %r, %s",
     "2 | 1"},
};

static void binds_dynamic_sizes(fr_arena *arena) {
  fr_program *program = fr_test_parse(
      arena, "function f(%x: i32[n,2]) { %y: i32[2,n] = view %x [i1, i0]; return %y }");
  int32_t data[] = {1, 2, 3, 4, 5, 6}, expected[] = {1, 3, 5, 2, 4, 6};
  fr_tensor input = {FR_I32, 2, (int64_t[]){3, 2}, data, .bytes = sizeof data}, result;
  assert_int_equal(fr_reference_run(program, 0, &input, &result, arena, NULL), FR_OK);
  assert_memory_equal(result.shape, ((int64_t[]){2, 3}), 2 * sizeof(int64_t));
  assert_memory_equal(result.data, expected, sizeof expected);
}

static void folds_what_cannot_fail(fr_arena *arena) {
  fr_builder b;
  fr_builder_start(&b, fr_program_create(arena, fr_reference_fold));
  fr_value six = fr_integer(&b, FR_I8, 6), four = fr_integer(&b, FR_I8, 4);
  double value = 0;
  assert_true(fr_is_splat(fr_mul(&b, six, four), &value));
  assert_true(value == 24);
  assert_int_equal(fr_div(&b, six, fr_integer(&b, FR_I8, 0))->op, FR_DIV);
}

static const fr_check checks[] = {FR_CHECK(binds_dynamic_sizes), FR_CHECK(folds_what_cannot_fail)};

int main(void) {
  int failures = FR_RUN_ROWS(elementwise, check);
  failures += FR_RUN_ROWS(tensors, check);
  failures += FR_RUN_ROWS(attention, check);
  failures += FR_RUN_ROWS(control, check);
  return failures + FR_RUN_ROWS(checks, fr_run_check);
}
