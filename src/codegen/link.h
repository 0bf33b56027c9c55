// link.h: joins ELF objects into one image that runs on any page, without a linker.
#ifndef FR_CODEGEN_LINK_H
#define FR_CODEGEN_LINK_H

#include "base/file.h"
#include "base/text.h"

#include <stdint.h>

// Appends an object's code and constants to the image, resolves its relocations, and gives the
// offset of its one global function. A reference to anything outside the object is FR_INTERNAL.
fr_status fr_link_object(fr_text *image, fr_bytes object, uint64_t *entry, fr_report *report);

#endif
