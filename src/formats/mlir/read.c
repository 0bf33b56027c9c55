// read.c: the top level of an MLIR file: aliases, ops and resources, in any order.
#include "formats/mlir/parser.h"

#include "base/report.h"

#include <string.h>

static const char byte_order_mark[] = "\xef\xbb\xbf", bytecode_magic[] = "ML\xefR";

static bool starts_with(fr_bytes file, const char *magic) {
  return file.size >= strlen(magic) && memcmp(file.data, magic, strlen(magic)) == 0;
}

static void start_reading(fr_mlir_parser *p, fr_bytes file) {
  const char *start = (const char *)file.data;
  p->end = start + file.size;
  if (starts_with(file, byte_order_mark)) start += strlen(byte_order_mark);
  p->cursor = (fr_mlir_cursor){start, start, .line = 1};
  fr_mlir_advance(p, 0);
}

// Whether a word that ends at `end` has the form "dialect.op".
static bool has_dot_within(const fr_mlir_parser *p, size_t end) {
  return end > 2 && memchr(p->cursor.at + 1, '.', end - 2);
}

bool fr_looks_like_mlir(fr_bytes file) {
  if (starts_with(file, bytecode_magic)) return true;
  fr_mlir_parser parser = {0}, *p = &parser;
  start_reading(p, file);
  char first = fr_mlir_char(p, 0);
  if (first == '#' || first == '!' || first == '%') {
    size_t length = fr_mlir_name_length(p, 1);
    fr_mlir_advance(p, 1 + length);
    return length && (fr_mlir_peek(p, "=") || fr_mlir_peek(p, ":") || fr_mlir_peek(p, ","));
  }
  if (first == '"') return has_dot_within(p, 1 + fr_mlir_word_length(p, 1));
  return fr_mlir_peek(p, "module") || fr_mlir_peek(p, "{-#") ||
         has_dot_within(p, fr_mlir_word_length(p, 0));
}

static void parse_type_alias(fr_mlir_parser *p) {
  const char *name = fr_mlir_parse_name(p, '!');
  fr_mlir_expect(p, "=");
  fr_map_put_name(p->arena, &p->type_aliases, name, fr_mlir_parse_type(p));
}

static fr_status parse_file(fr_mlir_parser *p) {
  if (setjmp(p->on_error)) return FR_INVALID;
  while (p->cursor.at < p->end) {
    if (fr_mlir_peek(p, "#"))
      fr_mlir_parse_attribute_alias(p);
    else if (fr_mlir_peek(p, "!"))
      parse_type_alias(p);
    else if (fr_mlir_peek(p, "{-#"))
      fr_mlir_parse_resources(p);
    else
      FR_PUSH(p->arena, &p->module->top.ops, fr_mlir_parse_op(p));
  }
  return FR_OK;
}

static void free_locale(void *locale) { freelocale(locale); }

fr_status fr_read_mlir(fr_arena *arena, fr_bytes file, const char *path, fr_mlir_module *module,
                       fr_report *report) {
  if (starts_with(file, bytecode_magic))
    return fr_fail(report, FR_UNSUPPORTED, path,
                   "this is MLIR bytecode, and only MLIR text can be read\n"
                   "  hint: convert it with: iree-opt %s -o model.mlir (or with torch-mlir-opt)",
                   path);
  *module = (fr_mlir_module){arena, file, .top = {.label = ""}};
  fr_mlir_parser parser = {arena, module, path, .report = report};
  parser.plain_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
  if (!parser.plain_locale) return fr_fail(report, FR_NO_MEMORY, path, "out of memory");
  fr_arena_defer(arena, free_locale, parser.plain_locale);
  start_reading(&parser, file);
  return parse_file(&parser);
}
