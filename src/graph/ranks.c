// ranks.c: a rank's number and the size of its job are state, which the runtime fills in.
#include "graph/ranks.h"

#include <string.h>

// What sizes alone decide is known on every device.
fr_value fr_transfer(fr_builder *b, fr_value x, int device) {
  if (x->op == FR_IOTA || x->elements) return x;
  return fr_emit(b, &(fr_node){FR_TRANSFER, x->dtype, x->shape, 1, &x, .is.index = device});
}

static fr_expr read_fact(fr_builder *b, fr_state_start start, const char *name, int64_t least) {
  FR_EACH (update, &b->updates)
    if (update->state && update->state->start == start && strcmp(update->state->name, name) != 0)
      fr_reject(b, FR_UNSUPPORTED, "a model may use only one process group");
  fr_state state = {name, FR_U64, .start = start};
  fr_value fact = fr_cast(b, fr_read_state(b, FR_COPY(b->arena, fr_state, &state, 1)), FR_I64);
  return fr_read_size(b, fact, least, INT32_MAX);
}

fr_expr fr_own_rank(fr_builder *b, const char *group) {
  return read_fact(b, FR_STARTS_AS_RANK, fr_format(b->arena, "rank in group %s", group), 0);
}

fr_expr fr_rank_count(fr_builder *b, const char *group) {
  return read_fact(b, FR_STARTS_AS_RANKS, fr_format(b->arena, "size of group %s", group), 1);
}

fr_value fr_exchange(fr_builder *b, fr_value x, fr_traffic traffic, const fr_shape *shape) {
  fr_shape rows = {2, {traffic.ranks, fr_size(b, FR_TRAFFIC_COLUMNS)}};
  fr_expr column = fr_axis(1, rows.dim[1]);
  fr_expr count = fr_choose(fr_at_least(column, 2), traffic.received, traffic.sent);
  fr_value table = fr_iota(b, &rows, fr_choose(fr_at_least(column, 1), count, traffic.start));
  fr_require_sizes(b, shape);
  return fr_emit(b, &(fr_node){FR_EXCHANGE, x->dtype, *shape, 2, .in = (fr_value[]){x, table}});
}
