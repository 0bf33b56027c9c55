// ops.c: reads ops and their regions. A custom form goes to its dialect's syntax, or is skipped.
#include "formats/mlir/parser.h"

#include <limits.h>
#include <string.h>

enum { MOST_RESULTS = 1 << 16 };

// ---- Regions

static void define_arguments(fr_mlir_parser *p, const fr_mlir_block *block) {
  FR_EACH (argument, &block->arguments) fr_mlir_define(p, (*argument)->name, argument, 1);
}

// "^name(%a: T, ...):"
static void parse_block_header(fr_mlir_parser *p, fr_mlir_block *block) {
  block->label = fr_mlir_parse_name(p, '^');
  if (fr_mlir_peek(p, "(")) {
    FR_MLIR_LIST (p, "(", ")") {
      fr_mlir_value *argument = fr_mlir_parse_argument_name(p);
      fr_mlir_expect(p, ":");
      argument->type = fr_mlir_parse_type(p);
      fr_mlir_accept_location(p);
      FR_PUSH(p->arena, &block->arguments, argument);
    }
  }
  fr_mlir_expect(p, ":");
}

static fr_mlir_block *parse_block(fr_mlir_parser *p, const fr_mlir_values *arguments) {
  fr_mlir_block *block = FR_NEW(p->arena, fr_mlir_block, 1);
  block->label = "";
  if (arguments)
    FR_EACH (argument, arguments) FR_PUSH(p->arena, &block->arguments, *argument);
  if (fr_mlir_peek(p, "^")) parse_block_header(p, block);
  define_arguments(p, block);
  while (!fr_mlir_peek(p, "^") && !fr_mlir_peek(p, "}"))
    FR_PUSH(p->arena, &block->ops, fr_mlir_parse_op(p));
  return block;
}

fr_mlir_region *fr_mlir_parse_region(fr_mlir_parser *p, fr_mlir_op *op,
                                     const fr_mlir_values *arguments) {
  fr_mlir_region *region = FR_NEW(p->arena, fr_mlir_region, 1);
  fr_mlir_expect(p, "{");
  fr_mlir_descend(p);
  int outer = fr_mlir_open_scope(p);
  if (arguments) FR_PUSH(p->arena, &region->blocks, parse_block(p, arguments));
  while (!fr_mlir_accept(p, "}")) FR_PUSH(p->arena, &region->blocks, parse_block(p, NULL));
  fr_mlir_close_scope(p, outer);
  fr_mlir_ascend(p);
  FR_PUSH(p->arena, &op->regions, region);
  return region;
}

// ---- Shared syntaxes

int fr_mlir_named_result_count(const fr_mlir_parser *p) { return p->named_result_count; }

void fr_mlir_parse_plain(fr_mlir_parser *p, fr_mlir_op *op) {
  fr_mlir_parse_operands(p, op);
  fr_mlir_accept_attributes(p, op);
  if (!fr_mlir_accept(p, ":")) return;
  fr_mlir_types types = {0};
  if (!fr_mlir_peek(p, "->")) types = fr_mlir_parse_types(p);
  if (fr_mlir_accept(p, "->") || fr_mlir_accept(p, "to")) {
    fr_mlir_add_results(p, op, fr_mlir_parse_types(p));
    return;
  }
  for (int i = 0; types.count && i < p->named_result_count; i++)
    fr_mlir_add_result(p, op, types.items[types.count - 1]);
}

void fr_mlir_parse_terminator(fr_mlir_parser *p, fr_mlir_op *op) {
  if (fr_mlir_at_end_of_op(p)) return;
  fr_mlir_accept_attributes(p, op);
  fr_mlir_parse_plain(p, op);
}

// ---- The three ways to read an op

// "name"(operands)[successors] <{properties}> (regions) {attributes} : (types) -> types
static void parse_generic(fr_mlir_parser *p, fr_mlir_op *op) {
  FR_MLIR_LIST (p, "(", ")") fr_mlir_parse_operand(p, op);
  if (fr_mlir_peek(p, "["))
    FR_MLIR_LIST (p, "[", "]") FR_PUSH(p->arena, &op->successors, fr_mlir_parse_name(p, '^'));
  if (fr_mlir_accept(p, "<")) {
    fr_mlir_parse_dictionary(p, &op->attributes);
    fr_mlir_expect(p, ">");
  }
  if (fr_mlir_peek(p, "("))
    FR_MLIR_LIST (p, "(", ")") fr_mlir_parse_region(p, op, NULL);
  fr_mlir_accept_attributes(p, op);
  fr_mlir_expect(p, ":");
  if (!fr_mlir_peek(p, "(") && !fr_mlir_peek(p, "!")) fr_mlir_expected(p, "a function type");
  fr_mlir_add_results(p, op, fr_mlir_parse_type(p)->results);
}

// The name of the op that a bare word stands for, or NULL if it can be none.
static const char *full_name(const char *word) {
  static const char *const short_names[][2] = {{"module", "builtin.module"},
                                               {"func", "func.func"},
                                               {"return", "func.return"},
                                               {"call", "func.call"}};
  for (size_t i = 0; i < FR_COUNT(short_names); i++)
    if (strcmp(short_names[i][0], word) == 0) return short_names[i][1];
  return strchr(word, '.') ? word : NULL;
}

// An op may go on over several lines, so a new line ends it only if something else can start there.
static bool at_next_statement(fr_mlir_parser *p) {
  if (!fr_mlir_at_end_of_op(p)) return false;
  char first = fr_mlir_char(p, 0);
  if (first == 0 || strchr("}^\"", first) || fr_mlir_peek(p, "loc") || fr_mlir_peek(p, "{-#"))
    return true;
  if (first == '%') return fr_mlir_at_definition(p);
  fr_mlir_cursor start = p->cursor;
  const char *word = fr_mlir_accept_word(p);
  if (!word && strchr("#!", first)) fr_mlir_advance(p, 1 + fr_mlir_name_length(p, 1));
  bool starts = word ? full_name(word) != NULL : strchr("#!", first) && fr_mlir_peek(p, "=");
  p->cursor = start;
  return starts;
}

static void skip_custom(fr_mlir_parser *p, fr_mlir_op *op) {
  op->is_unread = true;
  while (!at_next_statement(p)) fr_mlir_skip_token(p);
  for (int i = 0; i < p->named_result_count; i++)
    fr_mlir_add_result(p, op, fr_mlir_type_from(p, "none"));
}

static void parse_custom(fr_mlir_parser *p, fr_mlir_op *op) {
  const fr_mlir_syntax *syntax = fr_map_get_name(&p->syntaxes, op->name);
  if (!syntax) {
    syntax = fr_mlir_find_syntax(op->name);
    fr_map_put_name(p->arena, &p->syntaxes, op->name, syntax);
  }
  if (syntax && syntax->parse)
    syntax->parse(p, op);
  else
    skip_custom(p, op);
}

// ---- Whole ops

fr_mlir_op *fr_mlir_new_op(fr_mlir_parser *p, const char *name) {
  fr_mlir_op op = {name, p->op->line, .column = p->op->column};
  return FR_COPY(p->arena, fr_mlir_op, &op, 1);
}

typedef struct {
  const char *name;
  int count;
} result_group;

typedef FR_VEC(result_group) result_groups;

// "%a, %b:2 =", or nothing. Returns how many results that names.
static int parse_result_names(fr_mlir_parser *p, result_groups *groups) {
  if (!fr_mlir_peek(p, "%")) return 0;
  int total = 0;
  do {
    const char *name = fr_mlir_parse_name(p, '%');
    int64_t count = fr_mlir_accept(p, ":") ? fr_mlir_parse_integer(p) : 1;
    if (count < 1 || count > MOST_RESULTS - total)
      fr_mlir_syntax_error(p, "an op cannot have this number of results");
    FR_PUSH(p->arena, groups, (result_group){name, (int)count});
    total += (int)count;
  } while (fr_mlir_accept(p, ","));
  fr_mlir_expect(p, "=");
  return total;
}

// Errors point at `start`, where the names are.
static void name_results(fr_mlir_parser *p, const fr_mlir_op *op, const result_groups *groups,
                         fr_mlir_cursor start) {
  fr_mlir_cursor end = p->cursor;
  p->cursor = start;
  if (groups->count && op->results.count != p->named_result_count)
    fr_mlir_syntax_error(p, "%d results are named, but the op has %d", p->named_result_count,
                         op->results.count);
  const fr_mlir_value *const *next = op->results.items;
  FR_EACH (group, groups) {
    for (int i = 0; i < group->count; i++) ((fr_mlir_value *)next[i])->name = group->name;
    fr_mlir_define(p, group->name, next, group->count);
    next += group->count;
  }
  p->cursor = end;
}

static const char *parse_op_name(fr_mlir_parser *p) {
  if (fr_mlir_peek(p, "\"")) return fr_mlir_parse_string(p);
  fr_mlir_cursor start = p->cursor;
  const char *word = fr_mlir_accept_word(p), *name = word ? full_name(word) : NULL;
  if (name) return name;
  p->cursor = start;
  fr_mlir_expected(p, "an op");
}

// torch.operator stands for the op that its attribute names.
static void unwrap_operator(fr_mlir_parser *p, fr_mlir_op *op) {
  const fr_mlir_attribute *name = fr_mlir_find(op, "name", FR_MLIR_STRING);
  if (strcmp(op->name, "torch.operator") != 0 || !name) return;
  bool has_dialect = strncmp(name->string, "torch.", strlen("torch.")) == 0;
  op->name = has_dialect ? name->string : fr_format(p->arena, "torch.%s", name->string);
}

const fr_mlir_op *fr_mlir_parse_op(fr_mlir_parser *p) {
  const fr_mlir_op *outer = p->op;
  int outer_result_count = p->named_result_count;
  fr_mlir_cursor start = p->cursor;
  result_groups groups = {0};
  p->op = NULL;
  p->named_result_count = parse_result_names(p, &groups);

  fr_mlir_op *op = FR_NEW(p->arena, fr_mlir_op, 1);
  ptrdiff_t column = p->cursor.at - p->cursor.line_start + 1;
  op->line = p->cursor.line;
  op->column = column < INT_MAX ? (int)column : INT_MAX;
  bool is_generic = fr_mlir_peek(p, "\"");
  op->name = parse_op_name(p);
  p->op = op;
  if (is_generic)
    parse_generic(p, op);
  else
    parse_custom(p, op);
  op->location = fr_mlir_accept_location(p);
  unwrap_operator(p, op);
  name_results(p, op, &groups, start);

  p->op = outer;
  p->named_result_count = outer_result_count;
  return op;
}
