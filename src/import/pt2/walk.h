// walk.h: runs the nodes of an exported graph in order, each through the table of ATen ops.
#ifndef FR_IMPORT_PT2_WALK_H
#define FR_IMPORT_PT2_WALK_H

#include "formats/pt2/archive.h"
#include "import/aten/aten.h"

typedef struct {
  fr_builder *b;
  fr_problems problems;
  int node_count;
  bool is_autocasting;
  fr_map laid_out; // the tensors whose order in memory is settled
} fr_pt2_importer;

// Files a problem of the file as a whole, and returns poison.
fr_aten_value fr_pt2_complain(fr_pt2_importer *importer, fr_status status, const char *hint,
                              const char *format, ...) FR_PRINTF(4, 5);

// The name that an argument of the JSON gives to a value, or "" if it is a constant.
const char *fr_pt2_name_in(const json_t *argument);

// Takes a value for each of the graph's inputs, and returns a list of its outputs.
fr_aten_value fr_walk_pt2_graph(fr_pt2_importer *importer, const json_t *graph,
                                const fr_aten_value *inputs);

#endif
