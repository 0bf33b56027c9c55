// options.h: reads a structure of options that starts with its own size.
#ifndef FR_RUNTIME_OPTIONS_H
#define FR_RUNTIME_OPTIONS_H

#include "base/report.h"

#include <string.h>

// Takes those of a caller built against any release. `given` may be NULL, and `options` is zeroed.
static inline fr_status fr_read_options(const void *given, void *options, size_t size,
                                        const char *kind, fr_report *report) {
  if (!given) return FR_OK;
  size_t given_size = *(const size_t *)given;
  if (given_size < sizeof given_size)
    return fr_fail(report, FR_INVALID, "", "set `size` in the %s options", kind);
  for (size_t i = size; i < given_size; i++)
    if (((const char *)given)[i])
      return fr_fail(report, FR_UNSUPPORTED, "", "a %s option needs a newer Ferrule", kind);
  memcpy(options, given, given_size < size ? given_size : size);
  return FR_OK;
}

#endif
