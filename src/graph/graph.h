// graph.h: the graph IR. A function is an ordered list of immutable nodes, each one tensor.
// A tensor has a static rank and symbolic sizes. Operands never broadcast by themselves: every
// change of shape or order is a view, an index map that costs nothing until it is read.
#ifndef FR_GRAPH_GRAPH_H
#define FR_GRAPH_GRAPH_H

#include "base/dtype.h"
#include "base/vec.h"
#include "graph/expr.h"

enum { FR_MAX_RANK = 16, FR_MAX_SPATIAL = 3 };

typedef struct {
  int rank;
  fr_expr dim[FR_MAX_RANK];
} fr_shape;

// Bit k stands for axis k.
typedef uint32_t fr_axes;
static inline fr_axes fr_only_axis(int axis) { return (fr_axes)1 << (axis & 31); }
static inline bool fr_has_axis(fr_axes axes, int axis) { return (axes & fr_only_axis(axis)) != 0; }

// Floats follow IEEE 754, and each op rounds to its own type. Integers wrap.
typedef enum {
  FR_POISON, // stands for a value that could not be built; never in a finished graph
  FR_PARAMETER,
  FR_CONSTANT, // `data`: dense, row-major, perhaps unaligned; the shape is static
  FR_OUTSIDE,  // the weight `outside`, whose data comes when the module is loaded; also static
  FR_IOTA,     // `formula` of the element's index (fr_axis); i64, or bool for whether it is not 0

  // Elementwise ops. Operands have the result's shape and, unless it says otherwise, its type.
  FR_NEG,
  FR_ABS,
  FR_NOT, // bool, or each bit of an integer
  // Floats only:
  FR_FLOOR,
  FR_CEIL,
  FR_ROUND, // ties to even
  FR_TRUNC,
  FR_SQRT,
  FR_EXP,
  FR_EXPM1,
  FR_LOG,
  FR_LOG1P,
  FR_SIN,
  FR_COS,
  FR_TANH,
  FR_ERF,
  FR_GELU,      // x (1 + erf(x / sqrt 2)) / 2
  FR_GELU_TANH, // x (1 + tanh(sqrt(2 / pi) (x + 0.044715 x^3))) / 2
  // From any type. Float to integer rounds toward zero and saturates, and NaN gives 0. Integer to
  // integer keeps the low bits. To bool is x != 0. To a float rounds as fr_store_float does.
  FR_CAST,
  FR_BITCAST, // from a type of the same width; neither is bool
  FR_ADD,
  FR_SUB,
  FR_MUL,
  FR_DIV, // integers round toward zero; INT_MIN / -1 wraps; an integer divisor of 0 fails the call
  FR_REM, // the sign of the dividend, as C's % and fmod; an integer divisor of 0 fails the call
  FR_POW, // floats as C's pow; for integers a negative power is 0 unless the base is 1 or -1
  FR_ATAN2,
  FR_MIN, // NaN wins; between zeros of two signs, either
  FR_MAX,
  FR_AND, // these three take bool or integers
  FR_OR,
  FR_XOR,
  FR_SHL, // a count outside [0, width) shifts every bit out
  FR_SHR, // copies the sign of a signed type
  FR_EQ,  // these three take two operands of any one type, and give bool
  FR_LT,
  FR_LE,
  FR_SELECT, // in[0] (bool) ? in[1] : in[2]

  FR_VIEW, // out[i] = in[0][map(i)], where `map` has a formula for each axis of in[0], in bounds
  // The same, but each NULL in `map` takes the next of in[1...] at i, which are i64 tensors of the
  // result's shape. An index outside [0, size) fails the call.
  FR_GATHER,
  FR_PAD,    // out[i] = in[0][i - before] where that exists, else the scalar in[1]
  FR_CONCAT, // along `axis`
  // A copy of in[0], then out[map(i)] = combine(out[map(i)], in[1][i]) for each index i of in[1] in
  // row-major order. NULLs in `map` take in[2...], as in FR_GATHER.
  FR_SCATTER,
  FR_COPY,     // in[0], stored in memory: fusion does not look through it
  FR_TRANSFER, // in[0], on the model's device number `index`; gone before the first pass

  FR_REDUCE, // `combine` over `axes`, which stay with size 1; over nothing it is the identity
  FR_SCAN,   // running `combine` along `axis`, the element itself included

  // These three sum in fr_compute_dtype of the result's type, which their operands have too.
  // [batch..., m, k] x [batch..., k, n], or see `panel` and `dot`. Where both are unpacked as in
  // packed.h, in[2] may be the i32 sums of the blocks of in[0]'s codes: [batch..., m, blocks].
  FR_MATMUL,
  // Channels last: in[0] is [n, space..., groups * c], in[1] is [window..., c, groups * o], and the
  // result is [n, space..., groups * o]. in[0] reads as 0 outside its bounds. With `panel` it is
  // done in Winograd's way, and in[2] is the transformed weights: [points, panels, c, panel]. For
  // i32, both operands are differences of bytes, and each word holds channels i and i + c / 2.
  FR_CONV,
  // softmax(s) v, where s = keep ? scale * q k^T + bias : fill. The operands are in the order of
  // fr_attention_operand. The scale may have the type that the others are computed in.
  FR_ATTENTION,

  // Effects: these stay in order and are never dead.
  FR_GUARD,     // fails the call if `condition` is 0; it has no value
  FR_READ_SIZE, // gives the symbol `formula` the value of the i64 scalar in[0]; it has no value

  // Control flow. The node has no value itself; each FR_RESULT after it picks one. A region may use
  // any earlier value of the regions around it.
  // in[0] is a bool scalar that chooses regions[0] if true, else regions[1]. Where their results'
  // sizes differ, the FR_RESULT's size is a symbol that this node defines.
  FR_IF,
  // While in[0], a bool scalar, holds: all operands become the parameters of regions[0], whose
  // results replace them. FR_RESULT k is operand k's last value. A size that may change is a symbol
  // that this node defines, in the shapes of both the parameter and the FR_RESULT.
  FR_WHILE,
  FR_RESULT, // number `index` of in[0]

  // An effect with a value: the elements that each rank of the job sends to this one, in turn.
  // in[1] has a row of i64 for each rank: the position in in[0] of the first element for it, how
  // many go to it, or -1 if it takes no part, and how many come from it.
  FR_EXCHANGE,
  FR_OP_COUNT,
} fr_op;

enum { FR_TRAFFIC_COLUMNS = 3 };

// How two elements become one.
typedef enum {
  FR_COMBINE_ADD, // the four arithmetic ones take numbers; sums of narrow floats are kept in f32
  FR_COMBINE_MUL,
  FR_COMBINE_MIN, // these two take bool as well, as "all" and "any"
  FR_COMBINE_MAX,
  FR_COMBINE_REPLACE, // scatter only
} fr_combine;

// What a matmul of i32 or f32 takes each element of its operands for.
typedef enum {
  FR_DOT_NONE,  // one number
  FR_DOT_PAIRS, // two i16, or for f32 two bf16, multiplied pair by pair and added
  FR_DOT_QUADS, // likewise four bytes, unsigned on the left and signed on the right
  // Only in kernels: as quads, but each half of the words goes to an i16 sum of its own.
  FR_DOT_HALVES,
} fr_dot;

typedef struct {
  int groups;
  int64_t stride[FR_MAX_SPATIAL], dilation[FR_MAX_SPATIAL];
  fr_expr before[FR_MAX_SPATIAL]; // padding; that at the far end follows from the result's shape
  int64_t tile[FR_MAX_SPATIAL];   // with `panel`: the results that one transform gives
} fr_conv_geometry;

typedef enum {
  FR_QUERY, // [batch..., m, d]
  FR_KEY,   // [batch..., n, d]
  FR_VALUE, // [batch..., n, e]
  FR_SCALE, // these four are [batch..., m, n], and most often views of something far smaller
  FR_BIAS,
  FR_KEEP, // bool
  FR_FILL,
  FR_ATTENTION_OPERANDS,
} fr_attention_operand;

// What attention does with a row of scores whose softmax is NaN.
typedef enum {
  FR_NAN_ROW_STAYS,
  FR_EMPTY_ROW_IS_ZERO, // a row of nothing but -inf gives zeros
  FR_NAN_ROW_IS_ZERO,   // so does a row with NaN or +inf
} fr_row_rule;

// An op of the user's model.
typedef struct {
  int order;         // its position in the model
  const char *op;    // "Softmax"
  const char *place; // "vit.onnx: node 12 'softmax_3'"
  const char *scope; // the module path, such as "encoder.layer.0.attention", or ""
} fr_source_op;

// The source ops that a node comes from, by ascending order.
typedef struct {
  int count;
  const fr_source_op *const *ops;
} fr_origin;

typedef const struct fr_node *fr_value;
typedef FR_VEC(fr_value) fr_values;

typedef struct fr_region {
  struct fr_region *parent;
  fr_values parameters;
  fr_values nodes; // each after its operands; the parameters are among them
  fr_values results;
} fr_region;

// How a weight that is not in the model is found.
typedef struct {
  const char *scope, *name;
  const char *aliases; // other names for it, each followed by a line break
} fr_outside;

// What an op has besides operands. Fields that it does not use are zero.
typedef struct {
  const void *data;
  const fr_outside *outside;
  fr_expr formula;
  const fr_expr *map;    // one for each axis of in[0]
  const fr_expr *before; // one for each axis; never negative, nor is the padding at the far end
  int axis;
  fr_axes axes;
  fr_combine combine;
  int index; // of a parameter, a result or a device
  // If not 0, a matmul's in[1], or an attention's key (transposed) and value, come cut into panels
  // of this many columns: [batch..., ceil(n / panel), k, panel], padded with zeros.
  int panel;
  fr_dot dot;
  const fr_conv_geometry *conv;
  fr_row_rule row_rule;
  fr_expr condition;
  const char *message; // of a guard; each "{}" stands for the next of `shown`
  fr_expr shown[2];
  const fr_region *regions[2];
} fr_attributes;

typedef struct fr_node {
  fr_op op;
  fr_dtype dtype; // 0 if the node has no value
  fr_shape shape;
  int input_count;
  const fr_value *in;
  fr_attributes is;
  fr_origin origin;

  // The builder works these out.
  int id; // unique in the program, and greater than that of any operand
  const fr_region *region;
  bool is_fixed;           // depends on weights alone, and has a static shape
  const fr_expr *elements; // of a small integer or bool tensor, where sizes alone decide them
} fr_node;

// A u64 scalar of the state may start as something that only its context knows.
typedef enum {
  FR_STARTS_AS_INITIAL,
  FR_STARTS_AS_SEED,
  FR_STARTS_AS_RANK,
  FR_STARTS_AS_RANKS, // how many the job has
} fr_state_start;

// A tensor that each context keeps from call to call. Functions share the state of one name.
typedef struct {
  const char *name;
  fr_dtype dtype;
  fr_shape shape;      // static
  const void *initial; // as a constant's data, or NULL for zeros
  fr_state_start start;
} fr_state;

// A parameter whose memory outlives the call, and the result that is left in it. The graph stays
// pure, and it is the memory plan that updates in place.
typedef struct {
  int parameter;
  int result;            // -1 for state that the function only reads
  const fr_state *state; // NULL for one of the caller's inputs
  int home;              // if not 0, only the model's device number `home` - 1 has the memory
} fr_tie;

typedef struct {
  const char *name;
  fr_region *body;
  // A dynamic size of a parameter is a bare symbol, which the call's input defines.
  FR_VEC(const char *) parameter_names, result_names;
  const char *structure; // as fr_function_info has it, or NULL
  // The parameters that are state follow the caller's inputs, and the tied results follow the
  // caller's results and have no names.
  FR_VEC(fr_tie) ties;
} fr_function;

// A program's last function, if it has this name and no inputs or results, is not the caller's. It
// runs whenever a context is made or reset, to give state a first value that is no constant.
#define FR_START_FUNCTION "<start>"
bool fr_is_start_function(const fr_function *function);

// How many parameters the caller gives, and how many results it gets.
int fr_input_count(const fr_function *function);
static inline int fr_output_count(const fr_function *function) {
  return function->result_names.count;
}
// The tie of a parameter, or NULL.
const fr_tie *fr_tie_of(const fr_function *function, int parameter);

// Computes a node whose operands are constants or views of them into `out`, which is dense.
// Returns false if it would fail.
typedef bool fr_folder(fr_arena *arena, fr_value node, void *out);

// Start with fr_program_create.
typedef struct {
  fr_arena *arena;
  fr_expr_pool *pool;
  FR_VEC(fr_function) functions;
  int node_count;  // the next id
  fr_folder *fold; // may be NULL
  fr_arena *nodes; // if not NULL, holds the nodes, which can then be freed before the rest
} fr_program;

fr_program *fr_program_create(fr_arena *arena, fr_folder *fold);
static inline fr_arena *fr_arena_for_nodes(const fr_program *program) {
  return program->nodes ? program->nodes : program->arena;
}

const char *fr_op_name(fr_op op); // "add", "gelu_tanh", "read_size"
static inline bool fr_is_elementwise(fr_op op) { return op >= FR_NEG && op <= FR_SELECT; }
static inline bool fr_is_weight(fr_op op) { return op == FR_CONSTANT || op == FR_OUTSIDE; }
static inline bool fr_is_comparison(fr_op op) { return op >= FR_EQ && op <= FR_LE; }
// Of an elementwise op.
static inline int fr_arity(fr_op op) { return op == FR_SELECT ? 3 : op >= FR_ADD ? 2 : 1; }
// Whether an elementwise op takes operands of this type (for select, its last two).
bool fr_op_takes(fr_op op, fr_dtype dtype);
// The elementwise op that does it. Not for FR_COMBINE_REPLACE.
fr_op fr_combine_op(fr_combine combine);
// Whether computing an element may fail the call.
bool fr_can_fail(fr_value x);

fr_origin fr_join_origins(fr_arena *arena, fr_origin a, fr_origin b);

bool fr_same_shape(const fr_shape *a, const fr_shape *b);
// The elements in the axes from `first` to before `end`, which may lie past the last.
fr_expr fr_size_of_axes(fr_expr_pool *pool, const fr_shape *shape, int first, int end);
fr_expr fr_shape_count(fr_expr_pool *pool, const fr_shape *shape);
// The number of elements, which saturates, or -1 if a size is dynamic.
int64_t fr_static_count(const fr_shape *shape);
// Whether a size is known to be 0.
bool fr_is_empty(const fr_shape *shape);
// Whether `other` is known wherever `shape` is.
bool fr_has_symbols_of(const fr_shape *shape, const fr_shape *other);
// Sets index[k] to fr_axis(k, dim[k]).
void fr_identity_index(const fr_shape *shape, fr_expr *index);
// The row-major position of an index, and the index at a position.
fr_expr fr_flatten_index(fr_expr_pool *pool, const fr_shape *shape, const fr_expr *index);
void fr_unflatten_index(const fr_shape *shape, fr_expr position, fr_expr *index);

// Writes, for example, "f32[batch,3,224,224]".
const char *fr_type_text(fr_arena *arena, fr_dtype dtype, const fr_shape *shape);

#endif
