// stored.h: the named tensors in a safetensors, IRPA or GGUF file. Reading one touches only its
// table of contents, and is safe on any bytes.
#ifndef FR_TENSORIO_STORED_H
#define FR_TENSORIO_STORED_H

#include "base/file.h"
#include "tensorio/blocks.h"

#include <ferrule/tensor.h>

enum { FR_HIGHEST_STORED_RANK = 64 };

typedef struct {
  const char *name;
  const char *file;
  const char *stamp;     // if it is mapped from a file, something that changes whenever that does
  const char *type_name; // NULL if the file gives no type, and then it gives no shape either
  // Of the elements. It is 0 for blocks, and for a type that Ferrule cannot read.
  fr_dtype dtype;
  const fr_block_format *blocks; // or NULL
  bool is_float_of_any_width;    // its type is only how it is stored, and it serves for any float
  int rank;
  const int64_t *shape;
  // Inside the file. With a dtype or blocks, it has the size that the shape calls for, with values
  // of fewer than 8 bits end to end.
  fr_bytes data;
  fr_bytes pattern; // if not empty, the data is this over and over, and has a size but no address
} fr_stored_tensor;

typedef FR_VEC(fr_stored_tensor) fr_stored_tensors;

// A file being read.
typedef struct {
  fr_arena *arena;
  fr_bytes bytes;
  const char *name; // it must last as long as the tensors
  fr_stored_tensors *tensors;
  fr_report *report;
} fr_tensor_file;

// Adds the tensors of a file, whose format is known by its content.
fr_status fr_read_tensor_file(const fr_tensor_file *file);

// ---- For the formats

fr_status fr_read_safetensors(const fr_tensor_file *file);
fr_status fr_read_irpa(const fr_tensor_file *file);
fr_status fr_read_gguf(const fr_tensor_file *file);

// Reads numbers and ranges. Going past the end gives zeros, and is remembered.
typedef struct {
  fr_bytes rest;
  bool is_past_end;
} fr_cursor;

fr_bytes fr_take_bytes(fr_cursor *cursor, uint64_t count);
uint64_t fr_take_number(fr_cursor *cursor, size_t width); // little-endian, of up to 8 bytes
// Whether `whole` has a part at this place, and which.
bool fr_part_of(fr_bytes whole, uint64_t offset, uint64_t size, fr_bytes *part);
// The bytes that a tensor with a dtype or blocks takes. It saturates.
uint64_t fr_stored_size(const fr_stored_tensor *tensor);
// The product of some sizes, none negative. It saturates.
int64_t fr_element_count(int rank, const int64_t *shape);

#endif
