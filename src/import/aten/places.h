// places.h: the elements that PyTorch's advanced indexing, x[i, :, mask], reads or writes.
#ifndef FR_IMPORT_ATEN_PLACES_H
#define FR_IMPORT_ATEN_PLACES_H

#include "import/aten/aten.h"

// The arguments of fr_gather and fr_scatter.
typedef struct {
  fr_shape shape;
  fr_expr map[FR_MAX_RANK];
  fr_value indices[FR_MAX_RANK];
} fr_aten_places;

// `by_axis` has an integer tensor or NULL for each axis of x.
fr_aten_places fr_aten_places_at(fr_builder *b, fr_value x, const fr_value *by_axis);
// `indices` is a list of None, integer tensors and masks.
fr_aten_places fr_aten_places_of(fr_builder *b, fr_value x, fr_aten_value indices);
// Moves each index that is outside x to the nearest place inside.
void fr_aten_clamp_places(fr_builder *b, fr_value x, fr_aten_places *at);

#endif
