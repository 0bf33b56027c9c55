// assumptions.h: what the exporter took to be true of the inputs' sizes, beyond their ranges.
#ifndef FR_IMPORT_PT2_ASSUMPTIONS_H
#define FR_IMPORT_PT2_ASSUMPTIONS_H

#include "import/pt2/walk.h"

// Makes a call fail at sizes for which the model would have been traced into another graph.
// `inputs` has a value for each of the signature's input specs.
void fr_require_pt2_assumptions(fr_pt2_importer *importer, const json_t *program,
                                const fr_aten_value *inputs);

#endif
