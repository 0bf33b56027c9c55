// write.c: lays out a .frl file and writes it straight from the tables.
#include "module/file.h"

#include "base/integer.h"
#include "base/report.h"
#include "module/format.h"

#include <stdlib.h>

enum { SECTION_COUNT = FR_LAST_SECTION };

typedef struct {
  fr_file_header header;
  fr_section_record sections[SECTION_COUNT];
} file_front;

static int64_t alignment_of(fr_section_kind kind, size_t bytes) {
  bool huge = kind == FR_SECTION_WEIGHTS && bytes >= FR_HUGE_PAGE_BYTES;
  return huge ? FR_HUGE_PAGE_BYTES : FR_BUFFER_ALIGNMENT;
}

static fr_status write_sections(const fr_module_tables *tables, const unsigned char *zeros,
                                const char *path, fr_report *report) {
  file_front front = {.header = {FR_MODULE_MAGIC, FR_FORMAT_VERSION, SECTION_COUNT, 0, 0}};
  fr_target_record target = {.features = tables->features, .name = tables->target};
  fr_bytes pieces[1 + 2 * SECTION_COUNT] = {{(const unsigned char *)&front, sizeof front}};
  size_t piece_count = 1;
  uint64_t end = sizeof front;
  for (fr_section_kind kind = FR_SECTION_TARGET; kind <= FR_LAST_SECTION; kind++) {
    fr_bytes bytes = kind == FR_SECTION_TARGET
                         ? (fr_bytes){(const unsigned char *)&target, sizeof target}
                         : fr_table_bytes(tables, kind);
    uint64_t offset = (uint64_t)fr_round_up((int64_t)end, alignment_of(kind, bytes.size));
    front.sections[kind - 1] = (fr_section_record){
        .kind = kind, .offset = offset, .bytes = bytes.size, .checksum = fr_checksum(bytes)};
    pieces[piece_count++] = (fr_bytes){zeros, offset - end};
    pieces[piece_count++] = bytes;
    end = offset + bytes.size;
  }
  front.header.file_bytes = end;
  front.header.checksum =
      fr_checksum((fr_bytes){(const unsigned char *)front.sections, sizeof front.sections});
  return fr_write_file(path, pieces, piece_count, report);
}

fr_status fr_module_write(const fr_module_tables *tables, const char *path, fr_report *report) {
  if (tables->code.count == 0)
    return fr_fail(report, FR_INVALID, path, "a module with no compiled code cannot be saved");
  unsigned char *zeros = calloc(1, FR_HUGE_PAGE_BYTES);
  if (!zeros) return fr_fail(report, FR_NO_MEMORY, path, "out of memory");
  fr_status status = write_sections(tables, zeros, path, report);
  free(zeros);
  return status;
}
