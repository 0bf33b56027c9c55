// bytes.c: changes that know no format, and what all mutators share.
#include "fuzz/mutators/mutators.h"

#include <string.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

size_t fuzz_choose(fuzz_mutation *m, size_t count) {
  m->random = m->random * 6364136223846793005U + 1442695040888963407U;
  return count ? (size_t)(m->random >> 33) % count : 0;
}

int64_t fuzz_edge_number(fuzz_mutation *m) {
  static const int powers[] = {4, 5, 8, 16, 24, 31, 32, 47, 48, 61, 62, 63};
  if (fuzz_choose(m, 2)) return (int64_t)fuzz_choose(m, 9) - 2;
  uint64_t number = (uint64_t)1 << powers[fuzz_choose(m, FR_COUNT(powers))];
  number += fuzz_choose(m, 3) - 1;
  return (int64_t)(fuzz_choose(m, 4) ? number : -number);
}

fr_bytes fuzz_bytes_of(const fr_text *text) {
  return (fr_bytes){(const unsigned char *)fr_text_string(text), text->length};
}

fr_bytes fuzz_replace(fuzz_mutation *m, fr_bytes whole, fr_bytes part, fr_bytes replacement) {
  fr_text text = {.arena = m->arena};
  size_t before = (size_t)(part.data - whole.data);
  fr_append(&text, whole.data, before);
  fr_append(&text, replacement.data, replacement.size);
  fr_append(&text, part.data + part.size, whole.size - before - part.size);
  return fuzz_bytes_of(&text);
}

fr_bytes fuzz_repeat(fuzz_mutation *m, fr_bytes part) {
  if (part.size > 32 || fuzz_choose(m, 2)) return part;
  fr_text text = {.arena = m->arena};
  for (size_t count = 10 + fuzz_choose(m, fuzz_choose(m, 2) ? 8 : 30); count > 0; count--)
    fr_append(&text, part.data, part.size);
  return fuzz_bytes_of(&text);
}

fr_bytes fuzz_mutate_bytes(fuzz_mutation *m, fr_bytes file, fr_bytes donor) {
  (void)donor;
  size_t room = file.size + 32;
  unsigned char *copy = FR_NEW(m->arena, unsigned char, room);
  if (file.size) memcpy(copy, file.data, file.size);
  return (fr_bytes){copy, LLVMFuzzerMutate(copy, file.size, room)};
}

// For tables of little-endian numbers: sets one, and moves nothing.
fr_bytes fuzz_mutate_words(fuzz_mutation *m, fr_bytes file, fr_bytes donor) {
  size_t width = fuzz_choose(m, 2) ? 4 : 8;
  if (file.size < width || !fuzz_choose(m, 3)) return fuzz_mutate_bytes(m, file, donor);
  int64_t number = fuzz_edge_number(m);
  fr_bytes word = {file.data + width * fuzz_choose(m, file.size / width), width};
  return fuzz_replace(m, file, word, (fr_bytes){(const unsigned char *)&number, width});
}
