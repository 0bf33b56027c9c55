// formula.c: formulas to C integers, of 32 bits where their bounds allow. Sums and products are
// unsigned, since a part may overflow where the whole does not, or where it is never used.
#include "codegen/opencl/writer.h"
#include "codegen/widths.h"

#include <inttypes.h>

typedef struct {
  const char *name;
  int depth, serial; // of the block that declares it
} declared;

const char *fr_formula_type(fr_expr x) { return fr_is_narrow(x) ? "int" : "long"; }

void fr_name_variable(fr_writer *w, fr_expr variable, const char *name) {
  int depth = w->scopes.count - 1;
  declared entry = {name, depth, w->scopes.items[depth]};
  fr_map_put_pointer(w->arena, &w->known, variable, FR_COPY(w->arena, declared, &entry, 1));
}

const char *fr_write_binding(fr_writer *w, fr_expr leaf, const char *value) {
  const char *name = fr_format(w->arena, "x%d", w->name_count++);
  fr_declare(w, fr_formula_type(leaf), name, value);
  fr_name_variable(w, leaf, name);
  return name;
}

static const char *unsigned_number(const fr_writer *w, fr_expr whole, uint64_t value) {
  return fr_is_narrow(whole) ? fr_format(w->arena, "%" PRIu32 "u", (uint32_t)value)
                             : fr_format(w->arena, "%" PRIu64 "ul", value);
}

static uint64_t magnitude(int64_t value) { return value < 0 ? -(uint64_t)value : (uint64_t)value; }

static const char *sum_text(fr_writer *w, fr_expr x) {
  fr_text text = {.arena = w->arena};
  for (int i = 0; i < x->term_count; i++) {
    int64_t coefficient = x->terms[i].coefficient;
    const char *factor = fr_write_formula(w, x->terms[i].factor);
    const char *sign = coefficient < 0 ? (i ? " - " : "-") : i ? " + " : "";
    fr_print(&text, "%s(u%s)%s", sign, fr_formula_type(x), factor);
    if (magnitude(coefficient) != 1)
      fr_print(&text, " * %s", unsigned_number(w, x, magnitude(coefficient)));
  }
  if (x->constant)
    fr_print(&text, " %c %s", x->constant < 0 ? '-' : '+',
             unsigned_number(w, x, magnitude(x->constant)));
  return fr_text_string(&text);
}

// floor(a / b) = ~(~a / b) for a < 0, so an unsigned division does for both signs.
static const char *division_text(const fr_writer *w, fr_expr x, const char *type, const char *a,
                                 const char *b) {
  if (x->b->low < 1) b = fr_format(w->arena, "(%s < 1 ? 1 : %s)", b, b);
  b = fr_format(w->arena, "(u%s)%s", type, b);
  if (x->a->low >= 0)
    return fr_format(w->arena, "(u%s)%s %c %s", type, a, x->kind == FR_EXPR_DIV ? '/' : '%', b);
  const char *sign = fr_format(w->arena, "-(%s)(%s < 0)", type, a);
  const char *quotient = fr_format(w->arena, "(u%s)(%s ^ %s) / %s ^ %s", type, a, sign, b, sign);
  if (x->kind == FR_EXPR_DIV) return fr_format(w->arena, "(%s)(%s)", type, quotient);
  return fr_format(w->arena, "%s - (%s) * %s", a, quotient, b);
}

static const char *value_text(fr_writer *w, fr_expr x) {
  if (x->kind == FR_EXPR_SUM) return sum_text(w, x);
  const char *a = fr_write_formula(w, x->a);
  if (x->kind == FR_EXPR_WITHIN) return a;
  if (x->kind == FR_EXPR_NONNEG) return fr_format(w->arena, "%s >= 0", a);
  const char *b = fr_write_formula(w, x->b), *type = fr_formula_type(x);
  switch (x->kind) {
  case FR_EXPR_PRODUCT: return fr_format(w->arena, "(u%s)%s * (u%s)%s", type, a, type, b);
  case FR_EXPR_MIN: return fr_format(w->arena, "%s < %s ? %s : %s", a, b, a, b);
  case FR_EXPR_MAX: return fr_format(w->arena, "%s > %s ? %s : %s", a, b, a, b);
  default: return division_text(w, x, fr_formula_type(fr_is_narrow(x->a) ? x->b : x->a), a, b);
  }
}

const char *fr_write_formula(fr_writer *w, fr_expr x) {
  if (fr_is_constant(x))
    return x->constant >= 0 ? fr_format(w->arena, "%" PRId64, x->constant)
                            : fr_format(w->arena, "(%s)%s", fr_formula_type(x),
                                        unsigned_number(w, x, (uint64_t)x->constant));
  const declared *known = fr_map_get_pointer(&w->known, x);
  if (known && known->depth < w->scopes.count && w->scopes.items[known->depth] == known->serial)
    return known->name;
  return fr_write_binding(w, x, value_text(w, x));
}
