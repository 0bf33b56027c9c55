// windows.h: the attributes that ONNX's convolutions share, whatever their element type.
#ifndef FR_IMPORT_ONNX_WINDOWS_H
#define FR_IMPORT_ONNX_WINDOWS_H

#include "import/call.h"

#define FR_ONNX_CONVOLUTION "auto_pad=NOTSET, dilations?, group=1, kernel_shape?, pads?, strides?"

// Convolves as the call's attributes say. `bias` may be NULL.
fr_value fr_onnx_convolution(const fr_call *call, fr_value x, fr_value weights, fr_value bias);

#endif
