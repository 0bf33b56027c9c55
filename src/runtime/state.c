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

// Fresh pages are zero already, and cost nothing until they are touched.
static void initialise(fr_context *context, uint64_t seed, bool is_fresh) {
  const fr_module_tables *tables = &context->module->tables;
  for (size_t i = 0; i < tables->states.count; i++) {
    const fr_state_record *record = &tables->states.items[i];
    const fr_tensor *tensor = &context->states[i];
    if (tables->ports.items[record->port].flags & FR_PORT_SEED)
      memcpy(tensor->data, &seed, sizeof seed);
    else if (record->initial >= 0 && tensor->bytes)
      memcpy(tensor->data, tables->initial_values.items + record->initial, tensor->bytes);
    else if (!is_fresh)
      memset(tensor->data, 0, tensor->bytes);
  }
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
  }
  initialise(context, 0, true);
  return FR_OK;
}

void fr_context_reset(fr_context *context, uint64_t seed) { initialise(context, seed, false); }

const fr_tensor *fr_context_state(const fr_context *context, size_t index) {
  return index < context->module->info.state_count ? &context->states[index] : NULL;
}
