// golden.c: tests that parse a graph, change it, and compare its text.
#include "golden.h"

#include "graph/builder.h"
#include "reference/reference.h"

#include <string.h>

fr_bytes fr_test_text(fr_arena *arena, const char *text) {
  const char *whole = fr_format(arena, "ferrule ir 1; %s", text);
  return (fr_bytes){(const unsigned char *)whole, strlen(whole)};
}

fr_program *fr_test_parse(fr_arena *arena, const char *text) {
  fr_program *program = fr_program_create(arena, fr_reference_fold);
  fr_report *report = fr_test_report(arena);
  if (fr_parse_program(program, fr_test_text(arena, text), "test", report) != FR_OK)
    fail_msg("%s", fr_report_text(report));
  return program;
}

static const char *without_sources(fr_arena *arena, const char *text) {
  fr_text bare = {.arena = arena};
  for (const char *line = strchr(text, '\n') + 1; *line; line = strchr(line, '\n') + 1) {
    size_t length = strcspn(line, "\n");
    const char *origin = memmem(line, length, "  @", 3);
    if (length && strncmp(line, "source ", 7) != 0)
      fr_print(&bare, "%.*s\n", (int)(origin ? (size_t)(origin - line) : length), line);
  }
  return fr_text_string(&bare);
}

static bool differ_beyond_spacing(const char *a, const char *b) {
  for (;; a++, b++) {
    a += strspn(a, " \n;");
    b += strspn(b, " \n;");
    if (*a != *b || !*a) return *a != *b;
  }
}

void fr_assert_program(const fr_program *program, const char *expected) {
  fr_report *report = fr_test_report(program->arena);
  if (fr_verify(program, report) != FR_OK) fail_msg("%s", fr_report_text(report));
  const char *text = without_sources(program->arena, fr_program_text(program, false));
  if (!differ_beyond_spacing(text, expected)) return;
  print_error("expected:\n%s\n", expected);
  print_error("found:\n%s", text);
  fail();
}

void fr_assert_reported(fr_report *report, const char *expected) {
  if (!strstr(fr_report_text(report), expected))
    fail_msg("expected \"%s\" in: %s", expected, fr_report_text(report));
}

static void (*pass_under_test)(fr_program *program);

static void check_row(const void *row, fr_arena *arena) {
  const fr_golden *golden = row;
  fr_program *program = fr_test_parse(arena, golden->input);
  if (pass_under_test) {
    pass_under_test(program);
    FR_EACH (function, &program->functions) fr_remove_dead_nodes(program, function->body);
  }
  fr_assert_program(program, golden->expected);
}

int fr_golden_check(const char *group, const fr_golden *rows, size_t count,
                    void (*pass)(fr_program *program)) {
  pass_under_test = pass;
  return fr_run_rows(group, rows, count, sizeof *rows, check_row);
}
