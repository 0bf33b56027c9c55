// import.c: tells the formats apart, and hands a file to its importer.
#include "import/import.h"

#include "base/budget.h"
#include "base/report.h"
#include "formats/onnx.h"
#include "import/least_sizes.h"
#include "import/mlir/module.h"
#include "import/onnx/model.h"
#include "import/pt2/model.h"

#include <string.h>

static bool starts_with(fr_bytes file, const char *magic) {
  return file.size >= strlen(magic) && memcmp(file.data, magic, strlen(magic)) == 0;
}

// A model as its reader leaves it. One of the three is set.
typedef struct {
  fr_pt2_archive *pt2;
  fr_mlir_module *mlir;
  fr_onnx_model *onnx;
} tree;

static fr_status read_tree(fr_arena *arena, fr_bytes file, const char *name, bool may_lack_data,
                           tree *model, fr_report *report) {
  if (fr_looks_like_zip(file)) {
    model->pt2 = FR_NEW(arena, fr_pt2_archive, 1);
    return fr_read_pt2(arena, file, name, model->pt2, report);
  }
  if (fr_looks_like_mlir(file)) {
    model->mlir = FR_NEW(arena, fr_mlir_module, 1);
    return fr_read_mlir(arena, file, name, model->mlir, report);
  }
  if (fr_looks_like_onnx(file)) {
    model->onnx = FR_NEW(arena, fr_onnx_model, 1);
    return fr_read_onnx(arena, file, name, may_lack_data, model->onnx, report);
  }
  if (file.size == 0) return fr_fail(report, FR_INVALID, name, "the file is empty");
  if (starts_with(file, "version https://git-lfs"))
    return fr_fail(report, FR_INVALID, name,
                   "this is a Git LFS pointer, not a model\n  hint: run git lfs pull");
  return fr_fail(report, FR_INVALID, name,
                 "this is not an ONNX model, a .pt2 archive or MLIR text");
}

typedef struct {
  fr_program *program;
  fr_bytes file;
  const char *name;
  fr_import_options options;
  fr_report *report;
  tree model;
} importing;

static fr_status import_tree(const importing *i, fr_program *program, fr_report *report) {
  if (i->model.pt2) return fr_import_pt2(program, i->model.pt2, i->name, &i->options, report);
  if (i->model.mlir) return fr_import_mlir(program, i->model.mlir, i->name, &i->options, report);
  return fr_import_onnx(program, i->model.onnx, i->name, &i->options, report);
}

static fr_status read_and_import(void *state) {
  importing *i = state;
  const fr_outside_weights *outside = i->options.outside;
  bool may_lack_data = outside && (outside->parameters || outside->stay_outside);
  FR_TRY(read_tree(i->program->arena, i->file, i->name, may_lack_data, &i->model, i->report));
  return import_tree(i, i->program, i->report);
}

static fr_status import_with_least_sizes(void *state) {
  importing *i = state;
  if (!fr_find_least_sizes(i->program, &i->options.least_sizes)) return FR_OK;
  fr_program *simpler = fr_program_create(i->program->arena, i->program->fold);
  FR_TRY(import_tree(i, simpler, NULL));
  fr_explain_least_sizes(simpler, &i->options.least_sizes);
  *i->program = *simpler;
  return FR_OK;
}

fr_status fr_import(fr_program *program, fr_bytes file, const char *name,
                    const fr_import_options *options, fr_report *report) {
  importing i = {program, file, name, *options, .report = report};
  FR_TRY(fr_read_within_budget(program->arena, name, file.size, read_and_import, &i, report));
  // Knowing more, the builder may reject a branch that never runs. The first import then stands.
  (void)fr_read_within_budget(program->arena, name, file.size, import_with_least_sizes, &i, NULL);
  return FR_OK;
}
