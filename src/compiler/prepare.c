// prepare.c: the preparing function is compiled like any other. If the program has all its weights
// it runs now, here, whatever the target is. Otherwise it goes into the module, with a table of
// what to run it on.
#include "compiler/prepare.h"

#include "base/report.h"
#include "codegen/codegen.h"
#include "compiler/targets.h"
#include "import/outside.h"
#include "module/file.h"
#include "module/format.h"
#include "runtime/assemble.h"
#include "runtime/preparation.h"

#include <string.h>

fr_status fr_build_module(fr_plan *plan, const fr_machine *machine, size_t weight_bytes,
                          fr_module **module, void **weights, fr_report *report) {
  fr_code code;
  fr_machine host = fr_controlling_machine(machine);
  FR_TRY(fr_generate_code(plan, machine, &host, fr_host_threads(), &code, report));
  fr_string_id target = fr_add_string(&plan->tables, machine->name);
  fr_string_id architecture =
      machine->gpu && !machine->is_opencl ? fr_add_string(&plan->tables, machine->gpu->name) : 0;
  fr_module_tables tables = fr_finish_tables(&plan->tables);
  tables.target = target;
  tables.device = fr_device_of(machine);
  tables.architecture = architecture;
  tables.features = fr_features_of(&host);
  fr_table_set(&tables, FR_SECTION_CODE, code.native);
  fr_table_set(&tables, FR_SECTION_DEVICE_CODE, code.device);
  tables.weights.count = weight_bytes;
  return fr_module_assemble(&tables, module, weights, report);
}

static int64_t bytes_of(fr_value value) {
  return fr_static_count(&value->shape) * (int64_t)fr_dtype_size(value->dtype);
}

static void release_module(void *module) { fr_module_destroy(module); }

// The program's arena owns the module.
static fr_status build_preparer(const fr_weight_recipe *recipe, const fr_function *function,
                                fr_machine machine, const fr_module **preparer, fr_report *report) {
  fr_plan plan;
  fr_module *module;
  FR_TRY(
      fr_plan_preparation(recipe->program, function, recipe->is_stored, &machine, &plan, report));
  FR_TRY(fr_build_module(&plan, &machine, 0, &module, &(void *){NULL}, report));
  fr_arena_defer(recipe->program->arena, release_module, module);
  *preparer = module;
  return FR_OK;
}

// ---- Now

static fr_tensor tensor_of(fr_arena *arena, fr_value constant) {
  int64_t *sizes = FR_NEW(arena, int64_t, constant->shape.rank);
  for (int k = 0; k < constant->shape.rank; k++) sizes[k] = constant->shape.dim[k]->constant;
  return (fr_tensor){constant->dtype, constant->shape.rank, sizes, (void *)constant->is.data,
                     .bytes = (size_t)bytes_of(constant)};
}

fr_status fr_prepare_weights(const fr_weight_recipe *recipe, void *memory, bool is_file,
                             fr_report *report) {
  fr_arena *arena = recipe->program->arena;
  fr_preparation job = {.bytes = recipe->weights->bytes};
  FR_EACH (weight, &recipe->weights->list) {
    fr_weight_place place = {weight->offset, bytes_of(weight->value), weight->value->is.data};
    if (weight->value->op == FR_CONSTANT)
      FR_PUSH(arena, &job.copies, place);
    else
      FR_PUSH(arena, &job.results, place);
  }
  if (job.results.count) {
    fr_function function =
        fr_preparing_function(recipe->program, recipe->is_stored, recipe->weights);
    FR_EACH (constant, &function.body->parameters)
      FR_PUSH(arena, &job.inputs, tensor_of(arena, *constant));
    FR_TRY(build_preparer(recipe, &function, fr_preparing_machine(recipe->target), &job.preparer,
                          report));
  }
  return fr_run_preparation(&job, memory, is_file, report);
}

// ---- At load

typedef struct {
  fr_tables *tables;
  const fr_weights *weights;
  fr_map numbers;  // of the sources, by the first equal value
  fr_weights held; // the constants among them
} source_list;

static uint32_t source_for(source_list *list, fr_value value) {
  fr_tables *tables = list->tables;
  fr_value first = list->weights->first_equal[value->id];
  const int *known = fr_map_get_pointer(&list->numbers, first);
  if (known) return (uint32_t)*known;
  fr_map_put_pointer(tables->arena, &list->numbers, first,
                     FR_COPY(tables->arena, int, &tables->sources.count, 1));
  const fr_outside *name = value->is.outside ? value->is.outside : &(fr_outside){"", "", ""};
  fr_source_record source = {fr_add_static_port(tables, name->name, value), .held = -1};
  source.scope = fr_add_string(tables, name->scope);
  source.aliases = fr_add_string(tables, name->aliases);
  if (value->op == FR_CONSTANT) source.held = fr_weight_offset(tables->arena, &list->held, value);
  FR_PUSH(tables->arena, &tables->sources, source);
  return (uint32_t)tables->sources.count - 1;
}

static void list_uses(source_list *list, const fr_function *preparer) {
  fr_tables *tables = list->tables;
  FR_EACH (input, &preparer->body->parameters)
    FR_PUSH(tables->arena, &tables->uses,
            (fr_use_record){FR_USE_INPUT, .source = source_for(list, *input)});
  FR_EACH (weight, &list->weights->list) {
    bool is_copy = fr_is_weight(weight->value->op);
    FR_PUSH(tables->arena, &tables->uses,
            (fr_use_record){is_copy ? FR_USE_COPY : FR_USE_RESULT,
                            is_copy ? source_for(list, weight->value) : 0,
                            .offset = (uint64_t)weight->offset, (uint64_t)bytes_of(weight->value)});
  }
  FR_EACH (loan, &list->weights->loans)
    FR_PUSH(tables->arena, &tables->uses,
            (fr_use_record){FR_USE_LOAN, source_for(list, loan->value), loan->function,
                            .slot = loan->slot});
}

fr_status fr_build_unprepared_module(fr_plan *plan, const fr_weight_recipe *recipe,
                                     fr_module **module, fr_report *report) {
  source_list list = {&plan->tables, recipe->weights,
                      .held = {.first_equal = recipe->weights->first_equal}};
  fr_values outside = fr_list_outside_weights(recipe->program);
  FR_EACH (value, &outside) source_for(&list, *value); // so they are listed in the model's order
  fr_function function = fr_preparing_function(recipe->program, recipe->is_stored, recipe->weights);
  list_uses(&list, &function);
  if (function.body->results.count) {
    const fr_module *preparer;
    FR_TRY(build_preparer(recipe, &function,
                          fr_plainest_machine(fr_controlling_machine(recipe->target)), &preparer,
                          report));
    plan->tables.preparer = fr_module_image(plan->tables.arena, fr_module_contents(preparer));
  }
  char *memory;
  FR_TRY(fr_build_module(plan, recipe->target, (size_t)list.held.bytes, module, (void **)&memory,
                         report));
  FR_EACH (weight, &list.held.list)
    memcpy(memory + weight->offset, weight->value->is.data, (size_t)bytes_of(weight->value));
  return FR_OK;
}
