// compiled.h: runs a graph's text through the public interface, compiled or on the reference.
#ifndef FR_TESTS_COMPILED_H
#define FR_TESTS_COMPILED_H

#include "rows.h"

#include <ferrule/compiler.h>

// Makes a module that lives as long as the arena. `target` is one of compiler.h, or "reference".
// Gives NULL, with the reason in `report`, if that fails or draws a warning.
const fr_module *fr_test_module(fr_arena *arena, const char *text, const char *target,
                                fr_report *report);
// A context that lives as long as the arena, or NULL if this machine cannot run the module.
fr_context *fr_test_context(fr_arena *arena, const fr_module *module, int threads);

#endif
