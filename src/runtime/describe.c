// describe.c: the public records that say what a module holds.
#include "base/report.h"
#include "base/text.h"
#include "runtime/module.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static fr_port_info describe_port(fr_module *module, const fr_port_record *port) {
  fr_arena *arena = &module->arena;
  int64_t *shape = FR_NEW(arena, int64_t, port->rank);
  const char **names = FR_NEW(arena, const char *, port->rank);
  fr_text type = {.arena = arena};
  fr_print(&type, "%s[", fr_dtype_name((fr_dtype)port->dtype));
  for (uint32_t axis = 0; axis < port->rank; axis++) {
    const fr_dim_record *dim = &module->tables.dims.items[port->first_dim + axis];
    const char *comma = axis ? "," : "";
    shape[axis] = dim->size;
    names[axis] = dim->size < 0 ? fr_module_string(module, dim->name) : "";
    if (dim->size < 0)
      fr_print(&type, "%s%.80s", comma, *names[axis] ? names[axis] : "?");
    else
      fr_print(&type, "%s%" PRId64, comma, dim->size);
  }
  fr_print(&type, "]");
  return (fr_port_info){
      .name = fr_module_string(module, port->name),
      .type = type.bytes,
      .dtype = (fr_dtype)port->dtype,
      .rank = (int32_t)port->rank,
      .shape = shape,
      .size_names = names,
      .is_mutable = (port->flags & FR_PORT_MUTABLE) != 0,
  };
}

static fr_function_info describe_function(const fr_module *module,
                                          const fr_function_record *function) {
  return (fr_function_info){
      .name = fr_module_string(module, function->name),
      .input_count = function->input_count,
      .result_count = function->output_count,
      .first_launch = function->first_launch,
      .launch_count = function->launch_count,
      .arena_bytes = function->arena_bytes,
      .live_bytes = function->live_bytes,
      .structure = fr_module_string(module, function->structure),
  };
}

static void describe_parameters(fr_module *module) {
  const fr_module_tables *tables = &module->tables;
  module->parameters = FR_NEW(&module->arena, fr_wanted_tensor, tables->sources.count);
  for (size_t i = 0; i < tables->sources.count; i++) {
    const fr_source_record *source = &tables->sources.items[i];
    const fr_port_info *port = &module->ports[source->port];
    if (source->held >= 0) continue;
    module->parameters[module->info.parameter_count++] = (fr_wanted_tensor){
        {fr_module_string(module, source->scope), port->name, port->dtype, port->rank, port->shape},
        fr_module_string(module, source->aliases)};
  }
  if (tables->sources.count) module->info.weight_bytes = 0;
  for (size_t i = 0; i < tables->uses.count; i++) {
    uint64_t end = tables->uses.items[i].offset + tables->uses.items[i].bytes;
    if (end > module->info.weight_bytes) module->info.weight_bytes = end;
  }
}

void fr_module_build_descriptions(fr_module *module) {
  const fr_module_tables *tables = &module->tables;
  module->info = (fr_module_info){
      .target = fr_module_string(module, tables->target),
      .function_count = tables->functions.count,
      .kernel_count = tables->kernels.count,
      .launch_count = tables->launches.count,
      .weight_bytes = tables->weights.count,
      .code_bytes = tables->code.count + tables->device_code.count,
      .device = tables->device,
  };
  module->functions = FR_NEW(&module->arena, fr_function_info, tables->functions.count);
  for (size_t i = 0; i < tables->functions.count; i++)
    module->functions[i] = describe_function(module, &tables->functions.items[i]);
  size_t count = tables->functions.count;
  if (count && tables->functions.items[count - 1].flags & FR_FUNCTION_STARTS)
    module->info.function_count--;
  module->ports = FR_NEW(&module->arena, fr_port_info, tables->ports.count);
  for (size_t i = 0; i < tables->ports.count; i++)
    module->ports[i] = describe_port(module, &tables->ports.items[i]);
  describe_parameters(module);
  module->info.state_count = tables->states.count;
  for (size_t i = 0; i < tables->states.count; i++) {
    uint64_t end = tables->states.items[i].offset + fr_state_tensor(module, i).bytes;
    if (end > module->info.state_bytes) module->info.state_bytes = end;
    if (tables->ports.items[tables->states.items[i].port].flags & (FR_PORT_RANK | FR_PORT_RANKS))
      module->info.is_shard = true;
  }
  module->kernels = FR_NEW(&module->arena, fr_kernel_info, tables->kernels.count);
  for (size_t i = 0; i < tables->kernels.count; i++) {
    const fr_kernel_record *kernel = &tables->kernels.items[i];
    module->kernels[i] =
        (fr_kernel_info){fr_module_string(module, kernel->name), kernel->scratch_bytes};
  }
  module->launches = FR_NEW(&module->arena, fr_launch_info, tables->launches.count);
  for (size_t i = 0; i < tables->launches.count; i++) {
    const fr_launch_record *launch = &tables->launches.items[i];
    module->launches[i] =
        (fr_launch_info){launch->kernel, fr_module_string(module, launch->sources)};
  }
}

const fr_module_info *fr_module_describe(const fr_module *module) { return &module->info; }

const fr_function_info *fr_module_function(const fr_module *module, size_t function) {
  return function < module->info.function_count ? &module->functions[function] : NULL;
}

const fr_port_info *fr_module_input(const fr_module *module, size_t function, size_t index) {
  const fr_function_info *info = fr_module_function(module, function);
  if (!info || index >= info->input_count) return NULL;
  return &module->ports[module->tables.functions.items[function].first_port + index];
}

const fr_port_info *fr_module_result(const fr_module *module, size_t function, size_t index) {
  const fr_function_info *info = fr_module_function(module, function);
  if (!info || index >= info->result_count) return NULL;
  size_t first_result = module->tables.functions.items[function].first_port + info->input_count;
  return &module->ports[first_result + index];
}

const fr_port_info *fr_module_state(const fr_module *module, size_t index) {
  if (index >= module->info.state_count) return NULL;
  return &module->ports[module->tables.states.items[index].port];
}

const fr_parameter_info *fr_module_parameter(const fr_module *module, size_t index) {
  return index < module->info.parameter_count ? &module->parameters[index].info : NULL;
}

const fr_kernel_info *fr_module_kernel(const fr_module *module, size_t kernel) {
  return kernel < module->info.kernel_count ? &module->kernels[kernel] : NULL;
}

const fr_launch_info *fr_module_launch(const fr_module *module, size_t launch) {
  return launch < module->info.launch_count ? &module->launches[launch] : NULL;
}

fr_status fr_module_find_function(const fr_module *module, const char *name, size_t *function,
                                  fr_report *report) {
  size_t count = module->info.function_count;
  for (*function = 0; *function < count; ++*function)
    if (name ? strcmp(module->functions[*function].name, name) == 0 : count == 1) return FR_OK;
  char names[256] = "none";
  for (size_t i = 0, used = 0; i < count && used < sizeof names; i++)
    used += (size_t)snprintf(names + used, sizeof names - used, "%s%s", i ? ", " : "",
                             module->functions[i].name);
  if (!name) return fr_fail(report, FR_INVALID, module->file, "name a function; it has %s", names);
  return fr_fail(report, FR_INVALID, module->file, "no function is called '%s'; it has %s", name,
                 names);
}
