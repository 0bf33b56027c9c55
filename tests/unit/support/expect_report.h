// expect_report.h: cmocka, and an assertion about a call that must fail.
#ifndef FR_TEST_EXPECT_REPORT_H
#define FR_TEST_EXPECT_REPORT_H

#include <ferrule/status.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

// Checks the status and that the report has `words` in it, then clears the report.
static inline void expect_failure(fr_status got, fr_status wanted, fr_report *report,
                                  const char *words) {
  const char *text = fr_report_text(report);
  if (got != wanted || !strstr(text, words))
    fail_msg("wanted status %d and \"%s\", got status %d and \"%s\"", wanted, words, got, text);
  fr_report_clear(report);
}

#endif
