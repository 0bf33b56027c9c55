// checkpoint.h: the tensors behind a path, which may stand for several files.
#ifndef FR_TENSORIO_CHECKPOINT_H
#define FR_TENSORIO_CHECKPOINT_H

#include "tensorio/json.h"
#include "tensorio/stored.h"

// Maps a tensor file, the files that a safetensors index names, or those of a folder, until the
// arena is freed, and adds their tensors.
fr_status fr_read_checkpoint(fr_arena *arena, const char *path, fr_stored_tensors *tensors,
                             fr_report *report);
// Does that for an index, given what its file holds.
fr_status fr_read_index(const fr_tensor_file *file, const fr_json *index);

#endif
