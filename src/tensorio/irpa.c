// irpa.c: IREE's parameter archive. A chain of headers, each with a segment of entries, one of
// names and metadata, and one of data. An entry has a type only if Turbine's metadata gives one.
#include "base/dtype.h"
#include "base/report.h"
#include "tensorio/json.h"
#include "tensorio/stored.h"

#include <inttypes.h>
#include <string.h>

enum { SKIPPED, SPLAT, DATA }; // the kinds of entry
enum { ENTRY_ALIGNMENT = 16, PATTERN_BYTES = 16, HEADER_BYTES = 88 };

typedef struct {
  const fr_tensor_file *file;
  fr_bytes entries, metadata, storage;
  // Entries may share their text, and archives their entries. This keeps the work in proportion.
  uint64_t allowance;
} archive;

static fr_status damaged(const archive *a, const char *part) {
  return fr_fail(a->file->report, FR_INVALID, a->file->name,
                 "the IRPA file is cut short or damaged: %s is out of place", part);
}

// An offset and a length inside `segment`.
static fr_bytes take_range(fr_cursor *cursor, fr_bytes segment) {
  uint64_t offset = fr_take_number(cursor, 8), size = fr_take_number(cursor, 8);
  fr_bytes part = {segment.data, 0};
  if (size && !fr_part_of(segment, offset, size, &part)) cursor->is_past_end = true;
  return part;
}

static fr_dtype dtype_called(const char *name) {
  static const char *const names[] = {
      [FR_BOOL] = "bool",
      [FR_I8] = "int8",
      [FR_I16] = "int16",
      [FR_I32] = "int32",
      [FR_I64] = "int64",
      [FR_U8] = "uint8",
      [FR_U16] = "uint16",
      [FR_U32] = "uint32",
      [FR_U64] = "uint64",
      [FR_F16] = "float16",
      [FR_BF16] = "bfloat16",
      [FR_F32] = "float32",
      [FR_F64] = "float64",
      [FR_F8E4M3FN] = "float8_e4m3fn",
      [FR_F8E4M3FNUZ] = "float8_e4m3fnuz",
      [FR_F8E5M2] = "float8_e5m2",
      [FR_F8E5M2FNUZ] = "float8_e5m2fnuz",
  };
  for (size_t i = 0; i < FR_COUNT(names); i++)
    if (names[i] && strcmp(names[i], name) == 0) return (fr_dtype)i;
  return 0;
}

// Metadata is free in form, so any that is not understood leaves the tensor as plain bytes.
static void read_type(fr_arena *arena, fr_bytes metadata, fr_stored_tensor *tensor) {
  static const char mark[] = "PYTORCH:";
  fr_cursor cursor = {.rest = metadata};
  fr_bytes start = fr_take_bytes(&cursor, strlen(mark));
  if (cursor.is_past_end || memcmp(start.data, mark, start.size) != 0) return;
  const fr_json *facts = fr_json_read(arena, cursor.rest);
  const fr_json *type = fr_json_member(facts, "dtype", FR_JSON_STRING);
  int64_t shape[FR_HIGHEST_STORED_RANK];
  fr_stored_tensor typed = *tensor;
  if (!type) return;
  typed.dtype = dtype_called(type->string);
  if (!typed.dtype || !fr_json_counts(fr_json_member(facts, "shape", FR_JSON_ARRAY),
                                      FR_HIGHEST_STORED_RANK, shape, &typed.rank))
    return;
  typed.type_name = type->string;
  typed.shape = FR_COPY(arena, int64_t, shape, typed.rank);
  if (fr_stored_size(&typed) == typed.data.size) *tensor = typed;
}

static fr_status read_entry(archive *a, fr_cursor entry) {
  const fr_tensor_file *file = a->file;
  uint64_t kind = fr_take_number(&entry, 4);
  if (kind == SKIPPED) return FR_OK;
  fr_take_number(&entry, 8); // flags
  fr_bytes name = take_range(&entry, a->metadata), metadata = take_range(&entry, a->metadata);
  fr_take_number(&entry, 8); // alignment
  if (__builtin_sub_overflow(a->allowance, name.size + metadata.size, &a->allowance))
    return damaged(a, "a name");
  fr_stored_tensor tensor = {fr_copy_string(file->arena, (const char *)name.data, name.size),
                             .file = file->name};
  if (kind == DATA) {
    tensor.data = take_range(&entry, a->storage);
  } else if (kind == SPLAT) {
    tensor.data.size = fr_take_number(&entry, 8);
    fr_bytes room = fr_take_bytes(&entry, PATTERN_BYTES);
    entry.is_past_end |= !fr_part_of(room, 0, fr_take_number(&entry, 1), &tensor.pattern) ||
                         tensor.pattern.size == 0;
  } else {
    tensor.type_name = "a reference to another file";
  }
  if (entry.is_past_end) return damaged(a, fr_format(file->arena, "tensor '%s'", tensor.name));
  if (!tensor.type_name) read_type(file->arena, metadata, &tensor);
  FR_PUSH(file->arena, file->tensors, tensor);
  return FR_OK;
}

static fr_status read_entries(archive *a, uint64_t count) {
  for (uint64_t offset = 0; count > 0; count--) {
    fr_cursor entry = {.rest = a->entries};
    fr_take_bytes(&entry, offset);
    uint64_t size = fr_take_number(&entry, 8);
    if (size < ENTRY_ALIGNMENT || !fr_part_of(entry.rest, 0, size - 8, &entry.rest) ||
        __builtin_sub_overflow(a->allowance, size, &a->allowance))
      return damaged(a, "an entry");
    FR_TRY(read_entry(a, entry));
    offset += (size + ENTRY_ALIGNMENT - 1) / ENTRY_ALIGNMENT * ENTRY_ALIGNMENT;
  }
  return FR_OK;
}

fr_status fr_read_irpa(const fr_tensor_file *file) {
  archive a = {file, .allowance = 8 * (uint64_t)file->bytes.size};
  for (fr_cursor chain = {.rest = file->bytes};;) {
    fr_cursor header = chain;
    fr_bytes magic = fr_take_bytes(&header, 4);
    uint64_t major = fr_take_number(&header, 2);
    fr_take_bytes(&header, 2 + 8); // the minor version and the header's size
    uint64_t next = fr_take_number(&header, 8);
    fr_take_number(&header, 8); // flags
    uint64_t count = fr_take_number(&header, 8);
    if (major > 0)
      return fr_fail(file->report, FR_UNSUPPORTED, file->name,
                     "the IRPA file has version %" PRIu64 ", and only version 0 is supported",
                     major);
    a.entries = take_range(&header, chain.rest);
    a.metadata = take_range(&header, chain.rest);
    a.storage = take_range(&header, chain.rest);
    if (header.is_past_end || memcmp(magic.data, "IRPA", 4) != 0 || (next && next < HEADER_BYTES))
      return damaged(&a, "a header or a segment");
    FR_TRY(read_entries(&a, count));
    if (next == 0) return FR_OK;
    fr_take_bytes(&chain, next);
  }
}
