// threads.c: workgroups, named positions, and combining across a team of threads.
#include "kernel/gpu/threads.h"

#include "base/integer.h"
#include "graph/prove.h"
#include "kernel/arithmetic.h"

int fr_power_covering(int64_t size, int most) {
  int power = 1;
  while (power < size && power < most) power *= 2;
  return power;
}

int fr_power_dividing(fr_expr extent, int most) {
  while (most > 1 && fr_times(fr_over(extent, most), most) != extent) most /= 2;
  return most;
}

int fr_threads_for(const fr_gen *g, int64_t work) {
  return fr_power_covering(fr_max64(work, g->kernel->gpu->subgroup), FR_USUAL_THREADS);
}

fr_expr fr_open_tasks(fr_gen *g, const char *name, fr_expr count) {
  return fr_gen_open(g, FR_DO_TASKS, name, count, 1);
}

fr_expr fr_open_threads(fr_gen *g, int count) {
  g->kernel->threads = count;
  return fr_gen_open(g, FR_DO_THREADS, "thread", fr_int(g->pool, count), 1);
}

const fr_buffer *fr_gen_array(fr_gen *g, fr_buffer_role role, fr_dtype dtype, int rank,
                              const int64_t *sizes) {
  fr_shape shape = {.rank = rank};
  for (int k = 0; k < rank; k++) shape.dim[k] = fr_int(g->pool, sizes[k]);
  return fr_gen_buffer(g, role, dtype, &shape);
}

void fr_fill(fr_gen *g, const fr_buffer *registers, fr_reg value) {
  fr_expr index[FR_MAX_RANK];
  FR_SCOPE (g, loops) {
    for (int k = 0; k < registers->shape.rank; k++)
      index[k] = fr_gen_open_unrolled(g, "i", registers->shape.dim[k]->constant);
    fr_gen_store(g, registers, index, value);
  }
}

int fr_close_to(fr_gen *g, int depth) {
  while (g->open.count > depth) fr_gen_close(g);
  return -1;
}

// ---- Positions

static fr_expr room_after(fr_expr position, fr_expr extent) {
  return fr_minus(fr_minus(extent, 1), position);
}

static fr_expr named(fr_gen *g, fr_expr position, fr_expr extent) {
  return fr_gen_bind(g, fr_gen_index(g, position), extent);
}

fr_expr fr_named(fr_gen *g, fr_expr position, fr_expr extent) {
  bool has_name = position->kind == FR_EXPR_VARIABLE && position->a == extent;
  return has_name || fr_is(extent, 1) ? position : named(g, position, extent);
}

fr_reg fr_is_below(fr_gen *g, fr_expr position, fr_expr extent) {
  fr_condition below = {.nonneg = room_after(position, extent)};
  if (fr_proves(NULL, below.nonneg)) return fr_gen_bits(g, FR_BOOL, true);
  return fr_gen_holds(g, FR_COPY(g->arena, fr_condition, &below, 1));
}

fr_expr fr_only_below(fr_gen *g, fr_expr position, fr_expr extent) {
  if (fr_proves(NULL, room_after(position, extent))) return position;
  fr_gen_open_when(g, fr_is_below(g, position, extent));
  fr_expr name = named(g, position, extent);
  return fr_is(extent, 1) ? fr_int(g->pool, 0) : name;
}

fr_expr fr_clamped(fr_gen *g, fr_expr position, fr_expr extent) {
  if (fr_is(extent, 1)) return fr_int(g->pool, 0);
  if (fr_proves(NULL, room_after(position, extent))) return position;
  return named(g, fr_least(position, fr_minus(extent, 1)), extent);
}

void fr_split(fr_gen *g, fr_expr position, const fr_shape *shape, fr_expr *index) {
  fr_shape outer = *shape;
  while (outer.rank > 0) {
    fr_expr count = fr_shape_count(g->pool, &outer), size = outer.dim[--outer.rank];
    fr_expr others = fr_shape_count(g->pool, &outer);
    if (fr_is(size, 1) || fr_is(others, 1)) {
      index[outer.rank] = fr_is(size, 1) ? fr_int(g->pool, 0) : position;
      continue;
    }
    position = fr_named(g, position, count);
    index[outer.rank] = named(g, fr_modulo(position, size), size);
    position = named(g, fr_over(position, size), others);
  }
}

// ---- Teams

enum { MOST_MATES = 16 }; // that a thread reads from shared memory in one round

fr_expr fr_team_member(fr_team team) {
  return fr_modulo(fr_over(team.thread, team.stride), team.size);
}

fr_expr fr_team_number(fr_team team) {
  fr_expr high = fr_over(team.thread, (int64_t)team.stride * team.size);
  return fr_plus(fr_times(high, team.stride), fr_modulo(team.thread, team.stride));
}

// Each round joins the totals of neighbouring parts of the team.
typedef struct {
  fr_gen *g;
  fr_combine combine;
  fr_reg total, before; // cells; the second may be NULL
} joining;

static void add_if(const joining *j, fr_reg cell, fr_reg counts, fr_reg x) {
  fr_reg so_far = fr_gen_get(j->g, cell), next = fr_gen_combine(j->g, j->combine, so_far, x);
  fr_gen_set(j->g, cell, counts ? fr_gen_select(j->g, counts, next, so_far) : next);
}

static fr_reg small_index(fr_gen *g, fr_expr value) {
  return fr_gen_cast(g, fr_gen_index(g, value), FR_I32);
}

static void join_by_shuffles(const joining *j, fr_team part) {
  fr_gen *g = j->g;
  fr_reg lane = small_index(g, fr_modulo(part.thread, g->kernel->gpu->subgroup));
  fr_reg nearest = fr_gen_number(g, FR_I32, part.stride);
  FR_UNROLLED (g, round, __builtin_ctz((unsigned)part.size)) {
    fr_reg mate = fr_gen_op(g, FR_XOR, lane, fr_gen_op(g, FR_SHL, nearest, small_index(g, round)));
    fr_reg theirs = fr_gen_shuffle(g, fr_gen_get(g, j->total), mate);
    if (j->before) add_if(j, j->before, fr_gen_op(g, FR_LT, mate, lane), theirs);
    add_if(j, j->total, NULL, theirs);
  }
}

static bool is_in_loop(const fr_gen *g) {
  FR_EACH (open, &g->open)
    if ((*open)->kind == FR_DO_LOOP && !fr_is((*open)->expr->a, 1)) return true;
  return false;
}

static void join_in_memory(const joining *j, fr_team part) {
  fr_gen *g = j->g;
  const fr_buffer *totals = FR_SHARED(g, j->total->dtype, g->kernel->threads);
  fr_gen_store(g, totals, &part.thread, fr_gen_get(g, j->total));
  fr_gen_barrier(g);
  fr_gen_set(g, j->total, fr_gen_identity(g, j->combine, j->total->dtype));
  int64_t reach = (int64_t)part.stride * part.size;
  fr_expr first =
      fr_plus(fr_times(fr_over(part.thread, reach), reach), fr_modulo(part.thread, part.stride));
  FR_UNROLLED (g, mate, part.size) {
    fr_reg theirs =
        fr_gen_load(g, totals, (fr_expr[]){fr_plus(first, fr_times(mate, part.stride))});
    if (j->before) add_if(j, j->before, fr_is_below(g, mate, fr_team_member(part)), theirs);
    add_if(j, j->total, NULL, theirs);
  }
  if (is_in_loop(g)) fr_gen_barrier(g); // the next turn writes them again
}

fr_reg fr_team_combine(fr_gen *g, fr_team team, fr_combine combine, fr_reg x, fr_reg *before) {
  joining j = {g, combine, .total = fr_gen_cell(g, x, 1)};
  if (before) j.before = fr_gen_cell(g, fr_gen_identity(g, combine, x->dtype), 1);
  while (team.size > 1) {
    int lanes = g->kernel->gpu->subgroup / team.stride;
    fr_team part = {team.thread, (int)fr_min64(team.size, lanes > 1 ? lanes : MOST_MATES),
                    team.stride};
    (lanes > 1 ? join_by_shuffles : join_in_memory)(&j, part);
    team.size /= part.size;
    team.stride *= part.size;
  }
  if (before) *before = fr_gen_get(g, j.before);
  return fr_gen_get(g, j.total);
}

fr_reg fr_agree(fr_gen *g, fr_expr thread, fr_combine combine, fr_reg x) {
  fr_reg total = fr_team_combine(g, (fr_team){thread, g->kernel->threads, 1}, combine, x, NULL);
  const fr_buffer *agreed = FR_SHARED(g, x->dtype, 1);
  fr_expr zero = fr_int(g->pool, 0);
  FR_SCOPE (g, first) {
    fr_only_below(g, thread, fr_int(g->pool, 1));
    fr_gen_store(g, agreed, &zero, total);
  }
  fr_gen_barrier(g);
  return fr_gen_load(g, agreed, &zero);
}

// Two rounds join the largest workgroup, and a buffer takes whole lines.
int64_t fr_agreement_bytes(int threads, fr_dtype dtype) {
  return (2 * (int64_t)threads + MOST_MATES) * (int64_t)fr_dtype_size(dtype);
}
