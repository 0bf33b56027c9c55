// sink_views.c: chooses layouts. Every stored tensor is dense and row-major, so a layout is only a
// matter of where the transposes stand. This pass does each op in the order that its operand has in
// memory, and moves the view to its result: f(view(x)) = view(f(x)). From a convolution, which is
// channels-last, the transposes sink until they meet those of the next and cancel. Reshapes sink
// the same way below what follows a product or a reduction, which lets that fuse as an epilogue.
// Exact, but for the order of sums.
#include "graph/views.h"
#include "passes/products.h"

#include <math.h>

// Whether `x` is a product, a scan or a reduction, or is elementwise on one.
static bool follows_sum(const fr_rewriter *r, fr_value x) {
  return !x->is_fixed &&
         ((x->op >= FR_REDUCE && x->op <= FR_ATTENTION) || fr_map_get_pointer(&r->notes, x));
}

static fr_value emit(fr_rewriter *r, const fr_node *node) {
  fr_value result = fr_emit(r->b, node);
  for (int i = 0; fr_is_elementwise(result->op) && i < result->input_count; i++)
    if (follows_sum(r, result->in[i])) fr_map_put_pointer(r->b->arena, &r->notes, result, result);
  return result;
}

static bool varies_everywhere(fr_value x) {
  fr_axes varying = fr_varying_axes(x);
  for (int k = 0; k < x->shape.rank; k++)
    if (!fr_is(x->shape.dim[k], 1) && !fr_has_axis(varying, k)) return false;
  return true;
}

// The operand whose layout the op takes on, or NULL.
static fr_value leading_operand(const fr_rewriter *r, const fr_node *node) {
  fr_value leader = NULL;
  int64_t best = 0;
  for (int i = 0; i < node->input_count; i++) {
    fr_value x = node->in[i], source = x->op == FR_VIEW ? x->in[0] : x;
    if (source->is_fixed || source->op == FR_IOTA || !varies_everywhere(x)) continue;
    int64_t size = fr_likely(fr_shape_count(r->b->pool, &x->shape));
    // Among sums the later leads, as it is the one that can take this op as its epilogue.
    int64_t score = 1 + (size << 31) + (follows_sum(r, source) ? source->id : 0);
    if (score <= best) continue;
    best = score;
    leader = x;
  }
  return leader;
}

// Sorts a view's axes from the longest stride in memory to the shortest. Axes of size 1 stay put.
static bool order_by_stride(fr_builder *b, fr_value view, int *order) {
  fr_expr address = fr_view_address(view), index[FR_MAX_RANK];
  double stride[FR_MAX_RANK];
  int rank = view->shape.rank, places[FR_MAX_RANK], count = 0;
  for (int k = 0; k < rank; k++) index[k] = fr_size(b, 0);
  fr_expr start = fr_at_index(address, index);
  for (int k = 0; k < rank; k++) {
    order[k] = k;
    if (fr_is(view->shape.dim[k], 1)) continue;
    index[k] = fr_minus(view->shape.dim[k], 1);
    fr_expr distance = fr_minus(fr_at_index(address, index), start);
    int64_t length = fr_likely(distance) + fr_likely(fr_times(distance, -1));
    stride[k] = (double)length / fmax((double)fr_likely(index[k]), 1);
    index[k] = fr_size(b, 0);
    places[count++] = k;
  }
  bool is_reordered = false;
  for (int i = 1; i < count; i++) {
    for (int j = i; j > 0 && stride[order[places[j - 1]]] < stride[order[places[j]]]; j--) {
      int inner = order[places[j - 1]];
      order[places[j - 1]] = order[places[j]];
      order[places[j]] = inner;
      is_reordered = true;
    }
  }
  return is_reordered;
}

// reduce(reshape(x)) = reshape(reduce(x)), if the reduced axes are whole axes of x.
static fr_value reduce_before_reshape(fr_rewriter *r, const fr_node *node) {
  fr_value view = node->in[0], x = view->in[0];
  fr_axes axes = 0;
  for (int k = 0; k < x->shape.rank; k++) {
    fr_axes used = fr_axes_in(view->is.map[k]);
    if ((used & node->is.axes) && (used & ~node->is.axes)) return NULL;
    if (used & node->is.axes) axes |= fr_only_axis(k);
  }
  fr_value reduced = fr_reduce(r->b, x, axes, node->is.combine);
  fr_expr_pool *pool = r->b->pool;
  if (fr_shape_count(pool, &reduced->shape) != fr_shape_count(pool, &node->shape)) return NULL;
  return fr_reshape(r->b, reduced, &node->shape);
}

static fr_value sink_reshape(fr_rewriter *r, const fr_node *node, fr_value leader) {
  if (!fr_is_reshape(leader) || !follows_sum(r, leader->in[0])) return emit(r, node);
  fr_value sunk = node->op == FR_REDUCE ? reduce_before_reshape(r, node) : NULL;
  if (sunk || !fr_is_elementwise(node->op)) return sunk ? sunk : emit(r, node);
  fr_value operands[3];
  fr_node moved = *node;
  moved.shape = leader->in[0]->shape;
  moved.in = operands;
  for (int i = 0; i < node->input_count; i++)
    operands[i] =
        node->in[i] == leader ? leader->in[0] : fr_reshape(r->b, node->in[i], &moved.shape);
  return fr_reshape(r->b, emit(r, &moved), &node->shape);
}

static fr_value sink_transpose(fr_rewriter *r, const fr_node *node, fr_value leader,
                               const int *order) {
  fr_value *operands = FR_COPY(r->b->arena, fr_value, node->in, node->input_count);
  for (int i = 0; i < (node->op == FR_PAD ? 1 : node->input_count); i++)
    operands[i] = fr_transpose(r->b, operands[i], order);
  fr_node moved = *node;
  fr_expr before[FR_MAX_RANK];
  int back[FR_MAX_RANK];
  moved.in = operands;
  moved.is.axes = 0;
  if (node->op == FR_PAD) moved.is.before = before;
  for (int k = 0; k < node->shape.rank; k++) {
    back[order[k]] = k;
    moved.shape.dim[k] = node->shape.dim[order[k]];
    if (node->op == FR_PAD) before[k] = node->is.before[order[k]];
    if (fr_has_axis(node->is.axes, order[k])) moved.is.axes |= fr_only_axis(k);
  }
  if (node->op == FR_CONCAT || node->op == FR_SCAN) moved.is.axis = back[node->is.axis];
  return fr_transpose(r->b, sink_reshape(r, &moved, fr_transpose(r->b, leader, order)), back);
}

// The view's shape with each axis split where the view divides its index, as it does where channels
// that lie apart in memory were flattened together. `from` gets the axis that each comes from.
static fr_shape refined_shape(fr_builder *b, fr_value view, int *from) {
  fr_expr address = fr_view_address(view);
  fr_shape refined = {0};
  for (int k = 0; k < view->shape.rank; k++) {
    fr_expr size = view->shape.dim[k], run = fr_even_run(&address, 1, fr_axis(k, size));
    bool splits = run != size && refined.rank + view->shape.rank - k < FR_MAX_RANK;
    for (int part = splits; part >= 0; part--) {
      from[refined.rank] = k;
      fr_add_dim(b, &refined, part ? fr_over(size, run) : splits ? run : size);
    }
  }
  return refined;
}

static fr_value sink(fr_rewriter *r, const fr_node *node, fr_value leader) {
  int order[FR_MAX_RANK];
  if (order_by_stride(r->b, leader, order)) return sink_transpose(r, node, leader, order);
  return sink_reshape(r, node, leader);
}

static fr_value sink_refined(fr_rewriter *r, const fr_node *node, fr_value leader) {
  int from[FR_MAX_RANK] = {0};
  fr_shape refined = refined_shape(r->b, leader, from);
  bool can_split = fr_is_elementwise(node->op) || node->op == FR_REDUCE;
  if (!can_split || refined.rank == leader->shape.rank) return sink(r, node, leader);
  fr_value operands[3];
  fr_node split = {node->op,          node->dtype, refined,
                   node->input_count, operands,    .is.combine = node->is.combine};
  for (int i = 0; i < node->input_count; i++) operands[i] = fr_reshape(r->b, node->in[i], &refined);
  for (int k = 0; k < refined.rank; k++) {
    if (!fr_has_axis(node->is.axes, from[k])) continue;
    split.is.axes |= fr_only_axis(k);
    split.shape.dim[k] = fr_size(r->b, 1);
  }
  leader = fr_reshape(r->b, leader, &refined);
  return fr_reshape(r->b, leader->op == FR_VIEW ? sink(r, &split, leader) : emit(r, &split),
                    &node->shape);
}

// A convolution asks for a copy to have its channels side by side, which they may be already.
static bool has_dense_channels(fr_value x) {
  if (x->op != FR_VIEW) return true;
  fr_expr channel = fr_axis(x->shape.rank - 1, x->shape.dim[x->shape.rank - 1]);
  fr_expr step = fr_is_constant(channel) ? NULL : fr_slope(fr_view_address(x), channel);
  return fr_is_reshape(x) || (step && fr_is(step, 1) && x->in[0]->op != FR_PAD);
}

// A gather that keeps each axis in its place, as resizing and sampling do, keeps the layout too.
static fr_value sink_through_gather(fr_rewriter *r, fr_value old) {
  fr_builder *b = r->b;
  fr_value x = fr_new(r, old->in[0]), by_axis[FR_MAX_RANK] = {0}, indices[FR_MAX_RANK] = {0};
  int rank = old->shape.rank, order[FR_MAX_RANK], back[FR_MAX_RANK];
  if (x->op != FR_VIEW || x->is_fixed || x->shape.rank != rank || !varies_everywhere(x) ||
      !order_by_stride(b, x, order))
    return NULL;
  fr_shape shape = old->shape;
  fr_expr index[FR_MAX_RANK], map[FR_MAX_RANK];
  for (int k = 0, next = 1; k < rank; k++) {
    if (old->is.map[k] && (fr_axes_in(old->is.map[k]) & ~fr_only_axis(k))) return NULL;
    if (!old->is.map[k]) by_axis[k] = fr_new(r, old->in[next++]);
    back[order[k]] = k;
    shape.dim[k] = old->shape.dim[order[k]];
    index[order[k]] = fr_axis(k, shape.dim[k]);
  }
  indices[0] = fr_transpose(b, x, order);
  for (int k = 0, next = 1; k < rank; k++) {
    map[k] = by_axis[order[k]] ? NULL : fr_at_index(old->is.map[order[k]], index);
    if (!map[k]) indices[next++] = fr_transpose(b, by_axis[order[k]], order);
  }
  fr_node moved = {FR_GATHER, old->dtype, shape, old->input_count, indices, .is.map = map};
  return fr_transpose(b, fr_emit(b, &moved), back);
}

fr_value fr_sink_views(fr_rewriter *r, fr_value old) {
  if (old->is_fixed || (r->machine->gpu && fr_is_widened_bytes(old))) return NULL;
  if (old->op == FR_COPY && old->shape.rank > 0)
    return has_dense_channels(fr_new(r, old->in[0])) ? fr_new(r, old->in[0]) : NULL;
  if (old->op == FR_GATHER) return sink_through_gather(r, old);
  bool takes_any_order = fr_is_elementwise(old->op) || old->op == FR_PAD || old->op == FR_CONCAT ||
                         old->op == FR_REDUCE || old->op == FR_SCAN;
  if (!takes_any_order) return NULL;
  fr_value *operands = FR_NEW(r->b->arena, fr_value, old->input_count);
  for (int i = 0; i < old->input_count; i++) operands[i] = fr_new(r, old->in[i]);
  fr_node node = *old;
  node.in = operands;
  fr_value leader = leading_operand(r, &node);
  if (!leader || leader->op != FR_VIEW || leader->shape.rank != node.shape.rank)
    return emit(r, &node);
  return sink_refined(r, &node, leader);
}
