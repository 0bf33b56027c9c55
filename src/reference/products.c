// products.c: matmul, convolution and attention. Each copies its operands into tables of 64-bit
// rows, so that every result is the dot product of two rows.
#include "reference/compute.h"

#include "base/integer.h"
#include "base/report.h"

#include <math.h>
#include <string.h>

static fr_status make_table(fr_run *run, int64_t rows, int64_t length, fr_array *table) {
  FR_TRY(fr_array_describe(run, FR_I64, 2, (int64_t[]){rows, length}, table));
  return fr_array_allocate(run, table);
}

static fr_wide *row_of(const fr_array *table, int64_t row) {
  return (fr_wide *)table->data + row * table->size[1];
}

static fr_wide dot(fr_dtype dtype, const fr_wide *x, const fr_wide *y, int64_t length) {
  if (!fr_is_float(dtype)) {
    int64_t sum = 0;
    for (int64_t k = 0; k < length; k++)
      sum = fr_wrapping_add(sum, fr_wrapping_mul(x[k].integer, y[k].integer));
    return (fr_wide){.integer = sum};
  }
  // Four sums, because with one the processor spends most of its time waiting for it.
  double sums[4] = {0};
  int64_t k = 0;
  for (; k + 4 <= length; k += 4)
    for (int lane = 0; lane < 4; lane++) sums[lane] += x[k + lane].real * y[k + lane].real;
  for (; k < length; k++) sums[0] += x[k].real * y[k].real;
  return (fr_wide){.real = (sums[0] + sums[1]) + (sums[2] + sums[3])};
}

static int64_t dot_of_word(fr_dot kind, uint32_t x, uint32_t y) {
  int64_t sum = 0;
  if (kind == FR_DOT_PAIRS)
    for (int bit = 0; bit < 32; bit += 16)
      sum += (int64_t)(int16_t)(x >> bit) * (int16_t)(y >> bit);
  else
    for (int bit = 0; bit < 32; bit += 8) sum += (int64_t)(uint8_t)(x >> bit) * (int8_t)(y >> bit);
  return sum;
}

static fr_wide dot_of_words(fr_dot kind, const fr_wide *x, const fr_wide *y, int64_t length) {
  int64_t sum = 0;
  for (int64_t k = 0; k < length; k++)
    sum = fr_wrapping_add(sum, dot_of_word(kind, (uint32_t)x[k].integer, (uint32_t)y[k].integer));
  return (fr_wide){.integer = sum};
}

static fr_wide dot_of_bf16_pairs(const fr_wide *x, const fr_wide *y, int64_t length) {
  double sum = 0;
  for (int64_t k = 0; k < length; k++) {
    float words[] = {(float)x[k].real, (float)y[k].real};
    for (size_t i = 0; i < 2; i++)
      sum += fr_load_float(FR_BF16, words, i) * fr_load_float(FR_BF16, words, 2 + i);
  }
  return (fr_wide){.real = sum};
}

// One matrix of a batch, perhaps cut into panels.
typedef struct {
  const fr_array *array;
  const int64_t *batch;
  int panel;
} matrix;

static char *matrix_at(matrix m, int64_t row, int64_t column) {
  int batch_rank = m.array->rank - (m.panel ? 3 : 2);
  const int64_t *stride = m.array->stride;
  int64_t offset = 0;
  for (int axis = 0; axis < batch_rank; axis++) offset += m.batch[axis] * *stride++;
  if (m.panel) {
    offset += column / m.panel * *stride++;
    column %= m.panel;
  }
  return m.array->data + offset + row * stride[0] + column * stride[1];
}

static fr_wide matrix_get(matrix m, int64_t row, int64_t column) {
  return fr_wide_load(m.array->dtype, matrix_at(m, row, column));
}

static void matrix_set(matrix m, int64_t row, int64_t column, fr_wide value) {
  fr_wide_store(m.array->dtype, matrix_at(m, row, column), value);
}

// Fills the table with the matrix's rows from number `first` on.
static void read_rows(matrix m, int64_t first, const fr_array *table) {
  FR_EACH_INDEX (at, table) row_of(table, at[0])[at[1]] = matrix_get(m, first + at[0], at[1]);
}

// Fills the table's rows with the matrix's columns from number `first` on.
static void read_columns(matrix m, int64_t first, const fr_array *table) {
  FR_EACH_INDEX (at, table) row_of(table, at[0])[at[1]] = matrix_get(m, at[1], first + at[0]);
}

fr_status fr_compute_matmul(fr_run *run, fr_value node, const fr_array *const *in, fr_array *out) {
  if (!out->count) return FR_OK;
  int last = out->rank - 1;
  int64_t m = out->size[last - 1], n = out->size[last], depth = in[0]->size[last];
  enum { BAND = 16 }; // columns at a time, so that the rows come from memory that much less often
  fr_array rows, columns;
  FR_TRY(make_table(run, m, depth, &rows));
  FR_TRY(make_table(run, BAND, depth, &columns));

  FR_EACH_OUTER_INDEX (batch, out, out->rank - 2) {
    read_rows((matrix){in[0], batch, 0}, 0, &rows);
    for (int64_t first = 0; first < n; first += BAND) {
      int64_t width = columns.size[0] = fr_min64(BAND, n - first);
      read_columns((matrix){in[1], batch, node->is.panel}, first, &columns);
      for (int64_t at = 0; at < m * width; at++) {
        int64_t i = at / width, j = first + at % width;
        const fr_wide *x = row_of(&rows, i), *y = row_of(&columns, j - first);
        fr_wide sum = !node->is.dot          ? dot(out->dtype, x, y, depth)
                      : out->dtype == FR_F32 ? dot_of_bf16_pairs(x, y, depth)
                                             : dot_of_words(node->is.dot, x, y, depth);
        matrix_set((matrix){out, batch, 0}, i, j, sum);
      }
    }
  }
  fr_array_release(run, &rows);
  fr_array_release(run, &columns);
  return FR_OK;
}

// ---- Convolution

// The weights of one output channel: [window..., c].
static fr_array filter_of(const fr_array *weights, int64_t channel) {
  fr_array filter = *weights;
  filter.rank--;
  filter.count /= weights->size[filter.rank];
  if (filter.count) filter.data += channel * weights->stride[filter.rank];
  return filter;
}

// Writes the elements of x that one group's filters meet at an output pixel, in a filter's order.
static void read_patch(const fr_conv_geometry *geometry, const int64_t *before, const fr_array *x,
                       const fr_array *filter, const int64_t *pixel, int64_t group,
                       fr_wide *patch) {
  int spatial = filter->rank - 1;
  int64_t channels = filter->size[spatial];
  FR_EACH_OUTER_INDEX (tap, filter, spatial) {
    int64_t source[FR_MAX_RANK] = {pixel[0]};
    bool is_inside = true;
    for (int axis = 0; axis < spatial; axis++) {
      int64_t start = fr_wrapping_mul(pixel[axis + 1], geometry->stride[axis]);
      int64_t step = fr_wrapping_mul(tap[axis], geometry->dilation[axis]);
      int64_t at = fr_wrapping_add(fr_wrapping_add(start, step), fr_wrapping_mul(before[axis], -1));
      is_inside = is_inside && at >= 0 && at < x->size[axis + 1];
      source[axis + 1] = at;
    }
    for (int64_t c = 0; c < channels; c++) {
      source[spatial + 1] = group * channels + c;
      *patch++ = is_inside ? fr_array_get(x, source) : (fr_wide){0};
    }
  }
}

fr_status fr_compute_conv(fr_run *run, fr_value node, const fr_array *const *in, fr_array *out) {
  if (!out->count) return FR_OK;
  const fr_conv_geometry *geometry = node->is.conv;
  int last = out->rank - 1;
  int64_t channels = out->size[last], per_group = channels / geometry->groups;
  int64_t before[FR_MAX_RANK] = {0};
  for (int axis = 0; axis < out->rank - 2; axis++)
    before[axis] = fr_run_evaluate(run, geometry->before[axis], NULL);

  fr_array filter = filter_of(in[1], 0), filters, patch;
  FR_TRY(make_table(run, channels, filter.count, &filters));
  FR_TRY(make_table(run, 1, filter.count, &patch));
  for (int64_t o = 0; o < channels; o++) {
    filter = filter_of(in[1], o);
    fr_wide *next = row_of(&filters, o);
    FR_EACH_INDEX (index, &filter) *next++ = fr_array_get(&filter, index);
  }

  FR_EACH_OUTER_INDEX (pixel, out, last) {
    for (int64_t o = 0; o < channels; o++) {
      if (o % per_group == 0)
        read_patch(geometry, before, in[0], &filter, pixel, o / per_group, row_of(&patch, 0));
      pixel[last] = o;
      fr_wide sum = dot(out->dtype, row_of(&patch, 0), row_of(&filters, o), filter.count);
      fr_array_set(out, pixel, sum);
    }
  }
  fr_array_release(run, &filters);
  fr_array_release(run, &patch);
  return FR_OK;
}

// ---- Attention

// A score is rounded to the type that sums are kept in, since a large bias is meant to swallow it.
static double score(const fr_array *const *in, const int64_t *batch, int64_t i, int64_t j,
                    double product) {
  if (!matrix_get((matrix){in[FR_KEEP], batch, 0}, i, j).integer)
    return matrix_get((matrix){in[FR_FILL], batch, 0}, i, j).real;
  double scale = matrix_get((matrix){in[FR_SCALE], batch, 0}, i, j).real;
  double exact = scale * product + matrix_get((matrix){in[FR_BIAS], batch, 0}, i, j).real;
  return in[FR_QUERY]->dtype == FR_F64 ? exact : (float)exact;
}

static void softmax(fr_wide *row, int64_t length, fr_row_rule rule) {
  fr_wide top = {.real = -INFINITY};
  for (int64_t j = 0; j < length; j++) top = fr_wide_apply(FR_MAX, FR_F64, top, row[j]);
  if ((rule == FR_EMPTY_ROW_IS_ZERO && top.real == -INFINITY) ||
      (rule == FR_NAN_ROW_IS_ZERO && !isfinite(top.real))) {
    memset(row, 0, (size_t)length * sizeof *row);
    return;
  }
  double sum = 0;
  for (int64_t j = 0; j < length; j++) {
    row[j].real = exp(row[j].real - top.real);
    sum += row[j].real;
  }
  for (int64_t j = 0; j < length; j++) row[j].real /= sum;
}

fr_status fr_compute_attention(fr_run *run, fr_value node, const fr_array *const *in,
                               fr_array *out) {
  if (!out->count) return FR_OK;
  int last = out->rank - 1, panel = node->is.panel;
  int64_t m = out->size[last - 1], n = in[FR_SCALE]->size[last];
  int64_t d = in[FR_QUERY]->size[last], e = out->size[last];
  fr_array query, keys, values, scores;
  FR_TRY(make_table(run, 1, d, &query));
  FR_TRY(make_table(run, n, d, &keys));
  FR_TRY(make_table(run, e, n, &values));
  FR_TRY(make_table(run, 1, n, &scores));
  fr_wide *weights = row_of(&scores, 0);

  FR_EACH_OUTER_INDEX (batch, out, out->rank - 2) {
    (panel ? read_columns : read_rows)((matrix){in[FR_KEY], batch, panel}, 0, &keys);
    read_columns((matrix){in[FR_VALUE], batch, panel}, 0, &values);
    for (int64_t i = 0; i < m; i++) {
      read_rows((matrix){in[FR_QUERY], batch, 0}, i, &query);
      for (int64_t j = 0; j < n; j++) {
        double product = dot(FR_F64, row_of(&query, 0), row_of(&keys, j), d).real;
        weights[j].real = score(in, batch, i, j, product);
      }
      softmax(weights, n, node->is.row_rule);
      for (int64_t k = 0; k < e; k++)
        matrix_set((matrix){out, batch, 0}, i, k, dot(FR_F64, weights, row_of(&values, k), n));
    }
  }
  fr_array_release(run, &query);
  fr_array_release(run, &keys);
  fr_array_release(run, &values);
  fr_array_release(run, &scores);
  return FR_OK;
}
