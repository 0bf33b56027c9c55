// arguments.c: flags are "--name=value" or "--name value", anywhere among the operands.
#include "cli/arguments.h"

#include "base/file.h"
#include "base/integer.h"
#include "base/text.h"
#include "cli/iree_flags.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { DEEPEST_FLAG_FILE = 8, LONGEST_NAME = 40 };

// Where some words came from.
typedef struct {
  const char *place;
  int depth; // in flag files
} origin;

const char *cli_resolve(const cli_request *request, const char *path) {
  if (!request->folder || *path == '/') return path;
  return fr_format(request->arena, "%s/%s", request->folder, path);
}

const char *cli_flag_spelling(fr_arena *arena, const cli_flag *flag) {
  return fr_format(arena, "%s%s", flag->name[1] ? "--" : "-", flag->name);
}

const char *cli_usage(fr_arena *arena, const cli_command *command) {
  return fr_format(arena, "%s %s%s%s%s", cli_name, command->name, *command->usage ? " " : "",
                   command->usage, command->flags == CLI_BIT(CLI_HELP) ? "" : " [flags]");
}

const char *cli_join(fr_arena *arena, cli_list *list, const char *separator) {
  fr_text text = {.arena = arena};
  for (size_t i = 0; list(i); i++) fr_print(&text, "%s%s", i ? separator : "", list(i));
  return fr_text_string(&text);
}

static bool is_listed(cli_list *list, const char *word) {
  for (size_t i = 0; list(i); i++)
    if (strcmp(list(i), word) == 0) return true;
  return false;
}

// How many insertions, deletions, replacements and swaps of neighbours turn one word into another.
static int64_t edit_distance(const char *a, const char *b) {
  size_t a_length = strnlen(a, LONGEST_NAME), b_length = strnlen(b, LONGEST_NAME);
  int64_t cost[LONGEST_NAME + 1][LONGEST_NAME + 1] = {{0}}; // between the words' starts
  for (size_t i = 0; i <= LONGEST_NAME; i++) cost[i][0] = cost[0][i] = (int64_t)i;
  for (size_t i = 1; i <= a_length; i++) {
    for (size_t j = 1; j <= b_length; j++) {
      int64_t least = fr_min64(cost[i - 1][j], cost[i][j - 1]) + 1;
      least = fr_min64(least, cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
      bool swapped = i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1];
      cost[i][j] = swapped ? fr_min64(least, cost[i - 2][j - 2] + 1) : least;
    }
  }
  return cost[a_length][b_length];
}

// A hint with the name nearest to a mistyped one, or else `fallback`.
static const char *suggest(fr_arena *arena, const char *typed, const cli_words *names,
                           const char *fallback) {
  int64_t least = 3;
  const char *nearest = NULL;
  FR_EACH (name, names) {
    bool abbreviated = strlen(typed) >= 4 && strncmp(typed, *name, strlen(typed)) == 0;
    int64_t distance = abbreviated ? 1 : edit_distance(typed, *name);
    if (distance >= least || distance >= (int64_t)strlen(*name) - 1) continue;
    least = distance;
    nearest = *name;
  }
  return nearest ? fr_format(arena, "did you mean %s?", nearest) : fallback;
}

static fr_status find_flag(const cli_request *request, origin from, const char *typed,
                           cli_flag_id *found) {
  fr_arena *arena = request->arena;
  const char *command = request->command->name;
  cli_words known = {0};
  bool elsewhere = false;
  for (*found = 0; *found < CLI_FLAG_COUNT; ++*found) {
    const char *spelling = cli_flag_spelling(arena, &cli_flags[*found]);
    bool same = strcmp(typed, spelling) == 0 || (*found == CLI_HELP && strcmp(typed, "-h") == 0);
    bool taken = request->command->flags & CLI_BIT(*found);
    if (same && taken) return FR_OK;
    if (taken) FR_PUSH(arena, &known, spelling);
    elsewhere |= same;
  }
  *found = CLI_HELP;
  const char *hint =
      suggest(arena, typed, &known, fr_format(arena, "see %s %s --help", cli_name, command));
  if (elsewhere)
    return fr_fail(request->report, FR_INVALID, from.place, "%s does not take %s%s\n  hint: %s",
                   command, typed, from.depth ? " in this file" : "", hint);
  return fr_fail(request->report, FR_INVALID, from.place, "unknown flag %.80s\n  hint: %s", typed,
                 hint);
}

// What a flag's value should have been, or NULL if it is fine.
static const char *fault_in_value(fr_arena *arena, const cli_flag *flag, const char *value) {
  char *end;
  if (flag->kind == CLI_SWITCH) return value ? "no value" : NULL;
  if (!value) return fr_format(arena, "a value (%s)", flag->placeholder);
  if (flag->kind == CLI_PATH && !*value) return "a path";
  if (flag->kind == CLI_NATURAL) {
    errno = 0;
    (void)strtoull(value, &end, 10);
    if (errno || *end || !isdigit((unsigned char)*value)) return "an integer from 0 to 2^64 - 1";
  }
  if (flag->kind == CLI_COUNT) {
    long long count = strtoll(value, &end, 10);
    if (*end || count < 1 || count > INT32_MAX) return "a positive integer";
  }
  if (flag->kind == CLI_AMOUNT && (!(strtod(value, &end) >= 0) || *end || end == value))
    return "a number that is not negative";
  if (!flag->choice || is_listed(flag->choice, value)) return NULL;
  return fr_format(arena, "one of %s", cli_join(arena, flag->choice, ", "));
}

static fr_status read_flag_file(cli_request *request, const char *path, int depth);

// Takes the flag in `word`. If its value is not there, it takes `*following` and sets that to NULL.
static fr_status take_flag(cli_request *request, origin from, const char *word,
                           const char **following) {
  if (cli_take_iree_flag(request, word, following)) return FR_OK;
  size_t length = strcspn(word, "=");
  const char *name = fr_copy_string(request->arena, word, length);
  const char *value = word[length] ? word + length + 1 : NULL;
  cli_flag_id id;
  FR_TRY(find_flag(request, from, name, &id));
  if (!value && cli_flags[id].kind != CLI_SWITCH && *following &&
      strncmp(*following, "--", 2) != 0) {
    value = *following;
    *following = NULL;
  }
  const char *wanted = fault_in_value(request->arena, &cli_flags[id], value);
  if (wanted && value)
    return fr_fail(request->report, FR_INVALID, from.place, "%s takes %s, not '%.80s'", name,
                   wanted, value);
  if (wanted) return fr_fail(request->report, FR_INVALID, from.place, "%s takes %s", name, wanted);
  if (!value) value = "";
  if (id == CLI_FLAGFILE)
    return read_flag_file(request, cli_resolve(request, value), from.depth + 1);
  if (id == CLI_PARAMETERS && request->folder) {
    const char *equals = strchr(value, '='), *path = equals ? equals + 1 : value;
    value =
        fr_format(request->arena, "%.*s%s", (int)(path - value), value, cli_resolve(request, path));
  }
  FR_PUSH(request->arena, &request->values[id], value);
  return FR_OK;
}

static char *trim(char *line) {
  while (isspace((unsigned char)*line)) line++;
  for (size_t length = strlen(line); length && isspace((unsigned char)line[length - 1]); length--)
    line[length - 1] = '\0';
  return line;
}

static fr_status read_flag_file(cli_request *request, const char *path, int depth) {
  if (depth > DEEPEST_FLAG_FILE)
    return fr_fail(request->report, FR_INVALID, path, "flag files are nested more than %d deep",
                   DEEPEST_FLAG_FILE);
  fr_bytes file;
  FR_TRY(fr_map_file(request->arena, path, &file, request->report));
  char *rest = fr_copy_string(request->arena, (const char *)file.data, file.size);
  if (strlen(rest) != file.size)
    return fr_fail(request->report, FR_INVALID, path, "a flag file must be text");
  for (int number = 1; rest; number++) {
    const char *line = trim(strsep(&rest, "\n")), *nothing = NULL;
    if (!*line || *line == '#' || strncmp(line, "//", 2) == 0) continue;
    origin from = {fr_format(request->arena, "%s:%d", path, number), depth};
    FR_TRY(take_flag(request, from, line, &nothing));
  }
  return FR_OK;
}

fr_status cli_read_flag_file(cli_request *request, const char *path) {
  return read_flag_file(request, path, 1);
}

static fr_status refuse_command(const cli_request *request, const char *typed) {
  cli_words names = {0};
  for (size_t i = 0; cli_command_at(i); i++)
    FR_PUSH(request->arena, &names, cli_command_at(i)->name);
  FR_PUSH(request->arena, &names, "--help");
  FR_PUSH(request->arena, &names, "--version");
  return CLI_REFUSE(
      request, "unknown command '%.80s'\n  hint: %s", typed,
      suggest(request->arena, typed, &names, fr_format(request->arena, "see %s --help", cli_name)));
}

// What is wrong with the operands, or NULL.
static const char *fault_in_operands(const cli_request *request) {
  const cli_command *command = request->command;
  const cli_words *operands = &request->operands;
  int wanted = command->arity != CLI_NO_OPERANDS;
  if (operands->count < wanted) return "an argument is missing";
  if (operands->count > wanted && command->arity != CLI_MANY_OPERANDS)
    return fr_format(request->arena, "'%.80s' is one argument too many", operands->items[wanted]);
  FR_EACH (operand, operands)
    if (command->choice && !is_listed(command->choice, *operand))
      return fr_format(request->arena, "'%.80s' is not one of the choices", *operand);
  return NULL;
}

static fr_status check_operands(const cli_request *request) {
  const char *problem = fault_in_operands(request);
  if (!problem || cli_value(request, CLI_HELP)) return FR_OK;
  return CLI_REFUSE(request, "%s\n  usage: %s", problem,
                    cli_usage(request->arena, request->command));
}

fr_status cli_parse(cli_request *request, int count, const char *const *words) {
  request->command = cli_command_named(words[0]);
  if (!request->command) return refuse_command(request, words[0]);
  bool flags_ended = false;
  for (int i = 1; i < count; i++) {
    if (flags_ended || words[i][0] != '-' || !words[i][1]) {
      FR_PUSH(request->arena, &request->operands, words[i]);
    } else if (strcmp(words[i], "--") == 0) {
      flags_ended = true;
    } else {
      const char *following = i + 1 < count ? words[i + 1] : NULL;
      FR_TRY(take_flag(request, (origin){cli_name, 0}, words[i], &following));
      if (!following) i++;
    }
  }
  FR_TRY(check_operands(request));
  return cli_apply_iree_flags(request);
}
