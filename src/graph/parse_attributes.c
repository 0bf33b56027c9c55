// parse_attributes.c: reads what follows a node's operands: data, formulas and "key=value" pairs.
#include "graph/parser.h"

#include "graph/syntax.h"
#include "graph/typing.h"

#include <limits.h>

// ---- The data of a constant

static double parse_real(fr_lexer *lex) {
  bool is_negative = fr_lex_accept(lex, "-");
  fr_token token = lex->token;
  bool is_number =
      token.kind == FR_TOKEN_NUMBER || fr_token_is(token, "inf") || fr_token_is(token, "nan");
  double value = 0;
  if (!is_number || !fr_read_real(fr_copy_string(lex->arena, token.start, token.length), &value))
    fr_lex_expected(lex, "a number");
  fr_lex_take(lex);
  return is_negative ? -value : value;
}

static void parse_element(fr_lexer *lex, fr_dtype dtype, fr_text *data) {
  uint64_t element = 0;
  if (fr_is_float(dtype))
    fr_store_float(dtype, &element, 0, parse_real(lex));
  else if (dtype == FR_U64)
    element = fr_lex_natural(lex);
  else
    fr_store_integer(dtype, &element, 0,
                     fr_lex_integer(lex, fr_dtype_min(dtype), fr_dtype_max(dtype)));
  fr_append(data, &element, fr_dtype_size(dtype));
}

static fr_bytes parse_elements(fr_lexer *lex, fr_dtype dtype) {
  fr_text data = {.arena = lex->arena};
  if (!fr_lex_accept(lex, "["))
    parse_element(lex, dtype, &data);
  else
    while (fr_lex_list_goes_on(lex, data.length, "]")) parse_element(lex, dtype, &data);
  return (fr_bytes){(const unsigned char *)fr_text_string(&data), data.length};
}

static fr_bytes parse_hex(fr_lexer *lex, fr_dtype dtype) {
  fr_token string = fr_lex_expect_kind(lex, FR_TOKEN_STRING, "a string of hex digits");
  if (lex->status != FR_OK) return (fr_bytes){0};
  size_t size = (string.length - 1) / 2; // an odd digit pairs with the closing quote
  unsigned char *data = FR_NEW(lex->arena, unsigned char, size);
  for (size_t i = 0; lex->status == FR_OK && i < size; i++) {
    int byte = fr_hex_byte(string.start + 1 + 2 * i);
    if (byte < 0) fr_lex_fail(lex, string, "byte %zu is not two hex digits", i);
    if (byte > 1 && dtype == FR_BOOL) fr_lex_fail(lex, string, "byte %zu is no bool", i);
    data[i] = (unsigned char)byte;
  }
  return (fr_bytes){data, size};
}

static void parse_data(fr_parser *p, fr_node *node) {
  fr_lexer *lex = &p->lex;
  fr_token start = lex->token;
  int64_t count = fr_static_count(&node->shape);
  if (!node->dtype || count < 0) fr_lex_fail(lex, start, "a constant needs a static type");
  if (fr_token_is(start, "elided"))
    fr_lex_fail(lex, start, "the data of this constant is elided: the text was written without it");
  if (fr_parser_failed(p)) return;
  fr_bytes data =
      fr_lex_accept(lex, "hex") ? parse_hex(lex, node->dtype) : parse_elements(lex, node->dtype);
  size_t width = fr_dtype_size(node->dtype);
  if (data.size % width || data.size / width != (uint64_t)count)
    fr_lex_fail(lex, start, "%s has %lld elements, but the data has %.15g",
                fr_type_text(p->arena, node->dtype, &node->shape), (long long)count,
                (double)data.size / (double)width);
  node->is.data = data.data;
}

// ---- Lists

static void expect_count(fr_lexer *lex, fr_token start, size_t found, int count) {
  if (found != (size_t)count)
    fr_lex_fail(lex, start, "expected a list of %d, found one of %zu", count, found);
}

// With a domain, "?" stands for NULL.
static void parse_formulas(fr_parser *p, const fr_shape *domain, fr_expr *formulas, int count) {
  fr_token start = p->lex.token;
  fr_lex_expect(&p->lex, "[");
  size_t found = 0;
  for (; fr_lex_list_goes_on(&p->lex, found, "]"); found++) {
    fr_expr formula = domain && fr_lex_accept(&p->lex, "?") ? NULL : fr_parse_formula(p, domain);
    if (found < (size_t)count) formulas[found] = formula;
  }
  expect_count(&p->lex, start, found, count);
}

static const fr_expr *parse_per_axis(fr_parser *p, const fr_node *node, const fr_shape *domain) {
  int rank = node->in[0]->shape.rank;
  fr_expr *formulas = FR_NEW(p->arena, fr_expr, rank);
  parse_formulas(p, domain, formulas, rank);
  return formulas;
}

static void parse_steps(fr_lexer *lex, int64_t *steps, int count) {
  fr_token start = lex->token;
  fr_lex_expect(lex, "[");
  size_t found = 0;
  for (; fr_lex_list_goes_on(lex, found, "]"); found++) {
    int64_t step = fr_lex_integer(lex, 1, INT_MAX);
    if (found < (size_t)count) steps[found] = step;
  }
  expect_count(lex, start, found, count);
}

static fr_axes parse_axes(fr_lexer *lex) {
  fr_axes axes = 0;
  fr_lex_expect(lex, "[");
  while (fr_lex_list_goes_on(lex, axes != 0, "]"))
    axes |= fr_only_axis((int)fr_lex_integer(lex, 0, FR_MAX_RANK - 1));
  return axes;
}

static int parse_choice(fr_lexer *lex, const char *const *names, int count) {
  fr_text choices = {.arena = lex->arena};
  for (int i = 0; i < count; i++)
    if (fr_lex_accept(lex, names[i])) return i;
  for (int i = 0; i < count; i++)
    fr_print(&choices, "%s%s", !i ? "" : i + 1 < count ? ", " : " or ", names[i]);
  fr_lex_expected(lex, fr_text_string(&choices));
  return 0;
}

// ---- Pairs. They come in a fixed order, and some have a default.

static bool accept_key(fr_lexer *lex, const char *key) {
  if (!fr_lex_accept(lex, key)) return false;
  fr_lex_expect(lex, "=");
  return true;
}

static bool expect_key(fr_lexer *lex, const char *key) {
  fr_lex_expect(lex, key);
  fr_lex_expect(lex, "=");
  return lex->status == FR_OK;
}

static int parse_count(fr_lexer *lex) { return (int)fr_lex_integer(lex, 0, INT_MAX); }

static const fr_conv_geometry *parse_geometry(fr_parser *p, int spatial) {
  fr_lexer *lex = &p->lex;
  fr_conv_geometry *geometry = FR_NEW(p->arena, fr_conv_geometry, 1);
  if (spatial < 0 || spatial > FR_MAX_SPATIAL) {
    fr_lex_fail(lex, lex->token, "conv: it does not take rank %d", spatial + 2);
    return geometry;
  }
  for (int axis = 0; axis < spatial; axis++) {
    geometry->stride[axis] = geometry->dilation[axis] = 1;
    geometry->before[axis] = fr_int(p->program->pool, 0);
  }
  geometry->groups = accept_key(lex, "groups") ? parse_count(lex) : 1;
  if (accept_key(lex, "stride")) parse_steps(lex, geometry->stride, spatial);
  if (accept_key(lex, "dilation")) parse_steps(lex, geometry->dilation, spatial);
  if (accept_key(lex, "before")) parse_formulas(p, NULL, geometry->before, spatial);
  if (accept_key(lex, "tile")) parse_steps(lex, geometry->tile, spatial);
  return geometry;
}

static void parse_guard(fr_parser *p, fr_attributes *guard) {
  guard->condition = fr_parse_formula(p, NULL);
  guard->message = fr_lex_string(&p->lex);
  for (int i = 0; i < 2 && fr_lex_accept(&p->lex, ","); i++)
    guard->shown[i] = fr_parse_formula(p, NULL);
}

static const fr_outside *parse_outside(fr_lexer *lex) {
  fr_outside *outside = FR_NEW(lex->arena, fr_outside, 1);
  outside->name = fr_lex_string(lex);
  outside->scope = accept_key(lex, "scope") ? fr_lex_string(lex) : "";
  outside->aliases = accept_key(lex, "aliases") ? fr_lex_string(lex) : "";
  return outside;
}

void fr_parse_attributes(fr_parser *p, fr_node *node) {
  fr_lexer *lex = &p->lex;
  fr_attributes *is = &node->is;
  unsigned used = fr_op_attributes(node->op);
  if (used & FR_USES_DATA) parse_data(p, node);
  if (node->op == FR_OUTSIDE) is->outside = parse_outside(lex);
  if (node->op == FR_IOTA) is->formula = fr_parse_formula(p, &node->shape);
  if (node->op == FR_READ_SIZE) {
    fr_lex_expect(lex, "as");
    fr_token name = fr_lex_expect_kind(lex, FR_TOKEN_WORD, "a name");
    is->formula = fr_find_symbol(p, name, INT64_MIN, INT64_MAX);
  }
  if (used & FR_USES_GUARD) parse_guard(p, is);
  if (used & FR_USES_MAP) is->map = parse_per_axis(p, node, fr_formula_domain(node));
  if (used & FR_USES_BEFORE && expect_key(lex, "before"))
    is->before = parse_per_axis(p, node, NULL);
  if (used & FR_USES_COMBINE && expect_key(lex, "combine"))
    is->combine = (fr_combine)parse_choice(lex, fr_combine_names, FR_COUNT(fr_combine_names));
  if (used & FR_USES_AXIS && expect_key(lex, "axis")) is->axis = parse_count(lex);
  if (used & FR_USES_AXES && expect_key(lex, "axes")) is->axes = parse_axes(lex);
  if (used & FR_USES_INDEX && expect_key(lex, "index")) is->index = parse_count(lex);
  if (used & FR_USES_CONV) is->conv = parse_geometry(p, node->in[0]->shape.rank - 2);
  if (used & FR_USES_ROW_RULE && accept_key(lex, "rows"))
    is->row_rule = (fr_row_rule)parse_choice(lex, fr_row_rule_names, FR_COUNT(fr_row_rule_names));
  if (used & FR_USES_DOT && accept_key(lex, "dot"))
    is->dot = (fr_dot)parse_choice(lex, fr_dot_names, FR_COUNT(fr_dot_names));
  if (used & FR_USES_PANEL && accept_key(lex, "panel")) is->panel = parse_count(lex);
}
