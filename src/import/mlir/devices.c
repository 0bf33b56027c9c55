// devices.c: IREE's device affinities and transfers. Devices are numbered in the order of their
// names. A file that names only one has nothing to place.
#include "graph/ranks.h"
#include "import/mlir/walk.h"

#include <stdlib.h>
#include <string.h>

// Of #hal.device.promise<@name> or #hal.device.affinity<@name, [queues]>. Otherwise NULL.
static const char *device_name(fr_arena *arena, const fr_mlir_attribute *affinity) {
  bool names_one = affinity && affinity->kind == FR_MLIR_OPAQUE && affinity->body &&
                   (strcmp(affinity->string, "hal.device.promise") == 0 ||
                    strcmp(affinity->string, "hal.device.affinity") == 0);
  const char *name = names_one ? strchr(affinity->body, '@') : NULL;
  return name ? fr_copy_string(arena, name, strcspn(name, ", \t\r\n")) : NULL;
}

static const fr_mlir_attribute *argument_affinity(const fr_mlir_op *function, int number) {
  const fr_mlir_attribute *all = fr_mlir_find(function, "arg_attrs", FR_MLIR_ARRAY);
  if (!all || number >= all->items.count) return NULL;
  return fr_mlir_find_entry(&all->items.items[number]->entries, "iree.abi.affinity");
}

static const fr_mlir_attribute *own_affinity(const fr_mlir_op *op) {
  const fr_mlir_attribute *target = fr_mlir_find(op, "target", FR_MLIR_OPAQUE);
  return target ? target : fr_mlir_find(op, "stream.affinity", FR_MLIR_OPAQUE);
}

typedef struct {
  fr_arena *arena;
  fr_map seen;
  FR_VEC(const char *) names;
} census;

static void note_device(census *c, const fr_mlir_attribute *affinity) {
  const char *name = device_name(c->arena, affinity);
  if (!name || fr_map_get_name(&c->seen, name)) return;
  fr_map_put_name(c->arena, &c->seen, name, name);
  FR_PUSH(c->arena, &c->names, name);
}

static void find_devices(census *c, const fr_mlir_block *block) {
  FR_EACH (op, &block->ops) {
    note_device(c, own_affinity(*op));
    const fr_mlir_attribute *arguments = fr_mlir_find(*op, "arg_attrs", FR_MLIR_ARRAY);
    for (int i = 0; arguments && i < arguments->items.count; i++)
      note_device(c, argument_affinity(*op, i));
    FR_EACH (region, &(*op)->regions)
      FR_EACH (inner, &(*region)->blocks) find_devices(c, *inner);
  }
}

static int by_name_and_number(const void *a, const void *b) {
  return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

void fr_mlir_number_devices(fr_mlir_importer *m) {
  census c = {.arena = m->problems.arena};
  find_devices(&c, &m->module->top);
  if (c.names.count < 2) return;
  qsort((void *)c.names.items, (size_t)c.names.count, sizeof *c.names.items, by_name_and_number);
  for (int i = 0; i < c.names.count; i++)
    fr_map_put_name(c.arena, &m->walk->devices, c.names.items[i], FR_COPY(c.arena, int, &i, 1));
}

// Gives -1 if it names none.
static int device_number(const fr_mlir_importer *m, const fr_mlir_attribute *affinity) {
  const char *name = device_name(m->problems.arena, affinity);
  const int *number = name ? fr_map_get_name(&m->walk->devices, name) : NULL;
  return number ? *number : -1;
}

static fr_value placed(fr_mlir_importer *m, fr_value x, const fr_mlir_attribute *affinity) {
  int device = device_number(m, affinity);
  return device < 0 ? x : fr_transfer(m->b, x, device);
}

fr_value fr_mlir_place_global(fr_mlir_importer *m, const fr_mlir_symbol *global, fr_value x) {
  return placed(m, x, own_affinity(global->op));
}

fr_value fr_mlir_place_argument(fr_mlir_importer *m, const fr_mlir_op *function, int number,
                                fr_value x) {
  return placed(m, x, argument_affinity(function, number));
}

void fr_mlir_place_ties(fr_mlir_importer *m, const fr_mlir_op *function) {
  FR_EACH (tie, &m->function->ties) {
    const fr_mlir_attribute *affinity = NULL;
    const fr_mlir_symbol *global =
        tie->state ? fr_map_get_name(&m->walk->state_names, tie->state->name) : NULL;
    if (global) affinity = own_affinity(global->op);
    if (!tie->state) affinity = argument_affinity(function, tie->parameter);
    tie->home = 1 + device_number(m, affinity);
  }
}

static void lower_transfer(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_mlir_give(m, op, 0, placed(m, fr_mlir_operand(m, op, 0), own_affinity(op)));
}

const fr_mlir_row fr_mlir_device_rows[] = {
    {"flow.tensor.barrier", .lower = lower_transfer},
    {"flow.tensor.transfer", .lower = lower_transfer},
    {0},
};
