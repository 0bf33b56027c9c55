// offload.h: the part of a context that runs calls on a GPU. Launches only join a queue, which is
// waited for when the host needs a value, and at the end of the call.
#ifndef FR_RUNTIME_OFFLOAD_H
#define FR_RUNTIME_OFFLOAD_H

#include "runtime/driver.h"
#include "runtime/module.h"

// Where kernels find an input or a result.
typedef struct {
  void *data;
  fr_pages stand_in; // for a tensor that is on the host, or is not aligned
} fr_device_port;

typedef struct {
  fr_queue queue;
  const fr_resident *resident;
  void **kernels; // as in the tables
  void **room;    // for a launch's parameters
  fr_device_port *inputs, *results;
  size_t input_count;
  fr_pages status;
  bool may_have_failed; // a launch with checks has been queued since the status was read
  bool is_spoilt;       // a reset has failed
} fr_offload;

// Gives a context, whose arrays exist, its `offload`. It allocates from the context's arena.
fr_status fr_offload_create(fr_context *context, void *stream, size_t most_inputs,
                            size_t most_arguments, fr_report *report);
// Also undoes a creation that failed.
void fr_offload_destroy(fr_context *context);

// Brings the inputs to the device, and puts them in their slots.
fr_status fr_offload_begin(const fr_call_state *call);
// Finds where kernels write a result that has been placed.
fr_status fr_offload_result(const fr_call_state *call, uint32_t index, void **data);
// Queues a launch whose arguments are in the context. With `seconds`, waits for it and times it.
fr_status fr_offload_launch(const fr_call_state *call, const fr_launch_record *launch,
                            int64_t tasks, double *seconds);
// Queues the copies that take the results and the mutable inputs to where the caller wants them.
fr_status fr_offload_deliver(const fr_call_state *call);
// Waits for the queue. `*fault` is 0, or one more than the number of the fault that has happened.
fr_status fr_offload_wait(fr_offload *offload, uint32_t *fault, fr_report *report);

#endif
