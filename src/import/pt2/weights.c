// weights.c: a weight is a window onto a storage in the file, unless the parameters have its name
// or the file has no data for it.
#include "import/pt2/weights.h"

#include "base/integer.h"
#include "import/aten/arguments.h"

const char *fr_pt2_weight_name(const json_t *spec) {
  static const char *const paths[] = {"parameter.parameter_name", "buffer.buffer_name",
                                      "tensor_constant.tensor_constant_name"};
  for (size_t i = 0; i < FR_COUNT(paths); i++)
    if (*fr_json_text(spec, paths[i])) return fr_json_text(spec, paths[i]);
  return "";
}

static int64_t storage_count(const fr_pt2_tensor *stored) {
  return (int64_t)(stored->storage.size / fr_dtype_size(stored->type->dtype));
}

static bool fits_storage(const fr_pt2_tensor *stored) {
  int64_t last = stored->offset;
  bool is_empty = false, is_valid = last >= 0 && stored->sizes.count == stored->strides.count;
  for (int k = 0; is_valid && k < stored->sizes.count; k++) {
    int64_t size = stored->sizes.items[k], stride = stored->strides.items[k];
    is_valid = size >= 0 && size <= FR_MAX_SIZE && stride >= 0;
    is_empty |= size == 0;
    if (is_valid) last = fr_saturating_add(last, fr_saturating_mul(size - 1, stride));
  }
  return is_valid && (is_empty || last < storage_count(stored));
}

// A weight that fills its storage becomes a constant of its own shape, perhaps transposed.
static fr_aten_value view_of_storage(fr_builder *b, const fr_pt2_tensor *stored) {
  int64_t count = storage_count(stored);
  fr_shape shape = fr_static_shape(b, stored->sizes.count, stored->sizes.items), memory = shape;
  fr_aten_order order = fr_aten_order_by(stored->strides.items, shape.rank);
  fr_expr address = fr_size(b, stored->offset);
  for (int k = 0; k < shape.rank; k++) {
    memory.dim[k] = shape.dim[order.axis[k]];
    address = fr_plus(address, fr_times(fr_axis(k, shape.dim[k]), stored->strides.items[k]));
  }
  if (fr_static_count(&shape) != count) memory = (fr_shape){1, {fr_size(b, count)}};
  fr_aten_value whole =
      fr_aten_new_tensor(b, fr_constant(b, stored->type->dtype, &memory, stored->storage.data));
  return whole.kind == FR_ATEN_TENSOR ? fr_aten_view_at(b, whole.tensor, &shape, address) : whole;
}

bool fr_pt2_lacks_data(const fr_pt2_tensor *stored) {
  FR_EACH (size, &stored->sizes)
    if (*size <= 0 || *size > FR_MAX_SIZE) return false;
  return stored->storage.size == 0;
}

// Returns NULL, or poison after a failure.
static fr_value check_weight(fr_builder *b, const fr_pt2_tensor *stored) {
  if (!stored) return fr_reject(b, FR_INVALID, "the archive does not hold it");
  if (stored->refusal) return fr_reject(b, FR_UNSUPPORTED, "%s", stored->refusal);
  if (stored->sizes.count > FR_MAX_RANK)
    return fr_reject(b, FR_UNSUPPORTED, "it has more than %d axes", FR_MAX_RANK);
  if (!fr_pt2_dtype(b, stored->type)) return b->poison;
  if (fr_pt2_lacks_data(stored) || fits_storage(stored)) return NULL;
  return fr_reject(b, FR_INVALID, "it does not fit into its storage");
}

// A complex tensor as a real one with one more axis.
static const fr_pt2_tensor *stored_pairs(fr_arena *arena, const fr_pt2_tensor *stored) {
  fr_pt2_tensor *pairs = FR_NEW(arena, fr_pt2_tensor, 1);
  fr_pt2_type *type = FR_COPY(arena, fr_pt2_type, stored->type, 1);
  type->dtype = fr_aten_part_dtype(type->in_c10);
  *pairs = (fr_pt2_tensor){
      .type = type, .offset = fr_saturating_mul(stored->offset, 2), .storage = stored->storage};
  FR_EACH (size, &stored->sizes) FR_PUSH(arena, &pairs->sizes, *size);
  FR_EACH (stride, &stored->strides) FR_PUSH(arena, &pairs->strides, fr_saturating_mul(*stride, 2));
  FR_PUSH(arena, &pairs->sizes, 2);
  FR_PUSH(arena, &pairs->strides, 1);
  return pairs;
}

static bool is_in_state_dict(const json_t *spec) {
  return fr_json_at(spec, "parameter") || json_is_true(fr_json_at(spec, "buffer.persistent"));
}

// Without parameters to tell which weights stay outside, it is those of the state dict.
static bool is_from_outside(fr_pt2_importer *importer, const json_t *spec, fr_outside name,
                            const fr_pt2_tensor *stored, const fr_shape *shape) {
  const fr_outside_weights *outside = importer->outside;
  if (fr_pt2_lacks_data(stored)) return true;
  if (!outside || !outside->parameters)
    return outside && outside->stay_outside && is_in_state_dict(spec);
  if (fr_is_among_parameters(importer->b, outside, name, stored->type->dtype, shape)) return true;
  if (is_in_state_dict(spec)) FR_PUSH(importer->b->arena, &importer->kept_weights, name.name);
  return false;
}

static fr_aten_value real_weight(fr_pt2_importer *importer, const json_t *spec, fr_outside name,
                                 const fr_pt2_tensor *stored) {
  fr_builder *b = importer->b;
  fr_shape shape = fr_static_shape(b, stored->sizes.count, stored->sizes.items);
  if (!is_from_outside(importer, spec, name, stored, &shape)) return view_of_storage(b, stored);
  fr_dtype dtype = stored->type->dtype;
  fr_map_put_name(b->arena, &importer->outside_keys, name.name,
                  fr_format(b->arena, "%s %s", fr_type_text(b->arena, dtype, &shape), name.name));
  return fr_aten_new_tensor(b, fr_named_weight(b, importer->outside, name, dtype, &shape));
}

fr_aten_value fr_make_pt2_weight(fr_pt2_importer *importer, const fr_pt2_archive *archive,
                                 const json_t *spec, const fr_map *ties) {
  const char *name = fr_pt2_weight_name(spec), *aliases = fr_map_get_name(ties, name);
  const fr_pt2_tensor *stored = fr_map_get_name(&archive->tensors, name);
  fr_aten_value value = {0};
  bool is_complex = stored && !stored->refusal && fr_aten_part_dtype(stored->type->in_c10);
  if (is_complex) stored = stored_pairs(importer->b->arena, stored);
  check_weight(importer->b, stored);
  if (stored && importer->b->status == FR_OK)
    value = real_weight(importer, spec, (fr_outside){"", name, aliases ? aliases : ""}, stored);
  if (is_complex) value = fr_aten_as_complex(importer->b, value);
  return fr_pt2_checked(importer, "weight", name, value);
}

const char *fr_pt2_storage_key(const fr_pt2_importer *importer, const fr_pt2_archive *archive,
                               const char *name) {
  const char *key = fr_map_get_name(&importer->outside_keys, name);
  const fr_pt2_tensor *stored = fr_map_get_name(&archive->tensors, name);
  if (key || !stored || !stored->storage.data) return key;
  return fr_format(importer->b->arena, "%p", (const void *)stored->storage.data);
}
