// module.c: a module gets checksums that fit whatever was done to it, and is loaded and described.
// No context is made, so its code never runs.
#include "fuzz/targets/targets.h"

#include "base/report.h"
#include "module/format.h"

#include <ferrule/runtime.h>
#include <string.h>

static fr_bytes with_right_checksums(fr_arena *arena, fr_bytes file) {
  fr_file_header header;
  if (file.size < sizeof header) return file;
  unsigned char *copy = FR_COPY(arena, unsigned char, file.data, file.size);
  memcpy(&header, copy, sizeof header);
  fr_bytes table = {copy + sizeof header, header.section_count * sizeof(fr_section_record)};
  if (table.size > file.size - sizeof header) return file;
  for (size_t at = sizeof header; at < sizeof header + table.size;) {
    fr_section_record section;
    memcpy(&section, copy + at, sizeof section);
    if (section.offset <= file.size && section.bytes <= file.size - section.offset)
      section.checksum = fr_checksum((fr_bytes){copy + section.offset, section.bytes});
    memcpy(copy + at, &section, sizeof section);
    at += sizeof section;
  }
  header.file_bytes = file.size;
  header.checksum = fr_checksum(table);
  memcpy(copy, &header, sizeof header);
  return (fr_bytes){copy, file.size};
}

static void touch_string(const char *text) { fuzz_touch(text, strlen(text)); }

static bool touch_port(const fr_port_info *port) {
  if (!port) return false;
  touch_string(port->name);
  touch_string(port->type);
  fuzz_touch(port->shape, (size_t)port->rank * sizeof *port->shape);
  for (int axis = 0; axis < port->rank; axis++) touch_string(port->size_names[axis]);
  return true;
}

static void describe(const fr_module *module) {
  const fr_module_info *info = fr_module_describe(module);
  for (size_t i = 0; fr_module_target(module, i); i++) touch_string(fr_module_target(module, i));
  for (size_t i = 0; i < info->state_count; i++) touch_port(fr_module_state(module, i));
  for (size_t i = 0; i < info->parameter_count; i++) {
    const fr_parameter_info *parameter = fr_module_parameter(module, i);
    touch_string(parameter->scope);
    touch_string(parameter->name);
    fuzz_touch(parameter->shape, (size_t)parameter->rank * sizeof *parameter->shape);
  }
  for (size_t i = 0; i < info->launch_count; i++) {
    const fr_launch_info *launch = fr_module_launch(module, i);
    touch_string(launch->sources);
    touch_string(fr_module_kernel(module, launch->kernel)->name);
  }
  for (size_t i = 0; i < info->function_count; i++) {
    touch_string(fr_module_function(module, i)->name);
    touch_string(fr_module_function(module, i)->structure);
    for (size_t k = 0; touch_port(fr_module_input(module, i, k));) k++;
    for (size_t k = 0; touch_port(fr_module_result(module, i, k));) k++;
  }
}

static void release_module(void *module) { fr_module_destroy(module); }

fr_status fuzz_read_module(const fuzz_trial *trial) {
  fr_bytes file = with_right_checksums(trial->arena, trial->file);
  fr_module *module;
  FR_TRY(fr_module_load_memory(file.data, file.size, "module", &module, trial->report));
  fr_arena_defer(trial->arena, release_module, module);
  describe(module);
  FR_TRY(fr_module_verify(module, trial->report));
  return fr_module_find_function(module, "main", &(size_t){0}, trial->report);
}
