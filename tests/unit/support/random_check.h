// random_check.h: compiles a random graph, calls it, and holds it to the reference.
#ifndef FR_TESTS_RANDOM_CHECK_H
#define FR_TESTS_RANDOM_CHECK_H

#include "random_graph.h"

enum { FR_USUAL_SEEDS = 200 };

typedef struct {
  const char *target;    // NULL for each processor's target that runs here, in turn
  const char *precision; // NULL for f32, and now and then a narrow one
  int most_steps;        // 0 for FR_USUAL_STEPS
} fr_random_settings;

// The settings with everything that the seed decides filled in; `most_steps` becomes its steps.
fr_random_settings fr_settle_seed(fr_random_settings settings, uint64_t seed);

// Returns NULL, or says what is wrong. The target and the precision are given.
const char *fr_check_graph(fr_arena *arena, fr_random_graph graph, fr_random_settings settings);

// What has been checked so far in this process.
typedef struct {
  uint64_t elements, tight_elements; // of results; those whose bound is 1% or less
  uint64_t launches;                 // that were judged on their own inputs
  uint64_t calls, failed_calls;      // the latter as they should
} fr_random_totals;
fr_random_totals fr_totals_checked(void);

#endif
