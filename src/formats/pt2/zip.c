// zip.c: reads the central directory, which alone has the sizes, with its zip64 extensions.
// Large models need those, and Debian 12's minizip fails on the zip64 archive in the tests.
#include "formats/pt2/zip.h"

#include "base/map.h"
#include "base/vec.h"

#include <stdint.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

enum {
  END_BYTES = 22,
  LOCATOR_BYTES = 20,
  ENTRY_BYTES = 46,
  LOCAL_HEADER_BYTES = 30,
  LONGEST_COMMENT = 0xffff,
  ZIP64_FIELD = 1,
  GREATEST_DEFLATE_RATIO = 1032,
};

typedef struct {
  const char *name;
  uint64_t method, checksum, size, packed_size, header;
  const unsigned char *data; // once it has been read
} member;

struct fr_zip {
  fr_arena *arena;
  fr_bytes file;
  FR_VEC(member *) members;
  fr_map by_name;
};

static bool holds(const fr_zip *zip, uint64_t start, uint64_t length) {
  return start <= zip->file.size && length <= zip->file.size - start;
}

// A little-endian number, or 0 outside the file.
static uint64_t number_at(const fr_zip *zip, uint64_t start, int width) {
  uint64_t value = 0;
  if (!holds(zip, start, (uint64_t)width)) return 0;
  for (int i = width - 1; i >= 0; i--) value = value << 8 | zip->file.data[start + (uint64_t)i];
  return value;
}

static bool has_record(const fr_zip *zip, uint64_t start, const char *mark, uint64_t length) {
  return holds(zip, start, length) && memcmp(zip->file.data + start, mark, strlen(mark)) == 0;
}

// ---- The directory

// The zip64 field has, in this order, those of the three numbers that did not fit into 32 bits.
static void read_wide_numbers(const fr_zip *zip, uint64_t field, uint64_t end, member *entry) {
  while (field < end && number_at(zip, field, 2) != ZIP64_FIELD)
    field += 4 + number_at(zip, field + 2, 2);
  uint64_t *numbers[] = {&entry->size, &entry->packed_size, &entry->header}, next = field + 4;
  for (size_t i = 0; i < FR_COUNT(numbers) && field < end; i++) {
    if (*numbers[i] != UINT32_MAX) continue;
    *numbers[i] = number_at(zip, next, 8);
    next += 8;
  }
}

// Moves `*start` past the entry.
static bool read_entry(fr_zip *zip, uint64_t *start) {
  uint64_t at = *start, name_length = number_at(zip, at + 28, 2);
  if (!has_record(zip, at, "PK\1\2", ENTRY_BYTES + name_length)) return false;
  member *entry = FR_NEW(zip->arena, member, 1);
  *entry = (member){
      .name =
          fr_copy_string(zip->arena, (const char *)zip->file.data + at + ENTRY_BYTES, name_length),
      .method = number_at(zip, at + 10, 2),
      .checksum = number_at(zip, at + 16, 4),
      .packed_size = number_at(zip, at + 20, 4),
      .size = number_at(zip, at + 24, 4),
      .header = number_at(zip, at + 42, 4),
  };
  uint64_t fields = at + ENTRY_BYTES + name_length, comment = fields + number_at(zip, at + 30, 2);
  read_wide_numbers(zip, fields, comment, entry);
  FR_PUSH(zip->arena, &zip->members, entry);
  fr_map_put_name(zip->arena, &zip->by_name, entry->name, entry);
  *start = comment + number_at(zip, at + 32, 2);
  return true;
}

static bool read_directory(fr_zip *zip, uint64_t end) {
  uint64_t count = number_at(zip, end + 10, 2), start = number_at(zip, end + 16, 4);
  if (has_record(zip, end - LOCATOR_BYTES, "PK\6\7", LOCATOR_BYTES)) {
    uint64_t wide_end = number_at(zip, end - LOCATOR_BYTES + 8, 8);
    count = number_at(zip, wide_end + 32, 8);
    start = number_at(zip, wide_end + 48, 8);
  }
  while (count > 0 && read_entry(zip, &start)) count--;
  return count == 0;
}

fr_zip *fr_open_zip(fr_arena *arena, fr_bytes file) {
  fr_zip *zip = FR_NEW(arena, fr_zip, 1);
  *zip = (fr_zip){arena, .file = file};
  for (size_t comment = 0; comment <= LONGEST_COMMENT && comment + END_BYTES <= file.size;
       comment++) {
    uint64_t end = file.size - END_BYTES - comment;
    if (has_record(zip, end, "PK\5\6", END_BYTES) && number_at(zip, end + 20, 2) == comment)
      return read_directory(zip, end) ? zip : NULL;
  }
  return NULL;
}

const char *fr_member_name(const fr_zip *zip, int number) {
  return number < zip->members.count ? zip->members.items[number]->name : NULL;
}

const char *fr_find_member(const fr_zip *zip, const char *suffix) {
  FR_EACH (entry, &zip->members) {
    const char *name = (*entry)->name;
    if (strlen(name) >= strlen(suffix) && strcmp(name + strlen(name) - strlen(suffix), suffix) == 0)
      return name;
  }
  return NULL;
}

// ---- Members

// As much as zlib takes at once.
static uInt portion(uint64_t left) { return left < UINT32_MAX ? (uInt)left : UINT32_MAX; }

static const unsigned char *inflated(fr_arena *arena, const member *entry,
                                     const unsigned char *packed) {
  if (entry->method != Z_DEFLATED || entry->size / GREATEST_DEFLATE_RATIO > entry->packed_size)
    return NULL;
  unsigned char *data = fr_allocate(arena, entry->size + 1, 1);
  z_stream stream = {.next_in = packed, .next_out = data};
  int status = inflateInit2(&stream, -MAX_WBITS);
  while (status == Z_OK) {
    stream.avail_in = portion(entry->packed_size - stream.total_in);
    stream.avail_out = portion(entry->size + 1 - stream.total_out);
    status = inflate(&stream, Z_NO_FLUSH);
  }
  bool is_whole = status == Z_STREAM_END && stream.total_out == entry->size;
  inflateEnd(&stream);
  return is_whole ? data : NULL;
}

static const unsigned char *contents_of(const fr_zip *zip, const member *entry, bool verifies) {
  if (!has_record(zip, entry->header, "PK\3\4", LOCAL_HEADER_BYTES)) return NULL;
  uint64_t start = entry->header + LOCAL_HEADER_BYTES + number_at(zip, entry->header + 26, 2) +
                   number_at(zip, entry->header + 28, 2);
  if (!holds(zip, start, entry->packed_size)) return NULL;
  const unsigned char *data = zip->file.data + start;
  bool is_stored = entry->method == 0 && entry->size == entry->packed_size;
  if (is_stored && !verifies) return data;
  if (!is_stored) data = inflated(zip->arena, entry, data);
  return data && crc32_z(0, data, entry->size) == entry->checksum ? data : NULL;
}

bool fr_read_member(fr_zip *zip, const char *name, bool verifies, fr_bytes *bytes) {
  member *entry = fr_map_get_name(&zip->by_name, name);
  if (!entry) return false;
  if (!entry->data) entry->data = contents_of(zip, entry, verifies);
  *bytes = (fr_bytes){entry->data, entry->size};
  return entry->data != NULL;
}
