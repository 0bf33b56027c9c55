// gen.c: appends instructions to a kernel.
#include "kernel/gen.h"

#include "base/integer.h"

#include <string.h>

enum { SCRATCH_ALIGNMENT = 64 };

void fr_gen_start(fr_gen *g, fr_expr_pool *pool, const char *name) {
  *g = (fr_gen){.arena = pool->arena, .pool = pool, .lanes = 1};
  g->kernel = FR_NEW(g->arena, fr_kernel, 1);
  g->kernel->name = name;
  g->kernel->flops = fr_int(pool, 0);
}

static fr_instruction *add(fr_gen *g, fr_instruction model) {
  fr_instruction *instruction = FR_COPY(g->arena, fr_instruction, &model, 1);
  instruction->id = g->kernel->instruction_count++;
  if (!model.lanes) {
    instruction->lanes = 1;
    for (int i = 0; i < 3 && model.operands[i]; i++)
      instruction->lanes = (int)fr_max64(instruction->lanes, model.operands[i]->lanes);
  }
  fr_block *block = g->open.count ? &g->open.items[g->open.count - 1]->body : &g->kernel->body;
  FR_PUSH(g->arena, block, instruction);
  return instruction;
}

fr_buffer *fr_gen_buffer(fr_gen *g, fr_buffer_role role, fr_dtype dtype, const fr_shape *shape) {
  fr_kernel *kernel = g->kernel;
  fr_buffer *buffer = FR_NEW(g->arena, fr_buffer, 1);
  *buffer = (fr_buffer){role, kernel->buffers.count, dtype, *shape, .offset = fr_int(g->pool, 0)};
  buffer->capacity = fr_int(g->pool, 1);
  for (int k = shape->rank - 1; k >= 0; k--) {
    buffer->stride[k] = buffer->capacity;
    buffer->capacity = fr_times(buffer->capacity, shape->dim[k]);
  }
  if (role == FR_BUFFER_SCRATCH) {
    buffer->scratch_offset = kernel->scratch_bytes;
    kernel->scratch_bytes +=
        fr_round_up(buffer->capacity->constant * (int64_t)fr_dtype_size(dtype), SCRATCH_ALIGNMENT);
  }
  FR_PUSH(g->arena, &kernel->buffers, buffer);
  return buffer;
}

// ---- Loops

fr_expr fr_gen_open(fr_gen *g, fr_instruction_kind kind, const char *name, fr_expr extent,
                    int lanes) {
  fr_expr variable = fr_variable(fr_format(g->arena, "%s%d", name, g->open.count), extent);
  FR_PUSH(g->arena, &g->open, add(g, (fr_instruction){kind, .lanes = lanes, .expr = variable}));
  if (kind == FR_DO_LANES) {
    g->lane = variable;
    g->lanes = lanes;
  }
  return fr_is(extent, 1) && lanes == 1 ? fr_int(g->pool, 0) : variable;
}

fr_expr fr_gen_open_unrolled(fr_gen *g, const char *name, int64_t count) {
  fr_expr variable = fr_gen_open(g, FR_DO_LOOP, name, fr_int(g->pool, count), 1);
  g->open.items[g->open.count - 1]->is_unrolled = true;
  return variable;
}

fr_expr fr_gen_open_when(fr_gen *g, fr_reg condition) {
  FR_PUSH(g->arena, &g->open, add(g, (fr_instruction){FR_DO_WHEN, .operands = {condition}}));
  return fr_int(g->pool, 0);
}

fr_expr fr_gen_close(fr_gen *g) {
  if (g->open.items[--g->open.count]->kind == FR_DO_LANES) {
    g->lane = NULL;
    g->lanes = 1;
    g->per_lane.count = 0;
  }
  return NULL;
}

bool fr_gen_varies(const fr_gen *g, fr_expr e) {
  FR_EACH (variable, &g->per_lane)
    if (fr_mentions(e, *variable)) return true;
  return g->lane && fr_mentions(e, g->lane);
}

static bool condition_varies(const fr_gen *g, const fr_condition *condition) {
  for (; condition; condition = condition->next)
    if (fr_gen_varies(g, condition->nonneg)) return true;
  return false;
}

// ---- Registers

fr_reg fr_gen_bits(fr_gen *g, fr_dtype dtype, uint64_t bits) {
  uint64_t mask = UINT64_MAX >> (64 - fr_dtype_bits(dtype));
  return add(g, (fr_instruction){FR_DO_CONSTANT, .dtype = dtype, .bits = bits & mask});
}

fr_reg fr_gen_number(fr_gen *g, fr_dtype dtype, double value) {
  uint64_t bits = 0;
  if (fr_is_float(dtype))
    fr_store_float(dtype, &bits, 0, value);
  else
    fr_store_integer(dtype, &bits, 0, value < 0 ? (int64_t)value : (int64_t)(uint64_t)value);
  return fr_gen_bits(g, dtype, bits);
}

fr_reg fr_gen_index(fr_gen *g, fr_expr value) {
  int lanes = fr_gen_varies(g, value) ? g->lanes : 1;
  return add(g, (fr_instruction){FR_DO_INDEX, .dtype = FR_I64, .lanes = lanes, .expr = value});
}

fr_reg fr_gen_active(fr_gen *g, const fr_condition *condition) {
  return add(g, (fr_instruction){FR_DO_ACTIVE, .dtype = FR_BOOL, .lanes = g->lanes,
                                 .condition = condition});
}

fr_reg fr_gen_holds(fr_gen *g, const fr_condition *condition) {
  int lanes = condition_varies(g, condition) ? g->lanes : 1;
  return add(
      g, (fr_instruction){FR_DO_ACTIVE, .dtype = FR_BOOL, .lanes = lanes, .condition = condition});
}

static fr_reg operation(fr_gen *g, fr_op op, fr_dtype dtype, fr_reg x, fr_reg y, fr_reg z) {
  return add(g, (fr_instruction){FR_DO_OP, .dtype = dtype, .op = op, .operands = {x, y, z}});
}

fr_reg fr_gen_op(fr_gen *g, fr_op op, fr_reg x, fr_reg y) {
  return operation(g, op, fr_is_comparison(op) ? FR_BOOL : x->dtype, x, y, NULL);
}

fr_reg fr_gen_op_with(fr_gen *g, fr_op op, fr_reg x, double y) {
  return fr_gen_op(g, op, x, fr_gen_number(g, x->dtype, y));
}

fr_reg fr_gen_select(fr_gen *g, fr_reg condition, fr_reg x, fr_reg y) {
  return operation(g, FR_SELECT, x->dtype, condition, x, y);
}

fr_reg fr_gen_bitcast(fr_gen *g, fr_reg x, fr_dtype dtype) {
  return x->dtype == dtype ? x : operation(g, FR_BITCAST, dtype, x, NULL, NULL);
}

fr_reg fr_gen_cast(fr_gen *g, fr_reg x, fr_dtype dtype) {
  return x->dtype == dtype ? x : operation(g, FR_CAST, dtype, x, NULL, NULL);
}

fr_reg fr_gen_fma(fr_gen *g, fr_reg x, fr_reg y, fr_reg z) {
  if (!fr_is_float(x->dtype)) return fr_gen_op(g, FR_ADD, fr_gen_op(g, FR_MUL, x, y), z);
  return add(g, (fr_instruction){FR_DO_FMA, .dtype = x->dtype, .operands = {x, y, z}});
}

fr_reg fr_gen_dot(fr_gen *g, fr_dot dot, fr_reg x, fr_reg y, fr_reg z) {
  if (!dot) return fr_gen_fma(g, x, y, z);
  return add(g, (fr_instruction){FR_DO_FMA, .dtype = x->dtype, .dot = dot, .operands = {x, y, z}});
}

fr_reg fr_gen_across(fr_gen *g, fr_op op, fr_reg x) {
  if (x->lanes == 1) return x;
  return add(
      g, (fr_instruction){FR_DO_ACROSS, .dtype = x->dtype, .lanes = 1, .op = op, .operands = {x}});
}

fr_reg fr_gen_shuffle(fr_gen *g, fr_reg x, fr_reg lane) {
  return add(g, (fr_instruction){FR_DO_SHUFFLE, .dtype = x->dtype, .operands = {x, lane}});
}

void fr_gen_barrier(fr_gen *g) { add(g, (fr_instruction){.kind = FR_DO_BARRIER}); }

void fr_gen_multiply(fr_gen *g, fr_multiplication product) {
  add(g, (fr_instruction){FR_DO_MULTIPLY,
                          .product = FR_COPY(g->arena, fr_multiplication, &product, 1)});
}

fr_reg fr_gen_cell(fr_gen *g, fr_reg initial, int lanes) {
  return add(g, (fr_instruction){FR_DO_CELL, .dtype = initial->dtype,
                                 .lanes = (int)fr_max64(lanes, initial->lanes),
                                 .operands = {initial}});
}

fr_reg fr_gen_get(fr_gen *g, fr_reg cell) {
  return add(g, (fr_instruction){FR_DO_GET, .dtype = cell->dtype, .operands = {cell}});
}

void fr_gen_set(fr_gen *g, fr_reg cell, fr_reg value) {
  add(g, (fr_instruction){FR_DO_SET, .operands = {cell, value}});
}

// ---- Memory

static fr_expr drop_within(fr_expr atom, void *state) {
  return atom->kind == FR_EXPR_WITHIN ? fr_rewrite_atoms(atom->a, drop_within, state) : NULL;
}

fr_expr fr_address(const fr_buffer *buffer, const fr_expr *index) {
  fr_expr address = buffer->offset;
  for (int k = 0; k < buffer->shape.rank; k++)
    address = fr_plus(address, fr_times(index[k], buffer->stride[k]));
  return fr_recombine(address->has_within ? fr_rewrite_atoms(address, drop_within, NULL) : address);
}

static fr_access locate(fr_gen *g, const fr_buffer *buffer, const fr_expr *index) {
  fr_access access = {buffer, FR_COPY(g->arena, fr_expr, index, buffer->shape.rank),
                      .address = fr_address(buffer, index)};
  fr_expr step = g->lane ? fr_slope(access.address, g->lane) : NULL;
  if (!step || fr_is(step, 0) || fr_gen_varies(g, step)) return access;
  fr_expr first = fr_minus(access.address, fr_times(step, g->lane));
  if (fr_gen_varies(g, first)) return access;
  access.address = first;
  access.step = step;
  return access;
}

static fr_access access_at(fr_gen *g, const fr_buffer *buffer, const fr_expr *index) {
  fr_access access = locate(g, buffer, index);
  int64_t size = (int64_t)fr_dtype_size(buffer->dtype);
  int64_t elements = fr_gcd(FR_GPU_ALIGNMENT / size, access.address->constant);
  for (int i = 0; i < access.address->term_count; i++)
    elements = fr_gcd(elements, access.address->terms[i].coefficient);
  access.alignment = (int)(elements * size);
  return access;
}

fr_reg fr_gen_load_where(fr_gen *g, const fr_buffer *buffer, const fr_expr *index,
                         const fr_condition *condition, const fr_element *through) {
  fr_access access = access_at(g, buffer, index);
  access.through = through;
  bool varies = access.step || fr_gen_varies(g, access.address) || condition_varies(g, condition);
  return add(g, (fr_instruction){FR_DO_LOAD, .dtype = buffer->dtype, .lanes = varies ? g->lanes : 1,
                                 .condition = condition, .access = access});
}

fr_reg fr_gen_load(fr_gen *g, const fr_buffer *buffer, const fr_expr *index) {
  return fr_gen_load_where(g, buffer, index, NULL, NULL);
}

void fr_gen_store(fr_gen *g, const fr_buffer *buffer, const fr_expr *index, fr_reg value) {
  add(g, (fr_instruction){FR_DO_STORE, .dtype = buffer->dtype, .lanes = g->lanes,
                          .operands = {value}, .access = access_at(g, buffer, index)});
}

void fr_gen_prefetch(fr_gen *g, const fr_buffer *buffer, fr_expr address) {
  add(g, (fr_instruction){FR_DO_PREFETCH, .expr = address, .access.buffer = buffer});
}

void fr_gen_check(fr_gen *g, fr_reg is_bad, const fr_condition *condition, int fault) {
  fr_reg counts = is_bad->lanes > 1 ? fr_gen_active(g, condition) : fr_gen_holds(g, condition);
  add(g, (fr_instruction){FR_DO_CHECK, .operands = {fr_gen_op(g, FR_AND, is_bad, counts)},
                          .fault = fault});
}

fr_expr fr_gen_bind(fr_gen *g, fr_reg value, fr_expr extent) {
  fr_expr variable = fr_variable(fr_format(g->arena, "at%d", value->id), extent);
  add(g, (fr_instruction){FR_DO_BIND, .operands = {value}, .expr = variable});
  if (value->lanes > 1) FR_PUSH(g->arena, &g->per_lane, variable);
  return variable;
}

fr_expr fr_gen_checked_index(fr_gen *g, fr_reg value, fr_expr extent, const fr_condition *condition,
                             int fault) {
  fr_reg limit = fr_gen_bitcast(g, fr_gen_index(g, extent), FR_U64);
  fr_reg is_outside = fr_gen_op(g, FR_LE, limit, fr_gen_bitcast(g, value, FR_U64));
  fr_gen_check(g, is_outside, condition, fault);
  if (g->kernel->gpu) value = fr_gen_select(g, is_outside, fr_gen_number(g, FR_I64, 0), value);
  return fr_gen_bind(g, value, extent);
}

fr_expr fr_gen_clamped_index(fr_gen *g, fr_reg value, fr_expr extent) {
  fr_reg last = fr_gen_bitcast(g, fr_gen_index(g, fr_minus(extent, 1)), FR_U64);
  fr_reg clamped = fr_gen_op(g, FR_MIN, fr_gen_bitcast(g, value, FR_U64), last);
  return fr_gen_bind(g, fr_gen_bitcast(g, clamped, FR_I64), extent);
}

// ---- Finishing

void fr_visit_exprs(const fr_block *block, void (*visit)(fr_expr e, void *state), void *state) {
  FR_EACH (item, block) {
    fr_reg instruction = *item;
    bool defines = instruction->kind >= FR_DO_BIND;
    if (instruction->expr) visit(defines ? instruction->expr->a : instruction->expr, state);
    if (instruction->access.address) visit(instruction->access.address, state);
    if (instruction->access.step) visit(instruction->access.step, state);
    for (const fr_condition *c = instruction->condition; c; c = c->next) visit(c->nonneg, state);
    fr_visit_exprs(&instruction->body, visit, state);
  }
}

static void note_symbol(fr_expr atom, void *state) {
  fr_gen *g = state;
  if (atom->kind != FR_EXPR_SYMBOL) return;
  FR_EACH (symbol, &g->kernel->symbols)
    if (*symbol == atom) return;
  FR_PUSH(g->arena, &g->kernel->symbols, atom);
}

static void note_symbols(fr_expr e, void *g) { fr_visit_atoms(e, note_symbol, g); }

fr_kernel *fr_gen_finish(fr_gen *g) {
  while (g->open.count) fr_gen_close(g);
  fr_kernel *kernel = g->kernel;
  fr_visit_exprs(&kernel->body, note_symbols, g);
  kernel->tasks = fr_int(g->pool, 1);
  for (const fr_block *block = &kernel->body; block->count && block->items[0]->kind == FR_DO_TASKS;
       block = &block->items[0]->body)
    kernel->tasks = fr_times(kernel->tasks, block->items[0]->expr->a);
  FR_EACH (buffer, &kernel->buffers)
    for (int k = 0; (*buffer)->role == FR_BUFFER_OUTPUT && k < (*buffer)->shape.rank; k++)
      kernel->tasks = fr_times(kernel->tasks, fr_at_least((*buffer)->shape.dim[k], 1));
  return kernel;
}
