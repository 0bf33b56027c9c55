// cuda_hip_calls.h: the functions of libcuda and libamdhip64 that the runtime calls. Most come in
// pairs that differ only in their names and in types of equal size. Whoever includes this defines
// the `vendor_` types, so a test can put the vendors' own in and compare each signature.
#ifndef FR_RUNTIME_CUDA_HIP_CALLS_H
#define FR_RUNTIME_CUDA_HIP_CALLS_H

// Our name, CUDA's symbol, HIP's symbol and the parameters. Each returns a vendor_result.
#define FR_PAIRED_CALLS(X)                                                                         \
  X(init, cuInit, hipInit, (unsigned))                                                             \
  X(count, cuDeviceGetCount, hipGetDeviceCount, (int *))                                           \
  X(get, cuDeviceGet, hipDeviceGet, (vendor_device *, int))                                        \
  X(get_name, cuDeviceGetName, hipDeviceGetName, (char *, int, vendor_device))                     \
  X(allocate, cuMemAlloc_v2, hipMalloc, (vendor_address *, size_t))                                \
  X(release, cuMemFree_v2, hipFree, (vendor_address))                                              \
  X(upload, cuMemcpyHtoDAsync_v2, hipMemcpyHtoDAsync,                                              \
    (vendor_address, vendor_source, size_t, vendor_stream))                                        \
  X(download, cuMemcpyDtoHAsync_v2, hipMemcpyDtoHAsync,                                            \
    (void *, vendor_address, size_t, vendor_stream))                                               \
  X(move, cuMemcpyDtoDAsync_v2, hipMemcpyDtoDAsync,                                                \
    (vendor_address, vendor_address, size_t, vendor_stream))                                       \
  X(fill, cuMemsetD8Async, hipMemsetD8Async,                                                       \
    (vendor_address, unsigned char, size_t, vendor_stream))                                        \
  X(load, cuModuleLoadDataEx, hipModuleLoadDataEx,                                                 \
    (vendor_module *, const void *, unsigned, vendor_option *, void **))                           \
  X(unload, cuModuleUnload, hipModuleUnload, (vendor_module))                                      \
  X(get_function, cuModuleGetFunction, hipModuleGetFunction,                                       \
    (vendor_function *, vendor_module, const char *))                                              \
  X(launch, cuLaunchKernel, hipModuleLaunchKernel,                                                 \
    (vendor_function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,        \
     vendor_stream, void **, void **))                                                             \
  X(create_stream, cuStreamCreate, hipStreamCreateWithFlags, (vendor_stream *, unsigned))          \
  X(destroy_stream, cuStreamDestroy_v2, hipStreamDestroy, (vendor_stream))                         \
  X(wait, cuStreamSynchronize, hipStreamSynchronize, (vendor_stream))                              \
  X(create_event, cuEventCreate, hipEventCreateWithFlags, (vendor_event *, unsigned))              \
  X(destroy_event, cuEventDestroy_v2, hipEventDestroy, (vendor_event))                             \
  X(record, cuEventRecord, hipEventRecord, (vendor_event, vendor_stream))                          \
  X(elapsed, cuEventElapsedTime, hipEventElapsedTime, (float *, vendor_event, vendor_event))

// The result, the symbol and the parameters.
#define FR_CUDA_CALLS(X)                                                                           \
  X(vendor_result, cuGetErrorName, (vendor_result, const char **))                                 \
  X(vendor_result, cuDeviceGetAttribute, (int *, vendor_device_attribute, vendor_device))          \
  X(vendor_result, cuDevicePrimaryCtxRetain, (vendor_context *, vendor_device))                    \
  X(vendor_result, cuCtxPushCurrent_v2, (vendor_context))                                          \
  X(vendor_result, cuCtxPopCurrent_v2, (vendor_context *))

#define FR_HIP_CALLS(X)                                                                            \
  X(const char *, hipGetErrorName, (vendor_result))                                                \
  X(vendor_result, hipGetLastError, (void))                                                        \
  X(vendor_result, hipGetDevice, (int *))                                                          \
  X(vendor_result, hipSetDevice, (int))                                                            \
  X(vendor_result, hipGetDeviceProperties, (vendor_properties *, int))

// Each is our name for a number, its value and CUDA's name. HIP shares the first three.
#define FR_CUDA_NUMBERS(X)                                                                         \
  X(VENDOR_OUT_OF_MEMORY, 2, CUDA_ERROR_OUT_OF_MEMORY)                                             \
  X(VENDOR_NO_DEVICE, 100, CUDA_ERROR_NO_DEVICE)                                                   \
  X(VENDOR_INVALID_DEVICE, 101, CUDA_ERROR_INVALID_DEVICE)                                         \
  X(STUB_LIBRARY, 34, CUDA_ERROR_STUB_LIBRARY)                                                     \
  X(CAPABILITY_MAJOR, 75, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)                            \
  X(CAPABILITY_MINOR, 76, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)                            \
  X(ERROR_LOG, 5, CU_JIT_ERROR_LOG_BUFFER)                                                         \
  X(ERROR_LOG_BYTES, 6, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)

// More than any release's hipDeviceProp_t, which starts with a name of HIP_NAME_BYTES.
enum { HIP_PROPERTY_BYTES = 8192, HIP_NAME_BYTES = 256 };

#ifndef FR_HAS_VENDOR_TYPES
typedef int vendor_result, vendor_device, vendor_option;
typedef int vendor_device_attribute;
typedef void *vendor_address, *vendor_stream, *vendor_event, *vendor_context;
typedef void *vendor_module, *vendor_function;
typedef const void *vendor_source;
typedef void vendor_properties;
#endif

#endif
