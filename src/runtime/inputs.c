// inputs.c: checks a call's inputs against the function's signature.
#include "base/report.h"
#include "base/tensor.h"
#include "runtime/context.h"

#include <inttypes.h>
#include <stdio.h>

// The compiler's proofs about size arithmetic rest on this bound.
static const int64_t largest_dynamic_size = (int64_t)1 << 48;

static const fr_port_info *input_port(const fr_call_state *call, size_t index) {
  return &call->module->ports[call->function->first_port + index];
}

static const fr_dim_record *input_dims(const fr_call_state *call, size_t index) {
  const fr_module_tables *tables = &call->module->tables;
  return tables->dims.items + tables->ports.items[call->function->first_port + index].first_dim;
}

FR_PRINTF(3, 4)
static fr_status refuse(const fr_call_state *call, size_t index, const char *format, ...) {
  char problem[512];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(problem, sizeof problem, format, arguments);
  va_end(arguments);
  const char *name = input_port(call, index)->name;
  return fr_fail(call->report, FR_INVALID, call->name, "input %zu%s%s%s %s", index,
                 *name ? " (" : "", name, *name ? ")" : "", problem);
}

static fr_status refuse_type(const fr_call_state *call, size_t index, const char *detail) {
  return refuse(call, index, "must be %s, but is %s%s", input_port(call, index)->type,
                fr_spell_tensor_type(&call->inputs[index]).text, detail);
}

static fr_status refuse_count(const fr_call_state *call, size_t given) {
  size_t wanted = call->function->input_count;
  char list[256] = "";
  for (size_t i = 0, used = 0; i < wanted && used < sizeof list; i++)
    used += (size_t)snprintf(list + used, sizeof list - used, "%s%s: %s",
                             i ? ", " : "\n  inputs: ", input_port(call, i)->name,
                             input_port(call, i)->type);
  return fr_fail(call->report, FR_INVALID, call->name, "takes %zu input%s, but was given %zu%s",
                 wanted, wanted == 1 ? "" : "s", given, list);
}

// The first input with a dynamic size in `slot`. There is one.
static size_t first_user(const fr_call_state *call, uint32_t slot) {
  for (size_t index = 0;; index++) {
    const fr_dim_record *dims = input_dims(call, index);
    for (int axis = 0; axis < input_port(call, index)->rank; axis++)
      if (dims[axis].size < 0 && dims[axis].slot == slot) return index;
  }
}

static fr_status refuse_disagreement(const fr_call_state *call, size_t index,
                                     const fr_dim_record *dim) {
  char detail[160];
  const char *name = fr_module_string(call->module, dim->name);
  (void)snprintf(detail, sizeof detail, "\n  %.80s is %" PRId64 " in input %zu",
                 *name ? name : "a shared size", call->context->slots[dim->slot],
                 first_user(call, dim->slot));
  return refuse_type(call, index, detail);
}

static fr_status check_type(const fr_call_state *call, size_t index) {
  const fr_tensor *input = &call->inputs[index];
  const fr_port_info *port = input_port(call, index);
  if (input->rank < 0 || (input->rank > 0 && !input->shape))
    return refuse(call, index, "has rank %d and no shape", input->rank);
  if (input->dtype != port->dtype || input->rank != port->rank) return refuse_type(call, index, "");
  const fr_dim_record *dims = input_dims(call, index);
  for (int axis = 0; axis < port->rank; axis++) {
    int64_t size = input->shape[axis];
    if (dims[axis].size >= 0) {
      if (size != dims[axis].size) return refuse_type(call, index, "");
      continue;
    }
    if (size < 0 || size > largest_dynamic_size)
      return refuse_type(call, index, "\n  a dynamic size is from 0 to 2^48");
    int64_t *known = &call->context->slots[dims[axis].slot];
    if (*known >= 0 && *known != size) return refuse_disagreement(call, index, &dims[axis]);
    *known = size;
  }
  return FR_OK;
}

static fr_status check_data(const fr_call_state *call, size_t index) {
  const fr_tensor *input = &call->inputs[index];
  size_t *bytes = &call->context->input_bytes[index];
  for (size_t i = 0; i < FR_COUNT(input->reserved); i++)
    if (input->reserved[i]) return refuse(call, index, "has a reserved field that is not zero");
  if (input->device && input->device != call->context->device)
    return refuse(call, index, "is on the device %s, and the call runs on %s", input->device->name,
                  fr_device_name(call->context->device));
  if (!fr_tensor_needs(input, bytes))
    return refuse(call, index, "is %s, which no memory holds", fr_spell_tensor_type(input).text);
  if (*bytes > 0 && !input->data) return refuse(call, index, "has no data");
  if (input->bytes < *bytes)
    return refuse(call, index, "is %s, which takes %zu bytes, but its data holds %zu",
                  fr_spell_tensor_type(input).text, *bytes, input->bytes);
  return FR_OK;
}

static void forget_sizes(const fr_call_state *call, size_t index) {
  const fr_dim_record *dims = input_dims(call, index);
  for (int axis = 0; axis < input_port(call, index)->rank; axis++)
    if (dims[axis].size < 0) call->context->slots[dims[axis].slot] = -1;
}

fr_status fr_call_check_inputs(const fr_call_state *call, size_t input_count) {
  if (input_count != call->function->input_count) return refuse_count(call, input_count);
  for (size_t i = 0; i < input_count; i++) forget_sizes(call, i);
  for (size_t i = 0; i < input_count; i++) {
    FR_TRY(check_type(call, i));
    FR_TRY(check_data(call, i));
  }
  return FR_OK;
}
