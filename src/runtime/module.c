// module.c: a module's life, and modules made from the compiler's tables.
#include "runtime/module.h"

#include "base/report.h"
#include "module/validate.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

const char *fr_version(void) { return FERRULE_VERSION; }

static fr_status install_code(fr_module *module, fr_report *report) {
  size_t bytes = module->tables.code.count;
  if (bytes == 0) return FR_OK;
  if (!fr_pages_reserve(&module->code, bytes))
    return fr_fail(report, FR_NO_MEMORY, module->file, "out of memory for the code");
  memcpy(module->code.data, module->tables.code.items, bytes);
  module->tables.code.items = module->code.data;
  if (fr_pages_make_executable(&module->code)) return FR_OK;
  return fr_fail(report, FR_UNSUPPORTED, module->file, "the system refuses executable memory: %s",
                 strerror(errno));
}

fr_status fr_module_allocate_weights(fr_module *module, fr_report *report) {
  size_t bytes = module->tables.weights.count;
  if (!fr_pages_reserve(&module->weights, bytes))
    return fr_fail(report, FR_NO_MEMORY, module->file, "out of memory for %zu bytes of weights",
                   bytes);
  module->tables.weights.items = module->weights.data;
  return FR_OK;
}

typedef struct {
  fr_module *module;
  fr_module_filler *fill;
  const void *source;
  fr_report *report;
} creation;

static fr_status build(void *argument) {
  const creation *job = argument;
  FR_TRY(job->fill(job->module, job->source, job->report));
  fr_module_build_descriptions(job->module);
  return install_code(job->module, job->report);
}

fr_status fr_module_create(fr_module_filler *fill, const void *source, fr_module **module,
                           fr_report *report) {
  *module = NULL;
  creation job = {calloc(1, sizeof(fr_module)), fill, source, report};
  if (!job.module) return fr_fail(report, FR_NO_MEMORY, "", "out of memory");
  job.module->first = job.module;
  pthread_mutex_init(&job.module->residents_lock, NULL);
  fr_status status = fr_arena_run(&job.module->arena, build, &job, report);
  if (status == FR_OK)
    *module = job.module;
  else
    fr_module_destroy(job.module);
  return status;
}

void fr_module_destroy(fr_module *module) {
  for (fr_module *variant = module ? module->first : NULL, *next; variant; variant = next) {
    next = variant->next;
    fr_module_leave_devices(variant);
    fr_pages_release(&variant->code);
    fr_pages_release(&variant->weights);
    fr_pages_release(&variant->supply.prepared);
    fr_arena_free(&variant->arena);
    free(variant);
  }
}

fr_status fr_module_make_ready(const fr_module *module, fr_report *report) {
  if (module->tables.sources.count == 0) return FR_OK;
  if (!module->supply.sources)
    return fr_refuse_without_parameters(module->parameters, module->info.parameter_count,
                                        module->file, report);
  fr_module *shared = (fr_module *)module; // only its supply changes, under the lock
  pthread_mutex_lock(&shared->residents_lock);
  fr_status status = module->supply.is_ready ? FR_OK : module->supply.prepare(shared, report);
  pthread_mutex_unlock(&shared->residents_lock);
  return status;
}

static fr_status fill_from_tables(fr_module *module, const void *source, fr_report *report) {
  module->tables = *(const fr_module_tables *)source;
  fr_section_kind flawed = fr_tables_find_flaw(&module->tables);
  if (flawed)
    return fr_fail(report, FR_INTERNAL, "", "the module's %s table has a value out of range",
                   fr_section_name(flawed));
  fr_tables_keep(&module->arena, &module->tables);
  return fr_module_allocate_weights(module, report);
}

fr_status fr_module_assemble(const fr_module_tables *tables, fr_module **module, void **weights,
                             fr_report *report) {
  *module = NULL;
  if (tables->code.count == 0) return fr_fail(report, FR_INTERNAL, "", "the module has no code");
  fr_status status = fr_module_create(fill_from_tables, tables, module, report);
  if (*module) *weights = (*module)->weights.data;
  return status;
}

fr_status fr_module_assemble_interpreted(const fr_module_tables *tables,
                                         fr_interpreter *interpreter, void *state,
                                         fr_module **module, fr_report *report) {
  fr_status status = fr_module_create(fill_from_tables, tables, module, report);
  if (*module) {
    (*module)->interpreter = interpreter;
    (*module)->interpreter_state = state;
  }
  return status;
}

const fr_module_tables *fr_module_contents(const fr_module *module) { return &module->tables; }
