// planner.h: the state of planning one function, and the steps that it is made of.
#ifndef FR_PLAN_PLANNER_H
#define FR_PLAN_PLANNER_H

#include "plan/memory.h"
#include "plan/plan.h"

// Where a tensor is kept.
typedef struct {
  fr_temporary *temporary; // may be NULL; if not, `place` is only an offset into it
  fr_operand place;
} fr_storage;

// Something to fill in once the temporaries have their memory.
typedef struct {
  const fr_temporary *temporary;
  int step, operand; // the number of one or the other, and -1
} fr_loose_end;

typedef struct {
  fr_arena *arena;
  fr_expr_pool *pool;
  const fr_machine *machine;
  const bool *is_stored;
  fr_plan *plan;
  fr_weights *weights; // NULL in the function that prepares them
  fr_report *report;

  fr_host_program program;
  fr_map storage;   // fr_value to fr_storage *
  fr_map layouts;   // see fr_job
  fr_map evaluated; // the sizes whose slots are up to date
  FR_VEC(fr_temporary *) temporaries;
  FR_VEC(fr_loose_end) loose_ends;
} fr_planner;

static inline int fr_now(const fr_planner *p) { return p->program.steps.count; }
void fr_add_step(fr_planner *p, fr_step step);
static inline uint32_t fr_new_slot(fr_planner *p) { return p->program.slots.count++; }
// Evaluates the size here, unless that has been done.
fr_operand fr_size_operand(fr_planner *p, fr_expr size);
uint32_t fr_add_fault(fr_planner *p, fr_value node, const char *message);

// A temporary, whose memory fr_reserve provides.
fr_storage fr_new_temporary(fr_planner *p, fr_dtype dtype, const fr_shape *shape);
void fr_reserve(fr_planner *p, fr_storage storage, fr_dtype dtype, const fr_shape *shape);
void fr_keep(fr_planner *p, fr_value value, fr_storage storage);
// Of a stored value.
fr_storage fr_storage_of(fr_planner *p, fr_value value);
// Puts a scalar from memory in a slot.
void fr_read_scalar(fr_planner *p, fr_storage storage, fr_dtype dtype, uint32_t slot);

// Launches a kernel for the job. Its sources, if it has none of its own, are those of `on_behalf`.
fr_status fr_launch(fr_planner *p, fr_job job, fr_storage result, fr_value on_behalf);
// Has the runtime carry out an FR_EXCHANGE, whose operands and result lie dense in these.
void fr_add_exchange(fr_planner *p, fr_value node, const fr_storage buffers[3]);
// Places the temporaries, and completes the steps and the function's record.
fr_status fr_finish_function(fr_planner *p, fr_function_record *record);

#endif
