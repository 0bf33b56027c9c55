// checkpoint.c: a folder stands for its index if it has one, and otherwise for its tensor files.
#include "tensorio/checkpoint.h"

#include "base/map.h"
#include "base/report.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef struct {
  fr_arena *arena;
  fr_stored_tensors *tensors;
  fr_report *report;
} reader;

// Any write to a file changes this.
static const char *stamp_of(fr_arena *arena, const struct stat *facts) {
  return fr_format(arena, "%ju %ju %jd %jd.%ld %jd.%ld", (uintmax_t)facts->st_dev,
                   (uintmax_t)facts->st_ino, (intmax_t)facts->st_size,
                   (intmax_t)facts->st_mtim.tv_sec, facts->st_mtim.tv_nsec,
                   (intmax_t)facts->st_ctim.tv_sec, facts->st_ctim.tv_nsec);
}

static fr_status read_file(const reader *r, const char *path, bool may_be_index) {
  fr_tensor_file file = {r->arena, .name = path, r->tensors, r->report};
  struct stat before, after;
  bool is_regular = stat(path, &before) == 0 && S_ISREG(before.st_mode);
  FR_TRY(fr_map_file(r->arena, path, &file.bytes, r->report));
  const fr_json *index = may_be_index ? fr_json_read(r->arena, file.bytes) : NULL;
  if (index && index->kind == FR_JSON_OBJECT) return fr_read_index(&file, index);
  int first = r->tensors->count;
  FR_TRY(fr_read_tensor_file(&file));
  if (!is_regular || stat(path, &after) != 0) return FR_OK;
  const char *stamp = stamp_of(r->arena, &before);
  if (strcmp(stamp, stamp_of(r->arena, &after)) != 0) return FR_OK;
  for (int i = first; i < r->tensors->count; i++) r->tensors->items[i].stamp = stamp;
  return FR_OK;
}

// A pipe or a device that a folder or an index leads to might never end.
static fr_status read_member(const reader *r, const char *path, bool may_be_index) {
  struct stat facts;
  if (stat(path, &facts) == 0 && !S_ISREG(facts.st_mode))
    return fr_fail(r->report, FR_INVALID, path, "not a regular file");
  return read_file(r, path, may_be_index);
}

// Every shard is tried, so that one run names all that are missing.
fr_status fr_read_index(const fr_tensor_file *file, const fr_json *index) {
  const reader *r = &(reader){file->arena, file->tensors, file->report};
  const char *path = file->name;
  const fr_json *files = fr_json_member(index, "weight_map", FR_JSON_OBJECT);
  if (!files)
    return fr_fail(r->report, FR_INVALID, path,
                   "this JSON is no safetensors index: it has no weight_map");
  const char *slash = strrchr(path, '/');
  int folder = slash ? (int)(slash + 1 - path) : 0;
  fr_map seen = {0};
  fr_status outcome = FR_OK;
  for (const fr_json *entry = files->first; entry; entry = entry->next) {
    if (!entry->string || strchr(entry->string, '/'))
      return fr_fail(r->report, FR_INVALID, path, "tensor '%s' is not in a file beside the index",
                     entry->key);
    if (fr_map_get_name(&seen, entry->string)) continue;
    fr_map_put_name(r->arena, &seen, entry->string, entry);
    fr_status status =
        read_member(r, fr_format(r->arena, "%.*s%s", folder, path, entry->string), false);
    if (outcome == FR_OK) outcome = status;
  }
  return outcome;
}

static void release_listing(void *listing) { closedir(listing); }

static int by_name(const void *a, const void *b) {
  return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static fr_status read_folder(const reader *r, const char *folder) {
  static const char *const endings[] = {".safetensors.index.json", ".safetensors", ".gguf",
                                        ".irpa"};
  DIR *listing = opendir(folder);
  if (!listing) return fr_fail(r->report, FR_INVALID, folder, "cannot open: %s", strerror(errno));
  fr_arena_defer(r->arena, release_listing, listing);
  for (size_t kind = 0; kind < FR_COUNT(endings); kind++, rewinddir(listing)) {
    FR_VEC(const char *) paths = {0};
    for (const struct dirent *file; (file = readdir(listing));) {
      size_t length = strlen(file->d_name), tail = strlen(endings[kind]);
      if (file->d_name[0] != '.' && length > tail &&
          strcmp(file->d_name + length - tail, endings[kind]) == 0)
        FR_PUSH(r->arena, &paths, fr_format(r->arena, "%s/%s", folder, file->d_name));
    }
    if (paths.count == 0) continue;
    qsort((void *)paths.items, (size_t)paths.count, sizeof *paths.items, by_name);
    FR_EACH (path, &paths) FR_TRY(read_member(r, *path, kind == 0));
    return FR_OK;
  }
  return fr_fail(r->report, FR_INVALID, folder,
                 "the folder has no .safetensors, .gguf or .irpa file");
}

fr_status fr_read_checkpoint(fr_arena *arena, const char *path, fr_stored_tensors *tensors,
                             fr_report *report) {
  reader r = {arena, tensors, report};
  struct stat facts;
  path = fr_format(arena, "%s", path);
  return stat(path, &facts) == 0 && S_ISDIR(facts.st_mode) ? read_folder(&r, path)
                                                           : read_file(&r, path, true);
}
