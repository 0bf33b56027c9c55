// help.c: lays out the commands, and one command's flags.
#include "cli/help.h"

#include "base/text.h"
#include "cli/arguments.h"

enum { FLAG_COLUMN = 25 };

const char *cli_purpose(void) {
  return cli_has_compiler ? "compiles a trained model ahead of time into native code, and runs it"
                          : "runs the modules that ferrule has compiled";
}

const char *cli_exit_meaning(size_t index) {
  static const char *const meanings[] = {"done", "results differ", "bad input or usage",
                                         "valid but not possible here", "a fault in Ferrule"};
  return index < FR_COUNT(meanings) ? meanings[index] : NULL;
}

const char *cli_overview(fr_arena *arena) {
  fr_text text = {.arena = arena};
  fr_print(&text, "%s %s.\n\nusage: %s COMMAND [arguments]\n\n", cli_name, cli_purpose(), cli_name);
  for (size_t i = 0; cli_command_at(i); i++)
    fr_print(&text, "  %-11s %s\n", cli_command_at(i)->name, cli_command_at(i)->summary);
  fr_print(&text,
           "\n%s COMMAND --help lists a command's flags, and --version gives the release.\n\nExit "
           "status:\n",
           cli_name);
  for (size_t i = 0; cli_exit_meaning(i); i++)
    fr_print(&text, "  %zu  %s\n", i, cli_exit_meaning(i));
  return fr_text_string(&text);
}

const char *cli_flag_form(fr_arena *arena, const cli_flag *flag) {
  const char *spelling = cli_flag_spelling(arena, flag);
  if (!flag->placeholder) return spelling;
  return fr_format(arena, "%s%c%s", spelling, flag->name[1] ? '=' : ' ', flag->placeholder);
}

static void describe_flag(fr_text *text, const cli_flag *flag) {
  fr_print(text, "  %-*s %s\n", FLAG_COLUMN, cli_flag_form(text->arena, flag), flag->help);
  if (cli_flag_values(flag))
    fr_print(text, "  %*s (%s)\n", FLAG_COLUMN, "",
             cli_join(text->arena, cli_flag_values(flag), ", "));
}

const char *cli_command_help(fr_arena *arena, const cli_command *command) {
  fr_text text = {.arena = arena};
  fr_print(&text, "%s.\n\nusage: %s\n\n", command->summary, cli_usage(arena, command));
  for (int id = 0; id < CLI_FLAG_COUNT; id++)
    if (command->flags & CLI_BIT(id)) describe_flag(&text, &cli_flags[id]);
  if (*command->details) fr_print(&text, "\n%s", command->details);
  return fr_text_string(&text);
}
