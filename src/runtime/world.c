// world.c: ranks that are threads of one process. Of two that swap, the later does the copying.
#include "base/report.h"
#include "runtime/member.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  bool is_taken, has_left, is_waiting;
  fr_swap swap; // while it waits
  fr_swap_outcome outcome;
} seat;

struct fr_world {
  pthread_mutex_t lock;
  pthread_cond_t changed;
  int ranks;
  seat seats[];
};

fr_status fr_world_create(int32_t ranks, fr_world **world, fr_report *report) {
  if (!world) return fr_fail(report, FR_INVALID, "", "fr_world_create was given NULL");
  *world = NULL;
  if (ranks < 1 || ranks > FR_MOST_RANKS)
    return fr_fail(report, FR_INVALID, "", "a world has from 1 to %d ranks, not %d", FR_MOST_RANKS,
                   ranks);
  *world = calloc(1, sizeof(fr_world) + (size_t)ranks * sizeof(seat));
  if (!*world) return fr_fail(report, FR_NO_MEMORY, "", "out of memory");
  pthread_mutex_init(&(*world)->lock, NULL);
  pthread_cond_init(&(*world)->changed, NULL);
  (*world)->ranks = ranks;
  return FR_OK;
}

void fr_world_leave(fr_world *world, int32_t rank) {
  if (!world || rank < 0 || rank >= world->ranks) return;
  pthread_mutex_lock(&world->lock);
  world->seats[rank].has_left = true;
  pthread_cond_broadcast(&world->changed);
  pthread_mutex_unlock(&world->lock);
}

void fr_world_destroy(fr_world *world) {
  if (!world) return;
  pthread_mutex_destroy(&world->lock);
  pthread_cond_destroy(&world->changed);
  free(world);
}

static fr_swap_outcome trade(fr_swap a, fr_swap b) {
  if (a.given.size != b.taken_size || b.given.size != a.taken_size) return FR_SIZES_DIFFER;
  if (a.taken_size) memcpy(a.taken, b.given.data, a.taken_size);
  if (b.taken_size) memcpy(b.taken, a.given.data, b.taken_size);
  return FR_SWAPPED;
}

static fr_swap_outcome swap_in_world(fr_member *member, fr_swap swap) {
  fr_world *world = member->link;
  seat *own = &world->seats[member->rank], *other = &world->seats[swap.peer];
  pthread_mutex_lock(&world->lock);
  if (other->is_waiting && other->swap.peer == member->rank) {
    own->outcome = other->outcome = trade(swap, other->swap);
    other->is_waiting = false;
    pthread_cond_broadcast(&world->changed);
  } else {
    own->swap = swap;
    own->outcome = FR_PEER_LEFT;
    own->is_waiting = true;
    while (own->is_waiting && !other->has_left) pthread_cond_wait(&world->changed, &world->lock);
    own->is_waiting = false;
  }
  fr_swap_outcome outcome = own->outcome;
  pthread_mutex_unlock(&world->lock);
  return outcome;
}

static void leave_world(fr_member *member, bool has_failed) {
  (void)has_failed;
  fr_world_leave(member->link, member->rank);
}

fr_status fr_join_world(fr_member *member, fr_world *world, int rank, fr_report *report) {
  if (rank < 0 || rank >= world->ranks)
    return fr_fail(report, FR_INVALID, "", "there is no rank %d in a world of %d", rank,
                   world->ranks);
  pthread_mutex_lock(&world->lock);
  bool is_taken = world->seats[rank].is_taken;
  world->seats[rank].is_taken = true;
  pthread_mutex_unlock(&world->lock);
  if (is_taken) return fr_fail(report, FR_INVALID, "", "rank %d has had a context already", rank);
  *member =
      (fr_member){rank, world->ranks, world, swap_in_world, leave_world, .sharers = world->ranks};
  return FR_OK;
}
