// text.c: a buffer that doubles.
#include "base/text.h"

#include <stdio.h>
#include <string.h>

// Lengthens the text, and returns where the new bytes go.
static char *extend(fr_text *text, size_t length) {
  if (!text->bytes || text->length + length >= text->capacity) {
    size_t capacity = 2 * (text->length + length) + 64;
    char *bytes = FR_NEW(text->arena, char, capacity);
    if (text->bytes) memcpy(bytes, text->bytes, text->length);
    text->bytes = bytes;
    text->capacity = capacity;
  }
  text->length += length;
  text->bytes[text->length] = 0;
  return text->bytes + text->length - length;
}

void fr_append(fr_text *text, const void *bytes, size_t length) {
  if (length) memcpy(extend(text, length), bytes, length);
}

void fr_print(fr_text *text, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int length = vsnprintf(NULL, 0, format, arguments);
  va_end(arguments);
  if (length <= 0) return;
  char *end = extend(text, (size_t)length);
  va_start(arguments, format);
  (void)vsnprintf(end, (size_t)length + 1, format, arguments);
  va_end(arguments);
}

const char *fr_text_string(const fr_text *text) { return text->bytes ? text->bytes : ""; }
