// write.c: lays out a .frl file and writes it straight from the tables.
#include "module/file.h"

#include "base/integer.h"
#include "base/large_file.h"
#include "base/report.h"
#include "module/format.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_SECTIONS = FR_MOST_VARIANTS * FR_LAST_SECTION };

typedef struct {
  fr_file_header header;
  fr_section_record sections[MOST_SECTIONS];
  fr_bytes contents[MOST_SECTIONS];
  fr_target_record targets[FR_MOST_VARIANTS];
  fr_bytes pieces[2 + 2 * MOST_SECTIONS]; // of the file, in order
  size_t section_count, piece_count;
  fr_weight_filler *fill;
  void *fill_state;
  unsigned char zeros[FR_HUGE_PAGE_BYTES];
} layout;

static int64_t alignment_of(fr_section_kind kind, size_t bytes) {
  bool huge = kind == FR_SECTION_WEIGHTS && bytes >= FR_HUGE_PAGE_BYTES;
  return huge ? FR_HUGE_PAGE_BYTES : FR_BUFFER_ALIGNMENT;
}

static void add_piece(layout *file, const void *data, size_t size) {
  file->pieces[file->piece_count++] = (fr_bytes){data, size};
  file->header.file_bytes += size;
}

// An earlier variant's section with the same contents, or NULL.
static const fr_section_record *find_twin(const layout *file, const fr_section_record *section,
                                          fr_bytes bytes) {
  for (size_t i = 0; bytes.size && bytes.data && i < file->section_count; i++) {
    const fr_section_record *other = &file->sections[i];
    if (other->kind == section->kind && other->bytes == bytes.size &&
        other->checksum == section->checksum && file->contents[i].data &&
        memcmp(file->contents[i].data, bytes.data, bytes.size) == 0)
      return other;
  }
  return NULL;
}

static void add_section(layout *file, size_t variant, fr_section_kind kind, fr_bytes bytes) {
  fr_section_record section = {.kind = kind,
                               .variant = (uint32_t)variant,
                               .bytes = bytes.size,
                               .checksum = fr_checksum(bytes)};
  const fr_section_record *twin = find_twin(file, &section, bytes);
  if (twin) {
    section.offset = twin->offset;
  } else {
    uint64_t end = file->header.file_bytes;
    section.offset = (uint64_t)fr_round_up((int64_t)end, alignment_of(kind, bytes.size));
    add_piece(file, file->zeros, section.offset - end);
    add_piece(file, bytes.data, bytes.size);
  }
  file->contents[file->section_count] = bytes;
  file->sections[file->section_count++] = section;
}

static void lay_out(layout *file, const fr_module_tables *variants, size_t count) {
  file->header = (fr_file_header){FR_MODULE_MAGIC, FR_FORMAT_VERSION,
                                  .section_count = (uint32_t)count * FR_LAST_SECTION};
  add_piece(file, &file->header, sizeof file->header);
  add_piece(file, file->sections, file->header.section_count * sizeof *file->sections);
  for (size_t i = 0; i < count; i++) {
    fr_target_record *target = &file->targets[i];
    *target = (fr_target_record){.features = variants[i].features,
                                 .name = variants[i].target,
                                 .architecture = variants[i].architecture,
                                 .device = variants[i].device};
    add_section(file, i, FR_SECTION_TARGET, (fr_bytes){(unsigned char *)target, sizeof *target});
    for (fr_section_kind kind = FR_SECTION_STRINGS; kind <= FR_LAST_SECTION; kind++)
      add_section(file, i, kind, fr_table_bytes(&variants[i], kind));
  }
  file->header.checksum = fr_checksum(file->pieces[1]);
}

static void copy_pieces(const layout *file, unsigned char *contents) {
  for (size_t i = 0; i < file->piece_count; contents += file->pieces[i++].size)
    if (file->pieces[i].data) memcpy(contents, file->pieces[i].data, file->pieces[i].size);
}

static fr_status fill_file(void *state, unsigned char *contents) {
  layout *file = state;
  for (size_t i = 0; i < file->section_count; i++) {
    fr_section_record *section = &file->sections[i];
    if (file->contents[i].data || !section->bytes) continue;
    FR_TRY(file->fill(file->fill_state, section->variant, contents + section->offset));
    section->checksum = fr_checksum((fr_bytes){contents + section->offset, section->bytes});
  }
  file->header.checksum = fr_checksum(file->pieces[1]);
  copy_pieces(file, contents);
  return FR_OK;
}

fr_status fr_module_write_filling(const fr_module_tables *variants, size_t count, const char *path,
                                  fr_weight_filler *fill, void *state, fr_report *report) {
  if (variants->code.count == 0)
    return fr_fail(report, FR_INVALID, path, "a module with no compiled code cannot be saved");
  layout *file = calloc(1, sizeof(layout));
  if (!file) return fr_fail(report, FR_NO_MEMORY, path, "out of memory");
  file->fill = fill;
  file->fill_state = state;
  lay_out(file, variants, count);
  fr_status status =
      fill ? fr_fill_large_file(path, file->header.file_bytes, fill_file, file, report)
           : fr_write_file(path, file->pieces, file->piece_count, report);
  free(file);
  return status;
}

fr_status fr_module_write(const fr_module_tables *variants, size_t count, const char *path,
                          fr_report *report) {
  return fr_module_write_filling(variants, count, path, NULL, NULL, report);
}

fr_bytes fr_module_image(fr_arena *arena, const fr_module_tables *tables) {
  layout *file = FR_NEW(arena, layout, 1);
  lay_out(file, tables, 1);
  unsigned char *contents = FR_NEW(arena, unsigned char, file->header.file_bytes);
  copy_pieces(file, contents);
  return (fr_bytes){contents, file->header.file_bytes};
}
