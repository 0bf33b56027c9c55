// builder.h: makes the nodes of one function, inferring their types and simplifying as it goes.
//
// Its error is sticky: it keeps the first failure, and until fr_builder_clear each later call does
// nothing and returns the poison value, which reads as an f32 scalar whose unused `dim` entries are
// all 1. So code that builds many nodes checks once, at its end. Using poison as an operand is
// itself such a failure, with an empty message.
//
// What cannot be proved about dynamic sizes becomes a guard. An axis argument may be negative, and
// then counts from the end.
#ifndef FR_GRAPH_BUILDER_H
#define FR_GRAPH_BUILDER_H

#include "graph/graph.h"

// Tensors up to this size are folded, and have their `elements` tracked.
enum { FR_SMALL_TENSOR = 256 };

// A parameter that is to be tied, and what it holds by now.
typedef struct {
  fr_value parameter, value;
  const fr_state *state;
} fr_update;

typedef struct {
  fr_program *program;
  fr_arena *arena;
  fr_expr_pool *pool;
  fr_region *region; // where new nodes go
  fr_origin origin;  // of new nodes; the caller sets it
  bool is_literal;   // add each node as it is given, without simplifying or sharing
  fr_status status;
  const char *message; // the cause of the failure
  fr_value poison;
  fr_map shared;
  FR_VEC(fr_update) updates;
  // What sets the function's random draws apart: how many there are so far, and an i64 scalar for
  // each loop around the present region, which counts its steps.
  int draws;
  fr_values steps;
} fr_builder;

// Starts a function's body, which is `b->region`.
void fr_builder_start(fr_builder *b, fr_program *program);
// Records a failure, unless there is one already. Returns the poison value.
fr_value fr_reject(fr_builder *b, fr_status status, const char *format, ...) FR_PRINTF(3, 4);
void fr_builder_clear(fr_builder *b);
// Whether there is a failure, counting poison among these operands, which may be NULL.
bool fr_has_failed(fr_builder *b, const fr_value *operands, int count);

// Adds a copy of `node`, whose op, type, operands and attributes are set and valid, or returns a
// simpler or earlier value that equals it. Every call below ends here.
fr_value fr_emit(fr_builder *b, const fr_node *node);
// Appends bytes that are equal for two nodes exactly when all but their operands and origins are.
void fr_describe_node(fr_text *key, const fr_node *node);

// ---- Helpers

const char *fr_type_of(fr_builder *b, fr_value x);
// The axis in [0, rank), or 0 after rejecting it.
int fr_normal_axis(fr_builder *b, int64_t axis, int rank);
static inline fr_expr fr_size(fr_builder *b, int64_t value) { return fr_int(b->pool, value); }
fr_expr fr_dim(fr_builder *b, fr_value x, int64_t axis);
fr_shape fr_static_shape(fr_builder *b, int rank, const int64_t *sizes);
// Adds an axis at the end, or rejects a rank above FR_MAX_RANK.
void fr_add_dim(fr_builder *b, fr_shape *shape, fr_expr size);

// ---- Leaves

fr_value fr_parameter(fr_builder *b, fr_dtype dtype, const fr_shape *shape);
// `data` is not copied, and must last as long as the program.
fr_value fr_constant(fr_builder *b, fr_dtype dtype, const fr_shape *shape, const void *data);
// A scalar of any type, converted as FR_CAST does.
fr_value fr_number(fr_builder *b, fr_dtype dtype, double value);
fr_value fr_integer(fr_builder *b, fr_dtype dtype, int64_t value);
// The scalar that combining with changes nothing.
fr_value fr_combine_identity(fr_builder *b, fr_combine combine, fr_dtype dtype);
// An i64 tensor whose elements are a formula of fr_axis(k, shape->dim[k]) and of sizes.
fr_value fr_iota(fr_builder *b, const fr_shape *shape, fr_expr formula);
fr_value fr_size_scalar(fr_builder *b, fr_expr size);
fr_value fr_size_vector(fr_builder *b, const fr_expr *sizes, int count);

// ---- From tensors back to numbers

// The elements of an integer or bool tensor of static shape, in row-major order. Those that only
// the run can tell become new symbols, through FR_READ_SIZE. Rejects any other tensor, or one with
// more than FR_SMALL_TENSOR unknown elements, and then gives a count of 0.
const fr_expr *fr_read_sizes(fr_builder *b, fr_value x, int *count);
// The symbols that it makes stop at this, and at its negative.
#define FR_LARGEST_READ_SIZE ((int64_t)1 << 60)
// A symbol for the value of an i64 scalar, which lies in [low, high].
fr_expr fr_read_size(fr_builder *b, fr_value scalar, int64_t low, int64_t high);
// The elements of a constant, or of a small view of one, or NULL if `x` is neither.
const double *fr_known_numbers(fr_builder *b, fr_value x, int *count);
// Whether every element of `x` is one constant, and which.
bool fr_is_splat(fr_value x, double *value);

// Fails the call unless `condition` holds, or rejects now if it never can. Each "{}" in the message
// stands for the next of `first` and `second`, which may be NULL. The message is not copied.
void fr_require(fr_builder *b, fr_expr condition, const char *message, fr_expr first,
                fr_expr second);
// Requires that no size is negative.
void fr_require_sizes(fr_builder *b, const fr_shape *shape);

// ---- Elementwise ops. Operands broadcast as in NumPy, and have one type.

fr_value fr_unary(fr_builder *b, fr_op op, fr_value x);
fr_value fr_binary(fr_builder *b, fr_op op, fr_value x, fr_value y);
fr_value fr_select(fr_builder *b, fr_value condition, fr_value x, fr_value y);
fr_value fr_cast(fr_builder *b, fr_value x, fr_dtype dtype);
fr_value fr_bitcast(fr_builder *b, fr_value x, fr_dtype dtype);

#define FR_UNARY(name, op)                                                                         \
  static inline fr_value name(fr_builder *b, fr_value x) { return fr_unary(b, op, x); }
#define FR_BINARY(name, op)                                                                        \
  static inline fr_value name(fr_builder *b, fr_value x, fr_value y) {                             \
    return fr_binary(b, op, x, y);                                                                 \
  }
FR_UNARY(fr_neg, FR_NEG)
FR_UNARY(fr_abs, FR_ABS)
FR_UNARY(fr_not, FR_NOT)
FR_UNARY(fr_floor, FR_FLOOR)
FR_UNARY(fr_sqrt, FR_SQRT)
FR_UNARY(fr_exp, FR_EXP)
FR_UNARY(fr_log, FR_LOG)
FR_UNARY(fr_tanh, FR_TANH)
FR_BINARY(fr_add, FR_ADD)
FR_BINARY(fr_sub, FR_SUB)
FR_BINARY(fr_mul, FR_MUL)
FR_BINARY(fr_div, FR_DIV)
FR_BINARY(fr_min, FR_MIN)
FR_BINARY(fr_max, FR_MAX)
FR_BINARY(fr_and, FR_AND)
FR_BINARY(fr_or, FR_OR)
FR_BINARY(fr_eq, FR_EQ)
FR_BINARY(fr_lt, FR_LT)
FR_BINARY(fr_le, FR_LE)
#undef FR_UNARY
#undef FR_BINARY

// ---- Views

// out[i] = x[map(i)], where `map` has a formula for each axis of x, over fr_axis(k, shape->dim[k]).
// Guards keep the sizes from being negative and the map in bounds.
fr_value fr_view(fr_builder *b, fr_value x, const fr_shape *shape, const fr_expr *map);
// Guards a map as fr_view does, and gives it in a form that is provably in bounds. NULLs stay.
void fr_bound_map(fr_builder *b, const fr_shape *source, const fr_shape *shape, const fr_expr *map,
                  fr_expr *bounded);
fr_value fr_reshape(fr_builder *b, fr_value x, const fr_shape *shape);
// Axis k of the result is axis order[k] of x.
fr_value fr_transpose(fr_builder *b, fr_value x, const int *order);
fr_value fr_move_axis(fr_builder *b, fr_value x, int64_t from, int64_t to);
// out[..., i, ...] = x[..., start + i * step, ...] for i in [0, count). Nothing is clamped.
fr_value fr_slice(fr_builder *b, fr_value x, int64_t axis, fr_expr start, fr_expr count,
                  fr_expr step);
// The shape that both broadcast to. A dynamic size may turn out to be 1.
fr_shape fr_broadcast_shapes(fr_builder *b, const fr_shape *x, const fr_shape *y);
fr_value fr_broadcast(fr_builder *b, fr_value x, const fr_shape *shape);
// x with a shape that must turn out to equal its own.
fr_value fr_conform(fr_builder *b, fr_value x, const fr_shape *shape);
// The axes whose index (fr_axis) a formula uses.
fr_axes fr_axes_in(fr_expr formula);
// The axes along which x may change: all but those of size 1 and those that it is broadcast along.
fr_axes fr_varying_axes(fr_value x);
// The inverse of a broadcast: `shape` is x's, but for size 1 on some axes where x does not vary.
fr_value fr_narrow(fr_builder *b, fr_value x, const fr_shape *shape);
// Whether that is in bounds even if x is empty.
bool fr_can_narrow(fr_value x, const fr_shape *shape);

// ---- Moving data

// See FR_GATHER. `indices` has one integer tensor for each NULL in `map`; each is broadcast to
// `shape`. Negative indices do not wrap.
fr_value fr_gather(fr_builder *b, fr_value x, const fr_shape *shape, const fr_expr *map,
                   const fr_value *indices);
// See FR_SCATTER. `map` and `indices` are as for a gather with the shape of `updates`.
fr_value fr_scatter(fr_builder *b, fr_value x, fr_value updates, const fr_expr *map,
                    const fr_value *indices, fr_combine combine);
// Adds before[k] and after[k] elements of the scalar `fill` to each axis. A negative count cuts.
fr_value fr_pad(fr_builder *b, fr_value x, const fr_expr *before, const fr_expr *after,
                fr_value fill);
fr_value fr_concat(fr_builder *b, const fr_value *pieces, int count, int64_t axis);
fr_value fr_copy(fr_builder *b, fr_value x);

// ---- Sums

fr_value fr_reduce(fr_builder *b, fr_value x, fr_axes axes, fr_combine combine);
fr_value fr_scan(fr_builder *b, fr_value x, int64_t axis, fr_combine combine);
// Both have rank 2 or more, and their batch axes broadcast.
fr_value fr_matmul(fr_builder *b, fr_value x, fr_value y);
fr_value fr_dot_matmul(fr_builder *b, fr_value x, fr_value y, fr_dot dot);
// See FR_CONV. `after` is the padding at the far end of each spatial axis.
fr_value fr_conv(fr_builder *b, fr_value x, fr_value weights, const fr_conv_geometry *geometry,
                 const fr_expr *after);
// Batch axes broadcast. Any operand after the value may be NULL, for no scale, bias or mask; with
// `keep` but no `fill`, the fill is -inf.
fr_value fr_attention(fr_builder *b, const fr_value operands[FR_ATTENTION_OPERANDS],
                      fr_row_rule row_rule);

// ---- Control flow

// New nodes go to a new region inside the present one, until fr_close_region.
void fr_open_region(fr_builder *b);
// Gives the present region its results, and goes back to the one around it, if any.
const fr_region *fr_close_region(fr_builder *b, const fr_value *results, int count);
// Moves the nodes of a region without parameters, opened in the present one, to the end of that.
void fr_inline_region(fr_builder *b, const fr_region *region);
// The regions have no parameters, and results that agree in number, type and rank.
void fr_if(fr_builder *b, fr_value condition, const fr_region *if_true, const fr_region *if_false,
           fr_value *results);
// The body has a parameter and a result for each of the `count` values, the first a bool scalar.
// Each size of a parameter is either the same in the initial value and in the result, or a new
// symbol from fr_symbol(pool, name, 0, FR_MAX_SIZE) that is used for no other size of a parameter.
void fr_while(fr_builder *b, const fr_value *initial, int count, const fr_region *body,
              fr_value *results);

// ---- State, and the end of a function

// Whether a value is anything but a constant or a broadcast one. State that should start so starts
// as zeros, and the caller has FR_START_FUNCTION write it.
bool fr_needs_start_function(fr_value initial);
// Returns NULL after rejecting a dynamic shape.
const fr_state *fr_new_state(fr_builder *b, const char *name, fr_value initial);
// What the state holds by now. The caller's inputs must all be made before the first read.
fr_value fr_read_state(fr_builder *b, const fr_state *state);
// Leaves `value` in the memory of a parameter of the function. Not inside control flow.
void fr_write_parameter(fr_builder *b, fr_value parameter, fr_value value);
void fr_write_state(fr_builder *b, const fr_state *state, fr_value value);

// State that any region may read, as u64 scalars: the context's seed, and how many calls of the
// functions that ask this came before the present one.
fr_value fr_context_seed(fr_builder *b);
fr_value fr_call_number(fr_builder *b);

// Closes the body, ties what was written, removes dead nodes and adds the function to the program.
// It has the names of the caller's inputs and results already.
void fr_close_function(fr_builder *b, fr_function *function, const fr_value *results, int count);

// Removes the nodes that no result or effect needs. Parameters stay.
void fr_remove_dead_nodes(fr_program *program, fr_region *body);

#endif
