// kernel.c: a kernel's parameters, loops and accesses as OpenCL C.
#include "base/integer.h"
#include "codegen/opencl/opencl.h"
#include "codegen/opencl/writer.h"

#include <inttypes.h>

static void write_block(fr_writer *w, const fr_block *block);

// NULL if it always holds.
static const char *condition_text(fr_writer *w, const fr_condition *condition) {
  fr_text text = {.arena = w->arena};
  for (const fr_condition *c = condition; c; c = c->next)
    fr_print(&text, "%s(%s >= 0)", c == condition ? "" : " & ", fr_write_formula(w, c->nonneg));
  return condition ? fr_text_string(&text) : NULL;
}

static const char *element_text(fr_writer *w, const fr_access *access) {
  const char *address = fr_write_formula(w, access->address);
  if (!access->step) return fr_format(w->arena, "b%d[%s]", access->buffer->number, address);
  const char *lane = fr_write_formula(w, w->lane);
  if (!fr_is(access->step, 1))
    lane = fr_format(w->arena, "(long)%s * %s", lane, fr_write_formula(w, access->step));
  return fr_format(w->arena, "b%d[(long)%s + %s]", access->buffer->number, address, lane);
}

static const char *value_text(fr_writer *w, fr_reg instruction) {
  const char *condition = condition_text(w, instruction->condition);
  switch (instruction->kind) {
  case FR_DO_CONSTANT: return fr_constant_text(w, instruction);
  case FR_DO_INDEX: return fr_write_formula(w, instruction->expr);
  case FR_DO_ACTIVE: return condition ? condition : "1";
  case FR_DO_LOAD: {
    const char *element = element_text(w, &instruction->access);
    if (instruction->dtype == FR_BOOL) element = fr_format(w->arena, "%s != 0", element);
    return condition ? fr_format(w->arena, "%s ? %s : 0", condition, element) : element;
  }
  case FR_DO_GET: return fr_format(w->arena, "*r%d", instruction->operands[0]->id);
  default: return fr_operation_text(w, instruction);
  }
}

static void write_store(fr_writer *w, fr_reg store) {
  const char *condition = condition_text(w, store->condition);
  const char *element = element_text(w, &store->access);
  fr_write_line(w, "%s%s = r%d;", condition ? fr_format(w->arena, "if (%s) ", condition) : "",
                element, store->operands[0]->id);
}

static void declare_array(fr_writer *w, fr_dtype dtype, const char *name, int64_t count) {
  fr_write_line(w, "%s %s[%" PRId64 "];", fr_opencl_type(dtype), name, fr_max64(count, 1));
  fr_note_name(w, fr_format(w->arena, "%s *ALONE", fr_opencl_type(dtype)), name);
}

static void write_loop(fr_writer *w, fr_reg loop) {
  fr_expr extent = loop->expr->a;
  if (loop->kind == FR_DO_LANES) w->lane = loop->expr;
  if (fr_is(extent, 1)) {
    fr_open_block(w, "");
    fr_name_variable(w, loop->expr, "0");
  } else {
    const char *limit = fr_write_formula(w, extent);
    const char *name = fr_format(w->arena, "i%d", loop->id);
    if (loop->is_unrolled || loop->kind == FR_DO_LANES)
      fr_write_line(w, w->is_in_part ? "_Pragma(\"unroll\")" : "UNROLL_BARRIERS");
    fr_open_block(w, fr_format(w->arena, "for (%s %s = 0; %s < %s; %s++)", fr_formula_type(extent),
                               name, name, limit, name));
    fr_name_variable(w, loop->expr, name);
    fr_note_name(w, fr_formula_type(extent), name);
  }
  write_block(w, &loop->body);
  fr_close_block(w);
}

static void write_instruction(fr_writer *w, fr_reg instruction) {
  const fr_reg *operands = instruction->operands;
  w->has_f64 |= instruction->dtype == FR_F64;
  switch (instruction->kind) {
  case FR_DO_CELL:
    declare_array(w, instruction->dtype, fr_register_name(w, instruction), 1);
    fr_write_line(w, "*r%d = r%d;", instruction->id, operands[0]->id);
    break;
  case FR_DO_SET: fr_write_line(w, "*r%d = r%d;", operands[0]->id, operands[1]->id); break;
  case FR_DO_STORE: write_store(w, instruction); break;
  case FR_DO_CHECK:
    fr_write_line(w, "if (r%d) atomic_cmpxchg(status, 0u, first_fault + %d);", operands[0]->id,
                  instruction->fault + 1);
    break;
  case FR_DO_BARRIER: fr_write_line(w, "barrier(CLK_LOCAL_MEM_FENCE);"); break;
  case FR_DO_SHUFFLE: fr_write_shuffle(w, instruction); break;
  case FR_DO_MULTIPLY: fr_write_multiply(w, instruction->product); break;
  case FR_DO_BIND: fr_write_binding(w, instruction->expr, fr_register_name(w, operands[0])); break;
  case FR_DO_TASKS: write_block(w, &instruction->body); break; // bind_tasks has done the rest
  case FR_DO_THREADS:
    fr_name_variable(w, instruction->expr, "thread");
    write_block(w, &instruction->body);
    break;
  case FR_DO_LOOP:
  case FR_DO_LANES: write_loop(w, instruction); break;
  case FR_DO_WHEN:
    fr_open_block(w, fr_format(w->arena, "if (r%d)", operands[0]->id));
    write_block(w, &instruction->body);
    fr_close_block(w);
    break;
  default:
    fr_declare(w, fr_opencl_type(instruction->dtype), fr_register_name(w, instruction),
               value_text(w, instruction));
    break;
  }
}

static bool needs_workgroup(fr_reg instruction) {
  fr_instruction_kind kind = instruction->kind;
  FR_EACH (inner, &instruction->body)
    if (needs_workgroup(*inner)) return true;
  return kind == FR_DO_THREADS || kind == FR_DO_BARRIER || kind == FR_DO_SHUFFLE ||
         kind == FR_DO_MULTIPLY;
}

// A driver for processors turns a kernel inside out, into loops over its threads, and compiles that
// several times. It leaves functions alone, so each loop that a thread runs by itself becomes one.
static void write_block(fr_writer *w, const fr_block *block) {
  FR_EACH (instruction, block) {
    if ((*instruction)->body.count && !w->is_in_part && !needs_workgroup(*instruction))
      fr_write_apart(w, write_instruction, *instruction);
    else
      write_instruction(w, *instruction);
  }
}

// Splits the task's number among the parallel loops, innermost first, and returns what is left.
static const char *bind_tasks(fr_writer *w, const fr_block *block) {
  if (!block->count || block->items[0]->kind != FR_DO_TASKS) return "(uint)get_group_id(0)";
  fr_reg loop = block->items[0];
  const char *task = bind_tasks(w, &loop->body), *extent = fr_write_formula(w, loop->expr->a);
  fr_write_binding(w, loop->expr, fr_format(w->arena, "%s %% (uint)%s", task, extent));
  return fr_format(w->arena, "%s / (uint)%s", task, extent);
}

static void declare_buffer(fr_writer *w, const fr_buffer *buffer) {
  const char *name = fr_format(w->arena, "b%d", buffer->number);
  w->has_f64 |= buffer->dtype == FR_F64;
  if (buffer->role == FR_BUFFER_PRIVATE) {
    declare_array(w, buffer->dtype, name, buffer->capacity->constant);
    return;
  }
  bool is_shared = buffer->role == FR_BUFFER_SCRATCH;
  const char *space = is_shared                         ? "local"
                      : buffer->role == FR_BUFFER_INPUT ? "const global"
                                                        : "global";
  const char *type = fr_format(w->arena, "%s %s*", space, fr_opencl_type(buffer->dtype));
  const char *start =
      is_shared ? fr_format(w->arena, "(local char *)scratch + %" PRId64, buffer->scratch_offset)
                : fr_format(w->arena, "base%d + offset%d", buffer->number, buffer->number);
  fr_declare(w, type, name, fr_format(w->arena, "(%s)(%s)", type, start));
}

static void write_heading(fr_text *text, const char *name, const fr_kernel *kernel) {
  fr_print(text, "kernel __attribute__((reqd_work_group_size(%d, 1, 1))) void %s(\n",
           kernel->threads, name);
  FR_EACH (buffer, &kernel->buffers)
    if (fr_is_argument(*buffer))
      fr_print(text, "    %sglobal char *base%d, long offset%d,\n",
               (*buffer)->role == FR_BUFFER_INPUT ? "const " : "", (*buffer)->number,
               (*buffer)->number);
  for (int i = 0; i < kernel->symbols.count; i++) fr_print(text, "    long size%d,\n", i);
  fr_print(text, "    global uint *status, uint first_fault) {\n");
}

void fr_write_opencl_kernel(fr_text *text, const char *name, const fr_kernel *kernel) {
  fr_writer w = {
      text->arena, kernel, name, {.arena = text->arena}, .parts = {.arena = text->arena}};
  FR_PUSH(w.arena, &w.scopes, 0);
  fr_note_name(&w, "global uint*", "status");
  fr_note_name(&w, "uint", "first_fault");
  fr_declare(&w, "int", "thread", "get_local_id(0)");
  if (kernel->scratch_bytes)
    fr_write_line(&w, "local uint4 scratch[%" PRId64 "];", fr_ceil_div(kernel->scratch_bytes, 16));
  FR_EACH (buffer, &kernel->buffers) declare_buffer(&w, *buffer);
  for (int i = 0; i < kernel->symbols.count; i++)
    fr_write_binding(&w, kernel->symbols.items[i], fr_format(w.arena, "size%d", i));
  bind_tasks(&w, &kernel->body);
  write_block(&w, &kernel->body);

  if (w.has_f64) fr_print(text, "#ifndef cl_khr_fp64\n#error this device has no f64\n#endif\n");
  fr_print(text, "%s", fr_text_string(&w.parts));
  write_heading(text, name, kernel);
  fr_declare_exchanges(text, &w);
  fr_print(text, "%s}\n\n", fr_text_string(&w.body));
}

// For a processor, each barrier and each copy of a function takes long to compile. Only
// a function that stays apart needs `restrict`, and Oclgrind cannot run one that was inlined with
// it.
void fr_write_opencl_preamble(fr_text *text, const fr_gpu *gpu) {
  fr_print(text, "#pragma OPENCL FP_CONTRACT OFF\n"
                 "#ifdef cl_khr_fp64\n"
                 "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n"
                 "#endif\n"
                 "#if defined(__x86_64__) || defined(__aarch64__)\n"
                 "#define UNROLL_BARRIERS\n"
                 "#define APART __attribute__((noinline))\n"
                 "#define ALONE restrict\n"
                 "#else\n"
                 "#define ALONE\n"
                 "#define UNROLL_BARRIERS _Pragma(\"unroll\")\n"
                 "#define APART __attribute__((always_inline))\n"
                 "#endif\n"
                 "\n"
                 "float from_f16(ushort x) { return vload_half(0, (const half *)&x); }\n\n"
                 "ushort to_f16(float x) {\n"
                 "  ushort bits;\n"
                 "  vstore_half_rte(x, 0, (half *)&bits);\n"
                 "  return bits;\n"
                 "}\n\n");
  for (int i = 0; i < gpu->unit_count; i++) fr_write_unit(text, &gpu->units[i], gpu->subgroup);
}
