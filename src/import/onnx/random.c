// random.c: ONNX's ops that draw random numbers.
#include "import/onnx/table.h"

static fr_value input(const fr_call *call) { return fr_get_tensor(call, "X"); }

// Outside training, and with a ratio of 0, nothing is dropped.
static fr_value dropout(fr_builder *b, fr_call *call) {
  fr_value x = input(call), training = fr_get_scalar(call, "training_mode", FR_BOOL);
  if (training) {
    fr_value ratio = fr_get_scalar(call, "ratio", FR_F64);
    fr_value drops = ratio ? fr_and(b, training, fr_cast(b, ratio, FR_BOOL)) : training;
    fr_expr is_random = fr_scalar_as_size(b, drops);
    if (fr_is(is_random, 1)) return fr_reject(b, FR_UNSUPPORTED, "training mode is not supported");
    fr_require(b, fr_equal(is_random, 0), "training mode is not supported", NULL, NULL);
  }
  fr_give(call, 1,
          fr_broadcast(b, fr_integer(b, call->version < 10 ? x->dtype : FR_BOOL, 1), &x->shape));
  return x;
}

const fr_row fr_onnx_random[] = {
    {"Dropout", 7, "X; ratio?", .lower = dropout},
    {"Dropout", 12, "X, ratio?, training_mode?; seed?", .lower = dropout},
    {0},
};
