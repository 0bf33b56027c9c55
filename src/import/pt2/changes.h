// changes.h: what a model changes in place. An input becomes mutable, and a buffer becomes state.
// Only walking the graph shows which buffers those are, so it is walked again once it finds one.
#ifndef FR_IMPORT_PT2_CHANGES_H
#define FR_IMPORT_PT2_CHANGES_H

#include "import/pt2/walk.h"

// Set `archive`, and zero the rest before the first walk.
typedef struct {
  const fr_pt2_archive *archive;
  fr_map changed; // the storages known to change, by their data
  // Of the present walk, for each of the graph's inputs:
  const fr_aten_value *inputs;
  struct fr_pt2_watch *watches;
} fr_pt2_changes;

// Before a walk: has the buffers that are known to change read from state.
void fr_watch_pt2_inputs(fr_pt2_importer *importer, fr_pt2_changes *changes,
                         const fr_aten_value *inputs);
// After it: writes back what changed. Returns false if the graph must be walked again.
bool fr_keep_pt2_changes(fr_pt2_importer *importer, fr_pt2_changes *changes, fr_aten_value outputs);

#endif
