// matmul_packed.c: multiplies by weights that are packed into words. A factor is what one
// multiplication takes from such a word: a float, or, where the left operand is packed too, a word
// of codes as wide as the left's. Factor i of a block lines up with the left's number or word i.
#include "kernel/matmul.h"

static int factors_in_block(const fr_matmul_gen *m) {
  return m->left.words ? fr_words_in_block(&m->left) : m->right.block;
}

static fr_expr block_start(const fr_matmul_gen *m, fr_expr block) {
  return fr_plus(m->pass.start, fr_times(block, m->right.block));
}

static fr_expr blocks_in_pass(const fr_matmul_gen *m) {
  return fr_over(m->pass.count, m->right.block);
}

// NULL for a part that is absent.
static fr_reg read_part(fr_matmul_gen *m, fr_value part, fr_expr depth, fr_expr column) {
  return part ? fr_read(m->r, part, fr_right_index(m, depth, column)) : NULL;
}

static fr_reg shifted(fr_gen *g, fr_op op, fr_reg x, int bits) {
  return bits ? fr_gen_op_with(g, op, x, bits) : x;
}

// The codes in field `field` of each part of a word, where a part has `part_bits`.
static fr_reg codes_of(const fr_matmul_gen *m, fr_reg word, int field, int part_bits) {
  int bits = fr_value_bits(m->right.code);
  uint32_t mask = 0;
  for (int bit = 0; bit < 32; bit += part_bits) mask |= ((1U << bits) - 1) << bit;
  fr_reg x = shifted(m->g, FR_SHR, word, field * bits);
  return mask == UINT32_MAX ? x : fr_gen_op(m->g, FR_AND, x, fr_gen_bits(m->g, FR_I32, mask));
}

// code - zero, as a float.
static fr_reg steps_of(const fr_matmul_gen *m, fr_reg word, int field, fr_reg zero) {
  fr_gen *g = m->g;
  int bits = fr_value_bits(m->right.code);
  fr_reg steps;
  if (zero && zero->kind == FR_DO_CONSTANT && zero->bits == 1U << (bits - 1)) {
    // Flipping the top bit of every code subtracts this zero from them all at once.
    uint32_t tops = (uint32_t)(UINT32_MAX / ((1U << bits) - 1) * zero->bits);
    word = fr_gen_op(g, FR_XOR, word, fr_gen_bits(g, FR_I32, tops));
    steps = shifted(g, FR_SHR, shifted(g, FR_SHL, word, 32 - (field + 1) * bits), 32 - bits);
  } else {
    steps = codes_of(m, word, field, 32);
    if (zero) steps = fr_gen_op(g, FR_SUB, steps, zero);
  }
  return fr_gen_cast(g, steps, FR_F32);
}

// ---- Widening

const fr_buffer *fr_declare_widened(fr_matmul_gen *m, int64_t steps) {
  if (factors_in_block(m) == fr_words_in_block(&m->right)) return NULL;
  return fr_gen_matrix(m->g, m->left.words ? FR_I32 : FR_F32,
                       steps / m->right.block * factors_in_block(m), m->width, 0, false);
}

static fr_reg weight_of(fr_gen *g, fr_reg steps, fr_reg scale, fr_reg minimum) {
  fr_reg weight = scale ? fr_gen_op(g, FR_MUL, steps, scale) : steps;
  return minimum ? fr_gen_op(g, FR_ADD, weight, minimum) : weight;
}

void fr_gen_widening(fr_matmul_gen *m) {
  fr_gen *g = m->g;
  int words = fr_words_in_block(&m->right), factors = factors_in_block(m);
  fr_packed parts = m->left.words ? (fr_packed){0} : m->right;
  FR_FOR (g, block, blocks_in_pass(m)) {
    fr_expr start = block_start(m, block);
    FR_VECTORS (g, column, fr_from_zero(fr_int(g->pool, m->width)), m->product.tile.lanes) {
      fr_reg zero = read_part(m, parts.zero, start, column.at);
      fr_reg scale = read_part(m, parts.scale, start, column.at);
      fr_reg minimum = read_part(m, parts.minimum, start, column.at);
      FR_FOR (g, j, fr_int(g->pool, words)) {
        fr_reg word = read_part(m, m->right.words, fr_plus(start, j), column.at);
        for (int field = 0; field < factors / words; field++) {
          fr_reg factor = m->left.words
                              ? codes_of(m, word, field, fr_value_bits(m->left.code))
                              : weight_of(g, steps_of(m, word, field, zero), scale, minimum);
          fr_expr row = fr_plus(fr_times(block, factors), fr_plus(j, (int64_t)field * words));
          fr_gen_store(g, m->widened, (fr_expr[]){row, column.at}, factor);
        }
      }
    }
  }
}

// ---- The tile. Its totals stay in scratch, which leaves the registers to one block's sums.

typedef struct {
  fr_matmul_gen *m;
  fr_gen *g;
  fr_tile tile;
  fr_sums totals;
  fr_expr block, start;             // the present one, and its depth
  fr_reg *sums;                     // row by row
  fr_reg *factors, *scales, *zeros; // one for each vector
} tiling;

static fr_expr column_of(const tiling *t, int vector) {
  return fr_plus(t->g->lane, (int64_t)vector * t->tile.lanes);
}

static fr_reg load_total(const tiling *t, int row, int vector) {
  fr_expr place[3];
  fr_place_of_sum(t->totals, fr_int(t->g->pool, row), column_of(t, vector), place);
  return fr_gen_load(t->g, t->totals.matrix, place);
}

static void store_total(const tiling *t, int row, int vector, fr_reg total) {
  fr_expr place[3];
  fr_place_of_sum(t->totals, fr_int(t->g->pool, row), column_of(t, vector), place);
  fr_gen_store(t->g, t->totals.matrix, place, total);
}

static fr_reg add_scaled(fr_gen *g, fr_reg total, fr_reg x, fr_reg scale) {
  return scale ? fr_gen_fma(g, x, scale, total) : fr_gen_op(g, FR_ADD, x, total);
}

static void read_parts(const tiling *t, fr_value part, fr_reg *values) {
  for (int v = 0; v < t->tile.vectors; v++)
    values[v] = read_part(t->m, part, t->start, column_of(t, v));
}

static void add_float_block(const tiling *t) {
  fr_matmul_gen *m = t->m;
  fr_gen *g = t->g;
  int words = fr_words_in_block(&m->right), vectors = t->tile.vectors;
  fr_reg *lefts = FR_NEW(g->arena, fr_reg, t->tile.rows);
  for (int i = 0; i < t->tile.rows * vectors; i++)
    t->sums[i] = fr_gen_cell(g, fr_gen_number(g, FR_F32, 0), t->tile.lanes);
  read_parts(t, m->right.zero, t->zeros);
  FR_FOR (g, j, fr_int(g->pool, words)) {
    for (int v = 0; v < vectors; v++)
      t->factors[v] = read_part(m, m->right.words, fr_plus(t->start, j), column_of(t, v));
    for (int field = 0; field < m->right.block / words; field++) {
      fr_expr depth = fr_plus(t->start, fr_plus(j, (int64_t)field * words));
      for (int row = 0; row < t->tile.rows; row++) lefts[row] = m->product.left(m, row, depth);
      for (int v = 0; v < vectors; v++) {
        fr_reg steps = steps_of(m, t->factors[v], field, t->zeros[v]);
        for (int row = 0; row < t->tile.rows; row++) {
          fr_reg sum = t->sums[row * vectors + v];
          fr_gen_set(g, sum, fr_gen_fma(g, lefts[row], steps, fr_gen_get(g, sum)));
        }
      }
    }
  }
  read_parts(t, m->right.scale, t->scales);
  for (int i = 0; i < t->tile.rows * vectors; i++) {
    int row = i / vectors, v = i % vectors;
    fr_reg sum = fr_gen_get(g, t->sums[i]);
    store_total(t, row, v, add_scaled(g, load_total(t, row, v), sum, t->scales[v]));
  }
}

// Without an instruction for quads, small codes go through i16. Half a block of 32 adds up to at
// most 16 * 15 * 128 there, so nothing saturates or wraps.
static fr_dot dot_for(const fr_matmul_gen *m) {
  const fr_machine *machine = m->r->machine;
  if (m->left.code == FR_I16) return FR_DOT_PAIRS;
  bool is_small = fr_value_bits(m->right.code) <= 4;
  return is_small && fr_multiplies_nibbles(machine) && !machine->multiplies_bytes ? FR_DOT_HALVES
                                                                                  : FR_DOT_QUADS;
}

static fr_reg read_left(const tiling *t, fr_value part, int row, fr_expr depth) {
  return fr_read(t->m->r, part, fr_left_index(t->m, row, depth));
}

static fr_reg integer_factor(const tiling *t, int word, int field, int vector) {
  fr_matmul_gen *m = t->m;
  if (!m->widened) {
    fr_reg packed = read_part(m, m->right.words, fr_plus(t->start, word), column_of(t, vector));
    return codes_of(m, packed, field, fr_value_bits(m->left.code));
  }
  fr_expr row =
      fr_plus(fr_times(t->block, factors_in_block(m)), word + field * fr_words_in_block(&m->right));
  return fr_gen_load(t->g, m->widened, (fr_expr[]){row, column_of(t, vector)});
}

// One word of the right operand for each vector. A single row has many vectors, whose factors would
// not all fit in registers, so each is used at once.
static void multiply_word(const tiling *t, int word) {
  fr_matmul_gen *m = t->m;
  int words = fr_words_in_block(&m->right), vectors = t->tile.vectors;
  for (int field = 0; field < factors_in_block(m) / words; field++) {
    for (int v = 0; v < vectors && t->tile.rows > 1; v++)
      t->factors[v] = integer_factor(t, word, field, v);
    for (int row = 0; row < t->tile.rows; row++) {
      fr_reg left = read_left(t, m->left.words, row, fr_plus(t->start, word + field * words));
      for (int v = 0; v < vectors; v++) {
        fr_reg factor = t->tile.rows > 1 ? t->factors[v] : integer_factor(t, word, field, v);
        fr_reg *sum = &t->sums[row * vectors + v];
        *sum = fr_gen_dot(t->g, dot_for(m), factor, left, *sum);
      }
    }
  }
}

static fr_reg spread(const tiling *t, fr_reg x) {
  return x->lanes > 1 ? x : fr_gen_get(t->g, fr_gen_cell(t->g, x, t->tile.lanes));
}

// sum of left * (code - zero) = sum of left * code - zero * sum of left, all exact.
static void finish_row(const tiling *t, int row) {
  fr_matmul_gen *m = t->m;
  fr_gen *g = t->g;
  fr_reg left_sum = read_left(t, m->node->in[2], row, fr_over(t->start, m->right.block));
  fr_reg correction = NULL;
  fr_reg left_scale = read_left(t, m->left.scale, row, t->start);
  for (int v = 0; v < t->tile.vectors; v++) {
    fr_reg sum = t->sums[row * t->tile.vectors + v], none = fr_gen_number(g, FR_I32, 0);
    fr_reg zero = read_part(m, m->right.zero, t->start, column_of(t, v));
    if (zero && (!correction || zero->kind != FR_DO_CONSTANT)) {
      zero = spread(t, fr_gen_op_with(g, FR_AND, zero, UINT16_MAX));
      correction = fr_gen_dot(g, FR_DOT_PAIRS, zero, left_sum, none);
    }
    if (dot_for(m) == FR_DOT_HALVES)
      sum = fr_gen_dot(g, FR_DOT_PAIRS, sum, fr_gen_number(g, FR_I32, 0x10001), none);
    sum = fr_gen_cast(g, correction ? fr_gen_op(g, FR_SUB, sum, correction) : sum, FR_F32);
    if (!row) t->scales[v] = read_part(m, m->right.scale, t->start, column_of(t, v));
    if (t->scales[v]) sum = fr_gen_op(g, FR_MUL, sum, t->scales[v]);
    fr_reg minimum = read_part(m, m->right.minimum, t->start, column_of(t, v));
    if (minimum) sum = fr_gen_fma(g, fr_gen_cast(g, left_sum, FR_F32), minimum, sum);
    store_total(t, row, v, fr_gen_fma(g, sum, left_scale, load_total(t, row, v)));
  }
}

static void add_integer_block(const tiling *t) {
  for (int i = 0; i < t->tile.rows * t->tile.vectors; i++)
    t->sums[i] = fr_gen_number(t->g, FR_I32, 0);
  for (int word = 0; word < fr_words_in_block(&t->m->right); word++) multiply_word(t, word);
  for (int row = 0; row < t->tile.rows; row++) finish_row(t, row);
}

void fr_gen_block_tile(fr_matmul_gen *m, fr_sums sums) {
  fr_gen *g = m->g;
  fr_tile tile = m->product.tile;
  tiling t = {m, g, tile, sums, .sums = FR_NEW(g->arena, fr_reg, tile.rows * tile.vectors)};
  t.factors = FR_NEW(g->arena, fr_reg, tile.vectors);
  t.scales = FR_NEW(g->arena, fr_reg, tile.vectors);
  t.zeros = FR_NEW(g->arena, fr_reg, tile.vectors);
  FR_LANES (g, lane, fr_int(g->pool, tile.lanes), tile.lanes) {
    for (int i = 0; i < tile.rows * tile.vectors && !sums.continues; i++)
      store_total(&t, i / tile.vectors, i % tile.vectors, fr_gen_number(g, FR_F32, 0));
    FR_FOR (g, block, blocks_in_pass(m)) {
      t.block = block;
      t.start = block_start(m, block);
      if (m->product.prefetch) m->product.prefetch(m, t.start, m->right.block);
      (m->left.words ? add_integer_block : add_float_block)(&t);
    }
  }
}
