// sequences.c: ONNX's sequences and optionals. An optional that holds a value is that value.
#include "import/onnx/carry.h"
#include "import/onnx/table.h"
#include "ops/views.h"

static const fr_sequence *input(const fr_call *call) { return fr_get_sequence(call, "sequence"); }

static fr_expr position_or(const fr_call *call, fr_expr fallback) {
  return fr_has(call, "position") ? fr_get_size(call, "position") : fallback;
}

static fr_value give(fr_call *call, fr_sequence s) {
  return fr_give_any(call, fr_sequence_argument(call->b, s));
}

static fr_value construct(fr_builder *b, fr_call *call) {
  fr_value *items = FR_NEW(b->arena, fr_value, call->operand_count);
  for (int i = 0; i < call->operand_count; i++) items[i] = fr_as_tensor(b, call->operands[i]);
  return give(call, (fr_sequence){items, .count = call->operand_count});
}

static fr_value length(fr_builder *b, fr_call *call) {
  return fr_size_scalar(b, fr_sequence_length(b, input(call)));
}

static fr_value item_at(fr_builder *b, fr_call *call) {
  return fr_sequence_at(b, input(call), fr_get_size(call, "position"));
}

static fr_value insert(fr_builder *b, fr_call *call) {
  fr_expr position = position_or(call, fr_sequence_length(b, input(call)));
  return give(call, fr_sequence_insert(b, input(call), position, fr_get_tensor(call, "tensor")));
}

static fr_value erase(fr_builder *b, fr_call *call) {
  return give(call, fr_sequence_erase(b, input(call), position_or(call, fr_size(b, -1))));
}

// The specification ignores keepdims beside a size. But PyTorch writes unbind with a size of 1 and
// keepdims=0, and ONNX Runtime reads that as it is meant.
static fr_value split(fr_builder *b, fr_call *call) {
  fr_value x = fr_get_tensor(call, "input"), sizes = fr_get_tensor(call, "split");
  int axis = fr_get_axis(call, "axis", x->shape.rank);
  if (!sizes) sizes = fr_integer(b, FR_I64, 1);
  double size = 0;
  bool is_one = sizes->shape.rank == 0 && fr_is_splat(sizes, &size) && size == 1;
  if (!is_one || fr_get_flag(call, "keepdims")) return give(call, fr_cut(b, x, axis, sizes));
  return give(call, (fr_sequence){.stack = fr_move_axis(b, x, axis, 0)});
}

static fr_value concat(fr_builder *b, fr_call *call) {
  return fr_join(b, input(call), fr_get_integer(call, "axis"), fr_get_flag(call, "new_axis"));
}

// Appends what the body makes of the items at one position.
static fr_value map_item(fr_builder *b, void *state, fr_value number, const fr_argument *so_far,
                         fr_argument *results) {
  const fr_call *call = state;
  fr_subgraph *body = fr_get_body(call, "body");
  fr_expr position = fr_scalar_as_size(b, number);
  fr_argument *in = FR_COPY(b->arena, fr_argument, call->operands, call->operand_count);
  fr_argument *out = FR_NEW(b->arena, fr_argument, call->result_count);
  for (int i = 0; i < call->operand_count; i++)
    if (in[i].kind == FR_ARGUMENT_SEQUENCE)
      in[i] = fr_tensor_argument(fr_sequence_at(b, in[i].sequence, position));
  body->build(body, in, out);
  for (int i = 0; i < call->result_count && b->status == FR_OK; i++) {
    const fr_sequence *s = so_far[i].sequence;
    fr_value item = fr_as_tensor(b, out[i]);
    results[i] = fr_sequence_argument(b, fr_sequence_insert(b, s, fr_sequence_length(b, s), item));
  }
  return NULL;
}

// A list is mapped item by item, and a stack by a loop.
static fr_value map(fr_builder *b, fr_call *call) {
  const fr_sequence *first = input(call);
  fr_expr steps = fr_sequence_length(b, first);
  int count = call->result_count;
  for (int i = 1; i < call->operand_count; i++) {
    if (call->operands[i].kind != FR_ARGUMENT_SEQUENCE) continue;
    fr_expr other = fr_sequence_length(b, call->operands[i].sequence);
    fr_require(b, fr_equal(other, steps), "the sequences have lengths of both {} and {}", steps,
               other);
  }
  if (!fr_body_fits(b, fr_get_body(call, "body"), call->operand_count, count)) return b->poison;
  fr_argument *mapped = call->outputs;
  for (int i = 0; i < count; i++) mapped[i] = fr_sequence_argument(b, (fr_sequence){0});
  for (int i = 0; i < first->count; i++)
    map_item(b, call, fr_integer(b, FR_I64, i), mapped, mapped);
  if (first->stack)
    fr_build_carrying_loop(b, &(fr_carrying_loop){steps, NULL, mapped, count, 0, map_item, call},
                           mapped);
  return NULL;
}

// ---- Optionals

static fr_argument optional_input(const fr_call *call) {
  return fr_has(call, "input") ? *fr_get(call, "input")
                               : (fr_argument){.kind = FR_ARGUMENT_NOTHING};
}

static fr_value pass_on(fr_builder *b, fr_call *call) {
  (void)b;
  return fr_give_any(call, optional_input(call));
}

static fr_value has_element(fr_builder *b, fr_call *call) {
  return fr_is_present(b, optional_input(call));
}

static fr_value get_element(fr_builder *b, fr_call *call) {
  fr_argument value = optional_input(call);
  fr_require(b, fr_scalar_as_size(b, fr_is_present(b, value)), "the optional is empty", NULL, NULL);
  value.is_present = NULL;
  return fr_give_any(call, value);
}

const fr_row fr_onnx_sequences[] = {
    {"ConcatFromSequence", 11, "sequence; axis, new_axis=0", concat, .takes_any = true},
    {"Identity", 1, "input", pass_on, .takes_any = true},
    {"Optional", 15, "input?; type?", pass_on, .takes_any = true},
    {"OptionalGetElement", 15, "input", get_element, .takes_any = true},
    {"OptionalHasElement", 15, "input?", has_element, .takes_any = true},
    {"SequenceAt", 11, "sequence, position", item_at, .takes_any = true},
    {"SequenceConstruct", 11, "items...", .lower = construct},
    {"SequenceEmpty", 11, "; dtype?", .lower = construct},
    {"SequenceErase", 11, "sequence, position?", erase, .takes_any = true},
    {"SequenceInsert", 11, "sequence, tensor, position?", insert, .takes_any = true},
    {"SequenceLength", 11, "sequence", length, .takes_any = true},
    {"SequenceMap", 17, "sequence, others...; body", map, .takes_any = true},
    {"SplitToSequence", 11, "input, split?; axis=0, keepdims=1", .lower = split},
    {0},
};
