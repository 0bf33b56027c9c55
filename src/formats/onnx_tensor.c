// onnx_tensor.c: reads a TensorProto, whose elements are raw bytes, a typed list or in a file.
#include "base/bits.h"
#include "base/integer.h"
#include "base/report.h"
#include "base/text.h"
#include "formats/onnx_reader.h"

#include <inttypes.h>
#include <string.h>

enum {
  DIMS = 1,
  DATA_TYPE = 2,
  FLOAT_DATA = 4,
  INT32_DATA = 5,
  INT64_DATA = 7,
  NAME = 8,
  RAW_DATA = 9,
  DOUBLE_DATA = 10,
  UINT64_DATA = 11,
  EXTERNAL_DATA = 13,
  DATA_LOCATION = 14,
};

enum { UNDEFINED = 0 }; // the element type that is none

static const struct {
  const char *name;
  fr_dtype dtype;
  uint32_t list; // the field that lists the elements when there are no raw bytes
} element_types[] = {
    [1] = {"float", FR_F32, FLOAT_DATA},
    [2] = {"uint8", FR_U8, INT32_DATA},
    [3] = {"int8", FR_I8, INT32_DATA},
    [4] = {"uint16", FR_U16, INT32_DATA},
    [5] = {"int16", FR_I16, INT32_DATA},
    [6] = {"int32", FR_I32, INT32_DATA},
    [7] = {"int64", FR_I64, INT64_DATA},
    [8] = {.name = "string"},
    [9] = {"bool", FR_BOOL, INT32_DATA},
    [10] = {"float16", FR_F16, INT32_DATA},
    [11] = {"double", FR_F64, DOUBLE_DATA},
    [12] = {"uint32", FR_U32, UINT64_DATA},
    [13] = {"uint64", FR_U64, UINT64_DATA},
    [14] = {.name = "complex64"},
    [15] = {.name = "complex128"},
    [16] = {"bfloat16", FR_BF16, INT32_DATA},
    [17] = {"float8e4m3fn", FR_F8E4M3FN, INT32_DATA},
    [18] = {"float8e4m3fnuz", FR_F8E4M3FNUZ, INT32_DATA},
    [19] = {"float8e5m2", FR_F8E5M2, INT32_DATA},
    [20] = {"float8e5m2fnuz", FR_F8E5M2FNUZ, INT32_DATA},
    [21] = {"uint4", FR_U4, INT32_DATA},
    [22] = {"int4", FR_I4, INT32_DATA},
    [23] = {"float4e2m1", FR_F4E2M1FN, INT32_DATA},
    [24] = {"float8e8m0", FR_F8E8M0FNU, INT32_DATA},
    [25] = {"uint2", FR_U2, INT32_DATA},
    [26] = {"int2", FR_I2, INT32_DATA},
    [27] = {"float6e2m3", FR_F6E2M3FN, INT32_DATA},
    [28] = {"float6e3m2", FR_F6E3M2FN, INT32_DATA},
};

const char *fr_onnx_type_name(int64_t element_type) {
  return (uint64_t)element_type < FR_COUNT(element_types) ? element_types[element_type].name : NULL;
}

fr_dtype fr_onnx_dtype(int64_t element_type) {
  return element_types[fr_onnx_type_name(element_type) ? element_type : UNDEFINED].dtype;
}

// Where the elements are, as far as the message says.
typedef struct {
  fr_bytes raw, location, offset, length;
  bool is_external;
} storage;

static void refuse(fr_onnx_reader *reader, const fr_onnx_tensor *tensor, const char *cause) {
  if (reader->fault.cause) return;
  fr_onnx_stop(reader, fr_fail(reader->report, FR_INVALID, reader->path, "tensor '%s' %s",
                               tensor->name, cause));
}

// A decimal number, which saturates, or -1.
static int64_t parse_count(fr_bytes text) {
  int64_t value = 0;
  for (size_t i = 0; i < text.size; i++) {
    if (text.data[i] < '0' || text.data[i] > '9') return -1;
    value = fr_saturating_add(fr_saturating_mul(value, 10), text.data[i] - '0');
  }
  return value;
}

static fr_bytes external_bytes(fr_onnx_reader *reader, const fr_onnx_tensor *tensor,
                               const storage *place, int64_t needed) {
  const char *location = fr_onnx_string(reader, place->location);
  fr_bytes file = {0};
  fr_status status = fr_map_external(&reader->external, location, &file, reader->report);
  int64_t offset = parse_count(place->offset);
  int64_t length = place->length.size ? parse_count(place->length) : needed;
  if (status != FR_OK)
    fr_onnx_stop(reader, status);
  else if (offset < 0 || length < 0)
    refuse(reader, tensor, "has an offset or a length that is not a number");
  else if ((uint64_t)offset + (uint64_t)length > file.size)
    refuse(reader, tensor,
           fr_format(reader->arena, "ends past the %zu bytes of '%s': is that file cut short?",
                     file.size, location));
  else
    return (fr_bytes){file.data + offset, (size_t)length};
  return (fr_bytes){0};
}

// The elements in the typed list. Floats that come in one piece are used where they lie.
static fr_bytes listed_bytes(fr_onnx_reader *reader, fr_wire message, int64_t element_type,
                             int64_t needed) {
  uint32_t list = element_types[element_type].list;
  size_t width = fr_dtype_size(element_types[element_type].dtype);
  fr_wire_type type = list == FLOAT_DATA    ? FR_WIRE_FIXED32
                      : list == DOUBLE_DATA ? FR_WIRE_FIXED64
                                            : FR_WIRE_VARINT;
  fr_text elements = {.arena = reader->arena};
  for (fr_field field; fr_next_field(&message, &field);) {
    if (field.number != list) continue;
    bool is_whole = field.type == FR_WIRE_BYTES && field.payload.rest.size == (size_t)needed;
    if (type != FR_WIRE_VARINT && is_whole) return field.payload.rest;
    for (uint64_t bits; fr_next_item(&field, type, &bits);)
      fr_append(&elements, &bits, width); // the low bytes; narrow floats come as bit patterns
  }
  return (fr_bytes){(const unsigned char *)fr_text_string(&elements), elements.length};
}

static const void *find_elements(fr_onnx_reader *reader, fr_wire message,
                                 const fr_onnx_tensor *tensor, const storage *place) {
  fr_dtype dtype = fr_onnx_dtype(tensor->element_type);
  int64_t needed = (int64_t)fr_dtype_size(dtype);
  FR_EACH (size, &tensor->dims) needed = fr_saturating_mul(needed, *size);
  // Values below 8 bits come packed, but for 6-bit ones in the typed list.
  int bits = fr_value_bits(dtype);
  size_t count = (size_t)needed;
  bool is_packed = bits < 8 && (bits != 6 || place->is_external || place->raw.size);
  if (is_packed) needed = (int64_t)fr_packed_size(count, bits);
  fr_bytes bytes = place->raw;
  if (place->is_external)
    bytes = external_bytes(reader, tensor, place, needed);
  else if (bytes.size == 0)
    bytes = listed_bytes(reader, message, tensor->element_type, needed);
  if (bytes.size != (size_t)needed)
    refuse(reader, tensor,
           fr_format(reader->arena, "has %zu bytes of data, but its type needs %" PRId64,
                     bytes.size, needed));
  else if (is_packed)
    return fr_spread_bits(reader->arena, bytes.data, count, bits);
  return dtype == FR_BOOL ? fr_plain_bools(reader->arena, bytes.data, bytes.size) : bytes.data;
}

fr_onnx_tensor fr_read_onnx_tensor(fr_onnx_reader *reader, fr_wire message) {
  fr_onnx_tensor tensor = {.name = ""};
  storage place = {0};
  fr_wire rest = message;
  for (fr_field field; fr_next_field(&rest, &field);) {
    if (field.number == NAME) tensor.name = fr_onnx_string(reader, fr_field_bytes(&field));
    if (field.number == DATA_TYPE) tensor.element_type = fr_field_integer(&field);
    if (field.number == RAW_DATA) place.raw = fr_field_bytes(&field);
    if (field.number == DATA_LOCATION) place.is_external = fr_field_integer(&field) == 1;
    if (field.number == EXTERNAL_DATA) {
      fr_onnx_entry(fr_field_message(&field), "location", &place.location);
      fr_onnx_entry(fr_field_message(&field), "offset", &place.offset);
      fr_onnx_entry(fr_field_message(&field), "length", &place.length);
    }
    for (uint64_t size; field.number == DIMS && fr_next_item(&field, FR_WIRE_VARINT, &size);)
      FR_PUSH(reader->arena, &tensor.dims, (int64_t)size);
  }
  FR_EACH (size, &tensor.dims)
    if (*size < 0) refuse(reader, &tensor, "has a negative size");
  tensor.is_external = place.is_external;
  if (place.is_external && reader->may_lack_data &&
      fr_map_external(&reader->external, fr_onnx_string(reader, place.location), &(fr_bytes){0},
                      NULL) != FR_OK)
    return tensor;
  if (!reader->fault.cause && fr_onnx_dtype(tensor.element_type))
    tensor.data = find_elements(reader, message, &tensor, &place);
  return tensor;
}
