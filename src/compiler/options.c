// options.c: reads settings from their names and values.
#include "compiler/options.h"

#include "base/report.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

struct fr_options {
  fr_arena arena;
  fr_settings settings;
};

fr_options *fr_options_create(void) { return calloc(1, sizeof(fr_options)); }

void fr_options_destroy(fr_options *options) {
  if (!options) return;
  fr_parameters_destroy((fr_parameters *)options->settings.outside.parameters);
  fr_arena_free(&options->arena);
  free(options);
}

typedef struct {
  fr_arena *arena;
  fr_settings *settings;
  const char *name, *value;
  fr_report *report;
} change;

static fr_status set_target(const change *c) {
  return fr_parse_targets(c->arena, c->value, &c->settings->targets, c->report);
}

typedef struct {
  const char *name;
  fr_dtype dtype;
} named_type;

static fr_status set_type(const change *c, const named_type *choices, size_t count, fr_dtype *type,
                          const char *hint) {
  for (size_t i = 0; i < count; i++) {
    if (strcmp(c->value, choices[i].name) != 0) continue;
    *type = choices[i].dtype;
    return FR_OK;
  }
  return fr_fail(c->report, FR_INVALID, "", "%s '%s' is unknown\n  hint: %s", c->name, c->value,
                 hint);
}

static fr_status set_precision(const change *c) {
  static const named_type types[] = {
      {.name = "f32"}, {"f16", FR_F16}, {"bf16", FR_BF16}, {"int8", FR_I8}};
  return set_type(c, types, FR_COUNT(types), &c->settings->precision,
                  "the precisions are f32, f16, bf16 and int8");
}

static fr_status set_quantize(const change *c) {
  static const named_type types[] = {{"int8", FR_I8}, {"int4", FR_I4}};
  return set_type(c, types, FR_COUNT(types), &c->settings->weight_type,
                  "weights can be quantised to int8 or int4");
}

// Reads a size at `*text` and moves past it.
static bool read_size(const char **text, int64_t *size) {
  if (!isdigit((unsigned char)**text)) return false;
  char *end;
  *size = strtoll(*text, &end, 10);
  *text = end;
  return *size <= FR_MAX_SIZE;
}

// Splits NAME=REST at its last '=', since names come from models and may hold one.
static const char *split_pin(const change *c, const char **rest) {
  const char *equals = strrchr(c->value, '=');
  if (!equals || equals == c->value) return NULL;
  *rest = equals + 1;
  return fr_copy_string(c->arena, c->value, (size_t)(equals - c->value));
}

static fr_status set_size(const change *c) {
  const char *rest = "";
  fr_pinned_size pin = {.name = split_pin(c, &rest)};
  if (!pin.name || !read_size(&rest, &pin.value) || *rest)
    return fr_fail(c->report, FR_INVALID, "", "size '%s' is not of the form batch=1", c->value);
  FR_PUSH(c->arena, &c->settings->import.sizes, pin);
  return FR_OK;
}

static fr_status set_shape(const change *c) {
  const char *rest = "";
  fr_pinned_shape pin = {.input = split_pin(c, &rest)};
  bool is_valid = pin.input != NULL;
  for (; is_valid && *rest; pin.rank++) {
    bool has_separator = pin.rank > 0 && *rest == 'x';
    rest += has_separator;
    is_valid = (has_separator || pin.rank == 0) && pin.rank < FR_MAX_RANK &&
               read_size(&rest, &pin.sizes[pin.rank]);
  }
  if (!is_valid)
    return fr_fail(c->report, FR_INVALID, "", "shape '%s' is not of the form INPUT=1x3x224x224",
                   c->value);
  FR_PUSH(c->arena, &c->settings->import.shapes, pin);
  return FR_OK;
}

static int count_stars(const char *pattern) {
  int count = 0;
  for (; pattern && *pattern; pattern++) count += *pattern == '*';
  return count;
}

static fr_status set_state(const change *c) {
  enum { MOST_STARS = 4 };
  const char *results = NULL, *inputs = split_pin(c, &results);
  fr_state_pattern pattern = {inputs ? inputs : fr_format(c->arena, "%s", c->value),
                              results ? fr_format(c->arena, "%s", results) : NULL};
  int stars = count_stars(pattern.inputs);
  if (!*pattern.inputs || stars > MOST_STARS || count_stars(results) > stars)
    return fr_fail(c->report, FR_INVALID, "",
                   "state '%s' is not of the form past* or past.*=present.*\n"
                   "  hint: the inputs may have up to %d stars, and the results as many",
                   c->value, MOST_STARS);
  FR_PUSH(c->arena, &c->settings->state.patterns, pattern);
  return FR_OK;
}

static fr_status set_capacity(const change *c) {
  const char *rest = c->value;
  int64_t capacity;
  if (!read_size(&rest, &capacity) || *rest || capacity < 1 || capacity > INT32_MAX)
    return fr_fail(c->report, FR_INVALID, "", "capacity '%s' is not a number from 1 to 2^31 - 1",
                   c->value);
  c->settings->state.capacity = capacity;
  return FR_OK;
}

static fr_status set_state_type(const change *c) {
  static const fr_dtype types[] = {FR_F32, FR_F16, FR_BF16};
  for (size_t i = 0; i < FR_COUNT(types); i++) {
    if (strcmp(c->value, fr_dtype_name(types[i])) != 0) continue;
    c->settings->state.storage = types[i];
    return FR_OK;
  }
  return fr_fail(c->report, FR_INVALID, "", "state_type is f32, f16 or bf16, not '%s'", c->value);
}

static fr_status set_rank(const change *c) {
  const char *rest = c->value;
  int64_t rank, ranks;
  if (strcmp(rest, "mpi") == 0) {
    fr_mpi_rank(&c->settings->share.rank, &c->settings->share.ranks);
    return FR_OK;
  }
  bool has_rank = read_size(&rest, &rank) && *rest == '/';
  rest += has_rank;
  if (!has_rank || !read_size(&rest, &ranks) || *rest || rank >= ranks || ranks > FR_MOST_RANKS)
    return fr_fail(c->report, FR_INVALID, "",
                   "rank '%s' is not mpi or of the form 0/2, with up to %d ranks", c->value,
                   FR_MOST_RANKS);
  c->settings->share = (fr_share){(int)rank, (int)ranks};
  return FR_OK;
}

// The list that the options own.
static fr_parameters *parameters_of(const change *c) {
  fr_outside_weights *outside = &c->settings->outside;
  if (!outside->parameters) outside->parameters = fr_parameters_create();
  if (!outside->parameters) fr_fail(c->report, FR_NO_MEMORY, "", "out of memory");
  return (fr_parameters *)outside->parameters;
}

static fr_status set_parameters(const change *c) {
  fr_parameters *list = parameters_of(c);
  return list ? fr_add_parameter_flag(list, c->value, c->report) : FR_NO_MEMORY;
}

fr_status fr_options_add_parameters(fr_options *options, const fr_parameters *parameters,
                                    fr_report *report) {
  if (!options || !parameters)
    return fr_fail(report, FR_INVALID, "", "fr_options_add_parameters was given NULL");
  fr_parameters *list = parameters_of(&(change){.settings = &options->settings, .report = report});
  return list ? fr_include_parameters(list, parameters, report) : FR_NO_MEMORY;
}

static fr_status set_weights(const change *c) {
  if (strcmp(c->value, "inside") != 0 && strcmp(c->value, "outside") != 0)
    return fr_fail(c->report, FR_INVALID, "", "weights are inside or outside, not '%s'", c->value);
  c->settings->outside.stay_outside = strcmp(c->value, "outside") == 0;
  return FR_OK;
}

static fr_status set_dump(const change *c) {
  if (!*c->value) return fr_fail(c->report, FR_INVALID, "", "dump needs the name of a folder");
  c->settings->dump = fr_format(c->arena, "%s", c->value);
  return FR_OK;
}

static fr_status set_cache(const change *c) {
  if (strcmp(c->value, "on") != 0 && strcmp(c->value, "off") != 0)
    return fr_fail(c->report, FR_INVALID, "", "cache is on or off, not '%s'", c->value);
  c->settings->uses_cache = strcmp(c->value, "on") == 0;
  return FR_OK;
}

static void spell_out(const change *c) {
  const char *before = c->settings->spelled ? c->settings->spelled : "";
  c->settings->spelled =
      fr_format(c->arena, "%s%s %zu %s\n", before, c->name, strlen(c->value), c->value);
}

static fr_status apply(void *state) {
  static const struct {
    const char *name;
    fr_status (*set)(const change *);
  } setters[] = {{"target", set_target},
                 {"precision", set_precision},
                 {"quantize", set_quantize},
                 {"size", set_size},
                 {"shape", set_shape},
                 {"state", set_state},
                 {"capacity", set_capacity},
                 {"state_type", set_state_type},
                 {"parameters", set_parameters},
                 {"weights", set_weights},
                 {"rank", set_rank},
                 {"dump", set_dump},
                 {"cache", set_cache}};
  const change *c = state;
  for (size_t i = 0; i < FR_COUNT(setters); i++) {
    if (strcmp(setters[i].name, c->name) != 0) continue;
    FR_TRY(setters[i].set(c));
    if (setters[i].set != set_cache && setters[i].set != set_parameters) spell_out(c);
    return FR_OK;
  }
  return fr_fail(c->report, FR_INVALID, "", "there is no option '%s'", c->name);
}

fr_status fr_options_set(fr_options *options, const char *name, const char *value,
                         fr_report *report) {
  if (!options || !name || !value)
    return fr_fail(report, FR_INVALID, "", "fr_options_set was given NULL");
  change c = {&options->arena, &options->settings, name, value, report};
  return fr_arena_run(&options->arena, apply, &c, report);
}

fr_settings fr_copy_settings(fr_arena *arena, const fr_options *options) {
  const fr_settings *from = options ? &options->settings : &(fr_settings){0};
  fr_settings copy = {
      .targets = from->targets, .precision = from->precision, .uses_cache = from->uses_cache};
  if (copy.targets.count == 0) copy.targets = (fr_targets){{fr_this_machine()}, 1};
  copy.share = from->share;
  copy.outside = from->outside;
  fr_hold_parameters(arena, copy.outside.parameters);
  if (from->spelled) copy.spelled = fr_format(arena, "%s", from->spelled);
  if (from->dump) copy.dump = fr_format(arena, "%s", from->dump);
  FR_EACH (pin, &from->import.sizes)
    FR_PUSH(arena, &copy.import.sizes,
            (fr_pinned_size){fr_format(arena, "%s", pin->name), pin->value});
  FR_EACH (pin, &from->import.shapes) {
    fr_pinned_shape shape = *pin;
    shape.input = fr_format(arena, "%s", pin->input);
    FR_PUSH(arena, &copy.import.shapes, shape);
  }
  copy.state = (fr_state_options){.capacity = from->state.capacity, .storage = from->state.storage};
  FR_EACH (pattern, &from->state.patterns)
    FR_PUSH(arena, &copy.state.patterns,
            (fr_state_pattern){fr_format(arena, "%s", pattern->inputs),
                               pattern->results ? fr_format(arena, "%s", pattern->results) : NULL});
  copy.weight_type = from->weight_type;
  if (!copy.weight_type && copy.precision == FR_I8) copy.weight_type = FR_I8;
  for (int i = 0; i < copy.targets.count; i++) {
    copy.targets.items[i] = fr_at_precision(copy.targets.items[i], copy.precision);
    copy.targets.items[i].weight_type = copy.weight_type;
  }
  return copy;
}
