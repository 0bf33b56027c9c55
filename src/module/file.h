// file.h: a module's tables to a .frl file and back. A file has a variant, which is a whole set of
// tables, for each of its targets.
#ifndef FR_MODULE_FILE_H
#define FR_MODULE_FILE_H

#include "base/file.h"
#include "module/program.h"

// The file appears whole or not at all, and equal tables give equal bytes. Tables with no code are
// refused.
fr_status fr_module_write(const fr_module_tables *variants, size_t count, const char *path,
                          fr_report *report);

// Checks the header and the table of sections. `name` is for messages.
fr_status fr_module_count_variants(fr_bytes file, const char *name, size_t *count,
                                   fr_report *report);

// Checks all of one variant but the weights, whose stored checksum it hands back. The code and the
// weights point into `file`; the other tables are copied to the arena.
fr_status fr_module_read(fr_arena *arena, fr_bytes file, const char *name, size_t variant,
                         fr_module_tables *tables, uint64_t *weights_checksum, fr_report *report);

#endif
