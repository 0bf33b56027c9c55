// pack_operands.c: lays operands out in the order that kernels read them. The right operand of a
// product is cut into panels as wide as the register tile, and any other weight that is read
// through a view is copied in the view's order. Copies of weights are fixed, so they cost nothing
// at run time. Exact.
#include "graph/views.h"
#include "passes/branch.h"
#include "passes/few_queries.h"
#include "passes/narrow_weights.h"
#include "passes/pack_quantised.h"
#include "passes/products.h"

static int panel_for(const fr_rewriter *r, fr_value product, int64_t columns) {
  int64_t rows = fr_size_if_known(product->shape.dim[product->shape.rank - 2]);
  // A row or two take several panels at once, so they do as well with those that suit many.
  if (product->op == FR_MATMUL && product->in[1]->is_fixed &&
      (rows <= 2 || fr_may_share_weights(r)))
    rows = 0;
  fr_tile tile = fr_choose_tile(r->machine, product->dtype, rows, columns, 0);
  return tile.vectors * tile.lanes;
}

// [batch..., k, n] to [batch..., ceil(n / panel), k, panel]
static fr_value pack(fr_builder *b, fr_value matrices, int panel, fr_dtype storage) {
  int batch_rank = matrices->shape.rank - 2;
  fr_value x = fr_without_repeats(b, matrices, fr_only_axis(batch_rank) - 1);
  fr_value panels = fr_copy(b, fr_cast(b, fr_in_panels(b, x, panel), storage));
  panels = fr_cast(b, panels, x->dtype);
  fr_shape shape = panels->shape;
  for (int k = 0; k < batch_rank; k++) shape.dim[k] = matrices->shape.dim[k];
  return fr_broadcast(b, panels, &shape);
}

static int matmul_panel(const fr_rewriter *r, fr_value matmul) {
  return panel_for(r, matmul, fr_size_if_known(matmul->shape.dim[matmul->shape.rank - 1]));
}

// A left operand is read once for each panel. If there are many, and its rows are scattered, as the
// heads of an attention are, gathering them first pays. Windows overlap, and stay where they are.
static fr_value with_whole_rows(fr_builder *b, fr_value x, fr_expr columns) {
  enum { FEWEST_COLUMNS = 256 };
  if (x->op != FR_VIEW || columns->low < FEWEST_COLUMNS ||
      fr_shape_count(b->pool, &x->shape) != fr_shape_count(b->pool, &x->in[0]->shape))
    return x;
  return fr_has_whole_rows(x) ? x : fr_copy(b, x);
}

// ---- Tied weights

// The constant matrix whose transpose `matmul` multiplies by, or NULL.
static fr_value transposed_weight(fr_value matmul) {
  fr_value y = matmul->in[1];
  if (matmul->is.panel || y->op != FR_VIEW || !fr_is_weight(y->in[0]->op)) return NULL;
  const fr_shape *table = &y->in[0]->shape;
  bool is_transpose = y->shape.rank == 2 && table->rank == 2 &&
                      y->is.map[0] == fr_axis(1, table->dim[0]) &&
                      y->is.map[1] == fr_axis(0, table->dim[1]) &&
                      y->shape.dim[0] == table->dim[1] && y->shape.dim[1] == table->dim[0];
  return is_transpose ? y->in[0] : NULL;
}

// An embedding table that an output layer also multiplies by is stored once, in panels, and looked
// up there.
static fr_value table_in_panels(fr_rewriter *r, fr_value table) {
  fr_value matmul = fr_tied_matmul(r, table);
  fr_value weight = matmul ? transposed_weight(matmul) : NULL;
  if (!weight || weight != table) return fr_new(r, table);
  int panel = matmul_panel(r, matmul);
  fr_value panels =
      pack(r->b, fr_move_axis(r->b, fr_new(r, table), 0, 1), panel, fr_weight_storage(r, matmul));
  fr_expr row = fr_axis(0, table->shape.dim[0]), column = fr_axis(1, table->shape.dim[1]);
  return fr_view(r->b, panels, &table->shape,
                 (fr_expr[]){fr_over(row, panel), column, fr_modulo(row, panel)});
}

// ---- Other weights

static fr_value in_reading_order(fr_builder *b, fr_value x) {
  if (x->op != FR_VIEW || !x->in[0]->is_fixed || fr_is_widened_copy(x->in[0]) ||
      x->in[0]->op == FR_COPY)
    return x;
  fr_value once = fr_without_repeats(b, x, ~(fr_axes)0);
  if (once->op != FR_VIEW || !once->is_fixed || fr_is_reshape(once) ||
      fr_static_count(&once->shape) > fr_static_count(&x->in[0]->shape))
    return x;
  return fr_broadcast(b, fr_copy(b, once), &x->shape);
}

// ---- Attention

// A few queries read the keys and values in place.
static fr_value attend(fr_rewriter *r, const fr_node *attention, bool has_few_queries) {
  fr_builder *b = r->b;
  fr_node node = *attention;
  fr_value *operands = FR_COPY(b->arena, fr_value, node.in, node.input_count);
  node.in = operands;
  if (!has_few_queries) {
    node.is.panel = panel_for(r, &node, fr_size_if_known(node.shape.dim[node.shape.rank - 1]));
    operands[FR_KEY] =
        pack(b, fr_move_axis(b, operands[FR_KEY], -1, -2), node.is.panel, node.dtype);
    operands[FR_VALUE] = pack(b, operands[FR_VALUE], node.is.panel, node.dtype);
  }
  for (int i = 0; i < node.input_count && !node.is_fixed; i++)
    operands[i] = in_reading_order(b, operands[i]);
  return fr_emit(b, &node);
}

fr_value fr_pack_operands(fr_rewriter *r, fr_value old) {
  fr_builder *b = r->b;
  fr_value quantised = old->op == FR_MATMUL   ? fr_pack_quantised_matmul(r, old)
                       : old->op == FR_GATHER ? fr_pack_quantised_gather(r, old)
                                              : NULL;
  if (quantised) return quantised;
  fr_node node = *old;
  fr_value *operands = FR_NEW(b->arena, fr_value, old->input_count);
  for (int i = 0; i < old->input_count; i++) operands[i] = fr_new(r, old->in[i]);
  node.in = operands;
  if (r->machine->gpu) {
    if (old->op == FR_MATMUL && !old->is.panel) {
      operands[1] = fr_gpu_right_operand(r, old);
      return fr_emit(b, &node);
    }
  } else if (old->op == FR_MATMUL && !old->is.panel) {
    node.is.panel = matmul_panel(r, old);
    operands[0] = with_whole_rows(b, operands[0], fr_dim(b, old, -1));
    operands[1] = pack(b, operands[1], node.is.panel, fr_weight_storage(r, old));
  } else if (old->op == FR_ATTENTION && !old->is.panel) {
    return fr_branch_on_sizes(r, fr_has_few_queries(&node), attend, &node);
  } else if (old->op == FR_GATHER && !old->is_fixed) {
    operands[0] = table_in_panels(r, old->in[0]);
  }
  for (int i = old->op == FR_GATHER; i < old->input_count && !old->is_fixed; i++)
    operands[i] = in_reading_order(b, operands[i]);
  return fr_emit(b, &node);
}
