// plain.h: which characters of a name from a file may be shown as they are.
#ifndef FR_BASE_PLAIN_H
#define FR_BASE_PLAIN_H

#include "base/text.h"

// The length of the UTF-8 character that starts `text`. It is 0 if there is none, or if a terminal
// or an editor would take it for a command, a line break or a change of direction.
size_t fr_plain_length(const char *text);

// Appends `name` with "?" for each other byte, and with "..." for all past about `most` bytes.
void fr_print_plain(fr_text *text, const char *name, size_t most);

#endif
