// parameters_test.c: parameters through the C interface, and tensor files that are cut or damaged.
// test_parameters.py has the values.
#include "base/text.h"
#include "support/expect_report.h"
#include "tensorio/fit.h"

#include <ferrule/compiler.h>
#include <stdlib.h>

static const char model_text[] = "ferrule ir 1\n"
                                 "function main(%x: f32[2]) {\n"
                                 "  %a: f32[2] = outside \"a\" scope=\"model\"\n"
                                 "  %b: f32[2] = outside \"b\"\n"
                                 "  %square = mul %a, %a\n"
                                 "  %y = mul %x, %square\n"
                                 "  %z = add %y, %b\n"
                                 "  return %z\n"
                                 "}\n";
static const int64_t two = 2;
static float a[] = {2, 3}, b[] = {100, 200};

static bool provide_b(void *data, const fr_parameter_info *wanted, fr_tensor *tensor) {
  tensor->data = data;
  tensor->bytes = sizeof b;
  return strcmp(wanted->name, "b") == 0;
}

static void a_module_takes_tensors_and_a_provider_once(void **state) {
  (void)state;
  fr_report *report = fr_report_create();
  fr_model *model;
  fr_module *module;
  fr_context *context;
  assert_int_equal(fr_model_open_memory(model_text, strlen(model_text), "m", NULL, &model, report),
                   FR_OK);
  assert_int_equal(fr_model_compile(model, &module, report), FR_OK);
  fr_model_close(model);
  assert_string_equal(fr_module_parameter(module, 0)->scope, "model");
  assert_null(fr_module_parameter(module, 2));
  expect_failure(fr_context_create(module, NULL, &context, report), FR_INVALID, report,
                 "needs 2 parameters");

  fr_parameters *parameters = fr_parameters_create();
  fr_tensor tensor = {FR_F32, 1, &two, a, .bytes = sizeof a - 1};
  expect_failure(fr_parameters_add_tensor(parameters, "model", "a", &tensor, report), FR_INVALID,
                 report, "parameter 'a' is not a tensor");
  tensor.bytes = sizeof a;
  assert_int_equal(fr_parameters_add_tensor(parameters, "model", "a", &tensor, report), FR_OK);
  expect_failure(fr_module_set_parameters(module, parameters, NULL, report), FR_INVALID, report,
                 "'b' (f32[2]) is missing");
  assert_int_equal(fr_parameters_add_provider(parameters, NULL, provide_b, b, report), FR_OK);
  assert_int_equal(fr_module_set_parameters(module, parameters, NULL, report), FR_OK);
  expect_failure(fr_module_set_parameters(module, parameters, NULL, report), FR_INVALID, report,
                 "has its parameters already");
  fr_parameters_destroy(parameters);

  assert_int_equal(fr_context_create(module, NULL, &context, report), FR_OK);
  fr_tensor x = {FR_F32, 1, &two, (float[]){1, 10}, .bytes = sizeof a}, z = {0};
  assert_int_equal(fr_call(context, 0, &x, 1, &z, 1, report), FR_OK);
  assert_memory_equal(z.data, ((float[]){104, 290}), sizeof a);
  fr_context_destroy(context);
  fr_module_destroy(module);
  fr_report_destroy(report);
}

// The bytes are in a block of their own, so that a sanitizer sees any read past them.
static fr_status read_and_decode(fr_bytes file, size_t flipped, int *count) {
  fr_arena arena = {0};
  unsigned char *copy = malloc(file.size ? file.size : 1);
  memcpy(copy, file.data, file.size);
  if (flipped < file.size) copy[flipped] ^= 0xff;
  fr_stored_tensors tensors = {0};
  fr_status status =
      fr_read_tensor_file(&(fr_tensor_file){&arena, {copy, file.size}, "w", .tensors = &tensors});
  FR_EACH (tensor, &tensors) {
    fr_parameter_info wanted = {"", "", FR_F32, tensor->rank, tensor->shape};
    if (fr_fit_of(tensor, &wanted) != FR_UNFIT) fr_fitted_elements(&arena, tensor, &wanted);
  }
  *count = tensors.count;
  fr_arena_free(&arena);
  free(copy);
  return status;
}

static void check_damage(fr_bytes file, size_t header_bytes, int tensor_count) {
  int count;
  assert_int_equal(read_and_decode(file, SIZE_MAX, &count), FR_OK);
  assert_int_equal(count, tensor_count);
  for (size_t at = 0; at < header_bytes; at++) {
    assert_int_equal(read_and_decode((fr_bytes){file.data, at}, SIZE_MAX, &count), FR_INVALID);
    assert_in_range(read_and_decode(file, at, &count), FR_OK, FR_UNSUPPORTED);
  }
}

static void damaged_files_are_refused(void **state) {
  (void)state;
  static const char header[] =
      "{\"__metadata__\": {\"tied\": \"\\u00e9\\ud83d\\ude00\"}, \"\xc3\xa9\xf0\x9f\x98\x80\":"
      " {\"dtype\": \"F32\", \"shape\": [2], \"data_offsets\": [0, 8]}} ";
  fr_arena arena = {0};
  fr_text text = {.arena = &arena};
  fr_append(&text, &(uint64_t){strlen(header)}, sizeof(uint64_t));
  fr_print(&text, "%s", header);
  fr_append(&text, a, sizeof a);
  check_damage((fr_bytes){(unsigned char *)text.bytes, text.length}, text.length, 2);
  fr_bytes gguf;
  assert_int_equal(fr_map_file(&arena, "tests/gguf_blocks/blocks.gguf", &gguf, NULL), FR_OK);
  check_damage(gguf, 1024, 13);
  fr_arena_free(&arena);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_module_takes_tensors_and_a_provider_once),
      cmocka_unit_test(damaged_files_are_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
