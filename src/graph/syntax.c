// syntax.c: names, labels, strings and numbers as the text form spells them.
#include "graph/syntax.h"

#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *const fr_start_names[] = {"", "seed", "rank", "ranks"};
const char *const fr_combine_names[] = {"add", "mul", "min", "max", "replace"};
const char *const fr_dot_names[] = {"none", "pairs", "quads"};
const char *const fr_row_rule_names[] = {"nan_stays", "empty_is_zero", "nan_is_zero"};

bool fr_is_word_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}

bool fr_is_identifier(const char *text) {
  if (!*text || (*text >= '0' && *text <= '9')) return false;
  while (fr_is_word_character(*text)) text++;
  return !*text;
}

void fr_print_quoted(fr_text *text, const char *string) {
  fr_append(text, "\"", 1);
  for (const char *c = string; *c; c++) {
    if (*c == '"' || *c == '\\')
      fr_print(text, "\\%c", *c);
    else if (*c >= ' ' && *c <= '~')
      fr_append(text, c, 1);
    else
      fr_print(text, "\\x%02x", (unsigned char)*c);
  }
  fr_append(text, "\"", 1);
}

const char *fr_default_result_name(fr_arena *arena, int index) {
  return fr_format(arena, "output%d", index);
}

typedef struct {
  const fr_program *program;
  const char **labels;
  int next;
} labeller;

// The verifier labels broken programs too, so an id may be out of range.
static void label(labeller *l, fr_value node, const char *name) {
  if (node->id < 0 || node->id >= l->program->node_count || l->labels[node->id]) return;
  l->labels[node->id] = name ? name : fr_format(l->program->arena, "%d", l->next++);
}

static void label_region(labeller *l, const fr_region *region) {
  FR_EACH (parameter, &region->parameters) label(l, *parameter, NULL);
  FR_EACH (item, &region->nodes) {
    fr_value node = *item;
    if (node->op != FR_GUARD && node->op != FR_READ_SIZE) label(l, node, NULL);
    for (int i = 0; i < 2 && node->is.regions[i]; i++) label_region(l, node->is.regions[i]);
  }
}

void fr_label_nodes(const fr_program *program, const fr_function *function, const char **labels) {
  labeller l = {program, labels, 0};
  const fr_values *parameters = &function->body->parameters;
  fr_map taken = {0};
  for (int i = 0; i < parameters->count && i < function->parameter_names.count; i++) {
    const char *name = function->parameter_names.items[i];
    if (!fr_is_identifier(name) || fr_map_get_name(&taken, name)) continue;
    fr_map_put_name(program->arena, &taken, name, name);
    label(&l, parameters->items[i], name);
  }
  label_region(&l, function->body);
}

// The host program may have chosen a locale with a decimal comma.
static locale_t enter_plain_locale(void) { return uselocale(newlocale(LC_ALL_MASK, "C", NULL)); }
static void leave_plain_locale(locale_t before) {
  locale_t plain = uselocale(before);
  if (plain != before) freelocale(plain);
}

bool fr_read_real(const char *digits, double *value) {
  char *end;
  locale_t before = enter_plain_locale();
  *value = strtod(digits, &end);
  leave_plain_locale(before);
  return end != digits && !*end;
}

void fr_print_real(fr_text *text, fr_dtype dtype, double value) {
  enum { DIGITS_OF_F64 = 17, DIGITS_WRITTEN_OUT = 6 };
  char digits[32];
  bool is_small_integer = fabs(value) < pow(10, DIGITS_WRITTEN_OUT) && value == floor(value);
  locale_t before = enter_plain_locale();
  for (int count = is_small_integer ? DIGITS_WRITTEN_OUT : 1; count <= DIGITS_OF_F64; count++) {
    (void)snprintf(digits, sizeof digits, "%.*g", count, value);
    uint64_t element;
    fr_store_float(dtype, &element, 0, strtod(digits, NULL));
    if (fr_load_float(dtype, &element, 0) == value) break;
  }
  leave_plain_locale(before);
  fr_print(text, "%s", digits);
}
