// random_graph.h: small random graphs of every primitive, and inputs for them.
#ifndef FR_TESTS_RANDOM_GRAPH_H
#define FR_TESTS_RANDOM_GRAPH_H

#include "graph/graph.h"

enum { FR_RANDOM_CALLS = 2, FR_RANDOM_SYMBOLS = 3, FR_USUAL_STEPS = 12 };

typedef struct {
  fr_program *program;                // one function, not simplified
  fr_tensor *inputs[FR_RANDOM_CALLS]; // dynamic sizes differ from call to call
} fr_random_graph;

// The graph of fewer steps from the same seed is the start of that of more. It returns each value
// that nothing else uses, or with `only_last` that of the last step alone.
fr_random_graph fr_make_random_graph(fr_arena *arena, uint64_t seed, int steps, bool only_last);
// Random inputs for IR text, whose dynamic sizes are called a, b and c. The program is NULL if the
// text is refused.
fr_random_graph fr_read_random_graph(fr_arena *arena, const char *text,
                                     const int64_t sizes[FR_RANDOM_CALLS][FR_RANDOM_SYMBOLS]);

#endif
