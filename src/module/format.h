// format.h: the layout of a .frl file, as docs/module-format.md describes it.
// A header, a table of sections, then the sections. Numbers are little-endian.
#ifndef FR_MODULE_FORMAT_H
#define FR_MODULE_FORMAT_H

#include "base/file.h"
#include "module/program.h"

#define FR_MODULE_MAGIC "\211FRL\r\n\032\n"
enum { FR_MODULE_MAGIC_BYTES = 8, FR_FORMAT_VERSION = 1 };

// Weights of this size or more start on such a boundary, so that huge pages can map them.
enum { FR_HUGE_PAGE_BYTES = 2 << 20 };

// Every version starts with the magic and the version number.
typedef struct {
  char magic[FR_MODULE_MAGIC_BYTES];
  uint32_t version, section_count;
  uint64_t file_bytes;
  uint64_t checksum; // of the section table
} fr_file_header;

typedef enum {
  FR_SECTION_TARGET = 1, // one fr_target_record; each of the others is a table of program.h
  FR_SECTION_STRINGS,
  FR_SECTION_FUNCTIONS,
  FR_SECTION_PORTS,
  FR_SECTION_DIMS,
  FR_SECTION_KERNELS,
  FR_SECTION_LAUNCHES,
  FR_SECTION_OPERANDS,
  FR_SECTION_FAULTS,
  FR_SECTION_STATES,
  FR_SECTION_INITIAL_VALUES,
  FR_SECTION_DEVICE_CODE,
  FR_SECTION_SOURCES,
  FR_SECTION_USES,
  FR_SECTION_PREPARER,
  FR_SECTION_CODE,
  FR_SECTION_WEIGHTS,
  FR_LAST_SECTION = FR_SECTION_WEIGHTS,
} fr_section_kind;

enum { FR_SECTION_OPTIONAL = 1 << 0 }; // a reader that does not know the kind may skip it

typedef struct {
  uint32_t kind, flags;
  uint32_t variant, unused; // a variant is the set of sections for one target
  uint64_t offset, bytes, checksum;
} fr_section_record;

typedef struct {
  uint64_t features;
  fr_string_id name, architecture;
  uint32_t device, unused;
} fr_target_record;

uint64_t fr_checksum(fr_bytes bytes);

const char *fr_section_name(fr_section_kind kind);
size_t fr_section_item_bytes(fr_section_kind kind);

// Any table as plain bytes, for the kinds from FR_SECTION_STRINGS on.
fr_bytes fr_table_bytes(const fr_module_tables *tables, fr_section_kind kind);
void fr_table_set(fr_module_tables *tables, fr_section_kind kind, fr_bytes bytes);

// Moves every table but the code and the weights into the arena.
void fr_tables_keep(fr_arena *arena, fr_module_tables *tables);

#endif
