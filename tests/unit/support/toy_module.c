// toy_module.c: the toy's kernels, its host program and its tables.
#include "toy_module.h"

#include "base/arena.h"
#include "base/dtype.h"
#include "base/report.h"

#include <string.h>

const float fr_toy_weights[4] = {10, 20, 30, 40};

enum { X = FR_SLOT_FIRST_INPUT, INDEX, REQUEST, N, LENGTH, TAKEN, SPARE, Y, ZEROS, SLOT_COUNT };
enum { BAD_INDEX, BAD_LENGTH };

static void *address(int64_t handle) {
  return (void *)(intptr_t)handle; // NOLINT(performance-no-int-to-ptr): a handle is an address
}

static uint32_t take(const int64_t *arguments, int64_t task, void *scratch) {
  int64_t index = fr_load_integer(FR_I64, address(arguments[1]), (size_t)task);
  if (index < 0 || index >= (int64_t)FR_COUNT(fr_toy_weights)) return 1;
  *(float *)scratch = ((const float *)address(arguments[0]))[index];
  ((float *)address(arguments[2]))[task] = *(float *)scratch;
  return 0;
}

static uint32_t add(const int64_t *arguments, int64_t task, void *scratch) {
  (void)scratch;
  double sum = fr_load_float(FR_F32, address(arguments[0]), (size_t)task) +
               fr_load_float(FR_F32, address(arguments[1]), (size_t)task);
  fr_store_float(FR_F32, address(arguments[2]), (size_t)task, sum);
  return 0;
}

static uint32_t host(const fr_services *services, fr_call_state *call, int64_t *slots) {
  slots[LENGTH] = fr_load_integer(FR_I64, address(slots[REQUEST]), 0);
  if (slots[LENGTH] < 0) return services->fail(call, BAD_LENGTH, slots[LENGTH], 0);
  FR_TRY(services->reserve(call, 0, slots[N] * 4, TAKEN, ~0U));
  FR_TRY(
      services->reserve(call, 1, fr_load_integer(FR_I64, address(slots[REQUEST]), 1), SPARE, ~0U));
  FR_TRY(services->result(call, 0, Y, ~0U));
  FR_TRY(services->result(call, 1, ZEROS, ~0U));
  memset(address(slots[ZEROS]), 0, (size_t)slots[LENGTH] * 4);
  return services->launch(call, 0, 2);
}

static fr_string_id intern(fr_toy_module *toy, const char *text) {
  size_t at = toy->tables.strings.count;
  memcpy(toy->strings + at, text, strlen(text) + 1);
  toy->tables.strings.count += strlen(text) + 1;
  return (fr_string_id)at;
}

// Appends "jmp [rip + 0]" and the address that it reads.
static uint64_t add_jump(fr_toy_module *toy, uintptr_t target) {
  size_t at = toy->tables.code.count;
  toy->code[at] = 0xff;
  toy->code[at + 1] = 0x25;
  memcpy(toy->code + at + 6, &target, sizeof target);
  toy->tables.code.count += 16;
  return at;
}

static void add_port(fr_toy_module *toy, const char *name, fr_dtype dtype, fr_dim_record dim) {
  uint32_t index = (uint32_t)toy->tables.ports.count++;
  toy->dims[toy->tables.dims.count++] = dim;
  toy->ports[index] = (fr_port_record){intern(toy, name), dtype, 1, .first_dim = index};
}

static void add_launch(fr_toy_module *toy, const char *name, const char *sources,
                       fr_kernel_code *code, const uint32_t slots[3]) {
  uint32_t index = (uint32_t)toy->tables.launches.count++;
  fr_kernel_record *kernel = &toy->kernels[toy->tables.kernels.count++];
  kernel->name = intern(toy, name);
  kernel->code_offset = add_jump(toy, (uintptr_t)code);
  kernel->scratch_bytes = sizeof(float);
  toy->launches[index] = (fr_launch_record){
      .kernel = index,
      .first_operand = (uint32_t)toy->tables.operands.count,
      .operand_count = 3,
      .first_fault = BAD_INDEX,
      .fault_count = code == take,
      .sources = intern(toy, sources),
      .tasks = {.slot = N},
      .flops = {.slot = code == add ? N : FR_SLOT_ZERO},
      .bytes = {.offset = 100},
  };
  for (int i = 0; i < 3; i++) toy->operands[toy->tables.operands.count++].slot = slots[i];
}

void fr_toy_module_init(fr_toy_module *toy) {
  memset(toy, 0, sizeof *toy);
  toy->tables = (fr_module_tables){
      .strings = {toy->strings, 1},
      .functions = {&toy->function, 1},
      .ports = {toy->ports, 0},
      .dims = {toy->dims, 0},
      .kernels = {toy->kernels, 0},
      .launches = {toy->launches, 0},
      .operands = {toy->operands, 0},
      .faults = {toy->faults, FR_COUNT(toy->faults)},
      .code = {toy->code, 0},
      .weights = {(const unsigned char *)fr_toy_weights, sizeof fr_toy_weights},
  };
  toy->tables.target = intern(toy, "toy");
  fr_dim_record n = {-1, N, intern(toy, "n")};
  add_port(toy, "x", FR_F32, n);
  add_port(toy, "index", FR_I64, n);
  add_port(toy, "request", FR_I64, (fr_dim_record){.size = 2});
  add_port(toy, "y", FR_F32, n);
  add_port(toy, "zeros", FR_I32, (fr_dim_record){-1, LENGTH, intern(toy, "length")});
  add_launch(toy, "take", "Gather", take, (const uint32_t[]){FR_SLOT_WEIGHTS, INDEX, TAKEN});
  add_launch(toy, "add", "Add", add, (const uint32_t[]){X, TAKEN, Y});
  toy->faults[BAD_INDEX].place = intern(toy, "node 0");
  toy->faults[BAD_INDEX].message = intern(toy, "an index is out of range");
  toy->faults[BAD_LENGTH].place = intern(toy, "node 2");
  toy->faults[BAD_LENGTH].message = intern(toy, "length {} is below {}, the least");
  toy->function = (fr_function_record){
      .name = intern(toy, "main"),
      .input_count = 3,
      .output_count = 2,
      .launch_count = 2,
      .slot_count = SLOT_COUNT,
      .block_count = 2,
      .code_offset = add_jump(toy, (uintptr_t)host),
      .arena_bytes = 256,
      .live_bytes = 272,
  };
}
