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

// Fills the weights of a variant, as an fr_file_filler does.
typedef fr_status fr_weight_filler(void *state, size_t variant, void *weights);
// The same, where weights that have a count but no items are filled straight into the file.
fr_status fr_module_write_filling(const fr_module_tables *variants, size_t count, const char *path,
                                  fr_weight_filler *fill, void *state, fr_report *report);

// The file of one variant, in memory.
fr_bytes fr_module_image(fr_arena *arena, const fr_module_tables *tables);

// Checks the header and the table of sections. `name` is for messages.
fr_status fr_module_count_variants(fr_bytes file, const char *name, size_t *count,
                                   fr_report *report);

// Checks all of one variant but the weights, whose stored checksum it hands back. The code and the
// weights point into `file`; the other tables are copied to the arena.
fr_status fr_module_read(fr_arena *arena, fr_bytes file, const char *name, size_t variant,
                         fr_module_tables *tables, uint64_t *weights_checksum, fr_report *report);

#endif
