// masks.h: which keys of an attention are sure to get a weight of 0, and so need not be read.
#ifndef FR_KERNEL_MASKS_H
#define FR_KERNEL_MASKS_H

#include "kernel/reader.h"

// Whether a search for masked keys may pay, in the attention that is the group's anchor.
bool fr_may_skip_keys(const fr_reader *r);
// What the score at `index` is, apart from its product.
fr_reg fr_read_mask(fr_reader *r, const fr_expr *index);
// The greatest mask that is sure to give a weight of 0, in a row that has a score of about `best`.
// That is -inf, or one near the type's lowest number, which exporters use in its place, if `best`
// is far above that.
fr_reg fr_masking_limit(fr_reader *r, fr_reg best);

#endif
