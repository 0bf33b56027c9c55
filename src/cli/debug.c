// debug.c: the verify and reduce commands.
#include "base/text.h"
#include "cli/device.h"
#include "cli/fault.h"
#include "cli/open.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "cli/random_inputs.h"
#include "tensorio/npy.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

// Reads the model and its inputs, and compiles nothing.
static fr_status open_call(cli_request *request, cli_program **opened, cli_call *call) {
  FR_TRY(cli_open(request, request->operands.items[0], CLI_COMPILER_FLAGS, opened));
  cli_program *program = *opened;
  if (!program->model)
    return fr_fail(request->report, FR_INVALID, program->name,
                   "%s needs a model, and this module is already compiled", request->command->name);
  fr_context *context;
  FR_TRY(program->compiler->model_interpret(program->model, &program->module, request->report));
  FR_TRY(fr_context_create(program->module,
                           &(fr_context_options){sizeof(fr_context_options), .threads = 1},
                           &context, request->report));
  fr_arena_defer(request->arena, cli_release_context, context);
  FR_TRY(cli_call_prepare(request, context, call));
  return cli_value(request, CLI_INPUT) ? FR_OK : cli_make_random_inputs(call);
}

fr_status cli_verify(cli_request *request) {
  cli_program *program;
  cli_call call = {0};
  const fr_verdict *verdict;
  if (cli_wants_reference(request))
    return CLI_REFUSE(request, "verify compares a device with the reference, so name another");
  FR_TRY(open_call(request, &program, &call));
  cli_show_progress("verifying %s", program->name);
  FR_TRY(cli_end_progress(program->compiler->model_verify(
      program->model, call.function, call.inputs.items, (size_t)call.inputs.count,
      cli_value(request, CLI_FINITE) ? FR_CHECK_FINITE : 0, &verdict, request->report)));
  request->differs = verdict->outcome == FR_DIFFERS || verdict->outcome == FR_NOT_FINITE;
  if (verdict->outcome == FR_DIFFERS || verdict->outcome == FR_DRIFTS)
    fr_remark(request->report, FR_NOTE, cli_name, "to look for a few ops that differ, run: %s",
              cli_reduce_command());
  if (request->differs) return FR_OK;
  printf("%s: %zu launch%s with the reference", cli_plain(request->arena, program->name, SIZE_MAX),
         verdict->launches, verdict->launches == 1 ? " agrees" : "es agree");
  printf("%s\n", verdict->outcome == FR_AGREES ? ", and so do the results" : "");
  if (verdict->undecided)
    printf("%zu of their %zu elements hang on rounding, and could not be judged\n",
           verdict->undecided, verdict->elements);
  return FR_OK;
}

// ---- Reducing. Each trial runs in a process of its own, since it may crash.

// How a trial ended: an exit status of the command's, or one of these.
enum { DRIFTED = 16, LACKS_MEANS = 17, NOT_RUN = -1 };

typedef struct {
  const cli_request *request;
  const cli_compiler *compiler;
  int symptom;
  size_t trials;
} reduction;

static _Noreturn void verify_and_exit(const reduction *r, fr_model *model, size_t function,
                                      const fr_tensor *inputs, size_t count, bool is_quiet) {
  const fr_verdict *verdict;
  cli_request request = *r->request;
  (void)setrlimit(RLIMIT_CORE, &(struct rlimit){0});
  if (is_quiet && !freopen("/dev/null", "w", stderr)) _exit(CLI_EXIT_DONE);
  fr_report_clear(request.report);
  fr_status status =
      r->compiler->model_verify(model, function, inputs, count, 0, &verdict, request.report);
  request.differs = status == FR_OK && verdict->outcome == FR_DIFFERS;
  int ending = cli_conclude(&request, status);
  // What compiles was not refused: it is this machine that cannot run it.
  if (status == FR_NO_MEMORY ||
      (status == FR_UNSUPPORTED &&
       r->compiler->model_compile(model, &(fr_module *){NULL}, NULL) == FR_OK))
    _exit(LACKS_MEANS);
  _exit(status == FR_OK && verdict->outcome == FR_DRIFTS ? DRIFTED : ending);
}

static int try_model(const reduction *r, fr_model *model, size_t function, const fr_tensor *inputs,
                     size_t count, bool is_quiet) {
  cli_end_progress(FR_OK);
  (void)fflush(stdout); // or the child would print it again
  int status = 0;
  pid_t child = fork();
  if (child == 0) verify_and_exit(r, model, function, inputs, count, is_quiet);
  if (child < 0) return NOT_RUN;
  if (r->trials)
    cli_show_progress("reducing: trial %zu", r->trials);
  else
    cli_show_progress("trying the whole model");
  bool has_ended = waitpid(child, &status, 0) == child;
  cli_end_progress(FR_OK);
  if (!has_ended) return NOT_RUN;
  if (WIFEXITED(status)) return WEXITSTATUS(status);
  if (!is_quiet) (void)fprintf(stderr, "ferrule: error: %s\n", strsignal(WTERMSIG(status)));
  return WTERMSIG(status) == SIGKILL ? NOT_RUN : CLI_EXIT_FAULT; // the system ran out of memory
}

static bool fails_alike(void *state, fr_model *part, const fr_tensor *inputs, size_t count) {
  reduction *r = state;
  r->trials++;
  return try_model(r, part, 0, inputs, count, true) == r->symptom;
}

typedef struct {
  const cli_request *request;
  const char *folder;
  cli_words files;
  fr_text flags;
} case_folder;

static fr_status write_file(case_folder *c, const char *name, fr_bytes head, fr_bytes rest) {
  const char *path = fr_format(c->request->arena, "%s/%s", c->folder, name);
  FR_PUSH(c->request->arena, &c->files, path);
  return fr_write_file(path, (fr_bytes[]){head, rest}, 2, c->request->report);
}

static fr_status write_text(case_folder *c, const char *name, const char *text) {
  return write_file(c, name, (fr_bytes){(const unsigned char *)text, strlen(text)}, (fr_bytes){0});
}

static fr_status write_tensors(case_folder *c, cli_flag_id flag, const char *stem,
                               const fr_tensor *tensors, size_t count) {
  fr_arena *arena = c->request->arena;
  for (size_t i = 0; i < count; i++) {
    const char *name = fr_format(arena, "%s_%zu.npy", stem, i);
    FR_TRY(write_file(c, name, fr_npy_header(arena, &tensors[i]),
                      (fr_bytes){tensors[i].data, tensors[i].bytes}));
    fr_print(&c->flags, "--%s=@%s\n", cli_flags[flag].name, name);
  }
  return FR_OK;
}

static fr_status fill_folder(case_folder *c, const fr_case *reduced) {
  FR_TRY(write_tensors(c, CLI_INPUT, "input", reduced->inputs, reduced->input_count));
  FR_TRY(write_tensors(c, CLI_EXPECTED_OUTPUT, "output", reduced->results, reduced->result_count));
  FR_TRY(write_text(c, "run_module_io_flags.txt", fr_text_string(&c->flags)));
  return write_text(c, "model.ir", reduced->text);
}

static fr_status save_case(const cli_request *request, const char *folder, const fr_case *reduced) {
  if (mkdir(folder, 0777) != 0)
    return fr_fail(request->report, FR_INVALID, folder, "cannot create the folder: %s",
                   strerror(errno));
  case_folder c = {request, folder, .flags.arena = request->arena};
  fr_status status = fill_folder(&c, reduced);
  if (status == FR_OK) return FR_OK;
  FR_EACH (file, &c.files) (void)unlink(*file);
  (void)rmdir(folder);
  return status;
}

fr_status cli_reduce(cli_request *request) {
  const char *folder = cli_value(request, CLI_OUTPUT_FILE);
  if (!folder) return CLI_REFUSE(request, "say where the case goes, with -o DIR");
  if (access(folder, F_OK) == 0)
    return fr_fail(request->report, FR_INVALID, folder, "this exists already; name a new folder");
  cli_program *program;
  cli_call call = {0};
  FR_TRY(open_call(request, &program, &call));
  (void)signal(SIGCHLD, SIG_DFL); // if it were ignored, a child's status would be lost
  reduction r = {request, .compiler = program->compiler};
  size_t count = (size_t)call.inputs.count;
  r.symptom = try_model(&r, program->model, call.function, call.inputs.items, count, false);
  if (r.symptom == NOT_RUN)
    return fr_fail(request->report, FR_NO_MEMORY, program->name, "cannot run a trial to its end");
  if (r.symptom == CLI_EXIT_INVALID) return FR_INVALID; // the trial has said why
  if (r.symptom == LACKS_MEANS) return FR_UNSUPPORTED;
  if (r.symptom == CLI_EXIT_DONE)
    return fr_fail(request->report, FR_INVALID, program->name,
                   "there is nothing to reduce: on these inputs it agrees with the reference");
  if (r.symptom == DRIFTED) r.symptom = CLI_EXIT_DIFFERENT;

  const fr_case *reduced;
  FR_TRY(program->compiler->model_reduce(program->model, call.function, call.inputs.items, count,
                                         fails_alike, &r, &reduced, request->report));
  if (!reduced)
    return fr_fail(request->report, FR_UNSUPPORTED, program->name,
                   "no part of the model fails by itself, in %zu trials\n"
                   "  parts hold no control flow and update no state",
                   r.trials);
  FR_TRY(save_case(request, folder, reduced));
  printf("reduced to %zu op%s: %s\nrun it with: ferrule test %s%s\n", reduced->op_count,
         reduced->op_count == 1 ? "" : "s", cli_plain(request->arena, reduced->ops, SIZE_MAX),
         cli_shell_word(request->arena, folder),
         cli_repeat_flags(request,
                          CLI_BIT(CLI_TARGET) | CLI_BIT(CLI_PRECISION) | CLI_BIT(CLI_QUANTIZE)));
  return FR_OK;
}
