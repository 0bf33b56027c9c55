// model.c: the model's edge. Its results are the user's outputs.
#include "import/pt2/model.h"

#include "base/report.h"
#include "import/inputs.h"
#include "import/pt2/assumptions.h"
#include "import/pt2/changes.h"
#include "import/pt2/inputs.h"
#include "import/pt2/structure.h"

#include <string.h>

static fr_values user_outputs(fr_pt2_importer *importer, const json_t *specs, fr_aten_value outputs,
                              fr_function *function) {
  fr_builder *b = importer->b;
  fr_values results = {0};
  for (int i = 0; i < outputs.count; i++) {
    const json_t *spec = json_array_get(specs, (size_t)i),
                 *argument = fr_json_at(spec, "user_output.arg");
    if (!argument || outputs.items[i].kind == FR_ATEN_NONE) continue;
    const char *name = fr_pt2_name_in(argument);
    if (!*name) name = fr_format(b->arena, "output_%d", results.count);
    FR_PUSH(b->arena, &results, fr_aten_read(b, fr_aten_as_pairs(b, outputs.items[i])));
    FR_PUSH(b->arena, &function->result_names, name);
    if (b->status != FR_OK && *b->message)
      fr_pt2_complain(importer, b->status, NULL, "output '%s': %s", name, b->message);
    fr_builder_clear(b);
  }
  return results;
}

static bool fits_signature(const json_t *program) {
  const json_t *graph = fr_json_at(program, "graph_module.graph");
  const json_t *signature = fr_json_at(program, "graph_module.signature");
  return graph &&
         json_array_size(fr_json_at(signature, "input_specs")) ==
             json_array_size(fr_json_at(graph, "inputs")) &&
         json_array_size(fr_json_at(signature, "output_specs")) ==
             json_array_size(fr_json_at(graph, "outputs"));
}

static fr_function begin_function(fr_pt2_importer *importer, fr_program *program,
                                  const char *name) {
  fr_builder_start(importer->b, program);
  importer->laid_out = importer->outside_keys = (fr_map){0};
  return (fr_function){name, .body = importer->b->region};
}

// Returns false if every program must be walked again.
static bool build_function(fr_pt2_importer *importer, fr_program *program, fr_pt2_changes *changes,
                           const fr_import_options *options) {
  fr_builder *b = importer->b;
  const fr_pt2_archive *archive = changes->archive;
  const json_t *module = fr_json_at(archive->program, "graph_module");
  bool is_usual = !importer->has_others && strcmp(archive->name, "model") == 0;
  fr_function function = begin_function(importer, program, is_usual ? "main" : archive->name);
  const fr_aten_value *inputs = fr_make_pt2_inputs(importer, archive, options, &function);
  fr_require_pt2_assumptions(importer, archive->program, inputs);
  fr_watch_pt2_inputs(importer, changes, inputs);
  fr_aten_value outputs = fr_walk_pt2_graph(importer, fr_json_at(module, "graph"), inputs);
  fr_values results =
      user_outputs(importer, fr_json_at(module, "signature.output_specs"), outputs, &function);
  if (!fr_keep_pt2_changes(importer, changes, outputs)) return false;
  if (results.count == 0 && b->updates.count == 0)
    fr_pt2_complain(importer, FR_INVALID, NULL, "the model has no outputs");
  if (!importer->problems.kinds.count && fr_has_failed(b, results.items, results.count))
    fr_pt2_complain(importer, FR_INTERNAL, NULL, "an output could not be built");
  if (importer->problems.kinds.count) return true;
  function.structure = fr_pt2_structure(b->arena, archive->program);
  fr_close_function(b, &function, results.items, results.count);
  return true;
}

static void warn_of_kept_weights(const fr_pt2_importer *importer, fr_report *report) {
  enum { MOST_NAMED = 8 };
  int count = importer->kept_weights.count;
  if (count == 0 || importer->outside->wanted.count == 0) return;
  fr_text names = {.arena = importer->b->arena};
  for (int i = 0; i < count && i <= MOST_NAMED; i++)
    fr_print(&names, "%s%s", i ? ", " : "",
             i < MOST_NAMED ? importer->kept_weights.items[i] : "...");
  fr_remark(report, FR_WARNING, importer->problems.file,
            "the parameters lack %d of the weights, so the model's own serve: %s", count,
            fr_text_string(&names));
}

fr_status fr_import_pt2(fr_program *program, const fr_pt2_archive *archive, const char *name,
                        const fr_import_options *options, fr_report *report) {
  fr_map names = {0};
  bool has_others = archive->next;
  for (const fr_pt2_archive *each = archive; each; each = each->next) {
    if (!fits_signature(each->program))
      return fr_fail(report, FR_INVALID, name, "the program's graph does not fit its signature");
    if (fr_map_get_name(&names, each->name) || strcmp(each->name, FR_START_FUNCTION) == 0)
      return fr_fail(report, FR_INVALID, name, "the name '%s' is taken already", each->name);
    fr_map_put_name(program->arena, &names, each->name, each);
  }
  fr_builder builder;
  fr_pt2_importer importer;
  fr_pt2_changes changes = {0};
  for (;; *program = *fr_program_create(program->arena, program->fold)) {
    importer = (fr_pt2_importer){&builder, .problems = {.arena = program->arena, .file = name},
                                 .outside = options->outside, .has_others = has_others};
    changes = (fr_pt2_changes){.changed = changes.changed};
    bool is_settled = true;
    for (changes.archive = archive; changes.archive; changes.archive = changes.archive->next)
      is_settled &= build_function(&importer, program, &changes, options);
    if (is_settled) break;
  }
  fr_check_pins_taken(options, &importer.taken_pins, &importer.problems);
  if (changes.late_states.count && !importer.problems.kinds.count) {
    fr_function start = begin_function(&importer, program, FR_START_FUNCTION);
    fr_write_pt2_late_states(&importer, &changes);
    if (!importer.problems.kinds.count) fr_close_function(&builder, &start, NULL, 0);
  }
  warn_of_kept_weights(&importer, report);
  return fr_report_problems(&importer.problems, report);
}
