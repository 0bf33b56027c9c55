// collectives.h: operators that all the ranks of a job run together, each one exchange.
#ifndef FR_OPS_COLLECTIVES_H
#define FR_OPS_COLLECTIVES_H

#include "graph/ranks.h"
#include "ops/reductions.h"

// Every rank's `x`, along a new first axis.
fr_value fr_all_gather(fr_builder *b, fr_value x, fr_expr ranks);
// The first axis has a part for each rank, and then holds the part that each had for this one.
fr_value fr_all_to_all(fr_builder *b, fr_value x);
// The same with parts of any lengths, where each list has one for each rank.
fr_value fr_all_to_all_uneven(fr_builder *b, fr_value x, fr_sizes sent, fr_sizes received);
// The `x` of rank `source`.
fr_value fr_broadcast_from(fr_builder *b, fr_value x, fr_expr source, fr_expr rank, fr_expr ranks);

#endif
