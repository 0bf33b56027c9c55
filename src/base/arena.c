// arena.c: bump allocation from a list of blocks.
#include "base/arena.h"

#include "base/budget.h"
#include "base/report.h"

#include <stdalign.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// AddressSanitizer sees only whole blocks. The fuzzers show it each allocation, with a gap after.
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
#include <sanitizer/asan_interface.h>
enum { GAP_BYTES = 16 };
#else
#define ASAN_POISON_MEMORY_REGION(start, bytes)
#define ASAN_UNPOISON_MEMORY_REGION(start, bytes)
enum { GAP_BYTES = 0 };
#endif

enum { BLOCK_BYTES = 64 << 10 };

typedef struct fr_arena_block {
  struct fr_arena_block *previous;
  alignas(max_align_t) char bytes[];
} fr_arena_block;

typedef struct fr_arena_cleanup {
  struct fr_arena_cleanup *previous;
  void (*release)(void *);
  void *resource;
} fr_arena_cleanup;

_Noreturn void fr_arena_give_up(fr_arena *arena, const char *cause) {
  arena->refusal = cause;
  if (arena->on_exhaustion) longjmp(*arena->on_exhaustion, 1);
  abort();
}

static _Noreturn void exhausted(fr_arena *arena) { fr_arena_give_up(arena, NULL); }

fr_status fr_arena_run(fr_arena *arena, fr_status (*work)(void *), void *argument,
                       fr_report *report) {
  jmp_buf here;
  jmp_buf *outer = arena->on_exhaustion;
  if (setjmp(here)) {
    arena->on_exhaustion = outer;
    if (!arena->refusal) return fr_fail(report, FR_NO_MEMORY, arena->reading, "out of memory");
    return fr_fail(report, FR_UNSUPPORTED, arena->reading, "%s", arena->refusal);
  }
  arena->on_exhaustion = &here;
  fr_status status = work(argument);
  arena->on_exhaustion = outer;
  return status;
}

static char *add_block(fr_arena *arena, size_t bytes) {
  fr_arena_block *block = calloc(1, sizeof *block + bytes);
  if (!block) exhausted(arena);
  block->previous = arena->blocks;
  arena->blocks = block;
  return block->bytes;
}

void *fr_allocate(fr_arena *arena, size_t count, size_t size) {
  size_t wanted;
  if (__builtin_mul_overflow(count, size, &wanted) || wanted > PTRDIFF_MAX / 2) exhausted(arena);
  size_t bytes = (wanted + GAP_BYTES + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
  fr_spend(arena, bytes);
  if (bytes > BLOCK_BYTES / 4) return add_block(arena, wanted);
  if (!arena->next || bytes > (size_t)(arena->end - arena->next)) {
    arena->next = add_block(arena, BLOCK_BYTES);
    arena->end = arena->next + BLOCK_BYTES;
    ASAN_POISON_MEMORY_REGION(arena->next, BLOCK_BYTES);
  }
  char *memory = arena->next;
  arena->next += bytes;
  ASAN_UNPOISON_MEMORY_REGION(memory, wanted);
  return memory;
}

void *fr_duplicate(fr_arena *arena, const void *items, size_t count, size_t size) {
  void *copy = fr_allocate(arena, count, size);
  if (count) memcpy(copy, items, count * size);
  return copy;
}

char *fr_copy_string(fr_arena *arena, const char *text, size_t length) {
  char *copy = FR_NEW(arena, char, length + 1);
  if (length) memcpy(copy, text, length);
  return copy;
}

char *fr_format_list(fr_arena *arena, const char *format, va_list arguments) {
  va_list measuring;
  va_copy(measuring, arguments);
  int length = vsnprintf(NULL, 0, format, measuring);
  va_end(measuring);
  if (length < 0) exhausted(arena);
  char *text = FR_NEW(arena, char, (size_t)length + 1);
  (void)vsnprintf(text, (size_t)length + 1, format, arguments);
  return text;
}

char *fr_format(fr_arena *arena, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  char *text = fr_format_list(arena, format, arguments);
  va_end(arguments);
  return text;
}

void fr_arena_defer(fr_arena *arena, void (*release)(void *), void *resource) {
  fr_arena_cleanup *cleanup = malloc(sizeof *cleanup);
  if (!cleanup) {
    release(resource);
    exhausted(arena);
  }
  *cleanup = (fr_arena_cleanup){arena->cleanups, release, resource};
  arena->cleanups = cleanup;
}

void *fr_arena_find(const fr_arena *arena, void (*release)(void *),
                    bool (*matches)(const void *resource, const void *key), const void *key) {
  for (const fr_arena_cleanup *cleanup = arena->cleanups; cleanup; cleanup = cleanup->previous)
    if (cleanup->release == release && matches(cleanup->resource, key)) return cleanup->resource;
  return NULL;
}

void fr_arena_free(fr_arena *arena) {
  while (arena->cleanups) {
    fr_arena_cleanup *cleanup = arena->cleanups;
    arena->cleanups = cleanup->previous;
    cleanup->release(cleanup->resource);
    free(cleanup);
  }
  while (arena->blocks) {
    fr_arena_block *block = arena->blocks;
    arena->blocks = block->previous;
    free(block);
  }
  arena->next = arena->end = NULL;
}
