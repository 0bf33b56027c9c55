// command.c: the one table of commands and flags. Parsing and help both follow it.
#include "cli/command.h"

#include "cli/compiler_library.h"

#include <string.h>

const cli_flag cli_flags[CLI_FLAG_COUNT] = {
    [CLI_OUTPUT_FILE] = {"o", CLI_PATH, "OUT.frl", "the module to write", NULL},
    [CLI_FUNCTION] = {"function", CLI_TEXT, "NAME", "the function to call, if there are several",
                      NULL},
    [CLI_INPUT] = {"input", CLI_TEXT, "TENSOR", "the next input", NULL},
    [CLI_OUTPUT] = {"output", CLI_TEXT, "WHERE",
                    "for the next result: @FILE writes, +FILE appends, - prints, nothing drops",
                    NULL},
    [CLI_EXPECTED_OUTPUT] = {"expected_output", CLI_TEXT, "TENSOR",
                             "what the next result must be, or (ignored); turns --output off",
                             NULL},
    [CLI_ATOL] = {"atol", CLI_AMOUNT, "X",
                  "absolute tolerance (default 1e-4; 1e-3 for f16; 1e-2 for bf16)", NULL},
    [CLI_RTOL] = {"rtol", CLI_AMOUNT, "X",
                  "relative tolerance (default 1e-5; 1e-3 for f16; 0 for bf16)", NULL},
    [CLI_DEVICE] = {"device", CLI_TEXT, "NAME",
                    "cpu (default), or reference for the plain interpreter", NULL},
    [CLI_THREADS] = {"threads", CLI_COUNT, "N",
                     "how many threads (default: as many as this process can keep busy)", NULL},
    [CLI_RUNS] = {"runs", CLI_COUNT, "N", "how many calls to time (default: a second's worth)",
                  NULL},
    [CLI_PROFILE] = {"profile", CLI_SWITCH, NULL, "list the kernels by time", NULL},
    [CLI_JSON] = {"json", CLI_SWITCH, NULL, "print one JSON object", NULL},
    [CLI_STAGE] = {"stage", CLI_TEXT, "NAME", "print the program as this stage leaves it",
                   cli_stage_name},
    [CLI_DOT] = {"dot", CLI_SWITCH, NULL, "draw the graph for Graphviz, at --stage or as imported",
                 NULL},
    [CLI_TARGET] = {"target", CLI_TEXT, "NAME",
                    "host (default), x86-64-v3 or x86-64-v4, either with +vnni", NULL},
    [CLI_PRECISION] = {"precision", CLI_TEXT, "TYPE", "f32 (default)", NULL},
    [CLI_SIZE] = {"size", CLI_TEXT, "NAME=N", "pin a dynamic size; may be repeated", NULL},
    [CLI_SHAPE] = {"shape", CLI_TEXT, "INPUT=1x3x8", "pin an input's shape; may be repeated", NULL},
    [CLI_DUMP] = {"dump", CLI_PATH, "DIR", "write each stage of compilation into a folder", NULL},
    [CLI_FLAGFILE] = {"flagfile", CLI_PATH, "FILE", "read more flags, one a line", NULL},
    [CLI_HELP] = {"help", CLI_SWITCH, NULL, "show this help", NULL},
};

#define MODEL_FLAGS (CLI_COMPILER_FLAGS | CLI_BIT(CLI_FLAGFILE) | CLI_BIT(CLI_HELP))
#define TEST_FLAGS                                                                                 \
  (MODEL_FLAGS | CLI_BIT(CLI_ATOL) | CLI_BIT(CLI_RTOL) | CLI_BIT(CLI_DEVICE) | CLI_BIT(CLI_THREADS))
#define RUN_FLAGS                                                                                  \
  (TEST_FLAGS | CLI_BIT(CLI_FUNCTION) | CLI_BIT(CLI_INPUT) | CLI_BIT(CLI_OUTPUT) |                 \
   CLI_BIT(CLI_EXPECTED_OUTPUT))

#define TENSOR_FORMS                                                                               \
  "A TENSOR is one of:\n"                                                                          \
  "  @x.npy             the file's first array; +x.npy is the next, *x.npy all the rest\n"         \
  "  2x2xf32=1,2,3,4    values; one fills the tensor, and none means zeros\n"                      \
  "  2x2xf32=@x.bin     raw bytes; =+x.bin goes on from the last read\n"                           \
  "  7                  a scalar of the type that the function wants\n"

static const cli_command commands[] = {
    {.name = "compile",
     .usage = "MODEL -o OUT.frl",
     .summary = "Compile a model into a module of native code and weights",
     .details = "MODEL is a .onnx, .pt2 or .mlir file, or - for standard input.\nThe module "
                "appears whole or not at all.\n",
     .flags = MODEL_FLAGS | CLI_BIT(CLI_OUTPUT_FILE),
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
     .details = "Without --input, the inputs are seeded random numbers, and --size gives their\n"
                "dynamic sizes.\n\n" TENSOR_FORMS,
     .flags = RUN_FLAGS | CLI_BIT(CLI_RUNS) | CLI_BIT(CLI_PROFILE) | CLI_BIT(CLI_JSON),
     .run = cli_bench},
    {.name = "check",
     .usage = "MODEL|MODULE",
     .summary = "List every problem in a model, without generating code",
     .details = "For a module, it tests every checksum, that of the weights included.\n",
     .flags = MODEL_FLAGS,
     .run = cli_check},
    {.name = "test",
     .usage = "DIR...",
     .summary = "Run every case folder below some folders",
     .details = "A case folder has model.onnx, .mlir or .pt2, and some run_module_io_flags*.txt.\n"
                "Each of those holds the --input and --expected_output flags of one run.\n",
     .flags = TEST_FLAGS,
     .many_operands = true,
     .run = cli_test},
    {.name = "inspect",
     .usage = "MODEL|MODULE",
     .summary = "Show functions, types, kernels and memory, or a stage of compilation",
     .details = "",
     .flags = MODEL_FLAGS | CLI_BIT(CLI_JSON) | CLI_BIT(CLI_STAGE) | CLI_BIT(CLI_DOT),
     .run = cli_inspect},
};

const cli_command *cli_command_at(size_t index) {
  return index < FR_COUNT(commands) ? &commands[index] : NULL;
}

const cli_command *cli_command_named(const char *name) {
  for (size_t i = 0; i < FR_COUNT(commands); i++)
    if (strcmp(commands[i].name, name) == 0) return &commands[i];
  return NULL;
}
