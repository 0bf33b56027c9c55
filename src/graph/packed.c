// packed.c: the ops that pack and unpack words, and the test for them.
#include "graph/packed.h"

static fr_expr along(const fr_shape *shape, int axis) { return fr_axis(axis, shape->dim[axis]); }

// The shape with its packed axis as three: blocks, `fields`, and the words of a block.
static fr_shape in_blocks(const fr_shape *shape, const fr_packed *p, int fields) {
  fr_shape split = {0};
  for (int k = 0; k < shape->rank; k++) {
    fr_expr size = shape->dim[k];
    split.dim[split.rank++] = k == p->axis ? fr_over(size, p->block) : size;
    if (k != p->axis) continue;
    split.dim[split.rank++] = fr_int(size->pool, fields);
    split.dim[split.rank++] = fr_int(size->pool, fr_words_in_block(p));
  }
  return split;
}

static void find_word(const fr_shape *shape, const fr_packed *p, fr_expr *map) {
  for (int k = 0; k < shape->rank; k++) {
    fr_expr index = along(shape, k);
    *map++ = k == p->axis ? fr_over(index, p->block) : index;
    if (k != p->axis) continue;
    *map++ = fr_int(index->pool, 0);
    *map++ = fr_modulo(index, fr_words_in_block(p));
  }
}

static fr_expr first_bit(const fr_shape *shape, const fr_packed *p) {
  fr_expr field = fr_over(fr_modulo(along(shape, p->axis), p->block), fr_words_in_block(p));
  return fr_times(field, fr_value_bits(p->code));
}

// The first bit of each field, for a shape from in_blocks.
static fr_value field_starts(fr_builder *b, const fr_shape *fields, const fr_packed *p) {
  fr_expr bit = fr_times(along(fields, p->axis + 1), fr_value_bits(p->code));
  return fr_cast(b, fr_iota(b, fields, bit), FR_I32);
}

void fr_pack_codes(fr_builder *b, fr_value codes, fr_packed *p) {
  int bits = fr_value_bits(p->code);
  fr_shape fields = in_blocks(&codes->shape, p, 32 / bits);
  fr_value x = fr_and(b, fr_reshape(b, codes, &fields), fr_integer(b, FR_I32, (1 << bits) - 1));
  x = fr_binary(b, FR_SHL, x, field_starts(b, &fields, p));
  x = fr_copy(b, fr_reduce(b, x, fr_only_axis(p->axis + 1), FR_COMBINE_ADD));
  fr_expr map[FR_MAX_RANK];
  find_word(&codes->shape, p, map);
  p->words = fr_view(b, x, &codes->shape, map);
}

fr_value fr_sum_codes(fr_builder *b, const fr_packed *p) {
  if (b->status != FR_OK) return b->poison;
  fr_value words = p->words->in[0], sum = fr_integer(b, FR_I32, 0);
  for (int bit = 0; bit < 32; bit += fr_value_bits(p->code)) {
    fr_value field = bit ? fr_binary(b, FR_SHR, words, fr_integer(b, FR_I32, bit)) : words;
    sum = fr_add(b, sum, fr_cast(b, fr_cast(b, field, p->code), FR_I32));
  }
  fr_shape blocks = p->words->shape;
  blocks.dim[p->axis] = words->shape.dim[p->axis];
  sum = fr_reduce(b, sum, fr_only_axis(p->axis + 2), FR_COMBINE_ADD);
  return fr_reshape(b, fr_copy(b, sum), &blocks);
}

fr_value fr_unpack(fr_builder *b, const fr_packed *p) {
  if (b->status != FR_OK) return b->poison;
  bool was_literal = b->is_literal;
  b->is_literal = true; // so that the steps are always the same
  const fr_shape *shape = &p->words->shape;
  fr_value x = fr_cast(b, fr_iota(b, shape, first_bit(shape, p)), FR_I32);
  x = fr_cast(b, fr_cast(b, fr_binary(b, FR_SHR, p->words, x), p->code), FR_I32);
  x = fr_cast(b, p->zero ? fr_sub(b, x, p->zero) : x, FR_F32);
  if (p->scale) x = fr_mul(b, x, p->scale);
  if (p->minimum) x = fr_add(b, x, p->minimum);
  b->is_literal = was_literal;
  return x;
}

// If `*x` is that op, moves on to its first operand and gives its last.
static fr_value step_back(fr_value *x, fr_op op, fr_dtype dtype, const bool *is_stored) {
  fr_value node = *x;
  if (node->op != op || node->dtype != dtype || (is_stored && is_stored[node->id])) return NULL;
  *x = node->in[0];
  return node->in[node->input_count - 1];
}

static bool is_short(fr_value x) {
  while (x->op == FR_VIEW) x = x->in[0];
  if (x->op == FR_CAST) return x->in[0]->dtype == FR_U8;
  int64_t value =
      x->op == FR_CONSTANT && !x->shape.rank ? fr_load_integer(x->dtype, x->is.data, 0) : INT64_MAX;
  return value >= -INT16_MAX && value <= INT16_MAX;
}

// Works out the axis and the block from the words and the shift, and checks both against them.
static bool read_layout(fr_value shift, fr_packed *p) {
  enum { LONGEST_BLOCK = 32 };
  const fr_shape *shape = &p->words->shape, *stored = &p->words->in[0]->shape;
  int bits = fr_value_bits(p->code);
  fr_axes axes = fr_axes_in(shift->is.formula);
  if (!axes || stored->rank != shape->rank + 2 || !fr_is_integer(p->code) || bits > 16)
    return false;
  while (!fr_has_axis(axes, p->axis)) p->axis++;
  int64_t block = fr_size_if_known(stored->dim[p->axis + 2]) * 32 / bits;
  if (block < 1 || block > LONGEST_BLOCK || !fr_is(fr_modulo(shape->dim[p->axis], block), 0))
    return false;
  p->block = (int)block;
  fr_expr map[FR_MAX_RANK] = {0};
  find_word(shape, p, map);
  for (int k = 0; k < stored->rank; k++)
    if (p->words->is.map[k] != map[k]) return false;
  return shift->is.formula == first_bit(shape, p);
}

bool fr_read_packed(fr_value x, const bool *is_stored, fr_packed *p) {
  *p = (fr_packed){.minimum = step_back(&x, FR_ADD, FR_F32, is_stored)};
  p->scale = step_back(&x, FR_MUL, FR_F32, is_stored);
  if (!step_back(&x, FR_CAST, FR_F32, is_stored)) return false;
  p->zero = step_back(&x, FR_SUB, FR_I32, is_stored);
  if (!step_back(&x, FR_CAST, FR_I32, is_stored)) return false;
  p->code = x->dtype;
  if (!step_back(&x, FR_CAST, p->code, is_stored)) return false;
  fr_value shift = step_back(&x, FR_SHR, FR_I32, is_stored);
  p->words = x;
  return shift && step_back(&shift, FR_CAST, FR_I32, is_stored) && shift->op == FR_IOTA &&
         step_back(&x, FR_VIEW, FR_I32, is_stored) && x->op == FR_COPY &&
         (!p->zero || is_short(p->zero)) && read_layout(shift, p);
}

void fr_mark_unpacking(fr_value x, bool *is_step) {
  fr_packed p;
  if (!fr_read_packed(x, NULL, &p)) return;
  for (; x != p.words; x = x->in[0]) {
    is_step[x->id] = true;
    if (x->op == FR_SHR) is_step[x->in[1]->id] = true;
  }
}

static bool depends_on(fr_value x, const fr_expr *index, fr_expr variable, int steps_left) {
  bool found = false;
  if (x->op == FR_VIEW && steps_left) {
    fr_expr source[FR_MAX_RANK] = {0};
    for (int k = 0; k < x->in[0]->shape.rank; k++) source[k] = fr_at_index(x->is.map[k], index);
    return depends_on(x->in[0], source, variable, steps_left - 1);
  }
  if (fr_is_elementwise(x->op) && steps_left) {
    for (int i = 0; i < x->input_count && !found; i++)
      found = depends_on(x->in[i], index, variable, steps_left - 1);
    return found;
  }
  for (int k = 0; k < x->shape.rank; k++) found |= fr_mentions(index[k], variable);
  return found;
}

bool fr_is_level(fr_value x, int axis, int64_t length) {
  enum { LONGEST_CHAIN = 8 };
  if (length == 1) return true;
  fr_expr index[FR_MAX_RANK] = {0}, runs = fr_over_up(x->shape.dim[axis], length);
  fr_expr step = fr_variable("step", fr_int(runs->pool, length));
  fr_identity_index(&x->shape, index);
  index[axis] = fr_is(runs, 1) ? step : fr_plus(fr_times(fr_variable("run", runs), length), step);
  return !depends_on(x, index, step, LONGEST_CHAIN);
}

bool fr_has_level_blocks(const fr_packed *p) {
  fr_value parts[] = {p->zero, p->scale, p->minimum};
  for (size_t i = 0; i < FR_COUNT(parts); i++)
    if (parts[i] && !fr_is_level(parts[i], p->axis, p->block)) return false;
  return true;
}
