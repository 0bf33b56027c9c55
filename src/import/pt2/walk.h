// walk.h: runs the nodes of an exported graph in order, each through the table of ATen ops.
#ifndef FR_IMPORT_PT2_WALK_H
#define FR_IMPORT_PT2_WALK_H

#include "formats/pt2/archive.h"
#include "import/aten/aten.h"
#include "import/outside.h"

typedef struct {
  fr_builder *b;
  fr_problems problems;
  int node_count;
  bool is_autocasting;
  fr_map laid_out; // the tensors whose order in memory is settled

  fr_outside_weights *outside; // may be NULL
  fr_map outside_keys;         // by a weight's name, if it comes from there: what stands for it
  FR_VEC(const char *) kept_weights; // those of the state dict that the parameters lack
  bool has_others;                   // the archive has several programs
  fr_map taken_pins;
} fr_pt2_importer;

// Files a problem of the file as a whole, and returns poison.
fr_aten_value fr_pt2_complain(fr_pt2_importer *importer, fr_status status, const char *hint,
                              const char *format, ...) FR_PRINTF(4, 5);

// Files the builder's failure, if there is one, and gives `value` otherwise.
fr_aten_value fr_pt2_checked(fr_pt2_importer *importer, const char *role, const char *name,
                             fr_aten_value value);
// Gives 0 after rejecting a type that Ferrule lacks.
fr_dtype fr_pt2_dtype(fr_builder *b, const fr_pt2_type *type);

// Of the innermost module that a node of the JSON was traced in, or "".
const char *fr_pt2_module_path(fr_arena *arena, const json_t *node);

// The name that an argument of the JSON gives to a value, or "" if it is a constant.
const char *fr_pt2_name_in(const json_t *argument);

// Takes a value for each of the graph's inputs, and returns a list of its outputs.
fr_aten_value fr_walk_pt2_graph(fr_pt2_importer *importer, const json_t *graph,
                                const fr_aten_value *inputs);

#endif
