// progress.h: one line on a terminal that says what is taking so long.
// It appears only once the program has been busy for a second, and leaves nothing behind.
#ifndef FR_CLI_PROGRESS_H
#define FR_CLI_PROGRESS_H

#include "base/arena.h"

// Says what the program is doing now. Print nothing, and do not fork, until cli_end_progress.
void cli_show_progress(const char *format, ...) FR_PRINTF(1, 2);
// Erases the line, if there is one. Returns `status`, so that it can wrap the work's call.
fr_status cli_end_progress(fr_status status);

// Makes both do nothing on this thread.
void cli_hide_progress(void);

#endif
