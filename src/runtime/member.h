// member.h: a context's place among the ranks of a job, and the two ways to reach the others.
#ifndef FR_RUNTIME_MEMBER_H
#define FR_RUNTIME_MEMBER_H

#include "base/file.h"
#include "runtime/pages.h"

#include <ferrule/runtime.h>

typedef enum { FR_SWAPPED, FR_PEER_LEFT, FR_SIZES_DIFFER, FR_LINK_BROKE } fr_swap_outcome;

// Two ranks trade bytes. Each must expect just as many as the other gives.
typedef struct {
  int peer;
  fr_bytes given;
  unsigned char *taken;
  size_t taken_size;
} fr_swap;

typedef struct fr_member fr_member;

struct fr_member {
  int rank, ranks; // 0 ranks for a module that is no shard
  void *link;      // a world or a communicator
  fr_swap_outcome (*swap)(fr_member *member, fr_swap swap);
  void (*leave)(fr_member *member, bool has_failed); // NULL once it has left
  int sharers;                                       // the ranks on this machine
  size_t *starts;                                    // room for one for each rank
  fr_pages staging;                                  // for a GPU's tensors, on the host
};

// These fill in a member, up to `sharers`.
fr_status fr_join_world(fr_member *member, fr_world *world, int rank, fr_report *report);
fr_status fr_join_mpi(fr_member *member, const char *place, fr_report *report);

// Tells the other ranks, so that none waits for this one.
static inline void fr_member_leave(fr_member *member, bool has_failed) {
  if (member->leave) member->leave(member, has_failed);
  member->leave = NULL;
}

#endif
