// state_test.c: state and mutable inputs through the public interface, and which updates copy.
#include "support/compiled.h"

#include <string.h>

static const char *const targets[] = {"reference", "host"};

static const char *program(fr_arena *arena, const char *functions) {
  return fr_format(arena, "ferrule ir 1\n%s\n", functions);
}

static fr_context *context_for(fr_arena *arena, const char *functions, const char *target) {
  const fr_module *module = fr_test_module(arena, program(arena, functions), target, NULL);
  assert_non_null(module);
  return fr_test_context(arena, module, 1);
}

static fr_tensor vector(int32_t *data) {
  static const int64_t shape[] = {4};
  return (fr_tensor){FR_I32, 1, shape, data, .bytes = 4 * sizeof *data};
}

typedef struct {
  const char *name;
  const char *body;         // on the inputs %a = [1, 2, 3, 4] and %b = [5, 6, 7, 8]
  int32_t a[4], b[4], y[4]; // afterwards
  size_t launches;
} update_row;

#define PUT(name, x, from, at) name " = scatter " x ", " from " [" at "] combine=replace;"
#define FIRST_OF(x) "%one: i32[1] = view " x " [0];"

static const update_row updates[] = {
    {"a scatter copies nothing",
     FIRST_OF("%b") PUT("%s", "%a", "%one", "2") "return %b, %s into %a",
     {1, 2, 5, 4},
     {5, 6, 7, 8},
     {5, 6, 7, 8},
     2},
    {"nor do two, with a reader between them",
     FIRST_OF("%b") PUT("%s", "%a", "%one", "2") "%y = neg %s;" PUT("%t", "%s", "%one",
                                                                    "0") "return %y, %t into %a",
     {5, 2, 5, 4},
     {5, 6, 7, 8},
     {-1, -2, -5, -4},
     3},
    {"nor one under reshapes",
     "%m: i32[2,2] = view %a [2*i0 + i1];" FIRST_OF("%b")
         PUT("%s", "%m", "%one",
             "1, 1") "%t: i32[4] = view %s [div(i0, 2), mod(i0, 2)]; return %t, %t into %a",
     {1, 2, 3, 5},
     {5, 6, 7, 8},
     {1, 2, 3, 5},
     2},
    {"a value that replaces all is computed there",
     "%n = neg %b; return %b, %n into %a",
     {-5, -6, -7, -8},
     {5, 6, 7, 8},
     {5, 6, 7, 8},
     2},
    {"the old value is read later",
     FIRST_OF("%b") PUT("%s", "%a", "%one", "2") "%y = sub %s, %a; return %y, %s into %a",
     {1, 2, 5, 4},
     {5, 6, 7, 8},
     {0, 0, 2, 0},
     4},
    {"the old value is a result",
     "%n = neg %b; return %a, %n into %a",
     {-5, -6, -7, -8},
     {5, 6, 7, 8},
     {1, 2, 3, 4},
     3},
    {"an update reads what it overwrites",
     "%u: i32[3] = view %a [i0];" PUT("%s", "%a", "%u", "i0 + 1") "return %b, %s into %a",
     {1, 1, 2, 3},
     {5, 6, 7, 8},
     {5, 6, 7, 8},
     4},
    {"a reversal",
     "%r: i32[4] = view %a [3 - i0]; return %b, %r into %a",
     {4, 3, 2, 1},
     {5, 6, 7, 8},
     {5, 6, 7, 8},
     3},
    {"a swap", "return %a, %b into %a, %a into %b", {5, 6, 7, 8}, {1, 2, 3, 4}, {1, 2, 3, 4}, 5},
};

static void check_update(const void *item, fr_arena *arena) {
  const update_row *row = item;
  const char *text =
      program(arena, fr_format(arena, "function f(%%a: i32[4], %%b: i32[4]) {%s}", row->body));
  for (size_t i = 0; i < FR_COUNT(targets); i++) {
    const fr_module *module = fr_test_module(arena, text, targets[i], NULL);
    assert_non_null(module);
    int32_t a[] = {1, 2, 3, 4}, b[] = {5, 6, 7, 8};
    fr_tensor inputs[] = {vector(a), vector(b)}, y = {.data = NULL};
    assert_int_equal(fr_call(fr_test_context(arena, module, 1), 0, inputs, 2, &y, 1, NULL), FR_OK);
    assert_memory_equal(a, row->a, sizeof a);
    assert_memory_equal(b, row->b, sizeof b);
    assert_memory_equal(y.data, row->y, sizeof a);
    assert_true(fr_module_input(module, 0, 0)->is_mutable);
    if (i) assert_int_equal(fr_module_describe(module)->launch_count, row->launches);
  }
}

static const char counter[] =
    "function add(%x: i32[4], state %total: i32[4] = [1, 0, 0, -1]) {\n"
    "  %sum = add %total, %x; return %sum into %total }\n"
    "function get(state %seed: u64[] = seed, state %total: i32[4] = [1, 0, 0, -1]) {\n"
    "  return %total, %seed }";

static void expect_total(fr_context *context, int32_t first, uint64_t seed) {
  fr_tensor results[2] = {{.data = NULL}, {.data = NULL}};
  assert_int_equal(fr_call(context, 1, NULL, 0, results, 2, NULL), FR_OK);
  assert_int_equal(*(int32_t *)results[0].data, first);
  assert_int_equal(*(uint64_t *)results[1].data, seed);
}

static void functions_share_state_and_contexts_do_not(fr_arena *arena) {
  for (size_t i = 0; i < FR_COUNT(targets); i++) {
    const fr_module *module = fr_test_module(arena, program(arena, counter), targets[i], NULL);
    assert_non_null(module);
    assert_string_equal(fr_module_state(module, 0)->type, "i32[4]");
    assert_null(fr_module_state(module, 2));
    fr_context *one = fr_test_context(arena, module, 1), *other = fr_test_context(arena, module, 1);
    fr_tensor x = vector((int32_t[]){10, 0, 0, 0});
    for (int call = 0; call < 2; call++)
      assert_int_equal(fr_call(one, 0, &x, 1, NULL, 0, NULL), FR_OK);
    expect_total(one, 21, 0);
    expect_total(other, 1, 0);
    memcpy(fr_context_state(other, 0)->data, fr_context_state(one, 0)->data, x.bytes);
    assert_int_equal(fr_context_reset(one, 77, NULL), FR_OK);
    expect_total(one, 1, 77);
    expect_total(other, 21, 0);
  }
}

static void overlaps_are_refused(fr_arena *arena) {
  int32_t data[6] = {0};
  fr_tensor inputs[] = {vector(data), vector(data + 2)};
  fr_context *context =
      context_for(arena, "function f(%a: i32[4], %b: i32[4]) { return %b into %a }", "reference");
  assert_int_equal(fr_call(context, 0, inputs, 2, NULL, 0, NULL), FR_INVALID);
  context = context_for(arena, counter, "reference");
  assert_int_equal(fr_call(context, 0, fr_context_state(context, 0), 1, NULL, 0, NULL), FR_INVALID);
}

static void bad_ties_are_refused(fr_arena *arena) {
  static const char *const cases[][2] = {
      {"f(%a: i32[4], %b: i32[3]) { return %b into %a }", "must have the type"},
      {"f(%a: i32[4]) { %n = neg %a; return %a into %n }", "is not a parameter"},
      {"f(%a: i32[4]) { %n = neg %a; return %n into %a, %a into %a }", "updated twice"},
      {"f(%a: i32[4]) { %n = neg %a; return %n into %a, %n }", "must follow its results"},
      {"f(state %s: i32[], %a: i32[]) { return %a }", "must follow its inputs"},
      {"f(%a: i32[n], state %s: i32[n]) { return %a }", "one static type"},
      {"f(state %s: i32[] = seed) { return %s }", "must be u64[]"},
  };
  for (size_t i = 0; i < FR_COUNT(cases); i++) {
    fr_report *report = fr_report_create();
    const char *text = program(arena, fr_format(arena, "function %s", cases[i][0]));
    assert_null(fr_test_module(arena, text, "reference", report));
    assert_non_null(strstr(fr_report_text(report), cases[i][1]));
    fr_report_destroy(report);
  }
}

static const fr_check checks[] = {FR_CHECK(functions_share_state_and_contexts_do_not),
                                  FR_CHECK(overlaps_are_refused), FR_CHECK(bad_ties_are_refused)};

int main(void) { return FR_RUN_ROWS(updates, check_update) + FR_RUN_ROWS(checks, fr_run_check); }
