// adaptive_pooling.c: a reduction over a view in which every window is as long as the longest. A
// shorter one repeats its last element.
#include "ops/adaptive_pooling.h"

#include "ops/arithmetic.h"
#include "ops/reductions.h"

typedef struct {
  fr_value elements; // [leading..., outputs..., window...]
  fr_axes inside;    // the window's axes
  fr_expr is_new;    // the condition that an element is no repeat
  fr_expr position;  // of an element among the pooled axes
} windows;

static windows windows_of(fr_builder *b, fr_value x, fr_sizes sizes) {
  int rank = x->shape.rank, first = rank - sizes.count;
  windows all = {b->poison, fr_axis_range(rank, rank + sizes.count), fr_size(b, 1), fr_size(b, 0)};
  if (!fr_need_rank(b, x, sizes.count, FR_MAX_RANK - sizes.count, "the input")) return all;
  fr_shape shape = x->shape;
  fr_expr map[FR_MAX_RANK];
  fr_identity_index(&shape, map);
  for (int k = first; k < rank; k++) {
    fr_expr n = x->shape.dim[k], outputs = fr_checked_size(b, sizes.at[k - first]);
    fr_expr m = fr_greatest(outputs, 1), i = fr_axis(k, outputs);
    bool is_even = fr_times(fr_over(n, m), m) == n;
    fr_expr longest = is_even ? fr_over(n, m) : fr_plus(fr_over_up(n, m), 1);
    fr_expr start = is_even ? fr_times(i, longest) : fr_over(fr_times(i, n), m);
    shape.dim[k] = outputs;
    map[k] = fr_plus(start, fr_axis(shape.rank, longest));
    fr_add_dim(b, &shape, longest);
    if (!is_even) {
      fr_expr last = fr_minus(fr_over_up(fr_times(fr_plus(i, 1), n), m), 1);
      all.is_new = fr_times(all.is_new, fr_at_least(last, map[k]));
      map[k] = fr_greatest(fr_least(fr_least(map[k], last), fr_minus(n, 1)), 0);
    }
    all.position = fr_plus(fr_times(all.position, n), map[k]);
  }
  all.elements = fr_view(b, x, &shape, map);
  return all;
}

fr_value fr_adaptive_average_pool(fr_builder *b, fr_value x, fr_sizes sizes) {
  bool is_global = sizes.count <= x->shape.rank;
  for (int i = 0; i < sizes.count; i++) is_global &= fr_is(sizes.at[i], 1);
  if (is_global) return fr_mean(b, x, fr_axis_range(x->shape.rank - sizes.count, x->shape.rank));
  windows all = windows_of(b, x, sizes);
  if (fr_is(all.is_new, 1))
    return fr_drop_axes(b, fr_mean(b, all.elements, all.inside), all.inside);
  fr_shape plane = all.elements->shape;
  for (int k = 0; k < x->shape.rank - sizes.count; k++) plane.dim[k] = fr_size(b, 1);
  fr_value is_new = fr_cast(b, fr_iota(b, &plane, all.is_new), FR_BOOL);
  fr_value counts = fr_sum(b, fr_cast(b, is_new, x->dtype), all.inside);
  fr_value sums = fr_sum(b, fr_keep_where(b, is_new, all.elements, 0), all.inside);
  return fr_drop_axes(b, fr_div(b, sums, counts), all.inside);
}

fr_value fr_adaptive_max_pool(fr_builder *b, fr_value x, fr_sizes sizes, fr_value *positions) {
  windows all = windows_of(b, x, sizes);
  fr_value top = fr_maximum(b, all.elements, all.inside), is_top = fr_eq(b, all.elements, top);
  is_top = fr_or(b, is_top, fr_is_nan(b, all.elements));
  fr_value places = fr_iota(b, &all.elements->shape, all.position);
  places = fr_minimum(b, fr_keep_where(b, is_top, places, FR_MAX_SIZE), all.inside);
  *positions = fr_drop_axes(b, places, all.inside);
  return fr_drop_axes(b, top, all.inside);
}
