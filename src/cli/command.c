// command.c: the one table of commands and flags. Parsing, help, completion and the manual
// page all follow it.
#include "cli/command.h"

#include "cli/compiler_library.h"

#include <string.h>

static const char *stage_name(size_t index) {
  const cli_compiler *compiler = cli_load_compiler(NULL);
  return compiler ? compiler->stage_name(index) : NULL;
}

static const char *target_name(size_t index) {
  const cli_compiler *compiler = cli_load_compiler(NULL);
  return compiler ? compiler->target_name(index) : NULL;
}

static const char *device_name(size_t index) {
  if (index <= FR_OPENCL) return fr_device_kind_name((fr_device_kind)index);
  return index == FR_OPENCL + 1 && cli_has_compiler ? "reference" : NULL;
}

static const char *weights_place(size_t index) {
  return index == 0 ? "inside" : index == 1 ? "outside" : NULL;
}

const cli_flag cli_flags[CLI_FLAG_COUNT] = {
    [CLI_OUTPUT_FILE] = {"o", CLI_PATH, "PATH", .help = "where to write"},
    [CLI_FUNCTION] = {"function", CLI_TEXT, "NAME",
                      .help = "the function to call, if there are several"},
    [CLI_INPUT] = {"input", CLI_TEXT, "TENSOR", .help = "the next input"},
    [CLI_OUTPUT] =
        {"output", CLI_TEXT, "WHERE",
         .help = "for the next result: @FILE writes, +FILE appends, - prints, nothing drops"},
    [CLI_EXPECTED_OUTPUT] = {"expected_output", CLI_TEXT, "TENSOR",
                             .help =
                                 "what the next result must be, or (ignored); turns --output off"},
    [CLI_ATOL] = {"atol", CLI_AMOUNT, "X",
                  .help = "absolute tolerance (default 1e-4; 1e-3 for f16; 1e-2 for bf16)"},
    [CLI_RTOL] = {"rtol", CLI_AMOUNT, "X",
                  .help = "relative tolerance (default 1e-5; 1e-3 for f16; 0 for bf16)"},
    [CLI_DEVICE] = {"device", CLI_TEXT, "NAME",
                    .help = "where to run (default: the target's, or cpu)",
                    .suggestion = device_name},
    [CLI_THREADS] = {"threads", CLI_COUNT, "N",
                     .help = "how many threads (default: as many as this process can keep busy)"},
    [CLI_RANKS] = {"ranks", CLI_COUNT, "N",
                   .help = "split a sharded model into N ranks; {rank} in a path or a tensor is "
                           "each one's number"},
    [CLI_SEED] = {"seed", CLI_NATURAL, "N", .help = "for the model's random numbers (default 0)"},
    [CLI_RUNS] = {"runs", CLI_COUNT, "N",
                  .help = "how many calls to time (default: a second's worth)"},
    [CLI_PROFILE] = {"profile", CLI_SWITCH, NULL, .help = "list the kernels by time"},
    [CLI_TRACE] = {"trace", CLI_PATH, "FILE.json", .help = "write a timeline that Perfetto opens"},
    [CLI_JSON] = {"json", CLI_SWITCH, NULL, .help = "print one JSON object"},
    [CLI_STAGE] = {"stage", CLI_TEXT, "NAME", .help = "print the program as this stage leaves it",
                   .choice = stage_name},
    [CLI_DOT] = {"dot", CLI_SWITCH, NULL,
                 .help = "draw the graph for Graphviz, at --stage or as imported"},
    [CLI_FINITE] = {"finite", CLI_SWITCH, NULL,
                    .help = "also name the first op that yields NaN or infinity"},
    [CLI_TARGET] = {"target", CLI_TEXT, "NAME",
                    .help =
                        "the processor or GPU (default: host, or the device's), or a list of them",
                    .suggestion = target_name},
    [CLI_PRECISION] = {"precision", CLI_TEXT, "TYPE",
                       .help = "f32 (default), or f16, bf16 or int8 to let products round to it"},
    [CLI_QUANTIZE] = {"quantize", CLI_TEXT, "TYPE",
                      .help = "round the weights of matmuls to int8 or int4"},
    [CLI_SIZE] = {"size", CLI_TEXT, "NAME=N", .help = "pin a dynamic size; may be repeated"},
    [CLI_SHAPE] = {"shape", CLI_TEXT, "INPUT=1x3x8",
                   .help = "pin an input's shape; may be repeated"},
    [CLI_STATE] = {"state", CLI_TEXT, "PATTERN",
                   .help = "keep inputs such as 'past*' between calls, fed from their results"},
    [CLI_CAPACITY] = {"capacity", CLI_COUNT, "N",
                      .help = "how many positions that state may grow to (default 4096)"},
    [CLI_STATE_TYPE] = {"state_type", CLI_TEXT, "TYPE",
                        .help = "f32 (default), or f16 or bf16 to store growing state in it"},
    [CLI_PARAMETERS] = {"parameters", CLI_PATH, "[SCOPE=]FILE",
                        .help = "weights: safetensors, IRPA, GGUF or a folder; may be repeated"},
    [CLI_WEIGHTS] = {"weights", CLI_TEXT, "WHERE",
                     .help = "inside (default), or outside for a module that takes --parameters",
                     .choice = weights_place},
    [CLI_PREPARED] = {"prepared", CLI_PATH, "FILE",
                      .help = "keep the prepared parameters in a file, which processes share"},
    [CLI_DUMP] = {"dump", CLI_PATH, "DIR", .help = "write each stage of compilation into a folder"},
    [CLI_FLAGFILE] = {"flagfile", CLI_PATH, "FILE", .help = "read more flags, one a line"},
    [CLI_HELP] = {"help", CLI_SWITCH, NULL, .help = "show this help"},
};

#define MODEL_FLAGS                                                                                \
  (CLI_COMPILER_FLAGS | CLI_BIT(CLI_PARAMETERS) | CLI_BIT(CLI_FLAGFILE) | CLI_BIT(CLI_HELP))
#define TEST_FLAGS                                                                                 \
  (MODEL_FLAGS | CLI_BIT(CLI_ATOL) | CLI_BIT(CLI_RTOL) | CLI_BIT(CLI_DEVICE) |                     \
   CLI_BIT(CLI_THREADS) | CLI_BIT(CLI_SEED))
#define RUN_FLAGS                                                                                  \
  (TEST_FLAGS | CLI_BIT(CLI_RANKS) | CLI_BIT(CLI_PREPARED) | CLI_BIT(CLI_FUNCTION) |               \
   CLI_BIT(CLI_INPUT) | CLI_BIT(CLI_OUTPUT) | CLI_BIT(CLI_EXPECTED_OUTPUT))
#define BENCH_FLAGS                                                                                \
  (RUN_FLAGS | CLI_BIT(CLI_RUNS) | CLI_BIT(CLI_PROFILE) | CLI_BIT(CLI_TRACE) | CLI_BIT(CLI_JSON))

#define DEBUG_FLAGS (CLI_REDUCE_FLAGS | CLI_BIT(CLI_FLAGFILE) | CLI_BIT(CLI_HELP))

#define TENSOR_FORMS                                                                               \
  "A TENSOR is one of:\n"                                                                          \
  "  @x.npy             the file's first array; +x.npy is the next, *x.npy all the rest\n"         \
  "  2x2xf32=1,2,3,4    values; one fills the tensor, and none means zeros\n"                      \
  "  2x2xf32=@x.bin     raw bytes; =+x.bin goes on from the last read\n"                           \
  "  7                  a scalar of the type that the function wants\n"

#define BENCH_DETAILS                                                                              \
  "Without --input, the inputs are seeded random numbers, and --size gives their\n"                \
  "dynamic sizes.\n\n" TENSOR_FORMS
#define FLAG_FILES "Each of those holds the --input and --expected_output flags of one run.\n"

static const cli_command model_commands[] = {
    {.name = "compile",
     .usage = "MODEL -o OUT.frl",
     .summary = "Compile a model into a module of native code and weights",
     .details = "MODEL is a .onnx, .pt2 or .mlir file, or - for standard input.\nThe module "
                "appears whole or not at all.\n",
     .flags = MODEL_FLAGS | CLI_BIT(CLI_RANKS) | CLI_BIT(CLI_OUTPUT_FILE),
     .run = cli_compile},
    {.name = "run",
     .usage = "MODEL|MODULE",
     .summary = "Call a function once, and print, write or check its results",
     .details = TENSOR_FORMS,
     .flags = RUN_FLAGS,
     .run = cli_run},
    {.name = "bench",
     .usage = "MODEL|MODULE",
     .summary = "Time a function",
     .details = BENCH_DETAILS,
     .flags = BENCH_FLAGS,
     .run = cli_bench},
    {.name = "check",
     .usage = "MODEL|MODULE",
     .summary = "List every problem in a model, without generating code",
     .details = "For a module, it tests every checksum, that of the weights included.\n",
     .flags = MODEL_FLAGS | CLI_BIT(CLI_PREPARED),
     .run = cli_check},
    {.name = "test",
     .usage = "DIR...",
     .summary = "Run every case folder below some folders",
     .details = "A case folder has model.onnx, .mlir, .pt2 or .ir, and some\n"
                "run_module_io_flags*.txt.\n" FLAG_FILES,
     .flags = TEST_FLAGS,
     .arity = CLI_MANY_OPERANDS,
     .run = cli_test},
    {.name = "verify",
     .usage = "MODEL",
     .summary = "Name the first op whose compiled code differs from the reference",
     .details = BENCH_DETAILS,
     .flags = DEBUG_FLAGS | CLI_BIT(CLI_DEVICE) | CLI_BIT(CLI_FINITE),
     .run = cli_verify},
    {.name = "reduce",
     .usage = "MODEL -o DIR",
     .summary = "Cut a model that differs or faults down to a case of a few ops",
     .details = BENCH_DETAILS,
     .flags = DEBUG_FLAGS | CLI_BIT(CLI_OUTPUT_FILE),
     .run = cli_reduce},
    {.name = "inspect",
     .usage = "MODEL|MODULE",
     .summary = "Show functions, types, kernels and memory, or a stage of compilation",
     .details = "",
     .flags = MODEL_FLAGS | CLI_BIT(CLI_JSON) | CLI_BIT(CLI_STAGE) | CLI_BIT(CLI_DOT),
     .run = cli_inspect},
};

// What ferrule-run has in their place.
static const cli_command module_commands[] = {
    {.name = "run",
     .usage = "MODULE",
     .summary = "Call a function once, and print, write or check its results",
     .details = TENSOR_FORMS,
     .flags = RUN_FLAGS & ~CLI_COMPILER_FLAGS,
     .run = cli_run},
    {.name = "bench",
     .usage = "MODULE",
     .summary = "Time a function",
     .details = BENCH_DETAILS,
     .flags = (BENCH_FLAGS & ~CLI_COMPILER_FLAGS) | CLI_BIT(CLI_SIZE),
     .run = cli_bench},
    {.name = "check",
     .usage = "MODULE",
     .summary = "Test every checksum of a module, that of the weights included",
     .details = "",
     .flags = CLI_BIT(CLI_PARAMETERS) | CLI_BIT(CLI_PREPARED) | CLI_BIT(CLI_HELP),
     .run = cli_check},
    {.name = "test",
     .usage = "DIR...",
     .summary = "Run every case folder below some folders",
     .details = "A case folder has model.frl and some run_module_io_flags*.txt.\n" FLAG_FILES,
     .flags = TEST_FLAGS & ~CLI_COMPILER_FLAGS,
     .arity = CLI_MANY_OPERANDS,
     .run = cli_test},
    {.name = "inspect",
     .usage = "MODULE",
     .summary = "Show targets, functions, types, kernels and memory",
     .details = "",
     .flags = CLI_BIT(CLI_JSON) | CLI_BIT(CLI_HELP),
     .run = cli_inspect},
};

static const cli_command common_commands[] = {
    {.name = "completion",
     .usage = "bash|zsh|fish",
     .summary = "Print a script that makes a shell complete commands and flags",
     .details = "",
     .flags = CLI_BIT(CLI_HELP),
     .choice = cli_shell_name,
     .run = cli_completion},
    {.name = "manual",
     .usage = "",
     .summary = "Print the manual page, for man -l -",
     .details = "",
     .flags = CLI_BIT(CLI_HELP),
     .arity = CLI_NO_OPERANDS,
     .run = cli_manual},
};

const cli_command *cli_command_at(size_t index) {
  size_t own = cli_has_compiler ? FR_COUNT(model_commands) : FR_COUNT(module_commands);
  if (index < own) return &(cli_has_compiler ? model_commands : module_commands)[index];
  return index - own < FR_COUNT(common_commands) ? &common_commands[index - own] : NULL;
}

const cli_command *cli_command_named(const char *name) {
  for (size_t i = 0; cli_command_at(i); i++)
    if (strcmp(cli_command_at(i)->name, name) == 0) return cli_command_at(i);
  return NULL;
}
