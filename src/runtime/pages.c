// pages.c: aligned mappings on Linux.
#include "runtime/pages.h"

#include "base/integer.h"
#include "module/format.h"
#include "runtime/driver.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <unistd.h>

static size_t page_bytes(void) { return (size_t)sysconf(_SC_PAGESIZE); }

static size_t whole_pages(size_t bytes) {
  return (size_t)fr_round_up(bytes ? (int64_t)bytes : 1, (int64_t)page_bytes());
}

// A system that overcommits would grant more than this, and kill the process for using it.
static uint64_t machine_bytes(void) {
  struct sysinfo facts;
  if (sysinfo(&facts) != 0) return PTRDIFF_MAX / 2;
  return ((uint64_t)facts.totalram + facts.totalswap) * facts.mem_unit;
}

// Large mappings start on a huge page: this maps one more, and trims both ends.
static bool map_anonymous(fr_pages *pages, size_t bytes, int protection) {
  size_t size = whole_pages(bytes);
  size_t slack = size >= FR_HUGE_PAGE_BYTES ? FR_HUGE_PAGE_BYTES : 0;
  unsigned char *start = mmap(NULL, size + slack, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return false;
  size_t lead = slack ? -(uintptr_t)start % slack : 0;
  *pages = (fr_pages){start + lead, .size = size};
  if (lead) munmap(start, lead);
  if (slack) {
    munmap(pages->data + size, slack - lead);
    madvise(pages->data, size, MADV_HUGEPAGE);
  }
  return true;
}

static bool allocate_on_device(fr_pages *pages, uint64_t bytes) {
  void *data;
  if (bytes > PTRDIFF_MAX || fr_device_allocate(pages->device, bytes, &data, NULL) != FR_OK)
    return false;
  pages->data = data;
  pages->size = bytes;
  return true;
}

bool fr_pages_reserve(fr_pages *pages, uint64_t bytes) {
  if (pages->data && bytes <= pages->size) return true;
  // Room to spare costs nothing until it is touched, and sizes that creep up then seldom move.
  size_t roomy = pages->size + pages->size / 2;
  fr_pages_release(pages);
  if (pages->device)
    return (roomy > bytes && allocate_on_device(pages, roomy)) || allocate_on_device(pages, bytes);
  if (bytes > machine_bytes()) return false;
  return (roomy > bytes && map_anonymous(pages, roomy, PROT_READ | PROT_WRITE)) ||
         map_anonymous(pages, bytes, PROT_READ | PROT_WRITE);
}

bool fr_pages_reserve_hot(fr_pages *pages, uint64_t bytes) {
  uint64_t rest = bytes % FR_HUGE_PAGE_BYTES, whole = bytes - rest + FR_HUGE_PAGE_BYTES;
  return fr_pages_reserve(pages, rest >= FR_HUGE_PAGE_BYTES / 8 && whole > bytes ? whole : bytes);
}

// A part that is not resident may be in swap, so it is discarded and not merely passed over.
void fr_pages_clear(const fr_pages *pages) {
  enum { PAGES_AT_ONCE = 512 };
  size_t step = PAGES_AT_ONCE * page_bytes();
  for (size_t at = 0; at < pages->size; at += step) {
    size_t bytes = pages->size - at < step ? pages->size - at : step;
    unsigned char resident[PAGES_AT_ONCE] = {0};
    bool is_used = mincore(pages->data + at, bytes, resident) != 0;
    for (size_t i = 0; i < PAGES_AT_ONCE; i++) is_used |= resident[i] & 1;
    if (is_used || madvise(pages->data + at, bytes, MADV_DONTNEED) != 0)
      memset(pages->data + at, 0, bytes);
  }
}

void fr_pages_fault_in(const fr_pages *pages) {
#ifdef MADV_POPULATE_READ
  if (madvise(pages->data, pages->size, MADV_POPULATE_READ) == 0) return;
#endif
  const volatile unsigned char *data = pages->data;
  for (size_t at = 0, step = page_bytes(); at < pages->size; at += step) (void)data[at];
}

bool fr_pages_map_file(fr_pages *pages, int descriptor, uint64_t offset, size_t bytes) {
  if (!map_anonymous(pages, bytes, PROT_NONE)) return false;
  if (mmap(pages->data, bytes, PROT_READ, MAP_PRIVATE | MAP_FIXED, descriptor, (off_t)offset) ==
      MAP_FAILED) {
    fr_pages_release(pages);
    return false;
  }
  madvise(pages->data, pages->size, MADV_HUGEPAGE);
  return true;
}

bool fr_pages_make_executable(const fr_pages *pages) {
  __builtin___clear_cache((char *)pages->data, (char *)pages->data + pages->size);
  return mprotect(pages->data, pages->size, PROT_READ | PROT_EXEC) == 0;
}

void fr_pages_release(fr_pages *pages) {
  if (pages->device)
    fr_device_free(pages->device, pages->data);
  else if (pages->data)
    munmap(pages->data, pages->size);
  *pages = (fr_pages){.device = pages->device};
}
