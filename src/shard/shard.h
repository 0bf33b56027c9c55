// shard.h: cuts one rank's part out of a program whose values are placed on several devices.
#ifndef FR_SHARD_SHARD_H
#define FR_SHARD_SHARD_H

#include "graph/graph.h"

// Zero stands for the whole program.
typedef struct {
  int rank, ranks;
} fr_share;

// Leaves a program without transfers: the whole of it, or the part of one rank, where device d is
// rank d modulo `ranks`. Every part has the same inputs and gives the same results. A program that
// has no transfers stays as it is.
fr_status fr_take_share(fr_program **program, fr_share share, const char *place, fr_report *report);

#endif
