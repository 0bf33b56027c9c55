// patch.h: the part of a convolution's input that one task reads, computed once into scratch. Its
// padding and its fused producers then cost nothing in the loops that slide over it.
#ifndef FR_KERNEL_PATCH_H
#define FR_KERNEL_PATCH_H

#include "kernel/loops.h"

// Scratch with one more axis than `shape`, of at least `row` elements. That is made an odd number
// of cache lines, so that rows do not all meet in a few sets of the cache.
const fr_buffer *fr_gen_rows(fr_gen *g, fr_dtype dtype, fr_shape shape, int64_t row);

// Fills `patch` with these channels of `x`, from `start` on along each other axis. What hangs over
// an edge repeats the last element there. If `in_pairs`, each i32 also gets 2^16 times the channel
// that lies `channels.count` further on.
void fr_fill_patch(fr_reader *r, const fr_buffer *patch, fr_value x, const fr_expr *start,
                   fr_range channels, bool in_pairs);

#endif
