// safetensors.c: the length of a JSON header, the header, then the data.
#include "base/map.h"
#include "base/report.h"
#include "tensorio/json.h"
#include "tensorio/stored.h"

#include <inttypes.h>
#include <string.h>

enum { LONGEST_HEADER = 100000000 }; // the format's own limit

static const char metadata_key[] = "__metadata__";

static fr_dtype dtype_called(const char *name) {
  static const struct {
    const char *name;
    fr_dtype dtype;
  } types[] = {
      {"BOOL", FR_BOOL},         {"I8", FR_I8},
      {"I16", FR_I16},           {"I32", FR_I32},
      {"I64", FR_I64},           {"U8", FR_U8},
      {"U16", FR_U16},           {"U32", FR_U32},
      {"U64", FR_U64},           {"F16", FR_F16},
      {"BF16", FR_BF16},         {"F32", FR_F32},
      {"F64", FR_F64},           {"F8_E4M3", FR_F8E4M3FN},
      {"F8_E5M2", FR_F8E5M2},    {"F8_E4M3FNUZ", FR_F8E4M3FNUZ},
      {"F8_E8M0", FR_F8E8M0FNU}, {"F8_E5M2FNUZ", FR_F8E5M2FNUZ},
      {"F4", FR_F4E2M1FN},
  };
  for (size_t i = 0; i < FR_COUNT(types); i++)
    if (strcmp(types[i].name, name) == 0) return types[i].dtype;
  return 0;
}

static fr_status read_entry(const fr_tensor_file *file, const fr_json *entry, fr_bytes data) {
  const fr_json *type = fr_json_member(entry, "dtype", FR_JSON_STRING);
  int64_t shape[FR_HIGHEST_STORED_RANK + 1], range[2];
  int rank, ends;
  if (!type ||
      !fr_json_counts(fr_json_member(entry, "shape", FR_JSON_ARRAY), FR_HIGHEST_STORED_RANK, shape,
                      &rank) ||
      !fr_json_counts(fr_json_member(entry, "data_offsets", FR_JSON_ARRAY), 2, range, &ends) ||
      ends != 2 || range[1] < range[0])
    return fr_fail(file->report, FR_INVALID, file->name,
                   "tensor '%s' has no valid dtype, shape and data_offsets", entry->key);
  fr_stored_tensor tensor = {entry->key, file->name, .type_name = type->string,
                             .dtype = dtype_called(type->string)};
  if (strcmp(type->string, "C64") == 0) { // as everywhere, with one more axis for the two parts
    tensor.dtype = FR_F32;
    shape[rank++] = 2;
  }
  tensor.rank = rank;
  tensor.shape = FR_COPY(file->arena, int64_t, shape, rank);
  if (!fr_part_of(data, (uint64_t)range[0], (uint64_t)(range[1] - range[0]), &tensor.data))
    return fr_fail(file->report, FR_INVALID, file->name,
                   "tensor '%s' ends past the end of the file: is it cut short?", tensor.name);
  if (tensor.dtype && tensor.data.size != fr_stored_size(&tensor))
    return fr_fail(file->report, FR_INVALID, file->name,
                   "tensor '%s' has %zu bytes of data, but its type needs %" PRIu64, tensor.name,
                   tensor.data.size, fr_stored_size(&tensor));
  FR_PUSH(file->arena, file->tensors, tensor);
  return FR_OK;
}

// Of tied weights, save_model stores one, and the metadata maps each other's name to its name.
static void add_tied_tensors(const fr_tensor_file *file, const fr_json *metadata, int first) {
  fr_map by_name = {0};
  for (int i = first; i < file->tensors->count; i++)
    fr_map_put_name(file->arena, &by_name, file->tensors->items[i].name, &file->tensors->items[i]);
  for (const fr_json *note = metadata->first; note; note = note->next) {
    const fr_stored_tensor *kept = note->string ? fr_map_get_name(&by_name, note->string) : NULL;
    if (!kept || fr_map_get_name(&by_name, note->key)) continue;
    fr_stored_tensor tied = *kept;
    tied.name = note->key;
    FR_PUSH(file->arena, file->tensors, tied);
  }
}

fr_status fr_read_safetensors(const fr_tensor_file *file) {
  fr_cursor cursor = {.rest = file->bytes};
  fr_bytes text = fr_take_bytes(&cursor, fr_take_number(&cursor, sizeof(uint64_t)));
  if (cursor.is_past_end)
    return fr_fail(file->report, FR_INVALID, file->name,
                   "the safetensors header ends past the end of the file: is it cut short?");
  const fr_json *header = text.size <= LONGEST_HEADER ? fr_json_read(file->arena, text) : NULL;
  if (!header || header->kind != FR_JSON_OBJECT)
    return fr_fail(file->report, FR_INVALID, file->name,
                   "the safetensors header is not a JSON object of at most 100 MB");
  int first = file->tensors->count;
  for (const fr_json *entry = header->first; entry; entry = entry->next)
    if (strcmp(entry->key, metadata_key) != 0) FR_TRY(read_entry(file, entry, cursor.rest));
  const fr_json *metadata = fr_json_member(header, metadata_key, FR_JSON_OBJECT);
  if (metadata) add_tied_tensors(file, metadata, first);
  return FR_OK;
}
