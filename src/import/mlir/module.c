// module.c: finds the functions and globals in a file's modules, and builds each public function.
#include "import/mlir/module.h"

#include "base/report.h"
#include "import/inputs.h"
#include "import/mlir/torch.h"
#include "import/mlir/walk.h"

#include <string.h>

typedef struct {
  FR_VEC(fr_mlir_symbol *) in_order;
  fr_map by_name;
} export_list;

static bool is_called(const fr_mlir_op *op, const char *name) {
  return !op->is_unread && strcmp(op->name, name) == 0;
}

// ---- Symbols

static bool is_function(const fr_mlir_op *op) {
  return is_called(op, "func.func") || is_called(op, "util.func");
}

static bool is_exported(const fr_mlir_op *op) {
  const fr_mlir_attribute *visibility = fr_mlir_find(op, "sym_visibility", FR_MLIR_STRING);
  return is_function(op) && (!visibility || strcmp(visibility->string, "public") == 0) &&
         op->regions.count && op->regions.items[0]->blocks.count;
}

// An executable has the same functions once for each target, and the first serves.
static void add_symbol(fr_mlir_importer *m, fr_mlir_symbol found, fr_map *symbols,
                       export_list *exports) {
  fr_arena *arena = m->problems.arena;
  const fr_mlir_attribute *name = fr_mlir_find(found.op, "sym_name", FR_MLIR_STRING);
  if (!name) {
    fr_mlir_complain(m, found.op, FR_INVALID, NULL, "%s has no name", found.op->name);
    return;
  }
  found.name = name->string;
  fr_mlir_symbol *symbol = FR_COPY(arena, fr_mlir_symbol, &found, 1);
  const fr_mlir_symbol *namesake = fr_map_get_name(symbols, found.name);
  if (!namesake && is_exported(found.op)) namesake = fr_map_get_name(&exports->by_name, found.name);
  if (namesake && !(namesake->is_dispatch && found.is_dispatch))
    fr_mlir_complain(m, found.op, FR_INVALID, NULL, "@%s is defined already, on line %d",
                     found.name, namesake->op->line);
  fr_map_put_name(arena, symbols, found.name, symbol);
  if (namesake || !is_exported(found.op)) return;
  fr_map_put_name(arena, &exports->by_name, found.name, symbol);
  FR_PUSH(arena, &exports->in_order, symbol);
}

// What is passed over is in an executable, where it says how to launch, or matters only if used.
static void find_symbols(fr_mlir_importer *m, const fr_mlir_block *block, bool is_dispatch,
                         export_list *exports) {
  fr_map *symbols = FR_NEW(m->problems.arena, fr_map, 1);
  FR_EACH (each, &block->ops) {
    const fr_mlir_op *op = *each;
    bool is_executable = is_called(op, "hal.executable") || is_called(op, "hal.executable.variant");
    if (is_function(op) || is_called(op, "util.global")) {
      add_symbol(m, (fr_mlir_symbol){op, NULL, symbols, .is_dispatch = is_dispatch}, symbols,
                 exports);
    } else if (is_called(op, "util.initializer")) {
      fr_mlir_symbol initializer = {op, "initializer", .neighbours = symbols};
      FR_PUSH(m->problems.arena, &m->walk->initializers,
              FR_COPY(m->problems.arena, fr_mlir_symbol, &initializer, 1));
    } else if (is_executable || is_called(op, "builtin.module")) {
      const fr_mlir_block *inner = fr_mlir_only_block(op, 0);
      if (inner) find_symbols(m, inner, is_dispatch || is_executable, exports);
    } else if (!is_dispatch && strcmp(op->name, "ml_program.global") != 0) {
      fr_mlir_complain(m, op, FR_UNSUPPORTED, NULL, "%s is not supported outside a function",
                       op->name);
    }
  }
}

// ---- Functions

// A tuple or a list is as many results as it has items, and None is none.
static void add_torch_results(fr_mlir_importer *m, fr_aten_value value) {
  if (value.kind == FR_ATEN_LIST)
    for (int i = 0; i < value.count; i++) add_torch_results(m, value.items[i]);
  else if (value.kind != FR_ATEN_NONE)
    FR_PUSH(m->b->arena, &m->results, fr_aten_read(m->b, value));
}

static void add_results(fr_mlir_importer *m, const fr_mlir_op *end) {
  FR_EACH (result, &end->operands) {
    if (fr_mlir_item(m, *result).kind == FR_ITEM_TORCH)
      add_torch_results(m, fr_torch_value(m, *result));
    else
      FR_PUSH(m->b->arena, &m->results, fr_mlir_tensor(m, *result));
  }
}

// A row whose `data` holds the items of the arguments.
static void run_export(fr_mlir_importer *m, const fr_mlir_op *op) {
  const fr_item *arguments = m->row->data;
  const fr_mlir_values *declared = &op->regions.items[0]->blocks.items[0]->arguments;
  const fr_mlir_op *end =
      fr_mlir_run_function(m, (fr_mlir_symbol *)m->walk->callee, arguments, declared->count);
  if (end) add_results(m, end);
  for (int i = 0; end && i < declared->count && i < m->function->body->parameters.count; i++)
    if (arguments[i].kind == FR_ITEM_TORCH)
      fr_aten_write_back(m->b, m->function->body->parameters.items[i],
                         *(const fr_aten_value *)arguments[i].torch);
}

static void begin_function(fr_mlir_importer *m, fr_program *program, const char *name) {
  fr_builder *b = m->b = FR_NEW(program->arena, fr_builder, 1);
  fr_builder_start(b, program);
  m->function = FR_NEW(b->arena, fr_function, 1);
  *m->function = (fr_function){name, .body = b->region};
  m->results = (fr_values){0};
  m->state = (fr_map){0};
}

static void build_function(fr_mlir_importer *m, fr_program *program, const fr_mlir_symbol *symbol,
                           bool is_only) {
  begin_function(m, program, symbol->name);
  fr_builder *b = m->b;
  fr_function *function = m->function;
  m->walk->callee = symbol;

  const fr_mlir_op *op = symbol->op;
  if (symbol->is_dispatch) {
    fr_mlir_lower_as(m, op, fr_mlir_find_row("hal.executable"));
  } else {
    const fr_mlir_block *body = op->regions.items[0]->blocks.items[0];
    const fr_item *arguments = fr_mlir_make_parameters(m, op, body, is_only);
    fr_mlir_open_globals(m);
    fr_mlir_lower_as(m, op, &(fr_mlir_row){op->name, run_export, .data = arguments});
  }
  fr_mlir_close_globals(m, op);
  if (m->problems.kinds.count) return;

  const fr_mlir_attribute *type = fr_mlir_find(op, "function_type", FR_MLIR_TYPE);
  bool is_lost = type && type->type->results.count && !m->results.count;
  if (is_lost || fr_has_failed(b, m->results.items, m->results.count)) {
    fr_mlir_complain(m, op, FR_INVALID, NULL, "a result of @%s has no value", symbol->name);
    return;
  }
  while (function->result_names.count < m->results.count)
    FR_PUSH(b->arena, &function->result_names,
            fr_format(b->arena, "result%d", function->result_names.count));
  fr_close_function(b, function, m->results.items, m->results.count);
  fr_mlir_place_ties(m, op);
}

static void build_start_function(fr_mlir_importer *m, fr_program *program) {
  if (!m->walk->late_states.count || m->problems.kinds.count) return;
  begin_function(m, program, FR_START_FUNCTION);
  fr_mlir_open_globals(m);
  fr_mlir_write_late_states(m);
  if (m->problems.kinds.count) return;
  fr_close_function(m->b, m->function, NULL, 0);
  fr_mlir_place_ties(m, NULL);
}

// ---- The file

static void warn_of_contradictions(const fr_mlir_walk *walk, fr_report *report) {
  if (walk->contradiction_count == 1)
    fr_remark(report, FR_WARNING, walk->contradiction_place, "%s", walk->contradiction);
  if (walk->contradiction_count > 1)
    fr_remark(report, FR_WARNING, walk->contradiction_place,
              "%s\n  %d more declared types are wrong too; the inferred ones are used",
              walk->contradiction, walk->contradiction_count - 1);
}

fr_status fr_import_mlir(fr_program *program, const fr_mlir_module *module, const char *name,
                         const fr_import_options *options, fr_report *report) {
  fr_mlir_walk walk = {.items = FR_NEW(program->arena, fr_item, module->value_count)};
  fr_mlir_importer m = {.module = module,
                        .options = options,
                        .problems = {.arena = program->arena, .file = name},
                        .report = report,
                        .walk = &walk};
  export_list exports = {0};
  fr_mlir_number_devices(&m);
  find_symbols(&m, &module->top, false, &exports);
  if (exports.in_order.count == 0 && m.problems.kinds.count == 0)
    return fr_fail(report, FR_INVALID, name, "the file has no public function");
  FR_EACH (symbol, &exports.in_order)
    build_function(&m, program, *symbol, exports.in_order.count == 1);
  build_start_function(&m, program);
  fr_check_pins_taken(options, &walk.used_pins, &m.problems);
  warn_of_contradictions(&walk, report);
  return fr_report_problems(&m.problems, report);
}
