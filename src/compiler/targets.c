// targets.c: targets by name and by the features of this processor.
#include "compiler/targets.h"

#include "base/report.h"
#include "base/text.h"
#include "machine/gpu.h"
#include "runtime/assemble.h"

#include <ferrule/compiler.h>
#include <string.h>

// The extensions of every target, the most able first.
static const unsigned best_first[] = {FR_AVX512 | FR_VNNI | FR_BF16_DOT,
                                      FR_AVX512 | FR_VNNI,
                                      FR_AVX512,
                                      FR_VNNI,
                                      0,
                                      FR_NEON | FR_I8MM,
                                      FR_NEON};

static uint64_t features_of(unsigned extensions) {
  if (extensions & FR_NEON)
    return FR_FEATURE_AARCH64 | (extensions & FR_I8MM ? FR_FEATURE_I8MM : 0);
  uint64_t vnni = extensions & FR_AVX512 ? FR_FEATURE_AVX512_VNNI : FR_FEATURE_AVX_VNNI;
  return FR_FEATURE_X86_64_V3 | (extensions & FR_AVX512 ? FR_FEATURE_X86_64_V4 : 0) |
         (extensions & FR_VNNI ? vnni : 0) |
         (extensions & FR_BF16_DOT ? FR_FEATURE_AVX512_BF16 : 0);
}

uint64_t fr_features_of(const fr_machine *machine) { return features_of(machine->extensions); }

fr_machine fr_this_machine(void) {
  uint64_t lacking = ~fr_host_features();
  for (size_t i = 0; i < FR_COUNT(best_first); i++)
    if (!(features_of(best_first[i]) & lacking)) return fr_host_machine(best_first[i]);
  return fr_host_machine(0);
}

fr_machine fr_plainest_machine(fr_machine like) {
  size_t plainest = 0;
  while (fr_machine_at(plainest)->extensions != (like.extensions & FR_NEON)) plainest++;
  return *fr_machine_at(plainest);
}

fr_machine fr_preparing_machine(const fr_machine *target) {
  fr_machine machine = fr_plainest_machine(*target);
  machine.extensions = fr_this_machine().extensions & FR_NEON;
  return machine;
}

fr_machine fr_controlling_machine(const fr_machine *target) {
  return target->gpu ? fr_preparing_machine(target) : *target;
}

// The best first, for each kind of device. After "opencl:" comes the GPU whose schedules it runs.
static const char *const gpu_targets[] = {"gfx942",         "gfx1100",      "sm_90",
                                          "sm_80",          "opencl",       "opencl:gfx942",
                                          "opencl:gfx1100", "opencl:sm_90", "opencl:sm_80"};

static fr_machine gpu_target(const char *name) {
  const char *colon = strchr(name, ':');
  fr_machine machine = fr_gpu_machine(fr_gpu_named(colon ? colon + 1 : name));
  machine.name = name;
  machine.is_opencl = colon || machine.gpu->vendor == FR_ANY_VENDOR;
  return machine;
}

const char *fr_target_name(size_t index) {
  size_t processors = 0;
  while (fr_machine_at(processors)) processors++;
  if (index <= processors) return index ? fr_machine_at(index - 1)->name : "host";
  index -= 1 + processors;
  return index < FR_COUNT(gpu_targets) ? gpu_targets[index] : NULL;
}

static fr_status refuse(fr_arena *arena, const char *name, fr_report *report) {
  static const char *const other_processors[] = {"x86-64", "aarch64", "gfx", "sm_", "opencl"};
  bool is_real = false;
  for (size_t i = 0; i < FR_COUNT(other_processors); i++)
    is_real |= strncmp(name, other_processors[i], strlen(other_processors[i])) == 0;
  fr_text known = {.arena = arena};
  for (size_t i = 0; fr_target_name(i); i++)
    fr_print(&known, "%s%s", i ? ", " : "", fr_target_name(i));
  return fr_fail(report, is_real ? FR_UNSUPPORTED : FR_INVALID, "",
                 "target '%s' is %s\n  hint: the targets are %s", name,
                 is_real ? "not supported" : "unknown", fr_text_string(&known));
}

static bool find_target(const char *name, fr_machine *machine) {
  for (size_t i = 0; fr_target_name(i); i++) {
    if (strcmp(fr_target_name(i), name) != 0) continue;
    *machine = i == 0                 ? fr_this_machine()
               : fr_machine_at(i - 1) ? *fr_machine_at(i - 1)
                                      : gpu_target(fr_target_name(i));
    return true;
  }
  return false;
}

static size_t rank_of(const fr_machine *machine) {
  size_t rank = 0;
  if (machine->gpu) {
    while (rank < FR_COUNT(gpu_targets) && gpu_targets[rank] != machine->name) rank++;
    return FR_COUNT(best_first) + 1 + rank;
  }
  while (rank < FR_COUNT(best_first) && best_first[rank] != machine->extensions) rank++;
  return rank;
}

// A second target with the same instructions would never be picked, and is left out.
static bool add_target(fr_targets *targets, const fr_machine *machine) {
  int at = 0;
  for (; at < targets->count && rank_of(&targets->items[at]) <= rank_of(machine); at++)
    if (rank_of(&targets->items[at]) == rank_of(machine)) return true;
  if (targets->count == FR_MOST_VARIANTS) return false;
  for (int i = targets->count++; i > at; i--) targets->items[i] = targets->items[i - 1];
  targets->items[at] = *machine;
  return true;
}

fr_status fr_parse_targets(fr_arena *arena, const char *list, fr_targets *targets,
                           fr_report *report) {
  fr_targets found = {0};
  for (char *rest = fr_format(arena, "%s", list); rest;) {
    const char *name = strsep(&rest, ",");
    fr_machine machine;
    if (!find_target(name, &machine)) return refuse(arena, name, report);
    if (!add_target(&found, &machine))
      return fr_fail(report, FR_UNSUPPORTED, "", "a module holds at most %d targets",
                     FR_MOST_VARIANTS);
  }
  *targets = found;
  return FR_OK;
}
