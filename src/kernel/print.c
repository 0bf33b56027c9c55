// print.c: the loop IR as text, for people to read.
#include "kernel/ir.h"

#include <inttypes.h>

static void print_access(fr_text *text, const fr_access *access) {
  fr_print(text, " b%d[", access->buffer->number);
  for (int k = 0; k < access->buffer->shape.rank; k++)
    fr_print(text, "%s%s", k ? ", " : "", fr_expr_text(access->index[k]));
  fr_print(text, "]");
}

static void print_constant(fr_text *text, fr_reg constant) {
  if (fr_is_float(constant->dtype))
    fr_print(text, " %.9g", fr_load_float(constant->dtype, &constant->bits, 0));
  else
    fr_print(text, " %" PRId64, fr_load_integer(constant->dtype, &constant->bits, 0));
}

static void print_instruction(fr_text *text, fr_reg instruction) {
  static const char *const names[] = {
      [FR_DO_CONSTANT] = "constant", [FR_DO_INDEX] = "index",       [FR_DO_ACTIVE] = "active",
      [FR_DO_FMA] = "fma",           [FR_DO_ACROSS] = "across",     [FR_DO_LOAD] = "load",
      [FR_DO_GET] = "get",           [FR_DO_CELL] = "cell",         [FR_DO_SET] = "set",
      [FR_DO_STORE] = "store",       [FR_DO_PREFETCH] = "prefetch", [FR_DO_CHECK] = "fail_if",
      [FR_DO_BIND] = "bind",         [FR_DO_TASKS] = "tasks",       [FR_DO_LOOP] = "for",
      [FR_DO_LANES] = "lanes",       [FR_DO_WHEN] = "when",         [FR_DO_SHUFFLE] = "shuffle",
      [FR_DO_BARRIER] = "barrier",   [FR_DO_MULTIPLY] = "multiply", [FR_DO_THREADS] = "threads"};
  fr_instruction_kind kind = instruction->kind;
  if (kind <= FR_DO_CELL) {
    fr_print(text, "r%d: %s", instruction->id, fr_dtype_name(instruction->dtype));
    if (instruction->lanes > 1) fr_print(text, "x%d", instruction->lanes);
    fr_print(text, " = ");
  }
  fr_print(text, "%s", kind == FR_DO_OP ? fr_op_name(instruction->op) : names[kind]);
  if (kind == FR_DO_ACROSS) fr_print(text, " %s", fr_op_name(instruction->op));
  static const char *const dots[] = {[FR_DOT_PAIRS] = "pairs", "quads", "halves"};
  if (instruction->dot) fr_print(text, " of %s", dots[instruction->dot]);
  if (instruction->product)
    fr_print(text, " b%d += b%d x b%d by %s", instruction->product->sums->number,
             instruction->product->left->number, instruction->product->right->number,
             instruction->product->unit->name);
  if (kind == FR_DO_CONSTANT) print_constant(text, instruction);
  if (kind == FR_DO_PREFETCH) fr_print(text, " b%d at", instruction->access.buffer->number);
  if (instruction->access.address) print_access(text, &instruction->access);
  if (instruction->expr) fr_print(text, " %s", fr_expr_text(instruction->expr));
  if (instruction->expr && kind >= FR_DO_BIND)
    fr_print(text, " < %s", fr_expr_text(instruction->expr->a));
  if (kind == FR_DO_LANES) fr_print(text, " of %d", instruction->lanes);
  if (instruction->is_unrolled) fr_print(text, " unrolled");
  for (int i = 0; i < 3 && instruction->operands[i]; i++)
    fr_print(text, "%s r%d", i ? "," : "", instruction->operands[i]->id);
  for (const fr_condition *where = instruction->condition; where; where = where->next)
    fr_print(text, " %s %s >= 0", where == instruction->condition ? "where" : "and",
             fr_expr_text(where->nonneg));
}

static void print_block(fr_text *text, const fr_block *block, int depth) {
  FR_EACH (instruction, block) {
    fr_print(text, "%*s", 2 * depth, "");
    print_instruction(text, *instruction);
    fr_print(text, "\n");
    print_block(text, &(*instruction)->body, depth + 1);
  }
}

void fr_print_kernel(fr_text *text, const fr_kernel *kernel) {
  static const char *const roles[] = {"input", "output", "updated", "scratch", "private"};
  FR_EACH (item, &kernel->buffers) {
    const fr_buffer *buffer = *item;
    fr_print(text, "  b%d: %s %s\n", buffer->number, roles[buffer->role],
             fr_type_text(text->arena, buffer->dtype, &buffer->shape));
  }
  print_block(text, &kernel->body, 1);
}
