// tables.c: strings, slots and signatures.
#include "plan/tables.h"

#include <string.h>

void fr_tables_start(fr_tables *tables, fr_arena *arena) {
  *tables = (fr_tables){.arena = arena, .strings = {.arena = arena}};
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

static void add_port(fr_tables *tables, const char *name, fr_value value, fr_slots *slots) {
  FR_PUSH(tables->arena, &tables->ports,
          (fr_port_record){fr_add_string(tables, name), value->dtype, (uint32_t)value->shape.rank,
                           (uint32_t)tables->dims.count});
  for (int k = 0; k < value->shape.rank; k++) {
    fr_expr size = value->shape.dim[k];
    fr_dim_record dim = {.size = size->constant};
    if (!fr_is_constant(size))
      dim = (fr_dim_record){-1, fr_slot_of(tables->arena, slots, size),
                            fr_add_string(tables, fr_expr_text(size))};
    FR_PUSH(tables->arena, &tables->dims, dim);
  }
}

void fr_add_signature(fr_tables *tables, const fr_function *function, fr_slots *slots) {
  const fr_values *inputs = &function->body->parameters, *results = &function->body->results;
  fr_function_record record = {.name = fr_add_string(tables, function->name),
                               .first_port = (uint32_t)tables->ports.count,
                               .input_count = (uint32_t)inputs->count,
                               .output_count = (uint32_t)results->count};
  if (function->structure) record.structure = fr_add_string(tables, function->structure);
  *slots = (fr_slots){.count = FR_SLOT_FIRST_INPUT + record.input_count};
  for (int i = 0; i < inputs->count; i++)
    add_port(tables, function->parameter_names.items[i], inputs->items[i], slots);
  for (int i = 0; i < results->count; i++)
    add_port(tables, function->result_names.items[i], results->items[i], slots);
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
                            .faults = AS_TABLE(tables->faults)};
}
