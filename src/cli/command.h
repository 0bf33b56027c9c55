// command.h: the commands and their flags as data, and one request to run a command.
#ifndef FR_CLI_COMMAND_H
#define FR_CLI_COMMAND_H

#include "base/report.h"
#include "base/vec.h"

#include <stdint.h>

typedef enum {
  CLI_OUTPUT_FILE,
  CLI_FUNCTION,
  CLI_INPUT,
  CLI_OUTPUT,
  CLI_EXPECTED_OUTPUT,
  CLI_ATOL,
  CLI_RTOL,
  CLI_DEVICE,
  CLI_THREADS,
  CLI_RANKS,
  CLI_SEED,
  CLI_RUNS,
  CLI_PROFILE,
  CLI_TRACE,
  CLI_JSON,
  CLI_STAGE,
  CLI_DOT,
  CLI_FINITE,
  CLI_TARGET,
  CLI_PRECISION,
  CLI_QUANTIZE,
  CLI_SIZE,
  CLI_SHAPE,
  CLI_STATE,
  CLI_CAPACITY,
  CLI_STATE_TYPE,
  CLI_PARAMETERS,
  CLI_WEIGHTS,
  CLI_PREPARED,
  CLI_DUMP,
  CLI_FLAGFILE,
  CLI_HELP,
  CLI_FLAG_COUNT,
} cli_flag_id;

typedef uint64_t cli_flag_set;
#define CLI_BIT(id) ((cli_flag_set)1 << (id))

// These go to fr_options_set under their own names.
#define CLI_COMPILER_FLAGS                                                                         \
  (CLI_BIT(CLI_TARGET) | CLI_BIT(CLI_PRECISION) | CLI_BIT(CLI_QUANTIZE) | CLI_BIT(CLI_SIZE) |      \
   CLI_BIT(CLI_SHAPE) | CLI_BIT(CLI_STATE) | CLI_BIT(CLI_CAPACITY) | CLI_BIT(CLI_STATE_TYPE) |     \
   CLI_BIT(CLI_WEIGHTS) | CLI_BIT(CLI_DUMP))

// These decide what verify and reduce look at.
#define CLI_REDUCE_FLAGS                                                                           \
  ((CLI_COMPILER_FLAGS & ~CLI_BIT(CLI_DUMP) & ~CLI_BIT(CLI_WEIGHTS)) | CLI_BIT(CLI_PARAMETERS) |   \
   CLI_BIT(CLI_FUNCTION) | CLI_BIT(CLI_INPUT))

typedef enum {
  CLI_SWITCH, // takes no value
  CLI_TEXT,
  CLI_PATH,
  CLI_NATURAL,
  CLI_COUNT,  // a positive 32-bit integer
  CLI_AMOUNT, // a number that is not negative
} cli_value_kind;

// Gives words by number, and NULL past the last.
typedef const char *cli_list(size_t index);

typedef struct {
  const char *name; // a single letter takes a single dash
  cli_value_kind kind;
  const char *placeholder; // for the value, in help
  const char *help;
  cli_list *choice;     // the only values allowed; may be NULL
  cli_list *suggestion; // values for help and completion, where others are allowed; may be NULL
} cli_flag;

typedef struct cli_request cli_request;

typedef enum { CLI_ONE_OPERAND, CLI_MANY_OPERANDS, CLI_NO_OPERANDS } cli_arity;

typedef struct {
  const char *name;
  const char *usage; // what follows the name
  const char *summary, *details;
  cli_flag_set flags;
  cli_arity arity;
  cli_list *choice; // the only operands allowed; may be NULL
  fr_status (*run)(cli_request *request);
} cli_command;

// There are two programs: ferrule, and ferrule-run, which has no compiler.
extern const char cli_name[];
extern const bool cli_has_compiler;

extern const cli_flag cli_flags[CLI_FLAG_COUNT];
// This program's commands. Returns NULL past the end.
const cli_command *cli_command_at(size_t index);
const cli_command *cli_command_named(const char *name);

typedef FR_VEC(const char *) cli_words;

struct cli_request {
  fr_arena *arena; // owns all that the command opens
  fr_report *report;
  const cli_command *command;
  cli_words operands;
  cli_words values[CLI_FLAG_COUNT]; // of each flag, in order
  cli_words iree_flags;             // those of iree-compile, without their dashes
  const char *folder;               // where relative paths start; NULL for the working folder
  int32_t rank, ranks;              // of a job; 0 ranks outside one
  struct fr_world *world;           // if the ranks are in this process
  bool differs;                     // a result was not the expected one
};

// The last value given for a flag, or NULL.
static inline const char *cli_value(const cli_request *request, cli_flag_id flag) {
  const cli_words *values = &request->values[flag];
  return values->count ? values->items[values->count - 1] : NULL;
}

// Reports bad usage, as FR_INVALID.
#define CLI_REFUSE(request, ...) fr_fail((request)->report, FR_INVALID, cli_name, __VA_ARGS__)

fr_status cli_compile(cli_request *request);
fr_status cli_run(cli_request *request);
fr_status cli_bench(cli_request *request);
fr_status cli_check(cli_request *request);
fr_status cli_test(cli_request *request);
fr_status cli_verify(cli_request *request);
fr_status cli_reduce(cli_request *request);
fr_status cli_inspect(cli_request *request);
fr_status cli_completion(cli_request *request);
fr_status cli_manual(cli_request *request);

cli_list cli_shell_name;

#endif
