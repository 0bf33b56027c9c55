// offload.c: a context's queue, its kernels, and the copies at both ends of a call.
#include "base/report.h"
#include "runtime/context.h"

#include <inttypes.h>

static fr_device_port *new_ports(fr_context *context, size_t count) {
  fr_device_port *ports = FR_NEW(&context->arena, fr_device_port, count);
  for (size_t i = 0; i < count; i++) ports[i].stand_in.device = context->device;
  return ports;
}

fr_status fr_offload_create(fr_context *context, void *stream, size_t most_inputs,
                            size_t most_arguments, fr_report *report) {
  const fr_device *device = context->device;
  const fr_module_tables *tables = &context->module->tables;
  fr_offload made = {.queue = {device, .handle = stream},
                     .kernels = FR_NEW(&context->arena, void *, tables->kernels.count),
                     .room = FR_NEW(&context->arena, void *, most_arguments + 2),
                     .inputs = new_ports(context, most_inputs),
                     .results = new_ports(context, context->result_count),
                     .input_count = most_inputs,
                     .status.device = device};
  fr_offload *offload = context->offload = FR_COPY(&context->arena, fr_offload, &made, 1);
  FR_TRY(device->driver->create_queue(&offload->queue, report));
  FR_TRY(fr_module_reside(context->module, device, &offload->resident, report));
  for (size_t i = 0; i < tables->kernels.count; i++) {
    const fr_kernel_record *record = &tables->kernels.items[i];
    FR_TRY(device->driver->find_kernel(device, offload->resident->programs[i],
                                       fr_module_string(context->module, record->entry), record,
                                       &offload->kernels[i], report));
  }
  if (!fr_pages_reserve(&offload->status, FR_BUFFER_ALIGNMENT))
    return fr_fail(report, FR_NO_MEMORY, device->name, "out of memory");
  FR_TRY(device->driver->zero(&offload->queue, offload->status.data, sizeof(uint32_t), report));
  return device->driver->wait(&offload->queue, report);
}

void fr_offload_destroy(fr_context *context) {
  fr_offload *offload = context->offload;
  const fr_device *device = context->device;
  if (!offload || fr_device_is_inherited(device)) return;
  for (size_t i = 0; device->driver->forget_kernel && i < context->module->info.kernel_count; i++)
    if (offload->kernels[i]) device->driver->forget_kernel(device, offload->kernels[i]);
  device->driver->destroy_queue(&offload->queue);
  for (size_t i = 0; i < offload->input_count; i++) fr_pages_release(&offload->inputs[i].stand_in);
  for (size_t i = 0; i < context->result_count; i++)
    fr_pages_release(&offload->results[i].stand_in);
  fr_pages_release(&offload->status);
}

// An empty tensor gets an address that is valid, and never followed.
static fr_status connect(const fr_call_state *call, fr_device_port *port, const fr_tensor *tensor,
                         size_t bytes, const char *what) {
  port->data = bytes ? tensor->data : call->context->offload->status.data;
  if (!bytes || (tensor->device && (uintptr_t)tensor->data % FR_BUFFER_ALIGNMENT == 0))
    return FR_OK;
  FR_TRY(fr_call_reserve(call, &port->stand_in, bytes, what));
  port->data = port->stand_in.data;
  return FR_OK;
}

fr_status fr_offload_begin(const fr_call_state *call) {
  fr_context *context = call->context;
  fr_offload *offload = context->offload;
  if (offload->is_spoilt)
    return fr_fail(call->report, FR_DEVICE, context->device->name, "the state could not be reset");
  context->slots[FR_SLOT_WEIGHTS] = fr_handle_of(offload->resident->weights.data);
  for (uint32_t i = 0; i < call->function->input_count; i++) {
    const fr_tensor *input = &call->inputs[i];
    fr_device_port *port = &offload->inputs[i];
    FR_TRY(connect(call, port, input, context->input_bytes[i], "an input"));
    context->slots[FR_SLOT_FIRST_INPUT + i] = fr_handle_of(port->data);
    if (port->data != input->data)
      FR_TRY(fr_queue_copy(&offload->queue, input->device ? FR_WITHIN_DEVICE : FR_TO_DEVICE,
                           port->data, input->data, context->input_bytes[i], call->report));
  }
  return FR_OK;
}

fr_status fr_offload_result(const fr_call_state *call, uint32_t index, void **data) {
  const fr_tensor *result = &call->context->results[index].tensor;
  fr_device_port *port = &call->context->offload->results[index];
  FR_TRY(connect(call, port, result, result->bytes, "a result"));
  *data = port->data;
  return FR_OK;
}

fr_status fr_offload_launch(const fr_call_state *call, const fr_launch_record *launch,
                            int64_t tasks, double *seconds) {
  fr_offload *offload = call->context->offload;
  const fr_device *device = offload->queue.device;
  if (tasks <= 0) return FR_OK;
  if (tasks > INT32_MAX)
    return fr_fail(call->report, FR_UNSUPPORTED, device->name,
                   "a launch would have %" PRId64 " workgroups, which is 2^31 or more", tasks);
  fr_grid grid = {.kernel = offload->kernels[launch->kernel],
                  .record = &call->module->tables.kernels.items[launch->kernel],
                  .tasks = tasks,
                  .arguments = call->context->arguments,
                  .argument_count = launch->operand_count,
                  .first_fault = launch->first_fault,
                  .status = offload->status.data,
                  .room = offload->room,
                  .seconds = seconds};
  offload->may_have_failed |= launch->fault_count > 0;
  return device->driver->launch(&offload->queue, &grid, call->report);
}

static fr_status send_back(const fr_call_state *call, const fr_device_port *port,
                           const fr_tensor *tensor, size_t bytes) {
  if (port->data == tensor->data) return FR_OK;
  return fr_queue_copy(&call->context->offload->queue,
                       tensor->device ? FR_WITHIN_DEVICE : FR_TO_HOST, tensor->data, port->data,
                       bytes, call->report);
}

fr_status fr_offload_deliver(const fr_call_state *call) {
  const fr_context *context = call->context;
  for (uint32_t i = 0; i < call->function->input_count; i++)
    if (call->module->ports[call->function->first_port + i].is_mutable)
      FR_TRY(
          send_back(call, &context->offload->inputs[i], &call->inputs[i], context->input_bytes[i]));
  for (uint32_t i = 0; i < call->function->output_count; i++) {
    const fr_tensor *result = &context->results[i].tensor;
    FR_TRY(send_back(call, &context->offload->results[i], result, result->bytes));
  }
  return FR_OK;
}

fr_status fr_offload_wait(fr_offload *offload, uint32_t *fault, fr_report *report) {
  const fr_queue *queue = &offload->queue;
  const fr_driver *driver = queue->device->driver;
  *fault = 0;
  fr_status status = FR_OK;
  if (offload->may_have_failed)
    status = driver->copy(queue, FR_TO_HOST, fault, offload->status.data, sizeof *fault, report);
  fr_status waited = driver->wait(queue, status == FR_OK ? report : NULL);
  FR_TRY(status == FR_OK ? waited : status);
  if (*fault) FR_TRY(driver->zero(queue, offload->status.data, sizeof *fault, report));
  offload->may_have_failed = false;
  return FR_OK;
}
