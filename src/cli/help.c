// help.c: lays out the commands, and one command's flags.
#include "cli/help.h"

#include "base/text.h"
#include "cli/arguments.h"

enum { FLAG_COLUMN = 25 };

const char *cli_overview(fr_arena *arena) {
  fr_text text = {.arena = arena};
  fr_print(&text,
           "Ferrule compiles a trained model ahead of time into native code, and runs it.\n\n"
           "usage: ferrule COMMAND [arguments]\n\n");
  for (size_t i = 0; cli_command_at(i); i++)
    fr_print(&text, "  %-9s %s\n", cli_command_at(i)->name, cli_command_at(i)->summary);
  fr_print(&text,
           "\nferrule COMMAND --help lists a command's flags, and ferrule --version gives the"
           " release.\n\n"
           "Exit status: 0 done, 1 results differ, 2 bad input or usage,\n"
           "3 valid but not possible here, 4 a fault in Ferrule.\n");
  return fr_text_string(&text);
}

static void describe_flag(fr_text *text, const cli_flag *flag) {
  const char *form = cli_flag_spelling(text->arena, flag);
  if (flag->placeholder)
    form = fr_format(text->arena, "%s%c%s", form, flag->name[1] ? '=' : ' ', flag->placeholder);
  fr_print(text, "  %-*s %s\n", FLAG_COLUMN, form, flag->help);
  if (flag->choice)
    fr_print(text, "  %*s (%s)\n", FLAG_COLUMN, "", cli_flag_choices(text->arena, flag));
}

const char *cli_command_help(fr_arena *arena, const cli_command *command) {
  fr_text text = {.arena = arena};
  fr_print(&text, "%s.\n\nusage: ferrule %s %s [flags]\n\n", command->summary, command->name,
           command->usage);
  for (int id = 0; id < CLI_FLAG_COUNT; id++)
    if (command->flags & CLI_BIT(id)) describe_flag(&text, &cli_flags[id]);
  if (*command->details) fr_print(&text, "\n%s", command->details);
  return fr_text_string(&text);
}
