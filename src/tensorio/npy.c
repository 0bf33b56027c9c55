// npy.c: a magic string, a version, a length, a Python dictionary, then the elements.
#include "tensorio/npy.h"

#include "base/dtype.h"
#include "base/report.h"
#include "base/tensor.h"
#include "base/text.h"
#include "base/vec.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char magic[] = "\223NUMPY";
enum { MAGIC_BYTES = 6, VERSION_BYTES = 2, DATA_ALIGNMENT = 64, HIGHEST_RANK = 255 };

static const char opaque_byte[] = "V1"; // for every type that has no code
static const char *const type_codes[] = {
    [FR_BOOL] = "b1", [FR_I8] = "i1",  [FR_I16] = "i2", [FR_I32] = "i4", [FR_I64] = "i8",
    [FR_U8] = "u1",   [FR_U16] = "u2", [FR_U32] = "u4", [FR_U64] = "u8", [FR_F16] = "f2",
    [FR_BF16] = "V2", [FR_F32] = "f4", [FR_F64] = "f8",
};

typedef struct {
  fr_arena *arena;
  const char *next;
  const char *type; // such as "<f4"
  bool fortran_order, has_shape;
  FR_VEC(int64_t) shape;
} dictionary;

static bool accept(dictionary *d, const char *token) {
  while (isspace((unsigned char)*d->next)) d->next++;
  if (strncmp(d->next, token, strlen(token)) != 0) return false;
  d->next += strlen(token);
  return true;
}

static const char *parse_string(dictionary *d) {
  if (!accept(d, "'") && !accept(d, "\"")) return NULL;
  const char *start = d->next, *end = strchr(start, start[-1]);
  if (!end) return NULL;
  d->next = end + 1;
  return fr_copy_string(d->arena, start, (size_t)(end - start));
}

static bool parse_shape(dictionary *d) {
  if (d->has_shape || !accept(d, "(")) return false;
  d->has_shape = true;
  while (!accept(d, ")")) {
    if (!isdigit((unsigned char)*d->next) || d->shape.count == HIGHEST_RANK) return false;
    char *end;
    errno = 0;
    int64_t size = strtoll(d->next, &end, 10);
    if (errno) return false;
    FR_PUSH(d->arena, &d->shape, size);
    d->next = end;
    if (!accept(d, ",")) return accept(d, ")");
  }
  return true;
}

static bool parse_entry(dictionary *d) {
  const char *key = parse_string(d);
  if (!key || !accept(d, ":")) return false;
  if (strcmp(key, "shape") == 0) return parse_shape(d);
  if (strcmp(key, "descr") == 0) {
    d->type = parse_string(d);
    return d->type != NULL;
  }
  d->fortran_order = accept(d, "True");
  return strcmp(key, "fortran_order") == 0 && (d->fortran_order || accept(d, "False"));
}

static bool parse_dictionary(dictionary *d) {
  if (!accept(d, "{")) return false;
  while (!accept(d, "}")) {
    if (!parse_entry(d)) return false;
    accept(d, ",");
  }
  return d->type && d->has_shape;
}

static fr_dtype dtype_of(const char *type) {
  if (*type && strchr("<>|=", *type)) type++;
  if (strcmp(type, opaque_byte) == 0 || strcmp(type, "f1") == 0) return FR_U8;
  int dtype = (int)FR_COUNT(type_codes) - 1;
  while (dtype > 0 && strcmp(type_codes[dtype], type) != 0) dtype--;
  return (fr_dtype)dtype;
}

// Where the element with row-major number `index` is when the first axis varies fastest.
static size_t fortran_position(const fr_tensor *tensor, size_t index) {
  size_t position = 0;
  for (int axis = tensor->rank - 1; axis >= 0; axis--) {
    size_t size = (size_t)tensor->shape[axis];
    position = position * size + index % size;
    index /= size;
  }
  return position;
}

static void *convert(fr_arena *arena, const fr_tensor *tensor, bool fortran_order, bool swap) {
  size_t width = fr_dtype_size(tensor->dtype);
  unsigned char *converted = FR_NEW(arena, unsigned char, tensor->bytes);
  for (size_t index = 0; index * width < tensor->bytes; index++) {
    size_t position = fortran_order ? fortran_position(tensor, index) : index;
    const unsigned char *element = (const unsigned char *)tensor->data + position * width;
    for (size_t byte = 0; byte < width; byte++)
      converted[index * width + byte] = element[swap ? width - 1 - byte : byte];
  }
  return converted;
}

// Removes `count` bytes from the front, or returns NULL if there are fewer.
static const unsigned char *take(fr_bytes *rest, size_t count) {
  if (count > rest->size) return NULL;
  *rest = (fr_bytes){rest->data + count, rest->size - count};
  return rest->data - count;
}

static fr_status take_dictionary(dictionary *d, fr_bytes *rest, const char *name,
                                 fr_report *report) {
  const unsigned char *start = take(rest, MAGIC_BYTES + VERSION_BYTES);
  if (!start || memcmp(start, magic, MAGIC_BYTES) != 0)
    return fr_fail(report, FR_INVALID, name, "not a .npy file");
  int version = start[MAGIC_BYTES];
  if (version < 1 || version > 3)
    return fr_fail(report, FR_UNSUPPORTED, name, ".npy version %d is not supported", version);
  fr_dtype length_type = version == 1 ? FR_U16 : FR_U32;
  const unsigned char *field = take(rest, fr_dtype_size(length_type));
  size_t length = field ? (size_t)fr_load_integer(length_type, field, 0) : SIZE_MAX;
  const unsigned char *text = take(rest, length);
  if (!text) return fr_fail(report, FR_INVALID, name, "the .npy header is cut short");
  d->next = fr_copy_string(d->arena, (const char *)text, length);
  return FR_OK;
}

fr_status fr_npy_read(fr_arena *arena, fr_bytes *rest, const char *name, fr_tensor *tensor,
                      fr_report *report) {
  dictionary d = {.arena = arena, .next = ""};
  FR_TRY(take_dictionary(&d, rest, name, report));
  if (!parse_dictionary(&d))
    return fr_fail(report, FR_INVALID, name, "the .npy header does not describe a plain array");
  *tensor = (fr_tensor){.dtype = dtype_of(d.type), .rank = d.shape.count, .shape = d.shape.items};
  if (!tensor->dtype)
    return fr_fail(report, FR_UNSUPPORTED, name, "the element type '%.20s' is not supported",
                   d.type);
  if (fr_tensor_needs(tensor, &tensor->bytes)) tensor->data = (void *)take(rest, tensor->bytes);
  if (!tensor->data)
    return fr_fail(report, FR_INVALID, name, "the file is cut short: %zu bytes cannot hold %s",
                   rest->size, fr_spell_tensor_type(tensor).text);
  bool swap = *d.type == '>';
  if (d.fortran_order || swap) tensor->data = convert(arena, tensor, d.fortran_order, swap);
  return FR_OK;
}

fr_bytes fr_npy_header(fr_arena *arena, const fr_tensor *tensor) {
  enum { LENGTH_AT = MAGIC_BYTES + VERSION_BYTES, DICTIONARY_AT = LENGTH_AT + 2 };
  fr_text text = {.arena = arena};
  fr_append(&text, magic, MAGIC_BYTES);
  fr_append(&text, (const char[]){1, 0, 0, 0}, DICTIONARY_AT - MAGIC_BYTES);
  fr_print(&text, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
           fr_dtype_size(tensor->dtype) == 1 ? '|' : '<',
           tensor->dtype < FR_COUNT(type_codes) ? type_codes[tensor->dtype] : opaque_byte);
  for (int axis = 0; axis < tensor->rank; axis++)
    fr_print(&text, "%s%" PRId64, axis ? ", " : "", tensor->shape[axis]);
  fr_print(&text, "%s), }", tensor->rank == 1 ? "," : "");
  fr_print(&text, "%*s\n", (int)(DATA_ALIGNMENT - 1 - text.length % DATA_ALIGNMENT), "");
  fr_store_integer(FR_U16, text.bytes + LENGTH_AT, 0, (int64_t)text.length - DICTIONARY_AT);
  return (fr_bytes){(const unsigned char *)text.bytes, text.length};
}
