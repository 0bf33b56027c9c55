// ptx.h: an interpreter for the PTX that LLVM writes for Ferrule's kernels. It follows NVIDIA's PTX
// ISA and shares no layout with the compiler, so it tests the code that ships where there is no
// GPU.
#ifndef FR_TESTS_PTX_H
#define FR_TESTS_PTX_H

#include "base/vec.h"

#include <stdint.h>

// clang-format off
#define PTX_OPCODES(X) \
  X(mov) X(cvta) X(selp) X(cvt) X(setp) X(add) X(sub) X(mul) X(mad) X(fma) X(div) X(rem) X(neg) \
  X(abs) X(min) X(max) X(rcp) X(sqrt) X(copysign) X(not) X(and) X(or) X(xor) X(shl) X(shr) X(shf) \
  X(bfe) X(bfi) X(prmt) X(ld) X(st) X(atom) X(bra) X(ret) X(bar) X(shfl) X(mma)
#define PTX_MODIFIERS(X) \
  X(param) X(global) X(shared) X(nc) X(v2) X(v4) X(lo) X(hi) X(wide) X(rn) X(rni) X(rzi) X(rmi) \
  X(rpi) X(eq) X(ne) X(lt) X(le) X(gt) X(ge) X(ls) X(hs) X(equ) X(neu) X(ltu) X(leu) X(gtu) X(geu) \
  X(num) X(nan) X(l) X(r) X(wrap) X(clamp) X(uni) X(sync) X(aligned) X(idx) X(bfly) X(cas) X(row) \
  X(col) X(m16n8k16) X(m16n8k32) X(to) X(warp)
// clang-format on
#define PTX_OPCODE(name) OP_##name,
#define PTX_MODIFIER(name) MOD_##name,
typedef enum { PTX_OPCODES(PTX_OPCODE) } ptx_opcode;
typedef enum { PTX_MODIFIERS(PTX_MODIFIER) } ptx_modifier;

typedef struct {
  char kind; // b, u, s, f, p for a predicate, or h for bf16
  int bits;  // of one element
  bool is_pair;
} ptx_type;

// A thread's register, or a number.
typedef struct {
  int number; // -1 for none
  uint64_t constant;
} ptx_operand;

enum { PTX_THREAD, PTX_BLOCK, PTX_FIRST_REGISTER }; // %tid.x and %ctaid.x
enum { PTX_WARP = 32, PTX_MOST_OPERANDS = 14 };

typedef struct {
  const char *text;
  ptx_opcode opcode;
  uint64_t modifiers; // a bit for each ptx_modifier
  ptx_type types[4];
  ptx_operand guard;
  bool is_guard_negated;
  int count, packed_at;                    // the first operand in braces, or -1
  ptx_operand operands[PTX_MOST_OPERANDS]; // an address is its register plus its constant
} ptx_instruction;

static inline bool ptx_has(const ptx_instruction *instruction, ptx_modifier modifier) {
  return instruction->modifiers >> modifier & 1;
}

typedef struct {
  const char *name;
  FR_VEC(int) parameter_bytes; // the address of each is its number
  FR_VEC(ptx_instruction) code;
  int register_count, most_threads;
  size_t shared_bytes;
} ptx_kernel;

typedef FR_VEC(ptx_kernel) ptx_kernels;

// Each gives NULL, or what is wrong.
const char *ptx_read(fr_arena *arena, const char *text, ptx_kernels *kernels);
// `is_allocated` says whether global memory may be touched.
const char *ptx_run(fr_arena *arena, const ptx_kernel *kernel, unsigned blocks, unsigned threads,
                    void **arguments, bool (*is_allocated)(uint64_t address, size_t bytes));

// ---- compute.c

// The result of an instruction that has no effect but on its first operand.
uint64_t ptx_compute(const ptx_instruction *instruction, const uint64_t *operands);
uint64_t ptx_extend(ptx_type type, uint64_t bits);
double ptx_to_double(ptx_type type, uint64_t bits);
uint64_t ptx_from_double(ptx_type type, double value);

#endif
