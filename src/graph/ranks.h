// ranks.h: builds the ops that pass tensors between devices, and between the ranks of a job.
#ifndef FR_GRAPH_RANKS_H
#define FR_GRAPH_RANKS_H

#include "graph/builder.h"

// `x`, placed on the model's device of that number.
fr_value fr_transfer(fr_builder *b, fr_value x, int device);

// Which rank this is, and how many there are. Only the run knows, so one module serves every rank.
// A function may speak of one `group`, which stands for the whole job.
fr_expr fr_own_rank(fr_builder *b, const char *group);
fr_expr fr_rank_count(fr_builder *b, const char *group);

// What passes between this rank and each peer, in elements. Each is a formula of
// fr_axis(0, ranks), which is the peer.
typedef struct {
  fr_expr ranks;
  fr_expr start, sent; // the part that goes to it; `sent` is -1 for a peer that takes no part
  fr_expr received;
} fr_traffic;

// What has come from each peer in turn, as a tensor of this shape.
fr_value fr_exchange(fr_builder *b, fr_value x, fr_traffic traffic, const fr_shape *shape);

#endif
