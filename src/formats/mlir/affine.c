// affine.c: reads an affine map, such as affine_map<(d0, d1)[s0] -> (d0 * 2 + s0, d1 mod 4)>.
#include "formats/mlir/parser.h"

// Whoever walks a formula recurses once for each operator.
enum { MOST_OPERATORS = 1024 };

typedef struct {
  fr_mlir_parser *p;
  fr_map names; // the formula for each dimension and symbol
  int operator_count;
} map_reader;

static const fr_mlir_affine *parse_sum(map_reader *r);

static const fr_mlir_affine *leaf(map_reader *r, fr_mlir_affine_kind kind, int64_t value) {
  return FR_COPY(r->p->arena, fr_mlir_affine, (&(fr_mlir_affine){kind, .value = value}), 1);
}

static const fr_mlir_affine *join(map_reader *r, fr_mlir_affine_kind kind, const fr_mlir_affine *a,
                                  const fr_mlir_affine *b) {
  if (++r->operator_count > MOST_OPERATORS) fr_mlir_syntax_error(r->p, "this formula is too long");
  return FR_COPY(r->p->arena, fr_mlir_affine, (&(fr_mlir_affine){kind, .a = a, .b = b}), 1);
}

static const fr_mlir_affine *negate(map_reader *r, const fr_mlir_affine *a) {
  if (a->kind == FR_MLIR_AFFINE_CONSTANT && a->value != INT64_MIN)
    return leaf(r, FR_MLIR_AFFINE_CONSTANT, -a->value);
  return join(r, FR_MLIR_AFFINE_MUL, a, leaf(r, FR_MLIR_AFFINE_CONSTANT, -1));
}

// factor = "-" factor | "(" sum ")" | integer | name
static const fr_mlir_affine *parse_factor(map_reader *r) {
  fr_mlir_parser *p = r->p;
  const fr_mlir_affine *factor;
  fr_mlir_descend(p);
  if (fr_mlir_accept(p, "-")) {
    factor = negate(r, parse_factor(r));
  } else if (fr_mlir_accept(p, "(")) {
    factor = parse_sum(r);
    fr_mlir_expect(p, ")");
  } else if (fr_mlir_is_digit(fr_mlir_char(p, 0))) {
    factor = leaf(r, FR_MLIR_AFFINE_CONSTANT, fr_mlir_parse_integer(p));
  } else {
    size_t length = fr_mlir_word_length(p, 0);
    factor = fr_map_get(&r->names, p->cursor.at, length);
    if (!factor) fr_mlir_expected(p, "a dimension or a symbol of this map");
    fr_mlir_advance(p, length);
  }
  fr_mlir_ascend(p);
  return factor;
}

static bool accept_product_operator(fr_mlir_parser *p, fr_mlir_affine_kind *kind) {
  static const char *const operators[] = {"*", "floordiv", "ceildiv", "mod"};
  for (size_t i = 0; i < FR_COUNT(operators); i++) {
    *kind = (fr_mlir_affine_kind)(FR_MLIR_AFFINE_MUL + i);
    if (fr_mlir_accept(p, operators[i])) return true;
  }
  return false;
}

static const fr_mlir_affine *parse_product(map_reader *r) {
  const fr_mlir_affine *product = parse_factor(r);
  for (fr_mlir_affine_kind kind; accept_product_operator(r->p, &kind);)
    product = join(r, kind, product, parse_factor(r));
  return product;
}

static const fr_mlir_affine *parse_sum(map_reader *r) {
  const fr_mlir_affine *sum = parse_product(r);
  for (;;) {
    if (fr_mlir_accept(r->p, "+"))
      sum = join(r, FR_MLIR_AFFINE_ADD, sum, parse_product(r));
    else if (fr_mlir_accept(r->p, "-"))
      sum = join(r, FR_MLIR_AFFINE_ADD, sum, negate(r, parse_product(r)));
    else
      return sum;
  }
}

// Returns how many there are.
static int parse_names(map_reader *r, fr_mlir_affine_kind kind, const char *open,
                       const char *close) {
  int count = 0;
  FR_MLIR_LIST (r->p, open, close) {
    const char *name = fr_mlir_parse_word(r->p);
    fr_map_put_name(r->p->arena, &r->names, name, leaf(r, kind, count++));
  }
  return count;
}

const fr_mlir_attribute *fr_mlir_parse_affine_map(fr_mlir_parser *p) {
  map_reader r = {.p = p};
  fr_mlir_affine_map *map = FR_NEW(p->arena, fr_mlir_affine_map, 1);
  fr_mlir_expect(p, "<");
  map->dim_count = parse_names(&r, FR_MLIR_AFFINE_DIM, "(", ")");
  if (fr_mlir_peek(p, "[")) map->symbol_count = parse_names(&r, FR_MLIR_AFFINE_SYMBOL, "[", "]");
  fr_mlir_expect(p, "->");
  FR_MLIR_LIST (p, "(", ")") FR_PUSH(p->arena, &map->results, parse_sum(&r));
  fr_mlir_expect(p, ">");
  fr_mlir_attribute *attribute = fr_mlir_new_attribute(p, FR_MLIR_AFFINE_MAP);
  attribute->map = map;
  return attribute;
}
