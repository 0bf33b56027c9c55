// driver.c: runs ops and regions, and files what goes wrong under the op that it went wrong in.
#include "import/mlir/carried.h"
#include "import/mlir/walk.h"

#include <string.h>

// Functions that call functions can describe far more than a file holds.
enum { MOST_OPS = 1 << 21, MOST_DEPTH = FR_MLIR_MAX_NESTING, MOST_OPERANDS_SHOWN = 8 };

// ---- Problems

const char *fr_mlir_place(const fr_mlir_importer *m, const fr_mlir_op *op) {
  return fr_format(m->problems.arena, "%s:%d:%d", m->problems.file, op->line, op->column);
}

void fr_mlir_complain(fr_mlir_importer *m, const fr_mlir_op *op, fr_status status, const char *hint,
                      const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const char *message = fr_format_list(m->problems.arena, format, arguments);
  va_end(arguments);
  const char *place = op ? fr_mlir_place(m, op) : m->problems.file;
  fr_add_problem(&m->problems, (fr_problem){status, message, place, .hint = hint});
}

static const char *operand_types(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_text text = {.arena = m->b->arena};
  for (int i = 0; i < op->operands.count && i < MOST_OPERANDS_SHOWN; i++)
    fr_print(&text, "%s%s", i ? ", " : "", op->operands.items[i]->type->text);
  if (op->operands.count > MOST_OPERANDS_SHOWN) fr_print(&text, ", ...");
  return text.bytes;
}

static void file_problem(fr_mlir_importer *m, const fr_mlir_op *op, fr_status status,
                         const char *message, const char *hint) {
  fr_add_problem(&m->problems, (fr_problem){status, message, m->source->place, operand_types(m, op),
                                            m->source->scope, hint});
}

// ---- Ops

// Torch and ONNX ops go by the names that they have in PyTorch and ONNX.
static const char *shown_name(const char *name) {
  static const char onnx[] = "torch.onnx.", torch[] = "torch.";
  if (strncmp(name, onnx, strlen(onnx)) == 0) return name + strlen(onnx);
  bool is_in_torch = strncmp(name, torch, strlen(torch)) == 0 && strchr(name + strlen(torch), '.');
  return is_in_torch ? name + strlen(torch) : name;
}

static bool has_poison_operand(const fr_mlir_importer *m, const fr_mlir_op *op) {
  FR_EACH (operand, &op->operands)
    if (fr_mlir_item(m, *operand).kind == FR_ITEM_POISON) return true;
  return false;
}

// The ops inside are worth checking even though the op around them cannot be built.
static void check_regions(fr_mlir_importer *m, const fr_mlir_op *op) {
  for (int i = 0; i < op->regions.count; i++) {
    const fr_mlir_block *block = fr_mlir_only_block(op, i);
    if (!block) continue;
    int count = block->arguments.count;
    fr_mlir_run_region(m, op, i, FR_NEW(m->b->arena, fr_item, count), count);
    fr_builder_clear(m->b);
  }
}

static void lower_or_refuse(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_builder *b = m->b;
  const char *name = m->source->op;
  if (!m->row || op->is_unread) {
    file_problem(m, op, FR_UNSUPPORTED, fr_format(b->arena, "%s is not supported", name),
                 m->row ? "write the file in generic form, with --mlir-print-op-generic"
                        : "docs/mlir.md lists the dialects that can be compiled");
    check_regions(m, op);
  } else if (!m->row->takes_poison && has_poison_operand(m, op)) {
    check_regions(m, op);
  } else {
    m->row->lower(m, op);
    if (b->status != FR_OK && *b->message)
      file_problem(m, op, b->status, fr_format(b->arena, "%s: %s", name, b->message), NULL);
  }
}

static void poison_results(fr_mlir_importer *m, const fr_mlir_op *op) {
  FR_EACH (result, &op->results) fr_mlir_bind(m, *result, (fr_item){0});
}

void fr_mlir_lower_as(fr_mlir_importer *m, const fr_mlir_op *op, const fr_mlir_row *row) {
  fr_builder *b = m->b;
  const fr_mlir_row *outer_row = m->row;
  const fr_source_op *outer_source = m->source;
  fr_origin outer_origin = b->origin;
  fr_source_op source = {m->walk->op_count++, shown_name(op->name), fr_mlir_place(m, op),
                         fr_mlir_origin(op)};
  m->row = row;
  m->source = FR_COPY(b->arena, fr_source_op, &source, 1);
  b->origin = (fr_origin){1, FR_COPY(b->arena, const fr_source_op *, &m->source, 1)};

  poison_results(m, op);
  lower_or_refuse(m, op);
  if (b->status != FR_OK) poison_results(m, op);
  fr_builder_clear(b);
  FR_EACH (result, &op->results) {
    if (fr_mlir_item(m, *result).kind != FR_ITEM_POISON)
      fr_mlir_compare_type(m, *result);
    else if (m->problems.kinds.count)
      fr_mlir_bind(m, *result, fr_mlir_stand_in(m, *result));
    fr_builder_clear(b);
  }

  m->row = outer_row;
  m->source = outer_source;
  b->origin = outer_origin;
}

void fr_mlir_run_op(fr_mlir_importer *m, const fr_mlir_op *op) {
  const fr_mlir_row *row = fr_map_get_name(&m->walk->rows, op->name);
  if (!row) {
    row = fr_mlir_find_row(op->name);
    fr_map_put_name(m->b->arena, &m->walk->rows, op->name, row);
  }
  fr_mlir_lower_as(m, op, row);
}

// ---- Regions

static bool is_terminator(const fr_mlir_op *op) {
  static const char *const endings[] = {".return", ".yield", ".condition", "_terminator"};
  size_t length = strlen(op->name);
  for (size_t i = 0; i < FR_COUNT(endings) && !op->is_unread; i++)
    if (length > strlen(endings[i]) &&
        strcmp(op->name + length - strlen(endings[i]), endings[i]) == 0)
      return true;
  return false;
}

static bool is_within_limits(fr_mlir_importer *m) {
  fr_mlir_walk *walk = m->walk;
  if (walk->is_past_limit) return false;
  if (walk->depth > MOST_DEPTH)
    fr_mlir_complain(m, NULL, FR_UNSUPPORTED, NULL,
                     "calls and regions are nested more than %d deep", MOST_DEPTH);
  else if (walk->op_count >= MOST_OPS)
    fr_mlir_complain(m, NULL, FR_UNSUPPORTED, NULL, "the model has more than %d ops", MOST_OPS);
  else
    return true;
  walk->is_past_limit = true;
  return false;
}

static const fr_mlir_block *block_to_run(fr_builder *b, const fr_mlir_op *op, int region,
                                         int argument_count) {
  if (region >= op->regions.count) {
    fr_reject(b, FR_INVALID, "it has too few regions");
    return NULL;
  }
  const fr_mlir_block *block = op->regions.items[region]->blocks.count
                                   ? fr_mlir_only_block(op, region)
                                   : FR_NEW(b->arena, fr_mlir_block, 1);
  if (!block)
    fr_reject(b, FR_UNSUPPORTED, "branches between blocks are not supported; use the scf dialect");
  else if (block->arguments.count != argument_count)
    fr_reject(b, FR_INVALID, "its body has %d arguments, but is given %d", block->arguments.count,
              argument_count);
  return b->status == FR_OK ? block : NULL;
}

const fr_mlir_op *fr_mlir_run_region(fr_mlir_importer *m, const fr_mlir_op *op, int region,
                                     const fr_item *arguments, int count) {
  static const fr_mlir_op no_terminator = {.name = ""};
  const fr_mlir_block *block = block_to_run(m->b, op, region, count);
  if (!block) return NULL;
  for (int i = 0; i < count; i++) fr_mlir_bind(m, block->arguments.items[i], arguments[i]);
  int op_count = block->ops.count;
  const fr_mlir_op *last = &no_terminator;
  if (op_count && is_terminator(block->ops.items[op_count - 1]))
    last = block->ops.items[--op_count];

  bool is_uncarried = !fr_carries_changes(op);
  m->walk->depth++;
  m->walk->uncarried_depth += is_uncarried;
  for (int i = 0; i < op_count && is_within_limits(m); i++) fr_mlir_run_op(m, block->ops.items[i]);
  m->walk->uncarried_depth -= is_uncarried;
  m->walk->depth--;
  if (!m->walk->is_past_limit && !has_poison_operand(m, last)) return last;
  fr_reject(m->b, FR_INVALID, "%s", "");
  return NULL;
}
