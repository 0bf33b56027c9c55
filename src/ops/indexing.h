// indexing.h: ops that read or write at places that a tensor gives, and tensors made of positions.
// A negative index counts from the end, and one that is still out of range fails the call.
#ifndef FR_OPS_INDEXING_H
#define FR_OPS_INDEXING_H

#include "ops/shapes.h"

// Integer indices as i64, with the negative ones moved up by `size`.
fr_value fr_wrap_indices(fr_builder *b, fr_value indices, fr_expr size);

// out[a..., i..., c...] = x[a..., indices[i...], c...]
fr_value fr_take(fr_builder *b, fr_value x, int axis, fr_value indices);
// out[a..., i, c...] = x[a..., indices[a..., i, c...], c...]
fr_value fr_take_along(fr_builder *b, fr_value x, int axis, fr_value indices);
// The last axis of `indices` holds an index for each of the axes of x that follow `batch` shared
// ones: out[n..., i..., c...] = x[n..., indices[n..., i..., :], c...]
fr_value fr_take_tuples(fr_builder *b, fr_value x, fr_value indices, int batch);
// These write `updates` to the places that those two read.
fr_value fr_put_along(fr_builder *b, fr_value x, int axis, fr_value indices, fr_value updates,
                      fr_combine combine);
fr_value fr_put_tuples(fr_builder *b, fr_value x, fr_value indices, fr_value updates,
                       fr_combine combine);

// Reverses the first `lengths` elements along an axis. The lengths broadcast to x.
fr_value fr_reverse_prefixes(fr_builder *b, fr_value x, int axis, fr_value lengths);

// The row-major position of each element of a shape.
fr_value fr_flat_positions(fr_builder *b, const fr_shape *shape);
// start, start + step... up to but not including `end`. All three are scalars of one type.
fr_value fr_range(fr_builder *b, fr_value start, fr_value end, fr_value step);
// A bool matrix that holds where low <= column - row <= high. Either bound may be NULL.
fr_value fr_band(fr_builder *b, fr_expr rows, fr_expr columns, fr_expr low, fr_expr high);
// A bool tensor with a new axis of size `depth`, which holds where the position equals the index.
fr_value fr_one_hot(fr_builder *b, fr_value indices, int axis, fr_expr depth);

// The row-major positions of the elements that are not zero, as a vector.
fr_value fr_nonzero_positions(fr_builder *b, fr_value x);
// Their indices, as [rank, count].
fr_value fr_nonzero(fr_builder *b, fr_value x);

#endif
