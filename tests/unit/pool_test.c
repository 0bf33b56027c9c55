// pool_test.c: the thread pool, with kernels that are plain C functions.
#include "runtime/thread_pool.h"

#include "base/arena.h"
#include "runtime/assemble.h"
#include "support/expect_report.h"

#include <sched.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MOST_TASKS = 100, SCRATCH_BYTES = 1000 };

static int64_t marks[MOST_TASKS];

static fr_thread_pool *make_pool(int threads) {
  fr_thread_pool *pool = NULL;
  assert_int_equal(fr_thread_pool_create(threads, SCRATCH_BYTES, &pool, NULL), FR_OK);
  assert_int_equal(fr_thread_pool_size(pool), threads);
  return pool;
}

static void sleep_milliseconds(long count) {
  nanosleep(&(struct timespec){.tv_nsec = count * 1000000}, NULL);
}

static uint32_t mark(const int64_t *arguments, int64_t task, void *scratch) {
  (void)scratch;
  marks[task] += arguments[0];
  return 0;
}

static bool marks_each_task_once(fr_thread_pool *pool, int64_t tasks, int64_t value) {
  memset(marks, 0, sizeof marks);
  bool right = fr_thread_pool_run(pool, mark, &value, tasks) == 0;
  for (int64_t task = 0; task < MOST_TASKS; task++)
    right &= marks[task] == (task < tasks ? value : 0);
  return right;
}

static void every_task_runs_once(void **state) {
  (void)state;
  for (int threads = 1; threads <= 5; threads++) {
    fr_thread_pool *pool = make_pool(threads);
    for (int64_t round = 1; round <= 5000; round++) {
      assert_true(marks_each_task_once(pool, round % MOST_TASKS - 1, round));
      if (round % 1000 == 0) sleep_milliseconds(1);
    }
    fr_thread_pool_destroy(pool);
  }
}

static atomic_int arrivals;
static void *scratches[MOST_TASKS];
static int64_t first_tasks[MOST_TASKS];

// Holds each thread in its first task until arguments[0] threads have one.
static uint32_t meet(const int64_t *arguments, int64_t task, void *scratch) {
  if (atomic_load(&arrivals) >= arguments[0]) return 0;
  memset(scratch, (int)task, SCRATCH_BYTES);
  int arrival = atomic_fetch_add(&arrivals, 1);
  scratches[arrival] = scratch;
  first_tasks[arrival] = task;
  while (atomic_load(&arrivals) < arguments[0]) sched_yield();
  const unsigned char *bytes = scratch;
  return bytes[0] != task || bytes[SCRATCH_BYTES - 1] != task;
}

static void sleepers_wake_to_their_own_share_and_scratch(void **state) {
  (void)state;
  const int64_t threads = 4;
  fr_thread_pool *pool = make_pool((int)threads);
  for (int round = 0; round < 3; round++) {
    sleep_milliseconds(5);
    atomic_store(&arrivals, 0);
    assert_int_equal(fr_thread_pool_run(pool, meet, &threads, 10 * threads), 0);
    unsigned shares = 0;
    for (int t = 0; t < threads; t++) {
      assert_int_equal((uintptr_t)scratches[t] % FR_BUFFER_ALIGNMENT, 0);
      assert_int_equal(first_tasks[t] % 10, 0);
      shares |= 1U << first_tasks[t] / 10;
    }
    assert_int_equal(shares, 0xf);
  }
  fr_thread_pool_destroy(pool);
}

static uint32_t fault_from(const int64_t *arguments, int64_t task, void *scratch) {
  (void)scratch;
  return task >= arguments[0] ? (uint32_t)(1000 - task) : 0;
}

static void the_lowest_task_gives_the_fault(void **state) {
  (void)state;
  for (int threads = 1; threads <= 3; threads++) {
    fr_thread_pool *pool = make_pool(threads);
    for (int64_t first = 0; first < MOST_TASKS; first++) {
      assert_int_equal(fr_thread_pool_run(pool, fault_from, &first, MOST_TASKS), 1000 - first);
      assert_true(marks_each_task_once(pool, 7, 1));
    }
    fr_thread_pool_destroy(pool);
  }
}

static double process_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static void idle_workers_use_no_processor_time(void **state) {
  (void)state;
  fr_thread_pool *pool = make_pool(4);
  assert_true(marks_each_task_once(pool, MOST_TASKS, 1));
  fr_thread_pool_rest(pool);
  sleep_milliseconds(50);
  double before = process_seconds();
  sleep_milliseconds(300);
  assert_true(process_seconds() - before < 0.003);
  fr_thread_pool_destroy(pool);
}

static void a_forked_child_works_alone(void **state) {
  (void)state;
  fr_thread_pool *pool = make_pool(3);
  assert_true(marks_each_task_once(pool, MOST_TASKS, 1));
  pid_t child = fork();
  if (child == 0) {
    alarm(20);
    bool right = marks_each_task_once(pool, MOST_TASKS, 2);
    fr_thread_pool_destroy(pool);
    _exit(right ? 0 : 1);
  }
  int status = -1;
  assert_int_equal(waitpid(child, &status, 0), child);
  assert_int_equal(status, 0);
  fr_thread_pool_destroy(pool);
}

static void the_default_size_follows_affinity(void **state) {
  (void)state;
  cpu_set_t all, one;
  assert_int_equal(sched_getaffinity(0, sizeof all, &all), 0);
  assert_in_range(fr_host_threads(), 1, CPU_COUNT(&all));
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
  assert_int_equal(fr_host_threads(), 1);
  assert_int_equal(sched_setaffinity(0, sizeof all, &all), 0);
}

int main(void) {
  alarm(240); // a pool that hangs fails
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_task_runs_once),
      cmocka_unit_test(sleepers_wake_to_their_own_share_and_scratch),
      cmocka_unit_test(the_lowest_task_gives_the_fault),
      cmocka_unit_test(idle_workers_use_no_processor_time),
      cmocka_unit_test(a_forked_child_works_alone),
      cmocka_unit_test(the_default_size_follows_affinity),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
