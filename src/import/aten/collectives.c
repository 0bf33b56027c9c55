// collectives.c: torch.distributed's functional collectives. Each ends before the next op starts,
// so waiting does nothing. Every rank reduces in the same order, and so gets the same bits.
#include "ops/collectives.h"
#include "import/aten/arguments.h"

static const char *group_of(const fr_aten_op *op) { return fr_arg_string(op, "group_name"); }

static fr_expr require_ranks(fr_builder *b, const fr_aten_op *op, fr_expr wanted) {
  fr_expr ranks = fr_rank_count(b, group_of(op));
  fr_require(b, fr_equal(ranks, wanted), "the model is for {} ranks, but the job has {}", wanted,
             ranks);
  return wanted;
}

// Over the first axis, which goes.
static fr_value combine_ranks(fr_builder *b, const fr_aten_op *op, fr_value parts) {
  static fr_reduction *const reductions[] = {fr_sum, fr_mean, fr_product, fr_minimum, fr_maximum};
  int choice = fr_arg_choice(op, "reduce_op", "sum|avg|product|min|max");
  if (reductions[choice] == fr_sum && parts->dtype == FR_BOOL) choice = FR_COUNT(reductions) - 1;
  return fr_drop_axes(b, reductions[choice](b, parts, fr_only_axis(0)), fr_only_axis(0));
}

static fr_value all_reduce(fr_builder *b, const fr_aten_op *op, fr_value x) {
  return combine_ranks(b, op, fr_all_gather(b, x, fr_rank_count(b, group_of(op))));
}

static fr_value all_gather(fr_builder *b, const fr_aten_op *op, fr_value x) {
  fr_value parts = fr_all_gather(b, x, require_ranks(b, op, fr_arg_size(op, "group_size")));
  return x->shape.rank ? fr_merge_axes(b, parts, 0, 2) : parts;
}

static fr_value reduce_scatter(fr_builder *b, const fr_aten_op *op, fr_value x) {
  fr_expr ranks = require_ranks(b, op, fr_arg_size(op, "group_size"));
  int axis = fr_normal_axis(b, 0, x->shape.rank);
  return combine_ranks(b, op, fr_all_to_all(b, fr_split_axis(b, x, axis, ranks)));
}

static fr_value all_to_all(fr_builder *b, const fr_aten_op *op, fr_value x) {
  fr_sizes sent = fr_arg_sizes(op, "input_split_sizes");
  if (sent.count) require_ranks(b, op, fr_size(b, sent.count));
  return fr_all_to_all_uneven(b, x, sent, fr_arg_sizes(op, "output_split_sizes"));
}

static fr_value broadcast(fr_builder *b, const fr_aten_op *op, fr_value x) {
  fr_expr rank = fr_own_rank(b, group_of(op)), ranks = fr_rank_count(b, group_of(op));
  return fr_broadcast_from(b, x, fr_arg_size(op, "src"), rank, ranks);
}

enum { ALL_REDUCE, ALL_GATHER, REDUCE_SCATTER, ALL_TO_ALL, BROADCAST };

// A coalesced collective is one for each tensor of its list.
static fr_value lower_collective(fr_builder *b, fr_aten_op *op) {
  static fr_value (*const kinds[])(fr_builder *, const fr_aten_op *, fr_value) = {
      all_reduce, all_gather, reduce_scatter, all_to_all, broadcast};
  if (!op->row->gives_list) return kinds[op->row->variant](b, op, fr_self(op));
  fr_values inputs = fr_arg_tensors(op, "inputs");
  FR_EACH (x, &inputs) fr_aten_give(op, kinds[op->row->variant](b, op, *x));
  return NULL;
}

static fr_value lower_wait(fr_builder *b, fr_aten_op *op) {
  (void)b;
  return fr_aten_return(op, op->arguments.items[0].value);
}

const fr_aten_row fr_aten_collectives[] = {
    {"_c10d_functional.all_gather_into_tensor _c10d_functional_autograd.all_gather_into_tensor",
     "input, group_size, group_name", lower_collective, .variant = ALL_GATHER},
    {"_c10d_functional.all_gather_into_tensor_coalesced", "inputs, group_size, group_name",
     lower_collective, .variant = ALL_GATHER, .gives_list = true},
    {"_c10d_functional.all_reduce", "input, reduce_op, group_name", lower_collective,
     .variant = ALL_REDUCE},
    {"_c10d_functional.all_reduce_coalesced", "inputs, reduce_op, group_name", lower_collective,
     .variant = ALL_REDUCE, .gives_list = true},
    {"_c10d_functional.all_to_all_single _c10d_functional_autograd.all_to_all_single",
     "input, output_split_sizes, input_split_sizes, group_name", lower_collective,
     .variant = ALL_TO_ALL},
    {"_c10d_functional.broadcast", "input, src, group_name", lower_collective,
     .variant = BROADCAST},
    {"_c10d_functional.reduce_scatter_tensor _c10d_functional_autograd.reduce_scatter_tensor",
     "input, reduce_op, group_size, group_name", lower_collective, .variant = REDUCE_SCATTER},
    {"_c10d_functional.reduce_scatter_tensor_coalesced",
     "inputs, reduce_op, group_size, group_name", lower_collective, .variant = REDUCE_SCATTER,
     .gives_list = true},
    {"_c10d_functional.wait_tensor _c10d_functional._wrap_tensor_autograd", "tensor|input",
     .lower = lower_wait},
    {"_c10d_functional.wait_tensors", "tensors", lower_wait, .gives_list = true},
    {0},
};
