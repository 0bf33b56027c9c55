// onnx_test.c: the protobuf and ONNX readers and the importer, on whole, cut and damaged files.
#include "support/expect_report.h"

#include "formats/onnx.h"
#include "formats/protobuf.h"
#include "graph/verify.h"
#include "import/import.h"

#include <stdlib.h>

// ---- Writing a model

static fr_arena scratch;

static void put_varint(fr_text *out, uint64_t value) {
  do {
    unsigned char byte = (unsigned char)((value & 0x7f) | (value > 0x7f ? 0x80 : 0));
    fr_append(out, &byte, 1);
    value >>= 7;
  } while (value);
}

static fr_text integer(int field, int64_t value) {
  fr_text out = {.arena = &scratch};
  put_varint(&out, (uint64_t)field << 3 | FR_WIRE_VARINT);
  put_varint(&out, (uint64_t)value);
  return out;
}

static fr_text bytes(int field, const void *data, size_t size) {
  fr_text out = {.arena = &scratch};
  put_varint(&out, (uint64_t)field << 3 | FR_WIRE_BYTES);
  put_varint(&out, size);
  fr_append(&out, data, size);
  return out;
}

static fr_text string(int field, const char *text) { return bytes(field, text, strlen(text)); }

// The parts end with an empty one. Field 0 gives them bare.
static fr_text join(int field, const fr_text *parts) {
  fr_text all = {.arena = &scratch};
  for (; parts->length; parts++) fr_append(&all, parts->bytes, parts->length);
  return field ? bytes(field, all.bytes, all.length) : all;
}
#define MESSAGE(field, ...) join(field, (fr_text[]){__VA_ARGS__, {0}})

// Each letter of `inputs` names one.
static fr_text node(const char *op, const char *inputs, const char *output, fr_text attributes) {
  fr_text names = {.arena = &scratch};
  for (; *inputs; inputs++) {
    fr_text name = bytes(1, inputs, 1);
    fr_append(&names, name.bytes, name.length);
  }
  return MESSAGE(1, names, string(2, output), string(4, op), attributes);
}

static fr_text pair(const char *name, int64_t first, int64_t second) {
  return MESSAGE(5, string(1, name), integer(8, first), integer(8, second));
}

static fr_text branch(const char *name, fr_text nodes) {
  return MESSAGE(5, string(1, name), MESSAGE(6, nodes, MESSAGE(12, string(1, "r"))));
}

static fr_text model_around(fr_text nodes) {
  static const float weights[] = {1, 2, 3, 4};
  fr_text shape = MESSAGE(2, MESSAGE(1, string(2, "n")), MESSAGE(1, integer(1, 1)),
                          MESSAGE(1, integer(1, 5)), MESSAGE(1, integer(1, 5)));
  fr_text graph = MESSAGE(
      7, nodes,
      MESSAGE(5, integer(1, 1), integer(1, 1), integer(1, 2), integer(1, 2), integer(2, 1),
              string(8, "w"), bytes(9, weights, sizeof weights)),
      MESSAGE(5, integer(1, 2), integer(2, 7), string(8, "s"), integer(7, 0), integer(7, -1)),
      MESSAGE(11, string(1, "x"), MESSAGE(2, MESSAGE(1, integer(1, 1), shape))),
      MESSAGE(11, string(1, "c"), MESSAGE(2, MESSAGE(1, integer(1, 9), string(2, "")))),
      MESSAGE(12, string(1, "y")));
  return MESSAGE(0, integer(1, 10), graph, MESSAGE(8, integer(2, 21)));
}

static fr_text sample_model(void) {
  fr_text none = {0};
  fr_text branches =
      MESSAGE(0, branch("then_branch", node("Softmax", "f", "r", none)),
              branch("else_branch", node("Transpose", "f", "r", pair("perm", 1, 0))));
  return model_around(MESSAGE(0, node("Conv", "xw", "a", pair("strides", 1, 2)),
                              node("MaxPool", "a", "b", pair("kernel_shape", 2, 1)),
                              node("Reshape", "bs", "f", none), node("If", "c", "y", branches)));
}

// ---- Importing it

typedef struct {
  fr_arena arena;
  fr_bytes file;
  fr_report *report;
  fr_program *program;
} trial;

static fr_status import_and_verify(void *argument) {
  trial *t = argument;
  t->program = fr_program_create(&t->arena, NULL);
  fr_status status = fr_import(t->program, t->file, "m.onnx", &(fr_import_options){0}, t->report);
  const char *problem = fr_find_fault(t->program).problem;
  if (problem) fail_msg("the imported graph is not valid: %s", problem);
  return status;
}

// The file is copied to a block of its exact size, so that ASan sees any read past its end.
static fr_status try_import(const char *data, size_t size, fr_report *report) {
  unsigned char *copy = malloc(size + !size);
  assert_non_null(copy);
  memcpy(copy, data, size);
  trial t = {.file = {copy, size}, .report = report};
  fr_status status = fr_arena_run(&t.arena, import_and_verify, &t, report);
  fr_arena_free(&t.arena);
  free(copy);
  return status;
}

static void weights_stay_in_the_file(void **state) {
  fr_text model = sample_model();
  trial t = {.file = {(const unsigned char *)model.bytes, model.length}, .report = *state};
  assert_int_equal(fr_arena_run(&t.arena, import_and_verify, &t, t.report), FR_OK);
  int found = 0;
  FR_EACH (value, &t.program->functions.items[0].body->nodes) {
    uintptr_t offset = (uintptr_t)(*value)->is.data - (uintptr_t)model.bytes;
    found += (*value)->op == FR_CONSTANT && offset < model.length;
  }
  assert_int_equal(found, 1);
  fr_arena_free(&t.arena);
}

static void every_cut_gets_one_message(void **state) {
  fr_report *report = *state;
  fr_text model = sample_model();
  for (size_t size = 1; size < model.length; size++) {
    fr_status status = try_import(model.bytes, size, report);
    assert_int_equal(fr_report_count(report), 1);
    expect_failure(status, FR_INVALID, report, "cut short");
  }
}

static void every_flipped_bit_gives_a_graph_or_a_message(void **state) {
  fr_report *report = *state;
  fr_text model = sample_model();
  unsigned char *data = (unsigned char *)model.bytes;
  for (size_t bit = 0; bit < 8 * model.length; bit++) {
    data[bit / 8] ^= 1U << bit % 8;
    fr_status status = try_import(model.bytes, model.length, report);
    data[bit / 8] ^= 1U << bit % 8;
    if (status != FR_OK) {
      assert_true(status == FR_INVALID || status == FR_UNSUPPORTED);
      assert_true(fr_report_count(report) > 0);
    }
    fr_report_clear(report);
  }
}

static void deep_nesting_is_refused(void **state) {
  fr_text nodes = node("Relu", "x", "r", (fr_text){0});
  for (int i = 0; i < FR_ONNX_MAX_NESTING; i++)
    nodes = node("If", "c", "r", branch("then_branch", nodes));
  fr_text model = model_around(nodes);
  expect_failure(try_import(model.bytes, model.length, *state), FR_UNSUPPORTED, *state, "nested");
}

static void repeated_fields_read_alike_packed_or_not(void **state) {
  (void)state;
  fr_text text = MESSAGE(0, integer(1, -1), bytes(1, "\x05\xac\x02", 3), integer(1, 7));
  fr_wire_fault fault = {0};
  fr_wire message = {{(const unsigned char *)text.bytes, text.length}, &fault};
  const uint64_t expected[] = {UINT64_MAX, 5, 300, 7};
  uint64_t found[FR_COUNT(expected) + 1] = {0};
  size_t count = 0;
  for (fr_field field; fr_next_field(&message, &field);)
    while (count < FR_COUNT(found) && fr_next_item(&field, FR_WIRE_VARINT, &found[count])) count++;
  assert_null(fault.cause);
  assert_int_equal(count, FR_COUNT(expected));
  assert_memory_equal(found, expected, sizeof expected);
}

static int set_up(void **state) {
  *state = fr_report_create();
  return *state == NULL;
}

static int tear_down(void **state) {
  fr_report_destroy(*state);
  fr_arena_free(&scratch);
  return 0;
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(weights_stay_in_the_file),
      cmocka_unit_test(every_cut_gets_one_message),
      cmocka_unit_test(every_flipped_bit_gives_a_graph_or_a_message),
      cmocka_unit_test(deep_nesting_is_refused),
      cmocka_unit_test(repeated_fields_read_alike_packed_or_not),
  };
  return cmocka_run_group_tests(tests, set_up, tear_down);
}
