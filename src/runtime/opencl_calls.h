// opencl_calls.h: the part of OpenCL 1.2 that the runtime calls, so that building it needs no
// headers. A test includes this after <CL/cl.h>, and compares each signature and number.
#ifndef FR_RUNTIME_OPENCL_CALLS_H
#define FR_RUNTIME_OPENCL_CALLS_H

#include <stddef.h>
#include <stdint.h>

#ifndef FR_HAS_VENDOR_TYPES
typedef void *cl_platform_id, *cl_device_id, *cl_context, *cl_command_queue;
typedef void *cl_mem, *cl_program, *cl_kernel, *cl_event;
#endif

typedef void context_listener(const char *, const void *, size_t, void *);
typedef void build_listener(cl_program, void *);

// The result, the symbol and the parameters.
#define FR_OPENCL_CALLS(X)                                                                         \
  X(int32_t, clGetPlatformIDs, (uint32_t, cl_platform_id *, uint32_t *))                           \
  X(int32_t, clGetDeviceIDs, (cl_platform_id, uint64_t, uint32_t, cl_device_id *, uint32_t *))     \
  X(int32_t, clGetDeviceInfo, (cl_device_id, uint32_t, size_t, void *, size_t *))                  \
  X(cl_context, clCreateContext,                                                                   \
    (const intptr_t *, uint32_t, const cl_device_id *, context_listener *, void *, int32_t *))     \
  X(cl_command_queue, clCreateCommandQueue, (cl_context, cl_device_id, uint64_t, int32_t *))       \
  X(int32_t, clReleaseCommandQueue, (cl_command_queue))                                            \
  X(cl_mem, clCreateBuffer, (cl_context, uint64_t, size_t, void *, int32_t *))                     \
  X(int32_t, clReleaseMemObject, (cl_mem))                                                         \
  X(cl_program, clCreateProgramWithSource,                                                         \
    (cl_context, uint32_t, const char **, const size_t *, int32_t *))                              \
  X(int32_t, clBuildProgram,                                                                       \
    (cl_program, uint32_t, const cl_device_id *, const char *, build_listener *, void *))          \
  X(int32_t, clGetProgramBuildInfo,                                                                \
    (cl_program, cl_device_id, uint32_t, size_t, void *, size_t *))                                \
  X(int32_t, clReleaseProgram, (cl_program))                                                       \
  X(cl_kernel, clCreateKernel, (cl_program, const char *, int32_t *))                              \
  X(int32_t, clGetKernelWorkGroupInfo,                                                             \
    (cl_kernel, cl_device_id, uint32_t, size_t, void *, size_t *))                                 \
  X(int32_t, clReleaseKernel, (cl_kernel))                                                         \
  X(int32_t, clSetKernelArg, (cl_kernel, uint32_t, size_t, const void *))                          \
  X(int32_t, clEnqueueNDRangeKernel,                                                               \
    (cl_command_queue, cl_kernel, uint32_t, const size_t *, const size_t *, const size_t *,        \
     uint32_t, const cl_event *, cl_event *))                                                      \
  X(int32_t, clEnqueueWriteBuffer,                                                                 \
    (cl_command_queue, cl_mem, uint32_t, size_t, size_t, const void *, uint32_t, const cl_event *, \
     cl_event *))                                                                                  \
  X(int32_t, clEnqueueReadBuffer,                                                                  \
    (cl_command_queue, cl_mem, uint32_t, size_t, size_t, void *, uint32_t, const cl_event *,       \
     cl_event *))                                                                                  \
  X(int32_t, clEnqueueCopyBuffer,                                                                  \
    (cl_command_queue, cl_mem, cl_mem, size_t, size_t, size_t, uint32_t, const cl_event *,         \
     cl_event *))                                                                                  \
  X(int32_t, clEnqueueFillBuffer,                                                                  \
    (cl_command_queue, cl_mem, const void *, size_t, size_t, size_t, uint32_t, const cl_event *,   \
     cl_event *))                                                                                  \
  X(int32_t, clFinish, (cl_command_queue))                                                         \
  X(int32_t, clGetEventProfilingInfo, (cl_event, uint32_t, size_t, void *, size_t *))              \
  X(int32_t, clReleaseEvent, (cl_event))

// Each is a name, less its CL_, and the value.
#define FR_OPENCL_NUMBERS(X)                                                                       \
  X(MEM_OBJECT_ALLOCATION_FAILURE, -4)                                                             \
  X(OUT_OF_HOST_MEMORY, -6)                                                                        \
  X(BUILD_PROGRAM_FAILURE, -11)                                                                    \
  X(INVALID_BUFFER_SIZE, -61)                                                                      \
  X(PLATFORM_NOT_FOUND_KHR, -1001)                                                                 \
  X(DEVICE_TYPE_CPU, 1 << 1)                                                                       \
  X(DEVICE_TYPE_GPU, 1 << 2)                                                                       \
  X(DEVICE_TYPE_ACCELERATOR, 1 << 3)                                                               \
  X(DEVICE_MAX_WORK_GROUP_SIZE, 0x1004)                                                            \
  X(DEVICE_SINGLE_FP_CONFIG, 0x101B)                                                               \
  X(DEVICE_LOCAL_MEM_SIZE, 0x1023)                                                                 \
  X(DEVICE_NAME, 0x102B)                                                                           \
  X(FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, 1 << 7)                                                      \
  X(CONTEXT_PLATFORM, 0x1084)                                                                      \
  X(QUEUE_PROFILING_ENABLE, 1 << 1)                                                                \
  X(MEM_READ_WRITE, 1 << 0)                                                                        \
  X(PROGRAM_BUILD_LOG, 0x1183)                                                                     \
  X(KERNEL_LOCAL_MEM_SIZE, 0x11B2)                                                                 \
  X(PROFILING_COMMAND_START, 0x1282)                                                               \
  X(PROFILING_COMMAND_END, 0x1283)

#endif
