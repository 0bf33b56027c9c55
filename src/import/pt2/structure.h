// structure.h: how a program's flat inputs and results nest in Python's containers.
#ifndef FR_IMPORT_PT2_STRUCTURE_H
#define FR_IMPORT_PT2_STRUCTURE_H

#include "formats/pt2/archive.h"

// The JSON text that docs/module-format.md describes, or NULL if the archive does not say.
const char *fr_pt2_structure(fr_arena *arena, const json_t *program);

#endif
