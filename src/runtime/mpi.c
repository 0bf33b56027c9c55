// mpi.c: ranks that are processes of an Open MPI job. The library is loaded when a context first
// needs it; its handles are the addresses of its own objects, so no header is needed.
#include "base/report.h"
#include "runtime/member.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { THREAD_MULTIPLE = 3, ANY_TAG = -1 };
enum { DATA_TAG, FAREWELL_TAG };
static const size_t most_in_a_message = (size_t)1 << 30; // MPI counts in an int

typedef void *handle;

typedef struct {
  int source, tag, error, cancelled;
  size_t bytes;
} receipt;

static struct {
  int (*initialized)(int *flag);
  int (*finalized)(int *flag);
  int (*init_thread)(int *count, char ***words, int wanted, int *provided);
  int (*finalize)(void);
  int (*comm_dup)(handle communicator, handle *copy);
  int (*comm_set_errhandler)(handle communicator, handle handler);
  int (*isend)(const void *data, int count, handle type, int to, int tag, handle communicator,
               handle *request);
  int (*probe)(int from, int tag, handle communicator, receipt *status);
  int (*recv)(void *data, int count, handle type, int from, int tag, handle communicator,
              receipt *status);
  int (*wait)(handle *request, receipt *status);
  int (*request_free)(handle *request);
  int (*get_count)(const receipt *status, handle type, int *count);
  handle world, byte, errors_return;
} mpi;

// In the order of the table.
static const char symbols[] =
    "MPI_Initialized MPI_Finalized MPI_Init_thread MPI_Finalize "
    "MPI_Comm_dup MPI_Comm_set_errhandler MPI_Isend MPI_Probe MPI_Recv MPI_Wait "
    "MPI_Request_free MPI_Get_count ompi_mpi_comm_world ompi_mpi_byte "
    "ompi_mpi_errors_return";

static char problem[256]; // why MPI could not start
static pid_t process;     // that started it
static atomic_bool has_any_failed;

static int number_in(const char *variable) {
  const char *text = getenv(variable);
  char *end = NULL;
  long number = text ? strtol(text, &end, 10) : -1;
  return text && *text && !*end && number >= 0 && number <= FR_MOST_RANKS ? (int)number : -1;
}

bool fr_mpi_rank(int32_t *rank, int32_t *ranks) {
  int own = number_in("OMPI_COMM_WORLD_RANK"), all = number_in("OMPI_COMM_WORLD_SIZE");
  bool is_in_job = own >= 0 && own < all;
  if (rank) *rank = is_in_job ? own : 0;
  if (ranks) *ranks = is_in_job ? all : 1;
  return is_in_job;
}

static bool is_running(void) {
  int has_ended = 1;
  return getpid() == process && mpi.finalized(&has_ended) == 0 && !has_ended;
}

// Finalising waits for all the others. Leaving it out makes mpirun end them instead.
static void finish(void) {
  if (!has_any_failed && is_running()) mpi.finalize();
}

static bool load_library(void) {
  void *library = dlopen("libmpi.so.40", RTLD_NOW | RTLD_GLOBAL); // its plug-ins need its symbols
  char names[sizeof symbols], *rest = memcpy(names, symbols, sizeof symbols);
  for (char *entry = (char *)&mpi; library && rest; entry += sizeof(void *)) {
    void *found = dlsym(RTLD_DEFAULT, strsep(&rest, " ")); // a program may hold its own copy
    if (!found) return false;
    memcpy(entry, (const void *)&found, sizeof found);
  }
  return library != NULL;
}

static void start(void) {
  int is_started = 0, level = 0;
  process = getpid();
  if (!load_library()) {
    const char *cause = dlerror();
    (void)snprintf(problem, sizeof problem, "%s", cause ? cause : "it lacks a function");
  } else if (mpi.initialized(&is_started) != 0 ||
             (!is_started &&
              (mpi.init_thread(NULL, NULL, THREAD_MULTIPLE, &level) != 0 || atexit(finish) != 0))) {
    (void)snprintf(problem, sizeof problem, "MPI_Init_thread failed");
  }
}

// Open MPI may write past a buffer that is too short, so the size is looked at first. A message of
// another size is still taken, since its sender waits for that.
static fr_swap_outcome receive(const fr_member *member, fr_swap swap) {
  receipt status;
  int count;
  if (mpi.probe(swap.peer, ANY_TAG, member->link, &status) != 0 ||
      mpi.get_count(&status, mpi.byte, &count) != 0)
    return FR_LINK_BROKE;
  if (status.tag == FAREWELL_TAG) return FR_PEER_LEFT;
  bool fits = (size_t)count == swap.taken_size;
  void *place = fits ? swap.taken : malloc((size_t)count + 1);
  bool has_come =
      place && mpi.recv(place, count, mpi.byte, swap.peer, DATA_TAG, member->link, &status) == 0;
  if (!fits) free(place);
  return !has_come ? FR_LINK_BROKE : fits ? FR_SWAPPED : FR_SIZES_DIFFER;
}

static fr_swap_outcome swap_once(const fr_member *member, fr_swap swap) {
  handle sending;
  if (mpi.isend(swap.given.data, (int)swap.given.size, mpi.byte, swap.peer, DATA_TAG, member->link,
                &sending) != 0)
    return FR_LINK_BROKE;
  fr_swap_outcome outcome = receive(member, swap);
  if (outcome == FR_SWAPPED || outcome == FR_SIZES_DIFFER)
    return mpi.wait(&sending, &(receipt){0}) == 0 ? outcome : FR_LINK_BROKE;
  mpi.request_free(&sending); // which nobody will read
  return outcome;
}

static size_t piece_of(size_t bytes, size_t done) {
  return bytes <= done ? 0 : bytes - done < most_in_a_message ? bytes - done : most_in_a_message;
}

// It ends with a piece that is not full, so that any difference in size shows in some piece.
static fr_swap_outcome swap_by_mpi(fr_member *member, fr_swap swap) {
  if (!is_running()) return FR_LINK_BROKE;
  for (size_t done = 0; done <= swap.given.size || done <= swap.taken_size;
       done += most_in_a_message) {
    fr_swap piece = swap;
    piece.given.size = piece_of(swap.given.size, done);
    piece.taken_size = piece_of(swap.taken_size, done);
    if (piece.given.size) piece.given.data += done;
    if (piece.taken_size) piece.taken += done;
    fr_swap_outcome outcome = swap_once(member, piece);
    if (outcome != FR_SWAPPED) return outcome;
  }
  return FR_SWAPPED;
}

// A farewell arrives in the place of the data that a peer waits for. The communicator is never
// freed, since a later one with its number would receive the farewells that nobody read.
static void leave_mpi(fr_member *member, bool has_failed) {
  if (has_failed) has_any_failed = true;
  for (int peer = 0; peer < member->ranks && member->link && is_running(); peer++) {
    handle sending;
    if (peer != member->rank &&
        mpi.isend(NULL, 0, mpi.byte, peer, FAREWELL_TAG, member->link, &sending) == 0)
      mpi.request_free(&sending);
  }
}

// Each context has a communicator of its own, so its messages mix with no others.
fr_status fr_join_mpi(fr_member *member, const char *place, fr_report *report) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  fr_member joined = {.swap = swap_by_mpi, .leave = leave_mpi};
  if (!fr_mpi_rank(&joined.rank, &joined.ranks))
    return fr_fail(report, FR_INVALID, place,
                   "this is one rank's part of a model, and needs the others\n"
                   "  hint: start the ranks with Open MPI's mpirun, or give --ranks=N");
  joined.sharers = number_in("OMPI_COMM_WORLD_LOCAL_SIZE");
  if (joined.ranks > 1) {
    pthread_once(&once, start);
    if (*problem) return fr_fail(report, FR_DEVICE, place, "cannot start Open MPI: %s", problem);
    if (!is_running() || mpi.comm_dup(mpi.world, &joined.link) != 0 ||
        mpi.comm_set_errhandler(joined.link, mpi.errors_return) != 0)
      return fr_fail(report, FR_DEVICE, place, "MPI has ended, or belongs to another process");
  }
  *member = joined;
  return FR_OK;
}
