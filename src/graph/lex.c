// lex.c: cuts the text form into tokens, and reads those that are integers or strings.
#include "graph/lex.h"

#include "base/report.h"
#include "graph/syntax.h"

#include <inttypes.h>
#include <string.h>

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

// The next character. Past the end it is a line break, which ends any token.
static char peek(const fr_lexer *lex) { return (char)(lex->next < lex->end ? *lex->next : '\n'); }

static void start_line(fr_lexer *lex) {
  lex->line++;
  lex->line_start = lex->next;
}

static void skip_space(fr_lexer *lex) {
  while (lex->next < lex->end) {
    char c = *lex->next;
    if (c == '#') {
      while (peek(lex) != '\n') lex->next++;
    } else if (c == ' ' || c == '\t' || c == '\r' || (c == '\n' && lex->open_brackets)) {
      lex->next++;
      if (c == '\n') start_line(lex);
    } else {
      return;
    }
  }
}

static void skip_word(fr_lexer *lex) {
  while (fr_is_word_character(peek(lex))) lex->next++;
}

static void skip_number(fr_lexer *lex) {
  for (;; lex->next++) {
    skip_word(lex);
    bool follows_exponent_mark = lex->next[-1] == 'e' || lex->next[-1] == 'E';
    bool is_sign = peek(lex) == '+' || peek(lex) == '-';
    if (peek(lex) != '.' && !(is_sign && follows_exponent_mark)) return;
  }
}

// Returns false if the line ends first.
static bool skip_string(fr_lexer *lex) {
  while (peek(lex) != '\n') {
    char c = *lex->next++;
    if (c == '"') return true;
    if (c == '\\' && peek(lex) != '\n') lex->next++;
  }
  return false;
}

static fr_token_kind scan(fr_lexer *lex) {
  if (lex->next == lex->end) return FR_TOKEN_END;
  char c = *lex->next++;
  if (c == '\n') start_line(lex);
  if (c == '\n' || c == ';') return FR_TOKEN_LINE_END;
  if (is_digit(c)) {
    skip_number(lex);
    return FR_TOKEN_NUMBER;
  }
  if (fr_is_word_character(c) || (c == '%' && fr_is_word_character(peek(lex)))) {
    skip_word(lex);
    return c == '%' ? FR_TOKEN_VALUE : FR_TOKEN_WORD;
  }
  if (c == '"') {
    if (skip_string(lex)) return FR_TOKEN_STRING;
    fr_lex_fail(lex, lex->token, "the string does not end on its line");
    return FR_TOKEN_END;
  }
  if (c == '(' || c == '[') lex->open_brackets++;
  if ((c == ')' || c == ']') && lex->open_brackets) lex->open_brackets--;
  return FR_TOKEN_MARK;
}

fr_token fr_lex_take(fr_lexer *lex) {
  fr_token taken = lex->token;
  if (lex->status != FR_OK) return taken;
  skip_space(lex);
  lex->token = (fr_token){.start = lex->next, .line = lex->line};
  lex->token.column = (size_t)(lex->next - lex->line_start) + 1;
  lex->token.kind = scan(lex);
  lex->token.length = (size_t)(lex->next - lex->token.start);
  return taken;
}

void fr_lex_start(fr_lexer *lex, fr_arena *arena, fr_bytes text, const char *name,
                  fr_report *report) {
  static const char byte_order_mark[] = "\xef\xbb\xbf";
  const char *start = text.size ? (const char *)text.data : "";
  *lex = (fr_lexer){arena, name, report, .next = start, .end = start + text.size};
  if (text.size >= 3 && memcmp(start, byte_order_mark, 3) == 0) lex->next += 3;
  start_line(lex);
  fr_lex_take(lex);
}

const char *fr_lex_place(fr_lexer *lex, fr_token at) {
  return fr_format(lex->arena, "%s:%zu:%zu", lex->name, at.line, at.column);
}

void fr_lex_fail(fr_lexer *lex, fr_token at, const char *format, ...) {
  if (lex->status != FR_OK) return;
  lex->status = FR_INVALID;
  lex->token.kind = FR_TOKEN_END;
  if (!lex->report) return;
  va_list arguments;
  va_start(arguments, format);
  const char *cause = fr_format_list(lex->arena, format, arguments);
  va_end(arguments);
  fr_fail(lex->report, FR_INVALID, fr_lex_place(lex, at), "%s", cause);
}

const char *fr_lex_show(fr_lexer *lex, fr_token token) {
  enum { LONGEST = 40 };
  if (token.kind == FR_TOKEN_END) return "the end of the text";
  if (token.kind == FR_TOKEN_LINE_END) return "the end of the line";
  if (token.kind == FR_TOKEN_STRING) return "a string";
  if (*token.start < ' ' || *token.start > '~')
    return fr_format(lex->arena, "byte 0x%02x", (unsigned char)*token.start);
  bool is_cut = token.length > LONGEST;
  return fr_format(lex->arena, "'%.*s%s'", is_cut ? LONGEST : (int)token.length, token.start,
                   is_cut ? "..." : "");
}

void fr_lex_expected(fr_lexer *lex, const char *what) {
  fr_lex_fail(lex, lex->token, "expected %s, found %s", what, fr_lex_show(lex, lex->token));
}

bool fr_token_is(fr_token token, const char *spelling) {
  return (token.kind == FR_TOKEN_WORD || token.kind == FR_TOKEN_MARK) &&
         token.length == strlen(spelling) && memcmp(token.start, spelling, token.length) == 0;
}

bool fr_lex_accept(fr_lexer *lex, const char *spelling) {
  if (!fr_token_is(lex->token, spelling)) return false;
  fr_lex_take(lex);
  return true;
}

void fr_lex_expect(fr_lexer *lex, const char *spelling) {
  if (!fr_lex_accept(lex, spelling)) fr_lex_expected(lex, fr_format(lex->arena, "'%s'", spelling));
}

fr_token fr_lex_expect_kind(fr_lexer *lex, fr_token_kind kind, const char *what) {
  if (lex->token.kind != kind) fr_lex_expected(lex, what);
  return fr_lex_take(lex);
}

void fr_lex_skip_line_ends(fr_lexer *lex) {
  while (lex->token.kind == FR_TOKEN_LINE_END) fr_lex_take(lex);
}

bool fr_lex_list_goes_on(fr_lexer *lex, size_t count, const char *closing) {
  if (fr_lex_accept(lex, closing)) return false;
  if (count && !fr_lex_accept(lex, ","))
    fr_lex_expected(lex, fr_format(lex->arena, "',' or '%s'", closing));
  return lex->status == FR_OK;
}

uint64_t fr_lex_natural(fr_lexer *lex) {
  fr_token token = fr_lex_expect_kind(lex, FR_TOKEN_NUMBER, "an integer");
  uint64_t value = 0;
  for (size_t i = 0; lex->status == FR_OK && i < token.length; i++) {
    if (!is_digit(token.start[i]))
      fr_lex_fail(lex, token, "expected an integer, found %s", fr_lex_show(lex, token));
    else if (__builtin_mul_overflow(value, 10, &value) ||
             __builtin_add_overflow(value, token.start[i] - '0', &value))
      fr_lex_fail(lex, token, "%s is too large", fr_lex_show(lex, token));
  }
  return lex->status == FR_OK ? value : 0;
}

int64_t fr_lex_integer(fr_lexer *lex, int64_t low, int64_t high) {
  fr_token start = lex->token;
  int sign = fr_lex_accept(lex, "-") ? -1 : 1;
  int64_t value;
  if (!__builtin_mul_overflow(fr_lex_natural(lex), sign, &value) && value >= low && value <= high)
    return value;
  fr_lex_fail(lex, start, "expected an integer from %" PRId64 " to %" PRId64, low, high);
  return 0;
}

static int hex_digit(char c) {
  if (is_digit(c)) return c - '0';
  if (c >= 'a' && c <= 'f') return c - 'a' + 10;
  return c >= 'A' && c <= 'F' ? c - 'A' + 10 : -1;
}

int fr_hex_byte(const char *digits) {
  int high = hex_digit(digits[0]), low = high < 0 ? -1 : hex_digit(digits[1]);
  return low < 0 ? -1 : high * 16 + low;
}

const char *fr_lex_string(fr_lexer *lex) {
  fr_token token = fr_lex_expect_kind(lex, FR_TOKEN_STRING, "a string");
  if (lex->status != FR_OK) return "";
  char *string = FR_NEW(lex->arena, char, token.length), *next = string;
  for (const char *c = token.start + 1; *c != '"'; c++) {
    int byte = (unsigned char)*c;
    if (byte == '\\') {
      c++;
      byte = *c == 'x' ? fr_hex_byte(c + 1) : *c == '"' || *c == '\\' ? *c : -1;
      if (*c == 'x' && byte >= 0) c += 2;
    }
    if (byte <= 0) {
      fr_lex_fail(lex, token, "a string may hold \\\", \\\\ and \\xNN, but no zero byte");
      return "";
    }
    *next++ = (char)byte;
  }
  return string;
}
