// main.c: both programs start here. It runs one request, shows the report and picks the exit
// status.
#include "cli/arguments.h"
#include "cli/help.h"
#include "cli/job.h"
#include "cli/output.h"

#include <ferrule/runtime.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

typedef struct {
  cli_request request;
  int count;
  const char *const *words;
} command_line;

static bool asks_for_help(const char *word) {
  return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0;
}

static fr_status dispatch(void *argument) {
  command_line *line = argument;
  cli_request *request = &line->request;
  if (line->count < 1) {
    (void)fputs(cli_overview(request->arena), stderr);
    return FR_INVALID;
  }
  if (asks_for_help(line->words[0])) {
    const cli_command *topic = line->count > 1 ? cli_command_named(line->words[1]) : NULL;
    printf("%s", topic ? cli_command_help(request->arena, topic) : cli_overview(request->arena));
    return FR_OK;
  }
  if (strcmp(line->words[0], "--version") == 0) {
    printf("%s %s\n", cli_name, fr_version());
    return FR_OK;
  }
  FR_TRY(cli_parse(request, line->count, line->words));
  if (!cli_value(request, CLI_HELP)) return cli_run_job(request);
  printf("%s", cli_command_help(request->arena, request->command));
  return FR_OK;
}

int main(int count, char **words) {
  (void)signal(SIGXFSZ, SIG_IGN); // a write past the file size limit then fails like any other
  fr_arena arena = {0};
  fr_report *report = fr_report_create();
  command_line line = {
      {.arena = &arena, .report = report}, count - 1, (const char *const *)words + 1};
  int exit_status = cli_conclude(&line.request, fr_arena_run(&arena, dispatch, &line, report));
  fr_arena_free(&arena);
  fr_report_destroy(report);
  return exit_status;
}
