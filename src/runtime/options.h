// options.h: reads a structure of options that starts with its own size.
#ifndef FR_RUNTIME_OPTIONS_H
#define FR_RUNTIME_OPTIONS_H

#include "base/report.h"

#include <assert.h>
#include <ferrule/runtime.h>
#include <string.h>

// The sizes in the first release, which are the least that any program gives.
enum { FR_FIRST_CONTEXT_OPTIONS_BYTES = 64, FR_FIRST_PARAMETER_OPTIONS_BYTES = 24 };

// A program's padding may hold anything, so a later field must never lie where that was.
#define FR_ENDS_WITH_RESERVED(type)                                                                \
  (offsetof(type, reserved) + sizeof((type *)NULL)->reserved == sizeof(type))
static_assert(FR_ENDS_WITH_RESERVED(fr_context_options), "no padding at the end");
static_assert(FR_ENDS_WITH_RESERVED(fr_parameter_options), "no padding at the end");

// Takes those of a caller built against any release. `given` may be NULL, and `options` is zeroed.
// This release knows the first `known` bytes, and all after them must be zero.
static inline fr_status fr_read_options(const void *given, void *options, size_t least,
                                        size_t known, const char *kind, fr_report *report) {
  if (!given) return FR_OK;
  size_t size = *(const size_t *)given;
  if (size < least)
    return fr_fail(report, FR_INVALID, "", "set `size` in the %s options to their sizeof", kind);
  for (size_t i = known; i < size; i++)
    if (((const char *)given)[i])
      return fr_fail(report, FR_UNSUPPORTED, "",
                     "a %s option needs a newer Ferrule, or the options were not zeroed", kind);
  memcpy(options, given, size < known ? size : known);
  return FR_OK;
}

#endif
