// prepare.c: the preparing function is compiled like any other, but to run here whatever the target
// is. It reads the constants where the model's file is mapped, and writes straight into the new
// module.
#include "compiler/prepare.h"

#include "base/integer.h"
#include "base/report.h"
#include "codegen/codegen.h"
#include "compiler/targets.h"
#include "module/format.h"
#include "runtime/assemble.h"
#include "runtime/thread_pool.h"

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

static fr_tensor tensor_for(fr_arena *arena, fr_value value, const void *data) {
  int64_t *sizes = FR_NEW(arena, int64_t, value->shape.rank);
  for (int k = 0; k < value->shape.rank; k++) sizes[k] = value->shape.dim[k]->constant;
  size_t bytes = (size_t)fr_static_count(&value->shape) * fr_dtype_size(value->dtype);
  return (fr_tensor){value->dtype, value->shape.rank, sizes, (void *)data, .bytes = bytes};
}

typedef FR_VEC(fr_tensor) tensors;

static void *place_of_result(void *places, size_t index, size_t bytes) {
  const fr_tensor *place = &((const tensors *)places)->items[index];
  return bytes == place->bytes ? place->data : NULL;
}

// Results go to `places` through an allocator, which spares them the tests of each against each.
static fr_status run_plan(fr_plan *plan, const fr_machine *machine, tensors inputs, tensors places,
                          fr_report *report) {
  fr_tensor *results = FR_NEW(plan->tables.arena, fr_tensor, places.count);
  fr_context_options options = {sizeof options, .allocate_result = place_of_result,
                                .allocator_state = &places};
  fr_module *module = NULL;
  fr_context *context = NULL;
  fr_status status = fr_build_module(plan, machine, 0, &module, &(void *){NULL}, report);
  if (status == FR_OK) status = fr_context_create(module, &options, &context, report);
  if (status == FR_OK)
    status = fr_call(context, 0, inputs.items, (size_t)inputs.count, results, (size_t)places.count,
                     report);
  fr_context_destroy(context);
  fr_module_destroy(module);
  return status;
}

// A constant that is stored as it is.
typedef struct {
  const char *data;
  int64_t start, end; // among the weights
} plain_weight;

typedef struct {
  char *memory;
  int64_t bytes;
  FR_VEC(plain_weight) plain; // in order
} filling;

static const plain_weight *first_ending_after(const filling *f, int64_t offset) {
  int low = 0, high = f->plain.count;
  while (low < high) {
    int middle = low + (high - low) / 2;
    if (f->plain.items[middle].end > offset)
      high = middle;
    else
      low = middle + 1;
  }
  return low < f->plain.count ? &f->plain.items[low] : NULL;
}

static uint32_t fill_huge_page(const int64_t *arguments, int64_t task, void *scratch) {
  enum { SMALLEST_PAGE_BYTES = 4096 };
  (void)scratch;
  const filling *f = (const filling *)arguments;
  int64_t start = task * FR_HUGE_PAGE_BYTES, end = fr_min64(start + FR_HUGE_PAGE_BYTES, f->bytes);
  for (int64_t at = start; at < end; at += SMALLEST_PAGE_BYTES) f->memory[at] = 0;
  for (const plain_weight *w = first_ending_after(f, start);
       w && w < f->plain.items + f->plain.count && w->start < end; w++) {
    int64_t from = fr_max64(start, w->start), to = fr_min64(end, w->end);
    memcpy(f->memory + from, w->data + (from - w->start), (size_t)(to - from));
  }
  return 0;
}

// Most of the time that weights take goes to the system clearing their pages. Left to the kernels,
// every thread would wait for the same page, so here each thread is the first to touch its own.
static fr_status fill_pages(const filling *f, fr_report *report) {
  int64_t pages = fr_ceil_div(f->bytes, FR_HUGE_PAGE_BYTES);
  int64_t threads = fr_min64(fr_min64(fr_host_threads(), FR_MOST_THREADS), fr_max64(pages, 1));
  fr_thread_pool *pool;
  FR_TRY(fr_thread_pool_create((int)threads, 0, &pool, report));
  fr_thread_pool_run(pool, fill_huge_page, (const int64_t *)f, pages);
  fr_thread_pool_destroy(pool);
  return FR_OK;
}

fr_status fr_prepare_weights(const fr_program *program, const bool *is_stored,
                             const fr_weights *weights, const fr_machine *target, void *memory,
                             fr_report *report) {
  fr_arena *arena = program->arena;
  tensors inputs = {0}, places = {0};
  filling f = {memory, .bytes = weights->bytes};
  FR_EACH (weight, &weights->list) {
    fr_tensor place = tensor_for(arena, weight->value, f.memory + weight->offset);
    if (weight->value->op != FR_CONSTANT)
      FR_PUSH(arena, &places, place);
    else if (place.bytes)
      FR_PUSH(arena, &f.plain,
              (plain_weight){weight->value->is.data, weight->offset,
                             weight->offset + (int64_t)place.bytes});
  }
  FR_TRY(fill_pages(&f, report));
  if (places.count == 0) return FR_OK;
  fr_function function = fr_preparing_function(program, is_stored, weights);
  FR_EACH (constant, &function.body->parameters)
    FR_PUSH(arena, &inputs, tensor_for(arena, *constant, (*constant)->is.data));
  fr_machine machine = fr_preparing_machine(target);
  fr_plan plan;
  FR_TRY(fr_plan_preparation(program, &function, is_stored, &machine, &plan, report));
  return run_plan(&plan, &machine, inputs, places, report);
}
