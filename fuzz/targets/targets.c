// targets.c: the rules that hold for every reader.
#include "fuzz/targets/targets.h"

#include "base/plain.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

fuzz_reader *fuzz_reader_named(const char *target) {
  static const struct {
    const char *name;
    fuzz_reader *reader;
  } targets[] = {{"onnx", fuzz_read_model},    {"mlir", fuzz_read_model},
                 {"pt2", fuzz_read_model},     {"ir", fuzz_read_model},
                 {"module", fuzz_read_module}, {"tensors", fuzz_read_tensors}};
  for (size_t i = 0; i < FR_COUNT(targets); i++)
    if (strcmp(targets[i].name, target) == 0) return targets[i].reader;
  return NULL;
}

static _Noreturn void announce_finding(const char *what, const char *text) {
  (void)fprintf(stderr, "finding: %s\n%.2000s\n", what, text);
  abort();
}

void fuzz_require_plain(const char *text) {
  for (size_t at = 0, length; text[at]; at += length) {
    length = text[at] == '\n' ? 1 : fr_plain_length(text + at);
    if (length == 0) announce_finding("a text is not plain", text);
  }
}

void fuzz_touch(const void *data, size_t size) {
  for (size_t i = 0; i < size; i++) (void)((const volatile char *)data)[i];
}

static bool has_error(const fr_report *report) {
  for (size_t i = 0; i < fr_report_count(report); i++) {
    const fr_diagnostic *diagnostic = fr_report_get(report, i);
    if (diagnostic->severity == FR_ERROR && *diagnostic->message) return true;
  }
  return false;
}

typedef struct {
  fuzz_reader *reader;
  fuzz_trial trial;
} job;

static fr_status run_job(void *state) {
  const job *j = state;
  return j->reader(&j->trial);
}

fr_status fuzz_try(fuzz_reader *reader, fr_bytes file) {
  fr_arena arena = {.leeway = FUZZ_LEEWAY};
  fr_report *report = fr_report_create();
  fr_status status = fr_arena_run(&arena, run_job, &(job){reader, {&arena, file, report}}, report);
  const char *said = fr_report_text(report);
  if (status == FR_INTERNAL) announce_finding("a fault of ours", said);
  if (has_error(report) != (status != FR_OK))
    announce_finding(status ? "a failure without a message" : "an error without a failure", said);
  fuzz_require_plain(said);
  fr_report_destroy(report);
  fr_arena_free(&arena);
  return status;
}
