// rewrite.c: the list of passes, and the walk that applies one.
#include "passes/rewrite.h"

#include "base/report.h"

struct fr_pass {
  const char *name;
  fr_rule *rule; // without one, the pass is the builder's folding alone
};

static const fr_pass passes[] = {
    {"fold", NULL},
    {"integers", fr_keep_integers},
    {"attention", fr_recognise_attention},
    {"heads", fr_group_heads},
    {"functions", fr_recognise_functions},
    {"scales", fr_fold_scales},
    {"hoist", fr_hoist_pieces},
    {"winograd", fr_choose_winograd},
    {"quantize", fr_round_weights},
    {"lower", fr_lower_products},
    {"thin", fr_thin_products},
    {"layout", fr_sink_views},
    {"halves", fr_select_halves},
    {"concats", fr_nest_concats},
    {"split", fr_split_reductions},
    {"pack", fr_pack_operands},
};

const fr_pass *fr_pass_at(size_t index) { return index < FR_COUNT(passes) ? &passes[index] : NULL; }
const char *fr_pass_name(const fr_pass *pass) { return pass->name; }

static void visit_region(const fr_region *region, void (*visit)(fr_value, void *), void *state) {
  FR_EACH (node, &region->nodes) {
    for (int i = 0; i < 2; i++)
      if ((*node)->is.regions[i]) visit_region((*node)->is.regions[i], visit, state);
    visit(*node, state);
  }
}

void fr_visit_nodes(const fr_program *program, void (*visit)(fr_value, void *), void *state) {
  FR_EACH (function, &program->functions) visit_region(function->body, visit, state);
}

void fr_survey(fr_rewriter *r, void (*visit)(fr_value, void *)) {
  if (!r->is_surveyed) fr_visit_nodes(r->old, visit, r);
  r->is_surveyed = true;
}

static void count_results(const fr_region *region, int *uses) {
  if (region)
    FR_EACH (result, &region->results) uses[(*result)->id]++;
}

static void count_operands(fr_value node, void *state) {
  int *uses = state;
  for (int i = 0; i < node->input_count; i++) uses[node->in[i]->id]++;
  for (int i = 0; i < 2; i++) count_results(node->is.regions[i], uses);
}

int *fr_count_uses(const fr_program *program) {
  int *uses = FR_NEW(program->arena, int, program->node_count);
  fr_visit_nodes(program, count_operands, uses);
  FR_EACH (function, &program->functions) count_results(function->body, uses);
  return uses;
}

void fr_absorb(fr_rewriter *r, fr_value old) {
  r->b->origin = fr_join_origins(r->b->arena, r->b->origin, old->origin);
}

static fr_value *replace_all(const fr_rewriter *r, const fr_value *old, int count) {
  fr_value *values = FR_NEW(fr_arena_for_nodes(r->b->program), fr_value, count);
  for (int i = 0; i < count; i++) values[i] = fr_new(r, old[i]);
  return values;
}

fr_value fr_rebuild(fr_rewriter *r, fr_value old, const fr_value *operands) {
  fr_node node = *old;
  node.in = operands ? operands : replace_all(r, old->in, old->input_count);
  return fr_emit(r->b, &node);
}

// What depends on weights alone is computed on the CPU that compiles, even for a GPU. The widest
// vectors give panels that suit any.
static fr_value apply(fr_rewriter *r, fr_rule *rule, fr_value old) {
  const fr_machine *target = r->machine;
  if (!target->gpu || !old->is_fixed) return rule(r, old);
  fr_machine cpu = fr_host_machine(FR_AVX512);
  r->machine = &cpu;
  fr_value replacement = rule(r, old);
  r->machine = target;
  return replacement;
}

static const fr_region *rewrite_region(fr_rewriter *r, fr_rule *rule, const fr_region *region);

void fr_rewrite_nodes(fr_rewriter *r, fr_rule *rule, const fr_region *region) {
  fr_builder *b = r->b;
  FR_EACH (item, &region->nodes) {
    fr_node old = **item;
    for (int i = 0; i < 2 && old.is.regions[i]; i++) {
      fr_open_region(b);
      old.is.regions[i] = rewrite_region(r, rule, old.is.regions[i]);
    }
    if (b->status != FR_OK) return;
    b->origin = old.origin;
    fr_value replacement = rule && old.op < FR_GUARD ? apply(r, rule, *item) : NULL;
    if (!replacement) b->origin = old.origin;
    r->replacements[old.id] = replacement ? replacement : fr_rebuild(r, &old, NULL);
  }
}

// Fills and closes the builder's present region.
static const fr_region *rewrite_region(fr_rewriter *r, fr_rule *rule, const fr_region *region) {
  fr_rewrite_nodes(r, rule, region);
  if (r->b->status != FR_OK) return region;
  int count = region->results.count;
  return fr_close_region(r->b, replace_all(r, region->results.items, count), count);
}

fr_program *fr_program_like(const fr_program *old) {
  fr_program *program = FR_NEW(old->arena, fr_program, 1);
  *program = (fr_program){.arena = old->arena, .pool = old->pool, .fold = old->fold};
  return program;
}

typedef struct {
  const fr_pass *pass;
  const fr_machine *machine;
  const fr_program *old;
  fr_program *rewritten;
  fr_report *report;
} pass_run;

static fr_status rewrite_functions(void *state) {
  const pass_run *run = state;
  const fr_pass *pass = run->pass;
  const fr_program *old = run->old;
  fr_program *rewritten = run->rewritten;
  fr_builder b;
  fr_rewriter r = {&b, run->machine, old, FR_NEW(rewritten->nodes, fr_value, old->node_count),
                   .uses = fr_count_uses(old)};
  FR_EACH (function, &old->functions) {
    fr_builder_start(&b, rewritten);
    fr_function copy = *function;
    copy.body = b.region;
    rewrite_region(&r, pass->rule, function->body);
    if (b.status != FR_OK)
      return fr_fail(run->report, b.status == FR_INVALID ? FR_INTERNAL : b.status,
                     b.origin.count ? b.origin.ops[0]->place : "", "%s, in the %s pass", b.message,
                     pass->name);
    fr_remove_dead_nodes(rewritten, copy.body);
    FR_PUSH(old->arena, &rewritten->functions, copy);
  }
  return FR_OK;
}

static void free_nodes(void *nodes) { fr_arena_free(nodes); }

fr_status fr_run_pass(const fr_pass *pass, const fr_machine *machine, fr_program **program,
                      fr_report *report) {
  fr_program *rewritten = fr_program_like(*program);
  rewritten->nodes = FR_NEW(rewritten->arena, fr_arena, 1);
  fr_arena_defer(rewritten->arena, free_nodes, rewritten->nodes);
  pass_run run = {pass, machine, *program, rewritten, report};
  FR_TRY(fr_arena_run(rewritten->nodes, rewrite_functions, &run, report));
  *program = rewritten;
  return FR_OK;
}
