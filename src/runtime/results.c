// results.c: finds each result its memory, the caller's or the context's.
#include "base/report.h"
#include "base/tensor.h"
#include "runtime/context.h"

// No two devices' addresses coincide, nor a device's and the host's.
static bool overlap(const void *a, size_t a_bytes, const void *b, size_t b_bytes) {
  uintptr_t a_start = (uintptr_t)a, b_start = (uintptr_t)b;
  return a_bytes && b_bytes && a_start < b_start + b_bytes && b_start < a_start + a_bytes;
}

// The number of an input that lies in some memory, or -1.
static long input_in(const fr_call_state *call, const void *data, size_t bytes) {
  for (uint32_t i = 0; i < call->function->input_count; i++)
    if (overlap(data, bytes, call->inputs[i].data, call->context->input_bytes[i])) return i;
  return -1;
}

fr_status fr_call_check_overlaps(const fr_call_state *call) {
  const size_t *bytes = call->context->input_bytes;
  const fr_pages *state = &call->context->state;
  for (uint32_t i = 0; i < call->function->input_count; i++) {
    if (overlap(call->inputs[i].data, bytes[i], state->data, state->size))
      return fr_fail(call->report, FR_INVALID, call->name, "input %u lies in the context's state",
                     i);
    if (!call->module->ports[call->function->first_port + i].is_mutable) continue;
    for (uint32_t j = 0; j < call->function->input_count; j++)
      if (j != i && overlap(call->inputs[i].data, bytes[i], call->inputs[j].data, bytes[j]))
        return fr_fail(call->report, FR_INVALID, call->name,
                       "input %u is updated in place, but overlaps input %u", i, j);
  }
  return FR_OK;
}

// The same for the results that have been placed, other than `except`.
static long result_in(const fr_call_state *call, uint32_t except, const void *data, size_t bytes) {
  for (uint32_t i = 0; i < call->function->output_count; i++) {
    const fr_tensor *other = &call->context->results[i].tensor;
    if (i != except && other->dtype && overlap(data, bytes, other->data, other->bytes)) return i;
  }
  return -1;
}

static fr_status use_callers_memory(const fr_call_state *call, uint32_t index, fr_tensor *result) {
  const fr_tensor *offered = &call->offered[index];
  if (offered->bytes < result->bytes)
    return fr_fail(call->report, FR_INVALID, call->name,
                   "result %u is %s, which takes %zu bytes, but its data holds %zu", index,
                   fr_spell_tensor_type(result).text, result->bytes, offered->bytes);
  long input = input_in(call, offered->data, result->bytes);
  long other = result_in(call, index, offered->data, result->bytes);
  if (input >= 0 || other >= 0)
    return fr_fail(call->report, FR_INVALID, call->name, "result %u overlaps %s %ld", index,
                   input >= 0 ? "input" : "result", input >= 0 ? input : other);
  result->data = offered->data;
  return FR_OK;
}

static fr_status no_room(const fr_call_state *call, uint32_t index, const fr_tensor *result) {
  return fr_fail(call->report, FR_NO_MEMORY, call->name, "out of memory for result %u, which is %s",
                 index, fr_spell_tensor_type(result).text);
}

static fr_status use_own_memory(const fr_call_state *call, uint32_t index, fr_tensor *result) {
  fr_context *context = call->context;
  if (context->allocate_result) {
    result->data = context->allocate_result(context->allocator_state, index, result->bytes);
    return result->data ? FR_OK : no_room(call, index, result);
  }
  fr_result_store *store = &context->results[index];
  for (size_t i = 0; i < FR_COUNT(*store->memory); i++) {
    fr_pages *memory = &store->memory[result->device != NULL][i];
    if (input_in(call, memory->data, memory->size) >= 0) continue;
    if (!fr_pages_reserve(memory, result->bytes)) return no_room(call, index, result);
    result->data = memory->data;
    return FR_OK;
  }
  return fr_fail(call->report, FR_INVALID, call->name,
                 "an input is a result from before the last call, which no longer exists");
}

fr_status fr_call_place_result(const fr_call_state *call, uint32_t index) {
  const fr_function_record *function = call->function;
  const fr_port_info *port =
      &call->module->ports[function->first_port + function->input_count + index];
  fr_result_store *store = &call->context->results[index];
  fr_tensor result = {.dtype = port->dtype,
                      .rank = port->rank,
                      .shape = store->shape,
                      .device = call->offered[index].device};
  for (int axis = 0; axis < result.rank; axis++)
    if (result.shape[axis] < 0)
      return fr_fail(call->report, FR_INVALID, call->name, "these inputs would make result %u %s",
                     index, fr_spell_tensor_type(&result).text);
  if (!fr_tensor_needs(&result, &result.bytes)) return no_room(call, index, &result);
  FR_TRY(store->callers ? use_callers_memory(call, index, &result)
                        : use_own_memory(call, index, &result));
  store->tensor = result;
  return FR_OK;
}
