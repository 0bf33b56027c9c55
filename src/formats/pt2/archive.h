// archive.h: a .pt2 archive, as torch.export.save has written it since PyTorch 2.7: the program as
// JSON, and its weights and constants by name.
#ifndef FR_FORMATS_PT2_ARCHIVE_H
#define FR_FORMATS_PT2_ARCHIVE_H

#include "base/dtype.h"
#include "base/file.h"
#include "base/map.h"
#include "base/vec.h"

#include <jansson.h>

typedef struct {
  const char *name; // as in torch.float32
  const char *storage_class;
  int in_c10, in_schema; // its number in PyTorch's operators, and in the JSON
  fr_dtype dtype;        // 0 if Ferrule lacks it
} fr_pt2_type;

// The type with this number in the JSON. An unknown number gives one with no `dtype`.
const fr_pt2_type *fr_pt2_type_numbered(int64_t number);

// Sizes, strides and the offset count elements, and have not been checked against the storage.
typedef struct {
  const char *refusal; // why it cannot be read, or NULL
  const fr_pt2_type *type;
  FR_VEC(int64_t) sizes, strides;
  int64_t offset;
  fr_bytes storage; // inside the file, unless it is compressed there
} fr_pt2_tensor;

// One of the archive's programs. Of two programs, the tensors of one name and with the same bytes
// have one storage.
typedef struct fr_pt2_archive {
  const struct fr_pt2_archive *next;
  const char *name; // "model", unless the archive was made to hold several
  const json_t *program;
  fr_map tensors; // by the name in the module, as "layer.0.weight"
} fr_pt2_archive;

bool fr_looks_like_zip(fr_bytes file);
// Everything lasts as long as the arena and the file.
fr_status fr_read_pt2(fr_arena *arena, fr_bytes file, const char *name, fr_pt2_archive *archive,
                      fr_report *report);

// Any JSON value, which lasts as long as the arena, or NULL. `error` may be NULL.
const json_t *fr_parse_json(fr_arena *arena, fr_bytes text, json_error_t *error);
// Follows keys through nested objects, as in "graph_module.graph". NULL gives NULL, as does a key
// that is missing.
const json_t *fr_json_at(const json_t *json, const char *path);
// The string there, or "".
const char *fr_json_text(const json_t *json, const char *path);

#endif
