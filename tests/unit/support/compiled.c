// compiled.c: runs a graph's text through the public interface, compiled or on the reference.
#include "compiled.h"

#include <string.h>

static void destroy_options(void *options) { fr_options_destroy(options); }
static void close_model(void *model) { fr_model_close(model); }
static void destroy_module(void *module) { fr_module_destroy(module); }
static void destroy_context(void *context) { fr_context_destroy(context); }

const fr_module *fr_test_module(fr_arena *arena, const char *text, const char *target,
                                fr_report *report) {
  bool is_reference = strcmp(target, "reference") == 0;
  fr_options *options = fr_options_create();
  fr_arena_defer(arena, destroy_options, options);
  if (!is_reference && fr_options_set(options, "target", target, report) != FR_OK) return NULL;

  fr_model *model;
  if (fr_model_open_memory(text, strlen(text), "test", options, &model, report) != FR_OK)
    return NULL;
  fr_arena_defer(arena, close_model, model);
  fr_module *module;
  if ((is_reference ? fr_model_interpret : fr_model_compile)(model, &module, report) != FR_OK)
    return NULL;
  fr_arena_defer(arena, destroy_module, module);
  return fr_report_count(report) ? NULL : module;
}

fr_context *fr_test_context(fr_arena *arena, const fr_module *module, int threads) {
  fr_context_options options = {sizeof options, .threads = threads};
  fr_context *context;
  fr_status status = fr_context_create(module, &options, &context, NULL);
  if (status == FR_UNSUPPORTED) return NULL;
  assert_int_equal(status, FR_OK);
  fr_arena_defer(arena, destroy_context, context);
  return context;
}
