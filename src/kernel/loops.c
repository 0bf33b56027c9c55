// loops.c: pieces, vector sweeps, and the splitting and merging of loops.
#include "kernel/loops.h"

#include "base/integer.h"
#include "graph/prove.h"

fr_range fr_from_zero(fr_expr count) { return (fr_range){fr_int(count->pool, 0), count}; }

bool fr_fits_in(fr_expr extent, int64_t size) {
  return fr_proves(NULL, fr_minus(fr_int(extent->pool, size), extent));
}

fr_range fr_piece(fr_expr piece, int64_t size, fr_expr extent) {
  if (fr_fits_in(extent, size)) return (fr_range){fr_int(extent->pool, 0), extent};
  fr_expr start = fr_times(piece, size);
  return (fr_range){start, fr_least(fr_minus(extent, start), size)};
}

bool fr_sweep_next(fr_gen *g, fr_sweep *sweep) {
  enum { BEFORE, WHOLE, PARTIAL };
  fr_expr whole = fr_over(sweep->range.count, sweep->width);
  fr_expr rest = fr_modulo(sweep->range.count, sweep->width);
  if (sweep->part != BEFORE) fr_gen_close(g);
  if (sweep->part == WHOLE) fr_gen_close(g);
  if (sweep->part == BEFORE && !fr_is(whole, 0)) {
    fr_expr vector = fr_gen_open(g, FR_DO_LOOP, "v", whole, 1);
    fr_expr lane = fr_gen_open(g, FR_DO_LANES, "lane", fr_int(g->pool, sweep->width), sweep->width);
    sweep->at = fr_plus(sweep->range.start, fr_plus(fr_times(vector, sweep->width), lane));
    sweep->part = WHOLE;
    return true;
  }
  if (sweep->part == PARTIAL || fr_is(rest, 0)) return false;
  fr_expr lane = fr_gen_open(g, FR_DO_LANES, "lane", rest, sweep->width);
  sweep->at = fr_plus(sweep->range.start, fr_plus(fr_times(whole, sweep->width), lane));
  sweep->part = PARTIAL;
  sweep->is_partial = true;
  return true;
}

int fr_sweep_width(const fr_reader *r, fr_expr extent, int most_vectors) {
  if (r->is_plain) return 1;
  fr_dtype widest = FR_F32;
  FR_EACH (member, &r->group->members)
    if ((*member)->dtype == FR_F64) widest = FR_F64;
  int lanes = fr_vector_lanes(r->machine, widest), width = lanes * most_vectors;
  while (width > lanes && !fr_is(fr_modulo(extent, width), 0) && extent->low < 16 * (int64_t)width)
    width /= 2;
  while (width > 1 && extent->high <= width / 2) width /= 2;
  return width;
}

// ---- Domains

// Replaces `count` loops from `first` on by the loops `with`, which hold as many elements.
static void replace_loops(fr_expr_pool *pool, fr_domain *d, int first, int count,
                          const fr_shape *with) {
  fr_shape before = d->loops, replaced = {.rank = count};
  fr_axes was_reduced = d->reduced;
  int shift = with->rank - count;
  d->loops.rank += shift;
  d->reduced = 0;
  for (int k = 0; k < d->loops.rank; k++) {
    bool is_new = k >= first && k < first + with->rank;
    int from = k < first ? k : is_new ? first : k - shift;
    d->loops.dim[k] = is_new ? with->dim[k - first] : before.dim[from];
    if (fr_has_axis(was_reduced, from)) d->reduced |= fr_only_axis(k);
  }
  fr_expr now[FR_MAX_RANK], was[FR_MAX_RANK];
  fr_identity_index(&d->loops, now);
  for (int k = 0; k < before.rank; k++) {
    if (k < first || k >= first + count)
      was[k] = now[k < first ? k : k + shift];
    else
      replaced.dim[k - first] = before.dim[k];
  }
  fr_unflatten_index(&replaced, fr_flatten_index(pool, with, now + first), was + first);
  for (int k = 0; k < d->rank; k++) d->index[k] = fr_at_index(d->index[k], was);
  FR_EACH (access, &d->accesses) *access = fr_at_index(*access, was);
}

static bool can_merge(const fr_domain *d, int outer) {
  if (fr_has_axis(d->reduced, outer) != fr_has_axis(d->reduced, outer + 1)) return false;
  fr_expr inner_extent = d->loops.dim[outer + 1];
  FR_EACH (access, &d->accesses) {
    fr_expr long_step = fr_slope(*access, fr_axis(outer, d->loops.dim[outer]));
    fr_expr short_step = fr_slope(*access, fr_axis(outer + 1, inner_extent));
    if (!long_step || !short_step || long_step != fr_times(short_step, inner_extent)) return false;
  }
  return true;
}

fr_domain fr_make_domain(const fr_reader *r, const fr_shape *shape, fr_axes reduced,
                         fr_exprs accesses) {
  fr_expr_pool *pool = r->g->pool;
  fr_domain d = {.loops = *shape, .reduced = reduced, .rank = shape->rank, .accesses = accesses};
  fr_identity_index(shape, d.index);
  for (int k = d.loops.rank - 1; k >= 0; k--)
    if (fr_is(d.loops.dim[k], 1)) replace_loops(pool, &d, k, 1, &(fr_shape){0});
  if (r->is_plain) return d;
  for (int k = 0; k < d.loops.rank && d.loops.rank < FR_MAX_RANK;) {
    fr_expr extent = d.loops.dim[k],
            run = fr_even_run(d.accesses.items, d.accesses.count, fr_axis(k, extent));
    if (run == extent)
      k++;
    else
      replace_loops(pool, &d, k, 1, &(fr_shape){2, {fr_over(extent, run), run}});
  }
  for (int k = d.loops.rank - 2; k >= 0; k--)
    if (can_merge(&d, k))
      replace_loops(pool, &d, k, 2, &(fr_shape){1, {fr_times(d.loops.dim[k], d.loops.dim[k + 1])}});
  return d;
}

// ---- Rows

static fr_buffer *declare_by_loops(fr_reader *r, const fr_rows *rows, const fr_buffer *whole) {
  const fr_shape *loops = &rows->domain.loops;
  fr_shape shape = *loops;
  fr_expr origin[FR_MAX_RANK], address = rows->domain.accesses.items[0];
  for (int k = 0; k < shape.rank; k++) {
    origin[k] = fr_int(r->g->pool, 0);
    if (fr_has_axis(rows->domain.reduced, k) && !rows->writes_rows)
      shape.dim[k] = fr_int(r->g->pool, 1);
  }
  fr_buffer *out = fr_gen_buffer(r->g, FR_BUFFER_OUTPUT, r->group->job.value->dtype, &shape);
  for (int k = 0; k < shape.rank; k++)
    out->stride[k] = fr_slope(address, fr_axis(k, loops->dim[k]));
  out->offset = fr_at_index(address, origin);
  out->capacity = whole->capacity;
  out->given = whole->given;
  return out;
}

fr_rows fr_find_rows(fr_reader *r) {
  fr_value root = r->group->job.value;
  const fr_values *reductions = &r->group->reductions;
  const fr_shape *shape = reductions->count ? &reductions->items[0]->in[0]->shape : &root->shape;
  fr_rows rows = {.reduced_axes = reductions->count ? reductions->items[0]->is.axes : 0,
                  .writes_rows = fr_same_shape(shape, &root->shape)};
  fr_exprs accesses = {0};
  fr_expr index[FR_MAX_RANK], result_index[FR_MAX_RANK];
  fr_buffer whole = {.shape = root->shape, .offset = fr_int(r->g->pool, 0)};
  fr_lay_out(&whole, r->group->job.layout);
  fr_identity_index(shape, index);
  fr_identity_index(&root->shape, result_index);
  FR_PUSH(r->g->arena, &accesses, fr_address(&whole, result_index));
  fr_probe(r, root, result_index, &accesses);
  FR_EACH (reduction, reductions) fr_probe(r, (*reduction)->in[0], index, &accesses);
  rows.domain = fr_make_domain(r, shape, rows.reduced_axes, accesses);
  rows.out = declare_by_loops(r, &rows, &whole);
  return rows;
}
