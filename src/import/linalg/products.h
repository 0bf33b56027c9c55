// products.h: a sum of products over a loop nest, as a convolution or a matmul where it is one.
#ifndef FR_IMPORT_LINALG_PRODUCTS_H
#define FR_IMPORT_LINALG_PRODUCTS_H

#include "import/linalg/nest.h"

// `output` plus the sum of x y over the loops that it lacks. It is plainly mapped, and all three
// have one type.
fr_value fr_add_products(fr_builder *b, const fr_lanes *lanes, const fr_mapped *x,
                         const fr_mapped *y, const fr_mapped *output);

#endif
