// split_reductions.c: a large reduction over its operand's outermost axis has too few rows to share
// between threads, or strides through memory. It becomes two: blocks of that axis are reduced side
// by side, in one sweep through memory, and then the little that is left. Sums are reordered.
#include "passes/split_for_gpu.h"

enum { FEWEST_ELEMENTS = 1 << 16, BLOCK_ELEMENTS = 1 << 15, SHORTEST_BLOCK = 16 };

// The greatest divisor of `size` up to `most`.
static int64_t block_length(int64_t size, int64_t most) {
  while (most > 1 && size % most != 0) most--;
  return most;
}

fr_value fr_split_reductions(fr_rewriter *r, fr_value old) {
  if (r->machine->gpu) return fr_split_for_gpu(r, old);
  if (old->op != FR_REDUCE || old->dtype != fr_compute_dtype(old->dtype)) return NULL;
  fr_builder *b = r->b;
  fr_value x = fr_new(r, old->in[0]);
  int outermost = 0;
  while (outermost < x->shape.rank && fr_is(x->shape.dim[outermost], 1)) outermost++;
  int64_t count = fr_static_count(&x->shape);
  if (!fr_has_axis(old->is.axes, outermost) || count < FEWEST_ELEMENTS ||
      x->shape.rank == FR_MAX_RANK)
    return NULL;
  int64_t size = x->shape.dim[outermost]->constant, most = BLOCK_ELEMENTS / (count / size);
  int64_t length =
      block_length(size, most < 4 * (int64_t)SHORTEST_BLOCK ? 4 * (int64_t)SHORTEST_BLOCK : most);
  if (length < SHORTEST_BLOCK || length == size) return NULL;

  fr_shape blocks = {2, {fr_size(b, size / length), fr_size(b, length)}}, partial = x->shape;
  for (int k = outermost + 1; k < x->shape.rank; k++) fr_add_dim(b, &blocks, x->shape.dim[k]);
  partial.dim[outermost] = blocks.dim[0];
  fr_value sums = fr_reduce(b, fr_reshape(b, x, &blocks), fr_only_axis(1), old->is.combine);
  return fr_reduce(b, fr_reshape(b, sums, &partial), old->is.axes, old->is.combine);
}
