// random_graph_test.c: compiled code against the reference, on small random graphs.
// `random_graph_test FIRST COUNT` tries other seeds. A graph that fails is cut down and printed.
#include "support/compiled.h"

#include "base/report.h"
#include "graph/text.h"
#include "reference/reference.h"
#include "reference/scalar.h"
#include "support/random_graph.h"
#include "verify/error_bounds.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { USUAL_SEEDS = 200 };

static const char *const targets[] = {"x86-64-v3", "x86-64-v4", "x86-64-v4-on-v3"};

static uint64_t judged_elements, all_elements;

// ---- Memory that a kernel cannot overrun unnoticed

typedef struct {
  void *start;
  size_t length;
} mapping;

static void unmap(void *state) { munmap(((mapping *)state)->start, ((mapping *)state)->length); }

// A copy of the tensor that touches a forbidden page at its end, or else at its start.
static fr_tensor fenced(fr_arena *arena, fr_tensor tensor, bool at_end) {
  size_t page = (size_t)sysconf(_SC_PAGESIZE), inside = (tensor.bytes + page - 1) / page * page;
  mapping *pages = FR_NEW(arena, mapping, 1);
  pages->length = inside + 2 * page;
  pages->start = mmap(NULL, pages->length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  assert_ptr_not_equal(pages->start, MAP_FAILED);
  fr_arena_defer(arena, unmap, pages);
  char *first = (char *)pages->start + page;
  assert_int_equal(mprotect(first, inside, PROT_READ | PROT_WRITE), 0);
  tensor.data = memcpy(first + (at_end ? inside - tensor.bytes : 0), tensor.data, tensor.bytes);
  return tensor;
}

// ---- Comparing

static double as_real(fr_dtype dtype, fr_wide x) { return fr_wide_cast(dtype, FR_F64, x).real; }

static bool is_within(fr_dtype dtype, fr_wide found, fr_wide expected, double bound) {
  if (!fr_is_float(dtype) && bound == 0) return found.integer == expected.integer;
  double x = as_real(dtype, found), y = as_real(dtype, expected);
  return x == y || (isnan(x) && isnan(y)) || fabs(x - y) <= bound;
}

// Each of these returns NULL, or says what is wrong.

static const char *compare(fr_arena *arena, const fr_tensor *found, const fr_tensor *expected,
                           const double *bounds) {
  fr_dtype dtype = expected->dtype;
  if (found->dtype != dtype || found->rank != expected->rank) return "its type differs";
  for (int k = 0; k < found->rank; k++)
    if (found->shape[k] != expected->shape[k]) return "its shape differs";
  size_t width = fr_dtype_size(dtype);
  for (size_t i = 0; i < expected->bytes / width; i++) {
    fr_wide x = fr_wide_load(dtype, (const char *)found->data + i * width);
    fr_wide y = fr_wide_load(dtype, (const char *)expected->data + i * width);
    if (dtype == FR_BOOL && ((const unsigned char *)found->data)[i] > 1)
      return "a bool is not 0 or 1";
    all_elements++;
    judged_elements += bounds[i] <= 0.01 * fmax(1, fabs(as_real(dtype, y)));
    if (isfinite(bounds[i]) && !is_within(dtype, x, y, bounds[i]))
      return fr_format(arena, "element %zu is %.17g, not %.17g within %.3g", i, as_real(dtype, x),
                       as_real(dtype, y), bounds[i]);
  }
  return NULL;
}

// One call, and what the reference makes of it.
typedef struct {
  const fr_tensor *inputs;
  int input_count, result_count;
  fr_status status;
  fr_tensor *expected; // the results, and then their bounds
} trial;

static fr_status call(fr_arena *arena, fr_context *context, const trial *t, fr_tensor *results,
                      fr_report *report) {
  bool at_end = fr_context_threads(context) == 1;
  fr_tensor *inputs = FR_NEW(arena, fr_tensor, t->input_count);
  for (int i = 0; i < t->input_count; i++) inputs[i] = fenced(arena, t->inputs[i], at_end);
  for (int i = 0; i < t->result_count && t->status == FR_OK && at_end; i++) {
    results[i] = fenced(arena, t->expected[i], at_end);
    memset(results[i].data, 0xa5, results[i].bytes);
  }
  fr_status status =
      fr_call(context, 0, inputs, (size_t)t->input_count, results, (size_t)t->result_count, report);
  for (int i = 0; i < t->input_count; i++)
    if (memcmp(inputs[i].data, t->inputs[i].data, inputs[i].bytes) != 0)
      return fr_fail(report, FR_INTERNAL, "", "input %d was overwritten", i);
  return status;
}

static const char *check_call(fr_arena *arena, fr_context *const contexts[2], const trial *t) {
  fr_report *report = fr_test_report(arena);
  fr_tensor *results[2];
  for (int i = 0; i < 2; i++) {
    results[i] = FR_NEW(arena, fr_tensor, t->result_count);
    fr_status status = call(arena, contexts[i], t, results[i], report);
    // Where the reference fails, compiled code may never need the element that made it fail.
    if (status != FR_OK && status != t->status) return fr_report_text(report);
  }
  for (int i = 0; i < t->result_count && t->status == FR_OK; i++) {
    const char *problem =
        compare(arena, &results[0][i], &t->expected[i], t->expected[t->result_count + i].data);
    if (!problem && t->expected[i].bytes &&
        memcmp(results[0][i].data, results[1][i].data, t->expected[i].bytes) != 0)
      problem = "one thread and two disagree";
    if (problem) return fr_format(arena, "result %d: %s", i, problem);
  }
  return NULL;
}

static const char *describe_sizes(fr_arena *arena, const trial *t) {
  fr_text text = {.arena = arena};
  for (int k = 0; t->input_count && k < t->inputs[0].rank; k++)
    fr_print(&text, " %" PRId64, t->inputs[0].shape[k]);
  return fr_text_string(&text);
}

static const char *check_target(fr_arena *arena, const char *text, const char *target,
                                const trial *trials) {
  fr_report *report = fr_test_report(arena);
  const fr_module *module = fr_test_module(arena, text, target, report);
  if (!module) return fr_format(arena, "%s: %s", target, fr_report_text(report));
  fr_context *contexts[] = {fr_test_context(arena, module, 1), fr_test_context(arena, module, 2)};
  for (int i = 0; contexts[0] && i < FR_RANDOM_CALLS; i++) {
    const char *problem = check_call(arena, contexts, &trials[i]);
    if (problem)
      return fr_format(arena, "%s, first input of sizes%s: %s", target,
                       describe_sizes(arena, &trials[i]), problem);
  }
  return NULL;
}

static const char *check_graph(fr_arena *arena, fr_random_graph graph, const char *target) {
  const fr_region *body = graph.program->functions.items[0].body;
  const fr_program *oracle = fr_with_error_bounds(graph.program);
  assert_non_null(oracle);
  trial trials[FR_RANDOM_CALLS];
  for (int i = 0; i < FR_RANDOM_CALLS; i++) {
    trial *t = &trials[i];
    *t = (trial){graph.inputs[i], body->parameters.count, .result_count = body->results.count};
    t->expected = FR_NEW(arena, fr_tensor, 2 * t->result_count);
    t->status = fr_reference_run(oracle, 0, t->inputs, t->expected, arena, NULL);
    assert_true(t->status == FR_OK || t->status == FR_INVALID);
  }
  return check_target(arena, fr_program_text(graph.program, true), target, trials);
}

// ---- Seeds

static void fail_on(fr_random_graph graph, const char *problem) {
  (void)fprintf(stderr, "%s\n%s", problem, fr_program_text(graph.program, false));
  fail();
}

// The targets take turns, among those that this machine can run.
static const char *target_for(fr_arena *arena, uint64_t seed) {
  static const char *usable[FR_COUNT(targets)] = {"host"};
  static size_t count;
  const char *text = "ferrule ir 1; function main(%x: f32[]) { %y = neg %x; return %y }";
  for (size_t i = count ? FR_COUNT(targets) : 0; i < FR_COUNT(targets); i++) {
    const fr_module *module = fr_test_module(arena, text, targets[i], NULL);
    assert_non_null(module);
    if (fr_test_context(arena, module, 1)) usable[count++] = targets[i];
  }
  count += !count;
  return usable[seed / FR_MOST_RANDOM_STEPS % count];
}

static void check_seed(const void *row, fr_arena *arena) {
  uint64_t seed = ((const fr_seed_row *)row)->seed;
  int steps = 1 + (int)(seed % FR_MOST_RANDOM_STEPS);
  const char *target = target_for(arena, seed);
  fr_random_graph graph = fr_make_random_graph(arena, seed, steps, false);
  const char *problem = check_graph(arena, graph, target);
  for (int shorter = 2; problem && shorter <= 2 * steps; shorter++) {
    fr_random_graph part = fr_make_random_graph(arena, seed, shorter / 2, shorter % 2 == 0);
    const char *same_problem = check_graph(arena, part, target);
    if (same_problem) fail_on(part, same_problem);
  }
  if (problem) fail_on(graph, problem);
}

// These once found faults. They find them again only while the generator stays as it is.
static const fr_seed_row past_faults[] = {
    {"a reshape whose sizes are differences", 2535},
    {"a masked load of which half is masked off", 2730},
    {"bounds that take a long proof", 2074},
    {"attention weights that count as 0", 1429},
    {"the same, where attention is spelt out", 1480},
};

// Bounds that allowed nearly anything would let every graph pass.
static void most_elements_are_judged(fr_arena *arena) {
  (void)arena;
  print_message("%" PRIu64 " of %" PRIu64 " elements were held to 1%% or better\n", judged_elements,
                all_elements);
  assert_true(judged_elements >= all_elements / 4 * 3);
}

int main(int argc, char **argv) {
  uint64_t first = argc > 1 ? strtoull(argv[1], NULL, 0) : 0;
  size_t count = argc > 2 ? strtoull(argv[2], NULL, 0) : argc > 1 ? 1 : USUAL_SEEDS;
  int failures = fr_run_seeds(first, count, check_seed);
  const fr_check checks[] = {FR_CHECK(most_elements_are_judged)};
  if (argc == 1) failures += FR_RUN_ROWS(past_faults, check_seed);
  if (count >= USUAL_SEEDS) failures += FR_RUN_ROWS(checks, fr_run_check);
  return failures != 0;
}
