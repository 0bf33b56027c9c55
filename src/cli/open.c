// open.c: tells modules from models, and passes the compiler its options.
#include "cli/open.h"

#include "base/file.h"
#include "cli/device.h"
#include "cli/fault.h"
#include "cli/progress.h"
#include "tensorio/parameters.h"

#include <string.h>
#include <sys/stat.h>

static void release_program(void *resource) {
  cli_program *program = resource;
  fr_module_destroy(program->module);
  if (program->model) program->compiler->model_close(program->model);
}

static void release_parameters(void *parameters) { fr_parameters_destroy(parameters); }

// Every file is tried, so that one run names all that are wrong.
static fr_status gather_parameters(cli_request *request, cli_program *program) {
  if (!cli_value(request, CLI_PARAMETERS))
    return cli_value(request, CLI_PREPARED) ? CLI_REFUSE(request, "--prepared needs --parameters")
                                            : FR_OK;
  program->parameters = fr_parameters_create();
  if (!program->parameters)
    return fr_fail(request->report, FR_NO_MEMORY, cli_name, "out of memory");
  fr_arena_defer(request->arena, release_parameters, program->parameters);
  fr_status outcome = FR_OK;
  FR_EACH (flag, &request->values[CLI_PARAMETERS]) {
    fr_status status = fr_add_parameter_flag(program->parameters, *flag, request->report);
    if (outcome == FR_OK) outcome = status;
  }
  return outcome;
}

static void release_options(void *options) { cli_load_compiler(NULL)->options_destroy(options); }

static fr_status gather_options(cli_request *request, const cli_compiler *compiler,
                                fr_options **options) {
  *options = compiler->options_create();
  if (!*options) return fr_fail(request->report, FR_NO_MEMORY, cli_name, "out of memory");
  fr_arena_defer(request->arena, release_options, *options);
  for (int id = 0; id < CLI_FLAG_COUNT; id++) {
    if (!(CLI_COMPILER_FLAGS & CLI_BIT(id))) continue;
    FR_EACH (value, &request->values[id])
      FR_TRY(compiler->options_set(*options, cli_flags[id].name, *value, request->report));
  }
  if (request->ranks) {
    const char *rank = fr_format(request->arena, "%d/%d", request->rank, request->ranks);
    FR_TRY(compiler->options_set(*options, "rank", rank, request->report));
  }
  bool uses_cache = strcmp(request->command->name, "compile") != 0;
  return compiler->options_set(*options, "cache", uses_cache ? "on" : "off", request->report);
}

static fr_status refuse_flags_for_models(const cli_request *request, const char *name,
                                         cli_flag_set tolerated) {
  for (int id = 0; id < CLI_FLAG_COUNT; id++)
    if ((CLI_COMPILER_FLAGS & ~tolerated & CLI_BIT(id)) && request->values[id].count)
      return fr_fail(request->report, FR_INVALID, name,
                     "--%s needs a model, and this module is already compiled", cli_flags[id].name);
  if (!cli_wants_reference(request)) return FR_OK;
  return fr_fail(request->report, FR_INVALID, name,
                 "--device=reference needs a model, and this module is already compiled");
}

typedef struct {
  fr_arena arena;
  const char *path;
  fr_report *report;
  bool is_module;
} glance;

static fr_status take_a_glance(void *argument) {
  glance *look = argument;
  fr_bytes bytes;
  FR_TRY(fr_map_file(&look->arena, look->path, &bytes, look->report));
  look->is_module = fr_is_module(bytes.data, bytes.size);
  return FR_OK;
}

// The libraries map a regular file themselves, so this mapping does not last.
static fr_status file_is_module(const char *path, bool *is_module, fr_report *report) {
  glance look = {.path = path, .report = report};
  fr_status status = fr_arena_run(&look.arena, take_a_glance, &look, report);
  fr_arena_free(&look.arena);
  *is_module = look.is_module;
  return status;
}

// `stream` holds the file if that could be read only once.
static fr_status load_module(cli_request *request, cli_program *program, fr_bytes stream) {
  if (!stream.data) return fr_module_load(program->name, &program->module, request->report);
  return fr_module_load_memory(stream.data, stream.size, program->name, &program->module,
                               request->report);
}

static fr_status read_model(cli_request *request, cli_program *program, fr_bytes stream) {
  fr_report *report = request->report;
  if (!cli_has_compiler)
    return fr_fail(report, FR_INVALID, program->name,
                   "not a Ferrule module\n  hint: make one with ferrule compile MODEL -o OUT.frl");
  fr_options *options;
  const cli_compiler *compiler = program->compiler = cli_load_compiler(report);
  if (!compiler) return FR_UNSUPPORTED;
  FR_TRY(cli_imply_target(request));
  if (cli_value(request, CLI_PREPARED) && !cli_value(request, CLI_WEIGHTS))
    FR_PUSH(request->arena, &request->values[CLI_WEIGHTS], "outside");
  FR_TRY(gather_options(request, compiler, &options));
  if (program->parameters)
    FR_TRY(compiler->options_add_parameters(options, program->parameters, report));
  if (!stream.data) return compiler->model_open(program->name, options, &program->model, report);
  return compiler->model_open_memory(stream.data, stream.size, program->name, options,
                                     &program->model, report);
}

fr_status cli_open(cli_request *request, const char *path, cli_flag_set tolerated,
                   cli_program **opened) {
  fr_report *report = request->report;
  cli_program *program = *opened = FR_NEW(request->arena, cli_program, 1);
  FR_TRY(cli_check_device(request));
  struct stat facts;
  bool piped = strcmp(path, "-") == 0, is_module;
  bool regular = !piped && stat(path, &facts) == 0 && S_ISREG(facts.st_mode);
  fr_bytes stream = {0}; // what can be read only once
  if (regular) {
    FR_TRY(file_is_module(path, &is_module, report));
  } else {
    FR_TRY(fr_map_file(request->arena, path, &stream, report));
    is_module = fr_is_module(stream.data, stream.size);
  }
  const char *name = program->name = piped ? "standard input" : path;
  fr_arena_defer(request->arena, release_program, program);
  if (is_module) FR_TRY(refuse_flags_for_models(request, name, tolerated));
  FR_TRY(gather_parameters(request, program));
  cli_show_progress("reading %s", name);
  FR_TRY(cli_end_progress((is_module ? load_module : read_model)(request, program, stream)));
  if (!is_module) cli_prepare_for_faults(request, path);
  return FR_OK;
}

static void show_step(void *program, const char *target, const char *step) {
  cli_show_progress("compiling %s for %s: %s", ((const cli_program *)program)->name, target, step);
}

fr_status cli_make_module(cli_request *request, cli_program *program) {
  if (program->module) return FR_OK;
  if (cli_wants_reference(request))
    return program->compiler->model_interpret(program->model, &program->module, request->report);
  program->compiler->model_observe(program->model, show_step, program);
  FR_TRY(cli_end_progress(
      program->compiler->model_compile(program->model, &program->module, request->report)));
  program->compiler->model_close(program->model); // its weights would double the memory in use
  program->model = NULL;
  return FR_OK;
}

fr_status cli_write_module(cli_request *request, cli_program *program, const char *path) {
  program->compiler->model_observe(program->model, show_step, program);
  return cli_end_progress(
      program->compiler->model_compile_to_file(program->model, path, request->report));
}

fr_status cli_give_parameters(cli_request *request, cli_program *program, bool only_checks) {
  bool has_taken_them = program->compiler && !fr_module_parameter(program->module, 0);
  if (!program->parameters || has_taken_them) return FR_OK;
  fr_parameter_options options = {sizeof options, .prepared = cli_value(request, CLI_PREPARED),
                                  .only_checks = only_checks};
  cli_show_progress("preparing the weights of %s", program->name);
  return cli_end_progress(
      fr_module_set_parameters(program->module, program->parameters, &options, request->report));
}

fr_status cli_open_module(cli_request *request, const char *path, cli_flag_set tolerated,
                          cli_program **program) {
  FR_TRY(cli_open(request, path, tolerated, program));
  FR_TRY(cli_make_module(request, *program));
  FR_TRY(cli_select_code(request, &(*program)->module));
  return cli_give_parameters(request, *program, false);
}
