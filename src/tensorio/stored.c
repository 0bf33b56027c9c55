// stored.c: tells the formats apart, and has what their readers share.
#include "tensorio/stored.h"

#include "base/bits.h"
#include "base/dtype.h"
#include "base/integer.h"
#include "base/report.h"

#include <string.h>

static bool has_at(fr_bytes file, size_t offset, const char *magic) {
  return file.size >= offset + strlen(magic) &&
         memcmp(file.data + offset, magic, strlen(magic)) == 0;
}

fr_status fr_read_tensor_file(const fr_tensor_file *file) {
  fr_bytes bytes = file->bytes;
  if (has_at(bytes, 0, "IRPA")) return fr_read_irpa(file);
  if (has_at(bytes, 0, "GGUF")) return fr_read_gguf(file);
  if (has_at(bytes, sizeof(uint64_t), "{")) return fr_read_safetensors(file);
  const char *hint = "";
  if (has_at(bytes, 0, "version https://git-lfs"))
    hint = "\n  hint: it is a Git LFS pointer; run git lfs pull";
  if (has_at(bytes, 0, "PK\3\4"))
    hint = "\n  hint: write a PyTorch checkpoint with safetensors.torch.save_model";
  return fr_fail(file->report, FR_INVALID, file->name, "%s%s",
                 bytes.size ? "this is not a safetensors, IRPA or GGUF file" : "the file is empty",
                 hint);
}

fr_bytes fr_take_bytes(fr_cursor *cursor, uint64_t count) {
  cursor->is_past_end |= count > cursor->rest.size;
  if (cursor->is_past_end) return (fr_bytes){cursor->rest.data, 0};
  fr_bytes taken = {cursor->rest.data, count};
  if (count) cursor->rest = (fr_bytes){taken.data + count, cursor->rest.size - count};
  return taken;
}

uint64_t fr_take_number(fr_cursor *cursor, size_t width) {
  fr_bytes bytes = fr_take_bytes(cursor, width);
  uint64_t number = 0;
  if (bytes.size) memcpy(&number, bytes.data, bytes.size);
  return number;
}

bool fr_part_of(fr_bytes whole, uint64_t offset, uint64_t size, fr_bytes *part) {
  fr_cursor cursor = {.rest = whole};
  fr_take_bytes(&cursor, offset);
  *part = fr_take_bytes(&cursor, size);
  return !cursor.is_past_end;
}

int64_t fr_element_count(int rank, const int64_t *shape) {
  int64_t count = 1;
  for (int k = 0; k < rank; k++) count = fr_saturating_mul(count, shape[k]);
  return count;
}

uint64_t fr_stored_size(const fr_stored_tensor *tensor) {
  int64_t count = fr_element_count(tensor->rank, tensor->shape);
  if (count == INT64_MAX) return INT64_MAX;
  if (tensor->blocks)
    return (uint64_t)fr_saturating_mul(count / tensor->blocks->values, tensor->blocks->bytes);
  int bits = fr_value_bits(tensor->dtype);
  return bits < 8 ? fr_packed_size((size_t)count, bits)
                  : (uint64_t)fr_saturating_mul(count, bits / 8);
}
