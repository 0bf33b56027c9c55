// tensor.h: the element types and the tensors that cross Ferrule's interface.
#ifndef FERRULE_TENSOR_H
#define FERRULE_TENSOR_H

#include <ferrule/status.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// Modules store these numbers, so they never change. Later releases may add values.
typedef enum fr_dtype {
  FR_BOOL = 1, // one byte, 0 or 1
  FR_I8 = 2,
  FR_I16 = 3,
  FR_I32 = 4,
  FR_I64 = 5,
  FR_U8 = 6,
  FR_U16 = 7,
  FR_U32 = 8,
  FR_U64 = 9,
  FR_F16 = 10,
  FR_BF16 = 11,
  FR_F32 = 12,
  FR_F64 = 13,
  // Each of these takes one byte, as in NumPy's ml_dtypes. A value of fewer than 8 bits is in the
  // low ones, and the others are ignored.
  FR_I4 = 14,
  FR_U4 = 15,
  FR_I2 = 16,
  FR_U2 = 17,
  FR_F8E4M3FN = 18,
  FR_F8E4M3FNUZ = 19,
  FR_F8E5M2 = 20,
  FR_F8E5M2FNUZ = 21,
  FR_F8E8M0FNU = 22,
  FR_F8E4M3 = 23,
  FR_F8E3M4 = 24,
  FR_F8E4M3B11FNUZ = 25,
  FR_F6E2M3FN = 26,
  FR_F6E3M2FN = 27,
  FR_F4E2M1FN = 28,
} fr_dtype;

// Modules store these numbers, so they never change. Later releases may add values.
typedef enum fr_device_kind { FR_CPU = 0, FR_CUDA = 1, FR_HIP = 2, FR_OPENCL = 3 } fr_device_kind;

// Something that runs kernels and has memory of its own: see runtime.h.
typedef struct fr_device fr_device;

// A dense, row-major array. It owns neither its shape nor its data.
// Zero every field that you do not set: later releases give meaning to the reserved ones. Its size
// never changes.
typedef struct fr_tensor {
  fr_dtype dtype;
  int32_t rank;
  const int64_t *shape;
  void *data;
  size_t bytes;            // how much memory `data` holds
  const fr_device *device; // whose memory `data` is in; NULL for the host's
  uint64_t reserved[3];
} fr_tensor;

// The short name, such as "f32", or NULL for a value that is no element type. The text is static.
FR_API const char *fr_dtype_name(fr_dtype dtype);
// Bytes per element, or 0 for a value that is no element type.
FR_API size_t fr_dtype_size(fr_dtype dtype);

#ifdef __cplusplus
}
#endif
#endif
