// prepared_file.h: prepared weights in a file that processes share, as docs/parameters.md describes
// it.
#ifndef FR_RUNTIME_PREPARED_FILE_H
#define FR_RUNTIME_PREPARED_FILE_H

#include "base/large_file.h"
#include "runtime/module.h"

// Maps the file as the variant's prepared weights if it comes from this variant and its parameters.
// Otherwise it first has `fill` write them to a new one.
fr_status fr_use_prepared_file(fr_module *module, const char *path, fr_file_filler *fill,
                               void *state, fr_report *report);

#endif
