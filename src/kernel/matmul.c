// matmul.c: reads the operands of a matrix product, and writes its result through the epilogue.
#include "kernel/matmul.h"

const fr_expr *fr_left_index(fr_matmul_gen *m, int row, fr_expr depth) {
  m->index[m->batch_rank] = fr_least(fr_plus(m->row, row), fr_minus(m->rows, 1));
  m->index[m->batch_rank + 1] = depth;
  return m->index;
}

const fr_expr *fr_right_index(fr_matmul_gen *m, fr_expr depth, fr_expr column) {
  int64_t further = m->spacing ? column->constant / m->width : 0;
  fr_expr panel = fr_plus(m->panel, further * m->spacing);
  m->index[m->batch_rank] = m->spacing ? fr_least(panel, fr_minus(m->panel_count, 1)) : panel;
  m->index[m->batch_rank + 1] = depth;
  m->index[m->batch_rank + 2] = fr_minus(column, further * m->width);
  return m->index;
}

static fr_reg read_left(void *state, int row, fr_expr depth) {
  fr_matmul_gen *m = state;
  return fr_read_wide(m->r, m->node->in[0], fr_left_index(m, row, depth));
}

static fr_reg read_right(void *state, fr_expr depth, fr_expr column) {
  fr_matmul_gen *m = state;
  if (m->widened)
    return fr_gen_load(m->g, m->widened, (fr_expr[]){fr_minus(depth, m->pass.start), column});
  return fr_read_wide(m->r, m->node->in[1], fr_right_index(m, depth, column));
}

void fr_gen_matmul_tile(fr_matmul_gen *m, fr_sums sums) {
  // Floats that are unpacked for one use are cheaper without their scale.
  if (m->left.words || (m->right.words && !m->right.minimum && !m->widened))
    fr_gen_block_tile(m, sums);
  else if (m->pass.count == m->depth)
    fr_gen_tile(m->g, &m->product, sums, fr_over(m->depth, m->run), fr_from_zero(m->run));
  else
    fr_gen_tile(m->g, &m->product, sums, fr_int(m->g->pool, 1), m->pass);
}

void fr_gen_epilogue(fr_matmul_gen *m, fr_sums sums, fr_range rows, fr_range columns) {
  fr_gen *g = m->g;
  int lanes = m->product.tile.lanes;
  int width = lanes * (m->width / lanes % 2 || m->r->is_plain ? 1 : 2);
  FR_FOR (g, i, rows.count) {
    FR_VECTORS (g, j, fr_from_zero(columns.count), width) {
      fr_expr place[3];
      fr_place_of_sum(sums, i, j.at, place);
      fr_provide(m->r, m->node, fr_gen_load(g, sums.matrix, place));
      m->index[m->batch_rank] = fr_plus(rows.start, i);
      m->index[m->batch_rank + 1] = fr_plus(columns.start, j.at);
      fr_gen_store(g, m->out, m->index, fr_read(m->r, m->r->group->job.value, m->index));
    }
  }
}

static bool takes_words(const fr_group *group, fr_value x, int axis, fr_packed *p) {
  return fr_read_packed(x, group->job.is_stored, p) && p->axis == axis && fr_has_level_blocks(p);
}

void fr_find_packed_operands(const fr_group *group, fr_packed *left, fr_packed *right) {
  fr_value node = group->anchor;
  int axis = node->shape.rank - 1;
  if (node->is.dot || !takes_words(group, node->in[1], axis, right) || fr_is_signed(right->code) ||
      fr_value_bits(right->code) > 8 || !fr_is_constant(node->in[1]->shape.dim[axis]))
    *right = (fr_packed){0};
  if (!right->words || node->input_count < 3 || !takes_words(group, node->in[0], axis, left) ||
      (left->code != FR_I8 && left->code != FR_I16) || left->block != right->block || left->zero ||
      left->minimum || !left->scale ||
      node->in[2]->shape.dim[axis] != fr_over(node->in[0]->shape.dim[axis], left->block))
    *left = (fr_packed){0};
}

static fr_expr find_run(const fr_matmul_gen *m) {
  if (m->r->is_plain || m->right.words) return m->depth;
  fr_value a = m->node->in[0];
  fr_expr index[FR_MAX_RANK];
  fr_exprs accesses = {0};
  fr_identity_index(&a->shape, index);
  fr_probe(m->r, a, index, &accesses);
  return fr_even_run(accesses.items, accesses.count, index[m->batch_rank + 1]);
}

void fr_start_matmul(fr_reader *r, fr_matmul_gen *m) {
  static const int64_t flops_a_step[] = {[FR_DOT_NONE] = 2, [FR_DOT_PAIRS] = 4, [FR_DOT_QUADS] = 8};
  fr_gen *g = r->g;
  fr_value node = r->group->anchor;
  int batch_rank = node->shape.rank - 2;
  *m = (fr_matmul_gen){r, g, node, fr_declare_result(r), batch_rank, .width = node->is.panel};
  m->rows = node->shape.dim[batch_rank];
  m->columns = node->shape.dim[batch_rank + 1];
  m->depth = node->in[0]->shape.dim[batch_rank + 1];
  m->panel_count = fr_over_up(m->columns, m->width);
  if (!r->is_plain) fr_find_packed_operands(r->group, &m->left, &m->right);
  m->product = (fr_product){.state = m, read_left, read_right, .dot = node->is.dot};
  m->run = find_run(m);
  m->pass = fr_from_zero(m->depth);
  g->kernel->flops = fr_times(fr_times(fr_shape_count(g->pool, &node->shape), m->depth),
                              flops_a_step[node->is.dot]);
  for (int k = 0; k < batch_rank; k++)
    m->index[k] = fr_gen_open(g, FR_DO_TASKS, "batch", node->shape.dim[k], 1);
}
