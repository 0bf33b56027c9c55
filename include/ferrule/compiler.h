// compiler.h: reads a model and turns it into a module that runtime.h runs.
#ifndef FERRULE_COMPILER_H
#define FERRULE_COMPILER_H

#include <ferrule/runtime.h>

#ifdef __cplusplus
extern "C" {
#endif

// Settings by name, so that new ones need no new function. NULL stands for the defaults.
// Any number of threads may open models with one, as long as none changes it.
typedef struct fr_options fr_options;

// The caller owns the options. Returns NULL when memory runs out.
FR_API fr_options *fr_options_create(void);
// Models that were opened with them are not affected. Accepts NULL.
FR_API void fr_options_destroy(fr_options *options);

// Copies one setting. Names and values are those of the command's flags:
//   target     a name from fr_target_name, by default "host". With a list, such as
//              "x86-64-v3,x86-64-v4", the module holds each and the runtime picks
//   precision  "f32" (default); or "f16", "bf16" or "int8", to which operands of products may be
//              rounded
//   quantize   "int8" or "int4", to which float weights of matmuls are rounded
//   size       "batch=1" pins the dynamic size of that name; may be repeated
//   shape      "INPUT=1x3x224x224" pins an input's shape; may be repeated
//   state      "past*" or "past.*=present.*" turns the inputs with such names into state, which
//              their results replace after each call; may be repeated
//   capacity   how many positions that state may grow to, by default 4096
//   state_type "f32" (default); or "f16" or "bf16", in which f32 state that grows is stored
//   parameters "[SCOPE=]FILE" maps a file of weights, as fr_parameters_add_file does; may be
//              repeated
//   weights    "outside" leaves named weights for fr_module_set_parameters; "inside" (default)
//   rank       "0/2" keeps the part of a model with several devices that is for that rank of so
//              many; "mpi" asks fr_mpi_rank
//   dump       a folder that receives the text of each stage
//   cache      "on" lets fr_model_compile use the compile cache; "off" (default)
FR_API fr_status fr_options_set(fr_options *options, const char *name, const char *value,
                                fr_report *report);

// Adds tensors that serve as the weights of the same names. A model that is given any must find
// every weight that it lacks, and its module then needs nothing more. The options take a share of
// `parameters`, and so does a model that is opened with them.
FR_API fr_status fr_options_add_parameters(fr_options *options, const fr_parameters *parameters,
                                           fr_report *report);

// The names of the targets, from "host" on. Returns NULL past the end. The text is static.
FR_API const char *fr_target_name(size_t index);

// A model that has been read and found valid. For one thread at a time; different models may be
// compiled at once.
typedef struct fr_model fr_model;

// Reads a model, whose format is known by its content, and reports every problem in it at once.
// The file stays mapped, and must not change, until the model is closed. `options` is copied.
// The caller owns `*model`, which is NULL on failure.
FR_API fr_status fr_model_open(const char *path, const fr_options *options, fr_model **model,
                               fr_report *report);
// The same from memory, which must outlive the model. `name` stands for the file in messages, and
// external data is looked for beside it.
FR_API fr_status fr_model_open_memory(const void *bytes, size_t size, const char *name,
                                      const fr_options *options, fr_model **model,
                                      fr_report *report);
// Frees the model and the texts printed from it. Accepts NULL.
FR_API void fr_model_close(fr_model *model);

// Hears, on the compiling thread, of each step as it starts. The steps' names are for people, and
// may change. Both texts are static. It must not use the model.
typedef void fr_observer(void *state, const char *target, const char *step);
// Has `observer`, or with NULL nobody, follow the model's compilations. `state` stays the caller's.
FR_API void fr_model_observe(fr_model *model, fr_observer *observer, void *state);

// Generates native code and prepares the weights, on as many threads as the process can keep busy.
// The caller owns `*module`, which is NULL on failure and does not depend on the model.
FR_API fr_status fr_model_compile(fr_model *model, fr_module **module, fr_report *report);

// As fr_model_compile and then fr_module_save, but never through the cache. Large weights go
// straight to the file, so they need not fit in memory.
FR_API fr_status fr_model_compile_to_file(fr_model *model, const char *path, fr_report *report);

// Gives a module that runs on the reference interpreter: slow, plain, and free of every
// optimisation. The caller owns it. It cannot be saved, and the model must outlive it.
FR_API fr_status fr_model_interpret(fr_model *model, fr_module **module, fr_report *report);

// Writes a module as a .frl file. The file appears whole or not at all. Other threads may be
// calling the module meanwhile.
FR_API fr_status fr_module_save(const fr_module *module, const char *path, fr_report *report);

// The stages of compilation in order, from "import" to "asm". Returns NULL past the end.
// The text is static. Those between the two are the compiler's own steps, and may change.
FR_API const char *fr_stage_name(size_t index);

// Compiles as far as `stage` and returns its text, which lives until the model is closed.
// `format` is "text", or "dot" for a Graphviz drawing of a stage that is a graph.
FR_API fr_status fr_model_print(fr_model *model, const char *stage, const char *format,
                                const char **text, fr_report *report);

// Later releases may add values. Treat one that you do not know as a finding.
typedef enum fr_outcome {
  FR_AGREES = 0,
  FR_DRIFTS = 1,     // every launch agrees, and a result is off by what rounding can explain
  FR_DIFFERS = 2,    // by more than rounding can explain
  FR_NOT_FINITE = 3, // only with FR_CHECK_FINITE
} fr_outcome;

// Owned by its model. Later releases may add fields at the end.
typedef struct fr_verdict {
  fr_outcome outcome;
  size_t launches, elements; // that were compared
  size_t undecided;          // elements that differ where rounding could explain any value
} fr_verdict;

// Also looks for the first op that yields NaN or infinity.
enum { FR_CHECK_FINITE = 1 };

// Compiles the model for its one target, calls a function on a new context, and compares each
// launch, and then the results, with the reference. It stops at the first finding, which it adds to
// the report, and still returns FR_OK. `checks` is 0 or FR_CHECK_FINITE.
FR_API fr_status fr_model_verify(fr_model *model, size_t function, const fr_tensor *inputs,
                                 size_t input_count, uint32_t checks, const fr_verdict **verdict,
                                 fr_report *report);

// Says whether a part of a model, which has one function, fails on these inputs. It borrows the
// part and must not close it. It may fork, to survive a crash.
typedef bool fr_case_test(void *state, fr_model *part, const fr_tensor *inputs, size_t input_count);

// A few ops of a model. Owned by that model. Later releases may add fields at the end.
typedef struct fr_case {
  const char *text; // the IR, which fr_model_open_memory reads
  const char *ops;  // the source ops, for people
  size_t op_count;
  const fr_tensor *inputs, *results; // the results are the reference's
  size_t input_count, result_count;
} fr_case;

// Finds a part of a function that `fails`, and from which no one source op can be taken. `*reduced`
// is NULL if no part fails. Its inputs may be those given, which must then outlive it.
FR_API fr_status fr_model_reduce(fr_model *model, size_t function, const fr_tensor *inputs,
                                 size_t input_count, fr_case_test *fails, void *state,
                                 const fr_case **reduced, fr_report *report);

// LLVM cannot return from some errors, and ends the process after calling this handler. It is
// shared by the whole process; set it before the first compile.
FR_API void fr_set_fatal_handler(void (*handler)(const char *reason));

#ifdef __cplusplus
}
#endif
#endif
