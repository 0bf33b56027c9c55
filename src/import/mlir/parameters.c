// parameters.c: attributes that name a weight in a parameter file.
#include "import/mlir/walk.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

bool fr_mlir_is_parameter(const fr_mlir_attribute *attribute) {
  return attribute->kind == FR_MLIR_OPAQUE &&
         (strcmp(attribute->string, "stream.parameter.named") == 0 ||
          strcmp(attribute->string, "flow.parameter.named") == 0);
}

static bool accept(const char **rest, const char *token) {
  *rest += strspn(*rest, " \t\r\n");
  if (strncmp(*rest, token, strlen(token)) != 0) return false;
  *rest += strlen(token);
  return true;
}

// Returns NULL unless a string literal comes next.
static const char *take_string(fr_arena *arena, const char **rest) {
  if (!accept(rest, "\"")) return NULL;
  fr_text text = {.arena = arena};
  for (const char *next = *rest; *next; next++) {
    char c = *next;
    if (c == '"') {
      *rest = next + 1;
      return fr_text_string(&text);
    }
    if (c == '\\' && isxdigit((unsigned char)next[1]) && isxdigit((unsigned char)next[2])) {
      c = (char)strtol((char[]){next[1], next[2], 0}, NULL, 16);
      next += 2;
    } else if (c == '\\' && next[1]) {
      next++;
      c = (char)(*next == 'n' ? '\n' : *next == 't' ? '\t' : *next);
    }
    fr_append(&text, &c, 1);
  }
  return NULL;
}

fr_value fr_mlir_parameter(fr_mlir_importer *m, const fr_mlir_attribute *attribute,
                           const fr_mlir_type *type) {
  fr_builder *b = m->b;
  const char *rest = attribute->body;
  fr_outside name = {"", take_string(b->arena, &rest), ""};
  if (name.name && accept(&rest, "::")) {
    name.scope = name.name;
    name.name = take_string(b->arena, &rest);
  }
  if (!name.name) return fr_reject(b, FR_INVALID, "a parameter's name must be a string");
  if (!type) return fr_reject(b, FR_INVALID, "the parameter '%s' has no type", name.name);
  fr_shape shape = {0};
  bool is_static = type->has_rank || !type->element;
  FR_EACH (size, &type->sizes) is_static &= *size >= 0;
  if (!is_static)
    return fr_reject(b, FR_UNSUPPORTED, "the parameter '%s' has a dynamic shape", name.name);
  FR_EACH (size, &type->sizes) fr_add_dim(b, &shape, fr_checked_size(b, fr_size(b, *size)));
  return fr_named_weight(b, m->options->outside, name, fr_mlir_dtype(m, type), &shape);
}
