// run.c: runs a grid. Each warp runs alone from one barrier to the next, and shared memory starts
// as NaNs, so a missing barrier shows. The bits of a register beyond its type mean nothing.
#include "ptx.h"

#include <string.h>

typedef struct {
  uint64_t *registers;
  int next; // instruction
} thread;

typedef struct {
  fr_arena *arena;
  const ptx_kernel *kernel;
  void **arguments;
  bool (*is_allocated)(uint64_t address, size_t bytes);
  unsigned char *shared;
  const char *problem;
} block;

static void complain(block *b, const ptx_instruction *i, const char *problem) {
  if (!b->problem)
    b->problem = fr_format(b->arena, "%s: %s: %s", b->kernel->name, problem, i->text);
}

static uint64_t get(const thread *t, ptx_operand operand) {
  return operand.constant + (operand.number < 0 ? 0 : t->registers[operand.number]);
}

static void set(thread *t, ptx_operand operand, uint64_t value) {
  t->registers[operand.number] = value;
}

static unsigned char *memory_at(block *b, const ptx_instruction *i, uint64_t address,
                                size_t bytes) {
  if (ptx_has(i, MOD_param)) {
    if (bytes <= (size_t)b->kernel->parameter_bytes.items[address]) return b->arguments[address];
  } else if (address % bytes) {
    complain(b, i, "misaligned address");
  } else if (ptx_has(i, MOD_shared)) {
    if (address < b->kernel->shared_bytes && bytes <= b->kernel->shared_bytes - address)
      return b->shared + address;
  } else if (b->is_allocated(address, bytes)) {
    return (unsigned char *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
  }
  complain(b, i, "address out of bounds");
  return NULL;
}

static void access_memory(block *b, thread *t, const ptx_instruction *i) {
  int count = ptx_has(i, MOD_v4) ? 4 : ptx_has(i, MOD_v2) ? 2 : 1;
  size_t size = (size_t)i->types[0].bits / 8;
  ptx_operand address = i->operands[i->opcode == OP_st ? 0 : count];
  unsigned char *memory = memory_at(b, i, get(t, address), size * (size_t)count);
  for (int k = 0; memory && k < count; k++, memory += size) {
    uint64_t value = 0;
    memcpy(&value, memory, size);
    if (i->opcode == OP_st)
      memcpy(memory, &(uint64_t){get(t, i->operands[1 + k])}, size);
    else if (i->opcode == OP_atom && value == ptx_extend(i->types[0], get(t, i->operands[2])))
      memcpy(memory, &(uint64_t){get(t, i->operands[3])}, size);
    if (i->opcode != OP_st) set(t, i->operands[k], ptx_extend(i->types[0], value));
  }
}

// A mov that packs registers into one, or unpacks one.
static void move_parts(thread *t, const ptx_instruction *i) {
  ptx_type part = {'b', .bits = i->types[0].bits / (i->count - 1)};
  uint64_t whole = i->packed_at ? 0 : get(t, i->operands[i->count - 1]);
  for (int k = 0; k < i->count - 1; k++)
    if (i->packed_at)
      whole |= ptx_extend(part, get(t, i->operands[1 + k])) << k * part.bits;
    else
      set(t, i->operands[k], whole >> k * part.bits);
  if (i->packed_at) set(t, i->operands[0], whole);
}

// Stops at an instruction that needs other threads, or at the end.
static void run_thread(block *b, thread *t) {
  while (!b->problem) {
    const ptx_instruction *i = &b->kernel->code.items[t->next];
    bool is_skipped = (get(t, i->guard) & 1) == i->is_guard_negated;
    if (!is_skipped && i->opcode >= OP_ret) return;
    t->next++;
    if (is_skipped) continue;
    if (i->opcode == OP_bra) {
      t->next = (int)i->operands[0].constant;
    } else if (i->opcode >= OP_ld) {
      access_memory(b, t, i);
    } else if (i->packed_at >= 0) {
      move_parts(t, i);
    } else {
      uint64_t in[5] = {0};
      for (int k = 1; k < i->count; k++) in[k] = get(t, i->operands[k]);
      set(t, i->operands[0], ptx_compute(i, in));
    }
  }
}

// shfl.sync.mode d, a, b, c, membermask
static void shuffle(block *b, thread *warp, const ptx_instruction *i) {
  uint64_t values[PTX_WARP];
  for (unsigned lane = 0; lane < PTX_WARP; lane++) {
    const thread *t = &warp[lane];
    if ((uint32_t)get(t, i->operands[3]) != 31 || (uint32_t)get(t, i->operands[4]) != UINT32_MAX)
      complain(b, i, "a shuffle of less than the warp");
    uint64_t source = get(t, i->operands[2]) ^ (ptx_has(i, MOD_bfly) ? lane : 0);
    values[lane] = get(&warp[source % PTX_WARP], i->operands[1]);
  }
  for (int lane = 0; lane < PTX_WARP; lane++) set(&warp[lane], i->operands[0], values[lane]);
}

// Element k of a line of A or B, which the four lanes of `group` hold in two of their registers.
static double factor(const thread *warp, ptx_type type, int group, ptx_operand first,
                     ptx_operand second, int k) {
  int per_word = 32 / type.bits;
  const thread *t = &warp[4 * group + k / per_word % 4];
  uint64_t bits = get(t, k < 4 * per_word ? first : second) >> k % per_word * type.bits;
  return type.bits == 8 ? (double)(int64_t)ptx_extend(type, bits) : ptx_to_double(type, bits);
}

// mma.sync d, a, b, c. Sum e of lane l is at row l / 4 + 8 (e / 2) and column 2 (l % 4) + e % 2.
// Registers 0 and 2 of A hold a row of the upper eight, and 1 and 3 one of the lower.
static void multiply(thread *warp, const ptx_instruction *i) {
  const ptx_operand *a = &i->operands[4], *b = &i->operands[8], *c = &i->operands[10];
  int depth = ptx_has(i, MOD_m16n8k32) ? 32 : 16;
  double left[16][32], right[8][32];
  for (int k = 0; k < depth; k++) {
    for (int row = 0; row < 16; row++)
      left[row][k] = factor(warp, i->types[1], row % 8, a[row / 8], a[2 + row / 8], k);
    for (int column = 0; column < 8; column++)
      right[column][k] = factor(warp, i->types[2], column, b[0], b[1], k);
  }
  for (int lane = 0; lane < PTX_WARP; lane++) {
    uint64_t sums[4];
    for (int e = 0; e < 4; e++) {
      double dot = 0;
      for (int k = 0; k < depth; k++)
        dot += left[lane / 4 + e / 2 * 8][k] * right[lane % 4 * 2 + e % 2][k];
      uint64_t old = get(&warp[lane], c[e]);
      sums[e] = i->types[0].kind == 's'
                    ? old + (uint64_t)(int64_t)dot
                    : ptx_from_double(i->types[0], ptx_to_double(i->types[3], old) + dot);
    }
    for (int e = 0; e < 4; e++) set(&warp[lane], i->operands[e], sums[e]);
  }
}

static bool are_together(block *b, const thread *x, const thread *y) {
  const ptx_instruction *code = b->kernel->code.items;
  if (x->next == y->next || (code[x->next].opcode == OP_ret && code[y->next].opcode == OP_ret))
    return true;
  complain(b, &code[x->next], "not all threads reach it together");
  return false;
}

// Stops at a barrier or at the end.
static void run_warp(block *b, thread *warp) {
  for (;;) {
    for (int lane = 0; lane < PTX_WARP; lane++) {
      run_thread(b, &warp[lane]);
      if (b->problem || !are_together(b, warp, &warp[lane])) return;
    }
    const ptx_instruction *i = &b->kernel->code.items[warp->next];
    if (i->opcode == OP_shfl)
      shuffle(b, warp, i);
    else if (i->opcode == OP_mma)
      multiply(warp, i);
    else if (!ptx_has(i, MOD_warp))
      return;
    for (int lane = 0; lane < PTX_WARP; lane++) warp[lane].next++;
  }
}

static void run_block(block *b, thread *threads, unsigned count) {
  memset(b->shared, 0xff, b->kernel->shared_bytes);
  for (;;) {
    for (unsigned first = 0; first < count; first += PTX_WARP) {
      run_warp(b, &threads[first]);
      if (b->problem || !are_together(b, threads, &threads[first])) return;
    }
    if (b->kernel->code.items[threads->next].opcode == OP_ret) return;
    for (unsigned k = 0; k < count; k++) threads[k].next++;
  }
}

const char *ptx_run(fr_arena *arena, const ptx_kernel *kernel, unsigned blocks, unsigned threads,
                    void **arguments, bool (*is_allocated)(uint64_t address, size_t bytes)) {
  if (threads % PTX_WARP || threads > (unsigned)kernel->most_threads)
    return fr_format(arena, "%s cannot have %u threads", kernel->name, threads);
  block b = {arena, kernel, arguments, is_allocated,
             .shared = FR_NEW(arena, unsigned char, kernel->shared_bytes)};
  thread *all = FR_NEW(arena, thread, threads);
  for (unsigned k = 0; k < threads; k++) {
    all[k].registers = FR_NEW(arena, uint64_t, kernel->register_count);
    all[k].registers[PTX_THREAD] = k;
  }
  for (unsigned number = 0; number < blocks && !b.problem; number++) {
    for (unsigned k = 0; k < threads; k++) {
      all[k].registers[PTX_BLOCK] = number;
      all[k].next = 0;
    }
    run_block(&b, all, threads);
  }
  return b.problem;
}
