// patch.c: declares and fills patches.
#include "kernel/patch.h"

#include "base/integer.h"

const fr_buffer *fr_gen_rows(fr_gen *g, fr_dtype dtype, fr_shape shape, int64_t row) {
  int64_t line = FR_CACHE_LINE / (int64_t)fr_dtype_size(dtype);
  shape.dim[shape.rank++] = fr_int(g->pool, (fr_ceil_div(row, line) | 1) * line);
  return fr_gen_buffer(g, FR_BUFFER_SCRATCH, dtype, &shape);
}

void fr_fill_patch(fr_reader *r, const fr_buffer *patch, fr_value x, const fr_expr *start,
                   fr_range channels, bool in_pairs) {
  fr_gen *g = r->g;
  int last = x->shape.rank - 1;
  fr_expr at[FR_MAX_RANK], source[FR_MAX_RANK];
  for (int k = 0; k < last; k++) {
    at[k] = fr_gen_open(g, FR_DO_LOOP, "i", patch->shape.dim[k], 1);
    source[k] = fr_least(fr_plus(start[k], at[k]), fr_minus(x->shape.dim[k], 1));
  }
  FR_VECTORS (g, c, fr_from_zero(channels.count), fr_sweep_width(r, channels.count, 4)) {
    at[last] = c.at;
    source[last] = fr_plus(channels.start, c.at);
    fr_reg value = fr_read_wide(r, x, source);
    source[last] = fr_plus(source[last], channels.count);
    if (in_pairs)
      value = fr_gen_op(g, FR_ADD, value, fr_gen_op_with(g, FR_SHL, fr_read(r, x, source), 16));
    fr_gen_store(g, patch, at, value);
  }
  for (int k = 0; k < last; k++) fr_gen_close(g);
}
