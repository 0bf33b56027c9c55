// pages.h: keeps a tensor that grows along one axis in memory of a static shape.
// The memory is [pages, static axes..., positions in a page, last axis]. So the part in use is at
// its start, growing moves nothing, and each head of a key/value cache has long runs to itself.
// Where other sizes are dynamic, each of their indices has its own pages, taken in turn.
#ifndef FR_STATE_PAGES_H
#define FR_STATE_PAGES_H

#include "graph/builder.h"

typedef struct {
  fr_value memory;
  int64_t capacity; // in positions along the axis
  int axis;
  fr_dtype dtype; // of the tensor, which may be wider than the memory's
  fr_shape shape; // of the tensor, by now
} fr_paged;

// The shape of the memory, for a `fr_paged` that has all but its memory.
fr_shape fr_shape_of_pages(fr_builder *b, const fr_paged *paged);

// The tensor, as a view of the memory.
fr_value fr_read_pages(fr_builder *b, const fr_paged *paged);
// Adds `piece` at the tensor's end. The call fails past the capacity.
void fr_append_to_pages(fr_builder *b, fr_paged *paged, fr_value piece);
// Whether a scatter into the tensor can be one into the memory.
bool fr_can_scatter_to_pages(const fr_paged *paged, fr_value scatter);
// Does what `scatter` does, with these operands in place of its own.
void fr_scatter_to_pages(fr_builder *b, fr_paged *paged, fr_value scatter,
                         const fr_value *operands);

#endif
