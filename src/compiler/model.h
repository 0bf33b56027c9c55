// model.h: what an fr_model holds.
#ifndef FR_COMPILER_MODEL_H
#define FR_COMPILER_MODEL_H

#include "compiler/options.h"

struct fr_model {
  fr_arena arena; // the mapped files, the program, and all that compiling makes of it
  fr_settings settings;
  const char *name;
  fr_bytes source;
  fr_program *program;
  fr_observer *observer; // may be NULL
  void *observer_state;
};

#endif
