// code_object.h: links AMDGPU objects into a code object that HIP can load, by running LLVM's lld.
#ifndef FR_CODEGEN_GPU_CODE_OBJECT_H
#define FR_CODEGEN_GPU_CODE_OBJECT_H

#include "base/file.h"

// The result lives in `arena`. Without a linker, it is FR_UNSUPPORTED.
fr_status fr_link_code_object(fr_arena *arena, const fr_bytes *objects, int count, fr_bytes *linked,
                              fr_report *report);

#endif
