// program.h: what a module holds, and how its generated code talks to the runtime.
// The compiler fills these tables, and a .frl file stores them as they are. Once a format version
// is released, its records never change. Fields called `unused` and flags without a name are zero:
// a load takes anything else, like an unknown number of an enum, for the work of a later release.
#ifndef FR_MODULE_PROGRAM_H
#define FR_MODULE_PROGRAM_H

#include <ferrule/tensor.h>
#include <stddef.h>
#include <stdint.h>

// Every buffer that the runtime provides starts on this boundary.
enum { FR_BUFFER_ALIGNMENT = 64 };

// How many targets one module may hold.
enum { FR_MOST_VARIANTS = 8 };

// What the code needs of the processor, and of the system that must save its registers.
enum {
  FR_FEATURE_X86_64_V3 = 1 << 0, // AVX2, FMA, F16C, BMI1, BMI2, LZCNT, MOVBE
  FR_FEATURE_X86_64_V4 = 1 << 1, // AVX-512 F, BW, CD, DQ, VL
  FR_FEATURE_AVX_VNNI = 1 << 2,
  FR_FEATURE_AVX512_VNNI = 1 << 3,
  FR_FEATURE_AVX512_BF16 = 1 << 4,
  FR_FEATURE_AARCH64 = 1 << 16, // Armv8.0 with NEON
  FR_FEATURE_I8MM = 1 << 17,
};

// The offset of a zero-terminated string in the string table. 0 is the empty string.
typedef uint32_t fr_string_id;

// A call keeps its sizes and buffer handles in an array of int64_t slots. The runtime fills the
// ones named here and those of the inputs' dynamic sizes; the host code and the services fill the
// rest. A handle is an address on the device, so adding bytes to it gives another. OpenCL has no
// addresses, and the runtime makes them up from a buffer's number and an offset.
enum {
  FR_SLOT_ZERO,
  FR_SLOT_WEIGHTS,
  FR_SLOT_ARENA,       // the function's `arena_bytes` of memory
  FR_SLOT_STATE,       // the context's state
  FR_SLOT_FIRST_INPUT, // then one for each further input
};

// The number slots[slot] + offset: a constant, a size, or a place in a buffer.
typedef struct {
  int64_t offset;
  uint32_t slot, unused;
} fr_operand;

// An axis of an input or a result. Dynamic axes of inputs that share a slot must be equal.
typedef struct {
  int64_t size;      // -1 if dynamic
  uint32_t slot;     // where a dynamic size is kept
  fr_string_id name; // a dynamic size's name or formula
} fr_dim_record;

enum {
  FR_PORT_MUTABLE = 1 << 0, // an input that the function writes to
  FR_PORT_SEED = 1 << 1,    // state, a u64 that starts as the context's seed
  FR_PORT_RANK = 1 << 2,    // likewise, as its rank in a job
  FR_PORT_RANKS = 1 << 3,   // likewise, as the size of that job
  FR_PORT_FLAGS = (1 << 4) - 1,
};

typedef struct {
  fr_string_id name;
  uint32_t dtype, rank, first_dim;
  uint32_t flags, unused;
} fr_port_record;

// A tensor of static shape that each context keeps between calls.
typedef struct {
  uint32_t port, unused;
  uint64_t offset; // in the context's state
  int64_t initial; // the offset of its first value among the initial values, or -1 for zeros
} fr_state_record;

// A module that has sources makes its weights when it is given its parameters. Its table of weights
// then holds only the constants that the model itself had.
typedef struct {
  uint32_t port, unused;       // its name and its type, which is static
  fr_string_id scope, aliases; // each alias is followed by a line break
  int64_t held;                // its offset in the table of weights, or -1 for a parameter
} fr_source_record;

typedef enum {
  FR_USE_INPUT,  // `source` is the next input of the preparer's one function
  FR_USE_RESULT, // that function's next result is the `bytes` at `offset` of the prepared weights
  FR_USE_COPY,   // those bytes are `source` as it is
  FR_USE_LOAN,   // `function` reads `source` where it lies, and finds its address in `slot`
} fr_use_kind;

typedef struct {
  uint32_t kind, source, function, slot;
  uint64_t offset, bytes;
} fr_use_record;

// The last function may be one that the runtime calls whenever it has reset a context's state.
enum { FR_FUNCTION_STARTS = 1 << 0, FR_FUNCTION_FLAGS = (1 << 1) - 1 };

typedef struct {
  fr_string_id name;
  uint32_t first_port, input_count, output_count; // the results follow the inputs
  uint32_t first_launch, launch_count;
  uint32_t slot_count, block_count;
  fr_string_id structure;
  uint32_t flags;
  uint64_t code_offset; // of its fr_host_code
  uint64_t arena_bytes; // holds every temporary whose size is static
  uint64_t live_bytes;  // the most bytes of static size, inputs and results too, live at once
} fr_function_record;

typedef struct {
  fr_string_id name;
  uint32_t buffer_count;  // its first arguments are buffers, and the rest are sizes
  uint64_t code_offset;   // of its fr_kernel_code in `code`, or of its image in `device_code`
  uint64_t scratch_bytes; // for each thread of a CPU
  // The rest is for a GPU.
  uint64_t image_bytes;
  fr_string_id entry;      // its symbol in the image
  uint32_t workgroup_size; // in work-items, along the first axis
} fr_kernel_record;

// One use of a kernel. It starts when the launch before it has ended.
typedef struct {
  uint32_t kernel;
  uint32_t first_operand, operand_count; // the kernel's arguments
  uint32_t first_fault, fault_count;
  fr_string_id sources; // the model's ops that it computes, for people to read
  fr_operand tasks;     // how many; may be zero
  fr_operand flops, bytes;
} fr_launch_record;

// What to say when a run-time check fails. Each "{}" in the message stands for the next value.
typedef struct {
  fr_string_id place, message;
} fr_fault_record;

// Does one task. Tasks are independent, so any thread may take any of them in any order.
// Returns 0, or k if the check described by the launch's fault k - 1 failed.
typedef uint32_t fr_kernel_code(const int64_t *arguments, int64_t task, void *scratch);

// A GPU's kernel lies in an image, which any number of kernels may share: PTX for FR_CUDA, a linked
// code object for FR_HIP, and OpenCL C 1.2 for FR_OPENCL. An image starts on FR_BUFFER_ALIGNMENT,
// and one that is text ends with a zero, which `image_bytes` counts. An OpenCL driver takes long to
// start on each image, so there all kernels had best share one.
//
// A launch is a one-dimensional grid of `tasks` workgroups, at least 1 and below 2^31. The number
// of a workgroup is its task. The kernel returns nothing, and its parameters are, in order:
//
//                              CUDA and HIP        OpenCL
//   each buffer                a global pointer    global char *base, long byte_offset
//   each size                  i64                 long
//   status                     a global pointer    global uint *
//   first_fault                i32                 uint
//
// Buffers may share a base, and each starts on a multiple of 16 bytes. Shared memory is declared in
// the image.
//
// The u32 at `status` is 0 until a check fails. Where fr_kernel_code would return k, a work-item
// changes it atomically from 0 to first_fault + k, so the first failure stays. The host reads it
// when it next waits. Until then later launches run too: a kernel keeps in bounds whatever its
// buffers hold.

// The operands of an exchange. The table has three i64 for each rank, as FR_EXCHANGE has them.
enum {
  FR_EXCHANGE_GIVEN, // these three are buffers
  FR_EXCHANGE_TABLE,
  FR_EXCHANGE_TAKEN,
  FR_EXCHANGE_GIVEN_COUNT, // and these are their sizes, in elements and rows
  FR_EXCHANGE_ROWS,
  FR_EXCHANGE_TAKEN_COUNT,
  FR_EXCHANGE_WIDTH, // of an element, in bytes
  FR_EXCHANGE_OPERANDS,
};

typedef struct fr_call_state fr_call_state;

// All that generated code can ask of the runtime. Later releases add entries at the end. Code that
// calls one of those must first test `size`, or be in a module that earlier releases refuse.
// Each returns an fr_status; after a failure, which it has reported, the host code returns that.
typedef struct {
  uint64_t size; // of this table, in bytes
  // Runs `count` consecutive launch records.
  uint32_t (*launch)(fr_call_state *call, uint32_t first, uint32_t count);
  // Puts in `slot` the context's memory block number `block`, grown to at least `bytes`, which may
  // be absurdly large. Growing loses its contents. If there is no memory, fault record `owner`
  // says what it was for, unless there is no such record.
  uint32_t (*reserve)(fr_call_state *call, uint32_t block, int64_t bytes, uint32_t slot,
                      uint32_t owner);
  // Puts in `slot` the memory for a result, whose dynamic sizes are already in their slots.
  uint32_t (*result)(fr_call_state *call, uint32_t index, uint32_t slot, uint32_t owner);
  // Reports fault record `fault` with two values, as FR_INVALID.
  uint32_t (*fail)(fr_call_state *call, uint32_t fault, int64_t first, int64_t second);
  // Waits for all launches, and puts in `slot` the unsigned number of 1 to 8 `bytes` at `handle`.
  uint32_t (*read)(fr_call_state *call, int64_t handle, uint32_t bytes, uint32_t slot);
  // Waits for all launches, and trades elements with the job's other ranks. Fault record `source`
  // has the place and the name of the op.
  uint32_t (*exchange)(fr_call_state *call, uint32_t first_operand, uint32_t source);
} fr_services;

// A function's host program. Returns an fr_status. It and a CPU's kernels follow the platform's C
// calling convention, and run with floats rounding to nearest, subnormals kept and traps off.
typedef uint32_t fr_host_code(const fr_services *services, fr_call_state *call, int64_t *slots);

#define FR_TABLE(type)                                                                             \
  struct {                                                                                         \
    const type *items;                                                                             \
    size_t count;                                                                                  \
  }

// A module's contents for one target. The code refers to nothing outside itself, and runs at any
// multiple of 4096. With a GPU, it holds only the host programs.
typedef struct {
  uint64_t features; // that `code` needs
  fr_string_id target;
  fr_device_kind device;
  fr_string_id architecture; // what the images need, such as "sm_80" or "gfx942"; "" for any
  FR_TABLE(char) strings;
  FR_TABLE(fr_function_record) functions;
  FR_TABLE(fr_port_record) ports;
  FR_TABLE(fr_dim_record) dims;
  FR_TABLE(fr_kernel_record) kernels;
  FR_TABLE(fr_launch_record) launches;
  FR_TABLE(fr_operand) operands;
  FR_TABLE(fr_fault_record) faults;
  FR_TABLE(unsigned char) code;
  FR_TABLE(unsigned char) weights;
  FR_TABLE(fr_state_record) states;
  FR_TABLE(unsigned char) initial_values;
  FR_TABLE(unsigned char) device_code; // the images
  FR_TABLE(fr_source_record) sources;
  FR_TABLE(fr_use_record) uses;
  FR_TABLE(unsigned char) preparer; // a whole .frl file for a CPU, or nothing
} fr_module_tables;

#endif
