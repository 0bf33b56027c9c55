// output.c: exit statuses, safe text, and tensors as text.
#include "cli/output.h"

#include "base/dtype.h"
#include "base/plain.h"
#include "cli/fault.h"
#include "cli/progress.h"

#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MOST_PRINTED_ELEMENTS = 1024 };

static int exit_status_of(fr_status status) {
  switch (status) {
  case FR_OK: return CLI_EXIT_DONE;
  case FR_INVALID: return CLI_EXIT_INVALID;
  case FR_UNSUPPORTED:
  case FR_NO_MEMORY:
  case FR_NO_STORAGE:
  case FR_DEVICE: return CLI_EXIT_IMPOSSIBLE;
  default: return CLI_EXIT_FAULT;
  }
}

void cli_show_report(const cli_request *request, fr_status status) {
  const char *text = fr_report_text(request->report);
  bool has_failed = status != FR_OK || request->differs;
  if (request->ranks > 1 && has_failed && *text)
    (void)fprintf(stderr, "rank %d: %s", request->rank, text);
  else if (request->rank == 0)
    (void)fputs(text, stderr);
}

int cli_conclude(const cli_request *request, fr_status status) {
  cli_end_progress(status);
  if ((fflush(stdout) != 0 || ferror(stdout)) && status == FR_OK)
    status = fr_fail(request->report, FR_NO_STORAGE, "standard output", "cannot write: %s",
                     strerror(errno));
  if (status != FR_INTERNAL || !cli_announce_fault()) cli_show_report(request, status);
  fr_report_clear(request->report);
  return status == FR_OK && request->differs ? CLI_EXIT_DIFFERENT : exit_status_of(status);
}

double cli_seconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

const char *cli_plain(fr_arena *arena, const char *text, size_t most) {
  fr_text plain = {.arena = arena};
  fr_print_plain(&plain, text, most);
  return fr_text_string(&plain);
}

const char *cli_quoted(fr_arena *arena, const char *text) {
  fr_text quoted = {.arena = arena};
  fr_append(&quoted, "\"", 1);
  for (const char *c = cli_plain(arena, text, SIZE_MAX); *c; c++) {
    if (*c == '"' || *c == '\\') fr_append(&quoted, "\\", 1);
    fr_append(&quoted, c, 1);
  }
  fr_append(&quoted, "\"", 1);
  return fr_text_string(&quoted);
}

static const char *shortest_float(fr_arena *arena, fr_dtype dtype, double value) {
  if (isnan(value)) return "nan";
  char text[40];
  int whole_digits = fabs(value) >= 1 && fabs(value) < 1e9 ? (int)log10(fabs(value)) + 1 : 1;
  if (fr_dtype_size(dtype) == 1) return fr_format(arena, "%g", value);
  for (int digits = whole_digits;; digits++) {
    double stored;
    (void)snprintf(text, sizeof text, "%.*g", digits, value);
    fr_store_float(dtype, &stored, 0, strtod(text, NULL));
    if (digits >= DBL_DECIMAL_DIG || fr_load_float(dtype, &stored, 0) == value)
      return fr_copy_string(arena, text, strlen(text));
  }
}

const char *cli_element(fr_arena *arena, const fr_tensor *tensor, size_t index) {
  fr_dtype dtype = tensor->dtype;
  if (fr_is_float(dtype))
    return shortest_float(arena, dtype, fr_load_float(dtype, tensor->data, index));
  int64_t value = fr_load_integer(dtype, tensor->data, index);
  if (dtype == FR_U64) return fr_format(arena, "%" PRIu64, (uint64_t)value);
  return fr_format(arena, "%" PRId64, value);
}

// How many of the inner axes start afresh at an element. The outermost one has no brackets.
static int brackets_at(const fr_tensor *tensor, size_t index) {
  int count = 0;
  for (int axis = tensor->rank - 1; axis > 0 && index % (size_t)tensor->shape[axis] == 0; axis--) {
    index /= (size_t)tensor->shape[axis];
    count++;
  }
  return count;
}

static void print_repeated(char character, int count) {
  for (int i = 0; i < count; i++) putchar(character);
}

void cli_print_tensor(fr_arena *arena, const fr_tensor *tensor) {
  size_t count = 1;
  for (int axis = 0; axis < tensor->rank; axis++) {
    printf("%" PRId64 "x", tensor->shape[axis]);
    count *= (size_t)tensor->shape[axis];
  }
  printf("%s=", fr_dtype_name(tensor->dtype));
  for (size_t i = 0; i < count && i < MOST_PRINTED_ELEMENTS; i++) {
    int opening = brackets_at(tensor, i);
    print_repeated('[', opening);
    printf("%s%s", i && !opening ? " " : "", cli_element(arena, tensor, i));
    print_repeated(']', brackets_at(tensor, i + 1));
  }
  printf("%s\n", count > MOST_PRINTED_ELEMENTS ? " ..." : "");
}
