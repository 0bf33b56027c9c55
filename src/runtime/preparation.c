// preparation.c: the preparer reads its inputs where they are mapped, and writes straight to their
// places.
#include "runtime/preparation.h"

#include "base/integer.h"
#include "base/report.h"
#include "module/format.h"
#include "runtime/assemble.h"
#include "runtime/thread_pool.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
  const fr_preparation *job;
  char *memory;
  bool is_file;
} filling;

static int first_copy_ending_after(const fr_preparation *job, int64_t offset) {
  int low = 0, high = job->copies.count;
  while (low < high) {
    int middle = low + (high - low) / 2;
    if (job->copies.items[middle].offset + job->copies.items[middle].bytes > offset)
      high = middle;
    else
      low = middle + 1;
  }
  return low;
}

static uint32_t fill_huge_page(const int64_t *arguments, int64_t task, void *scratch) {
  enum { SMALLEST_PAGE_BYTES = 4096 };
  (void)scratch;
  const filling *f = (const filling *)arguments;
  const fr_preparation *job = f->job;
  int64_t start = task * FR_HUGE_PAGE_BYTES, end = fr_min64(start + FR_HUGE_PAGE_BYTES, job->bytes);
  for (int64_t at = start; at < end && !f->is_file; at += SMALLEST_PAGE_BYTES) f->memory[at] = 0;
  for (int i = first_copy_ending_after(job, start);
       i < job->copies.count && job->copies.items[i].offset < end; i++) {
    const fr_weight_place *copy = &job->copies.items[i];
    int64_t from = fr_max64(start, copy->offset), to = fr_min64(end, copy->offset + copy->bytes);
    if (from < to)
      memcpy(f->memory + from, (const char *)copy->data + (from - copy->offset),
             (size_t)(to - from));
  }
  return 0;
}

// Most of the time that weights take goes to the system clearing their pages. Left to the kernels,
// every thread would wait for the same page, so here each thread is the first to touch its own.
static fr_status fill_pages(const filling *f, fr_report *report) {
  int64_t pages = fr_ceil_div(f->job->bytes, FR_HUGE_PAGE_BYTES);
  int64_t threads = fr_min64(fr_min64(fr_host_threads(), FR_MOST_THREADS), fr_max64(pages, 1));
  fr_thread_pool *pool;
  FR_TRY(fr_thread_pool_create((int)threads, 0, &pool, report));
  fr_thread_pool_run(pool, fill_huge_page, (const int64_t *)f, pages);
  fr_thread_pool_destroy(pool);
  return FR_OK;
}

static void *place_of_result(void *state, size_t index, size_t bytes) {
  const filling *f = state;
  const fr_weight_place *place = &f->job->results.items[index];
  return bytes == (size_t)place->bytes ? f->memory + place->offset : NULL;
}

// Results go to their places through an allocator, which spares them the tests of each against
// each.
fr_status fr_run_preparation(const fr_preparation *preparation, void *memory, bool is_file,
                             fr_report *report) {
  filling f = {preparation, memory, is_file};
  FR_TRY(fill_pages(&f, report));
  size_t count = (size_t)preparation->results.count;
  if (count == 0) return FR_OK;
  fr_tensor *results = calloc(count, sizeof *results);
  if (!results) return fr_fail(report, FR_NO_MEMORY, "", "out of memory");
  fr_context_options options = {sizeof options, .allocate_result = place_of_result,
                                .allocator_state = &f};
  fr_context *context = NULL;
  fr_status status = fr_context_create(preparation->preparer, &options, &context, report);
  if (status == FR_OK)
    status = fr_call(context, 0, preparation->inputs.items, (size_t)preparation->inputs.count,
                     results, count, report);
  fr_context_destroy(context);
  free(results);
  return status;
}
