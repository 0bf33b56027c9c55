// collectives.c: each collective is a pattern of traffic.
#include "ops/collectives.h"

fr_value fr_all_gather(fr_builder *b, fr_value x, fr_expr ranks) {
  fr_expr count = fr_shape_count(b->pool, &x->shape);
  fr_shape shape = {1, {ranks}};
  fr_add_dims(b, &shape, &x->shape, 0, x->shape.rank);
  return fr_exchange(b, x, (fr_traffic){ranks, fr_size(b, 0), count, count}, &shape);
}

fr_value fr_all_to_all(fr_builder *b, fr_value x) {
  fr_expr ranks = fr_dim(b, x, 0), part = fr_size_of_axes(b->pool, &x->shape, 1, x->shape.rank);
  fr_traffic traffic = {ranks, fr_times(fr_axis(0, ranks), part), part, part};
  return fr_exchange(b, x, traffic, &x->shape);
}

fr_value fr_all_to_all_uneven(fr_builder *b, fr_value x, fr_sizes sent, fr_sizes received) {
  if (sent.count != received.count || sent.count == 0)
    return fr_reject(b, FR_INVALID, "it sends %d parts and receives %d", sent.count,
                     received.count);
  fr_expr zero = fr_size(b, 0), row = fr_size_of_axes(b->pool, &x->shape, 1, x->shape.rank),
          rows = zero;
  fr_traffic traffic = {fr_size(b, sent.count), zero, zero, zero};
  fr_shape shape = x->shape;
  shape.dim[0] = zero;
  for (int peer = 0; peer < sent.count && b->status == FR_OK; peer++) {
    fr_expr each = fr_times(fr_equal(fr_axis(0, traffic.ranks), peer), row);
    fr_require_sizes(b, &(fr_shape){2, {sent.at[peer], received.at[peer]}});
    traffic.start = fr_plus(traffic.start, fr_times(each, rows));
    traffic.sent = fr_plus(traffic.sent, fr_times(each, sent.at[peer]));
    traffic.received = fr_plus(traffic.received, fr_times(each, received.at[peer]));
    rows = fr_plus(rows, sent.at[peer]);
    shape.dim[0] = fr_plus(shape.dim[0], received.at[peer]);
  }
  fr_expr length = fr_dim(b, x, 0);
  fr_require(b, fr_equal(rows, length), "the parts come to {} rows, not {}", rows, length);
  return fr_exchange(b, x, traffic, &shape);
}

fr_value fr_broadcast_from(fr_builder *b, fr_value x, fr_expr source, fr_expr rank, fr_expr ranks) {
  fr_require(b, fr_least(fr_nonneg(source), fr_at_least(ranks, fr_plus(source, 1))),
             "the source is rank {}, but there are {}", source, ranks);
  fr_expr count = fr_shape_count(b->pool, &x->shape),
          is_source = fr_equal(fr_axis(0, ranks), source);
  fr_expr sent = fr_choose(fr_equal(rank, source), count, fr_minus(is_source, 1));
  fr_traffic traffic = {ranks, fr_size(b, 0), sent, fr_times(is_source, count)};
  return fr_exchange(b, x, traffic, &x->shape);
}
