// compute.c: PTX's arithmetic, logic and conversions.
#include "ptx.h"

#include "base/dtype.h"

#include <math.h>
#include <string.h>

static bool is_float(ptx_type type) { return type.kind == 'f' || type.kind == 'h'; }

static fr_dtype dtype_of(ptx_type type) {
  if (type.bits == 16) return type.kind == 'h' ? FR_BF16 : FR_F16;
  return type.bits == 32 ? FR_F32 : FR_F64;
}

uint64_t ptx_extend(ptx_type type, uint64_t bits) {
  int unused = 64 - type.bits;
  return type.kind == 's' ? (uint64_t)((int64_t)(bits << unused) >> unused)
                          : bits << unused >> unused;
}

double ptx_to_double(ptx_type type, uint64_t bits) {
  float single;
  memcpy(&single, &bits, sizeof single);
  return type.bits == 32 ? single : fr_load_float(dtype_of(type), &bits, 0);
}

uint64_t ptx_from_double(ptx_type type, double value) {
  uint64_t bits = 0;
  fr_store_float(dtype_of(type), &bits, 0, value);
  return bits;
}

static uint64_t compare(const ptx_instruction *i, bool is_less, bool is_equal, bool is_unordered) {
  bool is_greater = !is_less && !is_equal && !is_unordered;
#define ANY(a, b, c) (ptx_has(i, MOD_##a) || ptx_has(i, MOD_##b) || ptx_has(i, MOD_##c))
  if (is_unordered) return ANY(equ, neu, ltu) || ANY(leu, gtu, geu) || ptx_has(i, MOD_nan);
  if (ptx_has(i, MOD_num)) return true;
  if (is_equal) return ANY(eq, le, ge) || ANY(equ, leu, geu) || ANY(ls, hs, hs);
  if (ANY(ne, neu, neu)) return true;
  return is_greater ? ANY(gt, gtu, hi) || ANY(ge, geu, hs) : ANY(lt, ltu, lo) || ANY(le, leu, ls);
#undef ANY
}

// Rounding a double result again is exact for all of these but the fma.
static uint64_t compute_float(const ptx_instruction *i, const uint64_t *in) {
  ptx_type type = i->types[0];
  double a = ptx_to_double(type, in[1]), b = ptx_to_double(type, in[2]);
  double c = ptx_to_double(type, in[3]), result = NAN;
  switch (i->opcode) {
  case OP_setp: return compare(i, a < b, a == b, isunordered(a, b));
  case OP_add: result = a + b; break;
  case OP_sub: result = a - b; break;
  case OP_mul: result = a * b; break;
  case OP_div: result = a / b; break;
  case OP_fma: result = type.bits == 32 ? fmaf((float)a, (float)b, (float)c) : fma(a, b, c); break;
  case OP_neg: result = -a; break;
  case OP_abs: result = fabs(a); break;
  case OP_min: result = fmin(a, b); break;
  case OP_max: result = fmax(a, b); break;
  case OP_rcp: result = 1 / a; break;
  case OP_sqrt: result = sqrt(a); break;
  case OP_copysign: result = copysign(b, a); break;
  default: break;
  }
  return ptx_from_double(type, result);
}

static uint64_t multiply(const ptx_instruction *i, uint64_t a, uint64_t b) {
  if (!ptx_has(i, MOD_hi)) return a * b;
  unsigned __int128 product = i->types[0].kind == 's'
                                  ? (unsigned __int128)((__int128)(int64_t)a * (int64_t)b)
                                  : (unsigned __int128)a * b;
  return (uint64_t)(product >> i->types[0].bits);
}

static uint64_t divide(ptx_type type, uint64_t a, uint64_t b) {
  if (b == 0) return UINT64_MAX;
  if (type.kind != 's') return a / b;
  return b == UINT64_MAX ? -a : (uint64_t)((int64_t)a / (int64_t)b);
}

static uint64_t shift_right(ptx_type type, uint64_t a, uint32_t count) {
  if (type.kind == 's') return (uint64_t)((int64_t)a >> (count < 64 ? count : 63));
  return count < 64 ? a >> count : 0;
}

static uint64_t funnel_shift(const ptx_instruction *i, uint64_t joined, uint32_t count) {
  count = ptx_has(i, MOD_wrap) ? count & 31 : count < 32 ? count : 32;
  return ptx_has(i, MOD_l) ? joined << count >> 32 : joined >> count;
}

static uint64_t permute_bytes(uint64_t joined, uint64_t picks) {
  uint64_t result = 0;
  for (int byte = 0; byte < 4; byte++, picks >>= 4) {
    uint64_t picked = joined >> 8 * (picks & 7) & 0xff;
    result |= (picks & 8 ? (picked >> 7) * 0xff : picked) << 8 * byte;
  }
  return result;
}

static uint64_t compute_integer(const ptx_instruction *i, const uint64_t *in) {
  ptx_type type = i->types[0];
  uint64_t a = ptx_extend(type, in[1]), b = ptx_extend(type, in[2]);
  bool is_less = type.kind == 's' ? (int64_t)a < (int64_t)b : a < b;
  switch (i->opcode) {
  case OP_setp: return compare(i, is_less, a == b, false);
  case OP_add: return a + b;
  case OP_sub: return a - b;
  case OP_mul: return multiply(i, a, b);
  case OP_mad: return multiply(i, a, b) + in[3];
  case OP_div: return divide(type, a, b);
  case OP_rem: return a - divide(type, a, b) * b;
  case OP_neg: return -a;
  case OP_abs: return (int64_t)a < 0 ? -a : a;
  case OP_min: return is_less ? a : b;
  case OP_max: return is_less ? b : a;
  case OP_not: return ~a;
  case OP_and: return a & b;
  case OP_or: return a | b;
  case OP_xor: return a ^ b;
  case OP_shl: return (uint32_t)in[2] < 64 ? a << (uint32_t)in[2] : 0;
  case OP_shr: return shift_right(type, a, (uint32_t)in[2]);
  case OP_shf: return funnel_shift(i, b << 32 | a, (uint32_t)in[3]);
  case OP_prmt: return permute_bytes(b << 32 | a, in[3]);
  case OP_bfe:
    return ptx_extend((ptx_type){type.kind, .bits = (uint8_t)in[3]},
                      shift_right(type, a, (uint8_t)in[2]));
  case OP_bfi: {
    uint64_t field = (((uint64_t)1 << (uint8_t)in[4]) - 1) << (uint8_t)in[3];
    return (a << (uint8_t)in[3] & field) | (b & ~field);
  }
  default: return 0;
  }
}

static uint64_t convert(const ptx_instruction *i, uint64_t bits) {
  ptx_type to = i->types[0], from = i->types[1];
  if (!is_float(from)) {
    bits = ptx_extend(from, bits);
    if (!is_float(to)) return ptx_extend(to, bits);
    long double exact = from.kind == 's' ? (long double)(int64_t)bits : (long double)bits;
    return ptx_from_double(to, to.bits == 32 ? (float)exact : (double)exact);
  }
  double x = ptx_to_double(from, bits);
  if (ptx_has(i, MOD_rni)) x = nearbyint(x);
  if (ptx_has(i, MOD_rzi)) x = trunc(x);
  if (ptx_has(i, MOD_rmi)) x = floor(x);
  if (ptx_has(i, MOD_rpi)) x = ceil(x);
  if (is_float(to)) return ptx_from_double(to, x);
  bool is_signed = to.kind == 's';
  double limit = ldexp(1, to.bits - is_signed);
  if (isnan(x)) return 0;
  if (x >= limit) return UINT64_MAX >> (64 - to.bits + is_signed);
  return is_signed ? (uint64_t)(int64_t)fmax(x, -limit) : (uint64_t)fmax(x, 0);
}

static uint64_t compute_element(const ptx_instruction *i, const uint64_t *in) {
  return is_float(i->types[0]) ? compute_float(i, in) : compute_integer(i, in);
}

uint64_t ptx_compute(const ptx_instruction *i, const uint64_t *in) {
  bool is_pair = i->types[0].is_pair;
  if (i->opcode == OP_mov || i->opcode == OP_cvta) return in[1];
  if (i->opcode == OP_selp) return in[3] & 1 ? in[1] : in[2];
  if (i->opcode == OP_cvt)
    return is_pair ? convert(i, in[1]) << 16 | convert(i, in[2]) : convert(i, in[1]);
  if (!is_pair) return compute_element(i, in);
  uint64_t high[5] = {0, in[1] >> 16, in[2] >> 16, in[3] >> 16};
  return compute_element(i, high) << 16 | (compute_element(i, in) & 0xffff);
}
