// host.h: what the runtime asks of the processor and the system that it runs on.
#ifndef FR_RUNTIME_HOST_H
#define FR_RUNTIME_HOST_H

#include <stdint.h>

// The name of an instruction set that the FR_FEATURE_* bits call for and this machine lacks, or
// NULL if it has them all.
const char *fr_host_missing_feature(uint64_t features);

// A monotonic clock.
int64_t fr_host_nanoseconds(void);

// Generated code needs rounding to nearest, subnormals and no traps, whatever the program around it
// has chosen. This sets them for the thread, and returns what to restore.
uint32_t fr_host_set_float_mode(void);
void fr_host_restore_float_mode(uint32_t mode);

// Tells the processor that this thread is only waiting.
static inline void fr_host_pause(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#else
  __asm__ volatile("isb"); // most cores pass over `yield` without waiting
#endif
}

#endif
