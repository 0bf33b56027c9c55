// random_graph_test.c: compiled code against the reference, on small random graphs.
// A graph that fails is cut down and printed. docs/debugging.md describes the arguments.
#include "support/rows.h"

#include "graph/text.h"
#include "support/random_check.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static fr_random_settings given;
static bool is_quick, shows_graphs;

// LLVM takes most of the time, and a third as much without its optimising code generator. The
// types are those of LLVMCreateTargetMachine, where 0 is LLVMCodeGenLevelNone.
typedef void *target_maker(void *target, const char *triple, const char *processor,
                           const char *features, int level, int relocation, int code_model);
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names.
target_maker __real_LLVMCreateTargetMachine, __wrap_LLVMCreateTargetMachine;
void *__wrap_LLVMCreateTargetMachine(void *target, const char *triple, const char *processor,
                                     const char *features, int level, int relocation,
                                     int code_model) {
  return __real_LLVMCreateTargetMachine(target, triple, processor, features, is_quick ? 0 : level,
                                        relocation, code_model);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static void print_graph(fr_random_graph graph, fr_random_settings settings, const char *problem) {
  (void)fprintf(stderr, "--target=%s --precision=%s: %s\n%s", settings.target, settings.precision,
                problem, fr_program_text(graph.program, shows_graphs));
}

static void fail_on(fr_random_graph graph, fr_random_settings settings, const char *problem) {
  print_graph(graph, settings, problem);
  fail();
}

static void check_seed(const void *row, fr_arena *arena) {
  uint64_t seed = ((const fr_seed_row *)row)->seed;
  fr_random_settings settings = fr_settle_seed(given, seed);
  fr_random_graph graph = fr_make_random_graph(arena, seed, settings.most_steps, false);
  if (shows_graphs) print_graph(graph, settings, "");
  const char *problem = fr_check_graph(arena, graph, settings);
  for (int shorter = 2; problem && shorter <= 2 * settings.most_steps; shorter++) {
    fr_random_graph part = fr_make_random_graph(arena, seed, shorter / 2, shorter % 2 == 0);
    const char *same_problem = fr_check_graph(arena, part, settings);
    if (same_problem) fail_on(part, settings, same_problem);
  }
  if (problem) fail_on(graph, settings, problem);
}

// ---- Graphs that once found faults

typedef struct {
  const char *name;
  int64_t sizes[FR_RANDOM_CALLS][FR_RANDOM_SYMBOLS];
  const char *parameters, *body;
  const char *target; // NULL for the host
} past_fault;

#include "random_faults.h"

static void check_past_fault(const void *row, fr_arena *arena) {
  const past_fault *fault = row;
  const char *text =
      fr_format(arena, "ferrule ir 1\nfunction main(%s) {\n%s\n}", fault->parameters, fault->body);
  fr_random_graph graph = fr_read_random_graph(arena, text, fault->sizes);
  assert_non_null(graph.program);
  fr_random_settings settings = given;
  if (!settings.target) settings.target = fault->target ? fault->target : "host";
  settings = fr_settle_seed(settings, 0);
  const char *problem = fr_check_graph(arena, graph, settings);
  if (problem) fail_on(graph, settings, problem);
}

// Bounds that allowed nearly anything, or calls that all failed, would let every graph pass.
static void most_elements_are_judged(fr_arena *arena) {
  (void)arena;
  fr_random_totals totals = fr_totals_checked();
  print_message("%" PRIu64 " of %" PRIu64 " elements were held to 1%% or better\n"
                "%" PRIu64 " launches were judged, and %" PRIu64 " of %" PRIu64 " calls failed\n",
                totals.tight_elements, totals.elements, totals.launches, totals.failed_calls,
                totals.calls);
  assert_true(totals.tight_elements >= totals.elements / 4 * 3);
  assert_true(totals.failed_calls <= totals.calls / 4);
}

static const char *value_of(const char *argument, const char *flag) {
  return strncmp(argument, flag, strlen(flag)) == 0 ? argument + strlen(flag) : NULL;
}

int main(int argc, char **argv) {
  uint64_t numbers[] = {0, FR_USUAL_SEEDS};
  size_t number_count = 0;
  for (int i = 1; i < argc; i++) {
    const char *target = value_of(argv[i], "--target="), *steps = value_of(argv[i], "--steps=");
    const char *precision = value_of(argv[i], "--precision=");
    if (target) {
      given.target = target;
    } else if (precision) {
      given.precision = precision;
    } else if (steps) {
      given.most_steps = abs((int)strtol(steps, NULL, 10));
    } else if (strcmp(argv[i], "--quick") == 0) {
      is_quick = true;
    } else if (strcmp(argv[i], "--show") == 0) {
      shows_graphs = true;
    } else if (argv[i][0] >= '0' && argv[i][0] <= '9' && number_count < FR_COUNT(numbers)) {
      numbers[1] = 1;
      numbers[number_count++] = strtoull(argv[i], NULL, 0);
    } else {
      (void)fprintf(stderr,
                    "usage: %s [--target=NAME] [--precision=TYPE] [--steps=MOST] [--quick] "
                    "[--show] [FIRST [COUNT]]\n",
                    argv[0]);
      return 2;
    }
  }
  int failures = numbers[1] ? fr_run_seeds(numbers[0], numbers[1], check_seed) : 0;
  const fr_check checks[] = {FR_CHECK(most_elements_are_judged)};
  if (numbers[0] == 0 && numbers[1] != 1) failures += FR_RUN_ROWS(past_faults, check_past_fault);
  if (numbers[1] >= FR_USUAL_SEEDS) failures += FR_RUN_ROWS(checks, fr_run_check);
  return failures != 0;
}
