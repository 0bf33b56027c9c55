// model.c: the model's edge. Its results are the user's outputs.
#include "import/pt2/model.h"

#include "base/report.h"
#include "import/pt2/changes.h"
#include "import/pt2/inputs.h"
#include "import/pt2/structure.h"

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

fr_status fr_import_pt2(fr_program *program, const fr_pt2_archive *archive, const char *name,
                        const fr_import_options *options, fr_report *report) {
  const json_t *graph = fr_json_at(archive->program, "graph_module.graph");
  const json_t *input_specs = fr_json_at(archive->program, "graph_module.signature.input_specs");
  const json_t *output_specs = fr_json_at(archive->program, "graph_module.signature.output_specs");
  if (!graph || json_array_size(input_specs) != json_array_size(fr_json_at(graph, "inputs")) ||
      json_array_size(output_specs) != json_array_size(fr_json_at(graph, "outputs")))
    return fr_fail(report, FR_INVALID, name, "the program's graph does not fit its signature");

  fr_builder builder, *b = &builder;
  fr_function function;
  fr_pt2_importer importer;
  fr_pt2_changes changes = {.archive = archive};
  fr_values results;
  for (;; *program = *fr_program_create(program->arena, program->fold)) {
    fr_builder_start(b, program);
    function = (fr_function){"main", .body = b->region};
    importer = (fr_pt2_importer){b, .problems = {.arena = b->arena, .file = name}};
    const fr_aten_value *inputs = fr_make_pt2_inputs(&importer, archive, options, &function);
    fr_watch_pt2_inputs(&importer, &changes, inputs);
    fr_aten_value outputs = fr_walk_pt2_graph(&importer, graph, inputs);
    results = user_outputs(&importer, output_specs, outputs, &function);
    if (fr_keep_pt2_changes(&importer, &changes, outputs)) break;
  }
  if (results.count == 0 && b->updates.count == 0)
    fr_pt2_complain(&importer, FR_INVALID, NULL, "the model has no outputs");
  FR_TRY(fr_report_problems(&importer.problems, report));
  if (fr_has_failed(b, results.items, results.count))
    return fr_fail(report, FR_INTERNAL, name, "an output could not be built");

  function.structure = fr_pt2_structure(b->arena, archive->program);
  fr_close_function(b, &function, results.items, results.count);
  return FR_OK;
}
