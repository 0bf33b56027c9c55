// fit.c: types must agree, but for an integer's sign, which MLIR does not keep. Shapes must agree,
// but for axes of size 1. A tensor without a type need only have the right number of bytes.
#include "tensorio/fit.h"

#include "base/bits.h"
#include "base/dtype.h"
#include "base/integer.h"

#include <string.h>

static bool has_shape(const fr_stored_tensor *stored, const fr_parameter_info *wanted) {
  for (int i = 0, k = 0;; i++, k++) {
    while (i < stored->rank && stored->shape[i] == 1) i++;
    while (k < wanted->rank && wanted->shape[k] == 1) k++;
    if (i == stored->rank || k == wanted->rank) return i == stored->rank && k == wanted->rank;
    if (stored->shape[i] != wanted->shape[k]) return false;
  }
}

static bool is_byte(fr_dtype dtype) { return dtype == FR_I8 || dtype == FR_U8; }

static bool is_alike(fr_dtype a, fr_dtype b) {
  return a == b || (fr_is_integer(a) && fr_is_integer(b) && fr_dtype_size(a) == fr_dtype_size(b));
}

// A model may ask for the bytes of a quantised tensor, to decode them itself.
static bool asks_for_blocks(const fr_stored_tensor *stored, const fr_parameter_info *wanted) {
  return is_byte(wanted->dtype) && wanted->rank > 0 &&
         wanted->shape[wanted->rank - 1] % stored->blocks->bytes == 0;
}

fr_fit fr_fit_of(const fr_stored_tensor *stored, const fr_parameter_info *wanted) {
  int64_t count = fr_element_count(wanted->rank, wanted->shape);
  int64_t bytes = fr_saturating_mul(count, (int64_t)fr_dtype_size(wanted->dtype));
  int bits = fr_value_bits(wanted->dtype);
  if (bytes == INT64_MAX) return FR_UNFIT;
  bool is_whole = stored->data.size == (uint64_t)bytes;
  bool is_packed = bits < 8 && stored->data.size == fr_packed_size((size_t)count, bits);
  bool agrees = !stored->type_name || (stored->dtype && is_alike(stored->dtype, wanted->dtype) &&
                                       has_shape(stored, wanted));
  if (is_packed && (agrees || is_byte(stored->dtype))) return FR_FITS_UNPACKED;
  if (is_whole && agrees) return stored->pattern.size ? FR_FITS_REPEATED : FR_FITS_AS_IT_IS;
  if (is_whole && stored->blocks && asks_for_blocks(stored, wanted)) return FR_FITS_AS_IT_IS;
  bool is_float = fr_is_float(wanted->dtype) && bits >= 16;
  return stored->is_float_of_any_width && is_float && has_shape(stored, wanted) ? FR_FITS_DECODED
                                                                                : FR_UNFIT;
}

static fr_bytes with_pattern_repeated(fr_arena *arena, const fr_stored_tensor *stored) {
  if (!stored->pattern.size) return stored->data;
  unsigned char *bytes = FR_NEW(arena, unsigned char, stored->data.size);
  for (size_t i = 0; i < stored->data.size; i++)
    bytes[i] = stored->pattern.data[i % stored->pattern.size];
  return (fr_bytes){bytes, stored->data.size};
}

static const void *decode(fr_arena *arena, const fr_stored_tensor *stored, fr_dtype dtype,
                          size_t count) {
  const fr_block_format *blocks = stored->blocks;
  char *elements = fr_allocate(arena, count, fr_dtype_size(dtype));
  size_t step = blocks ? (size_t)blocks->values : 1;
  for (size_t done = 0; done < count; done += step) {
    float values[FR_LONGEST_BLOCK];
    if (blocks)
      blocks->decode(stored->data.data + done / step * (size_t)blocks->bytes, values);
    else
      values[0] = (float)fr_load_float(stored->dtype, stored->data.data, done);
    if (dtype == FR_F32)
      memcpy(elements + done * sizeof(float), values, step * sizeof(float));
    else
      for (size_t i = 0; i < step; i++) fr_store_float(dtype, elements, done + i, values[i]);
  }
  return elements;
}

fr_bytes fr_fitted_elements(fr_arena *arena, const fr_stored_tensor *stored,
                            const fr_parameter_info *wanted) {
  size_t count = (size_t)fr_element_count(wanted->rank, wanted->shape);
  fr_fit fit = fr_fit_of(stored, wanted);
  const void *data = with_pattern_repeated(arena, stored).data;
  if (fit == FR_FITS_DECODED) data = decode(arena, stored, wanted->dtype, count);
  if (fit == FR_FITS_UNPACKED)
    data = fr_spread_bits(arena, data, count, fr_value_bits(wanted->dtype));
  if (wanted->dtype == FR_BOOL) data = fr_plain_bools(arena, data, count);
  return (fr_bytes){data, count * fr_dtype_size(wanted->dtype)};
}

fr_type_spelling fr_spell_parameter_type(const fr_parameter_info *wanted) {
  return fr_spell_tensor_type(&(fr_tensor){wanted->dtype, wanted->rank, .shape = wanted->shape});
}

const char *fr_spell_stored_type(fr_arena *arena, const fr_stored_tensor *stored) {
  if (!stored->type_name) return fr_format(arena, "%zu bytes", stored->data.size);
  fr_type_spelling type =
      fr_spell_tensor_type(&(fr_tensor){stored->dtype, stored->rank, .shape = stored->shape});
  return fr_format(arena, "%s%s", stored->dtype ? fr_dtype_name(stored->dtype) : stored->type_name,
                   strchr(type.text, '['));
}
