// debug.c: verifies and reduces a model, which both take the compiler, the runtime and the
// reference.
#include "base/report.h"
#include "compiler/pipeline.h"
#include "graph/text.h"
#include "passes/passes.h"
#include "runtime/context.h"
#include "verify/error_bounds.h"
#include "verify/shrink.h"
#include "verify/watch.h"

#include <string.h>

// How much more than one kernel's rounding a whole function may show before it is looked into.
enum { WHOLE_MARGIN = 32 };
enum { MOST_OPS_NAMED = 12 };

typedef struct {
  fr_model *model;
  size_t function;
  const fr_tensor *inputs;
  size_t input_count;
  fr_report *report;
  fr_program *program;   // of that function alone, as imported
  fr_tensor *parameters; // the inputs, and then the state as a new context has it
  // To verify:
  uint32_t checks;
  fr_verdict *verdict;
  // To reduce:
  fr_case_test *fails;
  void *state;
  const fr_case *reduced;
} inquiry;

static void release_module(void *module) { fr_module_destroy(module); }
static void release_context(void *context) { fr_context_destroy(context); }
static void release_arena(void *arena) { fr_arena_free(arena); }

static fr_status create_context(fr_model *model, const fr_module *module, int32_t threads,
                                fr_context **context, fr_report *report) {
  fr_context_options options = {sizeof options, .threads = threads};
  FR_TRY(fr_context_create(module, &options, context, report));
  fr_arena_defer(&model->arena, release_context, *context);
  return FR_OK;
}

// In a new context, or NULL for zeros.
static const void *first_value(const fr_context *context, const fr_state *state) {
  for (size_t i = 0; fr_context_state(context, i); i++)
    if (strcmp(fr_module_state(context->module, i)->name, state->name) == 0)
      return fr_context_state(context, i)->data;
  return NULL;
}

// Checks the inputs as a call would.
static fr_status begin(inquiry *q) {
  fr_arena *arena = &q->model->arena;
  if (q->model->settings.targets.count > 1)
    return fr_fail(q->report, FR_INVALID, "", "only one target can be examined at a time");
  if (q->function >= (size_t)q->model->program->functions.count)
    return fr_fail(q->report, FR_INVALID, q->model->name, "there is no function %zu", q->function);
  fr_module *module;
  fr_context *context;
  FR_TRY(fr_model_interpret(q->model, &module, q->report));
  fr_arena_defer(arena, release_module, module);
  FR_TRY(create_context(q->model, module, 1, &context, q->report));
  q->program = fr_only_function(arena, q->model->program, q->function);
  const fr_function *function = q->program->functions.items;
  fr_call_state call = {context,        module,    &module->tables.functions.items[q->function],
                        function->name, q->inputs, .report = q->report};
  FR_TRY(fr_call_check_inputs(&call, q->input_count));
  q->parameters = FR_NEW(arena, fr_tensor, function->body->parameters.count);
  for (int i = 0; i < function->body->parameters.count; i++) {
    const fr_tie *tie = fr_tie_of(function, i);
    const void *data = tie && tie->state ? first_value(context, tie->state) : q->inputs[i].data;
    fr_tensor *tensor = &q->parameters[i];
    if (tie && tie->state) {
      *tensor = fr_tensor_like(arena, &(fr_surroundings){0}, function->body->parameters.items[i]);
    } else {
      *tensor = q->inputs[i];
      tensor->bytes = context->input_bytes[i];
    }
    tensor->data = data ? (void *)data : FR_NEW(arena, char, tensor->bytes);
  }
  return FR_OK;
}

// ---- Naming the op

static const char *list_ops(fr_arena *arena, const fr_source_op *const *ops, int count) {
  fr_text text = {.arena = arena};
  for (int i = 0; i < count && i <= MOST_OPS_NAMED; i++)
    fr_print(&text, "%s%s", i ? ", " : "", i < MOST_OPS_NAMED ? ops[i]->op : "...");
  return fr_text_string(&text);
}

static bool differs_alone(inquiry *q, const fr_watch *watch, fr_value x) {
  fr_arena *arena = &q->model->arena;
  fr_excerpt excerpt = fr_excerpt_of(arena, &watch->around, &x, 1);
  fr_compiled compiled;
  fr_context *context;
  fr_tensor *found = FR_NEW(arena, fr_tensor, 1);
  return excerpt.program &&
         fr_compile_program(q->model, excerpt.program, true, &compiled, NULL) == FR_OK &&
         create_context(q->model, compiled.module, 0, &context, NULL) == FR_OK &&
         fr_call(context, 0, excerpt.inputs.items, (size_t)excerpt.inputs.count, found, 1, NULL) ==
             FR_OK &&
         fr_judge_excerpt(arena, &excerpt, found).wrong;
}

// Compiles the kernel again, cut off after each of its ops in turn. A fault that needs the whole
// kernel, or its place in memory, is laid to the op that decides the kernel's loops.
static fr_value first_to_differ(inquiry *q, const fr_watch *watch) {
  const fr_launch_site *site = &watch->plan->sites.items[watch->launch];
  const fr_group *group = site->group;
  FR_EACH (member, &group->members)
    if (!(*member)->is_fixed && (*member)->op != FR_VIEW && differs_alone(q, watch, *member))
      return *member;
  return group->anchor ? group->anchor : site->on_behalf;
}

static void report_finding(inquiry *q, const fr_watch *watch, const fr_module *module) {
  fr_arena *arena = &q->model->arena;
  fr_value x = watch->special ? watch->special : first_to_differ(q, watch);
  fr_origin origin = x->origin;
  const char *place = origin.count ? origin.ops[0]->place : q->model->name;
  const char *ops = origin.count ? list_ops(arena, origin.ops, origin.count) : fr_op_name(x->op);
  const fr_launch_info *launch = fr_module_launch(module, watch->launch);
  q->verdict->outcome = watch->special ? FR_NOT_FINITE : FR_DIFFERS;
  fr_fail(q->report, FR_INVALID, place, "%s %s%s\n  in launch %zu, of kernel %s: %s", ops,
          watch->special ? "yields " : "differs from the reference\n  ", watch->detail,
          watch->launch, fr_module_kernel(module, launch->kernel)->name, launch->sources);
}

// ---- The function as a whole, which shows what the passes and the memory plan did

// Describes the first result that is off, if any is. `expected` may have bounds after its values.
static const char *compare_results(const inquiry *q, const fr_tensor *found,
                                   const fr_tensor *expected, bool has_bounds) {
  fr_arena *arena = &q->model->arena;
  const fr_function *function = q->program->functions.items;
  for (int i = 0; i < fr_output_count(function); i++) {
    const fr_tensor *bounds = has_bounds ? &expected[function->body->results.count + i] : NULL;
    const char *detail =
        fr_compare_tensors(arena, &found[i], &expected[i], bounds, WHOLE_MARGIN).detail;
    if (detail)
      return fr_format(arena, "result %d (%s) differs from the reference\n  %s", i,
                       function->result_names.items[i], detail);
  }
  return NULL;
}

static const char *find_cause(const inquiry *q, const fr_tensor *bounded) {
  fr_arena *arena = &q->model->arena;
  fr_program *program = q->program;
  for (size_t i = 0; fr_pass_at(i); i++) {
    if (fr_run_pass(fr_pass_at(i), q->model->settings.targets.items, &program, NULL) != FR_OK)
      break;
    const fr_tensor *results = fr_reference_results(arena, program, q->parameters, NULL);
    if (!results || compare_results(q, results, bounded, true))
      return fr_format(arena, "the %s pass changes it", fr_pass_name(fr_pass_at(i)));
  }
  return "so does every pass, which leaves the weights or the memory plan";
}

static void judge_whole(inquiry *q, const fr_tensor *found, const fr_tensor *expected) {
  const char *drift = compare_results(q, found, expected, false), *fault = NULL;
  if (!drift) return;
  const fr_settings *settings = &q->model->settings;
  const fr_tensor *bounded = NULL;
  if (!settings->weight_type) // the bounds know nothing of quantising
    bounded = fr_reference_results(&q->model->arena,
                                   fr_with_error_bounds(q->program, settings->precision),
                                   q->parameters, NULL);
  if (bounded) fault = compare_results(q, found, bounded, true);
  q->verdict->outcome = fault ? FR_DIFFERS : FR_DRIFTS;
  if (fault)
    fr_fail(q->report, FR_INVALID, q->model->name, "%s\n  every kernel agrees; %s", fault,
            find_cause(q, bounded));
  else
    fr_remark(q->report, FR_WARNING, q->model->name,
              "%s\n  every kernel agrees, and rounding can explain this much", drift);
}

static fr_status verify(void *state) {
  inquiry *q = state;
  fr_arena *arena = &q->model->arena;
  FR_TRY(begin(q));
  q->verdict = FR_NEW(arena, fr_verdict, 1);
  fr_compiled *compiled = FR_NEW(arena, fr_compiled, 1);
  fr_context *context;
  FR_TRY(fr_compile_program(q->model, q->model->program, false, compiled, q->report));
  FR_TRY(create_context(q->model, compiled->module, 0, &context, q->report));
  fr_watch *watch = FR_NEW(arena, fr_watch, 1);
  *watch = (fr_watch){compiled->program, &compiled->plan, q->function,
                      (q->checks & FR_CHECK_FINITE) != 0, .report = q->report};
  fr_arena_defer(arena, release_arena, &watch->arena);
  fr_watch_context(watch, context);

  size_t count = (size_t)fr_output_count(q->program->functions.items);
  fr_tensor *found = FR_NEW(arena, fr_tensor, count);
  fr_tensor *inputs = FR_COPY(arena, fr_tensor, q->parameters, q->input_count);
  for (size_t i = 0; i < q->input_count; i++) // the call may write to them
    inputs[i].data = FR_COPY(arena, char, inputs[i].data, inputs[i].bytes);
  fr_status status = fr_call(context, q->function, inputs, q->input_count, found, count, q->report);
  *q->verdict = (fr_verdict){FR_AGREES, watch->launches, watch->elements, watch->undecided};
  if (watch->detail) {
    report_finding(q, watch, compiled->module);
    return FR_OK;
  }
  if (status != FR_OK && status != FR_INVALID) return status;
  const fr_tensor *expected =
      fr_reference_results(arena, q->program, q->parameters, status == FR_OK ? q->report : NULL);
  if (!expected) return FR_INVALID;
  if (status == FR_OK) {
    judge_whole(q, found, expected);
    return FR_OK;
  }
  q->verdict->outcome = FR_DIFFERS;
  fr_remark(q->report, FR_NOTE, q->model->name, "the reference does not fail on these inputs");
  return FR_OK;
}

fr_status fr_model_verify(fr_model *model, size_t function, const fr_tensor *inputs,
                          size_t input_count, uint32_t checks, const fr_verdict **verdict,
                          fr_report *report) {
  if (verdict) *verdict = NULL;
  if (!model || !verdict || (input_count && !inputs))
    return fr_fail(report, FR_INVALID, "", "fr_model_verify was given NULL");
  if (checks & ~(uint32_t)FR_CHECK_FINITE)
    return fr_fail(report, FR_UNSUPPORTED, "", "one of the checks needs a newer Ferrule");
  inquiry q = {model, function, inputs, input_count, report, .checks = checks};
  FR_TRY(fr_arena_run(&model->arena, verify, &q, report));
  *verdict = q.verdict;
  return FR_OK;
}

// ---- Reducing

static bool part_fails(void *state, const fr_excerpt *part) {
  const inquiry *q = state;
  fr_model *model = FR_NEW(part->program->arena, fr_model, 1);
  *model = (fr_model){.settings = q->model->settings, .name = q->model->name};
  model->settings.uses_cache = false; // it has no source to be known by
  model->settings.dump = NULL;
  model->program = part->program;
  // The test's calls guard the model's arena, so that is where compiling must allocate.
  fr_arena_defer(part->program->arena, release_arena, &model->arena);
  part->program->arena = &model->arena;
  return q->fails(q->state, model, part->inputs.items, (size_t)part->inputs.count);
}

static fr_status reduce(void *state) {
  inquiry *q = state;
  fr_arena *arena = &q->model->arena;
  fr_shrunk shrunk;
  FR_TRY(begin(q));
  FR_TRY(fr_shrink_function(q->program, q->parameters, part_fails, q, &shrunk, q->report));
  const fr_program *program = shrunk.excerpt.program;
  if (!program) return FR_OK;
  const fr_tensors *inputs = &shrunk.excerpt.inputs;
  const fr_tensor *results = fr_reference_results(arena, program, inputs->items, q->report);
  if (!results) return FR_INVALID;
  fr_case reduced = {.text = fr_program_text(program, true),
                     .ops = list_ops(arena, shrunk.ops.items, shrunk.ops.count),
                     .op_count = (size_t)shrunk.ops.count,
                     .inputs = inputs->items,
                     .results = results,
                     .input_count = (size_t)inputs->count,
                     .result_count = (size_t)fr_output_count(program->functions.items)};
  q->reduced = FR_COPY(arena, fr_case, &reduced, 1);
  return FR_OK;
}

fr_status fr_model_reduce(fr_model *model, size_t function, const fr_tensor *inputs,
                          size_t input_count, fr_case_test *fails, void *state,
                          const fr_case **reduced, fr_report *report) {
  if (reduced) *reduced = NULL;
  if (!model || !fails || !reduced || (input_count && !inputs))
    return fr_fail(report, FR_INVALID, "", "fr_model_reduce was given NULL");
  inquiry q = {model, function, inputs, input_count, report, .fails = fails, .state = state};
  FR_TRY(fr_arena_run(&model->arena, reduce, &q, report));
  *reduced = q.reduced;
  return FR_OK;
}
