// tensors.c: a file of tensors goes to the reader that its content calls for. JSON is read as
// a safetensors index, and other text as a flag file, with the tensors that its flags spell out.
#include "fuzz/targets/targets.h"

#include "base/budget.h"
#include "cli/arguments.h"
#include "cli/tensors.h"
#include "runtime/assemble.h"
#include "runtime/prepared_file.h"
#include "tensorio/checkpoint.h"
#include "tensorio/fit.h"
#include "tensorio/npy.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static bool holds(fr_bytes file, const char *text) {
  return file.size && memmem(file.data, file.size, text, strlen(text));
}

static fr_status read_arrays(const fuzz_trial *trial) {
  for (fr_bytes rest = trial->file; rest.size;) {
    fr_tensor tensor;
    FR_TRY(fr_npy_read(trial->arena, &rest, "x.npy", &tensor, trial->report));
    fuzz_touch(tensor.data, tensor.bytes);
  }
  return FR_OK;
}

// As a model would that asked for it by each of several types.
static void use_as_weight(fr_arena *arena, const fr_stored_tensor *tensor) {
  enum { MOST_ELEMENTS = 1024 };
  static const fr_dtype dtypes[] = {FR_BOOL, FR_U2, FR_I4, FR_U8, FR_BF16, FR_F32, FR_I64};
  int64_t length = (int64_t)(tensor->data.size % MOST_ELEMENTS);
  fr_parameter_info wanted = {"", tensor->name, .rank = 1, .shape = &length};
  if (tensor->type_name) {
    wanted.rank = tensor->rank;
    wanted.shape = tensor->shape;
  }
  if (fr_element_count(wanted.rank, wanted.shape) > MOST_ELEMENTS) return;
  for (size_t i = 0; i < FR_COUNT(dtypes); i++) {
    wanted.dtype = dtypes[i];
    if (fr_fit_of(tensor, &wanted) == FR_UNFIT) continue;
    fr_bytes elements = fr_fitted_elements(arena, tensor, &wanted);
    fuzz_touch(elements.data, elements.size);
  }
}

static fr_status read_stored(const fuzz_trial *trial, const fr_json *index) {
  fr_stored_tensors tensors = {0};
  fr_tensor_file file = {trial->arena, trial->file, FUZZ_FOLDER "weights", &tensors, trial->report};
  FR_TRY(index ? fr_read_index(&file, index) : fr_read_tensor_file(&file));
  FR_EACH (tensor, &tensors) {
    fuzz_touch(tensor->shape, (size_t)tensor->rank * sizeof *tensor->shape);
    fr_bytes stored = tensor->pattern.size ? tensor->pattern : tensor->data;
    fuzz_touch(stored.data, stored.size);
    if ((tensor->dtype || tensor->blocks) && tensor->data.size != fr_stored_size(tensor)) abort();
    float values[FR_LONGEST_BLOCK];
    for (size_t at = 0; tensor->blocks && at < stored.size; at += (size_t)tensor->blocks->bytes)
      tensor->blocks->decode(stored.data + at, values);
    use_as_weight(trial->arena, tensor);
  }
  return FR_OK;
}

static void close_descriptor(void *descriptor) { close(*(int *)descriptor); }

// A path that stands for the bytes until the arena is freed.
static const char *as_path(const fuzz_trial *trial) {
  int *descriptor = FR_NEW(trial->arena, int, 1);
  *descriptor = memfd_create("trial", MFD_CLOEXEC);
  fr_arena_defer(trial->arena, close_descriptor, descriptor);
  if (write(*descriptor, trial->file.data, trial->file.size) != (ssize_t)trial->file.size) abort();
  return fr_format(trial->arena, "/proc/self/fd/%d", *descriptor);
}

static void release_module(void *module) { fr_module_destroy(module); }

static fr_status make_empty_module(const fuzz_trial *trial, fr_module **empty) {
  FR_TRY(fr_module_assemble_interpreted(&(fr_module_tables){.strings = {"", 1}}, NULL, NULL, empty,
                                        trial->report));
  fr_arena_defer(trial->arena, release_module, *empty);
  return FR_OK;
}

// A file that does not serve is to be replaced, which fails in the folder of descriptors.
static fr_status read_prepared_weights(const fuzz_trial *trial) {
  fr_module *empty;
  FR_TRY(make_empty_module(trial, &empty));
  return fr_use_prepared_file(empty, as_path(trial), NULL, NULL, trial->report);
}

static fr_status read_flags(void *state) {
  const fuzz_trial *trial = state;
  static const char *const ways_to_name_a_file[] = {"@", "=+", "=*", "flagfile"};
  for (size_t i = 0; i < FR_COUNT(ways_to_name_a_file); i++)
    if (holds(trial->file, ways_to_name_a_file[i])) return FR_OK;
  fr_module *empty;
  FR_TRY(make_empty_module(trial, &empty));
  cli_request request = {trial->arena, trial->report, .command = cli_command_named("run")};
  cli_tensors tensors = {0};
  FR_TRY(cli_read_flag_file(&request, as_path(trial)));
  FR_TRY(cli_read_tensors(&request, CLI_INPUT, empty, 0, &tensors));
  FR_TRY(cli_read_tensors(&request, CLI_EXPECTED_OUTPUT, empty, 0, &tensors));
  FR_EACH (tensor, &tensors)
    if (tensor->bytes) fuzz_touch((char *)tensor->data + tensor->bytes - 1, 1);
  return FR_OK;
}

fr_status fuzz_read_tensors(const fuzz_trial *trial) {
  if (trial->file.size && trial->file.data[0] == 0x93) return read_arrays(trial);
  if (trial->file.size && trial->file.data[0] == 0x89) return read_prepared_weights(trial);
  const fr_json *index = fr_json_read(trial->arena, trial->file);
  if (index || (trial->file.size && memchr(trial->file.data, 0, trial->file.size)))
    return read_stored(trial, index);
  // A user may ask for a tensor of any size, but here that would only take time.
  return fr_read_within_budget(trial->arena, "flags", trial->file.size, read_flags, (void *)trial,
                               trial->report);
}
