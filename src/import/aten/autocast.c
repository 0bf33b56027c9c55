// autocast.c: the casts that torch.autocast adds and an exported graph leaves unsaid. Which ops it
// touches depends on the device, so the type that the exporter saw of the result decides.
#include "import/aten/table.h"

static const char narrowed[] =
    "linear mm vdot addmm addbmm addr einsum bilinear tensordot inner linalg_vecdot chain_matmul "
    "conv1d conv_transpose1d convolution conv_tbc prelu scaled_dot_product_attention lstm.input "
    "gru.input rnn_tanh.input rnn_relu.input lstm_cell gru_cell rnn_tanh_cell rnn_relu_cell";

static fr_aten_value converted(fr_builder *b, fr_aten_value value, fr_dtype dtype) {
  if (value.kind == FR_ATEN_LIST) {
    fr_aten_value *items = FR_NEW(b->arena, fr_aten_value, value.count);
    for (int i = 0; i < value.count; i++) items[i] = converted(b, value.items[i], dtype);
    return fr_aten_list(items, value.count);
  }
  if (value.kind != FR_ATEN_TENSOR || fr_aten_is_complex(value)) return value;
  fr_dtype own = value.tensor->storage->elements->dtype;
  if (own == dtype || (own != FR_F32 && own != FR_F16 && own != FR_BF16)) return value;
  return fr_aten_new_tensor(b, fr_cast(b, fr_aten_read(b, value), dtype));
}

// Widening is exact, so it suits every op whose result is f32 and which does not read bits.
void fr_aten_autocast(fr_builder *b, const char *name, fr_aten_argument *arguments, int count,
                      fr_dtype result) {
  const fr_aten_row *row = fr_aten_find_row(name);
  if (!row || fr_aten_row_serves(row, "view.dtype")) return;
  bool narrows = (result == FR_F16 || result == FR_BF16) && fr_aten_row_serves(row, narrowed);
  for (int i = 0; i < count && (narrows || result == FR_F32); i++)
    arguments[i].value = converted(b, arguments[i].value, result);
}
