// mock_gpu.h: what a test can set and see in the stand-ins for libcuda and libamdhip64.
#ifndef FR_TESTS_MOCK_GPU_H
#define FR_TESTS_MOCK_GPU_H

// A kernel with such a name is an fr_kernel_code of this process: its address, and how many
// arguments it has. Any other kernel does nothing, unless it is interpreted.
#define MOCK_KERNEL_NAME "cpu %llx %u"

// The library exports one, as `mock_gpu`.
typedef struct {
  int fail_in, fail_with; // the call that counts `fail_in` down to 0 returns that error
  int objects;            // allocations, streams, events and modules that are alive
  int allocations, loads, waits, launches;
  int misuses;     // calls that break a rule of the real driver; each is printed
  int entered;     // threads whose current device or context has been changed and not restored
  int last_device; // of a launch
  void *last_stream;
} mock_gpu_state;

#endif
