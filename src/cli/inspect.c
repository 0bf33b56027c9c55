// inspect.c: the inspect command, for people and as JSON.
#include "cli/open.h"
#include "cli/output.h"
#include "tensorio/fit.h"

#include <inttypes.h>
#include <stdio.h>

enum { SOURCES_WIDTH = 100 };

typedef const fr_port_info *port_getter(const fr_module *module, size_t function, size_t index);

typedef struct {
  fr_arena *arena;
  const fr_module *module;
  const fr_module_info *info;
  cli_words *sources; // for each kernel, those of each of its launches
} survey;

static survey survey_of(fr_arena *arena, const fr_module *module) {
  const fr_module_info *info = fr_module_describe(module);
  cli_words *sources = FR_NEW(arena, cli_words, info->kernel_count);
  for (size_t i = 0; i < info->launch_count; i++) {
    const fr_launch_info *launch = fr_module_launch(module, i);
    FR_PUSH(arena, &sources[launch->kernel], launch->sources);
  }
  return (survey){arena, module, info, sources};
}

static const char *plain(const survey *s, const char *text) {
  return cli_plain(s->arena, text, SIZE_MAX);
}

static const char *amount(const survey *s, uint64_t bytes) {
  static const char *const units[] = {"kB", "MB", "GB", "TB"};
  if (bytes < 1000) return fr_format(s->arena, "%" PRIu64 " B", bytes);
  double scaled = (double)bytes / 1000;
  size_t unit = 0;
  for (; scaled >= 1000 && unit + 1 < FR_COUNT(units); unit++) scaled /= 1000;
  return fr_format(s->arena, "%.1f %s", scaled, units[unit]);
}

static void print_ports(const survey *s, size_t function, const char *role, port_getter *get) {
  const fr_port_info *port;
  for (size_t i = 0; (port = get(s->module, function, i)); i++)
    printf("  %-7s %s: %s%s\n", role, plain(s, port->name), plain(s, port->type),
           port->is_mutable ? ", updated in place" : "");
}

static void print_text(const survey *s) {
  printf("target    %s", plain(s, s->info->target));
  for (size_t i = 0; fr_module_target(s->module, 1) && fr_module_target(s->module, i); i++)
    printf("%s%s", i ? ", " : ", picked from ", plain(s, fr_module_target(s->module, i)));
  printf("\nweights   %s\ncode      %s\n", amount(s, s->info->weight_bytes),
         amount(s, s->info->code_bytes));
  for (size_t i = 0; i < s->info->parameter_count; i++) {
    const fr_parameter_info *parameter = fr_module_parameter(s->module, i);
    printf("parameter %s%s%s: %s\n", plain(s, parameter->scope), *parameter->scope ? "::" : "",
           plain(s, parameter->name), fr_spell_parameter_type(parameter).text);
  }
  for (size_t i = 0; i < s->info->state_count; i++) {
    const fr_port_info *state = fr_module_state(s->module, i);
    printf("state     %s: %s\n", plain(s, state->name), plain(s, state->type));
  }
  for (size_t i = 0; i < s->info->function_count; i++) {
    const fr_function_info *function = fr_module_function(s->module, i);
    printf("\nfunction %s\n", plain(s, function->name));
    print_ports(s, i, "input", fr_module_input);
    print_ports(s, i, "result", fr_module_result);
    printf("  memory  %s arena, %s live at once (tensors of static size)\n",
           amount(s, function->arena_bytes), amount(s, function->live_bytes));
  }
  printf("\n%-24s %8s %9s  %s\n", "kernel", "launches", "scratch", "source ops");
  for (size_t i = 0; i < s->info->kernel_count; i++) {
    const fr_kernel_info *kernel = fr_module_kernel(s->module, i);
    const cli_words *sources = &s->sources[i];
    printf("%-24s %8d %9s  %s\n", plain(s, kernel->name), sources->count,
           amount(s, kernel->scratch_bytes),
           sources->count ? cli_plain(s->arena, sources->items[0], SOURCES_WIDTH) : "");
  }
}

// In a shape, a dynamic size is its name.
static void print_json_ports(const survey *s, size_t function, const char *key, port_getter *get) {
  const fr_port_info *port;
  printf("\"%s\": [", key);
  for (size_t i = 0; (port = get(s->module, function, i)); i++) {
    printf("%s\n    {\"name\": %s, \"type\": %s, \"dtype\": \"%s\", \"shape\": [", i ? "," : "",
           cli_quoted(s->arena, port->name), cli_quoted(s->arena, port->type),
           fr_dtype_name(port->dtype));
    for (int axis = 0; axis < port->rank; axis++)
      printf("%s%s", axis ? ", " : "",
             port->shape[axis] < 0 ? cli_quoted(s->arena, port->size_names[axis])
                                   : fr_format(s->arena, "%" PRId64, port->shape[axis]));
    printf("]}");
  }
  printf("]");
}

static void print_json_function(const survey *s, size_t index) {
  const fr_function_info *function = fr_module_function(s->module, index);
  printf("%s\n  {\"name\": %s, \"arena_bytes\": %" PRIu64 ", \"live_bytes\": %" PRIu64
         ", \"launches\": %zu,\n   ",
         index ? "," : "", cli_quoted(s->arena, function->name), function->arena_bytes,
         function->live_bytes, function->launch_count);
  print_json_ports(s, index, "inputs", fr_module_input);
  printf(",\n   ");
  print_json_ports(s, index, "results", fr_module_result);
  printf("}");
}

static void print_json_kernel(const survey *s, size_t index) {
  const fr_kernel_info *kernel = fr_module_kernel(s->module, index);
  const cli_words *sources = &s->sources[index];
  printf("%s\n  {\"name\": %s, \"scratch_bytes\": %" PRIu64 ", \"launches\": %d, \"sources\": [",
         index ? "," : "", cli_quoted(s->arena, kernel->name), kernel->scratch_bytes,
         sources->count);
  for (int i = 0; i < sources->count; i++)
    printf("%s%s", i ? ", " : "", cli_quoted(s->arena, sources->items[i]));
  printf("]}");
}

static void print_json(const survey *s) {
  uint64_t arena_bytes = 0, live_bytes = 0;
  for (size_t i = 0; i < s->info->function_count; i++) {
    const fr_function_info *function = fr_module_function(s->module, i);
    if (function->arena_bytes > arena_bytes) arena_bytes = function->arena_bytes;
    if (function->live_bytes > live_bytes) live_bytes = function->live_bytes;
  }
  printf("{\"target\": %s, \"weight_bytes\": %" PRIu64 ", \"code_bytes\": %" PRIu64
         ", \"arena_bytes\": %" PRIu64 ", \"live_bytes\": %" PRIu64 ",\n \"targets\": [",
         cli_quoted(s->arena, s->info->target), s->info->weight_bytes, s->info->code_bytes,
         arena_bytes, live_bytes);
  for (size_t i = 0; fr_module_target(s->module, i); i++)
    printf("%s%s", i ? ", " : "", cli_quoted(s->arena, fr_module_target(s->module, i)));
  printf("],\n \"parameters\": [");
  for (size_t i = 0; i < s->info->parameter_count; i++) {
    const fr_parameter_info *parameter = fr_module_parameter(s->module, i);
    printf("%s\n  {\"scope\": %s, \"name\": %s, \"type\": \"%s\"}", i ? "," : "",
           cli_quoted(s->arena, parameter->scope), cli_quoted(s->arena, parameter->name),
           fr_spell_parameter_type(parameter).text);
  }
  printf("],\n \"functions\": [");
  for (size_t i = 0; i < s->info->function_count; i++) print_json_function(s, i);
  printf("],\n \"kernels\": [");
  for (size_t i = 0; i < s->info->kernel_count; i++) print_json_kernel(s, i);
  printf("]}\n");
}

static fr_status print_stage(const cli_request *request, const cli_program *program) {
  const char *stage = cli_value(request, CLI_STAGE), *text;
  if (!program->model)
    return fr_fail(request->report, FR_INVALID, program->name,
                   "--stage and --dot need a model, and this module is already compiled");
  FR_TRY(program->compiler->model_print(
      program->model, stage ? stage : program->compiler->stage_name(0),
      cli_value(request, CLI_DOT) ? "dot" : "text", &text, request->report));
  printf("%s", text);
  return FR_OK;
}

fr_status cli_inspect(cli_request *request) {
  bool json = cli_value(request, CLI_JSON);
  bool stage = cli_value(request, CLI_STAGE) || cli_value(request, CLI_DOT);
  if (json && stage) return CLI_REFUSE(request, "--json does not go with --stage or --dot");
  cli_program *program;
  FR_TRY(cli_open(request, request->operands.items[0], 0, &program));
  if (stage) return print_stage(request, program);
  FR_TRY(cli_make_module(request, program));
  survey found = survey_of(request->arena, program->module);
  (json ? print_json : print_text)(&found);
  return FR_OK;
}
