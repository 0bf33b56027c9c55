// array.h: the interpreter's tensors, the memory that they share, and the values of formulas.
#ifndef FR_REFERENCE_ARRAY_H
#define FR_REFERENCE_ARRAY_H

#include "reference/scalar.h"

// Counted memory, in a list so that a failed run can free all of it.
typedef struct fr_storage fr_storage;

typedef struct {
  fr_dtype dtype;
  int rank;
  int64_t size[FR_MAX_RANK];
  int64_t stride[FR_MAX_RANK]; // in bytes
  int64_t count;
  char *data;
  fr_storage *storage; // NULL for the memory of a constant or an input
} fr_array;

// The state of one run. Zero it to start; without `symbols`, a formula that has one fails.
typedef struct {
  fr_storage *storage;
  int64_t *symbols; // by expression id
  bool lacks_symbol;
  fr_value node; // the one being computed
  fr_report *report;
} fr_run;

// Reports a failure at the source op of the node being computed.
fr_status fr_run_fail(fr_run *run, fr_status status, const char *format, ...) FR_PRINTF(3, 4);
// Fails if a tensor of that many bytes is larger than the machine's memory.
fr_status fr_run_check_memory(fr_run *run, size_t bytes);
// Frees all storage, however many arrays still use it.
void fr_run_free(fr_run *run);
// The value of a formula, where fr_axis(k, ...) is index[k]. A size needs no index.
int64_t fr_run_evaluate(fr_run *run, fr_expr formula, const int64_t *index);

// Makes a row-major array with no data.
fr_status fr_array_describe(fr_run *run, fr_dtype dtype, int rank, const int64_t *size,
                            fr_array *array);
// Gives such an array zeroed data.
fr_status fr_array_allocate(fr_run *run, fr_array *array);
// Another reference to the same elements. Each must be released.
fr_array fr_array_share(const fr_array *array);
// Does nothing to an array that is zeroed or already released.
void fr_array_release(fr_run *run, fr_array *array);
// Writes the elements in row-major order.
void fr_array_write(const fr_array *array, void *out);

static inline char *fr_array_at(const fr_array *array, const int64_t *index) {
  int64_t offset = 0;
  for (int axis = 0; axis < array->rank; axis++) offset += index[axis] * array->stride[axis];
  return array->data + offset;
}

static inline fr_wide fr_array_get(const fr_array *array, const int64_t *index) {
  return fr_wide_load(array->dtype, fr_array_at(array, index));
}

static inline void fr_array_set(const fr_array *array, const int64_t *index, fr_wide value) {
  fr_wide_store(array->dtype, fr_array_at(array, index), value);
}

// Goes through an array's elements in row-major order, many at a time.
typedef struct {
  const char *row; // the start of the present one
  int rank;        // of what is left when axes that follow on from each other are merged
  int64_t size[FR_MAX_RANK], stride[FR_MAX_RANK], index[FR_MAX_RANK];
} fr_cursor;

enum { FR_CURSOR_STEP = 256 }; // a good number of elements to take at a time

fr_cursor fr_cursor_at_start(const fr_array *array);
// Gives the addresses of the next `count` elements.
void fr_cursor_take(fr_cursor *cursor, int count, const char **addresses);

// Steps the first `rank` axes of an index in row-major order. Returns false after the last index.
static inline bool fr_step_index(int64_t *index, const int64_t *size, int rank) {
  for (int axis = rank - 1; axis >= 0; axis--) {
    if (++index[axis] < size[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

// Runs with `index` at each index of the array's first `axes` axes; the others are the body's to
// set. It does not run for an array with no elements.
// NOLINTBEGIN(bugprone-macro-parentheses): `index` is a name being declared.
#define FR_EACH_OUTER_INDEX(index, array, axes)                                                    \
  for (int64_t index[FR_MAX_RANK] = {0}, index##_is_valid = (array)->count > 0; index##_is_valid;  \
       index##_is_valid = fr_step_index(index, (array)->size, axes))
// NOLINTEND(bugprone-macro-parentheses)
#define FR_EACH_INDEX(index, array) FR_EACH_OUTER_INDEX (index, array, (array)->rank)

#endif
