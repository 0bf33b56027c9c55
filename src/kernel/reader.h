// reader.h: emits the code for one element of a graph value, with its fused producers. This is all
// there is to fusion in a generator: it decides the loops, and asks here for elements.
#ifndef FR_KERNEL_READER_H
#define FR_KERNEL_READER_H

#include "kernel/gen.h"
#include "kernel/kernel.h"

typedef FR_VEC(fr_expr) fr_exprs;

// A generator's state.
typedef struct {
  fr_gen *g;
  const fr_machine *machine;
  const fr_group *group;
  bool is_plain;  // use the simplest schedule
  fr_map results; // fr_value to fr_reg; see fr_provide
} fr_reader;

// Gives the kernel a buffer for each of the group's leaves.
void fr_declare_leaves(fr_reader *r);
// And one for the job's value, with that value's axes.
const fr_buffer *fr_declare_result(fr_reader *r);
// Sets the strides, the offset and the capacity of a buffer that has its shape.
void fr_lay_out(fr_buffer *buffer, fr_layout layout);

fr_reg fr_read(fr_reader *r, fr_value x, const fr_expr *index);
// The same, in the type that arithmetic is done in.
fr_reg fr_read_wide(fr_reader *r, fr_value x, const fr_expr *index);
// The index into in[0] of a scatter, for the element `index` of its updates.
void fr_read_target(fr_reader *r, fr_value scatter, const fr_expr *index, fr_expr *target);

// From now on a read of `x`, a member of the group, gives `wide`, rounded to x's type. Fusion
// has made sure that it is only read at the element that the generator is working on.
void fr_provide(fr_reader *r, fr_value x, fr_reg wide);
// From now on `x` is computed again.
void fr_withdraw(fr_reader *r, fr_value x);

// Whether the kernel computes `x`. It serves other groups too, so only of such a value may it rely
// on more than the type.
bool fr_is_member(const fr_group *group, fr_value x);
// A formula that is not negative exactly where a condition holds, or NULL if none is at hand.
fr_expr fr_inequality_of(fr_expr condition);

// The first load that reading would do, or NULL. It emits nothing.
const fr_access *fr_first_access(const fr_reader *r, fr_value x, const fr_expr *index);
// Prefetches those addresses that reading would load from which depend on `variable`, or on
// any if that is NULL.
void fr_prefetch(const fr_reader *r, fr_value x, const fr_expr *index, fr_expr variable);
// Adds to `found` the addresses and other formulas that reading would evaluate, and emits nothing.
void fr_probe(const fr_reader *r, fr_value x, const fr_expr *index, fr_exprs *found);

#endif
