// pipeline.c: the stages from an imported program to a module, and the text of each.
#include "compiler/pipeline.h"

#include "base/report.h"
#include "codegen/codegen.h"
#include "compiler/cache.h"
#include "compiler/prepare.h"
#include "graph/text.h"
#include "module/file.h"
#include "module/format.h"
#include "passes/passes.h"
#include "runtime/assemble.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

// The stages are "import", each pass, and then these.
enum { PLAN, KERNELS, LLVM, ASSEMBLY };
static const char *const last_stages[] = {"plan", "kernels", "llvm", "asm"};

static size_t graph_stage_count(void) {
  size_t passes = 0;
  while (fr_pass_at(passes)) passes++;
  return 1 + passes;
}

const char *fr_stage_name(size_t index) {
  if (index < graph_stage_count()) return index ? fr_pass_name(fr_pass_at(index - 1)) : "import";
  index -= graph_stage_count();
  return index < FR_COUNT(last_stages) ? last_stages[index] : NULL;
}

typedef struct {
  fr_model *model;
  fr_report *report;
  fr_machine machine;
  size_t stage; // the last that was done
  fr_program *program;
  const bool *is_stored;
  fr_plan plan;
  fr_weights weights;
  // What the caller wants:
  fr_module *module;
  int64_t *room; // if not NULL, weights of more bytes than this are left for the file to be filled
  size_t last_stage;
  bool wants_drawing;
  bool is_unfilled; // its weights were left so
  const char *text;
} compilation;

static fr_status advance(compilation *c) {
  const fr_pass *pass = fr_pass_at(c->stage++);
  if (pass) {
    fr_arena *spent = c->stage > 1 ? c->program->nodes : NULL; // the first is not ours
    FR_TRY(fr_run_pass(pass, &c->machine, &c->program, c->report));
    if (spent) fr_arena_free(spent);
    return FR_OK;
  }
  if (c->stage != graph_stage_count() + PLAN) return FR_OK;
  FR_TRY(fr_verify(c->program, c->report));
  c->is_stored = fr_fuse(c->program);
  return fr_plan_program(c->program, c->is_stored, &c->machine, &c->plan, &c->weights, c->report);
}

static fr_status describe_stage(compilation *c) {
  if (c->stage < graph_stage_count()) {
    c->text = c->wants_drawing ? fr_program_dot(c->program) : fr_program_text(c->program, false);
    return FR_OK;
  }
  size_t stage = c->stage - graph_stage_count();
  fr_text text = {.arena = &c->model->arena};
  if (stage == PLAN) fr_print_plan(&text, &c->plan);
  for (int i = 0; stage == KERNELS && i < c->plan.kernels.count; i++) {
    fr_print(&text, "kernel %s\n",
             c->plan.tables.strings.bytes + c->plan.tables.kernels.items[i].name);
    fr_print_kernel(&text, c->plan.kernels.items[i]);
  }
  fr_machine host = fr_controlling_machine(&c->machine);
  if (stage >= LLVM)
    FR_TRY(fr_list_code(&c->plan, &c->machine, &host, fr_host_threads(),
                        stage == LLVM ? FR_LIST_LLVM : FR_LIST_ASSEMBLY, &text, c->report));
  c->text = fr_text_string(&text);
  return FR_OK;
}

static fr_status dump_stage(compilation *c) {
  const char *folder = c->model->settings.dump;
  if (!folder) return FR_OK;
  if (mkdir(folder, 0777) != 0 && errno != EEXIST)
    return fr_fail(c->report, FR_INVALID, folder, "cannot create the folder: %s", strerror(errno));
  FR_TRY(describe_stage(c));
  fr_arena *arena = &c->model->arena;
  const char *target =
      c->model->settings.targets.count > 1 ? fr_format(arena, "%s-", c->machine.name) : "";
  const char *path =
      fr_format(arena, "%s/%s%02zu-%s.txt", folder, target, c->stage, fr_stage_name(c->stage));
  return fr_write_file(path, &(fr_bytes){(const unsigned char *)c->text, strlen(c->text)}, 1,
                       c->report);
}

static fr_status dump_image(const compilation *c) {
  static const char *const endings[] = {[FR_CUDA] = "ptx", [FR_HIP] = "hsaco", [FR_OPENCL] = "cl"};
  const char *folder = c->model->settings.dump;
  const fr_module_tables *tables = fr_module_contents(c->module);
  if (!folder || tables->device_code.count == 0) return FR_OK;
  bool ends_in_zero = tables->device != FR_HIP;
  fr_bytes image = {tables->device_code.items, tables->device_code.count - ends_in_zero};
  const char *path =
      fr_format(&c->model->arena, "%s/%s.%s", folder, c->machine.name, endings[tables->device]);
  return fr_write_file(path, &image, 1, c->report);
}

static void announce(const compilation *c, const char *step) {
  if (c->model->observer) c->model->observer(c->model->observer_state, c->machine.name, step);
}

static fr_weight_recipe recipe_of(const compilation *c) {
  return (fr_weight_recipe){c->program, c->is_stored, &c->weights, &c->machine};
}

static fr_status make_module(compilation *c) {
  fr_weight_recipe recipe = recipe_of(c);
  announce(c, "machine code");
  if (fr_list_outside_weights(c->program).count)
    return fr_build_unprepared_module(&c->plan, &recipe, &c->module, c->report);
  c->is_unfilled = c->room && c->weights.bytes > *c->room;
  int64_t bytes = c->is_unfilled ? 0 : c->weights.bytes;
  void *weights;
  FR_TRY(fr_build_module(&c->plan, &c->machine, (size_t)bytes, &c->module, &weights, c->report));
  if (c->is_unfilled) return FR_OK;
  if (c->room) *c->room -= bytes;
  announce(c, "weights");
  return fr_prepare_weights(&recipe, weights, false, c->report);
}

static fr_status compile(void *state) {
  compilation *c = state;
  FR_TRY(dump_stage(c));
  while (fr_stage_name(c->stage + 1)) {
    announce(c, fr_stage_name(c->stage + 1));
    FR_TRY(advance(c));
    FR_TRY(dump_stage(c));
  }
  FR_TRY(make_module(c));
  return dump_image(c);
}

static fr_status print(void *state) {
  compilation *c = state;
  while (c->stage < c->last_stage) FR_TRY(advance(c));
  return describe_stage(c);
}

static compilation start(fr_model *model, int target, fr_report *report) {
  return (compilation){model, report, model->settings.targets.items[target],
                       .program = model->program};
}

static void release_module(void *module) { fr_module_destroy(module); }

fr_status fr_compile_program(fr_model *model, fr_program *program, bool is_lowered,
                             fr_compiled *compiled, fr_report *report) {
  compilation c = start(model, 0, report);
  c.program = program;
  c.stage = is_lowered ? graph_stage_count() - 1 : 0;
  fr_status status = fr_arena_run(&model->arena, compile, &c, report);
  fr_arena_defer(&model->arena, release_module, c.module);
  *compiled = (fr_compiled){c.program, c.plan, c.module};
  return status;
}

static fr_status compile_each_target(fr_model *model, fr_module **module, fr_report *report) {
  fr_module *variants[FR_MOST_VARIANTS] = {0};
  int count = model->settings.targets.count;
  fr_status status = FR_OK;
  for (int i = 0; i < count && status == FR_OK; i++) {
    compilation c = start(model, i, report);
    status = fr_arena_run(&model->arena, compile, &c, report);
    variants[i] = c.module;
  }
  if (status == FR_OK)
    *module = fr_module_join(variants, (size_t)count, fr_host_features());
  else
    for (int i = 0; i < count; i++) fr_module_destroy(variants[i]);
  return status;
}

// A compile that had something to say is not kept, so that the next one says it too.
static fr_status fetch_or_compile(void *state) {
  compilation *c = state;
  fr_cache_entry entry;
  FR_TRY(fr_cache_locate(c->model, &entry, c->report));
  c->module = fr_cache_fetch(&entry);
  if (c->module) return FR_OK;
  size_t said = fr_report_count(c->report);
  FR_TRY(compile_each_target(c->model, &c->module, c->report));
  if (fr_report_count(c->report) == said) fr_cache_store(&c->model->arena, &entry, c->module);
  return FR_OK;
}

void fr_model_observe(fr_model *model, fr_observer *observer, void *state) {
  model->observer = observer;
  model->observer_state = state;
}

fr_status fr_model_compile(fr_model *model, fr_module **module, fr_report *report) {
  if (module) *module = NULL;
  if (!model || !module) return fr_fail(report, FR_INVALID, "", "fr_model_compile was given NULL");
  compilation c = {model, .report = report};
  fr_status status = fr_arena_run(&model->arena, fetch_or_compile, &c, report);
  if (status == FR_OK)
    *module = c.module;
  else
    fr_module_destroy(c.module);
  return status;
}

// ---- Straight to a file

// Weights that fit in this much memory are prepared there, which is faster.
static const int64_t most_weights_in_memory = (int64_t)512 << 20;

typedef struct {
  compilation *compilation;
  void *memory;
} filling;

static fr_status fill_in_arena(void *state) {
  const filling *f = state;
  fr_weight_recipe recipe = recipe_of(f->compilation);
  announce(f->compilation, "weights");
  return fr_prepare_weights(&recipe, f->memory, true, f->compilation->report);
}

static fr_status fill_weights(void *compilations, size_t variant, void *memory) {
  compilation *c = (compilation *)compilations + variant;
  return fr_arena_run(&c->model->arena, fill_in_arena, &(filling){c, memory}, c->report);
}

static fr_status compile_and_write(fr_model *model, compilation *each, const char *path,
                                   fr_report *report) {
  fr_module_tables variants[FR_MOST_VARIANTS];
  int64_t room = fr_is_device_or_pipe(path) ? INT64_MAX : most_weights_in_memory;
  int count = model->settings.targets.count;
  bool is_unfilled = false;
  for (int i = 0; i < count; i++) {
    each[i] = start(model, i, report);
    each[i].room = &room;
    FR_TRY(fr_arena_run(&model->arena, compile, &each[i], report));
    variants[i] = *fr_module_contents(each[i].module);
    if (each[i].is_unfilled)
      fr_table_set(&variants[i], FR_SECTION_WEIGHTS,
                   (fr_bytes){NULL, (size_t)each[i].weights.bytes});
    is_unfilled |= each[i].is_unfilled;
  }
  return fr_module_write_filling(variants, (size_t)count, path, is_unfilled ? fill_weights : NULL,
                                 each, report);
}

fr_status fr_model_compile_to_file(fr_model *model, const char *path, fr_report *report) {
  if (!model || !path)
    return fr_fail(report, FR_INVALID, "", "fr_model_compile_to_file was given NULL");
  compilation each[FR_MOST_VARIANTS] = {0};
  fr_status status = compile_and_write(model, each, path, report);
  for (size_t i = 0; i < FR_COUNT(each); i++) fr_module_destroy(each[i].module);
  return status;
}

// ---- Stages as text

static fr_status refuse_stage(void *state) {
  const compilation *c = state;
  fr_text known = {.arena = &c->model->arena};
  for (size_t i = 0; fr_stage_name(i); i++)
    fr_print(&known, "%s%s", i ? ", " : "", fr_stage_name(i));
  return fr_fail(c->report, FR_INVALID, "", "there is no stage '%s'\n  hint: the stages are %s",
                 c->text, fr_text_string(&known));
}

fr_status fr_model_print(fr_model *model, const char *stage, const char *format, const char **text,
                         fr_report *report) {
  if (!model || !stage || !format || !text)
    return fr_fail(report, FR_INVALID, "", "fr_model_print was given NULL");
  if (model->settings.targets.count > 1)
    return fr_fail(report, FR_INVALID, "", "a stage can be shown for only one target at a time");
  compilation c = start(model, 0, report);
  c.text = stage;
  while (fr_stage_name(c.last_stage) && strcmp(fr_stage_name(c.last_stage), stage) != 0)
    c.last_stage++;
  if (!fr_stage_name(c.last_stage)) return fr_arena_run(&model->arena, refuse_stage, &c, report);
  c.wants_drawing = strcmp(format, "dot") == 0;
  if (c.wants_drawing ? c.last_stage >= graph_stage_count() : strcmp(format, "text") != 0)
    return fr_fail(report, FR_INVALID, "", "stage '%s' cannot be shown as '%s'", stage, format);
  FR_TRY(fr_arena_run(&model->arena, print, &c, report));
  *text = c.text;
  return FR_OK;
}

void fr_set_fatal_handler(void (*handler)(const char *reason)) {
  fr_set_llvm_fatal_handler(handler);
}
