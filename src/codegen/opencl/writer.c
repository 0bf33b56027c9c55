// writer.c: lines, blocks, names and functions.
#include "codegen/opencl/writer.h"

#include <string.h>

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

void fr_note_name(fr_writer *w, const char *type, const char *name) {
  if (!w->is_in_part)
    fr_map_put_name(w->arena, &w->parameters, name, fr_format(w->arena, "%s %s", type, name));
}

void fr_declare(fr_writer *w, const char *type, const char *name, const char *value) {
  fr_write_line(w, "%s %s = %s;", type, name, value);
  fr_note_name(w, type, name);
}

// Its parameters are the kernel's names that it mentions.
void fr_write_apart(fr_writer *w, void (*write)(fr_writer *, fr_reg), fr_reg instruction) {
  static const char letters[] = "abcdefghijklmnopqrstuvwxyz_0123456789";
  fr_text caller = w->body, declarations = {.arena = w->arena}, arguments = declarations;
  w->body = declarations;
  w->is_in_part = true;
  FR_PUSH(w->arena, &w->scopes, ++w->scope_count); // its loop's extent is not the caller's to reuse
  write(w, instruction);
  w->scopes.count--;
  w->is_in_part = false;
  const char *body = fr_text_string(&w->body);
  w->body = caller;

  fr_map passed = {0};
  for (const char *word = body; *word; word += strcspn(word, letters)) {
    size_t length = strspn(word, letters);
    const char *declaration = fr_map_get(&w->parameters, word, length);
    if (declaration && !fr_map_get(&passed, word, length)) {
      fr_print(&declarations, "%s%s", passed.count ? ", " : "", declaration);
      fr_print(&arguments, "%s%.*s", passed.count ? ", " : "", (int)length, word);
      fr_map_put(w->arena, &passed, word, length, declaration);
    }
    word += length;
  }
  fr_print(&w->parts, "APART void %s_part%d(%s) {\n%s}\n\n", w->name, instruction->id,
           passed.count ? declarations.bytes : "void", body);
  fr_write_line(w, "%s_part%d(%s);", w->name, instruction->id, fr_text_string(&arguments));
}

const char *fr_opencl_type(fr_dtype dtype) {
  static const char *const by_size[] = {[1] = "uchar", [2] = "ushort", [4] = "uint", [8] = "ulong"};
  return dtype == FR_F32 ? "float" : dtype == FR_F64 ? "double" : by_size[fr_dtype_size(dtype)];
}

const char *fr_register_name(const fr_writer *w, fr_reg x) {
  return fr_format(w->arena, "r%d", x->id);
}
