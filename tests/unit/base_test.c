// base_test.c: arenas, containers, reports, element types and files.
#include "base/dtype.h"
#include "base/file.h"
#include "base/integer.h"
#include "base/map.h"
#include "base/report.h"
#include "base/tensor.h"
#include "base/text.h"
#include "base/vec.h"
#include "support/expect_report.h"

#include <math.h>
#include <signal.h>
#include <stdalign.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static fr_arena arena;

static void memory_is_zeroed_aligned_and_apart(void **state) {
  (void)state;
  for (size_t size = 1; size < 200000; size = size * 3 + 1) {
    unsigned char *bytes = FR_NEW(&arena, unsigned char, size);
    assert_int_equal((uintptr_t)bytes % alignof(max_align_t), 0);
    assert_int_equal(bytes[0] | bytes[size - 1], 0);
    memset(bytes, 0xff, size);
  }
}

static char releases[4];

static void note_release(void *letter) { releases[strlen(releases)] = *(char *)letter; }

static fr_status ask_for_too_much(void *own) {
  fr_arena_defer(own, note_release, "a");
  fr_arena_defer(own, note_release, "b");
  fr_allocate(own, SIZE_MAX / 2, 4);
  return FR_OK;
}

static void exhaustion_is_a_status_and_cleanups_still_run(void **state) {
  (void)state;
  fr_arena own = {0};
  fr_report *report = fr_report_create();
  expect_failure(fr_arena_run(&own, ask_for_too_much, &own, report), FR_NO_MEMORY, report,
                 "out of memory");
  assert_string_equal(releases, "");
  fr_arena_free(&own);
  assert_string_equal(releases, "ba");
  fr_report_destroy(report);
}

static void containers_keep_their_items_as_they_grow(void **state) {
  (void)state;
  FR_VEC(const char *) names = {0};
  fr_map map = {0};
  fr_text text = {.arena = &arena};
  assert_string_equal(fr_text_string(&text), "");
  assert_null(fr_map_get_name(&map, "0000"));
  for (int i = 0; i < 5000; i++) {
    const char *name = fr_format(&arena, "%04d", i);
    FR_PUSH(&arena, &names, name);
    fr_map_put_name(&arena, &map, name, name);
    fr_print(&text, "%s", name);
  }
  FR_EACH (name, &names) {
    assert_ptr_equal(fr_map_get_name(&map, *name), *name);
    assert_memory_equal(text.bytes + 4 * (name - names.items), *name, 4);
  }
  assert_int_equal(strlen(fr_text_string(&text)), 20000);
  fr_map_put_name(&arena, &map, "0007", &map);
  assert_ptr_equal(fr_map_get_name(&map, "0007"), &map);
  assert_int_equal(map.count, 5000);
  assert_null(fr_map_get_name(&map, "000"));
}

static void a_report_lists_plain_diagnostics(void **state) {
  (void)state;
  fr_report *report = fr_report_create();
  assert_int_equal(fr_fail(NULL, FR_DEVICE, "", "dropped"), FR_DEVICE);
  fr_fail(report, FR_INVALID, "a.onnx", "name %s\n  detail", "\033[2J");
  fr_remark(report, FR_WARNING, "", "odd");
  assert_string_equal(fr_report_text(report), "a.onnx: error: name ?[2J\n  detail\nwarning: odd\n");
  assert_int_equal(fr_report_get(report, 0)->status, FR_INVALID);
  assert_null(fr_report_get(report, 2));
  fr_report_clear(report);
  fr_fail(report, FR_INVALID, "a\n  b", "%s", "\303\251 \302\233 \342\200\256 \377\nc: error: d");
  assert_string_equal(fr_report_text(report), "a?  b: error: \303\251 ?? ??? ??c: error: d\n");
  fr_report_destroy(report);
}

static void narrow_floats_round_to_nearest_even(void **state) {
  (void)state;
  static const struct {
    double value;
    fr_dtype dtype;
    uint16_t bits;
  } cases[] = {
      {1, FR_F16, 0x3c00},         {0x1.002p0, FR_F16, 0x3c00}, {0x1.006p0, FR_F16, 0x3c02},
      {65519, FR_F16, 0x7bff},     {65520, FR_F16, 0x7c00},     {0x1p-24, FR_F16, 0x0001},
      {0x1p-25, FR_F16, 0x0000},   {-0.0, FR_F16, 0x8000},      {0x1.01p0, FR_BF16, 0x3f80},
      {0x1.03p0, FR_BF16, 0x3f82}, {0x1p-133, FR_BF16, 0x0001}, {-1e39, FR_BF16, 0xff80},
  };
  for (size_t i = 0; i < FR_COUNT(cases); i++) {
    uint16_t bits;
    fr_store_float(cases[i].dtype, &bits, 0, cases[i].value);
    assert_int_equal(bits, cases[i].bits);
  }
}

static void every_narrow_float_survives_a_round_trip(void **state) {
  (void)state;
  for (fr_dtype dtype = FR_F16; dtype <= FR_BF16; dtype++) {
    for (uint32_t pattern = 0; pattern <= UINT16_MAX; pattern++) {
      uint16_t bits = (uint16_t)pattern, again;
      double value = fr_load_float(dtype, &bits, 0);
      fr_store_float(dtype, &again, 0, value);
      assert_true(isnan(value) ? isnan(fr_load_float(dtype, &again, 0)) : again == bits);
    }
  }
}

static void integers_keep_their_sign_and_range(void **state) {
  (void)state;
  unsigned char bytes[9] = {0};
  fr_store_integer(FR_I16, bytes + 1, 1, -2);
  assert_int_equal(fr_load_integer(FR_I16, bytes + 1, 1), -2);
  assert_int_equal(fr_load_integer(FR_U16, bytes + 1, 1), 65534);
  assert_int_equal(fr_load_integer(FR_BOOL, bytes, 3), 1);
  assert_int_equal(fr_dtype_min(FR_I64), INT64_MIN);
  assert_int_equal(fr_dtype_max(FR_U32), UINT32_MAX);
  assert_int_equal(fr_dtype_named("bf16x", 4), FR_BF16);
  assert_null(fr_dtype_name(fr_dtype_named("f33", 3)));
  assert_int_equal(fr_floor_div(-7, 2), -4);
  assert_int_equal(fr_floor_mod(-7, 2), 1);
  assert_int_equal(fr_ceil_div(-7, 2), -3);
  assert_int_equal(fr_saturating_mul(INT64_MAX, -2), INT64_MIN);
  assert_int_equal(fr_saturating_add(INT64_MAX, 1), INT64_MAX);
}

static void a_tensors_size_never_overflows(void **state) {
  (void)state;
  int64_t shape[20] = {INT64_MAX, INT64_MAX, 0, -1};
  fr_tensor tensor = {.dtype = FR_F32, .shape = shape};
  size_t bytes = 1;
  for (tensor.rank = 0; tensor.rank <= 4; tensor.rank++)
    assert_int_equal(fr_tensor_needs(&tensor, &bytes), tensor.rank == 0 || tensor.rank == 3);
  assert_int_equal(bytes, 0);
  for (tensor.rank = 0; tensor.rank < (int)FR_COUNT(shape); tensor.rank++)
    shape[tensor.rank] = INT64_MIN;
  assert_non_null(strstr(fr_spell_tensor_type(&tensor).text, ",...]"));
}

static void expect_file(const char *path, const char *content) {
  fr_bytes bytes;
  assert_int_equal(fr_map_file(&arena, path, &bytes, NULL), FR_OK);
  assert_int_equal(bytes.size, strlen(content));
  assert_memory_equal(bytes.data, content, bytes.size);
}

static fr_status write_with_limit(const char *path, const fr_bytes *pieces, rlim_t bytes) {
  struct rlimit before;
  getrlimit(RLIMIT_FSIZE, &before);
  (void)signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, before.rlim_max});
  fr_status status = fr_write_file(path, pieces, 2, NULL);
  setrlimit(RLIMIT_FSIZE, &before);
  return status;
}

static void a_file_is_replaced_whole_or_not_at_all(void **state) {
  (void)state;
  char folder[] = "/tmp/ferrule-base-XXXXXX";
  assert_non_null(mkdtemp(folder));
  const char *path = fr_format(&arena, "%s/file", folder);
  const char *link = fr_format(&arena, "%s/link", folder);
  const fr_bytes pieces[] = {{(const unsigned char *)"one", 3}, {(const unsigned char *)"two", 3}};
  assert_int_equal(fr_write_file(path, pieces, 0, NULL), FR_OK);
  expect_file(path, "");
  assert_int_equal(symlink(path, link), 0);
  assert_int_equal(fr_write_file(link, pieces + 1, 1, NULL), FR_OK);
  assert_int_equal(write_with_limit(path, pieces, 4), FR_NO_STORAGE);
  expect_file(path, "two");
  assert_int_equal(write_with_limit(path, pieces, 6), FR_OK);
  expect_file(link, "onetwo");
  fr_bytes bytes;
  assert_int_equal(fr_map_file(&arena, folder, &bytes, NULL), FR_INVALID);
  assert_int_equal(unlink(link) | unlink(path), 0);
  assert_int_equal(rmdir(folder), 0); // nothing else was left in it
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(memory_is_zeroed_aligned_and_apart),
      cmocka_unit_test(exhaustion_is_a_status_and_cleanups_still_run),
      cmocka_unit_test(containers_keep_their_items_as_they_grow),
      cmocka_unit_test(a_report_lists_plain_diagnostics),
      cmocka_unit_test(narrow_floats_round_to_nearest_even),
      cmocka_unit_test(every_narrow_float_survives_a_round_trip),
      cmocka_unit_test(integers_keep_their_sign_and_range),
      cmocka_unit_test(a_tensors_size_never_overflows),
      cmocka_unit_test(a_file_is_replaced_whole_or_not_at_all),
  };
  int failures = cmocka_run_group_tests(tests, NULL, NULL);
  fr_arena_free(&arena);
  return failures;
}
