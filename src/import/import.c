// import.c: tells the formats apart, and hands a file to its importer.
#include "import/import.h"

#include "base/report.h"
#include "formats/onnx.h"
#include "import/mlir/module.h"
#include "import/onnx/model.h"
#include "import/pt2/model.h"

#include <string.h>

static bool starts_with(fr_bytes file, const char *magic) {
  return file.size >= strlen(magic) && memcmp(file.data, magic, strlen(magic)) == 0;
}

fr_status fr_import(fr_program *program, fr_bytes file, const char *name,
                    const fr_import_options *options, fr_report *report) {
  if (fr_looks_like_zip(file)) {
    fr_pt2_archive archive;
    FR_TRY(fr_read_pt2(program->arena, file, name, &archive, report));
    return fr_import_pt2(program, &archive, name, options, report);
  }
  if (fr_looks_like_mlir(file)) {
    fr_mlir_module module;
    FR_TRY(fr_read_mlir(program->arena, file, name, &module, report));
    return fr_import_mlir(program, &module, name, options, report);
  }
  if (fr_looks_like_onnx(file)) {
    fr_onnx_model model;
    FR_TRY(fr_read_onnx(program->arena, file, name, &model, report));
    return fr_import_onnx(program, &model, name, options, report);
  }
  if (file.size == 0) return fr_fail(report, FR_INVALID, name, "the file is empty");
  if (starts_with(file, "version https://git-lfs"))
    return fr_fail(report, FR_INVALID, name,
                   "this is a Git LFS pointer, not a model\n  hint: run git lfs pull");
  return fr_fail(report, FR_INVALID, name,
                 "this is not an ONNX model, a .pt2 archive or MLIR text");
}
