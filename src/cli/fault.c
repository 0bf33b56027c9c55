// fault.c: the advice is put together beforehand, since a crash leaves no way to do that.
#include "cli/fault.h"

#include "base/text.h"
#include "cli/arguments.h"
#include "cli/output.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

static char reduce_command[4096];

const char *cli_shell_word(fr_arena *arena, const char *word) {
  static const char plain[] =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=@,./:";
  word = cli_plain(arena, word, SIZE_MAX);
  if (!word[strspn(word, plain)]) return word;
  fr_text text = {.arena = arena};
  for (; *word; word++) fr_append(&text, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
  return fr_format(arena, "'%s'", fr_text_string(&text));
}

const char *cli_repeat_flags(const cli_request *request, cli_flag_set flags) {
  fr_text text = {.arena = request->arena};
  for (int id = 0; id < CLI_FLAG_COUNT; id++) {
    if (!(flags & CLI_BIT(id))) continue;
    FR_EACH (value, &request->values[id])
      fr_print(&text, " --%s=%s", cli_flags[id].name, cli_shell_word(request->arena, *value));
  }
  return fr_text_string(&text);
}

const char *cli_reduce_command(void) { return *reduce_command ? reduce_command : NULL; }

static bool say(const char *text) { return write(STDERR_FILENO, text, strlen(text)) >= 0; }

bool cli_announce_fault(void) {
  return *reduce_command && say("ferrule: error: this is a fault in Ferrule, not in the model\n") &&
         say("  hint: cut the model down to a case to report, with: ") && say(reduce_command) &&
         say("\n");
}

// The signal then takes its usual course, so that a debugger or a core dump still sees the crash.
static void announce_crash(int number) {
  cli_announce_fault();
  (void)raise(number);
}

void cli_prepare_for_faults(const cli_request *request, const char *model) {
  if (request->command->run == cli_reduce || (request->world && request->rank > 0)) return;
  const char *command =
      fr_format(request->arena, "ferrule reduce %s -o case%s",
                cli_shell_word(request->arena, model), cli_repeat_flags(request, CLI_REDUCE_FLAGS));
  if (strlen(command) >= sizeof reduce_command) command = "ferrule reduce MODEL -o case";
  memcpy(reduce_command, command, strlen(command) + 1);

  static char stack[1 << 16]; // the crash may be an overflow of the usual one
  static const int crashes[] = {SIGSEGV, SIGILL, SIGFPE, SIGABRT};
  struct sigaction action = {.sa_handler = announce_crash, .sa_flags = SA_RESETHAND | SA_ONSTACK};
  stack_t present;
  if (sigaltstack(NULL, &present) == 0 && (present.ss_flags & SS_DISABLE))
    (void)sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
  for (size_t i = 0; i < FR_COUNT(crashes); i++) {
    struct sigaction before; // a sanitizer's handler says more than this one
    if (sigaction(crashes[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL)
      (void)sigaction(crashes[i], &action, NULL);
  }
}
