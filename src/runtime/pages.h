// pages.h: memory straight from the system, on huge pages when it is large, or from a device.
#ifndef FR_RUNTIME_PAGES_H
#define FR_RUNTIME_PAGES_H

#include <ferrule/tensor.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Zero it to start.
typedef struct {
  unsigned char *data;
  size_t size;
  const fr_device *device; // if set, fr_pages_reserve takes that device's memory
} fr_pages;

// Makes `pages` hold at least `bytes`, at an address that is never NULL. Growing replaces the
// contents by zeros, or on a device by anything; after a failure they hold nothing.
bool fr_pages_reserve(fr_pages *pages, uint64_t bytes);

// The same for the few areas that kernels work in all the time, which are worth a huge page that
// they do not fill. Being contiguous, it also spreads evenly over the sets of a cache.
bool fr_pages_reserve_hot(fr_pages *pages, uint64_t bytes);

// Fills the host's pages with zeros, without touching the parts that have never been used.
void fr_pages_clear(const fr_pages *pages);

// Maps part of a file read-only. `offset` is a multiple of the page size.
bool fr_pages_map_file(fr_pages *pages, int descriptor, uint64_t offset, size_t bytes);

// Has the system map every page for reading now, so that no call waits for that.
void fr_pages_fault_in(const fr_pages *pages);

// Turns writable pages into executable ones.
bool fr_pages_make_executable(const fr_pages *pages);

void fr_pages_release(fr_pages *pages);

#endif
