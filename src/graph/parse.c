// parse.c: reads the text form's declarations, functions, regions and nodes.
#include "graph/parser.h"

#include "base/budget.h"
#include "base/integer.h"
#include "base/report.h"
#include "graph/syntax.h"
#include "graph/text.h"
#include "graph/typing.h"
#include "graph/verify.h"

#include <limits.h>

enum { MOST_ORDER = INT_MAX / 2 };

// ---- Values

static bool is_visible(const fr_parser *p, fr_value value) {
  const fr_region *region = p->builder.region;
  while (region && region != value->region) region = region->parent;
  return region != NULL;
}

static fr_value find_value(const fr_parser *p, fr_token name) {
  fr_value value = fr_map_get(&p->values, name.start, name.length);
  return value && is_visible(p, value) ? value : NULL;
}

static void define_value(fr_parser *p, fr_token name, fr_value value) {
  if (find_value(p, name))
    fr_lex_fail(&p->lex, name, "%s is already defined", fr_lex_show(&p->lex, name));
  fr_map_put(p->arena, &p->values, name.start, name.length, value);
}

// Adds the value that the next token names to the list.
static void parse_use(fr_parser *p, fr_values *list) {
  fr_token name = fr_lex_expect_kind(&p->lex, FR_TOKEN_VALUE, "a value such as %x");
  fr_value value = fr_parser_failed(p) ? NULL : find_value(p, name);
  if (value)
    FR_PUSH(p->arena, list, value);
  else
    fr_lex_fail(&p->lex, name, "%s is not defined here", fr_lex_show(&p->lex, name));
}

static void note_start(fr_parser *p, const void *part, fr_token start) {
  fr_map_put_pointer(p->arena, &p->starts, part, FR_COPY(p->arena, fr_token, &start, 1));
}

static void complain(fr_parser *p, fr_token start, fr_op op, const char *problem) {
  if (problem) fr_lex_fail(&p->lex, start, "%s: %s", fr_op_name(op), problem);
}

static fr_value add_node(fr_parser *p, fr_node *node, fr_token start) {
  fr_builder *b = &p->builder;
  const fr_values *nodes = &b->region->nodes;
  int first = nodes->count;
  b->origin = node->origin;
  if (node->op != FR_PARAMETER) fr_guard_claims(p, node);
  fr_value value = fr_emit(b, node);
  b->origin = (fr_origin){0};
  if (b->status != FR_OK) complain(p, start, node->op, b->message);
  for (int i = first; i < nodes->count; i++) note_start(p, nodes->items[i], start);
  return value;
}

// ---- Source ops

static void parse_source(fr_parser *p) {
  fr_lexer *lex = &p->lex;
  fr_token start = lex->token;
  fr_source_op *source = FR_NEW(p->arena, fr_source_op, 1);
  source->order = (int)fr_lex_integer(lex, 0, MOST_ORDER);
  source->op = fr_lex_string(lex);
  source->place = fr_lex_string(lex);
  source->scope = lex->token.kind == FR_TOKEN_STRING ? fr_lex_string(lex) : "";
  if (fr_map_get(&p->sources, &source->order, sizeof source->order))
    fr_lex_fail(lex, start, "source %d is already declared", source->order);
  fr_map_put(p->arena, &p->sources, &source->order, sizeof source->order, source);
  p->last_order = (int)fr_max64(p->last_order, source->order);
}

// A node that states no source is its own.
static const fr_source_op *own_source(fr_parser *p, fr_op op, fr_token start) {
  fr_source_op source = {++p->last_order, fr_op_name(op), fr_lex_place(&p->lex, start), ""};
  return FR_COPY(p->arena, fr_source_op, &source, 1);
}

static fr_origin only_source(fr_parser *p, const fr_source_op *source) {
  return (fr_origin){1, FR_COPY(p->arena, const fr_source_op *, &source, 1)};
}

static fr_origin parse_origin(fr_parser *p, fr_op op, fr_token start) {
  fr_origin origin = {0};
  while (fr_lex_accept(&p->lex, "@")) {
    fr_token number = p->lex.token;
    int order = (int)fr_lex_integer(&p->lex, 0, MOST_ORDER);
    const fr_source_op *source = fr_map_get(&p->sources, &order, sizeof order);
    if (source)
      origin = fr_join_origins(p->arena, origin, only_source(p, source));
    else
      fr_lex_fail(&p->lex, number, "source %d is not declared", order);
  }
  return origin.count ? origin : only_source(p, own_source(p, op, start));
}

// ---- Regions. `function` is NULL inside control flow, where nothing has a name.

// [= seed | = rank | = ranks | = DATA]
static void parse_state(fr_parser *p, fr_function *function, const char *name, fr_node node) {
  fr_state state = {name, node.dtype, .shape = node.shape};
  if (fr_lex_accept(&p->lex, "=")) {
    for (fr_state_start start = FR_STARTS_AS_SEED; start <= FR_STARTS_AS_RANKS; start++)
      if (!state.start && fr_lex_accept(&p->lex, fr_start_names[start])) state.start = start;
    node.op = FR_CONSTANT;
    if (!state.start) fr_parse_attributes(p, &node);
    state.initial = node.is.data;
  }
  FR_PUSH(p->arena, &function->ties,
          (fr_tie){function->parameter_names.count - 1, -1,
                   .state = FR_COPY(p->arena, fr_state, &state, 1)});
}

static void parse_parameters(fr_parser *p, fr_function *function) {
  fr_lexer *lex = &p->lex;
  fr_lex_expect(lex, "(");
  for (size_t count = 0; fr_lex_list_goes_on(lex, count, ")"); count++) {
    bool is_state = function && fr_lex_accept(lex, "state");
    fr_token label = fr_lex_expect_kind(lex, FR_TOKEN_VALUE, "a parameter such as %x");
    if (fr_parser_failed(p)) return;
    const char *name = function && lex->token.kind == FR_TOKEN_STRING
                           ? fr_lex_string(lex)
                           : fr_copy_string(p->arena, label.start + 1, label.length - 1);
    if (function) FR_PUSH(p->arena, &function->parameter_names, name);
    fr_node parameter = {.op = FR_PARAMETER};
    fr_lex_expect(lex, ":");
    if (!fr_parse_type(p, &parameter.dtype, &parameter.shape)) fr_lex_expected(lex, "a shape");
    if (fr_parser_failed(p)) return;
    define_value(p, label, add_node(p, &parameter, label));
    if (is_state) parse_state(p, function, name, parameter);
  }
}

// What follows "into".
static void parse_tie(fr_parser *p, fr_function *function, int result) {
  fr_token start = p->lex.token;
  fr_values target = {0};
  parse_use(p, &target);
  if (!target.count) return;
  if (target.items[0]->op != FR_PARAMETER)
    fr_lex_fail(&p->lex, start, "%s is not a parameter", fr_lex_show(&p->lex, start));
  int parameter = target.items[0]->is.index;
  fr_tie *tie = (fr_tie *)fr_tie_of(function, parameter);
  if (tie && tie->result >= 0)
    fr_lex_fail(&p->lex, start, "%s is updated twice", fr_lex_show(&p->lex, start));
  if (tie)
    tie->result = result;
  else
    FR_PUSH(p->arena, &function->ties, (fr_tie){parameter, .result = result});
}

static fr_values parse_results(fr_parser *p, fr_function *function) {
  fr_lexer *lex = &p->lex;
  fr_values results = {0};
  for (bool goes_on = lex->token.kind == FR_TOKEN_VALUE; goes_on;
       goes_on = fr_lex_accept(lex, ",")) {
    fr_token start = lex->token;
    parse_use(p, &results);
    if (fr_parser_failed(p) || !results.count) break;
    if (!results.items[results.count - 1]->dtype)
      fr_lex_fail(lex, start, "%s has no value: pick one with 'result'", fr_lex_show(lex, start));
    if (!function) continue;
    if (fr_lex_accept(lex, "into")) {
      parse_tie(p, function, results.count - 1);
      continue;
    }
    FR_PUSH(p->arena, &function->result_names,
            lex->token.kind == FR_TOKEN_STRING
                ? fr_lex_string(lex)
                : fr_default_result_name(p->arena, results.count - 1));
  }
  return results;
}

static void parse_node(fr_parser *p);

static void end_line(fr_lexer *lex) {
  if (lex->token.kind != FR_TOKEN_LINE_END && lex->token.kind != FR_TOKEN_END)
    fr_lex_expected(lex, "the end of the line");
  fr_lex_skip_line_ends(lex);
}

// Reads the nodes and results of the open region, and closes it.
static const fr_region *parse_block(fr_parser *p, fr_function *function) {
  fr_lexer *lex = &p->lex;
  fr_lex_expect(lex, "{");
  fr_lex_skip_line_ends(lex);
  const fr_facts *outer_facts = p->facts;
  fr_parser_descend(p);
  while (!fr_parser_failed(p) && !fr_lex_accept(lex, "return")) {
    parse_node(p);
    end_line(lex);
  }
  p->depth--;
  p->facts = outer_facts;
  fr_values results = parse_results(p, function);
  fr_lex_skip_line_ends(lex);
  fr_lex_expect(lex, "}");
  return fr_close_region(&p->builder, results.items, results.count);
}

static void parse_regions(fr_parser *p, fr_node *node) {
  fr_open_region(&p->builder);
  if (node->op == FR_WHILE) {
    fr_lex_expect(&p->lex, "as");
    parse_parameters(p, NULL);
  }
  node->is.regions[0] = parse_block(p, NULL);
  if (node->op == FR_WHILE) return;
  fr_lex_expect(&p->lex, "else");
  fr_open_region(&p->builder);
  node->is.regions[1] = parse_block(p, NULL);
}

// ---- Nodes

static fr_op parse_op(fr_lexer *lex) {
  for (fr_op op = FR_CONSTANT; op < FR_OP_COUNT; op++)
    if (fr_lex_accept(lex, fr_op_name(op))) return op;
  fr_lex_expected(lex, "an op or 'return'");
  return FR_POISON;
}

static void parse_operands(fr_parser *p, fr_node *node) {
  fr_values operands = {0};
  for (bool goes_on = p->lex.token.kind == FR_TOKEN_VALUE; goes_on;
       goes_on = fr_lex_accept(&p->lex, ","))
    parse_use(p, &operands);
  node->in = operands.items;
  node->input_count = operands.count;
}

// [%name [: type] =] op [operands] [attributes] [regions] [sources]
static void parse_node(fr_parser *p) {
  fr_lexer *lex = &p->lex;
  fr_token start = lex->token;
  fr_node node = {0};
  bool is_named = start.kind == FR_TOKEN_VALUE, has_shape = false;
  if (is_named) {
    fr_lex_take(lex);
    if (fr_lex_accept(lex, ":")) has_shape = fr_parse_type(p, &node.dtype, &node.shape);
    fr_lex_expect(lex, "=");
  }
  node.op = parse_op(lex);
  parse_operands(p, &node);
  if (fr_parser_failed(p)) return;
  complain(p, start, node.op, fr_check_operands(p->program, &node));
  if (fr_parser_failed(p)) return;

  fr_parse_attributes(p, &node);
  if (fr_op_attributes(node.op) & FR_USES_REGIONS) parse_regions(p, &node);
  node.origin = parse_origin(p, node.op, start);
  if (fr_parser_failed(p)) return;
  complain(p, start, node.op, fr_check_type(p->program, &node, !node.dtype, !has_shape));
  if (fr_parser_failed(p)) return;

  fr_value value = add_node(p, &node, start);
  if (is_named) define_value(p, start, value);
}

// ---- The file

static void parse_symbol_range(fr_parser *p) {
  fr_lexer *lex = &p->lex;
  fr_token name = fr_lex_expect_kind(lex, FR_TOKEN_WORD, "a name");
  if (!fr_parser_failed(p) && fr_map_get(&p->symbols, name.start, name.length))
    fr_lex_fail(lex, name, "symbol %s is already declared", fr_lex_show(lex, name));
  fr_lex_expect(lex, "in");
  fr_lex_expect(lex, "[");
  int64_t low = fr_lex_integer(lex, INT64_MIN, INT64_MAX - 1);
  fr_lex_expect(lex, ",");
  int64_t high = fr_lex_integer(lex, low + 1, INT64_MAX);
  fr_lex_expect(lex, "]");
  fr_find_symbol(p, name, low, high);
}

static void parse_function(fr_parser *p) {
  fr_lexer *lex = &p->lex;
  fr_token start = lex->token;
  fr_function function = {0};
  if (start.kind == FR_TOKEN_WORD)
    function.name = fr_copy_string(p->arena, start.start, fr_lex_take(lex).length);
  else
    function.name = fr_lex_string(lex);

  fr_builder_start(&p->builder, p->program);
  p->builder.is_literal = true;
  function.body = p->builder.region;
  parse_parameters(p, &function);
  parse_block(p, &function);
  if (fr_parser_failed(p)) return;

  FR_PUSH(p->arena, &p->program->functions, function);
  note_start(p, function.body, start);
}

static void verify(fr_parser *p) {
  fr_fault fault = fr_find_fault(p->program);
  if (!fault.problem) return;
  const fr_token *start = fr_map_get_pointer(&p->starts, fault.node);
  if (start) complain(p, *start, fault.node->op, fault.problem);
  start = fr_map_get_pointer(&p->starts, fault.function->body);
  fr_lex_fail(&p->lex, start ? *start : p->lex.token, "%s", fault.problem);
}

static bool accept_heading(fr_lexer *lex) {
  fr_lex_skip_line_ends(lex);
  return fr_lex_accept(lex, "ferrule") && fr_lex_accept(lex, "ir");
}

bool fr_is_ir_text(fr_bytes text) {
  fr_lexer lex;
  fr_lex_start(&lex, NULL, text, "", NULL); // with no report, it allocates nothing
  return accept_heading(&lex);
}

static fr_status parse_file(void *state) {
  fr_parser *p = state;
  fr_lexer *lex = &p->lex;
  if (!accept_heading(lex)) fr_lex_expected(lex, "the heading 'ferrule ir 1'");
  fr_token start = lex->token;
  int version = (int)fr_lex_integer(lex, 1, INT_MAX);
  if (version > FR_TEXT_VERSION)
    return fr_fail(lex->report, FR_UNSUPPORTED, fr_lex_place(lex, start),
                   "the text is of version %d, but this release reads up to %d", version,
                   FR_TEXT_VERSION);

  for (end_line(lex); !fr_parser_failed(p) && !fr_lex_accept(lex, "function"); end_line(lex)) {
    if (fr_lex_accept(lex, "source"))
      parse_source(p);
    else if (fr_lex_accept(lex, "symbol"))
      parse_symbol_range(p);
    else
      fr_lex_expected(lex, "'source', 'symbol' or 'function'");
  }
  do {
    parse_function(p);
    end_line(lex);
  } while (fr_lex_accept(lex, "function"));
  if (lex->token.kind != FR_TOKEN_END) fr_lex_expected(lex, "'function'");
  if (!fr_parser_failed(p)) verify(p);
  return lex->status;
}

fr_status fr_parse_program(fr_program *program, fr_bytes text, const char *name,
                           fr_report *report) {
  fr_parser p = {.program = program, .arena = program->arena};
  fr_lex_start(&p.lex, p.arena, text, name, report);
  return fr_read_within_budget(p.arena, name, text.size, parse_file, &p, report);
}
