// relocations.c: the relocations that position-independent code has within one object.
#include "codegen/relocations.h"

#include <elf.h>
#include <string.h>

enum { PAGE_BITS = 12, PAGE_MASK = (1 << PAGE_BITS) - 1 };

static bool fits(int64_t value, int bits) {
  return value >= -((int64_t)1 << (bits - 1)) && value < (int64_t)1 << (bits - 1);
}

static void set_field(uint32_t *word, int lowest_bit, int bits, int64_t value) {
  uint32_t mask = (uint32_t)(((uint64_t)1 << bits) - 1) << lowest_bit;
  *word = (*word & ~mask) | ((uint32_t)value << lowest_bit & mask);
}

static bool set_distance(uint32_t *word, int64_t distance) {
  *word = (uint32_t)distance;
  return fits(distance, 32);
}

// ADRP gives a page's address. It becomes an ADR wherever that reaches, since a Cortex-A53 can get
// an ADRP at the end of a page wrong (erratum 843419).
static bool set_page(uint32_t *word, int64_t place, int64_t target) {
  enum { BITS = 21, COUNTS_PAGES = 31 };
  int64_t distance = (target & ~PAGE_MASK) - place;
  bool is_near = fits(distance, BITS);
  if (!is_near) distance = (target >> PAGE_BITS) - (place >> PAGE_BITS);
  set_field(word, COUNTS_PAGES, 1, !is_near);
  set_field(word, 29, 2, distance);
  set_field(word, 5, BITS - 2, distance >> 2);
  return fits(distance, BITS);
}

// The place within that page, which a load counts in units of what it loads.
static bool set_page_offset(uint32_t *word, int64_t target, int unit) {
  set_field(word, 10, PAGE_BITS, (target & PAGE_MASK) / unit);
  return target % unit == 0;
}

static bool relocate_aarch64(unsigned type, uint32_t *word, int64_t place, int64_t target) {
  switch (type) {
  case R_AARCH64_PREL32: return set_distance(word, target - place);
  case R_AARCH64_ADR_PREL_PG_HI21: return set_page(word, place, target);
  case R_AARCH64_ADD_ABS_LO12_NC:
  case R_AARCH64_LDST8_ABS_LO12_NC: return set_page_offset(word, target, 1);
  case R_AARCH64_LDST16_ABS_LO12_NC: return set_page_offset(word, target, 2);
  case R_AARCH64_LDST32_ABS_LO12_NC: return set_page_offset(word, target, 4);
  case R_AARCH64_LDST64_ABS_LO12_NC: return set_page_offset(word, target, 8);
  case R_AARCH64_LDST128_ABS_LO12_NC: return set_page_offset(word, target, 16);
  default: return false;
  }
}

static bool relocate_x86_64(unsigned type, uint32_t *word, int64_t place, int64_t target) {
  return (type == R_X86_64_PC32 || type == R_X86_64_PLT32) && set_distance(word, target - place);
}

bool fr_relocate(unsigned architecture, unsigned type, char *image, int64_t place, int64_t target) {
  uint32_t word;
  memcpy(&word, image + place, sizeof word);
  bool is_done =
      (architecture == EM_AARCH64 ? relocate_aarch64 : relocate_x86_64)(type, &word, place, target);
  memcpy(image + place, &word, sizeof word);
  return is_done;
}
