// places.c: the index tensors broadcast together. Their shape takes the place of the indexed axes
// if those are neighbours, and otherwise comes first.
#include "import/aten/places.h"

#include "ops/arithmetic.h"
#include "ops/indexing.h"
#include "ops/views.h"

fr_aten_places fr_aten_places_at(fr_builder *b, fr_value x, const fr_value *by_axis) {
  fr_aten_places at = {0};
  fr_shape common = {0};
  int rank = x->shape.rank, first = rank, last = -1, count = 0;
  for (int k = 0; k < rank; k++) {
    if (!by_axis[k]) continue;
    common = fr_broadcast_shapes(b, &common, &by_axis[k]->shape);
    first = count++ ? first : k;
    last = k;
  }
  int place = last - first + 1 == count ? first : 0;
  for (int k = 0; k < rank; k++) {
    if (k == place) fr_add_dims(b, &at.shape, &common, 0, common.rank);
    if (by_axis[k] || b->status != FR_OK) continue;
    fr_add_dim(b, &at.shape, x->shape.dim[k]);
    at.map[k] = fr_axis(at.shape.rank - 1, x->shape.dim[k]);
  }
  count = 0;
  for (int k = 0; k < rank; k++) {
    if (!by_axis[k]) continue;
    fr_value index = fr_wrap_indices(b, by_axis[k], x->shape.dim[k]);
    for (int after = place + common.rank; after < at.shape.rank; after++)
      index = fr_insert_axis(b, index, index->shape.rank);
    at.indices[count++] = index;
  }
  return at;
}

fr_aten_places fr_aten_places_of(fr_builder *b, fr_value x, fr_aten_value indices) {
  fr_value by_axis[FR_MAX_RANK] = {0};
  if (indices.kind != FR_ATEN_LIST) fr_reject(b, FR_INVALID, "the indices must be a list");
  for (int i = 0, axis = 0; b->status == FR_OK && i < indices.count; i++) {
    fr_value index =
        indices.items[i].kind == FR_ATEN_NONE ? NULL : fr_aten_read(b, indices.items[i]);
    bool is_mask = index && (index->dtype == FR_BOOL || index->dtype == FR_U8);
    int covered = is_mask ? index->shape.rank : 1;
    if (covered == 0) fr_reject(b, FR_UNSUPPORTED, "a mask of rank 0 is not supported");
    if (axis + covered > x->shape.rank) fr_reject(b, FR_INVALID, "there are too many indices");
    if (is_mask) index = fr_nonzero(b, index);
    for (int k = 0; k < covered && b->status == FR_OK; k++)
      by_axis[axis++] = is_mask ? fr_pick(b, index, 0, fr_size(b, k)) : index;
  }
  return fr_aten_places_at(b, x, by_axis);
}

void fr_aten_clamp_places(fr_builder *b, fr_value x, fr_aten_places *at) {
  for (int k = 0, i = 0; k < x->shape.rank && b->status == FR_OK; k++) {
    if (at->map[k]) continue;
    fr_value index = fr_min(b, at->indices[i], fr_size_scalar(b, fr_minus(x->shape.dim[k], 1)));
    at->indices[i++] = fr_with_number(b, FR_MAX, index, 0);
  }
}
