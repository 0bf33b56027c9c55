// blocks.h: weights that are quantised block by block, and packed into bytes.
#ifndef FR_OPS_BLOCKS_H
#define FR_OPS_BLOCKS_H

#include "ops/shapes.h"

// The first `count` fields of 1, 2, 4 or 8 bits along the last axis of a u8 tensor, as u8. The
// lowest fields of a run of `run` bytes come first, then the next lowest, and then the next run.
fr_value fr_unpack_fields(fr_builder *b, fr_value bytes, int bits, int run, fr_expr count);

// One of ggml's layouts, as GGUF files hold them.
typedef struct {
  const char *name; // "q4_0"
  int elements, bytes;
  // From u8[blocks, bytes] to f32[blocks, elements].
  fr_value (*decode)(fr_builder *b, fr_value blocks);
} fr_block_format;

// NULL for an unknown name, and for the layouts that need a codebook of vectors, such as "iq2_xs".
const fr_block_format *fr_find_block_format(const char *name);

#endif
