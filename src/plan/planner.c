// planner.c: appends steps and launch records, and ties up their addresses at the end.
#include "plan/planner.h"

#include "base/integer.h"
#include "base/report.h"

#include <string.h>

enum { MOST_SOURCES_NAMED = 12 };

void fr_add_step(fr_planner *p, fr_step step) {
  FR_PUSH(p->arena, &p->program.steps, step);
  // Another path may lead here, or a symbol has changed.
  if (step.kind >= FR_STEP_IF || step.kind == FR_STEP_MOVE) p->evaluated = (fr_map){0};
}

fr_operand fr_size_operand(fr_planner *p, fr_expr size) {
  if (fr_is_constant(size)) return (fr_operand){.offset = size->constant};
  uint32_t slot = fr_slot_of(p->arena, &p->program.slots, size);
  if (size->kind != FR_EXPR_SYMBOL && !fr_map_get_pointer(&p->evaluated, size)) {
    fr_add_step(p, (fr_step){FR_STEP_SET, slot, .size = size});
    fr_map_put_pointer(p->arena, &p->evaluated, size, size);
  }
  return (fr_operand){.slot = slot};
}

uint32_t fr_add_fault(fr_planner *p, fr_value node, const char *message) {
  fr_tables *tables = &p->plan->tables;
  const fr_source_op *source = node->origin.count ? node->origin.ops[0] : NULL;
  if (source) message = fr_format(p->arena, "%s: %s", source->op, message);
  fr_string_id place = fr_add_string(tables, source ? source->place : "");
  FR_PUSH(p->arena, &tables->faults, (fr_fault_record){place, fr_add_string(tables, message)});
  return (uint32_t)tables->faults.count - 1;
}

// ---- Memory

static fr_expr bytes_of(const fr_planner *p, fr_dtype dtype, const fr_shape *shape) {
  return fr_times(fr_shape_count(p->pool, shape), (int64_t)fr_dtype_size(dtype));
}

fr_storage fr_new_temporary(fr_planner *p, fr_dtype dtype, const fr_shape *shape) {
  fr_expr bytes = bytes_of(p, dtype, shape);
  fr_temporary *temporary = FR_NEW(p->arena, fr_temporary, 1);
  *temporary = (fr_temporary){fr_now(p), fr_now(p), fr_is_constant(bytes) ? bytes->constant : -1,
                              .likely_bytes = fr_likely(bytes)};
  FR_PUSH(p->arena, &p->temporaries, temporary);
  return (fr_storage){.temporary = temporary};
}

static void leave_loose(fr_planner *p, fr_temporary *temporary, int step, int operand) {
  if (!temporary) return;
  temporary->last = fr_now(p);
  FR_PUSH(p->arena, &p->loose_ends, (fr_loose_end){temporary, step, operand});
}

void fr_reserve(fr_planner *p, fr_storage storage, fr_dtype dtype, const fr_shape *shape) {
  if (!storage.temporary || storage.temporary->bytes >= 0) return;
  leave_loose(p, storage.temporary, fr_now(p), -1);
  fr_add_step(p, (fr_step){FR_STEP_RESERVE, .size = bytes_of(p, dtype, shape), .dtype = dtype,
                           .shape = FR_COPY(p->arena, fr_shape, shape, 1)});
}

void fr_keep(fr_planner *p, fr_value value, fr_storage storage) {
  fr_map_put_pointer(p->arena, &p->storage, value, FR_COPY(p->arena, fr_storage, &storage, 1));
}

// A CPU reads an outside weight in its file's mapping.
static void borrow(fr_planner *p, fr_value value) {
  if (fr_map_get_pointer(&p->storage, value)) return;
  fr_loan loan = {value, (uint32_t)p->plan->programs.count, fr_new_slot(p)};
  FR_PUSH(p->arena, &p->weights->loans, loan);
  fr_keep(p, value, (fr_storage){.place.slot = loan.slot});
}

fr_storage fr_storage_of(fr_planner *p, fr_value value) {
  if (p->weights && value->op == FR_OUTSIDE && !p->machine->gpu)
    borrow(p, value);
  else if (p->weights && value->is_fixed)
    return (fr_storage){
        .place = {fr_weight_offset(p->arena, p->weights, value), .slot = FR_SLOT_WEIGHTS}};
  return *(const fr_storage *)fr_map_get_pointer(&p->storage, value);
}

void fr_read_scalar(fr_planner *p, fr_storage storage, fr_dtype dtype, uint32_t slot) {
  leave_loose(p, storage.temporary, fr_now(p), -1);
  fr_add_step(p, (fr_step){FR_STEP_READ, slot, .source = storage.place, .dtype = dtype});
}

// ---- Launches

static fr_status find_kernel(fr_planner *p, const fr_group *group, uint32_t *number) {
  fr_plan *plan = p->plan;
  const uint32_t *known = fr_map_get(&plan->kernel_numbers, group->key.bytes, group->key.length);
  *number = known ? *known : (uint32_t)plan->kernels.count;
  if (known) return FR_OK;
  const fr_kernel *kernel;
  FR_TRY(fr_generate_kernel(p->pool, p->machine, group, &kernel, p->report));
  fr_value value = group->anchor ? group->anchor : group->job.value;
  const char *name = fr_format(p->arena, "%s_%u %s", kernel->name, *number,
                               fr_type_text(p->arena, value->dtype, &value->shape));
  FR_PUSH(p->arena, &plan->kernels, kernel);
  FR_PUSH(p->arena, &plan->tables.kernels,
          (fr_kernel_record){fr_add_string(&plan->tables, name), (uint32_t)group->leaves.count + 1,
                             .scratch_bytes = (uint64_t)kernel->scratch_bytes});
  fr_map_put(p->arena, &plan->kernel_numbers, group->key.bytes, group->key.length,
             FR_COPY(p->arena, uint32_t, number, 1));
  return FR_OK;
}

// Such as "Conv, Add, Relu in layer1.0". Views and constants are shared too widely to say much.
static const char *describe_sources(fr_planner *p, const fr_group *group, fr_value on_behalf) {
  fr_origin origin = on_behalf->origin;
  FR_EACH (member, &group->members)
    if ((*member)->op != FR_VIEW && !fr_is_weight((*member)->op))
      origin = fr_join_origins(p->arena, origin, (*member)->origin);
  fr_text text = {.arena = p->arena};
  for (int i = 0; i < origin.count && i <= MOST_SOURCES_NAMED; i++)
    fr_print(&text, "%s%s", i ? ", " : "", i < MOST_SOURCES_NAMED ? origin.ops[i]->op : "...");
  if (origin.count && *origin.ops[0]->scope) fr_print(&text, " in %s", origin.ops[0]->scope);
  return fr_text_string(&text);
}

static void add_buffer_operand(fr_planner *p, fr_storage storage) {
  leave_loose(p, storage.temporary, -1, p->plan->tables.operands.count);
  FR_PUSH(p->arena, &p->plan->tables.operands, storage.place);
}

static void add_site(fr_planner *p, const fr_group *group, fr_value on_behalf) {
  int count = group->leaves.count;
  fr_layout *layouts = FR_NEW(p->arena, fr_layout, count + 1);
  for (int i = 0; i < count; i++) layouts[i] = fr_layout_of(&group->job, group->leaves.items[i]);
  layouts[count] = group->job.layout;
  FR_PUSH(p->arena, &p->plan->sites, (fr_launch_site){group, layouts, on_behalf});
}

// Where the condition does not hold, the launch has no tasks.
static fr_status launch_if(fr_planner *p, fr_expr condition, const fr_group *group,
                           fr_storage result, fr_value on_behalf) {
  if (fr_is(condition, 0)) return FR_OK;
  fr_tables *tables = &p->plan->tables;
  fr_job job = group->job;
  fr_launch_record launch = {.first_operand = (uint32_t)tables->operands.count,
                             .first_fault = (uint32_t)tables->faults.count,
                             .fault_count = (uint32_t)group->faults.count};
  FR_TRY(find_kernel(p, group, &launch.kernel));
  const fr_kernel *kernel = p->plan->kernels.items[launch.kernel];
  fr_expr bytes = bytes_of(p, job.value->dtype, &job.value->shape);
  FR_EACH (leaf, &group->leaves)
    bytes = fr_plus(bytes, bytes_of(p, (*leaf)->dtype, &(*leaf)->shape));
  launch.tasks = fr_size_operand(p, fr_times(kernel->tasks, condition));
  launch.flops = fr_size_operand(p, fr_times(kernel->flops, condition));
  launch.bytes = fr_size_operand(p, fr_times(bytes, condition));
  launch.sources = fr_add_string(tables, describe_sources(p, group, on_behalf));
  FR_EACH (leaf, &group->leaves) add_buffer_operand(p, fr_storage_of(p, *leaf));
  add_buffer_operand(p, result);
  FR_EACH (symbol, &kernel->symbols)
    FR_PUSH(p->arena, &tables->operands, fr_size_operand(p, *symbol));
  launch.operand_count = (uint32_t)tables->operands.count - launch.first_operand;
  FR_EACH (item, &group->faults) {
    fr_value node = *item;
    const char *indexed = fr_type_text(p->arena, node->dtype, &node->in[0]->shape);
    fr_add_fault(p, node,
                 fr_is_elementwise(node->op)
                     ? "integer division by zero"
                     : fr_format(p->arena, "an index is out of range for %s", indexed));
  }
  fr_add_step(p, (fr_step){FR_STEP_LAUNCH, .number = (uint32_t)tables->launches.count, .count = 1});
  FR_PUSH(p->arena, &tables->launches, launch);
  add_site(p, group, on_behalf);
  return FR_OK;
}

fr_status fr_launch(fr_planner *p, fr_job job, fr_storage result, fr_value on_behalf) {
  if (fr_is_empty(&job.value->shape)) return FR_OK;
  job.is_stored = p->is_stored;
  job.layouts = &p->layouts;
  const fr_group *group = fr_collect_group(p->arena, &job);
  fr_expr has_few_rows = fr_has_few_rows(p->pool, p->machine, group);
  FR_TRY(launch_if(p, fr_unless(has_few_rows), group, result, on_behalf));
  if (fr_is(has_few_rows, 0)) return FR_OK;
  job.has_few_rows = true;
  return launch_if(p, has_few_rows, fr_collect_group(p->arena, &job), result, on_behalf);
}

void fr_add_exchange(fr_planner *p, fr_value node, const fr_storage buffers[3]) {
  fr_tables *tables = &p->plan->tables;
  fr_expr sizes[] = {fr_shape_count(p->pool, &node->in[0]->shape), node->in[1]->shape.dim[0],
                     fr_shape_count(p->pool, &node->shape),
                     fr_int(p->pool, (int64_t)fr_dtype_size(node->dtype))};
  // Their steps come first, so that the buffers live until the exchange's own.
  for (size_t i = 0; i < FR_COUNT(sizes); i++) fr_size_operand(p, sizes[i]);
  uint32_t first = (uint32_t)tables->operands.count;
  for (int i = 0; i < FR_EXCHANGE_GIVEN_COUNT; i++) add_buffer_operand(p, buffers[i]);
  for (size_t i = 0; i < FR_COUNT(sizes); i++)
    FR_PUSH(p->arena, &tables->operands, fr_size_operand(p, sizes[i]));
  fr_add_step(p, (fr_step){FR_STEP_EXCHANGE, .number = first,
                           .count = fr_add_fault(p, node, "an exchange")});
}

// ---- Finishing

static void tie_up(fr_planner *p, const fr_loose_end *end, uint32_t first_block_slot) {
  const fr_temporary *t = end->temporary;
  fr_operand place = {t->offset, .slot = FR_SLOT_ARENA};
  if (t->bytes < 0) place = (fr_operand){.slot = first_block_slot + (uint32_t)t->block};
  fr_step *step = end->step < 0 ? NULL : &p->program.steps.items[end->step];
  if (!step) {
    place.offset += p->plan->tables.operands.items[end->operand].offset;
    p->plan->tables.operands.items[end->operand] = place;
  } else if (step->kind == FR_STEP_READ) {
    place.offset += step->source.offset;
    step->source = place;
  } else {
    step->slot = place.slot;
    step->number = (uint32_t)t->block;
  }
}

// Blocks never shrink, so a size needs reserving once. Without the rest, launches form long runs.
static void shorten(fr_planner *p) {
  fr_step *steps = p->program.steps.items;
  fr_map reserved = {0};
  int kept = 0;
  FR_EACH (step, &p->program.steps) {
    if (step->kind >= FR_STEP_IF || step->kind == FR_STEP_MOVE) reserved = (fr_map){0};
    if (step->kind == FR_STEP_RESERVE) {
      int key[] = {(int)step->number, step->size->id};
      if (fr_map_get(&reserved, key, sizeof key)) continue;
      fr_map_put(p->arena, &reserved, key, sizeof key, step->size);
    }
    if (step->kind == FR_STEP_LAUNCH && kept > 0 && steps[kept - 1].kind == FR_STEP_LAUNCH)
      steps[kept - 1].count++;
    else
      steps[kept++] = *step;
  }
  p->program.steps.count = kept;
}

// Memory is asked for just before the launch that first writes it.
static void name_owners(fr_planner *p) {
  const fr_launch_site *next = NULL;
  for (int i = p->program.steps.count - 1; i >= 0; i--) {
    fr_step *step = &p->program.steps.items[i];
    if (step->kind == FR_STEP_LAUNCH) next = &p->plan->sites.items[step->number];
    if (step->kind != FR_STEP_RESERVE && step->kind != FR_STEP_RESULT) continue;
    step->owner = next ? fr_add_fault(p, next->on_behalf, "the memory was for its result") : ~0U;
  }
}

fr_status fr_finish_function(fr_planner *p, fr_function_record *record) {
  fr_memory_use use = fr_place_temporaries(p->arena, p->temporaries.items, p->temporaries.count);
  if (!fr_temporaries_are_apart(p->arena, p->temporaries.items, p->temporaries.count))
    return fr_fail(p->report, FR_INTERNAL, "", "the memory plan lets two live tensors overlap");
  FR_EACH (end, &p->loose_ends) tie_up(p, end, p->program.slots.count);
  p->program.slots.count += (uint32_t)use.block_count;
  shorten(p);
  name_owners(p);
  record->launch_count = (uint32_t)p->plan->tables.launches.count - record->first_launch;
  record->slot_count = p->program.slots.count;
  record->block_count = (uint32_t)use.block_count;
  record->arena_bytes = (uint64_t)use.arena_bytes;
  record->live_bytes += (uint64_t)use.live_bytes;
  FR_PUSH(p->arena, &p->plan->programs, p->program);
  return FR_OK;
}
