// table.c: finds the row for an op.
#include "import/aten/table.h"

#include <string.h>

static const fr_aten_row *const families[] = {
    fr_aten_views,    fr_aten_elementwise, fr_aten_linear,     fr_aten_norms,
    fr_aten_creation, fr_aten_activations, fr_aten_shapes,     fr_aten_windows,
    fr_aten_scalars,  fr_aten_indexing,    fr_aten_reductions, fr_aten_attention,
    fr_aten_scatters, fr_aten_resample,    fr_aten_quantize,   fr_aten_control,
    fr_aten_ordering, fr_aten_losses,      fr_aten_recurrent,  fr_aten_detection,
};

static bool has_word(const char *words, const char *word, size_t length) {
  for (const char *at = strstr(words, word); at; at = strstr(at + 1, word))
    if ((at == words || at[-1] == ' ') && (at[length] == ' ' || at[length] == '\0')) return true;
  return false;
}

const fr_aten_row *fr_aten_find_row(const char *name) {
  static const char usual_namespace[] = "aten.";
  if (strncmp(name, usual_namespace, strlen(usual_namespace)) == 0) name += strlen(usual_namespace);
  size_t length = strlen(name);
  for (size_t i = 0; i < FR_COUNT(families) && length > 0; i++)
    for (const fr_aten_row *row = families[i]; row->names; row++)
      if (has_word(row->names, name, length)) return row;
  return NULL;
}

static bool is_among(const fr_aten_row *row, const fr_aten_row *family) {
  while (family->names && family != row) family++;
  return family == row;
}

bool fr_aten_is_elementwise(const fr_aten_row *row) {
  return is_among(row, fr_aten_elementwise) || is_among(row, fr_aten_activations);
}
