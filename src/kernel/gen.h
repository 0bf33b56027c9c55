// gen.h: builds the loop IR, so that a generator looks like the loop nest that it emits.
// A register may be used until the end of the body that it was made in; a cell carries a value out.
#ifndef FR_KERNEL_GEN_H
#define FR_KERNEL_GEN_H

#include "kernel/ir.h"

typedef struct {
  fr_arena *arena;
  fr_expr_pool *pool;
  fr_kernel *kernel;
  FR_VEC(fr_instruction *) open; // the instructions whose bodies are being filled
  fr_expr lane;                  // the variable of the open FR_DO_LANES, or NULL
  int lanes;
  FR_VEC(fr_expr) per_lane; // bound variables that differ from lane to lane
} fr_gen;

void fr_gen_start(fr_gen *g, fr_expr_pool *pool, const char *name);
// Closes what is open, and works out the kernel's symbols and its number of tasks.
fr_kernel *fr_gen_finish(fr_gen *g);

// Dense and row-major; the caller may change that before the first access.
fr_buffer *fr_gen_buffer(fr_gen *g, fr_buffer_role role, fr_dtype dtype, const fr_shape *shape);

// ---- Loops. Each runs its C body once, to emit it: never `break` or `return` from one.

fr_expr fr_gen_open(fr_gen *g, fr_instruction_kind kind, const char *name, fr_expr extent,
                    int lanes);
fr_expr fr_gen_open_unrolled(fr_gen *g, const char *name, int64_t count);
fr_expr fr_gen_open_when(fr_gen *g, fr_reg condition);
// Gives NULL.
fr_expr fr_gen_close(fr_gen *g);

// NOLINTBEGIN(bugprone-macro-parentheses): `name` is being declared.
#define FR_BODY(g, name, opening) for (fr_expr name = (opening); name; name = fr_gen_close(g))
// NOLINTEND(bugprone-macro-parentheses)
#define FR_FOR(g, name, extent) FR_BODY (g, name, fr_gen_open(g, FR_DO_LOOP, #name, extent, 1))
#define FR_PARALLEL(g, name, extent)                                                               \
  FR_BODY (g, name, fr_gen_open(g, FR_DO_TASKS, #name, extent, 1))
#define FR_UNROLLED(g, name, count) FR_BODY (g, name, fr_gen_open_unrolled(g, #name, count))
// `extent` is at most `width`.
#define FR_LANES(g, name, extent, width)                                                           \
  FR_BODY (g, name, fr_gen_open(g, FR_DO_LANES, #name, extent, width))
// `condition` is a scalar bool. `name` only tells nested ones apart.
#define FR_WHEN(g, name, condition) FR_BODY (g, name, fr_gen_open_when(g, condition))

// ---- Registers

// Of any type but f16 and bf16.
fr_reg fr_gen_number(fr_gen *g, fr_dtype dtype, double value);
// Of any type, from its bits.
fr_reg fr_gen_bits(fr_gen *g, fr_dtype dtype, uint64_t bits);
fr_reg fr_gen_index(fr_gen *g, fr_expr value);
// Whether a lane is in range and meets the condition.
fr_reg fr_gen_active(fr_gen *g, const fr_condition *condition);
// The same, but a scalar, true for lanes out of range too, if the condition is alike in all lanes.
fr_reg fr_gen_holds(fr_gen *g, const fr_condition *condition);

// The machine's own operations, on bool, integers, f32 and f64; `y` is NULL for a unary one.
// FR_NEG to FR_SQRT, FR_ADD, FR_SUB, FR_MUL, FR_AND, FR_OR, FR_XOR and the comparisons are as in
// graph.h, and a product is never fused with a sum. The others promise less:
//   FR_DIV, FR_REM  for integers, the divisor is neither 0 nor -1; there is no FR_REM of floats
//   FR_MIN, FR_MAX  x < y ? x : y and x > y ? x : y, so a NaN on either side gives y
//   FR_SHL, FR_SHR  the count is in [0, width), or the result is some harmless value
fr_reg fr_gen_op(fr_gen *g, fr_op op, fr_reg x, fr_reg y);
// The same with a number of x's type as the second operand.
fr_reg fr_gen_op_with(fr_gen *g, fr_op op, fr_reg x, double y);
// For any type.
fr_reg fr_gen_select(fr_gen *g, fr_reg condition, fr_reg x, fr_reg y);
fr_reg fr_gen_bitcast(fr_gen *g, fr_reg x, fr_dtype dtype);
// The machine's conversion: among integers, f32 and f64; from bool to those; and between f16 and
// f32. A float outside the integer type's range gives some harmless value.
fr_reg fr_gen_cast(fr_gen *g, fr_reg x, fr_dtype dtype);
// x * y + z, which floats round once.
fr_reg fr_gen_fma(fr_gen *g, fr_reg x, fr_reg y, fr_reg z);
// The same for a dot of words, or with FR_DOT_NONE for any type.
fr_reg fr_gen_dot(fr_gen *g, fr_dot dot, fr_reg x, fr_reg y, fr_reg z);
// A binary fr_gen_op over every lane, in range or not; FR_OR on bool is "any".
fr_reg fr_gen_across(fr_gen *g, fr_op op, fr_reg x);

// A GPU's collective instructions.
fr_reg fr_gen_shuffle(fr_gen *g, fr_reg x, fr_reg lane);
void fr_gen_barrier(fr_gen *g);
void fr_gen_multiply(fr_gen *g, fr_multiplication product);

// A register that can change, with `lanes` lanes or as many as `initial` has, whichever is more.
fr_reg fr_gen_cell(fr_gen *g, fr_reg initial, int lanes);
fr_reg fr_gen_get(fr_gen *g, fr_reg cell);
void fr_gen_set(fr_gen *g, fr_reg cell, fr_reg value);

// ---- Memory

fr_reg fr_gen_load(fr_gen *g, const fr_buffer *buffer, const fr_expr *index);
// `through` is as in fr_access.
fr_reg fr_gen_load_where(fr_gen *g, const fr_buffer *buffer, const fr_expr *index,
                         const fr_condition *condition, const fr_element *through);
void fr_gen_store(fr_gen *g, const fr_buffer *buffer, const fr_expr *index, fr_reg value);
void fr_gen_prefetch(fr_gen *g, const fr_buffer *buffer, fr_expr address);
fr_expr fr_address(const fr_buffer *buffer, const fr_expr *index);

// Ends the task with `fault` if `is_bad` is true in a lane where `condition` holds.
void fr_gen_check(fr_gen *g, fr_reg is_bad, const fr_condition *condition, int fault);
// Checks that an i64 register is in [0, extent), and gives a variable that stands for it.
// On a GPU, where the thread goes on, it stands for 0 if the check fails.
fr_expr fr_gen_checked_index(fr_gen *g, fr_reg value, fr_expr extent, const fr_condition *condition,
                             int fault);
// A variable for an i64 register that is known to be in [0, extent).
fr_expr fr_gen_bind(fr_gen *g, fr_reg value, fr_expr extent);

// A variable that stands for an i64 register, or for extent - 1 where that is not in [0, extent).
fr_expr fr_gen_clamped_index(fr_gen *g, fr_reg value, fr_expr extent);

// Whether an expression differs from lane to lane.
bool fr_gen_varies(const fr_gen *g, fr_expr e);
// Calls `visit` on each address, condition, extent and other expression that a block evaluates.
void fr_visit_exprs(const fr_block *block, void (*visit)(fr_expr e, void *state), void *state);

#endif
