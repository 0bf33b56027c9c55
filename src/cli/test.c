// test.c: the test command. Cases run in child processes, so even a crash fails only one.
#include "cli/arguments.h"
#include "cli/device.h"
#include "cli/open.h"
#include "cli/output.h"
#include "cli/progress.h"

#include <errno.h>
#include <fnmatch.h>
#include <fts.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
  const char *folder;
  cli_words models, flag_files;
} test_case;

typedef FR_VEC(test_case *) test_cases;

static bool is_model_name(const char *name) {
  if (!cli_has_compiler) return strcmp(name, "model.frl") == 0;
  return strcmp(name, "model.onnx") == 0 || strcmp(name, "model.mlir") == 0 ||
         strcmp(name, "model.pt2") == 0 || strcmp(name, "model.ir") == 0;
}

// A folder becomes a case with its first model or flag file.
static void note_file(fr_arena *arena, const FTSENT *file, test_cases *cases) {
  bool model = is_model_name(file->fts_name);
  if (!model && fnmatch("run_module_io_flags*.txt", file->fts_name, 0) != 0) return;
  test_case *found = file->fts_parent->fts_pointer;
  if (!found) {
    found = file->fts_parent->fts_pointer = FR_NEW(arena, test_case, 1);
    found->folder =
        fr_copy_string(arena, file->fts_path, file->fts_pathlen - file->fts_namelen - 1U);
    FR_PUSH(arena, cases, found);
  }
  cli_words *list = model ? &found->models : &found->flag_files;
  FR_PUSH(arena, list, fr_copy_string(arena, file->fts_path, file->fts_pathlen));
}

static int by_name(const FTSENT **a, const FTSENT **b) {
  return strcmp((*a)->fts_name, (*b)->fts_name);
}

static void release_walk(void *walk) { fts_close(walk); }

static fr_status find_cases(const cli_request *request, const char *root, test_cases *cases) {
  char *roots[] = {(char *)root, NULL};
  FTS *walk = fts_open(roots, FTS_LOGICAL, by_name);
  if (!walk) return fr_fail(request->report, FR_INVALID, root, "cannot open: %s", strerror(errno));
  fr_arena_defer(request->arena, release_walk, walk);
  int before = cases->count;
  for (const FTSENT *entry; (entry = fts_read(walk));) {
    int kind = entry->fts_info;
    if (kind == FTS_DNR || kind == FTS_ERR || kind == FTS_NS)
      return fr_fail(request->report, FR_INVALID, entry->fts_path, "cannot open: %s",
                     strerror(entry->fts_errno));
    if ((kind == FTS_F || kind == FTS_SLNONE) && entry->fts_level > FTS_ROOTLEVEL)
      note_file(request->arena, entry, cases);
  }
  if (cases->count > before) return FR_OK;
  return fr_fail(request->report, FR_INVALID, root,
                 "there is no case folder here\n  hint: %s test --help says what one holds",
                 cli_name);
}

// A flag file's flags come after those of the command line. Only its parameters bear on the module.
static fr_status read_run(const cli_request *outer, const char *path, cli_request *request) {
  static const cli_command one_run = {.name = "test",
                                      .flags = CLI_BIT(CLI_FUNCTION) | CLI_BIT(CLI_INPUT) |
                                               CLI_BIT(CLI_EXPECTED_OUTPUT) | CLI_BIT(CLI_ATOL) |
                                               CLI_BIT(CLI_RTOL) | CLI_BIT(CLI_PARAMETERS) |
                                               CLI_BIT(CLI_FLAGFILE)};
  *request = *outer;
  request->command = &one_run;
  request->differs = false;
  for (int id = 0; id < CLI_FLAG_COUNT; id++)
    request->values[id].capacity = request->values[id].count; // so that adding to it makes a copy
  return cli_read_flag_file(request, path);
}

static fr_status run_flag_file(cli_request request, fr_context *context, const char *path) {
  cli_call call;
  FR_TRY(cli_call_prepare(&request, context, &call));
  if ((size_t)call.expected.count != call.signature->result_count)
    return fr_fail(request.report, FR_INVALID, path, "there is no --expected_output");
  cli_show_progress("running %s", path);
  FR_TRY(cli_end_progress(cli_call_run(&call)));
  FR_TRY(cli_call_deliver(&call));
  return request.differs ? FR_INVALID : FR_OK;
}

typedef struct {
  cli_request request;
  const test_case *test;
  bool used_gpu, lacks_device;
} trial;

// A GPU that fails is the case's failure, and one that is not there is nobody's.
static fr_status create_context(trial *job, const fr_module *module, fr_context **context) {
  fr_device_kind kind = fr_module_describe(module)->device;
  fr_status status = cli_create_context(&job->request, module, context);
  job->used_gpu = kind != FR_CPU;
  job->lacks_device = status == FR_DEVICE && fr_device_find(fr_device_kind_name(kind),
                                                            &(const fr_device *){0}, NULL) != FR_OK;
  return status;
}

static bool are_same(const cli_words *a, const cli_words *b) {
  for (int i = 0; i < a->count && i < b->count; i++)
    if (strcmp(a->items[i], b->items[i]) != 0) return false;
  return a->count == b->count;
}

static fr_status run_case(void *argument) {
  cli_request *request = &((trial *)argument)->request;
  const test_case *test = ((trial *)argument)->test;
  if (test->models.count != 1 || test->flag_files.count == 0)
    return fr_fail(request->report, FR_INVALID, test->folder,
                   "a case has one %s and some flag files, but this has %d and %d",
                   cli_has_compiler ? "model" : "model.frl", test->models.count,
                   test->flag_files.count);
  fr_context *context = NULL;
  cli_words parameters = {0}; // that the context's module has
  fr_status outcome = FR_OK;
  FR_EACH (path, &test->flag_files) {
    cli_request run;
    fr_status status = read_run(request, *path, &run);
    if (status == FR_OK && !(context && are_same(&parameters, &run.values[CLI_PARAMETERS]))) {
      cli_program *program;
      parameters = run.values[CLI_PARAMETERS];
      FR_TRY(cli_open_module(&run, test->models.items[0], 0, &program));
      FR_TRY(create_context(argument, program->module, &context));
    }
    if (status == FR_OK) status = run_flag_file(run, context, *path);
    if (status == FR_OK) continue;
    fr_remark(request->report, FR_NOTE, *path, "this run failed");
    outcome = status;
  }
  return outcome;
}

// In memory that the children share with their parent.
typedef struct {
  int next; // the case that is running, or is to run
  bool lacks_device;
} tally;

static void print_outcome(const cli_request *request, const test_case *test, int status) {
  printf("%s %s", status ? "FAIL" : "pass", cli_plain(request->arena, test->folder, SIZE_MAX));
  if (WIFSIGNALED(status)) printf(" (%s)", strsignal(WTERMSIG(status)));
  printf("\n");
  (void)fflush(stdout); // or a child would print it again
}

// The exit status is that of the last case. A GPU's driver is slow to start, so its process goes on
// for as long as cases pass.
static int run_cases(const cli_request *request, const test_cases *cases, tally *shared) {
  for (;; shared->next++) {
    fr_arena arena = {0};
    trial job = {*request, .test = cases->items[shared->next]};
    job.request.arena = &arena;
    job.request.folder = job.test->folder;
    int exit_status =
        cli_conclude(&job.request, fr_arena_run(&arena, run_case, &job, request->report));
    fr_arena_free(&arena);
    shared->lacks_device = job.lacks_device;
    if (exit_status || !job.used_gpu || shared->next + 1 == cases->count) return exit_status;
    print_outcome(request, job.test, 0);
  }
}

// Without cases, the child only looks for the device: a driver that the parent had started would be
// of no use to any child.
static fr_status run_child(const cli_request *request, const test_cases *cases, tally *shared,
                           int *status) {
  pid_t child = fork();
  if (child == 0) {
    fr_report_clear(request->report);
    exit(cases ? run_cases(request, cases, shared)
               : cli_conclude(request, cli_find_device(request, &(const fr_device *){0})));
  }
  if (child > 0 && waitpid(child, status, 0) == child) return FR_OK;
  return fr_fail(request->report, FR_NO_MEMORY, cli_name, "cannot run a process: %s",
                 strerror(errno));
}

static void release_tally(void *shared) { munmap(shared, sizeof(tally)); }

fr_status cli_test(cli_request *request) {
  test_cases cases = {0};
  int failures = 0, status = 0;
  (void)signal(SIGCHLD, SIG_DFL); // if it were ignored, a child's status would be lost
  FR_TRY(cli_check_device(request));
  if (cli_value(request, CLI_DEVICE)) FR_TRY(run_child(request, NULL, NULL, &status));
  if (status != 0) return FR_DEVICE; // the child has said why
  // Once, for all the children.
  if (cli_has_compiler && !cli_load_compiler(request->report)) return FR_UNSUPPORTED;
  FR_EACH (root, &request->operands) FR_TRY(find_cases(request, *root, &cases));
  if (!cases.items) return FR_INTERNAL; // each root has given one
  tally *shared =
      mmap(NULL, sizeof(tally), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED)
    return fr_fail(request->report, FR_NO_MEMORY, cli_name, "out of memory");
  fr_arena_defer(request->arena, release_tally, shared);
  for (; shared->next < cases.count; shared->next++) {
    FR_TRY(run_child(request, &cases, shared, &status));
    if (shared->lacks_device) return FR_DEVICE;
    print_outcome(request, cases.items[shared->next], status);
    failures += status != 0;
  }
  printf("%d passed, %d failed\n", cases.count - failures, failures);
  request->differs = failures > 0;
  return FR_OK;
}
