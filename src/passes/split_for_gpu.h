// split_for_gpu.h: cuts up the long axis of an op that would keep only a few workgroups busy.
#ifndef FR_PASSES_SPLIT_FOR_GPU_H
#define FR_PASSES_SPLIT_FOR_GPU_H

#include "passes/rewrite.h"

fr_rule fr_split_for_gpu;

#endif
