// check.h: proves, for every size, that a kernel's schedule is sound:
//   - each access is in bounds;
//   - each element of an output is written exactly once, and so belongs to one task and one lane;
//   - scratch is written before it is read;
//   - each element of a buffer that is updated in place has one task, or on a GPU one thread.
// And on a GPU, that:
//   - between two barriers, an element of scratch has one writer and no reader, or no writer;
//   - all the threads of a workgroup reach each collective instruction;
//   - no index from data is used on an empty axis;
//   - the workgroup and its shared memory are within the target's limits.
#ifndef FR_KERNEL_CHECK_H
#define FR_KERNEL_CHECK_H

#include "kernel/ir.h"

// Returns NULL, or what could not be proved.
const char *fr_check_kernel(const fr_kernel *kernel);

#endif
