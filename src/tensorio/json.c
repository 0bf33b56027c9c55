// json.c: recursive descent. Each function returns NULL or false at the first fault.
#include "tensorio/json.h"

#include "base/integer.h"
#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { DEEPEST = 32, END = -1 };

typedef struct {
  fr_arena *arena;
  const unsigned char *next, *end;
} parser;

static int peek(const parser *p) { return p->next < p->end ? *p->next : END; }

static void skip_space(parser *p) {
  while (peek(p) > 0 && strchr(" \t\r\n", peek(p))) p->next++;
}

static bool take(parser *p, const char *word) {
  size_t length = strlen(word);
  if ((size_t)(p->end - p->next) < length || memcmp(p->next, word, length) != 0) return false;
  p->next += length;
  return true;
}

static bool accept(parser *p, const char *token) {
  skip_space(p);
  return take(p, token);
}

// The four digits after "\u", or 0.
static uint32_t read_unit(parser *p) {
  char digits[5] = "";
  for (int i = 0; i < 4; i++) {
    if (!isxdigit(peek(p))) return 0;
    digits[i] = (char)*p->next++;
  }
  return (uint32_t)strtoul(digits, NULL, 16);
}

// Appends the character of a "\u" escape, or of a pair of them, as UTF-8. A name cannot hold
// U+0000.
static bool read_code_point(parser *p, fr_text *text) {
  uint32_t code = read_unit(p);
  if (code >> 10 == 0xD800 >> 10) {
    uint32_t low = take(p, "\\u") ? read_unit(p) : 0;
    if (low >> 10 != 0xDC00 >> 10) return false;
    code = 0x10000 + ((code & 0x3FF) << 10 | (low & 0x3FF));
  }
  int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  unsigned char bytes[4] = {(unsigned char)((more ? 0xFF80U >> more : 0) | code >> 6 * more)};
  for (int i = 1; i <= more; i++) bytes[i] = 0x80 | (code >> 6 * (more - i) & 0x3F);
  fr_append(text, bytes, (size_t)more + 1);
  return code != 0;
}

static bool read_escape(parser *p, fr_text *text) {
  static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
  if (take(p, "u")) return read_code_point(p, text);
  const char *letter = peek(p) > 0 ? strchr(letters, *p->next++) : NULL;
  if (letter) fr_append(text, &meanings[letter - letters], 1);
  return letter != NULL;
}

static const char *read_string(parser *p) {
  if (!accept(p, "\"")) return NULL;
  fr_text text = {.arena = p->arena};
  do {
    const unsigned char *start = p->next;
    while (peek(p) >= ' ' && peek(p) != '"' && peek(p) != '\\') p->next++;
    fr_append(&text, start, (size_t)(p->next - start));
    if (take(p, "\"")) return fr_text_string(&text);
  } while (take(p, "\\") && read_escape(p, &text));
  return NULL;
}

// Only counts have a value, so the form of other numbers is not looked into.
static bool read_number(parser *p, fr_json *value) {
  const unsigned char *start = p->next;
  bool is_count = true;
  for (; peek(p) > 0 && strchr("0123456789+-.eE", peek(p)); p->next++) {
    is_count &= isdigit(peek(p)) != 0;
    value->count = fr_saturating_add(fr_saturating_mul(value->count, 10), peek(p) - '0');
  }
  if (is_count && value->count < INT64_MAX) value->kind = FR_JSON_COUNT;
  return p->next > start;
}

static fr_json *read_value(parser *p, int depth);

static bool read_items(parser *p, fr_json *container, fr_json_kind kind, int depth) {
  const char *closer = kind == FR_JSON_OBJECT ? "}" : "]";
  container->kind = kind;
  if (accept(p, closer)) return true;
  const fr_json **link = &container->first;
  do {
    const char *key = kind == FR_JSON_OBJECT ? read_string(p) : NULL;
    if (kind == FR_JSON_OBJECT && !(key && accept(p, ":"))) return false;
    fr_json *item = read_value(p, depth + 1);
    if (!item) return false;
    item->key = key;
    *link = item;
    link = &item->next;
  } while (accept(p, ","));
  return accept(p, closer);
}

static fr_json *read_value(parser *p, int depth) {
  if (depth > DEEPEST) return NULL;
  fr_json *value = FR_NEW(p->arena, fr_json, 1);
  if (accept(p, "{")) return read_items(p, value, FR_JSON_OBJECT, depth) ? value : NULL;
  if (take(p, "[")) return read_items(p, value, FR_JSON_ARRAY, depth) ? value : NULL;
  if (take(p, "true") || take(p, "false") || take(p, "null")) return value;
  if (peek(p) != '"') return read_number(p, value) ? value : NULL;
  value->kind = FR_JSON_STRING;
  value->string = read_string(p);
  return value->string ? value : NULL;
}

const fr_json *fr_json_read(fr_arena *arena, fr_bytes text) {
  if (text.size == 0) return NULL;
  parser p = {arena, text.data, text.data + text.size};
  const fr_json *value = read_value(&p, 0);
  skip_space(&p);
  return p.next == p.end ? value : NULL;
}

const fr_json *fr_json_member(const fr_json *object, const char *key, fr_json_kind kind) {
  if (!object || object->kind != FR_JSON_OBJECT) return NULL;
  for (const fr_json *member = object->first; member; member = member->next)
    if (strcmp(member->key, key) == 0) return member->kind == kind ? member : NULL;
  return NULL;
}

bool fr_json_counts(const fr_json *array, int most, int64_t *counts, int *length) {
  *length = 0;
  for (const fr_json *item = array ? array->first : NULL; item; item = item->next) {
    if (item->kind != FR_JSON_COUNT || *length == most) return false;
    counts[(*length)++] = item->count;
  }
  return array != NULL;
}
