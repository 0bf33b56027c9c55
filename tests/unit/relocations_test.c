// relocations_test.c: patched instructions against what the GNU assembler gives for the same.
#include "codegen/relocations.h"

#include "support/expect_report.h"

#include <elf.h>

static void aarch64_instructions_get_their_addresses(void **state) {
  (void)state;
  static const struct {
    unsigned type;
    uint32_t before;
    int64_t place, target;
    uint32_t after; // 0 if refused
  } cases[] = {
      {R_AARCH64_ADR_PREL_PG_HI21, 0x90000008, 0x1ffc, 0x3010, 0x10008028},   // adr x8, .+0x1004
      {R_AARCH64_ADR_PREL_PG_HI21, 0x90000008, 0x1ffc, 0x1010, 0x10ff8028},   // adr x8, .-0xffc
      {R_AARCH64_ADR_PREL_PG_HI21, 0x90000008, 0x1ffc, 0x204010, 0xf0001008}, // adrp x8, .+0x203000
      {R_AARCH64_ADD_ABS_LO12_NC, 0x91000108, 0, 0x5abc, 0x912af108},         // add x8, x8, #0xabc
      {R_AARCH64_LDST64_ABS_LO12_NC, 0xfd400100, 0, 0x5ab8, 0xfd455d00},  // ldr d0, [x8, #0xab8]
      {R_AARCH64_LDST128_ABS_LO12_NC, 0x3dc00100, 0, 0x5ab0, 0x3dc2ad00}, // ldr q0, [x8, #0xab0]
      {R_AARCH64_LDST128_ABS_LO12_NC, 0x3dc00100, 0, 0x5ab8, 0},
      {R_AARCH64_ABS64, 0, 0, 0, 0},
  };
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    uint32_t image[0x800] = {0}, *word = &image[cases[i].place / 4];
    *word = cases[i].before;
    bool is_done =
        fr_relocate(EM_AARCH64, cases[i].type, (char *)image, cases[i].place, cases[i].target);
    assert_int_equal(is_done ? *word : 0, cases[i].after);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(aarch64_instructions_get_their_addresses)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
