// thread_pool.h: runs a kernel's tasks on the calling thread and on workers that stay ready.
#ifndef FR_RUNTIME_THREAD_POOL_H
#define FR_RUNTIME_THREAD_POOL_H

#include "module/program.h"

#include <ferrule/status.h>
#include <stdbool.h>

enum { FR_MOST_THREADS = 1024 };

// For one calling thread at a time. In a forked child the caller does every task.
typedef struct fr_thread_pool fr_thread_pool;

// `threads` counts the caller. If the system refuses a thread, the pool warns and does with fewer.
fr_status fr_thread_pool_create(int threads, uint64_t scratch_bytes, fr_thread_pool **pool,
                                fr_report *report);
void fr_thread_pool_destroy(fr_thread_pool *pool);
int fr_thread_pool_size(const fr_thread_pool *pool);

// Returns when the tasks are done, with 0 or the fault of the lowest task that had one. Tasks above
// that one may be left out.
uint32_t fr_thread_pool_run(fr_thread_pool *pool, fr_kernel_code *code, const int64_t *arguments,
                            int64_t tasks);
// Says that no more tasks are about to come. From a run until then, workers stay awake.
void fr_thread_pool_rest(fr_thread_pool *pool);

// Some tasks of one thread, from the start of the first to the end of the last, in nanoseconds.
typedef struct {
  int64_t tasks, start, end;
} fr_span;

void fr_thread_pool_set_timing(fr_thread_pool *pool, bool on);
// What a thread has done, with timing on, since this was last asked.
fr_span fr_thread_pool_take_span(fr_thread_pool *pool, int thread);

#endif
