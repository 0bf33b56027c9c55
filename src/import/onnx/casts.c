// casts.c: ONNX's changes of element type.
#include "import/onnx/table.h"

static fr_value input(const fr_call *call) { return fr_get_tensor(call, "X"); }

static fr_value cast(fr_builder *b, fr_call *call) {
  return fr_cast(b, input(call), fr_get_onnx_dtype(call, "to", input(call)->dtype));
}

static fr_value cast_like(fr_builder *b, fr_value x, fr_value like) {
  return fr_cast(b, x, like->dtype);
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
    {"Cast", 6, "X; to, saturate?, round_mode?", .lower = cast},
    {"CastLike", 15, "X, target_type; saturate?, round_mode?", .binary = cast_like},
    {0},
};
