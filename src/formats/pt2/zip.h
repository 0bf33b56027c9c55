// zip.h: the members of a zip archive in memory. One that is stored uncompressed is not copied.
#ifndef FR_FORMATS_PT2_ZIP_H
#define FR_FORMATS_PT2_ZIP_H

#include "base/file.h"

typedef struct fr_zip fr_zip;

// Returns NULL if the archive is cut short or damaged.
fr_zip *fr_open_zip(fr_arena *arena, fr_bytes file);

// The name of a member by its number, or NULL past the last.
const char *fr_member_name(const fr_zip *zip, int number);
// The name of the first member that ends in `suffix`, or NULL.
const char *fr_find_member(const fr_zip *zip, const char *suffix);
// Returns false if the member is missing or damaged. Only `verifies` makes it check the checksum of
// a stored member, which reads every byte.
bool fr_read_member(fr_zip *zip, const char *name, bool verifies, fr_bytes *bytes);

#endif
