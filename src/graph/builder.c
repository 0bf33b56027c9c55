// builder.c: adding nodes, each once; failures; leaves and guards.
#include "base/budget.h"
#include "base/integer.h"
#include "graph/prove.h"
#include "graph/simplify.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { HEAVIEST_SIZE = 1 << 16 };

void fr_builder_start(fr_builder *b, fr_program *program) {
  fr_node *poison = FR_NEW(program->arena, fr_node, 1);
  *poison = (fr_node){.op = FR_POISON, .dtype = FR_F32, .id = -1};
  for (int k = 0; k < FR_MAX_RANK; k++) poison->shape.dim[k] = fr_int(program->pool, 1);
  *b = (fr_builder){
      .program = program, .arena = program->arena, .pool = program->pool, .poison = poison};
  fr_open_region(b);
}

fr_value fr_reject(fr_builder *b, fr_status status, const char *format, ...) {
  if (b->status != FR_OK) return b->poison;
  va_list arguments;
  va_start(arguments, format);
  b->message = fr_format_list(b->arena, format, arguments);
  va_end(arguments);
  b->status = status;
  return b->poison;
}

void fr_builder_clear(fr_builder *b) {
  b->status = FR_OK;
  b->message = NULL;
}

bool fr_has_failed(fr_builder *b, const fr_value *operands, int count) {
  fr_spend(b->arena, FR_STEP_COST); // a loop that goes on after a failure allocates nothing
  for (int i = 0; i < count; i++)
    if (operands[i] && operands[i]->op == FR_POISON) fr_reject(b, FR_INVALID, "%s", "");
  return b->status != FR_OK;
}

// ---- Adding a node

static void add_word(fr_text *key, int64_t word) { fr_append(key, &word, sizeof word); }

static void add_exprs(fr_text *key, const fr_expr *list, int count) {
  for (int i = 0; list && i < count; i++) add_word(key, list[i] ? list[i]->id : -1);
}

void fr_describe_node(fr_text *key, const fr_node *node) {
  const fr_attributes *is = &node->is;
  int32_t numbers[] = {node->op,  node->dtype,   node->shape.rank, node->input_count,
                       is->axis,  (int)is->axes, is->combine,      is->index,
                       is->panel, is->row_rule,  is->dot};
  fr_append(key, numbers, sizeof numbers);
  add_exprs(key, node->shape.dim, node->shape.rank);
  add_exprs(key, (fr_expr[]){is->formula, is->condition}, 2);
  add_exprs(key, is->map, is->map ? node->in[0]->shape.rank : 0);
  add_exprs(key, is->before, node->shape.rank);
  for (int k = 0; is->conv && k < node->shape.rank - 2; k++) {
    int64_t words[] = {is->conv->groups, is->conv->stride[k], is->conv->dilation[k],
                       is->conv->before[k]->id, is->conv->tile[k]};
    fr_append(key, words, sizeof words);
  }
  if (is->outside)
    fr_print(key, "%zu %s%s", strlen(is->outside->scope), is->outside->scope, is->outside->name);
  if (is->outside) fr_append(key, "", 1);
  if (node->op != FR_CONSTANT) return;
  int64_t count = fr_static_count(&node->shape);
  if (count <= FR_SMALL_TENSOR)
    fr_append(key, is->data, (size_t)count * fr_dtype_size(node->dtype));
  else
    fr_append(key, (const void *)&is->data, sizeof is->data);
}

bool fr_is_in_scope(const fr_builder *b, fr_value x) {
  const fr_region *region = b->region;
  while (region && region != x->region) region = region->parent;
  return region != NULL;
}

static void note_symbol(fr_expr atom, void *found) {
  *(bool *)found |= atom->kind == FR_EXPR_SYMBOL;
}

static bool has_symbol(const fr_expr *list, int count) {
  bool found = false;
  for (int i = 0; list && i < count; i++)
    if (list[i]) fr_visit_atoms(list[i], note_symbol, &found);
  return found;
}

bool fr_would_be_fixed(const fr_builder *b, const fr_node *node) {
  const fr_attributes *is = &node->is;
  if (node->op == FR_PARAMETER || node->op >= FR_GUARD) return false;
  if (b->region->parent && fr_can_fail(node)) return false; // its branch may never be taken
  for (int i = 0; i < node->input_count; i++)
    if (!node->in[i]->is_fixed) return false;
  return fr_static_count(&node->shape) >= 0 && !has_symbol(&is->formula, 1) &&
         !has_symbol(is->before, node->shape.rank) &&
         !(is->map && has_symbol(is->map, node->in[0]->shape.rank)) &&
         !(is->conv && has_symbol(is->conv->before, node->shape.rank - 2));
}

static fr_value append(fr_builder *b, const fr_node *model, const fr_expr *elements) {
  fr_arena *arena = fr_arena_for_nodes(b->program);
  fr_node *node = FR_COPY(arena, fr_node, model, 1);
  fr_attributes *is = &node->is;
  node->in = FR_COPY(arena, fr_value, model->in, model->input_count);
  if (is->map) is->map = FR_COPY(arena, fr_expr, is->map, node->in[0]->shape.rank);
  if (is->before) is->before = FR_COPY(arena, fr_expr, is->before, node->shape.rank);
  if (is->conv) is->conv = FR_COPY(arena, fr_conv_geometry, is->conv, 1);
  for (int k = node->shape.rank; k < FR_MAX_RANK; k++) node->shape.dim[k] = b->poison->shape.dim[k];
  node->origin = fr_join_origins(b->arena, model->origin, b->origin);
  node->id = b->program->node_count++;
  node->region = b->region;
  node->is_fixed = fr_would_be_fixed(b, node);
  node->elements = elements;
  if (node->op == FR_PARAMETER) {
    is->index = b->region->parameters.count;
    FR_PUSH(b->arena, &b->region->parameters, node);
  }
  FR_PUSH(arena, &b->region->nodes, node);
  return node;
}

// Sizes multiply and add up to offsets in bytes, none of which may overflow. A size such as
// 2^62 n is too large unless it is 0, and nothing could be proved about it.
static bool is_too_large(const fr_shape *shape) {
  int64_t count = 1;
  for (int k = 0; k < shape->rank; k++) {
    if (!fr_is_modest(shape->dim[k], FR_MAX_SIZE << 8)) return true;
    count = fr_saturating_mul(count, fr_max64(shape->dim[k]->low, 1));
  }
  return count > FR_MAX_SIZE;
}

fr_value fr_emit(fr_builder *b, const fr_node *node) {
  if (fr_has_failed(b, node->in, node->input_count)) return b->poison;
  if (is_too_large(&node->shape))
    return fr_reject(b, FR_UNSUPPORTED, "%s has more than 2^48 elements", fr_type_of(b, node));
  for (int k = 0; k < node->shape.rank; k++)
    if (node->shape.dim[k]->weight > HEAVIEST_SIZE)
      return fr_reject(b, FR_UNSUPPORTED, "the formula for a size has more than %d parts",
                       HEAVIEST_SIZE);
  if (b->is_literal || node->op == FR_PARAMETER || node->op >= FR_IF) return append(b, node, NULL);
  fr_value simpler = fr_simplify(b, node);
  if (simpler) return simpler;

  const fr_expr *elements = fr_track_elements(b, node);
  bool is_one_size = elements && fr_static_count(&node->shape) == 1 && node->op != FR_IOTA &&
                     !fr_is_constant(elements[0]) &&
                     (node->dtype == FR_I64 || node->dtype == FR_BOOL);
  if (is_one_size)
    return fr_emit(b, &(fr_node){FR_IOTA, node->dtype, node->shape, .is.formula = elements[0]});

  char room[256]; // which spares the arena most keys
  fr_text key = {b->arena, room, .capacity = sizeof room};
  fr_describe_node(&key, node);
  for (int i = 0; i < node->input_count; i++) add_word(&key, node->in[i]->id);
  fr_value earlier = fr_map_get(&b->shared, key.bytes, key.length);
  if (earlier && fr_is_in_scope(b, earlier)) return earlier;
  fr_value added = append(b, node, elements);
  fr_map_put(fr_arena_for_nodes(b->program), &b->shared, key.bytes, key.length, added);
  return added;
}

// ---- Helpers

const char *fr_type_of(fr_builder *b, fr_value x) {
  return fr_type_text(b->arena, x->dtype, &x->shape);
}

int fr_normal_axis(fr_builder *b, int64_t axis, int rank) {
  if (axis >= -rank && axis < rank) return (int)(axis < 0 ? axis + rank : axis);
  fr_reject(b, FR_INVALID, "axis %" PRId64 " is out of range for rank %d", axis, rank);
  return 0;
}

fr_expr fr_dim(fr_builder *b, fr_value x, int64_t axis) {
  return fr_has_failed(b, &x, 1) ? fr_size(b, 1)
                                 : x->shape.dim[fr_normal_axis(b, axis, x->shape.rank)];
}

void fr_add_dim(fr_builder *b, fr_shape *shape, fr_expr size) {
  if (shape->rank < FR_MAX_RANK)
    shape->dim[shape->rank++] = size;
  else
    fr_reject(b, FR_UNSUPPORTED, "a tensor would have more than %d axes", FR_MAX_RANK);
}

fr_shape fr_static_shape(fr_builder *b, int rank, const int64_t *sizes) {
  fr_shape shape = {0};
  for (int k = 0; k < rank; k++) fr_add_dim(b, &shape, fr_size(b, sizes[k]));
  return shape;
}

void fr_require(fr_builder *b, fr_expr condition, const char *message, fr_expr first,
                fr_expr second) {
  if (fr_proves(NULL, fr_minus(condition, 1))) return;
  if (!fr_proves(NULL, fr_times(condition, -1))) {
    fr_attributes is = {.condition = condition, .message = message, .shown = {first, second}};
    fr_emit(b, &(fr_node){FR_GUARD, .is = is});
    return;
  }
  fr_text text = {.arena = b->arena};
  fr_expr shown[] = {first, second, NULL};
  const char *rest = message;
  for (const char *hole; *shown && (hole = strstr(rest, "{}")); rest = hole + 2) {
    fr_print(&text, "%.*s%s", (int)(hole - rest), rest, fr_expr_text(shown[0]));
    shown[0] = shown[1];
    shown[1] = NULL;
  }
  fr_reject(b, FR_INVALID, "%s%s", fr_text_string(&text), rest);
}

void fr_require_sizes(fr_builder *b, const fr_shape *shape) {
  for (int k = 0; k < shape->rank; k++)
    fr_require(b, fr_nonneg(shape->dim[k]), "a size would be {}", shape->dim[k], NULL);
}

// ---- Leaves

fr_value fr_parameter(fr_builder *b, fr_dtype dtype, const fr_shape *shape) {
  for (int k = 0; k < shape->rank; k++)
    if (shape->dim[k]->high < 0) fr_require_sizes(b, shape);
  return fr_emit(b, &(fr_node){FR_PARAMETER, dtype, .shape = *shape});
}

fr_value fr_constant(fr_builder *b, fr_dtype dtype, const fr_shape *shape, const void *data) {
  fr_require_sizes(b, shape);
  return fr_emit(b, &(fr_node){FR_CONSTANT, dtype, *shape, .is.data = data});
}

fr_value fr_integer(fr_builder *b, fr_dtype dtype, int64_t value) {
  if (fr_is_float(dtype)) return fr_number(b, dtype, (double)value);
  void *data = fr_allocate(b->arena, 1, sizeof value);
  fr_store_integer(dtype, data, 0, value);
  return fr_constant(b, dtype, &(fr_shape){0}, data);
}

fr_value fr_number(fr_builder *b, fr_dtype dtype, double value) {
  if (fr_is_float(dtype)) {
    void *data = fr_allocate(b->arena, 1, sizeof value);
    fr_store_float(dtype, data, 0, value);
    return fr_constant(b, dtype, &(fr_shape){0}, data);
  }
  if (dtype == FR_BOOL || isnan(value)) return fr_integer(b, dtype, dtype == FR_BOOL && value != 0);
  int64_t least = fr_dtype_min(dtype), greatest = fr_dtype_max(dtype);
  if (value <= (double)least) return fr_integer(b, dtype, least);
  if (value >= (double)(uint64_t)greatest) return fr_integer(b, dtype, greatest);
  return fr_integer(b, dtype, value < 0 ? (int64_t)value : (int64_t)(uint64_t)value);
}

fr_value fr_combine_identity(fr_builder *b, fr_combine combine, fr_dtype dtype) {
  if (combine == FR_COMBINE_ADD || combine == FR_COMBINE_MUL)
    return fr_integer(b, dtype, combine == FR_COMBINE_MUL);
  if (fr_is_float(dtype))
    return fr_number(b, dtype, combine == FR_COMBINE_MIN ? INFINITY : -INFINITY);
  return fr_integer(b, dtype,
                    combine == FR_COMBINE_MIN ? fr_dtype_max(dtype) : fr_dtype_min(dtype));
}

fr_value fr_iota(fr_builder *b, const fr_shape *shape, fr_expr formula) {
  fr_require_sizes(b, shape);
  return fr_emit(b, &(fr_node){FR_IOTA, FR_I64, *shape, .is.formula = formula});
}

fr_value fr_size_scalar(fr_builder *b, fr_expr size) { return fr_iota(b, &(fr_shape){0}, size); }

fr_value fr_size_vector(fr_builder *b, const fr_expr *sizes, int count) {
  if (count == 0) return fr_iota(b, &(fr_shape){1, {fr_size(b, 0)}}, fr_size(b, 0));
  fr_value *pieces = FR_NEW(b->arena, fr_value, count);
  for (int i = 0; i < count; i++) pieces[i] = fr_iota(b, &(fr_shape){1, {fr_size(b, 1)}}, sizes[i]);
  return fr_concat(b, pieces, count, 0);
}
