// shrink.h: cuts a failing function down to the few source ops that still fail.
#ifndef FR_VERIFY_SHRINK_H
#define FR_VERIFY_SHRINK_H

#include "verify/excerpt.h"

// Whether a part of the function fails. The part lives until this returns.
typedef bool fr_excerpt_test(void *state, const fr_excerpt *part);

typedef struct {
  fr_excerpt excerpt; // with no program if no part fails
  FR_VEC(const fr_source_op *) ops;
} fr_shrunk;

// Shrinks the program's one function, given all its parameters. What an op that is left out would
// have computed comes from the reference, as an input. Control flow is always left out.
fr_status fr_shrink_function(const fr_program *program, const fr_tensor *parameters,
                             fr_excerpt_test *fails, void *state, fr_shrunk *shrunk,
                             fr_report *report);

#endif
