// prepared_file.c: needs no locks, since a file appears whole by a rename and is never written
// again. Parameters are known by their contents, which are read only if their files have been
// touched.
#include "runtime/prepared_file.h"

#include "base/report.h"
#include "module/format.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define MAGIC "\211FRW\r\n\032\n"
enum { VERSION = 1, LARGEST_PAGE_BYTES = 64 << 10 };

typedef struct {
  char magic[sizeof MAGIC - 1];
  uint32_t version, unused;
  uint64_t offset, bytes, checksum; // of the weights
  uint64_t module, parameters;      // hashes of what they were made from
  uint64_t stamp;                   // a hash of the parameter files' identities, or 0
} header;

static_assert(sizeof(header) == 64, "released files start with this");
static_assert(XXH_VERSION_NUMBER >= 800, "XXH3 gave other values before xxHash 0.8");

typedef struct {
  fr_module *module;
  const char *path;
  fr_file_filler *fill;
  void *state;
  fr_report *report;
  header wanted; // `parameters` is 0 until it is needed
} job;

static uint64_t hash_on(uint64_t hash, const void *data, size_t size) {
  return XXH3_64bits_withSeed(size ? data : "", size, hash);
}

static uint64_t hash_module(const fr_module *module) {
  static const fr_section_kind kinds[] = {FR_SECTION_PORTS, FR_SECTION_SOURCES, FR_SECTION_USES,
                                          FR_SECTION_PREPARER};
  uint64_t hash = module->file ? module->weights_checksum
                               : fr_checksum(fr_table_bytes(&module->tables, FR_SECTION_WEIGHTS));
  for (size_t i = 0; i < FR_COUNT(kinds); i++) {
    fr_bytes table = fr_table_bytes(&module->tables, kinds[i]);
    hash = hash_on(hash, table.data, table.size);
  }
  return hash;
}

// Of the parameters that go into the prepared weights. Gives 0 if one has no stamp to go by.
static uint64_t hash_parameters(const fr_module *module, bool by_stamps) {
  uint64_t hash = 1;
  for (size_t i = 0; i < module->tables.uses.count; i++) {
    const fr_use_record *use = &module->tables.uses.items[i];
    const fr_stored_tensor *tensor = module->supply.sources[use->source];
    if (!tensor || (use->kind != FR_USE_INPUT && use->kind != FR_USE_COPY)) continue;
    if (by_stamps && !tensor->stamp) return 0;
    const char *texts[] = {tensor->type_name, by_stamps ? tensor->name : NULL,
                           by_stamps ? tensor->stamp : NULL};
    for (size_t k = 0; k < FR_COUNT(texts); k++)
      if (texts[k]) hash = hash_on(hash, texts[k], strlen(texts[k]));
    fr_bytes data = tensor->pattern.size ? tensor->pattern : tensor->data;
    if (!by_stamps) hash = hash_on(hash, data.data, data.size);
  }
  return hash | 1;
}

static uint64_t parameters_of(job *j) {
  if (!j->wanted.parameters) j->wanted.parameters = hash_parameters(j->module, false);
  return j->wanted.parameters;
}

// Sets `*objection` to why a file of prepared weights does not serve, or to NULL. Any other file is
// not ours to replace, nor is one from a later release.
static fr_status judge(job *j, int descriptor, header *found, const char **objection) {
  struct stat facts;
  const header *wanted = &j->wanted;
  if (fstat(descriptor, &facts) != 0) return fr_fail_with_errno(j->report, j->path, "read");
  bool is_ours = S_ISREG(facts.st_mode) && pread(descriptor, found, sizeof *found, 0) >= 0 &&
                 (facts.st_size == 0 || memcmp(found->magic, MAGIC, sizeof found->magic) == 0);
  if (!is_ours)
    return fr_fail(j->report, FR_INVALID, j->path,
                   "this is not a file of prepared weights, and will not be replaced by one");
  if (found->version > VERSION || found->unused)
    return fr_fail(j->report, FR_UNSUPPORTED, j->path,
                   "the prepared weights need a newer Ferrule\n"
                   "  hint: delete the file or name another, and they are prepared again");
  bool is_untouched = wanted->stamp && found->stamp == wanted->stamp;
  *objection = facts.st_size == 0                ? "is empty"
               : found->version != VERSION       ? "is cut short or damaged"
               : found->module != wanted->module ? "comes from another module"
               : found->offset != wanted->offset || found->bytes != wanted->bytes ||
                       (uint64_t)facts.st_size != found->offset + found->bytes
                   ? "is cut short or damaged"
               : !is_untouched && found->parameters != parameters_of(j)
                   ? "comes from other parameters"
                   : NULL;
  return FR_OK;
}

static fr_status map_if_fit(job *j, const char **objection) {
  fr_supply *supply = &j->module->supply;
  int descriptor = open(j->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  *objection = "";
  if (descriptor < 0)
    return errno == ENOENT ? FR_OK : fr_fail_with_errno(j->report, j->path, "open");
  header found = {0};
  fr_status status = judge(j, descriptor, &found, objection);
  if (status == FR_OK && !*objection && found.bytes &&
      !fr_pages_map_file(&supply->prepared, descriptor, found.offset, found.bytes))
    status = fr_fail_with_errno(j->report, j->path, "map");
  supply->checksum = found.checksum;
  close(descriptor);
  return status;
}

static fr_status fill_file(void *state, unsigned char *contents) {
  job *j = state;
  FR_TRY(j->fill(j->state, contents + j->wanted.offset));
  j->wanted.checksum = fr_checksum((fr_bytes){contents + j->wanted.offset, j->wanted.bytes});
  parameters_of(j);
  memcpy(contents, &j->wanted, sizeof j->wanted);
  return FR_OK;
}

fr_status fr_use_prepared_file(fr_module *module, const char *path, fr_file_filler *fill,
                               void *state, fr_report *report) {
  uint64_t bytes = module->info.weight_bytes;
  job j = {
      module,
      path,
      fill,
      state,
      report,
      .wanted = {MAGIC, VERSION,
                 .offset = bytes >= FR_HUGE_PAGE_BYTES ? FR_HUGE_PAGE_BYTES : LARGEST_PAGE_BYTES,
                 bytes, .module = hash_module(module), .stamp = hash_parameters(module, true)}};
  const char *objection;
  FR_TRY(map_if_fit(&j, &objection));
  if (!objection) return FR_OK;
  if (*objection) fr_remark(report, FR_NOTE, path, "the file %s, and is written again", objection);
  FR_TRY(fr_fill_large_file(path, j.wanted.offset + bytes, fill_file, &j, report));
  FR_TRY(map_if_fit(&j, &objection));
  if (!objection) return FR_OK;
  return fr_fail(report, FR_INVALID, path,
                 "another process has just replaced the file with its own");
}
