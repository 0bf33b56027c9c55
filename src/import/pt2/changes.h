// changes.h: what a model changes in place. An input becomes mutable, and a buffer becomes state.
// Only walking the graph shows which buffers those are, so it is walked again once it finds one.
#ifndef FR_IMPORT_PT2_CHANGES_H
#define FR_IMPORT_PT2_CHANGES_H

#include "import/pt2/walk.h"

// State whose first value the start function must write.
typedef struct {
  const fr_state *state;
  const fr_pt2_archive *archive;
  const json_t *spec;
} fr_pt2_late_state;

// Zero it to start.
typedef struct {
  fr_map changed; // the storages that any program is known to change, by their keys
  // Of the present round of walks, one for each program:
  fr_map states, state_names;
  FR_VEC(fr_pt2_late_state) late_states;
  // Of the present walk. The caller sets `archive`. The others have an item for each input.
  const fr_pt2_archive *archive;
  const fr_aten_value *inputs;
  struct fr_pt2_watch *watches;
} fr_pt2_changes;

// Before a walk: has the buffers that are known to change read from state.
void fr_watch_pt2_inputs(fr_pt2_importer *importer, fr_pt2_changes *changes,
                         const fr_aten_value *inputs);
// After it: writes back what changed. Returns false if every graph must be walked again.
bool fr_keep_pt2_changes(fr_pt2_importer *importer, fr_pt2_changes *changes, fr_aten_value outputs);

// Builds the body of the start function.
void fr_write_pt2_late_states(fr_pt2_importer *importer, const fr_pt2_changes *changes);

#endif
