// tables.h: a module's tables while they are being filled.
#ifndef FR_PLAN_TABLES_H
#define FR_PLAN_TABLES_H

#include "base/file.h"
#include "graph/graph.h"
#include "module/program.h"

// Start with fr_tables_start.
typedef struct {
  fr_arena *arena;
  fr_text strings;
  fr_map string_ids;
  FR_VEC(fr_function_record) functions;
  FR_VEC(fr_port_record) ports;
  FR_VEC(fr_dim_record) dims;
  FR_VEC(fr_kernel_record) kernels;
  FR_VEC(fr_launch_record) launches;
  FR_VEC(fr_operand) operands;
  FR_VEC(fr_fault_record) faults;
  FR_VEC(fr_state_record) states;
  FR_VEC(fr_source_record) sources;
  FR_VEC(fr_use_record) uses;
  fr_bytes preparer;
  fr_text initial_values;
  fr_map state_numbers; // by name, to int *
  uint64_t state_bytes;
} fr_tables;

void fr_tables_start(fr_tables *tables, fr_arena *arena);
fr_string_id fr_add_string(fr_tables *tables, const char *text);

// The slots of one function that hold sizes.
typedef struct {
  fr_map of_size; // fr_expr to uint32_t *
  uint32_t count;
} fr_slots;

// The slot set aside for a size, which is a new one the first time.
uint32_t fr_slot_of(fr_arena *arena, fr_slots *slots, fr_expr size);

// Adds a function's record with its name and ports, and starts `slots`, in which each dynamic size
// of a port gets one.
void fr_add_signature(fr_tables *tables, const fr_function *function, fr_slots *slots);

// Adds a port for a value of static shape, and returns its number.
uint32_t fr_add_static_port(fr_tables *tables, const char *name, fr_value value);

// The number of the record for a state, which fr_add_signature has added.
int fr_state_number(const fr_tables *tables, const fr_state *state);

// Everything but the target, the code and the weights. It points into `tables`.
fr_module_tables fr_finish_tables(const fr_tables *tables);

#endif
