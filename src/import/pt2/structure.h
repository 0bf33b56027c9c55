// structure.h: how a program's flat inputs and results nest in Python's containers.
#ifndef FR_IMPORT_PT2_STRUCTURE_H
#define FR_IMPORT_PT2_STRUCTURE_H

#include "formats/pt2/archive.h"

// The JSON text that docs/module-format.md describes, or NULL if the archive does not say.
const char *fr_pt2_structure(fr_arena *arena, const json_t *program);

// The inputs by the ways that Python has to reach them.
typedef struct fr_pt2_paths fr_pt2_paths;
const fr_pt2_paths *fr_pt2_input_paths(fr_arena *arena, const json_t *program);
// The position among the input specs of what an argument's name and then keys, fields and indices
// lead to, or -1.
int fr_pt2_input_at(const fr_pt2_paths *paths, const char *const *steps, int count);

#endif
