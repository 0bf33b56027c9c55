// plain.c: decodes UTF-8 strictly.
#include "base/plain.h"

// The separators of lines and paragraphs, and the overrides and isolates of direction.
static bool changes_layout(uint32_t code) {
  return (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

size_t fr_plain_length(const char *text) {
  const unsigned char *bytes = (const unsigned char *)text;
  unsigned lead = bytes[0];
  if (lead < 0x80) return lead >= ' ' && lead != 0x7f;
  if (lead < 0xc2 || lead > 0xf4) return 0;
  size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  uint32_t code = lead & (0x7fU >> length);
  for (size_t i = 1; i < length; i++) {
    if ((bytes[i] & 0xc0) != 0x80) return 0;
    code = code << 6 | (bytes[i] & 0x3f);
  }
  static const uint32_t least[] = {[2] = 0xa0, [3] = 0x800, [4] = 0x10000};
  bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  if (code < least[length] || code > 0x10ffff || is_surrogate) return 0;
  return changes_layout(code) ? 0 : length;
}

void fr_print_plain(fr_text *text, const char *name, size_t most) {
  for (size_t start = text->length; *name && text->length - start < most;) {
    size_t length = fr_plain_length(name);
    fr_append(text, length ? name : "?", length ? length : 1);
    name += length ? length : 1;
  }
  if (*name) fr_print(text, "...");
}
