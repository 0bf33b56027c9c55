// report.h: collects what went wrong, and where, for the library's caller.
// Nothing here prints or exits; the commands decide what to show.
#ifndef FR_BASE_REPORT_H
#define FR_BASE_REPORT_H

#include "base/arena.h"

// Adds an error and returns `status`. `place` may be empty.
fr_status fr_fail(fr_report *report, fr_status status, const char *place, const char *format, ...)
    FR_PRINTF(4, 5);
// Adds a warning or a note.
void fr_remark(fr_report *report, fr_severity severity, const char *place, const char *format, ...)
    FR_PRINTF(4, 5);

// Returns on failure, so a function that owns something hands such work to one that owns nothing.
#define FR_TRY(call)                                                                               \
  do {                                                                                             \
    fr_status tried_ = (call);                                                                     \
    if (tried_ != FR_OK) return tried_;                                                            \
  } while (0)

#endif
