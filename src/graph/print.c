// print.c: writes a program in its text form.
#include "graph/print.h"

#include "graph/syntax.h"
#include "graph/text.h"
#include "graph/typing.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_LISTED_ELEMENTS = 64 };

// ---- Attributes

// A NaN's payload does not survive being written as a number, nor do a small type's unused bits.
static bool is_plain_number(fr_dtype dtype, const char *element) {
  if (fr_value_bits(dtype) < 8) return (unsigned char)*element >> fr_value_bits(dtype) == 0;
  if (!fr_is_float(dtype)) return true;
  double value = fr_load_float(dtype, element, 0);
  if (!isnan(value)) return true;
  uint64_t plain;
  fr_store_float(dtype, &plain, 0, copysign(NAN, value));
  return memcmp(&plain, element, fr_dtype_size(dtype)) == 0;
}

static void print_element(fr_text *text, fr_dtype dtype, const char *element) {
  if (fr_is_float(dtype))
    fr_print_real(text, dtype, fr_load_float(dtype, element, 0));
  else if (dtype == FR_U64)
    fr_print(text, "%" PRIu64, (uint64_t)fr_load_integer(dtype, element, 0));
  else
    fr_print(text, "%" PRId64, fr_load_integer(dtype, element, 0));
}

static void print_hex(fr_text *text, const unsigned char *bytes, size_t count) {
  static const char digits[] = "0123456789abcdef";
  fr_print(text, " hex \"");
  for (size_t i = 0; i < count; i++)
    fr_append(text, (char[]){digits[bytes[i] >> 4], digits[bytes[i] & 15]}, 2);
  fr_print(text, "\"");
}

static void print_data(fr_text *text, fr_value node, bool with_data) {
  size_t count = (size_t)fr_static_count(&node->shape), width = fr_dtype_size(node->dtype);
  const char *data = node->is.data;
  bool is_listed = count <= MOST_LISTED_ELEMENTS;
  if (!is_listed && !with_data) {
    fr_print(text, " elided");
    return;
  }
  for (size_t i = 0; is_listed && i < count; i++)
    is_listed = is_plain_number(node->dtype, data + i * width);
  if (!is_listed) {
    print_hex(text, node->is.data, count * width);
    return;
  }
  fr_print(text, node->shape.rank ? " [" : " ");
  for (size_t i = 0; i < count; i++) {
    if (i) fr_print(text, ", ");
    print_element(text, node->dtype, data + i * width);
  }
  if (node->shape.rank) fr_print(text, "]");
}

static void print_formulas(fr_text *text, const char *key, const fr_expr *formulas, int count) {
  fr_print(text, " %s[", key);
  for (int i = 0; i < count; i++)
    fr_print(text, "%s%s", i ? ", " : "", formulas[i] ? fr_expr_text(formulas[i]) : "?");
  fr_print(text, "]");
}

static void print_integers(fr_text *text, const char *key, const int64_t *integers, int count) {
  fr_print(text, " %s[", key);
  for (int i = 0; i < count; i++) fr_print(text, "%s%" PRId64, i ? ", " : "", integers[i]);
  fr_print(text, "]");
}

static void print_axes(fr_text *text, fr_axes axes) {
  int64_t list[FR_MAX_RANK];
  int count = 0;
  for (int axis = 0; axis < FR_MAX_RANK; axis++)
    if (fr_has_axis(axes, axis)) list[count++] = axis;
  print_integers(text, "axes=", list, count);
}

static void print_geometry(fr_text *text, const fr_conv_geometry *geometry, int spatial) {
  if (geometry->groups != 1) fr_print(text, " groups=%d", geometry->groups);
  print_integers(text, "stride=", geometry->stride, spatial);
  print_integers(text, "dilation=", geometry->dilation, spatial);
  print_formulas(text, "before=", geometry->before, spatial);
  if (geometry->tile[0]) print_integers(text, "tile=", geometry->tile, spatial);
}

static void print_guard(fr_text *text, const fr_attributes *guard) {
  fr_print(text, " %s ", fr_expr_text(guard->condition));
  fr_print_quoted(text, guard->message);
  for (int i = 0; i < 2 && guard->shown[i]; i++)
    fr_print(text, ", %s", fr_expr_text(guard->shown[i]));
}

static void print_outside(fr_text *text, const fr_outside *outside) {
  const char *keys[] = {" ", " scope=", " aliases="};
  const char *strings[] = {outside->name, outside->scope, outside->aliases};
  for (size_t i = 0; i < FR_COUNT(keys); i++) {
    if (i && !*strings[i]) continue;
    fr_print(text, "%s", keys[i]);
    fr_print_quoted(text, strings[i]);
  }
}

void fr_print_attributes(fr_text *text, fr_value node, bool with_data) {
  const fr_attributes *is = &node->is;
  unsigned used = fr_op_attributes(node->op);
  if (used & FR_USES_DATA) print_data(text, node, with_data);
  if (is->outside) print_outside(text, is->outside);
  if (used & FR_USES_FORMULA)
    fr_print(text, " %s%s", node->op == FR_READ_SIZE ? "as " : "", fr_expr_text(is->formula));
  if (used & FR_USES_GUARD) print_guard(text, is);
  if (used & FR_USES_MAP) print_formulas(text, "", is->map, node->in[0]->shape.rank);
  if (used & FR_USES_BEFORE) print_formulas(text, "before=", is->before, node->shape.rank);
  if (used & FR_USES_COMBINE) fr_print(text, " combine=%s", fr_combine_names[is->combine]);
  if (used & FR_USES_AXIS) fr_print(text, " axis=%d", is->axis);
  if (used & FR_USES_AXES) print_axes(text, is->axes);
  if (used & FR_USES_INDEX) fr_print(text, " index=%d", is->index);
  if (used & FR_USES_CONV) print_geometry(text, is->conv, node->shape.rank - 2);
  if (is->row_rule) fr_print(text, " rows=%s", fr_row_rule_names[is->row_rule]);
  if (is->dot) fr_print(text, " dot=%s", fr_dot_names[is->dot]);
  if (is->panel) fr_print(text, " panel=%d", is->panel);
}

// ---- Functions

typedef struct {
  fr_arena *arena;
  bool with_data;
  const char **labels;
  fr_text functions, symbols;
  FR_VEC(const fr_source_op *) sources;
  fr_map seen_sources, seen_symbols;
} printer;

// Declares a symbol, unless it has the range that the parser would give it.
static void note_symbol(printer *p, fr_expr e, int64_t usual_low, int64_t usual_high) {
  if (e->kind != FR_EXPR_SYMBOL || fr_map_get_pointer(&p->seen_symbols, e)) return;
  fr_map_put_pointer(p->arena, &p->seen_symbols, e, e);
  if (e->low == usual_low && e->high == usual_high) return;
  fr_print(&p->symbols, "symbol %s in [%" PRId64 ", %" PRId64 "]\n", e->name, e->low, e->high);
}

static void print_type(printer *p, fr_value node) {
  fr_print(&p->functions, ": %s", fr_type_text(p->arena, node->dtype, &node->shape));
  for (int axis = 0; axis < node->shape.rank; axis++)
    note_symbol(p, node->shape.dim[axis], 0, FR_MAX_SIZE);
}

static void print_origin(printer *p, fr_origin origin) {
  for (int i = 0; i < origin.count; i++) {
    const fr_source_op *source = origin.ops[i];
    fr_print(&p->functions, "%s@%d", i ? " " : "  ", source->order);
    if (fr_map_get(&p->seen_sources, &source->order, sizeof source->order)) continue;
    fr_map_put(p->arena, &p->seen_sources, &source->order, sizeof source->order, source);
    FR_PUSH(p->arena, &p->sources, source);
  }
}

// `function` is NULL inside control flow, where nothing has a name.
static void print_parameters(printer *p, const fr_region *region, const fr_function *function) {
  fr_text *text = &p->functions;
  fr_print(text, "(");
  for (int i = 0; i < region->parameters.count; i++) {
    fr_value parameter = region->parameters.items[i];
    const char *label = p->labels[parameter->id];
    const fr_tie *tie = function ? fr_tie_of(function, i) : NULL;
    const fr_state *state = tie ? tie->state : NULL;
    fr_print(text, "%s%s%%%s", i ? ", " : "", state ? "state " : "", label);
    if (function && strcmp(label, function->parameter_names.items[i]) != 0) {
      fr_print(text, " ");
      fr_print_quoted(text, function->parameter_names.items[i]);
    }
    print_type(p, parameter);
    if (state && state->start) fr_print(text, " = %s", fr_start_names[state->start]);
    if (!state || !state->initial) continue;
    fr_print(text, " =");
    print_data(text, &(fr_node){FR_CONSTANT, state->dtype, state->shape, .is.data = state->initial},
               p->with_data);
  }
  fr_print(text, ")");
}

static void print_results(printer *p, const fr_region *region, const fr_function *function) {
  fr_text *text = &p->functions;
  fr_print(text, "return");
  for (int i = 0; i < region->results.count; i++) {
    fr_print(text, "%s %%%s", i ? "," : "", p->labels[region->results.items[i]->id]);
    if (!function) continue;
    FR_EACH (tie, &function->ties)
      if (tie->result == i)
        fr_print(text, " into %%%s", p->labels[region->parameters.items[tie->parameter]->id]);
    if (i < fr_output_count(function) &&
        strcmp(function->result_names.items[i], fr_default_result_name(p->arena, i)) != 0) {
      fr_print(text, " ");
      fr_print_quoted(text, function->result_names.items[i]);
    }
  }
}

static void print_node(printer *p, fr_value node, int indent);

static void print_block(printer *p, const fr_region *region, const fr_function *function,
                        int indent) {
  fr_print(&p->functions, " {\n");
  FR_EACH (node, &region->nodes)
    if ((*node)->op != FR_PARAMETER) print_node(p, *node, indent + 2);
  fr_print(&p->functions, "%*s", indent + 2, "");
  print_results(p, region, function);
  fr_print(&p->functions, "\n%*s}", indent, "");
}

static void print_node(printer *p, fr_value node, int indent) {
  fr_text *text = &p->functions;
  fr_print(text, "%*s", indent, "");
  if (p->labels[node->id]) {
    fr_print(text, "%%%s", p->labels[node->id]);
    if (node->dtype) print_type(p, node);
    fr_print(text, " = ");
  }
  fr_print(text, "%s", fr_op_name(node->op));
  for (int i = 0; i < node->input_count; i++)
    fr_print(text, "%s %%%s", i ? "," : "", p->labels[node->in[i]->id]);
  fr_print_attributes(text, node, p->with_data);
  if (node->op == FR_READ_SIZE) note_symbol(p, node->is.formula, INT64_MIN, INT64_MAX);
  if (node->op == FR_WHILE) {
    fr_print(text, " as ");
    print_parameters(p, node->is.regions[0], NULL);
  }
  for (int i = 0; i < 2 && node->is.regions[i]; i++) {
    if (i) fr_print(text, " else");
    print_block(p, node->is.regions[i], NULL, indent);
  }
  print_origin(p, node->origin);
  fr_print(text, "\n");
}

static void print_function(printer *p, const fr_function *function) {
  fr_print(&p->functions, "\nfunction ");
  if (fr_is_identifier(function->name))
    fr_print(&p->functions, "%s", function->name);
  else
    fr_print_quoted(&p->functions, function->name);
  print_parameters(p, function->body, function);
  print_block(p, function->body, function, 0);
  fr_print(&p->functions, "\n");
}

static int by_order(const void *a, const void *b) {
  int first = (*(const fr_source_op *const *)a)->order;
  int second = (*(const fr_source_op *const *)b)->order;
  return (first > second) - (first < second);
}

static void print_sources(printer *p, fr_text *text) {
  if (!p->sources.count) return;
  qsort((void *)p->sources.items, (size_t)p->sources.count, sizeof(fr_source_op *), by_order);
  fr_print(text, "\n");
  FR_EACH (item, &p->sources) {
    const fr_source_op *source = *item;
    const char *strings[] = {source->op, source->place, source->scope};
    fr_print(text, "source %d", source->order);
    for (int i = 0; i < (source->scope && *source->scope ? 3 : 2); i++) {
      fr_print(text, " ");
      fr_print_quoted(text, strings[i]);
    }
    fr_print(text, "\n");
  }
}

const char *fr_program_text(const fr_program *program, bool with_data) {
  fr_arena *arena = program->arena;
  printer p = {arena, with_data, FR_NEW(arena, const char *, program->node_count),
               .functions.arena = arena, .symbols.arena = arena};
  FR_EACH (function, &program->functions) {
    fr_label_nodes(program, function, p.labels);
    print_function(&p, function);
  }
  fr_text text = {.arena = arena};
  fr_print(&text, "ferrule ir %d\n", FR_TEXT_VERSION);
  print_sources(&p, &text);
  if (p.symbols.length) fr_print(&text, "\n%s", fr_text_string(&p.symbols));
  fr_append(&text, fr_text_string(&p.functions), p.functions.length);
  return fr_text_string(&text);
}
