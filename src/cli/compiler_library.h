// compiler_library.h: the compiler, loaded only when a command meets a model.
// Merely starting LLVM touches over 20 MB, which running a module should not pay for.
#ifndef FR_CLI_COMPILER_LIBRARY_H
#define FR_CLI_COMPILER_LIBRARY_H

#include <ferrule/compiler.h>

// The functions of compiler.h, without their "fr_".
#define CLI_COMPILER_FUNCTIONS(each)                                                               \
  each(options_create) each(options_destroy) each(options_set) each(model_open)                    \
      each(model_open_memory) each(model_close) each(model_compile) each(model_interpret)          \
          each(model_print) each(stage_name) each(set_fatal_handler) each(version)                 \
              each(target_name) each(model_observe) each(model_verify) each(model_reduce)          \
                  each(options_add_parameters) each(model_compile_to_file)

// NOLINTNEXTLINE(bugprone-macro-parentheses): `name` is being declared.
#define CLI_POINTER_TO(name) __typeof__(fr_##name) *name;

typedef struct {
  CLI_COMPILER_FUNCTIONS(CLI_POINTER_TO)
} cli_compiler;

// Loads libferrule.so the first time. Returns NULL, and reports why, if it cannot.
const cli_compiler *cli_load_compiler(fr_report *report);

#endif
