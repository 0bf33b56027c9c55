// trace.c: one track for each thread, with a slice for its part in each launch.
#include "cli/trace.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/output.h"
#include "cli/progress.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MOST_CALLS = 3, MOST_EVENTS = 1 << 20 };

// Noting an event must be quick and cannot fail, so its room is set aside first.
typedef struct {
  fr_trace_event *events;
  size_t count;
  double starts[MOST_CALLS], ends[MOST_CALLS]; // in seconds
  int calls;
} timeline;

static void note_event(void *state, const fr_trace_event *event) {
  timeline *t = state;
  if (t->count < MOST_EVENTS) t->events[t->count++] = *event;
}

static fr_status record(const cli_call *call, int calls, timeline *t) {
  fr_status status = FR_OK;
  cli_show_progress("tracing");
  fr_context_set_tracer(call->context, note_event, t);
  for (; t->calls < calls && t->count < MOST_EVENTS && status == FR_OK; t->calls++) {
    status = cli_call_reset(call);
    t->starts[t->calls] = cli_seconds();
    if (status == FR_OK) status = cli_call_run(call);
    t->ends[t->calls] = cli_seconds();
  }
  fr_context_set_tracer(call->context, NULL, NULL);
  return cli_end_progress(status);
}

// Leaves the slice's object open.
static void start_slice(fr_text *json, const timeline *t, const char *name, int thread,
                        double start, double end) {
  fr_print(
      json, ",\n{\"ph\": \"X\", \"pid\": 1, \"tid\": %d, \"name\": %s, \"ts\": %.3f, \"dur\": %.3f",
      thread + 1, cli_quoted(json->arena, name), (start - t->starts[0]) * 1e6, (end - start) * 1e6);
}

static void print_timeline(fr_text *json, const cli_call *call, const timeline *t) {
  fr_print(json,
           "{\"traceEvents\": [\n{\"ph\": \"M\", \"pid\": 1, \"name\": \"process_name\", \"args\": "
           "{\"name\": %s}}",
           cli_quoted(json->arena, call->request->operands.items[0]));
  for (int thread = 0; thread < fr_context_threads(call->context); thread++)
    fr_print(json,
             ",\n{\"ph\": \"M\", \"pid\": 1, \"tid\": %d, \"name\": \"thread_name\", \"args\": "
             "{\"name\": \"%s\"}}",
             thread + 1, thread ? "worker" : "caller");
  for (int i = 0; i < t->calls; i++) {
    start_slice(json, t, call->signature->name, 0, t->starts[i], t->ends[i]);
    fr_print(json, ", \"cat\": \"call\"}");
  }
  for (const fr_trace_event *event = t->events; event < t->events + t->count; event++) {
    const fr_launch_info *launch = fr_module_launch(call->module, event->launch);
    start_slice(json, t, fr_module_kernel(call->module, launch->kernel)->name, event->thread,
                (double)event->start * 1e-9, (double)event->end * 1e-9);
    fr_print(json,
             ", \"cat\": \"kernel\", \"args\": {\"launch\": %zu, \"tasks\": %" PRId64
             ", \"sources\": %s}}",
             event->launch, event->tasks, cli_quoted(json->arena, launch->sources));
  }
  fr_print(json, "\n]}\n");
}

fr_status cli_write_trace(const cli_call *call, int most_calls) {
  const cli_request *request = call->request;
  const char *path = cli_value(request, CLI_TRACE);
  timeline t = {.events = FR_NEW(request->arena, fr_trace_event, MOST_EVENTS)};
  FR_TRY(record(call, most_calls < MOST_CALLS ? most_calls : MOST_CALLS, &t));
  if (t.count == MOST_EVENTS)
    fr_remark(request->report, FR_WARNING, path, "the timeline ends after %d slices", MOST_EVENTS);
  fr_text json = {.arena = request->arena};
  print_timeline(&json, call, &t);
  fr_bytes bytes = {(const unsigned char *)json.bytes, json.length};
  return fr_write_file(path, &bytes, 1, request->report);
}
