// services.c: enters a function's host program, and does what it asks for.
#include "base/integer.h"
#include "base/report.h"
#include "runtime/context.h"
#include "runtime/host.h"

#include <inttypes.h>
#include <stdalign.h>
#include <stdio.h>
#include <string.h>

static int64_t handle_of(const void *data) { return (int64_t)(intptr_t)data; }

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

static fr_status run_launch(const fr_call_state *call, const fr_launch_record *launch) {
  const fr_module_tables *tables = &call->module->tables;
  fr_context *context = call->context;
  for (uint32_t i = 0; i < launch->operand_count; i++)
    context->arguments[i] = value_of(context, tables->operands.items[launch->first_operand + i]);
  void *code = call->module->code.data + tables->kernels.items[launch->kernel].code_offset;
  size_t number = (size_t)(launch - tables->launches.items);
  if (context->watcher) FR_TRY(context->watcher(context->watcher_state, number, false));
  uint32_t fault = fr_thread_pool_run(context->pool, (fr_kernel_code *)code, context->arguments,
                                      value_of(context, launch->tasks));
  if (context->tracer) trace_launch(context, number);
  if (fault == 0)
    return context->watcher ? context->watcher(context->watcher_state, number, true) : FR_OK;
  if (fault > launch->fault_count) return out_of_range(call, "fault");
  return report_fault(call, launch->first_fault + fault - 1, NULL, 0);
}

static fr_status time_launch(const fr_call_state *call, const fr_launch_record *launch) {
  fr_context *context = call->context;
  fr_launch_profile *totals = &context->profile[launch - call->module->tables.launches.items];
  int64_t start = fr_host_nanoseconds();
  FR_TRY(run_launch(call, launch));
  totals->seconds += (double)(fr_host_nanoseconds() - start) * 1e-9;
  totals->count++;
  totals->flops += (double)value_of(context, launch->flops);
  totals->bytes += (double)value_of(context, launch->bytes);
  return FR_OK;
}

static uint32_t serve_launch(fr_call_state *call, uint32_t first, uint32_t count) {
  const fr_function_record *function = call->function;
  if (first < function->first_launch ||
      (uint64_t)(first - function->first_launch) + count > function->launch_count)
    return out_of_range(call, "launch");
  for (uint32_t i = 0; i < count; i++) {
    const fr_launch_record *launch = &call->module->tables.launches.items[first + i];
    FR_TRY(call->context->profiling ? time_launch(call, launch) : run_launch(call, launch));
  }
  return FR_OK;
}

static fr_status reserve_into(const fr_call_state *call, fr_pages *pages, uint64_t bytes,
                              uint32_t slot) {
  if (!(slot == FR_SLOT_ARENA ? fr_pages_reserve_hot : fr_pages_reserve)(pages, bytes))
    return fr_fail(call->report, FR_NO_MEMORY, call->name,
                   "out of memory for %" PRIu64 " bytes of temporaries", bytes);
  call->context->slots[slot] = handle_of(pages->data);
  return FR_OK;
}

static uint32_t serve_reserve(fr_call_state *call, uint32_t block, int64_t bytes, uint32_t slot) {
  if (block >= call->function->block_count || slot >= call->function->slot_count)
    return out_of_range(call, "block");
  return reserve_into(call, &call->context->blocks[block], (uint64_t)bytes, slot);
}

static uint32_t serve_result(fr_call_state *call, uint32_t index, uint32_t slot) {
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
  FR_TRY(fr_call_place_result(call, index));
  call->context->slots[slot] = handle_of(store->tensor.data);
  return FR_OK;
}

static uint32_t serve_fail(fr_call_state *call, uint32_t fault, int64_t first, int64_t second) {
  if (fault >= call->module->tables.faults.count) return out_of_range(call, "fault");
  return report_fault(call, fault, (const int64_t[]){first, second}, 2);
}

static uint32_t serve_read(fr_call_state *call, int64_t handle, uint32_t bytes, uint32_t slot) {
  if (bytes > sizeof(int64_t) || slot >= call->function->slot_count)
    return out_of_range(call, "slot");
  int64_t value = 0;
  memcpy(&value, (const void *)(intptr_t)handle, bytes); // NOLINT(performance-no-int-to-ptr)
  call->context->slots[slot] = value;
  return FR_OK;
}

static const fr_services services = {
    .size = sizeof services,
    .launch = serve_launch,
    .reserve = serve_reserve,
    .result = serve_result,
    .fail = serve_fail,
    .read = serve_read,
};

fr_status fr_call_run_code(fr_call_state *call) {
  alignas(FR_BUFFER_ALIGNMENT) static const char empty_input[FR_BUFFER_ALIGNMENT];
  fr_context *context = call->context;
  int64_t *slots = context->slots;
  slots[FR_SLOT_ZERO] = 0;
  slots[FR_SLOT_STATE] = handle_of(context->state.data);
  slots[FR_SLOT_WEIGHTS] = handle_of(call->module->weights.data);
  FR_TRY(reserve_into(call, &context->temporaries, call->function->arena_bytes, FR_SLOT_ARENA));
  for (uint32_t i = 0; i < call->function->input_count; i++)
    slots[FR_SLOT_FIRST_INPUT + i] =
        handle_of(context->input_bytes[i] ? call->inputs[i].data : empty_input);
  void *code = call->module->code.data + call->function->code_offset;
  fr_status status = (fr_status)((fr_host_code *)code)(&services, call, slots);
  fr_thread_pool_rest(context->pool);
  return status;
}
