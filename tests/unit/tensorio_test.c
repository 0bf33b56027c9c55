// tensorio_test.c: .npy headers that are odd, cut or wrong. test_cli_run.py compares with NumPy.
#include "tensorio/npy.h"

#include "base/tensor.h"
#include "base/text.h"
#include "support/expect_report.h"

static const unsigned char elements[12] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};

static fr_bytes file_with(fr_arena *arena, int version, const char *dictionary) {
  fr_text text = {.arena = arena};
  uint32_t length = (uint32_t)strlen(dictionary);
  fr_print(&text, "\223NUMPY%c%c", version, 0);
  fr_append(&text, &length, version == 1 ? 2 : 4);
  fr_append(&text, dictionary, length);
  fr_append(&text, elements, sizeof elements);
  return (fr_bytes){(const unsigned char *)text.bytes, text.length};
}

static void headers_are_understood(void **state) {
  (void)state;
  static const struct {
    int version;
    const char *dictionary, *type;
    unsigned char data[8];
  } cases[] = {
      {1, "{'descr': '<f4', 'fortran_order': False, 'shape': (), }", "f32[]", {0, 1, 2, 3}},
      {2, "{\"shape\":(2,),\"descr\":\"<V2\"}", "bf16[2]", {0, 1, 2, 3}},
      {3, "{'descr': '|b1', 'shape': (0, 5)}", "bool[0,5]", {0}},
      {1, "{'descr': '>u2', 'shape': (2,)}", "u16[2]", {1, 0, 3, 2}},
      {1,
       "{'descr': '|u1', 'fortran_order': True, 'shape': (2, 3)}",
       "u8[2,3]",
       {0, 2, 4, 1, 3, 5}},
  };
  fr_arena arena = {0};
  for (size_t i = 0; i < FR_COUNT(cases); i++) {
    fr_bytes rest = file_with(&arena, cases[i].version, cases[i].dictionary);
    fr_tensor tensor;
    assert_int_equal(fr_npy_read(&arena, &rest, "x.npy", &tensor, NULL), FR_OK);
    assert_string_equal(fr_spell_tensor_type(&tensor).text, cases[i].type);
    assert_memory_equal(tensor.data, cases[i].data, tensor.bytes);
    assert_int_equal(rest.size, sizeof elements - tensor.bytes);
  }
  fr_arena_free(&arena);
}

static void wrong_headers_are_refused(void **state) {
  (void)state;
  static const struct {
    int version;
    fr_status status;
    const char *dictionary, *message;
  } cases[] = {
      {4, FR_UNSUPPORTED, "{}", "version 4"},
      {1, FR_UNSUPPORTED, "{'descr': '<c8', 'shape': ()}", "'<c8' is not supported"},
      {1, FR_UNSUPPORTED, "{'descr': '', 'shape': ()}", "'' is not supported"},
      {1, FR_INVALID, "{'descr': [('a', '<f4')], 'shape': ()}", "plain array"},
      {1, FR_INVALID, "{'descr': '<f4'}", "plain array"},
      {1, FR_INVALID, "{'descr': '<f4', 'shape': (-1,)}", "plain array"},
      {1, FR_INVALID, "{'descr': '<f4', 'shape': (1,", "plain array"},
      {1, FR_INVALID, "{'descr': '<f4', 'shape': (99999999999999999999,)}", "plain array"},
      {1, FR_INVALID, "{'descr': '<f4', 'shape': (4,)}", "12 bytes cannot hold f32[4]"},
      {1, FR_INVALID, "{'descr': '<f4', 'shape': (4294967296, 4294967296)}", "cannot hold"},
  };
  fr_arena arena = {0};
  fr_report *report = fr_report_create();
  for (size_t i = 0; i < FR_COUNT(cases); i++) {
    fr_bytes rest = file_with(&arena, cases[i].version, cases[i].dictionary);
    fr_tensor tensor;
    expect_failure(fr_npy_read(&arena, &rest, "x.npy", &tensor, report), cases[i].status, report,
                   cases[i].message);
  }
  fr_report_destroy(report);
  fr_arena_free(&arena);
}

static void a_written_file_reads_back_but_no_part_of_it_does(void **state) {
  (void)state;
  fr_arena arena = {0};
  fr_tensor read, written = {.dtype = FR_I16, .rank = 2, .shape = (const int64_t[]){2, 3}};
  fr_bytes header = fr_npy_header(&arena, &written);
  assert_int_equal(header.size % 64, 0);
  fr_text text = {.arena = &arena};
  fr_append(&text, header.data, header.size);
  fr_append(&text, elements, sizeof elements);
  for (size_t size = 0; size <= text.length; size++) {
    fr_bytes rest = {(const unsigned char *)text.bytes, size};
    assert_int_equal(fr_npy_read(&arena, &rest, "x.npy", &read, NULL),
                     size == text.length ? FR_OK : FR_INVALID);
  }
  assert_string_equal(fr_spell_tensor_type(&read).text, "i16[2,3]");
  assert_ptr_equal(read.data, text.bytes + header.size);
  fr_arena_free(&arena);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(headers_are_understood),
      cmocka_unit_test(wrong_headers_are_refused),
      cmocka_unit_test(a_written_file_reads_back_but_no_part_of_it_does),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
