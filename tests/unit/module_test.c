// module_test.c: .frl files that are whole, cut, damaged and from the future.
#include "module/file.h"

#include "module/format.h"
#include "module/validate.h"
#include "runtime/assemble.h"
#include "support/expect_report.h"
#include "support/toy_module.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct {
  fr_arena arena;
  fr_report *report;
  char path[32];
  fr_toy_module toy;
  unsigned char *bytes; // a copy of the saved file
  size_t size;
} fixture;

static void save(fixture *f) {
  fr_bytes file;
  assert_int_equal(fr_module_write(&f->toy.tables, 1, f->path, NULL), FR_OK);
  assert_int_equal(fr_map_file(&f->arena, f->path, &file, NULL), FR_OK);
  f->bytes = FR_COPY(&f->arena, unsigned char, file.data, file.size);
  f->size = file.size;
}

static int set_up(void **state) {
  static fixture f;
  f = (fixture){.report = fr_report_create(), .path = "/tmp/ferrule-module-XXXXXX"};
  int descriptor = mkstemp(f.path);
  if (descriptor < 0 || close(descriptor) != 0) return 1;
  fr_toy_module_init(&f.toy);
  save(&f);
  *state = &f;
  return 0;
}

static int tear_down(void **state) {
  fixture *f = *state;
  fr_arena_free(&f->arena);
  fr_report_destroy(f->report);
  return unlink(f->path);
}

// Loads the first `size` bytes of the copy, from memory of just that size, and checks the weights.
static fr_status load(const fixture *f, size_t size) {
  void *exact = malloc(size + !size);
  if (!exact) return FR_NO_MEMORY;
  fr_module *module;
  fr_status status =
      fr_module_load_memory(memcpy(exact, f->bytes, size), size, "toy.frl", &module, f->report);
  free(exact);
  if (status == FR_OK) status = fr_module_verify(module, f->report);
  fr_module_destroy(module);
  return status;
}

static fr_file_header *header(const fixture *f) { return (fr_file_header *)f->bytes; }

static fr_section_record *section(const fixture *f, fr_section_kind kind) {
  return (fr_section_record *)(header(f) + 1) + (kind - 1);
}

static void reseal(const fixture *f) {
  header(f)->checksum = fr_checksum((fr_bytes){
      f->bytes + sizeof(fr_file_header), header(f)->section_count * sizeof(fr_section_record)});
}

static void expect_the_toy(const fixture *f, const fr_module *module) {
  for (fr_section_kind kind = FR_SECTION_STRINGS; kind <= FR_LAST_SECTION; kind++) {
    fr_bytes wanted = fr_table_bytes(&f->toy.tables, kind);
    fr_bytes got = fr_table_bytes(fr_module_contents(module), kind);
    assert_int_equal(got.size, wanted.size);
    assert_memory_equal(got.data, wanted.data, wanted.size);
  }
  assert_int_equal(fr_module_verify(module, NULL), FR_OK);
}

static void the_checksum_is_xxh64(void **state) {
  (void)state; // well-known values of XXH64 with seed 0
  assert_int_equal(fr_checksum((fr_bytes){NULL, 0}), 0xef46db3751d8e999);
  assert_int_equal(fr_checksum((fr_bytes){(const unsigned char *)"abc", 3}), 0x44bc2cf5ad770999);
}

static void a_loaded_module_saves_to_the_same_bytes(void **state) {
  fixture *f = *state;
  fr_module *module;
  assert_true(fr_is_module(f->bytes, 8));
  assert_int_equal(fr_module_load(f->path, &module, NULL), FR_OK);
  expect_the_toy(f, module);
  const unsigned char *first = f->bytes;
  f->toy.tables = *fr_module_contents(module);
  save(f);
  assert_memory_equal(f->bytes, first, f->size);
  fr_module_destroy(module);
}

// The permissions, such as "r-xp", of the mapping that holds `data`.
static const char *permissions_of(fixture *f, const void *data) {
  fr_bytes maps;
  assert_int_equal(fr_map_file(&f->arena, "/proc/self/maps", &maps, NULL), FR_OK);
  const char *start = strstr((const char *)maps.data, fr_format(&f->arena, "%tx-", (intptr_t)data));
  return start ? fr_copy_string(&f->arena, strchr(start, ' ') + 1, 4) : "none";
}

static void large_weights_are_mapped_on_a_huge_page(void **state) {
  fixture *f = *state;
  size_t count = FR_HUGE_PAGE_BYTES + 12345;
  f->toy.tables.weights.items = memset(FR_NEW(&f->arena, unsigned char, count), 7, count);
  f->toy.tables.weights.count = count;
  save(f);
  assert_int_equal(section(f, FR_SECTION_WEIGHTS)->offset, FR_HUGE_PAGE_BYTES);
  fr_module *module;
  assert_int_equal(fr_module_load(f->path, &module, NULL), FR_OK);
  expect_the_toy(f, module);
  const fr_module_tables *tables = fr_module_contents(module);
  assert_int_equal((uintptr_t)tables->weights.items % FR_HUGE_PAGE_BYTES, 0);
  assert_string_equal(permissions_of(f, tables->weights.items), "r--p");
  assert_string_equal(permissions_of(f, tables->code.items), "r-xp");
  fr_module_destroy(module);
}

static void the_first_variant_that_runs_is_picked(void **state) {
  enum { V3 = FR_FEATURE_X86_64_V3, V4 = V3 | FR_FEATURE_X86_64_V4, ARM = FR_FEATURE_AARCH64 };
  static const uint64_t needs[] = {V4, V3, ARM | FR_FEATURE_I8MM, ARM};
  static const struct {
    uint64_t features;
    size_t picked;
  } cases[] = {
      {V4 | FR_FEATURE_AVX512_VNNI, 0}, {V3, 1}, {0, 1}, {ARM | FR_FEATURE_I8MM, 2}, {ARM, 3}};
  fixture *f = *state;
  fr_module *variants[FR_COUNT(needs)];
  for (size_t i = 0; i < FR_COUNT(needs); i++) {
    f->toy.tables.features = needs[i];
    assert_int_equal(fr_module_assemble(&f->toy.tables, &variants[i], &(void *){0}, NULL), FR_OK);
  }
  for (size_t i = 0; i < FR_COUNT(cases); i++)
    assert_ptr_equal(fr_module_join(variants, FR_COUNT(needs), cases[i].features),
                     variants[cases[i].picked]);
  fr_module_destroy(variants[2]);
}

static void variants_share_equal_sections_and_survive_a_load(void **state) {
  fixture *f = *state;
  fr_module_tables variants[FR_MOST_VARIANTS] = {f->toy.tables, f->toy.tables};
  variants[0].features |= (uint64_t)1 << 63;
  fr_bytes first, second;
  assert_int_equal(fr_module_write(variants, 2, f->path, NULL), FR_OK);
  assert_int_equal(fr_map_file(&f->arena, f->path, &first, NULL), FR_OK);
  f->bytes = FR_COPY(&f->arena, unsigned char, first.data, first.size);
  fr_section_record *code = section(f, FR_SECTION_CODE), *other_code = code + FR_LAST_SECTION;
  assert_int_equal(code->offset, other_code->offset);

  fr_module *module;
  assert_int_equal(fr_module_load(f->path, &module, NULL), FR_OK);
  assert_int_equal(fr_module_contents(module)->features, f->toy.tables.features);
  assert_int_equal(fr_module_write(variants, fr_module_variants(module, variants), f->path, NULL),
                   FR_OK);
  fr_module_destroy(module);
  assert_int_equal(fr_map_file(&f->arena, f->path, &second, NULL), FR_OK);
  assert_int_equal(second.size, first.size);
  assert_memory_equal(second.data, first.data, first.size);

  other_code->variant = 2;
  reseal(f);
  expect_failure(load(f, first.size), FR_INVALID, f->report, "code section is missing");
  other_code->variant = UINT32_MAX;
  reseal(f);
  expect_failure(load(f, first.size), FR_INVALID, f->report, "too many targets");
}

static void every_cut_is_refused(void **state) {
  fixture *f = *state;
  for (size_t size = 0; size < f->size; size++)
    expect_failure(load(f, size), FR_INVALID, f->report, size < 8 ? "not a Ferrule" : "cut short");
}

static bool is_padding(const fixture *f, size_t at) {
  for (fr_section_kind kind = FR_SECTION_TARGET; kind <= FR_LAST_SECTION; kind++)
    if (at - section(f, kind)->offset < section(f, kind)->bytes) return false;
  return at >= sizeof(fr_file_header) + FR_LAST_SECTION * sizeof(fr_section_record);
}

static void every_flipped_bit_is_noticed(void **state) {
  fixture *f = *state;
  for (size_t at = 0; at < f->size; at++) {
    if (is_padding(f, at)) continue;
    for (int bit = 0; bit < 8; bit++) {
      f->bytes[at] ^= 1 << bit;
      assert_in_range(load(f, f->size), FR_INVALID, FR_UNSUPPORTED);
      f->bytes[at] ^= 1 << bit;
      fr_report_clear(f->report);
    }
  }
}

static void weights_are_checked_only_on_request(void **state) {
  fixture *f = *state;
  f->bytes[f->size - 1] ^= 1;
  fr_module *module;
  assert_int_equal(fr_module_load_memory(f->bytes, f->size, "toy.frl", &module, NULL), FR_OK);
  expect_failure(fr_module_verify(module, f->report), FR_INVALID, f->report, "weights fail");
  fr_module_destroy(module);
}

static void newer_files_are_unsupported(void **state) {
  fixture *f = *state;
  header(f)->version = 2;
  expect_failure(load(f, f->size), FR_UNSUPPORTED, f->report, "format version 2");
  header(f)->version = 1;
  section(f, FR_SECTION_FAULTS)->kind = 99;
  reseal(f);
  expect_failure(load(f, f->size), FR_UNSUPPORTED, f->report, "a section of kind 99");
  section(f, FR_SECTION_FAULTS)->flags = FR_SECTION_OPTIONAL;
  reseal(f);
  expect_failure(load(f, f->size), FR_INVALID, f->report, "faults section is missing");
}

static void sections_stay_inside_the_file(void **state) {
  fixture *f = *state;
  section(f, FR_SECTION_WEIGHTS)->bytes = UINT64_MAX - 63;
  reseal(f);
  expect_failure(load(f, f->size), FR_INVALID, f->report, "weights section is out of place");
}

#define SPOIL(field, kind) {offsetof(fr_toy_module, field), kind}

static void every_index_is_validated(void **state) {
  static const struct {
    size_t offset; // of a 32-bit field, or the low half of a longer one
    fr_section_kind kind;
  } cases[] = {
      SPOIL(strings, FR_SECTION_STRINGS),
      SPOIL(tables.target, FR_SECTION_TARGET),
      SPOIL(dims[4].name, FR_SECTION_DIMS),
      SPOIL(dims[4].slot, FR_SECTION_FUNCTIONS),
      SPOIL(ports[4].name, FR_SECTION_PORTS),
      SPOIL(ports[4].rank, FR_SECTION_PORTS),
      SPOIL(ports[4].first_dim, FR_SECTION_PORTS),
      SPOIL(kernels[1].name, FR_SECTION_KERNELS),
      SPOIL(kernels[1].code_offset, FR_SECTION_KERNELS),
      SPOIL(faults[1].place, FR_SECTION_FAULTS),
      SPOIL(faults[1].message, FR_SECTION_FAULTS),
      SPOIL(launches[1].kernel, FR_SECTION_LAUNCHES),
      SPOIL(launches[1].first_operand, FR_SECTION_LAUNCHES),
      SPOIL(launches[1].operand_count, FR_SECTION_LAUNCHES),
      SPOIL(launches[1].first_fault, FR_SECTION_LAUNCHES),
      SPOIL(launches[1].fault_count, FR_SECTION_LAUNCHES),
      SPOIL(launches[1].sources, FR_SECTION_LAUNCHES),
      SPOIL(launches[1].tasks.slot, FR_SECTION_FUNCTIONS),
      SPOIL(launches[1].flops.slot, FR_SECTION_FUNCTIONS),
      SPOIL(launches[1].bytes.slot, FR_SECTION_FUNCTIONS),
      SPOIL(operands[5].slot, FR_SECTION_FUNCTIONS),
      SPOIL(function.name, FR_SECTION_FUNCTIONS),
      SPOIL(function.first_port, FR_SECTION_FUNCTIONS),
      SPOIL(function.input_count, FR_SECTION_FUNCTIONS),
      SPOIL(function.output_count, FR_SECTION_FUNCTIONS),
      SPOIL(function.first_launch, FR_SECTION_FUNCTIONS),
      SPOIL(function.launch_count, FR_SECTION_FUNCTIONS),
      SPOIL(function.code_offset, FR_SECTION_FUNCTIONS),
  };
  fixture *f = *state;
  const uint32_t too_large = 1000;
  for (size_t i = 0; i < FR_COUNT(cases); i++) {
    fr_toy_module_init(&f->toy);
    memcpy((char *)&f->toy + cases[i].offset, &too_large, sizeof too_large);
    assert_int_equal(fr_tables_find_flaw(&f->toy.tables), cases[i].kind);
    save(f);
    expect_failure(load(f, f->size), FR_INVALID, f->report, "has a value out of range");
  }
}

static void what_has_no_meaning_yet_is_unsupported(void **state) {
  static const struct {
    size_t offset; // of a 32-bit field
    fr_section_kind kind;
  } cases[] = {
      SPOIL(function.flags, FR_SECTION_FUNCTIONS),
      SPOIL(ports[4].dtype, FR_SECTION_PORTS),
      SPOIL(ports[4].flags, FR_SECTION_PORTS),
      SPOIL(ports[4].unused, FR_SECTION_PORTS),
      SPOIL(launches[1].tasks.unused, FR_SECTION_LAUNCHES),
      SPOIL(operands[5].unused, FR_SECTION_OPERANDS),
  };
  fixture *f = *state;
  const uint32_t unknown = 1 << 10;
  for (size_t i = 0; i < FR_COUNT(cases); i++) {
    fr_toy_module_init(&f->toy);
    memcpy((char *)&f->toy + cases[i].offset, &unknown, sizeof unknown);
    save(f);
    expect_failure(load(f, f->size), FR_UNSUPPORTED, f->report, fr_section_name(cases[i].kind));
  }
  fr_toy_module_init(&f->toy);
  save(f);
  section(f, FR_SECTION_CODE)->flags = unknown;
  reseal(f);
  expect_failure(load(f, f->size), FR_UNSUPPORTED, f->report, "newer Ferrule: its code section");
}

static void what_cannot_be_saved_or_loaded_says_why(void **state) {
  fixture *f = *state;
  fr_module *module;
  expect_failure(fr_module_load("missing.frl", &module, f->report), FR_INVALID, f->report,
                 "missing.frl: error: cannot open");
  expect_failure(fr_module_load(".", &module, f->report), FR_INVALID, f->report, "not a regular");
  expect_failure(fr_module_write(&f->toy.tables, 1, "/dev/full", f->report), FR_NO_STORAGE,
                 f->report, "cannot write");
  f->toy.tables.code.count = 0;
  expect_failure(fr_module_write(&f->toy.tables, 1, f->path, f->report), FR_INVALID, f->report,
                 "no compiled code");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(the_checksum_is_xxh64),
      TEST(a_loaded_module_saves_to_the_same_bytes),
      TEST(large_weights_are_mapped_on_a_huge_page),
      TEST(the_first_variant_that_runs_is_picked),
      TEST(variants_share_equal_sections_and_survive_a_load),
      TEST(every_cut_is_refused),
      TEST(every_flipped_bit_is_noticed),
      TEST(weights_are_checked_only_on_request),
      TEST(newer_files_are_unsupported),
      TEST(sections_stay_inside_the_file),
      TEST(every_index_is_validated),
      TEST(what_has_no_meaning_yet_is_unsupported),
      TEST(what_cannot_be_saved_or_loaded_says_why),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
