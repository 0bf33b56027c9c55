// job.h: runs a command as the ranks of a job: the one that mpirun has made this process, or all
// those that --ranks asks for.
#ifndef FR_CLI_JOB_H
#define FR_CLI_JOB_H

#include "cli/command.h"

// Without either, it just runs the command.
fr_status cli_run_job(cli_request *request);

#endif
