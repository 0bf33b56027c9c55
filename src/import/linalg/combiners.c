// combiners.c: see combiners.h.
#include "import/linalg/combiners.h"

#include "ops/arithmetic.h"

#include <math.h>
#include <string.h>

// ---- Recognising

static const struct {
  const char *name;
  fr_combiner combiner;
  bool is_logic; // for i1, and for nothing else
} combining_ops[] = {
    {"arith.addf", .combiner = {.combine = FR_COMBINE_ADD}},
    {"arith.addi", .combiner = {.combine = FR_COMBINE_ADD}},
    {"arith.andi", {.combine = FR_COMBINE_MIN}, .is_logic = true},
    {"arith.maxf", .combiner = {.combine = FR_COMBINE_MAX}},
    {"arith.maximumf", .combiner = {.combine = FR_COMBINE_MAX}},
    {"arith.maxnumf", .combiner = {FR_COMBINE_MAX, .nan_rule = FR_NAN_LOSES}},
    {"arith.maxsi", .combiner = {.combine = FR_COMBINE_MAX}},
    {"arith.maxui", .combiner = {FR_COMBINE_MAX, .sign = FR_AS_UNSIGNED}},
    {"arith.minf", .combiner = {.combine = FR_COMBINE_MIN}},
    {"arith.minimumf", .combiner = {.combine = FR_COMBINE_MIN}},
    {"arith.minnumf", .combiner = {FR_COMBINE_MIN, .nan_rule = FR_NAN_LOSES}},
    {"arith.minsi", .combiner = {.combine = FR_COMBINE_MIN}},
    {"arith.minui", .combiner = {FR_COMBINE_MIN, .sign = FR_AS_UNSIGNED}},
    {"arith.mulf", .combiner = {.combine = FR_COMBINE_MUL}},
    {"arith.muli", .combiner = {.combine = FR_COMBINE_MUL}},
    {"arith.ori", {.combine = FR_COMBINE_MAX}, .is_logic = true},
};

// term > total ? term : total, or the same with >=, < or <=. The numbers are arith.cmpf's for the
// ordered tests, and arith.cmpi's for the signed ones.
static bool find_choice(const fr_mlir_op *select, const fr_mlir_value *total, fr_combiner *found) {
  const fr_mlir_value *term = select->operands.items[1];
  const fr_mlir_op *test = select->operands.items[0]->op;
  if (select->operands.items[2] != total || !test || test->operands.count != 2) return false;
  const fr_mlir_attribute *predicate = fr_mlir_find(test, "predicate", FR_MLIR_INTEGER);
  bool is_float = strcmp(test->name, "arith.cmpf") == 0;
  bool is_swapped = test->operands.items[0] == total;
  if (!predicate || predicate->integer < 2 || predicate->integer > 5 ||
      total->type->dtype == FR_BOOL || test->operands.items[is_swapped] != term ||
      test->operands.items[!is_swapped] != total)
    return false;
  bool tests_greater = (predicate->integer <= 3) == is_float;
  *found = (fr_combiner){tests_greater != is_swapped ? FR_COMBINE_MAX : FR_COMBINE_MIN,
                         FR_AS_SIGNED, is_float ? FR_NAN_TERM_IS_LEFT : FR_NAN_WINS, term};
  return true;
}

bool fr_find_combiner(const fr_mlir_value *next, const fr_mlir_value *total, fr_combiner *found) {
  const fr_mlir_op *op = next->op;
  if (!op) return false;
  if (op->operands.count == 3 && strcmp(op->name, "arith.select") == 0)
    return find_choice(op, total, found);
  if (op->operands.count != 2) return false;
  bool is_first = op->operands.items[0] == total;
  if (is_first == (op->operands.items[1] == total)) return false;
  for (size_t i = 0; i < FR_COUNT(combining_ops); i++) {
    if (strcmp(op->name, combining_ops[i].name) != 0) continue;
    *found = combining_ops[i].combiner;
    found->term = op->operands.items[is_first];
    return combining_ops[i].is_logic == (total->type->dtype == FR_BOOL);
  }
  return false;
}

// ---- Applying

fr_value fr_combine_with_initial(fr_builder *b, fr_combine combine, fr_value x, fr_value initial) {
  double value, identity; // which cannot tell the extremes of 64-bit integers from their neighbours
  if (fr_is_splat(initial, &value) && fabs(value) != 0x1p63 && value != 0x1p64 &&
      fr_is_splat(fr_combine_identity(b, combine, x->dtype), &identity) && value == identity)
    return x;
  return fr_binary(b, fr_combine_op(combine), x, fr_conform(b, initial, &x->shape));
}

// Combines terms along some loops, either to their totals or to what precedes each point.
typedef struct {
  const fr_lanes *lanes;
  const fr_mapped *output;
  int running_loop; // or -1
} fold;

static fr_value fold_terms(fr_builder *b, const fold *f, fr_value terms, fr_combine combine) {
  const fr_shape *space = &f->lanes->space;
  terms = fr_broadcast(b, terms, space);
  if (f->running_loop < 0) {
    fr_axes loops = fr_missing_loops(f->lanes, f->output);
    fr_lanes kept = fr_without_loops(b, f->lanes, loops);
    fr_value totals = fr_reduce(b, terms, loops, combine);
    fr_mapped target = *f->output;
    target.tensor = fr_cast(b, target.tensor, totals->dtype);
    return fr_write_mapped(b, &kept, &target, totals);
  }
  fr_expr before[FR_MAX_RANK], after[FR_MAX_RANK];
  for (int k = 0; k < space->rank; k++) {
    before[k] = fr_size(b, k == f->running_loop);
    after[k] = fr_size(b, -(k == f->running_loop));
  }
  terms = fr_pad(b, terms, before, after, fr_combine_identity(b, combine, terms->dtype));
  return fr_scan(b, terms, f->running_loop, combine);
}

static fr_value total_of_numbers(fr_builder *b, const fold *f, const fr_combiner *combiner,
                                 fr_value terms, fr_value initial) {
  fr_combine combine = combiner->combine;
  fr_value is_number = fr_eq(b, terms, terms);
  terms = fr_select(b, is_number, terms, fr_combine_identity(b, combine, terms->dtype));
  fr_value best = fold_terms(b, f, terms, combine);
  fr_value total = fr_combine_with_initial(b, combine, best, initial);
  if (combiner->nan_rule == FR_NAN_TERM_IS_LEFT) return total;
  initial = fr_conform(b, initial, &best->shape);
  fr_value without_initial =
      fr_keep_where(b, fold_terms(b, f, is_number, FR_COMBINE_MAX), best, NAN);
  return fr_select(b, fr_eq(b, initial, initial), total, without_initial);
}

static fr_value total_of(fr_builder *b, const fold *f, const fr_combiner *combiner, fr_value terms,
                         fr_value initial) {
  if (combiner->nan_rule != FR_NAN_WINS) return total_of_numbers(b, f, combiner, terms, initial);
  fr_dtype dtype = initial->dtype;
  if (combiner->sign == FR_AS_UNSIGNED) {
    terms = fr_read_as(b, terms, FR_AS_UNSIGNED);
    initial = fr_read_as(b, initial, FR_AS_UNSIGNED);
  }
  fr_value total = fold_terms(b, f, terms, combiner->combine);
  return fr_cast(b, fr_combine_with_initial(b, combiner->combine, total, initial), dtype);
}

fr_value fr_final_total(fr_builder *b, const fr_lanes *lanes, const fr_combiner *combiner,
                        fr_value terms, const fr_mapped *output) {
  return total_of(b, &(fold){lanes, output, -1}, combiner, terms, output->tensor);
}

fr_value fr_running_total(fr_builder *b, const fr_lanes *lanes, const fr_combiner *combiner,
                          fr_value terms, const fr_mapped *output, int loop) {
  fr_value initial = fr_broadcast(b, fr_read_mapped(b, lanes, output), &lanes->space);
  return total_of(b, &(fold){lanes, output, loop}, combiner, terms, initial);
}
