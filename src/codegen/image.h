// image.h: joins a GPU's kernels, each compiled apart, into the one image that its driver loads.
#ifndef FR_CODEGEN_IMAGE_H
#define FR_CODEGEN_IMAGE_H

#include "base/file.h"
#include "machine/machine.h"

// The pieces are objects, PTX or OpenCL C. An image that is text ends with a zero.
fr_status fr_make_image(fr_arena *arena, const fr_machine *machine, const fr_bytes *pieces,
                        int count, fr_bytes *image, fr_report *report);

#endif
