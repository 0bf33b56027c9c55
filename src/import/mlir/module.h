// module.h: turns the public functions of an MLIR file into functions of a program.
#ifndef FR_IMPORT_MLIR_MODULE_H
#define FR_IMPORT_MLIR_MODULE_H

#include "formats/mlir/tree.h"
#include "import/import.h"

// See fr_import.
fr_status fr_import_mlir(fr_program *program, const fr_mlir_module *module, const char *name,
                         const fr_import_options *options, fr_report *report);

#endif
