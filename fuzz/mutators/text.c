// text.c: changes MLIR, JSON and IR text by whole numbers, words, list items, brackets and lines.
#include "fuzz/mutators/mutators.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

// The length of the part of one kind that starts at `at`, or 0 if none does.
typedef size_t part_kind(fr_bytes text, size_t at);

static bool is_among(const char *characters, unsigned char c) { return c && strchr(characters, c); }
static bool is_in_word(unsigned char c) { return isalnum(c) || is_among("_.", c); }

static size_t word_length(fr_bytes text, size_t at) {
  size_t end = at;
  while (end < text.size && is_in_word(text.data[end])) end++;
  return end - at;
}

// The sizes in "2x3xf32" are numbers too.
static size_t number(fr_bytes text, size_t at) {
  unsigned char before = at ? text.data[at - 1] : ' ';
  if (before == '%' || (before != 'x' && is_in_word(before))) return 0;
  size_t end = at;
  while (end < text.size && (isdigit(text.data[end]) || text.data[end] == '?')) end++;
  return end - at;
}

static size_t axis(fr_bytes text, size_t at) {
  size_t length = number(text, at);
  return length && at + length < text.size && text.data[at + length] == 'x' ? length + 1 : 0;
}

static size_t word(fr_bytes text, size_t at) {
  bool is_inside = at && (is_in_word(text.data[at - 1]) || text.data[at - 1] == '%');
  return !is_inside && isalpha(text.data[at]) ? word_length(text, at) : 0;
}

static size_t op_name(fr_bytes text, size_t at) {
  size_t length = word(text, at);
  return memchr(text.data + at, '.', length) ? length : 0;
}

static size_t element_type(fr_bytes text, size_t at) {
  bool starts = at && at + 1 < text.size && is_among("x<, ", text.data[at - 1]) &&
                is_among("fiu", text.data[at]) && isdigit(text.data[at + 1]);
  return starts ? word_length(text, at) : 0;
}

static size_t value_name(fr_bytes text, size_t at) {
  return text.data[at] == '%' ? 1 + word_length(text, at + 1) : 0;
}

// Up to the first of `ends` that is outside all brackets that open on the way.
static size_t length_until(fr_bytes text, size_t at, const char *ends) {
  size_t end = at;
  for (int depth = 0; end < text.size && (depth > 0 || !is_among(ends, text.data[end])); end++)
    depth += is_among("([{", text.data[end]) - is_among(")]}", text.data[end]);
  return end - at;
}

static size_t bracket_content(fr_bytes text, size_t at) {
  return at && is_among("([<", text.data[at - 1]) ? length_until(text, at, ")]}>") : 0;
}

static size_t list_item(fr_bytes text, size_t at) {
  return text.data[at] == ',' ? 1 + length_until(text, at + 1, ",)]}>:\n") : 0;
}

static size_t statement(fr_bytes text, size_t at) {
  return text.data[at] == '\n' ? 1 + length_until(text, at + 1, "}\n") : 0;
}

// Has no bytes if the text has no such part.
static fr_bytes pick(fuzz_mutation *m, fr_bytes text, part_kind *kind) {
  size_t start = fuzz_choose(m, text.size);
  for (size_t i = 0; i < text.size; i++) {
    size_t at = (start + i) % text.size, length = kind(text, at);
    if (length) return (fr_bytes){text.data + at, length};
  }
  return (fr_bytes){text.data, 0};
}

// A size that changes everywhere keeps the types in agreement.
static fr_bytes replace_all(fuzz_mutation *m, fr_bytes text, part_kind *kind, fr_bytes part,
                            fr_bytes replacement) {
  fr_text changed = {.arena = m->arena};
  size_t done = 0;
  for (size_t at = 0; at + part.size <= text.size; at++) {
    if (at < done || text.data[at] != part.data[0] || kind(text, at) != part.size ||
        memcmp(text.data + at, part.data, part.size) != 0)
      continue;
    fr_append(&changed, text.data + done, at - done);
    fr_append(&changed, replacement.data, replacement.size);
    done = at + part.size;
  }
  fr_append(&changed, text.data + done, text.size - done);
  return fuzz_bytes_of(&changed);
}

fr_bytes fuzz_mutate_text(fuzz_mutation *m, fr_bytes file, fr_bytes donor) {
  static part_kind *const kinds[] = {number,     number,          number,    word,
                                     op_name,    op_name,         statement, element_type,
                                     value_name, bracket_content, list_item, axis};
  part_kind *kind = kinds[fuzz_choose(m, FR_COUNT(kinds))];
  fr_bytes part = pick(m, file, kind), replacement = pick(m, donor, kind);
  if (part.size == 0 || !fuzz_choose(m, 8)) return fuzz_mutate_bytes(m, file, donor);
  bool is_whole_item = kind == statement || kind == list_item || kind == axis;
  if (kind == number && fuzz_choose(m, 6)) {
    fr_text digits = {.arena = m->arena};
    fr_print(&digits, "%" PRId64, fuzz_edge_number(m));
    replacement = fuzz_bytes_of(&digits);
  } else if ((is_whole_item || kind == bracket_content) && !fuzz_choose(m, 3)) {
    replacement.size = 0;
  } else if (is_whole_item && fuzz_choose(m, 2)) {
    replacement = fuzz_repeat(m, fuzz_choose(m, 2) ? part : replacement);
    part.size = 0;
  }
  if (part.size && !fuzz_choose(m, 3)) return replace_all(m, file, kind, part, replacement);
  return fuzz_replace(m, file, part, replacement);
}
