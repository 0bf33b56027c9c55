// relocations.h: writes an address into an instruction or a table, for each architecture.
#ifndef FR_CODEGEN_RELOCATIONS_H
#define FR_CODEGEN_RELOCATIONS_H

#include <stdbool.h>
#include <stdint.h>

// Makes the bytes at offset `place` of an image refer to offset `target`, wherever on a multiple of
// 4096 the image is put. `architecture` and `type` are ELF's. Returns false for a type that is not
// known, or that cannot hold the result.
bool fr_relocate(unsigned architecture, unsigned type, char *image, int64_t place, int64_t target);

#endif
