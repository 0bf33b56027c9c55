// thread_pool.c: contiguous shares of the tasks, stealing, and workers that spin and then sleep.
//
// A launch gives thread t the t-th share of its tasks, so that from one launch to the next a thread
// tends to meet the data that it wrote. The owner takes from the front of a share and thieves from
// the back. A thread reads the job only while it holds a task that it has not yet counted as
// finished, and the job changes only when all are counted. So a worker that is late, asleep or gone
// (after a fork) holds up nobody.
//
// A call is one parallel region: a worker that waits for the next launch spins, and then offers its
// processor to other threads, but it sleeps only after the call or in a very long serial stretch.
#include "runtime/thread_pool.h"

#include "base/integer.h"
#include "base/report.h"
#include "runtime/host.h"
#include "runtime/pages.h"

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
  APART = 128, // two cache lines, since processors fetch them in pairs
  SPIN_NANOSECONDS = 200 * 1000,
  AWAKE_NANOSECONDS = 20 * 1000 * 1000, // in a call; next to this, waking up costs nothing
  SPINS_PER_CLOCK_READING = 64,
  SLEEPERS = 1, // the low bit of `signal`
  NEXT_SIGNAL = 2,
};

static const uint64_t no_fault = UINT64_MAX;

// Two 32-bit numbers that change together, and order by the high one.
static uint64_t pair(uint64_t high, uint64_t low) { return high << 32 | low; }
static uint32_t high_of(uint64_t both) { return (uint32_t)(both >> 32); }
static uint32_t low_of(uint64_t both) { return (uint32_t)both; }

typedef struct {
  alignas(APART) _Atomic uint64_t share; // pair(end, begin) of the tasks that nobody has claimed
  alignas(APART) fr_thread_pool *pool;
  void *scratch;
  fr_span span;
  pthread_t thread;
} member;

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the padding keeps writers apart.
struct fr_thread_pool {
  int size;
  pid_t process; // where the workers live
  fr_pages scratch;
  atomic_bool stopping;
  bool is_timing;

  // The caller writes these once a launch.
  alignas(APART) _Atomic uint32_t signal; // changes with each job; the futex that workers sleep on
  fr_kernel_code *code;
  const int64_t *arguments;
  int64_t first_task;
  atomic_bool expects_more;

  // The workers write these. `finished` only ever counts up, and may wrap.
  alignas(APART) _Atomic uint32_t finished;
  _Atomic uint64_t lowest_fault; // pair(task, fault)

  member members[]; // the caller is the first
};

static bool claim(member *owner, bool from_front, uint32_t *task) {
  uint64_t share = atomic_load_explicit(&owner->share, memory_order_relaxed);
  while (low_of(share) < high_of(share)) {
    *task = from_front ? low_of(share) : high_of(share) - 1;
    uint64_t rest = from_front ? share + pair(0, 1) : share - pair(1, 0);
    if (atomic_compare_exchange_weak_explicit(&owner->share, &share, rest, memory_order_acquire,
                                              memory_order_relaxed))
      return true;
  }
  return false;
}

static void note_fault(fr_thread_pool *pool, uint64_t fault) {
  uint64_t lowest = atomic_load(&pool->lowest_fault);
  while (fault < lowest && !atomic_compare_exchange_weak(&pool->lowest_fault, &lowest, fault))
    continue;
}

static uint32_t time_task(member *self, fr_kernel_code *code, const int64_t *arguments,
                          int64_t task) {
  if (self->span.tasks++ == 0) self->span.start = fr_host_nanoseconds();
  uint32_t fault = code(arguments, task, self->scratch);
  self->span.end = fr_host_nanoseconds();
  return fault;
}

static uint32_t do_task(member *self, fr_kernel_code *code, const int64_t *arguments,
                        int64_t task) {
  return self->pool->is_timing ? time_task(self, code, arguments, task)
                               : code(arguments, task, self->scratch);
}

// Does a thread's own share, then what is left of the others. Returns how many tasks that was.
static uint32_t do_tasks(fr_thread_pool *pool, member *self) {
  uint32_t done = 0;
  member *owner = self;
  do {
    for (uint32_t task; claim(owner, owner == self, &task); done++) {
      uint32_t fault = do_task(self, pool->code, pool->arguments, pool->first_task + task);
      if (fault) note_fault(pool, pair(task, fault));
    }
    if (++owner == pool->members + pool->size) owner = pool->members;
  } while (owner != self);
  return done;
}

// Zero it to start. Short waits never read the clock.
typedef struct {
  uint32_t spins;
  int64_t since;
} patience;

// Waits a moment. Now and then it returns how long the wait has lasted, and otherwise 0.
static int64_t spin(patience *wait) {
  fr_host_pause();
  if (++wait->spins % SPINS_PER_CLOCK_READING != 0) return 0;
  int64_t now = fr_host_nanoseconds();
  if (!wait->since) wait->since = now;
  return now - wait->since;
}

// Returns the first signal that is not `seen`.
static uint32_t await_signal(fr_thread_pool *pool, uint32_t seen) {
  for (patience wait = {0};;) {
    uint32_t signal = atomic_load_explicit(&pool->signal, memory_order_acquire);
    if ((signal & ~SLEEPERS) != seen) return signal & ~SLEEPERS;
    int64_t waited = spin(&wait);
    if (waited < SPIN_NANOSECONDS) continue;
    if (waited < AWAKE_NANOSECONDS &&
        atomic_load_explicit(&pool->expects_more, memory_order_relaxed))
      sched_yield();
    else if (atomic_compare_exchange_strong(&pool->signal, &signal, seen | SLEEPERS))
      syscall(SYS_futex, &pool->signal, FUTEX_WAIT_PRIVATE, seen | SLEEPERS, NULL, NULL, 0);
  }
}

static void send_signal(fr_thread_pool *pool) {
  uint32_t last = atomic_load_explicit(&pool->signal, memory_order_relaxed) & ~SLEEPERS;
  if (atomic_exchange(&pool->signal, last + NEXT_SIGNAL) & SLEEPERS)
    syscall(SYS_futex, &pool->signal, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

static void *work(void *argument) {
  member *self = argument;
  fr_thread_pool *pool = self->pool;
  fr_host_set_float_mode();
  for (uint32_t seen = 0;;) {
    seen = await_signal(pool, seen);
    if (atomic_load_explicit(&pool->stopping, memory_order_relaxed)) return NULL;
    uint32_t done = do_tasks(pool, self);
    if (done) atomic_fetch_add_explicit(&pool->finished, done, memory_order_release);
  }
}

static void deal_shares(fr_thread_pool *pool, uint32_t tasks) {
  uint32_t each = tasks / (uint32_t)pool->size, left_over = tasks % (uint32_t)pool->size;
  for (uint32_t t = 0, begin = 0; t < (uint32_t)pool->size; t++) {
    uint32_t end = begin + each + (t < left_over);
    atomic_store_explicit(&pool->members[t].share, pair(end, begin), memory_order_release);
    begin = end;
  }
}

static uint32_t run_together(fr_thread_pool *pool, uint32_t tasks) {
  uint32_t goal = atomic_load_explicit(&pool->finished, memory_order_relaxed) + tasks;
  deal_shares(pool, tasks);
  send_signal(pool);
  goal -= do_tasks(pool, pool->members);
  for (patience wait = {0}; atomic_load_explicit(&pool->finished, memory_order_acquire) != goal;)
    if (spin(&wait) >= SPIN_NANOSECONDS) sched_yield(); // the worker may need this very processor
  uint64_t fault = atomic_load_explicit(&pool->lowest_fault, memory_order_relaxed);
  if (fault == no_fault) return 0;
  atomic_store(&pool->lowest_fault, no_fault);
  return low_of(fault);
}

uint32_t fr_thread_pool_run(fr_thread_pool *pool, fr_kernel_code *code, const int64_t *arguments,
                            int64_t tasks) {
  uint32_t fault = 0;
  if (tasks == 1 || pool->size == 1) {
    for (int64_t task = 0; task < tasks && !fault; task++)
      fault = do_task(pool->members, code, arguments, task);
    return fault;
  }
  for (int64_t first = 0, count; first < tasks && !fault; first += count) {
    count = fr_min64(tasks - first, INT32_MAX); // a share counts in 32 bits
    pool->code = code;
    pool->arguments = arguments;
    pool->first_task = first;
    atomic_store_explicit(&pool->expects_more, true, memory_order_relaxed);
    fault = run_together(pool, (uint32_t)count);
  }
  return fault;
}

void fr_thread_pool_rest(fr_thread_pool *pool) {
  atomic_store_explicit(&pool->expects_more, false, memory_order_relaxed);
}

void fr_thread_pool_set_timing(fr_thread_pool *pool, bool on) { pool->is_timing = on; }

fr_span fr_thread_pool_take_span(fr_thread_pool *pool, int thread) {
  fr_span span = pool->members[thread].span;
  pool->members[thread].span.tasks = 0;
  return span;
}

// Workers leave the program's signals to its own threads, all but those that they cause.
static void start_workers(fr_thread_pool *pool, int threads, fr_report *report) {
  static const int own_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGPROF};
  sigset_t blocked, before;
  sigfillset(&blocked);
  for (size_t i = 0; i < FR_COUNT(own_signals); i++) sigdelset(&blocked, own_signals[i]);
  pthread_sigmask(SIG_BLOCK, &blocked, &before);
  for (pool->size = 1; pool->size < threads; pool->size++) {
    member *worker = &pool->members[pool->size];
    int error = pthread_create(&worker->thread, NULL, work, worker);
    if (error) {
      fr_remark(report, FR_WARNING, "", "running on %d of %d threads: %s", pool->size, threads,
                strerror(error));
      break;
    }
  }
  pthread_sigmask(SIG_SETMASK, &before, NULL);
}

fr_status fr_thread_pool_create(int threads, uint64_t scratch_bytes, fr_thread_pool **created,
                                fr_report *report) {
  size_t bytes = sizeof(fr_thread_pool) + (size_t)threads * sizeof(member);
  size_t stride = (size_t)fr_round_up((int64_t)scratch_bytes, APART);
  fr_thread_pool *pool = aligned_alloc(APART, bytes);
  if (pool) memset(pool, 0, bytes);
  if (!pool || !fr_pages_reserve_hot(&pool->scratch, stride * (size_t)threads)) {
    free(pool);
    return fr_fail(report, FR_NO_MEMORY, "", "out of memory for %d threads' scratch", threads);
  }
  pool->process = getpid();
  atomic_init(&pool->lowest_fault, no_fault);
  for (int t = 0; t < threads; t++) {
    pool->members[t].pool = pool;
    pool->members[t].scratch = pool->scratch.data + (size_t)t * stride;
  }
  start_workers(pool, threads, report);
  *created = pool;
  return FR_OK;
}

void fr_thread_pool_destroy(fr_thread_pool *pool) {
  if (!pool) return;
  if (pool->process == getpid()) {
    atomic_store(&pool->stopping, true);
    send_signal(pool);
    for (int t = 1; t < pool->size; t++) pthread_join(pool->members[t].thread, NULL);
  }
  fr_pages_release(&pool->scratch);
  free(pool);
}

int fr_thread_pool_size(const fr_thread_pool *pool) { return pool->size; }
