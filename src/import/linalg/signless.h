// signless.h: MLIR's integers have no sign of their own, so each op reads them as its name says.
#ifndef FR_IMPORT_LINALG_SIGNLESS_H
#define FR_IMPORT_LINALG_SIGNLESS_H

#include "ops/shapes.h"

typedef enum { FR_AS_SIGNED, FR_AS_UNSIGNED } fr_signedness;

// The integer type of this width and sign.
fr_dtype fr_integer_dtype(int bits, fr_signedness sign);
// The bits of x in a type with this sign. An i1 becomes a byte: 1 unsigned, and -1 signed. Floats
// stay as they are.
fr_value fr_read_as(fr_builder *b, fr_value x, fr_signedness sign);
// Converts between any two types, reading and writing integers with this sign. An integer that
// narrows keeps its low bits, even if that is one.
fr_value fr_convert_as(fr_builder *b, fr_value x, fr_dtype dtype, fr_signedness sign);

#endif
