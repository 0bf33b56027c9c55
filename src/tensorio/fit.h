// fit.h: whether a stored tensor can serve as the one that a model asks for, and how.
#ifndef FR_TENSORIO_FIT_H
#define FR_TENSORIO_FIT_H

#include "base/tensor.h"
#include "tensorio/stored.h"

#include <ferrule/parameters.h>

typedef enum {
  FR_UNFIT,
  FR_FITS_AS_IT_IS,
  FR_FITS_REPEATED, // its pattern
  FR_FITS_UNPACKED, // from several values in a byte
  FR_FITS_DECODED,  // from blocks, or from another float type
} fr_fit;

fr_fit fr_fit_of(const fr_stored_tensor *stored, const fr_parameter_info *wanted);

// The wanted elements of a tensor that fits, dense and perhaps unaligned. They are the stored bytes
// themselves if possible, and otherwise in the arena.
fr_bytes fr_fitted_elements(fr_arena *arena, const fr_stored_tensor *stored,
                            const fr_parameter_info *wanted);

fr_type_spelling fr_spell_parameter_type(const fr_parameter_info *wanted);
// Such as "f32[2,3]", "Q4_0[2,32]" or "24 bytes".
const char *fr_spell_stored_type(fr_arena *arena, const fr_stored_tensor *stored);

#endif
