// validate.c: one rule for each kind of record.
#include "module/validate.h"

#include "base/integer.h"
#include "base/vec.h"

#include <ferrule/tensor.h>

// Bounds that no real module nears, and that keep sums and products of sizes from overflowing.
static const uint32_t most_slots = 1 << 26;
static const uint64_t most_scratch_bytes = (uint64_t)1 << 40;
static const uint64_t most_state_bytes = (uint64_t)1 << 56;
static const uint32_t highest_rank = 255;

static bool within(uint64_t first, uint64_t count, size_t total) { return first + count <= total; }

static bool is_string(const fr_module_tables *t, fr_string_id id) { return id < t->strings.count; }

static bool dim_is_sound(const fr_module_tables *t, const fr_dim_record *dim) {
  return dim->size >= -1 && is_string(t, dim->name);
}

static bool port_is_sound(const fr_module_tables *t, const fr_port_record *port) {
  return is_string(t, port->name) && fr_dtype_size((fr_dtype)port->dtype) != 0 &&
         port->rank <= highest_rank && within(port->first_dim, port->rank, t->dims.count);
}

// The bytes of a port of static shape, or more than `most_state_bytes` if there is no such port.
static uint64_t static_bytes(const fr_module_tables *t, uint32_t number) {
  if (number >= t->ports.count) return UINT64_MAX;
  const fr_port_record *port = &t->ports.items[number];
  int64_t bytes = (int64_t)fr_dtype_size((fr_dtype)port->dtype);
  for (uint32_t axis = 0; axis < port->rank; axis++) {
    int64_t size = t->dims.items[port->first_dim + axis].size;
    if (size < 0) return UINT64_MAX;
    bytes = fr_saturating_mul(bytes, size);
  }
  return (uint64_t)bytes;
}

static bool state_is_sound(const fr_module_tables *t, const fr_state_record *state) {
  uint64_t bytes = static_bytes(t, state->port);
  if (bytes > most_state_bytes || state->offset > most_state_bytes) return false;
  bool is_given = t->ports.items[state->port].flags & (FR_PORT_SEED | FR_PORT_RANK | FR_PORT_RANKS);
  if (is_given && bytes != sizeof(uint64_t)) return false;
  return state->initial < 0 || within((uint64_t)state->initial, bytes, t->initial_values.count);
}

static bool source_is_sound(const fr_module_tables *t, const fr_source_record *source) {
  uint64_t bytes = static_bytes(t, source->port);
  return bytes <= most_state_bytes && is_string(t, source->scope) &&
         is_string(t, source->aliases) &&
         (source->held < 0 || within((uint64_t)source->held, bytes, t->weights.count));
}

static bool use_is_sound(const fr_module_tables *t, const fr_use_record *use) {
  if (use->kind > FR_USE_LOAN || use->source >= t->sources.count ||
      use->offset > most_state_bytes || use->bytes > most_state_bytes)
    return false;
  if (use->kind == FR_USE_COPY)
    return use->bytes == static_bytes(t, t->sources.items[use->source].port);
  return use->kind != FR_USE_LOAN || (use->function < t->functions.count &&
                                      use->slot < t->functions.items[use->function].slot_count);
}

static bool image_is_sound(const fr_module_tables *t, const fr_kernel_record *kernel) {
  uint64_t start = kernel->code_offset, bytes = kernel->image_bytes;
  if (start >= t->device_code.count || bytes == 0 || bytes > t->device_code.count - start)
    return false;
  return t->device == FR_HIP || t->device_code.items[start + bytes - 1] == 0;
}

static bool kernel_is_sound(const fr_module_tables *t, const fr_kernel_record *kernel) {
  if (!is_string(t, kernel->name) || kernel->scratch_bytes > most_scratch_bytes) return false;
  if (t->device == FR_CPU) return kernel->code_offset < t->code.count;
  return is_string(t, kernel->entry) && kernel->workgroup_size > 0 && image_is_sound(t, kernel);
}

static bool fault_is_sound(const fr_module_tables *t, const fr_fault_record *fault) {
  return is_string(t, fault->place) && is_string(t, fault->message);
}

static bool launch_is_sound(const fr_module_tables *t, const fr_launch_record *launch) {
  return launch->kernel < t->kernels.count && is_string(t, launch->sources) &&
         t->kernels.items[launch->kernel].buffer_count <= launch->operand_count &&
         within(launch->first_operand, launch->operand_count, t->operands.count) &&
         within(launch->first_fault, launch->fault_count, t->faults.count);
}

static bool port_fits_slots(const fr_module_tables *t, const fr_port_record *port, uint32_t slots) {
  for (uint32_t axis = 0; axis < port->rank; axis++) {
    const fr_dim_record *dim = &t->dims.items[port->first_dim + axis];
    if (dim->size < 0 && dim->slot >= slots) return false;
  }
  return true;
}

static bool launch_fits_slots(const fr_module_tables *t, const fr_launch_record *launch,
                              uint32_t slots) {
  for (uint32_t i = 0; i < launch->operand_count; i++)
    if (t->operands.items[launch->first_operand + i].slot >= slots) return false;
  return launch->tasks.slot < slots && launch->flops.slot < slots && launch->bytes.slot < slots;
}

static bool function_is_sound(const fr_module_tables *t, const fr_function_record *function) {
  uint64_t port_count = (uint64_t)function->input_count + function->output_count;
  uint32_t slots = function->slot_count;
  if (!is_string(t, function->name) || !within(function->first_port, port_count, t->ports.count) ||
      !within(function->first_launch, function->launch_count, t->launches.count))
    return false;
  if (!is_string(t, function->structure)) return false;
  if (function->flags & FR_FUNCTION_STARTS && port_count) return false;
  if (t->code.count > 0 && function->code_offset >= t->code.count) return false;
  if (function->block_count > most_slots || slots > most_slots ||
      !within(FR_SLOT_FIRST_INPUT, function->input_count, slots))
    return false;
  for (uint64_t i = 0; i < port_count; i++)
    if (!port_fits_slots(t, &t->ports.items[function->first_port + i], slots)) return false;
  for (uint32_t i = 0; i < function->launch_count; i++)
    if (!launch_fits_slots(t, &t->launches.items[function->first_launch + i], slots)) return false;
  return true;
}

fr_section_kind fr_tables_find_novelty(const fr_module_tables *t) {
  FR_EACH (function, &t->functions)
    if (function->flags & ~(uint32_t)FR_FUNCTION_FLAGS) return FR_SECTION_FUNCTIONS;
  FR_EACH (port, &t->ports)
    if (port->unused || port->flags & ~(uint32_t)FR_PORT_FLAGS ||
        !fr_dtype_size((fr_dtype)port->dtype))
      return FR_SECTION_PORTS;
  FR_EACH (launch, &t->launches)
    if (launch->tasks.unused || launch->flops.unused || launch->bytes.unused)
      return FR_SECTION_LAUNCHES;
  FR_EACH (operand, &t->operands)
    if (operand->unused) return FR_SECTION_OPERANDS;
  FR_EACH (state, &t->states)
    if (state->unused) return FR_SECTION_STATES;
  FR_EACH (source, &t->sources)
    if (source->unused) return FR_SECTION_SOURCES;
  FR_EACH (use, &t->uses)
    if (use->kind > FR_USE_LOAN) return FR_SECTION_USES;
  return 0;
}

// A table is checked before the ones that refer to it.
fr_section_kind fr_tables_find_flaw(const fr_module_tables *t) {
  if (t->strings.count == 0 || t->strings.items[0] || t->strings.items[t->strings.count - 1])
    return FR_SECTION_STRINGS;
  if (!is_string(t, t->target) || !is_string(t, t->architecture)) return FR_SECTION_TARGET;
  for (size_t i = 0; i < t->dims.count; i++)
    if (!dim_is_sound(t, &t->dims.items[i])) return FR_SECTION_DIMS;
  for (size_t i = 0; i < t->ports.count; i++)
    if (!port_is_sound(t, &t->ports.items[i])) return FR_SECTION_PORTS;
  for (size_t i = 0; i < t->states.count; i++)
    if (!state_is_sound(t, &t->states.items[i])) return FR_SECTION_STATES;
  for (size_t i = 0; i < t->kernels.count; i++)
    if (!kernel_is_sound(t, &t->kernels.items[i])) return FR_SECTION_KERNELS;
  for (size_t i = 0; i < t->faults.count; i++)
    if (!fault_is_sound(t, &t->faults.items[i])) return FR_SECTION_FAULTS;
  for (size_t i = 0; i < t->launches.count; i++)
    if (!launch_is_sound(t, &t->launches.items[i])) return FR_SECTION_LAUNCHES;
  for (size_t i = 0; i < t->functions.count; i++)
    if (!function_is_sound(t, &t->functions.items[i])) return FR_SECTION_FUNCTIONS;
  for (size_t i = 0; i < t->sources.count; i++)
    if (!source_is_sound(t, &t->sources.items[i])) return FR_SECTION_SOURCES;
  for (size_t i = 0; i < t->uses.count; i++)
    if (!use_is_sound(t, &t->uses.items[i])) return FR_SECTION_USES;
  return 0;
}
