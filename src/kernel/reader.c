// reader.c: follows an index back through the fused nodes until it reaches memory.
#include "kernel/reader.h"

#include "graph/prove.h"
#include "graph/views.h"
#include "kernel/arithmetic.h"
#include "kernel/math.h"

#include <string.h>

// One call of fr_read. Within it each element is computed once.
typedef struct {
  fr_reader *reader;
  fr_gen *g;
  const fr_element *asked;
  fr_map done;
  bool is_probe;
} reading;

// The room that other pieces of a concatenation take is a sum of products of their sizes. Guards
// have shown that none of those is negative, which a kernel that does not read them cannot see.
static void leave_room(fr_buffer *buffer, fr_expr room) {
  if (room->high >= 0) buffer->given = fr_assume(buffer->given, room);
}

void fr_lay_out(fr_buffer *buffer, fr_layout layout) {
  fr_expr step = fr_int(buffer->offset->pool, 1);
  for (int k = buffer->shape.rank - 1; k >= 0; k--) {
    if (layout.pitch && k == layout.axis - 1) {
      leave_room(buffer, fr_minus(layout.pitch, step));
      step = layout.pitch;
    }
    buffer->stride[k] = step;
    step = fr_times(step, buffer->shape.dim[k]);
  }
  if (layout.offset) buffer->offset = fr_recombine(layout.offset);
  leave_room(buffer, buffer->offset);
  buffer->capacity = fr_plus(step, buffer->offset);
}

void fr_declare_leaves(fr_reader *r) {
  FR_EACH (leaf, &r->group->leaves)
    fr_lay_out(fr_gen_buffer(r->g, FR_BUFFER_INPUT, (*leaf)->dtype, &(*leaf)->shape),
               fr_layout_of(&r->group->job, *leaf));
}

const fr_buffer *fr_declare_result(fr_reader *r) {
  const fr_job *job = &r->group->job;
  fr_buffer *out = fr_gen_buffer(r->g, FR_BUFFER_OUTPUT, job->value->dtype, &job->value->shape);
  fr_lay_out(out, job->layout);
  return out;
}

void fr_provide(fr_reader *r, fr_value x, fr_reg wide) {
  fr_map_put_pointer(r->g->arena, &r->results, x, fr_gen_convert(r->g, wide, x->dtype));
}

void fr_withdraw(fr_reader *r, fr_value x) {
  fr_map_put_pointer(r->g->arena, &r->results, x, NULL);
}

static int fault_number(const fr_group *group, fr_value x) {
  int number = 0;
  while (group->faults.items[number] != x) number++;
  return number;
}

static fr_reg element(reading *s, fr_value x, const fr_expr *index, const fr_condition *where);

// Where a view, a gather or a scatter goes in its first operand.
static void follow_map(reading *s, fr_value x, const fr_expr *index, const fr_condition *where,
                       fr_expr *source) {
  const fr_value *indices = x->in + (x->op == FR_SCATTER ? 2 : 1);
  for (int k = 0; k < x->in[0]->shape.rank; k++) {
    if (x->is.map[k])
      source[k] = fr_at_index(x->is.map[k], index);
    else
      source[k] =
          fr_gen_checked_index(s->g, element(s, *indices++, index, where), x->in[0]->shape.dim[k],
                               where, fault_number(s->reader->group, x));
  }
}

static const fr_condition *and_also(reading *s, const fr_condition *where, fr_expr nonneg) {
  if (fr_proves(NULL, nonneg)) return where;
  return FR_COPY(s->g->arena, fr_condition, (&(fr_condition){nonneg, where}), 1);
}

static fr_reg padded(reading *s, fr_value x, const fr_expr *index, const fr_condition *where) {
  const fr_condition *inside = where;
  fr_expr source[FR_MAX_RANK] = {0};
  for (int k = 0; k < x->shape.rank; k++) {
    fr_expr size = x->in[0]->shape.dim[k], before = x->is.before[k];
    source[k] = fr_minus(index[k], before);
    if (!fr_is(before, 0)) inside = and_also(s, inside, source[k]);
    if (fr_plus(size, before) != x->shape.dim[k])
      inside = and_also(s, inside, fr_minus(fr_minus(size, 1), source[k]));
  }
  fr_reg value = element(s, x->in[0], source, inside);
  if (inside == where) return value;
  fr_reg fill = element(s, x->in[1], index, where);
  return fr_gen_select(s->g, fr_gen_holds(s->g, inside), value, fill);
}

fr_expr fr_inequality_of(fr_expr condition) {
  if (condition->kind == FR_EXPR_NONNEG) return condition->a;
  fr_expr opposite = fr_unless(condition);
  return opposite->kind == FR_EXPR_NONNEG ? fr_negation(opposite->a) : NULL;
}

// A mask that is one inequality, as a causal one is, is a test of the lane and needs no i64 vector.
static fr_reg iota(reading *s, fr_value x, const fr_expr *index) {
  fr_expr formula = fr_at_index(x->is.formula, index);
  fr_expr test = x->dtype == FR_BOOL ? fr_inequality_of(formula) : NULL;
  if (test) return fr_gen_holds(s->g, and_also(s, NULL, test));
  return fr_gen_convert(s->g, fr_gen_index(s->g, formula), x->dtype);
}

bool fr_is_member(const fr_group *group, fr_value x) {
  return !fr_map_get_pointer(&group->leaf_numbers, x);
}

// Whether `x` is a value less the greatest of its row, and so never above 0. Only members
// count, since a kernel serves every group with the same members.
static bool is_less_its_maximum(const fr_group *group, fr_value x) {
  if (x->op != FR_SUB || !fr_is_broadcast(x->in[1])) return false;
  fr_value greatest = x->in[1]->in[0];
  return greatest->op == FR_REDUCE && greatest->is.combine == FR_COMBINE_MAX &&
         greatest->in[0] == x->in[0] && fr_is_member(group, x) && fr_is_member(group, x->in[1]) &&
         fr_is_member(group, greatest);
}

static fr_reg elementwise(reading *s, fr_value x, const fr_expr *index, const fr_condition *where) {
  fr_reg operands[3] = {0};
  for (int i = 0; i < x->input_count; i++) operands[i] = element(s, x->in[i], index, where);
  if (s->is_probe) return fr_gen_bits(s->g, x->dtype, 0);
  if (fr_can_fail(x))
    fr_gen_check(s->g, fr_gen_op_with(s->g, FR_EQ, operands[1], 0), where,
                 fault_number(s->reader->group, x));
  if (x->op == FR_EXP && x->dtype == FR_F32 && is_less_its_maximum(s->reader->group, x->in[0]))
    return fr_gen_exp_nonpositive(s->g, operands[0]);
  return fr_gen_apply(s->g, x->op, x->dtype, operands);
}

static fr_reg compute(reading *s, fr_value x, const fr_expr *index, const fr_condition *where) {
  fr_gen *g = s->g;
  const int *leaf = fr_map_get_pointer(&s->reader->group->leaf_numbers, x);
  if (leaf)
    return fr_gen_load_where(g, s->reader->g->kernel->buffers.items[*leaf], index, where, s->asked);
  fr_expr source[FR_MAX_RANK] = {0};
  uint64_t bits = 0;
  switch (x->op) {
  case FR_CONSTANT: // only a scalar may not be stored
    memcpy(&bits, x->is.data, fr_dtype_size(x->dtype));
    return fr_gen_bits(g, x->dtype, x->dtype == FR_BOOL ? bits != 0 : bits);
  case FR_IOTA: return iota(s, x, index);
  case FR_VIEW:
  case FR_GATHER:
    follow_map(s, x, index, where, source);
    // A GPU's thread goes on from a failed check with an index of 0, which an empty axis lacks.
    for (int k = 0; g->kernel->gpu && k < x->in[0]->shape.rank; k++)
      if (!x->is.map[k]) where = and_also(s, where, fr_minus(x->in[0]->shape.dim[k], 1));
    return element(s, x->in[0], source, where);
  case FR_PAD: return padded(s, x, index, where);
  case FR_COPY: return element(s, x->in[0], index, where);
  default: break;
  }
  fr_reg provided = s->is_probe ? NULL : fr_map_get_pointer(&s->reader->results, x);
  if (provided) return provided;
  return fr_is_elementwise(x->op) ? elementwise(s, x, index, where) : fr_gen_bits(g, x->dtype, 0);
}

static fr_reg element(reading *s, fr_value x, const fr_expr *index, const fr_condition *where) {
  const void *key[FR_MAX_RANK + 2] = {x, where};
  for (int k = 0; k < x->shape.rank; k++) key[2 + k] = index[k];
  size_t length = (size_t)(2 + x->shape.rank) * sizeof(void *);
  fr_reg value = fr_map_get(&s->done, (const void *)key, length);
  if (value) return value;
  value = compute(s, x, index, where);
  fr_map_put(s->g->arena, &s->done, (const void *)key, length, value);
  return value;
}

static reading start_reading(fr_reader *r, fr_value x, const fr_expr *index) {
  fr_element asked = {&x->shape, FR_COPY(r->g->arena, fr_expr, index, x->shape.rank)};
  return (reading){.reader = r, .g = r->g, .asked = FR_COPY(r->g->arena, fr_element, &asked, 1)};
}

fr_reg fr_read(fr_reader *r, fr_value x, const fr_expr *index) {
  reading s = start_reading(r, x, index);
  return element(&s, x, index, NULL);
}

fr_reg fr_read_wide(fr_reader *r, fr_value x, const fr_expr *index) {
  return fr_gen_widen(r->g, fr_read(r, x, index));
}

void fr_read_target(fr_reader *r, fr_value scatter, const fr_expr *index, fr_expr *target) {
  reading s = start_reading(r, scatter->in[1], index);
  follow_map(&s, scatter, index, NULL, target);
}

// The loads and tests of a read, without its arithmetic, in a kernel that is thrown away.
static const fr_block *rehearse(const fr_reader *r, fr_value x, const fr_expr *index) {
  fr_gen aside;
  fr_gen_start(&aside, r->g->pool, "probe");
  fr_reader reader = *r;
  element(&(reading){.reader = &reader, .g = &aside, .is_probe = true}, x, index, NULL);
  return &aside.kernel->body;
}

const fr_access *fr_first_access(const fr_reader *r, fr_value x, const fr_expr *index) {
  const fr_block *steps = rehearse(r, x, index);
  FR_EACH (instruction, steps)
    if ((*instruction)->kind == FR_DO_LOAD) return &(*instruction)->access;
  return NULL;
}

void fr_prefetch(const fr_reader *r, fr_value x, const fr_expr *index, fr_expr variable) {
  const fr_block *steps = rehearse(r, x, index);
  FR_EACH (instruction, steps) {
    const fr_access *access = &(*instruction)->access;
    if ((*instruction)->kind == FR_DO_BIND) return; // later addresses may depend on data
    if (access->address &&
        (variable ? fr_mentions(access->address, variable) : access->address->has_variable))
      fr_gen_prefetch(r->g, access->buffer, access->address);
  }
}

typedef struct {
  fr_arena *arena;
  fr_exprs *found;
} collector;

static void collect(fr_expr e, void *state) {
  const collector *c = state;
  if (e->has_variable) FR_PUSH(c->arena, c->found, e);
}

void fr_probe(const fr_reader *r, fr_value x, const fr_expr *index, fr_exprs *found) {
  fr_visit_exprs(rehearse(r, x, index), collect, &(collector){r->g->arena, found});
}
