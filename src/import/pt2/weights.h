// weights.h: a program's parameters, buffers and constants, from its archive or from outside.
#ifndef FR_IMPORT_PT2_WEIGHTS_H
#define FR_IMPORT_PT2_WEIGHTS_H

#include "import/pt2/walk.h"

// The name in the module of the weight that an input's spec stands for, or "".
const char *fr_pt2_weight_name(const json_t *spec);

// From a weight's name to those that are tied to it, as fr_outside has them. A checkpoint holds
// only one of each such group.
fr_map fr_find_pt2_ties(const fr_pt2_importer *importer, const fr_pt2_archive *archive);

fr_aten_value fr_make_pt2_weight(fr_pt2_importer *importer, const fr_pt2_archive *archive,
                                 const json_t *spec, const fr_map *ties);

// A text that is the same for two weights that have been made exactly when their storage is, in any
// of the archive's programs. NULL if there is no such weight.
const char *fr_pt2_storage_key(const fr_pt2_importer *importer, const fr_pt2_archive *archive,
                               const char *name);

// A tensor that was exported as a meta or fake one.
bool fr_pt2_lacks_data(const fr_pt2_tensor *stored);

#endif
