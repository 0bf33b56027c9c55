// windows.h: reads the arguments that convolutions and pools share.
#ifndef FR_IMPORT_ATEN_WINDOWS_H
#define FR_IMPORT_ATEN_WINDOWS_H

#include "import/aten/table.h"
#include "ops/windows.h"

// From "stride", "dilation", "padding" and "ceil_mode". A pool without a stride moves by its size.
fr_window fr_aten_window(const fr_aten_op *op, int rank, const fr_expr *sizes);
// A batch as it is, and one sample as a batch of one.
fr_value fr_aten_as_batch(fr_builder *b, fr_value x, int spatial_rank);

#endif
