// loops.h: the ways in which generators cut up an iteration space.
#ifndef FR_KERNEL_LOOPS_H
#define FR_KERNEL_LOOPS_H

#include "graph/views.h"
#include "kernel/reader.h"

// The indices [start, start + count).
typedef struct {
  fr_expr start, count;
} fr_range;

fr_range fr_from_zero(fr_expr count);
bool fr_fits_in(fr_expr extent, int64_t size);
// Piece number `piece` of [0, extent) cut into pieces of `size`, of which the last may be short.
fr_range fr_piece(fr_expr piece, int64_t size, fr_expr extent);

// Covers a range with whole vectors and then a partial one, so the C body runs up to twice.
// `name.at` is each lane's index.
typedef struct {
  fr_range range;
  int width, part;
  fr_expr at;
  bool is_partial; // some lanes are out of range
} fr_sweep;
bool fr_sweep_next(fr_gen *g, fr_sweep *sweep);
// NOLINTBEGIN(bugprone-macro-parentheses): `name` is being declared.
#define FR_VECTORS(g, name, over, lanes)                                                           \
  for (fr_sweep name = {.range = (over), .width = (lanes)}; fr_sweep_next(g, &name);)
// NOLINTEND(bugprone-macro-parentheses)

// How many lanes to sweep an extent with: up to `most_vectors` vectors at once, for overlap.
int fr_sweep_width(const fr_reader *r, fr_expr extent, int most_vectors);

// The loops that cover a tensor's elements. They need not be its axes: an axis is split where an
// access divides its index, and neighbours are merged where every access steps evenly across both.
typedef struct {
  fr_shape loops;
  fr_axes reduced; // the loops that come from the axes that were set apart
  int rank;
  fr_expr index[FR_MAX_RANK]; // the tensor's index, as formulas of the loops' (fr_axis)
  fr_exprs accesses;          // likewise
} fr_domain;

// `accesses` are formulas of the tensor's axes. Axes in `reduced` never merge with others.
fr_domain fr_make_domain(const fr_reader *r, const fr_shape *shape, fr_axes reduced,
                         fr_exprs accesses);

// The loops of a group without an anchor. A row is the set of elements that reduce together.
typedef struct {
  fr_domain domain;     // its first access is the result's
  fr_axes reduced_axes; // of the tensor, not of the loops
  bool writes_rows;     // else one element for each row
  fr_buffer *out;       // has the loops for axes, so that each store names its element plainly
} fr_rows;

// Declares the result too.
fr_rows fr_find_rows(fr_reader *r);

#endif
