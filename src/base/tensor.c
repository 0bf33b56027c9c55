// tensor.c: sizes and printed types, without allocation.
#include "base/tensor.h"

#include "base/integer.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>

bool fr_tensor_needs(const fr_tensor *tensor, size_t *bytes) {
  int64_t product = (int64_t)fr_dtype_size(tensor->dtype);
  for (int axis = 0; axis < tensor->rank; axis++) {
    if (tensor->shape[axis] < 0) return false;
    product = fr_saturating_mul(product, tensor->shape[axis]);
  }
  *bytes = (size_t)product;
  return product < PTRDIFF_MAX;
}

fr_type_spelling fr_spell_tensor_type(const fr_tensor *tensor) {
  enum { ROOM_FOR_A_SIZE_AND_THE_END = 32 };
  fr_type_spelling type;
  const char *name = fr_dtype_name(tensor->dtype);
  char *next = type.text, *end = type.text + sizeof type.text;
  next += snprintf(next, (size_t)(end - next), "%s[", name ? name : "unknown");
  int axis = 0;
  for (; axis < tensor->rank && end - next >= ROOM_FOR_A_SIZE_AND_THE_END; axis++)
    next +=
        snprintf(next, (size_t)(end - next), "%s%" PRId64, axis ? "," : "", tensor->shape[axis]);
  (void)snprintf(next, (size_t)(end - next), "%s]", axis < tensor->rank ? ",..." : "");
  return type;
}

const char *fr_spell_coordinates(fr_arena *arena, const fr_tensor *tensor, size_t index) {
  const char *text = "";
  for (int axis = tensor->rank - 1; axis >= 0; axis--) {
    text = fr_format(arena, "%s%zu%s", axis ? "," : "", index % (size_t)tensor->shape[axis], text);
    index /= (size_t)tensor->shape[axis];
  }
  return text;
}
