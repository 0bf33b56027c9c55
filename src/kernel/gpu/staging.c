// staging.c: neighbouring threads take neighbouring patches along the depth, whichever way the
// operand lies. A patch of an operand that lies along its lines is turned in registers.
#include "kernel/gpu/staging.h"

#include "base/integer.h"
#include "kernel/math.h"

enum { WIDEST_VECTOR = 16, TURNED_SIDE = 4 };

// Whether the first read moves on by so many elements as the index takes a step along `axis`.
static bool steps_by(const fr_access *access, const fr_shape *shape, int axis, int step) {
  fr_expr index[FR_MAX_RANK];
  if (!access || fr_is(shape->dim[axis], 1)) return false;
  for (int k = 0; k < shape->rank; k++) index[k] = fr_int(shape->dim[k]->pool, 0);
  fr_expr start = fr_at_index(access->address, index);
  index[axis] = fr_plus(index[axis], 1);
  return fr_is(fr_minus(fr_at_index(access->address, index), start), step);
}

fr_factor fr_study_factor(const fr_reader *r, fr_value x, bool is_depth_last, fr_dtype dtype) {
  bool is_member = !fr_map_get_pointer(&r->group->leaf_numbers, x);
  if (is_member && x->op == FR_CAST && (x->dtype == dtype || x->in[0]->dtype == dtype))
    x = x->in[0];
  int last = x->shape.rank - 1;
  fr_factor factor = {x, last - is_depth_last, last - !is_depth_last, .width = 1};
  fr_expr index[FR_MAX_RANK];
  fr_exprs accesses = {0};
  fr_identity_index(&x->shape, index);
  fr_probe(r, x, index, &accesses);
  const fr_access *first = fr_first_access(r, x, index);
  // Neighbouring codes of packed weights share a word.
  bool is_deep = steps_by(first, &x->shape, factor.depth_axis, 1) ||
                 steps_by(first, &x->shape, factor.depth_axis, 0);
  factor.lies_along_depth = is_deep || !steps_by(first, &x->shape, factor.line_axis, 1);
  if (r->is_plain || (factor.lies_along_depth && !is_deep)) return factor;
  int axis = is_deep ? factor.depth_axis : factor.line_axis;
  fr_expr run = fr_even_run(accesses.items, accesses.count, index[axis]);
  factor.width = fr_power_dividing(run, fr_power_dividing(x->shape.dim[axis], WIDEST_VECTOR));
  return factor;
}

fr_staging fr_plan_staging(fr_reader *r, const fr_tiling *t, fr_side side, fr_factor factor) {
  fr_staging s = {r, t, side, .factor = factor};
  int count = fr_tiling_lines(t, side) * fr_tiling_depth(t) / fr_tiling_threads(t);
  int64_t widest = fr_max64(fr_min64(count / TURNED_SIDE, fr_tiling_vector(t)), TURNED_SIDE);
  s.span = factor.lies_along_depth ? 1 : (int)fr_min64(count, widest);
  s.run = (int)fr_min64(count / s.span, fr_tiling_vector(t));
  s.turns = count / s.span / s.run;
  s.width = (int)fr_min64(factor.width, factor.lies_along_depth ? s.run : s.span);
  return s;
}

// Each load has an address, and its data takes whole registers.
int fr_staging_registers(const fr_staging *s) {
  int64_t data = fr_ceil_div(s->width * (int64_t)fr_dtype_size(s->factor.value->dtype), 4);
  return s->turns * s->span * s->run / s->width * (int)(data + 2);
}

static int patches_deep(const fr_staging *s) { return fr_tiling_depth(s->tiling) / s->run; }

static fr_expr patch_depth(const fr_staging *s) {
  return fr_times(fr_modulo(s->tiling->thread, patches_deep(s)), s->run);
}

// Patches of one line are counted by slot, which keeps the stores of neighbours in different banks.
static fr_expr patch_start(const fr_staging *s, fr_expr turn) {
  fr_expr number = fr_plus(fr_times(turn, fr_tiling_threads(s->tiling) / patches_deep(s)),
                           fr_over(s->tiling->thread, patches_deep(s)));
  return fr_times(number, s->span);
}

static fr_expr line_of(const fr_staging *s, fr_expr counted) {
  return s->side == FR_RIGHT && s->span == 1 ? fr_column_in_slot(s->tiling, counted) : counted;
}

static fr_expr slot_of(const fr_staging *s, fr_expr counted) {
  return s->side == FR_RIGHT && s->span > 1 ? fr_slot_of_column(s->tiling, counted) : counted;
}

// The place of an element of a patch among the registers, which have it as it lies in memory.
static fr_tile_index held_index(const fr_staging *s, fr_expr turn, fr_expr line, fr_expr depth) {
  if (s->factor.lies_along_depth) return (fr_tile_index){{turn, line, depth}};
  return (fr_tile_index){{turn, depth, line}};
}

// What lies past the operand's edge repeats its last vector.
static fr_expr clamped_vector(fr_gen *g, fr_expr start, fr_expr size, int width) {
  return fr_times(fr_clamped(g, fr_over(start, width), fr_over(size, width)), width);
}

void fr_fetch_piece(fr_staging *s, const fr_expr *index) {
  fr_gen *g = s->r->g;
  const fr_factor *f = &s->factor;
  const fr_shape *shape = &f->value->shape;
  bool is_along = f->lies_along_depth;
  if (!s->held)
    s->held = FR_REGISTERS(g, f->value->dtype, s->turns, is_along ? s->span : s->run,
                           is_along ? s->run : s->span);
  int line_width = is_along ? 1 : s->width, depth_width = is_along ? s->width : 1;
  fr_expr *at = FR_COPY(g->arena, fr_expr, index, shape->rank);
  FR_SCOPE (g, loops) {
    fr_expr turn = fr_gen_open_unrolled(g, "turn", s->turns);
    fr_expr line = fr_times(fr_gen_open_unrolled(g, "line", s->span / line_width), line_width);
    fr_expr in_block = line_of(s, fr_plus(patch_start(s, turn), line));
    at[f->line_axis] = clamped_vector(g, fr_plus(index[f->line_axis], in_block),
                                      shape->dim[f->line_axis], line_width);
    fr_expr depth = fr_times(fr_gen_open_unrolled(g, "depth", s->run / depth_width), depth_width);
    at[f->depth_axis] =
        clamped_vector(g, fr_plus(fr_plus(index[f->depth_axis], patch_depth(s)), depth),
                       shape->dim[f->depth_axis], depth_width);
    FR_EACH_LANE (g, lane, s->width) {
      int axis = is_along ? f->depth_axis : f->line_axis;
      fr_tile_index place = held_index(s, turn, line, depth);
      at[axis] = fr_plus(at[axis], lane);
      place.at[2] = fr_plus(place.at[2], lane);
      fr_gen_store(g, s->held, place.at, fr_read(s->r, f->value, at));
    }
  }
}

void fr_put_piece(fr_staging *s, fr_expr start, const fr_buffer *tile, fr_expr stage,
                  fr_expr depth) {
  fr_gen *g = s->r->g;
  fr_expr size = s->factor.value->shape.dim[s->factor.depth_axis];
  bool is_whole = fr_power_dividing(size, s->run) == s->run;
  FR_SCOPE (g, loops) {
    fr_expr turn = fr_gen_open_unrolled(g, "turn", s->turns);
    fr_expr line = fr_gen_open_unrolled(g, "line", s->span);
    fr_expr slot = slot_of(s, fr_plus(patch_start(s, turn), line));
    FR_EACH_LANE (g, lane, s->run) {
      fr_reg x = fr_gen_load(g, s->held, held_index(s, turn, line, lane).at);
      x = fr_gen_convert(g, x, tile->dtype);
      fr_expr first = fr_plus(start, patch_depth(s)), in_piece = fr_plus(patch_depth(s), lane);
      fr_reg exists = fr_is_below(g, is_whole ? first : fr_plus(first, lane), size);
      if (exists->kind != FR_DO_CONSTANT)
        x = fr_gen_select(g, exists, x, fr_gen_bits(g, tile->dtype, 0));
      fr_gen_store(g, tile, fr_slot_index(tile, stage, slot, fr_plus(depth, in_piece)).at, x);
    }
  }
}
