// rows.c: the generator for maps and reductions. A row is the set of elements that reduce together.
// For each row the kernel takes one pass for each reduction, and a last to write the result, which
// is one element or the whole row. A map is the case of no reduction, and rows of one element.
#include "base/integer.h"
#include "kernel/arithmetic.h"
#include "kernel/generators.h"

enum {
  TASK_ELEMENTS = 8192,
  TRANSPOSE_TILE = 64, // a square of this side stays in the first cache
  SUM_BLOCK = 4096,    // longer sums go in two levels, which keeps their error from growing
  LONGEST_UNROLLED = 7,
  MOST_UNROLLED = 49,
  STREAMED_BYTES = 48 << 20,
  SHORTEST_STREAMED = 256, // row; short ones would mostly write parts of lines
  LONGEST_KEPT = 1 << 16,
};

typedef struct {
  fr_reader *r;
  fr_gen *g;
  fr_value root;
  fr_domain domain;
  fr_axes reduced_axes; // of the tensor, not of the loops
  bool writes_rows;     // else one element for each row
  fr_buffer *out;
  int vector_loop, width;
  fr_range ranges[FR_MAX_RANK]; // this task's part of each loop
  fr_expr at[FR_MAX_RANK];      // where each loop has got to
  bool is_partial;              // the open vector along a reduced loop has lanes out of range
  // A costly value that one reduction sums and the result needs again, as a softmax does its
  // powers.
  fr_value kept;
  const fr_buffer *kept_row;
} rows;

static bool is_reduced(const rows *s, int loop) { return fr_has_axis(s->domain.reduced, loop); }

static void zero_axes(fr_expr_pool *pool, fr_expr *index, int rank, fr_axes axes) {
  for (int k = 0; k < rank; k++)
    if (fr_has_axis(axes, k)) index[k] = fr_int(pool, 0);
}

static void current_index(const rows *s, fr_expr *index) {
  for (int k = 0; k < s->domain.rank; k++) index[k] = fr_at_index(s->domain.index[k], s->at);
}

// ---- Loops and the result's buffer

static void find_loops(rows *s) {
  fr_rows found = fr_find_rows(s->r);
  s->domain = found.domain;
  s->reduced_axes = found.reduced_axes;
  s->writes_rows = found.writes_rows;
  fr_buffer *out = s->out = found.out;
  out->is_streamed = !s->r->group->job.layout.pitch && out->shape.rank > 0 &&
                     out->shape.dim[out->shape.rank - 1]->low >= SHORTEST_STREAMED &&
                     out->capacity->low >= STREAMED_BYTES / (int64_t)fr_dtype_size(out->dtype);
}

// The innermost loop is the contiguous one; but a few taps of a window would leave lanes idle.
static void choose_vector_loop(rows *s) {
  const fr_shape *loops = &s->domain.loops;
  int innermost = loops->rank - 1, kept = innermost;
  while (kept >= 0 && is_reduced(s, kept)) kept--;
  bool is_short = innermost >= 0 && loops->dim[innermost]->high <= LONGEST_UNROLLED;
  s->vector_loop = is_short && kept >= 0 ? kept : innermost;
  if (s->vector_loop < 0) return;
  s->width = fr_sweep_width(s->r, loops->dim[s->vector_loop], s->domain.reduced ? 4 : 2);
}

// A loop along which some access is contiguous although it strides along the vectors, or -1.
static int find_transposed_loop(const rows *s) {
  const fr_shape *loops = &s->domain.loops;
  FR_EACH (access, &s->domain.accesses) {
    fr_expr step = fr_slope(*access, fr_axis(s->vector_loop, loops->dim[s->vector_loop]));
    for (int k = 0; k < s->vector_loop && step && !fr_is(step, 0) && !fr_is(step, 1); k++) {
      fr_expr other = fr_slope(*access, fr_axis(k, loops->dim[k]));
      if (other && fr_is(other, 1) && !is_reduced(s, k)) return k;
    }
  }
  return -1;
}

// Gives each task a box of rows, filled from the inner loops outward.
static void open_tasks(rows *s) {
  const fr_shape *loops = &s->domain.loops;
  int64_t size[FR_MAX_RANK], room = TASK_ELEMENTS;
  for (int k = 0; k < loops->rank; k++)
    if (is_reduced(s, k)) room /= fr_max64(fr_likely(loops->dim[k]), 1);
  int transposed = loops->rank ? find_transposed_loop(s) : -1;
  if (transposed >= 0 || s->vector_loop != loops->rank - 1) s->out->is_streamed = false;
  if (transposed >= 0) room /= TRANSPOSE_TILE;
  for (int k = loops->rank - 1; k >= 0; k--) {
    if (is_reduced(s, k)) continue;
    int64_t unit = k == s->vector_loop ? s->width : 1;
    size[k] = k == transposed ? TRANSPOSE_TILE : fr_max64(room / unit, 1) * unit;
    if (k != transposed) room /= fr_max64(fr_min64(size[k], fr_likely(loops->dim[k])), 1);
  }
  for (int k = 0; k < loops->rank; k++) {
    fr_expr extent = loops->dim[k];
    s->at[k] = fr_int(s->g->pool, 0);
    s->ranges[k] = (fr_range){s->at[k], extent};
    if (is_reduced(s, k) || fr_fits_in(extent, size[k])) continue;
    fr_expr task = fr_gen_open(s->g, FR_DO_TASKS, "task", fr_over_up(extent, size[k]), 1);
    s->ranges[k] = fr_piece(task, size[k], extent);
  }
}

// Runs `body` inside the loops from `loop` on that are reduced, or else inside those that are not.
static void nest(rows *s, int loop, bool reduced, void (*body)(rows *)) {
  if (loop == s->domain.loops.rank) {
    body(s);
  } else if (is_reduced(s, loop) != reduced) {
    nest(s, loop + 1, reduced, body);
  } else if (loop == s->vector_loop) {
    FR_VECTORS (s->g, vector, s->ranges[loop], s->width) {
      s->at[loop] = vector.at;
      nest(s, loop + 1, reduced, body);
    }
  } else {
    FR_FOR (s->g, i, s->ranges[loop].count) {
      s->at[loop] = fr_plus(s->ranges[loop].start, i);
      nest(s, loop + 1, reduced, body);
    }
  }
}

// ---- Reductions

static void choose_kept(rows *s) {
  if (s->vector_loop < 0 || s->domain.reduced != fr_only_axis(s->vector_loop) || !s->writes_rows)
    return;
  const fr_group *group = s->r->group;
  fr_value x = group->reductions.items[group->reductions.count - 1]->in[0];
  fr_expr length = s->domain.loops.dim[s->vector_loop];
  int users = 0;
  FR_EACH (member, &group->members)
    for (int i = 0; i < (*member)->input_count; i++) users += (*member)->in[i] == x;
  if (x->op < FR_EXP || x->op > FR_GELU_TANH || users < 2 || length->high > LONGEST_KEPT ||
      fr_map_get_pointer(&group->leaf_numbers, x))
    return;
  s->kept = x;
  s->out->is_streamed = false; // fetching its row hides behind the costly pass; streaming would not
  s->kept_row = fr_gen_buffer(s->g, FR_BUFFER_SCRATCH, fr_compute_dtype(x->dtype),
                              &(fr_shape){1, {fr_int(s->g->pool, length->high)}});
}

// The passes over a row are at the first cache's speed, and memory would idle meanwhile. So the
// last reduction fetches the row that is about to be written, and the next one that will be read.
static void prefetch_rows(rows *s) {
  int outer = s->vector_loop - 1;
  int64_t size = (int64_t)fr_dtype_size(s->root->dtype);
  if (outer < 0 || s->domain.reduced != fr_only_axis(s->vector_loop) || !s->writes_rows ||
      s->is_partial || s->width == 1 ||
      fr_likely(s->out->capacity) * size < s->r->machine->level2_bytes)
    return;
  rows ahead = *s;
  fr_expr index[FR_MAX_RANK], lane = s->g->lane, zero = fr_int(s->g->pool, 0);
  for (int64_t offset = 0; offset < s->width; offset += FR_CACHE_LINE / size) {
    fr_expr along = fr_substitute(s->at[s->vector_loop], lane, zero);
    ahead.at[s->vector_loop] = fr_plus(along, offset);
    ahead.at[outer] = s->at[outer];
    if (!s->out->is_streamed) fr_gen_prefetch(s->g, s->out, fr_address(s->out, ahead.at));
    ahead.at[outer] = fr_plus(s->at[outer], 1);
    current_index(&ahead, index);
    fr_prefetch(s->r, s->r->group->reductions.items[0]->in[0], index, NULL);
  }
}

static fr_reg start_total(rows *s, fr_value reduction) {
  return fr_gen_cell(s->g, fr_gen_identity(s->g, reduction->is.combine, reduction->dtype),
                     s->width);
}

static void add_to(rows *s, fr_value reduction, fr_reg total, fr_reg value) {
  fr_reg so_far = fr_gen_get(s->g, total);
  fr_gen_set(s->g, total, fr_gen_combine(s->g, reduction->is.combine, so_far, value));
}

static void add_element(rows *s, fr_value reduction, fr_reg total) {
  fr_gen *g = s->g;
  fr_value x = reduction->in[0];
  fr_expr index[FR_MAX_RANK];
  current_index(s, index);
  fr_reg so_far = fr_gen_get(g, total), sum;
  bool is_fused_product = x->op == FR_MUL && x->dtype == so_far->dtype &&
                          !fr_map_get_pointer(&s->r->group->leaf_numbers, x);
  if (is_fused_product && reduction->is.combine == FR_COMBINE_ADD) {
    fr_reg left = fr_read(s->r, x->in[0], index);
    sum = fr_gen_fma(g, left, fr_read(s->r, x->in[1], index), so_far);
  } else {
    fr_reg value = fr_read_wide(s->r, x, index);
    if (x == s->kept) fr_gen_store(g, s->kept_row, &s->at[s->vector_loop], value);
    sum = fr_gen_combine(g, reduction->is.combine, so_far, value);
  }
  if (reduction == s->r->group->reductions.items[s->r->group->reductions.count - 1])
    prefetch_rows(s);
  fr_gen_set(g, total, s->is_partial ? fr_gen_select(g, fr_gen_active(g, NULL), sum, so_far) : sum);
}

static void reduce_loops(rows *s, fr_value reduction, fr_reg total, int loop, int64_t copies);

static void reduce_range(rows *s, fr_value reduction, fr_reg total, int loop, fr_range range,
                         int64_t copies) {
  int64_t count = fr_is_constant(range.count) ? range.count->constant : INT32_MAX;
  if (loop == s->vector_loop) {
    FR_VECTORS (s->g, vector, range, s->width) {
      s->at[loop] = vector.at;
      s->is_partial = vector.is_partial;
      reduce_loops(s, reduction, total, loop + 1, copies);
    }
    s->is_partial = false;
  } else if (count <= LONGEST_UNROLLED && copies * count <= MOST_UNROLLED) {
    for (int64_t i = 0; i < count; i++) {
      s->at[loop] = fr_plus(range.start, i);
      reduce_loops(s, reduction, total, loop + 1, copies * count);
    }
  } else {
    FR_FOR (s->g, i, range.count) {
      s->at[loop] = fr_plus(range.start, i);
      reduce_loops(s, reduction, total, loop + 1, copies);
    }
  }
}

// Each loop that is not short sums into a total of its own, and a long one does so block by block.
static void reduce_loops(rows *s, fr_value reduction, fr_reg total, int loop, int64_t copies) {
  while (loop < s->domain.loops.rank && !is_reduced(s, loop)) loop++;
  if (loop == s->domain.loops.rank) {
    add_element(s, reduction, total);
    return;
  }
  fr_expr extent = s->domain.loops.dim[loop];
  bool rounds = fr_is_float(reduction->dtype) && reduction->is.combine == FR_COMBINE_ADD;
  if (!rounds || extent->high <= LONGEST_UNROLLED) {
    reduce_range(s, reduction, total, loop, s->ranges[loop], copies);
    return;
  }
  int64_t size = loop == s->vector_loop ? SUM_BLOCK : SUM_BLOCK / 16;
  FR_FOR (s->g, block, fr_over_up(extent, size)) {
    fr_reg part = start_total(s, reduction);
    reduce_range(s, reduction, part, loop, fr_piece(block, size, extent), copies);
    add_to(s, reduction, total, fr_gen_get(s->g, part));
  }
}

static void write_element(rows *s) {
  fr_expr index[FR_MAX_RANK];
  if (!s->writes_rows) zero_axes(s->g->pool, s->at, s->domain.loops.rank, s->domain.reduced);
  current_index(s, index);
  if (!s->writes_rows) zero_axes(s->g->pool, index, s->domain.rank, s->reduced_axes);
  if (s->kept) fr_provide(s->r, s->kept, fr_gen_load(s->g, s->kept_row, &s->at[s->vector_loop]));
  fr_gen_store(s->g, s->out, s->at, fr_read(s->r, s->root, index));
  if (s->kept) fr_withdraw(s->r, s->kept);
}

static void emit_row(rows *s) {
  // Unrolling pays for a window; a row of long fused work is better left a loop.
  int64_t copies = s->r->group->members.count > 24 || s->r->is_plain ? MOST_UNROLLED : 1;
  FR_EACH (item, &s->r->group->reductions) {
    fr_value reduction = *item;
    fr_reg total = start_total(s, reduction);
    reduce_loops(s, reduction, total, 0, copies);
    fr_reg result = fr_gen_get(s->g, total);
    if (s->vector_loop >= 0 && is_reduced(s, s->vector_loop))
      result = fr_gen_combine_lanes(s->g, reduction->is.combine, result);
    fr_provide(s->r, reduction, result);
  }
  if (s->writes_rows)
    nest(s, 0, true, write_element);
  else
    write_element(s);
}

void fr_generate_rows(fr_reader *r) {
  rows s = {.r = r, .g = r->g, .root = r->group->job.value, .width = 1};
  find_loops(&s);
  choose_vector_loop(&s);
  if (!r->is_plain) choose_kept(&s);
  open_tasks(&s);
  nest(&s, 0, false, emit_row);
}
