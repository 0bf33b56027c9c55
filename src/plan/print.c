// print.c: host programs as text, for people to read.
#include "plan/plan.h"

#include "base/plain.h"

#include <inttypes.h>

static void print_operand(fr_text *text, fr_operand operand) {
  static const char *const names[] = {[FR_SLOT_WEIGHTS] = "weights", [FR_SLOT_ARENA] = "arena"};
  if (operand.slot >= FR_SLOT_FIRST_INPUT)
    fr_print(text, "$%u", operand.slot);
  else if (operand.slot != FR_SLOT_ZERO)
    fr_print(text, "%s", names[operand.slot]);
  if (operand.offset || operand.slot == FR_SLOT_ZERO)
    fr_print(text, "%s%" PRId64, operand.slot == FR_SLOT_ZERO ? "" : "+", operand.offset);
}

static void print_launch(fr_text *text, const fr_tables *tables, const fr_launch_record *launch) {
  const char *strings = tables->strings.bytes;
  fr_print(text, "launch %s (", strings + tables->kernels.items[launch->kernel].name);
  for (uint32_t i = 0; i < launch->operand_count; i++) {
    if (i) fr_print(text, ", ");
    print_operand(text, tables->operands.items[launch->first_operand + i]);
  }
  fr_print(text, ") in ");
  print_operand(text, launch->tasks);
  fr_print(text, " tasks  # ");
  fr_print_plain(text, strings + launch->sources, SIZE_MAX);
}

static void print_step(fr_text *text, const fr_step *step) {
  switch (step->kind) {
  case FR_STEP_SET: fr_print(text, "$%u = %s", step->slot, fr_expr_text(step->size)); break;
  case FR_STEP_MOVE:
  case FR_STEP_READ:
    fr_print(text, "$%u = %s", step->slot, step->kind == FR_STEP_READ ? "read " : "");
    print_operand(text, step->source);
    break;
  case FR_STEP_GUARD: fr_print(text, "guard %s", fr_expr_text(step->size)); break;
  case FR_STEP_RESERVE:
    fr_print(text, "$%u = block %u of %s bytes", step->slot, step->number,
             fr_expr_text(step->size));
    break;
  case FR_STEP_RESULT: fr_print(text, "$%u = result %u", step->slot, step->number); break;
  case FR_STEP_EXCHANGE: fr_print(text, "exchange"); break;
  case FR_STEP_IF: fr_print(text, "if $%u", step->slot); break;
  case FR_STEP_ELSE: fr_print(text, "else"); break;
  case FR_STEP_LOOP: fr_print(text, "loop"); break;
  case FR_STEP_WHILE: fr_print(text, "while $%u", step->slot); break;
  default: fr_print(text, "end"); break;
  }
}

void fr_print_plan(fr_text *text, const fr_plan *plan) {
  const fr_tables *tables = &plan->tables;
  for (int i = 0; i < plan->programs.count; i++) {
    const fr_function_record *record = &tables->functions.items[i];
    fr_print(text, "function %d: arena of %" PRIu64 " bytes, inputs from $%d\n", i,
             record->arena_bytes, FR_SLOT_FIRST_INPUT);
    int depth = 1;
    FR_EACH (step, &plan->programs.items[i].steps) {
      depth -= step->kind == FR_STEP_ELSE || step->kind == FR_STEP_END;
      for (uint32_t line = 0; line < (step->kind == FR_STEP_LAUNCH ? step->count : 1); line++) {
        fr_print(text, "%*s", 2 * depth, "");
        if (step->kind == FR_STEP_LAUNCH)
          print_launch(text, tables, &tables->launches.items[step->number + line]);
        else
          print_step(text, step);
        fr_print(text, "\n");
      }
      depth += step->kind >= FR_STEP_IF && step->kind <= FR_STEP_LOOP;
    }
  }
}
