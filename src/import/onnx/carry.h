// carry.h: branches and loops whose values may be sequences and optionals. The graph's own control
// flow has only tensors, so each value crosses it as a few of those.
#ifndef FR_IMPORT_ONNX_CARRY_H
#define FR_IMPORT_ONNX_CARRY_H

#include "import/call.h"

// One side of a branch, which is built before it is known what the other gives.
typedef struct {
  fr_region *region;
  fr_argument *results;
  int count;
  int first_inner_id; // of the symbols that exist only inside it
} fr_branch;

// New nodes go to the branch until fr_leave_branch. Set its results meanwhile.
fr_branch fr_enter_branch(fr_builder *b, int result_count);
void fr_leave_branch(fr_builder *b, const fr_branch *branch);
// Whether each tensor has one rank on both sides, as fr_join_branches needs.
bool fr_ranks_agree(const fr_branch *first, const fr_branch *second);
void fr_join_branches(fr_builder *b, fr_value condition, const fr_branch *if_true,
                      const fr_branch *if_false, fr_argument *results);
// The other way to finish: the branch's nodes go on in the present region, behind a guard that the
// condition, a bool scalar, is `side`.
void fr_insist_on_branch(fr_builder *b, fr_value condition, bool side, const fr_branch *branch,
                         fr_argument *results);

// As fr_loop. What is yielded must be tensors.
typedef struct {
  fr_expr most_steps;
  fr_value starts;
  const fr_argument *initial;
  int carried_count, yielded_count;
  fr_value (*step)(fr_builder *b, void *state, fr_value number, const fr_argument *carried,
                   fr_argument *results);
  void *state;
} fr_carrying_loop;

void fr_build_carrying_loop(fr_builder *b, const fr_carrying_loop *loop, fr_argument *results);

#endif
