// array.c: the memory of the interpreter's tensors, and the values of formulas.
#include "reference/array.h"

#include "base/integer.h"
#include "base/report.h"

#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct fr_storage {
  fr_storage *previous, *next;
  int64_t references;
  alignas(max_align_t) char bytes[];
};

fr_status fr_run_fail(fr_run *run, fr_status status, const char *format, ...) {
  char cause[1024];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(cause, sizeof cause, format, arguments);
  va_end(arguments);
  if (!run->node || !run->node->origin.count) return fr_fail(run->report, status, "", "%s", cause);
  const fr_source_op *source = run->node->origin.ops[0];
  return fr_fail(run->report, status, source->place, "%s: %s", source->op, cause);
}

void fr_run_free(fr_run *run) {
  while (run->storage) {
    fr_storage *storage = run->storage;
    run->storage = storage->next;
    free(storage);
  }
}

typedef struct {
  fr_run *run;
  const int64_t *index;
} leaves;

static int64_t value_of_leaf(fr_expr leaf, void *state) {
  const leaves *known = state;
  if (leaf->kind == FR_EXPR_VARIABLE) return known->index[leaf->axis];
  if (known->run->symbols) return known->run->symbols[leaf->id];
  known->run->lacks_symbol = true;
  return 0;
}

int64_t fr_run_evaluate(fr_run *run, fr_expr formula, const int64_t *index) {
  return fr_evaluate(formula, value_of_leaf, &(leaves){run, index});
}

fr_status fr_array_describe(fr_run *run, fr_dtype dtype, int rank, const int64_t *size,
                            fr_array *array) {
  *array = (fr_array){.dtype = dtype, .rank = rank, .count = 1};
  int64_t bytes = (int64_t)fr_dtype_size(dtype);
  for (int axis = rank - 1; axis >= 0; axis--) {
    if (size[axis] < 0)
      return fr_run_fail(run, FR_INVALID, "a size of %lld is negative", (long long)size[axis]);
    array->size[axis] = size[axis];
    array->stride[axis] = bytes;
    array->count = fr_saturating_mul(array->count, size[axis]);
    bytes = fr_saturating_mul(bytes, size[axis]);
  }
  if (bytes == INT64_MAX) return fr_run_fail(run, FR_NO_MEMORY, "a tensor has too many elements");
  if (bytes == 0) memset(array->stride, 0, sizeof array->stride);
  return FR_OK;
}

// The system may promise more memory than it has, and then kill the process that uses it.
fr_status fr_run_check_memory(fr_run *run, size_t bytes) {
  const size_t surely_fits = 1 << 24;
  if (bytes <= surely_fits) return FR_OK;
  if (bytes / (size_t)sysconf(_SC_PAGESIZE) < (size_t)sysconf(_SC_PHYS_PAGES)) return FR_OK;
  return fr_run_fail(run, FR_NO_MEMORY, "a tensor of %zu bytes does not fit in memory", bytes);
}

fr_status fr_array_allocate(fr_run *run, fr_array *array) {
  size_t bytes = (size_t)array->count * fr_dtype_size(array->dtype);
  FR_TRY(fr_run_check_memory(run, bytes));
  fr_storage *storage = calloc(1, sizeof *storage + bytes);
  if (!storage) return fr_run_fail(run, FR_NO_MEMORY, "out of memory");
  storage->references = 1;
  storage->next = run->storage;
  if (storage->next) storage->next->previous = storage;
  run->storage = array->storage = storage;
  array->data = storage->bytes;
  return FR_OK;
}

fr_array fr_array_share(const fr_array *array) {
  if (array->storage) array->storage->references++;
  return *array;
}

void fr_array_release(fr_run *run, fr_array *array) {
  fr_storage *storage = array->storage;
  array->storage = NULL;
  array->data = NULL;
  if (!storage || --storage->references > 0) return;
  if (storage->next) storage->next->previous = storage->previous;
  *(storage->previous ? &storage->previous->next : &run->storage) = storage->next;
  free(storage);
}

fr_cursor fr_cursor_at_start(const fr_array *array) {
  fr_cursor cursor = {array->data, .rank = 1, .size = {1}};
  for (int axis = 0; axis < array->rank; axis++) {
    int64_t size = array->size[axis], stride = array->stride[axis];
    if (size == 1) continue;
    int last = cursor.rank - 1;
    if (cursor.size[last] != 1 && cursor.stride[last] != size * stride)
      cursor.size[last = cursor.rank++] = 1;
    cursor.size[last] *= size;
    cursor.stride[last] = stride;
  }
  return cursor;
}

void fr_cursor_take(fr_cursor *cursor, int count, const char **addresses) {
  int last = cursor->rank - 1;
  while (count > 0) {
    int64_t run = fr_min64(count, cursor->size[last] - cursor->index[last]);
    int64_t stride = cursor->stride[last];
    const char *first = cursor->row + cursor->index[last] * stride;
    for (int64_t i = 0; i < run; i++) *addresses++ = first + i * stride;
    count -= (int)run;
    cursor->index[last] += run;
    if (cursor->index[last] < cursor->size[last]) return;
    cursor->index[last] = 0;
    for (int axis = last - 1; axis >= 0; axis--) {
      bool wraps = ++cursor->index[axis] == cursor->size[axis];
      cursor->row += cursor->stride[axis] * (wraps ? 1 - cursor->size[axis] : 1);
      if (!wraps) break;
      cursor->index[axis] = 0;
    }
  }
}

void fr_array_write(const fr_array *array, void *out) {
  size_t width = fr_dtype_size(array->dtype);
  fr_cursor cursor = fr_cursor_at_start(array);
  if (array->count && cursor.rank == 1 && cursor.stride[0] == (int64_t)width) {
    memcpy(out, array->data, (size_t)array->count * width);
    return;
  }
  const char *addresses[FR_CURSOR_STEP];
  char *next = out;
  for (int64_t left = array->count; left > 0; left -= FR_CURSOR_STEP) {
    int count = (int)fr_min64(left, FR_CURSOR_STEP);
    fr_cursor_take(&cursor, count, addresses);
    // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): that has set `count` of them.
    for (int i = 0; i < count; i++, next += width) memcpy(next, addresses[i], width);
  }
}
