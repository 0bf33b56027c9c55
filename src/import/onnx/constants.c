// constants.c: a dense tensor stays in the file, and a sparse one is scattered into zeros.
#include "import/onnx/constants.h"

#include "import/arguments.h"
#include "ops/indexing.h"

static fr_value densify(fr_builder *b, const fr_shape *shape, const fr_onnx_tensor *sparse) {
  fr_value values = fr_as_tensor(b, fr_onnx_constant(b, sparse->values, NULL));
  fr_value indices = fr_as_tensor(b, fr_onnx_constant(b, sparse->indices, NULL));
  fr_value zeros = fr_broadcast(b, fr_integer(b, values->dtype, 0), shape);
  if (indices->shape.rank != 1) return fr_put_tuples(b, zeros, indices, values, FR_COMBINE_REPLACE);
  zeros = fr_as_line(b, zeros, 1, 0);
  return fr_reshape(b, fr_put_along(b, zeros, 0, indices, values, FR_COMBINE_REPLACE), shape);
}

// Without parameters to tell which weights stay outside, it is those that are external.
static bool is_from_outside(fr_builder *b, const fr_onnx_tensor *tensor,
                            const fr_outside_weights *outside, const fr_shape *shape) {
  if (tensor->is_external && !tensor->data) return true;
  if (!outside || !outside->parameters)
    return outside && outside->stay_outside && tensor->is_external;
  return fr_is_among_parameters(b, outside, (fr_outside){"", tensor->name, ""},
                                fr_onnx_dtype(tensor->element_type), shape);
}

fr_argument fr_onnx_constant(fr_builder *b, const fr_onnx_tensor *tensor,
                             fr_outside_weights *outside) {
  const char *type_name = fr_onnx_type_name(tensor->element_type);
  fr_dtype dtype = fr_onnx_dtype(tensor->element_type);
  if (!type_name) return fr_tensor_argument(fr_reject(b, FR_INVALID, "it has no valid type"));
  if (!dtype) return fr_unsupported_argument(type_name);
  fr_shape shape = {0};
  FR_EACH (size, &tensor->dims) fr_add_dim(b, &shape, fr_checked_size(b, fr_size(b, *size)));
  if (is_from_outside(b, tensor, outside, &shape))
    return fr_tensor_argument(
        fr_named_weight(b, outside, (fr_outside){"", tensor->name, ""}, dtype, &shape));
  return fr_tensor_argument(tensor->values ? densify(b, &shape, tensor)
                                           : fr_constant(b, dtype, &shape, tensor->data));
}
