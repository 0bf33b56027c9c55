// call.c: runs a row on a source op, and files what goes wrong. The in-place, out, copy and scatter
// forms of an op have no rows: each comes from the functional op by one rule.
#include "import/aten/arguments.h"
#include "import/aten/complex.h"
#include "import/aten/types.h"

#include <string.h>

enum { MOST_ARGUMENTS_SHOWN = 8 };

typedef enum {
  PLAIN,
  IN_PLACE, // add_.Tensor, __iand__.Tensor: writes the result to the first argument
  OUT,      // add.out, sort.values: writes each result to one more argument
  COPY,     // permute_copy: a view op whose result has a storage of its own
  SCATTER,  // slice_scatter: writes `src` through a view of a copy of the first argument
} op_form;

typedef struct {
  const fr_aten_row *row;
  op_form form;
  const char *base; // of an out form, the op's name without its overload
} resolved_op;

// ---- From a name to a row

static bool ends_with(const char *text, const char *end) {
  return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

// The row for `base` less its last characters. The forms of an op do not all call its main overload
// by the same name.
static const fr_aten_row *find_shortened(fr_arena *arena, const char *base, size_t cut,
                                         const char *overload) {
  const char *const overloads[] = {".Tensor", ".Tensor_Tensor", "", ".int"};
  bool is_main = !*overload || strcmp(overload, ".Tensor") == 0;
  int length = (int)(strlen(base) - cut);
  const fr_aten_row *row = NULL;
  for (size_t i = 0; !row && i < (is_main ? FR_COUNT(overloads) : 1); i++)
    row = fr_aten_find_row(
        fr_format(arena, "%.*s%s", length, base, is_main ? overloads[i] : overload));
  return row;
}

static const fr_aten_row *if_aliasing(const fr_aten_row *row) {
  return row && row->aliasing != FR_ATEN_FRESH ? row : NULL;
}

// ".Tensor" for ".Tensor_out", and so on. NULL if the overload is no out form.
static const char *without_out(fr_arena *arena, const char *overload) {
  static const char *const endings[] = {"out", "output", "values", "max", "min", "grad_input"};
  if (strcmp(overload, ".values_stable") == 0) return ".stable";
  if (strcmp(overload, ".out_mode") == 0) return ".Tensor_mode";
  for (size_t i = 0; i < FR_COUNT(endings); i++)
    if (ends_with(overload, endings[i]))
      return fr_copy_string(arena, overload, strlen(overload) - strlen(endings[i]) - 1);
  return NULL;
}

static resolved_op resolve(fr_arena *arena, const char *name) {
  const fr_aten_row *row = fr_aten_find_row(name);
  if (row || strncmp(name, "aten.", strlen("aten.")) != 0) return (resolved_op){row, .form = PLAIN};
  name += strlen("aten.");
  const char *overload = name + strcspn(name, ".");
  const char *base = fr_copy_string(arena, name, (size_t)(overload - name));
  const char *functional = without_out(arena, overload);
  if (functional) {
    row = find_shortened(arena, base, 0, functional);
    return (resolved_op){row ? row : fr_aten_next_overload(base, NULL), OUT, base};
  }
  if (strncmp(base, "__i", strlen("__i")) == 0)
    return (resolved_op){fr_aten_find_row(fr_format(arena, "__%s", name + strlen("__i"))),
                         .form = IN_PLACE};
  if (ends_with(base, "_"))
    return (resolved_op){find_shortened(arena, base, 1, overload), .form = IN_PLACE};
  if (ends_with(base, "_copy"))
    return (resolved_op){if_aliasing(find_shortened(arena, base, strlen("_copy"), overload)),
                         .form = COPY};
  if (ends_with(base, "_scatter"))
    row = if_aliasing(find_shortened(arena, base, strlen("_scatter"), overload));
  return (resolved_op){row, .form = SCATTER};
}

bool fr_aten_knows(fr_arena *arena, const char *name) { return resolve(arena, name).row != NULL; }

// ---- Running a row

static fr_value apply_row(fr_builder *b, fr_aten_op *op) {
  const fr_aten_row *row = op->row;
  if (row->lower) return row->lower(b, op);
  fr_value x = fr_self(op);
  if (row->unary) return row->unary(b, x);
  if (row->binary) return row->binary(b, x, fr_arg_at(op, 1));
  if (fr_arity(row->op) == 1) return fr_unary(b, row->op, x);
  return fr_binary(b, row->op, x, fr_arg_at(op, 1));
}

// As PyTorch does, an elementwise result follows the layout of its first operand of that shape.
static void follow_layout(const fr_aten_op *op, fr_aten_tensor *result) {
  FR_EACH (argument, &op->arguments) {
    if (!argument->is_operand || argument->value.kind != FR_ATEN_TENSOR) continue;
    if (!fr_same_shape(&argument->value.tensor->shape, &result->shape)) continue;
    fr_aten_order order = fr_aten_order_of(argument->value.tensor);
    fr_aten_lay_out(op->b, result, &order);
    return;
  }
}

static fr_aten_value fresh_result(const fr_aten_op *op, fr_value x) {
  if (x->dtype == fr_aten_working_dtype(op)) x = fr_aten_convert(op->b, x, op->dtype);
  fr_aten_value result = fr_aten_new_tensor(op->b, x);
  if (result.kind == FR_ATEN_TENSOR && fr_aten_is_elementwise(op->row))
    follow_layout(op, result.tensor);
  return result;
}

static bool is_one_line(const fr_shape *shape) {
  int long_axes = 0;
  for (int k = 0; k < shape->rank; k++) long_axes += !fr_aten_is_at_most_1(shape->dim[k]);
  return long_axes <= 1;
}

static fr_aten_value aliasing_result(const fr_aten_op *op, fr_value view) {
  fr_aten_value result = fr_aten_view(op->b, op->arguments.items[0].value.tensor, view);
  if (result.kind != FR_ATEN_TENSOR || op->row->aliasing == FR_ATEN_VIEW) return result;
  fr_aten_order order = fr_aten_order_of(result.tensor);
  bool copies = op->row->aliasing == FR_ATEN_RESHAPE
                    ? !fr_aten_is_strided(result.tensor) &&
                          !is_one_line(&op->arguments.items[0].value.tensor->shape)
                    : !fr_aten_is_dense_in(op->b, result.tensor, &order);
  return copies ? fr_aten_clone(op->b, result.tensor) : result;
}

fr_aten_value fr_aten_run_row(fr_aten_op *op) {
  fr_builder *b = op->b;
  fr_aten_promote(op);
  bool aliases = op->row->aliasing != FR_ATEN_FRESH;
  bool lifts = op->row->lifts_scalar && fr_self(op)->shape.rank == 0;
  const fr_aten_tensor *base = aliases ? fr_self_tensor(op) : NULL;
  if (base) op->arguments.items[0].converted = fr_aten_stand_in(b, base);
  if (lifts) op->arguments.items[0].converted = fr_insert_axis(b, fr_self(op), 0);
  fr_value first = b->status == FR_OK ? apply_row(b, op) : NULL;
  if (op->has_value && op->row->gives_list) return op->value;
  if (op->has_value) return fr_aten_list(FR_COPY(b->arena, fr_aten_value, &op->value, 1), 1);

  FR_VEC(fr_aten_value) results = {0};
  for (int i = first ? -1 : 0; i < op->tensors.count && b->status == FR_OK; i++) {
    fr_value x = i < 0 ? first : op->tensors.items[i];
    if (lifts && fr_static_count(&x->shape) == 1) x = fr_as_scalar(b, x);
    FR_PUSH(b->arena, &results, aliases ? aliasing_result(op, x) : fresh_result(op, x));
  }
  return fr_aten_list(results.items, results.count);
}

// ---- The other forms

// Removes the argument of this name, or else the one at this position, and returns it.
static fr_aten_value take_argument(fr_aten_argument *arguments, int *count, const char *name,
                                   int position) {
  if (position < 0 || position >= *count || arguments[position].name) position = -1;
  for (int i = 0; i < *count; i++)
    if (arguments[i].name && strcmp(arguments[i].name, name) == 0) position = i;
  if (position < 0) return (fr_aten_value){0};
  fr_aten_value value = arguments[position].value;
  memmove(arguments + position, arguments + position + 1,
          sizeof *arguments * (size_t)(--*count - position));
  return value;
}

// An out form is not always named after the overload that it belongs to, as mean.out is not after
// mean.dim. Then the names of its arguments tell.
static void bind_overload(fr_aten_op *op, const char *base, const fr_aten_argument *arguments,
                          int count) {
  bool searches = base && op->b->status == FR_OK && count > 0 && arguments[0].name;
  fr_aten_bind(op, arguments, count);
  for (const fr_aten_row *row = NULL; searches && op->b->status != FR_OK;) {
    row = fr_aten_next_overload(base, row);
    if (!row) return;
    fr_builder_clear(op->b);
    *op = (fr_aten_op){.b = op->b, .row = row, .seen = op->seen};
    fr_aten_bind(op, arguments, count);
  }
}

static bool are_tensors(fr_builder *b, fr_aten_value targets, fr_aten_value results) {
  for (int i = 0; i < targets.count; i++)
    if (targets.items[i].kind != FR_ATEN_TENSOR || i >= results.count ||
        results.items[i].kind != FR_ATEN_TENSOR)
      fr_reject(b, FR_UNSUPPORTED, "this form needs a result for each tensor that it writes to");
  return b->status == FR_OK;
}

static bool surely_differ(const fr_shape *x, const fr_shape *y) {
  for (int k = 0; x->rank == y->rank && k < x->rank; k++)
    if (fr_size_if_known(fr_minus(x->dim[k], y->dim[k]))) return true;
  return x->rank != y->rank;
}

// An op that can be told which type to compute in takes that of its `out`.
static void take_type_of(fr_aten_op *op, fr_aten_value out) {
  if (out.kind != FR_ATEN_TENSOR || fr_aten_is_complex(out)) return;
  int64_t number = fr_aten_dtype_number(out.tensor->storage->elements->dtype);
  FR_EACH (argument, &op->arguments)
    if (strcmp(argument->name, "dtype") == 0 && argument->value.kind == FR_ATEN_NONE)
      argument->value = fr_aten_int(fr_size(op->b, number));
}

// An op such as unsqueeze_ changes the tensor's window, and not its storage. So does one whose
// `out` has another shape than the result.
static void write_result(fr_builder *b, fr_aten_value target, fr_aten_value result, op_form form) {
  const fr_shape *shape = &target.tensor->shape;
  if (form == OUT && (fr_is_empty(shape) || surely_differ(shape, &result.tensor->shape))) {
    fr_dtype dtype = target.tensor->storage->elements->dtype;
    fr_value x = fr_cast(b, fr_aten_read(b, fr_aten_as_pairs(b, result)), dtype);
    fr_aten_value copy = fr_aten_new_tensor(b, x);
    if (fr_aten_is_complex(result)) copy = fr_aten_as_complex(b, copy);
    if (b->status == FR_OK) *target.tensor = *copy.tensor;
  } else if (form == IN_PLACE && result.tensor->storage == target.tensor->storage) {
    fr_aten_tensor *first = target.tensor->first_window;
    if (!first) first = FR_COPY(b->arena, fr_aten_tensor, target.tensor, 1);
    *target.tensor = *result.tensor;
    target.tensor->first_window = first;
  } else {
    fr_aten_assign(b, target, result);
  }
}

static fr_aten_value copy_each(fr_builder *b, fr_aten_value results) {
  fr_aten_value *copies = FR_NEW(b->arena, fr_aten_value, results.count);
  for (int i = 0; i < results.count && b->status == FR_OK; i++)
    copies[i] = fr_aten_clone(b, results.items[i].tensor);
  return fr_aten_list(copies, results.count);
}

// Only as_strided can see the rest of the storage.
static fr_aten_value scatter_target(fr_aten_op *op) {
  fr_aten_tensor *self = fr_self_tensor(op);
  if (!self) return (fr_aten_value){0};
  bool sees_storage = fr_has_arg(op, "stride");
  fr_aten_value copy =
      sees_storage ? fr_aten_clone_storage(op->b, self) : fr_aten_clone(op->b, self);
  fr_aten_order order = fr_aten_order_of(self);
  if (!sees_storage && copy.kind == FR_ATEN_TENSOR) fr_aten_lay_out(op->b, copy.tensor, &order);
  return op->arguments.items[0].value = copy;
}

// ---- Calls

static bool has_poison(fr_aten_value value) {
  for (int i = 0; value.kind == FR_ATEN_LIST && i < value.count; i++)
    if (has_poison(value.items[i])) return true;
  return value.kind == FR_ATEN_POISON;
}

// Returns the results as a list, which means nothing if the builder has failed.
static fr_aten_value build(fr_builder *b, resolved_op resolved, const fr_aten_argument *given,
                           int count, int result_count, fr_aten_seen seen) {
  op_form form = resolved.form;
  for (int i = 0; i < count; i++)
    if (has_poison(given[i].value)) fr_reject(b, FR_INVALID, "%s", "");
  fr_aten_argument *arguments = FR_COPY(b->arena, fr_aten_argument, given, count);
  int target_count = form == OUT && result_count > 1 ? result_count : 1;
  fr_aten_value *targets = FR_NEW(b->arena, fr_aten_value, target_count), source = {0};
  for (int i = target_count - 1; form == OUT && i >= 0 && count > 0; i--)
    targets[i] = arguments[--count].value;
  if (form == SCATTER) source = take_argument(arguments, &count, "src", 1);
  fr_aten_op op = {.b = b, .row = resolved.row, .seen = seen};
  bind_overload(&op, resolved.base, arguments, count);
  if (form == IN_PLACE && op.arguments.count > 0) *targets = op.arguments.items[0].value;
  if (form == OUT) take_type_of(&op, *targets);
  if (form == SCATTER) *targets = scatter_target(&op);
  if (b->status != FR_OK) return fr_aten_list(NULL, 0);

  bool needs_rule = !op.row->takes_complex && fr_aten_involves_complex(&op);
  fr_aten_value results = needs_rule ? fr_aten_run_on_complex(&op) : fr_aten_run_row(&op);
  if (form == PLAIN) return results;
  if (form == COPY) return copy_each(b, results);
  if (!are_tensors(b, fr_aten_list(targets, target_count), results)) return results;
  if (form == SCATTER) fr_aten_assign(b, results.items[0], source);
  for (int i = 0; i < target_count && form != SCATTER; i++)
    write_result(b, targets[i], results.items[i], form);
  return fr_aten_list(targets, target_count);
}

// The ops inside a body are worth checking even though the op around them cannot be built.
static void check_body(fr_builder *b, fr_body *body) {
  fr_value *arguments = FR_NEW(b->arena, fr_value, body->parameter_count);
  for (int k = 0; k < body->parameter_count; k++) arguments[k] = b->poison;
  body->build(body, arguments, FR_NEW(b->arena, fr_value, body->result_count));
  fr_builder_clear(b);
}

// Such as the random seed that an attention kernel keeps for its backward pass.
static const fr_aten_value unbuilt_result = {FR_ATEN_UNSUPPORTED, .string = "<kept for training>"};

static const char *argument_types(fr_builder *b, const fr_aten_argument *arguments, int count) {
  fr_text text = {.arena = b->arena};
  for (int i = 0; i < count && i < MOST_ARGUMENTS_SHOWN; i++)
    fr_print(&text, "%s%s", i ? ", " : "", fr_aten_type_of(b, arguments[i].value));
  if (count > MOST_ARGUMENTS_SHOWN) fr_print(&text, ", ...");
  return text.bytes;
}

void fr_aten_call(fr_builder *b, const fr_source_op *source, const fr_aten_argument *arguments,
                  int argument_count, fr_aten_value *results, int result_count, fr_aten_seen seen,
                  fr_problems *problems) {
  fr_origin outer = b->origin;
  b->origin = (fr_origin){1, FR_COPY(b->arena, const fr_source_op *, &source, 1)};
  resolved_op resolved = resolve(b->arena, source->op);
  fr_aten_value built = fr_aten_list(NULL, 0);
  if (resolved.row)
    built = build(b, resolved, arguments, argument_count, result_count, seen);
  else
    fr_reject(b, FR_UNSUPPORTED, "is not supported");
  if (resolved.row && resolved.row->gives_list && result_count == 1)
    built = fr_aten_list(FR_COPY(b->arena, fr_aten_value, &built, 1), 1);
  if (built.count < result_count && (built.count == 0 || resolved.row->gives_list))
    fr_reject(b, FR_INVALID, "it has %d results, not %d", built.count, result_count);

  bool has_failed = b->status != FR_OK, has_own_problem = has_failed && *b->message;
  for (int i = 0; i < result_count; i++) {
    results[i] = i < built.count ? built.items[i] : unbuilt_result;
    if (has_failed) results[i] = (fr_aten_value){.kind = FR_ATEN_POISON};
  }
  if (has_own_problem) {
    const char *message =
        fr_format(b->arena, "%s%s %s", source->op, resolved.row ? ":" : "", b->message);
    const char *hint = "export after run_decompositions(), or see docs/pytorch.md to add it";
    fr_add_problem(problems, (fr_problem){b->status, message, source->place,
                                          argument_types(b, arguments, argument_count),
                                          source->scope, resolved.row ? NULL : hint});
  }
  fr_builder_clear(b);
  bool was_skipped = !resolved.row;
  for (int i = 0; i < argument_count; i++) was_skipped |= has_poison(arguments[i].value);
  for (int i = 0; was_skipped && i < argument_count; i++)
    if (arguments[i].value.kind == FR_ATEN_BODY) check_body(b, arguments[i].value.body);
  b->origin = outer;
}
