// parameters.h: how the compiler and the runtime find a model's weights in an fr_parameters.
#ifndef FR_TENSORIO_PARAMETERS_H
#define FR_TENSORIO_PARAMETERS_H

#include "tensorio/stored.h"

#include <ferrule/parameters.h>

// Takes one more share, which fr_parameters_destroy gives up. Accepts NULL.
fr_parameters *fr_share_parameters(const fr_parameters *parameters);
// Holds a share until the arena is freed. Accepts NULL.
void fr_hold_parameters(fr_arena *arena, const fr_parameters *parameters);
// The end of a flag's "[SCOPE=]FILE" that is the file.
const char *fr_path_in_parameter_flag(const char *flag);
// Adds the file of such a flag.
fr_status fr_add_parameter_flag(fr_parameters *parameters, const char *flag, fr_report *report);
// Adds every place of another list.
fr_status fr_include_parameters(fr_parameters *parameters, const fr_parameters *others,
                                fr_report *report);

typedef struct {
  fr_parameter_info info;
  const char *aliases; // of weights that are tied to it, each followed by a line break
} fr_wanted_tensor;

// The tensor of that name, whatever its type, or NULL.
const fr_stored_tensor *fr_look_up_parameter(fr_arena *arena, const fr_parameters *parameters,
                                             const fr_wanted_tensor *wanted);

// Looks up each, and returns what it found. Fails, naming every one that is missing or does not
// fit. `place` is for messages.
fr_status fr_find_parameters(fr_arena *arena, const fr_parameters *parameters,
                             const fr_wanted_tensor *wanted, size_t count, const char *place,
                             const fr_stored_tensor ***found, fr_report *report);

// Fails, saying that a model or a module was given none of the `count` that it needs.
fr_status fr_refuse_without_parameters(const fr_wanted_tensor *wanted, size_t count,
                                       const char *place, fr_report *report);

#endif
