// state.c: the tensors that a context keeps from call to call.
#include "base/report.h"
#include "base/tensor.h"
#include "runtime/context.h"

#include <inttypes.h>
#include <string.h>

fr_tensor fr_state_tensor(const fr_module *module, size_t index) {
  const fr_port_info *port = fr_module_state(module, index);
  fr_tensor tensor = {.dtype = port->dtype, .rank = port->rank, .shape = port->shape};
  fr_tensor_needs(&tensor, &tensor.bytes);
  return tensor;
}

// NULL stands for zeros.
static fr_status fill(const fr_context *context, const fr_tensor *tensor, const void *bytes,
                      fr_report *report) {
  const fr_queue *queue = context->device ? &context->offload->queue : NULL;
  if (tensor->bytes == 0) return FR_OK;
  if (queue)
    return bytes ? fr_queue_copy(queue, FR_TO_DEVICE, tensor->data, bytes, tensor->bytes, report)
                 : context->device->driver->zero(queue, tensor->data, tensor->bytes, report);
  if (bytes)
    memcpy(tensor->data, bytes, tensor->bytes);
  else
    memset(tensor->data, 0, tensor->bytes);
  return FR_OK;
}

// The host's fresh pages are zero already, and cost nothing until they are touched.
static fr_status initialise(fr_context *context, uint64_t seed, bool is_zero, fr_report *report) {
  const fr_module_tables *tables = &context->module->tables;
  if (context->device) FR_TRY(fr_device_check_process(context->device, report));
  uint64_t rank = (uint64_t)context->member.rank, ranks = (uint64_t)context->member.ranks;
  fr_status status = FR_OK;
  for (size_t i = 0; i < tables->states.count && status == FR_OK; i++) {
    const fr_state_record *record = &tables->states.items[i];
    const void *bytes =
        record->initial >= 0 ? tables->initial_values.items + record->initial : NULL;
    uint32_t flags = tables->ports.items[record->port].flags;
    if (flags & FR_PORT_SEED) bytes = &seed;
    if (flags & FR_PORT_RANK) bytes = &rank;
    if (flags & FR_PORT_RANKS) bytes = &ranks;
    if (bytes || !is_zero) status = fill(context, &context->states[i], bytes, report);
  }
  if (!context->device || tables->states.count == 0) return status;
  fr_status waited = context->device->driver->wait(&context->offload->queue, report);
  return status == FR_OK ? waited : status;
}

fr_status fr_context_create_state(fr_context *context, fr_report *report) {
  const fr_module *module = context->module;
  if (module->info.state_count == 0) return FR_OK;
  if (!fr_pages_reserve(&context->state, module->info.state_bytes))
    return fr_fail(report, FR_NO_MEMORY, module->file,
                   "out of memory for %" PRIu64 " bytes of state", module->info.state_bytes);
  context->states = FR_NEW(&context->arena, fr_tensor, module->info.state_count);
  for (size_t i = 0; i < module->info.state_count; i++) {
    context->states[i] = fr_state_tensor(module, i);
    context->states[i].data = context->state.data + module->tables.states.items[i].offset;
    context->states[i].device = context->device;
  }
  return initialise(context, 0, !context->device, report);
}

fr_status fr_context_reset(fr_context *context, uint64_t seed, fr_report *report) {
  if (!context) return fr_fail(report, FR_INVALID, "", "fr_context_reset was given NULL");
  if (context->device)
    context->offload->is_spoilt = false;
  else
    fr_pages_clear(&context->state);
  fr_status status = initialise(context, seed, !context->device, report);
  if (status == FR_OK) status = fr_call_start_function(context, report);
  if (context->device) context->offload->is_spoilt = status != FR_OK;
  return status;
}

const fr_tensor *fr_context_state(const fr_context *context, size_t index) {
  return index < context->module->info.state_count ? &context->states[index] : NULL;
}
