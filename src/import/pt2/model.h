// model.h: turns an exported PyTorch program into a function, "main", of its user inputs and
// outputs.
#ifndef FR_IMPORT_PT2_MODEL_H
#define FR_IMPORT_PT2_MODEL_H

#include "formats/pt2/archive.h"
#include "import/import.h"

// See fr_import.
fr_status fr_import_pt2(fr_program *program, const fr_pt2_archive *archive, const char *name,
                        const fr_import_options *options, fr_report *report);

#endif
