// casts.h: conversions to the small types that treat a value out of range otherwise than FR_CAST.
#ifndef FR_OPS_CASTS_H
#define FR_OPS_CASTS_H

#include "ops/shapes.h"

// To a float type. What lies beyond its greatest number, infinity too, becomes that number.
fr_value fr_saturating_cast(fr_builder *b, fr_value x, fr_dtype dtype);

typedef enum { FR_POWER_ABOVE, FR_POWER_BELOW, FR_POWER_NEAREST } fr_power_rounding;

// The magnitude as f8E8M0FNU. Out of range, 0 included, it saturates or else is NaN.
fr_value fr_to_power_of_two(fr_builder *b, fr_value x, fr_power_rounding rounding, bool saturates);

#endif
