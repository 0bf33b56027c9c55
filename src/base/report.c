// report.c: the list of diagnostics. When memory runs out a diagnostic is dropped; the status that
// goes with it still reaches the caller.
#include "base/report.h"

#include "base/plain.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_LINE = 4096 }; // the rest is left out: a name or a formula may be megabytes long

struct fr_report {
  fr_diagnostic *items;
  size_t count;
  char *text;
};

fr_report *fr_report_create(void) { return calloc(1, sizeof(fr_report)); }

void fr_report_clear(fr_report *report) {
  if (!report) return;
  for (size_t i = 0; i < report->count; i++) {
    free((void *)report->items[i].place);
    free((void *)report->items[i].message);
  }
  free(report->items);
  free(report->text);
  *report = (fr_report){0};
}

void fr_report_destroy(fr_report *report) {
  fr_report_clear(report);
  free(report);
}

size_t fr_report_count(const fr_report *report) { return report ? report->count : 0; }

const fr_diagnostic *fr_report_get(const fr_report *report, size_t index) {
  return index < fr_report_count(report) ? &report->items[index] : NULL;
}

const char *fr_report_text(fr_report *report) {
  static const char *const severities[] = {"note", "warning", "error"};
  if (!report) return "";
  free(report->text);
  report->text = NULL;
  size_t length;
  FILE *stream = open_memstream(&report->text, &length);
  if (!stream) return "";
  for (size_t i = 0; i < report->count; i++) {
    const fr_diagnostic *item = &report->items[i];
    (void)fprintf(stream, "%s%s%s: %s\n", item->place, *item->place ? ": " : "",
                  severities[item->severity], item->message);
  }
  return fclose(stream) == 0 && report->text ? report->text : "";
}

// Names come from models, so they must neither drive a terminal nor start a diagnostic of their
// own: every line but the first is indented.
static char *make_plain(char *text, bool has_details) {
  if (!text) return NULL;
  char *end = text, *line = text;
  for (const char *c = text; *c;) {
    bool starts_line = has_details && strncmp(c, "\n  ", 3) == 0;
    size_t length = starts_line ? 1 : fr_plain_length(c), step = length ? length : 1;
    if (starts_line) line = end;
    if (end - line < LONGEST_LINE) {
      memmove(end, length ? c : "?", step);
      end += step;
    } else if (end - line < LONGEST_LINE + 3) {
      *end++ = '.';
    }
    c += step;
  }
  *end = 0;
  return text;
}

FR_PRINTF(4, 0)
static void add(fr_report *report, fr_diagnostic item, const char *place, const char *format,
                va_list arguments) {
  if (!report) return;
  fr_diagnostic *items = realloc(report->items, (report->count + 1) * sizeof *items);
  if (!items) return;
  report->items = items;
  char *message;
  if (vasprintf(&message, format, arguments) < 0) return;
  item.message = make_plain(message, true);
  item.place = make_plain(strdup(place ? place : ""), false);
  if (item.place)
    items[report->count++] = item;
  else
    free(message);
}

fr_status fr_fail(fr_report *report, fr_status status, const char *place, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  add(report, (fr_diagnostic){.severity = FR_ERROR, .status = status}, place, format, arguments);
  va_end(arguments);
  return status;
}

void fr_remark(fr_report *report, fr_severity severity, const char *place, const char *format,
               ...) {
  va_list arguments;
  va_start(arguments, format);
  add(report, (fr_diagnostic){.severity = severity}, place, format, arguments);
  va_end(arguments);
}
