// outside.c: a weight is asked for in the form that the file holds it in, and the graph converts
// it. So 16-bit floats and plain blocks stay as small as they are, and are never copied.
#include "import/outside.h"

#include "base/budget.h"
#include "base/report.h"
#include "ops/quantize.h"
#include "tensorio/fit.h"

fr_wanted_tensor fr_wanted_by(fr_arena *arena, fr_value node) {
  const fr_outside *name = node->is.outside;
  int64_t *sizes = FR_NEW(arena, int64_t, node->shape.rank);
  for (int k = 0; k < node->shape.rank; k++) sizes[k] = node->shape.dim[k]->constant;
  return (fr_wanted_tensor){{name->scope, name->name, node->dtype, node->shape.rank, sizes},
                            name->aliases};
}

static const char *key_of(fr_arena *arena, fr_value node) {
  const fr_outside *name = node->is.outside;
  return fr_format(arena, "%s %s\n%s", fr_type_text(arena, node->dtype, &node->shape), name->scope,
                   name->name);
}

static fr_node outside_node(fr_builder *b, fr_outside name, fr_dtype dtype, const fr_shape *shape) {
  return (fr_node){FR_OUTSIDE, dtype, *shape,
                   .is.outside = FR_COPY(b->arena, fr_outside, &name, 1)};
}

static const fr_stored_tensor *look_up(fr_builder *b, const fr_outside_weights *weights,
                                       fr_value node) {
  if (!weights || !weights->parameters || b->status != FR_OK) return NULL;
  fr_wanted_tensor wanted = fr_wanted_by(b->arena, node);
  return fr_look_up_parameter(b->arena, weights->parameters, &wanted);
}

bool fr_is_among_parameters(fr_builder *b, const fr_outside_weights *weights, fr_outside name,
                            fr_dtype dtype, const fr_shape *shape) {
  fr_node node = outside_node(b, name, dtype, shape);
  return look_up(b, weights, &node) != NULL;
}

// The node, or the constant that a tensor which fits it makes.
static fr_value take(fr_builder *b, fr_outside_weights *weights, const fr_stored_tensor *stored,
                     fr_value node) {
  const char *key = key_of(b->arena, node);
  FR_PUSH(b->arena, &weights->taken_names, key);
  if (weights->stay_outside) return fr_emit(b, node);
  fr_wanted_tensor wanted = fr_wanted_by(b->arena, node);
  fr_stored_tensor element = *stored;
  bool is_splat = fr_fit_of(stored, &wanted.info) == FR_FITS_REPEATED &&
                  fr_dtype_size(node->dtype) % stored->pattern.size == 0;
  if (is_splat) {
    element.rank = wanted.info.rank = 0;
    element.data.size = fr_dtype_size(node->dtype);
  }
  const fr_bytes *data = fr_map_get_name(&weights->constants, key);
  if (!data || !data->data) {
    // Two bits may become an f64, which is four times what the budget allows a byte.
    if (element.data.data) fr_budget_for_weights(b->arena, 4 * element.data.size);
    fr_bytes elements = fr_fitted_elements(b->arena, &element, &wanted.info);
    data = FR_COPY(b->arena, fr_bytes, &elements, 1);
    fr_map_put_name(b->arena, &weights->constants, key, data);
    FR_PUSH(b->arena, &weights->taken_data, elements);
  }
  const fr_shape *shape = is_splat ? &(fr_shape){0} : &node->shape;
  return fr_broadcast(b, fr_constant(b, node->dtype, shape, data->data), &node->shape);
}

static fr_value bytes_at(fr_builder *b, fr_value blocks, int start, int count) {
  return fr_slice(b, blocks, -1, fr_size(b, start), fr_size(b, count), fr_size(b, 1));
}

// From [rows, blocks, bytes] to [rows, blocks, values]. See `plain_bits`.
static fr_value decode_blocks(fr_builder *b, fr_value blocks, const fr_block_format *format) {
  fr_value low = fr_cast(b, bytes_at(b, blocks, 0, 1), FR_U16);
  fr_value high = fr_cast(b, bytes_at(b, blocks, 1, 1), FR_U16);
  high = fr_binary(b, FR_SHL, high, fr_integer(b, FR_U16, 8));
  fr_value scale = fr_cast(b, fr_bitcast(b, fr_or(b, low, high), FR_F16), FR_F32);
  fr_value bytes = bytes_at(b, blocks, 2, format->bytes - 2);
  if (format->plain_bits == 8)
    return fr_dequantize(b, fr_bitcast(b, bytes, FR_I8), scale, NULL, FR_F32);
  fr_value halves[] = {bytes, fr_binary(b, FR_SHR, bytes, fr_integer(b, FR_U8, 4))};
  fr_value codes = fr_cast(b, fr_concat(b, halves, 2, -1), FR_U4);
  return fr_dequantize(b, codes, scale, fr_integer(b, FR_U4, 8), FR_F32);
}

static fr_value take_and_convert(fr_builder *b, fr_outside_weights *weights,
                                 const fr_stored_tensor *stored, fr_value node) {
  const fr_block_format *format = stored->blocks;
  fr_node raw = *node;
  if (format) {
    int64_t length = stored->shape[stored->rank - 1];
    int64_t sizes[] = {fr_element_count(stored->rank - 1, stored->shape), length / format->values,
                       format->bytes};
    raw.shape = fr_static_shape(b, FR_COUNT(sizes), sizes);
  }
  raw.dtype = format ? FR_U8 : stored->dtype;
  fr_value value = take(b, weights, stored, &raw);
  if (format) value = fr_reshape(b, decode_blocks(b, value, format), &node->shape);
  return fr_cast(b, value, node->dtype);
}

fr_value fr_named_weight(fr_builder *b, fr_outside_weights *weights, fr_outside name,
                         fr_dtype dtype, const fr_shape *shape) {
  fr_require_sizes(b, shape);
  fr_node node = outside_node(b, name, dtype, shape);
  if (!weights || b->status != FR_OK) return fr_emit(b, &node);
  fr_wanted_tensor wanted = fr_wanted_by(b->arena, &node);
  const char *key = key_of(b->arena, &node);
  if (!fr_map_get_name(&weights->constants, key)) {
    fr_map_put_name(b->arena, &weights->constants, key, FR_NEW(b->arena, fr_bytes, 1));
    FR_PUSH(b->arena, &weights->wanted, wanted);
  }
  const fr_stored_tensor *stored = look_up(b, weights, &node);
  fr_fit fit = stored ? fr_fit_of(stored, &wanted.info) : FR_UNFIT;
  if (fit == FR_UNFIT || fr_is_empty(shape)) return fr_emit(b, &node);
  bool graph_converts = fit == FR_FITS_DECODED && (!stored->blocks || stored->blocks->plain_bits);
  return (graph_converts ? take_and_convert : take)(b, weights, stored, &node);
}

// ---- What is left outside

static void list_in(fr_arena *arena, const fr_region *region, fr_map *seen, fr_values *list) {
  FR_EACH (item, &region->nodes) {
    fr_value node = *item;
    for (int i = 0; i < 2 && node->is.regions[i]; i++)
      list_in(arena, node->is.regions[i], seen, list);
    const char *key = node->op == FR_OUTSIDE ? key_of(arena, node) : NULL;
    if (!key || fr_map_get_name(seen, key)) continue;
    fr_map_put_name(arena, seen, key, node);
    FR_PUSH(arena, list, node);
  }
}

fr_values fr_list_outside_weights(const fr_program *program) {
  fr_values list = {0};
  fr_map seen = {0};
  FR_EACH (function, &program->functions) list_in(program->arena, function->body, &seen, &list);
  return list;
}

fr_status fr_check_outside_weights(const fr_program *program, const fr_outside_weights *weights,
                                   bool is_whole, const char *place, fr_report *report) {
  if (!weights->parameters) return FR_OK;
  fr_arena *arena = program->arena;
  fr_outside_weights left = is_whole ? (fr_outside_weights){0} : *weights;
  fr_values nodes = is_whole ? fr_list_outside_weights(program) : (fr_values){0};
  FR_EACH (node, &nodes) FR_PUSH(arena, &left.wanted, fr_wanted_by(arena, *node));
  const fr_stored_tensor **found;
  FR_TRY(fr_find_parameters(arena, weights->parameters, left.wanted.items,
                            (size_t)left.wanted.count, place, &found, report));
  if (is_whole && !weights->wanted.count && !nodes.count)
    fr_remark(report, FR_WARNING, place,
              "the parameters are not used: no weight of the model has the name of any");
  return FR_OK;
}
