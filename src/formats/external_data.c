// external_data.c: judges a location first by its spelling, then by where its links lead.
#include "formats/external_data.h"

#include "base/budget.h"
#include "base/report.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static bool climbs_out(const char *location) {
  if (location[0] == '/') return true;
  int depth = 0;
  for (const char *part = location; *part; part += strspn(part, "/")) {
    size_t length = strcspn(part, "/");
    if (length == 2 && strncmp(part, "..", 2) == 0)
      depth--;
    else if (length != 1 || part[0] != '.')
      depth++;
    if (depth < 0) return true;
    part += length;
  }
  return false;
}

// The length of the folder that `path` starts with, its last slash included.
static size_t folder_length(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? (size_t)(slash - path) + 1 : 0;
}

static bool is_beside_model(const char *model_path, const char *folder, const char *real_path) {
  char real[PATH_MAX];
  if (realpath(folder, real)) {
    size_t length = strcmp(real, "/") == 0 ? 0 : strlen(real);
    if (strncmp(real_path, real, length) == 0 && real_path[length] == '/') return true;
  }
  return realpath(model_path, real) && strncmp(real_path, real, folder_length(real)) == 0;
}

static fr_status refuse(const fr_external_files *files, const char *location, const char *cause,
                        fr_report *report) {
  return fr_fail(report, FR_INVALID, files->model_path, "cannot use the external data '%s': %s",
                 location, cause);
}

static fr_status map_anew(fr_external_files *files, const char *location, fr_bytes *bytes,
                          fr_report *report) {
  static const char outside[] = "it lies outside the model's folder";
  if (climbs_out(location)) return refuse(files, location, outside, report);
  int prefix = (int)folder_length(files->model_path);
  const char *folder = fr_format(files->arena, "%.*s.", prefix, files->model_path);
  char real[PATH_MAX];
  if (!realpath(fr_format(files->arena, "%s/%s", folder, location), real))
    return refuse(files, location, strerror(errno), report);
  if (!is_beside_model(files->model_path, folder, real))
    return refuse(files, location, outside, report);
  struct stat facts;
  if (stat(real, &facts) != 0 || !S_ISREG(facts.st_mode))
    return refuse(files, location, "it is not a file", report);
  FR_TRY(fr_map_file(files->arena, real, bytes, report));
  if (!fr_map_get_name(&files->counted, real)) fr_budget_for_weights(files->arena, bytes->size);
  fr_map_put_name(files->arena, &files->counted, real, files);
  return FR_OK;
}

fr_status fr_map_external(fr_external_files *files, const char *location, fr_bytes *bytes,
                          fr_report *report) {
  fr_bytes *known = fr_map_get_name(&files->mapped, location);
  if (!known) {
    known = FR_NEW(files->arena, fr_bytes, 1);
    FR_TRY(map_anew(files, location, known, report));
    fr_map_put_name(files->arena, &files->mapped, location, known);
  }
  *bytes = *known;
  return FR_OK;
}
