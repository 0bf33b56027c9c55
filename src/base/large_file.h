// large_file.h: writes a file through a mapping, of which little is in memory at any time.
#ifndef FR_BASE_LARGE_FILE_H
#define FR_BASE_LARGE_FILE_H

#include "base/file.h"

// Fills the zeroed contents of a file, and reports its own failure. It must return, so any arena
// that it uses is run inside it.
typedef fr_status fr_file_filler(void *state, unsigned char *contents);

// As fr_replace_file.
fr_status fr_fill_large_file(const char *path, size_t size, fr_file_filler *fill, void *state,
                             fr_report *report);

#endif
