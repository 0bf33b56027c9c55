// packed.h: numbers of a few bits, kept side by side in i32 words. The graph unpacks them with
// ordinary ops, which any generator and the reference can run. This file writes those ops and
// recognises them, so that fusion never stores their results and a matmul can take whole words.
//
// Along one axis the numbers come in blocks, each of w words. Number e of a block is field e / w of
// word e % w. So a word of narrow numbers, shifted and masked, lines up with one of wider numbers.
#ifndef FR_GRAPH_PACKED_H
#define FR_GRAPH_PACKED_H

#include "graph/builder.h"

// An f32 tensor whose elements are (code - zero) * scale + minimum. Each part has its shape.
typedef struct {
  fr_value words; // a view that gives the word which holds each code
  fr_dtype code;  // its width, and whether it is signed
  int axis, block;
  fr_value zero;           // i32 within i16's range, or NULL
  fr_value scale, minimum; // f32, or NULL
} fr_packed;

static inline int fr_words_in_block(const fr_packed *p) {
  return p->block * fr_value_bits(p->code) / 32;
}

// Stores i32 `codes`, whose axis is a whole number of blocks, and sets `p->words`.
void fr_pack_codes(fr_builder *b, fr_value codes, fr_packed *p);
// The i32 sum of each block's codes, stored.
fr_value fr_sum_codes(fr_builder *b, const fr_packed *p);
fr_value fr_unpack(fr_builder *b, const fr_packed *p);

// Whether `x` is what fr_unpack gives, with no step stored. `is_stored` is by id, and may be NULL.
bool fr_read_packed(fr_value x, const bool *is_stored, fr_packed *p);
// Sets `is_step`, by id, for the nodes that unpack `x`, if it is packed.
void fr_mark_unpacking(fr_value x, bool *is_step);

// Whether `x` stays the same within each run of `length` along the axis.
bool fr_is_level(fr_value x, int axis, int64_t length);
// Whether all parts of `p` but its codes do, within each block.
bool fr_has_level_blocks(const fr_packed *p);

#endif
