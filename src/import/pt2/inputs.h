// inputs.h: the inputs of an exported graph: weights become constants, and the user's parameters.
#ifndef FR_IMPORT_PT2_INPUTS_H
#define FR_IMPORT_PT2_INPUTS_H

#include "import/import.h"
#include "import/pt2/walk.h"

// Returns a value for each of the signature's input specs, and names the function's parameters.
const fr_aten_value *fr_make_pt2_inputs(fr_pt2_importer *importer, const fr_pt2_archive *archive,
                                        const fr_import_options *options, fr_function *function);

#endif
