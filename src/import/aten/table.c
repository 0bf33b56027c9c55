// table.c: finds the row for an op.
#include "import/aten/table.h"

#include <string.h>

static const fr_aten_row *const families[] = {
    fr_aten_views,    fr_aten_elementwise, fr_aten_linear,     fr_aten_norms,
    fr_aten_creation, fr_aten_activations, fr_aten_shapes,     fr_aten_windows,
    fr_aten_scalars,  fr_aten_indexing,    fr_aten_reductions, fr_aten_attention,
    fr_aten_scatters, fr_aten_resample,    fr_aten_quantize,   fr_aten_control,
    fr_aten_ordering, fr_aten_losses,      fr_aten_recurrent,  fr_aten_detection,
    fr_aten_complex,  fr_aten_fourier,     fr_aten_special,    fr_aten_statistics,
    fr_aten_matrices, fr_aten_backward,    fr_aten_calculus,   fr_aten_bits,
    fr_aten_random,   fr_aten_collectives,
};

// `ends` has the characters that may follow it, besides the end of the text.
static bool has_word(const char *words, const char *word, size_t length, const char *ends) {
  for (const char *at = strchr(words, *word); at; at = strchr(at + 1, *word))
    if ((at == words || at[-1] == ' ') && strncmp(at, word, length) == 0 &&
        strchr(ends, at[length]))
      return true;
  return false;
}

static const fr_aten_row *find_after(const fr_aten_row *last, const char *name, const char *ends) {
  size_t length = strlen(name);
  for (size_t i = 0; i < FR_COUNT(families) && length > 0; i++) {
    for (const fr_aten_row *row = families[i]; row->names; row++) {
      if (!last && has_word(row->names, name, length, ends)) return row;
      if (row == last) last = NULL;
    }
  }
  return NULL;
}

const fr_aten_row *fr_aten_find_row(const char *name) {
  static const char usual_namespace[] = "aten.";
  if (strncmp(name, usual_namespace, strlen(usual_namespace)) == 0) name += strlen(usual_namespace);
  return find_after(NULL, name, " ");
}

const fr_aten_row *fr_aten_next_overload(const char *op, const fr_aten_row *last) {
  return find_after(last, op, " .");
}

bool fr_aten_row_serves(const fr_aten_row *row, const char *names) {
  for (size_t length = 0; *names; names += length + strspn(names + length, " ")) {
    length = strcspn(names, " ");
    if (has_word(row->names, names, length, " ")) return true;
  }
  return false;
}

static bool is_among(const fr_aten_row *row, const fr_aten_row *family) {
  while (family->names && family != row) family++;
  return family == row;
}

bool fr_aten_is_elementwise(const fr_aten_row *row) {
  return is_among(row, fr_aten_elementwise) || is_among(row, fr_aten_activations) ||
         is_among(row, fr_aten_special) || is_among(row, fr_aten_bits);
}
