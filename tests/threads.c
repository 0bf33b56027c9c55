// threads.c: a server in small. Eight threads share one module that doubles a vector, each with its
// own context, while the main thread forks. test_threads.py builds it with ThreadSanitizer.
#include <ferrule/runtime.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 8, CALLS = 100000, FORKS = 20, LONGEST = 1 << 19, LONG_CALL_EVERY = 2500 };

typedef struct {
  fr_context *context;
  float *values;
  long wrong;
} server;

static fr_module *module;
static pthread_barrier_t halfway;

static fr_context *new_context(int threads) {
  fr_context_options options = {.size = sizeof options, .threads = threads};
  fr_context *context;
  if (fr_context_create(module, &options, &context, NULL) != FR_OK) abort();
  return context;
}

static bool doubles(fr_context *context, float *values, int64_t count, int seed) {
  for (int64_t i = 0; i < count; i++) values[i] = (float)(seed + i);
  fr_tensor input = {FR_F32, 1, &count, values, .bytes = (size_t)count * sizeof *values};
  fr_tensor result = {0};
  bool right = fr_call(context, 0, &input, 1, &result, 1, NULL) == FR_OK;
  for (int64_t i = 0; right && i < count; i++) right = ((float *)result.data)[i] == 2 * values[i];
  return right && result.shape[0] == count;
}

static void *serve(void *state) {
  server *s = state;
  s->context = new_context(2);
  for (int call = 0; call < CALLS / THREADS; call++) {
    if (call == CALLS / THREADS / 2) {
      pthread_barrier_wait(&halfway); // for the main thread to note the memory in use
      pthread_barrier_wait(&halfway);
    }
    s->wrong += !doubles(s->context, s->values, call % LONG_CALL_EVERY ? call % 97 : LONGEST, call);
  }
  return NULL;
}

// The child has lost every other thread, wherever each was.
static bool works_after_fork(fr_context *inherited, float *values) {
  pid_t child = fork();
  if (child == 0) {
    alarm(60);
    bool right = doubles(inherited, values, LONGEST, 1) && doubles(new_context(1), values, 9, 2);
    fr_context_destroy(inherited);
    _exit(!right);
  }
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

static long peak_kilobytes(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

int main(int count, char **words) {
  static float values[THREADS + 1][LONGEST];
  server servers[THREADS] = {0};
  pthread_t threads[THREADS];
  if (count != 2 || fr_module_load(words[1], &module, NULL) != FR_OK) return 2;
  fr_context *own = new_context(2);
  long wrong = !doubles(own, values[THREADS], LONGEST, 0);
  pthread_barrier_init(&halfway, NULL, THREADS + 1);
  for (int i = 0; i < THREADS; i++) {
    servers[i].values = values[i];
    if (pthread_create(&threads[i], NULL, serve, &servers[i]) != 0) return 2;
  }
  for (int i = 0; i < FORKS; i++) wrong += !works_after_fork(own, values[THREADS]);
  pthread_barrier_wait(&halfway);
  long before = peak_kilobytes();
  pthread_barrier_wait(&halfway);
  for (int i = 0; i < THREADS; i++) {
    pthread_join(threads[i], NULL);
    wrong += servers[i].wrong;
  }
  printf("{\"wrong\": %ld, \"growth_kb\": %ld}\n", wrong, peak_kilobytes() - before);
  for (int i = 0; i < THREADS; i++) fr_context_destroy(servers[i].context);
  fr_context_destroy(own);
  fr_module_destroy(module);
  return 0;
}
