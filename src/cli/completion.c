// completion.c: the completion command, which prints the table of commands as a shell's script.
#include "base/text.h"
#include "cli/arguments.h"
#include "cli/help.h"

#include <stdio.h>
#include <string.h>

// Runs with `flag` pointing at each flag in a set.
// NOLINTBEGIN(bugprone-macro-parentheses): `flag` is a name being declared.
#define FOR_FLAGS(flag, set)                                                                       \
  for (const cli_flag *flag = cli_flags; flag < cli_flags + CLI_FLAG_COUNT; flag++)                \
    if ((set) & CLI_BIT(flag - cli_flags))
// NOLINTEND(bugprone-macro-parentheses)

static const char *command_name(size_t index) {
  return cli_command_at(index) ? cli_command_at(index)->name : NULL;
}

// Whether a flag's value may be, or end in, a file's name.
static bool takes_files(const cli_flag *flag) {
  return flag->kind == CLI_PATH || flag == &cli_flags[CLI_INPUT] ||
         flag == &cli_flags[CLI_OUTPUT] || flag == &cli_flags[CLI_EXPECTED_OUTPUT];
}

// What follows the name of a flag as it is completed.
static const char *joint_of(const cli_flag *flag) {
  return flag->kind != CLI_SWITCH && flag->name[1] ? "=" : "";
}

// `text` for the inside of single quotes, with a backslash before each of `special`.
static const char *quotable(fr_arena *arena, const char *text, const char *special) {
  fr_text result = {.arena = arena};
  for (; *text; text++) {
    if (*text == '\'')
      fr_print(&result, "'\\''");
    else
      fr_print(&result, "%s%c", strchr(special, *text) ? "\\" : "", *text);
  }
  return fr_text_string(&result);
}

// ---- bash

static void print_bash_command(fr_arena *arena, const cli_command *command) {
  FOR_FLAGS (flag, command->flags) {
    if (flag->kind == CLI_SWITCH) continue;
    printf("    '%s %s '*) ", command->name, cli_flag_spelling(arena, flag));
    if (cli_flag_values(flag))
      printf("words='%s' ;;\n", cli_join(arena, cli_flag_values(flag), " "));
    else
      printf("%s ;;\n", takes_files(flag) ? "return" : "compopt +o default 2>/dev/null");
  }
  printf("    '%s '*' -'*) words='", command->name);
  FOR_FLAGS (flag, command->flags) printf(" %s%s", cli_flag_spelling(arena, flag), joint_of(flag));
  printf("' ;;\n");
  if (command->choice)
    printf("    '%s '*) words='%s' ;;\n", command->name, cli_join(arena, command->choice, " "));
}

// Bash makes "=" a word of its own. With no words to offer, it offers files.
static void print_bash(fr_arena *arena) {
  printf("_%s() {\n"
         "  local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} words=\n"
         "  [[ $before == = ]] && before=${COMP_WORDS[COMP_CWORD - 2]}\n"
         "  [[ $word == = ]] && word=\n"
         "  ((COMP_CWORD == 1)) && words='%s --help --version'\n"
         "  ((COMP_CWORD > 1)) && case \"${COMP_WORDS[1]} $before $word\" in\n",
         cli_name, cli_join(arena, command_name, " "));
  for (size_t i = 0; cli_command_at(i); i++) print_bash_command(arena, cli_command_at(i));
  printf("  esac\n"
         "  mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")\n"
         "  [[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace 2>/dev/null\n"
         "}\n"
         "complete -o default -F _%s %s\n",
         cli_name, cli_name);
}

// ---- zsh

static const char *zsh_action(fr_arena *arena, cli_list *values, bool are_files) {
  if (values) return fr_format(arena, "(%s)", cli_join(arena, values, " "));
  return are_files ? "_files" : " ";
}

static void print_zsh_command(fr_arena *arena, const cli_command *command) {
  printf("    %s) _arguments -S", command->name);
  FOR_FLAGS (flag, command->flags) {
    printf(" \\\n      '*%s%s[%s]", cli_flag_spelling(arena, flag), joint_of(flag),
           quotable(arena, flag->help, "[]:"));
    if (flag->kind != CLI_SWITCH) {
      bool has_sign = takes_files(flag) && flag->kind != CLI_PATH;
      printf(":%s:%s", flag->placeholder,
             has_sign ? "{compset -P \"*[@+]\" && _files}"
                      : zsh_action(arena, cli_flag_values(flag), takes_files(flag)));
    }
    printf("'");
  }
  if (command->arity != CLI_NO_OPERANDS)
    printf(" \\\n      '%s:%s:%s'", command->arity == CLI_MANY_OPERANDS ? "*" : "1", command->usage,
           zsh_action(arena, command->choice, true));
  printf(" ;;\n");
}

// The last line lets the script be sourced, or be found by its name on fpath.
static void print_zsh(fr_arena *arena) {
  printf("#compdef %s\n_%s() {\n  local -a subcommands=(\n", cli_name, cli_name);
  for (size_t i = 0; cli_command_at(i); i++)
    printf("    '%s:%s'\n", command_name(i), quotable(arena, cli_command_at(i)->summary, ""));
  printf("  )\n"
         "  if ((CURRENT == 2)); then _describe command subcommands; return; fi\n"
         "  shift words\n"
         "  ((CURRENT--))\n"
         "  case $words[1] in\n");
  for (size_t i = 0; cli_command_at(i); i++) print_zsh_command(arena, cli_command_at(i));
  printf("  esac\n}\n"
         "if [[ $funcstack[1] == _%s ]]; then _%s \"$@\"; else compdef _%s %s; fi\n",
         cli_name, cli_name, cli_name, cli_name);
}

// ---- fish

static void print_fish_command(fr_arena *arena, const cli_command *command) {
  printf("complete -c %s -n __fish_use_subcommand -f -a %s -d '%s'\n", cli_name, command->name,
         quotable(arena, command->summary, ""));
  const char *start = fr_format(arena, "complete -c %s -n '__fish_seen_subcommand_from %s'",
                                cli_name, command->name);
  if (command->choice) printf("%s -f -a '%s'\n", start, cli_join(arena, command->choice, " "));
  FOR_FLAGS (flag, command->flags) {
    printf("%s -%c %s -d '%s'", start, flag->name[1] ? 'l' : 's', flag->name,
           quotable(arena, flag->help, ""));
    if (flag->kind != CLI_SWITCH) printf(" -%c", takes_files(flag) ? 'r' : 'x');
    if (cli_flag_values(flag)) printf(" -a '%s'", cli_join(arena, cli_flag_values(flag), " "));
    printf("\n");
  }
}

static void print_fish(fr_arena *arena) {
  for (size_t i = 0; cli_command_at(i); i++) print_fish_command(arena, cli_command_at(i));
}

static const struct {
  const char *name;
  void (*print)(fr_arena *arena);
} shells[] = {{"bash", print_bash}, {"zsh", print_zsh}, {"fish", print_fish}};

const char *cli_shell_name(size_t index) {
  return index < FR_COUNT(shells) ? shells[index].name : NULL;
}

fr_status cli_completion(cli_request *request) {
  for (size_t i = 0; i < FR_COUNT(shells); i++)
    if (strcmp(shells[i].name, request->operands.items[0]) == 0) shells[i].print(request->arena);
  return FR_OK;
}
