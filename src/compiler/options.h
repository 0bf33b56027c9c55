// options.h: the settings behind fr_options.
#ifndef FR_COMPILER_OPTIONS_H
#define FR_COMPILER_OPTIONS_H

#include "compiler/targets.h"
#include "import/import.h"
#include "shard/shard.h"
#include "state/state.h"

#include <ferrule/compiler.h>

typedef struct {
  fr_targets targets;              // in a copy there is at least one
  fr_dtype precision, weight_type; // as in fr_machine
  fr_import_options import;
  fr_state_options state;
  fr_share share;
  fr_outside_weights outside;
  const char *dump; // a folder, or NULL
  bool uses_cache;
  const char *spelled; // every setting so far as text, or NULL
} fr_settings;

// A copy that lives in `arena`. `options` may be NULL.
fr_settings fr_copy_settings(fr_arena *arena, const fr_options *options);

#endif
