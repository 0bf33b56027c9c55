// large_file.c: while the file is filled, a thread keeps handing its pages over to the system's
// cache. Nothing is lost by that, and a page that is used again comes back.
#include "base/large_file.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <time.h>

enum { SWEEP_NANOSECONDS = 20000000 };

typedef struct {
  const char *path;
  size_t size;
  fr_file_filler *fill;
  void *state;
  fr_report *report;
  unsigned char *contents;
  atomic_bool is_filled;
} large_file;

static void *sweep(void *argument) {
  large_file *file = argument;
  while (!file->is_filled) {
    (void)nanosleep(&(struct timespec){.tv_nsec = SWEEP_NANOSECONDS}, NULL);
    (void)madvise(file->contents, file->size, MADV_DONTNEED);
  }
  return NULL;
}

// The room is taken first, since a full disk would otherwise show as a signal.
static fr_status map_and_fill(void *argument, int descriptor) {
  large_file *file = argument;
  errno = posix_fallocate(descriptor, 0, (off_t)file->size);
  if (errno) return fr_fail_with_errno(file->report, file->path, "write");
  file->contents = mmap(NULL, file->size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (file->contents == MAP_FAILED) return fr_fail_with_errno(file->report, file->path, "map");
  file->is_filled = false;
  pthread_t sweeper;
  bool is_swept = pthread_create(&sweeper, NULL, sweep, file) == 0;
  fr_status status = file->fill(file->state, file->contents);
  file->is_filled = true;
  if (is_swept) pthread_join(sweeper, NULL);
  munmap(file->contents, file->size);
  return status;
}

fr_status fr_fill_large_file(const char *path, size_t size, fr_file_filler *fill, void *state,
                             fr_report *report) {
  large_file file = {path, size, fill, state, .report = report};
  return fr_replace_file(path, map_and_fill, &file, report);
}
