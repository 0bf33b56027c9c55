// collective.c: emulates shuffles and matrix instructions through local memory. A lane puts in its
// own registers and takes out its own results, at the places that the unit's fragments give.
#include "base/integer.h"
#include "codegen/opencl/writer.h"

#include <inttypes.h>

static const char barrier[] = "barrier(CLK_LOCAL_MEM_FENCE);";

// Shuffles take two halves of the memory in turn, so that one barrier does for each.
void fr_write_shuffle(fr_writer *w, fr_reg shuffle) {
  int bytes = fr_dtype_size(shuffle->dtype) > 4 ? 8 : 4, subgroup = w->kernel->gpu->subgroup;
  const char *type = fr_opencl_type(shuffle->dtype);
  w->shuffled_bytes = (int)fr_max64(w->shuffled_bytes, bytes);
  fr_write_line(w, "turn ^= %d;", w->kernel->threads);
  fr_write_line(w, "*(local %s *)&shuffled[turn + thread] = r%d;", type, shuffle->operands[0]->id);
  fr_write_line(w, "%s", barrier);
  fr_declare(w, type, fr_register_name(w, shuffle),
             fr_format(w->arena, "*(local %s *)&shuffled[turn + (thread & %d) + (r%d & %d)]", type,
                       -subgroup, shuffle->operands[1]->id, subgroup - 1));
}

// ---- Matrix units
// An operand lies in memory with its depth innermost. Lanes that hold copies of an operand each
// have a copy there, which serves only themselves, as in the hardware.

// The sum of a weight for each set bit of a variable.
static void print_bits(fr_text *text, const char *variable, const fr_position *steps, int count,
                       fr_position weight) {
  for (int bit = 0; 1 << bit < count; bit++) {
    int step = steps[bit].row * weight.row + steps[bit].column * weight.column;
    if (step) fr_print(text, " + (%s >> %d & 1) * %d", variable, bit, step);
  }
}

// The weighted sum of the row and the column where `element` of `lane` lies.
static const char *place_text(fr_arena *arena, const fr_fragment *fragment, int subgroup,
                              fr_position weight) {
  fr_text text = {.arena = arena};
  print_bits(&text, "lane", fragment->lane, subgroup, weight);
  print_bits(&text, "element", fragment->element, fragment->elements, weight);
  return fr_text_string(&text);
}

// Which copy `lane` holds, times `size`.
static const char *copy_text(fr_arena *arena, const fr_fragment *fragment, int subgroup, int size) {
  fr_text text = {.arena = arena};
  fr_print(&text, "0");
  for (int bit = 0; 1 << bit < subgroup; bit++) {
    if (fragment->lane[bit].row || fragment->lane[bit].column) continue;
    fr_print(&text, " + (lane >> %d & 1) * %d", bit, size);
    size *= 2;
  }
  return fr_text_string(&text);
}

static void write_sharing(fr_text *text, const fr_matrix_unit *unit, int subgroup, bool is_left) {
  const fr_fragment *fragment = is_left ? unit->left : unit->right;
  const char *type = fr_opencl_type(unit->operand);
  fr_position weight = is_left ? (fr_position){unit->k, 1} : (fr_position){1, unit->k};
  fr_print(text,
           "APART void share_%s_%s(local %s *to, const %s *from, int count, int lane) {\n"
           "  for (int i = 0; i < count; i++, to += %d) {\n"
           "    _Pragma(\"unroll\")\n"
           "    for (int element = 0; element < %d; element++) to[%s%s] = *from++;\n"
           "  }\n"
           "}\n\n",
           is_left ? "left" : "right", fr_dtype_name(unit->operand), type, type,
           subgroup * fragment->elements, fragment->elements,
           copy_text(text->arena, fragment, subgroup, unit->k * (is_left ? unit->m : unit->n)),
           place_text(text->arena, fragment, subgroup, weight));
}

// Sixteen elements at `p`, as sums.
static const char *widening_text(fr_dtype operand) {
  if (operand == FR_F16) return "vload_half16(0, (const local half *)p)";
  if (operand == FR_BF16) return "as_float16(convert_uint16(vload16(0, p)) << 16)";
  return "as_uint16(convert_int16(as_char16(vload16(0, p))))";
}

static void write_dot(fr_text *text, const fr_matrix_unit *unit) {
  const char *name = fr_dtype_name(unit->operand), *type = fr_opencl_type(unit->operand);
  const char *sum = fr_opencl_type(unit->sum);
  fr_print(text, "%s16 widen_%s(const local %s *p) { return %s; }\n\n", sum, name, type,
           widening_text(unit->operand));
  fr_print(text, "%s dot_%s(const local %s *x, const local %s *y) {\n  %s16 a = ", sum, name, type,
           type, sum);
  for (int k = 0; k < unit->k; k += 16)
    fr_print(text, "%swiden_%s(x + %d) * widen_%s(y + %d)", k ? " + " : "", name, k, name, k);
  fr_print(text,
           ";\n"
           "  %s8 b = a.lo + a.hi;\n"
           "  %s4 c = b.lo + b.hi;\n"
           "  return (c.x + c.z) + (c.y + c.w);\n"
           "}\n\n",
           sum, sum);
}

void fr_write_unit(fr_text *text, const fr_matrix_unit *unit, int subgroup) {
  fr_arena *arena = text->arena;
  const char *name = fr_dtype_name(unit->operand), *type = fr_opencl_type(unit->operand);
  fr_print(text, "// %s\n", unit->name);
  write_sharing(text, unit, subgroup, true);
  write_sharing(text, unit, subgroup, false);
  write_dot(text, unit);
  fr_print(text,
           "APART void multiply_%s(%s *sums, const local %s *left, int down,\n"
           "                       const local %s *right, int across, int lane) {\n"
           "  left += %s;\n"
           "  right += %s;\n"
           "  for (int i = 0; i < down; i++)\n"
           "    for (int j = 0; j < across; j++) {\n"
           "      _Pragma(\"unroll\")\n"
           "      for (int element = 0; element < %d; element++)\n"
           "        *sums++ += dot_%s(left + i * %d%s,\n"
           "                          right + j * %d%s);\n"
           "    }\n"
           "}\n\n",
           name, fr_opencl_type(unit->sum), type, type,
           copy_text(arena, unit->left, subgroup, unit->m * unit->k),
           copy_text(arena, unit->right, subgroup, unit->n * unit->k), unit->sums->elements, name,
           subgroup * unit->left->elements,
           place_text(arena, unit->sums, subgroup, (fr_position){unit->k, 0}),
           subgroup * unit->right->elements,
           place_text(arena, unit->sums, subgroup, (fr_position){0, unit->k}));
}

void fr_write_multiply(fr_writer *w, const fr_multiplication *product) {
  const fr_matrix_unit *unit = product->unit;
  const char *name = fr_dtype_name(unit->operand);
  int subgroup = w->kernel->gpu->subgroup;
  int64_t lefts = product->left->capacity->constant, rights = product->right->capacity->constant;
  int64_t down = lefts / unit->left->elements, across = rights / unit->right->elements;
  w->fragment_bytes = fr_max64(w->fragment_bytes, w->kernel->threads * (lefts + rights) *
                                                      (int64_t)fr_dtype_size(unit->operand));
  const char *lane = fr_format(w->arena, "thread & %d", subgroup - 1);
  const char *left = fr_format(w->arena, "(local %s *)fragments + (thread & %d) * %" PRId64,
                               fr_opencl_type(unit->operand), -subgroup, lefts + rights);
  const char *right = fr_format(w->arena, "%s + %" PRId64, left, subgroup * lefts);
  fr_write_line(w, "share_left_%s(%s, b%d, %" PRId64 ", %s);", name, left, product->left->number,
                down, lane);
  fr_write_line(w, "share_right_%s(%s, b%d, %" PRId64 ", %s);", name, right, product->right->number,
                across, lane);
  fr_write_line(w, "%s", barrier);
  fr_write_line(w, "multiply_%s(b%d, %s, %" PRId64 ", %s, %" PRId64 ", %s);", name,
                product->sums->number, left, down, right, across, lane);
  fr_write_line(w, "%s", barrier);
}

void fr_declare_exchanges(fr_text *text, const fr_writer *w) {
  if (w->shuffled_bytes)
    fr_print(text, "  local %s shuffled[%d];\n  int turn = 0;\n",
             w->shuffled_bytes == 8 ? "ulong" : "uint", 2 * w->kernel->threads);
  if (w->fragment_bytes)
    fr_print(text, "  local uint4 fragments[%" PRId64 "];\n", fr_ceil_div(w->fragment_bytes, 16));
}
