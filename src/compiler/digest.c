// digest.c: hashes files in chunks on every core, and then the list of the chunks' hashes.
#include "compiler/digest.h"

#include "base/report.h"
#include "base/text.h"
#include "runtime/assemble.h"
#include "runtime/thread_pool.h"

#include <elf.h>
#include <inttypes.h>
#include <link.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { CHUNK_BYTES = 8 << 20 };

typedef struct {
  fr_bytes bytes;
  XXH128_hash_t hash;
} chunk;

typedef struct {
  fr_arena *arena;
  fr_text summary; // what is hashed last
  FR_VEC(chunk) chunks;
  size_t total_bytes;
} digester;

static void add_bytes(digester *d, fr_bytes bytes) {
  fr_print(&d->summary, "%zu bytes\n", bytes.size);
  d->total_bytes += bytes.size;
  for (size_t at = 0; at < bytes.size; at += CHUNK_BYTES) {
    size_t left = bytes.size - at;
    FR_PUSH(d->arena, &d->chunks,
            (chunk){.bytes = {bytes.data + at, left < CHUNK_BYTES ? left : CHUNK_BYTES}});
  }
}

// ---- The compiler's own build

static fr_bytes segment_of(const struct dl_phdr_info *object, int index) {
  const Elf64_Phdr *header = &object->dlpi_phdr[index];
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers.
  return (fr_bytes){(const unsigned char *)(object->dlpi_addr + header->p_vaddr), header->p_filesz};
}

static size_t padded(size_t bytes) { return (bytes + 3) / 4 * 4; }

static fr_bytes build_id_in(fr_bytes notes) {
  for (size_t at = 0; at + sizeof(Elf64_Nhdr) <= notes.size;) {
    Elf64_Nhdr note;
    memcpy(&note, notes.data + at, sizeof note);
    size_t content = at + sizeof note + padded(note.n_namesz);
    at = content + padded(note.n_descsz);
    if (note.n_type == NT_GNU_BUILD_ID && at <= notes.size)
      return (fr_bytes){notes.data + content, note.n_descsz};
  }
  return (fr_bytes){0};
}

typedef struct {
  struct dl_phdr_info object;
  uintptr_t address; // of something in the wanted object
} search;

static int keep_if_wanted(struct dl_phdr_info *object, size_t size, void *state) {
  (void)size;
  search *s = state;
  for (int i = 0; i < object->dlpi_phnum; i++) {
    fr_bytes segment = segment_of(object, i);
    if (object->dlpi_phdr[i].p_type != PT_LOAD) continue;
    if (s->address - (uintptr_t)segment.data >= segment.size) continue;
    s->object = *object;
    return 1;
  }
  return 0;
}

// The linker has usually hashed this library already. If not, its code and constants stand for it.
static void add_build(digester *d) {
  search s = {.address = (uintptr_t)add_build};
  dl_iterate_phdr(keep_if_wanted, &s);
  const Elf64_Phdr *headers = s.object.dlpi_phdr;
  for (int i = 0; i < s.object.dlpi_phnum; i++) {
    if (headers[i].p_type != PT_NOTE) continue;
    fr_bytes id = build_id_in(segment_of(&s.object, i));
    if (!id.size) continue;
    add_bytes(d, id);
    return;
  }
  for (int i = 0; i < s.object.dlpi_phnum; i++)
    if (headers[i].p_type == PT_LOAD && !(headers[i].p_flags & PF_W))
      add_bytes(d, segment_of(&s.object, i));
}

// ---- Hashing

static uint32_t hash_chunk(const int64_t *arguments, int64_t task, void *scratch) {
  (void)scratch;
  const digester *d = (const digester *)arguments;
  chunk *c = &d->chunks.items[task];
  c->hash = XXH3_128bits(c->bytes.data, c->bytes.size);
  if (c->bytes.size == CHUNK_BYTES) fr_release_pages(d->arena, c->bytes);
  return 0;
}

static fr_status hash_chunks(digester *d, fr_report *report) {
  size_t useful = 1 + d->total_bytes / CHUNK_BYTES, cores = (size_t)fr_host_threads();
  fr_thread_pool *pool;
  FR_TRY(fr_thread_pool_create((int)(useful < cores ? useful : cores), 0, &pool, report));
  fr_thread_pool_run(pool, hash_chunk, (const int64_t *)d, d->chunks.count);
  fr_thread_pool_destroy(pool);
  return FR_OK;
}

fr_status fr_digest_model(fr_model *model, const char **digest, fr_report *report) {
  fr_arena *arena = &model->arena;
  digester d = {arena, .summary = {.arena = arena}};
  fr_machine host = fr_this_machine();
  fr_print(&d.summary, "%s %" PRId64 " %d\n%s", host.name, host.level2_bytes, host.cores,
           model->settings.spelled ? model->settings.spelled : "");
  fr_print(&d.summary, "rank %d/%d\n", model->settings.share.rank, model->settings.share.ranks);
  add_build(&d);
  add_bytes(&d, model->source);
  fr_files files = fr_mapped_files(arena);
  FR_EACH (file, &files)
    if (file->data != model->source.data) add_bytes(&d, *file);
  const fr_outside_weights *outside = &model->settings.outside;
  FR_EACH (name, &outside->taken_names) fr_print(&d.summary, "%zu %s\n", strlen(*name), *name);
  FR_EACH (data, &outside->taken_data) add_bytes(&d, *data);
  FR_TRY(hash_chunks(&d, report));
  FR_EACH (c, &d.chunks) fr_append(&d.summary, &c->hash, sizeof c->hash);
  XXH128_hash_t whole = XXH3_128bits(fr_text_string(&d.summary), d.summary.length);
  *digest = fr_format(arena, "%016" PRIx64 "%016" PRIx64, whole.high64, whole.low64);
  return FR_OK;
}
