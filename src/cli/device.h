// device.h: what --device means: where a command runs, and what it compiles for.
#ifndef FR_CLI_DEVICE_H
#define FR_CLI_DEVICE_H

#include "cli/call.h"

bool cli_wants_reference(const cli_request *request);

// Refuses a name that is no device's, or a --target that is not for it. It loads no driver.
fr_status cli_check_device(const cli_request *request);
// The device that --device names. NULL if that is no GPU, or there is no such flag.
fr_status cli_find_device(const cli_request *request, const fr_device **device);
// Gives a request with a GPU and no --target the GPU's own.
fr_status cli_imply_target(cli_request *request);
// Picks the module's code for --device, if there is that flag.
fr_status cli_select_code(const cli_request *request, fr_module **module);

// Has a call on a GPU take its inputs from the GPU's memory, and leave its results there.
fr_status cli_stay_on_device(cli_call *call);
// Copies such results to the host.
fr_status cli_fetch_results(cli_call *call);

#endif
