// verify.h: the verifier's findings, for the parser to place in its text.
#ifndef FR_GRAPH_VERIFY_H
#define FR_GRAPH_VERIFY_H

#include "graph/graph.h"

typedef struct {
  const char *problem; // NULL if there is none
  fr_value node;       // NULL for a fault of the function as a whole
  const fr_function *function;
} fr_fault;

// The first rule that the program breaks.
fr_fault fr_find_fault(const fr_program *program);

#endif
