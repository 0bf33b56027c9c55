// arena.h: memory that is handed out piece by piece and freed all at once.
#ifndef FR_BASE_ARENA_H
#define FR_BASE_ARENA_H

#include <ferrule/status.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FR_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define FR_PRINTF(format_at, arguments_at) __attribute__((format(printf, format_at, arguments_at)))

// Zero it to start. For one thread at a time.
typedef struct fr_arena {
  struct fr_arena_block *blocks;
  struct fr_arena_cleanup *cleanups;
  char *next, *end;
  jmp_buf *on_exhaustion;
  const char *refusal; // why work is being abandoned, if not for lack of memory
  // See budget.h.
  const char *reading; // the name of the file, or NULL
  uint64_t budget;     // that is left
  uint64_t leeway;     // what even an empty file may spend, or 0 for the usual
} fr_arena;

// Runs `work`. If the arena cannot grow meanwhile, `work` is abandoned and this returns
// FR_NO_MEMORY. So allocation never returns NULL, and `work` must own nothing but through the
// arena (see fr_arena_defer). A library allocates only inside such a call; outside, as in a test,
// exhaustion aborts.
fr_status fr_arena_run(fr_arena *arena, fr_status (*work)(void *), void *argument,
                       fr_report *report);

// Abandons that work because the input is past a limit: the call returns FR_UNSUPPORTED.
_Noreturn void fr_arena_give_up(fr_arena *arena, const char *cause);

// Zeroed memory for `count` items, aligned for any type.
void *fr_allocate(fr_arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
void *fr_duplicate(fr_arena *arena, const void *items, size_t count, size_t size)
    __attribute__((returns_nonnull));
#define FR_NEW(arena, type, count) ((type *)fr_allocate(arena, (size_t)(count), sizeof(type)))
#define FR_COPY(arena, type, items, count)                                                         \
  ((type *)fr_duplicate(arena, (const void *)(items), (size_t)(count), sizeof(type)))

char *fr_copy_string(fr_arena *arena, const char *text, size_t length);
char *fr_format(fr_arena *arena, const char *format, ...) FR_PRINTF(2, 3);
char *fr_format_list(fr_arena *arena, const char *format, va_list arguments) FR_PRINTF(2, 0);

// Calls `release(resource)` when the arena is freed, the latest first.
void fr_arena_defer(fr_arena *arena, void (*release)(void *), void *resource);
// The latest resource that was deferred with `release` and that `matches` accepts, or NULL.
void *fr_arena_find(const fr_arena *arena, void (*release)(void *),
                    bool (*matches)(const void *resource, const void *key), const void *key);

// Frees everything. The arena can be used again.
void fr_arena_free(fr_arena *arena);

#endif
