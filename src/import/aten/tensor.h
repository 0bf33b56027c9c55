// tensor.h: which tensors share a storage, and where in it each one's elements lie.
// A storage holds one value of the graph. A write through any tensor gives it a new value, and the
// others read that through their own index maps, so the graph itself stays pure.
#ifndef FR_IMPORT_ATEN_TENSOR_H
#define FR_IMPORT_ATEN_TENSOR_H

#include "import/aten/aten.h"
#include "ops/complex.h"

// Reads the bits along the last axis of x in another way, and gives them this type.
typedef fr_value fr_aten_translation(fr_builder *b, fr_value x, fr_dtype dtype);

// Two windows onto the same memory that read it differently, and so have a storage each.
typedef struct {
  fr_aten_tensor *own, *other;
  fr_aten_translation *translate;
} fr_aten_twins;

typedef struct {
  fr_value elements;       // in memory's order, which is this value's row-major one
  const fr_region *region; // where it was made, and where alone it may be written
  int writes;
  FR_VEC(fr_aten_twins) twins; // which a write is passed on to
  bool is_being_written;
  bool is_conjugated; // it is the twin that conj() made
} fr_aten_storage;

struct fr_aten_tensor {
  fr_aten_storage *storage;
  fr_shape shape;
  fr_expr address; // of each element in the storage, as a formula of its index
  bool is_view;
  fr_value value; // the elements, as they were after `writes` writes to the storage
  int writes;
  fr_value scale, zero_point; // both broadcast to the shape; NULL unless it is quantised
  // Of a complex tensor, whose own address is that of its real part. NULL for any other.
  fr_aten_tensor *parts[2];
  fr_aten_tensor *first_window; // if not NULL, what it was before an op such as t_
  bool is_number;               // a complex number of Python's, which promotes as a float does
};

// Whether it is 1, or like the size of x[:1] fails to be so only if x is empty.
bool fr_aten_is_at_most_1(fr_expr size);

// Axes from the outermost in memory to the innermost.
typedef struct {
  int axis[FR_MAX_RANK];
} fr_aten_order;

// An axis whose stride is 0 keeps its place.
fr_aten_order fr_aten_order_by(const int64_t *strides, int rank);
fr_aten_order fr_aten_order_of(const fr_aten_tensor *tensor);
// Lays a tensor out densely in that order. Only for one that nothing shares a storage with yet.
void fr_aten_lay_out(fr_builder *b, fr_aten_tensor *tensor, const fr_aten_order *order);
bool fr_aten_is_dense_in(fr_builder *b, const fr_aten_tensor *tensor, const fr_aten_order *order);
// NULL if it is not the same for every step, and 0 for an axis of size 1.
fr_expr fr_aten_stride_of(const fr_aten_tensor *tensor, int axis);
// Whether a step along each axis moves the address by a fixed stride.
bool fr_aten_is_strided(const fr_aten_tensor *tensor);
fr_expr fr_aten_offset_of(fr_builder *b, const fr_aten_tensor *tensor);

// A value of the tensor's shape that nothing simplifies, so that views of it keep their whole maps.
fr_value fr_aten_stand_in(fr_builder *b, const fr_aten_tensor *tensor);
// The tensor that is to `base` as `view` is to base's stand-in.
fr_aten_value fr_aten_view(fr_builder *b, fr_aten_tensor *base, fr_value view);
// A tensor at these addresses in base's storage.
fr_aten_value fr_aten_view_at(fr_builder *b, const fr_aten_tensor *base, const fr_shape *shape,
                              fr_expr address);

// A view whose elements are the translation of base's, which must also translate back.
fr_aten_value fr_aten_twin(fr_builder *b, fr_aten_tensor *base, fr_aten_translation *translate,
                           fr_dtype dtype);

// A contiguous copy.
fr_aten_value fr_aten_clone(fr_builder *b, fr_aten_tensor *tensor);
// A tensor at the same addresses in a copy of the whole storage.
fr_aten_value fr_aten_clone_storage(fr_builder *b, const fr_aten_tensor *tensor);

// `x` is cast to the tensor's type and broadcast to its shape.
void fr_aten_write(fr_builder *b, fr_aten_tensor *tensor, fr_value x);

// ---- Complex tensors. The functions above take only their parts, but for fr_aten_clone.

static inline bool fr_aten_is_complex(fr_aten_value value) {
  return value.kind == FR_ATEN_TENSOR && value.tensor->parts[0];
}
// A view of the real (0) or imaginary (1) part.
fr_aten_value fr_aten_part(fr_builder *b, const fr_aten_tensor *tensor, int part);
// It shares their storage if they interleave there.
fr_aten_value fr_aten_join_parts(fr_builder *b, fr_aten_value re, fr_aten_value im);
fr_aten_value fr_aten_new_complex(fr_builder *b, fr_complex z);
// A view, as in PyTorch.
fr_aten_value fr_aten_conjugate(fr_builder *b, fr_aten_value z);
// A real value has an imaginary part of zeros.
fr_complex fr_aten_read_complex(fr_builder *b, fr_aten_value value);
// As fr_aten_write, to a real or complex tensor.
void fr_aten_assign(fr_builder *b, fr_aten_value target, fr_aten_value source);

#endif
