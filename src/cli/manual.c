// manual.c: the manual command, which prints the table of commands as a man page.
#include "base/text.h"
#include "cli/arguments.h"
#include "cli/help.h"

#include <ctype.h>
#include <ferrule/runtime.h>
#include <stdio.h>

// Text that roff prints as it is.
static const char *escaped(fr_arena *arena, const char *text) {
  fr_text result = {.arena = arena};
  for (const char *c = text; *c; c++) {
    if ((c == text || c[-1] == '\n') && (*c == '.' || *c == '\'')) fr_print(&result, "\\&");
    if (*c == '-' || *c == '\\')
      fr_print(&result, "\\%c", *c == '-' ? '-' : 'e');
    else
      fr_append(&result, c, 1);
  }
  return fr_text_string(&result);
}

static void print_command(fr_arena *arena, const cli_command *command) {
  printf(".SS %s\n%s.\n", escaped(arena, cli_usage(arena, command)),
         escaped(arena, command->summary));
  for (int id = 0; id < CLI_FLAG_COUNT; id++) {
    const cli_flag *flag = &cli_flags[id];
    if (!(command->flags & CLI_BIT(id)) || id == CLI_HELP) continue;
    printf(".TP\n.B %s\n%s\n", escaped(arena, cli_flag_form(arena, flag)),
           escaped(arena, flag->help));
    if (cli_flag_values(flag))
      printf("(%s)\n", escaped(arena, cli_join(arena, cli_flag_values(flag), ", ")));
  }
  if (*command->details) printf(".PP\n.nf\n%s.fi\n", escaped(arena, command->details));
}

fr_status cli_manual(cli_request *request) {
  fr_arena *arena = request->arena;
  const char *name = escaped(arena, cli_name);
  char *title = fr_format(arena, "%s", name);
  for (char *c = title; *c; c++) *c = (char)toupper((unsigned char)*c);
  printf(".TH %s 1 \"\" \"Ferrule %s\"\n.nh\n.ad l\n", title, fr_version());
  printf(".SH NAME\n%s \\- %s\n", name, cli_purpose());
  printf(".SH SYNOPSIS\n.B %s\nCOMMAND [arguments]\n.br\n.B %s\n[COMMAND] \\-\\-help\n.br\n"
         ".B %s\n\\-\\-version\n",
         name, name, name);
  printf(".SH DESCRIPTION\nA module, or .frl file, holds a model's native code and its weights.\n"
         "Trust one as you would a shared library.\n"
         "A flag is \\-\\-name=value or \\-\\-name value, and \\-\\- ends the flags.\n"
         ".SH COMMANDS\n");
  for (size_t i = 0; cli_command_at(i); i++) print_command(arena, cli_command_at(i));
  printf(".SH EXIT STATUS\n");
  for (size_t i = 0; cli_exit_meaning(i); i++) printf(".TP\n.B %zu\n%s\n", i, cli_exit_meaning(i));
  printf(".SH SEE ALSO\n.BR %s (1)\n", cli_has_compiler ? "ferrule\\-run" : "ferrule");
  return FR_OK;
}
