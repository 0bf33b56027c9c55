// einsum.c: takes the operands from left to right, and makes one matrix product of each pair.
#include "ops/linear.h"
#include "ops/reductions.h"

#include <string.h>

// A label is a letter, or one of the axes that "..." stands for. Those are numbered so that the
// last is FR_MAX_RANK - 1, which lines them up as broadcasting does and sorts them before letters.
enum { LABEL_COUNT = 128 };

typedef struct {
  int rank;
  unsigned char at[FR_MAX_RANK];
} labels;

typedef struct {
  fr_value value;
  labels axes;
} term;

static bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

static int find_label(const labels *list, int label) {
  for (int k = 0; k < list->rank; k++)
    if (list->at[k] == label) return k;
  return -1;
}

static void add_label(fr_builder *b, labels *list, int label) {
  if (list->rank < FR_MAX_RANK)
    list->at[list->rank++] = (unsigned char)label;
  else
    fr_reject(b, FR_UNSUPPORTED, "a tensor may have at most %d axes", FR_MAX_RANK);
}

static int count_letters(const char *text, size_t length) {
  int count = 0;
  for (size_t i = 0; i < length; i++) count += is_letter(text[i]);
  return count;
}

// Reads one part of the equation, in which "..." stands for `elided` axes.
static labels parse_labels(fr_builder *b, const char *text, size_t length, int elided) {
  labels list = {0};
  bool may_elide = true;
  for (size_t i = 0; i < length && b->status == FR_OK; i++) {
    if (is_letter(text[i])) {
      add_label(b, &list, text[i]);
    } else if (may_elide && strncmp(text + i, "...", 3) == 0) {
      for (int k = FR_MAX_RANK - elided; k < FR_MAX_RANK; k++) add_label(b, &list, k);
      may_elide = false;
      i += 2;
    } else if (text[i] != ' ') {
      fr_reject(b, FR_INVALID, "the equation cannot have '%c' there", text[i]);
    }
  }
  return list;
}

// The labels of the result: those after the arrow, or else those that occur once, in order.
static labels result_labels(fr_builder *b, const char *rest, const int *uses) {
  int elided = 0;
  for (int label = 0; label < FR_MAX_RANK; label++) elided += uses[label] > 0;
  labels list = {0};
  if (strncmp(rest, "->", 2) == 0) {
    list = parse_labels(b, rest + 2, strlen(rest + 2), elided);
    for (int k = 0; k < list.rank; k++)
      if (!uses[list.at[k]] || find_label(&list, list.at[k]) != k)
        fr_reject(b, FR_INVALID, "the result's '%c' is repeated, or is in no operand", list.at[k]);
  } else if (*rest) {
    fr_reject(b, FR_INVALID, "the equation does not have a part for each operand");
  } else {
    for (int label = 0; label < LABEL_COUNT; label++)
      if (label < FR_MAX_RANK ? uses[label] > 0 : uses[label] == 1) add_label(b, &list, label);
  }
  return list;
}

// A view with these axes, in this order. A label that `t` lacks gets size 1; one that it has twice
// takes the diagonal.
static fr_value arrange(fr_builder *b, term t, const labels *order) {
  if (b->status != FR_OK) return b->poison;
  fr_shape shape = {0};
  for (int j = 0; j < order->rank; j++) {
    int k = find_label(&t.axes, order->at[j]);
    fr_add_dim(b, &shape, k < 0 ? fr_size(b, 1) : t.value->shape.dim[k]);
  }
  fr_expr map[FR_MAX_RANK];
  for (int k = 0; k < t.axes.rank; k++) {
    int j = find_label(order, t.axes.at[k]);
    fr_expr size = t.value->shape.dim[k];
    fr_require(b, fr_equal(size, shape.dim[j]), "a diagonal has the sizes {} and {}", shape.dim[j],
               size);
    map[k] = fr_axis(j, shape.dim[j]);
  }
  return fr_view(b, t.value, &shape, map);
}

// Takes diagonals, and sums over the labels that nothing else has.
static term simplify(fr_builder *b, term t, const int *uses) {
  labels distinct = {0}, kept = {0};
  fr_axes summed = 0;
  for (int k = 0; k < t.axes.rank; k++) {
    int label = t.axes.at[k];
    if (find_label(&distinct, label) >= 0) continue;
    if (uses[label] > 1)
      add_label(b, &kept, label);
    else
      summed |= fr_only_axis(distinct.rank);
    add_label(b, &distinct, label);
  }
  return (term){fr_drop_axes(b, fr_sum(b, arrange(b, t, &distinct), summed), summed), kept};
}

static labels join(fr_builder *b, labels first, const labels *second, const labels *third) {
  for (int k = 0; k < second->rank; k++) add_label(b, &first, second->at[k]);
  for (int k = 0; k < third->rank; k++) add_label(b, &first, third->at[k]);
  return first;
}

// Gives axes [first, first + count) of x the sizes in `sizes`, from 1 where need be.
static fr_value stretch(fr_builder *b, fr_value x, int first, const fr_shape *sizes) {
  fr_shape shape = x->shape;
  for (int k = 0; k < sizes->rank && first + k < shape.rank; k++)
    shape.dim[first + k] = sizes->dim[k];
  return fr_broadcast(b, x, &shape);
}

// [batch..., rows, inner] x [batch..., inner, columns]
static term contract(fr_builder *b, term x, term y, int *uses) {
  labels batch = {0}, rows = {0}, inner = {0}, columns = {0};
  for (int k = 0; k < x.axes.rank; k++) {
    int label = x.axes.at[k];
    bool is_shared = find_label(&y.axes, label) >= 0;
    uses[label] -= is_shared;
    add_label(b, !is_shared ? &rows : uses[label] > 1 ? &batch : &inner, label);
  }
  for (int k = 0; k < y.axes.rank; k++)
    if (find_label(&x.axes, y.axes.at[k]) < 0) add_label(b, &columns, y.axes.at[k]);
  labels left_order = join(b, batch, &rows, &inner), right_order = join(b, batch, &inner, &columns);
  labels result = join(b, batch, &rows, &columns);
  fr_value left = arrange(b, x, &left_order), right = arrange(b, y, &right_order);
  if (b->status != FR_OK) return (term){b->poison, result};

  int rows_end = batch.rank + rows.rank, inner_end = batch.rank + inner.rank;
  fr_shape left_depth = {0}, right_depth = {0}, tail = {0};
  fr_add_dims(b, &left_depth, &left->shape, rows_end, left_order.rank);
  fr_add_dims(b, &right_depth, &right->shape, batch.rank, inner_end);
  fr_shape depth = fr_broadcast_shapes(b, &left_depth, &right_depth);
  fr_add_dims(b, &tail, &left->shape, batch.rank, rows_end);
  fr_add_dims(b, &tail, &right->shape, inner_end, right_order.rank);
  left = fr_merge_axes(b, stretch(b, left, rows_end, &depth), rows_end, left_order.rank);
  left = fr_merge_axes(b, left, batch.rank, rows_end);
  right = fr_merge_axes(b, stretch(b, right, batch.rank, &depth), inner_end, right_order.rank);
  right = fr_merge_axes(b, right, batch.rank, inner_end);

  fr_value product = inner.rank ? fr_matmul(b, left, right) : fr_mul(b, left, right);
  fr_shape shape = {0};
  fr_add_dims(b, &shape, &product->shape, 0, batch.rank);
  fr_add_dims(b, &shape, &tail, 0, tail.rank);
  return (term){fr_reshape(b, product, &shape), result};
}

fr_value fr_einsum(fr_builder *b, const char *equation, const fr_value *operands, int count) {
  if (count == 0) return fr_reject(b, FR_INVALID, "it has no operands");
  term *terms = FR_NEW(b->arena, term, count);
  int occurrences[LABEL_COUNT] = {0};
  int uses[LABEL_COUNT] = {0}; // how many terms, the result among them, have each label
  for (int i = 0; i < count; i++) {
    if (i > 0 && *equation++ != ',')
      return fr_reject(b, FR_INVALID, "the equation does not have a part for each operand");
    size_t length = strcspn(equation, ",-");
    int rank = operands[i]->shape.rank;
    labels axes = parse_labels(b, equation, length, rank - count_letters(equation, length));
    if (axes.rank != rank)
      return fr_reject(b, FR_INVALID, "'%.*s' does not fit rank %d", (int)length, equation, rank);
    for (int k = 0; k < rank; k++) {
      occurrences[axes.at[k]]++;
      uses[axes.at[k]] += find_label(&axes, axes.at[k]) == k;
    }
    terms[i] = (term){operands[i], axes};
    equation += length;
  }
  labels result = result_labels(b, equation, occurrences);
  for (int k = 0; k < result.rank; k++) uses[result.at[k]]++;

  term total = simplify(b, terms[0], uses);
  for (int i = 1; i < count; i++) total = contract(b, total, simplify(b, terms[i], uses), uses);
  return arrange(b, total, &result);
}
