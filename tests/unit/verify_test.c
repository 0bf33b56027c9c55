// verify_test.c: on random graphs, verify raises no false alarm, and a reduced case reads back and
// gives the results that it was saved with. `verify_test FIRST COUNT` tries other seeds.
#include "support/compiled.h"

#include "graph/text.h"
#include "support/random_graph.h"
#include "verify/judge.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { USUAL_SEEDS = 36 };

static void close_model(void *model) { fr_model_close(model); }

// Every third part fails, so the search ends somewhere in the middle of the graph.
static bool fails_now_and_then(void *trials, fr_model *part, const fr_tensor *inputs,
                               size_t count) {
  (void)part, (void)inputs, (void)count;
  return (*(int *)trials)++ % 3 == 0;
}

static void check_case(fr_arena *arena, const fr_case *reduced) {
  fr_report *report = fr_test_report(arena);
  const fr_module *module = fr_test_module(arena, reduced->text, "reference", report);
  if (!module) fail_msg("%s%s", fr_report_text(report), reduced->text);
  fr_tensor *results = FR_NEW(arena, fr_tensor, reduced->result_count);
  if (fr_call(fr_test_context(arena, module, 1), 0, reduced->inputs, reduced->input_count, results,
              reduced->result_count, report) != FR_OK)
    fail_msg("%s%s", fr_report_text(report), reduced->text);
  for (size_t i = 0; i < reduced->result_count; i++)
    assert_null(fr_compare_tensors(arena, &results[i], &reduced->results[i], NULL, 0).detail);
}

static void check_seed(const void *row, fr_arena *arena) {
  uint64_t seed = ((const fr_seed_row *)row)->seed;
  fr_random_graph graph =
      fr_make_random_graph(arena, seed, 1 + (int)(seed % FR_USUAL_STEPS), false);
  const char *text = fr_program_text(graph.program, true);
  const fr_tensor *inputs = graph.inputs[0];
  size_t count = (size_t)graph.program->functions.items[0].body->parameters.count;
  if (!fr_reference_results(arena, graph.program, inputs, NULL)) return; // a run-time check fails

  fr_report *report = fr_test_report(arena);
  fr_model *model;
  assert_int_equal(fr_model_open_memory(text, strlen(text), "test", NULL, &model, report), FR_OK);
  fr_arena_defer(arena, close_model, model);
  const fr_verdict *verdict;
  assert_int_equal(fr_model_verify(model, 0, inputs, count, 1U << 20, &verdict, NULL),
                   FR_UNSUPPORTED);
  if (fr_model_verify(model, 0, inputs, count, 0, &verdict, report) != FR_OK ||
      verdict->outcome == FR_DIFFERS)
    fail_msg("%s%s", fr_report_text(report), fr_program_text(graph.program, false));
  const fr_case *reduced;
  assert_int_equal(
      fr_model_reduce(model, 0, inputs, count, fails_now_and_then, &(int){0}, &reduced, report),
      FR_OK);
  if (reduced) check_case(arena, reduced);
}

int main(int argc, char **argv) {
  uint64_t first = argc > 1 ? strtoull(argv[1], NULL, 0) : 0;
  size_t count = argc > 2 ? strtoull(argv[2], NULL, 0) : argc > 1 ? 1 : USUAL_SEEDS;
  int failures = fr_run_seeds(first, count, check_seed);
  return failures != 0;
}
