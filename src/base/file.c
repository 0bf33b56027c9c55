// file.c: mapping and atomic replacement on POSIX.
#include "base/file.h"

#include "base/report.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FIRST_READ_BYTES = 16 << 10 };

typedef struct {
  int descriptor;
  fr_bytes contents, mapping;
  unsigned char *copy; // of what cannot be mapped
} open_file;

fr_status fr_fail_with_errno(fr_report *report, const char *path, const char *action) {
  bool full = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;
  fr_status status = full ? FR_NO_STORAGE : errno == ENOMEM ? FR_NO_MEMORY : FR_INVALID;
  return fr_fail(report, status, path, "cannot %s: %s", action, strerror(errno));
}

static void release_file(void *resource) {
  const open_file *file = resource;
  if (file->mapping.data) munmap((void *)file->mapping.data, file->mapping.size);
  if (file->descriptor >= 0) close(file->descriptor);
  free(file->copy);
}

// Not into the arena, where every smaller copy would stay: a model in a pipe may be gigabytes long.
static bool read_to_end(open_file *file, fr_bytes *bytes) {
  size_t size = 0, capacity = 0;
  for (ssize_t got = -1; got != 0;) {
    if (size == capacity) {
      capacity = 2 * capacity + FIRST_READ_BYTES;
      unsigned char *larger = realloc(file->copy, capacity);
      if (!larger) return false;
      file->copy = larger;
    }
    got = read(file->descriptor, file->copy + size, capacity - size);
    if (got < 0 && errno != EINTR) return false;
    if (got > 0) size += (size_t)got;
  }
  *bytes = (fr_bytes){file->copy, size};
  return true;
}

fr_status fr_map_file(fr_arena *arena, const char *path, fr_bytes *bytes, fr_report *report) {
  open_file *file = FR_NEW(arena, open_file, 1);
  file->descriptor = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
  if (file->descriptor < 0) return fr_fail_with_errno(report, path, "open");
  fr_arena_defer(arena, release_file, file);
  struct stat facts;
  if (fstat(file->descriptor, &facts) != 0) return fr_fail_with_errno(report, path, "read");
  if (S_ISREG(facts.st_mode) && facts.st_size > 0) {
    void *data = mmap(NULL, (size_t)facts.st_size, PROT_READ, MAP_PRIVATE, file->descriptor, 0);
    if (data == MAP_FAILED) return fr_fail_with_errno(report, path, "map");
    *bytes = file->mapping = (fr_bytes){data, (size_t)facts.st_size};
  } else if (!read_to_end(file, bytes)) {
    return fr_fail_with_errno(report, path, "read");
  }
  close(file->descriptor); // a model may have more files than a process may hold open
  file->descriptor = -1;
  file->contents = *bytes;
  return FR_OK;
}

typedef struct {
  fr_arena *arena;
  fr_files *files;
} file_listing;

static bool list_file(const void *resource, const void *key) {
  const file_listing *listing = key;
  FR_PUSH(listing->arena, listing->files, ((const open_file *)resource)->contents);
  return false;
}

fr_files fr_mapped_files(fr_arena *arena) {
  fr_files files = {0};
  fr_arena_find(arena, release_file, list_file, &(file_listing){arena, &files});
  return files;
}

static bool maps(const void *resource, const void *address) {
  const fr_bytes *mapping = &((const open_file *)resource)->mapping;
  return (uintptr_t)address - (uintptr_t)mapping->data < mapping->size;
}

void fr_release_pages(const fr_arena *arena, fr_bytes part) {
  size_t page = (size_t)sysconf(_SC_PAGESIZE), before = (uintptr_t)part.data % page;
  if (part.size >= page && fr_arena_find(arena, release_file, maps, part.data))
    (void)madvise((void *)(part.data - before), before + part.size, MADV_DONTNEED);
}

typedef struct {
  const char *path;
  const fr_bytes *items;
  size_t count;
  fr_report *report;
} piece_list;

static fr_status write_pieces(void *state, int descriptor) {
  const piece_list *pieces = state;
  for (size_t i = 0; i < pieces->count; i++) {
    fr_bytes piece = pieces->items[i];
    for (size_t done = 0; done < piece.size;) {
      ssize_t put = write(descriptor, piece.data + done, piece.size - done);
      if (put < 0 && errno != EINTR)
        return fr_fail_with_errno(pieces->report, pieces->path, "write");
      if (put > 0) done += (size_t)put;
    }
  }
  return FR_OK;
}

// Makes a name beside `path` that no other writer has: that of a new file, or, if there is a
// `source` to link to, of that. Returns what open or linkat does.
static int name_beside(const char *path, const char *source, char name[static PATH_MAX]) {
  for (unsigned attempt = 0;; attempt++) {
    if (snprintf(name, PATH_MAX, "%s.%ld-%u.part", path, (long)getpid(), attempt) >= PATH_MAX) {
      errno = ENAMETOOLONG;
      return -1;
    }
    int result = source ? linkat(AT_FDCWD, source, AT_FDCWD, name, AT_SYMLINK_FOLLOW)
                        : open(name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (result >= 0 || errno != EEXIST) return result;
  }
}

enum { LINK_BYTES = 32 };

// Opens a file beside `path` that has no name, so that a killed process leaves nothing, but can be
// given one through `link`. Not every system can.
static int open_nameless(const char *path, char link[static LINK_BYTES]) {
  char folder[PATH_MAX];
  (void)snprintf(folder, sizeof folder, "%s", path);
  int descriptor = open(dirname(folder), O_RDWR | O_TMPFILE | O_CLOEXEC, 0666);
  (void)snprintf(link, LINK_BYTES, "/proc/self/fd/%d", descriptor);
  if (descriptor < 0 || access(link, F_OK) == 0) return descriptor;
  close(descriptor);
  return -1;
}

// `*is_unlinkable` tells of a file system that has nameless files, but no links to name them with.
static fr_status write_and_rename(const char *path, fr_file_writer *write, void *state,
                                  bool *is_unlinkable, fr_report *report) {
  char resolved[PATH_MAX], temporary[PATH_MAX], link[LINK_BYTES];
  const char *target = realpath(path, resolved) ? resolved : path; // a link stays a link
  int descriptor = *is_unlinkable ? -1 : open_nameless(target, link);
  bool is_named = descriptor < 0;
  if (is_named) descriptor = name_beside(target, NULL, temporary);
  if (descriptor < 0) return fr_fail_with_errno(report, path, "write");
  fr_status status = write(state, descriptor);
  if (status == FR_OK && !is_named) is_named = name_beside(target, link, temporary) == 0;
  *is_unlinkable = status == FR_OK && !is_named;
  if (close(descriptor) != 0 && status == FR_OK) status = fr_fail_with_errno(report, path, "write");
  if (status == FR_OK && is_named && rename(temporary, target) != 0)
    status = fr_fail_with_errno(report, path, "write");
  if (status != FR_OK && is_named) unlink(temporary);
  return status;
}

fr_status fr_replace_file(const char *path, fr_file_writer *write, void *state, fr_report *report) {
  bool is_unlinkable = false;
  FR_TRY(write_and_rename(path, write, state, &is_unlinkable, report));
  return is_unlinkable ? write_and_rename(path, write, state, &is_unlinkable, report) : FR_OK;
}

bool fr_is_device_or_pipe(const char *path) {
  struct stat facts;
  return stat(path, &facts) == 0 && !S_ISREG(facts.st_mode);
}

fr_status fr_write_file(const char *path, const fr_bytes *pieces, size_t count, fr_report *report) {
  piece_list list = {path, pieces, count, report};
  if (!fr_is_device_or_pipe(path)) return fr_replace_file(path, write_pieces, &list, report);
  int descriptor = open(path, O_WRONLY | O_CLOEXEC);
  if (descriptor < 0) return fr_fail_with_errno(report, path, "write");
  fr_status status = write_pieces(&list, descriptor);
  if (close(descriptor) != 0 && status == FR_OK) return fr_fail_with_errno(report, path, "write");
  return status;
}
