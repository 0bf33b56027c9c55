// checkpoint.h: the tensors behind a path, which may stand for several files.
#ifndef FR_TENSORIO_CHECKPOINT_H
#define FR_TENSORIO_CHECKPOINT_H

#include "tensorio/stored.h"

// Maps a tensor file, the files that a safetensors index names, or those of a folder, until the
// arena is freed, and adds their tensors.
fr_status fr_read_checkpoint(fr_arena *arena, const char *path, fr_stored_tensors *tensors,
                             fr_report *report);

#endif
