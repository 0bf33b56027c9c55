// flow_syntax.c: the custom forms of IREE's ops on tensors and bindings, and of the executables
// that hold dispatches. A type's dynamic sizes follow it in braces, and become operands.
#include "formats/mlir/operand_syntax.h"

#include <string.h>

static const fr_mlir_type *parse_sized_type(fr_mlir_parser *p, fr_mlir_op *op) {
  const fr_mlir_type *type = fr_mlir_parse_type(p);
  bool is_dynamic = false;
  FR_EACH (size, &type->sizes) is_dynamic |= *size == FR_MLIR_DYNAMIC;
  if (is_dynamic && fr_mlir_peek(p, "{")) fr_mlir_parse_bracketed_operands(p, op, "{", "}");
  return type;
}

static const fr_mlir_type *parse_type_after(fr_mlir_parser *p, fr_mlir_op *op, const char *token) {
  fr_mlir_expect(p, token);
  return parse_sized_type(p, op);
}

// The generic form has some operands later than the custom one, which meanwhile `held` keeps.
static void add_held(fr_mlir_parser *p, fr_mlir_op *op, const fr_mlir_op *held) {
  FR_EACH (operand, &held->operands) FR_PUSH(fr_mlir_arena(p), &op->operands, *operand);
  FR_EACH (entry, &held->attributes) fr_mlir_set(p, op, entry->name, entry->value);
}

// ---- flow.tensor

// "%operand : type{sizes}", then "-> type{sizes}" or a device
static void parse_whole(fr_mlir_parser *p, fr_mlir_op *op) {
  fr_mlir_parse_operands(p, op);
  const fr_mlir_type *type = parse_type_after(p, op, ":");
  if (fr_mlir_peek(p, "->")) type = parse_type_after(p, op, "->");
  if (fr_mlir_accept(p, "to") || fr_mlir_accept(p, "on"))
    fr_mlir_set(p, op, "target", fr_mlir_parse_attribute(p));
  fr_mlir_accept_attributes(p, op);
  fr_mlir_add_result(p, op, type);
}

// "%operands[%indices] : type{sizes}" or "%tensor[%starts for %lengths] : type{sizes}"
static const fr_mlir_type *parse_indexed(fr_mlir_parser *p, fr_mlir_op *op) {
  fr_mlir_op indices = {0};
  fr_mlir_parse_operands(p, op);
  if (fr_mlir_accept(p, "[")) {
    fr_mlir_parse_operands(p, &indices);
    if (fr_mlir_accept(p, "for")) fr_mlir_parse_operands(p, &indices);
    fr_mlir_expect(p, "]");
  }
  const fr_mlir_type *type = parse_type_after(p, op, ":");
  add_held(p, op, &indices);
  if (fr_mlir_peek(p, "->")) type = parse_type_after(p, op, "->");
  fr_mlir_accept_attributes(p, op);
  return type;
}

static void parse_part(fr_mlir_parser *p, fr_mlir_op *op) {
  fr_mlir_add_result(p, op, parse_indexed(p, op));
}

static void parse_load(fr_mlir_parser *p, fr_mlir_op *op) {
  const fr_mlir_type *type = parse_indexed(p, op);
  if (!type->element) fr_mlir_syntax_error(p, "%s is not a tensor type", type->text);
  fr_mlir_add_result(p, op, type->element);
}

// "%update, %target[%starts] : type{sizes} -> %target as type{sizes}"
static void parse_update(fr_mlir_parser *p, fr_mlir_op *op) {
  fr_mlir_op update = {0}, starts = {0};
  fr_mlir_parse_operand(p, &update);
  fr_mlir_expect(p, ",");
  fr_mlir_parse_operand(p, op);
  fr_mlir_parse_bracketed_operands(p, &starts, "[", "]");
  parse_type_after(p, &update, ":");
  fr_mlir_expect(p, "->");
  if (fr_mlir_peek(p, "%")) {
    fr_mlir_parse_use(p);
    fr_mlir_expect(p, "as");
  }
  fr_mlir_add_result(p, op, parse_sized_type(p, op));
  add_held(p, op, &starts);
  add_held(p, op, &update);
  fr_mlir_accept_attributes(p, op);
}

// ""key" = [...]"
static void parse_trace(fr_mlir_parser *p, fr_mlir_op *op) {
  fr_mlir_set(p, op, "key", fr_mlir_make_string(p, fr_mlir_parse_string(p)));
  fr_mlir_expect(p, "=");
  fr_mlir_skip_brackets(p);
  fr_mlir_accept_attributes(p, op);
}

// ---- Hints

// "%a<range>, %b[ranges] : types", where the ranges are optional
static void parse_hint(fr_mlir_parser *p, fr_mlir_op *op) {
  fr_mlir_accept_attributes(p, op);
  do {
    fr_mlir_parse_operand(p, op);
    if (fr_mlir_peek(p, "<") || fr_mlir_peek(p, "[")) fr_mlir_skip_brackets(p);
  } while (fr_mlir_accept(p, ","));
  fr_mlir_expect(p, ":");
  fr_mlir_add_results(p, op, fr_mlir_parse_types(p));
  fr_mlir_accept_attributes(p, op);
}

// "%value, 0 : index"
static void parse_ordinal(fr_mlir_parser *p, fr_mlir_op *op) {
  fr_mlir_parse_operand(p, op);
  fr_mlir_accept(p, ",");
  fr_mlir_set(p, op, "ordinal", fr_mlir_make_integer(p, fr_mlir_parse_integer(p)));
  fr_mlir_parse_plain(p, op);
}

// ---- Dispatches

// "%operands, offsets = [...], sizes = [...], strides = [...] : type{sizes} -> type{sizes}"
static void parse_access(fr_mlir_parser *p, fr_mlir_op *op) {
  static const char *const lists[][2] = {
      {"offsets", "static_offsets"}, {"sizes", "static_sizes"}, {"strides", "static_strides"}};
  fr_mlir_op slice = {0};
  fr_mlir_parse_operands(p, op);
  for (size_t i = 0; i < FR_COUNT(lists); i++) {
    fr_mlir_expect(p, ",");
    fr_mlir_expect(p, lists[i][0]);
    fr_mlir_expect(p, "=");
    fr_mlir_parse_mixed_list(p, &slice, lists[i][1], "[", "]");
  }
  fr_mlir_accept_attributes(p, op);
  parse_type_after(p, op, ":");
  const fr_mlir_type *type = parse_type_after(p, op, "->");
  add_held(p, op, &slice);
  if (type->kind != FR_MLIR_BINDING_TYPE) fr_mlir_add_result(p, op, type);
}

// "keyword(...)" or "keyword 7", any number of times. Most of them only guide code generation.
static void parse_clauses(fr_mlir_parser *p, fr_mlir_op *op) {
  for (const char *word; (word = fr_mlir_accept_word(p));) {
    bool is_number = !strcmp(word, "set") || !strcmp(word, "binding") || !strcmp(word, "ordinal");
    if (is_number)
      fr_mlir_parse_bracketed_integer(p, op, word, "(", ")");
    else if (strcmp(word, "offset") == 0)
      fr_mlir_parse_bracketed_operands(p, op, "(", ")");
    else if (fr_mlir_peek(p, "("))
      fr_mlir_skip_brackets(p);
    else
      fr_mlir_parse_integer(p);
  }
}

static void parse_interface(fr_mlir_parser *p, fr_mlir_op *op) {
  parse_clauses(p, op);
  fr_mlir_accept_attributes(p, op);
  fr_mlir_add_result(p, op, parse_type_after(p, op, ":"));
  fr_mlir_accept_attributes(p, op);
}

static void parse_push_constant(fr_mlir_parser *p, fr_mlir_op *op) {
  if (fr_mlir_peek(p, "[")) fr_mlir_parse_bracketed_integer(p, op, "index", "[", "]");
  parse_interface(p, op);
}

static void parse_workgroup(fr_mlir_parser *p, fr_mlir_op *op) {
  fr_mlir_parse_bracketed_integer(p, op, "dimension", "[", "]");
  parse_interface(p, op);
}

// "%operands" or "(%operands)", with results that are all of type index
static void parse_workgroup_count(fr_mlir_parser *p, fr_mlir_op *op) {
  if (fr_mlir_peek(p, "("))
    fr_mlir_parse_bracketed_operands(p, op, "(", ")");
  else if (!fr_mlir_at_end_of_op(p))
    fr_mlir_parse_operands(p, op);
  for (int i = 0; i < fr_mlir_named_result_count(p); i++)
    fr_mlir_add_result(p, op, fr_mlir_type_from(p, "index"));
}

// "public @name"
static void parse_name(fr_mlir_parser *p, fr_mlir_op *op) {
  const char *visibility = fr_mlir_accept_word(p);
  if (visibility) fr_mlir_set(p, op, "sym_visibility", fr_mlir_make_string(p, visibility));
  fr_mlir_set(p, op, "sym_name", fr_mlir_make_string(p, fr_mlir_parse_symbol(p)));
}

// An executable, or a variant of one: "public @name target(...) {body}"
static void parse_executable(fr_mlir_parser *p, fr_mlir_op *op) {
  parse_name(p, op);
  if (fr_mlir_accept(p, ",")) {
    fr_mlir_expect(p, "target");
    fr_mlir_expect(p, "=");
    fr_mlir_parse_attribute(p);
  }
  while (!fr_mlir_peek(p, "attributes") && fr_mlir_accept_word(p)) fr_mlir_skip_brackets(p);
  fr_mlir_accept_keyword_attributes(p, op);
  fr_mlir_parse_region(p, op, NULL);
}

// "(%arguments: types) -> types {body}"
static void parse_host_region(fr_mlir_parser *p, fr_mlir_op *op) {
  fr_mlir_values arguments = {0};
  FR_MLIR_LIST (p, "(", ")") FR_PUSH(fr_mlir_arena(p), &arguments, fr_mlir_parse_typed_argument(p));
  fr_mlir_expect(p, "->");
  fr_mlir_parse_types(p);
  fr_mlir_parse_region(p, op, &arguments);
}

// The export's first region, where it has one, counts its workgroups.
static void parse_export(fr_mlir_parser *p, fr_mlir_op *op) {
  parse_name(p, op);
  while (fr_mlir_accept(p, "ordinal") || fr_mlir_accept(p, "layout")) fr_mlir_skip_brackets(p);
  if (fr_mlir_accept(p, "condition")) {
    parse_host_region(p, fr_mlir_new_op(p, op->name));
    fr_mlir_expect(p, "fallback");
    fr_mlir_skip_brackets(p);
  }
  if (fr_mlir_accept(p, "count")) parse_host_region(p, op);
  fr_mlir_accept_keyword_attributes(p, op);
  if (fr_mlir_peek(p, "{")) fr_mlir_parse_region(p, op, NULL);
}

const fr_mlir_syntax fr_mlir_flow_syntax[] = {
    {"flow.dispatch.tensor.load", parse_access},
    {"flow.dispatch.tensor.store", parse_access},
    {"flow.dispatch.workgroup_count_from_*", parse_workgroup_count},
    {"flow.dispatch.workload.ordinal", parse_ordinal},
    {"flow.tensor.barrier", parse_whole},
    {"flow.tensor.bitcast", parse_whole},
    {"flow.tensor.clone", parse_whole},
    {"flow.tensor.empty", parse_whole},
    {"flow.tensor.load", parse_load},
    {"flow.tensor.reshape", parse_whole},
    {"flow.tensor.slice", parse_part},
    {"flow.tensor.splat", parse_whole},
    {"flow.tensor.store", parse_part},
    {"flow.tensor.tie_shape", parse_whole},
    {"flow.tensor.trace", parse_trace},
    {"flow.tensor.transfer", parse_whole},
    {"flow.tensor.update", parse_update},
    {"hal.executable", parse_executable},
    {"hal.executable.export", parse_export},
    {"hal.executable.variant", parse_executable},
    {"hal.interface.binding.subspan", parse_interface},
    {"hal.interface.constant.load", parse_push_constant},
    {"hal.interface.workgroup.*", parse_workgroup},
    {"hal.return", fr_mlir_parse_terminator},
    {"iree_tensor_ext.dispatch.tensor.load", parse_access},
    {"iree_tensor_ext.dispatch.tensor.store", parse_access},
    {"iree_tensor_ext.dispatch.workgroup_count_from_*", parse_workgroup_count},
    {"iree_tensor_ext.dispatch.workload.ordinal", parse_ordinal},
    {"util.assume.int", parse_hint},
    {"util.optimization_barrier", parse_hint},
    {0},
};
