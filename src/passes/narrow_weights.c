// narrow_weights.c: a product with few rows waits for its weights, so halving them nearly halves
// its time. Weights that were trained or saved in 16 bits lose nothing by it.
#include "passes/narrow_weights.h"

#include "base/integer.h"

#include <math.h>
#include <string.h>

enum { MOST_ROWS = 32, FEWEST_WEIGHTS = 1 << 14, CHUNK = 4096 };

// FR_F16 or FR_BF16 if that holds every element exactly, else FR_F32.
static fr_dtype narrowest_type(fr_value constant) {
  const unsigned char *data = constant->is.data;
  int64_t count = fr_static_count(&constant->shape);
  uint32_t all_bits = 0, outside_f16 = 0;
  for (int64_t done = 0; done < count; done += CHUNK) {
    float values[CHUNK] = {0};
    memcpy(values, data + done * 4, (size_t)fr_min64(CHUNK, count - done) * 4);
    for (int i = 0; i < CHUNK; i++) {
      uint32_t bits;
      memcpy(&bits, &values[i], sizeof bits);
      float size = fabsf(values[i]), shifted = size + 0.5F; // rounds to f16's least step, 2^-24
      all_bits |= bits;
      outside_f16 |= (uint32_t)!(size <= 65504) | ((size < 0x1p-14F) & (shifted - 0.5F != size));
    }
    if ((all_bits & 0xffff) && (outside_f16 || (all_bits & 0x1fff))) return FR_F32;
  }
  return outside_f16 ? FR_BF16 : FR_F16;
}

fr_dtype fr_lossless_storage(fr_value weights) {
  while (weights->op == FR_VIEW) weights = weights->in[0];
  if (weights->op == FR_CONSTANT) return narrowest_type(weights);
  if (weights->op != FR_CAST) return FR_F32;
  fr_dtype saved = weights->in[0]->dtype;
  return saved == FR_F16 || saved == FR_BF16 ? saved : FR_F32;
}

fr_dtype fr_weight_storage(fr_rewriter *r, fr_value matmul) {
  fr_value source = matmul->in[1];
  while (source->op == FR_VIEW) source = source->in[0];
  if (matmul->dtype != FR_F32 || matmul->is.dot || matmul->is_fixed || !source->is_fixed ||
      fr_static_count(&source->shape) < FEWEST_WEIGHTS ||
      (matmul->shape.dim[matmul->shape.rank - 2]->low > MOST_ROWS && !fr_may_share_weights(r)))
    return matmul->dtype;
  fr_dtype precision = r->machine->precision;
  return precision && fr_is_float(precision) ? precision : fr_lossless_storage(source);
}
