// npy.h: NumPy's .npy format, versions 1 to 3. A file may hold several arrays, one after another.
#ifndef FR_TENSORIO_NPY_H
#define FR_TENSORIO_NPY_H

#include "base/file.h"

#include <ferrule/tensor.h>

// Reads the array at the front of `rest`, and moves `rest` past it. The tensor's data points into
// the file, unless it was big-endian or in Fortran order and had to be converted in the arena.
// Two opaque bytes ("V2") are bf16, and one ("V1" or "f1") is u8, since the file does not say which
// small type it holds. `name` is for messages.
fr_status fr_npy_read(fr_arena *arena, fr_bytes *rest, const char *name, fr_tensor *tensor,
                      fr_report *report);

// What goes before a tensor's data to make a .npy file.
fr_bytes fr_npy_header(fr_arena *arena, const fr_tensor *tensor);

#endif
