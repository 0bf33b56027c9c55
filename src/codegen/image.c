// image.c: text is put end to end under one heading, and objects are linked.
#include "codegen/image.h"

#include "codegen/codegen.h"
#include "codegen/gpu/code_object.h"
#include "codegen/opencl/opencl.h"

#include <string.h>

fr_device_kind fr_device_of(const fr_machine *machine) {
  if (!machine->gpu) return FR_CPU;
  return machine->is_opencl ? FR_OPENCL : machine->gpu->vendor == FR_AMD ? FR_HIP : FR_CUDA;
}

static size_t ptx_heading_bytes(fr_bytes ptx) {
  static const char last_line[] = ".address_size 64\n";
  const unsigned char *found = memmem(ptx.data, ptx.size, last_line, strlen(last_line));
  return found ? (size_t)(found - ptx.data) + strlen(last_line) : 0;
}

fr_status fr_make_image(fr_arena *arena, const fr_machine *machine, const fr_bytes *pieces,
                        int count, fr_bytes *image, fr_report *report) {
  fr_device_kind device = fr_device_of(machine);
  if (device == FR_HIP) return fr_link_code_object(arena, pieces, count, image, report);
  fr_text text = {.arena = arena};
  if (device == FR_OPENCL) fr_write_opencl_preamble(&text, machine->gpu);
  for (int i = 0; i < count; i++) {
    size_t repeated = i && device == FR_CUDA ? ptx_heading_bytes(pieces[i]) : 0;
    fr_append(&text, pieces[i].data + repeated, pieces[i].size - repeated);
  }
  *image = (fr_bytes){(const unsigned char *)fr_text_string(&text), text.length + 1};
  return FR_OK;
}
