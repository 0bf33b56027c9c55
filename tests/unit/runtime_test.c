// runtime_test.c: contexts and calls, on a module made by hand.
#include "runtime/assemble.h"

#include "base/dtype.h"
#include "support/expect_report.h"
#include "support/toy_module.h"

#include <fenv.h>
#include <stdlib.h>

typedef struct {
  fr_report *report;
  fr_module *module;
  fr_context *context;
  int64_t n, two;
  float x[3];
  int64_t index[3], request[2];
  fr_tensor inputs[3], results[2];
} fixture;

static fr_module *assemble(const fr_toy_module *toy) {
  fr_module *module = NULL;
  void *weights = NULL;
  assert_int_equal(fr_module_assemble(&toy->tables, &module, &weights, NULL), FR_OK);
  memcpy(weights, fr_toy_weights, sizeof fr_toy_weights);
  return module;
}

static fr_tensor vector(fr_dtype dtype, const int64_t *length, void *data, size_t bytes) {
  return (fr_tensor){.dtype = dtype, .rank = 1, .shape = length, .data = data, .bytes = bytes};
}

static void reset_inputs(fixture *f) {
  f->n = 3;
  f->inputs[0] = vector(FR_F32, &f->n, f->x, sizeof f->x);
  f->inputs[1] = vector(FR_I64, &f->n, f->index, sizeof f->index);
  f->inputs[2] = vector(FR_I64, &f->two, f->request, sizeof f->request);
}

static int set_up(void **state) {
  static fixture f;
  f = (fixture){.two = 2, .x = {1, 2, 3}, .index = {3, 0, 1}, .request = {5, 0}};
  fr_toy_module toy;
  fr_toy_module_init(&toy);
  f.report = fr_report_create();
  f.module = assemble(&toy);
  reset_inputs(&f);
  *state = &f;
  fr_context_options options = {.size = sizeof options, .threads = 2};
  return (int)fr_context_create(f.module, &options, &f.context, f.report);
}

static int tear_down(void **state) {
  fixture *f = *state;
  fr_context_destroy(f->context);
  fr_module_destroy(f->module);
  fr_report_destroy(f->report);
  return 0;
}

static fr_status call(fixture *f) {
  return fr_call(f->context, 0, f->inputs, 3, f->results, 2, f->report);
}

static void expect_y(fixture *f, float first, float second, float third) {
  const float wanted[] = {first, second, third};
  assert_int_equal(call(f), FR_OK);
  assert_memory_equal(f->results[0].data, wanted, sizeof wanted);
}

static void expect_refusal(fixture *f, fr_status status, const char *words) {
  expect_failure(call(f), status, f->report, words);
  reset_inputs(f);
}

static void a_call_fills_in_its_results(void **state) {
  fixture *f = *state;
  expect_y(f, 41, 12, 23);
  assert_int_equal((uintptr_t)f->results[0].data % FR_BUFFER_ALIGNMENT, 0);
  assert_int_equal(f->results[1].dtype, FR_I32);
  assert_int_equal(f->results[1].rank, 1);
  assert_int_equal(f->results[1].shape[0], 5);
  assert_int_equal(f->results[1].bytes, 20);
}

static void empty_inputs_need_no_data(void **state) {
  fixture *f = *state;
  f->n = 0;
  f->inputs[0].data = f->inputs[1].data = NULL;
  assert_int_equal(call(f), FR_OK);
  assert_int_equal(f->results[0].shape[0], 0);
  assert_non_null(f->results[0].data);
}

static void wrong_inputs_are_named(void **state) {
  fixture *f = *state;
  expect_failure(fr_call(f->context, 0, f->inputs, 1, f->results, 2, f->report), FR_INVALID,
                 f->report, "takes 3 inputs, but was given 1\n  inputs: x: f32[n], index: i64[n]");
  expect_failure(fr_call(f->context, 0, f->inputs, 3, f->results, 1, f->report), FR_INVALID,
                 f->report, "has 2 results, but was asked for 1");
  expect_failure(fr_call(f->context, 1, f->inputs, 3, f->results, 2, f->report), FR_INVALID,
                 f->report, "there is no function 1");
  expect_failure(fr_call(f->context, 0, NULL, 3, f->results, 2, f->report), FR_INVALID, f->report,
                 "given NULL");
  f->inputs[0].dtype = FR_F64;
  expect_refusal(f, FR_INVALID, "main: error: input 0 (x) must be f32[n], but is f64[3]");
  f->inputs[0].rank = 0;
  expect_refusal(f, FR_INVALID, "must be f32[n], but is f32[]");
  f->inputs[0].shape = NULL;
  expect_refusal(f, FR_INVALID, "has rank 1 and no shape");
  f->inputs[2].shape = &f->n;
  expect_refusal(f, FR_INVALID, "input 2 (request) must be i64[2], but is i64[3]");
  f->inputs[1].shape = &f->two;
  expect_refusal(f, FR_INVALID, "must be i64[n], but is i64[2]\n  n is 3 in input 0");
  f->n = ((int64_t)1 << 48) + 1;
  expect_refusal(f, FR_INVALID, "a dynamic size is from 0 to 2^48");
  f->n = -1;
  expect_refusal(f, FR_INVALID, "a dynamic size is from 0 to 2^48");
  f->inputs[1].data = NULL;
  expect_refusal(f, FR_INVALID, "input 1 (index) has no data");
  f->inputs[0].bytes = 11;
  expect_refusal(f, FR_INVALID, "takes 12 bytes, but its data holds 11");
  f->inputs[0].reserved[2] = 1;
  expect_refusal(f, FR_INVALID, "reserved field");
  expect_y(f, 41, 12, 23);
}

static void failed_checks_leave_the_context_usable(void **state) {
  fixture *f = *state;
  f->index[1] = 4;
  expect_refusal(f, FR_INVALID, "node 0: error: an index is out of range");
  f->index[1] = 0;
  f->request[0] = -7;
  expect_refusal(f, FR_INVALID, "node 2: error: length -7 is below 0, the least");
  assert_null(f->results[0].data);
  f->request[0] = 1;
  expect_y(f, 41, 12, 23);
}

static void absurd_sizes_are_out_of_memory(void **state) {
  fixture *f = *state;
  expect_y(f, 41, 12, 23);
  static const int64_t sizes[] = {(int64_t)1 << 46, (int64_t)1 << 62, INT64_MAX};
  for (size_t i = 0; i < FR_COUNT(sizes); i++) {
    f->request[0] = sizes[i];
    expect_refusal(f, FR_NO_MEMORY, "out of memory for result 1");
    f->request[0] = 1;
    f->request[1] = sizes[i];
    expect_refusal(f, FR_NO_MEMORY, "bytes of temporaries");
    f->request[1] = 0;
    expect_y(f, 41, 12, 23);
  }
}

static void sizes_seen_before_take_no_new_memory(void **state) {
  fixture *f = *state;
  expect_y(f, 41, 12, 23);
  f->request[0] = 3 << 20;
  expect_y(f, 41, 12, 23);
  int32_t *grown = f->results[1].data;
  assert_int_equal((uintptr_t)grown % (2 << 20), 0);
  grown[1 << 20] = 99; // new memory would be zero, even at the same address
  for (int i = 0; i < 4; i++) {
    f->request[0] = i % 2 ? 1 << 16 : 1;
    expect_y(f, 41, 12, 23);
    assert_ptr_equal(f->results[1].data, grown);
  }
  assert_int_equal(grown[1 << 20], 99);
}

static void results_go_to_the_callers_memory(void **state) {
  fixture *f = *state;
  char memory[64];
  f->results[0] = (fr_tensor){.data = memory + 1, .bytes = 11};
  expect_refusal(f, FR_INVALID, "result 0 is f32[3], which takes 12 bytes, but its data holds 11");
  f->results[0].bytes = 63;
  expect_y(f, 41, 12, 23);
  assert_ptr_equal(f->results[0].data, memory + 1);
  assert_int_equal(f->results[0].bytes, 63);
  f->results[1] = (fr_tensor){.data = memory + 12, .bytes = 20};
  expect_refusal(f, FR_INVALID, "result 1 overlaps result 0");
  f->results[0] = (fr_tensor){.data = f->index + 1, .bytes = 16};
  expect_refusal(f, FR_INVALID, "result 0 overlaps input 1");
}

static void a_result_may_be_the_next_input(void **state) {
  fixture *f = *state;
  for (int step = 1; step <= 4; step++) {
    expect_y(f, (float)(1 + 40 * step), (float)(2 + 10 * step), (float)(3 + 20 * step));
    assert_ptr_not_equal(f->results[0].data, f->inputs[0].data);
    f->inputs[0] = f->results[0];
  }
}

static void calls_round_to_nearest_whatever_the_caller_does(void **state) {
  fixture *f = *state;
  f->x[0] = f->x[1] = f->x[2] = 1e-9F;
  assert_int_equal(fesetround(FE_UPWARD), 0);
  expect_y(f, 40, 10, 20);
  volatile float one = 1, sum = one + f->x[0];
  assert_int_equal(fesetround(FE_TONEAREST), 0);
  assert_true(sum > 1);
}

static void a_profile_adds_up_launches(void **state) {
  fixture *f = *state;
  for (int i = 0; i < 4; i++) {
    if (i % 2) fr_context_set_profiling(f->context, i == 1);
    expect_y(f, 41, 12, 23);
  }
  const fr_launch_profile *add = fr_context_profile(f->context, 1);
  assert_int_equal(add->count, 2);
  assert_true(add->flops == 6 && add->bytes == 200 && add->seconds > 0);
  assert_null(fr_context_profile(f->context, 2));
}

static void a_module_describes_itself(void **state) {
  fixture *f = *state;
  assert_string_equal(fr_module_describe(f->module)->target, "toy");
  assert_int_equal(fr_module_describe(f->module)->weight_bytes, 16);
  assert_int_equal(fr_module_function(f->module, 0)->live_bytes, 272);
  assert_string_equal(fr_module_input(f->module, 0, 1)->size_names[0], "n");
  assert_int_equal(fr_module_input(f->module, 0, 2)->shape[0], 2);
  assert_string_equal(fr_module_result(f->module, 0, 1)->type, "i32[length]");
  assert_string_equal(fr_module_kernel(f->module, 1)->name, "add");
  assert_string_equal(fr_module_launch(f->module, 0)->sources, "Gather");
  assert_null(fr_module_input(f->module, 0, 3));
  assert_null(fr_module_result(f->module, 1, 0));
  size_t function = 9;
  assert_int_equal(fr_module_find_function(f->module, NULL, &function, NULL), FR_OK);
  assert_int_equal(function, 0);
  expect_failure(fr_module_find_function(f->module, "decode", &function, f->report), FR_INVALID,
                 f->report, "no function is called 'decode'; it has main");
}

static void code_for_another_processor_is_refused(void **state) {
  fixture *f = *state;
  bool has_v4 = fr_host_features() & FR_FEATURE_X86_64_V4;
  assert_int_equal(has_v4, __builtin_cpu_supports("avx512vl") != 0);
  fr_toy_module toy;
  fr_toy_module_init(&toy);
  toy.tables.features = has_v4 ? (uint64_t)1 << 63 : FR_FEATURE_X86_64_V4;
  fr_module *module = assemble(&toy);
  fr_context *context;
  expect_failure(fr_context_create(module, NULL, &context, f->report), FR_UNSUPPORTED, f->report,
                 has_v4 ? "lacks a feature" : "lacks AVX-512");
  assert_null(context);
  fr_module_destroy(module);
}

static void options_of_other_releases_are_understood(void **state) {
  fixture *f = *state;
  struct {
    fr_context_options known;
    int64_t later;
  } options = {{sizeof options, .threads = 3}, 0};
  fr_context *context;
  assert_int_equal(fr_context_create(f->module, &options.known, &context, NULL), FR_OK);
  assert_int_equal(fr_context_threads(context), 3);
  fr_context_destroy(context);
  options.later = 1;
  expect_failure(fr_context_create(f->module, &options.known, &context, f->report), FR_UNSUPPORTED,
                 f->report, "needs a newer Ferrule");
  options.known = (fr_context_options){sizeof options.known, .reserved = 1};
  expect_failure(fr_context_create(f->module, &options.known, &context, f->report), FR_UNSUPPORTED,
                 f->report, "needs a newer Ferrule");
  options.known = (fr_context_options){sizeof(void *), .threads = 3};
  expect_failure(fr_context_create(f->module, &options.known, &context, f->report), FR_INVALID,
                 f->report, "set `size`");
  fr_parameters *none = fr_parameters_create();
  fr_parameter_options later = {sizeof later, .reserved[6] = 1};
  expect_failure(fr_module_set_parameters(f->module, none, &later, f->report), FR_UNSUPPORTED,
                 f->report, "needs a newer Ferrule");
  fr_parameters_destroy(none);
  options.known = (fr_context_options){sizeof options.known, .threads = -1};
  expect_failure(fr_context_create(f->module, &options.known, &context, f->report), FR_INVALID,
                 f->report, "-1 threads");
}

static fr_status echo(void *state, size_t function, const fr_tensor *inputs, fr_tensor *results,
                      fr_arena *arena, fr_report *report) {
  (void)state, (void)function, (void)report;
  results[0] = inputs[0];
  results[1] = vector(FR_I32, inputs[2].shape, FR_NEW(arena, int32_t, 2), 8);
  return FR_OK;
}

static void an_interpreter_gets_checked_calls(void **state) {
  fixture *f = *state;
  fr_context_destroy(f->context);
  fr_module_destroy(f->module);
  fr_toy_module toy;
  fr_toy_module_init(&toy);
  toy.function.launch_count = 0;
  toy.tables.code.count = toy.tables.kernels.count = toy.tables.launches.count = 0;
  assert_int_equal(fr_module_assemble_interpreted(&toy.tables, echo, NULL, &f->module, NULL),
                   FR_OK);
  assert_int_equal(fr_context_create(f->module, NULL, &f->context, NULL), FR_OK);
  for (int step = 0; step < 3; step++) {
    expect_y(f, 1, 2, 3);
    assert_ptr_not_equal(f->results[0].data, f->inputs[0].data);
    f->inputs[0] = f->results[0];
  }
  f->inputs[1].shape = &f->two;
  expect_refusal(f, FR_INVALID, "n is 3 in input 0");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(a_call_fills_in_its_results),
      TEST(empty_inputs_need_no_data),
      TEST(wrong_inputs_are_named),
      TEST(failed_checks_leave_the_context_usable),
      TEST(absurd_sizes_are_out_of_memory),
      TEST(sizes_seen_before_take_no_new_memory),
      TEST(results_go_to_the_callers_memory),
      TEST(a_result_may_be_the_next_input),
      TEST(calls_round_to_nearest_whatever_the_caller_does),
      TEST(a_profile_adds_up_launches),
      TEST(a_module_describes_itself),
      TEST(code_for_another_processor_is_refused),
      TEST(options_of_other_releases_are_understood),
      TEST(an_interpreter_gets_checked_calls),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
