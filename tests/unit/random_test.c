// random_test.c: the generator against SplitMix64's published outputs.
#include "ops/random.h"

#include "reference/reference.h"
#include "support/rows.h"

static void is_split_mix_64(fr_arena *arena) {
  static const uint64_t published[] = {6457827717110365317U, 3203168211198807973U,
                                       9817491932198370423U, 4593380528125082431U};
  fr_builder b;
  fr_builder_start(&b, fr_program_create(arena, fr_reference_fold));
  fr_shape shape = fr_static_shape(&b, 2, (int64_t[]){2, 2});
  fr_value bits = fr_random_bits(&b, fr_integer(&b, FR_U64, 1234567), &shape);
  assert_int_equal(bits->op, FR_CONSTANT);
  assert_memory_equal(bits->is.data, published, sizeof published);
}

static const fr_check checks[] = {FR_CHECK(is_split_mix_64)};

int main(void) { return FR_RUN_ROWS(checks, fr_run_check); }
