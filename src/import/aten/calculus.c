// calculus.c: derivatives and integrals of sampled functions.
#include "import/aten/arguments.h"
#include "ops/arithmetic.h"
#include "ops/reductions.h"
#include "ops/views.h"

// Along an axis, all elements but the last, or all but the first.
static fr_value neighbours(fr_builder *b, fr_value x, int axis, bool are_later) {
  fr_expr size = fr_dim(b, x, axis), count = fr_greatest(fr_minus(size, 1), 0);
  return fr_span(b, x, axis, are_later ? fr_minus(size, count) : fr_size(b, 0), count);
}

// later op earlier
static fr_value between(fr_builder *b, fr_op op, fr_value x, int axis) {
  fr_value later = neighbours(b, x, axis, true);
  return fr_binary(b, op, later, neighbours(b, x, axis, false));
}

// The gaps between the samples of y, from one gap for all or from their coordinates.
static fr_value gaps_of(fr_builder *b, fr_value spacing, fr_value y, int axis) {
  int rank = y->shape.rank;
  spacing = fr_cast(b, spacing, y->dtype);
  if (spacing->shape.rank == 0) {
    fr_shape line = fr_line_shape(b, rank, axis, fr_greatest(fr_minus(fr_dim(b, y, axis), 1), 0));
    return fr_broadcast(b, spacing, &line);
  }
  if (spacing->shape.rank == 1) spacing = fr_as_line(b, spacing, rank, axis);
  while (spacing->shape.rank < rank && b->status == FR_OK) spacing = fr_insert_axis(b, spacing, 0);
  return between(b, FR_SUB, spacing, axis);
}

// The variant says whether it gives the running integral.
static fr_value trapezoid(fr_builder *b, fr_aten_op *op) {
  fr_value y = fr_self(op);
  if (!fr_need_rank(b, y, 1, FR_MAX_RANK, "the samples")) return b->poison;
  int axis = fr_arg_axis(op, "dim", y->shape.rank);
  fr_value gaps = gaps_of(b, fr_arg_at(op, 1), y, axis);
  fr_value areas = fr_scale(b, fr_mul(b, between(b, FR_ADD, y, axis), gaps), 0.5);
  if (op->row->variant) return fr_scan(b, areas, axis, FR_COMBINE_ADD);
  return fr_drop_axes(b, fr_sum(b, areas, fr_only_axis(axis)), fr_only_axis(axis));
}

// The slope of the parabola through each sample and its neighbours. At the ends it is that of the
// last line, or of the last parabola.
static fr_value derivative(fr_builder *b, fr_value y, fr_value gaps, int axis, bool curves_ends) {
  fr_value slopes = fr_div(b, between(b, FR_SUB, y, axis), gaps), pieces[3];
  fr_value bends = between(b, FR_SUB, slopes, axis);
  bends = fr_div(b, bends, between(b, FR_ADD, gaps, axis));
  pieces[1] = fr_mul(b, bends, neighbours(b, gaps, axis, false));
  pieces[1] = fr_add(b, neighbours(b, slopes, axis, false), pieces[1]);
  for (int end = 0; end <= 2; end += 2) {
    fr_value edges[] = {slopes, gaps, bends};
    for (int i = 0; i < (curves_ends ? 3 : 1); i++) {
      fr_expr at = end ? fr_minus(fr_dim(b, edges[i], axis), 1) : fr_size(b, 0);
      edges[i] = fr_span(b, edges[i], axis, at, fr_size(b, 1));
    }
    pieces[end] = edges[0];
    if (curves_ends)
      pieces[end] = fr_binary(b, end ? FR_ADD : FR_SUB, edges[0], fr_mul(b, edges[1], edges[2]));
  }
  return fr_concat(b, pieces, 3, axis);
}

static fr_value gradient(fr_builder *b, fr_aten_op *op) {
  fr_value y = fr_self(op);
  int rank = y->shape.rank;
  fr_sizes axes = fr_has_arg(op, "dim") ? fr_normal_axes(b, fr_arg_sizes(op, "dim"), rank)
                                        : fr_first_axes(b, rank);
  fr_aten_value spacing = fr_arg(op, "spacing");
  bool is_list = spacing.kind == FR_ATEN_LIST, curves_ends = fr_arg_integer(op, "edge_order") == 2;
  if (is_list && spacing.count != axes.count)
    fr_reject(b, FR_INVALID, "it needs a spacing for each axis");
  for (int i = 0; i < axes.count && b->status == FR_OK; i++) {
    int axis = (int)fr_aten_known(op, "dim", axes.at[i]);
    fr_value gaps = gaps_of(b, fr_aten_read(b, is_list ? spacing.items[i] : spacing), y, axis);
    fr_aten_give(op, derivative(b, y, gaps, axis, curves_ends));
  }
  return NULL;
}

#define TO_FLOAT .promotion = FR_ATEN_TO_FLOAT

const fr_aten_row fr_aten_calculus[] = {
    {"trapezoid.x trapezoid.dx trapz.x trapz.dx", "*y, *x|dx=1, dim=-1", .lower = trapezoid,
     TO_FLOAT},
    {"cumulative_trapezoid.x cumulative_trapezoid.dx", "*y, *x|dx=1, dim=-1", .lower = trapezoid,
     .variant = true, TO_FLOAT},
    {"gradient.scalarint gradient.scalararray gradient.scalarrayint gradient.scalarrayarray "
     "gradient.tensorarrayint gradient.tensorarray",
     "*self, *spacing=1, dim?, edge_order=1", .lower = gradient, .gives_list = true, TO_FLOAT},
    {"gradient.array", "*self, dim, edge_order=1, spacing=1", .lower = gradient, .gives_list = true,
     TO_FLOAT},
    {0},
};
