// lex.h: cuts the text form into tokens.
// Its error is sticky: after the first, the only token is the end, so every loop over tokens stops.
#ifndef FR_GRAPH_LEX_H
#define FR_GRAPH_LEX_H

#include "base/file.h"

#include <stdint.h>

typedef enum {
  FR_TOKEN_END,
  FR_TOKEN_LINE_END, // or ";". Inside round or square brackets a line does not end.
  FR_TOKEN_WORD,
  FR_TOKEN_NUMBER, // without a sign
  FR_TOKEN_VALUE,  // "%name"
  FR_TOKEN_STRING,
  FR_TOKEN_MARK, // any other one character
} fr_token_kind;

typedef struct {
  fr_token_kind kind;
  const char *start;
  size_t length;
  size_t line, column; // from 1
} fr_token;

typedef struct {
  fr_arena *arena;
  const char *name;
  fr_report *report;
  fr_status status;
  fr_token token; // the next to be taken
  const char *next, *end, *line_start;
  size_t line, open_brackets;
} fr_lexer;

void fr_lex_start(fr_lexer *lex, fr_arena *arena, fr_bytes text, const char *name,
                  fr_report *report);
// "name:line:column"
const char *fr_lex_place(fr_lexer *lex, fr_token at);
// Reports FR_INVALID, unless there is a failure already.
void fr_lex_fail(fr_lexer *lex, fr_token at, const char *format, ...) FR_PRINTF(3, 4);
void fr_lex_expected(fr_lexer *lex, const char *what);

// Whether the token is this word or mark.
bool fr_token_is(fr_token token, const char *spelling);
// The token's text, cut short if it is long, for a message.
const char *fr_lex_show(fr_lexer *lex, fr_token token);

fr_token fr_lex_take(fr_lexer *lex);
// Takes the next token if it is this word or mark.
bool fr_lex_accept(fr_lexer *lex, const char *spelling);
void fr_lex_expect(fr_lexer *lex, const char *spelling);
fr_token fr_lex_expect_kind(fr_lexer *lex, fr_token_kind kind, const char *what);
void fr_lex_skip_line_ends(fr_lexer *lex);
// Call it before each item of a list whose opening bracket is taken, with the count so far. It
// takes the comma or the closing bracket, and says whether an item follows.
bool fr_lex_list_goes_on(fr_lexer *lex, size_t count, const char *closing);

// These take a token or fail, and then give 0 or "".
uint64_t fr_lex_natural(fr_lexer *lex);
int64_t fr_lex_integer(fr_lexer *lex, int64_t low, int64_t high);
const char *fr_lex_string(fr_lexer *lex);
// The value of two hex digits, or -1.
int fr_hex_byte(const char *digits);

#endif
