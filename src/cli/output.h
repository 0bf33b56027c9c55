// output.h: how the commands put things into words, and how they end.
#ifndef FR_CLI_OUTPUT_H
#define FR_CLI_OUTPUT_H

#include "cli/command.h"

#include <ferrule/tensor.h>

enum { CLI_EXIT_DONE, CLI_EXIT_DIFFERENT, CLI_EXIT_INVALID, CLI_EXIT_IMPOSSIBLE, CLI_EXIT_FAULT };

// Flushes standard output, prints and clears the report, and returns the exit status.
int cli_conclude(const cli_request *request, fr_status status);
// Only shows the report. Of a job's ranks, the first speaks for all that have not failed.
void cli_show_report(const cli_request *request, fr_status status);

// A monotonic clock.
double cli_seconds(void);

// Text from a model with its control characters replaced, cut to about `most` bytes.
const char *cli_plain(fr_arena *arena, const char *text, size_t most);
// A JSON string, with its quotes.
const char *cli_quoted(fr_arena *arena, const char *text);

// One element, with the fewest digits that read back as the same value.
const char *cli_element(fr_arena *arena, const fr_tensor *tensor, size_t index);
// Prints the form that --input takes, such as "2x2xf32=[1 2][3 4]", up to 1024 elements.
void cli_print_tensor(fr_arena *arena, const fr_tensor *tensor);

#endif
