// writer.h: writes one OpenCL kernel. Every register is a C scalar named after its id, so a vector
// is a loop over its lanes. Integers are held unsigned, because only those wrap in C, and so are
// the bits of floats narrower than f32. A bool is a uchar that is 0 or 1.
#ifndef FR_CODEGEN_OPENCL_WRITER_H
#define FR_CODEGEN_OPENCL_WRITER_H

#include "kernel/ir.h"

typedef struct {
  fr_arena *arena;
  const fr_kernel *kernel;
  const char *name;
  fr_text body;
  fr_text parts;     // the functions that the body calls
  fr_map parameters; // from a name in the kernel itself to how a part would declare it
  bool is_in_part;
  FR_VEC(int) scopes; // the serial numbers of the open C blocks
  int scope_count;    // ever opened
  fr_map known;       // fr_expr to its C name and scope
  int name_count;
  fr_expr lane; // the variable of the last FR_DO_LANES
  // What the body turned out to need:
  bool has_f64;
  int shuffled_bytes;     // of the widest value
  int64_t fragment_bytes; // of the largest product's operands
} fr_writer;

void fr_write_line(fr_writer *w, const char *format, ...) FR_PRINTF(2, 3);
// Writes `heading` and an opening brace.
void fr_open_block(fr_writer *w, const char *heading);
void fr_close_block(fr_writer *w);
// Declares a variable. Every name is unique in its kernel.
void fr_declare(fr_writer *w, const char *type, const char *name, const char *value);
// Says that a name which the caller declares itself has, or decays to, this type.
void fr_note_name(fr_writer *w, const char *type, const char *name);
// Makes what `write` writes a function of its own, and calls that.
void fr_write_apart(fr_writer *w, void (*write)(fr_writer *, fr_reg), fr_reg instruction);
// The C type that holds a register of this type.
const char *fr_opencl_type(fr_dtype dtype);
const char *fr_register_name(const fr_writer *w, fr_reg x);

// ---- formula.c

// "int" or "long".
const char *fr_formula_type(fr_expr x);
// Declares a symbol or a variable with this value, and gives its name.
const char *fr_write_binding(fr_writer *w, fr_expr leaf, const char *value);
// Gives a variable a name, which the caller declares in the block that it has just opened.
void fr_name_variable(fr_writer *w, fr_expr variable, const char *name);
// Gives a number or a name, which it declares first if need be.
const char *fr_write_formula(fr_writer *w, fr_expr x);

// ---- operation.c: each gives a C expression

const char *fr_constant_text(const fr_writer *w, fr_reg constant);
const char *fr_operation_text(const fr_writer *w, fr_reg instruction);

// ---- collective.c

// The functions that emulate a matrix unit.
void fr_write_unit(fr_text *text, const fr_matrix_unit *unit, int subgroup);
void fr_write_shuffle(fr_writer *w, fr_reg shuffle);
void fr_write_multiply(fr_writer *w, const fr_multiplication *product);
// Declares the memory that those two have used.
void fr_declare_exchanges(fr_text *text, const fr_writer *w);

#endif
