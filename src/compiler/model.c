// model.c: opens a model, and offers it to the reference interpreter.
#include "compiler/model.h"

#include "base/report.h"
#include "graph/text.h"
#include "module/file.h"
#include "plan/tables.h"
#include "reference/reference.h"
#include "runtime/assemble.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
  fr_model *model;
  const char *name;
  fr_bytes bytes; // no data if the file called `name` is to be read
  const fr_options *options;
  fr_report *report;
} opening;

static fr_status read_model(opening *o) {
  fr_model *model = o->model;
  fr_arena *arena = &model->arena;
  model->settings = fr_copy_settings(arena, o->options);
  model->name = strcmp(o->name, "-") == 0 ? "<stdin>" : fr_format(arena, "%s", o->name);
  model->program = fr_program_create(arena, fr_reference_fold);
  if (!o->bytes.data) FR_TRY(fr_map_file(arena, o->name, &o->bytes, o->report));
  model->source = o->bytes;
  model->settings.import.outside = &model->settings.outside;
  const fr_import_options *pins = &model->settings.import;
  if (!fr_is_ir_text(o->bytes))
    return fr_import(model->program, o->bytes, model->name, pins, o->report);
  if (pins->sizes.count || pins->shapes.count)
    return fr_fail(o->report, FR_UNSUPPORTED, model->name, "the sizes in IR text cannot be pinned");
  return fr_parse_program(model->program, o->bytes, model->name, o->report);
}

// Every rank gets every result, so a cache that is one would lie whole on each.
static fr_status take_share(fr_model *model, fr_report *report) {
  const fr_program *whole = model->program;
  FR_TRY(fr_take_share(&model->program, model->settings.share, model->name, report));
  bool is_cut = model->program != whole && model->settings.share.ranks > 1;
  if (!is_cut || model->settings.state.patterns.count == 0) return FR_OK;
  return fr_fail(report, FR_UNSUPPORTED, model->name,
                 "--state cannot split a cache among the model's devices\n"
                 "  hint: keep each part of it in a mutable argument or global of its device");
}

static fr_status make_model(void *state) {
  opening *o = state;
  fr_status status = read_model(o);
  if (status == FR_OK) status = take_share(o->model, o->report);
  fr_status fit = fr_check_outside_weights(o->model->program, &o->model->settings.outside,
                                           status == FR_OK, o->model->name, o->report);
  FR_TRY(status == FR_OK || fit == FR_INVALID ? fit : status);
  return fr_make_state(&o->model->program, &o->model->settings.state, o->model->name, o->report);
}

static fr_status open_model(opening o, fr_model **model) {
  if (model) *model = NULL;
  if (!model || !o.name)
    return fr_fail(o.report, FR_INVALID, "", "a model's name or place is NULL");
  o.model = calloc(1, sizeof(fr_model));
  if (!o.model) return fr_fail(o.report, FR_NO_MEMORY, "", "out of memory");
  fr_status status = fr_arena_run(&o.model->arena, make_model, &o, o.report);
  if (status == FR_OK)
    *model = o.model;
  else
    fr_model_close(o.model);
  return status;
}

fr_status fr_model_open(const char *path, const fr_options *options, fr_model **model,
                        fr_report *report) {
  return open_model((opening){.name = path, .options = options, .report = report}, model);
}

fr_status fr_model_open_memory(const void *bytes, size_t size, const char *name,
                               const fr_options *options, fr_model **model, fr_report *report) {
  fr_bytes content = {bytes ? bytes : "", bytes ? size : 0};
  return open_model((opening){NULL, name, content, options, report}, model);
}

void fr_model_close(fr_model *model) {
  if (model) fr_arena_free(&model->arena);
  free(model);
}

typedef struct {
  const fr_program *program;
  fr_tables tables;
} interpreted;

// The reference knows nothing of ties: to it, state is one more input and an update one more
// result.
static fr_status interpret(void *state, size_t number, const fr_tensor *inputs, fr_tensor *results,
                           fr_arena *arena, fr_report *report) {
  const interpreted *model = state;
  const fr_function *function = &model->program->functions.items[number];
  int given = fr_input_count(function);
  fr_tensor *parameters = FR_NEW(arena, fr_tensor, function->body->parameters.count);
  fr_tensor *computed = FR_NEW(arena, fr_tensor, function->body->results.count);
  for (int i = 0; i < given; i++) parameters[i] = inputs[i];
  FR_EACH (tie, &function->ties)
    if (tie->state)
      parameters[tie->parameter] = inputs[given + fr_state_number(&model->tables, tie->state)];
  FR_TRY(fr_reference_run(model->program, number, parameters, computed, arena, report));
  for (int i = 0; i < fr_output_count(function); i++) results[i] = computed[i];
  FR_EACH (tie, &function->ties)
    if (tie->result >= 0 && computed[tie->result].bytes)
      memcpy(parameters[tie->parameter].data, computed[tie->result].data,
             computed[tie->result].bytes);
  return FR_OK;
}

typedef struct {
  fr_model *model;
  fr_module **module;
  fr_report *report;
} wrapping;

static fr_status require_all_weights(fr_model *model, fr_report *report) {
  fr_values outside = fr_list_outside_weights(model->program);
  if (outside.count == 0) return FR_OK;
  if (model->settings.outside.parameters)
    return fr_fail(report, FR_UNSUPPORTED, model->name,
                   "the reference cannot run a model whose weights stay outside");
  fr_wanted_tensor first = fr_wanted_by(&model->arena, outside.items[0]);
  return fr_refuse_without_parameters(&first, (size_t)outside.count, model->name, report);
}

static fr_status wrap_program(void *state) {
  const wrapping *w = state;
  FR_TRY(require_all_weights(w->model, w->report));
  interpreted *model = FR_NEW(&w->model->arena, interpreted, 1);
  model->program = w->model->program;
  fr_tables_start(&model->tables, &w->model->arena);
  FR_EACH (function, &model->program->functions)
    fr_add_signature(&model->tables, function, &(fr_slots){0});
  fr_string_id target = fr_add_string(&model->tables, "reference");
  fr_module_tables finished = fr_finish_tables(&model->tables);
  finished.target = target;
  return fr_module_assemble_interpreted(&finished, interpret, model, w->module, w->report);
}

fr_status fr_model_interpret(fr_model *model, fr_module **module, fr_report *report) {
  if (module) *module = NULL;
  if (!model || !module)
    return fr_fail(report, FR_INVALID, "", "fr_model_interpret was given NULL");
  return fr_arena_run(&model->arena, wrap_program, &(wrapping){model, module, report}, report);
}

fr_status fr_module_save(const fr_module *module, const char *path, fr_report *report) {
  if (!module || !path) return fr_fail(report, FR_INVALID, "", "fr_module_save was given NULL");
  fr_module_tables variants[FR_MOST_VARIANTS];
  return fr_module_write(variants, fr_module_variants(module, variants), path, report);
}
