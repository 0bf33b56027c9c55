// context.h: the inside of an fr_context, and of a call in progress.
#ifndef FR_RUNTIME_CONTEXT_H
#define FR_RUNTIME_CONTEXT_H

#include "runtime/member.h"
#include "runtime/offload.h"
#include "runtime/thread_pool.h"

// What a context keeps for result number i of whichever function is called.
typedef struct {
  // On the host and on the device. The second of each is for when an input lies in the first.
  fr_pages memory[2][2];
  int64_t *shape;
  const void *lent; // the last address of its own memory that it handed out
  bool callers;     // whether the call in progress writes it to the caller's memory
  fr_tensor tensor; // of the call in progress; its dtype is 0 until it has been placed
} fr_result_store;

// Is called before and after each launch, with its arguments in the context. A failure ends the
// call.
typedef fr_status fr_launch_watcher(void *state, size_t launch, bool is_done);

// Its arrays are long enough for any of the module's functions.
struct fr_context {
  const fr_module *module;
  fr_arena arena; // holds the arrays
  fr_thread_pool *pool;
  const fr_device *device; // NULL for the CPU
  fr_offload *offload;     // likewise
  fr_member member;
  fr_result_allocator *allocate_result; // or NULL
  void *allocator_state;
  fr_pages temporaries; // behind FR_SLOT_ARENA
  fr_pages state;       // behind FR_SLOT_STATE
  fr_tensor *states;    // which lie in it
  fr_pages *blocks;
  size_t block_count;
  fr_result_store *results;
  size_t result_count;
  int64_t *slots;
  int64_t *arguments;  // of the launch in progress
  size_t *input_bytes; // of the call in progress
  fr_launch_profile *profile;
  bool profiling;
  fr_tracer *tracer; // may be NULL
  void *tracer_state;
  fr_launch_watcher *watcher; // may be NULL
  void *watcher_state;
};

struct fr_call_state {
  fr_context *context;
  const fr_module *module;
  const fr_function_record *function;
  const char *name;
  const fr_tensor *inputs;
  const fr_tensor *offered; // the results as the caller gave them
  fr_report *report;
};

static inline int64_t fr_handle_of(const void *data) { return (int64_t)(intptr_t)data; }

// Gives a new context its state. It allocates from the context's arena.
fr_status fr_context_create_state(fr_context *context, fr_report *report);

// Calls the function that completes the first values of the state, if the module has one.
fr_status fr_call_start_function(fr_context *context, fr_report *report);

// Checks the inputs against the signature, and puts their dynamic sizes in their slots.
fr_status fr_call_check_inputs(const fr_call_state *call, size_t input_count);

// Refuses an input that overlaps the state or a mutable input.
fr_status fr_call_check_overlaps(const fr_call_state *call);

// Finds memory for a result whose shape is in its store, and fills the store's tensor.
fr_status fr_call_place_result(const fr_call_state *call, uint32_t index);

// Grows memory that the context's kernels use. `what` it is for goes into the message.
fr_status fr_call_reserve(const fr_call_state *call, fr_pages *pages, uint64_t bytes,
                          const char *what);

// Does what the exchange service asks, given the values of its operands.
fr_status fr_call_exchange(const fr_call_state *call, const int64_t *operands,
                           const fr_fault_record *source);

// Runs the function's host program.
fr_status fr_call_run_code(fr_call_state *call);

#endif
