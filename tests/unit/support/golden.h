// golden.h: tests that parse a graph, change it, and compare its text.
#ifndef FR_TESTS_GOLDEN_H
#define FR_TESTS_GOLDEN_H

#include "graph/text.h"
#include "rows.h"

// Texts leave out the "ferrule ir 1" line, and `expected` leaves out source ops too. Spacing does
// not matter, and ";" may stand for a line break.
typedef struct {
  const char *name, *input, *expected;
} fr_golden;

// For each row: parses the input, runs `pass` unless it is NULL, removes dead nodes if it ran,
// verifies, and compares. Returns how many rows failed.
int fr_golden_check(const char *group, const fr_golden *rows, size_t count,
                    void (*pass)(fr_program *program));

// The text with its heading, which shares the first line so that line numbers stay.
fr_bytes fr_test_text(fr_arena *arena, const char *text);
// Parses a text that has no heading, or fails the test.
fr_program *fr_test_parse(fr_arena *arena, const char *text);
// Fails the test unless the program verifies and reads as `expected`.
void fr_assert_program(const fr_program *program, const char *expected);
// Fails the test unless the report's text holds `expected`.
void fr_assert_reported(fr_report *report, const char *expected);

#endif
