// ir.h: the loop IR. A kernel is one nest of loops over registers and buffers, already tiled and
// vectorised. Accesses keep one index for each axis, which is what lets the checker reason.
#ifndef FR_KERNEL_IR_H
#define FR_KERNEL_IR_H

#include "graph/graph.h"

typedef enum {
  FR_BUFFER_INPUT,
  FR_BUFFER_OUTPUT,  // the kernel writes each element exactly once, and reads none
  FR_BUFFER_UPDATED, // already holds values, which a kernel of one task reads and writes freely
  FR_BUFFER_SCRATCH, // private to a task, and of static shape
} fr_buffer_role;

// Element `index` lies `offset` + the sum of index[k] * stride[k] elements into the memory.
typedef struct {
  fr_buffer_role role;
  int number; // among the kernel's buffers
  fr_dtype dtype;
  fr_shape shape;
  fr_expr stride[FR_MAX_RANK], offset;
  fr_expr capacity;       // of the memory, in elements
  fr_expr gap;            // if set, the size of the other pieces that lie between two runs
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
  // These do not.
  FR_DO_CELL,     // declares a register that can change, first holding operands[0]
  FR_DO_SET,      // puts operands[1] in the cell operands[0]
  FR_DO_STORE,    // operands[0] to `access`
  FR_DO_PREFETCH, // `expr` elements into `access.buffer`; a hint, which may be out of bounds
  FR_DO_CHECK,    // ends the task with `fault` if any lane of operands[0] is true
  FR_DO_BIND,     // gives the variable `expr` the value of operands[0], which has passed a check
  // These have a body. In the first three, the variable `expr` takes each value below its extent.
  FR_DO_TASKS, // in any order, on any thread; only at the top, with nothing beside it
  FR_DO_LOOP,  // in order
  FR_DO_LANES, // all at once, in vectors of `lanes`; never inside another such
  FR_DO_WHEN,  // if the scalar operands[0] is true
} fr_instruction_kind;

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
  fr_block body;
} fr_instruction;

// Its arguments are the buffers that are not scratch, in order, and then the symbols.
typedef struct {
  const char *name;
  FR_VEC(const fr_buffer *) buffers;
  FR_VEC(fr_expr) symbols;
  fr_block body;
  int instruction_count;
  int64_t scratch_bytes;
  fr_expr tasks; // 0 if an output is empty, so the body may assume that none is
  fr_expr flops;
} fr_kernel;

void fr_print_kernel(fr_text *text, const fr_kernel *kernel);

#endif
