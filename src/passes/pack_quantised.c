// pack_quantised.c: stores codes in words, and each scale once, both in the order of panels. That
// is exact, except that weights are no longer rounded to a float narrower than f32. With a
// precision of i8, the left operand is quantised block by block too, which rounds it.
#include "passes/pack_quantised.h"

#include "base/integer.h"
#include "graph/packed.h"
#include "graph/views.h"
#include "passes/narrow_weights.h"
#include "passes/products.h"
#include "passes/quantised_weights.h"

enum { FEWEST_WEIGHTS = 1 << 10, LONGEST_BLOCK = 32, SHORTEST_BLOCK = 16 };

// Of matrices [batch..., depth, columns]. Without a panel, the depth is the last axis.
typedef struct {
  fr_builder *b;
  int depth_axis, panel;
  int64_t depth; // a whole number of blocks
} layout;

// The longest runs along the axis in which `x` stays the same: all of it, or a power of two.
static int64_t level_run(fr_value x, int axis) {
  int64_t size = x->shape.dim[axis]->constant, run = 1;
  if (fr_is_level(x, axis, size)) return FR_MAX_SIZE;
  for (int64_t longer = 2; longer < size; longer *= 2)
    if (fr_is_level(x, axis, longer)) run = longer;
  return run;
}

static fr_value first_of_runs(fr_builder *b, fr_value x, int axis, int64_t run) {
  return fr_slice(b, x, axis, fr_size(b, 0), fr_over_up(x->shape.dim[axis], run), fr_size(b, run));
}

// A scale, a zero or a minimum, stored once for each run, and read as if it were in panels.
static fr_value pack_part(const layout *l, fr_value x, fr_dtype storage) {
  fr_builder *b = l->b;
  int axis = l->depth_axis;
  int64_t down = fr_min64(level_run(x, axis), l->depth), across = 1;
  if (l->panel) across = fr_min64(level_run(x, axis + 1), l->panel & -l->panel);
  fr_value kept = first_of_runs(b, x, axis, down);
  kept = fr_padded_to(b, kept, axis, fr_size(b, fr_ceil_div(l->depth, down)));
  if (l->panel)
    kept = fr_in_panels(b, first_of_runs(b, kept, axis + 1, across), l->panel / (int)across);
  kept = fr_cast(b, fr_copy(b, fr_cast(b, kept, storage)), x->dtype);
  fr_shape shape = kept->shape;
  fr_expr map[FR_MAX_RANK];
  axis += l->panel != 0;
  shape.dim[axis] = fr_size(b, l->depth);
  if (l->panel) shape.dim[axis + 1] = fr_size(b, l->panel);
  fr_identity_index(&shape, map);
  map[axis] = fr_over(map[axis], down);
  if (l->panel) map[axis + 1] = fr_over(map[axis + 1], across);
  return fr_view(b, kept, &shape, map);
}

static int block_for(const fr_quantised_weights *w, int axis) {
  fr_value parts[] = {w->zero, w->scale, w->minimum};
  int64_t run = LONGEST_BLOCK;
  for (size_t i = 0; i < FR_COUNT(parts); i++)
    if (parts[i]) run = fr_min64(run, level_run(parts[i], axis));
  return run == SHORTEST_BLOCK ? SHORTEST_BLOCK : LONGEST_BLOCK;
}

static fr_packed pack_weights(fr_builder *b, const fr_quantised_weights *w, int axis, int panel) {
  fr_packed p = {.code = w->code, .axis = axis + (panel != 0), .block = block_for(w, axis)};
  layout l = {b, axis, panel, fr_round_up(w->codes->shape.dim[axis]->constant, p.block)};
  fr_value codes = fr_padded_to(b, w->codes, axis, fr_size(b, l.depth));
  fr_pack_codes(b, panel ? fr_in_panels(b, codes, panel) : codes, &p);
  double zero;
  if (w->zero && fr_is_splat(w->zero, &zero))
    p.zero = fr_broadcast(b, fr_number(b, FR_I32, zero), &p.words->shape);
  else if (w->zero)
    p.zero = pack_part(&l, w->zero, FR_U8);
  if (w->scale) p.scale = pack_part(&l, w->scale, fr_lossless_storage(w->scale));
  if (w->minimum) p.minimum = pack_part(&l, w->minimum, fr_lossless_storage(w->minimum));
  return p;
}

// Parts that vary within a block are stored for each step of the depth, which must still pay.
static bool is_compact(const fr_quantised_weights *w, int axis, int other_axis) {
  enum { FEWEST_REPEATS = 8 };
  fr_value parts[] = {w->zero, w->scale, w->minimum};
  for (size_t i = 0; i < FR_COUNT(parts); i++)
    if (parts[i] && level_run(parts[i], axis) < FEWEST_REPEATS &&
        (other_axis < 0 || level_run(parts[i], other_axis) < FEWEST_REPEATS))
      return false;
  return true;
}

static bool read_matrices(fr_builder *b, fr_value y, fr_quantised_weights *w) {
  int axis = y->shape.rank - 2;
  return y->is_fixed && y->shape.rank + 3 <= FR_MAX_RANK &&
         fr_static_count(&y->shape) >= FEWEST_WEIGHTS &&
         y->shape.dim[axis]->constant >= SHORTEST_BLOCK &&
         fr_without_repeats(b, y, fr_only_axis(axis) - 1) == y &&
         fr_read_quantised_weights(b, y, w) && is_compact(w, axis, axis + 1);
}

static bool read_right_operand(fr_rewriter *r, fr_value matmul, fr_quantised_weights *w) {
  fr_value x = matmul->in[0];
  fr_expr_pool *pool = r->b->pool;
  // The windows of a convolution come in runs that take no notice of blocks.
  bool has_windows = x->op == FR_VIEW && fr_likely(fr_shape_count(pool, &x->shape)) >
                                             fr_likely(fr_shape_count(pool, &x->in[0]->shape));
  // A GPU's matrix unit does more for narrow floats than packing would.
  fr_dtype dtype = r->machine->gpu ? matmul->dtype : fr_compute_dtype(matmul->dtype);
  return dtype == FR_F32 && !matmul->is.panel && !matmul->is.dot && !matmul->is_fixed &&
         !has_windows && read_matrices(r->b, fr_new(r, matmul->in[1]), w);
}

// It suits any number of rows, so that functions share their weights.
static int panel_for(const fr_machine *machine, fr_value matrices) {
  int64_t columns = matrices->shape.dim[matrices->shape.rank - 1]->constant;
  fr_tile tile = fr_choose_tile(machine, FR_I32, 0, columns, 0);
  return tile.vectors * tile.lanes;
}

// What holds each of the left operand's codes for a dot with these weights, or 0 to stay in floats.
static fr_dtype left_code(const fr_machine *machine, const fr_packed *weights) {
  if (machine->precision != FR_I8 || !fr_has_level_blocks(weights)) return 0;
  if (machine->multiplies_bytes) return FR_I8;
  if (!fr_multiplies_nibbles(machine)) return 0;
  return weights->code == FR_U8 ? FR_I16 : FR_I8;
}

// Rounds each block of a row to the multiples of 1/127 of its greatest magnitude.
static fr_packed pack_rows(fr_builder *b, fr_value x, fr_dtype code, int block) {
  fr_packed p = {.code = code, .axis = x->shape.rank - 1, .block = block};
  fr_shape blocks = x->shape;
  blocks.dim[p.axis] = fr_over(blocks.dim[p.axis], block);
  fr_add_dim(b, &blocks, fr_size(b, block));
  fr_value greatest =
      fr_reduce(b, fr_abs(b, fr_reshape(b, x, &blocks)), fr_only_axis(p.axis + 1), FR_COMBINE_MAX);
  fr_value scale = fr_copy(b, fr_div(b, greatest, fr_number(b, FR_F32, INT8_MAX)));
  p.scale = fr_reshape(b, fr_broadcast(b, scale, &blocks), &x->shape);
  fr_value codes = fr_cast(b, fr_unary(b, FR_ROUND, fr_div(b, x, p.scale)), FR_I8);
  fr_pack_codes(b, fr_cast(b, codes, FR_I32), &p);
  return p;
}

// A GPU takes no panels, and reads along the depth.
static fr_value multiply_on_gpu(fr_rewriter *r, fr_value old) {
  fr_builder *b = r->b;
  int last = old->shape.rank - 1;
  fr_value lines = fr_move_axis(b, fr_new(r, old->in[1]), -1, -2);
  fr_quantised_weights w;
  if (!fr_read_quantised_weights(b, lines, &w) || !is_compact(&w, last, -1)) return NULL;
  fr_packed p = pack_weights(b, &w, last, 0);
  lines = fr_slice(b, fr_unpack(b, &p), last, fr_size(b, 0), lines->shape.dim[last], fr_size(b, 1));
  return fr_rebuild(r, old, (fr_value[]){fr_new(r, old->in[0]), fr_move_axis(b, lines, -1, -2)});
}

fr_value fr_pack_quantised_matmul(fr_rewriter *r, fr_value old) {
  fr_builder *b = r->b;
  fr_quantised_weights w;
  if (!read_right_operand(r, old, &w)) return NULL;
  if (r->machine->gpu) return multiply_on_gpu(r, old);
  int last = old->shape.rank - 1, panel = panel_for(r->machine, w.codes);
  fr_packed right = pack_weights(b, &w, last - 1, panel);
  if (b->status != FR_OK) return b->poison;
  fr_value x = fr_cast(b, fr_new(r, old->in[0]), FR_F32);
  x = fr_padded_to(b, x, last, right.words->shape.dim[last]);
  fr_value operands[3] = {NULL, fr_unpack(b, &right)};
  fr_dtype code = left_code(r->machine, &right);
  if (code) {
    fr_packed left = pack_rows(b, x, code, right.block);
    operands[0] = fr_unpack(b, &left);
    operands[2] = fr_sum_codes(b, &left);
  } else {
    operands[0] = fr_has_whole_rows(x) ? x : fr_copy(b, x);
  }
  fr_node product = {FR_MATMUL, FR_F32, old->shape, code ? 3 : 2, operands, .is.panel = panel};
  return fr_cast(b, fr_emit(b, &product), old->dtype);
}

static fr_value unpacked_table(fr_rewriter *r, fr_value table, bool is_tied) {
  fr_builder *b = r->b;
  fr_quantised_weights w;
  fr_expr row = fr_axis(0, table->shape.dim[0]), column = fr_axis(1, table->shape.dim[1]);
  if (is_tied && !r->machine->gpu && read_matrices(b, fr_move_axis(b, table, 0, 1), &w)) {
    int panel = panel_for(r->machine, w.codes);
    fr_packed p = pack_weights(b, &w, 0, panel);
    return fr_view(b, fr_unpack(b, &p), &table->shape,
                   (fr_expr[]){fr_over(row, panel), column, fr_modulo(row, panel)});
  }
  if (fr_static_count(&table->shape) < FEWEST_WEIGHTS ||
      table->shape.dim[1]->constant < SHORTEST_BLOCK || !fr_read_quantised_weights(b, table, &w) ||
      !is_compact(&w, 1, -1))
    return NULL;
  fr_packed p = pack_weights(b, &w, 1, 0);
  return fr_view(b, fr_unpack(b, &p), &table->shape, (fr_expr[]){row, column});
}

fr_value fr_pack_quantised_gather(fr_rewriter *r, fr_value old) {
  fr_builder *b = r->b;
  fr_value table = fr_new(r, old->in[0]);
  bool may_shrink = fr_is_float(old->dtype) || fr_value_bits(old->dtype) < 8;
  if (!table->is_fixed || table->shape.rank != 2 || !may_shrink || old->is_fixed) return NULL;
  fr_value *operands = FR_NEW(b->arena, fr_value, old->input_count);
  operands[0] = unpacked_table(r, table, fr_tied_matmul(r, old->in[0]) != NULL);
  if (!operands[0]) return NULL;
  for (int i = 1; i < old->input_count; i++) operands[i] = fr_new(r, old->in[i]);
  fr_node gather = {FR_GATHER, FR_F32, old->shape, old->input_count, operands, .is = old->is};
  return fr_cast(b, fr_emit(b, &gather), old->dtype);
}
