// code_object.c: the linker works in a temporary folder, which is gone before this returns.
#include "codegen/gpu/code_object.h"

#include "base/report.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <llvm/Config/llvm-config.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
  fr_arena *arena; // for the result
  fr_arena own;    // for the files, which go with it
  const fr_bytes *objects;
  int count;
  fr_bytes *linked;
  fr_report *report;
} linking;

static void remove_file(void *path) { unlink(path); }
static void remove_folder(void *path) { rmdir(path); }
static void release_actions(void *actions) { posix_spawn_file_actions_destroy(actions); }

static char *temporary_file(linking *l, const char *folder, const char *name) {
  char *path = fr_format(&l->own, "%s/%s", folder, name);
  fr_arena_defer(&l->own, remove_file, path);
  return path;
}

// Fills in the first word. What the linker says goes to `log`.
static fr_status run_linker(linking *l, char **words, const char *log, bool *has_failed) {
  char *names[] = {fr_format(&l->own, "ld.lld-%d", LLVM_VERSION_MAJOR), "ld.lld",
                   "/opt/rocm/llvm/bin/ld.lld"};
  posix_spawn_file_actions_t *actions = FR_NEW(&l->own, posix_spawn_file_actions_t, 1);
  posix_spawn_file_actions_init(actions);
  fr_arena_defer(&l->own, release_actions, actions);
  posix_spawn_file_actions_addopen(actions, STDERR_FILENO, log, O_WRONLY | O_CREAT, 0600);
  pid_t child = 0;
  int error = ENOENT;
  for (size_t i = 0; i < FR_COUNT(names) && error == ENOENT; i++) {
    words[0] = names[i];
    error = posix_spawnp(&child, names[i], actions, NULL, words, environ);
  }
  if (error == ENOENT)
    return fr_fail(l->report, FR_UNSUPPORTED, "",
                   "AMD code objects need LLVM's linker, and there is no %s or %s on PATH\n"
                   "  hint: on Debian, apt-get install lld-%d",
                   names[0], names[1], LLVM_VERSION_MAJOR);
  if (error)
    return fr_fail(l->report, FR_UNSUPPORTED, words[0], "cannot be run: %s", strerror(error));
  int status = 0; // and stays so in a process that ignores SIGCHLD, where only the result can tell
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  *has_failed = status != 0;
  return FR_OK;
}

static fr_status link_in_folder(void *state) {
  linking *l = state;
  const char *parent = secure_getenv("TMPDIR");
  char *folder = fr_format(&l->own, "%s/ferrule-XXXXXX", parent && *parent ? parent : "/tmp");
  if (!mkdtemp(folder))
    return fr_fail(l->report, FR_UNSUPPORTED, parent && *parent ? parent : "/tmp",
                   "cannot make a folder for the linker: %s\n  hint: set TMPDIR", strerror(errno));
  fr_arena_defer(&l->own, remove_folder, folder);
  char *result = temporary_file(l, folder, "linked.hsaco"), *log = temporary_file(l, folder, "log");
  char *options[] = {NULL, "-shared", "--no-undefined", "-o", result};
  char **words = FR_NEW(&l->own, char *, FR_COUNT(options) + (size_t)l->count + 1);
  memcpy((void *)words, (const void *)options, sizeof options);
  for (int i = 0; i < l->count; i++) {
    char *path = temporary_file(l, folder, fr_format(&l->own, "%d.o", i));
    FR_TRY(fr_write_file(path, &l->objects[i], 1, l->report));
    words[FR_COUNT(options) + (size_t)i] = path;
  }
  bool has_failed = false;
  FR_TRY(run_linker(l, words, log, &has_failed));
  has_failed |= access(result, R_OK) != 0;
  fr_bytes bytes;
  FR_TRY(fr_map_file(&l->own, has_failed ? log : result, &bytes, l->report));
  if (has_failed) {
    const char *said = fr_copy_string(&l->own, (const char *)bytes.data, bytes.size);
    return fr_fail(l->report, strstr(said, "undefined") ? FR_INTERNAL : FR_UNSUPPORTED, words[0],
                   "could not link the code object\n  %.*s", (int)strcspn(said, "\n"), said);
  }
  *l->linked = (fr_bytes){fr_duplicate(l->arena, bytes.data, bytes.size, 1), bytes.size};
  return FR_OK;
}

// Runs inside the caller's arena, so that the files go if either runs out.
static fr_status link_in_own_arena(void *state) {
  linking *l = state;
  return fr_arena_run(&l->own, link_in_folder, l, l->report);
}

fr_status fr_link_code_object(fr_arena *arena, const fr_bytes *objects, int count, fr_bytes *linked,
                              fr_report *report) {
  linking l = {arena, .objects = objects, .count = count, .linked = linked, .report = report};
  fr_status status = fr_arena_run(arena, link_in_own_arena, &l, report);
  fr_arena_free(&l.own);
  return status;
}
