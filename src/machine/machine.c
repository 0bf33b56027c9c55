// machine.c: the table of targets, and a cost model for register tiles.
#include "machine/machine.h"

#include "base/arena.h"
#include "base/integer.h"

#include <math.h>
#include <unistd.h>

// The caches are the smallest that are common with each instruction set.
static const fr_machine machines[] = {
    {"x86-64-v3", 0, 32, 16, false, .level2_bytes = 256 << 10},
    {"x86-64-v4", FR_AVX512, 64, 32, false, .level2_bytes = 1 << 20},
    {"x86-64-v3+vnni", FR_VNNI, 32, 16, true, .level2_bytes = 1 << 20},
    {"x86-64-v4+vnni", FR_AVX512 | FR_VNNI, 64, 32, true, .level2_bytes = 1 << 20},
    {"x86-64-v4+bf16", FR_AVX512 | FR_VNNI | FR_BF16_DOT, 64, 32, true, true,
     .level2_bytes = 1 << 20},
    {"x86-64-v4-on-v3", 0, 64, 32, true, true, .level2_bytes = 1 << 20},
    {"aarch64", FR_NEON, 16, 32, false, .level2_bytes = 256 << 10},
    {"aarch64+i8mm", FR_NEON | FR_I8MM, 16, 32, true, .level2_bytes = 512 << 10},
};

const fr_machine *fr_machine_at(size_t index) {
  return index < FR_COUNT(machines) ? &machines[index] : NULL;
}

fr_machine fr_host_machine(unsigned extensions) {
  fr_machine machine = machines[0];
  for (size_t i = FR_COUNT(machines); i-- > 0;)
    if (machines[i].extensions == extensions) machine = machines[i];
  // Virtual machines report anything, so only a plausible size is believed.
  long reported = sysconf(_SC_LEVEL2_CACHE_SIZE);
  if (reported >= 128 << 10 && reported <= 4 << 20) machine.level2_bytes = reported;
  machine.cores = (int)fr_max64(sysconf(_SC_NPROCESSORS_ONLN), 2);
  return machine;
}

fr_machine fr_at_precision(fr_machine machine, fr_dtype precision) {
  machine.precision = precision;
  if (precision == FR_BF16) return machine;
  machine.multiplies_bf16 = false;
  if (machine.extensions & FR_BF16_DOT) {
    machine.extensions &= ~(unsigned)FR_BF16_DOT;
    machine.name = fr_host_machine(machine.extensions).name;
  }
  return machine;
}

enum {
  FMA_LATENCY = 4,
  PORTS = 2,          // for multiply-adds, and as many for loads
  TALLEST_TILE = 8,   // each row takes a general register for its address
  TYPICAL_SIZE = 192, // stands for an unknown size; every tile divides it, or nearly
  TYPICAL_CORES = 8,
  CACHE_BYTES_A_CYCLE = 24, // what streams from the second level
};

int fr_likely_cores(const fr_machine *machine) {
  return machine->cores ? machine->cores : TYPICAL_CORES;
}

// The least of three limits decides; a little is added for
// each load and each byte streamed, which are never quite free.
double fr_step_cycles(const fr_machine *machine, int rows, int vectors) {
  double sums = (double)rows * vectors / PORTS, loads = (double)(rows + vectors) / PORTS;
  double stream = (double)vectors * machine->vector_bytes / CACHE_BYTES_A_CYCLE;
  return fmax(fmax(sums, loads), fmax(stream, FMA_LATENCY)) + 0.05 * loads + 0.05 * stream + 0.2;
}

// Threads do not keep in step, so a part of one task is lost even where they come out even.
double fr_parallel_cycles(const fr_machine *machine, int64_t tasks, double cycles_each) {
  int64_t rounds = fr_ceil_div(tasks, fr_likely_cores(machine));
  return ((double)rounds + 0.1) * cycles_each;
}

fr_tile fr_choose_tile(const fr_machine *machine, fr_dtype dtype, int64_t rows, int64_t columns,
                       int panel) {
  int lanes = fr_vector_lanes(machine, dtype);
  // Integers are multiplied into one more register, and then added.
  int registers = machine->vector_registers - !fr_is_float(dtype);
  int only = (int)fr_ceil_div(panel, lanes);
  fr_tile best = {1, only ? only : 1, lanes};
  double least = INFINITY;
  for (int vectors = 1; vectors < machine->vector_registers; vectors++) {
    if (only && vectors != only) continue;
    // The sums, one row of the right operand and one element of the left must all fit.
    for (int height = 1; height <= TALLEST_TILE && (height + 1) * vectors + 1 <= registers;
         height++) {
      double down = (double)fr_ceil_div(rows ? rows : TYPICAL_SIZE, height);
      double across =
          (double)fr_ceil_div(columns ? columns : TYPICAL_SIZE, (int64_t)vectors * lanes);
      double cycles = down * across * fr_step_cycles(machine, height, vectors);
      if (cycles >= least) continue;
      least = cycles;
      best = (fr_tile){height, vectors, lanes};
    }
  }
  return best;
}
