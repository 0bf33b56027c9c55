// job.c: each rank has a request of its own, in which {rank} has become its number.
#include "cli/job.h"

#include "base/text.h"
#include "cli/output.h"
#include "cli/progress.h"

#include <ferrule/runtime.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static const char mark[] = "{rank}";

// A word without the mark becomes `otherwise`, if there is one.
static void fill_in(const cli_request *request, cli_words *words, const char *otherwise) {
  cli_words filled = {0};
  FR_EACH (word, words) {
    fr_text text = {.arena = request->arena};
    const char *rest = *word;
    for (const char *at; (at = strstr(rest, mark)); rest = at + strlen(mark))
      fr_print(&text, "%.*s%d", (int)(at - rest), rest, request->rank);
    fr_print(&text, "%s", otherwise && rest == *word ? otherwise : rest);
    FR_PUSH(request->arena, &filled, fr_text_string(&text));
  }
  *words = filled;
}

static bool has_mark(const cli_words *words) {
  FR_EACH (word, words)
    if (strstr(*word, mark)) return true;
  return false;
}

// Rank 0 writes the results. The others write or check only what is their own by name.
static fr_status run_as_rank(void *state) {
  static const char *const nowhere[CLI_FLAG_COUNT] = {
      [CLI_OUTPUT] = "", [CLI_TRACE] = "/dev/null"}; // tracing makes calls, which all must make
  cli_request *request = state;
  fill_in(request, &request->operands, NULL);
  for (int id = 0; id < CLI_FLAG_COUNT; id++) {
    cli_words *values = &request->values[id];
    bool is_firsts = id == CLI_OUTPUT || id == CLI_EXPECTED_OUTPUT || id == CLI_DUMP;
    if (request->rank > 0 && is_firsts && !has_mark(values)) values->count = 0;
    fill_in(request, values, request->rank > 0 ? nowhere[id] : NULL);
  }
  return request->command->run(request);
}

typedef struct {
  cli_request request;
  fr_arena arena;
  fr_status status;
  pthread_t thread;
  bool has_thread;
} rank;

static void *run_rank(void *state) {
  rank *own = state;
  if (own->has_thread) cli_hide_progress();
  own->status = fr_arena_run(&own->arena, run_as_rank, &own->request, own->request.report);
  fr_arena_free(&own->arena);
  fr_world_leave(own->request.world, own->request.rank);
  return NULL;
}

static void run_together(rank *ranks, int count) {
  for (int i = 1; i < count; i++) {
    ranks[i].has_thread = true;
    if (pthread_create(&ranks[i].thread, NULL, run_rank, &ranks[i]) == 0) continue;
    ranks[i].has_thread = false;
    ranks[i].status = fr_fail(ranks[i].request.report, FR_NO_MEMORY, cli_name, "out of threads");
    fr_world_leave(ranks[i].request.world, i);
  }
  run_rank(&ranks[0]);
  for (int i = 1; i < count; i++)
    if (ranks[i].has_thread) pthread_join(ranks[i].thread, NULL);
}

// A rank that only lost a peer has nothing to add to what that peer says.
static fr_status conclude(cli_request *request, const rank *ranks, int count) {
  const rank *cause = NULL;
  for (int i = 0; i < count; i++) {
    request->differs |= ranks[i].request.differs;
    if (ranks[i].status != FR_OK &&
        (!cause || (cause->status == FR_DEVICE && ranks[i].status != FR_DEVICE)))
      cause = &ranks[i];
  }
  for (int i = 0; i < count; i++)
    if (!cause || (cause == &ranks[i] && cause->status != FR_INTERNAL))
      cli_show_report(&ranks[i].request, ranks[i].status);
  return cause ? cause->status : FR_OK;
}

static void release_report(void *report) { fr_report_destroy(report); }
static void release_world(void *world) { fr_world_destroy(world); }

static fr_status run_in_process(cli_request *request, int count) {
  const char *output = cli_value(request, CLI_OUTPUT_FILE);
  if (output && count > 1 && !strstr(output, mark))
    return CLI_REFUSE(request, "each rank has its own module, so -o needs %s in it", mark);
  fr_world *world;
  FR_TRY(fr_world_create(count, &world, request->report));
  fr_arena_defer(request->arena, release_world, world);
  rank *ranks = FR_NEW(request->arena, rank, count);
  for (int i = 0; i < count; i++) {
    cli_request *own = &ranks[i].request;
    *own = *request;
    own->arena = &ranks[i].arena;
    own->rank = i;
    own->ranks = count;
    own->world = world;
    own->report = fr_report_create();
    if (!own->report) return fr_fail(request->report, FR_NO_MEMORY, cli_name, "out of memory");
    fr_arena_defer(request->arena, release_report, own->report);
  }
  if (request->command->run != cli_compile)
    run_together(ranks, count);
  else
    for (int i = 0; i < count && (i == 0 || ranks[i - 1].status == FR_OK); i++) run_rank(&ranks[i]);
  return conclude(request, ranks, count);
}

fr_status cli_run_job(cli_request *request) {
  if (!(request->command->flags & CLI_BIT(CLI_RANKS))) return request->command->run(request);
  const char *count = cli_value(request, CLI_RANKS);
  if (count) return run_in_process(request, (int)strtol(count, NULL, 10));
  if (request->command->run != cli_compile && fr_mpi_rank(&request->rank, &request->ranks))
    return run_as_rank(request);
  request->ranks = 0;
  return request->command->run(request);
}
