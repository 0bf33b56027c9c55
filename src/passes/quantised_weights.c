// quantised_weights.c: peels scales and offsets off a value until integers are left, and works out
// their range. So it need not know how a format's bytes are taken apart.
#include "passes/quantised_weights.h"

#include "base/integer.h"

#include <math.h>

enum { LONGEST_CHAIN = 16, WIDEST = 255, FAR = 1 << 24, FEWEST_REPEATS = 8 };

// Whole numbers from `low` to `high`. If either is FAR from zero, nothing is known.
typedef struct {
  int64_t low, high;
} range;

static const range unknown = {-FAR, FAR};

static bool is_known(range r) { return r.low > -FAR && r.high < FAR; }

static range range_of_type(fr_dtype dtype) {
  if (fr_is_float(dtype) || fr_value_bits(dtype) > 16) return unknown;
  return (range){fr_dtype_min(dtype), fr_dtype_max(dtype)};
}

static bool holds(fr_dtype dtype, range r) {
  if (!is_known(r) || dtype == FR_BOOL) return false;
  if (!fr_is_float(dtype))
    return r.low >= fr_dtype_min(dtype) &&
           (fr_value_bits(dtype) > 16 || r.high <= fr_dtype_max(dtype));
  return fr_dtype_bits(dtype) >= 16 && fr_max64(-r.low, r.high) <= (int64_t)1
                                                                       << fr_float_digits(dtype);
}

static range both(range a, range b) {
  return (range){fr_min64(a.low, b.low), fr_max64(a.high, b.high)};
}

static range sum_of(fr_op op, range a, range b) {
  if (!is_known(a) || !is_known(b)) return unknown;
  return op == FR_ADD ? (range){a.low + b.low, a.high + b.high}
                      : (range){a.low - b.high, a.high - b.low};
}

// Models often keep 4-bit codes in bytes.
static range range_of_bytes(fr_value constant) {
  enum { CHUNK = 4096, NIBBLE = 15 };
  const uint8_t *data = constant->is.data;
  uint8_t flip = constant->dtype == FR_I8 ? 128 : 0, low = UINT8_MAX, high = 0;
  int64_t count = fr_static_count(&constant->shape);
  for (int64_t done = 0; done < count; done += CHUNK) {
    for (int64_t i = done; i < fr_min64(done + CHUNK, count); i++) {
      uint8_t x = data[i] ^ flip;
      low = x < low ? x : low;
      high = x > high ? x : high;
    }
    if (high - low > NIBBLE) return range_of_type(constant->dtype);
  }
  return (range){low - flip, high - flip};
}

static range range_of_constant(fr_value x) {
  if (x->dtype == FR_I8 || x->dtype == FR_U8) return range_of_bytes(x);
  if (fr_value_bits(x->dtype) < 8 && x->shape.rank) return range_of_type(x->dtype);
  range r = {FAR, -FAR};
  for (size_t i = 0; i < (size_t)fr_static_count(&x->shape); i++) {
    double value = fr_is_float(x->dtype) ? fr_load_float(x->dtype, x->is.data, i)
                                         : (double)fr_load_integer(x->dtype, x->is.data, i);
    if (value != floor(value) || fabs(value) >= FAR || (value < 0 && x->dtype == FR_U64))
      return unknown;
    r = both(r, (range){(int64_t)value, (int64_t)value});
    if (r.high - r.low > WIDEST) return range_of_type(x->dtype);
  }
  return r;
}

static range range_of(fr_value x, int steps_left);

// As if the op's own type had no limits.
static range range_of_op(fr_value x, int steps_left) {
  bool is_bitwise = x->op == FR_AND || x->op == FR_OR || x->op == FR_XOR;
  bool is_shift = x->op == FR_SHL || x->op == FR_SHR;
  if (!is_bitwise && !is_shift && x->op != FR_ADD && x->op != FR_SUB) return unknown;
  range a = range_of(x->in[0], steps_left), b = range_of(x->in[1], steps_left);
  if (x->op == FR_AND && is_known(b) && b.low >= 0) return (range){0, b.high};
  if (x->op == FR_AND && is_known(a) && a.low >= 0) return (range){0, a.high};
  if (!is_known(a) || !is_known(b) || ((is_bitwise || is_shift) && b.low < 0)) return unknown;
  if (is_shift && b.high > 16) return unknown;
  if (x->op == FR_SHR)
    return (range){fr_min64(fr_floor_div(a.low, 1 << b.low), 0),
                   fr_max64(fr_floor_div(a.high, 1 << b.low), 0)};
  if (x->op == FR_SHL) return a.low < 0 ? unknown : (range){0, a.high << b.high};
  if (!is_bitwise) return sum_of(x->op, a, b);
  int64_t ones = 1;
  while (ones < (a.high | b.high)) ones = 2 * ones + 1;
  return a.low < 0 ? unknown : (range){0, ones};
}

static range range_of(fr_value x, int steps_left) {
  if (x->op == FR_CONSTANT) return range_of_constant(x);
  if (steps_left == 0 || !x->input_count) return range_of_type(x->dtype);
  range r = unknown;
  if (x->op == FR_VIEW || x->op == FR_GATHER || x->op == FR_COPY || x->op == FR_CAST) {
    r = range_of(x->in[0], steps_left - 1);
  } else if (x->op == FR_CONCAT || x->op == FR_PAD) {
    r = range_of(x->in[0], steps_left - 1);
    for (int i = 1; i < x->input_count && is_known(r); i++)
      r = both(r, range_of(x->in[i], steps_left - 1));
  } else {
    r = range_of_op(x, steps_left / 2);
  }
  return holds(x->dtype, r) ? r : range_of_type(x->dtype);
}

// How many different elements `x` can have.
static int64_t variety_of(fr_value x, int steps_left) {
  int64_t count = fr_static_count(&x->shape), most = 0;
  if (!steps_left || (x->op != FR_VIEW && !fr_is_elementwise(x->op))) return count;
  for (int i = 0; i < x->input_count; i++)
    most = fr_max64(most, variety_of(x->in[i], steps_left - 1));
  return fr_min64(most, count);
}

static bool repeats(fr_value x) {
  return variety_of(x, LONGEST_CHAIN / 2) <= fr_static_count(&x->shape) / FEWEST_REPEATS;
}

// As fr_quantised_weights, but the codes may lie anywhere, and the zero is any f32.
typedef struct {
  fr_value codes, zero, scale, minimum;
  range code_range, zero_range;
} reading;

static fr_value through(fr_builder *b, fr_value view, fr_value x) {
  return x ? fr_emit(b, &(fr_node){FR_VIEW, x->dtype, view->shape, 1, &x, .is = view->is}) : NULL;
}

// `sum` op `x`, where NULL stands for 0.
static fr_value plus(fr_builder *b, fr_value sum, fr_op op, fr_value x) {
  return sum ? fr_binary(b, op, sum, x) : op == FR_ADD ? x : fr_neg(b, x);
}

static void apply(fr_builder *b, reading *parts, fr_op op, fr_value operand) {
  fr_value x = fr_cast(b, operand, FR_F32);
  if (op == FR_MUL) {
    parts->scale = parts->scale ? fr_mul(b, parts->scale, x) : x;
    if (parts->minimum) parts->minimum = fr_mul(b, parts->minimum, x);
  } else if (parts->scale) {
    parts->minimum = plus(b, parts->minimum, op, x);
  } else {
    fr_op opposite = op == FR_ADD ? FR_SUB : FR_ADD;
    parts->zero = plus(b, parts->zero, opposite, x);
    parts->zero_range = sum_of(opposite, parts->zero_range, range_of(operand, LONGEST_CHAIN));
  }
}

static bool read_parts(fr_builder *b, fr_value x, int steps_left, reading *parts);

// Whether `x` does something to quantised weights that keeps them so. Integers must not wrap.
static bool read_step(fr_builder *b, fr_value x, int steps_left, reading *parts) {
  bool is_float = fr_is_float(x->dtype);
  if (x->dtype == FR_F64 || (is_float && fr_dtype_bits(x->dtype) < 16)) return false;
  if (x->op == FR_VIEW) {
    if (!read_parts(b, x->in[0], steps_left, parts)) return false;
    fr_value *all[] = {&parts->codes, &parts->zero, &parts->scale, &parts->minimum};
    for (size_t i = 0; i < FR_COUNT(all); i++) *all[i] = through(b, x, *all[i]);
    return true;
  }
  if (x->op == FR_CAST) {
    bool only_rounds = is_float && fr_is_float(x->in[0]->dtype);
    return (only_rounds || holds(x->dtype, range_of(x->in[0], LONGEST_CHAIN))) &&
           read_parts(b, x->in[0], steps_left, parts);
  }
  if (x->op != FR_ADD && x->op != FR_SUB && x->op != FR_MUL) return false;
  int inner = x->op != FR_SUB && !repeats(x->in[1]);
  if (!repeats(x->in[!inner]) || (!is_float && !holds(x->dtype, range_of_op(x, LONGEST_CHAIN))) ||
      !read_parts(b, x->in[inner], steps_left, parts))
    return false;
  apply(b, parts, x->op, x->in[!inner]);
  return true;
}

static bool read_parts(fr_builder *b, fr_value x, int steps_left, reading *parts) {
  if (steps_left && read_step(b, x, steps_left - 1, parts)) return true;
  range r = fr_is_integer(x->dtype) ? range_of(x, LONGEST_CHAIN) : unknown;
  *parts = (reading){x, .code_range = r};
  return is_known(r) && r.high - r.low <= WIDEST;
}

bool fr_read_quantised_weights(fr_builder *b, fr_value x, fr_quantised_weights *weights) {
  reading parts;
  if (!x->is_fixed || fr_is_empty(&x->shape) || !read_parts(b, x, LONGEST_CHAIN, &parts))
    return false;
  range codes = parts.code_range;
  int64_t span = codes.high - codes.low;
  fr_dtype code = span < 4 ? FR_U2 : span < 16 ? FR_U4 : FR_U8;
  int64_t most = fr_dtype_max(code), half = (most + 1) / 2;
  // What code 0 stands for. Kernels are fastest if that leaves the zero in the middle.
  int64_t base = codes.low >= 0 && codes.high <= most      ? 0
                 : codes.low >= -half && codes.high < half ? -half
                                                           : codes.low;
  *weights = (fr_quantised_weights){
      fr_sub(b, fr_cast(b, parts.codes, FR_I32), fr_integer(b, FR_I32, base)), code,
      .scale = parts.scale, .minimum = parts.minimum};
  range zeros = sum_of(FR_SUB, parts.zero_range, (range){base, base});
  if (zeros.low == zeros.high && fr_max64(zeros.low, -zeros.low) <= INT16_MAX) {
    if (zeros.low) weights->zero = fr_broadcast(b, fr_integer(b, FR_I32, zeros.low), &x->shape);
    return true;
  }
  fr_value zero = plus(b, parts.zero, FR_SUB, fr_number(b, FR_F32, (double)base));
  zero = fr_broadcast(b, zero, &x->shape);
  if (holds(FR_U8, zeros))
    weights->zero = fr_cast(b, zero, FR_I32);
  else
    weights->minimum =
        plus(b, parts.minimum, FR_SUB, parts.scale ? fr_mul(b, zero, parts.scale) : zero);
  return true;
}
