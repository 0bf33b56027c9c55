// inputs.c: every dynamic size first becomes a symbol, and then the pins give some a value.
#include "import/inputs.h"

#include "import/least_sizes.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
  const char *name; // as the file has it, where the symbol's may differ
  fr_expr symbol;
  fr_expr pinned; // or NULL
} dynamic_size;

typedef struct {
  fr_program *program;
  fr_problems *problems;
  const fr_declared_input *inputs;
  fr_shape *shapes;
  int count;
  const fr_map *least_sizes;
  FR_VEC(dynamic_size *) sizes;
  fr_map by_name, by_symbol;
} shaper;

FR_PRINTF(4, 5)
static void complain(shaper *s, fr_status status, const char *hint, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const char *message = fr_format_list(s->program->arena, format, arguments);
  va_end(arguments);
  fr_add_problem(s->problems, (fr_problem){status, message, s->problems->file, .hint = hint});
}

static fr_expr declared_size(shaper *s, const fr_declared_input *input, int axis) {
  fr_arena *arena = s->program->arena;
  int64_t value = input->sizes[axis].value;
  if (value > FR_MAX_SIZE)
    complain(s, FR_INVALID, NULL, "input '%s' has an impossible size, %" PRId64, input->name,
             value);
  else if (value >= 0)
    return fr_int(s->program->pool, value);
  const char *name = input->sizes[axis].name;
  dynamic_size *size = *name ? fr_map_get_name(&s->by_name, name) : NULL;
  if (size) return size->symbol;
  size = FR_NEW(arena, dynamic_size, 1);
  const char *label = *name ? name : fr_format(arena, "%s_%d", input->name, axis);
  int64_t least =
      fr_least_size(s->least_sizes, s->program->functions.count, (int)(input - s->inputs), axis);
  size->symbol = fr_symbol(s->program->pool, label, least, FR_MAX_SIZE);
  size->name = *name ? name : size->symbol->name;
  if (*name) fr_map_put_name(arena, &s->by_name, name, size);
  fr_map_put_pointer(arena, &s->by_symbol, size->symbol, size);
  FR_PUSH(arena, &s->sizes, size);
  return size->symbol;
}

static bool is_possible(shaper *s, int64_t value) {
  if (value >= 0 && value <= FR_MAX_SIZE) return true;
  complain(s, FR_INVALID, NULL, "a size cannot be pinned to %" PRId64, value);
  return false;
}

static void give_value(shaper *s, dynamic_size *size, int64_t value) {
  if (size->pinned && !fr_is(size->pinned, value))
    complain(s, FR_INVALID, NULL, "the size '%s' is pinned to both %" PRId64 " and %" PRId64,
             size->name, size->pinned->constant, value);
  size->pinned = fr_int(s->program->pool, value);
}

static void pin_size(shaper *s, const fr_pinned_size *pin) {
  fr_text names = {.arena = s->program->arena};
  FR_EACH (size, &s->sizes) {
    if (strcmp((*size)->name, pin->name) == 0 || strcmp((*size)->symbol->name, pin->name) == 0) {
      if (is_possible(s, pin->value)) give_value(s, *size, pin->value);
      return;
    }
    fr_print(&names, "%s %s", names.length ? "," : "its dynamic sizes are", (*size)->name);
  }
  complain(s, FR_INVALID, names.length ? names.bytes : "all its sizes are static",
           "the model has no dynamic size called '%s'", pin->name);
}

static void pin_input(shaper *s, const fr_pinned_shape *pin, fr_shape *shape) {
  fr_shape pinned = {.rank = pin->rank};
  for (int k = 0; k < pin->rank; k++) {
    if (!is_possible(s, pin->sizes[k])) return;
    pinned.dim[k] = fr_int(s->program->pool, pin->sizes[k]);
  }
  if (shape->rank < 0) *shape = pinned;
  if (shape->rank != pinned.rank) {
    complain(s, FR_INVALID, NULL, "input '%s' has rank %d, but is pinned to a shape of rank %d",
             pin->input, shape->rank, pinned.rank);
    return;
  }
  for (int k = 0; k < shape->rank; k++) {
    dynamic_size *size = fr_map_get_pointer(&s->by_symbol, shape->dim[k]);
    if (size)
      give_value(s, size, pin->sizes[k]);
    else if (shape->dim[k] != pinned.dim[k])
      complain(s, FR_INVALID, NULL,
               "axis %d of input '%s' has the static size %" PRId64 ", but is pinned to %" PRId64,
               k, pin->input, shape->dim[k]->constant, pin->sizes[k]);
  }
}

static void pin_shape(shaper *s, const fr_pinned_shape *pin) {
  fr_text names = {.arena = s->program->arena};
  for (int i = 0; i < s->count; i++) {
    if (strcmp(s->inputs[i].name, pin->input) == 0) {
      pin_input(s, pin, &s->shapes[i]);
      return;
    }
    fr_print(&names, "%s %s", i ? "," : "its inputs are", s->inputs[i].name);
  }
  complain(s, FR_INVALID, names.bytes, "the model has no input called '%s'", pin->input);
}

const fr_shape *fr_shape_inputs(fr_program *program, const fr_declared_input *inputs, int count,
                                const fr_import_options *options, fr_problems *problems) {
  fr_shape *shapes = FR_NEW(program->arena, fr_shape, count);
  shaper s = {program, problems, inputs, shapes, count, .least_sizes = &options->least_sizes};
  for (int i = 0; i < count; i++) {
    shapes[i].rank = inputs[i].rank;
    for (int k = 0; k < inputs[i].rank; k++) shapes[i].dim[k] = declared_size(&s, &inputs[i], k);
  }
  FR_EACH (pin, &options->sizes) pin_size(&s, pin);
  FR_EACH (pin, &options->shapes) pin_shape(&s, pin);
  for (int i = 0; i < count; i++) {
    if (shapes[i].rank < 0)
      complain(&s, FR_UNSUPPORTED,
               fr_format(program->arena, "give its shape, as in --shape=%s=1x128", inputs[i].name),
               "the model does not say what rank input '%s' has", inputs[i].name);
    for (int k = 0; k < shapes[i].rank; k++) {
      const dynamic_size *size = fr_map_get_pointer(&s.by_symbol, shapes[i].dim[k]);
      if (size && size->pinned) shapes[i].dim[k] = size->pinned;
    }
  }
  return shapes;
}

// ---- Several functions

static bool has_dynamic_size(const fr_declared_input *declared, const char *name) {
  for (int k = 0; k < declared->rank; k++)
    if (declared->sizes[k].value < 0 && strcmp(declared->sizes[k].name, name) == 0) return true;
  return false;
}

fr_import_options fr_take_pins(fr_arena *arena, const fr_import_options *options,
                               const fr_declared_input *inputs, int count, bool takes_all,
                               fr_map *taken) {
  fr_import_options own = {.least_sizes = options->least_sizes};
  FR_EACH (pin, &options->sizes) {
    bool applies = takes_all;
    for (int i = 0; i < count; i++) applies |= has_dynamic_size(&inputs[i], pin->name);
    if (!applies) continue;
    FR_PUSH(arena, &own.sizes, *pin);
    fr_map_put_pointer(arena, taken, pin, pin);
  }
  FR_EACH (pin, &options->shapes) {
    bool applies = takes_all;
    for (int i = 0; i < count; i++) applies |= strcmp(inputs[i].name, pin->input) == 0;
    if (!applies) continue;
    FR_PUSH(arena, &own.shapes, *pin);
    fr_map_put_pointer(arena, taken, pin, pin);
  }
  return own;
}

static void refuse_pin(fr_problems *problems, const char *what, const char *name) {
  const char *message = fr_format(problems->arena, "no function has %s called '%s'", what, name);
  fr_add_problem(problems, (fr_problem){FR_INVALID, message, .place = problems->file});
}

void fr_check_pins_taken(const fr_import_options *options, const fr_map *taken,
                         fr_problems *problems) {
  FR_EACH (pin, &options->sizes)
    if (!fr_map_get_pointer(taken, pin)) refuse_pin(problems, "a dynamic size", pin->name);
  FR_EACH (pin, &options->shapes)
    if (!fr_map_get_pointer(taken, pin)) refuse_pin(problems, "an input", pin->input);
}
