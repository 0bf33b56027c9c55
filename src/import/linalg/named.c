// named.c: linalg's named ops. A product or a pool is a loop nest that its row spells as in einsum,
// where a capital letter runs over the places of a window whose taps are the same letter in small.
#include "import/linalg/combiners.h"
#include "import/linalg/products.h"
#include "ops/norms.h"

#include <ctype.h>
#include <string.h>

enum { INPUT, SECOND, OUTPUT, SPELLED_COUNT };

// ---- Loop nests from their spelling

typedef struct {
  fr_mlir_importer *m;
  const fr_mlir_op *op;
  char letters[FR_MAX_RANK + 1]; // of the loops: the output's, then those that are summed
  int spatial_count;
} speller;

static fr_expr loop_of(speller *s, char letter) {
  size_t loop = strcspn(s->letters, (char[]){letter, 0});
  s->letters[loop] = letter;
  return fr_loop_variable(s->m->b, (int)loop);
}

// A stride or a dilation. They are 1 unless given, and one number may stand for all.
static int64_t step_of(const speller *s, const char *name) {
  if (!fr_mlir_find_entry(&s->op->attributes, name)) return 1;
  fr_linalg_list list = fr_linalg_integers(s->m, s->op, name);
  int k = list.count == 1 ? 0 : s->spatial_count;
  if (k < list.count && list.at[k] >= 1 && list.at[k] <= INT32_MAX) return list.at[k];
  fr_reject(s->m->b, FR_INVALID, "'%s' needs a positive number for each spatial axis", name);
  return 1;
}

static fr_mapped spell(speller *s, int operand, const char *axes, bool slides) {
  int rank = (int)strcspn(axes, ",-");
  fr_mapped x = {.tensor = fr_mlir_operand(s->m, s->op, operand)};
  fr_need_rank(s->m->b, x.tensor, rank, rank, "an operand");
  for (int k = 0; k < rank; k++) {
    x.map[k] = loop_of(s, axes[k]);
    if (!slides || !isupper((unsigned char)axes[k])) continue;
    fr_expr tap = loop_of(s, (char)tolower(axes[k])),
            start = fr_times(x.map[k], step_of(s, "strides"));
    x.map[k] = fr_plus(start, fr_times(tap, step_of(s, "dilations")));
    s->spatial_count++;
  }
  return x;
}

// The two inputs and the output, which are the first two operands and the last.
static bool read_nest(fr_mlir_importer *m, const fr_mlir_op *op, int operand_count,
                      fr_mapped operands[SPELLED_COUNT], fr_lanes *lanes) {
  const char *spelling = m->row->data;
  int loop_count;
  if (op->operands.count != operand_count) {
    fr_reject(m->b, FR_INVALID, "it takes %d operands", operand_count);
    return false;
  }
  if (!spelling ||
      (operand_count == SPELLED_COUNT && fr_mlir_find(op, "indexing_maps", FR_MLIR_ARRAY))) {
    memcpy(operands, fr_mapped_operands(m, op, &loop_count), SPELLED_COUNT * sizeof *operands);
  } else {
    speller s = {m, .op = op};
    operands[OUTPUT] = spell(&s, operand_count - 1, strchr(spelling, '>') + 1, false);
    operands[SECOND] = spell(&s, 1, strchr(spelling, ',') + 1, false);
    operands[INPUT] = spell(&s, 0, spelling, true);
    loop_count = (int)strlen(s.letters);
  }
  if (m->b->status == FR_OK && !fr_is_plainly_mapped(&operands[OUTPUT]))
    fr_reject(m->b, FR_INVALID, "each axis of its output needs a loop of its own");
  return fr_span_loops(m->b, operands, SPELLED_COUNT, loop_count, lanes);
}

// ---- Products and pools

static fr_signedness sign_of_casts(const fr_mlir_op *op) {
  const fr_mlir_attribute *cast = fr_mlir_find(op, "cast", FR_MLIR_OPAQUE);
  return cast && cast->body && strstr(cast->body, "unsigned") ? FR_AS_UNSIGNED : FR_AS_SIGNED;
}

// A quantised op (variant 1) has the inputs' zero points as two more operands.
static void lower_product(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_builder *b = m->b;
  bool is_quantised = m->row->variant;
  fr_mapped x[SPELLED_COUNT];
  fr_lanes lanes;
  if (!read_nest(m, op, is_quantised ? 5 : 3, x, &lanes)) return;
  fr_dtype dtype = x[OUTPUT].tensor->dtype;
  for (int i = INPUT; i <= SECOND; i++) {
    x[i].tensor = fr_convert_as(b, x[i].tensor, dtype, sign_of_casts(op));
    if (!is_quantised) continue;
    fr_value zero_point = fr_as_scalar(b, fr_mlir_operand(m, op, 2 + i));
    x[i].tensor = fr_sub(b, x[i].tensor, fr_convert_as(b, zero_point, dtype, FR_AS_SIGNED));
  }
  fr_mlir_give(m, op, 0, fr_add_products(b, &lanes, &x[INPUT], &x[SECOND], &x[OUTPUT]));
}

// The second operand only gives the window its shape.
static void lower_pool(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_builder *b = m->b;
  fr_op primitive = m->row->op;
  fr_combiner combiner = {.sign = m->row->variant};
  combiner.combine = primitive == FR_ADD   ? FR_COMBINE_ADD
                     : primitive == FR_MAX ? FR_COMBINE_MAX
                                           : FR_COMBINE_MIN;
  fr_mapped x[SPELLED_COUNT];
  fr_lanes lanes;
  if (!read_nest(m, op, 3, x, &lanes)) return;
  x[INPUT].tensor = fr_convert_as(b, x[INPUT].tensor, x[OUTPUT].tensor->dtype, combiner.sign);
  fr_value windows = fr_read_mapped(b, &lanes, &x[INPUT]);
  fr_mlir_give(m, op, 0, fr_final_total(b, &lanes, &combiner, windows, &x[OUTPUT]));
}

// ---- Ops of one input, whose output gives the result its type

static void give_like_output(fr_mlir_importer *m, const fr_mlir_op *op, fr_value x) {
  fr_builder *b = m->b;
  fr_value output = fr_mlir_operand(m, op, 1);
  if (!fr_need_rank(b, x, output->shape.rank, output->shape.rank, "the input")) return;
  fr_mapped operands[] = {fr_along_loops(b, x, 0), fr_along_loops(b, output, 0)};
  fr_lanes lanes;
  if (!fr_span_loops(b, operands, 2, x->shape.rank, &lanes)) return;
  x = fr_convert_as(b, x, output->dtype, sign_of_casts(op));
  fr_mlir_give(m, op, 0, fr_conform(b, x, &lanes.space));
}

static void lower_copy(fr_mlir_importer *m, const fr_mlir_op *op) {
  give_like_output(m, op, fr_mlir_operand(m, op, 0));
}

static void lower_fill(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_value value = fr_as_scalar(m->b, fr_mlir_operand(m, op, 0));
  give_like_output(m, op, fr_broadcast(m->b, value, &fr_mlir_operand(m, op, 1)->shape));
}

static void lower_transpose(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_value x = fr_mlir_operand(m, op, 0);
  fr_linalg_list list = fr_linalg_integers(m, op, "permutation");
  if (!fr_need_rank(m->b, x, list.count, list.count, "the input")) return;
  int order[FR_MAX_RANK];
  for (int k = 0; k < list.count; k++) order[k] = fr_normal_axis(m->b, list.at[k], list.count);
  give_like_output(m, op, fr_transpose(m->b, x, order));
}

static void lower_broadcast(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_builder *b = m->b;
  const fr_value *x = fr_linalg_operands(m, op, 0, 2);
  fr_axes added = fr_linalg_axes(m, op, "dimensions", x[1]->shape.rank);
  int rank = x[1]->shape.rank - __builtin_popcount(added);
  if (!fr_need_rank(b, x[0], rank, rank, "the input")) return;
  fr_mapped operands[] = {fr_along_loops(b, x[0], added), fr_along_loops(b, x[1], 0)};
  fr_lanes lanes;
  if (fr_span_loops(b, operands, 2, x[1]->shape.rank, &lanes))
    give_like_output(m, op, fr_broadcast(b, fr_read_mapped(b, &lanes, operands), &lanes.space));
}

static void lower_softmax(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_value x = fr_mlir_operand(m, op, 0);
  int axis = fr_linalg_axis(m, op, "dimension", x->shape.rank);
  x = fr_cast(m->b, x, fr_compute_dtype(x->dtype));
  give_like_output(m, op, fr_softmax(m->b, x, fr_only_axis(axis)));
}

#define PRODUCT(spelling) lower_product, .data = (spelling)
#define QUANTISED(spelling) lower_product, .variant = 1, .data = (spelling)
#define POOL(primitive, sign, spelling) lower_pool, primitive, sign, .data = (spelling)

const fr_mlir_row fr_mlir_named_rows[] = {
    {"linalg.broadcast", .lower = lower_broadcast},
    {"linalg.copy", .lower = lower_copy},
    {"linalg.fill", .lower = lower_fill},
    {"linalg.softmax", .lower = lower_softmax},
    {"linalg.transpose", .lower = lower_transpose},

    {"linalg.batch_matmul", PRODUCT("bmk,bkn->bmn")},
    {"linalg.batch_matmul_transpose_a", PRODUCT("bkm,bkn->bmn")},
    {"linalg.batch_matmul_transpose_b", PRODUCT("bmk,bnk->bmn")},
    {"linalg.batch_matvec", PRODUCT("bmk,bk->bm")},
    {"linalg.batch_mmt4d", PRODUCT("bmkil,bnkjl->bmnij")},
    {"linalg.batch_reduce_matmul", PRODUCT("bmk,bkn->mn")},
    {"linalg.batch_vecmat", PRODUCT("bk,bkn->bn")},
    {"linalg.contract", PRODUCT(NULL)},
    {"linalg.dot", PRODUCT("k,k->")},
    {"linalg.matmul", PRODUCT("mk,kn->mn")},
    {"linalg.matmul_transpose_a", PRODUCT("km,kn->mn")},
    {"linalg.matmul_transpose_b", PRODUCT("mk,nk->mn")},
    {"linalg.matvec", PRODUCT("mk,k->m")},
    {"linalg.mmt4d", PRODUCT("mkil,nkjl->mnij")},
    {"linalg.quantized_batch_matmul", QUANTISED("bmk,bkn->bmn")},
    {"linalg.quantized_matmul", QUANTISED("mk,kn->mn")},
    {"linalg.vecmat", PRODUCT("k,kn->n")},

    {"linalg.conv_1d", PRODUCT("W,w->W")},
    {"linalg.conv_1d_ncw_fcw", PRODUCT("ncW,fcw->nfW")},
    {"linalg.conv_1d_nwc_wcf", PRODUCT("nWc,wcf->nWf")},
    {"linalg.conv_2d", PRODUCT("HW,hw->HW")},
    {"linalg.conv_2d_nchw_fchw", PRODUCT("ncHW,fchw->nfHW")},
    {"linalg.conv_2d_nchw_fchw_q", QUANTISED("ncHW,fchw->nfHW")},
    {"linalg.conv_2d_ngchw_fgchw", PRODUCT("ngcHW,fgchw->ngfHW")},
    {"linalg.conv_2d_ngchw_gfchw", PRODUCT("ngcHW,gfchw->ngfHW")},
    {"linalg.conv_2d_ngchw_gfchw_q", QUANTISED("ngcHW,gfchw->ngfHW")},
    {"linalg.conv_2d_nhwc_fhwc", PRODUCT("nHWc,fhwc->nHWf")},
    {"linalg.conv_2d_nhwc_fhwc_q", QUANTISED("nHWc,fhwc->nHWf")},
    {"linalg.conv_2d_nhwc_hwcf", PRODUCT("nHWc,hwcf->nHWf")},
    {"linalg.conv_2d_nhwc_hwcf_q", QUANTISED("nHWc,hwcf->nHWf")},
    {"linalg.conv_2d_nhwgc_gfhwc", PRODUCT("nHWgc,gfhwc->nHWgf")},
    {"linalg.conv_2d_nhwgc_gfhwc_q", QUANTISED("nHWgc,gfhwc->nHWgf")},
    {"linalg.conv_3d", PRODUCT("DHW,dhw->DHW")},
    {"linalg.conv_3d_ncdhw_fcdhw", PRODUCT("ncDHW,fcdhw->nfDHW")},
    {"linalg.conv_3d_ndhwc_dhwcf", PRODUCT("nDHWc,dhwcf->nDHWf")},
    {"linalg.conv_3d_ndhwc_dhwcf_q", QUANTISED("nDHWc,dhwcf->nDHWf")},
    {"linalg.depthwise_conv_1d_ncw_cw", PRODUCT("ncW,cw->ncW")},
    {"linalg.depthwise_conv_1d_nwc_wc", PRODUCT("nWc,wc->nWc")},
    {"linalg.depthwise_conv_1d_nwc_wcm", PRODUCT("nWc,wcm->nWcm")},
    {"linalg.depthwise_conv_2d_nchw_chw", PRODUCT("ncHW,chw->ncHW")},
    {"linalg.depthwise_conv_2d_nhwc_hwc", PRODUCT("nHWc,hwc->nHWc")},
    {"linalg.depthwise_conv_2d_nhwc_hwc_q", QUANTISED("nHWc,hwc->nHWc")},
    {"linalg.depthwise_conv_2d_nhwc_hwcm", PRODUCT("nHWc,hwcm->nHWcm")},
    {"linalg.depthwise_conv_2d_nhwc_hwcm_q", QUANTISED("nHWc,hwcm->nHWcm")},
    {"linalg.depthwise_conv_3d_ncdhw_cdhw", PRODUCT("ncDHW,cdhw->ncDHW")},
    {"linalg.depthwise_conv_3d_ndhwc_dhwc", PRODUCT("nDHWc,dhwc->nDHWc")},
    {"linalg.depthwise_conv_3d_ndhwc_dhwcm", PRODUCT("nDHWc,dhwcm->nDHWcm")},

    {"linalg.pooling_nchw_max", POOL(FR_MAX, FR_AS_SIGNED, "ncHW,hw->ncHW")},
    {"linalg.pooling_nchw_sum", POOL(FR_ADD, FR_AS_SIGNED, "ncHW,hw->ncHW")},
    {"linalg.pooling_ncw_max", POOL(FR_MAX, FR_AS_SIGNED, "ncW,w->ncW")},
    {"linalg.pooling_ncw_sum", POOL(FR_ADD, FR_AS_SIGNED, "ncW,w->ncW")},
    {"linalg.pooling_ndhwc_max", POOL(FR_MAX, FR_AS_SIGNED, "nDHWc,dhw->nDHWc")},
    {"linalg.pooling_ndhwc_min", POOL(FR_MIN, FR_AS_SIGNED, "nDHWc,dhw->nDHWc")},
    {"linalg.pooling_ndhwc_sum", POOL(FR_ADD, FR_AS_SIGNED, "nDHWc,dhw->nDHWc")},
    {"linalg.pooling_nhwc_max", POOL(FR_MAX, FR_AS_SIGNED, "nHWc,hw->nHWc")},
    {"linalg.pooling_nhwc_max_unsigned", POOL(FR_MAX, FR_AS_UNSIGNED, "nHWc,hw->nHWc")},
    {"linalg.pooling_nhwc_min", POOL(FR_MIN, FR_AS_SIGNED, "nHWc,hw->nHWc")},
    {"linalg.pooling_nhwc_min_unsigned", POOL(FR_MIN, FR_AS_UNSIGNED, "nHWc,hw->nHWc")},
    {"linalg.pooling_nhwc_sum", POOL(FR_ADD, FR_AS_SIGNED, "nHWc,hw->nHWc")},
    {"linalg.pooling_nwc_max", POOL(FR_MAX, FR_AS_SIGNED, "nWc,w->nWc")},
    {"linalg.pooling_nwc_max_unsigned", POOL(FR_MAX, FR_AS_UNSIGNED, "nWc,w->nWc")},
    {"linalg.pooling_nwc_min", POOL(FR_MIN, FR_AS_SIGNED, "nWc,w->nWc")},
    {"linalg.pooling_nwc_min_unsigned", POOL(FR_MIN, FR_AS_UNSIGNED, "nWc,w->nWc")},
    {"linalg.pooling_nwc_sum", POOL(FR_ADD, FR_AS_SIGNED, "nWc,w->nWc")},
    {0},
};
