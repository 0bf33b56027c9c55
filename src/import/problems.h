// problems.h: gathers what is wrong with a model, so that one run reports each kind of fault once.
#ifndef FR_IMPORT_PROBLEMS_H
#define FR_IMPORT_PROBLEMS_H

#include "graph/graph.h"

typedef struct {
  fr_status status;
  const char *message;  // problems with the same message are of one kind
  const char *place;    // "vit.onnx: node 12"
  const char *operands; // these three may be NULL: "f32[2,3], i64[]"
  const char *scope;
  const char *hint;
} fr_problem;

// Start with the first two fields set and the rest zero.
typedef struct {
  fr_arena *arena;
  const char *file; // left out of all places of a kind but the first
  FR_VEC(struct fr_problem_kind *) kinds;
  fr_map by_message;
} fr_problems;

void fr_add_problem(fr_problems *problems, fr_problem problem);
// Adds the first case of each kind in `others`.
void fr_add_problems(fr_problems *problems, const fr_problems *others);

// Adds one error for each kind. Returns FR_OK if there is none, and otherwise the gravest status:
// a model that is invalid is not merely unsupported.
fr_status fr_report_problems(const fr_problems *problems, fr_report *report);

#endif
