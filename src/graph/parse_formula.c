// parse_formula.c: reads integer formulas, and the types whose sizes they are.
#include "graph/parser.h"

// Multiplying out a formula takes time that can grow exponentially with its length.
enum { MOST_TERMS = 512, MOST_ATOMS = 1 << 14, MOST_DEPTH = 256 };

bool fr_parser_descend(fr_parser *p) {
  if (++p->depth > MOST_DEPTH)
    fr_lex_fail(&p->lex, p->lex.token, "this is nested more than %d deep", MOST_DEPTH);
  return !fr_parser_failed(p);
}

static fr_expr zero(fr_parser *p) { return fr_int(p->program->pool, 0); }

// Which axis a word such as "i2" stands for, or -1.
static int axis_named(fr_token word) {
  if (word.kind != FR_TOKEN_WORD || word.length < 2 || word.start[0] != 'i') return -1;
  int axis = 0;
  for (size_t i = 1; i < word.length; i++) {
    if (word.start[i] < '0' || word.start[i] > '9') return -1;
    if (axis < FR_MAX_RANK) axis = axis * 10 + (word.start[i] - '0');
  }
  return axis;
}

fr_expr fr_find_symbol(fr_parser *p, fr_token word, int64_t low, int64_t high) {
  if (axis_named(word) >= 0) fr_lex_fail(&p->lex, word, "an index is not allowed here");
  if (fr_parser_failed(p)) return zero(p);
  fr_expr symbol = fr_map_get(&p->symbols, word.start, word.length);
  if (symbol) return symbol;
  symbol =
      fr_symbol(p->program->pool, fr_copy_string(p->arena, word.start, word.length), low, high);
  fr_map_put(p->arena, &p->symbols, word.start, word.length, symbol);
  return symbol;
}

static const struct {
  const char *name;
  fr_expr (*apply)(fr_expr, fr_expr);
  bool needs_natural; // as its second operand
} functions[] = {
    {"div", fr_expr_over, true},      {"mod", fr_expr_modulo, true}, {"min", fr_expr_least, false},
    {"max", fr_expr_greatest, false}, {"within", fr_within, true},
};

static fr_expr parse_call(fr_parser *p, fr_token name, const fr_shape *domain) {
  fr_expr a = fr_parse_formula(p, domain);
  if (fr_token_is(name, "nonneg")) return fr_nonneg(a);
  for (size_t i = 0; i < FR_COUNT(functions); i++) {
    if (!fr_token_is(name, functions[i].name)) continue;
    fr_lex_expect(&p->lex, ",");
    fr_token start = p->lex.token;
    fr_expr b = fr_parse_formula(p, domain);
    if (functions[i].needs_natural && b->high < 0)
      fr_lex_fail(&p->lex, start, "the second operand of %s is negative", functions[i].name);
    return fr_parser_failed(p) ? zero(p) : functions[i].apply(a, b);
  }
  fr_lex_fail(&p->lex, name, "there is no function %s", fr_lex_show(&p->lex, name));
  return zero(p);
}

static fr_expr parse_word(fr_parser *p, const fr_shape *domain) {
  fr_token word = fr_lex_expect_kind(&p->lex, FR_TOKEN_WORD, "a formula");
  if (fr_lex_accept(&p->lex, "(")) {
    fr_expr result = parse_call(p, word, domain);
    fr_lex_expect(&p->lex, ")");
    return result;
  }
  int axis = axis_named(word);
  if (axis < 0 || !domain) return fr_find_symbol(p, word, 0, FR_MAX_SIZE);
  if (axis < domain->rank) return fr_axis(axis, domain->dim[axis]);
  fr_lex_fail(&p->lex, word, "index %s needs a type with that axis", fr_lex_show(&p->lex, word));
  return zero(p);
}

static fr_expr parse_factor(fr_parser *p, const fr_shape *domain) {
  if (p->lex.token.kind == FR_TOKEN_NUMBER) {
    // 2^63 wraps to the least integer, which is what it has to be after a minus.
    fr_token start = p->lex.token;
    uint64_t value = fr_lex_natural(&p->lex);
    if (value > (uint64_t)INT64_MIN) fr_lex_fail(&p->lex, start, "the integer is too large");
    return fr_int(p->program->pool, (int64_t)value);
  }
  if (!fr_lex_accept(&p->lex, "(")) return parse_word(p, domain);
  fr_expr inner = fr_parse_formula(p, domain);
  fr_lex_expect(&p->lex, ")");
  return inner;
}

static bool fits(fr_parser *p, int64_t terms, int64_t atoms) {
  if (terms > MOST_TERMS || atoms > MOST_ATOMS)
    fr_lex_fail(&p->lex, p->lex.token, "the formula is too large");
  return !fr_parser_failed(p);
}

static fr_expr parse_product(fr_parser *p, const fr_shape *domain) {
  fr_expr a = parse_factor(p, domain);
  for (int count = 1; fr_lex_accept(&p->lex, "*"); count++) {
    fr_expr b = parse_factor(p, domain);
    int64_t a_terms = a->term_count + (a->constant != 0),
            b_terms = b->term_count + (b->constant != 0);
    if (fits(p, count + a_terms * b_terms, a->weight * b_terms + b->weight * a_terms))
      a = fr_times(a, b);
  }
  return a;
}

fr_expr fr_parse_formula(fr_parser *p, const fr_shape *domain) {
  fr_expr sum = zero(p);
  bool subtracts = fr_lex_accept(&p->lex, "-");
  for (bool goes_on = fr_parser_descend(p); goes_on;) {
    fr_expr term = parse_product(p, domain);
    if (!fits(p, sum->term_count + term->term_count, (int64_t)sum->weight + term->weight)) break;
    sum = subtracts ? fr_minus(sum, term) : fr_plus(sum, term);
    subtracts = fr_lex_accept(&p->lex, "-");
    goes_on = subtracts || fr_lex_accept(&p->lex, "+");
  }
  p->depth--;
  return sum;
}

bool fr_parse_type(fr_parser *p, fr_dtype *dtype, fr_shape *shape) {
  fr_lexer *lex = &p->lex;
  *dtype = fr_dtype_named(lex->token.start, lex->token.length);
  if (!*dtype) fr_lex_expected(lex, "an element type");
  fr_lex_take(lex);
  if (!fr_lex_accept(lex, "[")) return false;
  while (fr_lex_list_goes_on(lex, (size_t)shape->rank, "]")) {
    fr_token start = lex->token;
    fr_expr size = fr_parse_formula(p, NULL);
    if (shape->rank == FR_MAX_RANK)
      fr_lex_fail(lex, start, "a tensor has at most %d axes", FR_MAX_RANK);
    else if (size->high < 0 || size->low > FR_MAX_SIZE)
      fr_lex_fail(lex, start, "size %s is out of range", fr_expr_text(size));
    else
      shape->dim[shape->rank++] = size;
  }
  return true;
}
