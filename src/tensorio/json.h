// json.h: reads the JSON inside tensor files. The runtime links no library, so Jansson cannot.
#ifndef FR_TENSORIO_JSON_H
#define FR_TENSORIO_JSON_H

#include "base/file.h"

#include <stdint.h>

typedef enum {
  FR_JSON_OTHER, // true, false, null, and any number that is not FR_JSON_COUNT
  FR_JSON_COUNT, // an integer from 0 to 2^63 - 1
  FR_JSON_STRING,
  FR_JSON_ARRAY,
  FR_JSON_OBJECT,
} fr_json_kind;

typedef struct fr_json {
  fr_json_kind kind;
  const char *key; // in an object
  int64_t count;
  const char *string;
  const struct fr_json *first, *next; // what it holds, and what follows it in its container
} fr_json;

// Returns NULL unless `text` is one value, nested no deeper than tensor files have a use for.
const fr_json *fr_json_read(fr_arena *arena, fr_bytes text);

// An object's member of this name and kind, or NULL. `object` may be NULL.
const fr_json *fr_json_member(const fr_json *object, const char *key, fr_json_kind kind);

// The counts in an array. Returns false if `array` is NULL or has more than `most`, or anything
// else.
bool fr_json_counts(const fr_json *array, int most, int64_t *counts, int *length);

#endif
