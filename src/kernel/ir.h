// ir.h: the loop IR. A kernel is one nest of loops over registers and buffers, already tiled and
// vectorised. Accesses keep one index for each axis, which is what lets the checker reason.
//
// On a GPU a task is a workgroup. The FR_DO_TASKS hold one FR_DO_THREADS, whose body each thread
// runs with registers and cells of its own. There:
//   - FR_DO_LANES is one thread's short vector, there for the sake of wide accesses. All its lanes
//     are in range, and its body has no cell, no FR_DO_SET and nothing with a body or collective.
//     No lane reads what another writes, so a plain loop over the lanes means the same.
//   - The collective instructions are FR_DO_BARRIER, FR_DO_SHUFFLE and FR_DO_MULTIPLY. All threads
//     of the workgroup reach them together, so the last two may be emulated with barriers.
//   - FR_DO_CHECK records its fault, unless one is recorded already, and the thread goes on. The IR
//     itself keeps later accesses in bounds, whatever the buffers hold.
//   - There is no FR_DO_ACROSS, no FR_DO_PREFETCH and no `dot`.
//   - Every buffer's memory starts at a multiple of FR_GPU_ALIGNMENT bytes.
#ifndef FR_KERNEL_IR_H
#define FR_KERNEL_IR_H

#include "graph/graph.h"
#include "graph/prove.h"
#include "machine/gpu.h"

typedef enum {
  FR_BUFFER_INPUT,
  FR_BUFFER_OUTPUT,  // the kernel writes each element exactly once, and reads none
  FR_BUFFER_UPDATED, // already holds values, which the kernel reads and writes
  FR_BUFFER_SCRATCH, // private to a task, and of static shape; on a GPU, shared memory
  // An array of one GPU thread's registers, dense and of static shape. Its indices depend only on
  // the variables of FR_DO_LANES and of unrolled loops, and its accesses have no condition.
  FR_BUFFER_PRIVATE,
} fr_buffer_role;

// Element `index` lies `offset` + the sum of index[k] * stride[k] elements into the memory.
typedef struct {
  fr_buffer_role role;
  int number; // among the kernel's buffers
  fr_dtype dtype;
  fr_shape shape;
  fr_expr stride[FR_MAX_RANK], offset;
  fr_expr capacity;       // of the memory, in elements
  const fr_facts *given;  // what the memory plan vouches for: see fr_lay_out
  int64_t scratch_offset; // in bytes
  bool is_streamed; // too large for any cache, so whole vectors are best written straight to memory
} fr_buffer;

// Expressions that must all be non-negative for a lane to take part. NULL always holds.
typedef struct fr_condition {
  fr_expr nonneg;
  const struct fr_condition *next;
} fr_condition;

// An index into a tensor of the graph, at the point where a generator asked for an element of it.
typedef struct {
  const fr_shape *shape;
  const fr_expr *index;
} fr_element;

typedef struct {
  const fr_buffer *buffer;
  const fr_expr *index;
  fr_expr address; // in elements
  // If set, `address` is that of the first lane, and each further lane is this far on.
  fr_expr step;
  int alignment; // on a GPU, a power of two that divides `address` in bytes
  // Set if `index` comes from this element through the graph's own views, pads and gathers. Those
  // keep in bounds, so the access is in bounds if the element is.
  const fr_element *through;
} fr_access;

typedef enum {
  // These give a register.
  FR_DO_CONSTANT, // `bits`
  FR_DO_INDEX,    // `expr`, as i64
  FR_DO_ACTIVE,   // whether a lane is in range and meets `condition`
  FR_DO_OP,       // `op` on the operands; see fr_gen_op
  FR_DO_FMA,      // operands[0] * operands[1] + operands[2], rounded once; or see `dot`
  FR_DO_ACROSS,   // `op` over all the lanes of operands[0], pairwise
  FR_DO_LOAD,     // from `access` where `condition` holds; other lanes get some harmless value
  FR_DO_GET,      // the value of the cell operands[0]
  // operands[0], of any type, as the lane of this subgroup whose number is the i32 operands[1] has
  // it. Thread t is lane t % subgroup of subgroup t / subgroup.
  FR_DO_SHUFFLE,
  // These do not.
  FR_DO_CELL,     // declares a register that can change, first holding operands[0]
  FR_DO_SET,      // puts operands[1] in the cell operands[0]
  FR_DO_STORE,    // operands[0] to `access`
  FR_DO_PREFETCH, // `expr` elements into `access.buffer`; a hint, which may be out of bounds
  FR_DO_CHECK,    // ends the task with `fault` if any lane of operands[0] is true
  FR_DO_BARRIER,  // waits for the workgroup, whose earlier writes to scratch all threads then see
  FR_DO_MULTIPLY, // `product`, on the matrix unit
  FR_DO_BIND,     // gives the variable `expr` the value of operands[0], which has passed a check
  // These have a body. In all but the last, the variable `expr` takes each value below its extent.
  FR_DO_TASKS,   // in any order, on any thread; only at the top, with nothing beside it
  FR_DO_THREADS, // the workgroup's; only innermost of those, with nothing beside it
  FR_DO_LOOP,    // in order
  FR_DO_LANES,   // all at once, in vectors of `lanes`; never inside another such
  FR_DO_WHEN,    // if the scalar operands[0] is true
} fr_instruction_kind;

// sums[i, j] += left[i] x right[j] for every i and j, each one instruction of the unit. The three
// are private buffers of the unit's types, whose last axis is the lane's elements of a fragment.
typedef struct {
  const fr_matrix_unit *unit;
  const fr_buffer *left, *right, *sums;
} fr_multiplication;

typedef const struct fr_instruction *fr_reg;
typedef FR_VEC(fr_reg) fr_block;

typedef struct fr_instruction {
  fr_instruction_kind kind;
  int id; // dense within the kernel
  fr_dtype dtype;
  int lanes; // 1 for a scalar, which stands for a vector of its value wherever one is needed
  fr_op op;
  fr_dot dot; // what an FMA takes each word for
  fr_reg operands[3];
  uint64_t bits;
  fr_expr expr;
  const fr_condition *condition;
  fr_access access;
  int fault;
  const fr_multiplication *product;
  // Of an FR_DO_LOOP with a small constant extent. Private buffers stay in registers only if it is
  // unrolled, but its meaning is the same either way.
  bool is_unrolled;
  fr_block body;
} fr_instruction;

// Its arguments are the buffers that are neither scratch nor private, in order, and then the
// symbols.
typedef struct {
  const char *name;
  FR_VEC(const fr_buffer *) buffers;
  FR_VEC(fr_expr) symbols;
  fr_block body;
  int instruction_count;
  int64_t scratch_bytes;
  fr_expr tasks; // 0 if an output is empty, so the body may assume that none is
  fr_expr flops;
  const fr_gpu *gpu; // NULL on a CPU
  int threads;       // in a workgroup: whole subgroups. 0 on a CPU.
} fr_kernel;

static inline bool fr_is_argument(const fr_buffer *buffer) {
  return buffer->role < FR_BUFFER_SCRATCH;
}

void fr_print_kernel(fr_text *text, const fr_kernel *kernel);

#endif
