// complex.h: runs the rows for real tensors on complex ones.
#ifndef FR_IMPORT_ATEN_COMPLEX_H
#define FR_IMPORT_ATEN_COMPLEX_H

#include "import/aten/table.h"

// Whether an argument is complex or asks for a complex type.
bool fr_aten_involves_complex(const fr_aten_op *op);
// Does what fr_aten_run_row does for such an op, by a rule that suits its row.
fr_aten_value fr_aten_run_on_complex(fr_aten_op *op);

#endif
