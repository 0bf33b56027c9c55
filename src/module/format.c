// format.c: which table goes in which section, and the checksum.
#include "module/format.h"

#include <assert.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "records are stored as they are");
static_assert(sizeof(fr_file_header) == 32 && sizeof(fr_section_record) == 40 &&
                  sizeof(fr_target_record) == 24 && sizeof(fr_function_record) == 64 &&
                  sizeof(fr_port_record) == 24 && sizeof(fr_dim_record) == 16 &&
                  sizeof(fr_kernel_record) == 40 && sizeof(fr_launch_record) == 72 &&
                  sizeof(fr_operand) == 16 && sizeof(fr_fault_record) == 8 &&
                  sizeof(fr_state_record) == 24 && sizeof(fr_source_record) == 24 &&
                  sizeof(fr_use_record) == 32,
              "released modules hold records of these sizes");

typedef FR_TABLE(unsigned char) any_table;

#define TABLE_ROW(field)                                                                           \
  {#field, sizeof *((fr_module_tables *)NULL)->field.items, offsetof(fr_module_tables, field)}

static const struct {
  char name[16];
  size_t item_bytes, offset;
} sections[FR_LAST_SECTION + 1] = {
    [FR_SECTION_TARGET] = {"target", sizeof(fr_target_record), 0},
    [FR_SECTION_STRINGS] = TABLE_ROW(strings),
    [FR_SECTION_FUNCTIONS] = TABLE_ROW(functions),
    [FR_SECTION_PORTS] = TABLE_ROW(ports),
    [FR_SECTION_DIMS] = TABLE_ROW(dims),
    [FR_SECTION_KERNELS] = TABLE_ROW(kernels),
    [FR_SECTION_LAUNCHES] = TABLE_ROW(launches),
    [FR_SECTION_OPERANDS] = TABLE_ROW(operands),
    [FR_SECTION_FAULTS] = TABLE_ROW(faults),
    [FR_SECTION_DEVICE_CODE] = TABLE_ROW(device_code),
    [FR_SECTION_SOURCES] = TABLE_ROW(sources),
    [FR_SECTION_USES] = TABLE_ROW(uses),
    [FR_SECTION_PREPARER] = TABLE_ROW(preparer),
    [FR_SECTION_CODE] = TABLE_ROW(code),
    [FR_SECTION_WEIGHTS] = TABLE_ROW(weights),
    [FR_SECTION_STATES] = TABLE_ROW(states),
    [FR_SECTION_INITIAL_VALUES] = TABLE_ROW(initial_values),
};

uint64_t fr_checksum(fr_bytes bytes) {
  return bytes.data ? XXH64(bytes.data, bytes.size, 0) : XXH64("", 0, 0);
}

const char *fr_section_name(fr_section_kind kind) { return sections[kind].name; }

size_t fr_section_item_bytes(fr_section_kind kind) { return sections[kind].item_bytes; }

fr_bytes fr_table_bytes(const fr_module_tables *tables, fr_section_kind kind) {
  any_table table;
  memcpy(&table, (const char *)tables + sections[kind].offset, sizeof table);
  return (fr_bytes){table.items, table.count * sections[kind].item_bytes};
}

void fr_table_set(fr_module_tables *tables, fr_section_kind kind, fr_bytes bytes) {
  any_table table = {bytes.data, bytes.size / sections[kind].item_bytes};
  memcpy((char *)tables + sections[kind].offset, &table, sizeof table);
}

void fr_tables_keep(fr_arena *arena, fr_module_tables *tables) {
  for (fr_section_kind kind = FR_SECTION_STRINGS; kind <= FR_LAST_SECTION; kind++) {
    if (kind == FR_SECTION_CODE || kind == FR_SECTION_WEIGHTS) continue;
    fr_bytes bytes = fr_table_bytes(tables, kind);
    bytes.data = fr_duplicate(arena, bytes.data, bytes.size, 1);
    fr_table_set(tables, kind, bytes);
  }
}
