// pack_for_gpu.c: a GPU cuts its own tiles, so there are no panels. Weights lie with the summed
// axis innermost, as its tiles do, and in the type that they are multiplied in.
#include "machine/gpu.h"
#include "passes/narrow_weights.h"
#include "passes/products.h"

static bool are_weights(fr_value x) { return (x->op == FR_VIEW ? x->in[0] : x)->is_fixed; }

static fr_dtype storage_for(fr_rewriter *r, fr_value matmul) {
  const fr_expr *end = matmul->shape.dim + matmul->shape.rank;
  fr_expr depth = matmul->in[0]->shape.dim[matmul->shape.rank - 1];
  int64_t sizes[] = {end[-2]->high, end[-1]->high, depth->high};
  const fr_matrix_unit *unit = fr_unit_for_product(r->machine, matmul->dtype, sizes);
  return unit && matmul->dtype == FR_F32 ? unit->operand : fr_weight_storage(r, matmul);
}

fr_value fr_gpu_right_operand(fr_rewriter *r, fr_value matmul) {
  fr_builder *b = r->b;
  fr_value whole = fr_new(r, matmul->in[1]);
  if (!are_weights(whole)) return whole;
  bool is_bytes = fr_is_widened_bytes(whole);
  fr_value x = fr_without_repeats(b, is_bytes ? whole->in[0] : whole,
                                  fr_only_axis(whole->shape.rank - 2) - 1);
  if (!x->is_fixed) return whole;
  fr_value lines =
      fr_cast(b, fr_move_axis(b, x, -1, -2), is_bytes ? FR_I8 : storage_for(r, matmul));
  if (lines->op != FR_CONSTANT) lines = fr_copy(b, lines);
  return fr_broadcast(b, fr_cast(b, fr_move_axis(b, lines, -1, -2), whole->dtype), &whole->shape);
}
