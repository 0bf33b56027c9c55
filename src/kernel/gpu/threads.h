// threads.h: the ways in which a GPU's generators share work out among workgroups and threads.
// Positions are given names as they are cut short or taken apart. That keeps formulas as simple as
// a plain loop nest's, and lets the checker follow each step.
#ifndef FR_KERNEL_GPU_THREADS_H
#define FR_KERNEL_GPU_THREADS_H

#include "kernel/loops.h"

enum { FR_USUAL_THREADS = 256 };

// The least power of two that is at least `size`, but no more than `most`, which is one too.
int fr_power_covering(int64_t size, int most);
// The greatest power of two up to `most` of which `extent` is plainly a multiple.
int fr_power_dividing(fr_expr extent, int most);

// The size of a workgroup that has work for at most so many threads.
int fr_threads_for(const fr_gen *g, int64_t work);
// These open what they name, and give its variable.
fr_expr fr_open_tasks(fr_gen *g, const char *name, fr_expr count);
fr_expr fr_open_threads(fr_gen *g, int count);

const fr_buffer *fr_gen_array(fr_gen *g, fr_buffer_role role, fr_dtype dtype, int rank,
                              const int64_t *sizes);
#define FR_ARRAY(g, role, dtype, ...)                                                              \
  fr_gen_array(g, role, dtype, FR_COUNT(((int64_t[]){__VA_ARGS__})), (int64_t[]){__VA_ARGS__})
#define FR_REGISTERS(g, dtype, ...) FR_ARRAY(g, FR_BUFFER_PRIVATE, dtype, __VA_ARGS__)
#define FR_SHARED(g, dtype, ...) FR_ARRAY(g, FR_BUFFER_SCRATCH, dtype, __VA_ARGS__)
// Sets every element of a private buffer.
void fr_fill(fr_gen *g, const fr_buffer *registers, fr_reg value);

// Gives -1.
int fr_close_to(fr_gen *g, int depth);
// NOLINTBEGIN(bugprone-macro-parentheses): `name` is being declared.
// A body that closes whatever was left open in it.
#define FR_SCOPE(g, name) for (int name = (g)->open.count; name >= 0; name = fr_close_to(g, name))
// NOLINTEND(bugprone-macro-parentheses)
#define FR_EACH_LANE(g, name, count) FR_LANES (g, name, fr_int((g)->pool, count), count)

// One variable for a position that is below `extent`, where it is not one already.
fr_expr fr_named(fr_gen *g, fr_expr position, fr_expr extent);
// Whether `position`, which is not negative, is below `extent`.
fr_reg fr_is_below(fr_gen *g, fr_expr position, fr_expr extent);
// Leaves out, to the end of the scope, the threads for which it is not. Gives the position.
fr_expr fr_only_below(fr_gen *g, fr_expr position, fr_expr extent);
// The position, or the last of an extent that is not 0.
fr_expr fr_clamped(fr_gen *g, fr_expr position, fr_expr extent);
// The index at a row-major position, which is within the shape.
void fr_split(fr_gen *g, fr_expr position, const fr_shape *shape, fr_expr *index);

// Threads that work on one result. Their numbers are `stride` apart. Both are powers of two.
typedef struct {
  fr_expr thread;
  int size, stride;
} fr_team;

// A thread's place in its team, and its team's in the workgroup.
fr_expr fr_team_member(fr_team team);
fr_expr fr_team_number(fr_team team);
// Combines the members' `x`, and gives each the same total. It is collective. If `before` is set,
// it gets the combination of the earlier members' alone.
fr_reg fr_team_combine(fr_gen *g, fr_team team, fr_combine combine, fr_reg x, fr_reg *before);
// The same for the whole workgroup, in a way that lets the total decide who reaches a barrier.
fr_reg fr_agree(fr_gen *g, fr_expr thread, fr_combine combine, fr_reg x);
// The most shared memory that it takes.
int64_t fr_agreement_bytes(int threads, fr_dtype dtype);

#endif
