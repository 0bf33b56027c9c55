// gguf.c: versions 2 and 3. Keys, of which only the alignment matters here; a list of tensors, with
// their sizes innermost first; then the data.
#include "base/integer.h"
#include "base/report.h"
#include "tensorio/stored.h"

#include <inttypes.h>
#include <string.h>

enum { U32 = 4, STRING = 8, ARRAY = 9 }; // types of a key's value
enum { USUAL_ALIGNMENT = 32, DEEPEST_ARRAY = 8 };

// A type with neither a dtype nor a block format is refused by name, when a model asks for it.
static const struct {
  const char *name;
  fr_dtype dtype;
} types[] = {
    [0] = {"F32", FR_F32},     [1] = {"F16", FR_F16},      [2] = {.name = "Q4_0"},
    [3] = {.name = "Q4_1"},    [6] = {.name = "Q5_0"},     [7] = {.name = "Q5_1"},
    [8] = {.name = "Q8_0"},    [9] = {.name = "Q8_1"},     [10] = {.name = "Q2_K"},
    [11] = {.name = "Q3_K"},   [12] = {.name = "Q4_K"},    [13] = {.name = "Q5_K"},
    [14] = {.name = "Q6_K"},   [15] = {.name = "Q8_K"},    [16] = {.name = "IQ2_XXS"},
    [17] = {.name = "IQ2_XS"}, [18] = {.name = "IQ3_XXS"}, [19] = {.name = "IQ1_S"},
    [20] = {.name = "IQ4_NL"}, [21] = {.name = "IQ3_S"},   [22] = {.name = "IQ2_S"},
    [23] = {.name = "IQ4_XS"}, [24] = {"I8", FR_I8},       [25] = {"I16", FR_I16},
    [26] = {"I32", FR_I32},    [27] = {"I64", FR_I64},     [28] = {"F64", FR_F64},
    [29] = {.name = "IQ1_M"},  [30] = {"BF16", FR_BF16},   [34] = {.name = "TQ1_0"},
    [35] = {.name = "TQ2_0"},  [39] = {.name = "MXFP4"},
};

static fr_bytes take_string(fr_cursor *cursor) {
  return fr_take_bytes(cursor, fr_take_number(cursor, 8));
}

// A value of an unknown type has no known end, so it counts as running past that of the file.
static void skip_values(fr_cursor *cursor, uint64_t type, uint64_t count, int depth) {
  static const unsigned char widths[] = {1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};
  cursor->is_past_end |=
      type >= FR_COUNT(widths) || depth > DEEPEST_ARRAY || count > cursor->rest.size;
  if (cursor->is_past_end) return;
  fr_take_bytes(cursor, count * widths[type]);
  for (; type == STRING && count > 0 && !cursor->is_past_end; count--) take_string(cursor);
  for (; type == ARRAY && count > 0 && !cursor->is_past_end; count--) {
    uint64_t item_type = fr_take_number(cursor, 4);
    skip_values(cursor, item_type, fr_take_number(cursor, 8), depth + 1);
  }
}

// Returns the alignment of the data.
static int64_t read_keys(fr_cursor *cursor, uint64_t count) {
  static const char wanted[] = "general.alignment";
  int64_t alignment = USUAL_ALIGNMENT;
  for (; count > 0 && !cursor->is_past_end; count--) {
    fr_bytes key = take_string(cursor);
    uint64_t type = fr_take_number(cursor, 4);
    if (type == U32 && key.size == strlen(wanted) && memcmp(key.data, wanted, key.size) == 0)
      alignment = (int64_t)fr_take_number(cursor, 4);
    else
      skip_values(cursor, type, 1, 0);
  }
  return alignment;
}

typedef struct {
  fr_stored_tensor tensor;
  uint64_t offset;
} listing;

static listing read_listing(const fr_tensor_file *file, fr_cursor *cursor) {
  fr_bytes name = take_string(cursor);
  uint64_t rank = fr_take_number(cursor, 4);
  cursor->is_past_end |= rank > FR_HIGHEST_STORED_RANK;
  fr_stored_tensor tensor = {fr_copy_string(file->arena, (const char *)name.data, name.size),
                             file->name, .rank = cursor->is_past_end ? 0 : (int)rank};
  int64_t *shape = FR_NEW(file->arena, int64_t, tensor.rank);
  for (int k = tensor.rank - 1; k >= 0; k--) {
    shape[k] = (int64_t)fr_take_number(cursor, 8);
    cursor->is_past_end |= shape[k] < 0;
  }
  tensor.shape = shape;
  uint64_t type = fr_take_number(cursor, 4);
  bool is_known = type < FR_COUNT(types) && types[type].name;
  tensor.type_name = is_known ? types[type].name : fr_format(file->arena, "type %" PRIu64, type);
  if (is_known) tensor.dtype = types[type].dtype;
  tensor.blocks = fr_block_format_called(tensor.type_name);
  tensor.is_float_of_any_width =
      tensor.blocks || tensor.dtype == FR_F16 || tensor.dtype == FR_BF16 || tensor.dtype == FR_F32;
  return (listing){tensor, fr_take_number(cursor, 8)};
}

static fr_status add_tensor(const fr_tensor_file *file, listing listed, fr_bytes data) {
  fr_stored_tensor tensor = listed.tensor;
  if (tensor.blocks && (!tensor.rank || tensor.shape[tensor.rank - 1] % tensor.blocks->values))
    return fr_fail(file->report, FR_INVALID, file->name,
                   "the rows of tensor '%s' are not whole blocks of %s", tensor.name,
                   tensor.type_name);
  if ((tensor.dtype || tensor.blocks) &&
      !fr_part_of(data, listed.offset, fr_stored_size(&tensor), &tensor.data))
    return fr_fail(file->report, FR_INVALID, file->name,
                   "tensor '%s' ends past the end of the file: is it cut short?", tensor.name);
  FR_PUSH(file->arena, file->tensors, tensor);
  return FR_OK;
}

fr_status fr_read_gguf(const fr_tensor_file *file) {
  fr_cursor cursor = {.rest = file->bytes};
  fr_take_bytes(&cursor, 4); // the magic
  uint64_t version = fr_take_number(&cursor, 4);
  if (!cursor.is_past_end && version != 2 && version != 3)
    return fr_fail(file->report, FR_UNSUPPORTED, file->name,
                   "the GGUF file has version %" PRIu64
                   ", and only little-endian versions 2 and 3 are supported",
                   version);
  uint64_t count = fr_take_number(&cursor, 8);
  int64_t alignment = read_keys(&cursor, fr_take_number(&cursor, 8));
  FR_VEC(listing) listings = {0};
  for (; count > 0 && !cursor.is_past_end; count--)
    FR_PUSH(file->arena, &listings, read_listing(file, &cursor));
  if (cursor.is_past_end || alignment == 0)
    return fr_fail(file->report, FR_INVALID, file->name, "the GGUF header is cut short or damaged");
  int64_t used = (int64_t)(file->bytes.size - cursor.rest.size);
  fr_take_bytes(&cursor,
                (uint64_t)fr_min64(fr_round_up(used, alignment) - used, (int64_t)cursor.rest.size));
  FR_EACH (listed, &listings) FR_TRY(add_tensor(file, *listed, cursor.rest));
  return FR_OK;
}
