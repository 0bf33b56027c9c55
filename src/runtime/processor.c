// processor.c: the processor's features and floating-point modes, for each architecture.
#include "runtime/assemble.h"
#include "runtime/host.h"

static const uint64_t x86_64_features = FR_FEATURE_X86_64_V3 | FR_FEATURE_X86_64_V4 |
                                        FR_FEATURE_AVX_VNNI | FR_FEATURE_AVX512_VNNI |
                                        FR_FEATURE_AVX512_BF16;
static const uint64_t aarch64_features = FR_FEATURE_AARCH64 | FR_FEATURE_I8MM;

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
    {"AVX-512 BF16", FR_FEATURE_AVX512_BF16, 7 + SUBLEAF, EAX, bit_AVX512BF16, SAVES_ZMM},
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
  if (features & aarch64_features) return "AArch64";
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
#elif defined(__aarch64__)
#include <sys/auxv.h>

static const char *missing_instruction_set(uint64_t features) {
  if (features & x86_64_features) return "x86-64";
  if ((features & FR_FEATURE_AARCH64) && !(getauxval(AT_HWCAP) & HWCAP_ASIMD)) return "NEON";
  if ((features & FR_FEATURE_I8MM) && !(getauxval(AT_HWCAP2) & HWCAP2_I8MM)) return "I8MM";
  return NULL;
}

static void write_mode(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode)); }

// The standard mode is the one with every bit of FPCR clear.
uint32_t fr_host_set_float_mode(void) {
  uint64_t mode;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  if (mode) write_mode(0);
  return (uint32_t)mode;
}

void fr_host_restore_float_mode(uint32_t mode) {
  if (mode) write_mode(mode);
}
#else
#error "Ferrule runs on x86-64 and AArch64"
#endif

const char *fr_host_missing_feature(uint64_t features) {
  if (features & ~(x86_64_features | aarch64_features))
    return "a feature that this release does not know";
  return missing_instruction_set(features);
}

uint64_t fr_host_features(void) {
  uint64_t features = 0;
  for (uint64_t feature = 1; feature; feature <<= 1)
    if (!fr_host_missing_feature(feature)) features |= feature;
  return features;
}
