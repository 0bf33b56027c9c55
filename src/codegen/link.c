// link.c: reads the objects that LLVM has just written, so it trusts their structure.
#include "codegen/link.h"

#include "base/report.h"
#include "codegen/relocations.h"
#include "module/program.h"

#include <elf.h>

typedef struct {
  const unsigned char *bytes;
  const Elf64_Shdr *sections;
  unsigned architecture;
  int64_t *starts; // of each section in the image, or -1
  const Elf64_Sym *symbols;
  size_t symbol_count;
  const char *names;
} object_file;

static void copy_section(fr_text *image, object_file *o, int number) {
  const unsigned char trap = o->architecture == EM_X86_64 ? 0xcc : 0;
  const Elf64_Shdr *section = &o->sections[number];
  o->starts[number] = -1;
  if (!(section->sh_flags & SHF_ALLOC) || section->sh_type != SHT_PROGBITS) return;
  size_t alignment =
      section->sh_flags & SHF_EXECINSTR ? FR_BUFFER_ALIGNMENT : section->sh_addralign;
  while (alignment && image->length % alignment) fr_append(image, &trap, 1);
  o->starts[number] = (int64_t)image->length;
  fr_append(image, o->bytes + section->sh_offset, section->sh_size);
}

static fr_status relocate(fr_text *image, const object_file *o, const Elf64_Shdr *table,
                          fr_report *report) {
  const Elf64_Rela *entries = (const void *)(o->bytes + table->sh_offset);
  for (size_t i = 0; o->starts[table->sh_info] >= 0 && i < table->sh_size / sizeof *entries; i++) {
    const Elf64_Sym *symbol = &o->symbols[ELF64_R_SYM(entries[i].r_info)];
    unsigned type = ELF64_R_TYPE(entries[i].r_info);
    if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx >= SHN_LORESERVE ||
        o->starts[symbol->st_shndx] < 0)
      return fr_fail(report, FR_INTERNAL, "", "generated code needs the outside symbol '%s'",
                     o->names + symbol->st_name);
    int64_t place = o->starts[table->sh_info] + (int64_t)entries[i].r_offset;
    int64_t target = o->starts[symbol->st_shndx] + (int64_t)symbol->st_value + entries[i].r_addend;
    if (!fr_relocate(o->architecture, type, image->bytes, place, target))
      return fr_fail(report, FR_INTERNAL, "", "generated code has a relocation of type %u", type);
  }
  return FR_OK;
}

fr_status fr_link_object(fr_text *image, fr_bytes object, uint64_t *entry, fr_report *report) {
  const Elf64_Ehdr *header = (const void *)object.data;
  object_file o = {object.data, (const void *)(object.data + header->e_shoff), header->e_machine,
                   .starts = FR_NEW(image->arena, int64_t, header->e_shnum)};
  for (int i = 0; i < header->e_shnum; i++) {
    const Elf64_Shdr *section = &o.sections[i];
    copy_section(image, &o, i);
    if (section->sh_type != SHT_SYMTAB) continue;
    o.symbols = (const void *)(o.bytes + section->sh_offset);
    o.symbol_count = section->sh_size / sizeof(Elf64_Sym);
    o.names = (const char *)o.bytes + o.sections[section->sh_link].sh_offset;
  }
  for (int i = 0; i < header->e_shnum && o.symbols; i++)
    if (o.sections[i].sh_type == SHT_RELA) FR_TRY(relocate(image, &o, &o.sections[i], report));
  for (size_t i = 0; o.symbols && i < o.symbol_count; i++) {
    if (o.symbols[i].st_info != ELF64_ST_INFO(STB_GLOBAL, STT_FUNC)) continue;
    *entry = (uint64_t)o.starts[o.symbols[i].st_shndx] + o.symbols[i].st_value;
    return FR_OK;
  }
  return fr_fail(report, FR_INTERNAL, "", "generated code has no function");
}
