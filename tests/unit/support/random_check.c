// random_check.c: each launch is judged on the inputs that it had, and then each result against the
// graph as it was written, which covers the passes and the memory plan.
#include "random_check.h"

#include "base/report.h"
#include "compiled.h"
#include "compiler/pipeline.h"
#include "graph/text.h"
#include "reference/reference.h"
#include "reference/scalar.h"
#include "verify/error_bounds.h"
#include "verify/watch.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static fr_random_totals totals;

fr_random_totals fr_totals_checked(void) { return totals; }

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

// ---- Comparing. Each function that gives a string gives NULL, or says what is wrong.

// A compiled graph under test.
typedef struct {
  fr_arena *arena;
  const fr_program *program;
  const fr_function *function;
  fr_dtype precision;
  const fr_program *with_bounds; // made when it is first needed
  fr_context *contexts[2];       // of one thread and of two
  fr_watch *watch;               // on the first, or NULL
} subject;

// One call, and what the reference makes of it.
typedef struct {
  const fr_tensor *inputs;
  fr_status status;
  fr_tensor *expected;     // tied results too
  const fr_tensor *bounds; // made when they are first needed
} trial;

static double as_real(fr_dtype dtype, fr_wide x) { return fr_wide_cast(dtype, FR_F64, x).real; }

static bool is_within(fr_dtype dtype, fr_wide found, fr_wide expected, double bound) {
  if (!fr_is_float(dtype) && bound == 0) return found.integer == expected.integer;
  double x = as_real(dtype, found), y = as_real(dtype, expected);
  return x == y || (isnan(x) && isnan(y)) || fabs(x - y) <= bound;
}

static bool same_bytes(const fr_tensor *a, const fr_tensor *b, size_t bytes) {
  return !bytes || memcmp(a->data, b->data, bytes) == 0;
}

static const double *bounds_of(subject *s, trial *t, int result) {
  if (!s->with_bounds) s->with_bounds = fr_with_error_bounds(s->program, s->precision);
  if (!t->bounds) t->bounds = fr_reference_results(s->arena, s->with_bounds, t->inputs, NULL);
  assert_non_null(t->bounds);
  return t->bounds[s->function->body->results.count + result].data;
}

static const char *compare(subject *s, trial *t, int result, const fr_tensor *found) {
  const fr_tensor *expected = &t->expected[result];
  fr_dtype dtype = expected->dtype;
  if (found->dtype != dtype || found->rank != expected->rank) return "its type differs";
  for (int k = 0; k < found->rank; k++)
    if (found->shape[k] != expected->shape[k]) return "its shape differs";
  size_t width = fr_dtype_size(dtype), count = expected->bytes / width;
  totals.elements += count;
  if (same_bytes(found, expected, expected->bytes)) {
    totals.tight_elements += count;
    return NULL;
  }
  const double *bounds = bounds_of(s, t, result);
  for (size_t i = 0; i < count; i++) {
    fr_wide x = fr_wide_load(dtype, (const char *)found->data + i * width);
    fr_wide y = fr_wide_load(dtype, (const char *)expected->data + i * width);
    if (dtype == FR_BOOL && ((const unsigned char *)found->data)[i] > 1)
      return "a bool is not 0 or 1";
    totals.tight_elements += bounds[i] <= 0.01 * fmax(1, fabs(as_real(dtype, y)));
    if (isfinite(bounds[i]) && !is_within(dtype, x, y, bounds[i]))
      return fr_format(s->arena, "element %zu is %.17g, not %.17g within %.3g", i,
                       as_real(dtype, x), as_real(dtype, y), bounds[i]);
  }
  return NULL;
}

// ---- Calling

// The first context writes to fenced results, and the second to its own. The inputs that are
// updated follow the results.
static fr_status call(const subject *s, int context, const trial *t, fr_tensor *results,
                      fr_report *report) {
  bool at_end = context == 0;
  int input_count = fr_input_count(s->function), result_count = fr_output_count(s->function);
  fr_tensor *inputs = FR_NEW(s->arena, fr_tensor, input_count);
  for (int i = 0; i < input_count; i++) inputs[i] = fenced(s->arena, t->inputs[i], at_end);
  for (int i = 0; i < result_count && t->status == FR_OK && at_end; i++) {
    results[i] = fenced(s->arena, t->expected[i], at_end);
    memset(results[i].data, 0xa5, results[i].bytes);
  }
  fr_status status = fr_call(s->contexts[context], 0, inputs, (size_t)input_count, results,
                             (size_t)result_count, report);
  for (int i = 0; i < input_count; i++) {
    const fr_tie *tie = fr_tie_of(s->function, i);
    if (tie)
      results[tie->result] = inputs[i];
    else if (!same_bytes(&inputs[i], &t->inputs[i], inputs[i].bytes))
      return fr_fail(report, FR_INTERNAL, "", "input %d was overwritten", i);
  }
  return status;
}

static const char *check_call(subject *s, const fr_tensor *inputs) {
  int count = s->function->body->results.count;
  trial t = {inputs, .expected = FR_NEW(s->arena, fr_tensor, count)};
  t.status = fr_reference_run(s->program, 0, inputs, t.expected, s->arena, NULL);
  assert_true(t.status == FR_OK || t.status == FR_INVALID);
  fr_report *report = fr_test_report(s->arena);
  fr_tensor *results[2];
  fr_status statuses[2];
  for (int i = 0; i < 2; i++) {
    results[i] = FR_NEW(s->arena, fr_tensor, count);
    statuses[i] = call(s, i, &t, results[i], report);
    if (s->watch && s->watch->detail)
      return fr_format(s->arena, "launch %zu: %s", s->watch->launch, s->watch->detail);
    // Where the reference fails, compiled code may never need the element that made it fail.
    if (statuses[i] != FR_OK && statuses[i] != t.status) return fr_report_text(report);
  }
  if (statuses[0] != statuses[1]) return "only one of one thread and two fails";
  totals.calls++;
  totals.failed_calls += statuses[0] != FR_OK;
  for (int i = 0; i < count && t.status == FR_OK; i++) {
    const char *problem = compare(s, &t, i, &results[0][i]);
    if (!problem && !same_bytes(&results[0][i], &results[1][i], t.expected[i].bytes))
      problem = "one thread and two disagree";
    if (problem) return fr_format(s->arena, "result %d: %s", i, problem);
  }
  return NULL;
}

// ---- Compiling

static void destroy_options(void *options) { fr_options_destroy(options); }
static void close_model(void *model) { fr_model_close(model); }
static void destroy_module(void *module) { fr_module_destroy(module); }
static void free_arena(void *arena) { fr_arena_free(arena); }

static bool is_for_a_processor(const char *target) {
  return strcmp(target, "host") == 0 || strstr(target, "x86-64") == target ||
         strstr(target, "aarch64") == target;
}

static fr_model *open_model(subject *s, fr_random_settings settings, fr_report *report) {
  const char *text = fr_program_text(s->program, true);
  fr_options *options = fr_options_create();
  fr_arena_defer(s->arena, destroy_options, options);
  fr_model *model;
  if (fr_options_set(options, "target", settings.target, report) != FR_OK ||
      fr_options_set(options, "precision", settings.precision, report) != FR_OK ||
      fr_model_open_memory(text, strlen(text), "test", options, &model, report) != FR_OK)
    return NULL;
  fr_arena_defer(s->arena, close_model, model);
  s->precision = model->settings.precision;
  return model;
}

// Only a processor's launches can be watched, since a device's buffers have no addresses.
static const fr_module *compile(subject *s, fr_random_settings settings, fr_report *report) {
  fr_model *model = open_model(s, settings, report);
  fr_compiled *compiled = FR_NEW(s->arena, fr_compiled, 1);
  if (!model) return NULL;
  if (!is_for_a_processor(settings.target)) {
    if (fr_model_compile(model, &compiled->module, report) != FR_OK) return NULL;
    fr_arena_defer(s->arena, destroy_module, compiled->module);
    return compiled->module;
  }
  if (fr_compile_program(model, model->program, false, compiled, report) != FR_OK) return NULL;
  s->watch = FR_NEW(s->arena, fr_watch, 1);
  *s->watch = (fr_watch){compiled->program, &compiled->plan, .report = report};
  fr_arena_defer(s->arena, free_arena, &s->watch->arena);
  return compiled->module;
}

static const char *describe_sizes(fr_arena *arena, const fr_tensor *input) {
  fr_text text = {.arena = arena};
  for (int k = 0; k < input->rank; k++) fr_print(&text, " %" PRId64, input->shape[k]);
  return fr_text_string(&text);
}

static bool fails_every_call(fr_arena *arena, fr_random_graph graph) {
  for (int i = 0; i < FR_RANDOM_CALLS; i++)
    if (fr_reference_results(arena, graph.program, graph.inputs[i], NULL)) return false;
  return true;
}

// What depends on constants alone is computed while compiling, and fails there.
static bool is_about_data(fr_report *report) {
  const char *text = fr_report_text(report);
  return strstr(text, "an index is out of range") || strstr(text, "division by zero");
}

const char *fr_check_graph(fr_arena *arena, fr_random_graph graph, fr_random_settings settings) {
  subject s = {arena, graph.program, .function = graph.program->functions.items};
  fr_report *report = fr_test_report(arena);
  const fr_module *module = compile(&s, settings, report);
  if (!module && fails_every_call(arena, graph) && is_about_data(report)) return NULL;
  if (!module || fr_report_count(report)) return fr_report_text(report);
  for (int i = 0; i < 2; i++) {
    s.contexts[i] = fr_test_context(arena, module, 1 + i);
    if (!s.contexts[i]) return "this machine cannot run the target";
  }
  if (s.watch) fr_watch_context(s.watch, s.contexts[0]);
  for (int i = 0; i < FR_RANDOM_CALLS; i++) {
    const char *problem = check_call(&s, graph.inputs[i]);
    if (problem && !fr_input_count(s.function)) return problem;
    if (problem)
      return fr_format(arena, "with a first input of sizes%s, %s",
                       describe_sizes(arena, graph.inputs[i]), problem);
  }
  if (s.watch) totals.launches += s.watch->launches;
  return NULL;
}

// ---- What a seed decides besides its graph

static bool runs_here(const char *target) {
  const char *text = "ferrule ir 1; function main(%x: f32[]) { %y = neg %x; return %y }";
  fr_arena arena = {0};
  const fr_module *module = fr_test_module(&arena, text, target, NULL);
  bool runs = module && fr_test_context(&arena, module, 1);
  fr_arena_free(&arena);
  return runs;
}

static const char *target_in_turn(uint64_t turn) {
  enum { MOST_TARGETS = 16 };
  static const char *usable[MOST_TARGETS] = {"host"};
  static size_t count;
  for (size_t i = 0, is_first = !count; is_first && fr_target_name(i); i++)
    if (count < MOST_TARGETS && is_for_a_processor(fr_target_name(i)) &&
        runs_here(fr_target_name(i)))
      usable[count++] = fr_target_name(i);
  count += !count;
  return usable[turn % count];
}

// Each choice has a period of its own, so that every combination comes up. Short graphs are
// commoner than long ones, since most faults need only a few ops.
fr_random_settings fr_settle_seed(fr_random_settings settings, uint64_t seed) {
  uint64_t most = settings.most_steps ? (uint64_t)settings.most_steps : FR_USUAL_STEPS;
  uint64_t first = seed % most, second = seed % (most + 1);
  settings.most_steps = 1 + (int)(first < second ? first : second);
  if (!settings.target) settings.target = target_in_turn(seed % 251);
  if (!settings.precision)
    settings.precision = seed % 17 == 3 ? "bf16" : seed % 17 == 11 ? "f16" : "f32";
  return settings;
}
