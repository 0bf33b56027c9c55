// load.c: modules from .frl files.
#include "base/report.h"
#include "module/file.h"
#include "module/format.h"
#include "runtime/module.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
  const char *name;
  fr_bytes bytes;
  int descriptor; // of the file that `bytes` maps, or -1
  size_t variant; // the one being read
} module_file;

bool fr_is_module(const void *bytes, size_t size) {
  return size >= FR_MODULE_MAGIC_BYTES &&
         memcmp(bytes, FR_MODULE_MAGIC, FR_MODULE_MAGIC_BYTES) == 0;
}

// Where the weights live. Large ones are mapped, so that loading copies nothing and processes share
// them; the rest are copied.
static fr_status place_weights(fr_module *module, const module_file *file, fr_report *report) {
  fr_bytes stored = {module->tables.weights.items, module->tables.weights.count};
  uint64_t offset = (uint64_t)(stored.data - file->bytes.data);
  if (file->descriptor >= 0 && stored.size >= FR_HUGE_PAGE_BYTES &&
      fr_pages_map_file(&module->weights, file->descriptor, offset, stored.size)) {
    module->tables.weights.items = module->weights.data;
    return FR_OK;
  }
  FR_TRY(fr_module_allocate_weights(module, report));
  memcpy(module->weights.data, stored.data, stored.size);
  return FR_OK;
}

static fr_status fill_from_file(fr_module *module, const void *source, fr_report *report) {
  const module_file *file = source;
  module->file = fr_copy_string(&module->arena, file->name, strlen(file->name));
  FR_TRY(fr_module_read(&module->arena, file->bytes, file->name, file->variant, &module->tables,
                        &module->weights_checksum, report));
  return place_weights(module, file, report);
}

// Of the variants that are not chosen, the weights that are mapped are never read.
static fr_status load_variants(module_file file, fr_module **module, fr_report *report) {
  size_t count;
  fr_module *variants[FR_MOST_VARIANTS] = {0};
  FR_TRY(fr_module_count_variants(file.bytes, file.name, &count, report));
  for (; file.variant < count; file.variant++) {
    fr_status status = fr_module_create(fill_from_file, &file, &variants[file.variant], report);
    if (status == FR_OK) continue;
    for (size_t i = 0; i < file.variant; i++) fr_module_destroy(variants[i]);
    return status;
  }
  *module = fr_module_join(variants, count, fr_host_features());
  fr_pages_fault_in(&(*module)->weights);
  return FR_OK;
}

fr_status fr_module_load_memory(const void *bytes, size_t size, const char *name,
                                fr_module **module, fr_report *report) {
  if (!module) return fr_fail(report, FR_INVALID, "", "fr_module_load_memory was given NULL");
  *module = NULL;
  module_file file = {name ? name : "", {bytes, bytes ? size : 0}, .descriptor = -1};
  return load_variants(file, module, report);
}

static fr_status load_open_file(int descriptor, const char *path, fr_module **module,
                                fr_report *report) {
  struct stat facts;
  if (fstat(descriptor, &facts) != 0) return fr_fail_with_errno(report, path, "read");
  if (!S_ISREG(facts.st_mode)) return fr_fail(report, FR_INVALID, path, "not a regular file");
  size_t size = (size_t)facts.st_size;
  if (size == 0) return fr_module_load_memory("", 0, path, module, report);
  void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (data == MAP_FAILED) return fr_fail_with_errno(report, path, "map");
  module_file file = {path, {data, size}, .descriptor = descriptor};
  fr_status status = load_variants(file, module, report);
  munmap(data, size);
  return status;
}

fr_status fr_module_load(const char *path, fr_module **module, fr_report *report) {
  if (module) *module = NULL;
  if (!path || !module) return fr_fail(report, FR_INVALID, "", "fr_module_load was given NULL");
  int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); // never wait on a pipe
  if (descriptor < 0) return fr_fail_with_errno(report, path, "open");
  fr_status status = load_open_file(descriptor, path, module, report);
  close(descriptor);
  return status;
}

fr_status fr_module_verify(const fr_module *module, fr_report *report) {
  const fr_supply *supply = &module->supply;
  if (supply->path &&
      fr_checksum((fr_bytes){supply->prepared.data, module->info.weight_bytes}) != supply->checksum)
    return fr_fail(report, FR_INVALID, supply->path,
                   "the prepared weights fail their checksum\n  hint: delete the file");
  for (const fr_module *variant = module->first; variant && variant->file; variant = variant->next)
    if (fr_checksum(fr_table_bytes(&variant->tables, FR_SECTION_WEIGHTS)) !=
        variant->weights_checksum)
      return fr_fail(report, FR_INVALID, variant->file,
                     "the module is damaged: its weights fail their checksum\n"
                     "  hint: compile the model again");
  return FR_OK;
}
