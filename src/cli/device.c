// device.c: a device implies a target, a target implies a device, and none stands in for another.
#include "cli/device.h"

#include <string.h>

bool cli_wants_reference(const cli_request *request) {
  const char *name = cli_value(request, CLI_DEVICE);
  return name && strcmp(name, "reference") == 0;
}

static const char *real_device(const cli_request *request) {
  return cli_wants_reference(request) ? NULL : cli_value(request, CLI_DEVICE);
}

static fr_device_kind kind_of_target(const char *target) {
  static const char *const starts[] = {[FR_CUDA] = "sm_", [FR_HIP] = "gfx", [FR_OPENCL] = "opencl"};
  for (fr_device_kind kind = FR_CUDA; kind <= FR_OPENCL; kind++)
    if (strncmp(target, starts[kind], strlen(starts[kind])) == 0) return kind;
  return FR_CPU;
}

fr_status cli_check_device(const cli_request *request) {
  const char *name = real_device(request), *targets = cli_value(request, CLI_TARGET);
  fr_device_kind kind;
  int32_t index;
  if (!name) return FR_OK;
  if (fr_device_parse(name, &kind, &index, NULL) != FR_OK)
    return CLI_REFUSE(request,
                      "there is no device called '%.40s'\n"
                      "  hint: use cpu, %scuda, hip or opencl; cuda:1 is the second of its kind",
                      name, cli_has_compiler ? "reference, " : "");
  if (index != 0 && request->command->run == cli_verify)
    return fr_fail(request->report, FR_UNSUPPORTED, cli_name,
                   "verify runs only on the first device of a kind");
  if (!targets) return FR_OK;
  for (char *rest = fr_format(request->arena, "%s", targets); rest;)
    if (kind_of_target(strsep(&rest, ",")) == kind) return FR_OK;
  return CLI_REFUSE(request,
                    "code for --target=%.80s does not run on --device=%s\n"
                    "  hint: give only one of them, since each implies the other",
                    targets, name);
}

fr_status cli_find_device(const cli_request *request, const fr_device **device) {
  *device = NULL;
  const char *name = real_device(request);
  return name ? fr_device_find(name, device, request->report) : FR_OK;
}

fr_status cli_imply_target(cli_request *request) {
  const fr_device *device;
  FR_TRY(cli_find_device(request, &device));
  if (device && !cli_value(request, CLI_TARGET))
    FR_PUSH(request->arena, &request->values[CLI_TARGET], fr_device_describe(device)->target);
  return FR_OK;
}

fr_status cli_select_code(const cli_request *request, fr_module **module) {
  const fr_device *device;
  FR_TRY(cli_find_device(request, &device));
  return real_device(request) ? fr_module_select(module, device, request->report) : FR_OK;
}

static void release_on_device(void *resource) {
  const fr_tensor *tensor = resource;
  fr_device_free(tensor->device, tensor->data);
}

fr_status cli_stay_on_device(cli_call *call) {
  const fr_device *device = fr_context_device(call->context);
  fr_arena *arena = call->request->arena;
  if (!device) return FR_OK;
  FR_EACH (input, &call->inputs) {
    fr_tensor *there = FR_COPY(arena, fr_tensor, input, 1);
    there->device = device;
    FR_TRY(fr_device_allocate(device, there->bytes, &there->data, call->request->report));
    fr_arena_defer(arena, release_on_device, there);
    FR_TRY(fr_tensor_copy(there, input, call->request->report));
    *input = *there;
  }
  for (size_t i = 0; i < call->signature->result_count; i++) call->results[i].device = device;
  return FR_OK;
}

fr_status cli_fetch_results(cli_call *call) {
  for (size_t i = 0; i < call->signature->result_count && call->results[i].device; i++) {
    fr_tensor there = call->results[i], *here = &call->results[i];
    here->device = NULL;
    here->data = FR_NEW(call->request->arena, char, there.bytes);
    FR_TRY(fr_tensor_copy(here, &there, call->request->report));
  }
  return FR_OK;
}
