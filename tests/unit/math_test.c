// math_test.c: compiled math functions against libm in a wider type, and compiled conversions
// against the reference. `math_test BATCHES [NAME]` tries more inputs and prints the worst errors,
// and `math_test every NAME` tries every f32.
#include "support/compiled.h"

#include "base/dtype.h"
#include "reference/scalar.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { BATCH = 1 << 15 };
static uint64_t batches = 4;
static bool is_measuring, is_exhaustive;

// A function of two vectors, of which a unary op ignores the second.
typedef struct {
  fr_context *context;
  fr_dtype from, to;
} kernel;

static kernel compile(fr_arena *arena, const char *op, int arity, fr_dtype from, fr_dtype to) {
  const char *type = fr_dtype_name(from);
  const char *text = fr_format(arena,
                               "ferrule ir 1\nfunction main(%%x: %s[n], %%y: %s[n]) {\n"
                               "%%r: %s = %s %%x%s\nreturn %%r }",
                               type, type, fr_dtype_name(to), op, arity == 2 ? ", %y" : "");
  fr_report *report = fr_test_report(arena);
  const fr_module *module = fr_test_module(arena, text, "host", report);
  if (!module) fail_msg("%s", fr_report_text(report));
  return (kernel){fr_test_context(arena, module, 1), from, to};
}

static const void *run(kernel k, void *x, void *y) {
  int64_t count = BATCH;
  size_t bytes = BATCH * fr_dtype_size(k.from);
  fr_tensor inputs[] = {{k.from, 1, &count, x, .bytes = bytes},
                        {k.from, 1, &count, y, .bytes = bytes}};
  fr_tensor result = {.data = NULL};
  assert_int_equal(fr_call(k.context, 0, inputs, 2, &result, 1, NULL), FR_OK);
  return result.data;
}

// ---- Inputs

static uint64_t scramble(uint64_t n) {
  for (int round = 0; round < 3; round++) n = (n ^ n >> 31) * 0x9e3779b97f4a7c15 + 1;
  return n ^ n >> 29;
}

// Where functions have poles, overflow, underflow, saturate, or nearly cancel.
static const double landmarks[] = {
    0,
    0.5,
    1,
    2,
    3,
    10,
    2.5,
    127,
    128,
    255,
    256,
    32767.5,
    65504,
    65520,
    0x1p24,
    0x1p31,
    0x1p32,
    0x1p53,
    0x1p63,
    0x1p64,
    0x1p-25,
    88.7228,
    87.4,
    103.9,
    709.78,
    708.5,
    745.1,
    M_PI,
    M_PI_2,
    0x1.f37c8ap+95,
    0x1.6ac5b262ca1ffp+849,
    FLT_TRUE_MIN,
    FLT_MIN,
    FLT_MAX,
    DBL_TRUE_MIN,
    DBL_MIN,
    DBL_MAX,
    INFINITY,
    NAN,
};
enum { LANDMARKS = 2 * FR_COUNT(landmarks) };

static double landmark(size_t i) { return i % 2 ? -landmarks[i / 2] : landmarks[i / 2]; }

// Of either sign, and of a size up to 2^10 that is as often small as large.
static double ordinary(uint64_t bits) {
  return ldexp((double)(int64_t)scramble(bits), (int)(bits % 14) - 66);
}

// Batch 1 starts with each pair of landmarks. Odd batches are of ordinary numbers, and even ones
// of any bits: in f32, 2^18 batches hold every number.
static void fill(fr_dtype dtype, uint64_t batch, void *x, void *y) {
  size_t width = fr_dtype_size(dtype);
  for (size_t i = 0; i < BATCH; i++) {
    uint64_t n = batch / 2 * BATCH + i, first = n * 0x9e3779b97f4a7c15, second = scramble(n);
    memcpy((char *)x + i * width, &first, width);
    memcpy((char *)y + i * width, &second, width);
    bool is_landmark = batch == 1 && i < (size_t)LANDMARKS * LANDMARKS;
    if (batch % 2 == 0 && dtype != FR_BOOL) continue;
    double a = is_landmark ? landmark(i / LANDMARKS) : ordinary(second);
    double b = is_landmark ? landmark(i % LANDMARKS) : ordinary(scramble(second));
    if (dtype == FR_BOOL) a = a > 0;
    fr_wide_store(dtype, (char *)x + i * width, fr_wide_cast(FR_F64, dtype, (fr_wide){.real = a}));
    fr_wide_store(dtype, (char *)y + i * width, fr_wide_cast(FR_F64, dtype, (fr_wide){.real = b}));
  }
}

// ---- Functions

static long double gelul(long double x) { return x * (erfcl(-x / sqrtl(2)) / 2); }
static long double gelu_tanhl(long double x) {
  return x / (1 + expl(-2 * sqrtl(2 / M_PIl) * (x + 0.044715L * x * x * x)));
}

typedef struct {
  const char *name;
  fr_op op;
  double bounds[2]; // for f32 and f64, in units in the last place
  long double (*unary)(long double);
  long double (*binary)(long double, long double);
} function_row;

// A GELU's error is in units of the last place of x.
static const function_row functions[] = {
    {"exp", FR_EXP, {2, 2}, .unary = expl},
    {"expm1", FR_EXPM1, {2, 2}, .unary = expm1l},
    {"log", FR_LOG, {2, 2}, .unary = logl},
    {"log1p", FR_LOG1P, {2, 2}, .unary = log1pl},
    {"sin", FR_SIN, {2, 2}, .unary = sinl},
    {"cos", FR_COS, {2, 2}, .unary = cosl},
    {"tanh", FR_TANH, {3, 3}, .unary = tanhl},
    {"erf", FR_ERF, {4, 4}, .unary = erfl},
    {"gelu", FR_GELU, {3, 4}, .unary = gelul},
    {"gelu_tanh", FR_GELU_TANH, {3, 3}, .unary = gelu_tanhl},
    {"pow", FR_POW, {1, 1}, .binary = powl},
    {"atan2", FR_ATAN2, {3, 3}, .binary = atan2l},
    {"rem", FR_REM, {0, 0}, .binary = fmodl},
};

// Infinite if a NaN or the sign of a zero is wrong. An infinity counts as the next power of two.
static double error_in_units(fr_dtype dtype, double found, long double exact, long double size) {
  int digits = dtype == FR_F32 ? FLT_MANT_DIG : DBL_MANT_DIG;
  int top = dtype == FR_F32 ? FLT_MAX_EXP : DBL_MAX_EXP;
  if (isnan(found) || isnan(exact)) return isnan(found) && isnan(exact) ? 0 : INFINITY;
  if (!signbit(found) != !signbit(exact) || (exact == 0 && size == 0 && found != 0))
    return INFINITY;
  if (fabsl(exact) >= ldexpl(1, top)) return isinf(found) ? 0 : INFINITY;
  long double distance = fabsl((isinf(found) ? ldexpl(1, top) : fabs(found)) - fabsl(exact));
  int exponent = size == 0 || ilogbl(size) < 2 - top ? 2 - top : ilogbl(size);
  return (double)ldexpl(distance, digits - 1 - exponent);
}

// For f32 the reference's f64 is exact enough, and far faster than long double. It also serves
// for pow of 0 and infinity, where the x87 powl is wrong for a power of -2^63.
static long double exact_value(const function_row *row, fr_dtype dtype, double x, double y) {
  if (dtype == FR_F32 || (row->op == FR_POW && (isinf(x) || x == 0)))
    return fr_wide_apply(row->op, FR_F64, (fr_wide){.real = x}, (fr_wide){.real = y}).real;
  return row->unary ? row->unary(x) : row->binary(x, y);
}

static void check_function_in(const function_row *row, fr_dtype dtype, fr_arena *arena) {
  kernel k = compile(arena, row->name, fr_arity(row->op), dtype, dtype);
  void *x = FR_NEW(arena, double, BATCH), *y = FR_NEW(arena, double, BATCH);
  bool is_gelu = row->op == FR_GELU || row->op == FR_GELU_TANH;
  double worst = 0, worst_x = 0, worst_y = 0;
  for (uint64_t batch = 0; batch < batches; batch += is_exhaustive ? 2 : 1) {
    fill(dtype, batch, x, y);
    const void *results = run(k, x, y);
    for (size_t i = 0; i < BATCH; i++) {
      double a = fr_load_float(dtype, x, i), b = fr_load_float(dtype, y, i);
      long double exact = exact_value(row, dtype, a, b);
      double found = fr_load_float(dtype, results, i);
      if (worst >= 0.5 && dtype == FR_F32 && found != 0 && found == (float)exact) continue;
      double error = error_in_units(dtype, found, exact, is_gelu ? a : exact);
      if (error > worst) worst = error, worst_x = a, worst_y = b;
    }
  }
  bool is_within = worst <= row->bounds[dtype == FR_F64];
  if (is_measuring || !is_within)
    print_message("%s %s: %.2f at (%a, %a)\n", row->name, fr_dtype_name(dtype), worst, worst_x,
                  worst_y);
  assert_true(is_within);
}

static void check_function(const void *row, fr_arena *arena) {
  check_function_in(row, FR_F32, arena);
  if (!is_exhaustive) check_function_in(row, FR_F64, arena);
}

// ---- What must be exact

static void assert_same(kernel k, const void *found, fr_wide expected, const void *input) {
  uint64_t rounded = 0, found_bits = 0, input_bits = 0;
  fr_wide_store(k.to, &rounded, expected);
  memcpy(&found_bits, found, fr_dtype_size(k.to));
  memcpy(&input_bits, input, fr_dtype_size(k.from));
  bool both_nan =
      fr_is_float(k.to) && isnan(expected.real) && isnan(fr_wide_load(k.to, found).real);
  if (found_bits != rounded && !both_nan)
    fail_msg("%s %#" PRIx64 " gives %s %#" PRIx64 ", not %#" PRIx64, fr_dtype_name(k.from),
             input_bits, fr_dtype_name(k.to), found_bits, rounded);
}

// Makes each element a tie of bf16 or f16, or one step to either side of one.
static void move_near_ties(fr_dtype dtype, void *x) {
  int bits = fr_dtype_bits(dtype), head = dtype == FR_F64 ? 12 : dtype == FR_F32 ? 9 : 2;
  for (size_t i = 0; bits >= 32 && i < BATCH; i++) {
    uint64_t element = 0, half = (uint64_t)1 << (bits - head - (i % 2 ? 8 : 11));
    memcpy(&element, (char *)x + i * (size_t)bits / 8, (size_t)bits / 8);
    element = (element & -half) + i % 3 - 1;
    memcpy((char *)x + i * (size_t)bits / 8, &element, (size_t)bits / 8);
  }
}

static void check_exact(fr_arena *arena, fr_op op, fr_dtype from, fr_dtype to) {
  kernel k = compile(arena, fr_op_name(op), fr_arity(op), from, to);
  char *x = FR_NEW(arena, char, 8 * BATCH), *y = FR_NEW(arena, char, 8 * BATCH);
  for (uint64_t batch = 0; batch < 4; batch++) {
    fill(from, batch, x, y);
    if (batch >= 2) move_near_ties(from, x);
    const char *results = run(k, x, y);
    for (size_t i = 0; i < BATCH; i += 1 + i / 8192 * 8) {
      size_t at = i * fr_dtype_size(from);
      fr_wide a = fr_wide_load(from, x + at), b = fr_wide_load(from, y + at);
      fr_wide expected = op == FR_CAST ? fr_wide_cast(from, to, a) : fr_wide_apply(op, from, a, b);
      assert_same(k, results + i * fr_dtype_size(to), expected, x + at);
    }
  }
}

static void converts_between_all_types(fr_arena *arena) {
  for (fr_dtype from = FR_BOOL; from <= FR_F64; from++)
    for (fr_dtype to = FR_BOOL; to <= FR_F64; to++) check_exact(arena, FR_CAST, from, to);
}

static void converts_small_types(fr_arena *arena) {
  for (fr_dtype small = FR_I4; small <= FR_F4E2M1FN; small++) {
    check_exact(arena, FR_CAST, small, FR_F32);
    check_exact(arena, FR_CAST, small, small == FR_I4 ? FR_U2 : FR_I4);
    check_exact(arena, FR_CAST, FR_F64, small);
    check_exact(arena, FR_CAST, FR_I64, small);
  }
}

static void raises_integers(fr_arena *arena) {
  for (fr_dtype dtype = FR_I8; dtype <= FR_U64; dtype++) check_exact(arena, FR_POW, dtype, dtype);
}

// Models raise whole numbers as floats, and then truncate.
static void gives_exact_powers(fr_arena *arena) {
  for (fr_dtype dtype = FR_F32; dtype <= FR_F64; dtype++) {
    void *x = FR_NEW(arena, double, BATCH), *y = FR_NEW(arena, double, BATCH);
    for (size_t i = 0; i < BATCH; i++) {
      fr_store_float(dtype, x, i, (double)(i >> 5) - 512);
      fr_store_float(dtype, y, i, (double)(i & 31));
    }
    const void *results = run(compile(arena, "pow", 2, dtype, dtype), x, y);
    for (size_t i = 0; i < BATCH; i++) {
      double exact = pow(fr_load_float(dtype, x, i), fr_load_float(dtype, y, i));
      if (fabs(exact) <= (dtype == FR_F32 ? 0x1p24 : 0x1p53))
        assert_true(fr_load_float(dtype, results, i) == exact);
    }
  }
}

static const fr_check checks[] = {FR_CHECK(converts_between_all_types),
                                  FR_CHECK(converts_small_types), FR_CHECK(raises_integers),
                                  FR_CHECK(gives_exact_powers)};

int main(int argc, char **argv) {
  is_measuring = argc > 1;
  is_exhaustive = argc > 1 && strcmp(argv[1], "every") == 0;
  if (argc > 1) batches = is_exhaustive ? 1 << 18 : strtoull(argv[1], NULL, 0);
  if (argc > 2) cmocka_set_test_filter(argv[2]);
  return FR_RUN_ROWS(functions, check_function) + FR_RUN_ROWS(checks, fr_run_check);
}
