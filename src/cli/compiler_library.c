// compiler_library.c: finds libferrule.so beside the command, where it was installed, or where the
// system keeps libraries. Only ferrule has this file.
#include "cli/compiler_library.h"

#include "base/report.h"
#include "cli/fault.h"
#include "cli/output.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

const char cli_name[] = "ferrule";
const bool cli_has_compiler = true;

static const char library_name[] = FERRULE_COMPILER_LIBRARY;

static void report_fatal_error(const char *reason) {
  if (!cli_announce_fault())
    (void)fprintf(stderr,
                  "ferrule: error: code generation failed: %s\n  this is a fault in Ferrule\n",
                  reason);
  _exit(CLI_EXIT_FAULT);
}

static void *open_library(void) {
  char path[PATH_MAX + sizeof library_name] = "";
  char *slash = readlink("/proc/self/exe", path, PATH_MAX) > 0 ? strrchr(path, '/') : NULL;
  if (slash) memcpy(slash + 1, library_name, sizeof library_name);
  return dlopen(slash && access(path, F_OK) == 0 ? path : library_name, RTLD_LAZY);
}

static bool find_functions(void *library, cli_compiler *compiler) {
  bool all = true;
#define FIND(name)                                                                                 \
  all &= (compiler->name = (__typeof__(compiler->name))dlsym(library, "fr_" #name)) != NULL;
  CLI_COMPILER_FUNCTIONS(FIND)
#undef FIND
  return all;
}

static const cli_compiler *load_once(fr_report *report) {
  static cli_compiler compiler;
  static bool loaded;
  if (loaded) return &compiler;
  void *library = open_library();
  // The library's modules run on this command's own runtime, so they must be of one release.
  loaded = library && find_functions(library, &compiler) &&
           strcmp(compiler.version(), fr_version()) == 0;
  if (!loaded) {
    fr_fail(report, FR_UNSUPPORTED, cli_name, "cannot load the compiler: %s",
            library ? "libferrule.so is from another release" : dlerror());
    return NULL;
  }
  compiler.set_fatal_handler(report_fatal_error);
  return &compiler;
}

const cli_compiler *cli_load_compiler(fr_report *report) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; // ranks may be threads
  pthread_mutex_lock(&lock);
  const cli_compiler *compiler = load_once(report);
  pthread_mutex_unlock(&lock);
  return compiler;
}
