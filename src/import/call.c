// call.c: runs a table row on a source op, and files what goes wrong.
#include "import/call.h"

#include "import/arguments.h"

enum { MOST_OPERANDS_SHOWN = 8 };

static const char *type_of_argument(fr_builder *b, const fr_argument *argument) {
  if (argument->kind == FR_ARGUMENT_UNSUPPORTED) return argument->type_name;
  if (argument->kind != FR_ARGUMENT_TENSOR) return fr_argument_kind_name(argument->kind);
  return fr_is_poison(*argument) ? "?" : fr_type_of(b, argument->tensor);
}

static const char *operand_types(const fr_call *call) {
  fr_text text = {.arena = call->b->arena};
  for (int i = 0; i < call->operand_count && i < MOST_OPERANDS_SHOWN; i++)
    fr_print(&text, "%s%s", i ? ", " : "", type_of_argument(call->b, &call->operands[i]));
  if (call->operand_count > MOST_OPERANDS_SHOWN) fr_print(&text, ", ...");
  return text.bytes;
}

static void file_problem(const fr_call *call, fr_status status, const char *message,
                         const char *hint, fr_problems *problems) {
  const fr_source_op *source = call->source;
  fr_add_problem(problems, (fr_problem){status, message, source->place, operand_types(call),
                                        source->scope, hint});
}

static bool has_poison_operand(const fr_call *call) {
  for (int i = 0; i < call->operand_count; i++)
    if (fr_is_poison(call->operands[i])) return true;
  return false;
}

// The ops inside a body are worth checking even though the op around them cannot be built.
static void check_bodies(fr_call *call) {
  fr_builder *b = call->b;
  for (int i = 0; i < call->attribute_count; i++) {
    if (call->attributes[i].kind != FR_ARGUMENT_BODY) continue;
    fr_subgraph *body = call->attributes[i].body;
    fr_argument *arguments = FR_NEW(b->arena, fr_argument, body->parameter_count);
    for (int k = 0; k < body->parameter_count; k++) arguments[k] = fr_tensor_argument(b->poison);
    fr_builder_clear(b);
    body->build(body, arguments, FR_NEW(b->arena, fr_argument, body->result_count));
  }
}

static fr_value widen(fr_builder *b, fr_value x) {
  return fr_cast(b, x, fr_compute_dtype(x->dtype));
}

static void widen_operands(fr_call *call) {
  FR_EACH (argument, &call->bound)
    if (argument->kind == FR_ARGUMENT_TENSOR) argument->tensor = widen(call->b, argument->tensor);
  FR_EACH (operand, &call->rest) *operand = widen(call->b, *operand);
}

static void narrow_results(fr_call *call) {
  fr_dtype dtype = call->operands[0].tensor->dtype;
  for (fr_argument *out = call->outputs; out < call->outputs + call->result_count; out++)
    if (out->kind == FR_ARGUMENT_TENSOR && out->tensor->dtype == fr_compute_dtype(dtype))
      out->tensor = fr_cast(call->b, out->tensor, dtype);
}

static fr_value apply_row(fr_builder *b, fr_call *call) {
  const fr_row *row = call->row;
  if (row->lower) return row->lower(b, call);
  const fr_argument *in = call->bound.items;
  if (row->unary) return row->unary(b, in[0].tensor);
  if (row->binary) return row->binary(b, in[0].tensor, in[1].tensor);
  if (fr_arity(row->op) == 1) return fr_unary(b, row->op, in[0].tensor);
  return fr_binary(b, row->op, in[0].tensor, in[1].tensor);
}

static void build_results(fr_call *call) {
  fr_builder *b = call->b;
  if (call->row->widens) widen_operands(call);
  fr_value first = b->status == FR_OK ? apply_row(b, call) : NULL;
  if (first) fr_give(call, 0, first);
  if (call->row->widens) narrow_results(call);
  for (int i = 0; i < call->result_count; i++)
    if (call->is_wanted[i] && call->outputs[i].kind == FR_ARGUMENT_ABSENT)
      fr_reject(b, FR_INVALID, "it has no output number %d", i);
}

void fr_lower_call(fr_call *call, const fr_row *row, const char *hint, fr_problems *problems) {
  fr_builder *b = call->b;
  const char *op = call->source->op;
  fr_origin outer = b->origin;
  b->origin = (fr_origin){1, FR_COPY(b->arena, const fr_source_op *, &call->source, 1)};
  call->row = row;
  call->outputs = FR_NEW(b->arena, fr_argument, call->result_count);

  if (row)
    fr_bind_arguments(call);
  else
    file_problem(call, FR_UNSUPPORTED, fr_format(b->arena, "%s is not supported", op), hint,
                 problems);
  bool can_build = row && b->status == FR_OK && !has_poison_operand(call);
  if (can_build) build_results(call);

  if (b->status != FR_OK && *b->message)
    file_problem(call, b->status, fr_format(b->arena, "%s: %s", op, b->message), NULL, problems);
  for (int i = 0; i < call->result_count; i++)
    if (b->status != FR_OK || call->outputs[i].kind == FR_ARGUMENT_ABSENT)
      fr_give(call, i, b->poison);
  if (!can_build) check_bodies(call);
  fr_builder_clear(b);
  b->origin = outer;
}
