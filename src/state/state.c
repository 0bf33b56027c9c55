// state.c: rebuilds each function without its pairs. One that keeps its shape is plain state. One
// that grows lies in pages, with its length as state beside it: what extended it now writes only
// the new part, and what read it reads the pages. Lengths change last, so a call that fails leaves
// such a tensor as long as it was.
#include "state/state.h"

#include "base/report.h"
#include "passes/rewrite.h"
#include "state/merge_sizes.h"
#include "state/pages.h"
#include "state/structure.h"

enum { USUAL_CAPACITY = 4096, MOST_INPUTS_NAMED = 8 };

// A dynamic size of the pairs, as a scalar of the state.
typedef struct {
  fr_expr symbol;
  const fr_state *state;
  fr_expr next; // once it is known
} kept_size;

typedef struct {
  fr_pair pair;
  const char *name;
  fr_value input; // in the old function
  const fr_state *state;
  fr_paged paged; // if it grows
} carried;

// The tensors that have one length, in whichever functions have them.
typedef struct {
  const char *name; // of that length's state
  int members;
} cohort;

typedef struct {
  fr_map of_tensor; // by name
  int count;
} cohorts;

typedef struct {
  fr_rewriter r; // first, so that the rule finds the rest
  const fr_state_options *options;
  const fr_function *old;
  FR_VEC(carried *) tensors;
  FR_VEC(kept_size) sizes;
  cohorts *cohorts;
  fr_map updated; // an old node among a pair's updates to its carried *
} conversion;

static const fr_state *zeroed_state(fr_builder *b, const char *name, fr_dtype dtype,
                                    fr_shape shape) {
  return FR_COPY(b->arena, fr_state, (&(fr_state){name, dtype, .shape = shape}), 1);
}

static bool is_given_by_caller(const conversion *c, fr_expr symbol) {
  FR_EACH (parameter, &c->r.b->region->parameters)
    for (int k = 0; k < (*parameter)->shape.rank; k++)
      if ((*parameter)->shape.dim[k] == symbol) return true;
  return false;
}

static kept_size *find_size(const conversion *c, fr_expr symbol) {
  FR_EACH (size, &c->sizes)
    if (size->symbol == symbol) return size;
  return NULL;
}

static fr_value keep_size(conversion *c, fr_expr symbol, const char *name, fr_expr next) {
  fr_builder *b = c->r.b;
  const fr_state *state = zeroed_state(b, name, FR_I64, (fr_shape){0});
  FR_PUSH(b->arena, &c->sizes, (kept_size){symbol, state, next});
  return fr_read_state(b, state);
}

static fr_expr length_of(const carried *t) {
  return t->pair.axis < 0 ? NULL : t->input->shape.dim[t->pair.axis];
}

static const char *name_length(conversion *c, const carried *t) {
  fr_builder *b = c->r.b;
  fr_map *known = &c->cohorts->of_tensor;
  const cohort *earlier = fr_map_get_name(known, t->name);
  cohort *own = FR_NEW(b->arena, cohort, 1);
  bool agrees = true;
  FR_EACH (other, &c->tensors) {
    if (length_of(*other) != length_of(t)) continue;
    own->members++;
    agrees &= fr_map_get_name(known, (*other)->name) == earlier;
    if (!earlier) fr_map_put_name(b->arena, known, (*other)->name, own);
  }
  if (!agrees || (earlier && earlier->members != own->members))
    fr_reject(b, FR_UNSUPPORTED, "the functions differ in which state grows along with '%s'",
              t->name);
  if (earlier) return earlier->name;
  int number = ++c->cohorts->count;
  own->name = number > 1 ? fr_format(b->arena, "past length %d", number) : "past length";
  return own->name;
}

// Gives the symbol for a tensor's length its value.
static void recall_length(conversion *c, const carried *t) {
  fr_builder *b = c->r.b;
  fr_expr length = t->input->shape.dim[t->pair.axis];
  if (find_size(c, length)) return;
  if (length->low > 0)
    fr_reject(b, FR_UNSUPPORTED,
              "input '%s' cannot become state, which starts empty: the model needs its size %s to "
              "be %lld or more",
              t->name, fr_expr_text(length), (long long)length->low);
  fr_value kept = keep_size(c, length, name_length(c, t), NULL);
  if (is_given_by_caller(c, length)) {
    fr_expr held = fr_read_size(b, kept, 0, FR_MAX_SIZE);
    fr_require(b, fr_equal(held, length), "the state holds {} positions, but an input is for {}",
               held, length);
  } else {
    fr_emit(b, &(fr_node){FR_READ_SIZE, .input_count = 1, .in = &kept, .is.formula = length});
  }
}

// Any other dynamic size, such as a batch's, is the caller's to choose while the tensor is empty.
static void recall_other_size(conversion *c, const carried *t, fr_expr symbol) {
  fr_builder *b = c->r.b;
  if (fr_is_constant(symbol) || find_size(c, symbol)) return;
  if (t->pair.axis < 0 || !is_given_by_caller(c, symbol)) {
    fr_reject(b, FR_UNSUPPORTED,
              "input '%s' cannot become state while its size %s is dynamic\n"
              "  hint: pin it, as in --size=%s=1",
              t->name, symbol->name, symbol->name);
    return;
  }
  fr_value kept = keep_size(c, symbol, fr_format(b->arena, "past size %s", symbol->name), symbol);
  fr_expr held = fr_read_size(b, kept, 0, FR_MAX_SIZE), length = t->input->shape.dim[t->pair.axis];
  fr_require(b, fr_greatest(fr_equal(length, 0), fr_equal(held, symbol)),
             fr_format(b->arena, "the size %s is {}, but was {} so far\n  hint: reset the state",
                       symbol->name),
             symbol, held);
}

static void open_tensor(conversion *c, carried *t) {
  fr_builder *b = c->r.b;
  const fr_state_options *options = c->options;
  fr_value input = t->input;
  if (t->pair.axis >= 0 && fr_is_constant(input->shape.dim[t->pair.axis]))
    fr_reject(b, FR_INVALID, "input '%s' is %s, so it cannot grow along axis %d", t->name,
              fr_type_of(b, input), t->pair.axis);
  if (t->pair.axis >= 0) recall_length(c, t);
  for (int k = 0; k < input->shape.rank; k++) recall_other_size(c, t, input->shape.dim[k]);
  if (t->pair.axis < 0) {
    t->state = zeroed_state(b, t->name, input->dtype, input->shape);
    c->r.replacements[input->id] = fr_read_state(b, t->state);
    return;
  }
  t->paged = (fr_paged){.capacity = options->capacity ? options->capacity : USUAL_CAPACITY,
                        .axis = t->pair.axis,
                        .dtype = input->dtype,
                        .shape = input->shape};
  bool narrows = options->storage && input->dtype == FR_F32;
  t->state = zeroed_state(b, t->name, narrows ? options->storage : input->dtype,
                          fr_shape_of_pages(b, &t->paged));
  t->paged.memory = fr_read_state(b, t->state);
  c->r.replacements[input->id] = fr_read_pages(b, &t->paged);
  FR_EACH (node, &t->pair.updates)
    if ((*node)->op == FR_SCATTER && !fr_can_scatter_to_pages(&t->paged, *node))
      t->pair.updates.count = 0;
  FR_EACH (node, &t->pair.updates)
    if (fr_map_get_pointer(&c->updated, *node)) t->pair.updates.count = 0;
  FR_EACH (node, &t->pair.updates) fr_map_put_pointer(b->arena, &c->updated, *node, t);
}

static fr_value update_in_pages(fr_rewriter *r, fr_value old) {
  if (old->op == FR_PARAMETER) return old->region->parent ? NULL : fr_new(r, old);
  carried *t = fr_map_get_pointer(&((conversion *)r)->updated, old);
  if (!t) return NULL;
  fr_builder *b = r->b;
  fr_paged *paged = &t->paged;
  fr_value *operands = FR_NEW(b->arena, fr_value, old->input_count);
  for (int i = 0; i < old->input_count; i++) operands[i] = fr_new(r, old->in[i]);
  paged->shape.dim[paged->axis] = old->in[0]->shape.dim[paged->axis];
  if (old->op == FR_SCATTER) fr_scatter_to_pages(b, paged, old, operands);
  if (old->op == FR_PAD) {
    fr_shape added = old->shape;
    added.dim[paged->axis] = fr_minus(added.dim[paged->axis], paged->shape.dim[paged->axis]);
    operands[1] = fr_broadcast(b, operands[1], &added);
  }
  for (int i = 1; old->op != FR_SCATTER && i < old->input_count; i++)
    fr_append_to_pages(b, paged, operands[i]);
  return fr_conform(b, fr_read_pages(b, paged), &old->shape);
}

static void close_tensor(conversion *c, carried *t) {
  fr_builder *b = c->r.b;
  fr_value result = c->old->body->results.items[t->pair.result];
  b->origin = result->origin;
  if (t->pair.axis < 0) {
    fr_write_state(b, t->state, fr_new(&c->r, result));
    return;
  }
  if (t->pair.updates.count == 0) {
    t->paged.shape.dim[t->pair.axis] = fr_size(b, 0);
    fr_append_to_pages(b, &t->paged, fr_new(&c->r, result));
  }
  fr_write_state(b, t->state, t->paged.memory);
  kept_size *length = find_size(c, t->input->shape.dim[t->pair.axis]);
  fr_expr next = t->paged.shape.dim[t->pair.axis];
  if (!length->next) length->next = next;
  fr_require(b, fr_equal(length->next, next), "state of one length would grow to both {} and {}",
             length->next, next);
}

static const fr_pair *pair_with(const fr_pairs *pairs, int input, int result) {
  FR_EACH (pair, pairs)
    if (pair->input == input || pair->result == result) return pair;
  return NULL;
}

static void open_function(conversion *c, const fr_pairs *pairs, fr_function *function) {
  fr_builder *b = c->r.b;
  const fr_values *parameters = &c->old->body->parameters;
  for (int i = 0; i < fr_input_count(c->old); i++) {
    const char *name = c->old->parameter_names.items[i];
    fr_value input = parameters->items[i];
    const fr_pair *pair = pair_with(pairs, i, -1);
    if (pair) {
      carried t = {*pair, name, .input = input};
      FR_PUSH(b->arena, &c->tensors, FR_COPY(b->arena, carried, &t, 1));
    } else {
      c->r.replacements[input->id] = fr_rebuild(&c->r, input, NULL);
      FR_PUSH(b->arena, &function->parameter_names, name);
    }
  }
  FR_EACH (tie, &c->old->ties)
    if (tie->state)
      c->r.replacements[parameters->items[tie->parameter]->id] = fr_read_state(b, tie->state);
  FR_EACH (t, &c->tensors) open_tensor(c, *t);
}

static void close_function(conversion *c, const fr_pairs *pairs, fr_function *function) {
  fr_builder *b = c->r.b;
  const fr_region *body = c->old->body;
  FR_EACH (tie, &c->old->ties)
    if (tie->result >= 0)
      fr_write_parameter(b, fr_new(&c->r, body->parameters.items[tie->parameter]),
                         fr_new(&c->r, body->results.items[tie->result]));
  FR_EACH (t, &c->tensors) {
    close_tensor(c, *t);
    if (b->status == FR_OK) continue;
    b->message = fr_format(b->arena, "result '%s' cannot replace input '%s': %s",
                           c->old->result_names.items[(*t)->pair.result], (*t)->name, b->message);
    return;
  }
  b->origin = (fr_origin){0};
  FR_EACH (size, &c->sizes) fr_write_state(b, size->state, fr_size_scalar(b, size->next));
  fr_values results = {0};
  for (int i = 0; i < fr_output_count(c->old); i++) {
    if (pair_with(pairs, -1, i)) continue;
    FR_PUSH(b->arena, &results, fr_new(&c->r, body->results.items[i]));
    FR_PUSH(b->arena, &function->result_names, c->old->result_names.items[i]);
  }
  if (b->status == FR_OK) fr_close_function(b, function, results.items, results.count);
}

static void convert(conversion c, const fr_pairs *pairs) {
  fr_builder *b = c.r.b;
  fr_function function = {c.old->name, .body = b->region, .structure = c.old->structure};
  if (pairs->count) function.structure = fr_structure_without(b->arena, c.old->structure, pairs);
  open_function(&c, pairs, &function);
  if (b->status == FR_OK) fr_rewrite_nodes(&c.r, update_in_pages, c.old->body);
  if (b->status == FR_OK) close_function(&c, pairs, &function);
}

static fr_status refuse_pattern(const fr_program *program, const char *pattern, const char *place,
                                fr_report *report) {
  fr_text names = {.arena = program->arena};
  int count = 0;
  FR_EACH (function, &program->functions)
    for (int i = 0; i < fr_input_count(function) && count <= MOST_INPUTS_NAMED; i++, count++)
      fr_print(&names, "%s %s", count ? "," : "\n  hint: its inputs are",
               count < MOST_INPUTS_NAMED ? function->parameter_names.items[i] : "...");
  return fr_fail(report, FR_INVALID, place, "the model has no input like '%s'%s", pattern,
                 fr_text_string(&names));
}

static bool is_alike(const fr_state *a, const fr_state *b) {
  return a->dtype == b->dtype && fr_same_shape(&a->shape, &b->shape);
}

// Functions share the state of one name.
static fr_status check_names(const fr_program *program, const char *place, fr_report *report) {
  fr_map states = {0};
  FR_EACH (function, &program->functions) {
    FR_EACH (tie, &function->ties) {
      if (!tie->state) continue;
      const fr_state *known = fr_map_get_name(&states, tie->state->name);
      if (known && !is_alike(known, tie->state))
        return fr_fail(report, FR_INVALID, place, "the state '%s' would have two types",
                       known->name);
      fr_map_put_name(program->arena, &states, tie->state->name, tie->state);
    }
  }
  return FR_OK;
}

// A list for each function.
static fr_status find_all_pairs(const fr_program *program, const fr_state_options *options,
                                fr_pairs **pairs, const char *place, fr_report *report) {
  *pairs = FR_NEW(program->arena, fr_pairs, program->functions.count);
  FR_EACH (pattern, &options->patterns) {
    bool is_matched = false;
    for (int i = 0; i < program->functions.count; i++)
      FR_TRY(fr_find_pairs(program->arena, &program->functions.items[i], *pattern, &(*pairs)[i],
                           &is_matched, place, report));
    if (!is_matched) return refuse_pattern(program, pattern->inputs, place, report);
  }
  return FR_OK;
}

// Exporters often give each tensor's length a symbol of its own. Lengths that start at 0 and grow
// alike are always equal.
static void find_equal_lengths(fr_arena *arena, const fr_region *body, const fr_pairs *pairs,
                               fr_map *merged) {
  FR_VEC(const fr_pair *) distinct = {0};
  FR_EACH (pair, pairs) {
    if (pair->axis < 0) continue;
    fr_expr length = body->parameters.items[pair->input]->shape.dim[pair->axis], same = NULL;
    fr_expr next = body->results.items[pair->result]->shape.dim[pair->axis];
    if (fr_is_constant(length) || length->low > 0 || fr_map_get_pointer(merged, length)) continue;
    FR_EACH (other, &distinct) {
      fr_expr theirs = body->parameters.items[(*other)->input]->shape.dim[(*other)->axis];
      fr_expr their_next = body->results.items[(*other)->result]->shape.dim[(*other)->axis];
      if (theirs == length || (!same && fr_substitute(next, length, theirs) == their_next))
        same = theirs;
    }
    if (!same) FR_PUSH(arena, &distinct, pair);
    if (same && same != length) fr_map_put_pointer(arena, merged, length, same);
  }
}

fr_status fr_make_state(fr_program **program, const fr_state_options *options, const char *place,
                        fr_report *report) {
  const fr_program *old = *program;
  if (options->patterns.count == 0) {
    if (!options->capacity && !options->storage) return FR_OK;
    return fr_fail(report, FR_INVALID, "", "--capacity and --state_type need --state");
  }
  fr_pairs *pairs;
  FR_TRY(find_all_pairs(old, options, &pairs, place, report));
  fr_map *merged = FR_NEW(old->arena, fr_map, old->functions.count);
  bool merges = false;
  for (int i = 0; i < old->functions.count; i++) {
    find_equal_lengths(old->arena, old->functions.items[i].body, &pairs[i], &merged[i]);
    merges |= merged[i].count > 0;
  }
  if (merges) {
    old = fr_merge_sizes(old, merged);
    FR_TRY(find_all_pairs(old, options, &pairs, place, report));
  }
  fr_builder b;
  fr_program *converted = fr_program_like(old);
  fr_machine no_target = {0};
  cohorts lengths = {0};
  fr_rewriter r = {&b, &no_target, old,
                   .replacements = FR_NEW(old->arena, fr_value, old->node_count)};
  for (int i = 0; i < old->functions.count; i++) {
    fr_builder_start(&b, converted);
    convert((conversion){r, options, &old->functions.items[i], .cohorts = &lengths}, &pairs[i]);
    if (b.status != FR_OK) return fr_fail(report, b.status, place, "%s", b.message);
  }
  *program = converted;
  return check_names(converted, place, report);
}
