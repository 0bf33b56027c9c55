// tables.c: strings, slots and signatures.
#include "plan/tables.h"

#include "base/integer.h"

#include <string.h>

void fr_tables_start(fr_tables *tables, fr_arena *arena) {
  *tables =
      (fr_tables){.arena = arena, .strings = {.arena = arena}, .initial_values = {.arena = arena}};
  fr_add_string(tables, "");
}

fr_string_id fr_add_string(fr_tables *tables, const char *text) {
  fr_string_id *id = fr_map_get_name(&tables->string_ids, text);
  if (id) return *id;
  id = FR_NEW(tables->arena, fr_string_id, 1);
  *id = (fr_string_id)tables->strings.length;
  fr_append(&tables->strings, text, strlen(text) + 1);
  fr_map_put_name(tables->arena, &tables->string_ids, text, id);
  return *id;
}

uint32_t fr_slot_of(fr_arena *arena, fr_slots *slots, fr_expr size) {
  uint32_t *slot = fr_map_get_pointer(&slots->of_size, size);
  if (slot) return *slot;
  slot = FR_NEW(arena, uint32_t, 1);
  *slot = slots->count++;
  fr_map_put_pointer(arena, &slots->of_size, size, slot);
  return *slot;
}

static void add_port(fr_tables *tables, const char *name, fr_value value, uint32_t flags,
                     fr_slots *slots) {
  FR_PUSH(tables->arena, &tables->ports,
          (fr_port_record){fr_add_string(tables, name), value->dtype, (uint32_t)value->shape.rank,
                           (uint32_t)tables->dims.count, .flags = flags});
  for (int k = 0; k < value->shape.rank; k++) {
    fr_expr size = value->shape.dim[k];
    fr_dim_record dim = {.size = size->constant};
    if (!fr_is_constant(size))
      dim = (fr_dim_record){-1, fr_slot_of(tables->arena, slots, size),
                            fr_add_string(tables, fr_expr_text(size))};
    FR_PUSH(tables->arena, &tables->dims, dim);
  }
}

uint32_t fr_add_static_port(fr_tables *tables, const char *name, fr_value value) {
  add_port(tables, name, value, 0, &(fr_slots){0});
  return (uint32_t)tables->ports.count - 1;
}

static void add_state(fr_tables *tables, const fr_state *state, fr_value parameter) {
  if (fr_map_get_name(&tables->state_numbers, state->name)) return;
  fr_map_put_name(tables->arena, &tables->state_numbers, state->name,
                  FR_COPY(tables->arena, int, &tables->states.count, 1));
  int64_t bytes = fr_static_count(&state->shape) * (int64_t)fr_dtype_size(state->dtype);
  FR_PUSH(
      tables->arena, &tables->states,
      (fr_state_record){(uint32_t)tables->ports.count, .offset = tables->state_bytes,
                        .initial = state->initial ? (int64_t)tables->initial_values.length : -1});
  if (state->initial) fr_append(&tables->initial_values, state->initial, (size_t)bytes);
  tables->state_bytes += (uint64_t)fr_round_up(bytes, FR_BUFFER_ALIGNMENT);
  static const uint32_t flags[] = {0, FR_PORT_SEED, FR_PORT_RANK, FR_PORT_RANKS};
  add_port(tables, state->name, parameter, flags[state->start], &(fr_slots){0});
}

int fr_state_number(const fr_tables *tables, const fr_state *state) {
  return *(const int *)fr_map_get_name(&tables->state_numbers, state->name);
}

void fr_add_signature(fr_tables *tables, const fr_function *function, fr_slots *slots) {
  const fr_values *inputs = &function->body->parameters, *results = &function->body->results;
  FR_EACH (tie, &function->ties)
    if (tie->state) add_state(tables, tie->state, inputs->items[tie->parameter]);
  fr_function_record record = {.name = fr_add_string(tables, function->name),
                               .first_port = (uint32_t)tables->ports.count,
                               .input_count = (uint32_t)fr_input_count(function),
                               .output_count = (uint32_t)fr_output_count(function)};
  if (fr_is_start_function(function)) record.flags = FR_FUNCTION_STARTS;
  if (function->structure) record.structure = fr_add_string(tables, function->structure);
  *slots = (fr_slots){.count = FR_SLOT_FIRST_INPUT + record.input_count};
  for (int i = 0; i < (int)record.input_count; i++)
    add_port(tables, function->parameter_names.items[i], inputs->items[i],
             fr_tie_of(function, i) ? FR_PORT_MUTABLE : 0, slots);
  for (int i = 0; i < (int)record.output_count; i++)
    add_port(tables, function->result_names.items[i], results->items[i], 0, slots);
  record.slot_count = slots->count;
  FR_PUSH(tables->arena, &tables->functions, record);
}

#define AS_TABLE(vec) {(vec).items, (size_t)(vec).count}

fr_module_tables fr_finish_tables(const fr_tables *tables) {
  return (fr_module_tables){.strings = {tables->strings.bytes, tables->strings.length},
                            .functions = AS_TABLE(tables->functions),
                            .ports = AS_TABLE(tables->ports),
                            .dims = AS_TABLE(tables->dims),
                            .kernels = AS_TABLE(tables->kernels),
                            .launches = AS_TABLE(tables->launches),
                            .operands = AS_TABLE(tables->operands),
                            .faults = AS_TABLE(tables->faults),
                            .states = AS_TABLE(tables->states),
                            .sources = AS_TABLE(tables->sources),
                            .uses = AS_TABLE(tables->uses),
                            .preparer = {tables->preparer.data, tables->preparer.size},
                            .initial_values = {(const unsigned char *)tables->initial_values.bytes,
                                               tables->initial_values.length}};
}
