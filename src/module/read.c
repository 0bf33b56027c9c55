// read.c: finds the sections of a .frl file and checks them against their checksums.
#include "module/file.h"

#include "base/report.h"
#include "module/format.h"
#include "module/validate.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
  fr_bytes file;
  const char *name;
  fr_report *report;
  fr_file_header header;
  size_t variant, variant_count;
  fr_section_record sections[FR_LAST_SECTION + 1]; // of that variant, by kind
} reader;

static fr_status damaged(const reader *r, const char *part, const char *problem) {
  return fr_fail(r->report, FR_INVALID, r->name,
                 "the module is damaged: its %s section %s\n  hint: compile the model again", part,
                 problem);
}

// For what passes its checksum, and has no meaning in this release.
static fr_status too_new(const reader *r, fr_section_kind kind) {
  return fr_fail(r->report, FR_UNSUPPORTED, r->name,
                 "the module needs a newer Ferrule: its %s section uses something unknown here",
                 fr_section_name(kind));
}

static fr_status read_header(reader *r) {
  if (r->file.size < FR_MODULE_MAGIC_BYTES ||
      memcmp(r->file.data, FR_MODULE_MAGIC, FR_MODULE_MAGIC_BYTES) != 0)
    return fr_fail(r->report, FR_INVALID, r->name, "not a Ferrule module%s",
                   r->file.size ? "" : ": the file is empty");
  if (r->file.size < sizeof r->header)
    return fr_fail(r->report, FR_INVALID, r->name, "the module is cut short in its header");
  memcpy(&r->header, r->file.data, sizeof r->header);
  if (r->header.version > FR_FORMAT_VERSION)
    return fr_fail(r->report, FR_UNSUPPORTED, r->name,
                   "the module has format version %" PRIu32 ", and this release reads up to %d\n"
                   "  hint: use a newer Ferrule, or compile the model again with this one",
                   r->header.version, FR_FORMAT_VERSION);
  if (r->header.version == 0) return damaged(r, "header", "has no version");
  if (r->file.size != r->header.file_bytes)
    return fr_fail(r->report, FR_INVALID, r->name,
                   "the module is %s: it has %zu bytes and should have %" PRIu64,
                   r->file.size < r->header.file_bytes ? "cut short" : "damaged", r->file.size,
                   r->header.file_bytes);
  return FR_OK;
}

static fr_status note_section(reader *r, const fr_section_record *section) {
  bool known = section->kind >= FR_SECTION_TARGET && section->kind <= FR_LAST_SECTION;
  if (!known && (section->flags & FR_SECTION_OPTIONAL)) return FR_OK;
  if (!known)
    return fr_fail(r->report, FR_UNSUPPORTED, r->name,
                   "the module needs a newer Ferrule: it has a section of kind %" PRIu32,
                   section->kind);
  if (section->unused || section->flags & ~(uint32_t)FR_SECTION_OPTIONAL)
    return too_new(r, (fr_section_kind)section->kind);
  if (section->variant >= FR_MOST_VARIANTS) return damaged(r, "header", "has too many targets");
  if (section->variant >= r->variant_count) r->variant_count = section->variant + 1;
  if (section->variant != r->variant) return FR_OK;
  if (r->sections[section->kind].kind)
    return damaged(r, fr_section_name(section->kind), "appears twice");
  r->sections[section->kind] = *section;
  return FR_OK;
}

static fr_status read_section_table(reader *r) {
  fr_bytes table = {r->file.data + sizeof r->header,
                    r->header.section_count * sizeof(fr_section_record)};
  if (table.size > r->file.size - sizeof r->header || fr_checksum(table) != r->header.checksum)
    return damaged(r, "header", "fails its checksum");
  for (size_t at = 0; at < table.size; at += sizeof(fr_section_record)) {
    fr_section_record section;
    memcpy(&section, table.data + at, sizeof section);
    FR_TRY(note_section(r, &section));
  }
  return FR_OK;
}

static fr_status read_section(const reader *r, fr_section_kind kind, fr_module_tables *tables) {
  const fr_section_record *section = &r->sections[kind];
  const char *name = fr_section_name(kind);
  if (!section->kind) return damaged(r, name, "is missing");
  if (section->offset > r->file.size || section->bytes > r->file.size - section->offset ||
      section->offset % FR_BUFFER_ALIGNMENT || section->bytes % fr_section_item_bytes(kind))
    return damaged(r, name, "is out of place");
  fr_bytes bytes = {r->file.data + section->offset, section->bytes};
  if (kind != FR_SECTION_WEIGHTS && fr_checksum(bytes) != section->checksum)
    return damaged(r, name, "fails its checksum");
  if (bytes.size == 0 && (kind == FR_SECTION_TARGET || kind == FR_SECTION_CODE))
    return damaged(r, name, "is empty");
  if (kind == FR_SECTION_TARGET) {
    fr_target_record target;
    memcpy(&target, bytes.data, sizeof target);
    if (bytes.size != sizeof target || target.unused) return too_new(r, kind);
    tables->features = target.features;
    tables->target = target.name;
    tables->architecture = target.architecture;
    tables->device = (fr_device_kind)target.device;
    if (target.device > FR_OPENCL)
      return fr_fail(r->report, FR_UNSUPPORTED, r->name,
                     "the module needs a newer Ferrule: it is for a device of kind %" PRIu32,
                     target.device);
  } else {
    fr_table_set(tables, kind, bytes);
  }
  return FR_OK;
}

fr_status fr_module_count_variants(fr_bytes file, const char *name, size_t *count,
                                   fr_report *report) {
  reader r = {.file = file, .name = name, .report = report, .variant_count = 1};
  FR_TRY(read_header(&r));
  FR_TRY(read_section_table(&r));
  *count = r.variant_count;
  return FR_OK;
}

fr_status fr_module_read(fr_arena *arena, fr_bytes file, const char *name, size_t variant,
                         fr_module_tables *tables, uint64_t *weights_checksum, fr_report *report) {
  reader r = {.file = file, .name = name, .report = report, .variant = variant};
  FR_TRY(read_header(&r));
  FR_TRY(read_section_table(&r));
  for (fr_section_kind kind = FR_SECTION_TARGET; kind <= FR_LAST_SECTION; kind++)
    FR_TRY(read_section(&r, kind, tables));
  fr_tables_keep(arena, tables);
  fr_section_kind novel = fr_tables_find_novelty(tables);
  if (novel) return too_new(&r, novel);
  fr_section_kind flawed = fr_tables_find_flaw(tables);
  if (flawed) return damaged(&r, fr_section_name(flawed), "has a value out of range");
  *weights_checksum = r.sections[FR_SECTION_WEIGHTS].checksum;
  return FR_OK;
}
