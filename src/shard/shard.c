// shard.c: every rank walks the same nodes in the same order, builds those that are its own, and
// takes part in the messages that bring operands to them. One order for all means no deadlock.
// What depends on weights alone is never sent: a rank that needs it has its own copy.
#include "shard/shard.h"

#include "base/integer.h"
#include "base/report.h"
#include "graph/ranks.h"
#include "passes/rewrite.h"
#include "shard/homes.h"

static const char job[] = "of devices";

typedef struct {
  fr_rewriter r;
  fr_share share;
  int *homes;       // by old id
  fr_map delivered; // the messages so far
  fr_map known;     // the symbols that every rank has
  int destination;  // of the node at hand
} cutting;

static bool is_here(const cutting *c, int home) {
  return home == FR_ANY_RANK || home == c->share.rank;
}

// This rank's part in a message. `x` is NULL but for the sender. Gives the receiver the value.
static fr_value pass(cutting *c, fr_value x, fr_dtype dtype, const fr_shape *shape, int from,
                     int to) {
  fr_builder *b = c->r.b;
  fr_expr zero = fr_size(b, 0), ranks = fr_size(b, c->share.ranks);
  fr_expr is_peer = fr_equal(fr_axis(0, ranks), x ? to : from);
  fr_expr count = fr_times(is_peer, fr_shape_count(b->pool, shape));
  fr_traffic traffic = {ranks, zero, fr_minus(is_peer, 1), x ? zero : count};
  fr_shape nothing = {1, {zero}};
  if (!x) return fr_exchange(b, fr_broadcast(b, fr_integer(b, dtype, 0), &nothing), traffic, shape);
  traffic.sent = fr_plus(traffic.sent, count);
  fr_exchange(b, x, traffic, &nothing);
  return x;
}

// Brings a value to the destination, which may be every rank.
static void deliver(fr_value old, void *state) {
  cutting *c = state;
  int from = c->homes[old->id], own = c->share.rank;
  if (from == FR_ANY_RANK || old->is_fixed) return;
  for (int to = 0; to < c->share.ranks; to++) {
    int key[] = {old->id, to};
    bool is_wanted = to != from && (c->destination == FR_ANY_RANK || c->destination == to);
    if (!is_wanted || (own != from && own != to) || fr_map_get(&c->delivered, key, sizeof key))
      continue;
    fr_map_put(c->r.b->arena, &c->delivered, key, sizeof key, old);
    c->r.b->origin = old->origin;
    c->r.replacements[old->id] =
        pass(c, own == from ? fr_new(&c->r, old) : NULL, old->dtype, &old->shape, from, to);
  }
}

// The sizes that one rank's branch or loop has decided.
static void share_sizes(cutting *c, fr_value old) {
  fr_builder *b = c->r.b;
  int from = old->op == FR_RESULT ? c->homes[old->id] : FR_ANY_RANK, own = c->share.rank;
  for (int k = 0; k < old->shape.rank; k++) {
    fr_expr size = old->shape.dim[k];
    if (size->kind != FR_EXPR_SYMBOL || fr_map_get_pointer(&c->known, size)) continue;
    fr_map_put_pointer(b->arena, &c->known, size, size);
    for (int to = 0; from != FR_ANY_RANK && to < c->share.ranks; to++) {
      if (to == from || (own != from && own != to)) continue;
      fr_value scalar = own == from ? fr_size_scalar(b, size) : NULL;
      scalar = pass(c, scalar, FR_I64, &(fr_shape){0}, from, to);
      if (own == to)
        fr_emit(b, &(fr_node){FR_READ_SIZE, .input_count = 1, .in = &scalar, .is.formula = size});
    }
  }
}

static fr_value drop_transfer(fr_rewriter *r, fr_value old) {
  return old->op == FR_TRANSFER ? fr_new(r, old->in[0]) : NULL;
}

static void cut_node(cutting *c, fr_value *old) {
  fr_value node = *old;
  c->destination = c->homes[node->id];
  fr_visit_reads(node, deliver, c);
  if (node->is_fixed || is_here(c, c->destination))
    fr_rewrite_nodes(&c->r, drop_transfer, &(fr_region){.nodes = {old, 1}});
  if (node->op == FR_READ_SIZE)
    fr_map_put_pointer(c->r.b->arena, &c->known, node->is.formula, node);
  share_sizes(c, node);
}

// Another rank's state is left out.
static void cut_parameters(cutting *c, const fr_function *old, fr_function *function) {
  fr_builder *b = c->r.b;
  FR_EACH (item, &old->body->parameters) {
    fr_value parameter = *item;
    const fr_tie *tie = fr_tie_of(old, parameter->is.index);
    b->origin = parameter->origin;
    if (!tie || !tie->state) {
      c->r.replacements[parameter->id] = fr_rebuild(&c->r, parameter, NULL);
      FR_PUSH(b->arena, &function->parameter_names,
              old->parameter_names.items[parameter->is.index]);
    } else if (is_here(c, c->homes[parameter->id])) {
      c->r.replacements[parameter->id] = fr_read_state(b, tie->state);
    }
    share_sizes(c, parameter);
  }
}

static void require_own_rank(cutting *c) {
  fr_builder *b = c->r.b;
  b->origin = (fr_origin){0};
  fr_expr ranks = fr_rank_count(b, job), wanted = fr_size(b, c->share.ranks);
  fr_require(b, fr_equal(ranks, wanted), "the module is for {} ranks, but the job has {}", wanted,
             ranks);
  fr_expr rank = fr_own_rank(b, job);
  wanted = fr_size(b, c->share.rank);
  fr_require(b, fr_equal(rank, wanted), "the module is for rank {}, but this is rank {}", wanted,
             rank);
}

static void cut_function(cutting *c, const fr_function *old) {
  fr_builder *b = c->r.b;
  const fr_region *body = old->body;
  fr_function function = {old->name, b->region, .result_names = old->result_names,
                          .structure = old->structure};
  fr_find_homes(old, c->share.ranks, c->homes);
  cut_parameters(c, old, &function);
  if (c->share.ranks > 1) require_own_rank(c);
  FR_EACH (node, &body->nodes)
    if ((*node)->op != FR_PARAMETER && b->status == FR_OK) cut_node(c, node);
  if (b->status != FR_OK) return;
  FR_EACH (tie, &old->ties) {
    if (tie->result < 0) continue;
    fr_value parameter = body->parameters.items[tie->parameter];
    c->destination = c->homes[parameter->id];
    deliver(body->results.items[tie->result], c);
    if (is_here(c, c->destination))
      fr_write_parameter(b, fr_new(&c->r, parameter),
                         fr_new(&c->r, body->results.items[tie->result]));
  }
  fr_value *results = FR_NEW(b->arena, fr_value, fr_output_count(old));
  c->destination = FR_ANY_RANK;
  for (int i = 0; i < fr_output_count(old); i++) {
    deliver(body->results.items[i], c);
    results[i] = fr_new(&c->r, body->results.items[i]);
  }
  if (b->status == FR_OK) fr_close_function(b, &function, results, fr_output_count(old));
}

static void count_devices(fr_value node, void *count) {
  if (node->op == FR_TRANSFER && node->is.index >= *(int64_t *)count)
    *(int64_t *)count = (int64_t)node->is.index + 1;
}

fr_status fr_take_share(fr_program **program, fr_share share, const char *place,
                        fr_report *report) {
  const fr_program *old = *program;
  int64_t devices = 0;
  fr_visit_nodes(old, count_devices, &devices);
  FR_EACH (function, &old->functions)
    FR_EACH (tie, &function->ties) devices = fr_max64(devices, tie->home);
  if (devices == 0) return FR_OK;
  if (share.ranks > devices)
    return fr_fail(report, FR_INVALID, place, "the model has %d devices, too few for %d ranks",
                   (int)devices, share.ranks);
  if (share.ranks == 0) share.ranks = 1;
  fr_builder b;
  fr_program *part = fr_program_like(old);
  fr_machine no_target = {0};
  cutting c = {{&b, &no_target, old, .replacements = FR_NEW(old->arena, fr_value, old->node_count)},
               share,
               .homes = FR_NEW(old->arena, int, old->node_count)};
  FR_EACH (function, &old->functions) {
    fr_builder_start(&b, part);
    c.known = (fr_map){0};
    cut_function(&c, function);
    if (b.status != FR_OK) return fr_fail(report, b.status, place, "%s", b.message);
  }
  *program = part;
  return FR_OK;
}
