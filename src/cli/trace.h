// trace.h: a timeline of some calls, in the JSON trace format that Perfetto opens.
#ifndef FR_CLI_TRACE_H
#define FR_CLI_TRACE_H

#include "cli/call.h"

// Makes a few more calls, at most `most_calls`, and writes their timeline where --trace says.
fr_status cli_write_trace(const cli_call *call, int most_calls);

#endif
