// tensor.h: the size and the printed type of a tensor whose shape is known.
#ifndef FR_BASE_TENSOR_H
#define FR_BASE_TENSOR_H

#include "base/arena.h"

#include <ferrule/tensor.h>
#include <stdbool.h>

// The bytes that the type and shape call for. Fails if a size is negative or no object can be
// that large.
bool fr_tensor_needs(const fr_tensor *tensor, size_t *bytes);

typedef struct {
  char text[160];
} fr_type_spelling;

// Such as "f32[1,3]". A very long shape ends in "...".
fr_type_spelling fr_spell_tensor_type(const fr_tensor *tensor);
// Of the element at a row-major position, such as "0,2".
const char *fr_spell_coordinates(fr_arena *arena, const fr_tensor *tensor, size_t index);

#endif
