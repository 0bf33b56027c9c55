// complex.c: most ops on complex tensors need no formula of their own. One that is linear in its
// data runs its row once on each part, and a product runs it once for each choice of parts.
#include "import/aten/complex.h"

#include "import/arguments.h"
#include "import/aten/arguments.h"
#include "import/aten/types.h"
#include "ops/arithmetic.h"
#include "ops/complex.h"

#include <string.h>

enum { MOST_COMPLEX_FACTORS = 6 };

typedef struct rule {
  const char *names; // it serves the rows that have one of these
  fr_aten_value (*run)(fr_aten_op *op, const struct rule *rule);
  const char *data; // the arguments that may be complex, as "self|other"
  const char *like; // if not NULL, the argument whose type the result has, unless a dtype is given
  fr_complex (*unary)(fr_builder *b, fr_complex z);
  fr_complex (*binary)(fr_builder *b, fr_complex z, fr_complex w);
  fr_value (*measure)(fr_builder *b, fr_complex z);
  fr_op op;
} rule;

static int count_complex(fr_aten_value value) {
  int count = fr_aten_is_complex(value);
  for (int i = 0; value.kind == FR_ATEN_LIST && i < value.count; i++)
    count += count_complex(value.items[i]);
  return count;
}

// The type of the parts of the complex type that the op asks for, or 0.
static fr_dtype asked_part(const fr_aten_op *op) {
  fr_aten_value dtype = fr_arg(op, "dtype");
  bool is_known = dtype.kind == FR_ATEN_INT && fr_is_constant(dtype.integer);
  return fr_aten_part_dtype(is_known ? dtype.integer->constant : -1);
}

static int complex_argument_count(const fr_aten_op *op) {
  int count = 0;
  FR_EACH (argument, &op->arguments) count += count_complex(argument->value);
  return count;
}

bool fr_aten_involves_complex(const fr_aten_op *op) {
  return complex_argument_count(op) > 0 || asked_part(op);
}

// ---- The op on one part

// Which part to take of each complex value in turn.
typedef struct {
  bool is_imaginary; // of all data, so real data reads as zeros
  unsigned parts;    // otherwise, a bit for each
} choice;

static fr_aten_value zeros_like(fr_builder *b, fr_aten_value value) {
  if (value.kind == FR_ATEN_FLOAT) return fr_aten_float(0);
  if (value.kind == FR_ATEN_INT || value.kind == FR_ATEN_BOOL) value.integer = fr_size(b, 0);
  if (value.kind != FR_ATEN_TENSOR) return value;
  fr_value zero = fr_integer(b, value.tensor->storage->elements->dtype, 0);
  return fr_aten_new_tensor(b, fr_broadcast(b, zero, &value.tensor->shape));
}

static fr_aten_value choose_part(fr_builder *b, choice *which, fr_aten_value value) {
  if (value.kind == FR_ATEN_LIST) {
    fr_aten_value *items = FR_NEW(b->arena, fr_aten_value, value.count);
    for (int i = 0; i < value.count; i++) items[i] = choose_part(b, which, value.items[i]);
    return fr_aten_list(items, value.count);
  }
  if (!fr_aten_is_complex(value)) return which->is_imaginary ? zeros_like(b, value) : value;
  fr_aten_value part = fr_aten_part(b, value.tensor, which->is_imaginary || which->parts % 2);
  which->parts /= 2;
  return value.tensor->is_number ? fr_aten_item(b, fr_aten_read(b, part)) : part;
}

static fr_aten_op on_part(const fr_aten_op *op, const rule *how, choice which) {
  fr_builder *b = op->b;
  fr_aten_op part = {.b = b, .row = op->row, .seen = op->seen};
  FR_EACH (argument, &op->arguments) {
    fr_aten_binding binding = *argument;
    if (fr_find_choice(binding.name, how->data) >= 0)
      binding.value = choose_part(b, &which, binding.value);
    if (count_complex(binding.value))
      fr_reject(b, FR_UNSUPPORTED, "'%s' cannot be complex", binding.name);
    if (strcmp(binding.name, "dtype") == 0 && asked_part(op))
      binding.value = fr_aten_int(fr_size(b, fr_aten_dtype_number(asked_part(op))));
    FR_PUSH(b->arena, &part.arguments, binding);
  }
  return part;
}

static fr_aten_value run_on_part(const fr_aten_op *op, const rule *how, choice which) {
  fr_aten_op part = on_part(op, how, which);
  return op->b->status == FR_OK ? fr_aten_run_row(&part) : fr_aten_list(NULL, 0);
}

static fr_value read_first(fr_builder *b, fr_aten_value results) {
  return results.count > 0 ? fr_aten_read(b, results.items[0]) : b->poison;
}

static fr_aten_value only(fr_builder *b, fr_aten_value result) {
  return fr_aten_list(FR_COPY(b->arena, fr_aten_value, &result, 1), 1);
}

// ---- Rules

static bool gives_complex(const fr_aten_op *op, const rule *how) {
  if (fr_has_arg(op, "dtype")) return asked_part(op);
  return !how->like || fr_aten_is_complex(fr_arg(op, how->like));
}

// f(re + i im) = f(re) + i f(im)
static fr_aten_value linear(fr_aten_op *op, const rule *how) {
  fr_builder *b = op->b;
  fr_aten_value re = run_on_part(op, how, (choice){0});
  if (re.count == 0 || re.items->kind != FR_ATEN_TENSOR) return re;
  bool is_bool = re.items->tensor->storage->elements->dtype == FR_BOOL;
  if (!is_bool && !gives_complex(op, how)) return re;
  fr_aten_value im = run_on_part(op, how, (choice){.is_imaginary = true});
  if (is_bool) {
    fr_value either = read_first(b, re);
    return only(b, fr_aten_new_tensor(b, fr_or(b, either, read_first(b, im))));
  }
  fr_aten_value *results = FR_NEW(b->arena, fr_aten_value, re.count);
  for (int i = 0; i < re.count && b->status == FR_OK; i++)
    results[i] = fr_aten_join_parts(b, re.items[i], im.items[i]);
  return fr_aten_list(results, re.count);
}

static fr_aten_value linear_then_conjugate(fr_aten_op *op, const rule *how) {
  fr_aten_value results = linear(op, how);
  if (op->b->status != FR_OK) return results;
  return only(op->b, fr_aten_conjugate(op->b, results.items[0]));
}

// The op makes real numbers, whatever their type.
static fr_aten_value real_valued(fr_aten_op *op, const rule *how) {
  fr_builder *b = op->b;
  fr_aten_value re = run_on_part(op, how, (choice){0});
  if (b->status != FR_OK || !gives_complex(op, how)) return re;
  return only(b, fr_aten_new_complex(b, fr_aten_read_complex(b, re.items[0])));
}

// The op is linear in each of its data. A term with k imaginary factors counts i^k times.
static fr_aten_value product(fr_aten_op *op, const rule *how) {
  fr_builder *b = op->b;
  int factors = complex_argument_count(op);
  if (factors > MOST_COMPLEX_FACTORS) fr_reject(b, FR_UNSUPPORTED, "too many factors are complex");
  fr_value sums[2] = {0};
  for (unsigned parts = 0; b->status == FR_OK && parts < 1U << factors; parts++) {
    fr_value term = read_first(b, run_on_part(op, how, (choice){.parts = parts}));
    int k = __builtin_popcount(parts);
    sums[k % 2] = sums[k % 2] ? fr_binary(b, k & 2 ? FR_SUB : FR_ADD, sums[k % 2], term) : term;
  }
  if (!sums[1]) return fr_aten_list(NULL, 0);
  return only(b, fr_aten_new_complex(b, (fr_complex){sums[0], sums[1]}));
}

// The row's answers for the two parts are combined.
static fr_aten_value test(fr_aten_op *op, const rule *how) {
  fr_builder *b = op->b;
  fr_value re = read_first(b, run_on_part(op, how, (choice){0}));
  fr_value im = read_first(b, run_on_part(op, how, (choice){.is_imaginary = true}));
  return only(b, fr_aten_new_tensor(b, fr_binary(b, how->op, re, im)));
}

static fr_aten_value formula(fr_aten_op *op, const rule *how) {
  fr_builder *b = op->b;
  fr_aten_op re = on_part(op, how, (choice){0});
  fr_aten_op im = on_part(op, how, (choice){.is_imaginary = true});
  fr_aten_promote(&re);
  fr_aten_promote(&im);
  if (b->status != FR_OK) return fr_aten_list(NULL, 0);
  fr_complex z = {fr_self(&re), fr_self(&im)};
  if (how->measure) return only(b, fr_aten_new_tensor(b, fr_cast(b, how->measure(b, z), re.dtype)));
  z = how->unary ? how->unary(b, z)
                 : how->binary(b, z, (fr_complex){fr_arg_at(&re, 1), fr_arg_at(&im, 1)});
  z.re = fr_cast(b, z.re, re.dtype);
  z.im = fr_cast(b, z.im, re.dtype);
  return only(b, fr_aten_new_complex(b, z));
}

static fr_aten_value quotient(fr_aten_op *op, const rule *how) {
  return fr_aten_is_complex(fr_arg(op, "other")) ? formula(op, how)
                                                 : linear(op, &(rule){.data = "self"});
}

// The op sees only the sizes of its elements.
static fr_aten_value norm(fr_aten_op *op, const rule *how) {
  fr_builder *b = op->b;
  fr_aten_binding *self = op->arguments.items;
  self->value = fr_aten_new_tensor(b, fr_complex_abs(b, fr_aten_read_complex(b, self->value)));
  return run_on_part(op, how, (choice){0});
}

static fr_aten_value refuse(fr_aten_op *op, const rule *how) {
  (void)how;
  fr_reject(op->b, FR_UNSUPPORTED, "it is not supported for complex numbers");
  return fr_aten_list(NULL, 0);
}

static fr_complex reciprocal_root(fr_builder *b, fr_complex z) {
  return fr_complex_reciprocal(b, fr_complex_sqrt(b, z));
}

#define SELF .data = "self"
#define TWO .data = "self|other"

static const rule rules[] = {
    {"add.Tensor sub.Tensor rsub.Tensor neg where.self", linear, TWO},
    {"sum sum.dim_IntList mean mean.dim cumsum trace sum_to_size repeat flip flipud fliplr roll "
     "rot90 fft_fftshift fft_ifftshift tril triu diag diagflat diag_embed pixel_shuffle "
     "pixel_unshuffle index.Tensor index_select gather take take_along_dim masked_select "
     "repeat_interleave.self_int reflection_pad1d replication_pad1d _pad_circular im2col col2im "
     "size size.int dim numel",
     linear, SELF},
    {"embedding", linear, .data = "weight"},
    {"_assert_tensor_metadata prims.convert_element_type", linear, .data = "a"},
    {"cat stack vstack hstack dstack column_stack block_diag", linear, .data = "tensors"},
    {"diff", linear, .data = "self|prepend|append"},
    {"pad constant_pad_nd masked_fill.Scalar index_put _index_put_impl scatter.src scatter_add "
     "index_copy index_add index_fill.int_Scalar masked_scatter copy",
     linear, .data = "self|value|values|src|source", .like = "self"},
    {"zeros empty.memory_format full scalar_tensor", linear, .data = "fill_value|s"},
    {"clone _to_copy contiguous to.dtype to.device to.dtype_layout chalf zero zeros_like new_zeros "
     "full_like new_full fill.Scalar",
     linear, .data = "self|fill_value", .like = "self"},
    {"to.other type_as", linear, TWO, .like = "other"},
    {"ones ones_like new_ones eye eye.m", real_valued, SELF},
    {"mH matrix_H", linear_then_conjugate, SELF},
    {"as_strided resize resize_as", refuse, SELF},

    {"mul.Tensor mm outer inner tensordot kron einsum", product, .data = "self|other|vec2|tensors"},
    {"div.Tensor", quotient, TWO, .binary = fr_complex_quotient},
    {"pow.Tensor_Tensor pow.Tensor_Scalar", formula, .data = "self|exponent",
     .binary = fr_complex_power},
    {"square", formula, SELF, .unary = fr_complex_square},
    {"reciprocal", formula, SELF, .unary = fr_complex_reciprocal},
    {"sgn", formula, SELF, .unary = fr_complex_sign},
    {"sqrt", formula, SELF, .unary = fr_complex_sqrt},
    {"rsqrt", formula, SELF, .unary = reciprocal_root},
    {"exp", formula, SELF, .unary = fr_complex_exp},
    {"log", formula, SELF, .unary = fr_complex_log},
    {"sin", formula, SELF, .unary = fr_complex_sin},
    {"cos", formula, SELF, .unary = fr_complex_cos},
    {"abs", formula, SELF, .measure = fr_complex_abs},
    {"angle", formula, SELF, .measure = fr_complex_angle},
    {"linalg_vector_norm linalg_norm", norm, SELF},
    {"eq.Tensor isfinite", test, TWO, .op = FR_AND},
    {"ne.Tensor isnan isinf", test, TWO, .op = FR_OR},
};

fr_aten_value fr_aten_run_on_complex(fr_aten_op *op) {
  for (size_t i = 0; i < FR_COUNT(rules); i++)
    if (fr_aten_row_serves(op->row, rules[i].names)) return rules[i].run(op, &rules[i]);
  if (op->row->aliasing == FR_ATEN_FRESH) return refuse(op, NULL);
  return linear(op, &(rule){.data = "self|a|A|other", .like = op->arguments.items[0].name});
}

// ---- Between real and complex

static bool has_complex_self(fr_builder *b, const fr_aten_op *op) {
  if (!fr_aten_is_complex(fr_arg(op, "self")))
    fr_reject(b, FR_INVALID, "the tensor is not complex");
  return b->status == FR_OK;
}

// The variant says whether it is the imaginary one.
static fr_value part_of(fr_builder *b, fr_aten_op *op) {
  fr_aten_value self = fr_arg(op, "self");
  if (!op->row->variant && !fr_aten_is_complex(self)) return fr_aten_return(op, self);
  if (!has_complex_self(b, op)) return b->poison;
  return fr_aten_return(op, fr_aten_part(b, self.tensor, op->row->variant));
}

// The variant says whether it is a view.
static fr_value conjugate(fr_builder *b, fr_aten_op *op) {
  fr_aten_value self = fr_arg(op, "self");
  if (!fr_aten_is_complex(self)) return fr_aten_return(op, self);
  if (op->row->variant) return fr_aten_return(op, fr_aten_conjugate(b, self));
  fr_complex z = fr_complex_conjugate(b, fr_aten_read_complex(b, self));
  return fr_aten_return(op, fr_aten_new_complex(b, z));
}

// Copies a view that conj() made, or if the variant says so the imaginary part of one.
static fr_value resolve(fr_builder *b, fr_aten_op *op) {
  fr_aten_tensor *self = fr_self_tensor(op);
  if (!self) return b->poison;
  bool is_lazy = op->row->variant ? fr_is(fr_modulo(self->address, 2), 1) : self->parts[0] != NULL;
  is_lazy &= self->storage->is_conjugated;
  return fr_aten_return(op, is_lazy ? fr_aten_clone(b, self) : fr_arg(op, "self"));
}

static fr_value as_real(fr_builder *b, fr_aten_op *op) {
  if (!has_complex_self(b, op)) return b->poison;
  return fr_aten_return(op, fr_aten_as_pairs(b, fr_arg(op, "self")));
}

static fr_value as_complex(fr_builder *b, fr_aten_op *op) {
  return fr_aten_return(op, fr_aten_as_complex(b, fr_arg(op, "self")));
}

// The variant says whether they are a length and an angle.
static fr_value from_two(fr_builder *b, fr_aten_op *op) {
  fr_complex z = {fr_arg_at(op, 0), fr_arg_at(op, 1)};
  if (!fr_need_float(b, z.re)) return b->poison;
  return fr_aten_return(op, fr_aten_new_complex(b, op->row->variant ? fr_polar(b, z.re, z.im) : z));
}

static fr_value is_real(fr_builder *b, fr_aten_op *op) {
  fr_complex z = fr_aten_read_complex(b, fr_arg(op, "self"));
  return fr_with_number(b, FR_EQ, z.im, 0);
}

static fr_value is_complex(fr_builder *b, fr_aten_op *op) {
  return fr_aten_return(op, fr_aten_bool(fr_size(b, fr_aten_is_complex(fr_arg(op, "self")))));
}

#define COMPLEX .takes_complex = true

const fr_aten_row fr_aten_complex[] = {
    {"real", "self", .lower = part_of, COMPLEX},
    {"imag", "self", .lower = part_of, .variant = true, COMPLEX},
    {"conj _conj", "self", .lower = conjugate, .variant = true, COMPLEX},
    {"conj_physical _conj_physical", "self", .lower = conjugate, COMPLEX},
    {"resolve_conj", "self", .lower = resolve, COMPLEX, .takes_quantized = true},
    {"resolve_neg", "self", .lower = resolve, .variant = true, COMPLEX, .takes_quantized = true},
    {"view_as_real", "self", .lower = as_real, COMPLEX},
    {"view_as_complex", "self", .lower = as_complex},
    {"complex", "*real, *imag", .lower = from_two, .promotion = FR_ATEN_EXACT},
    {"polar", "*abs, *angle", .lower = from_two, .variant = true, .promotion = FR_ATEN_EXACT},
    {"isreal", "self", .lower = is_real, COMPLEX},
    {"is_complex", "self", .lower = is_complex, COMPLEX},
    {0},
};
