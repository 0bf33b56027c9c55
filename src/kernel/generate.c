// generate.c: picks the generator for a group, and lets no kernel out that the checker rejects.
#include "base/report.h"
#include "kernel/check.h"
#include "kernel/generators.h"
#include "kernel/gpu/generators.h"
#include "machine/winograd.h"

static bool has_member(const fr_group *group, fr_op op) {
  FR_EACH (member, &group->members)
    if ((*member)->op == op) return true;
  return false;
}

// Whether a view reads some element for more than one index, as sliding windows do.
static bool is_windowed(fr_value x) {
  if (x->op == FR_MUL) return is_windowed(x->in[0]);
  return x->op == FR_VIEW && x->shape.rank > x->in[0]->shape.rank + 1 && x->in[0]->shape.rank > 2;
}

// For people who read profiles.
static const char *name_of(const fr_group *group) {
  if (group->anchor && group->anchor->op == FR_CONV)
    return group->anchor->is.panel ? "winograd" : "depthwise";
  if (group->anchor) return fr_op_name(group->anchor->op);
  if (group->reductions.count == 0) return has_member(group, FR_GATHER) ? "gather" : "map";
  fr_value first = group->reductions.items[0];
  if (!fr_same_shape(&first->in[0]->shape, &group->job.value->shape))
    return is_windowed(first->in[0]) ? "window" : "reduce";
  if (first->is.combine == FR_COMBINE_MAX && has_member(group, FR_EXP)) return "softmax";
  if (!has_member(group, FR_SQRT)) return "rows";
  return group->reductions.count > 1 ? "layer_norm" : "norm";
}

static void generate_for_cpu(fr_reader *r, fr_value anchor) {
  switch (anchor ? anchor->op : FR_REDUCE) {
  case FR_SCAN: fr_generate_scan(r); break;
  case FR_SCATTER: fr_generate_scatter(r); break;
  case FR_MATMUL: fr_generate_matmul(r); break;
  case FR_CONV: (anchor->is.panel ? fr_generate_winograd : fr_generate_depthwise)(r); break;
  case FR_ATTENTION:
    (anchor->is.panel ? fr_generate_attention : fr_generate_attention_in_place)(r);
    break;
  default: fr_generate_rows(r); break;
  }
}

static void generate_for_gpu(fr_reader *r, fr_value anchor) {
  switch (anchor ? anchor->op : FR_REDUCE) {
  case FR_SCAN: fr_gpu_scan(r); break;
  case FR_SCATTER: fr_gpu_scatter(r); break;
  case FR_MATMUL: fr_gpu_matmul(r); break;
  case FR_ATTENTION: fr_gpu_attention(r); break;
  default: fr_gpu_rows(r); break;
  }
}

const fr_kernel *fr_schedule(fr_expr_pool *pool, const fr_machine *machine, const fr_group *group,
                             bool is_plain) {
  fr_gen g;
  fr_gen_start(&g, pool, name_of(group));
  g.kernel->gpu = machine->gpu;
  fr_reader reader = {.g = &g, .machine = machine, .group = group, .is_plain = is_plain};
  fr_declare_leaves(&reader);
  (machine->gpu ? generate_for_gpu : generate_for_cpu)(&reader, group->anchor);
  return fr_gen_finish(&g);
}

fr_status fr_generate_kernel(fr_expr_pool *pool, const fr_machine *machine, const fr_group *group,
                             const fr_kernel **kernel, fr_report *report) {
  fr_origin origin = (group->anchor ? group->anchor : group->job.value)->origin;
  const char *place = origin.count ? origin.ops[0]->place : "";
  if (machine->gpu && group->anchor && (group->anchor->is.panel || group->anchor->is.dot))
    return fr_fail(report, FR_UNSUPPORTED, place,
                   "%s: operands in panels or in words are for CPUs, and do not suit target %s",
                   fr_op_name(group->anchor->op), machine->name);
  if (group->anchor && group->anchor->is.panel % fr_vector_lanes(machine, group->anchor->dtype))
    return fr_fail(report, FR_UNSUPPORTED, place, "panels of %d columns do not suit target %s",
                   group->anchor->is.panel, machine->name);
  if (group->anchor && group->anchor->op == FR_CONV && group->anchor->is.panel &&
      !fr_is_known_winograd(group->anchor))
    return fr_fail(report, FR_UNSUPPORTED, place,
                   "conv: Winograd's way takes 1, 4, 6 or 8 points along each axis and up to %d in "
                   "all, with weights of a static shape that sum in f32, or in pairs in i32",
                   FR_MOST_TILE_POINTS);
  *kernel = fr_schedule(pool, machine, group, false);
  const char *flaw = fr_check_kernel(*kernel);
  if (!flaw) return FR_OK;
  fr_remark(report, FR_WARNING, place,
            "the checker rejected the schedule of a %s kernel, so a slower one is used\n  %s",
            (*kernel)->name, flaw);
  *kernel = fr_schedule(pool, machine, group, true);
  flaw = fr_check_kernel(*kernel);
  if (!flaw) return FR_OK;
  return fr_fail(report, FR_INTERNAL, place, "no schedule of a %s kernel passes the checker\n  %s",
                 (*kernel)->name, flaw);
}
