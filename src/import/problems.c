// problems.c: a kind of problem is shown by its first case, with the places of a few more.
#include "import/problems.h"

#include "base/report.h"

#include <string.h>

enum { MOST_KINDS_SHOWN = 50, MOST_OTHER_PLACES = 2 };

typedef struct fr_problem_kind {
  fr_problem first;
  int count;
  const char *other_places[MOST_OTHER_PLACES];
} fr_problem_kind;

void fr_add_problem(fr_problems *problems, fr_problem problem) {
  fr_problem_kind *kind = fr_map_get_name(&problems->by_message, problem.message);
  if (!kind) {
    kind = FR_NEW(problems->arena, fr_problem_kind, 1);
    kind->first = problem;
    fr_map_put_name(problems->arena, &problems->by_message, problem.message, kind);
    FR_PUSH(problems->arena, &problems->kinds, kind);
  } else if (kind->count <= MOST_OTHER_PLACES) {
    kind->other_places[kind->count - 1] = problem.place;
  }
  kind->count++;
}

void fr_add_problems(fr_problems *problems, const fr_problems *others) {
  FR_EACH (kind, &others->kinds) fr_add_problem(problems, (*kind)->first);
}

static const char *without_file(const fr_problems *problems, const char *place) {
  size_t length = strlen(problems->file);
  if (strncmp(place, problems->file, length) != 0) return place;
  return place + length + strspn(place + length, ": ");
}

static const char *describe(const fr_problems *problems, const fr_problem_kind *kind) {
  const fr_problem *first = &kind->first;
  fr_text text = {.arena = problems->arena};
  fr_print(&text, "%s", first->message);
  if (kind->count > 1) {
    fr_print(&text, " (%d uses; also", kind->count);
    for (int i = 0; i < kind->count - 1 && i < MOST_OTHER_PLACES; i++)
      fr_print(&text, "%s %s", i ? "," : "", without_file(problems, kind->other_places[i]));
    fr_print(&text, "%s)", kind->count - 1 > MOST_OTHER_PLACES ? ", ..." : "");
  }
  bool has_scope = first->scope && *first->scope;
  if (first->operands || has_scope) fr_print(&text, "\n ");
  if (first->operands) fr_print(&text, " on (%s)", first->operands);
  if (has_scope) fr_print(&text, " in %s", first->scope);
  if (first->hint) fr_print(&text, "\n  hint: %s", first->hint);
  return fr_text_string(&text);
}

static int gravity(fr_status status) {
  return status == FR_INTERNAL ? 3 : status == FR_INVALID ? 2 : status != FR_OK;
}

fr_status fr_report_problems(const fr_problems *problems, fr_report *report) {
  fr_status gravest = FR_OK;
  for (int i = 0; i < problems->kinds.count; i++) {
    const fr_problem_kind *kind = problems->kinds.items[i];
    if (gravity(kind->first.status) > gravity(gravest)) gravest = kind->first.status;
    if (i < MOST_KINDS_SHOWN)
      fr_fail(report, kind->first.status, kind->first.place, "%s", describe(problems, kind));
  }
  if (problems->kinds.count > MOST_KINDS_SHOWN)
    fr_remark(report, FR_NOTE, problems->file, "%d more kinds of problem are not shown",
              problems->kinds.count - MOST_KINDS_SHOWN);
  return gravest;
}
