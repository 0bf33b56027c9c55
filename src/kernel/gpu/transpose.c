// transpose.c: a map whose operands lie along one loop and whose result lies along another. A
// workgroup computes a square with its threads along the first, and turns it in shared memory, so
// that both reads and writes are of whole lines.
#include "kernel/gpu/generators.h"

enum { SIDE = 32, SHORTEST_SIDE = 8, LINES_AT_ONCE = FR_USUAL_THREADS / SIDE };

static int reads_along(const fr_domain *d, int loop) {
  int count = 0;
  for (int i = 1; i < d->accesses.count; i++) {
    fr_expr access = d->accesses.items[i];
    fr_expr step = fr_slope(access, fr_axis(loop, d->loops.dim[loop]));
    int others = 0;
    for (int k = 0; k < d->loops.rank; k++)
      others += k != loop && fr_mentions(access, fr_axis(k, d->loops.dim[k]));
    count += step && fr_is(step, 1) && others; // a mere vector stays in cache
  }
  return count;
}

// The loop that more reads lie along than along the last, or -1.
static int find_read_loop(const fr_domain *d) {
  int last = d->loops.rank - 1;
  if (last < 1 || fr_likely(d->loops.dim[last]) < SHORTEST_SIDE) return -1;
  for (int k = last - 1; k >= 0; k--)
    if (fr_likely(d->loops.dim[k]) >= SHORTEST_SIDE && reads_along(d, k) > reads_along(d, last))
      return k;
  return -1;
}

bool fr_gpu_transpose(fr_reader *r, const fr_rows *rows) {
  fr_gen *g = r->g;
  const fr_domain *d = &rows->domain;
  int read = find_read_loop(d), written = d->loops.rank - 1;
  if (read < 0) return false;
  fr_expr at[FR_MAX_RANK], index[FR_MAX_RANK];
  for (int k = 0; k <= written; k++)
    at[k] =
        fr_open_tasks(g, "task", fr_over_up(d->loops.dim[k], k == read || k == written ? SIDE : 1));
  fr_expr first_read = fr_times(at[read], SIDE), first_written = fr_times(at[written], SIDE);
  fr_expr thread = fr_open_threads(g, FR_USUAL_THREADS), along = fr_modulo(thread, SIDE);
  // The extra column puts the elements of a column in different banks.
  const fr_buffer *square = FR_SHARED(g, rows->out->dtype, SIDE, SIDE + 1);
  FR_FOR (g, step, fr_int(g->pool, SIDE / LINES_AT_ONCE)) {
    fr_expr line = fr_plus(fr_times(step, LINES_AT_ONCE), fr_over(thread, SIDE));
    at[read] = fr_clamped(g, fr_plus(first_read, along), d->loops.dim[read]);
    at[written] = fr_clamped(g, fr_plus(first_written, line), d->loops.dim[written]);
    for (int k = 0; k < d->rank; k++) index[k] = fr_at_index(d->index[k], at);
    fr_gen_store(g, square, (fr_expr[]){line, along}, fr_read(r, r->group->job.value, index));
  }
  fr_gen_barrier(g);
  fr_expr step = fr_gen_open_unrolled(g, "step", SIDE / LINES_AT_ONCE);
  fr_expr line = fr_plus(fr_times(step, LINES_AT_ONCE), fr_over(thread, SIDE));
  at[read] = fr_only_below(g, fr_plus(first_read, line), d->loops.dim[read]);
  at[written] = fr_only_below(g, fr_plus(first_written, along), d->loops.dim[written]);
  fr_gen_store(g, rows->out, at, fr_gen_load(g, square, (fr_expr[]){along, line}));
  return true;
}
