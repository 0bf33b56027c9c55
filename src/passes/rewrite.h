// rewrite.h: what a pass is: a rule that sees each node of the old graph in order, and builds its
// replacement in the new one. The builder folds and simplifies as it goes, and dead nodes are swept
// afterwards, so a rule states only its own identity.
#ifndef FR_PASSES_REWRITE_H
#define FR_PASSES_REWRITE_H

#include "graph/builder.h"
#include "passes/passes.h"

typedef struct {
  fr_builder *b;
  const fr_machine *machine;
  const fr_program *old;
  fr_value *replacements; // by old id
  int *uses;              // by old id: how many operands and results it is
  fr_map notes;           // for the rule's own use
  bool is_surveyed;
} fr_rewriter;

// Returns NULL to keep the node as it is.
typedef fr_value fr_rule(fr_rewriter *r, fr_value old);

static inline fr_value fr_new(const fr_rewriter *r, fr_value old) {
  return r->replacements[old->id];
}
// Then a weight is laid out for any number of rows, so that the functions store it once.
static inline bool fr_may_share_weights(const fr_rewriter *r) {
  int count = r->old->functions.count;
  return count - fr_is_start_function(&r->old->functions.items[count - 1]) > 1;
}
// Counts an old node's source ops among those of the nodes that the rule builds next.
void fr_absorb(fr_rewriter *r, fr_value old);
// A node like `old` but with these operands; NULL stands for the replacements of its own.
fr_value fr_rebuild(fr_rewriter *r, fr_value old, const fr_value *operands);

// A program without functions, for the new graph.
fr_program *fr_program_like(const fr_program *old);
// Rebuilds a region's nodes in the builder's present one, which stays open. After a failure, the
// builder's `origin` is that of its cause.
void fr_rewrite_nodes(fr_rewriter *r, fr_rule *rule, const fr_region *region);

// Calls `visit` on each node of a program in order, those of regions before the node that has them.
void fr_visit_nodes(const fr_program *program, void (*visit)(fr_value node, void *state),
                    void *state);
// The same for the old program, with `r` for the state, unless this pass has done so already.
void fr_survey(fr_rewriter *r, void (*visit)(fr_value node, void *r));
int *fr_count_uses(const fr_program *program);

fr_rule fr_keep_integers, fr_recognise_attention, fr_group_heads, fr_recognise_functions,
    fr_fold_scales, fr_hoist_pieces, fr_choose_winograd, fr_round_weights, fr_lower_products,
    fr_thin_products, fr_sink_views, fr_select_halves, fr_nest_concats, fr_split_reductions,
    fr_pack_operands;

#endif
