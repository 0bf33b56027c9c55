// compute.h: the primitives that turn arrays into an array.
#ifndef FR_REFERENCE_COMPUTE_H
#define FR_REFERENCE_COMPUTE_H

#include "reference/array.h"

// Computes `node` from the arrays of its operands. `out` comes with its shape and, unless the node
// is a view, with zeroed data.
typedef fr_status fr_computation(fr_run *run, fr_value node, const fr_array *const *in,
                                 fr_array *out);

// In elements.c:
fr_computation fr_compute_iota, fr_compute_elementwise, fr_compute_reduce, fr_compute_scan;
// In movement.c:
fr_computation fr_compute_view, fr_compute_gather, fr_compute_scatter, fr_compute_pad,
    fr_compute_concat;
// In products.c:
fr_computation fr_compute_matmul, fr_compute_conv, fr_compute_attention;

#endif
