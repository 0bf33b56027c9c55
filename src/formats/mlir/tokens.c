// tokens.c: moves through the text, which need not end in a zero byte, and reports syntax errors.
#include "formats/mlir/parser.h"

#include "base/report.h"
#include "base/text.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_TOKEN_SHOWN = 40, LONGEST_NUMBER = 400 };

fr_arena *fr_mlir_arena(const fr_mlir_parser *p) { return p->arena; }

// ---- Characters

static bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
static bool is_space(char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; }
static bool is_control(char c) { return (unsigned char)c < ' ' || c == 0x7f; }

static bool is_in_word(char c) {
  return is_letter(c) || fr_mlir_is_digit(c) || c == '_' || c == '$' || c == '.';
}

// Returns -1 for what is no hex digit.
static int hex_value(char c) {
  if (fr_mlir_is_digit(c)) return c - '0';
  return (c | ' ') >= 'a' && (c | ' ') <= 'f' ? (c | ' ') - 'a' + 10 : -1;
}

void fr_mlir_advance(fr_mlir_parser *p, size_t length) {
  fr_mlir_cursor *cursor = &p->cursor;
  cursor->at += length;
  cursor->last_end = cursor->at;
  cursor->last_line = cursor->line;
  for (;;) {
    char c = fr_mlir_char(p, 0);
    if (c == '/' && fr_mlir_char(p, 1) == '/') {
      const char *line_end = memchr(cursor->at, '\n', (size_t)(p->end - cursor->at));
      cursor->at = line_end ? line_end : p->end;
      continue;
    }
    if (!is_space(c)) return;
    cursor->at++;
    if (c != '\n') continue;
    cursor->line += cursor->line < INT_MAX;
    cursor->line_start = cursor->at;
  }
}

size_t fr_mlir_word_length(const fr_mlir_parser *p, size_t offset) {
  if (!is_letter(fr_mlir_char(p, offset)) && fr_mlir_char(p, offset) != '_') return 0;
  size_t length = 1;
  while (is_in_word(fr_mlir_char(p, offset + length))) length++;
  return length;
}

size_t fr_mlir_name_length(const fr_mlir_parser *p, size_t offset) {
  size_t end = offset;
  while (is_in_word(fr_mlir_char(p, end)) ||
         (fr_mlir_char(p, end) == '-' && fr_mlir_char(p, end + 1) != '>'))
    end++;
  return end - offset;
}

static const char *text_between(fr_mlir_parser *p, const char *start, const char *end) {
  char *text = FR_NEW(p->arena, char, end > start ? end - start + 1 : 1);
  size_t length = 0;
  for (const char *c = start; c < end; c++) {
    if (*c != ' ' && !is_control(*c))
      text[length++] = *c;
    else if (length && text[length - 1] != ' ')
      text[length++] = ' ';
  }
  return text;
}

const char *fr_mlir_text_since(fr_mlir_parser *p, const char *start) {
  return text_between(p, start, p->cursor.last_end);
}

// ---- Errors

_Noreturn void fr_mlir_syntax_error(fr_mlir_parser *p, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const char *message = fr_format_list(p->arena, format, arguments);
  va_end(arguments);
  const char *place = fr_format(p->arena, "%s:%d:%td", p->path, p->cursor.line,
                                p->cursor.at - p->cursor.line_start + 1);
  if (p->op) message = fr_format(p->arena, "%s\n  while reading %s", message, p->op->name);
  fr_fail(p->report, FR_INVALID, place, "%s", message);
  longjmp(p->on_error, 1);
}

_Noreturn void fr_mlir_expected(fr_mlir_parser *p, const char *what) {
  if (p->cursor.at == p->end) fr_mlir_syntax_error(p, "expected %s, but the file ends", what);
  unsigned char first = (unsigned char)*p->cursor.at;
  if (first < ' ' || first > '~')
    fr_mlir_syntax_error(p, "expected %s, but found the byte 0x%02x", what, first);
  size_t length = strchr("%#!@^", first) || is_in_word((char)first) ? fr_mlir_name_length(p, 1) : 0;
  fr_mlir_syntax_error(p, "expected %s, but found '%.*s'", what,
                       length < LONGEST_TOKEN_SHOWN ? (int)length + 1 : LONGEST_TOKEN_SHOWN,
                       p->cursor.at);
}

void fr_mlir_descend(fr_mlir_parser *p) {
  if (++p->depth > FR_MLIR_MAX_NESTING)
    fr_mlir_syntax_error(p, "this is nested more than %d deep", FR_MLIR_MAX_NESTING);
}

// ---- Punctuation and words

bool fr_mlir_peek(fr_mlir_parser *p, const char *token) {
  size_t length = 0;
  for (; token[length]; length++)
    if (fr_mlir_char(p, length) != token[length]) return false;
  return !is_in_word(token[length - 1]) || !is_in_word(fr_mlir_char(p, length));
}

bool fr_mlir_accept(fr_mlir_parser *p, const char *token) {
  if (!fr_mlir_peek(p, token)) return false;
  fr_mlir_advance(p, strlen(token));
  return true;
}

void fr_mlir_expect(fr_mlir_parser *p, const char *token) {
  if (!fr_mlir_accept(p, token)) fr_mlir_expected(p, fr_format(p->arena, "'%s'", token));
}

bool fr_mlir_at_end_of_op(fr_mlir_parser *p) {
  return p->cursor.line != p->cursor.last_line || p->cursor.at == p->end || fr_mlir_peek(p, "}") ||
         fr_mlir_peek(p, "loc");
}

// Takes a token, and returns it without its first `skipped` characters.
static const char *take(fr_mlir_parser *p, size_t skipped, size_t length) {
  const char *text = fr_copy_string(p->arena, p->cursor.at + skipped, length);
  fr_mlir_advance(p, skipped + length);
  return text;
}

const char *fr_mlir_accept_word(fr_mlir_parser *p) {
  size_t length = fr_mlir_word_length(p, 0);
  return length ? take(p, 0, length) : NULL;
}

const char *fr_mlir_parse_word(fr_mlir_parser *p) {
  const char *word = fr_mlir_accept_word(p);
  if (!word) fr_mlir_expected(p, "a name");
  return word;
}

const char *fr_mlir_parse_name(fr_mlir_parser *p, char sigil) {
  size_t length = fr_mlir_name_length(p, 1);
  if (fr_mlir_char(p, 0) != sigil || length == 0)
    fr_mlir_expected(p, fr_format(p->arena, "a name that starts with '%c'", sigil));
  return take(p, 1, length);
}

bool fr_mlir_open_list(fr_mlir_parser *p, const char *open, const char *close) {
  fr_mlir_expect(p, open);
  return !fr_mlir_accept(p, close);
}

bool fr_mlir_next_item(fr_mlir_parser *p, const char *close) {
  if (fr_mlir_accept(p, ",")) return true;
  if (!fr_mlir_accept(p, close)) fr_mlir_expected(p, fr_format(p->arena, "',' or '%s'", close));
  return false;
}

// ---- Strings

// With both quotes.
static size_t string_length(fr_mlir_parser *p) {
  if (fr_mlir_char(p, 0) != '"') fr_mlir_expected(p, "a string");
  size_t length = 1;
  for (char c; (c = fr_mlir_char(p, length)) != '"';) {
    if (c == 0 || c == '\n') fr_mlir_syntax_error(p, "this string does not end");
    length += c == '\\' ? 2 : 1;
  }
  return length + 1;
}

// Reads the character at `*c`, which may be escaped, and moves past it.
static char unescape(const char **c) {
  const char *text = *c;
  if (text[0] != '\\') return *(*c)++;
  if (hex_value(text[1]) >= 0 && hex_value(text[2]) >= 0) {
    *c += 3;
    return (char)(hex_value(text[1]) * 16 + hex_value(text[2]));
  }
  *c += 2;
  return (char)(text[1] == 'n' ? '\n' : text[1] == 't' ? '\t' : text[1]);
}

// Control characters come out escaped, so that any string can go into a message.
const char *fr_mlir_parse_string(fr_mlir_parser *p) {
  size_t length = string_length(p);
  fr_text text = {.arena = p->arena};
  for (const char *c = p->cursor.at + 1; c < p->cursor.at + length - 1;) {
    char next = unescape(&c);
    if (is_control(next))
      fr_print(&text, "\\%02X", next);
    else
      fr_append(&text, &next, 1);
  }
  fr_mlir_advance(p, length);
  return fr_text_string(&text);
}

const char *fr_mlir_parse_symbol(fr_mlir_parser *p) {
  if (!fr_mlir_peek(p, "@\"")) return fr_mlir_parse_name(p, '@');
  fr_mlir_advance(p, 1);
  return fr_mlir_parse_string(p);
}

// ---- Numbers

static size_t skip_digits(const fr_mlir_parser *p, size_t offset) {
  while (fr_mlir_is_digit(fr_mlir_char(p, offset))) offset++;
  return offset;
}

// Where the fraction and the exponent that start at `offset` end, if there are any.
static size_t skip_fraction(const fr_mlir_parser *p, size_t offset) {
  if (fr_mlir_char(p, offset) == '.') offset = skip_digits(p, offset + 1);
  if ((fr_mlir_char(p, offset) | ' ') != 'e') return offset;
  char sign = fr_mlir_char(p, offset + 1);
  size_t first = offset + (sign == '+' || sign == '-' ? 2 : 1);
  return fr_mlir_is_digit(fr_mlir_char(p, first)) ? skip_digits(p, first) : offset;
}

static fr_mlir_number parse_float(fr_mlir_parser *p, size_t length) {
  char text[LONGEST_NUMBER + 1] = {0};
  if (length > LONGEST_NUMBER) fr_mlir_syntax_error(p, "this number is too long");
  memcpy(text, p->cursor.at, length);
  fr_mlir_advance(p, length);
  return (fr_mlir_number){.is_float = true, .number = strtod_l(text, NULL, p->plain_locale)};
}

fr_mlir_number fr_mlir_parse_number(fr_mlir_parser *p) {
  bool is_negative = fr_mlir_char(p, 0) == '-';
  size_t end = is_negative;
  if (!fr_mlir_is_digit(fr_mlir_char(p, end))) fr_mlir_expected(p, "a number");
  size_t whole_end = skip_digits(p, end), float_end = skip_fraction(p, whole_end);
  if (float_end > whole_end) return parse_float(p, float_end);

  bool is_hex = fr_mlir_char(p, end) == '0' && fr_mlir_char(p, end + 1) == 'x' &&
                hex_value(fr_mlir_char(p, end + 2)) >= 0;
  if (is_hex) end += 2;
  int base = is_hex ? 16 : 10;
  uint64_t magnitude = 0;
  for (int digit; (digit = hex_value(fr_mlir_char(p, end))) >= 0 && digit < base; end++)
    if (__builtin_mul_overflow(magnitude, base, &magnitude) ||
        __builtin_add_overflow(magnitude, digit, &magnitude) ||
        (is_negative && magnitude > (uint64_t)INT64_MAX + 1))
      fr_mlir_syntax_error(p, "this integer does not fit in 64 bits");
  fr_mlir_advance(p, end);
  return (fr_mlir_number){.is_hex = is_hex,
                          .integer = (int64_t)(is_negative ? -magnitude : magnitude),
                          .number = is_negative ? -(double)magnitude : (double)magnitude};
}

int64_t fr_mlir_parse_integer(fr_mlir_parser *p) {
  fr_mlir_cursor start = p->cursor;
  fr_mlir_number number = fr_mlir_parse_number(p);
  if (!number.is_float) return number.integer;
  p->cursor = start;
  fr_mlir_expected(p, "an integer");
}

// ---- Skipping

void fr_mlir_skip_token(fr_mlir_parser *p) {
  char c = fr_mlir_char(p, 0);
  if (c == 0 || strchr(")]}", c)) fr_mlir_expected(p, "more");
  if (strchr("([{", c))
    fr_mlir_skip_brackets(p);
  else if (c == '"')
    fr_mlir_advance(p, string_length(p));
  else if (!fr_mlir_accept(p, "->"))
    fr_mlir_advance(p, is_in_word(c) ? fr_mlir_name_length(p, 0) : 1);
}

// Inside other brackets "<" and ">" may be comparisons, so they nest only in each other.
static void skip_to_match(fr_mlir_parser *p) {
  static const char openers[] = "([{<";
  static const char *const closers[] = {")", "]", "}", ">"};
  const char *opener = memchr(openers, fr_mlir_char(p, 0), FR_COUNT(closers));
  if (!opener) fr_mlir_expected(p, "an opening bracket");
  const char *closer = closers[opener - openers];
  fr_mlir_descend(p);
  fr_mlir_advance(p, 1);
  while (!fr_mlir_peek(p, closer)) {
    char c = fr_mlir_char(p, 0);
    if (c == 0 || strchr(")]}", c)) break;
    if (strchr("([{", c) || (c == '<' && *opener == '<'))
      skip_to_match(p);
    else
      fr_mlir_skip_token(p);
  }
  fr_mlir_expect(p, closer);
  fr_mlir_ascend(p);
}

const char *fr_mlir_skip_brackets(fr_mlir_parser *p) {
  const char *start = p->cursor.at;
  skip_to_match(p);
  return text_between(p, start + 1, p->cursor.last_end - 1);
}
