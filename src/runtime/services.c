// services.c: enters a function's host program, and does what it asks for.
#include "base/integer.h"
#include "base/report.h"
#include "runtime/context.h"
#include "runtime/host.h"

#include <inttypes.h>
#include <stdalign.h>
#include <stdio.h>
#include <string.h>

static int64_t value_of(const fr_context *context, fr_operand operand) {
  return fr_wrapping_add(context->slots[operand.slot], operand.offset);
}

static fr_status out_of_range(const fr_call_state *call, const char *what) {
  return fr_fail(call->report, FR_INTERNAL, call->name, "the code names a %s that does not exist",
                 what);
}

// Reports a fault's message with each "{}" replaced by the next value, or by "?" past the last.
static fr_status report_fault(const fr_call_state *call, uint32_t fault, const int64_t *values,
                              size_t value_count) {
  const fr_fault_record *record = &call->module->tables.faults.items[fault];
  const char *rest = fr_module_string(call->module, record->message);
  char start[1024] = "";
  size_t used = 0;
  for (const char *gap; used < sizeof start && (gap = strstr(rest, "{}")); rest = gap + 2) {
    char value[24] = "?";
    if (value_count > 0) {
      (void)snprintf(value, sizeof value, "%" PRId64, *values++);
      value_count--;
    }
    used += (size_t)snprintf(start + used, sizeof start - used, "%.*s%s", (int)(gap - rest), rest,
                             value);
  }
  return fr_fail(call->report, FR_INVALID, fr_module_string(call->module, record->place), "%s%s",
                 start, rest);
}

static void trace_launch(const fr_context *context, size_t launch) {
  for (int thread = 0; thread < fr_thread_pool_size(context->pool); thread++) {
    fr_span span = fr_thread_pool_take_span(context->pool, thread);
    fr_trace_event event = {launch, thread, span.tasks, span.start, span.end};
    if (span.tasks) context->tracer(context->tracer_state, &event);
  }
}

// Returns once every launch has ended, and reports a check that failed in one.
static fr_status catch_up(const fr_call_state *call) {
  uint32_t fault = 0;
  if (call->context->offload) FR_TRY(fr_offload_wait(call->context->offload, &fault, call->report));
  if (fault > call->module->tables.faults.count) return out_of_range(call, "fault");
  return fault ? report_fault(call, fault - 1, NULL, 0) : FR_OK;
}

static fr_status launch_on_cpu(const fr_call_state *call, const fr_launch_record *launch,
                               double *seconds) {
  const fr_module_tables *tables = &call->module->tables;
  fr_context *context = call->context;
  void *code = call->module->code.data + tables->kernels.items[launch->kernel].code_offset;
  int64_t start = context->profiling ? fr_host_nanoseconds() : 0;
  uint32_t fault = fr_thread_pool_run(context->pool, (fr_kernel_code *)code, context->arguments,
                                      value_of(context, launch->tasks));
  if (context->profiling) *seconds = (double)(fr_host_nanoseconds() - start) * 1e-9;
  if (context->tracer) trace_launch(context, (size_t)(launch - tables->launches.items));
  if (fault > launch->fault_count) return out_of_range(call, "fault");
  return fault ? report_fault(call, launch->first_fault + fault - 1, NULL, 0) : FR_OK;
}

// It waits for the launch only if someone is looking.
static fr_status launch_on_gpu(const fr_call_state *call, const fr_launch_record *launch,
                               double *seconds) {
  const fr_context *context = call->context;
  int64_t tasks = value_of(context, launch->tasks);
  bool is_timed = context->profiling || context->tracer;
  FR_TRY(fr_offload_launch(call, launch, tasks, is_timed ? seconds : NULL));
  if (context->tracer && tasks > 0) {
    int64_t end = fr_host_nanoseconds();
    fr_trace_event event = {(size_t)(launch - call->module->tables.launches.items), 0, tasks,
                            end - (int64_t)(*seconds * 1e9), end};
    context->tracer(context->tracer_state, &event);
  }
  return context->watcher ? catch_up(call) : FR_OK;
}

static fr_status run_launch(const fr_call_state *call, size_t number) {
  const fr_module_tables *tables = &call->module->tables;
  const fr_launch_record *launch = &tables->launches.items[number];
  fr_context *context = call->context;
  if (value_of(context, launch->tasks) == 0) return FR_OK;
  for (uint32_t i = 0; i < launch->operand_count; i++)
    context->arguments[i] = value_of(context, tables->operands.items[launch->first_operand + i]);
  if (context->watcher) {
    FR_TRY(catch_up(call));
    FR_TRY(context->watcher(context->watcher_state, number, false));
  }
  double seconds = 0;
  FR_TRY(context->offload ? launch_on_gpu(call, launch, &seconds)
                          : launch_on_cpu(call, launch, &seconds));
  if (context->profiling) {
    fr_launch_profile *totals = &context->profile[number];
    totals->seconds += seconds;
    totals->count++;
    totals->flops += (double)value_of(context, launch->flops);
    totals->bytes += (double)value_of(context, launch->bytes);
  }
  return context->watcher ? context->watcher(context->watcher_state, number, true) : FR_OK;
}

static uint32_t serve_launch(fr_call_state *call, uint32_t first, uint32_t count) {
  const fr_function_record *function = call->function;
  if (first < function->first_launch ||
      (uint64_t)(first - function->first_launch) + count > function->launch_count)
    return out_of_range(call, "launch");
  for (uint32_t i = 0; i < count; i++) FR_TRY(run_launch(call, first + i));
  return FR_OK;
}

// Memory that is replaced may still be in use by the queue.
fr_status fr_call_reserve(const fr_call_state *call, fr_pages *pages, uint64_t bytes,
                          const char *what) {
  fr_offload *offload = call->context->offload;
  if (pages->data && bytes <= pages->size) return FR_OK;
  if (offload && pages->data)
    FR_TRY(offload->queue.device->driver->wait(&offload->queue, call->report));
  bool is_hot = pages == &call->context->temporaries && !offload;
  if ((is_hot ? fr_pages_reserve_hot : fr_pages_reserve)(pages, bytes)) return FR_OK;
  return fr_fail(call->report, FR_NO_MEMORY, call->name,
                 "%s%sout of memory for %" PRIu64 " bytes of %s",
                 offload ? pages->device->name : "", offload ? " is " : "", bytes, what);
}

static fr_status reserve_into(const fr_call_state *call, fr_pages *pages, uint64_t bytes,
                              uint32_t slot) {
  FR_TRY(fr_call_reserve(call, pages, bytes, "temporaries"));
  call->context->slots[slot] = fr_handle_of(pages->data);
  return FR_OK;
}

// The host's pages cost nothing until they are touched. So a block starts with room for what grows
// a little at each call, as the mask over a cache does.
static fr_status note_owner(const fr_call_state *call, fr_status status, uint32_t owner) {
  const fr_module *module = call->module;
  if (status != FR_NO_MEMORY || owner >= module->tables.faults.count) return status;
  const fr_fault_record *record = &module->tables.faults.items[owner];
  fr_remark(call->report, FR_NOTE, fr_module_string(module, record->place), "%s",
            fr_module_string(module, record->message));
  return status;
}

// Temporaries of static size share one allocation, which is no one op's.
static fr_status note_largest_launch(const fr_call_state *call, fr_status status) {
  const fr_launch_record *largest = NULL;
  for (uint32_t i = 0; status == FR_NO_MEMORY && i < call->function->launch_count; i++) {
    const fr_launch_record *launch =
        &call->module->tables.launches.items[call->function->first_launch + i];
    // Among launches of about one size, the first is the one that makes the tensor.
    if (!largest || launch->bytes.offset / 2 > largest->bytes.offset) largest = launch;
  }
  if (largest)
    fr_remark(call->report, FR_NOTE, call->name, "the largest tensors are those of %s",
              fr_module_string(call->module, largest->sources));
  return status;
}

static uint32_t serve_reserve(fr_call_state *call, uint32_t block, int64_t bytes, uint32_t slot,
                              uint32_t owner) {
  enum { LEAST_BLOCK_BYTES = 1 << 20 };
  if (bytes >= 0 && bytes < LEAST_BLOCK_BYTES && !call->context->device) bytes = LEAST_BLOCK_BYTES;
  if (block >= call->function->block_count || slot >= call->function->slot_count)
    return out_of_range(call, "block");
  fr_status status = reserve_into(call, &call->context->blocks[block], (uint64_t)bytes, slot);
  return note_owner(call, status, owner);
}

static uint32_t serve_result(fr_call_state *call, uint32_t index, uint32_t slot, uint32_t owner) {
  const fr_module_tables *tables = &call->module->tables;
  const fr_function_record *function = call->function;
  if (index >= function->output_count || slot >= function->slot_count)
    return out_of_range(call, "result");
  const fr_port_record *port =
      &tables->ports.items[function->first_port + function->input_count + index];
  fr_result_store *store = &call->context->results[index];
  for (uint32_t axis = 0; axis < port->rank; axis++) {
    const fr_dim_record *dim = &tables->dims.items[port->first_dim + axis];
    store->shape[axis] = dim->size < 0 ? call->context->slots[dim->slot] : dim->size;
  }
  FR_TRY(note_owner(call, fr_call_place_result(call, index), owner));
  void *data = store->tensor.data;
  if (call->context->offload)
    FR_TRY(note_owner(call, fr_offload_result(call, index, &data), owner));
  call->context->slots[slot] = fr_handle_of(data);
  return FR_OK;
}

static uint32_t serve_fail(fr_call_state *call, uint32_t fault, int64_t first, int64_t second) {
  if (fault >= call->module->tables.faults.count) return out_of_range(call, "fault");
  FR_TRY(catch_up(call));
  return report_fault(call, fault, (const int64_t[]){first, second}, 2);
}

static uint32_t serve_read(fr_call_state *call, int64_t handle, uint32_t bytes, uint32_t slot) {
  if (bytes > sizeof(int64_t) || slot >= call->function->slot_count)
    return out_of_range(call, "slot");
  const void *data = (const void *)(intptr_t)handle; // NOLINT(performance-no-int-to-ptr)
  const fr_offload *offload = call->context->offload;
  int64_t *value = &call->context->slots[slot];
  *value = 0;
  if (offload)
    FR_TRY(fr_queue_copy(&offload->queue, FR_TO_HOST, value, data, bytes, call->report));
  else
    memcpy(value, data, bytes);
  return catch_up(call);
}

static uint32_t serve_exchange(fr_call_state *call, uint32_t first_operand, uint32_t source) {
  const fr_module_tables *tables = &call->module->tables;
  if ((uint64_t)first_operand + FR_EXCHANGE_OPERANDS > tables->operands.count ||
      source >= tables->faults.count)
    return out_of_range(call, "record");
  int64_t operands[FR_EXCHANGE_OPERANDS];
  for (uint32_t i = 0; i < FR_EXCHANGE_OPERANDS; i++) {
    fr_operand operand = tables->operands.items[first_operand + i];
    if (operand.slot >= call->function->slot_count) return out_of_range(call, "slot");
    operands[i] = value_of(call->context, operand);
  }
  FR_TRY(catch_up(call));
  return fr_call_exchange(call, operands, &tables->faults.items[source]);
}

static const fr_services services = {
    .size = sizeof services,
    .launch = serve_launch,
    .reserve = serve_reserve,
    .result = serve_result,
    .fail = serve_fail,
    .read = serve_read,
    .exchange = serve_exchange,
};

static void begin_on_cpu(const fr_call_state *call) {
  alignas(FR_BUFFER_ALIGNMENT) static const char empty_input[FR_BUFFER_ALIGNMENT];
  const fr_context *context = call->context;
  context->slots[FR_SLOT_WEIGHTS] = fr_handle_of(fr_module_weights(call->module));
  const fr_loans *loans = call->module->supply.loans;
  if (loans)
    FR_EACH (loan, &loans[call->function - call->module->tables.functions.items])
      context->slots[loan->slot] = fr_handle_of(loan->data);
  for (uint32_t i = 0; i < call->function->input_count; i++)
    context->slots[FR_SLOT_FIRST_INPUT + i] =
        fr_handle_of(context->input_bytes[i] ? call->inputs[i].data : empty_input);
}

static fr_status run_host_program(fr_call_state *call) {
  fr_context *context = call->context;
  context->slots[FR_SLOT_ZERO] = 0;
  context->slots[FR_SLOT_STATE] = fr_handle_of(context->state.data);
  fr_status status =
      reserve_into(call, &context->temporaries, call->function->arena_bytes, FR_SLOT_ARENA);
  FR_TRY(note_largest_launch(call, status));
  void *code = call->module->code.data + call->function->code_offset;
  return (fr_status)((fr_host_code *)code)(&services, call, context->slots);
}

static fr_status run_on_gpu(fr_call_state *call) {
  FR_TRY(fr_offload_begin(call));
  FR_TRY(run_host_program(call));
  FR_TRY(fr_offload_deliver(call));
  return catch_up(call);
}

fr_status fr_call_run_code(fr_call_state *call) {
  fr_context *context = call->context;
  if (!context->offload) {
    begin_on_cpu(call);
    fr_status status = run_host_program(call);
    fr_thread_pool_rest(context->pool);
    return status;
  }
  FR_TRY(fr_device_check_process(context->device, call->report));
  fr_status status = run_on_gpu(call);
  // The queue may still hold copies from the caller's memory, and a fault of this call's.
  if (status != FR_OK) (void)fr_offload_wait(context->offload, &(uint32_t){0}, NULL);
  return status;
}
