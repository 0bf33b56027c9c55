// pickle.h: reads a Python pickle as data. Nothing in it is ever run: a call stays a record of what
// would be called, and with which arguments.
#ifndef FR_FORMATS_PT2_PICKLE_H
#define FR_FORMATS_PT2_PICKLE_H

#include "base/file.h"
#include "base/vec.h"

#include <stdint.h>

typedef enum {
  FR_PICKLED_OTHER, // None, a float...
  FR_PICKLED_INTEGER,
  FR_PICKLED_STRING,
  FR_PICKLED_GLOBAL,     // `text` is "module.name"
  FR_PICKLED_SEQUENCE,   // a tuple or a list
  FR_PICKLED_DICTIONARY, // `items` are keys and values in turn
  FR_PICKLED_CALL,       // of the global `text` on `arguments`; `items` as a dictionary's
  FR_PICKLED_PERSISTENT, // an object kept outside the pickle, which `arguments` identifies
} fr_pickled_kind;

typedef struct fr_pickled {
  fr_pickled_kind kind;
  int64_t integer;
  const char *text; // never NULL
  const struct fr_pickled *arguments;
  FR_VEC(struct fr_pickled *) items;
} fr_pickled;

// Returns NULL if the pickle is damaged, or uses more of the format than torch.save does. Objects
// may contain themselves.
const fr_pickled *fr_read_pickle(fr_arena *arena, fr_bytes bytes);

// Item `index`, or an FR_PICKLED_OTHER if there is none. `sequence` may be NULL.
const fr_pickled *fr_pickled_item(const fr_pickled *sequence, int index);

#endif
