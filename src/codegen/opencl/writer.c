// writer.c: lines, blocks and names.
#include "codegen/opencl/writer.h"

void fr_write_line(fr_writer *w, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const char *line = fr_format_list(w->arena, format, arguments);
  va_end(arguments);
  fr_print(&w->body, "%*s%s\n", 2 * w->scopes.count, "", line);
}

void fr_open_block(fr_writer *w, const char *heading) {
  fr_write_line(w, "%s%s{", heading, *heading ? " " : "");
  FR_PUSH(w->arena, &w->scopes, ++w->scope_count);
}

void fr_close_block(fr_writer *w) {
  w->scopes.count--;
  fr_write_line(w, "}");
}

const char *fr_opencl_type(fr_dtype dtype) {
  static const char *const by_size[] = {[1] = "uchar", [2] = "ushort", [4] = "uint", [8] = "ulong"};
  return dtype == FR_F32 ? "float" : dtype == FR_F64 ? "double" : by_size[fr_dtype_size(dtype)];
}

const char *fr_register_name(const fr_writer *w, fr_reg x) {
  return fr_format(w->arena, "r%d", x->id);
}
