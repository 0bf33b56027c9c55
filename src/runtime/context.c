// context.c: a context's life. All that a call needs but the tensors' memory is allocated here.
#include "runtime/context.h"

#include "base/integer.h"
#include "base/report.h"
#include "runtime/host.h"
#include "runtime/options.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static size_t larger(size_t a, size_t b) { return a > b ? a : b; }

// The most of each thing that any of a module's functions needs.
typedef struct {
  size_t slots, blocks, inputs, results, rank, arguments, scratch_bytes;
} needs;

static needs needs_of(const fr_module_tables *tables) {
  needs most = {0};
  for (size_t i = 0; i < tables->functions.count; i++) {
    const fr_function_record *function = &tables->functions.items[i];
    most.slots = larger(most.slots, function->slot_count);
    most.blocks = larger(most.blocks, function->block_count);
    most.inputs = larger(most.inputs, function->input_count);
    most.results = larger(most.results, function->output_count);
  }
  for (size_t i = 0; i < tables->ports.count; i++)
    most.rank = larger(most.rank, tables->ports.items[i].rank);
  for (size_t i = 0; i < tables->launches.count; i++)
    most.arguments = larger(most.arguments, tables->launches.items[i].operand_count);
  for (size_t i = 0; i < tables->kernels.count; i++)
    most.scratch_bytes = larger(most.scratch_bytes, tables->kernels.items[i].scratch_bytes);
  return most;
}

typedef struct {
  fr_context *context;
  const fr_context_options *options;
  fr_report *report;
} creation;

static fr_status join_job(const creation *job) {
  fr_context *context = job->context;
  fr_member *member = &context->member;
  if (!context->module->info.is_shard) return FR_OK;
  FR_TRY(job->options->world
             ? fr_join_world(member, job->options->world, job->options->rank, job->report)
             : fr_join_mpi(member, context->module->file, job->report));
  member->starts = FR_NEW(&context->arena, size_t, member->ranks);
  return FR_OK;
}

// The ranks on one machine share its cores, unless each has been bound to its own.
static int choose_threads(const fr_context *context, const fr_context_options *options) {
  if (context->module->interpreter || context->module->tables.device != FR_CPU) return 1;
  if (options->threads) return options->threads;
  int64_t own = fr_host_threads(), all = options->world ? own : sysconf(_SC_NPROCESSORS_ONLN);
  if (context->member.sharers > 1) own = fr_min64(own, all / context->member.sharers);
  return (int)fr_min64(fr_max64(own, 1), FR_MOST_THREADS);
}

static fr_status equip(void *argument) {
  const creation *job = argument;
  fr_context *context = job->context;
  fr_arena *arena = &context->arena;
  FR_TRY(join_job(job));
  needs most = needs_of(&context->module->tables);
  context->slots = FR_NEW(arena, int64_t, most.slots);
  context->arguments = FR_NEW(arena, int64_t, most.arguments);
  context->input_bytes = FR_NEW(arena, size_t, most.inputs);
  context->profile = FR_NEW(arena, fr_launch_profile, context->module->info.launch_count);
  context->blocks = FR_NEW(arena, fr_pages, most.blocks);
  context->block_count = most.blocks;
  context->results = FR_NEW(arena, fr_result_store, most.results);
  context->result_count = most.results;
  for (size_t i = 0; i < most.results; i++) {
    fr_result_store *store = &context->results[i];
    store->shape = FR_NEW(arena, int64_t, most.rank);
    store->memory[1][0].device = store->memory[1][1].device = context->device;
  }
  context->temporaries.device = context->state.device = context->device;
  for (size_t i = 0; i < most.blocks; i++) context->blocks[i].device = context->device;
  if (context->device)
    FR_TRY(
        fr_offload_create(context, job->options->stream, most.inputs, most.arguments, job->report));
  FR_TRY(fr_context_create_state(context, job->report));
  FR_TRY(fr_thread_pool_create(choose_threads(context, job->options), most.scratch_bytes,
                               &context->pool, job->report));
  return fr_call_start_function(context, job->report);
}

static fr_status read_options(const fr_context_options *given, fr_context_options *options,
                              fr_report *report) {
  FR_TRY(fr_read_options(given, options, FR_FIRST_CONTEXT_OPTIONS_BYTES,
                         offsetof(fr_context_options, reserved), "context", report));
  if (options->threads < 0 || options->threads > FR_MOST_THREADS)
    return fr_fail(report, FR_INVALID, "", "cannot run on %d threads: the limit is %d",
                   options->threads, FR_MOST_THREADS);
  return FR_OK;
}

static fr_status choose_device(const fr_module **module, fr_context_options *options,
                               fr_report *report) {
  if (!options->device) FR_TRY(fr_module_default_device(*module, &options->device, report));
  if (!options->device)
    return options->stream ? fr_fail(report, FR_INVALID, "", "a CPU takes no stream") : FR_OK;
  FR_TRY(fr_device_check_process(options->device, report));
  fr_module *variant = (*module)->first;
  FR_TRY(fr_module_select(&variant, options->device, report));
  *module = variant;
  return FR_OK;
}

fr_status fr_context_create(const fr_module *module, const fr_context_options *options,
                            fr_context **context, fr_report *report) {
  if (context) *context = NULL;
  if (!module || !context)
    return fr_fail(report, FR_INVALID, "", "fr_context_create was given NULL");
  fr_context_options chosen = {0};
  FR_TRY(read_options(options, &chosen, report));
  FR_TRY(choose_device(&module, &chosen, report));
  const char *missing = fr_host_missing_feature(module->tables.features);
  if (missing)
    return fr_fail(report, FR_UNSUPPORTED, module->file,
                   "the code is for %s, and this machine lacks %s\n"
                   "  hint: compile the model here, or with a --target that this machine has",
                   module->info.target, missing);
  FR_TRY(fr_module_make_ready(module, report));
  creation job = {calloc(1, sizeof(fr_context)), &chosen, report};
  if (!job.context) return fr_fail(report, FR_NO_MEMORY, "", "out of memory");
  job.context->module = module;
  job.context->device = chosen.device;
  job.context->allocate_result = chosen.allocate_result;
  job.context->allocator_state = chosen.allocator_state;
  fr_status status = fr_arena_run(&job.context->arena, equip, &job, report);
  if (status == FR_OK)
    *context = job.context;
  else
    fr_context_destroy(job.context);
  return status;
}

void fr_context_destroy(fr_context *context) {
  if (!context) return;
  fr_member_leave(&context->member, false);
  fr_pages_release(&context->member.staging);
  fr_thread_pool_destroy(context->pool);
  fr_offload_destroy(context);
  fr_pages_release(&context->temporaries);
  fr_pages_release(&context->state);
  for (size_t i = 0; i < context->block_count; i++) fr_pages_release(&context->blocks[i]);
  for (size_t i = 0; i < context->result_count; i++)
    for (int k = 0; k < 4; k++) fr_pages_release(&context->results[i].memory[k / 2][k % 2]);
  fr_arena_free(&context->arena);
  free(context);
}

int32_t fr_context_threads(const fr_context *context) { return fr_thread_pool_size(context->pool); }

const fr_device *fr_context_device(const fr_context *context) { return context->device; }

const fr_module *fr_context_module(const fr_context *context) { return context->module; }

void fr_context_set_profiling(fr_context *context, bool on) {
  context->profiling = on;
  if (on)
    memset(context->profile, 0, context->module->info.launch_count * sizeof(fr_launch_profile));
}

void fr_context_set_tracer(fr_context *context, fr_tracer *tracer, void *state) {
  context->tracer = tracer;
  context->tracer_state = state;
  fr_thread_pool_set_timing(context->pool, tracer != NULL);
}

const fr_launch_profile *fr_context_profile(const fr_context *context, size_t launch) {
  return launch < context->module->info.launch_count ? &context->profile[launch] : NULL;
}
