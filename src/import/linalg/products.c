// products.c: tells each loop's role from which of the three maps have it. Every function here
// gives the sums in the shape of the space, with size 1 for the summed loops.
#include "import/linalg/products.h"

#include "import/linalg/combiners.h"
#include "ops/reductions.h"
#include "ops/views.h"

// ---- Convolutions

typedef struct {
  int rank;
  fr_axes place[FR_MAX_SPATIAL], tap[FR_MAX_SPATIAL]; // one loop each
  fr_conv_geometry geometry;
  // The image as if the loop over places ran along the whole of each spatial axis.
  fr_mapped image;
  fr_shape image_space;
} sliding;

static bool is_one_loop(fr_axes loops) { return loops && !(loops & (loops - 1)); }

static int64_t step_along(fr_builder *b, fr_expr formula, fr_axes loop) {
  fr_expr slope = fr_slope(formula, fr_loop_variable(b, __builtin_ctz(loop)));
  bool is_step = slope && fr_is_constant(slope) && slope->constant <= INT32_MAX;
  return is_step ? slope->constant : 0;
}

// Takes the image's axis as a spatial one, if its formula is stride * place + dilation * tap.
static bool add_spatial_axis(fr_builder *b, sliding *s, int axis, fr_axes summed) {
  fr_expr formula = s->image.map[axis];
  fr_axes place = fr_axes_in(formula) & ~summed, tap = fr_axes_in(formula) & summed;
  if (s->rank == FR_MAX_SPATIAL || !is_one_loop(place) || !is_one_loop(tap) || formula->constant)
    return false;
  int k = s->rank++, loop = __builtin_ctz(place);
  s->place[k] = place;
  s->tap[k] = tap;
  s->geometry.stride[k] = step_along(b, formula, place);
  s->geometry.dilation[k] = step_along(b, formula, tap);
  s->geometry.before[k] = fr_size(b, 0);
  s->image.map[axis] = fr_loop_variable(b, loop);
  s->image_space.dim[loop] = s->image.tensor->shape.dim[axis];
  return s->geometry.stride[k] > 0 && s->geometry.dilation[k] > 0;
}

static bool find_sliding(fr_builder *b, sliding *s, fr_axes summed) {
  fr_axes seen = 0;
  for (int k = 0; k < s->image.tensor->shape.rank; k++) {
    fr_axes loops = fr_axes_in(s->image.map[k]);
    if (loops & seen) return false;
    seen |= loops;
    if (loops && !is_one_loop(loops) && !add_spatial_axis(b, s, k, summed)) return false;
  }
  return s->rank > 0;
}

static fr_expr count_points(fr_builder *b, const fr_shape *space, fr_axes loops) {
  fr_expr count = fr_size(b, 1);
  for (int loop = 0; loop < space->rank; loop++)
    if (fr_has_axis(loops, loop)) count = fr_times(count, space->dim[loop]);
  return count;
}

// Returns NULL if the product is no convolution of this image.
static fr_value convolve(fr_builder *b, const fr_shape *space, const fr_mapped *image,
                         const fr_mapped *filter, fr_axes summed) {
  sliding s = {.image = *image, .image_space = *space};
  if (!find_sliding(b, &s, summed)) return NULL;
  fr_axes in_image = fr_loops_of(image), in_filter = fr_loops_of(filter), places = 0, taps = 0;
  for (int k = 0; k < s.rank; k++) {
    places |= s.place[k];
    taps |= s.tap[k];
  }
  fr_axes batch = in_image & ~in_filter & ~places, groups = in_image & in_filter & ~summed;
  fr_axes channels = summed & ~taps, features = in_filter & ~in_image;
  fr_expr group_count = count_points(b, space, groups);
  if ((in_filter & places) || (summed & ~(in_image & in_filter)) || !fr_is_constant(group_count) ||
      group_count->constant < 1 || group_count->constant > INT32_MAX)
    return NULL;
  s.geometry.groups = (int)group_count->constant;

  enum { MOST_AXES = FR_MAX_SPATIAL + 3 };
  fr_axes of_image[MOST_AXES] = {batch}, of_filter[MOST_AXES], of_result[MOST_AXES] = {batch};
  for (int k = 0; k < s.rank; k++) {
    of_image[1 + k] = of_result[1 + k] = s.place[k];
    of_filter[k] = s.tap[k];
  }
  int last = s.rank + 1, count = s.rank + 3;
  of_image[last] = of_filter[last] = of_result[last] = groups;
  of_image[last + 1] = of_filter[last - 1] = channels;
  of_filter[last + 1] = of_result[last + 1] = features;
  fr_value x = fr_group_loops(b, &s.image_space, &s.image, of_image, count);
  x = fr_merge_axes(b, x, last, count);
  fr_value weights =
      fr_merge_axes(b, fr_group_loops(b, space, filter, of_filter, count), last, count);
  fr_value y = fr_conv(b, x, weights, &s.geometry, s.geometry.before);
  // The image may have room for more places than the output has.
  for (int k = 0; k < s.rank; k++)
    y = fr_span(b, y, 1 + k, fr_size(b, 0), count_points(b, space, s.place[k]));
  return fr_ungroup_loops(b, space, y, of_result, count);
}

// ---- Matmuls

static fr_value multiply(fr_builder *b, const fr_shape *space, const fr_mapped *x,
                         const fr_mapped *y, fr_axes summed) {
  fr_axes in_x = fr_loops_of(x) & ~summed, in_y = fr_loops_of(y) & ~summed;
  fr_axes groups[FR_MAX_RANK + 2];
  int batch = 0;
  for (int loop = 0; loop < space->rank; loop++)
    if (fr_has_axis(in_x & in_y, loop)) groups[batch++] = fr_only_axis(loop);
  fr_axes rows = in_x & ~in_y, columns = in_y & ~in_x;
  groups[batch] = rows;
  groups[batch + 1] = summed;
  fr_value left = fr_group_loops(b, space, x, groups, batch + 2);
  groups[batch] = summed;
  groups[batch + 1] = columns;
  fr_value right = fr_group_loops(b, space, y, groups, batch + 2);
  groups[batch] = rows;
  return fr_ungroup_loops(b, space, fr_matmul(b, left, right), groups, batch + 2);
}

// The loop along the output's last axis that only one factor has, or none.
static fr_axes column_loop(const fr_mapped *x, const fr_mapped *y, const fr_mapped *output) {
  fr_axes own = fr_loops_of(x) ^ fr_loops_of(y);
  for (int k = output->tensor->shape.rank - 1; k >= 0; k--)
    if (fr_axes_in(output->map[k]) & own) return fr_axes_in(output->map[k]);
  return 0;
}

static fr_value sum_products(fr_builder *b, const fr_lanes *lanes, const fr_mapped *x,
                             const fr_mapped *y, const fr_mapped *output, fr_axes summed) {
  fr_value sums = convolve(b, &lanes->space, x, y, summed);
  if (!sums) sums = convolve(b, &lanes->space, y, x, summed);
  if (sums) return sums;
  // Only where each factor has loops of its own does a matmul use an element more than once.
  fr_axes in_x = fr_loops_of(x), in_y = fr_loops_of(y);
  if ((in_x & ~in_y & ~summed) && (in_y & ~in_x & ~summed)) {
    bool is_swapped = column_loop(x, y, output) & in_x;
    return multiply(b, &lanes->space, is_swapped ? y : x, is_swapped ? x : y, summed);
  }
  fr_dtype wide = fr_compute_dtype(x->tensor->dtype);
  fr_value left = fr_cast(b, fr_read_mapped(b, lanes, x), wide);
  fr_value products = fr_mul(b, left, fr_cast(b, fr_read_mapped(b, lanes, y), wide));
  return fr_cast(b, fr_sum(b, fr_broadcast(b, products, &lanes->space), summed), x->tensor->dtype);
}

fr_value fr_add_products(fr_builder *b, const fr_lanes *lanes, const fr_mapped *x,
                         const fr_mapped *y, const fr_mapped *output) {
  if (fr_has_failed(b, (fr_value[]){x->tensor, y->tensor}, 2)) return b->poison;
  fr_axes summed = fr_axis_range(0, lanes->space.rank) & ~fr_loops_of(output);
  fr_value sums = sum_products(b, lanes, x, y, output, summed);
  fr_lanes kept = fr_without_loops(b, lanes, summed);
  return fr_combine_with_initial(b, FR_COMBINE_ADD, fr_write_mapped(b, &kept, output, sums),
                                 output->tensor);
}
