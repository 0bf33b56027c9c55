// libfuzzer.c: libFuzzer's entry points. One program holds all targets, and --target=NAME picks.
#include "fuzz/mutators/mutators.h"
#include "fuzz/targets/targets.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// libFuzzer looks for these by name.
#pragma GCC visibility push(default)
int LLVMFuzzerInitialize(const int *count, char *const *const *words);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *donor,
                                 size_t donor_size, uint8_t *out, size_t room, unsigned seed);
#pragma GCC visibility pop

static fuzz_reader *reader;
static fuzz_mutator *mutator;

static fr_bytes mutate_any(fuzz_mutation *m, fr_bytes file, fr_bytes donor) {
  return (fuzz_choose(m, 2) ? fuzz_mutate_words : fuzz_mutate_text)(m, file, donor);
}

static fuzz_mutator *mutator_for(const char *target) {
  if (strcmp(target, "onnx") == 0) return fuzz_mutate_protobuf;
  if (strcmp(target, "pt2") == 0) return fuzz_mutate_zip;
  if (strcmp(target, "module") == 0) return fuzz_mutate_words;
  return strcmp(target, "tensors") == 0 ? mutate_any : fuzz_mutate_text;
}

int LLVMFuzzerInitialize(const int *count, char *const *const *words) {
  static const char flag[] = "--target=";
  for (int i = 1; i < *count; i++) {
    if (strncmp((*words)[i], flag, strlen(flag)) != 0) continue;
    reader = fuzz_reader_named((*words)[i] + strlen(flag));
    mutator = mutator_for((*words)[i] + strlen(flag));
  }
  if (reader) return 0;
  (void)fputs("error: name a target, with --target=onnx, mlir, pt2, ir, module or tensors\n",
              stderr);
  exit(2);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  fuzz_try(reader, (fr_bytes){data, size});
  return 0;
}

typedef struct {
  fuzz_mutation mutation;
  fr_bytes file, donor, result;
} change;

static fr_status make_change(void *state) {
  change *c = state;
  c->result = mutator(&c->mutation, c->file, c->donor);
  return FR_OK;
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *donor,
                                 size_t donor_size, uint8_t *out, size_t room, unsigned seed) {
  fr_arena arena = {0};
  change c = {{&arena, seed}, {data, size}, .donor = {donor, donor_size}};
  (void)fr_arena_run(&arena, make_change, &c, NULL);
  size_t written = c.result.size <= room ? c.result.size : 0; // on 0 libFuzzer asks again
  if (written) memmove(out, c.result.data, written);
  fr_arena_free(&arena);
  return written;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
  return LLVMFuzzerCustomCrossOver(data, size, data, size, data, room, seed);
}
