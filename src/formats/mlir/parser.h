// parser.h: the state of one reading, and what the reader's own files share beyond syntax.h.
#ifndef FR_FORMATS_MLIR_PARSER_H
#define FR_FORMATS_MLIR_PARSER_H

#include "formats/mlir/syntax.h"

#include <locale.h>

// Between calls the cursor is at the start of a token, or at the end of the file.
typedef struct {
  const char *at, *line_start;
  int line;
  const char *last_end; // of the token before
  int last_line;
} fr_mlir_cursor;

struct fr_mlir_parser {
  fr_arena *arena;
  fr_mlir_module *module;
  const char *path;
  fr_report *report;
  jmp_buf on_error;
  locale_t plain_locale; // the program's own may write 0.5 as 0,5

  fr_mlir_cursor cursor;
  const char *end;
  int depth;

  fr_map type_aliases, attribute_aliases;
  fr_map implied_types; // by their text
  fr_map syntaxes;      // by op name, as they are met
  fr_map definitions;   // by value name
  FR_VEC(struct fr_mlir_definition *) visible;
  int first_in_region; // of `visible`
  const fr_mlir_op *op;
  int named_result_count;
};

// ---- Characters

// The character `offset` past the cursor, or 0 past the end.
static inline char fr_mlir_char(const fr_mlir_parser *p, size_t offset) {
  if (offset >= (size_t)(p->end - p->cursor.at)) return 0;
  return p->cursor.at[offset];
}
static inline bool fr_mlir_is_digit(char c) { return c >= '0' && c <= '9'; }

// Takes `length` characters as a token, and skips the space after it.
void fr_mlir_advance(fr_mlir_parser *p, size_t length);
// The length of the bare word, or of a value's name, that starts `offset` past the cursor.
size_t fr_mlir_word_length(const fr_mlir_parser *p, size_t offset);
size_t fr_mlir_name_length(const fr_mlir_parser *p, size_t offset);
// Reads a sigil and the name after it, as in "%a" or "#map", and returns the name.
const char *fr_mlir_parse_name(fr_mlir_parser *p, char sigil);
// The text from `start` to the end of the last token, with each run of space made one blank.
const char *fr_mlir_text_since(fr_mlir_parser *p, const char *start);
// Skips one token, or a whole "(...)", "[...]" or "{...}".
void fr_mlir_skip_token(fr_mlir_parser *p);
_Noreturn void fr_mlir_expected(fr_mlir_parser *p, const char *what);

// Every rule that can contain itself is between these two.
void fr_mlir_descend(fr_mlir_parser *p);
static inline void fr_mlir_ascend(fr_mlir_parser *p) { p->depth--; }

// ---- Numbers

typedef struct {
  bool is_float; // written with a point or an exponent
  bool is_hex;
  int64_t integer; // one above INT64_MAX comes as its bits
  double number;
} fr_mlir_number;

fr_mlir_number fr_mlir_parse_number(fr_mlir_parser *p);
// Writes a number as an element. For a float type, a hex number is the bit pattern.
void fr_mlir_store_number(fr_mlir_parser *p, fr_mlir_number number, fr_dtype dtype, void *data,
                          size_t index);
// A number as an attribute of this type, or, if that is NULL, of i64 or f64.
const fr_mlir_attribute *fr_mlir_make_number(fr_mlir_parser *p, fr_mlir_number number,
                                             const fr_mlir_type *type);

// ---- Rules

fr_mlir_type *fr_mlir_new_type(fr_mlir_parser *p, fr_mlir_type_kind kind, const char *name);
// These start after their keyword.
const fr_mlir_attribute *fr_mlir_parse_affine_map(fr_mlir_parser *p);
const fr_mlir_attribute *fr_mlir_parse_dense(fr_mlir_parser *p);
const fr_mlir_attribute *fr_mlir_parse_dense_resource(fr_mlir_parser *p);

void fr_mlir_parse_dictionary(fr_mlir_parser *p, fr_mlir_dictionary *entries);
// "loc(...)", or NULL if that is not next.
const fr_mlir_attribute *fr_mlir_accept_location(fr_mlir_parser *p);
// "#name = ..."
void fr_mlir_parse_attribute_alias(fr_mlir_parser *p);
// "{-# ... #-}"
void fr_mlir_parse_resources(fr_mlir_parser *p);
const fr_mlir_op *fr_mlir_parse_op(fr_mlir_parser *p);

// The row for an op's custom form, or NULL. A row without `parse` marks an op to skip.
const fr_mlir_syntax *fr_mlir_find_syntax(const char *name);

// ---- Names of values

// Makes "%name" stand for `count` values until the present region ends.
void fr_mlir_define(fr_mlir_parser *p, const char *name, const fr_mlir_value *const *values,
                    int count);
// Returns what fr_mlir_close_scope needs.
int fr_mlir_open_scope(fr_mlir_parser *p);
void fr_mlir_close_scope(fr_mlir_parser *p, int outer);
// Whether "%a, %b:2 =" is next.
bool fr_mlir_at_definition(fr_mlir_parser *p);

#endif
