// combiners.h: the ways for a body to join a term to a running total that the graph can do in any
// order, so that many steps become one reduction, scan or scatter.
#ifndef FR_IMPORT_LINALG_COMBINERS_H
#define FR_IMPORT_LINALG_COMBINERS_H

#include "import/linalg/nest.h"
#include "import/linalg/signless.h"

typedef enum {
  FR_NAN_WINS,
  FR_NAN_LOSES,        // arith.maxnumf
  FR_NAN_TERM_IS_LEFT, // term > total ? term : total
} fr_nan_rule;

typedef struct {
  fr_combine combine;
  fr_signedness sign;
  fr_nan_rule nan_rule;
  const fr_mlir_value *term;
} fr_combiner;

// Whether `next` is `total` combined with some other value.
bool fr_find_combiner(const fr_mlir_value *next, const fr_mlir_value *total, fr_combiner *found);

// x combined with an initial value, at no cost if that is the identity. A sum may so stay -0.
fr_value fr_combine_with_initial(fr_builder *b, fr_combine combine, fr_value x, fr_value initial);

// The plainly mapped `output` combined with the terms, which are given at each point.
fr_value fr_final_total(fr_builder *b, const fr_lanes *lanes, const fr_combiner *combiner,
                        fr_value terms, const fr_mapped *output);
// The total as each point finds it, before adding its own term. `output` lacks just this loop.
fr_value fr_running_total(fr_builder *b, const fr_lanes *lanes, const fr_combiner *combiner,
                          fr_value terms, const fr_mapped *output, int loop);

#endif
