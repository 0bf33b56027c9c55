// runtime.h: loads compiled modules and calls their functions.
// A module is native code: trust a .frl file as you would a shared library.
#ifndef FERRULE_RUNTIME_H
#define FERRULE_RUNTIME_H

#include <ferrule/parameters.h>
#include <ferrule/tensor.h>
#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

// This library's release, such as "0.1.0". The text is static.
FR_API const char *fr_version(void);

// ---- Devices ----
// An fr_device is a GPU, or whatever else an OpenCL driver offers; NULL stands for the CPU and the
// host's memory. It lives as long as the process, and any thread may use it. A process that was
// forked after a driver had started gets FR_DEVICE from all that needs that driver.

// Owned by its device. Later releases may add fields at the end.
typedef struct fr_device_info {
  fr_device_kind kind;
  int32_t index;       // among those of its kind, as the vendor counts; OpenCL's GPUs come first
  const char *name;    // such as "cuda:0"
  const char *product; // as the driver calls it; may be empty
  const char *target;  // to compile for, such as "sm_90"; the compiler may not have it
} fr_device_info;

// "cpu", "cuda", "hip" or "opencl", or NULL for a value that is no kind. The text is static.
FR_API const char *fr_device_kind_name(fr_device_kind kind);
// Reads a device's name, which is its kind's, then ":" and an index unless that is 0. It loads no
// driver.
FR_API fr_status fr_device_parse(const char *name, fr_device_kind *kind, int32_t *index,
                                 fr_report *report);
// Loads the driver if need be, and gives the device, which for "cpu" is NULL. A missing driver or
// device is FR_DEVICE.
FR_API fr_status fr_device_find(const char *name, const fr_device **device, fr_report *report);
// Accepts NULL, and never gives it.
FR_API const fr_device_info *fr_device_describe(const fr_device *device);

// Memory on a device, which the caller owns. With CUDA and HIP this is the vendor's own kind of
// pointer, and a tensor may as well lie in memory from the vendor's allocator. With OpenCL it is
// Ferrule's name for a buffer. Adding bytes to either gives a place inside it.
FR_API fr_status fr_device_allocate(const fr_device *device, size_t bytes, void **data,
                                    fr_report *report);
// Frees what fr_device_allocate gave. Accepts NULL for `data`.
FR_API void fr_device_free(const fr_device *device, void *data);
// Copies the elements of `from` to the data of `to`, whose type and shape are not read, and waits
// for that. Each is on the host or on the one device, and they do not overlap.
FR_API fr_status fr_tensor_copy(const fr_tensor *to, const fr_tensor *from, fr_report *report);

// ---- Modules ----

// Code and weights. Once it has its parameters it never changes, so any number of threads and
// contexts may share one.
typedef struct fr_module fr_module;

// Whether `bytes` start as a .frl file does. Eight bytes are enough to tell.
FR_API bool fr_is_module(const void *bytes, size_t size);

// Checks a .frl file's code and tables, and maps its weights. The file may be replaced or deleted
// while the module lives, but not written to. The caller owns `*module`, which is NULL on failure.
FR_API fr_status fr_module_load(const char *path, fr_module **module, fr_report *report);
// The same from memory, which is copied and may be freed at once. `name` stands for the file in
// messages.
FR_API fr_status fr_module_load_memory(const void *bytes, size_t size, const char *name,
                                       fr_module **module, fr_report *report);
// Reads all of a loaded module's weights and compares them with their stored checksum. Other
// threads may be calling the module meanwhile.
FR_API fr_status fr_module_verify(const fr_module *module, fr_report *report);
// A module may hold code for several devices. This changes `*module` to the part of it that suits
// one, with the records of that code. All parts are one module, which is destroyed once, through
// any of them. FR_UNSUPPORTED, and no change, if it has no code for the device.
FR_API fr_status fr_module_select(fr_module **module, const fr_device *device, fr_report *report);
// Frees the module and its records. Destroy its contexts first, and let no other thread use it.
// Accepts NULL.
FR_API void fr_module_destroy(fr_module *module);

// ---- Parameters ----
// A module that was compiled without some of its weights needs them before it can have a context.

// Zero it and set `size`: later releases add fields, for which zero is the default.
typedef struct fr_parameter_options {
  size_t size; // sizeof(fr_parameter_options)
  // A file for the prepared weights, which every process that names it then shares. It is written
  // if it is absent, or comes from another module or from other parameters.
  const char *prepared;
  bool only_checks; // finds each tensor and compares its type, and leaves the module as it was
  uint8_t reserved[7];
} fr_parameter_options;

// Finds the module's parameters, naming every one that is missing or of another type, and prepares
// them. Those that need no preparing are used where they lie. The module takes a share of
// `parameters`. `options` may be NULL. It can succeed only once, and no other thread may use the
// module meanwhile. Code for another device than that of `module` is prepared with its first
// context.
FR_API fr_status fr_module_set_parameters(fr_module *module, const fr_parameters *parameters,
                                          const fr_parameter_options *options, fr_report *report);
// A tensor that the module needs, or NULL past the end. The module owns it, and any thread may read
// it.
FR_API const fr_parameter_info *fr_module_parameter(const fr_module *module, size_t index);

// ---- What a module holds ----
// The module owns these records and their strings, and any thread may read them. Later releases
// may add fields at the end, so reach each through its function, which returns NULL past the end.

typedef struct fr_module_info {
  const char *target; // such as "x86-64-v3"; of several, the one picked for this processor
  size_t function_count, kernel_count, launch_count;
  uint64_t weight_bytes, code_bytes;
  size_t state_count;
  uint64_t state_bytes;  // in each context
  fr_device_kind device; // that the target is for
  size_t parameter_count;
  bool is_shard; // it is one rank's part of a model, and exchanges tensors with the others
} fr_module_info;

typedef struct fr_function_info {
  const char *name;
  size_t input_count, result_count;
  size_t first_launch, launch_count;
  uint64_t arena_bytes; // a context's memory for the temporaries of static size
  uint64_t live_bytes;  // the most bytes of static size, inputs and results too, live at once
  // How the inputs and results nest in the source's tuples, lists and dictionaries, as JSON, for
  // bindings. It is "" if they do not.
  const char *structure;
} fr_function_info;

// An input, a result or a tensor of the state.
typedef struct fr_port_info {
  const char *name;
  const char *type; // for people, such as "f32[batch,3]"
  fr_dtype dtype;
  int32_t rank;
  const int64_t *shape;          // -1 where a size is dynamic
  const char *const *size_names; // for each axis, a dynamic size's name or formula, or ""
  bool is_mutable;               // an input that the call writes to
} fr_port_info;

// A piece of generated code.
typedef struct fr_kernel_info {
  const char *name;
  uint64_t scratch_bytes; // for each thread
} fr_kernel_info;

// One use of a kernel.
typedef struct fr_launch_info {
  size_t kernel;
  const char *sources; // the model's ops that it computes, for people
} fr_launch_info;

// The counts that bound the numbers below. Never NULL.
FR_API const fr_module_info *fr_module_describe(const fr_module *module);
// Every target that the module holds code for, the best first. All other records are those of the
// one that was picked: the first that this processor can run, or a GPU's if it has none for a CPU.
FR_API const char *fr_module_target(const fr_module *module, size_t index);
// A function, by the number that fr_call takes.
FR_API const fr_function_info *fr_module_function(const fr_module *module, size_t function);
// A function's inputs, in the order that fr_call takes them.
FR_API const fr_port_info *fr_module_input(const fr_module *module, size_t function, size_t index);
// A function's results, in the order that fr_call gives them.
FR_API const fr_port_info *fr_module_result(const fr_module *module, size_t function, size_t index);
// A tensor that each context keeps between calls.
FR_API const fr_port_info *fr_module_state(const fr_module *module, size_t index);
// A kernel, by the number that its launches have.
FR_API const fr_kernel_info *fr_module_kernel(const fr_module *module, size_t kernel);
// A launch, by its number among those of all functions, as profiles and traces count.
FR_API const fr_launch_info *fr_module_launch(const fr_module *module, size_t launch);

// The number of the function called `name`. NULL asks for the module's only function.
FR_API fr_status fr_module_find_function(const fr_module *module, const char *name,
                                         size_t *function, fr_report *report);

// ---- Ranks ----
// A module that `is_shard` runs as one rank of a job. Every rank makes the same calls in the same
// order. Once one has failed a call or destroyed its context, a call that needs it is FR_DEVICE.

enum { FR_MOST_RANKS = 4096 };

// Whether Open MPI's mpirun started this process. It gives the rank and the size of the job, or 0
// and 1, and loads no library. Either may be NULL.
FR_API bool fr_mpi_rank(int32_t *rank, int32_t *ranks);

// A job whose ranks are threads of this process, each with one context. Any thread may use it.
typedef struct fr_world fr_world;

// The caller owns `*world`, which is NULL on failure.
FR_API fr_status fr_world_create(int32_t ranks, fr_world **world, fr_report *report);
// Says that a rank will make no more calls, as when it fails before it has a context, so that the
// others do not wait for it. Accepts NULL.
FR_API void fr_world_leave(fr_world *world, int32_t rank);
// Destroy its contexts first. Accepts NULL.
FR_API void fr_world_destroy(fr_world *world);

// ---- Contexts and calls ----

// The memory and threads that calls use. For one thread at a time. After a fork between calls, the
// child may use and destroy it, and its calls run on one thread; one on a GPU it may only destroy.
typedef struct fr_context fr_context;

// Gives memory for result number `index`, once its size is known, or NULL to fail the call. It runs
// on the calling thread, at most once for each result. The memory stays yours, after a failure too.
// It is on the device that the result asks for.
typedef void *fr_result_allocator(void *state, size_t index, size_t bytes);

// Zero it and set `size`: later releases add fields, for which zero is the default.
typedef struct fr_context_options {
  size_t size;     // sizeof(fr_context_options)
  int32_t threads; // the caller's among them; 0 for as many as the process can keep busy
  fr_result_allocator *allocate_result; // stands in for the context's memory
  void *allocator_state;
  // Where calls run. With NULL, that is the CPU, or if the module's `device` is another, the first
  // GPU of a kind that it has code for.
  const fr_device *device;
  // A CUstream or hipStream_t of that device for calls to run on, which outlives the context. With
  // NULL the context makes its own, which waits for the work already in the default stream.
  void *stream;
  // The job that a shard runs in, and its rank there. With NULL it is that of mpirun, whose ranks
  // must create their contexts in the same order.
  fr_world *world;
  int32_t rank, reserved;
} fr_context_options;

// Starts the threads. `options` may be NULL. The caller owns `*context`, which is NULL on failure,
// and keeps the module alive for as long. A module that this processor cannot run is
// FR_UNSUPPORTED, with the missing feature named. The first context on a GPU loads the module's
// code and weights there, where they stay for all contexts until the module is destroyed.
FR_API fr_status fr_context_create(const fr_module *module, const fr_context_options *options,
                                   fr_context **context, fr_report *report);
// Stops the threads and frees the results that the context holds. Accepts NULL.
FR_API void fr_context_destroy(fr_context *context);
// How many threads a call uses, the caller's among them.
FR_API int32_t fr_context_threads(const fr_context *context);
// Where calls run; NULL for the CPU.
FR_API const fr_device *fr_context_device(const fr_context *context);
// The part of the module that runs there, as fr_module_select gives it. Profiles count its
// launches.
FR_API const fr_module *fr_context_module(const fr_context *context);

// Calls function number `function`. No data need be aligned. Inputs are only read, but for those
// whose port `is_mutable`, which are updated in place and overlap no other input.
//
// A result whose `data` is NULL, or is still where the last call placed it, is placed in the
// context's memory. It lives until the next call, and may be an input of that call. Any other is
// written to `data`, which holds `bytes` and overlaps no input or other result. Either way its type
// and shape are filled in, and the shape lives until the next call.
//
// On a GPU, each input and result is on the host, and is copied, or has the context's device as its
// `device`. Such a one is used where it lies if it starts on a multiple of 64 bytes. The call
// returns when the GPU has finished it.
//
// After a failure `results` is as it was, what its data holds is unspecified, and the context is
// still usable. A compiled call at sizes seen before allocates nothing.
FR_API fr_status fr_call(fr_context *context, size_t function, const fr_tensor *inputs,
                         size_t input_count, fr_tensor *results, size_t result_count,
                         fr_report *report);

// ---- State ----
// What a model keeps from call to call: buffers that it changes, mutable globals, and its place in
// its random numbers. Each context has its own, which all the module's functions share. A call that
// fails may leave it, and any mutable input, partly updated.

// Gives the state its first values, and starts the random numbers of `seed`. A new context is as if
// reset with 0. After a failure the state is unspecified, so reset it again before the next call.
FR_API fr_status fr_context_reset(fr_context *context, uint64_t seed, fr_report *report);
// The tensor that fr_module_state describes, or NULL past the end. It lives as long as the context,
// and between calls you may read and write its data, which is on the context's device.
FR_API const fr_tensor *fr_context_state(const fr_context *context, size_t index);

// ---- Profiles ----

// Totals for one launch. Later releases may add fields at the end.
typedef struct fr_launch_profile {
  uint64_t count; // how many times it ran
  double seconds;
  double flops, bytes; // by the compiler's count; bytes are those of its operands and results
} fr_launch_profile;

// Starts timing every launch, from totals of zero, or stops and keeps the totals. A GPU's
// launches are timed by its own clock, and meanwhile each is waited for.
FR_API void fr_context_set_profiling(fr_context *context, bool on);
// The totals of launch number `launch`, or NULL past the end. The context owns and updates them.
FR_API const fr_launch_profile *fr_context_profile(const fr_context *context, size_t launch);

// The part that one thread took in one launch. Later releases may add fields at the end.
typedef struct fr_trace_event {
  size_t launch;
  int32_t thread;     // 0 is the caller's
  int64_t tasks;      // how many pieces of the launch it did
  int64_t start, end; // in nanoseconds of CLOCK_MONOTONIC
} fr_trace_event;

// Is called inside fr_call, on its thread, after each launch. The event lives until it returns. It
// must not use the context.
typedef void fr_tracer(void *state, const fr_trace_event *event);
// Sends the events of later calls to `tracer`, or with NULL to nobody. `state` stays the caller's.
FR_API void fr_context_set_tracer(fr_context *context, fr_tracer *tracer, void *state);

#ifdef __cplusplus
}
#endif
#endif
