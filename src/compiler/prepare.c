// prepare.c: the preparing function is compiled like any other, but to run here whatever the target
// is. It reads the constants where the model's file is mapped, and writes straight into the new
// module.
#include "compiler/prepare.h"

#include "base/report.h"
#include "codegen/codegen.h"
#include "compiler/targets.h"
#include "runtime/assemble.h"

#include <string.h>

fr_status fr_build_module(fr_plan *plan, const fr_machine *machine, size_t weight_bytes,
                          fr_module **module, void **weights, fr_report *report) {
  fr_bytes code;
  FR_TRY(fr_generate_code(plan, machine, fr_host_threads(), &code, report));
  fr_string_id target = fr_add_string(&plan->tables, machine->name);
  fr_module_tables tables = fr_finish_tables(&plan->tables);
  tables.target = target;
  tables.features = fr_features_of(machine);
  tables.code.items = code.data;
  tables.code.count = code.size;
  tables.weights.count = weight_bytes;
  return fr_module_assemble(&tables, module, weights, report);
}

static fr_tensor tensor_for(fr_arena *arena, fr_value value, const void *data) {
  int64_t *sizes = FR_NEW(arena, int64_t, value->shape.rank);
  for (int k = 0; k < value->shape.rank; k++) sizes[k] = value->shape.dim[k]->constant;
  size_t bytes = (size_t)fr_static_count(&value->shape) * fr_dtype_size(value->dtype);
  return (fr_tensor){value->dtype, value->shape.rank, sizes, (void *)data, .bytes = bytes};
}

typedef FR_VEC(fr_tensor) tensors;

static fr_status run_plan(fr_plan *plan, const fr_machine *machine, tensors inputs, tensors results,
                          fr_report *report) {
  fr_module *module = NULL;
  fr_context *context = NULL;
  fr_status status = fr_build_module(plan, machine, 0, &module, &(void *){NULL}, report);
  if (status == FR_OK) status = fr_context_create(module, NULL, &context, report);
  if (status == FR_OK)
    status = fr_call(context, 0, inputs.items, (size_t)inputs.count, results.items,
                     (size_t)results.count, report);
  fr_context_destroy(context);
  fr_module_destroy(module);
  return status;
}

fr_status fr_prepare_weights(const fr_program *program, const bool *is_stored,
                             const fr_weights *weights, const fr_machine *target, void *memory,
                             fr_report *report) {
  fr_arena *arena = program->arena;
  tensors inputs = {0}, results = {0};
  FR_EACH (weight, &weights->list) {
    fr_tensor place = tensor_for(arena, weight->value, (char *)memory + weight->offset);
    if (weight->value->op != FR_CONSTANT)
      FR_PUSH(arena, &results, place);
    else
      memcpy(place.data, weight->value->is.data, place.bytes);
  }
  if (results.count == 0) return FR_OK;
  fr_function function = fr_preparing_function(program, is_stored, weights);
  FR_EACH (constant, &function.body->parameters)
    FR_PUSH(arena, &inputs, tensor_for(arena, *constant, (*constant)->is.data));
  fr_machine machine = fr_preparing_machine(target);
  fr_plan plan;
  FR_TRY(fr_plan_preparation(program, &function, is_stored, &machine, &plan, report));
  return run_plan(&plan, &machine, inputs, results, report);
}
