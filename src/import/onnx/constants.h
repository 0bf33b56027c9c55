// constants.h: a tensor in an ONNX file as a value of the graph.
#ifndef FR_IMPORT_ONNX_CONSTANTS_H
#define FR_IMPORT_ONNX_CONSTANTS_H

#include "formats/onnx.h"
#include "import/call.h"
#include "import/outside.h"

// One of a type that Ferrule lacks is FR_ARGUMENT_UNSUPPORTED, and fails only what uses it.
// `outside` may have a value to use in its place, and may be NULL.
fr_argument fr_onnx_constant(fr_builder *b, const fr_onnx_tensor *tensor,
                             fr_outside_weights *outside);

#endif
