// arguments.c: parses a row's signature against one call, and converts arguments on request.
#include "import/arguments.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>

// ---- Binding

// One entry of a signature.
typedef struct {
  const char *name;
  const char *fallback; // the text of its default, or NULL
  bool is_attribute, is_optional, takes_rest;
} parameter;

// Reads the entry at `*cursor` over the one before it. Returns false at the signature's end.
static bool next_parameter(fr_arena *arena, const char **cursor, parameter *entry) {
  const char *text = *cursor;
  bool is_attribute = entry->is_attribute || *text == ';';
  text += strspn(text, ",; ");
  if (!*text) return false;
  size_t length = strcspn(text, ",;"), name_length = strcspn(text, ",;=?.");
  const char *mark = text + name_length;
  *entry = (parameter){fr_copy_string(arena, text, name_length), NULL, is_attribute,
                       .is_optional = *mark == '?', .takes_rest = *mark == '.'};
  if (*mark == '=') entry->fallback = fr_copy_string(arena, mark + 1, length - name_length - 1);
  *cursor = text + length;
  return true;
}

// The program around this library may have chosen a locale that writes 0.5 as 0,5.
double fr_parse_number(const char *text) {
  locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
  if (!plain) return strtod(text, NULL);
  double number = strtod_l(text, NULL, plain);
  freelocale(plain);
  return number;
}

static fr_argument parse_default(fr_arena *arena, const char *text) {
  if (!text[strspn(text, "-0123456789")]) {
    int64_t integer = strtoll(text, NULL, 10);
    return (fr_argument){NULL, FR_ARGUMENT_INTEGERS, 1,
                         .integers = FR_COPY(arena, int64_t, &integer, 1)};
  }
  if (strspn(text, "-0123456789") > 0) {
    double number = fr_parse_number(text);
    return (fr_argument){NULL, FR_ARGUMENT_NUMBERS, 1,
                         .numbers = FR_COPY(arena, double, &number, 1)};
  }
  return (fr_argument){NULL, FR_ARGUMENT_STRINGS, 1,
                       .strings = FR_COPY(arena, const char *, &text, 1)};
}

static const fr_argument *find_named(const fr_argument *arguments, int count, const char *name) {
  for (int i = 0; i < count; i++)
    if (strcmp(arguments[i].name, name) == 0) return &arguments[i];
  return NULL;
}

static bool is_container(fr_argument value) {
  return value.kind == FR_ARGUMENT_SEQUENCE || value.kind == FR_ARGUMENT_NOTHING ||
         value.is_present;
}

static void check_representable(const fr_call *call, fr_argument value) {
  if (value.kind == FR_ARGUMENT_UNSUPPORTED || (is_container(value) && !call->row->takes_any))
    fr_as_tensor(call->b, value);
}

static void bind_one(fr_call *call, const parameter *entry, const fr_argument *given) {
  fr_builder *b = call->b;
  fr_argument argument = given ? *given : (fr_argument){0};
  if (argument.kind == FR_ARGUMENT_ABSENT && entry->fallback)
    argument = parse_default(b->arena, entry->fallback);
  if (argument.kind == FR_ARGUMENT_ABSENT && !entry->is_optional)
    fr_reject(b, FR_INVALID, "its %s '%s' is missing", entry->is_attribute ? "attribute" : "input",
              entry->name);
  check_representable(call, argument);
  argument.name = entry->name;
  FR_PUSH(b->arena, &call->bound, argument);
}

static void bind_to_rest(fr_call *call, int position) {
  fr_argument operand = call->operands[position];
  check_representable(call, operand);
  if (operand.kind == FR_ARGUMENT_ABSENT)
    fr_reject(call->b, FR_INVALID, "its input number %d is missing", position);
  else if (operand.kind == FR_ARGUMENT_TENSOR && !call->row->takes_any)
    FR_PUSH(call->b->arena, &call->rest, operand.tensor);
}

void fr_bind_arguments(fr_call *call) {
  fr_builder *b = call->b;
  int position = 0, first_attribute = 0;
  parameter entry = {0};
  for (const char *cursor = call->row->signature; next_parameter(b->arena, &cursor, &entry);) {
    if (entry.is_attribute) {
      bind_one(call, &entry, find_named(call->attributes, call->attribute_count, entry.name));
    } else if (entry.takes_rest) {
      while (position < call->operand_count) bind_to_rest(call, position++);
    } else {
      bind_one(call, &entry, position < call->operand_count ? &call->operands[position] : NULL);
      first_attribute = ++position;
    }
  }
  for (int i = position; i < call->operand_count; i++)
    if (call->operands[i].kind != FR_ARGUMENT_ABSENT)
      fr_reject(b, FR_INVALID, "it has %d inputs, but takes at most %d", call->operand_count,
                position);
  int known = call->bound.count - first_attribute;
  for (int i = 0; i < call->attribute_count; i++) {
    const char *name = call->attributes[i].name;
    if (known == 0 || !find_named(call->bound.items + first_attribute, known, name))
      fr_reject(b, FR_UNSUPPORTED, "the attribute '%s' is not supported", name);
  }
}

// ---- Reading

const char *fr_argument_kind_name(fr_argument_kind kind) {
  static const char *const names[] = {"none",  "tensor",   "int",      "float",      "string",
                                      "graph", "sequence", "optional", "unsupported"};
  return names[kind];
}

fr_value fr_as_tensor(fr_builder *b, fr_argument value) {
  if (value.kind == FR_ARGUMENT_TENSOR && !value.is_present) return value.tensor;
  if (value.kind == FR_ARGUMENT_UNSUPPORTED)
    return fr_reject(b, FR_UNSUPPORTED, "the type %s is not supported", value.type_name);
  return fr_reject(b, FR_INVALID, "a value must be of type tensor, not %s",
                   fr_argument_kind_name(value.is_present ? FR_ARGUMENT_NOTHING : value.kind));
}

fr_value fr_is_present(fr_builder *b, fr_argument value) {
  return value.is_present ? value.is_present
                          : fr_integer(b, FR_BOOL, value.kind != FR_ARGUMENT_NOTHING);
}

bool fr_body_fits(fr_builder *b, const fr_subgraph *body, int parameter_count, int result_count) {
  if (body && (body->parameter_count != parameter_count || body->result_count != result_count))
    fr_reject(b, FR_INVALID, "a body has %d inputs and %d outputs, but must have %d and %d",
              body->parameter_count, body->result_count, parameter_count, result_count);
  return body && b->status == FR_OK;
}

const fr_argument *fr_get(const fr_call *call, const char *name) {
  static const fr_argument absent = {.name = ""};
  const fr_argument *found = find_named(call->bound.items, call->bound.count, name);
  return found ? found : &absent;
}

static bool has_kind(const fr_call *call, const char *name, fr_argument_kind kind) {
  fr_argument_kind found = fr_get(call, name)->kind;
  if (found != kind)
    fr_reject(call->b, FR_INVALID, "'%s' must be of type %s, not %s", name,
              fr_argument_kind_name(kind), fr_argument_kind_name(found));
  return found == kind;
}

static bool has_count(const fr_call *call, const char *name, int count, int needed) {
  if (count != needed)
    fr_reject(call->b, FR_INVALID, "'%s' has %d values, but must have %d", name, count, needed);
  return count == needed;
}

fr_value fr_get_tensor(const fr_call *call, const char *name) {
  if (!fr_has(call, name)) return NULL;
  return has_kind(call, name, FR_ARGUMENT_TENSOR) ? fr_get(call, name)->tensor : call->b->poison;
}

const fr_sequence *fr_get_sequence(const fr_call *call, const char *name) {
  static const fr_sequence empty;
  return has_kind(call, name, FR_ARGUMENT_SEQUENCE) ? fr_get(call, name)->sequence : &empty;
}

fr_subgraph *fr_get_body(const fr_call *call, const char *name) {
  if (!fr_has(call, name)) return NULL;
  return has_kind(call, name, FR_ARGUMENT_BODY) ? fr_get(call, name)->body : NULL;
}

fr_value fr_get_list(const fr_call *call, const char *name) {
  fr_builder *b = call->b;
  const fr_argument *list = fr_get(call, name);
  if (list->kind == FR_ARGUMENT_ABSENT) return NULL;
  fr_shape shape = {1, {fr_size(b, list->count)}};
  if (list->kind == FR_ARGUMENT_INTEGERS)
    return fr_constant(b, FR_I64, &shape, FR_COPY(b->arena, int64_t, list->integers, list->count));
  if (!has_kind(call, name, FR_ARGUMENT_NUMBERS)) return b->poison;
  float *floats = FR_NEW(b->arena, float, list->count);
  for (int i = 0; i < list->count; i++) floats[i] = (float)list->numbers[i];
  return fr_constant(b, FR_F32, &shape, floats);
}

fr_value fr_get_scalar(const fr_call *call, const char *name, fr_dtype dtype) {
  const fr_argument *argument = fr_get(call, name);
  if (argument->kind == FR_ARGUMENT_ABSENT) return NULL;
  if (argument->kind != FR_ARGUMENT_TENSOR)
    return fr_number(call->b, dtype, fr_get_number(call, name));
  return fr_cast(call->b, fr_as_scalar(call->b, argument->tensor), dtype);
}

fr_sizes fr_get_sizes(const fr_call *call, const char *name) {
  const fr_argument *argument = fr_get(call, name);
  fr_sizes sizes = {0};
  if (argument->kind == FR_ARGUMENT_TENSOR) {
    sizes.at = fr_read_sizes(call->b, argument->tensor, &sizes.count);
  } else if (argument->kind != FR_ARGUMENT_ABSENT && has_kind(call, name, FR_ARGUMENT_INTEGERS)) {
    fr_expr *items = FR_NEW(call->b->arena, fr_expr, argument->count);
    for (int i = 0; i < argument->count; i++) items[i] = fr_size(call->b, argument->integers[i]);
    sizes = (fr_sizes){items, argument->count};
  }
  return sizes;
}

fr_expr fr_get_size(const fr_call *call, const char *name) {
  fr_sizes sizes = fr_get_sizes(call, name);
  return has_count(call, name, sizes.count, 1) ? sizes.at[0] : fr_size(call->b, 1);
}

fr_sizes fr_get_axes(const fr_call *call, const char *name, int rank) {
  return fr_normal_axes(call->b, fr_get_sizes(call, name), rank);
}

static int64_t known_now(const fr_call *call, const char *name, fr_expr size) {
  if (fr_is_constant(size)) return size->constant;
  fr_reject(call->b, FR_UNSUPPORTED, "'%s' must be known at compile time", name);
  return 1;
}

int64_t fr_get_integer(const fr_call *call, const char *name) {
  return known_now(call, name, fr_get_size(call, name));
}

int fr_get_axis(const fr_call *call, const char *name, int rank) {
  return fr_normal_axis(call->b, fr_get_integer(call, name), rank);
}

const int64_t *fr_get_integers(const fr_call *call, const char *name, int count, int64_t fallback) {
  fr_sizes sizes = fr_get_sizes(call, name);
  bool is_given = fr_has(call, name) && has_count(call, name, sizes.count, count);
  int64_t *integers = FR_NEW(call->b->arena, int64_t, count);
  for (int i = 0; i < count; i++)
    integers[i] = is_given ? known_now(call, name, sizes.at[i]) : fallback;
  return integers;
}

double fr_get_number(const fr_call *call, const char *name) {
  const fr_argument *argument = fr_get(call, name);
  if (argument->kind == FR_ARGUMENT_INTEGERS) return (double)fr_get_integer(call, name);
  if (argument->kind == FR_ARGUMENT_TENSOR) {
    int count = 0;
    const double *numbers = fr_known_numbers(call->b, argument->tensor, &count);
    if (!numbers) fr_reject(call->b, FR_UNSUPPORTED, "'%s' must be known at compile time", name);
    return numbers && has_count(call, name, count, 1) ? numbers[0] : 0;
  }
  if (!has_kind(call, name, FR_ARGUMENT_NUMBERS)) return 0;
  return has_count(call, name, argument->count, 1) ? argument->numbers[0] : 0;
}

const char *fr_get_string(const fr_call *call, const char *name) {
  const fr_argument *argument = fr_get(call, name);
  if (!has_kind(call, name, FR_ARGUMENT_STRINGS)) return "";
  return has_count(call, name, argument->count, 1) ? argument->strings[0] : "";
}

int fr_find_choice(const char *word, const char *choices) {
  for (int position = 0;; position++) {
    size_t length = strcspn(choices, "|");
    if (strlen(word) == length && strncmp(word, choices, length) == 0) return position;
    if (!choices[length]) return -1;
    choices += length + 1;
  }
}

int fr_get_choice(const fr_call *call, const char *name, const char *choices) {
  const char *word = fr_get_string(call, name);
  int position = fr_find_choice(word, choices);
  if (position >= 0) return position;
  fr_reject(call->b, FR_UNSUPPORTED, "%s '%s' is not supported; it may be %s", name, word, choices);
  return 0;
}
