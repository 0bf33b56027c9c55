// call.c: one call from start to end, on generated code or on an interpreter.
#include "base/report.h"
#include "runtime/context.h"
#include "runtime/host.h"

#include <string.h>

typedef struct {
  const fr_call_state *call;
  fr_arena arena;
} interpretation;

// The results are copied, because the interpreter's may be the inputs themselves.
static fr_status interpret(void *argument) {
  interpretation *job = argument;
  const fr_call_state *call = job->call;
  const fr_module *module = call->module;
  size_t function = (size_t)(call->function - module->tables.functions.items);
  fr_tensor *results = FR_NEW(&job->arena, fr_tensor, call->function->output_count);
  size_t given = call->function->input_count, count = given + module->info.state_count;
  fr_tensor *inputs = FR_NEW(&job->arena, fr_tensor, count);
  for (size_t i = 0; i < count; i++)
    inputs[i] = i < given ? call->inputs[i] : call->context->states[i - given];
  FR_TRY(module->interpreter(module->interpreter_state, function, inputs, results, &job->arena,
                             call->report));
  for (uint32_t i = 0; i < call->function->output_count; i++) {
    const fr_port_info *port = fr_module_result(module, function, i);
    fr_result_store *store = &call->context->results[i];
    if (results[i].dtype != port->dtype || results[i].rank != port->rank)
      return fr_fail(call->report, FR_INTERNAL, call->name, "result %u is not %s", i, port->type);
    for (int axis = 0; axis < port->rank; axis++) store->shape[axis] = results[i].shape[axis];
    FR_TRY(fr_call_place_result(call, i));
    if (store->tensor.bytes) memcpy(store->tensor.data, results[i].data, store->tensor.bytes);
  }
  return FR_OK;
}

static fr_status run_interpreter(const fr_call_state *call) {
  interpretation job = {.call = call};
  fr_status status = fr_arena_run(&job.arena, interpret, &job, call->report);
  fr_arena_free(&job.arena);
  return status;
}

static fr_status expect_results(const fr_call_state *call, size_t count) {
  uint32_t wanted = call->function->output_count;
  if (count != wanted)
    return fr_fail(call->report, FR_INVALID, call->name, "has %u result%s, but was asked for %zu",
                   wanted, wanted == 1 ? "" : "s", count);
  for (size_t i = 0; i < count; i++) {
    const fr_tensor *offered = &call->offered[i];
    fr_result_store *store = &call->context->results[i];
    for (size_t field = 0; field < FR_COUNT(offered->reserved); field++)
      if (offered->reserved[field])
        return fr_fail(call->report, FR_INVALID, call->name,
                       "result %zu has a reserved field that is not zero", i);
    if (offered->device && offered->device != call->context->device)
      return fr_fail(call->report, FR_INVALID, call->name,
                     "result %zu is wanted on the device %s, and the call runs on %s", i,
                     offered->device->name, fr_device_name(call->context->device));
    store->callers = offered->data && offered->data != store->lent;
    store->tensor = (fr_tensor){0};
  }
  return FR_OK;
}

static fr_status hand_over_results(const fr_call_state *call, fr_tensor *results, uint32_t count) {
  for (uint32_t i = 0; i < count; i++)
    if (!call->context->results[i].tensor.dtype)
      return fr_fail(call->report, FR_INTERNAL, call->name, "result %u was never computed", i);
  for (uint32_t i = 0; i < count; i++) {
    fr_result_store *store = &call->context->results[i];
    size_t bytes = store->callers ? results[i].bytes : store->tensor.bytes;
    results[i] = store->tensor;
    results[i].bytes = bytes;
    store->lent = store->callers ? NULL : store->tensor.data;
  }
  return FR_OK;
}

static fr_status call_function(fr_context *context, size_t function, const fr_tensor *inputs,
                               size_t input_count, fr_tensor *results, size_t result_count,
                               fr_report *report) {
  const fr_module *module = context->module;
  fr_call_state call = {
      .context = context,
      .module = module,
      .function = &module->tables.functions.items[function],
      .name = module->functions[function].name,
      .inputs = inputs,
      .offered = results,
      .report = report,
  };
  FR_TRY(fr_call_check_inputs(&call, input_count));
  FR_TRY(fr_call_check_overlaps(&call));
  FR_TRY(expect_results(&call, result_count));
  uint32_t callers_mode = fr_host_set_float_mode();
  fr_status status = module->interpreter ? run_interpreter(&call) : fr_call_run_code(&call);
  fr_host_restore_float_mode(callers_mode);
  return status == FR_OK ? hand_over_results(&call, results, (uint32_t)result_count) : status;
}

fr_status fr_call(fr_context *context, size_t function, const fr_tensor *inputs, size_t input_count,
                  fr_tensor *results, size_t result_count, fr_report *report) {
  if (!context || (input_count && !inputs) || (result_count && !results))
    return fr_fail(report, FR_INVALID, "", "fr_call was given NULL");
  const fr_module *module = context->module;
  if (function >= module->info.function_count)
    return fr_fail(report, FR_INVALID, module->file, "there is no function %zu: the module has %zu",
                   function, module->info.function_count);
  fr_status status =
      call_function(context, function, inputs, input_count, results, result_count, report);
  if (status != FR_OK) fr_member_leave(&context->member, true);
  return status;
}

fr_status fr_call_start_function(fr_context *context, fr_report *report) {
  size_t last = context->module->info.function_count;
  if (last == context->module->tables.functions.count) return FR_OK;
  return call_function(context, last, NULL, 0, NULL, 0, report);
}
