// file.h: whole files, read by mapping and written so that they appear whole or not at all.
#ifndef FR_BASE_FILE_H
#define FR_BASE_FILE_H

#include "base/vec.h"

typedef struct {
  const unsigned char *data;
  size_t size;
} fr_bytes;

// Maps a file read-only until the arena is freed. What cannot be mapped, such as a pipe, is read
// to its end. "-" is standard input.
fr_status fr_map_file(fr_arena *arena, const char *path, fr_bytes *bytes, fr_report *report);

typedef FR_VEC(fr_bytes) fr_files;

// The contents of every file that fr_map_file has given in this arena, the latest first.
fr_files fr_mapped_files(fr_arena *arena);

// Hands back the memory that reading a part of a mapped file has taken. The part stays readable.
// Does nothing unless fr_map_file mapped it in this arena.
void fr_release_pages(const fr_arena *arena, fr_bytes part);

// Writes the pieces in order to a new file that then takes the place of `path`. A path that names
// a device or a pipe is written to directly.
fr_status fr_write_file(const char *path, const fr_bytes *pieces, size_t count, fr_report *report);

// Writes a file's contents, and reports its own failure.
typedef fr_status fr_file_writer(void *state, int descriptor);
// As fr_write_file, where `path` names a regular file or nothing.
fr_status fr_replace_file(const char *path, fr_file_writer *write, void *state, fr_report *report);
bool fr_is_device_or_pipe(const char *path);

// Reports errno, as in "cannot write: No space left on device".
fr_status fr_fail_with_errno(fr_report *report, const char *path, const char *action);

#endif
