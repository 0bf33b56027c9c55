// import.c: tells the formats apart, and hands a file to its importer.
#include "import/import.h"

#include "base/report.h"
#include "formats/onnx.h"
#include "import/mlir/module.h"
#include "import/onnx/model.h"

#include <string.h>

static bool starts_with(fr_bytes file, const char *magic) {
  return file.size >= strlen(magic) && memcmp(file.data, magic, strlen(magic)) == 0;
}

// The name of a model format that has no reader, or NULL.
static const char *unread_format(fr_bytes file) {
  return starts_with(file, "PK\3\4") ? "a zip archive, such as a .pt2 file" : NULL;
}

fr_status fr_import(fr_program *program, fr_bytes file, const char *name,
                    const fr_import_options *options, fr_report *report) {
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
  const char *format = unread_format(file);
  if (format)
    return fr_fail(report, FR_UNSUPPORTED, name,
                   "this is %s, which this release cannot read\n"
                   "  hint: export the model to ONNX, with torch.onnx.export",
                   format);
  if (file.size == 0) return fr_fail(report, FR_INVALID, name, "the file is empty");
  if (starts_with(file, "version https://git-lfs"))
    return fr_fail(report, FR_INVALID, name,
                   "this is a Git LFS pointer, not a model\n  hint: run git lfs pull");
  return fr_fail(report, FR_INVALID, name, "this is not an ONNX model");
}
