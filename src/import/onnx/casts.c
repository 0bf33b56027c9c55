// casts.c: ONNX's changes of element type.
#include "ops/casts.h"

#include "import/onnx/table.h"
#include "ops/arithmetic.h"

static fr_value input(const fr_call *call) { return fr_get_tensor(call, "X"); }

// ONNX has a float round to nearest here. It leaves open what one out of range becomes, and its
// reference evaluator gives 0.
static fr_value to_small_integer(fr_builder *b, fr_value x, fr_dtype dtype) {
  fr_value rounded = fr_unary(b, FR_ROUND, fr_cast(b, x, fr_compute_dtype(x->dtype)));
  fr_value small = fr_cast(b, rounded, dtype);
  return fr_keep_where(b, fr_eq(b, fr_cast(b, small, rounded->dtype), rounded), small, 0);
}

static fr_value convert(fr_builder *b, const fr_call *call, fr_dtype dtype) {
  fr_value x = input(call);
  if (x->dtype == dtype) return x;
  bool saturates = fr_get_flag(call, "saturate");
  if (dtype == FR_F8E8M0FNU)
    return fr_to_power_of_two(b, x, fr_get_choice(call, "round_mode", "up|down|nearest"),
                              saturates);
  if (fr_is_float(dtype) && fr_value_bits(dtype) == 8 && saturates)
    return fr_saturating_cast(b, x, dtype);
  if (fr_is_integer(dtype) && fr_value_bits(dtype) < 8 && fr_is_float(x->dtype))
    return to_small_integer(b, x, dtype);
  return fr_cast(b, x, dtype);
}

static fr_value cast(fr_builder *b, fr_call *call) {
  return convert(b, call, fr_get_onnx_dtype(call, "to", input(call)->dtype));
}

static fr_value cast_like(fr_builder *b, fr_call *call) {
  return convert(b, call, fr_get_tensor(call, "target_type")->dtype);
}

// A bool is the byte 0 or 1.
static fr_value bit_cast(fr_builder *b, fr_call *call) {
  fr_value x = input(call);
  fr_dtype dtype = fr_get_onnx_dtype(call, "to", x->dtype);
  if (x->dtype == FR_BOOL) x = fr_cast(b, x, FR_U8);
  return fr_cast(b, fr_bitcast(b, x, dtype == FR_BOOL ? FR_U8 : dtype), dtype);
}

const fr_row fr_onnx_casts[] = {
    {"BitCast", 26, "X; to", .lower = bit_cast},
    {"Cast", 6, "X; to, saturate=1, round_mode=up", .lower = cast},
    {"CastLike", 15, "X, target_type; saturate=1, round_mode=up", .lower = cast_like},
    {0},
};
