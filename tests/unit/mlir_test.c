// mlir_test.c: the MLIR reader and importer, on cut and damaged copies of the files in tests/mlir.
#include "support/expect_report.h"

#include "formats/mlir/tree.h"
#include "graph/verify.h"
#include "import/import.h"

#include <stdlib.h>

static const char *const samples[] = {
    "tests/mlir/control.mlir",     "tests/mlir/functions.mlir", "tests/mlir/functions_generic.mlir",
    "tests/mlir/onnx_branch.mlir", "tests/mlir/quantised.mlir",
};

typedef struct {
  fr_arena arena;
  fr_report *report;
} fixture;

typedef struct {
  fr_arena arena;
  fr_bytes file;
  fr_report *report;
} trial;

static fr_status import_and_verify(void *argument) {
  trial *t = argument;
  fr_program *program = fr_program_create(&t->arena, NULL);
  fr_status status = fr_import(program, t->file, "m.mlir", &(fr_import_options){0}, t->report);
  const char *problem = fr_find_fault(program).problem;
  if (problem) fail_msg("%s in the graph of:\n%.*s", problem, (int)t->file.size, t->file.data);
  return status;
}

// Imports the sample with `removed` bytes at `at` replaced by `inserted`. The text is in a block of
// its exact size, so that ASan sees any read past its end.
static fr_status try_edit(fr_bytes sample, size_t at, size_t removed, const char *inserted,
                          fr_report *report) {
  size_t added = strlen(inserted), size = sample.size - removed + added;
  unsigned char *text = malloc(size + !size);
  assert_non_null(text);
  memcpy(text, sample.data, at);
  for (size_t i = 0; i < added; i++) text[at + i] = (unsigned char)inserted[i];
  memcpy(text + at + added, sample.data + at + removed, sample.size - at - removed);
  trial t = {.file = {text, size}, .report = report};
  fr_status status = fr_arena_run(&t.arena, import_and_verify, &t, report);
  if (status != FR_OK && (status > FR_UNSUPPORTED || fr_report_count(report) == 0))
    fail_msg("status %d and \"%s\" for:\n%.*s", status, fr_report_text(report), (int)size, text);
  fr_report_clear(report);
  fr_arena_free(&t.arena);
  free(text);
  return status;
}

static fr_bytes load(fixture *f, const char *path) {
  fr_bytes sample = {0};
  assert_int_equal(fr_map_file(&f->arena, path, &sample, f->report), FR_OK);
  return sample;
}

static void every_cut_gives_a_graph_or_a_message(void **state) {
  fixture *f = *state;
  for (size_t i = 0; i < FR_COUNT(samples); i++) {
    fr_bytes sample = load(f, samples[i]);
    assert_int_equal(try_edit(sample, 0, 0, "", f->report), FR_OK);
    for (size_t at = 0; at < sample.size; at++)
      try_edit(sample, at, sample.size - at, "", f->report);
  }
}

static void every_typo_gives_a_graph_or_a_message(void **state) {
  static const char *const typos[] = {"", "0", "1", "-", "?", "\"", "%x", "\n", ", %int1", "\\"};
  fixture *f = *state;
  for (size_t i = 0; i < FR_COUNT(samples); i++) {
    fr_bytes sample = load(f, samples[i]);
    for (size_t at = 0; at < sample.size; at++) {
      try_edit(sample, at, 1, typos[at % FR_COUNT(typos)], f->report);
      try_edit(sample, at, 0, typos[(at + 3) % FR_COUNT(typos)], f->report);
    }
  }
}

static void an_unknown_custom_form_is_skipped_whole(void **state) {
  static const char text[] =
      "%a:2 = acme.op [1,\n 2] {\n  %b = c.d\n } -> (i32,\n i32) loc(\"x\")\n"
      "\"acme.use\"(%a#1) : (i32) -> ()";
  fixture *f = *state;
  fr_mlir_module module;
  fr_bytes file = {(const unsigned char *)text, strlen(text)};
  assert_int_equal(fr_read_mlir(&f->arena, file, "m.mlir", &module, f->report), FR_OK);
  assert_int_equal(module.top.ops.count, 2);
  const fr_mlir_op *skipped = module.top.ops.items[0], *user = module.top.ops.items[1];
  assert_true(skipped->is_unread);
  assert_string_equal(fr_mlir_origin(skipped), "x");
  assert_int_equal(user->line, 6);
  assert_ptr_equal(user->operands.items[0], skipped->results.items[1]);
}

static int set_up(void **state) {
  static fixture f;
  f.report = fr_report_create();
  *state = &f;
  return f.report == NULL;
}

static int tear_down(void **state) {
  fixture *f = *state;
  fr_report_destroy(f->report);
  fr_arena_free(&f->arena);
  return 0;
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_cut_gives_a_graph_or_a_message),
      cmocka_unit_test(every_typo_gives_a_graph_or_a_message),
      cmocka_unit_test(an_unknown_custom_form_is_skipped_whole),
  };
  return cmocka_run_group_tests(tests, set_up, tear_down);
}
