// error_bounds.h: how far compiled code may stray from the reference, element by element.
// Reordered sums and polynomial functions give slightly other values, and a floor or a comparison
// can turn that into a large difference. One tolerance would either miss faults or raise alarms.
#ifndef FR_VERIFY_ERROR_BOUNDS_H
#define FR_VERIFY_ERROR_BOUNDS_H

#include "graph/graph.h"

// A program for the reference. Its function returns the results of `program`'s first, and then an
// f64 bound for each. A bound that is infinite or NaN allows anything. `precision` is as in
// fr_machine; it is 0 for a program that has been through the passes, whose roundings are its own.
fr_program *fr_with_error_bounds(const fr_program *program, fr_dtype precision);

#endif
