// host.c: the processor's features and modes, and how much of the machine this process may use.
#include "runtime/host.h"

#include "base/integer.h"
#include "runtime/assemble.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static const uint64_t known_features =
    FR_FEATURE_X86_64_V3 | FR_FEATURE_X86_64_V4 | FR_FEATURE_AVX_VNNI | FR_FEATURE_AVX512_VNNI;

#if defined(__x86_64__)
#include <cpuid.h>
#include <xmmintrin.h>

enum { EAX, EBX, ECX, EDX };
enum { SUBLEAF = 1 << 16 };                  // added to a leaf, asks for its second page
enum { SAVES_YMM = 0x06, SAVES_ZMM = 0xe6 }; // bits of XCR0

typedef struct {
  char name[16];
  uint32_t feature;
  uint32_t leaf, word, bit; // where CPUID tells of it
  uint32_t saved_state;     // the registers that the system must save
} instruction_set;

static const instruction_set instruction_sets[] = {
    {"AVX", FR_FEATURE_X86_64_V3, 1, ECX, bit_AVX, SAVES_YMM},
    {"AVX2", FR_FEATURE_X86_64_V3, 7, EBX, bit_AVX2, SAVES_YMM},
    {"FMA", FR_FEATURE_X86_64_V3, 1, ECX, bit_FMA, SAVES_YMM},
    {"F16C", FR_FEATURE_X86_64_V3, 1, ECX, bit_F16C, SAVES_YMM},
    {"BMI1", FR_FEATURE_X86_64_V3, 7, EBX, bit_BMI, 0},
    {"BMI2", FR_FEATURE_X86_64_V3, 7, EBX, bit_BMI2, 0},
    {"LZCNT", FR_FEATURE_X86_64_V3, 0x80000001, ECX, bit_LZCNT, 0},
    {"MOVBE", FR_FEATURE_X86_64_V3, 1, ECX, bit_MOVBE, 0},
    {"AVX-512 F", FR_FEATURE_X86_64_V4, 7, EBX, bit_AVX512F, SAVES_ZMM},
    {"AVX-512 BW", FR_FEATURE_X86_64_V4, 7, EBX, bit_AVX512BW, SAVES_ZMM},
    {"AVX-512 CD", FR_FEATURE_X86_64_V4, 7, EBX, bit_AVX512CD, SAVES_ZMM},
    {"AVX-512 DQ", FR_FEATURE_X86_64_V4, 7, EBX, bit_AVX512DQ, SAVES_ZMM},
    {"AVX-512 VL", FR_FEATURE_X86_64_V4, 7, EBX, bit_AVX512VL, SAVES_ZMM},
    {"AVX-VNNI", FR_FEATURE_AVX_VNNI, 7 + SUBLEAF, EAX, bit_AVXVNNI, SAVES_YMM},
    {"AVX-512 VNNI", FR_FEATURE_AVX512_VNNI, 7, ECX, bit_AVX512VNNI, SAVES_ZMM},
};

static uint32_t cpuid_word(uint32_t leaf, uint32_t word) {
  unsigned words[4] = {0};
  __get_cpuid_count(leaf & ~(uint32_t)SUBLEAF, (leaf & SUBLEAF) != 0, &words[EAX], &words[EBX],
                    &words[ECX], &words[EDX]);
  return words[word];
}

static uint32_t saved_state(void) {
  if (!(cpuid_word(1, ECX) & bit_OSXSAVE)) return 0;
  uint32_t low, high;
  __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
}

static const char *missing_instruction_set(uint64_t features) {
  uint32_t saved = saved_state();
  for (size_t i = 0; i < FR_COUNT(instruction_sets); i++) {
    const instruction_set *set = &instruction_sets[i];
    if (!(features & set->feature)) continue;
    if (!(cpuid_word(set->leaf, set->word) & set->bit) || (set->saved_state & ~saved))
      return set->name;
  }
  return NULL;
}

enum { STANDARD_MODE = 0x1f80, EXCEPTION_FLAGS = 0x3f }; // of MXCSR

uint32_t fr_host_set_float_mode(void) {
  uint32_t mode = _mm_getcsr();
  if ((mode & ~EXCEPTION_FLAGS) != STANDARD_MODE) _mm_setcsr(STANDARD_MODE);
  return mode;
}

void fr_host_restore_float_mode(uint32_t mode) {
  if ((mode & ~EXCEPTION_FLAGS) != STANDARD_MODE) _mm_setcsr(mode);
}
#else
static const char *missing_instruction_set(uint64_t features) { return features ? "x86-64" : NULL; }
uint32_t fr_host_set_float_mode(void) { return 0; }
void fr_host_restore_float_mode(uint32_t mode) { (void)mode; }
#endif

const char *fr_host_missing_feature(uint64_t features) {
  if (features & ~known_features) return "a feature that this release does not know";
  return missing_instruction_set(features);
}

uint64_t fr_host_features(void) {
  uint64_t features = 0;
  for (uint64_t feature = 1; feature <= known_features; feature <<= 1)
    if (!fr_host_missing_feature(feature)) features |= feature;
  return features;
}

int64_t fr_host_nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

// Number `index` on the first line of a cgroup's file, or 0.
static int64_t cgroup_number(const char *mount, const char *group, const char *name, int index) {
  char path[PATH_MAX], line[64];
  if (snprintf(path, sizeof path, "%s%s/%s", mount, group, name) >= (int)sizeof path) return 0;
  FILE *file = fopen(path, "re");
  if (!file) return 0;
  char *next = fgets(line, sizeof line, file);
  (void)fclose(file);
  int64_t number = 0;
  for (int i = 0; next && i <= index; i++) number = strtoll(next, &next, 10);
  return number;
}

// The processors that one cgroup's quota is worth, under version 2 or version 1.
static int64_t cgroup_processors(const char *group) {
  int64_t quota = cgroup_number("/sys/fs/cgroup", group, "cpu.max", 0);
  int64_t period = cgroup_number("/sys/fs/cgroup", group, "cpu.max", 1);
  if (quota <= 0) {
    quota = cgroup_number("/sys/fs/cgroup/cpu", group, "cpu.cfs_quota_us", 0);
    period = cgroup_number("/sys/fs/cgroup/cpu", group, "cpu.cfs_period_us", 0);
  }
  return quota > 0 && period > 0 ? fr_ceil_div(quota, period) : INT_MAX;
}

// The group in a line "id:controllers:group" if its controllers rule processor time, or NULL.
static char *processor_group(char *line) {
  strsep(&line, ":");
  char *controllers = strsep(&line, ":");
  if (!line) return NULL;
  bool rules = *controllers == '\0'; // version 2 lists none
  while (controllers && !rules) rules = strcmp(strsep(&controllers, ","), "cpu") == 0;
  return rules ? strsep(&line, "\n") : NULL;
}

// The tightest quota of this process's cgroup and those above it.
static int64_t quota_processors(void) {
  int64_t least = INT_MAX;
  FILE *file = fopen("/proc/self/cgroup", "re");
  if (!file) return least;
  for (char line[PATH_MAX]; fgets(line, sizeof line, file);) {
    char *group = processor_group(line);
    for (char *slash = group; slash;) {
      least = fr_min64(least, cgroup_processors(group));
      slash = strrchr(group, '/');
      if (slash) *slash = '\0';
    }
  }
  (void)fclose(file);
  return least;
}

int fr_host_threads(void) {
  cpu_set_t allowed;
  int64_t processors = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                           ? CPU_COUNT(&allowed)
                           : sysconf(_SC_NPROCESSORS_ONLN);
  return (int)fr_max64(1, fr_min64(processors, quota_processors()));
}
