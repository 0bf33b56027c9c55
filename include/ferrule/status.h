// status.h: how Ferrule's libraries say that something went wrong.
// They never print, exit or abort: a call returns a status and adds diagnostics to a report.
//
// In all of these headers, a function only borrows what it is given, until it returns, unless its
// comment says otherwise. Each type says how threads may share it, and that holds for every
// function that takes one. Threads may work on different objects at once, and call any function
// that takes none.
//
// All names that start with fr_, FR_ or FERRULE_ are Ferrule's, and later releases add more.
#ifndef FERRULE_STATUS_H
#define FERRULE_STATUS_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FR_API __attribute__((visibility("default")))

// Later releases may add values. Treat one that you do not know as a failure.
typedef enum fr_status {
  FR_OK = 0,
  FR_INVALID = 1,     // bad input or usage, a failed run-time check included
  FR_UNSUPPORTED = 2, // valid, but not possible with this release or on this machine
  FR_NO_MEMORY = 3,
  FR_NO_STORAGE = 4, // a file could not be written for lack of space
  FR_DEVICE = 5,     // a device is missing or failed
  FR_INTERNAL = 6,   // a fault in Ferrule
} fr_status;

typedef enum fr_severity { FR_NOTE = 0, FR_WARNING = 1, FR_ERROR = 2 } fr_severity;

// Owned by its report. Later releases may add fields at the end.
typedef struct fr_diagnostic {
  fr_severity severity;
  fr_status status;    // FR_OK unless this is an error
  const char *place;   // such as "model.onnx: node 12"; may be empty
  const char *message; // the cause, then any lines of detail, each indented by two spaces
} fr_diagnostic;

// A list of diagnostics, for one thread at a time. Every function that takes a report accepts NULL.
typedef struct fr_report fr_report;

// The caller owns the report. Returns NULL when memory runs out. Any thread may call this.
FR_API fr_report *fr_report_create(void);
// Frees the report, its diagnostics and its text.
FR_API void fr_report_destroy(fr_report *report);
// Drops every diagnostic. Calls only ever add to a report, so clear one that is used again.
FR_API void fr_report_clear(fr_report *report);
// How many diagnostics there are, notes and warnings included.
FR_API size_t fr_report_count(const fr_report *report);
// Returns NULL past the end. The result lives until the report next changes.
FR_API const fr_diagnostic *fr_report_get(const fr_report *report, size_t index);
// Every diagnostic as "place: error: message\n". The text lives until the report next changes.
FR_API const char *fr_report_text(fr_report *report);

#ifdef __cplusplus
}
#endif
#endif
