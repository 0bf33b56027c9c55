// findings_test.c: replays the files that once broke a reader, each through its fuzz target.
#include "fuzz/targets/targets.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static void every_finding_gives_a_result_or_a_message(void **state) {
  (void)state;
  static const char folder[] = "fuzz/findings/";
  glob_t found;
  assert_int_equal(glob("fuzz/findings/*/*", 0, NULL, &found), 0);
  for (size_t i = 0; i < found.gl_pathc; i++) {
    const char *path = found.gl_pathv[i], *target = path + strlen(folder);
    fr_arena arena = {0};
    fr_bytes file;
    print_message("%s\n", path); // a target that fails aborts
    fuzz_reader *reader = fuzz_reader_named(fr_copy_string(&arena, target, strcspn(target, "/")));
    assert_non_null(reader);
    assert_int_equal(fr_map_file(&arena, path, &file, NULL), FR_OK);
    // In a block of its exact size, so that ASan sees any read past its end.
    unsigned char *copy = malloc(file.size);
    assert_non_null(copy);
    memcpy(copy, file.data, file.size);
    assert_in_range(fuzz_try(reader, (fr_bytes){copy, file.size}), FR_OK, FR_NO_MEMORY);
    free(copy);
    fr_arena_free(&arena);
  }
  globfree(&found);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(every_finding_gives_a_result_or_a_message)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
