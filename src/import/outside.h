// outside.h: weights that a model only names. One that the parameters have becomes a constant in
// their mapping, and any other waits for the module to be loaded.
#ifndef FR_IMPORT_OUTSIDE_H
#define FR_IMPORT_OUTSIDE_H

#include "graph/builder.h"
#include "tensorio/parameters.h"

// Start with the first two fields set and the rest zero.
typedef struct {
  const fr_parameters *parameters; // may be NULL
  bool stay_outside;               // the parameters then give only the types of storage

  FR_VEC(fr_wanted_tensor) wanted; // all that the model has named, each once
  fr_map constants;                // the data of those, by name and type
  // What the program has from the parameters, for the cache to know it by.
  FR_VEC(const char *) taken_names;
  fr_files taken_data;
} fr_outside_weights;

// These two take a static shape, and NULL for a model that is given no parameters.
bool fr_is_among_parameters(fr_builder *b, const fr_outside_weights *weights, fr_outside name,
                            fr_dtype dtype, const fr_shape *shape);
fr_value fr_named_weight(fr_builder *b, fr_outside_weights *weights, fr_outside name,
                         fr_dtype dtype, const fr_shape *shape);

// Of an FR_OUTSIDE node.
fr_wanted_tensor fr_wanted_by(fr_arena *arena, fr_value node);
// The FR_OUTSIDE nodes of a program, each weight once.
fr_values fr_list_outside_weights(const fr_program *program);

// If there are parameters, names each weight that they lack or that does not fit. A program that
// `is_whole` needs only the weights that it uses.
fr_status fr_check_outside_weights(const fr_program *program, const fr_outside_weights *weights,
                                   bool is_whole, const char *place, fr_report *report);

#endif
