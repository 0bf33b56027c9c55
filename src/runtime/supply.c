// supply.c: gives a module the weights that it was compiled without.
#include "base/dtype.h"
#include "base/integer.h"
#include "base/report.h"
#include "runtime/options.h"
#include "runtime/preparation.h"
#include "runtime/prepared_file.h"
#include "tensorio/fit.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct {
  fr_module *module;
  const fr_parameters *parameters;
  fr_parameter_options options;
  fr_report *report;
  // While the weights are prepared:
  fr_arena scratch;
  unsigned char *memory;
} job;

static fr_tensor tensor_of(const fr_module *module, uint32_t source, fr_arena *arena) {
  const fr_source_record *record = &module->tables.sources.items[source];
  const fr_port_info *port = &module->ports[record->port];
  fr_tensor tensor = {.dtype = port->dtype, .rank = port->rank, .shape = port->shape};
  fr_tensor_needs(&tensor, &tensor.bytes);
  fr_parameter_info wanted = {.dtype = port->dtype, .rank = port->rank, .shape = port->shape};
  const fr_stored_tensor *stored = module->supply.sources[source];
  tensor.data = (void *)(stored ? fr_fitted_elements(arena, stored, &wanted).data
                                : module->tables.weights.items + record->held);
  return tensor;
}

// ---- Preparing

static void release_module(void *module) { fr_module_destroy(module); }

// The parameters stay readable, and those that kernels read come back as they are touched.
static void release_sources(const fr_module *module) {
  size_t page = (size_t)sysconf(_SC_PAGESIZE);
  for (size_t i = 0; i < module->tables.sources.count; i++) {
    const fr_stored_tensor *stored = module->supply.sources[i];
    if (!stored || !stored->stamp || !stored->data.data) continue;
    size_t before = (uintptr_t)stored->data.data % page;
    (void)madvise((void *)(stored->data.data - before), before + stored->data.size, MADV_DONTNEED);
  }
}

static fr_status run_preparer(void *argument) {
  job *j = argument;
  const fr_module_tables *tables = &j->module->tables;
  fr_preparation preparation = {.bytes = (int64_t)j->module->info.weight_bytes};
  for (size_t i = 0; i < tables->uses.count; i++) {
    const fr_use_record *use = &tables->uses.items[i];
    fr_weight_place place = {(int64_t)use->offset, .bytes = (int64_t)use->bytes};
    if (use->kind == FR_USE_INPUT)
      FR_PUSH(&j->scratch, &preparation.inputs, tensor_of(j->module, use->source, &j->scratch));
    if (use->kind == FR_USE_RESULT) FR_PUSH(&j->scratch, &preparation.results, place);
    if (use->kind != FR_USE_COPY) continue;
    place.data = tensor_of(j->module, use->source, &j->scratch).data;
    FR_PUSH(&j->scratch, &preparation.copies, place);
  }
  fr_module *preparer = NULL;
  if (preparation.results.count)
    FR_TRY(fr_module_load_memory(tables->preparer.items, tables->preparer.count, j->module->file,
                                 &preparer, j->report));
  fr_arena_defer(&j->scratch, release_module, preparer);
  preparation.preparer = preparer;
  return fr_run_preparation(&preparation, j->memory, j->options.prepared, j->report);
}

static fr_status fill(void *state, unsigned char *memory) {
  job *j = state;
  j->memory = memory;
  fr_status status = fr_arena_run(&j->scratch, run_preparer, j, j->report);
  fr_arena_free(&j->scratch);
  return status;
}

static void lend(fr_module *module) {
  const fr_module_tables *tables = &module->tables;
  fr_arena *arena = &module->arena;
  const void **lent = FR_NEW(arena, const void *, tables->sources.count);
  module->supply.loans = FR_NEW(arena, fr_loans, tables->functions.count);
  for (size_t i = 0; i < tables->uses.count; i++) {
    const fr_use_record *use = &tables->uses.items[i];
    if (use->kind != FR_USE_LOAN) continue;
    if (!lent[use->source]) lent[use->source] = tensor_of(module, use->source, arena).data;
    FR_PUSH(arena, &module->supply.loans[use->function],
            (fr_lent_weight){use->slot, lent[use->source]});
  }
}

static fr_status prepare(void *argument) {
  job *j = argument;
  fr_module *module = j->module;
  fr_supply *supply = &module->supply;
  lend(module);
  if (j->options.prepared) {
    supply->path = fr_format(&module->arena, "%s", j->options.prepared);
    FR_TRY(fr_use_prepared_file(module, supply->path, fill, j, j->report));
  } else if (fr_pages_reserve(&supply->prepared, module->info.weight_bytes)) {
    FR_TRY(fill(j, supply->prepared.data));
  } else {
    return fr_fail(j->report, FR_NO_MEMORY, module->file,
                   "out of memory for %" PRIu64 " bytes of weights", module->info.weight_bytes);
  }
  release_sources(module);
  if (supply->path && supply->prepared.data) fr_pages_fault_in(&supply->prepared);
  supply->is_ready = true;
  return FR_OK;
}

static fr_status prepare_variant(job *j) {
  fr_supply *supply = &j->module->supply;
  fr_status status = fr_arena_run(&j->module->arena, prepare, j, j->report);
  if (status != FR_OK) {
    fr_pages_release(&supply->prepared);
    supply->path = NULL;
  }
  return status;
}

static fr_status prepare_later(fr_module *module, fr_report *report) {
  return prepare_variant(&(job){module, .report = report});
}

// ---- Finding

// A module may have a narrow type only because the file that it was compiled with had.
static fr_status refuse_narrowing(const job *j, const fr_stored_tensor *const *found) {
  fr_status status = FR_OK;
  for (size_t i = 0; i < j->module->info.parameter_count; i++) {
    const fr_parameter_info *wanted = &j->module->parameters[i].info;
    fr_dtype stored = found[i]->dtype;
    if (found[i]->blocks || !found[i]->is_float_of_any_width || stored == wanted->dtype ||
        fr_dtype_size(stored) < fr_dtype_size(wanted->dtype))
      continue;
    status = fr_fail(j->report, FR_INVALID, j->module->file,
                     "parameter '%s' is %s, which the module's %s would round\n"
                     "  hint: compile the model with these parameters",
                     wanted->name, fr_dtype_name(stored), fr_dtype_name(wanted->dtype));
  }
  return status;
}

static fr_status find(void *argument) {
  const job *j = argument;
  fr_module *module = j->module;
  const fr_stored_tensor **found;
  FR_TRY(fr_find_parameters(&module->arena, j->parameters, module->parameters,
                            module->info.parameter_count, module->file, &found, j->report));
  FR_TRY(refuse_narrowing(j, found));
  if (j->options.only_checks) return FR_OK;
  fr_hold_parameters(&module->arena, j->parameters);
  module->supply.prepare = prepare_later;
  size_t count = module->tables.sources.count;
  module->supply.sources = FR_NEW(&module->arena, const fr_stored_tensor *, count);
  for (size_t i = 0; i < count; i++)
    if (module->tables.sources.items[i].held < 0) module->supply.sources[i] = *found++;
  return FR_OK;
}

static fr_status find_and_prepare(job j) {
  fr_module *own = j.module;
  for (j.module = own->first; j.module; j.module = j.module->next)
    if (j.module->tables.sources.count) FR_TRY(fr_arena_run(&j.module->arena, find, &j, j.report));
  j.module = own;
  return own->supply.sources ? prepare_variant(&j) : FR_OK;
}

fr_status fr_module_set_parameters(fr_module *module, const fr_parameters *parameters,
                                   const fr_parameter_options *options, fr_report *report) {
  if (!module || !parameters)
    return fr_fail(report, FR_INVALID, "", "fr_module_set_parameters was given NULL");
  job j = {module, parameters, .report = report};
  FR_TRY(fr_read_options(options, &j.options, FR_FIRST_PARAMETER_OPTIONS_BYTES,
                         offsetof(fr_parameter_options, reserved), "parameter", report));
  if (module->supply.sources)
    return fr_fail(report, FR_INVALID, module->file, "the module has its parameters already");
  if (module->info.parameter_count == 0)
    fr_remark(report, FR_WARNING, module->file,
              "the parameters are not used: the module holds all of its weights");
  fr_status status = find_and_prepare(j);
  for (fr_module *variant = module->first; variant && status != FR_OK; variant = variant->next)
    variant->supply.sources = NULL;
  return status;
}
