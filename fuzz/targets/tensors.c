// tensors.c: a file of tensors goes to the reader that its content calls for. Text is
// read as a flag file, with the tensors that its flags spell out.
#include "fuzz/targets/targets.h"

#include "base/budget.h"
#include "cli/arguments.h"
#include "cli/tensors.h"
#include "runtime/assemble.h"
#include "tensorio/npy.h"
#include "tensorio/stored.h"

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

static fr_status read_stored(const fuzz_trial *trial) {
  fr_stored_tensors tensors = {0};
  FR_TRY(fr_read_tensor_file(
      &(fr_tensor_file){trial->arena, trial->file, "weights", &tensors, trial->report}));
  FR_EACH (tensor, &tensors) {
    fuzz_touch(tensor->shape, (size_t)tensor->rank * sizeof *tensor->shape);
    fr_bytes stored = tensor->pattern.size ? tensor->pattern : tensor->data;
    fuzz_touch(stored.data, stored.size);
    if ((tensor->dtype || tensor->blocks) && tensor->data.size != fr_stored_size(tensor)) abort();
    float values[FR_LONGEST_BLOCK];
    for (size_t at = 0; tensor->blocks && at < stored.size; at += (size_t)tensor->blocks->bytes)
      tensor->blocks->decode(stored.data + at, values);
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

static fr_status read_flags(void *state) {
  const fuzz_trial *trial = state;
  static const char *const ways_to_name_a_file[] = {"@", "=+", "=*", "flagfile"};
  for (size_t i = 0; i < FR_COUNT(ways_to_name_a_file); i++)
    if (holds(trial->file, ways_to_name_a_file[i])) return FR_OK;
  fr_module *empty;
  FR_TRY(fr_module_assemble_interpreted(&(fr_module_tables){.strings = {"", 1}}, NULL, NULL, &empty,
                                        trial->report));
  fr_arena_defer(trial->arena, release_module, empty);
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
  if (trial->file.size && memchr(trial->file.data, 0, trial->file.size)) return read_stored(trial);
  // A user may ask for a tensor of any size, but here that would only take time.
  return fr_read_within_budget(trial->arena, "flags", trial->file.size, read_flags, (void *)trial,
                               trial->report);
}
