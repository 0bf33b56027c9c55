// windows.h: the attributes that ONNX's convolutions and pools share, whatever their element type.
#ifndef FR_IMPORT_ONNX_WINDOWS_H
#define FR_IMPORT_ONNX_WINDOWS_H

#include "import/call.h"

#define FR_ONNX_CONVOLUTION "auto_pad=NOTSET, dilations?, group=1, kernel_shape?, pads?, strides?"
#define FR_ONNX_POOL "kernel_shape, auto_pad=NOTSET, ceil_mode=0, dilations?, pads?, strides?"

// Convolves as the call's attributes say. `bias` may be NULL.
fr_value fr_onnx_convolution(const fr_call *call, fr_value x, fr_value weights, fr_value bias);
fr_value fr_onnx_average_pool(const fr_call *call, fr_value x);

#endif
