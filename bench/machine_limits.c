// machine_limits.c: measures what no model can beat here: the f32 FMA rate and memory bandwidth.
// Usage: machine_limits THREADS. Prints one JSON object. Build with -march=native.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

// There are enough independent sums to hide the FMA's latency, and few enough to stay in registers.
#if defined(__AVX512F__)
enum { VECTOR_BYTES = 64, SUMS = 24 };
#elif defined(__x86_64__)
enum { VECTOR_BYTES = 32, SUMS = 12 };
#else
enum { VECTOR_BYTES = 16, SUMS = 24 };
#endif

enum {
  LANES = VECTOR_BYTES / sizeof(float),
  FMA_STEPS = 10 * 1000 * 1000,
  READ_STREAMS = 4,
  HUGE_PAGE_BYTES = 2 << 20,
  MEMORY_BYTES = 1 << 30, // far more than any cache holds
  MAX_THREADS = 256,
  TRIALS = 7,
};

typedef float vector __attribute__((vector_size(VECTOR_BYTES)));

// One thread's share of a trial.
typedef struct {
  vector *memory;
  size_t vector_count;
  double work;  // FLOPs or bytes done
  float result; // keeps the compiler from dropping the work
} share;

static float add_up(const vector *sums, int count) {
  float total = 0;
  for (int i = 0; i < count; i++)
    for (int lane = 0; lane < LANES; lane++) total += sums[i][lane];
  return total;
}

static void *multiply_and_add(void *argument) {
  share *mine = argument;
  const vector factor = mine->memory[0] * 0.5F;
  vector sums[SUMS];
  for (int i = 0; i < SUMS; i++) sums[i] = mine->memory[i];
  for (int step = 0; step < FMA_STEPS; step++) {
#pragma GCC unroll 24
    for (int i = 0; i < SUMS; i++) sums[i] = sums[i] * factor + factor;
  }
  mine->result = add_up(sums, SUMS);
  mine->work = 2.0 * FMA_STEPS * SUMS * LANES;
  return NULL;
}

// Reads several distant places at once, since one stream alone leaves prefetchers idle.
static void *read_memory(void *argument) {
  share *mine = argument;
  const size_t length = mine->vector_count / READ_STREAMS;
  vector sums[READ_STREAMS] = {0};
  for (size_t i = 0; i < length; i++) {
#pragma GCC unroll 4
    for (size_t stream = 0; stream < READ_STREAMS; stream++)
      sums[stream] += mine->memory[stream * length + i];
  }
  mine->result = add_up(sums, READ_STREAMS);
  mine->work = (double)(length * READ_STREAMS * sizeof(vector));
  return NULL;
}

// Counts the bytes read and the bytes written.
static void *copy_memory(void *argument) {
  share *mine = argument;
  const size_t half = mine->vector_count / 2;
  memcpy(mine->memory + half, mine->memory, half * sizeof(vector));
  mine->work = (double)(2 * half * sizeof(vector));
  return NULL;
}

static double seconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

// Billions of units of work a second, with `task` running on all threads at once.
static double run_trial(void *(*task)(void *), vector *memory, int thread_count) {
  const size_t vector_count = MEMORY_BYTES / sizeof(vector) / (size_t)thread_count;
  pthread_t threads[MAX_THREADS];
  share shares[MAX_THREADS];
  const double start = seconds_now();
  for (int i = 0; i < thread_count; i++) {
    shares[i] = (share){.memory = memory + (size_t)i * vector_count, .vector_count = vector_count};
    if (pthread_create(&threads[i], NULL, task, &shares[i]) != 0) {
      fputs("error: cannot start a thread\n", stderr);
      exit(EXIT_FAILURE);
    }
  }
  double work = 0;
  for (int i = 0; i < thread_count; i++) {
    pthread_join(threads[i], NULL);
    work += shares[i].work;
  }
  return 1e-9 * work / (seconds_now() - start);
}

// Noise only ever slows a trial down, so the best one is nearest to the limit.
static double best_rate(void *(*task)(void *), vector *memory, int thread_count) {
  double best = 0;
  for (int trial = 0; trial < TRIALS; trial++) {
    const double rate = run_trial(task, memory, thread_count);
    if (rate > best) best = rate;
  }
  return best;
}

int main(int argc, char **argv) {
  const long requested = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
  if (requested < 1 || requested > MAX_THREADS) {
    fprintf(stderr, "usage: machine_limits THREADS (1 to %d)\n", MAX_THREADS);
    return 2;
  }
  const int threads = (int)requested;
  vector *memory = aligned_alloc(HUGE_PAGE_BYTES, MEMORY_BYTES);
  if (!memory) {
    fputs("error: out of memory\n", stderr);
    return EXIT_FAILURE;
  }
  madvise(memory, MEMORY_BYTES, MADV_HUGEPAGE); // only a hint: small pages work too
  for (size_t i = 0; i < MEMORY_BYTES / sizeof(vector); i++) memory[i] = (vector){0} + 1.0F;

  printf("{\"threads\": %d, \"vector_bits\": %d", threads, 8 * VECTOR_BYTES);
  printf(", \"fma_gflops\": %.1f", best_rate(multiply_and_add, memory, threads));
  printf(", \"read_gb_per_s\": %.1f", best_rate(read_memory, memory, threads));
  printf(", \"copy_gb_per_s\": %.1f}\n", best_rate(copy_memory, memory, threads));
  free(memory);
  return 0;
}
