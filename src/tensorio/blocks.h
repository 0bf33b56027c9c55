// blocks.h: GGUF's quantised types, in which a block of values along the last axis shares scales.
#ifndef FR_TENSORIO_BLOCKS_H
#define FR_TENSORIO_BLOCKS_H

enum { FR_LONGEST_BLOCK = 256 };

typedef struct {
  const char *name;
  int values, bytes; // in one block
  void (*decode)(const unsigned char *block, float *values);
  // If not 0, a block is an f16 scale and then integers of this many bits that it multiplies:
  // signed bytes, or nibbles that are 8 too high, of which the low ones come first.
  int plain_bits;
} fr_block_format;

// NULL if there is no such format, or Ferrule cannot decode it.
const fr_block_format *fr_block_format_called(const char *name);

#endif
