// elements.c: the elements of constant tensors: lists, hex strings and resource blobs.
// Hex is most of a large file. Reading only finds where each string ends, and a string is decoded
// when first asked for. Both hand the text's pages back as they go.
#include "formats/mlir/parser.h"

#include "base/bits.h"
#include "base/integer.h"
#include "base/report.h"

#include <inttypes.h>
#include <string.h>

enum {
  PIECE_BYTES = 4 << 20, // of text that is held at a time
  BLOCK_BYTES = 256,     // that are decoded together, in a loop that compilers vectorise
  ALIGNMENT_DIGITS = 8,  // that start a resource blob, and are no part of its data
};

typedef struct {
  fr_bytes digits;
  const unsigned char *decoded; // or NULL until it is asked for
} hex_string;

// One of these is set, unless the type is one that Ferrule lacks.
struct fr_mlir_literal {
  fr_mlir_elements elements;
  hex_string *hex;
  const char *resource;
};

// It saturates.
static int64_t element_count(const fr_mlir_type *type) {
  int64_t count = 1;
  FR_EACH (size, &type->sizes) count = fr_saturating_mul(count, *size);
  return count;
}

// ---- Reading

static hex_string *parse_hex_string(fr_mlir_parser *p) {
  const unsigned char *start = (const unsigned char *)p->cursor.at + strlen("\"0x");
  size_t left = (size_t)((const unsigned char *)p->end - start), length = 0;
  for (const unsigned char *quote = NULL; !quote;) {
    fr_bytes piece = {start + length, left - length < PIECE_BYTES ? left - length : PIECE_BYTES};
    if (piece.size == 0) fr_mlir_syntax_error(p, "the file ends inside this string");
    quote = memchr(piece.data, '"', piece.size);
    if (quote) piece.size = (size_t)(quote - piece.data);
    fr_release_pages(p->arena, piece);
    length += piece.size;
  }
  if (length % 2) fr_mlir_syntax_error(p, "this string has an odd number of hex digits");
  fr_mlir_advance(p, strlen("\"0x\"") + length);
  return FR_COPY(p->arena, hex_string, (&(hex_string){.digits = {start, length}}), 1);
}

static fr_mlir_attribute *parse_tensor_type(fr_mlir_parser *p, struct fr_mlir_literal literal) {
  fr_mlir_attribute *attribute = fr_mlir_new_attribute(p, FR_MLIR_ELEMENTS);
  attribute->literal = FR_COPY(p->arena, struct fr_mlir_literal, &literal, 1);
  fr_mlir_expect(p, ":");
  fr_mlir_cursor start = p->cursor;
  attribute->type = fr_mlir_parse_type(p);
  bool is_static = attribute->type->kind == FR_MLIR_TENSOR_TYPE && attribute->type->has_rank;
  FR_EACH (size, &attribute->type->sizes) is_static &= *size != FR_MLIR_DYNAMIC;
  if (is_static) return attribute;
  p->cursor = start;
  fr_mlir_expected(p, "a tensor type with a static shape");
}

static void parse_element(fr_mlir_parser *p, fr_dtype dtype, void *data, size_t index) {
  bool is_true = fr_mlir_accept(p, "true");
  fr_mlir_number number = is_true || fr_mlir_accept(p, "false")
                              ? (fr_mlir_number){.integer = is_true, .number = is_true}
                              : fr_mlir_parse_number(p);
  fr_mlir_store_number(p, number, dtype, data, index);
}

// Reads the part of a nested list that spans the axes from `axis` on.
static void parse_list(fr_mlir_parser *p, const fr_mlir_type *type, int axis, void *data,
                       size_t *index) {
  if (axis == type->sizes.count) {
    parse_element(p, type->dtype, data, (*index)++);
    return;
  }
  int64_t size = type->sizes.items[axis], count = 0;
  fr_mlir_descend(p);
  FR_MLIR_LIST (p, "[", "]") {
    if (++count > size) break;
    parse_list(p, type, axis + 1, data, index);
  }
  if (count != size)
    fr_mlir_syntax_error(p, "a list in this %s must have %" PRId64 " items", type->text, size);
  fr_mlir_ascend(p);
}

// The text of the list, from the cursor on, has `length` characters.
static fr_mlir_elements parse_written_out(fr_mlir_parser *p, const fr_mlir_type *type,
                                          int64_t length) {
  int64_t count = element_count(type);
  bool is_list = fr_mlir_peek(p, "["), is_empty = count == 0 && fr_mlir_peek(p, ">");
  if (is_list && count > length)
    fr_mlir_syntax_error(p, "this list is too short for %s", type->text);
  void *data = fr_allocate(p->arena, is_list ? (size_t)count + 1 : 1, fr_dtype_size(type->dtype));
  if (is_list)
    parse_list(p, type, 0, data, &(size_t){0});
  else if (!is_empty)
    parse_element(p, type->dtype, data, 0);
  fr_mlir_expect(p, ">");
  return (fr_mlir_elements){data, .is_splat = !is_list && !is_empty};
}

// The type follows the elements, and says how to read them.
const fr_mlir_attribute *fr_mlir_parse_dense(fr_mlir_parser *p) {
  fr_mlir_expect(p, "<");
  fr_mlir_cursor start = p->cursor;
  hex_string *hex = fr_mlir_peek(p, "\"") && fr_mlir_char(p, 1) == '0' && fr_mlir_char(p, 2) == 'x'
                        ? parse_hex_string(p)
                        : NULL;
  while (!hex && !fr_mlir_peek(p, ">")) fr_mlir_skip_token(p);
  fr_mlir_expect(p, ">");
  fr_mlir_attribute *attribute = parse_tensor_type(p, (struct fr_mlir_literal){.hex = hex});
  if (hex || !attribute->type->dtype) return attribute;
  fr_mlir_cursor end = p->cursor;
  p->cursor = start;
  attribute->literal->elements = parse_written_out(p, attribute->type, end.at - start.at);
  p->cursor = end;
  return attribute;
}

static const char *parse_key(fr_mlir_parser *p) {
  return fr_mlir_peek(p, "\"") ? fr_mlir_parse_string(p) : fr_mlir_parse_word(p);
}

const fr_mlir_attribute *fr_mlir_parse_dense_resource(fr_mlir_parser *p) {
  fr_mlir_expect(p, "<");
  const char *key = parse_key(p);
  fr_mlir_expect(p, ">");
  return parse_tensor_type(p, (struct fr_mlir_literal){.resource = key});
}

static void parse_blobs(fr_mlir_parser *p) {
  FR_MLIR_LIST (p, "{", "}") {
    const char *key = parse_key(p);
    if (fr_map_get_name(&p->module->resources, key))
      fr_mlir_syntax_error(p, "the resource '%s' is defined twice", key);
    fr_mlir_expect(p, ":");
    if (fr_mlir_char(p, 0) != '"' || fr_mlir_char(p, 1) != '0' || fr_mlir_char(p, 2) != 'x')
      fr_mlir_expected(p, "a string of hex digits");
    hex_string *blob = parse_hex_string(p);
    if (blob->digits.size < ALIGNMENT_DIGITS)
      fr_mlir_syntax_error(p, "the resource '%s' does not start with its alignment", key);
    blob->digits.data += ALIGNMENT_DIGITS;
    blob->digits.size -= ALIGNMENT_DIGITS;
    fr_map_put_name(p->arena, &p->module->resources, key, blob);
  }
}

void fr_mlir_parse_resources(fr_mlir_parser *p) {
  FR_MLIR_LIST (p, "{-#", "#-}") {
    bool is_for_dialects = strcmp(fr_mlir_parse_word(p), "dialect_resources") == 0;
    fr_mlir_expect(p, ":");
    FR_MLIR_LIST (p, "{", "}") {
      bool is_builtin = strcmp(parse_key(p), "builtin") == 0;
      fr_mlir_expect(p, ":");
      if (is_for_dialects && is_builtin)
        parse_blobs(p);
      else
        fr_mlir_skip_brackets(p);
    }
  }
}

// ---- Decoding

// These two have no branches, which would keep the loop below from being vectorised.
static inline unsigned char digit_value(unsigned char c) { return (c & 15) + 9 * (c >> 6); }
static inline unsigned char is_no_digit(unsigned char c) {
  return ((unsigned char)(c - '0') > 9) & ((unsigned char)((c | ' ') - 'a') > 5);
}

// Returns whether any character is no digit.
static inline bool decode_run(const unsigned char *restrict digits, unsigned char *restrict bytes,
                              size_t count) {
  unsigned char has_fault = 0;
  for (size_t i = 0; i < count; i++) {
    unsigned char high = digits[2 * i], low = digits[2 * i + 1];
    has_fault |= is_no_digit(high) | is_no_digit(low);
    bytes[i] = (unsigned char)(digit_value(high) << 4 | digit_value(low));
  }
  return has_fault;
}

static bool decode_piece(fr_bytes digits, unsigned char *bytes) {
  bool has_fault = false;
  size_t count = digits.size / 2, done = 0;
  for (; done + BLOCK_BYTES <= count; done += BLOCK_BYTES)
    has_fault |= decode_run(digits.data + 2 * done, bytes + done, BLOCK_BYTES);
  return !has_fault && !decode_run(digits.data + 2 * done, bytes + done, count - done);
}

static bool decode_hex(fr_arena *arena, hex_string *hex) {
  if (hex->decoded) return true;
  unsigned char *bytes = FR_NEW(arena, unsigned char, hex->digits.size / 2 + 1);
  for (size_t done = 0; done < hex->digits.size; done += PIECE_BYTES) {
    size_t left = hex->digits.size - done;
    fr_bytes piece = {hex->digits.data + done, left < PIECE_BYTES ? left : PIECE_BYTES};
    if (!decode_piece(piece, bytes + done / 2)) return false;
    fr_release_pages(arena, piece);
  }
  hex->decoded = bytes;
  return true;
}

// Any byte but 0 is true.
static const void *plain_bools(fr_arena *arena, const unsigned char *bytes, size_t count) {
  unsigned char *bools = FR_NEW(arena, unsigned char, count + 1);
  for (size_t i = 0; i < count; i++) bools[i] = bytes[i] != 0;
  return bools;
}

// Finds from their number how the bytes stand for the elements. Returns false if they cannot.
// Older files pack bools, and the resources that come from ONNX pack what has fewer than 8 bits.
static bool interpret_bytes(fr_arena *arena, const fr_mlir_type *type, const hex_string *hex,
                            bool is_resource, fr_mlir_elements *elements) {
  int64_t count = element_count(type), size = (int64_t)fr_dtype_size(type->dtype);
  int64_t length = (int64_t)(hex->digits.size / 2);
  bool is_bool = type->dtype == FR_BOOL, is_whole = length == fr_saturating_mul(count, size);
  int bits = is_bool ? 1 : fr_value_bits(type->dtype);
  bool is_packed = !is_whole && bits < 8 && is_bool != is_resource &&
                   (size_t)length == fr_packed_size((size_t)count, bits);
  bool is_splat = !is_whole && !is_packed && !is_resource && length == size;
  if (!is_whole && !is_packed && !is_splat) return false;
  elements->is_splat = is_splat;
  elements->data = is_packed ? fr_spread_bits(arena, hex->decoded, (size_t)count, bits)
                   : is_bool ? plain_bools(arena, hex->decoded, (size_t)length)
                             : hex->decoded;
  return true;
}

fr_status fr_mlir_decode(const fr_mlir_module *module, const fr_mlir_attribute *attribute,
                         fr_mlir_elements *elements, const char **problem) {
  struct fr_mlir_literal *literal = attribute->literal;
  const fr_mlir_type *type = attribute->type;
  if (!type->dtype) {
    *problem = fr_format(module->arena, "the type %s is not supported", type->element->text);
    return FR_UNSUPPORTED;
  }
  hex_string *hex =
      literal->resource ? fr_map_get_name(&module->resources, literal->resource) : literal->hex;
  *problem = NULL;
  if (literal->resource && !hex)
    *problem = "its weights were elided when the file was written; export it again with them";
  else if (hex && !decode_hex(module->arena, hex))
    *problem = "its data has a character that is no hex digit";
  else if (!literal->elements.data && hex &&
           !interpret_bytes(module->arena, type, hex, literal->resource, &literal->elements))
    *problem = fr_format(module->arena, "%zu bytes of data do not fit %s", hex->digits.size / 2,
                         type->text);
  *elements = literal->elements;
  return *problem ? FR_INVALID : FR_OK;
}
