// open.h: from a command's operand to a model or a module. The request's arena owns them.
#ifndef FR_CLI_OPEN_H
#define FR_CLI_OPEN_H

#include "cli/command.h"
#include "cli/compiler_library.h"

typedef struct {
  const char *name;             // for messages
  fr_model *model;              // NULL if the file was a module, or once it is compiled
  fr_module *module;            // NULL until the model is compiled
  const cli_compiler *compiler; // NULL if the file was a module
  fr_parameters *parameters;    // NULL if the request names none
} cli_program;

// Reads a model or loads a module, whichever the file's content says. A module is already
// compiled, so it refuses the compiler's flags, other than those in `tolerated`.
fr_status cli_open(cli_request *request, const char *path, cli_flag_set tolerated,
                   cli_program **program);

// The same, and then gives the program a module for the request's device.
fr_status cli_open_module(cli_request *request, const char *path, cli_flag_set tolerated,
                          cli_program **program);

// Compiles the program's model, or wraps it for the interpreter, if it has no module yet.
fr_status cli_make_module(cli_request *request, cli_program *program);

// Compiles the program's model into a file.
fr_status cli_write_module(cli_request *request, cli_program *program, const char *path);

// Gives the program's module the request's parameters, or with `only_checks` tries them.
fr_status cli_give_parameters(cli_request *request, cli_program *program, bool only_checks);

#endif
