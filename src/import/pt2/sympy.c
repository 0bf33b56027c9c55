// sympy.c: a formula is nested calls, so one recursive function reads it.
#include "import/pt2/sympy.h"

#include <stdlib.h>
#include <string.h>

enum { DEEPEST_FORMULA = 32 };

static const struct {
  const char *opening;
  fr_expr (*apply)(fr_expr a, fr_expr b);
} functions[] = {
    {"Add(", fr_expr_plus},   {"Mul(", fr_expr_times},        {"Max(", fr_expr_greatest},
    {"Min(", fr_expr_least},  {"FloorDiv(", fr_expr_over},    {"CleanDiv(", fr_expr_over},
    {"Mod(", fr_expr_modulo}, {"PythonMod(", fr_expr_modulo},
};

typedef struct {
  fr_expr_pool *pool;
  const char *rest;
  const fr_map *symbols;
} parser;

static bool accept(const char **rest, const char *word) {
  bool matches = strncmp(*rest, word, strlen(word)) == 0;
  if (matches) *rest += strlen(word);
  return matches;
}

const char *fr_sympy_symbol(fr_arena *arena, const char *text) {
  return accept(&text, "Symbol('") ? fr_copy_string(arena, text, strcspn(text, "'")) : NULL;
}

static fr_expr close_call(parser *p, fr_expr value) {
  p->rest += strcspn(p->rest, ")");
  return accept(&p->rest, ")") ? value : NULL;
}

static fr_expr parse(parser *p, int depth) {
  const char *name = fr_sympy_symbol(p->pool->arena, p->rest);
  if (name) return close_call(p, fr_map_get_name(p->symbols, name));
  if (accept(&p->rest, "Integer("))
    return close_call(p, fr_int(p->pool, strtoll(p->rest, NULL, 10)));
  for (size_t i = 0; i < FR_COUNT(functions) && depth < DEEPEST_FORMULA; i++) {
    if (!accept(&p->rest, functions[i].opening)) continue;
    bool divides = functions[i].apply == fr_expr_over || functions[i].apply == fr_expr_modulo;
    fr_expr value = parse(p, depth + 1);
    while (value && accept(&p->rest, ", ")) {
      fr_expr next = parse(p, depth + 1);
      value = next && (!divides || next->low >= 0) ? functions[i].apply(value, next) : NULL;
    }
    return close_call(p, value);
  }
  return NULL;
}

fr_expr fr_parse_sympy(fr_expr_pool *pool, const char *text, const fr_map *symbols) {
  return parse(&(parser){pool, text, symbols}, 0);
}
