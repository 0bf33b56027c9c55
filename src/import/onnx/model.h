// model.h: turns the tree of an ONNX file into the function "main".
#ifndef FR_IMPORT_ONNX_MODEL_H
#define FR_IMPORT_ONNX_MODEL_H

#include "formats/onnx.h"
#include "import/import.h"

fr_status fr_import_onnx(fr_program *program, const fr_onnx_model *model, const char *name,
                         const fr_import_options *options, fr_report *report);

#endif
