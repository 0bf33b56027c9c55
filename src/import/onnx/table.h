// table.h: the operators of ONNX and of ONNX Runtime, each a row in the file of its family.
#ifndef FR_IMPORT_ONNX_TABLE_H
#define FR_IMPORT_ONNX_TABLE_H

#include "import/arguments.h"

enum { FR_NEWEST_OPSET = 29 };

// What the names of ONNX Runtime's operators start with.
#define FR_MICROSOFT "com.microsoft."

// Lowers a call by the newest row of its name that its opset has. See fr_lower_call.
void fr_lower_onnx_call(fr_call *call, fr_problems *problems);

// The element type that an attribute gives by its number, or `fallback` if it is absent or 0.
fr_dtype fr_get_onnx_dtype(const fr_call *call, const char *name, fr_dtype fallback);

// Each family ends with a row that has no name.
extern const fr_row fr_onnx_elementwise[], fr_onnx_shapes[], fr_onnx_indexing[],
    fr_onnx_reductions[], fr_onnx_norms[], fr_onnx_linear[], fr_onnx_windows[], fr_onnx_control[],
    fr_onnx_sequences[], fr_onnx_resample[], fr_onnx_quantize[], fr_onnx_attention[],
    fr_onnx_recurrent[], fr_onnx_signal[], fr_onnx_detection[], fr_onnx_packing[], fr_onnx_ngrams[],
    fr_onnx_casts[], fr_onnx_random[], fr_onnx_blocks[];
extern const fr_row fr_microsoft_attention[], fr_microsoft_decoders[], fr_microsoft_fused[],
    fr_microsoft_norms[], fr_microsoft_quantized[];

#endif
