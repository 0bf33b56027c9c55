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

static fr_status fail_with_errno(fr_report *report, const char *path, const char *action) {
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
  if (file->descriptor < 0) return fail_with_errno(report, path, "open");
  fr_arena_defer(arena, release_file, file);
  struct stat facts;
  if (fstat(file->descriptor, &facts) != 0) return fail_with_errno(report, path, "read");
  if (S_ISREG(facts.st_mode) && facts.st_size > 0) {
    void *data = mmap(NULL, (size_t)facts.st_size, PROT_READ, MAP_PRIVATE, file->descriptor, 0);
    if (data == MAP_FAILED) return fail_with_errno(report, path, "map");
    *bytes = file->mapping = (fr_bytes){data, (size_t)facts.st_size};
  } else if (!read_to_end(file, bytes)) {
    return fail_with_errno(report, path, "read");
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

static bool write_pieces(int descriptor, const fr_bytes *pieces, size_t count) {
  for (size_t i = 0; i < count; i++) {
    for (size_t done = 0; done < pieces[i].size;) {
      ssize_t put = write(descriptor, pieces[i].data + done, pieces[i].size - done);
      if (put < 0 && errno != EINTR) return false;
      if (put > 0) done += (size_t)put;
    }
  }
  return true;
}

// Closes the descriptor. On failure errno has the first cause.
static bool write_and_close(int descriptor, const fr_bytes *pieces, size_t count) {
  bool written = write_pieces(descriptor, pieces, count);
  int cause = errno;
  bool closed = close(descriptor) == 0;
  if (!written) errno = cause;
  return written && closed;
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
                        : open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (result >= 0 || errno != EEXIST) return result;
  }
}

// Writes a file that gets its name only once it is whole, so that a killed process leaves nothing.
// Not every file system can.
static bool write_then_name(const char *path, const fr_bytes *pieces, size_t count,
                            char name[static PATH_MAX]) {
  char folder[PATH_MAX], source[32];
  (void)snprintf(folder, sizeof folder, "%s", path);
  int descriptor = open(dirname(folder), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
  if (descriptor < 0) return false;
  (void)snprintf(source, sizeof source, "/proc/self/fd/%d", descriptor);
  bool is_named = write_pieces(descriptor, pieces, count) && name_beside(path, source, name) == 0;
  if (close(descriptor) == 0) return is_named;
  if (is_named) unlink(name);
  return false;
}

fr_status fr_write_file(const char *path, const fr_bytes *pieces, size_t count, fr_report *report) {
  struct stat facts;
  if (stat(path, &facts) == 0 && !S_ISREG(facts.st_mode)) {
    int descriptor = open(path, O_WRONLY | O_CLOEXEC);
    bool written = descriptor >= 0 && write_and_close(descriptor, pieces, count);
    return written ? FR_OK : fail_with_errno(report, path, "write");
  }
  char resolved[PATH_MAX], temporary[PATH_MAX];
  const char *target = realpath(path, resolved) ? resolved : path; // a link stays a link
  bool is_written = write_then_name(target, pieces, count, temporary);
  if (!is_written) {
    int descriptor = name_beside(target, NULL, temporary);
    if (descriptor < 0) return fail_with_errno(report, path, "write");
    is_written = write_and_close(descriptor, pieces, count);
  }
  if (is_written && rename(temporary, target) == 0) return FR_OK;
  fr_status status = fail_with_errno(report, path, "write");
  unlink(temporary);
  return status;
}
