// check_parts.h: what the checks of a CPU's and of a GPU's kernels share.
#ifndef FR_KERNEL_CHECK_PARTS_H
#define FR_KERNEL_CHECK_PARTS_H

#include "kernel/boxes.h"

typedef struct {
  fr_arena *arena;
  const char *flaw; // the first one
} fr_checker;

// `buffer` may be NULL.
FR_PRINTF(3, 4)
void fr_flag(fr_checker *c, const fr_buffer *buffer, const char *format, ...);
// Adds each clause of a condition, which may be NULL.
const fr_facts *fr_assume_all(const fr_facts *facts, const fr_condition *where);
// Of a load or a store: its bounds, and that its buffer's role allows it.
void fr_check_access(fr_checker *c, const fr_facts *facts, fr_reg instruction);
// Flags a parallel loop unless it is alone in a block that `is_top`.
void fr_check_alone(fr_checker *c, const fr_block *block, bool is_top);

// Walks a GPU's kernel, and adds what it writes of each output to `written`.
void fr_check_workgroups(fr_checker *c, const fr_kernel *kernel, const fr_facts *facts,
                         fr_boxes *written);

#endif
