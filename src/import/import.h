// import.h: turns a model file, whose format is known by its content, into functions of a program.
#ifndef FR_IMPORT_IMPORT_H
#define FR_IMPORT_IMPORT_H

#include "base/file.h"
#include "import/outside.h"

// Gives a value to the dynamic size that the model calls `name`.
typedef struct {
  const char *name;
  int64_t value;
} fr_pinned_size;

// Gives a static shape to the input that the model calls `input`.
typedef struct {
  const char *input;
  int rank;
  int64_t sizes[FR_MAX_RANK];
} fr_pinned_shape;

// Zero it for the defaults.
typedef struct {
  FR_VEC(fr_pinned_size) sizes;
  FR_VEC(fr_pinned_shape) shapes;
  fr_outside_weights *outside; // may be NULL
  fr_map least_sizes;          // fr_import fills it in for itself; see least_sizes.h
} fr_import_options;

// Adds the model's functions to `program` ("main" for ONNX), or reports every problem in it.
// `name` stands for the file in messages, and external data is looked for beside it. Constants
// point into `file`, which must last as long as the program. A pin that names nothing or that
// contradicts the model is FR_INVALID. Call it inside fr_arena_run on the program's arena.
fr_status fr_import(fr_program *program, fr_bytes file, const char *name,
                    const fr_import_options *options, fr_report *report);

#endif
