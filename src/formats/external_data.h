// external_data.h: finds and maps the files that a model names, and no file outside its folder.
#ifndef FR_FORMATS_EXTERNAL_DATA_H
#define FR_FORMATS_EXTERNAL_DATA_H

#include "base/file.h"
#include "base/map.h"

// Start with the first two fields set and the rest zero.
typedef struct {
  fr_arena *arena;
  const char *model_path;
  fr_map mapped;  // by location, so that the model alone decides which mapping is which
  fr_map counted; // real paths: a file adds to the budget once, however many names it has
} fr_external_files;

// Maps the file at `location`, which is relative to the model's folder, unless it is mapped
// already. Links are followed if they stay in that folder or, as in a model hub's cache, lead to
// the folder that the model's own link leads to.
fr_status fr_map_external(fr_external_files *files, const char *location, fr_bytes *bytes,
                          fr_report *report);

#endif
