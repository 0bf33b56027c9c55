// digest.h: a 128-bit name for all that decides what a model compiles to.
#ifndef FR_COMPILER_DIGEST_H
#define FR_COMPILER_DIGEST_H

#include "compiler/model.h"

enum { FR_DIGEST_DIGITS = 32 };

// Covers the bytes of the model and of each file that it drew on, the options, this processor and
// this very build of the compiler, but no path or date. Call it inside fr_arena_run on the model's
// arena, which holds the hexadecimal result.
fr_status fr_digest_model(fr_model *model, const char **digest, fr_report *report);

#endif
