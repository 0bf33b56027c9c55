// decode.c: decodes greedily with a module that keeps its cache as state, and counts how often the
// runtime allocates or maps memory after the prompt. It is linked with --wrap for each such call.
// Usage: decode MODULE COUNT TOKEN...
#include <ferrule/runtime.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/types.h>

enum { MOST_TOKENS = 2048 };

static atomic_long requests;

// NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses): the linker's names.
#define COUNT(name, parameters, arguments)                                                         \
  void *__real_##name parameters;                                                                  \
  void *__wrap_##name parameters {                                                                 \
    requests++;                                                                                    \
    return __real_##name arguments;                                                                \
  }
COUNT(malloc, (size_t size), (size))
COUNT(calloc, (size_t count, size_t size), (count, size))
COUNT(realloc, (void *old, size_t size), (old, size))
COUNT(aligned_alloc, (size_t alignment, size_t size), (alignment, size))
COUNT(mmap, (void *at, size_t size, int access, int flags, int file, off_t offset),
      (at, size, access, flags, file, offset))
// NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses)

static fr_report *report;

static void expect(fr_status status) {
  if (status == FR_OK) return;
  (void)fputs(fr_report_text(report), stderr);
  exit(1);
}

// Feeds the tokens from `first` up to `end`, with a mask and positions if the module takes those.
static int64_t next_token(const fr_module *module, fr_context *context, int64_t *tokens,
                          int64_t first, int64_t end) {
  static int64_t ones[MOST_TOKENS], positions[MOST_TOKENS];
  for (int64_t i = first; i < end; i++) {
    ones[i] = 1;
    positions[i] = i;
  }
  int64_t fed[] = {1, end - first}, all[] = {1, end};
  size_t bytes = (size_t)(end - first) * sizeof *tokens;
  fr_tensor scores = {.dtype = FR_F32},
            inputs[] = {{FR_I64, 2, fed, tokens + first, .bytes = bytes},
                        {FR_I64, 2, all, ones, .bytes = sizeof ones},
                        {FR_I64, 2, fed, positions + first, .bytes = bytes}};
  expect(
      fr_call(context, 0, inputs, fr_module_function(module, 0)->input_count, &scores, 1, report));
  const float *score = scores.data;
  int64_t best = 0;
  for (int64_t i = 1; i < scores.shape[1]; i++)
    if (score[i] > score[best]) best = i;
  return best;
}

int main(int argc, char **argv) {
  static int64_t tokens[MOST_TOKENS];
  int64_t prompt = argc - 3, end = prompt < 1 ? 0 : prompt + strtol(argv[2], NULL, 10);
  if (end <= prompt || end > MOST_TOKENS) return 2;
  for (int64_t i = 0; i < prompt; i++) tokens[i] = strtol(argv[3 + i], NULL, 10);
  fr_module *module;
  fr_context *context;
  report = fr_report_create();
  expect(fr_module_load(argv[1], &module, report));
  expect(fr_context_create(module, NULL, &context, report));

  tokens[prompt] = next_token(module, context, tokens, 0, prompt);
  long before = requests;
  for (int64_t i = prompt + 1; i < end; i++)
    tokens[i] = next_token(module, context, tokens, i - 1, i);
  printf("{\"before\": %ld, \"during\": %ld, \"tokens\": [", before, requests - before);
  for (int64_t i = prompt; i < end; i++)
    printf("%s%lld", i > prompt ? ", " : "", (long long)tokens[i]);
  puts("]}");

  fr_context_destroy(context);
  fr_module_destroy(module);
  fr_report_destroy(report);
  return 0;
}
