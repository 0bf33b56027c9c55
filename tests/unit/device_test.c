// device_test.c: the CUDA and HIP devices, on mock drivers that run a CPU module's kernels.
#include "../mock_gpu.h"
#include "runtime/assemble.h"
#include "support/compiled.h"
#include "support/expect_report.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static const char model[] = "ferrule ir 1\n"
                            "function look_up(%at: i64[n]) {\n"
                            "  %table: i32[4] = constant [10, 20, 30, 40]\n"
                            "  %found: i32[n] = gather %table, %at [?]\n"
                            "  %sums = scan %found combine=add axis=0\n"
                            "  return %sums\n"
                            "}\n"
                            "function count_to(%limit: i64[]) {\n"
                            "  read_size %limit as k\n"
                            "  guard nonneg(k) \"{} is negative\", k\n"
                            "  %wide: i64[max(k, 0)] = iota i0\n"
                            "  %y: i32 = cast %wide\n"
                            "  return %y\n"
                            "}\n"
                            "function step(%x: i32[2], state %total: i32[2] = [1, 2]) {\n"
                            "  %next = add %total, %x\n"
                            "  %flipped = neg %x\n"
                            "  return %next, %flipped into %x, %next into %total\n"
                            "}\n";
enum { LOOK_UP, COUNT_TO, STEP };

typedef struct {
  fr_device_kind kind;
  const char *file, *architecture;
  mock_gpu_state *mock;
  const fr_device *device; // the second, since HIP's threads start on the first
  fr_module *module;
  fr_context *context;
  fr_report *report;
  int objects; // before the test
} vendor;

static vendor vendors[] = {{FR_CUDA, "/libcuda.so.1", .architecture = "sm_80"},
                           {FR_HIP, "/libamdhip64.so", .architecture = "gfx942"}};
static fr_arena arena;
static const fr_module *on_cpu;

// The CPU's module, with each kernel's symbol telling the mock where its code is.
static fr_module *pose(fr_device_kind kind, const char *architecture, const char *image) {
  fr_module_tables t = *fr_module_contents(on_cpu);
  char *strings = FR_NEW(&arena, char, t.strings.count + 64 * (t.kernels.count + 1));
  size_t used = t.strings.count;
  memcpy(strings, t.strings.items, used);
  t.target = t.architecture = (fr_string_id)used;
  used += (size_t)sprintf(strings + used, "%s", architecture) + 1;
  fr_kernel_record *kernels = FR_COPY(&arena, fr_kernel_record, t.kernels.items, t.kernels.count);
  for (size_t i = 0; i < t.launches.count; i++) {
    fr_kernel_record *k = &kernels[t.launches.items[i].kernel];
    if (k->entry) continue;
    k->entry = (fr_string_id)used;
    used += (size_t)sprintf(strings + used, MOCK_KERNEL_NAME,
                            (unsigned long long)(uintptr_t)(t.code.items + k->code_offset),
                            t.launches.items[i].operand_count) +
            1;
    k->code_offset = k->scratch_bytes = 0;
    k->image_bytes = strlen(image) + 1;
    k->workgroup_size = 64;
  }
  t.strings.items = strings;
  t.strings.count = used;
  t.kernels.items = kernels;
  t.device = kind;
  t.device_code.items = (const unsigned char *)image;
  t.device_code.count = strlen(image) + 1;
  fr_module *module;
  void *weights;
  assert_int_equal(fr_module_assemble(&t, &module, &weights, NULL), FR_OK);
  memcpy(weights, t.weights.items, t.weights.count);
  return module;
}

static fr_status create(const vendor *v, const fr_module *module, fr_context **context,
                        fr_report *report) {
  fr_context_options options = {sizeof options, .device = v->device};
  return fr_context_create(module, &options, context, report);
}

static int set_up(void **state) {
  vendor *v = *state;
  v->report = fr_report_create();
  const char *name = fr_format(&arena, "%s:1", fr_device_kind_name(v->kind));
  assert_int_equal(fr_device_find(name, &v->device, NULL), FR_OK);
  assert_int_equal(fr_device_find(fr_device_kind_name(v->kind), &(const fr_device *){0}, NULL),
                   FR_OK);
  *v->mock = (mock_gpu_state){.objects = v->objects = v->mock->objects};
  v->module = pose(v->kind, v->architecture, "code");
  return create(v, v->module, &v->context, NULL);
}

// No test may leak, misuse the driver, or leave a thread on another device.
static int tear_down(void **state) {
  vendor *v = *state;
  fr_context_destroy(v->context);
  fr_module_destroy(v->module);
  fr_report_destroy(v->report);
  return v->mock->objects != v->objects || v->mock->misuses || v->mock->entered;
}

static fr_tensor vector(fr_dtype dtype, const int64_t *length, void *data) {
  return (fr_tensor){dtype, 1, length, data, .bytes = (size_t)*length * fr_dtype_size(dtype)};
}

static fr_status look_up(fr_context *context, int64_t last, int64_t length, fr_tensor *sums,
                         fr_report *report) {
  fr_tensor at = vector(FR_I64, &length, (int64_t[]){3, 0, last, 0, 0, 0});
  *sums = (fr_tensor){.data = NULL};
  return fr_call(context, LOOK_UP, &at, 1, sums, 1, report);
}

static bool looks_up_rightly(fr_context *context) {
  fr_tensor sums;
  return look_up(context, 1, 3, &sums, NULL) == FR_OK && sums.shape[0] == 3 && !sums.device &&
         memcmp(sums.data, (int32_t[]){40, 50, 70}, sums.bytes) == 0;
}

static void expect_elements(const fr_tensor *tensor, const int32_t *wanted, int64_t count) {
  int32_t found[8];
  assert_int_equal(tensor->shape[0], count);
  assert_int_equal(fr_tensor_copy(&(fr_tensor){.data = found, .bytes = sizeof found}, tensor, NULL),
                   FR_OK);
  assert_memory_equal(found, wanted, (size_t)count * sizeof *found);
}

static void a_device_is_described(void **state) {
  const vendor *v = *state;
  const fr_device_info *info = fr_device_describe(fr_context_device(v->context));
  assert_true(info->kind == v->kind && info->index == 1);
  assert_string_equal(info->product, "Mock 1");
  assert_string_equal(info->target, v->architecture);
  const char *third = fr_format(&arena, "%s:2", fr_device_kind_name(v->kind));
  expect_failure(fr_device_find(third, &(const fr_device *){0}, v->report), FR_DEVICE, v->report,
                 "there is no device 2");
  static const char *const misspelt[] = {"",    "cuda:", "cuda:-1",        "cuda:1x",
                                         "cud", "cpu:1", "hip:99999999999"};
  for (size_t i = 0; i < FR_COUNT(misspelt); i++)
    expect_failure(fr_device_find(misspelt[i], &(const fr_device *){0}, v->report), FR_INVALID,
                   v->report, "no device called");
}

static void a_call_waits_once_and_a_repeat_allocates_nothing(void **state) {
  const vendor *v = *state;
  fr_tensor sums;
  assert_int_equal(look_up(v->context, 1, 6, &sums, NULL), FR_OK);
  mock_gpu_state before = *v->mock;
  assert_true(looks_up_rightly(v->context));
  assert_int_equal(v->mock->waits, before.waits + 1);
  assert_int_equal(v->mock->last_device, 1);
  assert_int_equal(look_up(v->context, 1, 0, &sums, NULL), FR_OK);
  assert_int_equal(sums.shape[0], 0);
  assert_int_equal(v->mock->allocations, before.allocations);
}

static void a_failed_check_is_reported_once(void **state) {
  const vendor *v = *state;
  fr_tensor sums;
  expect_failure(look_up(v->context, 4, 3, &sums, v->report), FR_INVALID, v->report,
                 "an index is out of range");
  assert_true(looks_up_rightly(v->context));
}

static void a_size_is_read_back(void **state) {
  const vendor *v = *state;
  int64_t limit = 3;
  fr_tensor input = {FR_I64, .data = &limit, .bytes = sizeof limit}, y = {.data = NULL};
  assert_int_equal(fr_call(v->context, COUNT_TO, &input, 1, &y, 1, NULL), FR_OK);
  expect_elements(&y, (int32_t[]){0, 1, 2}, 3);
  limit = -5;
  expect_failure(fr_call(v->context, COUNT_TO, &input, 1, &y, 1, v->report), FR_INVALID, v->report,
                 "-5 is negative");
  limit = (int64_t)1 << 29;
  y = (fr_tensor){.device = v->device};
  expect_failure(fr_call(v->context, COUNT_TO, &input, 1, &y, 1, v->report), FR_NO_MEMORY,
                 v->report, "out of memory");
  assert_true(looks_up_rightly(v->context));
}

static void state_and_mutable_inputs_are_updated(void **state) {
  const vendor *v = *state;
  int32_t x[] = {5, 7};
  fr_tensor input = vector(FR_I32, &(const int64_t){2}, x), y = {.data = NULL};
  assert_int_equal(fr_call(v->context, STEP, &input, 1, &y, 1, NULL), FR_OK);
  expect_elements(&y, (int32_t[]){6, 9}, 2);
  expect_elements(&input, (int32_t[]){-5, -7}, 2);
  assert_ptr_equal(fr_context_state(v->context, 0)->device, v->device);
  expect_elements(fr_context_state(v->context, 0), (int32_t[]){6, 9}, 2);
  assert_int_equal(fr_context_reset(v->context, 0, NULL), FR_OK);
  expect_elements(fr_context_state(v->context, 0), (int32_t[]){1, 2}, 2);
}

static void tensors_stay_on_the_device_at_any_alignment(void **state) {
  const vendor *v = *state;
  void *memory;
  assert_int_equal(fr_device_allocate(v->device, 256, &memory, NULL), FR_OK);
  for (size_t skew = 0; skew <= 4; skew += 4) {
    fr_tensor x = vector(FR_I32, &(const int64_t){2}, (int32_t[]){5, 7}), there = x, y = x;
    there.device = y.device = v->device;
    there.data = (char *)memory + skew;
    y.data = (char *)memory + 128 + skew;
    assert_int_equal(fr_context_reset(v->context, 0, NULL), FR_OK);
    assert_int_equal(fr_tensor_copy(&there, &x, NULL), FR_OK);
    assert_int_equal(fr_call(v->context, STEP, &there, 1, &y, 1, NULL), FR_OK);
    expect_elements(&there, (int32_t[]){-5, -7}, 2);
    expect_elements(&y, (int32_t[]){6, 9}, 2);

    // A result in the context's memory feeds the next call.
    fr_tensor first = {.device = v->device}, second = first;
    assert_int_equal(fr_call(v->context, STEP, &y, 1, &first, 1, NULL), FR_OK);
    assert_int_equal(fr_call(v->context, STEP, &first, 1, &second, 1, NULL), FR_OK);
    expect_elements(&second, (int32_t[]){24, 36}, 2);
  }
  fr_device_free(v->device, memory);
}

static void no_device_stands_in_for_another(void **state) {
  vendor *v = *state;
  fr_context *context;
  fr_tensor input = vector(FR_I64, &(const int64_t){1}, (int64_t[]){0}), y = {.data = NULL};
  assert_int_equal(fr_device_find(fr_device_kind_name(v->kind), &input.device, NULL), FR_OK);
  expect_failure(fr_call(v->context, LOOK_UP, &input, 1, &y, 1, v->report), FR_INVALID, v->report,
                 ":0, and the call runs on");
  expect_failure(create(v, on_cpu, &context, v->report), FR_UNSUPPORTED, v->report,
                 "does not run on the device");
  expect_failure(fr_module_select(&v->module, NULL, v->report), FR_UNSUPPORTED, v->report,
                 "--target=host");
}

static void the_fittest_code_is_picked(void **state) {
  const vendor *v = *state;
  fr_module *parts[] = {pose(FR_CUDA, "sm_90", "bad"), pose(FR_CUDA, "sm_70", "bad"),
                        pose(FR_HIP, "gfx1100", "bad"), pose(FR_CUDA, "sm_80", "code"),
                        pose(FR_HIP, "gfx942", "code")};
  fr_module *module = fr_module_join(parts, FR_COUNT(parts), fr_host_features());
  fr_context *context;
  assert_int_equal(create(v, module, &context, NULL), FR_OK);
  assert_string_equal(fr_module_describe(fr_context_module(context))->target, v->architecture);
  assert_true(looks_up_rightly(context));
  fr_context_destroy(context);
  fr_module_destroy(module);
}

static void a_refused_image_is_explained(void **state) {
  const vendor *v = *state;
  fr_module *module = pose(v->kind, v->architecture, "bad");
  expect_failure(create(v, module, &(fr_context *){0}, v->report), FR_DEVICE, v->report,
                 v->kind == FR_CUDA ? "that is no PTX"
                                    : "hipModuleLoadDataEx failed with hipErrorMock (218)");
  fr_module_destroy(module);
}

static void launches_are_timed_by_the_device(void **state) {
  const vendor *v = *state;
  fr_context_set_profiling(v->context, true);
  assert_true(looks_up_rightly(v->context));
  assert_int_equal(fr_context_profile(v->context, 0)->count, 1);
  assert_float_equal(fr_context_profile(v->context, 0)->seconds, 2e-3, 1e-9);
}

static void the_callers_stream_is_used_and_left_alive(void **state) {
  const vendor *v = *state;
  assert_true(looks_up_rightly(v->context));
  fr_context_options options = {sizeof options, .device = v->device,
                                .stream = v->mock->last_stream};
  fr_context *borrower;
  assert_int_equal(fr_context_create(v->module, &options, &borrower, NULL), FR_OK);
  assert_true(looks_up_rightly(borrower));
  assert_ptr_equal(v->mock->last_stream, options.stream);
  fr_context_destroy(borrower);
  assert_true(looks_up_rightly(v->context));
}

static void *call_often(void *state) {
  const vendor *v = state;
  fr_context *context;
  bool is_right = create(v, v->module, &context, NULL) == FR_OK;
  for (int i = 0; is_right && i < 20; i++) is_right = looks_up_rightly(context);
  fr_context_destroy(context);
  return is_right ? state : NULL;
}

static void threads_share_one_copy_of_a_module(void **state) {
  vendor *v = *state;
  pthread_t threads[4];
  for (size_t i = 0; i < FR_COUNT(threads); i++) pthread_create(&threads[i], NULL, call_often, v);
  for (size_t i = 0; i < FR_COUNT(threads); i++) {
    void *outcome;
    pthread_join(threads[i], &outcome);
    assert_non_null(outcome);
  }
  assert_int_equal(v->mock->loads, 1);
}

static void a_forked_child_is_refused(void **state) {
  const vendor *v = *state;
  pid_t child = fork();
  if (child == 0) {
    mock_gpu_state before = *v->mock;
    fr_tensor sums;
    bool is_refused = look_up(v->context, 1, 3, &sums, v->report) == FR_DEVICE &&
                      strstr(fr_report_text(v->report), "forked") &&
                      create(v, v->module, &(fr_context *){0}, NULL) == FR_DEVICE &&
                      fr_device_find(fr_device_kind_name(v->kind), &sums.device, NULL) == FR_DEVICE;
    is_refused &= fr_context_reset(v->context, 0, NULL) == FR_DEVICE;
    fr_context_destroy(v->context);
    fr_module_destroy(v->module);
    _exit(!is_refused || v->mock->objects != before.objects || v->mock->waits != before.waits);
  }
  int status = -1;
  waitpid(child, &status, 0);
  assert_int_equal(status, 0);
}

static fr_status live_a_life(const vendor *v, const fr_module *module, fr_context **context) {
  fr_tensor y = {.data = NULL}, limit = {FR_I64, .data = &(int64_t){3}, .bytes = sizeof(int64_t)};
  fr_status status = create(v, module, context, v->report);
  if (status == FR_OK) status = fr_call(*context, COUNT_TO, &limit, 1, &y, 1, v->report);
  if (status == FR_OK) fr_context_set_profiling(*context, true);
  return status == FR_OK ? look_up(*context, 1, 3, &y, v->report) : status;
}

static void any_call_of_the_driver_may_fail(void **state) {
  const vendor *v = *state;
  int failures = 0, objects = v->mock->objects;
  for (bool has_failed = true; has_failed; failures += has_failed) {
    fr_module *module = pose(v->kind, v->architecture, "code");
    fr_context *context;
    v->mock->fail_in = failures + 1;
    v->mock->fail_with = 700;
    fr_status status = live_a_life(v, module, &context);
    has_failed = v->mock->fail_in == 0;
    v->mock->fail_in = 0;
    // Memory with room to spare is tried first, and that alone may fail unseen.
    if (status != FR_OK) assert_true(has_failed && fr_report_get(v->report, 0)->status == status);
    assert_true(status == FR_OK || status == FR_DEVICE || status == FR_NO_MEMORY);
    if (context) assert_true(looks_up_rightly(context));
    fr_report_clear(v->report);
    fr_context_destroy(context);
    fr_module_destroy(module);
    assert_int_equal(v->mock->objects, objects);
  }
  assert_true(failures > 30);
}

static int run_on(vendor *v) {
  void *library = dlopen(fr_format(&arena, "%s%s", MOCK_FOLDER, v->file), RTLD_NOW);
  if (!library) return 1;
  v->mock = dlsym(library, "mock_gpu");
#define TEST(name) cmocka_unit_test_prestate_setup_teardown(name, set_up, tear_down, v)
  const struct CMUnitTest tests[] = {
      TEST(a_device_is_described),
      TEST(a_call_waits_once_and_a_repeat_allocates_nothing),
      TEST(a_failed_check_is_reported_once),
      TEST(a_size_is_read_back),
      TEST(state_and_mutable_inputs_are_updated),
      TEST(tensors_stay_on_the_device_at_any_alignment),
      TEST(no_device_stands_in_for_another),
      TEST(the_fittest_code_is_picked),
      TEST(a_refused_image_is_explained),
      TEST(launches_are_timed_by_the_device),
      TEST(the_callers_stream_is_used_and_left_alive),
      TEST(threads_share_one_copy_of_a_module),
      TEST(a_forked_child_is_refused),
      TEST(any_call_of_the_driver_may_fail),
  };
  return cmocka_run_group_tests_name(fr_device_kind_name(v->kind), tests, NULL, NULL);
}

int main(void) {
  fr_report *report = fr_report_create();
  on_cpu = fr_test_module(&arena, model, "host", report);
  (void)fputs(fr_report_text(report), stderr);
  fr_report_destroy(report);
  int failures = on_cpu ? run_on(&vendors[0]) + run_on(&vendors[1]) : 1;
  fr_arena_free(&arena);
  return failures;
}
