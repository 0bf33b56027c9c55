// file.h: a module's tables to a .frl file and back.
#ifndef FR_MODULE_FILE_H
#define FR_MODULE_FILE_H

#include "base/file.h"
#include "module/program.h"

// The file appears whole or not at all, and equal tables give equal bytes. Tables with no code are
// refused.
fr_status fr_module_write(const fr_module_tables *tables, const char *path, fr_report *report);

// Checks everything but the weights, whose stored checksum it hands back. The code and the weights
// point into `file`; the other tables are copied to the arena. `name` is for messages.
fr_status fr_module_read(fr_arena *arena, fr_bytes file, const char *name, fr_module_tables *tables,
                         uint64_t *weights_checksum, fr_report *report);

#endif
