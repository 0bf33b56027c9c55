// syntax.h: what a dialect needs to read the custom forms of its ops.
// Every function skips white space and comments first. One that meets the wrong text does not
// return: the error ends the whole reading, so a syntax needs no checks of its own.
#ifndef FR_FORMATS_MLIR_SYNTAX_H
#define FR_FORMATS_MLIR_SYNTAX_H

#include "formats/mlir/tree.h"

typedef struct fr_mlir_parser fr_mlir_parser;

// Reads what follows an op's name, up to its location, and gives the op the operands, attributes,
// regions and results of its generic form.
typedef struct {
  const char *name; // one that ends in "*" is a prefix; the longest match wins
  void (*parse)(fr_mlir_parser *p, fr_mlir_op *op);
} fr_mlir_syntax;

// Each table ends with a row that has no name. syntax_table.c lists them.
extern const fr_mlir_syntax fr_mlir_function_syntax[], fr_mlir_torch_syntax[],
    fr_mlir_arith_syntax[], fr_mlir_control_syntax[], fr_mlir_flow_syntax[],
    fr_mlir_linalg_syntax[], fr_mlir_tensor_syntax[];

fr_arena *fr_mlir_arena(const fr_mlir_parser *p);
// Reports an error at the next token.
_Noreturn void fr_mlir_syntax_error(fr_mlir_parser *p, const char *format, ...) FR_PRINTF(2, 3);

// ---- Tokens. `token` is punctuation ("->", "%") or a keyword, which must end where a word does.

bool fr_mlir_peek(fr_mlir_parser *p, const char *token);
bool fr_mlir_accept(fr_mlir_parser *p, const char *token);
void fr_mlir_expect(fr_mlir_parser *p, const char *token);
// Whether the next token is on a later line than the last, or closes a region, or starts a
// location. An op whose operands are optional needs this.
bool fr_mlir_at_end_of_op(fr_mlir_parser *p);
// A bare word, such as "slt" or "a.b", or NULL if none is next.
const char *fr_mlir_accept_word(fr_mlir_parser *p);
const char *fr_mlir_parse_word(fr_mlir_parser *p);
const char *fr_mlir_parse_string(fr_mlir_parser *p);
const char *fr_mlir_parse_symbol(fr_mlir_parser *p); // @name
int64_t fr_mlir_parse_integer(fr_mlir_parser *p);
// Skips from an opening bracket of any kind to its match, and returns the text between them.
const char *fr_mlir_skip_brackets(fr_mlir_parser *p);

// Runs its body for each item of a list that may be empty, such as "[a, b]".
#define FR_MLIR_LIST(p, open, close) FR_MLIR_LIST_AT(p, open, close, __LINE__)
#define FR_MLIR_LIST_AT(p, open, close, line) FR_MLIR_LIST_NUMBERED(p, open, close, line)
#define FR_MLIR_LIST_NUMBERED(p, open, close, number)                                              \
  for (bool more_##number = fr_mlir_open_list(p, open, close); more_##number;                      \
       more_##number = fr_mlir_next_item(p, close))
bool fr_mlir_open_list(fr_mlir_parser *p, const char *open, const char *close);
bool fr_mlir_next_item(fr_mlir_parser *p, const char *close);

// ---- Types

const fr_mlir_type *fr_mlir_parse_type(fr_mlir_parser *p);
// "A, B", or "(A, B)", or "()".
fr_mlir_types fr_mlir_parse_types(fr_mlir_parser *p);
// A type that the syntax implies, from its text: "index", "i1", "tensor<4xi1>".
const fr_mlir_type *fr_mlir_type_from(fr_mlir_parser *p, const char *text);

// ---- Attributes

// A number, dense<...> or dense_resource<...> takes the ": type" after it too.
const fr_mlir_attribute *fr_mlir_parse_attribute(fr_mlir_parser *p);
// Adds the entries of a "{...}" to the op's attributes, if one is next. A region also starts so:
// where one may follow, use the second function, which reads "attributes {...}".
void fr_mlir_accept_attributes(fr_mlir_parser *p, fr_mlir_op *op);
void fr_mlir_accept_keyword_attributes(fr_mlir_parser *p, fr_mlir_op *op);

void fr_mlir_set(fr_mlir_parser *p, fr_mlir_op *op, const char *name,
                 const fr_mlir_attribute *value);
fr_mlir_attribute *fr_mlir_new_attribute(fr_mlir_parser *p, fr_mlir_attribute_kind kind);
const fr_mlir_attribute *fr_mlir_make_integer(fr_mlir_parser *p, int64_t value); // of type i64
const fr_mlir_attribute *fr_mlir_make_integers(fr_mlir_parser *p, const int64_t *values, int count);
const fr_mlir_attribute *fr_mlir_make_string(fr_mlir_parser *p, const char *string);

// ---- Values

// "%name" or "%name#1", which must be defined already.
const fr_mlir_value *fr_mlir_parse_use(fr_mlir_parser *p);
void fr_mlir_parse_operand(fr_mlir_parser *p, fr_mlir_op *op);
// "%a, %b", or nothing. A comma that no "%" follows is left. Returns how many it added.
int fr_mlir_parse_operands(fr_mlir_parser *p, fr_mlir_op *op);
void fr_mlir_add_result(fr_mlir_parser *p, fr_mlir_op *op, const fr_mlir_type *type);
void fr_mlir_add_results(fr_mlir_parser *p, fr_mlir_op *op, fr_mlir_types types);
// How many results the text before "=" names, for the op being read.
int fr_mlir_named_result_count(const fr_mlir_parser *p);

// ---- Regions

// Reads "%name" as a new argument for a block. Set its type before the region is read.
fr_mlir_value *fr_mlir_parse_argument_name(fr_mlir_parser *p);
// Reads "{...}" as the op's next region. Its first block has `arguments`, where the op's syntax
// has named them, or else NULL. Returns the region, so that an implied terminator can be added.
fr_mlir_region *fr_mlir_parse_region(fr_mlir_parser *p, fr_mlir_op *op,
                                     const fr_mlir_values *arguments);
// For what a short form implies. The op has the place of the one being read.
fr_mlir_op *fr_mlir_new_op(fr_mlir_parser *p, const char *name);
fr_mlir_value *fr_mlir_new_value(fr_mlir_parser *p, const fr_mlir_type *type);

// ---- Whole syntaxes that many ops share

// "%a, %b {attributes} : types", where every part may be missing. If "->" or "to" and more types
// follow, those are the results' types. Otherwise each named result has the last type.
void fr_mlir_parse_plain(fr_mlir_parser *p, fr_mlir_op *op);
// The same for an op without results, whose operands must start on its own line.
void fr_mlir_parse_terminator(fr_mlir_parser *p, fr_mlir_op *op);

#endif
