// watch.h: follows a call of compiled code, and judges each launch on the inputs that it was given.
// So the code under test is the code that would be deployed, and rounding does not add up.
#ifndef FR_VERIFY_WATCH_H
#define FR_VERIFY_WATCH_H

#include "plan/plan.h"
#include "verify/judge.h"

#include <ferrule/runtime.h>

typedef struct {
  const fr_program *program;
  const fr_plan *plan;
  size_t function;
  bool wants_finite; // also stop at the first op that yields NaN or infinity

  size_t launches, elements, undecided;
  // Of the latest launch, which is the one that stopped the call if `detail` is set:
  size_t launch;
  fr_arena arena; // the caller frees it
  fr_surroundings around;
  const char *detail;
  fr_value special; // the op that yields NaN or infinity, or NULL if the launch differs

  const fr_context *context;
  fr_status copied; // of the copies from the context's device
  fr_report *report;
} fr_watch;

// From now on, a call on the context ends with FR_INVALID, and no diagnostic, at the first finding.
// The context's module is the plan's.
void fr_watch_context(fr_watch *watch, fr_context *context);

#endif
