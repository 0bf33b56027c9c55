// inputs.h: gives a model's inputs their shapes, from what the file declares and the user pins.
#ifndef FR_IMPORT_INPUTS_H
#define FR_IMPORT_INPUTS_H

#include "import/import.h"
#include "import/problems.h"

typedef struct {
  const char *name;
  int rank; // negative if the file does not say
  struct {
    int64_t value;    // negative if the size is dynamic
    const char *name; // dynamic sizes of one name are equal; may be empty
  } sizes[FR_MAX_RANK];
} fr_declared_input;

// Returns a shape for each input. Its rank is negative where a problem leaves it unknown.
const fr_shape *fr_shape_inputs(fr_program *program, const fr_declared_input *inputs, int count,
                                const fr_import_options *options, fr_problems *problems);

// For a model of several functions: the pins that name something in these inputs, or all if
// `takes_all`, which it notes in `taken`. The second files a problem for each that no function
// took.
fr_import_options fr_take_pins(fr_arena *arena, const fr_import_options *options,
                               const fr_declared_input *inputs, int count, bool takes_all,
                               fr_map *taken);
void fr_check_pins_taken(const fr_import_options *options, const fr_map *taken,
                         fr_problems *problems);

#endif
