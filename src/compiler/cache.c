// cache.c: needs no locks. An entry appears whole by a rename and is never written again, and one
// that is removed while in use lives on in its mappings. Its date is that of its last use.
#include "compiler/cache.h"

#include "base/report.h"
#include "compiler/digest.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

enum {
  MOST_ENTRIES = 1000,      // each store looks at all of them
  ABANDONED_SECONDS = 3600, // after which nobody is still writing a temporary file
};
static const uint64_t default_limit = (uint64_t)4 << 30;

// ---- Settings

static const char *variable(const char *name) {
  const char *value = secure_getenv(name);
  return value && *value ? value : NULL;
}

static const char *default_folder(fr_arena *arena) {
  const char *caches = variable("XDG_CACHE_HOME"), *home = variable("HOME");
  if (caches && caches[0] == '/') return fr_format(arena, "%s/ferrule", caches);
  return home ? fr_format(arena, "%s/.cache/ferrule", home) : NULL;
}

static fr_status read_limit(uint64_t *limit, fr_report *report) {
  static const char units[] = "KMGT";
  const char *text = variable("FERRULE_CACHE_LIMIT");
  *limit = default_limit;
  if (!text) return FR_OK;
  char *end;
  uint64_t count = strtoull(text, &end, 10);
  const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
  if (!isdigit((unsigned char)*text) || end[unit != NULL])
    return fr_fail(report, FR_INVALID, "FERRULE_CACHE_LIMIT",
                   "'%.40s' is not a size such as 500M or 4G", text);
  int shift = unit ? 10 * (int)(unit - units + 1) : 0;
  *limit = count > UINT64_MAX >> shift ? UINT64_MAX : count << shift;
  return FR_OK;
}

// Makes the folder, and says why it cannot serve or gives NULL.
static const char *prepare_folder(fr_arena *arena, const char *folder) {
  char *part = fr_format(arena, "%s/", folder);
  int cause = 0;
  for (char *slash = strchr(part + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    cause = mkdir(part, 0700) == 0 ? 0 : errno;
    *slash = '/';
  }
  struct stat facts;
  if (stat(part, &facts) != 0) return strerror(cause && cause != EEXIST ? cause : errno);
  // Whoever can write a module there can run code in this process.
  if ((facts.st_uid != geteuid() && facts.st_uid != 0) || facts.st_mode & S_IWOTH)
    return "other users can write to it";
  return NULL;
}

fr_status fr_cache_locate(fr_model *model, fr_cache_entry *entry, fr_report *report) {
  fr_arena *arena = &model->arena;
  *entry = (fr_cache_entry){0};
  const char *chosen = variable("FERRULE_CACHE");
  if (!model->settings.uses_cache || model->settings.dump) return FR_OK;
  if (chosen && strcmp(chosen, "off") == 0) return FR_OK;
  if (chosen && strcmp(chosen, "on") == 0) chosen = NULL;
  if (chosen && !strchr(chosen, '/'))
    return fr_fail(report, FR_INVALID, "FERRULE_CACHE",
                   "'%.40s' is not on, off or a path with a slash in it", chosen);
  FR_TRY(read_limit(&entry->limit, report));
  const char *folder = chosen ? chosen : default_folder(arena), *digest;
  const char *trouble = folder ? prepare_folder(arena, folder) : NULL;
  if (trouble && chosen) fr_remark(report, FR_WARNING, folder, "cannot be the cache: %s", trouble);
  if (!folder || trouble) return FR_OK;
  FR_TRY(fr_digest_model(model, &digest, report));
  entry->folder = folder;
  entry->path = fr_format(arena, "%s/%s.frl", folder, digest);
  return FR_OK;
}

// ---- Reading

fr_module *fr_cache_fetch(const fr_cache_entry *entry) {
  fr_module *module;
  if (!entry->folder || fr_module_load(entry->path, &module, NULL) != FR_OK) return NULL;
  if (fr_module_verify(module, NULL) != FR_OK) {
    fr_module_destroy(module);
    return NULL;
  }
  (void)utimensat(AT_FDCWD, entry->path, NULL, 0);
  return module;
}

// ---- Writing

typedef struct {
  const char *path;
  uint64_t bytes;
  struct timespec used;
} stored_module;

static int latest_first(const void *first, const void *second) {
  const struct timespec *a = &((const stored_module *)first)->used;
  const struct timespec *b = &((const stored_module *)second)->used;
  if (a->tv_sec != b->tv_sec) return a->tv_sec > b->tv_sec ? -1 : 1;
  return (a->tv_nsec < b->tv_nsec) - (a->tv_nsec > b->tv_nsec);
}

// What follows the name of an entry in `name`, or NULL if the file is not the cache's.
static const char *after_entry_name(const char *name) {
  static const char ending[] = ".frl";
  if (strspn(name, "0123456789abcdef") != FR_DIGEST_DIGITS) return NULL;
  name += FR_DIGEST_DIGITS;
  return strncmp(name, ending, strlen(ending)) == 0 ? name + strlen(ending) : NULL;
}

static void release_listing(void *listing) { closedir(listing); }

static void trim(fr_arena *arena, const char *folder, uint64_t limit) {
  DIR *listing = opendir(folder);
  if (!listing) return;
  fr_arena_defer(arena, release_listing, listing);
  FR_VEC(stored_module) modules = {0};
  for (const struct dirent *file; (file = readdir(listing));) {
    const char *rest = after_entry_name(file->d_name);
    const char *path = fr_format(arena, "%s/%s", folder, file->d_name);
    struct stat facts;
    if (!rest || stat(path, &facts) != 0) continue;
    if (!*rest)
      FR_PUSH(arena, &modules, (stored_module){path, (uint64_t)facts.st_size, facts.st_mtim});
    else if (strstr(rest, ".part") && time(NULL) - facts.st_mtime > ABANDONED_SECONDS)
      unlink(path);
  }
  if (modules.count)
    qsort(modules.items, (size_t)modules.count, sizeof(stored_module), latest_first);
  uint64_t total = 0;
  for (int i = 0; i < modules.count; i++) {
    total += modules.items[i].bytes;
    if (total > limit || i >= MOST_ENTRIES) unlink(modules.items[i].path);
  }
}

void fr_cache_store(fr_arena *arena, const fr_cache_entry *entry, const fr_module *module) {
  const fr_module_info *info = fr_module_describe(module);
  uint64_t bytes = info->weight_bytes + info->code_bytes;
  struct statvfs disk;
  if (!entry->folder || bytes > entry->limit || statvfs(entry->folder, &disk) != 0) return;
  // A cache must not be what fills a disk.
  if ((uint64_t)disk.f_bavail * disk.f_frsize / 2 >= bytes)
    (void)fr_module_save(module, entry->path, NULL);
  trim(arena, entry->folder, entry->limit);
}
