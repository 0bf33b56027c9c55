// text.h: text, or any bytes, put together piece by piece inside an arena.
#ifndef FR_BASE_TEXT_H
#define FR_BASE_TEXT_H

#include "base/arena.h"

// Start with `(fr_text){.arena = arena}`.
typedef struct {
  fr_arena *arena;
  char *bytes; // a zero byte follows the last one
  size_t length, capacity;
} fr_text;

void fr_append(fr_text *text, const void *bytes, size_t length);
void fr_print(fr_text *text, const char *format, ...) FR_PRINTF(2, 3);
// Never NULL.
const char *fr_text_string(const fr_text *text);

#endif
