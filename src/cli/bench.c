// bench.c: the bench command. It warms up, times whole calls, and can rank the kernels.
#include "cli/device.h"
#include "cli/open.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "cli/random_inputs.h"
#include "cli/trace.h"

#include <stdio.h>
#include <stdlib.h>

static const double warm_up_seconds = 0.1, measuring_seconds = 1, progress_seconds = 0.1;
enum { FEWEST_RUNS = 5, RUNS_OF_A_SHARD = 20, MOST_RUNS = 100000, SOURCES_WIDTH = 100 };

typedef struct {
  int runs;
  double median, least, most; // seconds
  double flops;               // of one call
} timing;

// One kernel's part in the average call.
typedef struct {
  const char *name;
  const char *sources; // of its first launch
  size_t kernel;
  double count, seconds, flops, bytes;
} kernel_total;

static double ratio(double amount, double whole) { return whole > 0 ? amount / whole : 0; }

// All ranks must make the same calls, so the clock cannot decide how many.
static bool is_shard(const cli_call *call) { return fr_module_describe(call->module)->is_shard; }

// The first call also counts the arithmetic.
static fr_status warm_up(const cli_call *call, timing *result) {
  double start = cli_seconds();
  cli_show_progress("warming up");
  fr_context_set_profiling(call->context, true);
  FR_TRY(cli_call_run(call));
  fr_context_set_profiling(call->context, false);
  for (size_t i = 0; fr_context_profile(call->context, i); i++)
    result->flops += fr_context_profile(call->context, i)->flops;
  while (!is_shard(call) && cli_seconds() - start < warm_up_seconds) {
    FR_TRY(cli_call_reset(call));
    FR_TRY(cli_call_run(call));
  }
  return FR_OK;
}

static int ascending(const void *a, const void *b) {
  double first = *(const double *)a, second = *(const double *)b;
  return (first > second) - (first < second);
}

static fr_status measure(const cli_call *call, timing *result) {
  const char *asked = cli_value(call->request, CLI_RUNS);
  int most = is_shard(call) ? RUNS_OF_A_SHARD : MOST_RUNS, runs = 0;
  if (asked) most = (int)strtol(asked, NULL, 10);
  bool is_counted = asked || is_shard(call);
  double *times = FR_NEW(call->request->arena, double, most);
  for (double total = 0, shown = -1;
       runs < most && (is_counted || runs < FEWEST_RUNS || total < measuring_seconds);) {
    if (total - shown > progress_seconds) {
      cli_show_progress(is_counted ? "timing call %d of %d" : "timing call %d", runs + 1, most);
      shown = total;
    }
    FR_TRY(cli_call_reset(call));
    double start = cli_seconds();
    FR_TRY(cli_call_run(call));
    total += times[runs++] = cli_seconds() - start;
  }
  qsort(times, (size_t)runs, sizeof *times, ascending);
  result->runs = runs;
  result->median = (times[(runs - 1) / 2] + times[runs / 2]) / 2;
  result->least = times[0];
  result->most = times[runs - 1];
  return FR_OK;
}

static int slowest_first(const void *a, const void *b) {
  const kernel_total *first = a, *second = b;
  int order = ascending(&second->seconds, &first->seconds);
  return order ? order : (first->kernel > second->kernel) - (first->kernel < second->kernel);
}

// The kernels that ran, ending at one with no name.
static const kernel_total *rank_kernels(const cli_call *call, int runs) {
  size_t count = fr_module_describe(call->module)->kernel_count;
  kernel_total *totals = FR_NEW(call->request->arena, kernel_total, count + 1);
  for (size_t i = 0; fr_module_launch(call->module, i); i++) {
    const fr_launch_info *launch = fr_module_launch(call->module, i);
    const fr_launch_profile *profile = fr_context_profile(call->context, i);
    kernel_total *total = &totals[launch->kernel];
    if (profile->count == 0) continue;
    if (!total->name) total->sources = launch->sources;
    total->name = fr_module_kernel(call->module, launch->kernel)->name;
    total->kernel = launch->kernel;
    total->count += (double)profile->count / runs;
    total->seconds += profile->seconds / runs;
    total->flops += profile->flops / runs;
    total->bytes += profile->bytes / runs;
  }
  size_t used = 0;
  for (size_t i = 0; i < count; i++)
    if (totals[i].name) totals[used++] = totals[i];
  totals[used].name = NULL;
  qsort(totals, used, sizeof *totals, slowest_first);
  return totals;
}

static double seconds_in(const kernel_total *kernels) {
  double seconds = 0;
  for (; kernels->name; kernels++) seconds += kernels->seconds;
  return seconds;
}

static void print_json(const cli_call *call, const timing *t, const kernel_total *kernels) {
  fr_arena *arena = call->request->arena;
  printf("{\"median_ms\": %.6f, \"min_ms\": %.6f, \"max_ms\": %.6f, \"runs\": %d, \"threads\": %d, "
         "\"flops\": %.0f",
         t->median * 1e3, t->least * 1e3, t->most * 1e3, t->runs,
         (int)fr_context_threads(call->context), t->flops);
  const fr_device *device = fr_context_device(call->context);
  if (device)
    printf(", \"device\": \"%s\", \"product\": %s", fr_device_describe(device)->name,
           cli_quoted(arena, fr_device_describe(device)->product));
  if (kernels) {
    double all = seconds_in(kernels);
    printf(", \"kernels\": [");
    for (const kernel_total *k = kernels; k->name; k++)
      printf("%s\n  {\"name\": %s, \"ms\": %.6f, \"share\": %.4f, \"count\": %g, \"flops\": %.0f, "
             "\"bytes\": %.0f, \"sources\": %s}",
             k == kernels ? "" : ",", cli_quoted(arena, k->name), k->seconds * 1e3,
             ratio(k->seconds, all), k->count, k->flops, k->bytes, cli_quoted(arena, k->sources));
    printf("]");
  }
  printf("}\n");
}

static void print_text(const cli_call *call, const timing *t, const kernel_total *kernels) {
  fr_arena *arena = call->request->arena;
  int threads = fr_context_threads(call->context);
  const fr_device_info *device = fr_device_describe(fr_context_device(call->context));
  const char *place =
      device->kind == FR_CPU
          ? fr_format(arena, "%d thread%s", threads, threads == 1 ? "" : "s")
          : fr_format(arena, "%s, %s", device->name, cli_plain(arena, device->product, SIZE_MAX));
  printf("%s: median %.4g ms, min %.4g ms, max %.4g ms (%d run%s, %s)",
         cli_plain(arena, call->signature->name, SIZE_MAX), t->median * 1e3, t->least * 1e3,
         t->most * 1e3, t->runs, t->runs == 1 ? "" : "s", place);
  if (t->flops > 0) printf(", %.1f GFLOP/s", ratio(t->flops, t->median) * 1e-9);
  printf("\n");
  if (!kernels) return;
  double all = seconds_in(kernels);
  printf("\n%10s %6s %6s %8s %7s  %-24s %s\n", "ms", "share", "count", "GFLOP/s", "GB/s", "kernel",
         "source ops");
  for (const kernel_total *k = kernels; k->name; k++)
    printf("%10.4f %5.1f%% %6g %8.1f %7.1f  %-24s %s\n", k->seconds * 1e3,
           100 * ratio(k->seconds, all), k->count, ratio(k->flops, k->seconds) * 1e-9,
           ratio(k->bytes, k->seconds) * 1e-9, cli_plain(arena, k->name, SIZE_MAX),
           cli_plain(arena, k->sources, SOURCES_WIDTH));
}

fr_status cli_bench(cli_request *request) {
  bool random = !cli_value(request, CLI_INPUT), profile = cli_value(request, CLI_PROFILE);
  cli_program *program;
  fr_context *context;
  cli_call call;
  timing result = {0};
  FR_TRY(cli_open_module(request, request->operands.items[0], random ? CLI_BIT(CLI_SIZE) : 0,
                         &program));
  FR_TRY(cli_create_context(request, program->module, &context));
  FR_TRY(cli_call_prepare(request, context, &call));
  if (!program->compiler) FR_TRY(cli_check_sizes_are_used(&call));
  if (random) FR_TRY(cli_make_random_inputs(&call));
  FR_TRY(cli_stay_on_device(&call));
  FR_TRY(warm_up(&call, &result));
  fr_context_set_profiling(context, profile);
  FR_TRY(cli_end_progress(measure(&call, &result)));
  const kernel_total *kernels = profile ? rank_kernels(&call, result.runs) : NULL;
  if (cli_value(request, CLI_TRACE)) FR_TRY(cli_write_trace(&call, result.runs));
  if (request->rank == 0)
    (cli_value(request, CLI_JSON) ? print_json : print_text)(&call, &result, kernels);
  FR_TRY(cli_fetch_results(&call));
  return cli_call_deliver(&call);
}
